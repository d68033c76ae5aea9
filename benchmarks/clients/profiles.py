"""Writes a client's built-in contract from the requests that it sends to the clean mock."""

import json

from benchmarks.clients.conversation import Turn
from benchmarks.clients.drivers import CLIENTS, EVERY_CLIENT, ClaudeCode, Codex, versions_of
from benchmarks.clients.sweep import roomy_mock, staged
from wirecheck.contracts.loading import BUILT_IN, DEFAULT
from wirecheck.contracts.profile_rows import Profiles, rule_row
from wirecheck.experiment.calls import Reply
from wirecheck.hosting.asgi import headers_of
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.reading import Reading

# A model that thinks, and a server that signs its calls, show what a client sends back.
_THINKING = "legal-thinks-first"
_SIGNING = ("needs-reasoning-content-back", "needs-thought-signature-back")
# Codex has other requests for the models that it knows by name.
_CODEX_MODELS = {"gpt-5.5": ("gpt-5", "apply_patch"), "gpt-6.2-sol": ("gpt-6", "exec")}
_BY_HAND = "  # The rows from here on are written by hand.\n"
_BYTES_PER_TOKEN = 4
_AGENTS = ("claude-code", "codex", "opencode", "openai-agents", "pydantic-ai")
_AGENT_ROWS = """\
  - probe: tools.long_conversation
    undecided: pass
    why: a real task takes many tool rounds, and the model must still see the first result
  - probe: tools.text
    undecided: pass
    why: what the model says around its calls must reach the user whole
"""


def _shapes(stage, client, *faults, may_be_refused=False):
    stage.app, stage.requests = roomy_mock(*faults), []
    for streamed in EVERY_CLIENT[client.name].ways:
        outcome = client.converse(streamed)
        assert may_be_refused or "error" not in outcome, outcome
    shapes = Profiles(published=True)
    for scope, body in stage.requests:
        request = Request(scope["method"], f"http://mock{scope['path']}", headers_of(scope), body)
        shapes.add(Reply(0, Reading(Exchange(request, Response(200)))))
    return shapes


def _rows_by_model(stage, codex):
    for model, (label, tool) in _CODEX_MODELS.items():
        codex.model, codex.turns = model, [Turn("custom tool", f'{tool} "text(42)"', "")]
        (shape,) = _shapes(stage, codex).chosen(f"{codex.name}-{label}")
        shape.steps = ["request", "kinds"]
        yield from shape.lines(models=[f"{label}*"], why=f"what it sends to a model named {label}*")


def _not_tested(what):
    return f"  - {{what: {json.dumps(what)}, how: make a contract from your own traffic}}"


def _cache_row(name):
    probe = {"codex": "usage.cache_share_responses", "opencode": "usage.cache_share"}.get(name)
    why = "it sends its whole history in each turn, and pays in full for what is not cached"
    return (
        [f"  - probe: {probe}", "    on_failure: warn", "    undecided: pass_if_untried", f"    why: {why}"]
        if probe
        else []
    )


def write_profile(name, installed):
    limits = ["max_failure_rate: 0.05"]
    with staged(name, installed) as (stage, client):
        shapes = _shapes(stage, client, _THINKING)
        if isinstance(client, ClaudeCode):
            largest = max(len(body) for _, body in stage.requests)
            limits.append(f"context_window: {round(largest // _BYTES_PER_TOKEN, -3)}")
        for api, fields in _shapes(stage, client, *_SIGNING, may_be_refused=True).sends_back.items():
            shapes.sends_back[api] |= fields
        chosen = shapes.chosen(name)
        for shape in (shape for shape in chosen if "schema" in shape.steps):
            # Its one short question is nothing that the first shape lacks.
            shape.steps = ["request", "schema"]
        rows = [line for shape in chosen for line in shape.lines()]
        not_tested = shapes.not_tested(chosen) or ["not_tested:"]
        length = "a conversation of more than twenty rounds" if name.startswith(_AGENTS) else "a long conversation"
        not_tested.append(_not_tested(f"{length}, and your own texts and tools"))
        if isinstance(client, Codex):
            rows += _rows_by_model(stage, client)
            not_tested.append(_not_tested("whether its requests to gpt-5* and gpt-6* arrive whole"))
    heading = [
        f"# Written by `python -m benchmarks.clients profiles`, from {versions_of(EVERY_CLIENT[name], installed)}.",
        "format: 2",
        f"description: {json.dumps(EVERY_CLIENT[name].description)}",
        f"modes: [{', '.join(sorted({mode for shape in chosen for mode in shape.modes}))}]",
    ]
    path = BUILT_IN[DEFAULT].with_stem(name)
    rows += _cache_row(name)
    if name.startswith(_AGENTS):
        rows += _AGENT_ROWS.splitlines()
    if name in CLIENTS:
        rows += rule_row(name)
    written = path.read_text("utf-8") if path.exists() else ""
    rows.append("".join(written.partition(_BY_HAND)[1:]))
    path.write_text("\n".join([*heading, *limits, *not_tested, "rows:", *rows]), "utf-8")
