"""Exchanges as JSON values, and the mock that they were recorded on."""

import asyncio
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from benchmarks.mutation.places import EVENTS, REPLY, REQUEST, walk
from wirecheck.mock.app import create_app
from wirecheck.mock.injection import obtain
from wirecheck.wire.exchange import Exchange, Request
from wirecheck.wire.reading import Reading

_ROUTES = {"/chat/completions": "chat", "/responses": "responses", "/messages": "anthropic"}
_ROUTES |= {"/embeddings": "embeddings", "/messages/count_tokens": "count_tokens"}
_BYTES_A_TOKEN = 4


def mock(models: Iterable[str]):
    return create_app(seed=1, window=200_000, output_limit=32_768, models=models, token_delay=0)


def api_of(path: str) -> str:
    return next((api for route, api in _ROUTES.items() if path.endswith(route)), "")


def ask(app, request: Request) -> Reading:
    """The reply of an ASGI app, without a socket."""
    path = urlsplit(request.url).path
    route = next(route for route in _ROUTES if path.endswith(route))
    headers = [(name.encode(), value.encode()) for name, value in request.headers.items()]
    return asyncio.run(obtain(app, {"method": "POST", "path": f"/v1{route}", "headers": headers}, request.body))


class Reply:
    """A reply's body, or the list of its events' data, for a mutant to change."""

    def __init__(self, reading: Reading) -> None:
        self.root = EVENTS if reading.streamed else REPLY
        if reading.streamed:
            self.value = [event.data if event.is_done else json.loads(event.data) for event in reading.events]
        else:
            self.value = json.loads(reading.exchange.response.body)

    def slots(self):
        return [*walk(self.value, self.root)]

    def count(self, *names: str) -> int:
        """The greatest of these counts in its usage, or 0."""
        endings = [(".usage", f".{name}") for name in names]
        counts = (slot.value for slot in self.slots() if slot.place[-2:] in endings and slot.type == "number")
        return max(counts, default=0)

    @property
    def output_tokens(self) -> int:
        """A stream without usage has about one token an event, beside those that open and close it."""
        counted = self.count("completion_tokens", "output_tokens")
        return len(self.value) - 3 if not counted and self.root == EVENTS else counted


@dataclass
class Recorded:
    """An exchange that succeeded."""

    exchange: Exchange

    @cached_property
    def api(self) -> str:
        return api_of(urlsplit(self.exchange.request.url).path)

    @cached_property
    def body(self) -> dict:
        return json.loads(self.exchange.request.body)

    @cached_property
    def slots(self):
        return [*walk(self.body, REQUEST)]

    @cached_property
    def reply(self) -> Reply:
        return Reply(Reading(self.exchange))

    @property
    def input_tokens(self) -> int:
        cached = self.reply.count("cache_read_input_tokens") + self.reply.count("cache_creation_input_tokens")
        counted = self.reply.count("prompt_tokens", "input_tokens") + cached
        return counted or len(self.exchange.request.body) // _BYTES_A_TOKEN
