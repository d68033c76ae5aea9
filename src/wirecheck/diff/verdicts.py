"""Compares the verdicts of two runs, mode by mode."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from wirecheck.contracts.evidence import MISSING_API, lacks_api
from wirecheck.contracts.names import WINDOW_PROBE
from wirecheck.diff.changes import UNSEEN, UNUSABLE, Change, Effect
from wirecheck.diff.side import Side
from wirecheck.engine.rates import FAILED, rate, with_interval
from wirecheck.probes.catalogue import PROBES
from wirecheck.wire.jsontext import as_int
from wirecheck.wire.modes import MODES
from wirecheck.wire.run import Result, ResultId
from wirecheck.wire.vocabulary import Verdict, worst

_BETTER_OR_WORSE = (Effect.REGRESSION, Effect.TOLERATED, Effect.IMPROVEMENT)


def changes_of_verdict(old: Side, new: Side) -> list[Change]:
    """One for each mode. What the first run's release could not see is among them, whatever its verdict."""
    unseen = set(new.covered.probes) - set(old.covered.probes)
    changes = [*_api_changes(old, new), *_window_changes(old, new)]
    for after in new.results.values():
        before = old.results.get(after.id)
        if before and before.verdict is not after.verdict:
            if not any(each.verdict is Verdict.SKIPPED and not each.exchanges for each in (before, after)):
                effect = _effect(before, after)
                is_new = effect is Effect.REGRESSION and _was_overlooked(before, after, old, new)
                changes.append(_change(before, after, Effect.NEWLY_FOUND if is_new else effect))
        elif before and (change := _worse_of_its_kind(before, after)):
            changes.append(change)
        elif not before and after.id in unseen and after.verdict.decided:
            changes.append(_change(None, after, Effect.NEWLY_FOUND))
    return changes


def _worse_of_its_kind(before: Result, after: Result) -> Change | None:
    """The verdict is the same, but the fault comes more often, or a reply that missed an expectation is now none."""
    if not after.differs:
        return None
    change = _change(before, after, Effect.REGRESSION)
    if before.rate and after.rate:
        was, now = (rate(FAILED, each.failed, each.of) for each in (before.rate, after.rate))
        if now.low > was.high:
            return replace(change, summary=f"{with_interval(now)} tries fail; before, {with_interval(was)}")
    if before.reason == "expectations_missed" and "failure" in after.facts:
        return replace(change, after=UNUSABLE)
    return None


def _change(before: Result | None, after: Result, effect: Effect) -> Change:
    was, exchanges = (before.verdict, before.exchanges) if before else (UNSEEN, ())
    change = Change("verdict", after.layer, after.id, was, after.verdict, effect, after.summary)
    modes = (after.mode,) if after.mode else ()
    return replace(change, exchanges_before=exchanges, exchanges_after=after.exchanges, modes=modes)


def _effect(before: Result, after: Result) -> Effect:
    if not (before.verdict.decided and after.verdict.decided):
        return Effect.UNDECIDED
    was_right, is_right = before.verdict in after.expected, after.verdict in after.expected
    if was_right and is_right:
        return Effect.NEUTRAL
    worse = was_right or (not is_right and worst([before.verdict, after.verdict]) is after.verdict)
    return Effect.REGRESSION if worse else Effect.IMPROVEMENT


def _was_overlooked(before: Result, after: Result, old: Side, new: Side) -> bool:
    """Whether it is the probe that became stricter, and not the server worse."""
    if old.covered == new.covered:
        return False
    if after.rate and not old.run.rates:
        return True
    return bool(old.unusable(set(before.exchanges) - set(before.controls)) & new.unusable(after.deciding[:1]))


def _api_changes(old: Side, new: Side) -> Iterator[Change]:
    for had, missing in _lost_apis(old, new):
        yield replace(_change(had, missing, Effect.REGRESSION), after=MISSING_API)
    for has, missing in _lost_apis(new, old):
        yield replace(_change(missing, has, Effect.IMPROVEMENT), before=MISSING_API)


def _lost_apis(having: Side, lacking: Side) -> Iterable[tuple[Result, Result]]:
    """One pair of results for each API: those of the probe that opens it, if both runs have that."""
    pairs: dict[str | None, tuple[Result, Result]] = {}
    for result in having.results.values():
        probe, counterpart = PROBES.get(result.feature), lacking.results.get(result.id)
        if probe and counterpart and result.verdict.decided and not counterpart.verdict.decided:
            api = MODES[result.mode].api if result.mode in MODES else probe.api
            opens = probe.opens and probe.runs_on is MODES.get(api or "")
            if (api in lacking.run.absent or lacks_api(counterpart)) and (opens or api not in pairs):
                pairs[api] = result, counterpart
    return pairs.values()


def _window_changes(old: Side, new: Side) -> Iterator[Change]:
    for after in new.results.values():
        if after.feature == WINDOW_PROBE and (before := old.results.get(after.id)):
            held = as_int(before.facts.get("window_counted") or before.facts.get("window_at_least"))
            holds = as_int(after.facts.get("window_at_most"))
            if held and holds and holds < held:
                yield replace(
                    _change(before, after, Effect.REGRESSION),
                    before=f"at least {held:,} tokens",
                    after=f"at most {holds:,} tokens",
                    summary="the usable context window is smaller",
                )


def worth_showing(changes: Iterable[Change], new: Side) -> list[Change]:
    """Without what is new and as expected, or was skipped for a reason that another line gives."""
    as_expected = {result.id for result in new.results.values() if not result.differs}
    shown = [
        change
        for change in changes
        if not (change.kind == "verdict" and change.effect is Effect.NEWLY_FOUND and change.id in as_expected)
    ]
    skips = {each for each in shown if each.effect is Effect.UNDECIDED and Verdict.SKIPPED in (each.before, each.after)}
    others = [change for change in shown if change not in skips]
    return others if any(change.effect in _BETTER_OR_WORSE for change in others) else shown


def across_modes(changes: Iterable[Change]) -> list[Change]:
    """A change that is the same in several modes takes one line."""
    alike: dict[object, list[Change]] = {}
    for change in changes:
        name = ResultId.parse(change.id)._replace(mode="")
        key = (name, change.before, change.after, change.effect) if change.modes else change
        alike.setdefault(key, []).append(change)
    return [_merged(group) if len(group) > 1 else group[0] for group in alike.values()]


def _merged(group: list[Change]) -> Change:
    return replace(
        group[0],
        id=str(ResultId.parse(group[0].id)._replace(mode="")),
        exchanges_before=tuple(sorted({at for each in group for at in each.exchanges_before})),
        exchanges_after=tuple(sorted({at for each in group for at in each.exchanges_after})),
        modes=tuple(mode for each in group for mode in each.modes),
    )
