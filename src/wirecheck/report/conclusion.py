"""A judgement in the words that every format uses."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from wirecheck.contracts.format import NotTested
from wirecheck.contracts.judgement import JudgedRow, Judgement, ListedRow, RowState, State
from wirecheck.contracts.names import result_behind
from wirecheck.report.advice import Advice
from wirecheck.report.digest import SEVERE, Digest, Section, section_of
from wirecheck.report.entries import ReportEntry, listed
from wirecheck.report.folding import skip_key
from wirecheck.report.recorded import pair_command, recorded_words
from wirecheck.wire.grouping import grouped
from wirecheck.wire.run import ResultId
from wirecheck.wire.text import counted
from wirecheck.wire.vocabulary import layer_rank

_HEADLINES = {
    State.HOLDS: 'The contract "{name}" holds{limits}.',
    State.FAILS: 'The contract "{name}" does not hold.',
    State.UNDECIDED: 'Could not tell whether the contract "{name}" holds.',
}
_HEADLINES_OF_SELECTION = {
    State.HOLDS: "The selected probes pass{limits}.",
    State.FAILS: "Not all of the selected probes pass.",
    State.UNDECIDED: "Could not tell whether the selected probes pass.",
}
_STATE_TONES = {State.HOLDS: "good", State.FAILS: "bad", State.UNDECIDED: "unsure"}
_TONES = {RowState.FAILED: "bad", RowState.UNDECIDED: "unsure", RowState.WARNED: "warn", RowState.PASSED: "good"}
_LISTED = 3
_OPEN = (RowState.FAILED, RowState.UNDECIDED, RowState.WARNED)


class Omission(NamedTuple):
    """The things that were not tested, and that one way would test."""

    names: tuple[str, ...]
    how: str

    @property
    def words(self) -> str:
        what = ("; " if any(", " in name for name in self.names) else ", ").join(self.names)
        return f"{what}. To test that, {self.how.removesuffix('.')}."

    def shortened(self, most: int) -> "Omission":
        rest = len(self.names) - most
        return self._replace(names=(*self.names[:most], f"and {rest:,} more")) if rest > 1 else self


class Trace(NamedTuple):
    """Leads from an open row to the application's own traffic."""

    recorded: str = ""
    expected: str = ""
    command: str = ""

    @property
    def labelled(self) -> dict[str, str]:
        """Without the command, which each format keeps fit to be pasted."""
        return {label: words for label, words in (("Expected", self.expected), ("Recorded", self.recorded)) if words}


@dataclass(frozen=True, slots=True)
class ConclusionRow:
    judged: JudgedRow
    entry: ReportEntry | None
    head: ReportEntry | None
    """The entry under which that one is listed."""
    alike: tuple["ConclusionRow", ...] = ()
    """The other rows that this one stands for."""

    @property
    def id(self) -> str:
        return self.judged.id

    @property
    def in_row(self) -> str:
        """Follows the id of a rule that is one of several in its row."""
        return f" (in the row {self.judged.glob_row})" if self.judged.glob_row else ""

    @property
    def and_more(self) -> str:
        return f" and {len(self.alike)} more" if self.alike else ""

    @property
    def never_ran(self) -> bool:
        return self.judged.outcome in ("skipped", "missing")

    @property
    def cause(self) -> Hashable:
        """Rows that one thing made fail, or kept from running, have an equal cause."""
        result = self.judged.result
        if not self.never_ran:
            return (self.state, self.head.id) if self.head and self.head.category.is_problem else id(self)
        return self.state, self.judged.fallback, skip_key(result) if result and result.reason else None

    @property
    def same_cause(self) -> list[str]:
        """The other rows, probes and rules that show the same fault."""
        entries = self.head.members if self.head and not self.never_ran else ()
        names = [*(row.id for row in self.alike if not row.never_ran), *(each.id for each in entries)]
        own = (self.id, self.shown_id.partition("@")[0], ResultId.parse(self.shown_id).feature)
        return [name for name in dict.fromkeys(names) if name not in own]

    @property
    def shown_id(self) -> str:
        """What `explain` and a link take to show this row's evidence."""
        return self.entry.id if self.entry else self.id

    @property
    def state(self) -> str:
        return _state_word(self.judged.state)

    @property
    def tone(self) -> str:
        return _TONES.get(self.judged.state, "faint")

    @property
    def reason(self) -> str:
        row = self.judged
        seen = row.summary if row.outcome in ("present", "absent", "unseen") else f"{row.outcome}: {row.summary}"
        if row.outcome == "present" and self.entry and self.entry.title:
            seen = f"{self.entry.title}: {seen}"
        return f"{seen} (waived: {row.waiver.note})" if row.waiver else seen

    @property
    def named_reason(self) -> str:
        """For a place that names only the row, which may have many rules."""
        return f"{self.id}: {self.reason}" if self.judged.glob_row else self.reason

    @property
    def consequence(self) -> str:
        """What the fault behind an open row does to an application."""
        is_shown = self.judged.state in (RowState.FAILED, RowState.WARNED) and self.judged.decided
        return self.head.harm if is_shown and self.head else ""

    @property
    def symptom(self) -> str:
        """The reason, without a title that the consequence has given."""
        title = self.entry.title if self.entry else ""
        return self.reason.removeprefix(f"{title}: ") if title and title in self.consequence else self.reason

    @property
    def need(self) -> str:
        """Why the application cares, in the contract's own words."""
        return self.judged.why if self.judged.state in _OPEN else ""


