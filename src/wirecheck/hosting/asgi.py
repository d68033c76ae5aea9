"""The little of ASGI that wirecheck's servers need."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, MutableMapping
from typing import Any

from wirecheck.wire import limits

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]
Headers = Mapping[str, str] | Iterable[tuple[str, str]]

CLOSE_CONNECTION = "wirecheck.close_connection"
"""The scope key under which `hosting` offers a function that closes the connection. ASGI has none."""
STOPPED = "wirecheck.stopped"
"""The scope key that is set when `hosting` ends a request because it stops. ASGI shows only a disconnect."""


class Disconnected(Exception):
    """The client left before its request was whole."""


def headers_of(scope: Scope) -> dict[str, str]:
    """Names in lower case; repeated headers joined with ", "."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1").lower(), raw_value.decode("latin-1")
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def wants_websocket(scope: Scope) -> bool:
    """The answer to give is 426: on that Codex turns to HTTP at once, and on any other it tries again and again."""
    return "websocket" in headers_of(scope).get("upgrade", "").lower()


async def read_body(receive: Receive) -> bytes:
    """The request's body. Raises `Disconnected`, or `LimitExceeded` past `limits.BODY_BYTES`."""
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise Disconnected
        body += message.get("body", b"")
        if len(body) > limits.BODY_BYTES:
            raise limits.LimitExceeded(f"the request body is larger than {limits.BODY_BYTES // limits.MIB} MiB")
        if not message.get("more_body"):
            return bytes(body)


async def start_reply(send: Send, status: int, headers: Headers) -> None:
    pairs = headers.items() if isinstance(headers, Mapping) else headers
    encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in pairs]
    await send({"type": "http.response.start", "status": status, "headers": encoded})


async def send_piece(send: Send, piece: bytes) -> None:
    await send({"type": "http.response.body", "body": piece, "more_body": True})


async def end_reply(send: Send, piece: bytes = b"") -> None:
    await send({"type": "http.response.body", "body": piece})


async def send_reply(send: Send, status: int, headers: Mapping[str, str], body: bytes) -> None:
    """A whole reply, with its content-length."""
    await start_reply(send, status, {**headers, "content-length": str(len(body))})
    await end_reply(send, body)


async def disconnect(receive: Receive) -> None:
    """Wait until the client has left or the reply has ended. Read the body first."""
    while (await receive())["type"] != "http.disconnect":
        pass


async def while_connected(receive: Receive, work: Coroutine[Any, Any, None]) -> bool:
    """Run `work`, and cancel it if the client leaves. True if it ran to its end.

    ASGI reports a finished reply as a disconnect too, so `work` must await nothing after its last send.
    """
    working, watching = asyncio.create_task(work), asyncio.create_task(disconnect(receive))
    try:
        await asyncio.wait((working, watching), return_when=asyncio.FIRST_COMPLETED)
    finally:
        working.cancel()
        watching.cancel()
        await asyncio.wait((working, watching))
    if working.cancelled():
        return False
    working.result()
    return True


async def cut(scope: Scope, receive: Receive) -> None:
    """Close the connection without ending the reply, or without starting one. What was sent still arrives."""
    if CLOSE_CONNECTION not in scope:
        raise ConnectionAbortedError("the connection was cut on purpose")
    scope[CLOSE_CONNECTION]()
    # Returning before the server has noticed would make it log an unfinished reply.
    await disconnect(receive)
