"""Runs one real client against each fault that can touch it. What the table already has is not run again."""

import asyncio
import json
import re
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.clients.conversation import INSTRUCTIONS, damage
from benchmarks.clients.drivers import EVERY_CLIENT, Sdk, versions_of
from benchmarks.clients.table import BREAKS, UNTOUCHED, WORKS, Cell, Table
from wirecheck.experiment.prompts import padding
from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.mock.faults import FAULTS

BY_CHANCE = (
    *("answer-stuck-in-reasoning", "tool-call-left-in-reasoning", "overlapping-replies-mixed"),
    *("dies-halfway", "rate-limited", "retry-after-unreadable", "error-with-status-200"),
    *("several-backends", "thinks-on-and-on"),
)
_IN_TIME = ("credit-runs-out", "key-revoked", "fifteen-a-minute", "model-loading")
_MOST_BYTES, _MOST_WRITES = 4_000_000, 5_000
_NAMES = ("gpt-5.5", "gpt-6.2-sol", "claude-haiku-4-5")
_LONG = 300
_CLOCK = re.compile(rb"\b1\d{9}\b")


def is_steady(fault):
    """One conversation says nothing of a fault that strikes now and then. Those are for `max_failure_rate`."""
    return not fault.startswith(("flaky-", *_IN_TIME)) and fault not in BY_CHANCE


def roomy_mock(*faults):
    return create_app(faults, seed=1, token_delay=0.0, window=200_000, output_limit=64_000, models=_NAMES)


class Endless(Exception):
    pass


async def serve(app, scope, body, receive, send):
    """Gives up on a reply that never ends, before the client's memory does."""
    pending, size, writes = [{"type": "http.request", "body": body}], 0, 0

    async def again():
        return pending.pop() if pending else await receive()

    async def bounded(message):
        nonlocal size, writes
        size, writes = size + len(message.get("body", b"")), writes + 1
        if size > _MOST_BYTES or writes > _MOST_WRITES:
            raise Endless
        await send(message)

    try:
        await app(scope, again, bounded)
    except* Endless:
        await asgi.cut(scope, receive)


def _without_own_prose(value, key=""):
    """The toy model obeys any order that it finds in an agent's own prompt, so that becomes filler of its length."""
    if isinstance(value, list):
        return [_without_own_prose(item, key) for item in value]
    if isinstance(value, dict) and value.get("role") != "tool":
        return {name: _without_own_prose(inner, name) for name, inner in value.items()}
    if isinstance(value, str) and key == "description":
        # It calls a tool whose description shares a word with the user's turn.
        return "z" * len(value)
    if isinstance(value, str) and key in ("content", "text") and len(value) > _LONG:
        kept = f". {INSTRUCTIONS}" if INSTRUCTIONS in value else ""
        return padding(len(value))[: len(value) - len(kept)] + kept
    return value


class Stage:
    """One address, behind which the mock is changed."""

    def __init__(self, has_own_prose):
        self.app, self.requests, self.has_own_prose = roomy_mock(), [], has_own_prose

    async def __call__(self, scope, receive, send):
        body = await asgi.read_body(receive)
        if body and self.has_own_prose:
            body = json.dumps(_without_own_prose(json.loads(body))).encode()
        self.requests.append(({key: scope[key] for key in ("type", "method", "path", "headers")}, body))
        await serve(self.app, scope, body, receive, send)


@contextmanager
def staged(name, installed, driver=None):
    driver = driver or EVERY_CLIENT[name].driver
    stage = Stage(not issubclass(driver, Sdk))
    with running(stage) as url, tempfile.TemporaryDirectory(dir=installed) as home:
        client = driver(name, installed, Path(home), url)
        try:
            yield stage, client
        finally:
            client.stop()


def trial(stage, client, *faults):
    """How the client broke, if it did, and what it said."""
    stage.app, stage.requests = roomy_mock(*faults), []
    for streamed in EVERY_CLIENT[client.name].ways:
        outcome = client.converse(streamed)
        if found := damage(client.turns, outcome):
            return f"{'streamed' if streamed else 'unstreamed'}, {found}", outcome
    return "", outcome


async def replies_to(requests, *faults, like=None):
    """Every write of the mock's replies, less the clock. It stops at the first that is not `like` the clean one."""
    app, replies = roomy_mock(*faults), []
    for scope, body in requests:
        replies.append(writes := [])

        async def send(message, writes=writes):
            headers = [pair for pair in message.get("headers", ()) if pair[0] != b"openai-processing-ms"]
            writes.append((message.get("status"), headers, _CLOCK.sub(b"", message.get("body", b""))))

        try:
            await asyncio.wait_for(serve(app, scope, body, asyncio.Event().wait, send), 2 if like else None)
        except Exception:
            return None
        if like and writes != like[len(replies) - 1]:
            return None
    return replies


def sweep(name, installed, again=()):
    table, versions = Table.of(name), versions_of(EVERY_CLIENT[name], installed)
    kept = {f: cell for f, cell in table.cells.items() if f in FAULTS and is_steady(f) and f not in again}
    kept = kept if versions == table.versions else {}
    table = Table(name, versions, kept)
    with staged(name, installed) as (stage, client):
        how, outcome = trial(stage, client)
        if how:
            raise SystemExit(f"{name} fails on the clean mock: {how} {outcome}")
        requests = stage.requests
        clean = asyncio.run(replies_to(requests))
        for fault in (fault for fault in again or FAULTS if fault not in table.cells and is_steady(fault)):
            # A client that gets the same bytes does the same.
            if asyncio.run(replies_to(requests, fault, like=clean)):
                table.cells[fault] = Cell(UNTOUCHED)
            else:
                how, outcome = trial(stage, client, fault)
                table.cells[fault] = Cell(BREAKS if how else WORKS, how)
                print(name, fault, how or WORKS, json.dumps(outcome.get("error", ""))[:200], sep="\t", flush=True)
            table.save()
