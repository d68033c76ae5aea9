"""A mutant as a server: a front that calls the mock in process."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from benchmarks.mutation.mutants import Mutant, Refused
from benchmarks.mutation.places import REPLY
from benchmarks.mutation.traffic import Reply, api_of, mock
from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.mock.injection import ReplyScript, as_it_is, for_api, obtain, perform, refusal
from wirecheck.wire.jsontext import to_json_bytes
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.sse import write_event

CLEAN = Mutant("none", "clean", ())
"""It goes through the same front, so that the front cannot be what fails a contract."""

_TOKEN_DELAY = 0.001


@contextmanager
def served(mutant: Mutant, models: Iterable[str], *, paced: bool = True) -> Iterator[str]:
    """Gives the base URL. A bug of the front is raised at the end, or its 500 would count for the contract."""
    front, bugs = serving(mutant, models, paced=paced), []

    async def app(scope, receive, send):
        try:
            await front(scope, receive, send)
        except Exception as bug:
            bugs.append(bug)
            raise

    try:
        with running(app) as url:
            yield url
    finally:
        if bugs:
            raise RuntimeError(f"The mutant {mutant.name} broke") from bugs[0]


def serving(mutant: Mutant, models: Iterable[str], *, paced: bool = True):
    """A paced stream has the pauses of `wirecheck mock`."""
    inner = mock(models)

    async def app(scope, receive, send):
        try:
            raw = await asgi.read_body(receive)
        except asgi.Disconnected:
            return
        active = mutant if api_of(scope["path"]) == mutant.api else CLEAN
        try:
            script = _mutated_reply(active, await obtain(inner, scope, _mutated_request(active, raw)))
        except Refused as refused:
            script = for_api(refusal(400, str(refused)), Api(active.api))
        if "event-stream" not in script.headers["content-type"]:
            await asgi.send_reply(send, script.status, script.headers, b"".join(script.frames))
            return
        if paced:
            script = replace(script, frames=[each for frame in script.frames for each in (_TOKEN_DELAY, frame)][1:])
        await perform(script, scope, receive, send)

    return app


def _mutated_request(mutant: Mutant, raw: bytes) -> bytes:
    if len(raw) > mutant.most_bytes:
        raise Refused("The request is too large.")
    if mutant.on_request:
        # The mock answers what is no JSON object.
        with suppress(json.JSONDecodeError, UnicodeDecodeError):
            if isinstance(body := json.loads(raw), dict):
                mutant.on_request(body)
                return to_json_bytes(body)
    return raw


def _mutated_reply(mutant: Mutant, reading: Reading) -> ReplyScript:
    script = as_it_is(reading)
    if not mutant.on_reply or script.status != 200:
        return script
    reply = Reply(reading)
    if reply.root == REPLY:
        mutant.on_reply(reply)
        return replace(script, frames=[to_json_bytes(reply.value)])
    # An event keeps its name, whatever becomes of its `type`.
    names = {id(data): data.get("type") for data in reply.value if isinstance(data, dict)}
    mutant.on_reply(reply)
    frames = [
        write_event(data.encode() if isinstance(data, str) else to_json_bytes(data), names.get(id(data)))
        for data in reply.value
    ]
    return replace(script, frames=frames)
