"""Weighs changes by a contract: a regression is a row that fails now and did not before, or fails in a worse way."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from wirecheck.contracts.contract import Contract
from wirecheck.contracts.embedding_space import dimensions_used
from wirecheck.contracts.format import Waiver
from wirecheck.contracts.judgement import JudgedRow, RowState
from wirecheck.contracts.judging import judge
from wirecheck.contracts.observations import NOT_TRIED
from wirecheck.contracts.subjects import Subject, subjects_of
from wirecheck.diff.changes import UNSEEN, UNUSABLE, Change, Effect
from wirecheck.diff.side import Side
from wirecheck.wire.modes import MODES
from wirecheck.wire.run import ResultId
from wirecheck.wire.vocabulary import Verdict


class Weighed(NamedTuple):
    changes: list[Change]
    still_failing: tuple[str, ...] = ()
    newly_failing: tuple[str, ...] = ()
    undecided: tuple[JudgedRow, ...] = ()
    dimensions: set[int | None] | None = None
    """Those at which the contract uses embeddings."""


def by_contract(changes: list[Change], old: Side, new: Side, contract: Contract) -> Weighed:
    was = {row.id: row for row in judge(old.run, contract).rows}
    effects: dict[Change, Effect] = {
        each: Effect.TOLERATED if each.effect is Effect.REGRESSION else each.effect for each in changes
    }
    written = {row.id: row for rows in (*contract.without_chat.values(), contract.rows) for row in rows}
    still_failing, newly_failing = [], []
    judgement = judge(new.run, contract)
    for row in (row for row in judgement.rows_in(RowState.FAILED) if row.decided):
        # A replayed request is judged without being written in the contract.
        before, subjects = was.get(row.id), subjects_of(written[row.id]) if row.id in written else []
        bearing = [change for change in changes if _bears_on(change, row, subjects, contract.waivers)]
        seen = [change for change in bearing if change.effect is not Effect.NEWLY_FOUND]
        worse = [change for change in seen if change.effect is Effect.REGRESSION]
        if before and before.state is RowState.FAILED:
            still_failing.append(row.id)
            effects |= dict.fromkeys(worse, Effect.REGRESSION)
        elif _was_left_out(before, row, old, new) and not worse:
            effects[_change(before, row)] = Effect.UNDECIDED
        elif seen:
            effects |= dict.fromkeys(seen, Effect.REGRESSION)
        elif bearing:
            newly_failing.append(row.id)
            # What is as expected, or has not changed, gets no line of its own.
            if not any(change.kind != "verdict" or new.results[change.id].differs for change in bearing):
                effects[replace(_change(None, row), before=UNSEEN)] = Effect.NEWLY_FOUND
        else:
            effects[_change(before, row)] = Effect.REGRESSION
    for row in (row for row in judgement.rows_in(RowState.WAIVED) if row.id in written):
        # A waiver sees neither what becomes of a prompt beyond its window, nor why a row is broken.
        ids = {subject.id for subject in subjects_of(written[row.id])}
        for change in (each for each in changes if each.id in ids and each.effect is Effect.REGRESSION):
            if change.after == UNUSABLE or (row.window and change.after == Verdict.ALTERED):
                effects[change] = Effect.REGRESSION
    # A limit of the model lets a row pass, and is still a loss where the first run had the feature.
    limited = {row.result.feature for row in judgement.rows if row.result and row.result.model_limit}
    for change in (each for each in changes if each.effect is Effect.REGRESSION and each.after == Verdict.REJECTED):
        if ResultId.parse(change.id).feature in limited and new.results[change.id].model_limit:
            effects[change] = Effect.REGRESSION
    weighed = [replace(change, effect=effect) for change, effect in effects.items()]
    passed = {name for name, row in was.items() if row.state is RowState.PASSED}
    lost = tuple(row for row in judgement.rows_in(RowState.UNDECIDED) if row.id in passed or _was_not_run(row))
    return Weighed(
        weighed, tuple(still_failing), tuple(newly_failing), lost, dimensions_used(judgement.rows, new.evidence)
    )


def _was_not_run(row: JudgedRow) -> bool:
    return row.result is not None and row.result.reason in NOT_TRIED


def _was_left_out(before: JudgedRow | None, row: JudgedRow, old: Side, new: Side) -> bool:
    """Whether the first run's --mode kept it from the row, or from the mode in which the row fails."""
    left_out = set(new.run.modes or MODES) - set(old.run.modes or MODES)
    return bool(left_out) and (not (before and before.decided) or row.mode in left_out)


def _change(before: JudgedRow | None, row: JudgedRow) -> Change:
    outcome, exchanges = (before.outcome, before.exchanges) if before else (Verdict.SKIPPED, ())
    return Change(
        "row", row.layer, row.id, outcome, row.outcome, Effect.REGRESSION, row.summary, exchanges, row.exchanges
    )


def _bears_on(change: Change, row: JudgedRow, subjects: list[Subject], waivers: Sequence[Waiver]) -> bool:
    if change.kind == "shape" or change.after in ("absent", Verdict.INCONCLUSIVE, Verdict.SKIPPED):
        return False
    if not subjects:
        return row.id in (change.id, ResultId.parse(change.id).feature)
    outcome = "present" if change.kind == "finding" else change.after
    # The row fails, so no waiver covers its window or its rate.
    fitting = (
        [] if row.window or row.rate else [each for each in waivers if not each.has_value and each.allows(outcome)]
    )
    return any(
        subject.id == change.id and change.after not in subject.accepts and not any(map(subject.is_covered_by, fitting))
        for subject in subjects
    )
