"""Recorded requests as probes: each is sent streamed and unstreamed, and its replies are held against the recording."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from wirecheck.contracts.features_used import was_answered
from wirecheck.contracts.ignored_fields import signs_in
from wirecheck.contracts.names import REPLAY
from wirecheck.contracts.shapes import Weight, shape_changes, shape_of
from wirecheck.contracts.stream_parity import mode_mismatches
from wirecheck.contracts.variety import input_tokens, varied
from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.declaration import Probe, Spend
from wirecheck.experiment.outcome import Concluded, Outcome, altered, broken, honoured, ignored, inconclusive
from wirecheck.experiment.trial import Trial
from wirecheck.probes.own_requests import (
    OPEN_REPLY,
    call_for,
    in_mode,
    listed,
    mode_name,
    own_probe,
    stream_failure,
)
from wirecheck.probes.witness.streaming import BOTH_WAYS
from wirecheck.wire.credentials import MASK
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import as_int, to_json_text
from wirecheck.wire.modes import LIMIT_FIELDS
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.resending import ResendFilter
from wirecheck.wire.run import NotSent, Run
from wirecheck.wire.vocabulary import Severity, Verdict

MOST_REPLAYED = 100
_MOST_TOKENS = 100_000
"""Of input. Past it, only a request that does something new is taken."""


@dataclass(frozen=True)
class Replay:
    probes: list[Probe]
    left_out: int
    """Distinct requests that were not chosen."""
    masked: int
    """Those that are sent with masks in place of what the application wrote."""
    cost: Spend
    """Without retries: the input as it was recorded, and the output at its limits."""
    longest: int
    """In input tokens."""
    not_sent: tuple[NotSent, ...]


def replay_of(exchanges: Iterable[Exchange], modes: Sequence[str] = (), recording: str = "") -> Replay:
    """`recording` names the file that holds all the exchanges, if one does."""
    bodies: set[int] = set()
    safe = ResendFilter()

    def distinct() -> Iterator[Reply]:
        for position, exchange in enumerate(exchanges):
            recorded = Reply(position, Reading(exchange))
            body = recorded.reading.request
            if not (was_answered(recorded) and _ways(recorded, modes)):
                continue
            if not safe.allows(recorded.reading, exchange.source or f"exchange {position}"):
                continue
            text = hash(to_json_text(in_mode(body, False) | {"model": ""}))
            if text not in bodies:
                bodies.add(text)
                yield recorded

    chosen = varied(distinct(), MOST_REPLAYED, _MOST_TOKENS)
    sent = [recorded for recorded in chosen for _ in range(_times_sent(recorded, modes))]
    return Replay(
        [_probe(recorded, _ways(recorded, modes), recording) for recorded in chosen],
        len(bodies) - len(chosen),
        sum(map(_is_masked, chosen)),
        Spend(len(sent), sum(map(input_tokens, sent)), sum(map(_output_limit, sent))),
        max(map(input_tokens, chosen), default=0),
        safe.not_sent,
    )


def replayed_nothing(run: Run) -> bool:
    """Whether a check was given a recording, and had to leave all of it out."""
    return bool(run.not_sent) and not any(result.layer == REPLAY for result in run.results)


def _times_sent(recorded: Reply, modes: Sequence[str]) -> int:
    """A stream is held against the unstreamed reply."""
    return 2 if recorded.reading.api is not Api.EMBEDDINGS and "streamed" in _ways(recorded, modes) else 1


def _output_limit(recorded: Reply) -> int:
    body = recorded.reading.request
    limit = max(as_int(body.get(name)) or 0 for name in LIMIT_FIELDS) or OPEN_REPLY
    return 0 if recorded.reading.api is Api.EMBEDDINGS else limit * max(1, as_int(body.get("n")) or 1)


def _ways(recorded: Reply, modes: Sequence[str]) -> tuple[str, ...]:
    api = recorded.reading.api or Api.CHAT
    return tuple(way for way in BOTH_WAYS if not modes or mode_name(api, way == "streamed") in modes)


def _is_masked(recorded: Reply) -> bool:
    """The model is replaced anyway."""
    return recorded.exchange.content_redacted or MASK in to_json_text(recorded.reading.request | {"model": ""})


def _probe(recorded: Reply, ways: tuple[str, ...], recording: str) -> Probe:
    api, body = Api(recorded.reading.api or Api.CHAT), recorded.reading.request

    async def send(trial: Trial) -> Outcome:
        try:
            outcome = await compare(trial)
        except Concluded as ended:
            outcome = ended.outcome
        return replace(outcome, facts=outcome.facts | {"recording": recording}) if recording else outcome

    async def compare(trial: Trial) -> Outcome:
        as_stream = trial.part == "streamed"
        try:
            reply = await trial.treat(_call(trial, api, in_mode(body, as_stream)), control=await trial.plain_call())
        except Concluded as ended:
            # A masked image, schema or instruction can make a good request a bad one.
            if _is_masked(recorded) and ended.outcome.verdict in (Verdict.REJECTED, Verdict.BROKEN):
                return inconclusive(
                    "masked_request_failed", *ended.outcome.deciding, failure=ended.outcome.deciding[0].failure
                )
            raise
        unstreamed = await trial.ask(_call(trial, api, in_mode(body, False)), control=True) if as_stream else None
        return _outcome(reply, recorded, unstreamed)

    title = f"Is the request recorded at {recorded.exchange.source or recorded.position} answered in the same form?"
    return own_probe(f"{REPLAY}.{recorded.position}", send, title, () if api is Api.EMBEDDINGS else ways, api, body)


def _call(trial: Trial, api: Api, body: dict[str, Any]) -> Call:
    """A request without a limit gets one, since a weak model may never stop."""
    field = api is not Api.EMBEDDINGS and trial.calibration.limit_field
    unlimited = field and not any(body.get(name) for name in LIMIT_FIELDS)
    return call_for(trial, api, body | ({str(field): OPEN_REPLY + trial.calibration.headroom} if unlimited else {}))


def _outcome(reply: Reply, recorded: Reply, unstreamed: Reply | None = None) -> Outcome:
    """What the recording has too is no difference: the application lives with it already."""
    facts = {"source": recorded.exchange.source, "masked": _is_masked(recorded)}
    if failure := stream_failure(reply):
        return replace(failure, facts=facts)
    signs, lived_with = signs_in(reply), signs_in(recorded)
    faults = [f for f in signs.faults.values() if f.severity is Severity.ERROR and f.id not in lived_with.faults]
    if faults:
        details = listed([f"{fault.id}: {fault.summary}" for fault in faults])
        return broken("rules_broken", reply, rules=[fault.id for fault in faults], details=details, **facts)
    if fields := [name for name in signs.ignored if name not in lived_with.ignored]:
        details = listed([f"{name} was ignored: {signs.ignored[name]}" for name in fields])
        return ignored("fields_ignored", reply, fields=fields, details=details, **facts)
    changes = shape_changes(shape_of(recorded.reading), shape_of(reply.reading))
    same_mode = recorded.reading.streamed == reply.reading.streamed and not recorded.failure
    lost = [f"{c.path} is {c.after}, and was recorded as {c.before}" for c in changes if c.weight is Weight.CORE]
    lost = lost if same_mode else []
    if unstreamed and not unstreamed.failure:
        lost += [
            f"{m.what}: {m.streamed} streamed, {m.unstreamed} unstreamed" for m in mode_mismatches(unstreamed, reply)
        ]
    if lost:
        return altered("form_changed", reply, details=listed(lost), **facts)
    return honoured("as_recorded_masked" if facts["masked"] else "as_recorded", reply, **facts)
