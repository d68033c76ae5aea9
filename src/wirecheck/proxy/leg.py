"""One request to the upstream. Its reply is read only when asked for, so a slow client slows the server."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

import httpx2

from wirecheck.engine.client import describe_failure
from wirecheck.proxy.failure import Failure, own_failure
from wirecheck.proxy.route import end_to_end
from wirecheck.proxy.tape import Tape
from wirecheck.wire.compression import Decompressor
from wirecheck.wire.exchange import Ending, Request
from wirecheck.wire.limits import BODY_BYTES, MIB, LimitExceeded

_NETWORK_ERRORS = (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError)
_FAREWELL_SECONDS = 1.0


@dataclass
class Room:
    """What the upstream replies to one client request may still add up to."""

    bytes_left: int = BODY_BYTES


class Piece(NamedTuple):
    raw: bytes
    plain: bytes
    """Decompressed."""


class Leg:
    def __init__(self, http: httpx2.AsyncClient, request: Request, room: Room) -> None:
        self.tape = Tape(request)
        self.headers: list[tuple[str, str]] = []
        self._http = http
        self._room = room
        self._response: httpx2.Response | None = None
        self._pieces: AsyncIterator[bytes]
        self._decompressor: Decompressor

    @property
    def plain_headers(self) -> list[tuple[str, str]]:
        """For a reply whose body the proxy writes itself."""
        return [pair for pair in self.headers if pair[0] not in ("content-length", "content-encoding")]

    async def open(self) -> None:
        request = self.tape.request
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in request.headers.items()]
        with self._failures():
            outgoing = httpx2.Request(request.method, request.url, headers=headers, content=request.body)
            self._response = response = await self._http.send(outgoing, stream=True)
            if not 200 <= response.status_code < 600:
                raise ValueError(f"{response.status_code} is not the status of a reply")
        pairs = [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in response.headers.raw]
        self.tape.start(response.status_code, pairs)
        chunked = "transfer-encoding" in self.tape.headers
        self.headers = [pair for pair in end_to_end(pairs) if not (chunked and pair[0] == "content-length")]
        self._pieces = response.aiter_raw()
        self._decompressor = Decompressor(self.tape.headers.get("content-encoding", ""))

    async def read(self) -> Piece | None:
        """None at the body's end. Raises `Failure` when it breaks off."""
        with self._failures():
            raw = await anext(self._pieces, None)
            if raw is None:
                if not self._decompressor.complete:
                    raise ValueError("the compressed body stops short of its end")
                self.tape.end()
                return None
            plain = self._decompressor.feed(raw)
            self._room.bytes_left -= len(plain)
            if self._room.bytes_left < 0:
                raise LimitExceeded(f"the replies are together larger than {BODY_BYTES // MIB} MiB")
            self.tape.add(plain)
            return Piece(raw, plain)

    async def read_all(self) -> None:
        while await self.read():
            pass

    def over_limit(self, error: LimitExceeded) -> Failure:
        self.tape.end(Ending.OVER_LIMIT, str(error))
        return own_failure(502, "upstream_over_limit", str(error), cut=True)

    async def close(self) -> None:
        if self._response is None:
            return
        # After [DONE] the body's end is usually a moment away, and reading it saves the connection for reuse.
        if self.tape.ending is Ending.COMPLETE and not self._response.is_closed:
            with suppress(*_NETWORK_ERRORS):
                async with asyncio.timeout(_FAREWELL_SECONDS):
                    await anext(self._pieces, None)
        await self._response.aclose()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except LimitExceeded as error:
            raise self.over_limit(error) from None
        except _NETWORK_ERRORS as error:
            reason = describe_failure(error)
            self.tape.end(Ending.CUT if self.tape.status else Ending.NO_REPLY, reason)
            code = "upstream_cut" if self.tape.status else "upstream_unreachable"
            raise own_failure(502, code, f"the upstream failed: {reason}", cut=True) from None
