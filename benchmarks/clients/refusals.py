"""A server that refuses any one thing which a client sends must fail that client's contract, built in or derived.

The requests are those of `../shared/clients`, which were recorded from other programs than the profiles were.
"""

import json
import tempfile
from pathlib import Path
from random import Random

from benchmarks.clients.sweep import roomy_mock, serve
from benchmarks.clients.trials import run_on
from tests.support.recorded import SHARED
from wirecheck.contracts.deriving import derive
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import load_contract
from wirecheck.hosting import asgi
from wirecheck.probes.workload.sketch import traits
from wirecheck.wire.exchange import Exchange, Request, Response

RECORDED = SHARED / "clients"
CLIENT_OF = {
    **{name: name for name in ("codex", "opencode", "openai-agents", "openai-agents-chat", "openai-node", "vercel-ai")},
    "vercel-openai": "vercel-ai-responses",
    "codex-gpt-5.5": "codex",
    "codex-gpt-6.2-sol": "codex",
    "pi": None,
}
_REFUSAL = b'{"error":{"message":"Not supported.","type":"invalid_request_error","param":null,"code":null}}'
_PLAINEST = {"model": "m", "messages": [{"role": "user", "content": "a"}], "input": [{"role": "user", "content": "a"}]}


def exchanges_of(name):
    for sent in json.loads((RECORDED / f"{name}.json").read_text("utf-8")).values():
        if isinstance(sent, dict) and "body" in sent:
            url, body = f"http://recorded{sent['line'].split()[1]}", json.dumps(sent["body"]).encode()
            yield Exchange(Request("POST", url, sent["headers"], body), Response(200, {}, b"{}"))


def things_in(exchanges):
    """Each field, kind of value, tool, schema keyword and item, beyond a user's message."""
    return set().union(*(traits(json.loads(each.request.body)) for each in exchanges if each.request.body)) - traits(
        _PLAINEST
    )


def derived_from(exchanges):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "derived.yaml")).write_text(derive(exchanges), "utf-8")
        return load_contract(path)


def refusing(thing):
    """Its model thinks, so that a client has reasoning to send back."""
    mock = roomy_mock("legal-thinks-first")

    async def app(scope, receive, send):
        body = await asgi.read_body(receive)
        if body and thing in traits(json.loads(body)):
            return await asgi.send_reply(send, 400, {"content-type": "application/json"}, _REFUSAL)
        return await serve(mock, scope, body, receive, send)

    return app


def contracts_of(name):
    built_in = {"built in": load_contract(CLIENT_OF[name])} if CLIENT_OF[name] else {}
    return built_in | {"derived": derived_from([*exchanges_of(name)])}


def unsent(name, contract):
    """The things that no request of the contract has, controls aside."""
    run = run_on(refusing(None), contract, model=_model_of(name))
    assert judge(run, contract).exit_status == 0
    asked = {at for result in run.results for at in {*result.exchanges} - {*result.controls}}
    # A run offers the search tool once, in a request that no result cites unless it is refused.
    searching = {thing for thing in things_in(run.exchanges) if thing.startswith("tools[web_search]")}
    return things_in(exchanges_of(name)) - things_in(run.exchanges[at] for at in asked) - searching


def status_if_refused(name, contract, thing):
    return judge(run_on(refusing(thing), contract, model=_model_of(name)), contract).exit_status


def _model_of(name):
    return name.removeprefix("codex-") if name.startswith("codex-") else "mock-1"


def report(every):
    """Looks for each thing in a clean run, and has every so many of them refused."""
    for name in CLIENT_OF:
        things = sorted(things_in(exchanges_of(name)))
        for kind, contract in contracts_of(name).items():
            tried = Random(f"{name} {kind}").sample(things, len(things))[::every]
            missed = [thing for thing in tried if status_if_refused(name, contract, thing) != 1]
            print(
                f"{name}, {kind}: {len(things)} things, not sent {sorted(unsent(name, contract))}; "
                f"{len(tried)} refused, of which did not fail it {missed}",
                flush=True,
            )
