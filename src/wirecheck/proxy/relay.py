"""Passes a reply on as it comes, byte for byte."""

from wirecheck.proxy.leg import Leg
from wirecheck.proxy.passage import Passage


async def relay(passage: Passage, *, hide_key: bool) -> None:
    await pass_on(passage, await passage.open(passage.outgoing), hide_key=hide_key)


async def pass_on(passage: Passage, leg: Leg, *, hide_key: bool) -> None:
    """With `hide_key`, an error is read whole: servers echo a refused key, and this one is not the client's."""
    if hide_key and leg.tape.status >= 400:
        await leg.read_all()
        await pass_whole(passage, leg, hide_key=True)
        return
    await passage.begin(leg.tape.status, leg.headers)
    length = dict(leg.headers).get("content-length", "")
    bytes_left = int(length) if length.isdecimal() else -1
    while piece := await leg.read():
        bytes_left -= len(piece.raw)
        if bytes_left == 0:
            await leg.read_all()
            await passage.end(*piece)
            return
        await passage.write(*piece)
    await passage.end()


async def pass_whole(passage: Passage, leg: Leg, *, hide_key: bool) -> None:
    """A reply that has been read to its end."""
    exchange = leg.tape.exchange()
    body = (passage.redactor.exchange(exchange) if hide_key else exchange).response.body
    await passage.reply(leg.tape.status, leg.plain_headers, body)
