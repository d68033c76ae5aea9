"""Sends a soak's requests. Unlike the client of `check`, it parses nothing while a stream is flowing."""

import asyncio
import ssl
from dataclasses import replace
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2

from wirecheck.engine.transfer import ByteLimit, Transfer, TransferFailed
from wirecheck.soak.sockets import StampedConnection, StampingTransport
from wirecheck.wire.exchange import Ending, Exchange, Read, Request
from wirecheck.wire.limits import EVENT_COUNT, MIB
from wirecheck.wire.reading import Reading

REPLY_BYTES = 8 * MIB
_LOOK_EVERY = 3.0
_LOOKS_AFTER_FINISH_REASON = 3


def direct_client(trust: ssl.SSLContext) -> httpx2.AsyncClient:
    """As `http_client`, it follows no redirect and keeps no cookie."""
    cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    return httpx2.AsyncClient(timeout=None, trust_env=False, cookies=cookies, transport=StampingTransport(trust))


class _TimedTransfer(Transfer):
    connection: StampedConnection | None = None
    """None behind a proxy, where the recorder's own clock must do."""

    def _accept(self, response: httpx2.Response) -> None:
        stream = response.extensions.get("network_stream")
        self.connection = stream if isinstance(stream, StampedConnection) else None


async def send(http: httpx2.AsyncClient, request: Request, timeout: float) -> Exchange:
    """No failure of the network or the server raises. Keys are not yet masked."""
    transfer = _TimedTransfer(
        http, request, ByteLimit(REPLY_BYTES, f"the body is larger than {REPLY_BYTES // MIB} MiB")
    )
    recorder, reads, watch = transfer.recorder, list[Read](), None
    try:
        async with asyncio.timeout(timeout) as deadline:
            await transfer.open()
            watch, connection = _Watch(transfer, deadline), transfer.connection
            while await transfer.read():
                if connection and len(reads) < EVENT_COUNT:
                    reads.append(Read(round(connection.arrived - connection.began, 6), len(recorder.body)))
    except TimeoutError:
        if watch and watch.left_open:
            recorder.end(Ending.TIMED_OUT, "the body stayed open after its last event")
        else:
            recorder.end(Ending.TIMED_OUT, f"no {'end' if recorder.status else 'reply'} within {timeout:g} s")
            recorder.keep_the_start()
    except TransferFailed:
        pass  # It is in the recording.
    finally:
        if watch:
            watch.timer.cancel()
        await transfer.close()
    exchange = recorder.exchange()
    kept = tuple(read for read in reads if read.end <= len(recorder.body))
    return replace(exchange, response=replace(exchange.response, reads=kept)) if kept else exchange


class _Watch:
    """Ends the wait for a stream that has said everything and stays open. A keep-alive does not prolong it."""

    def __init__(self, transfer: Transfer, deadline: asyncio.Timeout) -> None:
        self.left_open = False
        self._recorder, self._deadline = transfer.recorder, deadline
        self._seen = self._quiet = 0
        self.timer = asyncio.get_running_loop().call_later(_LOOK_EVERY, self._look)

    def _look(self) -> None:
        body, loop = self._recorder.body, asyncio.get_running_loop()
        self._quiet, self._seen = 0 if body.find(b"data:", self._seen) >= 0 else self._quiet + 1, len(body)
        if self._quiet in (1, _LOOKS_AFTER_FINISH_REASON) and (reading := Reading(self._recorder.exchange())).streamed:
            self.left_open = bool(reading.last_event) or (self._quiet > 1 and reading.end.complete)
        if not self.left_open:
            self.timer = loop.call_later(_LOOK_EVERY, self._look)
        elif not self._deadline.expired():
            self._deadline.reschedule(loop.time())
