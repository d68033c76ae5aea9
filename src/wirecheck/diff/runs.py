"""Compares two runs: their verdicts, their findings and the shapes of their replies."""

from collections.abc import Iterator
from dataclasses import replace

from wirecheck.contracts.contract import Contract
from wirecheck.contracts.evidence import ABOUT_PASSING_FAILURES, MISSING_API, Evidence
from wirecheck.contracts.heeding import BY_THE_CLOCK
from wirecheck.contracts.judgement import JudgedRow, RowState
from wirecheck.contracts.judging import judge
from wirecheck.contracts.names import WINDOW_PROBE
from wirecheck.diff.changes import Change, Diff, Effect
from wirecheck.diff.run_shapes import changes_of_shape
from wirecheck.probes.reasons import in_words
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.jsontext import as_int
from wirecheck.wire.run import Finding, Result, Run, Stop
from wirecheck.wire.vocabulary import LAYERS, Severity, Verdict, worst

_STREAMS_BEYOND_CHANCE = 8


def diff_runs(before: Run, after: Run, contract: Contract | None = None) -> Diff:
    old, new = Evidence(before), Evidence(after)
    changes = [*_verdict_changes(old, new), *_window_changes(old, new), *_finding_changes(old, new)]
    changes += changes_of_shape(old, new, changes)
    still_failing: list[str] = []
    if contract:
        was = {row.id: row for row in judge(before, contract).rows}
        failing = [row for row in judge(after, contract).rows_in(RowState.FAILED) if row.decided]
        still_failing = [row.id for row in failing if row.id in was and was[row.id].state is RowState.FAILED]
        changes = list(_by_contract(changes, failing, was))
    decided = [
        {r.id for r in side.run.results if not r.is_part and (r.verdict.decided or side.lacks_api(r))}
        for side in (old, new)
    ]
    compared = len(decided[0] & decided[1])
    if after.stopped and after.stopped is not Stop.BUDGET:
        caveat = f"the second run is not whole: {in_words(after.stopped)}"
    elif not compared and (before.results or after.results or not (before.exchanges and after.exchanges)):
        caveat = "no probe was decided in both runs"
    else:
        caveat = ""
    layers = {layer: number for number, layer in enumerate(LAYERS)}
    changes.sort(key=lambda change: (list(Effect).index(change.effect), layers.get(change.layer, len(layers))))
    name = contract.name if contract else ""
    return Diff(before.target, after.target, tuple(changes), compared, name, tuple(still_failing), caveat)


def _verdict_changes(old: Evidence, new: Evidence) -> Iterator[Change]:
    for identifier, after in new.results.items():
        before = old.results.get(identifier)
        # Where both have parts, those are compared: the runs may have chosen different ones.
        if before is None or (old.parts(identifier) and new.parts(identifier)):
            continue
        was, now = (MISSING_API if side.lacks_api(r) else r.verdict for side, r in ((old, before), (new, after)))
        if was == now or any(r.verdict is Verdict.SKIPPED and not r.exchanges for r in (before, after)):
            continue
        effect = _effect(before, after)
        if MISSING_API in (was, now) and (before.verdict.decided or after.verdict.decided):
            effect = Effect.REGRESSION if now == MISSING_API else Effect.IMPROVEMENT
        yield Change(
            "verdict", after.layer, identifier, was, now, effect, after.summary, before.exchanges, after.exchanges
        )


def _effect(before: Result, after: Result) -> Effect:
    if not (before.verdict.decided and after.verdict.decided):
        return Effect.UNDECIDED
    was_right, is_right = before.verdict in after.expected, after.verdict in after.expected
    if was_right and is_right:
        return Effect.NEUTRAL
    worse = was_right or (not is_right and worst([before.verdict, after.verdict]) is after.verdict)
    return Effect.REGRESSION if worse else Effect.IMPROVEMENT


