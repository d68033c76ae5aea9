"""A reply, written down as it passes."""

import time
from collections.abc import Iterable

from wirecheck.engine.client import KEPT_OF_A_RUNAWAY
from wirecheck.wire.exchange import Ending, Exchange, Read, Request, Response
from wirecheck.wire.limits import EVENT_COUNT


class Tape:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.status = 0
        self.headers: dict[str, str] = {}
        self.body = bytearray()
        self.ending: Ending | None = None
        self.failure = ""
        self._started = time.perf_counter()
        self._seconds: float | None = None
        self._reads: list[Read] = []

    def start(self, status: int, headers: Iterable[tuple[str, str]]) -> None:
        self.status = status
        for name, value in headers:
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value

    def add(self, piece: bytes) -> None:
        self.body += piece
        if len(self._reads) < EVENT_COUNT:
            self._reads.append(Read(self._elapsed(), len(self.body)))

    def end(self, ending: Ending = Ending.COMPLETE, failure: str = "") -> None:
        """The first ending stands."""
        if self.ending is None:
            self.ending, self.failure, self._seconds = ending, failure, self._elapsed()
            if ending is Ending.OVER_LIMIT:
                del self.body[KEPT_OF_A_RUNAWAY:]
                self._reads = [read for read in self._reads if read.end <= len(self.body)]

    def exchange(self) -> Exchange:
        response = Response(self.status, self.headers, bytes(self.body), tuple(self._reads))
        ending = self.ending or Ending.COMPLETE
        return Exchange(self.request, response, ending, self.failure, self._seconds, faithful=True)

    def _elapsed(self) -> float:
        return round(time.perf_counter() - self._started, 5)
