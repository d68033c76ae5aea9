"""A run of `check` through a gateway, with what reached the upstream for each of its requests."""

import json
import re
import time
from dataclasses import dataclass

from wirecheck.contracts.running import run_contract
from wirecheck.engine.journal import Journal
from wirecheck.engine.selection import Options
from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.mock.injection import replaying
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.run import Run
from wirecheck.wire.runfile import dump_run, exchange_from_json, exchange_to_json, load_run


@dataclass(frozen=True)
class BothSides:
    run: Run
    arrived: list[Exchange | None]
    """For each of the run's exchanges, the upstream's. None where the gateway answered by itself."""

    def save(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "run.json").write_text(dump_run(self.run), "utf-8")
        (folder / "arrived.json").write_text(json.dumps([each and exchange_to_json(each) for each in self.arrived]))

    @classmethod
    def load(cls, folder):
        arrived = json.loads((folder / "arrived.json").read_text())
        return cls(
            load_run((folder / "run.json").read_bytes()), [each and exchange_from_json(each) for each in arrived]
        )


def roomy_mock():
    return create_app(seed=1, window=200_000, output_limit=64_000)


def record(gateway, route, only=()):
    """Sends one request at a time, where the probe allows, so that time tells which arrival is whose."""
    arrivals, journal = [], _TimedJournal()
    with running(recording(roomy_mock(), arrivals), gateway.upstream_port):
        options = Options(only=only, modes=route.modes, concurrency=1)
        run = run_contract(gateway.target(route.model), options, None, journal=journal)
    return BothSides(run, [_arrival_of(each, journal.ended.get(_identity(each)), arrivals) for each in run.exchanges])


class _TimedJournal(Journal):
    def __init__(self):
        super().__init__()
        self.ended = {}

    def append(self, entry):
        self.ended[_identity(entry.exchange)] = time.monotonic()
        return super().append(entry)


def _identity(exchange):
    return exchange.request.body, exchange.response.body, exchange.seconds


def recording(app, arrivals):
    async def recorded(scope, receive, send):
        body, arrived_at, status, headers, pieces = await asgi.read_body(receive), time.monotonic(), 0, {}, []

        async def noting(message):
            nonlocal status, headers
            if message["type"] == "http.response.start":
                status, headers = message["status"], asgi.headers_of(message)
            pieces.append(message.get("body", b""))
            await send(message)

        try:
            await app(scope, replaying(body, receive), noting)
        finally:
            request = Request(scope["method"], f"http://upstream{scope['path']}", asgi.headers_of(scope), body)
            arrivals.append((arrived_at, Exchange(request, Response(status, headers, b"".join(pieces)), faithful=True)))

    return recorded


def _arrival_of(sent, ended, arrivals):
    """Of those that came while the request was open, the one whose words are most like its own."""
    if ended is None:
        return None
    began = ended - (sent.seconds or 0) - 0.005
    during = [each for at, each in arrivals if began <= at <= ended and each.request.method == sent.request.method]
    words = _words(sent)
    return min(reversed(during), key=lambda each: len(words ^ _words(each)), default=None)


def _words(exchange):
    return set(re.findall(rb"\w+", exchange.request.body))