def _window_changes(old: Evidence, new: Evidence) -> Iterator[Change]:
    before, after = old.results.get(WINDOW_PROBE), new.results.get(WINDOW_PROBE)
    if before and after:
        held, holds = as_int(before.facts.get("window_at_least")), as_int(after.facts.get("window_at_most"))
        if held and holds and holds < held:
            sizes = f"at least {held:,} tokens", f"at most {holds:,}"
            summary = "the usable context window is smaller"
            yield Change(
                "verdict", after.layer, after.id, *sizes, Effect.REGRESSION, summary, before.exchanges, after.exchanges
            )


def _finding_changes(old: Evidence, new: Evidence) -> Iterator[Change]:
    for identifier in dict.fromkeys(finding.id for side in (new, old) for finding in side.run.findings):
        before, after = old.finding(identifier), new.finding(identifier)
        if after and not before:
            effect = _weighed(after, new, old, Effect.REGRESSION)
            yield Change(
                "finding", after.layer, identifier, "absent", after.severity, effect, after.summary, (), after.exchanges
            )
        elif before and not after:
            effect = _weighed(before, old, new, Effect.IMPROVEMENT)
            if effect is not Effect.UNDECIDED:
                yield Change(
                    "finding",
                    before.layer,
                    identifier,
                    before.severity,
                    "absent",
                    effect,
                    before.summary,
                    before.exchanges,
                )


def _weighed(finding: Finding, seen: Evidence, other: Evidence, effect: Effect) -> Effect:
    """A finding in one run alone counts only if the other run would have shown it too."""
    positions = set(finding.exchanges)
    probes = [result for result in seen.run.results if positions & set(result.exchanges)]
    if probes and other.results and finding.id not in ABOUT_PASSING_FAILURES:
        twins = [other.results.get(probe.id) for probe in probes]
        had_its_chance = any(twin and twin.verdict is not Verdict.SKIPPED for twin in twins)
    else:
        had_its_chance = not other.unseen(finding.id)
    rule = RULES.get(finding.id)
    by_chance = rule and rule.reads_content and positions and all(map(seen.is_sampled, positions))
    if finding.id == BY_THE_CLOCK:
        here, there = (
            sum(bool(r.reading.streamed and r.answer.candidates) for r in side.replies) for side in (seen, other)
        )
        by_chance = min(here, there) < _STREAMS_BEYOND_CHANCE or len(positions) < here * 3 / 4
    if not had_its_chance or by_chance:
        return Effect.UNDECIDED
    return Effect.NEUTRAL if finding.severity is Severity.NOTE else effect


def _by_contract(changes: list[Change], failing: list[JudgedRow], was: dict[str, JudgedRow]) -> Iterator[Change]:
    """A regression is a row that fails now and did not before, or that fails in a worse way."""
    unexplained = {row.id: row for row in failing if row.id not in was or was[row.id].state is not RowState.FAILED}
    newly = set(unexplained)
    for change in changes:
        row = next((row for row in failing if _bears_on(change, row)), None)
        if row and (row.id in newly or change.effect is Effect.REGRESSION):
            unexplained.pop(row.id, None)
            yield replace(change, effect=Effect.REGRESSION)
        else:
            yield replace(change, effect=Effect.TOLERATED) if change.effect is Effect.REGRESSION else change
    for row in unexplained.values():
        before = was.get(row.id)
        outcome, exchanges = (before.outcome, before.exchanges) if before else (Verdict.SKIPPED, ())
        yield Change(
            "row", row.layer, row.id, outcome, row.outcome, Effect.REGRESSION, row.summary, exchanges, row.exchanges
        )


def _bears_on(change: Change, row: JudgedRow) -> bool:
    about_it = change.kind != "shape" and (change.id == row.id or change.id.startswith(f"{row.id}."))
    return about_it and change.after not in (*row.accepts, "absent", Verdict.INCONCLUSIVE, Verdict.SKIPPED)
