"""A server that refuses any one thing which a client sends must fail that client's contract, built in or derived.

The requests are those of `../shared/clients`, which were recorded from other programs than the profiles were.
"""

import json
import tempfile
from pathlib import Path

from benchmarks.clients.sweep import roomy_mock
from benchmarks.clients.trials import run_on
from wirecheck.contracts.deriving import derive
from wirecheck.contracts.judging import RowState, judge
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.profiles.sketching import traits
from wirecheck.hosting import asgi
from wirecheck.wire.exchange import Exchange, Request, Response

RECORDED = Path(__file__).parents[3] / "shared" / "clients"
CLIENT_OF = {
    **{name: name for name in ("codex", "opencode", "openai-agents", "openai-agents-chat", "openai-node", "vercel-ai")},
    **{"vercel-openai": "vercel-ai-responses", "codex-gpt-5.5": "codex", "codex-gpt-6.2-sol": "codex", "pi": None},
}
_PLAINEST = {"model": "m", "messages": [{"role": "user", "content": "a"}], "input": [{"role": "user", "content": "a"}]}


def exchanges_of(name):
    for sent in json.loads((RECORDED / f"{name}.json").read_text("utf-8")).values():
        if isinstance(sent, dict) and "body" in sent:
            url, body = f"http://recorded{sent['line'].split()[1]}", json.dumps(sent["body"]).encode()
            yield Exchange(Request("POST", url, sent["headers"], body), Response(200, {}, b"{}"))


def things_in(exchanges):
    """Each field, kind of value, tool, schema keyword and item, beyond a user's message."""
    return set().union(*(traits(json.loads(each.request.body)) for each in exchanges)) - traits(_PLAINEST)


def derived_from(exchanges):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "derived.yaml")).write_text(derive(exchanges), "utf-8")
        return load_contract(path)


def refusing(thing):
    mock = roomy_mock()

    async def app(scope, receive, send):
        body = await asgi.read_body(receive)
        if body and thing in traits(json.loads(body)):
            error = {"message": "Not supported.", "type": "invalid_request_error", "param": None, "code": None}
            await send({"type": "http.response.start", "status": 400, "headers": [(b"content-type", b"application/json")]})
            return await send({"type": "http.response.body", "body": json.dumps({"error": error}).encode()})
        pending = [{"type": "http.request", "body": body}]

        async def again():
            return pending.pop() if pending else await receive()

        return await mock(scope, again, send)

    return app
