"""Passes a reply on as it comes, byte for byte."""

from wirecheck.proxy.client_request import ClientRequest
from wirecheck.proxy.upstream_request import UpstreamRequest


async def relay(client: ClientRequest, *, hide_key: bool) -> None:
    await pass_on(client, await client.open(client.outgoing), hide_key=hide_key)


async def pass_on(client: ClientRequest, upstream: UpstreamRequest, *, hide_key: bool) -> None:
    """With `hide_key`, an error is read whole: servers echo a refused key, and this one is not the client's."""
    if hide_key and upstream.recorder.status >= 400:
        await upstream.read_all()
        await pass_whole(client, upstream, hide_key=True)
        return
    await client.begin(upstream.recorder.status, upstream.headers)
    length = dict(upstream.headers).get("content-length", "")
    await pass_rest(client, upstream, int(length) if length.isdecimal() else -1)


async def pass_rest(client: ClientRequest, upstream: UpstreamRequest, bytes_left: int = -1) -> None:
    while piece := await upstream.take():
        bytes_left -= len(piece.raw)
        if bytes_left == 0:
            await upstream.take()
            await client.end(*piece)
            return
        await client.write(*piece)
    await client.end()


async def pass_whole(client: ClientRequest, upstream: UpstreamRequest, *, hide_key: bool) -> None:
    """A reply that has been read to its end."""
    exchange = upstream.recorder.exchange()
    body = (client.redactor.exchange(exchange) if hide_key else exchange).response.body
    await client.reply(upstream.recorder.status, upstream.plain_headers, body)
