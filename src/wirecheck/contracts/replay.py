"""Recorded requests as probes: each is sent streamed and unstreamed, and its replies are held against the recording."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from wirecheck.contracts.habits import habits_of, is_answered_request
from wirecheck.contracts.heeding import signs_in
from wirecheck.contracts.names import REPLAY
from wirecheck.contracts.own_requests import (
    OPEN_REPLY,
    call_for,
    in_mode,
    listed,
    share_of,
    stream_failure,
)
from wirecheck.contracts.shapes import Weight, shape_changes, shape_of
from wirecheck.contracts.stream_parity import mode_mismatches
from wirecheck.probes.calls import Call, Reply
from wirecheck.probes.declaration import Probe, wire_probe
from wirecheck.probes.outcome import Concluded, Outcome, altered, broken, honoured, ignored, inconclusive
from wirecheck.probes.trial import Trial
from wirecheck.probes.witness.streaming import BOTH_WAYS
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import to_json_text
from wirecheck.wire.modes import LIMIT_FIELDS
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.vocabulary import Severity, Verdict

MOST_REPLAYED = 100

_STORED_ELSEWHERE = ("previous_response_id", "conversation", "prompt", "background")


@dataclass(frozen=True)
class Replay:
    probes: list[Probe]
    left_out: int
    """Distinct requests beyond `MOST_REPLAYED`."""


def replay_of(exchanges: Iterable[Exchange]) -> Replay:
    """Requests unlike any before them come first, so that a budget that runs out has bought the most."""
    novel: list[Reply] = []
    familiar: list[Reply] = []
    bodies, forms = set(), set()
    for position, exchange in enumerate(exchanges):
        recorded = Reply(position, Reading(exchange))
        body = recorded.reading.request
        if not is_answered_request(recorded) or any(body.get(name) for name in _STORED_ELSEWHERE):
            continue
        if (text := hash(to_json_text(in_mode(body, False) | {"model": ""}))) not in bodies:
            form = frozenset(habit.probe for habit in habits_of(recorded)), frozenset(body)
            queue = familiar if form in forms else novel
            queue += [recorded] * (len(queue) < MOST_REPLAYED)
            bodies.add(text)
            forms.add(form)
    chosen = [*novel, *familiar][:MOST_REPLAYED]
    return Replay([_probe(recorded) for recorded in chosen], len(bodies) - len(chosen))


def _probe(recorded: Reply) -> Probe:
    api, body = Api(recorded.reading.api or Api.CHAT), recorded.reading.request

    async def send(trial: Trial) -> Outcome:
        as_stream = trial.part == "streamed"
        try:
            reply = await trial.treat(_call(trial, api, in_mode(body, as_stream)), control=await trial.plain_call())
        except Concluded as ended:
            # A masked image, schema or instruction can make a good request a bad one.
            if recorded.exchange.content_redacted and ended.outcome.verdict in (Verdict.REJECTED, Verdict.BROKEN):
                return inconclusive(
                    "masked_request_failed", *ended.outcome.deciding, failure=ended.outcome.deciding[0].failure
                )
            raise
        unstreamed = await trial.ask(_call(trial, api, in_mode(body, False)), control=True) if as_stream else None
        return _outcome(reply, recorded, unstreamed)

    title = f"Is the request recorded at {recorded.exchange.source or recorded.position} answered in the same form?"
    parts = () if api is Api.EMBEDDINGS else BOTH_WAYS
    return wire_probe(f"{REPLAY}.{recorded.position}", send, title, parts, share=share_of(body, len(parts) or 1))


def _call(trial: Trial, api: Api, body: dict[str, Any]) -> Call:
    """A request without a limit gets one, since a weak model may never stop."""
    field = {Api.CHAT: trial.calibration.limit_field, Api.RESPONSES: "max_output_tokens"}.get(api)
    unlimited = field and not any(body.get(name) for name in LIMIT_FIELDS)
    return call_for(trial, api, body | ({str(field): OPEN_REPLY + trial.calibration.headroom} if unlimited else {}))


def _outcome(reply: Reply, recorded: Reply, unstreamed: Reply | None = None) -> Outcome:
    """What the recording has too is no difference: the application lives with it already."""
    facts = {"source": recorded.exchange.source}
    if failure := stream_failure(reply):
        return replace(failure, facts=facts)
    signs, lived_with = signs_in(reply), signs_in(recorded)
    faults = [f for f in signs.faults.values() if f.severity is Severity.ERROR and f.id not in lived_with.faults]
    if faults:
        return broken("misses", reply, misses=listed([f"{fault.id}: {fault.summary}" for fault in faults]), **facts)
    unheeded = [f"{name} was ignored: {sign}" for name, sign in signs.ignored.items() if name not in lived_with.ignored]
    if unheeded:
        return ignored("misses", reply, misses=listed(unheeded), **facts)
    changes = shape_changes(shape_of(recorded.reading), shape_of(reply.reading))
    same_mode = recorded.reading.streamed == reply.reading.streamed and not recorded.failure
    lost = [f"{c.path} is {c.after}, and was recorded as {c.before}" for c in changes if c.weight is Weight.CORE]
    lost = lost if same_mode else []
    if unstreamed and not unstreamed.failure:
        lost += [
            f"{m.what}: {m.streamed} streamed, {m.unstreamed} unstreamed" for m in mode_mismatches(unstreamed, reply)
        ]
    if lost:
        return altered("misses", reply, misses=listed(lost), **facts)
    return honoured("as_recorded", reply, **facts)
