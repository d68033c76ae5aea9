"""Gathers what a verdict leaves out, each thing with the way to test it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from wirecheck.contracts.format import NotTested
from wirecheck.contracts.judgement import JudgedRow, RowState
from wirecheck.contracts.observations import NOT_TRIED
from wirecheck.contracts.subjects import Subject
from wirecheck.engine.selection import Options
from wirecheck.wire.grouping import grouped
from wirecheck.wire.jsontext import as_list, as_str
from wirecheck.wire.run import Run

NEEDS_DEEP = "left out to save tokens: add --deep"
FOR_OTHER_MODELS = "the client sends this only to models of other names"

RUN_IT = "run the application on this endpoint, or compare with the old one (--baseline or `wirecheck pair`)"
_COMPARE_BILLS = "compare the usage of your own requests here and at another provider of the same model"
_SELECT_ALL = "check without --only, --skip and --mode"
_OTHER_NAMES = NotTested(
    what="what the client sends to models of other names", how="check with the name that the client will use"
)
_MOST_UNSELECTED = 6
"""A user who leaves out more rows than these knows what they chose."""


class Seen(NamedTuple):
    """What was made of each subject of one row, if it was judged."""

    id: str
    listed_as: str
    subjects: Mapping[Subject, JudgedRow | None]

    @property
    def judged(self) -> dict[Subject, JudgedRow]:
        return {subject: row for subject, row in self.subjects.items() if row}


def not_tested_in(seen: Sequence[Seen], options: Options, run: Run) -> Iterator[NotTested]:
    # A probe names in this fact what it sent, but could not test on this server.
    results = (row.result for each in seen for row in each.judged.values() if row.result)
    ways = {
        as_str(what).strip(): _COMPARE_BILLS if result.layer == "usage" else RUN_IT
        for result in results
        for what in as_list(result.facts.get("not_tested"))
    }
    yield from (NotTested(what=what, how=how) for what, how in ways.items() if what)
    if any(row.summary == FOR_OTHER_MODELS for each in seen for row in each.judged.values()):
        yield _OTHER_NAMES
    by_way: dict[str, set[Subject]] = {}
    for subject, row in (pair for each in seen for pair in each.subjects.items()):
        if row and row.summary == FOR_OTHER_MODELS:
            continue
        if row and _was_let_pass(row):
            by_way.setdefault(_way_to_decide(row, run), set()).add(subject)
        elif not row and not subject.is_run(options):
            by_way.setdefault(_SELECT_ALL, set()).add(subject)
    for how, subjects in by_way.items():
        names = list(_fewest_ids(subjects, seen))
        if how == _SELECT_ALL and len(names) > _MOST_UNSELECTED:
            names = ["the rows that were not selected"]
        yield from (NotTested(what=name, how=how) for name in names)


def _was_let_pass(row: JudgedRow) -> bool:
    return row.state is RowState.UNCHECKED or (row.state is RowState.WAIVED and not row.decided)


def _way_to_decide(row: JudgedRow, run: Run) -> str:
    reason = row.result.reason if row.result else ""
    if reason == "deep_only" or row.summary == NEEDS_DEEP:
        return "add --deep"
    if reason in NOT_TRIED and any(result.reason == "not_quick" for result in run.results):
        return "check without --quick"
    if reason == "needs_reasoning":
        return "check a model that reasons"
    if reason in NOT_TRIED:
        return "check with this contract, in all its modes"
    if run.stopped:
        return "let the run finish"
    if row.outcome == "unseen":
        return "record the application on this endpoint, and give the recording to `wirecheck lint`"
    return "run the application on this endpoint. The probe could not decide"


def _fewest_ids(subjects: set[Subject], seen: Sequence[Seen]) -> Iterator[str]:
    """A row stands for its parts, a part for its modes, and a glob for its rules, where all of those are meant."""
    for rows in grouped((each for each in seen if each.subjects), lambda each: each.listed_as):
        if all(subjects.issuperset(each.subjects) for each in rows):
            yield rows[0].listed_as
            continue
        for each in rows:
            if subjects.issuperset(each.subjects):
                yield each.id
                continue
            for in_modes in grouped(each.subjects, lambda subject: subject.id.partition("@")[0]):
                if len(in_modes) > 1 and subjects.issuperset(in_modes):
                    yield in_modes[0].id.partition("@")[0]
                else:
                    yield from (subject.id for subject in in_modes if subject in subjects)
