"""A request body. One that is too large to hold goes upstream as it arrives."""

import asyncio
from collections.abc import AsyncIterator

from wirecheck.hosting import asgi


class Upload:
    def __init__(self, receive: asgi.Receive, length: str | None) -> None:
        self.length = length
        """The client's `Content-Length`."""
        self._receive = receive
        self._held: list[bytes] = []
        self._more = True
        self._released = asyncio.Event()

    async def hold(self, most_bytes: int) -> bytes | None:
        """The whole body, or None if it is larger than that. Raises `Disconnected`."""
        if self.length and self.length.isdecimal() and int(self.length) > most_bytes:
            return None
        size = 0
        while self._more:
            self._held.append(await self._next())
            if (size := size + len(self._held[-1])) > most_bytes:
                return None
        body, self._held = b"".join(self._held), []
        self.release()
        return body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while self._held:
            yield self._held.pop(0)
        while self._more:
            yield await self._next()
        self.release()

    def release(self) -> None:
        """No more of the body is wanted."""
        self._released.set()

    async def receive_after(self) -> asgi.Message:
        """For whoever waits for the client to leave, and must not take a piece of the body."""
        await self._released.wait()
        return await self._receive()

    async def _next(self) -> bytes:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            raise asgi.Disconnected
        self._more = message.get("more_body", False)
        return bytes(message.get("body", b""))
