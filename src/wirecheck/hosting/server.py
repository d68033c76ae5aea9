"""Runs an ASGI app on loopback, in the foreground or in a thread. Apps get HTTP scopes only: no lifespan events."""

import asyncio
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import FrameType

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from wirecheck.hosting.asgi import CLOSE_CONNECTION, STOPPED, App, Message, Receive, Scope, Send
from wirecheck.wire.text import counted

HOST = "127.0.0.1"
_POLL_SECONDS = 0.02
_FAREWELL_SECONDS = 2.0
_LINGER_SECONDS = 30.0
# Longer than any client keeps an idle connection, so that we never close one just as it is reused.
_KEEP_ALIVE_SECONDS = 620


class CannotListen(OSError):
    """The port is taken or not ours to take; the message says which."""


def serve_forever(
    app: App, port: int, grace: float = 0, announce: Callable[[str], None] = lambda url: print(url, flush=True)
) -> None:
    """Announce the base URL, then serve until Ctrl-C or SIGTERM. Requests in flight then get `grace` seconds."""
    with _listen(port) as listener, suppress(KeyboardInterrupt):
        announce(_base_url(listener))
        _Server(app, grace).run([listener])


@contextmanager
def running(app: App, port: int = 0, grace: float = 0) -> Iterator[str]:
    """Serve from a thread for the length of the block, and give the base URL."""
    with _listen(port) as listener:
        server, base_url = _Server(app, grace), _base_url(listener)
        # The socket already listens, so an early client waits in its backlog.
        thread = threading.Thread(target=server.run, args=([listener],), name="wirecheck-server", daemon=True)
        thread.start()
        try:
            yield base_url
        finally:
            server.should_exit = True
            thread.join()


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port), backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise CannotListen(f"cannot listen on {HOST}:{port}: {reason}. Port 0 picks any free port.") from None


def _base_url(listener: socket.socket) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}/v1"


class _Connection(H11Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # asyncio sets this only on sockets made with IPPROTO_TCP. Without it, small writes wait 40 ms for an ACK.
        with suppress(OSError):
            transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = self.app

        async def closable(scope: Scope, receive: Receive, send: Send) -> None:
            scope[CLOSE_CONNECTION] = transport.close
            await app(scope, receive, partial(self._send_lingering, receive, send))

        self.app = closable

    async def _send_lingering(self, receive: Receive, send: Send, message: Message) -> None:
        """Closing with a request half read resets the connection, and the client then loses an early reply."""
        cycle = self.cycle
        if cycle.more_body and message["type"] == "http.response.body" and not message.get("more_body"):
            await send({**message, "more_body": True})
            with suppress(TimeoutError):
                async with asyncio.timeout(_LINGER_SECONDS):
                    while cycle.more_body and not cycle.disconnected:
                        await receive()
            message = {"type": "http.response.body"}
        await send(message)

    def _should_upgrade(self) -> bool:
        """The app answers such a request, and uvicorn need not advise the user to install a WebSocket library."""
        return False


class _Server(uvicorn.Server):
    """Stops as soon as it may: uvicorn's own shutdown sleeps, and waits for streams that may never end."""

    def __init__(self, app: App, grace: float) -> None:
        self._grace = grace
        super().__init__(
            uvicorn.Config(
                app,
                http=_Connection,
                ws="none",
                loop="asyncio",
                interface="asgi3",
                lifespan="off",
                log_config=None,
                access_log=False,
                server_header=False,
                date_header=False,
                proxy_headers=False,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            )
        )

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """A second signal ends the grace. Neither is raised again later, since stopping is this server's usual end."""
        self.force_exit, self.should_exit = self.should_exit, True

    async def main_loop(self) -> None:
        while not self.should_exit:
            await asyncio.sleep(_POLL_SECONDS)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for server in self.servers:
            server.close()
        if self._grace:
            await self._let_finish()
        for connection in list(self.server_state.connections):
            if scope := getattr(connection, "scope", None):
                scope[STOPPED] = True
            connection.transport.abort()
        await asyncio.sleep(0)
        if self.server_state.tasks:
            # Each app sees its client leave, and can still write down what it has.
            await asyncio.wait(self.server_state.tasks, timeout=_FAREWELL_SECONDS)

    async def _let_finish(self) -> None:
        state, deadline = self.server_state, time.monotonic() + self._grace
        for connection in list(state.connections):
            connection.shutdown()
        await asyncio.sleep(_POLL_SECONDS)
        if state.connections:
            waiting = counted(len(state.connections), "request")
            print(f"Waiting up to {self._grace:g} s for {waiting}. Ctrl-C stops at once.", file=sys.stderr, flush=True)
        while state.connections and not self.force_exit and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
