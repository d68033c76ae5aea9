"""A judgement in the words that every format uses."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby

from wirecheck.contracts.judgement import JudgedRow, Judgement, RowState, State
from wirecheck.report.digest import Digest
from wirecheck.report.entries import ReportEntry, Standing
from wirecheck.wire.text import counted
from wirecheck.wire.vocabulary import layer_rank

_HEADLINES = {
    State.HOLDS: ('The contract "{}" holds{}.', "good"),
    State.FAILS: ('The contract "{}" does not hold.', "bad"),
    State.UNDECIDED: ('Could not tell whether the contract "{}" holds.', "unsure"),
}
_TONES = {RowState.FAILED: "bad", RowState.UNDECIDED: "unsure", RowState.WARNED: "warn", RowState.PASSED: "good"}
_LISTED = 3
_OPEN = (RowState.FAILED, RowState.UNDECIDED, RowState.WARNED)


@dataclass(frozen=True, slots=True)
class ConclusionRow:
    judged: JudgedRow
    entry: ReportEntry | None
    alike: int = 0
    """How many more rows this one stands for."""

    @property
    def id(self) -> str:
        return self.judged.id

    @property
    def and_more(self) -> str:
        return f" and {self.alike} more" if self.alike else ""

    @property
    def never_ran(self) -> bool:
        return self.judged.outcome in ("skipped", "missing")

    @property
    def state(self) -> str:
        return self.judged.state.value

    @property
    def tone(self) -> str:
        return _TONES.get(self.judged.state, "faint")

    @property
    def reason(self) -> str:
        row = self.judged
        seen = row.summary if row.outcome in ("present", "absent", "unseen") else f"{row.outcome}: {row.summary}"
        if row.outcome == "present" and self.entry and self.entry.title:
            seen = f"{self.entry.title}: {seen}"
        return f"{seen} (waived: {row.waiver.reason})" if row.waiver else seen

    @property
    def need(self) -> str:
        """Why the application cares, in the contract's own words."""
        return self.judged.why if self.judged.state in _OPEN else ""

    @property
    def advice(self) -> str:
        """The contract's fallback comes first, since its author knows the application."""
        if self.judged.state not in _OPEN or not self.judged.decided:
            return ""
        return self.judged.fallback or (self.entry.remedy if self.entry and not self.never_ran else "")


@dataclass(frozen=True, slots=True)
class Conclusion:
    headline: str
    tone: str
    description: str
    """What the contract is for, in its own words."""
    tally: str
    beyond: str
    """What was found that the contract does not ask about, so that "holds" is not taken for "no differences"."""
    rows: list[ConclusionRow]
    notices: list[str]

    @property
    def open_rows(self) -> list[ConclusionRow]:
        """One cause, such as a missing API, can keep a hundred probes from running. Their rows come as one."""
        by_cause: dict[object, list[ConclusionRow]] = {}
        for number, row in enumerate(self.rows):
            if row.judged.state in _OPEN:
                by_cause.setdefault((row.state, row.reason, row.advice) if row.never_ran else number, []).append(row)
        folded = (
            [replace(rows[0], alike=len(rows) - 1)] if len(rows) > _LISTED else rows for rows in by_cause.values()
        )
        return [row for rows in folded for row in rows]

    @property
    def open_groups(self) -> list[list[ConclusionRow]]:
        """Neighbours that call for the same thing, so that it is said once."""
        return [list(rows) for _, rows in groupby(self.open_rows, lambda row: (row.need, row.advice))]

    @property
    def settled_rows(self) -> list[ConclusionRow]:
        return [row for row in self.rows if row.judged.state not in _OPEN]


def conclusion_of(judgement: Judgement, digest: Digest) -> Conclusion:
    headline, tone = _HEADLINES[judgement.state]
    warned = len(judgement.rows_in(RowState.WARNED))
    headline = headline.format(judgement.contract, f", with {counted(warned, 'warning')}" if warned else "")
    order = list(RowState)
    rows = sorted(judgement.rows, key=lambda row: (order.index(row.state), layer_rank(row.layer)))
    states = ", ".join(f"{number} {state}" for state, number in Counter(row.state for row in rows).items())
    tally = f"{counted(len(rows), 'row')}: {states}." if rows else "None of its rows was selected."
    notices = [f"This run cannot show that it holds: {judgement.caveat}."] if judgement.caveat else []
    notices += [f"The waiver of {stale.waiver.id} {stale.problem}." for stale in judgement.stale_waivers]
    shown = [ConclusionRow(row, digest.by_id.get(row.id)) for row in rows]
    return Conclusion(headline, tone, judgement.description.strip(), tally, _beyond(judgement, digest), shown, notices)


def _beyond(judgement: Judgement, digest: Digest) -> str:
    judged = {row.id for row in judgement.rows}
    others = [
        entry
        for entry in digest.problems
        if entry.id not in judged and not any(part.id in judged and part.standing.is_problem for part in entry.parts)
    ]
    if not others:
        return ""
    silent = sum(entry.standing is Standing.SILENT for entry in others)
    aside = f", {silent} of them silent" if 0 < silent < len(others) else ""
    found = counted(len(others), "silent difference" if silent == len(others) else "difference")
    return f"Outside this contract, the run found {found} from OpenAI{aside}."
