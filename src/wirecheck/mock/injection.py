"""Replies that go wrong on purpose. They are made from a good reply, so they fit any API and any server."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from wirecheck.hosting import asgi
from wirecheck.mock.api.errors import envelope
from wirecheck.wire.errors import in_anthropic_envelope
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.jsontext import to_json_bytes
from wirecheck.wire.reading import OF_ANTHROPIC, Api, Reading
from wirecheck.wire.sse import write_json

RETRY_AFTER = 2
_MID_STREAM = "The server failed while it was generating."


@dataclass(frozen=True)
class ReplyScript:
    status: int
    """0 for no reply at all."""
    headers: dict[str, str] = field(default_factory=dict)
    frames: Sequence[bytes | float] = ()
    """Bytes for one write, or seconds to wait."""
    cut: bool = False
    """Whether the connection is then closed with the reply unfinished."""


async def obtain(app: asgi.App, scope: asgi.Scope, body: bytes) -> Reading:
    """The app's whole reply to a request, uncompressed, without the client seeing any of it."""
    scope = {**scope, "headers": [pair for pair in scope["headers"] if pair[0] != b"accept-encoding"]}
    scope.pop(asgi.CLOSE_CONNECTION, None)
    ended, start, pieces = asyncio.Event(), {"status": 0, "headers": []}, list[bytes]()

    async def receive() -> asgi.Message:
        await ended.wait()
        return {"type": "http.disconnect"}

    async def send(message: asgi.Message) -> None:
        if message["type"] == "http.response.start":
            start.update(message)
        else:
            pieces.append(message["body"])

    try:
        await app(scope, replaying(body, receive), send)
    except ConnectionAbortedError:
        start["status"] = 0
    status = start["status"] if isinstance(start["status"], int) else 0
    request = Request(scope["method"], scope["path"], asgi.headers_of(scope), body)
    return Reading(Exchange(request, Response(status, asgi.headers_of(start), b"".join(pieces))))


def replaying(body: bytes, receive: asgi.Receive) -> asgi.Receive:
    """For an app that is to read a body which has been read already."""
    waiting: list[asgi.Message] = [{"type": "http.request", "body": body}]

    async def again() -> asgi.Message:
        return waiting.pop() if waiting else await receive()

    return again


async def perform(script: ReplyScript, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> float | None:
    """Returns the seconds after which the client left, if it did not wait for the end."""

    async def play() -> None:
        if script.status:
            await asgi.start_reply(send, script.status, script.headers)
        for frame in script.frames:
            if isinstance(frame, bytes):
                await asgi.send_piece(send, frame)
            await asyncio.sleep(0 if isinstance(frame, bytes) else frame)
        if not script.cut:
            await asgi.end_reply(send)

    started = time.monotonic()
    if not await asgi.while_connected(receive, play()):
        return time.monotonic() - started
    if script.cut:
        await asgi.cut(scope, receive)
    return None


def as_it_is(reply: Reading) -> ReplyScript:
    response = reply.exchange.response
    headers = {name: value for name, value in response.headers.items() if name != "content-length"}
    return ReplyScript(response.status, headers, events_of(reply) if reply.streamed else [response.body])


def events_of(reply: Reading) -> list[bytes]:
    body = reply.exchange.response.body
    return [body[start:end] for start, end in pairwise([0, *(event.end for event in reply.events)])]


def refusal(status: int, message: str, code: str | None = None, headers: dict[str, str] | None = None) -> ReplyScript:
    body = to_json_bytes(envelope(message, code=code, status=status))
    return ReplyScript(
        status, {"content-type": "application/json", "content-length": str(len(body)), **(headers or {})}, [body]
    )


def for_api(script: ReplyScript, api: Api | None) -> ReplyScript:
    """A refusal, in the envelope of the API that was called."""
    if api not in OF_ANTHROPIC or script.status < 400:
        return script
    body = to_json_bytes(in_anthropic_envelope(script.status, script.frames[0]))
    return replace(script, headers=script.headers | {"content-length": str(len(body))}, frames=[body])


def rate_limit() -> ReplyScript:
    headers = {
        "retry-after": str(RETRY_AFTER),
        "x-ratelimit-remaining-requests": "0",
        "x-ratelimit-reset-requests": f"{RETRY_AFTER}s",
    }
    return refusal(429, "Too many requests.", "rate_limit_exceeded", headers)


def overload() -> ReplyScript:
    return refusal(503, "The server is overloaded.")


def ended_early(reply: Reading) -> ReplyScript:
    """Half a stream, then a clean end: what a proxy's time-out leaves behind."""
    events = events_of(reply)
    # A finish reason, usage and [DONE] may be the last three.
    return replace(as_it_is(reply), frames=events[: max(1, min(len(events) // 2, len(events) - 3))])


def cut_off(reply: Reading, silence: float = 0.05) -> ReplyScript:
    """Half a stream or none of a body, then silence, then a closed connection."""
    script = ended_early(reply) if reply.streamed else ReplyScript(0)
    return replace(script, frames=[*script.frames, silence], cut=True)


def failed_midway(reply: Reading) -> ReplyScript:
    script, error = ended_early(reply), envelope(_MID_STREAM, code="server_error", status=500)
    if reply.api is Api.RESPONSES:
        error = error["error"] | {"sequence_number": len(script.frames)}
    error = in_anthropic_envelope(500, error) if reply.api is Api.ANTHROPIC else error
    event = write_json(error if reply.api is Api.CHAT else error | {"type": "error"})
    return replace(script, frames=[*script.frames, 0.05, event])
