"""Connections for httpx2 that note when bytes leave and arrive, at the socket.

With many streams in one process, bytes may wait for their task's turn, and that wait is not the server's. These
connections also cost much less for each read than the general ones.
"""

import asyncio
import ssl
import time
from collections import deque
from typing import Any

import httpcore2
import httpx2

_MOST_WAITING = 64
"""Reads that no one has taken yet. Past it, the server is made to wait."""
_NEXT_ADDRESS_AFTER = 0.25
_KEEP_ALIVE = 4.0


class StampedConnection(asyncio.Protocol, httpcore2.AsyncNetworkStream):
    def __init__(self, began: float) -> None:
        self.began = began
        """When the present request began to connect, or to be written."""
        self.arrived = began
        """When the bytes that were last read came."""
        self._transport: asyncio.Transport
        self._waiting: deque[tuple[float, bytes]] = deque()
        self._reader: asyncio.Future[None] | None = None
        self._error: Exception | None = None
        self._closed = self._answered = self._paused = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._waiting.append((time.perf_counter(), data))
        if len(self._waiting) > _MOST_WAITING and not self._paused:
            self._paused = True
            self._transport.pause_reading()
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed, self._error = True, exc
        self._wake()

    def _wake(self) -> None:
        if self._reader and not self._reader.done():
            self._reader.set_result(None)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        """One arrival at a time, whatever its size. What came before a failure is given first: it is evidence."""
        if not (self._waiting or self._closed):
            if self._paused:
                self._paused = False
                self._transport.resume_reading()
            self._reader = asyncio.get_running_loop().create_future()
            await self._reader
        if self._waiting:
            self._answered = True
            self.arrived, data = self._waiting.popleft()
            return data
        if self._error:
            raise httpcore2.ReadError(str(self._error)) from self._error
        return b""

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if self._answered:
            self.began, self._answered = time.perf_counter(), False
        if self._transport.is_closing():
            raise httpcore2.WriteError("the connection is closed")
        self._transport.write(buffer)

    async def aclose(self) -> None:
        self._transport.abort()

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> "StampedConnection":
        try:
            secured = await asyncio.get_running_loop().start_tls(
                self._transport, self, ssl_context, server_hostname=server_hostname
            )
        except OSError as error:
            raise httpcore2.ConnectError(str(error)) from error
        if secured is None:
            raise httpcore2.ConnectError("the connection closed during the TLS handshake")
        self._transport = secured
        return self

    def get_extra_info(self, info: str) -> Any:
        return self._closed or bool(self._waiting) if info == "is_readable" else self._transport.get_extra_info(info)


class _Backend(httpcore2.AsyncNetworkBackend):
    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> StampedConnection:
        began = time.perf_counter()
        try:
            made = await asyncio.get_running_loop().create_connection(
                lambda: StampedConnection(began), host, port, happy_eyeballs_delay=_NEXT_ADDRESS_AFTER
            )
        except OSError as error:
            raise httpcore2.ConnectError(str(error)) from error
        return made[1]


class StampingTransport(httpx2.AsyncHTTPTransport):
    """A pool of one, for one request at a time: a shared pool looks at all its connections for each request."""

    def __init__(self, trust: ssl.SSLContext) -> None:
        super().__init__(trust)
        self._pool = httpcore2.AsyncConnectionPool(trust, keepalive_expiry=_KEEP_ALIVE, network_backend=_Backend())
