"""Makes one attempt at a call. The journal answers first; the network does in its turn, and inside the budget."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from wirecheck.engine.client import Client
from wirecheck.engine.journal import Journal, JournalEntry
from wirecheck.engine.ledger import Ledger
from wirecheck.engine.limiter import Limiter
from wirecheck.engine.pace import LONGEST_WAIT, Pace
from wirecheck.engine.storage import Storage
from wirecheck.engine.target import Target
from wirecheck.engine.turns import Turns
from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.outcome import Concluded, inconclusive, skipped
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.exchange import Purpose
from wirecheck.wire.jsontext import as_int
from wirecheck.wire.limits import BODY_BYTES, MIB
from wirecheck.wire.modes import LIMIT_FIELDS
from wirecheck.wire.reading import Reading
from wirecheck.wire.recorder import KEPT_OF_A_RUNAWAY
from wirecheck.wire.run import Stop

RUN_BYTES = 48 * MIB
"""Reply bodies kept by one run. Past it, a reply is read only as far as its token limit explains."""
_BYTES_PER_EVENT = 1024
_MOST_ASKED_FOR = 8 * MIB
CEILING = "ceiling"
"""The reason of an outcome for which no request was left."""
_FIRST_WAIT = 0.1
_BRIEF_PATIENCE = 10.0
# Only to choose how long to wait: a 503 that says none of this is as likely a gateway with nothing behind it.
_SAYS_LOADING = re.compile(r"load(?:ing|ed)\b(?<!overloaded)|start|warm|initiali|waking|scal(?:ing|ed)", re.IGNORECASE)
_LONG_PROMPT = 10_000
_SLOW_PACE = 120
"""Requests a minute, below which the user is told why the run is slow."""


@dataclass(frozen=True)
class Attempt:
    call: Call
    purpose: Purpose
    patient: bool = False
    """Whether it waits for a model that is loading."""


class Sender:
    def __init__(
        self,
        target: Target,
        client: Client,
        ledger: Ledger,
        concurrency: int,
        journal: Journal | None = None,
        *,
        rpm: float | None = None,
        on_reply: Callable[[Reply], None] = lambda _: None,
        on_notice: Callable[[str, dict[str, Any]], None] = lambda _reason, _facts: None,
    ) -> None:
        self.target = target
        self.concurrency = concurrency
        self.journal = journal or Journal()
        self.storage = Storage(target)
        self.replies: list[Reply] = []
        self.stopped: Stop | None = None
        self.met_budget = False
        """Whether the budget had no room for a request. After a long one the run goes on, and is not whole."""
        self.unanswered = 0
        """The attempts that an offline journal had no reply to."""
        self.back_at = -1
        """The number of the request that ended the last outage."""
        self._client = client
        self._ledger = ledger
        self._limiter = Limiter(concurrency)
        self._pace = Pace(rpm, lambda now: on_notice("paced", {"rpm": now}) if now < _SLOW_PACE else None)
        self._turns = Turns()
        self._on_reply = on_reply
        self._on_notice = on_notice
        self._clock = time.perf_counter()
        self._started = self.journal.last_number
        self._bytes_kept = self._in_flight = 0
        self._down_since: float | None = None
        self.journal.begin()

    async def send(self, attempt: Attempt) -> Reply:
        call = attempt.call
        if found := self.journal.take(attempt.purpose.key, since=call.since, alone=call.exclusive):
            place, entry = found
            await self._turns.of(place)
            self._ledger.settle_earlier(reply := Reply(-1, Reading(entry.exchange), call))
            return self._kept(reply, entry, attempt)
        if self.journal.last_number:
            await self._turns.after_replay()
        if self.journal.is_offline:
            self.unanswered += 1
            raise Concluded(skipped("not_in_journal"))
        await asyncio.sleep(0 if self.stopped else call.pause)
        return await self._send_live(attempt)

    async def _send_live(self, attempt: Attempt) -> Reply:
        call = attempt.call
        prompt_tokens = self._ledger.prompt_tokens(self.target.request(call).body)
        async with (
            self._limiter.slot(exclusive=call.exclusive),
            self._ledger.room_for(call, prompt_tokens) as has_room,
        ):
            if not (has_room or self.stopped):
                self._leave_out(prompt_tokens)
            sent = await self._pace.wait(lambda: self.stopped)
            if self.stopped:
                raise Concluded(skipped(self.stopped))
            if not self._ledger.count_request():
                raise Concluded(inconclusive(CEILING))
            first = reply = await self._exchange(call)
            while attempt.patient and reply.status == 503 and await self._waited_for_model(reply):
                sent, reply = await self._pace.wait(), await self._exchange(call)
            purpose = replace(attempt.purpose, alone=reply.alone, sitting=self.journal.sitting)
            entry = JournalEntry(
                replace(reply.exchange, purpose=purpose),
                reply.number,
                round(time.perf_counter() - self._clock, 3),
                has_masked_reply=reply.unmasked is not None,
                ends_outage=reply is not first,
            )
            place = self.journal.append(entry)
            self._ledger.settle(reply)
            self._note_pace(reply, sent)
            await self._turns.of(place)
            return self._kept(reply, entry, attempt)

    def _leave_out(self, prompt_tokens: int) -> NoReturn:
        """One long prompt that does not fit must not cost the many short ones that do."""
        self.met_budget = True
        if prompt_tokens < _LONG_PROMPT:
            self.stopped = Stop.BUDGET
        else:
            self._on_notice("too_long_for_budget", {})
        raise Concluded(skipped(Stop.BUDGET))

    async def _exchange(self, call: Call) -> Reply:
        room = min(BODY_BYTES, max(_bytes_asked_for(call), RUN_BYTES - self._bytes_kept))
        others, self._in_flight, self._started = self._in_flight, self._in_flight + 1, self._started + 1
        number = self._started
        try:
            raw = await self.storage.watching(call, self._client.send_unmasked(self.target.request(call), room))
        finally:
            self._in_flight -= 1
        exchange = self._client.masked(raw)
        unmasked = None if exchange.response.body == raw.response.body else Reading(raw)
        purpose = Purpose(alone=not others and number == self._started)
        reply = Reply(-1, Reading(exchange), call, unmasked, purpose, number=number)
        self.storage.note(unmasked or reply.reading)
        return reply

    async def _waited_for_model(self, reply: Reply) -> bool:
        """Tries that meet a model which is loading are neither kept nor counted."""
        self._down_since = self._down_since or time.monotonic()
        waited, error = time.monotonic() - self._down_since, reply.reading.error
        loading = bool(error and _SAYS_LOADING.search(error.message))
        patience = self._client.timeout if loading else min(self._client.timeout, _BRIEF_PATIENCE)
        if waited >= patience:
            return False
        if loading or waited > 1:
            self._on_notice("loading", {"failure": reply.failure, "seconds": patience})
        pause = (error and error.retry_after) or min(2.0, _FIRST_WAIT + waited / 2)
        await asyncio.sleep(min(pause, patience - waited))
        return True

    def _note_pace(self, reply: Reply, sent: float) -> None:
        self._down_since = self._down_since if reply.failure else None
        error = reply.reading.error
        wait = error.retry_after if error and error.retryable else None
        if wait and wait > LONGEST_WAIT:
            self.stopped = self.stopped or Stop.SERVER_GONE
        self._pace.note(sent, refused=bool(error and error.kind is ErrorKind.RATE_LIMIT), retry_after=wait)

    def _kept(self, reply: Reply, entry: JournalEntry, attempt: Attempt) -> Reply:
        reply.position, reply.number = len(self.replies), entry.number
        reply.purpose = replace(attempt.purpose, alone=entry.purpose.alone, sitting=entry.purpose.sitting)
        self.replies.append(reply)
        self._bytes_kept += len(reply.exchange.response.body)
        if entry.ends_outage:
            self.back_at = entry.number
        self.storage.learn(reply.reading)
        self._on_reply(reply)
        return reply


def _bytes_asked_for(call: Call) -> int:
    """A stream may have an event for each token. To cut it short would blame the server for the size of our run."""
    limit = max(as_int(call.fields.get(name)) or 0 for name in LIMIT_FIELDS)
    return max(KEPT_OF_A_RUNAWAY, min(limit * _BYTES_PER_EVENT, _MOST_ASKED_FOR))
