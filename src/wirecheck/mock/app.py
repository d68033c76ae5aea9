"""The reference mock as an ASGI app."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from itertools import count
from random import Random
from typing import Any

from wirecheck.hosting import asgi
from wirecheck.mock.api.anthropic_reply import rate_headers
from wirecheck.mock.api.errors import envelope
from wirecheck.mock.api.service import Service, api_of
from wirecheck.mock.call import MODEL, Cut, Frame, Hook, MockCall, MockReply, Stage
from wirecheck.mock.faults import hooks_of
from wirecheck.mock.faults.hooks import thinks, when
from wirecheck.mock.model.job import CONTEXT_WINDOW, OUTPUT_LIMIT, ModelLimits
from wirecheck.wire.jsontext import to_json_bytes
from wirecheck.wire.limits import LimitExceeded
from wirecheck.wire.sse import write_json

_REQUESTS_A_MINUTE, _TOKENS_A_MINUTE = 30_000, 150_000_000


def create_app(
    faults: Iterable[str] = (),
    *,
    api_key: str | None = None,
    seed: int | None = None,
    latency: float = 0.0,
    token_delay: float = 0.001,
    window: int = CONTEXT_WINDOW,
    output_limit: int = OUTPUT_LIMIT,
    models: Iterable[str] = (),
    own_hooks: Iterable[Hook] = (),
) -> asgi.App:
    """Without `api_key` any key will do, or none. Raises `BadFaults` for an unknown name or a clash.

    `latency` is the wait before each reply, and `token_delay` the wait between two events of a stream.
    `models` has further names for the model. With a raised limit it is a model for agents, which send an effort.
    """
    hooks, service, random, numbers = [*own_hooks, *hooks_of(faults)], Service(), Random(seed), count(1)
    limits, names = ModelLimits(window, output_limit), tuple(dict.fromkeys((MODEL, *models)))
    if window > CONTEXT_WINDOW or output_limit > OUTPUT_LIMIT:
        hooks = [*hooks, when(lambda call: call.job.effort and not call.job.reasons, thinks())]
    memory: dict[str, Any] = {}

    async def app(scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        try:
            raw = await asgi.read_body(receive)
        except asgi.Disconnected:
            return
        except LimitExceeded as error:
            headers = {"content-type": "application/json", "connection": "close"}
            await asgi.send_reply(send, 413, headers, to_json_bytes(envelope(f"Too large: {error}.")))
            return
        call = MockCall(
            method=scope["method"],
            path=scope["path"],
            query=scope.get("query_string", b"").decode("latin-1"),
            headers=asgi.headers_of(scope),
            raw=raw,
            random=Random(random.getrandbits(64)),
            hooks=hooks,
            memory=memory,
            number=next(numbers),
            api_key=api_key,
            api=api_of(scope["path"]),
            limits=limits,
            models=names,
        )
        started = time.perf_counter()
        call.reach(Stage.QUEUE)
        if call.queue_time:
            await asyncio.sleep(call.queue_time)
            call.queue_time = 0.0
        service.answer(call)
        call.reply.headers = _headers(call, latency + time.perf_counter() - started) | call.reply.headers
        call.reach(Stage.REPLY)
        call.frames = [*_frames(call.reply, token_delay)]
        call.reach(Stage.BYTES)
        if not await _transmit(call, latency, receive, send):
            await asgi.cut(scope, receive)

    return app


def _headers(call: MockCall, seconds: float) -> dict[str, str]:
    headers = {
        "content-type": "application/json" if call.reply.events is None else "text/event-stream; charset=utf-8",
        "x-request-id": call.hex_id("req_", 32),
    }
    if call.api == "anthropic":
        headers["request-id"] = headers.pop("x-request-id")
        tokens = call.outcome.prompt_tokens + call.outcome.completion_tokens
        return headers | rate_headers(requests=(_REQUESTS_A_MINUTE, 1), tokens=(_TOKENS_A_MINUTE, tokens))
    if call.reply.status == 200:
        headers |= {"openai-processing-ms": str(round(seconds * 1000)), "openai-version": "2020-10-01"}
    if call.reply.status == 200 and call.method == "POST":
        tokens = call.outcome.prompt_tokens + call.outcome.completion_tokens
        for unit, limit, used in (("requests", _REQUESTS_A_MINUTE, 1), ("tokens", _TOKENS_A_MINUTE, tokens)):
            headers[f"x-ratelimit-limit-{unit}"] = str(limit)
            headers[f"x-ratelimit-remaining-{unit}"] = str(limit - used)
            headers[f"x-ratelimit-reset-{unit}"] = f"{60_000 * used // limit}ms"
    return headers


def _frames(reply: MockReply, token_delay: float) -> Iterator[Frame]:
    if reply.events is None:
        yield reply.body if isinstance(reply.body, bytes) else to_json_bytes(reply.body)
    for position, event in enumerate(reply.events or ()):
        if position:
            yield float(token_delay)
        yield event if isinstance(event, bytes) else write_json(event)


async def _transmit(call: MockCall, latency: float, receive: asgi.Receive, send: asgi.Send) -> bool:
    """False if the connection is to be cut. The headers leave with the first bytes."""
    frames, reply, whole = call.frames, call.reply, True
    if reply.events is None and isinstance(frames, list) and len(frames) == 1 and isinstance(frames[0], bytes):
        await asyncio.sleep(latency)
        await asgi.send_reply(send, reply.status, reply.headers, frames[0])
        return True

    async def play() -> None:
        nonlocal whole
        begun = False
        await asyncio.sleep(latency)
        for frame in frames:
            if isinstance(frame, Cut):
                whole = False
                return
            if not isinstance(frame, bytes):
                await asyncio.sleep(frame)
                continue
            if not begun:
                await asgi.start_reply(send, reply.status, reply.headers)
                begun = True
            await asgi.send_piece(send, frame)
        if not begun:
            await asgi.start_reply(send, reply.status, reply.headers)
        await asgi.end_reply(send)

    await asgi.while_connected(receive, play())
    return whole
