"""The one recorder: it writes a reply down as it passes, and gives the exchange."""

import time
from collections.abc import Iterable

from wirecheck.wire.exchange import Ending, Exchange, FailureKind, Read, Request, Response
from wirecheck.wire.limits import EVENT_COUNT

KEPT_OF_A_RUNAWAY = 256 * 1024
"""Of a body that met a limit or never ended, this much is kept as evidence."""


class Recorder:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.status = 0
        self.headers: dict[str, str] = {}
        self.body = bytearray()
        self.ending: Ending | None = None
        self.failure = ""
        self.failure_kind: FailureKind | None = None
        self._started = time.perf_counter()
        self._seconds: float | None = None
        self._reads: list[Read] = []

    def start(self, status: int, headers: Iterable[tuple[str, str]]) -> None:
        """Header names are in lower case."""
        self.status = status
        for name, value in headers:
            self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value

    def add(self, piece: bytes) -> None:
        self.body += piece
        if len(self._reads) < EVENT_COUNT:
            self._reads.append(Read(self._elapsed(), len(self.body)))

    def end(self, ending: Ending = Ending.COMPLETE, failure: str = "", kind: FailureKind | None = None) -> None:
        """The first ending stands."""
        if self.ending is None:
            self.ending, self.failure, self.failure_kind, self._seconds = ending, failure, kind, self._elapsed()
            if ending is Ending.OVER_LIMIT:
                self.keep_the_start()

    def keep_the_start(self) -> None:
        del self.body[KEPT_OF_A_RUNAWAY:]
        self._reads = [read for read in self._reads if read.end <= len(self.body)]

    def exchange(self) -> Exchange:
        return Exchange(
            self.request,
            Response(self.status, self.headers, bytes(self.body), tuple(self._reads)),
            self.ending or Ending.COMPLETE,
            self.failure,
            self._seconds,
            faithful=True,
            failure_kind=self.failure_kind,
        )

    def _elapsed(self) -> float:
        return round(time.perf_counter() - self._started, 5)
