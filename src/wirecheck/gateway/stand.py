"""The gateway's upstream: it notes what arrives, and hands it to the real upstream or answers with a trouble."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace

from wirecheck.engine.target import Target
from wirecheck.hosting import asgi
from wirecheck.mock import injection
from wirecheck.mock.injection import Script
from wirecheck.proxy.app import Proxy
from wirecheck.proxy.passage import Entry
from wirecheck.wire.exchange import Ending, Exchange, Request, Response
from wirecheck.wire.limits import LimitExceeded
from wirecheck.wire.reading import Reading
from wirecheck.wire.redaction import Redactor, is_secret_name, secrets_in

Plant = Script | Callable[[Reading], Script]
"""A reply, or how to make one from the upstream's own."""


@dataclass
class Arrival:
    exchange: Exchange
    """Its URL is the path at which it arrived."""
    left_after: float | None = None
    """Under a trouble: seconds, if the gateway hung up before the reply's end."""


_current: ContextVar[Arrival] = ContextVar("arrival")


class Stand:
    def __init__(self, upstream: Target, redactor: Redactor, timeout: float) -> None:
        self.arrivals: list[Arrival] = []
        self.plant: Plant | None = None
        self.credentials: dict[str, str] = {}
        """The headers with which the gateway signs in to its upstream."""
        self.redactor = redactor
        self._proxy = Proxy(upstream, timeout=timeout, record=self._note_reply)

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        try:
            body = await asgi.read_body(receive)
        except (asgi.Disconnected, LimitExceeded):
            await asgi.cut(scope, receive)
            return
        headers, query = asgi.headers_of(scope), scope["query_string"].decode("latin-1")
        request = Request(scope["method"], scope["path"] + (f"?{query}" if query else ""), headers, body)
        if request.method == "POST" and not self.credentials:
            self.credentials = {name: value for name, value in headers.items() if is_secret_name(name)}
        self.redactor = self.redactor.including(secrets_in(request.url, headers))
        arrival = Arrival(self.redactor.exchange(Exchange(request, Response(), Ending.NO_REPLY, faithful=True)))
        self.arrivals.append(arrival)
        _current.set(arrival)
        plant = self.plant
        if plant is None or request.method != "POST":
            await self._proxy(scope, injection.replaying(body, receive), send)
            return
        if not isinstance(plant, Script):
            plant = plant(await injection.obtain(self._proxy, scope, body))
        sent = Response(plant.status, plant.headers, b"".join(f for f in plant.frames if isinstance(f, bytes)))
        ending = Ending.CUT if plant.cut else Ending.COMPLETE
        arrival.exchange = self.redactor.exchange(replace(arrival.exchange, response=sent, ending=ending))
        arrival.left_after = await injection.perform(plant, scope, receive, send)

    def close(self) -> None:
        self._proxy.close()

    def _note_reply(self, entry: Entry) -> None:
        arrival = _current.get()
        arrival.exchange = self.redactor.exchange(replace(entry.exchange, request=arrival.exchange.request))
