"""The mock behind a front that a test controls, and that counts what passes."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

from wirecheck.engine.check import run_check
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.hosting.asgi import headers_of, read_body, send_reply
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app

KEY = "sk-test-4f9a1c77e2"


@dataclass
class Seen:
    path: str
    query: str
    headers: dict
    body: bytes
    method: str = "POST"

    @property
    def fields(self):
        try:
            return json.loads(self.body)
        except ValueError:
            return {}


@dataclass
class Endpoint:
    url: str = ""
    seen: list = field(default_factory=list)
    in_flight: int = 0
    most_in_flight: int = 0
    busy: threading.Event = field(default_factory=threading.Event)
    """Set once 30 requests have come."""

    def check(self, **options):
        return run_check(Target(self.url, "mock-1", KEY), Options(**options))


@contextmanager
def endpoint(*faults, front=lambda seen: None, key=KEY, seed=1, **mock_options):
    """`front` may change the request, or answer it with (status, headers, body)."""
    mock, served = create_app(faults, api_key=key, seed=seed, **mock_options), Endpoint()

    async def app(scope, receive, send):
        body = await read_body(receive)
        seen = Seen(scope["path"], scope["query_string"].decode(), headers_of(scope), body, scope["method"])
        served.seen.append(seen)
        if len(served.seen) == 30:
            served.busy.set()
        if answer := front(seen):
            status, headers, body = answer
            return await send_reply(
                send, status, headers, body if isinstance(body, bytes) else json.dumps(body).encode()
            )
        pending = [{"type": "http.request", "body": seen.body}]

        async def replay():
            return pending.pop() if pending else await receive()

        served.in_flight += 1
        served.most_in_flight = max(served.most_in_flight, served.in_flight)
        try:
            await mock(scope, replay, send)
        finally:
            served.in_flight -= 1

    with running(app) as served.url:
        yield served


def error(status, message="no", headers=None, **fields):
    return status, {"content-type": "application/json", **(headers or {})}, {"error": {"message": message, **fields}}


def verdicts(run):
    return {result.id: result.verdict for result in run.results}