@dataclass(frozen=True)
class Conclusion:
    found: str
    """The faults in a sentence, which leads where the user chose no contract. Otherwise it is empty."""
    headline: str
    tone: str
    description: str
    """What the contract is for, in its own words."""
    tally: str
    """How many rows are in each state, and which modes they cover."""
    beyond: str
    """What was found that the contract does not ask about, so that "holds" is not taken for "no differences"."""
    rows: list[ConclusionRow]
    notices: list[str]
    not_tested: list[Omission]
    judgement: Judgement
    digest: Digest

    @cached_property
    def open_rows(self) -> list[ConclusionRow]:
        """Keeps one row for each cause, since a missing API can skip a hundred probes and one fault can fail ten."""
        found = []
        for rows in grouped((row for row in self.rows if row.judged.state in _OPEN), lambda row: row.cause):
            lead, *others = sorted(rows, key=lambda row: not (row.head and row.shown_id.startswith(row.head.id)))
            found += rows if lead.never_ran and len(rows) <= _LISTED else [replace(lead, alike=tuple(others))]
        return found

    @cached_property
    def breaking(self) -> list[ReportEntry]:
        """The problems that the open rows rest on, which come first under a contract that the user chose."""
        if self.found:
            return []
        heads = (row.head for row in self.open_rows if row.head and row.head.category.is_problem)
        return list({head.id: head for head in heads}.values())

    @cached_property
    def other_sections(self) -> list[Section]:
        taken = {entry.id for entry in self.breaking}
        rest = ((each, [entry for entry in each.entries if entry.id not in taken]) for each in self.digest.sections)
        return [replace(section, entries=entries) for section, entries in rest if entries]

    @property
    def sections(self) -> list[Section]:
        """Every entry once, with what the contract cares about first."""
        if not self.breaking:
            return self.other_sections
        first = Section("contract", "Against the contract", "These faults make its rows fail or warn.", self.breaking)
        return [first, *self.other_sections]

    @property
    def opening(self) -> str:
        return f"{self.found} {self.headline}".strip()

    def advice_for(self, row: ConclusionRow) -> Advice:
        if row.judged.state not in _OPEN or not row.judged.decided:
            return Advice()
        advice = self.digest.adviser.advice(row.head) if row.head and not row.never_ran else Advice()
        # The contract's author knows the application.
        fallback = next(filter(None, (each.judged.fallback for each in (row, *row.alike))), "")
        return advice._replace(application=fallback or advice.application)

    def trace_of(self, row: ConclusionRow) -> Trace:
        for each in (row, *row.alike):
            if (recorded := each.judged.recorded) and each.judged.state in _OPEN:
                command = pair_command(recorded, each.judged, self.digest.run) if recorded.recording else ""
                return Trace(recorded_words(recorded), self._expected_of(row), command)
        return Trace()

    def _expected_of(self, row: ConclusionRow) -> str:
        evidence = self.digest.views.evidence(row.entry) if row.entry else None
        # Evidence that has no words of its own repeats the advice for the server.
        if row.entry and evidence and evidence.expected not in ("", row.entry.fix):
            return evidence.expected
        return row.judged.why or " or ".join(row.judged.accepts)

    def found_in(self, listed: ListedRow) -> list[ConclusionRow]:
        """What a row has that did not pass, the worst first."""
        ids = {row.id for row in listed.found}
        return [row for row in self.rows if row.id in ids]

    @cached_property
    def settled_rows(self) -> list[ConclusionRow]:
        """One for each row that is not open, also for a glob."""
        by_id = {row.id: row for row in self.rows}
        settled = (each for each in (*self.judgement.listed, *self.judgement.replayed) if each.state not in _OPEN)
        return [
            ConclusionRow(_summed_up(each), None, None) if each.judged[0].glob_row else by_id[each.id]
            for each in sorted(settled, key=lambda each: each.state.rank)
        ]


def _summed_up(listed: ListedRow) -> JudgedRow:
    ids_by_state = grouped(listed.found, lambda row: row.state)
    said = [f"{_state_word(rows[0].state)}: {', '.join(row.id for row in rows)}" for rows in ids_by_state]
    passed = f"{len(listed.judged) - len(listed.found)} of {counted(len(listed.judged), 'rule')} passed"
    return JudgedRow(listed.id, listed.state, "absent", "; ".join([passed, *said]))


