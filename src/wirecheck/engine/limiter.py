"""Decides which request may be in flight."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

# Long enough for a probe that has just had its reply to ask its next question.
_SETTLE_SECONDS = 0.002


class Limiter:
    """Up to `concurrency` requests at once. Those that must go alone wait until no other wants a turn."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._free = concurrency
        self._shared: deque[asyncio.Future[None]] = deque()
        self._exclusive: deque[asyncio.Future[None]] = deque()
        self._timer: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def slot(self, *, exclusive: bool) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        (self._exclusive if exclusive else self._shared).append(granted)
        self._grant()
        try:
            await granted
            yield
        finally:
            if granted.done() and not granted.cancelled():
                self._free += self._concurrency if exclusive else 1
                self._grant()

    def _grant(self) -> None:
        while self._free and self._shared:
            if not (waiting := self._shared.popleft()).cancelled():
                self._free -= 1
                waiting.set_result(None)
        if self._exclusive and self._free == self._concurrency and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_SETTLE_SECONDS, self._grant_exclusive)

    def _grant_exclusive(self) -> None:
        self._timer = None
        while self._exclusive and self._free == self._concurrency:
            if not (waiting := self._exclusive.popleft()).cancelled():
                self._free = 0
                waiting.set_result(None)
