"""What became better or worse since an earlier check of a gateway."""

from collections.abc import Iterator

from wirecheck.diff.changes import Change, Diff, Effect
from wirecheck.gateway.differences import Kind
from wirecheck.gateway.judging import GatewayResult, Sighting
from wirecheck.gateway.pairs import RequestPair
from wirecheck.wire.grouping import grouped
from wirecheck.wire.modes import MODES
from wirecheck.wire.vocabulary import Severity

_ABSENT = "absent"


def diff_results(before: GatewayResult, after: GatewayResult) -> Diff:
    changes = [*_of_routes(before, after)]
    for sightings, had_its_chance in _only_in(after, before):
        effect = Effect.REGRESSION if had_its_chance else Effect.NEWLY_FOUND
        changes.append(_change(sightings, _ABSENT, _severity(sightings), effect))
    for sightings, had_its_chance in _only_in(before, after):
        if had_its_chance:
            changes.append(_change(sightings, _severity(sightings), _ABSENT, Effect.IMPROVEMENT))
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
        if difference.kind is Kind.CROSSED:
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


def _severity(sightings: list[Sighting]) -> str:
    return min((each.difference.severity for each in sightings), key=list(Severity).index)


def _change(sightings: list[Sighting], before: str, after: str, effect: Effect) -> Change:
    difference, pair = min(sightings, key=lambda each: len(each.pair.sent.request.body))
    names = ", ".join(dict.fromkeys(each.difference.name for each in sightings if each.difference.name))
    modes = tuple(name for name in MODES if any(each.pair.mode == name for each in sightings))
    summary = f"{names}, as in {pair.probes[0]}@{pair.mode}".removeprefix(", ")
    layer = "reply" if difference.is_rule else difference.subject.partition(".")[0]
    return Change("finding", layer, difference.id, before, after, effect, summary, modes=modes)
