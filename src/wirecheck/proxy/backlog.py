"""Finished exchanges that wait for the rules. The rules may fall behind; the application does not wait for them."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from wirecheck.proxy.entry import Entry
from wirecheck.wire.limits import MIB

_SHORT, _LONGEST = 16, 1024
_MOST_BYTES = 64 * MIB
_PAUSE_SECONDS = 0.05
_CLOSE_SECONDS = 2.0


class Backlog:
    def __init__(self, watch: Callable[[Entry], None]) -> None:
        self.skipped = 0
        self._watch = watch
        self._thread = ThreadPoolExecutor(1, "wirecheck-watch")
        self._waiting: deque[tuple[Future[None], int]] = deque()
        self._size = 0

    async def pause(self) -> None:
        """Under full load, gives the rules a turn at the processor."""
        self._forget_finished()
        if len(self._waiting) > _SHORT:
            await asyncio.wait([asyncio.wrap_future(self._waiting[-_SHORT][0])], timeout=_PAUSE_SECONDS)

    def add(self, entry: Entry) -> None:
        self._forget_finished()
        if len(self._waiting) >= _LONGEST or self._size > _MOST_BYTES:
            self.skipped += 1
            return
        self._waiting.append((self._thread.submit(self._watch, entry), entry.size))
        self._size += entry.size

    def close(self) -> None:
        wait([future for future, _ in self._waiting], _CLOSE_SECONDS)
        self._thread.shutdown(cancel_futures=True)
        self.skipped += sum(future.cancelled() for future, _ in self._waiting)
        self._waiting.clear()

    def _forget_finished(self) -> None:
        while self._waiting and self._waiting[0][0].done():
            self._size -= self._waiting.popleft()[1]
