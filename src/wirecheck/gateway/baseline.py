"""What became better or worse since an earlier check of a gateway."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from wirecheck.diff.changes import Change, Diff, Effect
from wirecheck.gateway.differences import Disparity, Kind
from wirecheck.gateway.judging import GatewayResult, Sighting
from wirecheck.gateway.pairs import RequestPair
from wirecheck.wire.grouping import grouped
from wirecheck.wire.modes import MODES
from wirecheck.wire.vocabulary import Severity

_ABSENT = "absent"
_MUCH_WORSE = 1.5
_FAILURES_BY_CHANCE = 10
_MEASURED = (Kind.LOST, Kind.CHANGED, Kind.INVENTED)
_PART_OF_A_MARK = re.compile(r"ref\d[\dx]*")


def diff_results(before: GatewayResult, after: GatewayResult) -> Diff:
    changes = [*_of_routes(before, after)]
    for sightings, had_its_chance in _only_in(after, before):
        effect = Effect.REGRESSION if had_its_chance else Effect.NEWLY_FOUND
        changes.append(_change(sightings, _ABSENT, _severity(sightings), effect))
    for sightings, had_its_chance in _only_in(before, after):
        if had_its_chance:
            changes.append(_change(sightings, _severity(sightings), _ABSENT, Effect.IMPROVEMENT))
    changes += _worsened(before, after)
    changes.sort(key=lambda change: list(Effect).index(change.effect))
    old, new = (tested(each) for each in (before, after))
    caveat = after.caveat or ("the baseline stopped early" if before.stopped else "")
    if not (caveat or old & new):
        caveat = "the two runs have no case in common"
    return Diff(before.target, after.target, tuple(changes), len(old & new), caveat=caveat, not_compared=len(old ^ new))


def tested(result: GatewayResult) -> set[tuple[str, str]]:
    """Each case that was sent, with its mode."""
    routes = result.routes
    return {case for pair in result.pairs if pair.mode in routes and not pair.found_no_gateway for case in _cases(pair)}


def _cases(pair: RequestPair) -> set[tuple[str, str]]:
    return {(probe, pair.mode) for probe in pair.probes}


def _of_routes(before: GatewayResult, after: GatewayResult) -> Iterator[Change]:
    for mode, why in after.untested.items():
        if mode in before.routes:
            yield Change("finding", "route", mode, "tested", "untested", Effect.REGRESSION, why)


def _only_in(one: GatewayResult, other: GatewayResult) -> Iterator[tuple[list[Sighting], bool]]:
    """The faults that the other run lacks in the same case, and whether it would have shown them."""
    known: dict[tuple[str, str], list[RequestPair]] = {}
    for difference, pair in other.sightings:
        if difference.kind.is_fault:
            known.setdefault(difference.key, []).append(pair)
    sent = {(pair.probes, pair.mode) for pair in other.pairs if not pair.found_no_gateway}
    arrived = {(pair.probes, pair.mode) for pair in other.pairs if pair.upstream}

    def is_known(sighting: Sighting) -> bool:
        difference, pair = sighting
        others = known.get(difference.key, [])
        # Which request a race strikes is chance, and so is which of them is sent again to confirm a reply's fault.
        if difference.kind in (Kind.CROSSED, Kind.INTERMITTENT):
            return bool(others)
        others = [each for each in others if each.mode == pair.mode]
        if not (difference.in_request or (pair.probes[0].startswith(("reply.", "failure.")) and pair.alone)):
            return bool(others)
        if (pair.probes, pair.mode) in sent:
            return any(each.probes == pair.probes for each in others)
        return any(set(each.probes) & set(pair.probes) for each in others)

    def had_its_chance(sighting: Sighting) -> bool:
        """A case may show alone what it hides in a shared request, so that is no match for it."""
        pair = sighting.pair
        requests = arrived if pair.upstream else sent
        return (pair.probes, pair.mode) in requests or all(((each,), pair.mode) in requests for each in pair.probes)

    new = (each for each in one.sightings if each.difference.kind.is_fault and not is_known(each))
    for sightings in grouped(new, lambda each: each.difference.id):
        compared = [each for each in sightings if had_its_chance(each)]
        yield compared or sightings, bool(compared)


def _worsened(before: GatewayResult, after: GatewayResult) -> Iterator[Change]:
    """Known faults that became errors, that do far more harm in the same case, or that strike far more often."""
    old, worse = _by_place(before), []
    for place, sightings in _by_place(after).items():
        if place in old:
            became_error = _severity(sightings) is Severity.ERROR and _severity(old[place]) is not Severity.ERROR
            if became_error or min(_extents(sightings)) > _MUCH_WORSE * max(_extents(old[place])):
                worse.append((old[place], sightings))
    for group in grouped(worse, lambda both: both[1][0].difference.id):
        earlier, later = ([each for both in group for each in both[side]] for side in (0, 1))
        yield _change(later, _severity(earlier), f"worse {_severity(later)}", Effect.REGRESSION)
    earlier, later = ([s for s in each.sightings if s.difference.kind is Kind.INTERMITTENT] for each in (before, after))
    expected = len(earlier) * len(after.pairs) / max(len(before.pairs), 1)
    if earlier and len(later) > _MUCH_WORSE * expected + _FAILURES_BY_CHANCE:
        yield _change(later, f"{len(earlier)} failed", f"{len(later)} failed", Effect.REGRESSION)


def _by_place(result: GatewayResult) -> dict[object, list[Sighting]]:
    """A race may add to the faults of a reply that was not alone."""
    places: dict[object, list[Sighting]] = {}
    for difference, pair in result.sightings:
        if difference.kind in _MEASURED and (pair.alone or difference.in_request):
            places.setdefault((difference.key, pair.probes, pair.mode), []).append(Sighting(difference, pair))
    return places


def _extents(sightings: list[Sighting]) -> list[float]:
    """One for each time that the case was sent."""
    return [sum(_extent(each.difference) for each in group) for group in grouped(sightings, lambda each: each.pair)]


def _extent(difference: Disparity) -> float:
    """How far apart the two sides are. Texts are taken as pairs of letters, so that random ids measure alike."""
    if difference.subject.startswith("failure."):
        return 0
    sides = [[*_values(each)] for each in (difference.before, difference.after)]
    numbers = [sum(each for each in side if isinstance(each, int | float)) for side in sides]
    texts = (" ".join(each for each in side if isinstance(each, str)) for side in sides)
    old, new = (Counter(pairwise(_PART_OF_A_MARK.sub(lambda mark: "#" * len(mark[0]), text))) for text in texts)
    return abs(numbers[0] - numbers[1]) + (old - new).total() + (new - old).total()


def _values(node: object) -> Iterator[object]:
    if isinstance(node, dict | list | tuple):
        for each in node.values() if isinstance(node, dict) else node:
            yield from _values(each)
    else:
        yield node


def _severity(sightings: list[Sighting]) -> Severity:
    return min((each.difference.severity for each in sightings), key=list(Severity).index)


def _change(sightings: list[Sighting], before: str, after: str, effect: Effect) -> Change:
    difference, pair = min(sightings, key=lambda each: len(each.pair.sent.request.body))
    names = ", ".join(dict.fromkeys(each.difference.name for each in sightings if each.difference.name))
    modes = tuple(name for name in MODES if any(each.pair.mode == name for each in sightings))
    summary = f"{names}, as in {pair.probes[0]}@{pair.mode}".removeprefix(", ")
    layer = "reply" if difference.is_rule else difference.subject.partition(".")[0]
    return Change("finding", layer, difference.id, before, after, effect, summary, modes=modes)
