"""Spaces requests so that they stay under a rate limit: one that the user states, or one that refusals reveal.

A refusal seldom says what the limit is. So once refusals have passed, the pace becomes what the server was seen to
accept. A server that refuses by chance goes on refusing at any pace, and is then no longer slowed down for.
"""

import asyncio
from collections import deque
from collections.abc import Callable

LONGEST_WAIT = 65.0
"""A longer `retry-after` is not waited for, and not disobeyed either: the run stops."""
_HOLDS = (1.0, 4.0, 15.0, 41.0, 30.0)
"""Few, since each ends in a request that may be refused. The first four outlast a window of a minute."""
_IN_A_ROW = 3
_BEYOND_CHANCE = 6
_RECENT, _TOO_MANY = 30, 3
_MARGIN = 1.05
_MEMORY_SECONDS = 130.0
_MOST_SLOWDOWNS = 4


class Pace:
    def __init__(self, per_minute: float | None = None, on_change: Callable[[float], None] = lambda _: None) -> None:
        """`on_change` is told the new number of requests a minute."""
        self._least = self._interval = 60 / per_minute * 1.005 if per_minute else 0.0
        self._on_change = on_change
        self._next = self._held_until = 0.0
        self._sent: deque[tuple[float, bool]] = deque()
        """When each request left since the pace was last set, and whether it was refused."""
        self._in_a_row = self._longest_run = self._holds = self._slowdowns = 0
        self._turn = asyncio.Lock()

    async def wait(self, given_up: Callable[[], object] = lambda: False) -> float:
        """Until a request may leave. Returns that moment, for `note`."""
        async with self._turn:
            while (
                not given_up() and (left := max(self._next, self._held_until) - asyncio.get_running_loop().time()) > 0
            ):
                await asyncio.sleep(min(left, 0.25))
            now = asyncio.get_running_loop().time()
            self._next = now + self._interval
            if self._holds:
                self._hold(now)
            return now

    def note(self, sent: float, *, refused: bool, retry_after: float | None = None) -> None:
        now = asyncio.get_running_loop().time()
        self._sent.append((sent, refused))
        while self._sent[0][0] < sent - _MEMORY_SECONDS:
            self._sent.popleft()
        if retry_after is not None:
            self._held_until = max(self._held_until, now + retry_after)
        if refused:
            self._in_a_row += 1
            self._longest_run = max(self._longest_run, self._in_a_row)
            if self._in_a_row >= _IN_A_ROW and not (self._holds or retry_after):
                self._hold(now)
        elif sent >= max((when for when, was_refused in self._recent() if was_refused), default=0.0):
            # One that left before the refusals says nothing of the time after them.
            self._held_until = 0.0 if self._holds else self._held_until
            self._in_a_row = self._holds = 0
            if sum(was_refused for _, was_refused in self._recent()) >= _TOO_MANY:
                self._slow_down(sent)

    def _recent(self) -> list[tuple[float, bool]]:
        return [self._sent[-back] for back in range(1, min(_RECENT, len(self._sent)) + 1)]

    def _hold(self, now: float) -> None:
        self._held_until = max(self._held_until, now + _HOLDS[min(self._holds, len(_HOLDS) - 1)])
        self._holds += 1

    def _slow_down(self, now: float) -> None:
        accepted = sum(not refused for _, refused in self._sent)
        achieved = (now - min(when for when, _ in self._sent)) / max(1, accepted - 1)
        self._slowdowns = 0 if self._longest_run >= _BEYOND_CHANCE else self._slowdowns + 1
        by_chance = self._slowdowns > _MOST_SLOWDOWNS
        self._interval = self._least if by_chance else max(self._interval, achieved) * _MARGIN
        self._next = now + self._interval
        self._sent, self._longest_run = deque([(now, False)]), 0
        if not by_chance:
            self._on_change(60 / max(self._interval, 1e-3))
