"""Recorded requests as probes: each is sent streamed and unstreamed, and its replies are held against the recording."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from wirecheck.contracts.habits import habits_of, is_answered_request
from wirecheck.contracts.heeding import signs_in
from wirecheck.contracts.names import REPLAY
from wirecheck.contracts.own_requests import (
    LIMIT_FIELDS,
    OPEN_REPLY,
    call_for,
    in_mode,
    listed,
    share_of,
    stream_failure,
)
from wirecheck.contracts.shapes import Weight, shape_changes, shape_of
from wirecheck.contracts.stream_parity import mode_mismatches
from wirecheck.probes.bench import Bench
from wirecheck.probes.calls import Call, Reply
from wirecheck.probes.declaration import Probe
from wirecheck.probes.outcome import Concluded, Outcome, altered, broken, honoured, ignored, inconclusive
from wirecheck.probes.witness.streaming import MODES
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import to_json_text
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

    async def send(bench: Bench, as_stream: bool) -> Reply:
        try:
            return await bench.treat(_call(bench, api, in_mode(body, as_stream)))
        except Concluded as ended:
            # A masked image, schema or instruction can make a good request a bad one.
            if recorded.exchange.content_redacted and ended.outcome.verdict in (Verdict.REJECTED, Verdict.BROKEN):
                advice = "The masked text may be the cause: replay a recording made without --redact-content"
                raise Concluded(inconclusive(f"{ended.outcome.summary}. {advice}")) from None
            raise

    async def unstreamed(bench: Bench) -> Outcome:
        return _outcome(await send(bench, False), recorded)

    async def streamed(bench: Bench) -> Outcome:
        reply = await send(bench, True)
        return _outcome(reply, recorded, await bench.ask(_call(bench, api, in_mode(body, False)), control=True))

    async def both(bench: Bench) -> Outcome:
        return await bench.parts({"unstreamed": unstreamed, "streamed": streamed})

    title = f"Is the request recorded at {recorded.exchange.source or recorded.position} answered in the same form?"
    probe = Probe(f"{REPLAY}.{recorded.position}", unstreamed, title, share=share_of(body, 1))
    return probe if api is Api.EMBEDDINGS else replace(probe, run=both, parts=MODES, share=share_of(body, len(MODES)))


def _call(bench: Bench, api: Api, body: dict[str, Any]) -> Call:
    """A request without a limit gets one, since a weak model may never stop."""
    field = {Api.CHAT: bench.calibration.limit_field, Api.RESPONSES: "max_output_tokens"}.get(api)
    unlimited = field and not any(body.get(name) for name in LIMIT_FIELDS)
    return call_for(bench, api, body | ({str(field): OPEN_REPLY + bench.calibration.headroom} if unlimited else {}))


def _outcome(reply: Reply, recorded: Reply, unstreamed: Reply | None = None) -> Outcome:
    """What the recording has too is no difference: the application lives with it already."""
    facts = {"source": recorded.exchange.source}
    if failure := stream_failure(reply):
        return replace(failure, facts=facts)
    signs, lived_with = signs_in(reply), signs_in(recorded)
    faults = [f for f in signs.faults.values() if f.severity is Severity.ERROR and f.id not in lived_with.faults]
    if faults:
        return broken(listed([f"{fault.id}: {fault.summary}" for fault in faults]), **facts)
    unheeded = [f"{name} was ignored: {sign}" for name, sign in signs.ignored.items() if name not in lived_with.ignored]
    if unheeded:
        return ignored(listed(unheeded), **facts)
    changes = shape_changes(shape_of(recorded.reading), shape_of(reply.reading))
    same_mode = recorded.reading.streamed == reply.reading.streamed and not recorded.trouble
    lost = [f"{c.path} is {c.after}, and was recorded as {c.before}" for c in changes if c.weight is Weight.CORE]
    lost = lost if same_mode else []
    if unstreamed and not unstreamed.trouble:
        lost += [
            f"{m.what}: {m.streamed} streamed, {m.unstreamed} unstreamed" for m in mode_mismatches(unstreamed, reply)
        ]
    if lost:
        return altered(listed(lost), **facts)
    chose = "" if bool(reply.calls) == bool(recorded.calls) else "; the model chose otherwise on calling a tool"
    return honoured(f"answered in the form that was recorded{chose}", **facts)
