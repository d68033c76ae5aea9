"""Writes a client's built-in contract from the requests that it sends to the clean mock."""

import json

from benchmarks.clients.conversation import Turn
from benchmarks.clients.drivers import CLIENTS, Codex, versions_of
from benchmarks.clients.sweep import roomy_mock, staged
from wirecheck.contracts.loading import BUILT_IN, DEFAULT
from wirecheck.contracts.profile_rows import Profiles, rule_row
from wirecheck.experiment.calls import Reply
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.reading import Reading

# A model that thinks, and a server that signs its calls, show what a client sends back.
_REVEALING = ("legal-thinks-first", "needs-reasoning-content-back", "needs-thought-signature-back")
# Codex has other requests for the models that it knows by name.
_CODEX_MODELS = {"gpt-5.5": ("gpt-5", "apply_patch"), "gpt-6.2-sol": ("gpt-6", "exec")}


def _shapes(stage, client, *faults):
    stage.app, stage.requests = roomy_mock(*faults), []
    for streamed in CLIENTS[client.name].ways:
        assert "error" not in (outcome := client.converse(streamed)), outcome
    shapes = Profiles(published=True)
    for scope, body in stage.requests:
        request = Request(scope["method"], f"http://mock{scope['path']}", {}, body)
        shapes.add(Reply(0, Reading(Exchange(request, Response(200)))))
    return shapes


def write_profile(name, installed):
    with staged(name, installed) as (stage, client):
        shapes = _shapes(stage, client, _REVEALING[0])
        for api, fields in _shapes(stage, client, *_REVEALING[1:]).sends_back.items():
            shapes.sends_back[api] |= fields
        chosen = shapes.chosen(name)
        rows = [line for shape in chosen for line in shape.lines()]
        for model, (label, tool) in _CODEX_MODELS.items() if isinstance(client, Codex) else ():
            client.model, client.turns = model, [Turn("custom tool", f'{tool} "text(42)"', "")]
            (shape,) = _shapes(stage, client).chosen(f"{name}-{label}")
            shape.steps = ["request"]
            rows += shape.lines(models=[f"{label}*"], why=f"what it sends to a model named {label}*")
    heading = [
        f"# Written by `python -m benchmarks.clients profiles`, from {versions_of(CLIENTS[name], installed)}.",
        "format: 2",
        f"description: {json.dumps(CLIENTS[name].description)}",
        f"modes: [{', '.join(sorted({mode for shape in chosen for mode in shape.modes}))}]",
        "max_failure_rate: 0.05",
        *shapes.not_tested(chosen),
        "rows:",
    ]
    BUILT_IN[DEFAULT].with_stem(name).write_text("\n".join([*heading, *rows, *rule_row(name), ""]), "utf-8")
