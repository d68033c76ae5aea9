"""Turns calls into exchanges: each distinct call once, in its turn, retried within bounds, inside the budget."""

import asyncio
import time
from collections.abc import Callable

from wirecheck.engine.client import Client
from wirecheck.engine.ledger import Ledger
from wirecheck.engine.limiter import Limiter
from wirecheck.engine.target import Target
from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.outcome import Concluded, inconclusive, skipped
from wirecheck.wire.exchange import Ending
from wirecheck.wire.limits import BODY_BYTES, MIB
from wirecheck.wire.reading import Reading
from wirecheck.wire.recorder import KEPT_OF_A_RUNAWAY
from wirecheck.wire.run import Stop

ATTEMPTS = 3
ATTEMPTS_WHEN_FLAKY = 8
"""Once a failure has been seen to pass. At one failure in five, all eight fail 3 times in a million."""
LONGEST_WAIT = 65.0
"""A longer `retry-after` is not waited for, and not disobeyed either: the run stops."""
RUN_BYTES = 48 * MIB
"""Reply bodies kept by one run. Past it, only small ones are read."""
CEILING = "ceiling"
"""The reason of an outcome that the run had no room for."""
_FIRST_WAIT = 0.1
_FIRST_WAIT_WHEN_LIMITED = 0.5
_LONGEST_BACK_OFF = 16.0


class Dispatcher:
    def __init__(
        self, target: Target, client: Client, ledger: Ledger, concurrency: int, on_exchange: Callable[[], None]
    ) -> None:
        self.replies: list[Reply] = []
        self.settled: list[Reply] = []
        """The last attempt at each call."""
        self.stopped: Stop | None = None
        self.known_good: Call | None = None
        self.headroom = 0
        self.always_exclusive = False
        self._target = target
        self._client = client
        self._ledger = ledger
        self._limiter = Limiter(concurrency)
        self._on_exchange = on_exchange
        self._asked: dict[object, asyncio.Task[Reply]] = {}
        self._flaky = False
        self._streams_mended = 0
        self._not_before = 0.0
        self._bytes_kept = 0
        self._last_answered = -1
        self._health_lock = asyncio.Lock()
        self._in_flight = self._started = 0

    async def ask(self, call: Call) -> Reply:
        """A reply that came alone serves a call that may have company too."""
        key = call.request, call.sample, call.rerun, call.retried
        if (key, True) not in self._asked and (not call.exclusive or (key, False) in self._asked):
            reply = await self._once((key, False), call)
            if reply.alone or not call.exclusive:
                return reply
        return await self._once((key, True), call)

    async def _once(self, key: object, call: Call) -> Reply:
        if key not in self._asked:
            self._asked[key] = asyncio.create_task(self._obtain(call))
        return await asyncio.shield(self._asked[key])

    async def close(self) -> None:
        for task in self._asked.values():
            task.cancel()
        await asyncio.gather(*self._asked.values(), return_exceptions=True)

    async def _obtain(self, call: Call) -> Reply:
        await asyncio.sleep(call.pause)
        reply = await self._persist(call)
        self.settled.append(reply)
        if call.retried and reply.retryable and reply.status != 200:
            await self._check_alive(reply.position)
        return reply

    async def _persist(self, call: Call) -> Reply:
        first = reply = await self._send(call)
        attempts = 1
        while call.retried and reply.spoiled and attempts < self._most_attempts(reply):
            await self._back_off(reply, attempts)
            # Our own other requests may be the cause: some servers drop a stream to serve the next client.
            stream_cut = reply.reading.streamed and reply.retryable and not reply.alone
            reply, attempts = await self._send(call, exclusive=stream_cut or attempts + 1 == ATTEMPTS), attempts + 1
            reply.first_attempt = first
            self._flaky = self._flaky or not (reply.spoiled or stream_cut)
            self._streams_mended += stream_cut and not reply.spoiled
        return reply

    def _most_attempts(self, reply: Reply) -> int:
        return ATTEMPTS_WHEN_FLAKY if self._flaky or reply.status == 429 else ATTEMPTS

    async def _back_off(self, reply: Reply, attempts: int) -> None:
        error = reply.reading.error
        if error and error.retry_after is not None:
            return  # `_send` holds back every request for that long.
        if reply.status == 429:
            await asyncio.sleep(min(_FIRST_WAIT_WHEN_LIMITED * 2 ** (attempts - 1), _LONGEST_BACK_OFF))
        elif reply.exchange.ending is not Ending.TIMED_OUT and not reply.reading.ok:
            await asyncio.sleep(min(_FIRST_WAIT * 2 ** (attempts - 1), 1.0))

    async def _check_alive(self, since: int) -> None:
        """After a request has failed for good, tell a dead server from a request that it cannot take."""
        async with self._health_lock:
            if self.known_good and self._last_answered < since and (await self._persist(self.known_good)).retryable:
                self.stopped = self.stopped or Stop.SERVER_GONE
                raise Concluded(skipped(self.stopped))

    async def _send(self, call: Call, *, exclusive: bool = False) -> Reply:
        request = self._target.request(call)
        fragile = self._streams_mended > 1 and bool(call.fields.get("stream"))
        async with self._limiter.slot(exclusive=exclusive or fragile or call.exclusive or self.always_exclusive):
            while not self.stopped and (wait := self._not_before - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            if self._ledger.over_budget:
                self.stopped = self.stopped or Stop.BUDGET
            if self.stopped:
                raise Concluded(skipped(self.stopped))
            if not self._ledger.reserve(call, len(request.body), self.headroom):
                raise Concluded(inconclusive(CEILING))
            room = min(BODY_BYTES, max(KEPT_OF_A_RUNAWAY, RUN_BYTES - self._bytes_kept))
            others, self._in_flight, self._started = self._in_flight, self._in_flight + 1, self._started + 1
            number = self._started
            try:
                raw = await self._client.send_unmasked(request, room)
            finally:
                self._in_flight -= 1
            exchange = self._client.masked(raw)
            unmasked = None if exchange.response.body == raw.response.body else Reading(raw)
            reply = Reply(len(self.replies), Reading(exchange), call, unmasked, not others and number == self._started)
            self._note(reply)
        return reply

    def _note(self, reply: Reply) -> None:
        self.replies.append(reply)
        self._bytes_kept += len(reply.exchange.response.body)
        self._ledger.settle(reply)
        error = reply.reading.error
        if not reply.retryable:
            self._last_answered = reply.position
        elif error and error.retry_after is not None:
            if error.retry_after > LONGEST_WAIT:
                self.stopped = self.stopped or Stop.SERVER_GONE
            self._not_before = max(self._not_before, time.monotonic() + error.retry_after)
        self._on_exchange()
