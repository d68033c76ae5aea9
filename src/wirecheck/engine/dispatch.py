"""Turns calls into replies: each distinct call once, retried within bounds, while the server still serves us."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from hashlib import sha256

from wirecheck.engine.health import Health
from wirecheck.engine.repeats import ResponseCache, Variation
from wirecheck.engine.retries import ATTEMPTS, Retries
from wirecheck.engine.sender import Attempt, Sender
from wirecheck.engine.web_search import WebSearch, has_search
from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.outcome import Concluded, inconclusive, skipped
from wirecheck.wire.exchange import Ending, Purpose
from wirecheck.wire.run import Stop

ASKER: ContextVar[str] = ContextVar("asker", default="")
"""The id of the check that is being made. The tasks that it starts inherit it."""

_FIRST_WAIT = 0.1
_MOST_DRAWS = 30
"""A backend that gets one request in six is missed by them all 4 times in 1,000."""


class Dispatcher:
    def __init__(self, sender: Sender) -> None:
        self.sender = sender
        self.replies = sender.replies
        self.settled: list[Reply] = []
        """The last attempt at each call."""
        self.void_from: int | None = None
        """The position from which replies are about the account, and not about their requests."""
        self.known_good: Reply | None = None
        self.always_exclusive = False
        self.retries = Retries()
        self.most_attempts: Callable[[Reply], int] = self.retries.most_attempts
        """Replaced while a route is searched for."""
        self._health = Health(self.replies, sender.concurrency)
        self._cache = ResponseCache(self._persist)
        self._asked: dict[tuple[str, bool, int], asyncio.Task[Reply]] = {}
        self._search = WebSearch()
        self._streams_recovered = 0
        self._health_lock = asyncio.Lock()

    async def ask(self, call: Call) -> Reply:
        """A call for one backend is sent until that one answers it."""
        for draw in range(_MOST_DRAWS):
            reply = await self._ask(replace(call, sample=f"{call.sample} draw {draw}") if draw else call)
            if (asker := ASKER.get()) and asker not in reply.purpose.checks:
                reply.purpose = replace(reply.purpose, checks=(*reply.purpose.checks, asker))
            if not call.backend or reply.label(call.backend.label) in ("", call.backend.name):
                return reply
        raise Concluded(inconclusive("backend_not_reached"))

    async def _ask(self, call: Call) -> Reply:
        """A reply that came alone, or in a later sitting, also serves a call that does not demand that."""
        key = self._key(call)
        for exclusive, since in ((True, call.since), (False, call.since), (True, 0), (False, 0)):
            if task := self._asked.get((key, exclusive, since)):
                reply = await asyncio.shield(task)
                if (reply.alone or not call.exclusive) and reply.purpose.sitting >= call.since:
                    return reply
        if (demand := (key, call.exclusive, call.since)) not in self._asked:
            self._asked[demand] = asyncio.create_task(self._obtain(call))
        return await asyncio.shield(self._asked[demand])

    def _key(self, call: Call) -> str:
        """Equal for the calls that one reply can serve, in this sitting and in any other."""
        parts = call.request, call.sample, call.rerun, call.retried, self.sender.target.route_of(call)
        return sha256(ascii(parts).encode()).hexdigest()[:20]

    async def verify(self) -> None:
        """A run that ends in refusals has yet to show that they were about its requests."""
        async with self._health_lock:
            with suppress(Concluded):
                if self._health.in_doubt and not self.sender.stopped:
                    await self._check_health()

    async def close(self) -> None:
        for task in self._asked.values():
            task.cancel()
        await asyncio.gather(*self._asked.values(), return_exceptions=True)

    async def _obtain(self, call: Call) -> Reply:
        if (trial := self._search.trial_for(call)) and has_search(await self._ask(trial)):
            self._search.note_accepted(call)
        reply = await self._persist(call)
        if self.sender.storage.may_refuse_field(reply):
            reply = await self._without_store_field(call, reply)
        if not reply.failure:
            self._search.note_accepted(call)
        if call.retried and self._health.is_alarming(reply):
            async with self._health_lock:
                if self._health.is_alarming(reply):
                    await self._check_health()
        if call.retried and reply.retryable and reply.number < self.sender.back_at:
            reply = await self._persist(call)
        reply = await self._cache.past(call, reply)
        self.settled.append(reply)
        return reply

    async def _without_store_field(self, call: Call, refused: Reply) -> Reply:
        """A server that refuses `store` must fail `params.store` alone, and not every request."""
        as_written = replace(call, may_store=True, since=refused.purpose.sitting)
        reply = await self._send(call, as_written, None, retry_of=refused)
        if not reply.failure:
            self.sender.storage.stop_asking(call)
        return refused if reply.retryable else reply

    async def _persist(self, call: Call, variation: Variation | None = None, *, patient: bool = False) -> Reply:
        first = reply = await self._send(call, call, variation, patient=patient or self.known_good is None)
        attempts = 1
        while call.retried and reply.should_retry and attempts < self.most_attempts(reply):
            if reply.is_steady and not patient:
                break
            # Our own other requests may be the cause: some servers drop a stream to serve the next client.
            stream_cut = reply.reading.streamed and reply.retryable and not reply.alone
            alone = stream_cut or (attempts + 1 == ATTEMPTS and reply.status != 429)
            retry = replace(
                call, exclusive=call.exclusive or alone, pause=_back_off(reply, attempts), since=reply.purpose.sitting
            )
            reply, attempts = await self._send(call, retry, variation, retry_of=reply), attempts + 1
            reply.first_attempt = first
            if stream_cut and not reply.should_retry:
                self._streams_recovered += 1
        return reply

    async def _send(
        self,
        call: Call,
        as_sent: Call,
        variation: Variation | None,
        *,
        retry_of: Reply | None = None,
        patient: bool = False,
    ) -> Reply:
        if self.always_exclusive or (self._streams_recovered > 1 and call.fields.get("stream")):
            as_sent = replace(as_sent, exclusive=True)
        as_sent = self.sender.storage.unstored(self._search.withheld(as_sent))
        askers = tuple(filter(None, [ASKER.get()]))
        purpose = Purpose(self._key(call), askers, call.is_control, retry_of.position if retry_of else None)
        purpose = replace(purpose, request=sha256(ascii(call.request).encode()).hexdigest()[:12])
        reply = await self.sender.send(Attempt(self._cache.varied(as_sent, variation), purpose, patient))
        reply.call = call
        self.retries.note(call.request, reply)
        self._health.note(reply)
        return reply

    async def _check_health(self) -> None:
        """Sends the request that worked at first. Unless it works again, the run stops."""
        if not (self.known_good and self.known_good.call):
            return
        sender = self.sender
        call = replace(self.known_good.call, sample="health", since=self._health.sitting, is_control=True)
        for _ in range(ATTEMPTS):
            reply = await self._persist(call, patient=True)
            if self._health.is_served(reply, self.known_good):
                return
            if reply.retryable:
                break
        if not sender.stopped and reply.retryable and reply.status != 429:
            sender.stopped = Stop.SERVER_GONE
        elif not sender.stopped:
            sender.stopped, self.void_from = Stop.ACCESS_LOST, self._health.first_like(reply)
            void = (each for each in self.replies[self.void_from :] if each.purpose.sitting == reply.purpose.sitting)
            sender.journal.mark_void([each.number for each in void])
        raise Concluded(skipped(sender.stopped))


def _back_off(reply: Reply, attempts: int) -> float:
    """Seconds. For what the server asks, and for a rate limit, the pace holds every request back."""
    error = reply.reading.error
    if (error and error.retry_after) or reply.exchange.ending is Ending.TIMED_OUT or reply.reading.ok:
        return 0.0
    return min(_FIRST_WAIT * 2.0 ** (attempts - 1), 1.0)
