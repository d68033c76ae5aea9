"""One client request on its way through the proxy, and what is known of it afterwards."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import count

import httpx2

from wirecheck.engine.transfer import ByteLimit
from wirecheck.hosting import asgi
from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.upstream_request import UpstreamRequest
from wirecheck.wire.exchange import Ending, Exchange, FailureKind, Request
from wirecheck.wire.limits import BODY_BYTES, MIB
from wirecheck.wire.reading import Reading
from wirecheck.wire.recorder import Recorder
from wirecheck.wire.redaction import Redactor

_CLIENT_LEFT = "the client left"
# asyncio logs a warning from the fifth write to a closed connection.
_WRITES_PER_YIELD = 4
_NO_LONGER_NEEDED = "the proxy needed no more of it"


@dataclass(frozen=True, slots=True)
class Entry:
    """A finished client request. It holds no key."""

    exchange: Exchange
    """What the client sent and got."""
    upstream: tuple[Exchange, ...] | None = None
    """None when repairs are off, since `exchange` is then the upstream's too."""
    repairs: tuple[str, ...] = ()
    unrepaired: tuple[str, ...] = ()


class ClientRequest:
    def __init__(
        self,
        request: Request,
        outgoing: Request,
        http: httpx2.AsyncClient,
        send: asgi.Send,
        log: RepairLog | None,
        redactor: Redactor,
        record: Callable[[Entry], None] | None,
    ) -> None:
        self.outgoing = outgoing
        """The request as it goes upstream, before any repair."""
        self.log = log
        self.redactor = redactor
        self.recorder = Recorder(request)
        self.upstreams: list[UpstreamRequest] = []
        self.entry: Entry | None = None
        self.error_events: Callable[[bytes], bytes] | None = None
        """Set once the client is reading events that the proxy writes, so that it can be told of a failure in more."""
        self._http = http
        self._send = send
        self._record = record
        self._limit = ByteLimit(BODY_BYTES, f"the replies are together larger than {BODY_BYTES // MIB} MiB")
        self._writes = count(1)

    @property
    def begun(self) -> bool:
        return self.recorder.status != 0

    async def open(self, request: Request) -> UpstreamRequest:
        upstream = UpstreamRequest(self._http, request, self._limit)
        self.upstreams.append(upstream)
        await upstream.open()
        return upstream

    async def begin(self, status: int, headers: Iterable[tuple[str, str]]) -> None:
        pairs = list(headers)
        self.recorder.start(status, pairs)
        await asgi.start_reply(self._send, status, pairs)

    async def write(self, raw: bytes, plain: bytes | None = None) -> None:
        self.recorder.add(raw if plain is None else plain)
        await asgi.send_piece(self._send, raw)
        # Sending does not yield, and only the loop can notice that the client has left.
        if next(self._writes) % _WRITES_PER_YIELD == 0:
            await asyncio.sleep(0)

    async def end(self, raw: bytes = b"", plain: bytes | None = None) -> None:
        """A recording is written before the last bytes leave, so that a kill loses no reply that the client has."""
        if raw:
            self.recorder.add(raw if plain is None else plain)
        if self._record:
            self.finish()
        await asgi.end_reply(self._send, raw)
        self.finish()

    async def reply(self, status: int, headers: Iterable[tuple[str, str]], body: bytes) -> None:
        await self.begin(status, [*headers, ("content-length", str(len(body)))])
        await self.end(body)

    def client_left(self) -> None:
        """SDKs hang up as soon as they have read the last event, which is no fault of either side."""
        ended = Reading(self.recorder.exchange()).last_event
        ending, failure = (Ending.COMPLETE, "") if ended else (Ending.ABANDONED, _CLIENT_LEFT)
        for upstream in self.upstreams:
            upstream.recorder.end(ending, failure)
        self.finish(ending, failure)

    def finish(self, ending: Ending = Ending.COMPLETE, failure: str = "", kind: FailureKind | None = None) -> None:
        if self.entry is not None:
            return
        self.recorder.end(ending, failure, kind)
        for upstream in self.upstreams:
            upstream.recorder.end(Ending.ABANDONED, _NO_LONGER_NEEDED)
        if self.log is None:
            # Without repairs the server is what is being watched, so an error of the proxy's making is left out.
            exchange = (self.upstreams[0].recorder if self.upstreams else self.recorder).exchange()
            self.entry = Entry(self.redactor.exchange(replace(exchange, request=self.recorder.request)))
        else:
            sent = tuple(self.redactor.exchange(upstream.recorder.exchange()) for upstream in self.upstreams)
            unrepaired = tuple(map(self.redactor.text, self.log.unrepaired))
            self.entry = Entry(self.redactor.exchange(self.recorder.exchange()), sent, tuple(self.log.used), unrepaired)
        if self._record:
            self._record(self.entry)
