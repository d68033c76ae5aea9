"""The gateway's upstream: it files what arrives under its mark, and answers as it was told to for that mark."""

from base64 import b64decode
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from wirecheck.engine.target import Target
from wirecheck.gateway import picture
from wirecheck.gateway.pairs import marks_in
from wirecheck.hosting import asgi
from wirecheck.mock import injection
from wirecheck.mock.app import create_app
from wirecheck.mock.injection import ReplyScript
from wirecheck.proxy.app import Proxy
from wirecheck.proxy.entry import Entry
from wirecheck.wire.exchange import Ending, Exchange, Request, Response
from wirecheck.wire.limits import LimitExceeded
from wirecheck.wire.modes import DIALECTS
from wirecheck.wire.reading import Reading
from wirecheck.wire.redaction import Redactor, secrets_in

Answering = Callable[[Reading], ReplyScript]


@dataclass
class Received:
    exchange: Exchange
    """The request's URL is the path at which it arrived. Keys are not masked yet."""
    is_over: bool = False


@dataclass
class Awaited:
    answering: Answering | None
    """None forwards the request to the real upstream."""
    arrivals: list[Received] = field(default_factory=list)


_current: ContextVar[Received] = ContextVar("arrival")


class FakeUpstream:
    def __init__(self, real: Target | None, redactor: Redactor, timeout: float, otherwise: Answering) -> None:
        self.expected: dict[str, Awaited] = {}
        """By mark."""
        self.alone: Awaited | None = None
        """The only request in flight, which also gets what arrives without a mark."""
        self.redactor = redactor.including(secrets_in(real.base_url, real.headers)) if real else redactor
        self.address = ""
        self.forwards = real is not None
        self._otherwise = otherwise
        self._proxy = Proxy(real, timeout=timeout, record=self._note_reply) if real else None
        self._other_routes: asgi.App = self._proxy or create_app(["unknown-model-answered"])

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        try:
            body = await asgi.read_body(receive)
        except (asgi.Disconnected, LimitExceeded):
            await asgi.cut(scope, receive)
            return
        headers, query = asgi.headers_of(scope), scope["query_string"].decode("latin-1")
        request = Request(scope["method"], scope["path"] + (f"?{query}" if query else ""), headers, body)
        self.redactor = self.redactor.including(secrets_in(request.url, headers))
        arrival = Received(Exchange(request, Response(), Ending.NO_REPLY, faithful=True))
        # A turn that is sent back holds the mark of the request before.
        mark = max((mark for mark in marks_in(body) if mark in self.expected), default="")
        expected = self.expected.get(mark) or self.alone or Awaited(self._otherwise)
        if request.method == "POST":
            expected.arrivals.append(arrival)
        _current.set(arrival)
        asked = Reading(arrival.exchange)
        try:
            if scope["path"].endswith(picture.PATH):
                image = ReplyScript(200, {"content-type": "image/gif"}, [b64decode(picture.BASE64)])
                await injection.perform(image, scope, receive, send)
            elif expected.answering and asked.api in DIALECTS:
                await self._play(expected.answering(asked), arrival, scope, receive, send)
            else:
                await self._other_routes(scope, injection.replaying(body, receive), send)
        finally:
            arrival.is_over = True

    def close(self) -> None:
        if self._proxy:
            self._proxy.close()

    async def _play(
        self, script: ReplyScript, arrival: Received, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send
    ) -> None:
        body = b"".join(frame for frame in script.frames if isinstance(frame, bytes))
        response, ending = Response(script.status, script.headers, body), Ending.CUT if script.cut else Ending.COMPLETE
        arrival.exchange = replace(arrival.exchange, response=response, ending=ending)
        if script.status and (pauses := sum(frame for frame in script.frames if isinstance(frame, float))):
            arrival.exchange = replace(arrival.exchange, seconds=pauses)
        has_left = await injection.perform(script, scope, receive, send) is not None
        if has_left and not script.status:
            arrival.exchange = replace(arrival.exchange, ending=Ending.ABANDONED)

    def _note_reply(self, entry: Entry) -> None:
        arrival = _current.get()
        arrival.exchange = replace(entry.exchange, request=arrival.exchange.request)