def by_way_to_test(not_tested: Iterable[NotTested]) -> list[Omission]:
    return [
        Omission(tuple(dict.fromkeys(each.what for each in alike)), alike[0].how)
        for alike in grouped(not_tested, lambda each: each.how)
    ]


def conclusion_of(judgement: Judgement, digest: Digest) -> Conclusion:
    headline = _headline(judgement, digest)
    tone = "bad" if judgement.has_regressed else _STATE_TONES[judgement.state]
    entries = ((row, _entry_of(row, digest)) for row in judgement.rows)
    shown = sorted((ConclusionRow(row, entry, entry and digest.head_of(entry)) for row, entry in entries), key=_order)
    notices = [f"This run cannot give a pass: {judgement.caveat}."] if judgement.caveat else []
    notices += [f"The waiver of {stale.waiver.id} {stale.problem}." for stale in judgement.stale_waivers]
    tally = _tally(judgement) + _coverage(judgement, digest)
    if judgement.is_default and not judgement.is_selection and not digest.run.soak:
        tally = f"This default contract needs only plain text. {tally}"
    found = _found(judgement, digest)
    beyond = "" if found else _beyond(shown, digest)
    description, gaps = judgement.description.strip(), by_way_to_test(judgement.not_tested)
    return Conclusion(found, headline, tone, description, tally, beyond, shown, notices, gaps, judgement, digest)


def _headline(judgement: Judgement, digest: Digest) -> str:
    limits = " in what was tested" if judgement.not_tested or digest.run.not_sent else ""
    if warned := sum(row.state is RowState.WARNED for row in judgement.listed):
        limits += f", with {counted(warned, 'warning')}"
    if judgement.has_regressed:
        limits += ", but the run is worse than its baseline"
    headlines = _HEADLINES_OF_SELECTION if judgement.is_selection else _HEADLINES
    return headlines[judgement.state].format(name=judgement.contract, limits=limits)


def _state_word(state: RowState) -> str:
    return "not tested" if state is RowState.UNCHECKED else state.value


def _tally(judgement: Judgement) -> str:
    rows, replayed, tally = judgement.listed, judgement.replayed, "None of its rows was selected."
    if rows and judgement.left_out:
        tally = f"{len(rows):,} of its {len(rows) + len(judgement.left_out):,} rows: {_states(rows)}."
    elif rows:
        tally = f"{counted(len(rows), 'row')}: {_states(rows)}."
    if replayed:
        tally += f" {counted(len(replayed), 'replayed request')}: {_states(replayed)}."
    return tally


def _states(rows: list[ListedRow]) -> str:
    counts = Counter(row.state for row in rows)
    return ", ".join(f"{counts[state]} {_state_word(state)}" for state in RowState if counts[state])


def _order(row: ConclusionRow) -> tuple[int, ...]:
    state = row.judged.state.rank
    if row.head and row.head.category.is_problem:
        return state, *row.head.order
    return state, 1, layer_rank(row.judged.layer)


def _found(judgement: Judgement, digest: Digest) -> str:
    if not judgement.is_default or digest.run.soak:
        return ""
    if not digest.problems:
        # A run that failed or could not tell must not open with good news.
        if judgement.state is not State.HOLDS:
            return ""
        if judgement.has_regressed:
            return "This run is worse than its baseline, though no probe failed."
        refused = len({result.model_limit for result in digest.model_limits})
        return f"Found no fault, but the model refuses {counted(refused, 'feature')}." if refused else "Found no fault."
    faults, severe = len(digest.problems), sum(section_of(entry) == SEVERE for entry in digest.problems)
    harm = "loses data or breaks a client" if severe == 1 else "lose data or break a client"
    share = "which" if severe == faults else f"of which {severe}"
    return f"Found {counted(faults, 'fault')}, {share} {harm}." if severe else f"Found {counted(faults, 'fault')}."


def _entry_of(row: JudgedRow, digest: Digest) -> ReportEntry | None:
    """Takes the entry in the mode that the row shows, since it may be worse in one that the contract does not use."""
    entry = digest.by_id.get(result_behind(row.id))
    modes = entry.by_mode if entry and entry.other_modes else ()
    return next((each for each in modes if row.mode in each.modes), entry)


def _coverage(judgement: Judgement, digest: Digest) -> str:
    if not judgement.modes:
        return ""
    others = listed([name for name in digest.modes if name not in judgement.modes], "or")
    return f" It covers {listed(judgement.modes)}{f', but not {others}' if others else ''}."


def _beyond(rows: list[ConclusionRow], digest: Digest) -> str:
    inside = {row.head.id for row in rows if row.head}
    if not (others := [entry for entry in digest.problems if entry.id not in inside]):
        return ""
    vendors = [name for name in digest.run.vendors if any(entry.vendor == name for entry in others)]
    differences = f"{counted(len(others), 'difference')} from {listed(vendors or digest.run.vendors, 'or')}"
    return f"Outside this contract, the run found {differences}."
