"""A server that closes a connection without saying so is not blamed for each request that meets it."""

import asyncio
from itertools import count

import pytest

from wirecheck.engine.network import KeepAlive, client_on
from wirecheck.engine.transfer import ByteLimit, Transfer, TransferFailed
from wirecheck.wire.exchange import Request

REPLY = b"HTTP/1.1 200 OK\r\nkeep-alive: timeout=5\r\ncontent-length: 2\r\n\r\n{}"


async def failures_of_twelve(drops):
    """`drops` is told a request's number in the run and on its connection. Two clients take turns."""
    in_run, failed = count(1), 0

    async def serve(reader, writer):
        for on_connection in count(1):
            if not await reader.read(10_000) or drops(next(in_run), on_connection):
                break
            writer.write(REPLY)
        writer.close()

    shared = KeepAlive()
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    request = Request("GET", f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/")
    async with server, client_on(None, shared) as one, client_on(None, shared) as other:
        for http in (*[one] * 6, *[other] * 6):
            transfer = Transfer(http, request, ByteLimit(100, ""))
            try:
                await transfer.open()
                await transfer.read_all()
            except TransferFailed:
                failed += 1
            await transfer.close()
    return failed


@pytest.mark.parametrize(
    ("drops", "failed"),
    [
        (lambda _, on_connection: on_connection > 1, 1),
        (lambda in_run, _: in_run % 3 == 0, 4),
        (lambda *_: False, 0),
    ],
    ids=["a reused connection", "every third request", "none"],
)
def test_only_a_server_that_really_drops_requests_fails_more_than_once(drops, failed):
    assert asyncio.run(failures_of_twelve(drops)) == failed
