"""Writes to a pipe or a terminal from a thread, so that a server never waits for whoever reads it."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

_CLOSE_SECONDS = 1.0
_RETRY_SECONDS = 0.02


class Outlet:
    """`write` must be unbuffered: a thread that is stuck in a buffered file keeps its lock at exit."""

    def __init__(self, write: Callable[[memoryview], int | None], most_bytes: int) -> None:
        self._write = write
        self._most_bytes = most_bytes
        self._waiting: deque[bytes] = deque()
        self._size = 0
        self._closed = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="wirecheck-outlet", daemon=True)
        self._thread.start()

    def offer(self, data: bytes) -> bool:
        """Takes all of it, or none if too much is waiting."""
        with self._changed:
            if self._size >= self._most_bytes:
                return False
            self._waiting.append(data)
            self._size += len(data)
            self._changed.notify()
        return True

    def close(self) -> None:
        """Gives the reader a moment to take what is left."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        while data := self._next():
            rest = memoryview(data)
            # Whatever became of the reader, the server goes on.
            with suppress(Exception):
                while rest:
                    if not (written := self._write(rest)):
                        time.sleep(_RETRY_SECONDS)  # Another process has made the file non-blocking.
                    rest = rest[written or 0 :]
            with self._changed:
                self._size -= len(data)

    def _next(self) -> bytes:
        with self._changed:
            self._changed.wait_for(lambda: self._size or self._closed)
            data = b"".join(self._waiting)
            self._waiting.clear()
            return data
