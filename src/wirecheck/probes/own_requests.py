"""What custom rows and replayed traffic share: a request of the application's own, sent as a probe."""

from typing import Any

from wirecheck.experiment.calls import EMBEDDINGS, Call, Reply
from wirecheck.experiment.declaration import Probe, Spend, wire_probe
from wirecheck.experiment.outcome import Outcome, ignored
from wirecheck.experiment.trial import Experiment, Trial
from wirecheck.probes.embeddings import a_vector
from wirecheck.wire.jsontext import as_int, to_json_bytes
from wirecheck.wire.modes import DIALECTS, LIMIT_FIELDS, MODES
from wirecheck.wire.reading import Api
from wirecheck.wire.size import likely_tokens
from wirecheck.wire.text import one_line

PATHS = {dialect.api: dialect.path for dialect in DIALECTS.values()} | {Api.EMBEDDINGS: EMBEDDINGS}
OPEN_REPLY = 256
"""The tokens set aside for the reply to a request that has no limit."""

_MOST_LISTED = 3


def mode_name(api: Api, streamed: bool) -> str:
    """Empty for an API without modes."""
    mode = MODES.get(api)
    return (mode.streaming if streamed else mode).name if mode else ""


def own_probe(
    identifier: str, send: Experiment, title: str, parts: tuple[str, ...], api: Api, body: dict[str, Any]
) -> Probe:
    """The engine makes contact with its API first, and so knows when the server lacks it."""
    needs = (a_vector,) if api is Api.EMBEDDINGS else ()
    likely = likely_of(body, len(parts) or 1)
    return wire_probe(identifier, send, title, parts, likely=likely, runs_on=MODES.get(api), needs=needs)


def likely_of(body: dict[str, Any], requests: int) -> Spend:
    """A high limit is seldom reached."""
    limit = min(OPEN_REPLY, max(as_int(body.get(name)) or 0 for name in LIMIT_FIELDS) or OPEN_REPLY)
    inputs, outputs = likely_tokens(to_json_bytes(body)), limit * max(1, as_int(body.get("n")) or 1)
    return Spend(requests, requests * inputs, requests * outputs)


def in_mode(body: dict[str, Any], streamed: bool) -> dict[str, Any]:
    """`stream_options` goes with the stream, since a server may refuse it without one."""
    if streamed == bool(body.get("stream")):
        return body
    return (
        body | {"stream": True}
        if streamed
        else {k: v for k, v in body.items() if k not in ("stream", "stream_options")}
    )


def call_for(trial: Trial, api: Api, body: dict[str, Any]) -> Call:
    model = (api is Api.EMBEDDINGS and trial.context.embedding_model) or trial.context.model
    return Call(PATHS[api], body | {"model": model})


def stream_failure(reply: Reply) -> Outcome | None:
    """Where a stream was asked for and the reply, though usable, is not one."""
    asked = reply.reading.request.get("stream") and reply.reading.ok
    return ignored("not_streamed", reply) if asked and not reply.reading.streamed else None


def listed(complaints: list[str]) -> str:
    more = [f"and {len(complaints) - _MOST_LISTED} more"] if len(complaints) > _MOST_LISTED else []
    return one_line("; ".join(complaints[:_MOST_LISTED] + more))
