"""Sets side by side the replies that two runs got to the same requests."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from wirecheck.contracts.evidence import Evidence
from wirecheck.contracts.shapes import ShapeChange, Weight, merged, shape_changes, shape_of
from wirecheck.diff.changes import UNSEEN, Change, Effect
from wirecheck.diff.side import Side
from wirecheck.experiment.calls import Reply
from wirecheck.wire.credentials import is_secret_name
from wirecheck.wire.jsontext import to_json_text
from wirecheck.wire.reading import Api
from wirecheck.wire.text import counted

_IDS_NAMED = 3


@dataclass
class _Sightings:
    before: set[int] = field(default_factory=set)
    after: set[int] = field(default_factory=set)


def changes_of_shape(old: Side, new: Side, others: list[Change]) -> list[Change]:
    """`others` are the changes of verdict and finding: a reply that changed by getting better is no regression."""
    bettered = {at for change in others if change.effect is Effect.IMPROVEMENT for at in change.exchanges_before}
    worsened = {at for change in others if change.effect is Effect.REGRESSION for at in change.exchanges_after}
    told = {
        at for change in others if change.kind == "verdict" and change.before != UNSEEN for at in change.exchanges_after
    }
    found: dict[tuple[str, str, ShapeChange], _Sightings] = defaultdict(_Sightings)
    earlier = _by_request(old.evidence)
    for request, after in _by_request(new.evidence).items():
        before = earlier.get(request, [])
        for sample, change in _compare(before, after, new.evidence):
            if change.path == "status" and sample.position in told:
                continue
            seen = found[_layer(sample, change, new), _kind_of_reply(sample, change), change]
            seen.before |= {reply.position for reply in before}
            seen.after |= {reply.position for reply in after}
    changes = []
    for (layer, kind, change), seen in found.items():
        is_fix = seen.before & bettered and not seen.after & worsened
        effect = Effect.NEUTRAL if change.weight is Weight.MINOR or is_fix else Effect.REGRESSION
        positions = tuple(sorted(seen.before)), tuple(sorted(seen.after))
        name, summary = f"{kind} {change.path}", _where(seen.after, new)
        changes.append(Change("shape", layer, name, change.before, change.after, effect, summary, *positions))
    return changes


def _compare(before: list[Reply], after: list[Reply], new: Evidence) -> Iterator[tuple[Reply, ShapeChange]]:
    was, now = {reply.status for reply in before}, {reply.status for reply in after}
    if was and not was & now:
        # A server can trip over the stray bytes that a hot sample holds, in one run and not in the next.
        if max(was | now) < 500 or not new.is_sampled(after[0].position):
            # Where a failure is what should happen, a probe's verdict says so.
            milder = min(now) // 100 < min(was) // 100
            yield after[0], ShapeChange("status", str(min(was)), str(min(now)), Weight.MINOR if milder else Weight.CORE)
        if min(was | now) >= 400:
            yield from _compare_shapes(before, after)
    for status in sorted(was & now):
        yield from _compare_shapes(*([reply for reply in side if reply.status == status] for side in (before, after)))


def _compare_shapes(before: list[Reply], after: list[Reply]) -> Iterator[tuple[Reply, ShapeChange]]:
    old, new = (merged([shape_of(reply.reading) for reply in side]) for side in (before, after))
    return ((after[0], change) for change in shape_changes(old, new))


def _by_request(evidence: Evidence) -> dict[object, list[Reply]]:
    """Only replies that lasted, and on which something was decided."""
    run = evidence.run
    decided = {at for result in run.results if result.verdict.decided for at in result.exchanges}
    grouped: dict[object, list[Reply]] = defaultdict(list)
    for reply in evidence.replies:
        unsteady = reply.position in evidence.passing or reply.reading.end.interrupted or reply.status == 429
        if not unsteady and (reply.position in decided or not run.results):
            request, fields = reply.exchange.request, reply.reading.request
            own_model = reply.reading.api is Api.EMBEDDINGS or fields.get("model") == run.target.model
            body = to_json_text(fields | {"model": ""} if own_model else fields) if fields else request.body
            route = reply.reading.api or request.url.partition("?")[0].rpartition("/")[2]
            key = None if _credentials(reply) == _credentials(evidence.replies[0]) else _credentials(reply)
            grouped[request.method, route, body, key].append(reply)
    return grouped


def _credentials(reply: Reply) -> tuple[str, ...]:
    """Masked as they are, they still tell a request with the run's key from one with a wrong key or none."""
    return tuple(value.split(" ")[-1] for name, value in reply.exchange.request.headers.items() if is_secret_name(name))


def _kind_of_reply(reply: Reply, change: ShapeChange) -> str:
    return "error" if reply.status >= 400 and change.path != "status" else reply.reading.api or "other"


def _layer(reply: Reply, change: ShapeChange, side: Side) -> str:
    if change.path == "status":
        treated = (
            r for r in side.results.values() if reply.position in r.exchanges and reply.position not in r.controls
        )
        return next((result.layer for result in treated), "errors")
    if reply.status >= 400:
        return "errors"
    if reply.reading.api in (Api.RESPONSES, Api.ANTHROPIC, Api.EMBEDDINGS):
        return str(reply.reading.api)
    if ".usage" in change.path:
        return "usage"
    if ".tool_calls" in change.path:
        return "tools"
    return "stream" if reply.reading.request.get("stream") or reply.reading.streamed else "endpoint"


def _where(positions: set[int], side: Side) -> str:
    treated = (r for r in side.results.values() if positions & (set(r.exchanges) - set(r.controls)))
    names = list(dict.fromkeys(result.whole_id for result in treated))
    more = f" and {len(names) - _IDS_NAMED} more" if len(names) > _IDS_NAMED else ""
    return f"in {counted(len(positions), 'exchange')}" + (f": {', '.join(names[:_IDS_NAMED])}{more}" if names else "")
