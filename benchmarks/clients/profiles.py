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
from wirecheck.wire.jsontext import as_list
from wirecheck.wire.reading import Reading

# A model that thinks, and a server that signs its calls, show what a client sends back.
_THINKING = "legal-thinks-first"
_SIGNING = ("needs-reasoning-content-back", "needs-thought-signature-back")
# Codex has other requests for the names in its catalogue, also with any ending and behind a provider's name. The
# first name of each list is recorded.
_CODEX_MODELS = {
    ("gpt-5", "apply_patch"): "gpt-5.5",
    ("gpt-6", "exec"): """gpt-6.2-sol gpt-5.6-luna gpt-5.6-sol gpt-5.6-terra gpt-6-astra gpt-6-luna gpt-6-sol
        gpt-6.1-sol gpt-6.1-terra gpt-6.2-astra gpt-6.3-astra gpt-daybreak-blue-latest gpt-daybreak-red-latest
        codex-auto-review""",
}
# Claude Code gives these a budget for thinking, and sends them no effort and no system turn.
_BUDGET_MODEL, _BUDGET_NAMES = "claude-haiku-4-5", ["*claude-haiku-4[-.]5*", "*claude-sonnet-4[-.]5*"]
# It does the same for any other name, once it has been refused in Anthropic's own words.
_RETRIED = [
    {"message": "adaptive thinking is not supported on this model", "needs": "anthropic.thinking.enabled"},
    {"message": "This model does not support the effort parameter"},
    {"message": "role 'system' is not supported on this model"},
]
_BY_HAND = "  # The rows from here on are written by hand.\n"
_BYTES_PER_TOKEN = 4
_AGENTS = ("claude-code", "codex", "opencode", "openai-agents", "pydantic-ai")
# A profile is sent in both ways, so its request has no `stream`.
_STREAM_FALSE_ROW = """\
  - probe: params.defaults.stream_false
    why: "it sends stream: false"
"""
_AGENT_ROWS = """\
  - probe: tools.long_conversation
    undecided: pass
    why: a real task takes many tool rounds, and the model must still see the first result
  - probe: tools.text
    undecided: pass
    why: what the model says around its calls must reach the user whole
"""


def _in_fixed_order(body):
    """Codex orders its metadata by chance, and Claude Code its results by which is ready first."""
    fields = json.loads(body)
    if "client_metadata" in fields:
        fields["client_metadata"] = dict(sorted(fields["client_metadata"].items()))
    for turn in fields.get("messages", ()):
        results = [block for block in as_list(turn.get("content")) if "tool_use_id" in block]
        pairs = sorted(((each["tool_use_id"], each["content"]) for each in results), key=lambda pair: pair[0])
        for block, (identifier, content) in zip(results, pairs, strict=True):
            block.update(tool_use_id=identifier, content=content)
    return json.dumps(fields).encode()


def _shapes(stage, client, *faults, may_be_refused=False):
    stage.app, stage.requests = roomy_mock(*faults), []
    for streamed in EVERY_CLIENT[client.name].ways:
        outcome = client.converse(streamed)
        assert may_be_refused or "error" not in outcome, outcome
    shapes = Profiles(published=True)
    for scope, sent in stage.requests:
        body = _in_fixed_order(sent) if sent and isinstance(client, Codex | ClaudeCode) else sent
        request = Request(scope["method"], f"http://mock{scope['path']}", headers_of(scope), body)
        shapes.add(Reply(0, Reading(Exchange(request, Response(200)))))
    return shapes


def _rows_by_model(stage, codex):
    for (label, tool), names in _CODEX_MODELS.items():
        codex.model, codex.turns = names.split()[0], [Turn("custom tool", f'{tool} "text(42)"', "")]
        (shape,) = _shapes(stage, codex).chosen(f"{codex.name}-{label}")
        shape.steps = ["request", "kinds"]
        globs = [f"{provider}{name}*" for name in names.split() for provider in ("", "*/")]
        yield from shape.lines(models=globs, why="what it sends to a model of this name")


def _rows_with_budget(stage, claude):
    claude.model = _BUDGET_MODEL
    for shape in _shapes(stage, claude, _THINKING).chosen(f"{claude.name}-budget"):
        yield from shape.lines(models=_BUDGET_NAMES)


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
        spells_out_stream = any(body and json.loads(body).get("stream") is False for _, body in stage.requests)
        if isinstance(client, ClaudeCode):
            largest = max(len(body) for _, body in stage.requests)
            limits.append(f"context_window: {round(largest // _BYTES_PER_TOKEN, -3)}")
        for api, fields in _shapes(stage, client, *_SIGNING, may_be_refused=True).sends_back.items():
            shapes.sends_back[api] |= fields
        chosen = shapes.chosen(name)
        for shape in (shape for shape in chosen if "schema" in shape.steps):
            # Its one short question is nothing that the first shape lacks.
            shape.steps = ["request", "schema"]
        terms = {"except_models": _BUDGET_NAMES, "retries_after": _RETRIED} if isinstance(client, ClaudeCode) else {}
        rows = [line for shape in chosen for line in shape.lines(**terms)]
        not_tested = shapes.not_tested(chosen) or ["not_tested:"]
        length = "a conversation of more than twenty rounds" if name.startswith(_AGENTS) else "a long conversation"
        not_tested.append(_not_tested(f"{length}, and your own texts and tools"))
        if isinstance(client, Codex):
            rows += _rows_by_model(stage, client)
            not_tested.append(_not_tested("whether its requests to GPT-5.5 and later arrive whole"))
        if isinstance(client, ClaudeCode):
            rows += _rows_with_budget(stage, client)
            not_tested.append(_not_tested("the limits, efforts and betas that it has for Claude's other models"))
    heading = [
        f"# Written by `python -m benchmarks.clients profiles`, from {versions_of(EVERY_CLIENT[name], installed)}.",
        "format: 2",
        f"description: {json.dumps(EVERY_CLIENT[name].description)}",
        f"modes: [{', '.join(sorted({mode for shape in chosen for mode in shape.modes}))}]",
    ]
    path = BUILT_IN[DEFAULT].with_stem(name)
    rows += _cache_row(name)
    if spells_out_stream:
        rows += _STREAM_FALSE_ROW.splitlines()
    if name.startswith(_AGENTS):
        rows += _AGENT_ROWS.splitlines()
    if name in CLIENTS:
        rows += rule_row(name)
    written = path.read_text("utf-8") if path.exists() else ""
    rows.append("".join(written.partition(_BY_HAND)[1:]))
    path.write_text("\n".join([*heading, *limits, *not_tested, "rows:", *rows]), "utf-8")
