"""A run on one screen: the faults or the verdict first, and as much of the rest as there is room for."""

import shlex
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from wirecheck.contracts.judgement import Judgement, RowState, State
from wirecheck.contracts.names import WINDOW, WINDOW_PROBE
from wirecheck.report.apis import HEADING, ApiTable
from wirecheck.report.conclusion import Conclusion, ConclusionRow, Omission, conclusion_of
from wirecheck.report.digest import Digest, Section, digest_of
from wirecheck.report.entries import Category, ReportEntry, some_of
from wirecheck.report.terminal.screen import Screen, Span
from wirecheck.wire.grouping import grouped
from wirecheck.wire.run import Run
from wirecheck.wire.text import one_line

MOST_LINES = 50

_LONGEST_SUMMARY = 400
_ALL = 1_000_000
_FEW = 3
_MOST_NOT_TESTED = 12
_LINES_NOT_TESTED = 5
"""A longer list comes on top of the most lines, so that it does not crowd out what failed."""
_COLUMNS = {
    Category.MATCHES: "as expected",
    Category.SILENT: "silent faults",
    Category.DIFFERS: "other faults",
    Category.ERROR: "errors",
    Category.WARNING: "warnings",
    Category.MODEL_LIMIT: "model limits",
    Category.UNDECIDED: "inconclusive",
    Category.OBSERVED: "observed",
}


@dataclass(frozen=True, slots=True)
class _Detail:
    layers: bool = True
    asides: bool = True
    """The notes, and why each probe was skipped."""
    apis: bool = True
    explained: int = _ALL
    """How many entries outside the contract are given in full."""
    lined: int = _ALL
    """How many of them get at least a line."""
    named: bool = True
    """Whether the others are named, or only counted."""
    advised: int = _ALL
    """How many of the contract's open rows are given in full."""
    rows: int = _ALL
    """How many of them get at least a line."""


def print_run(
    run: Run, judgement: Judgement, saved: Path | None = None, *, next_command: str = "", full: bool = False
) -> None:
    """`saved` is the run's file, if it has one. `next_command` stands in for the one that would be suggested."""
    digest = digest_of(run)
    conclusion = conclusion_of(judgement, digest)
    if judgement.state is not State.HOLDS and not full:
        # Only a pass must name all that it leaves out.
        conclusion = replace(conclusion, not_tested=[gap.shortened(_MOST_NOT_TESTED) for gap in conclusion.not_tested])
    details = [*_details(conclusion)]
    show_not_tested(gaps := Screen(), conclusion.not_tested, 2)
    room = MOST_LINES + max(0, gaps.height - _LINES_NOT_TESTED)

    @cache
    def shown(detail: _Detail) -> Screen:
        screen = _screen(digest, conclusion, detail)
        _ending(screen, digest, conclusion, saved, next_command, is_folded=detail != details[0])
        return screen

    def fits(detail: _Detail) -> bool:
        return full or shown(detail).height <= room

    shown(details[0 if fits(details[0]) else bisect_left(details, True, hi=len(details) - 1, key=fits)]).show()


def _details(conclusion: Conclusion) -> Iterator[_Detail]:
    """From everything to the least that can be said, giving up first what matters least."""
    entries = sum(len(section.entries) for section in _listed(conclusion))
    rows = len(conclusion.open_rows)
    steps: list[tuple[str, range | list[bool]]] = [
        ("layers", [False]),
        ("asides", [False]),
        # Where the faults lead, the rows only repeat them.
        ("advised", range(min(rows, MOST_LINES), -1, -1) if conclusion.found else []),
        ("explained", range(min(entries, MOST_LINES), -1, -1)),
        ("apis", [False]),
        ("lined", range(min(entries, MOST_LINES), _FEW, -1)),
        ("advised", range(min(rows, MOST_LINES), _FEW - 1, -1)),
        ("lined", range(_FEW, -1, -1)),
        ("named", [False]),
        ("advised", range(_FEW - 1, 0, -1)),
        ("rows", range(min(rows, MOST_LINES), 0, -1)),
    ]
    yield (detail := _Detail())
    for name, values in steps:
        for value in values:
            if value < getattr(detail, name):
                yield (detail := replace(detail, **{name: value}))  # type: ignore[arg-type]


def _listed(conclusion: Conclusion) -> list[Section]:
    """The search for the window stops, undecided, at the size that a contract asks for. Its row says what was found."""
    sections = [each for each in conclusion.other_sections if each.is_problem or each.name == Category.UNDECIDED]
    if not any(row.id == WINDOW and row.state is RowState.PASSED for row in conclusion.judgement.rows):
        return sections
    rest = (
        (each, [entry for entry in each.entries if each.is_problem or entry.id != WINDOW_PROBE]) for each in sections
    )
    return [replace(section, entries=entries) for section, entries in rest if entries]


def _screen(digest: Digest, conclusion: Conclusion, detail: _Detail) -> Screen:
    screen, before = Screen(), 0
    screen.hanging([("wirecheck", "strong"), ("  ", "")], digest.subject)
    if conclusion.found:
        screen.gap()
        screen.paragraph(conclusion.found, "strong")
    else:
        show_conclusion(screen, conclusion, advised=detail.advised, most=detail.rows)
    for caution in digest.cautions:
        screen.paragraph(caution, "warn")
    if not conclusion.found:
        screen.gap()
    screen.paragraph(f"{conclusion.beyond} {digest.coverage} {digest.missing_apis}".strip())
    for section in _listed(conclusion):
        _section(screen, section, detail, before)
        before += len(section.entries)
    if conclusion.found:
        show_conclusion(screen, conclusion, advised=detail.advised, most=detail.rows)
    if digest.apis and detail.apis:
        _apis(screen, digest.apis)
    if detail.layers:
        _layers(screen, digest)
    screen.gap()
    if detail.asides:
        _asides(screen, digest)
    elif digest.apis and not detail.apis:
        screen.hanging([("APIs  ", "strong")], digest.apis.failures)
    return screen


def show_conclusion(
    screen: Screen, conclusion: Conclusion, label: str = "", *, advised: int = _ALL, most: int = _ALL
) -> None:
    """`label` names one of several runs, whose faults are then only counted."""
    screen.gap()
    prefix = f"{label}: " if label else ""
    if label and conclusion.found:
        screen.hanging([(prefix, "strong")], conclusion.found)
        prefix = "  "
    screen.hanging([(prefix, "strong")], conclusion.headline, conclusion.tone)
    screen.paragraph(conclusion.tally, indent=2)
    for number, row in enumerate(conclusion.open_rows[:most]):
        _row(screen, conclusion, row, in_full=number < advised)
    if rest := conclusion.open_rows[most:]:
        screen.paragraph(f"and {len(rest):,} more", indent=2)
    for notice in conclusion.notices:
        screen.paragraph(notice, "warn", 2)
    show_not_tested(screen, conclusion.not_tested, 2)


def show_not_tested(screen: Screen, gaps: list[Omission], indent: int = 0) -> None:
    for gap in gaps:
        screen.hanging([(" " * indent + "Not tested  ", "unsure")], gap.words)


def _row(screen: Screen, conclusion: Conclusion, row: ConclusionRow, *, in_full: bool) -> None:
    lead = (f"  {row.state:9} ", row.tone)
    consequence = row.consequence if in_full else ""
    words = consequence or one_line(row.reason, _LONGEST_SUMMARY)
    screen.item(lead, row.id + row.in_row + row.and_more, words, wrap=in_full)
    if in_full:
        breaks = ", ".join(row.head.breaks) if row.head else ""
        trace = conclusion.trace_of(row)
        said = {
            "Seen": one_line(row.symptom, _LONGEST_SUMMARY) if consequence else "",
            "Same cause": some_of(row.same_cause),
            "Other modes": _other_modes(row.head),
            "Breaks": breaks,
        }
        said |= conclusion.advice_for(row).labelled | trace.labelled
        for label, words in said.items():
            if words:
                screen.hanging([(f"{'':12}{label:13}", "faint")], words)
        if trace.command:
            screen.line((f"{'':12}{'Compare':13}", "faint"), (trace.command, "command"))


def _other_modes(entry: ReportEntry | None) -> str:
    if entry is None or not entry.category.is_problem:
        return ""
    problems = (f"Also {each.word}, {label}." for label, each in entry.other_problems)
    return " ".join([*problems, entry.elsewhere]).strip()


def _section(screen: Screen, section: Section, detail: _Detail, before: int) -> None:
    """`before` is the number of entries in the sections above."""
    lined = section.entries[: max(0, detail.lined - before)]
    rest = ", ".join(entry.id for entry in section.entries[len(lined) :]) if detail.named else ""
    if not lined:
        screen.item(("", ""), f"{section.heading} ({len(section.entries)})", rest)
        return
    screen.gap()
    screen.item(("", ""), f"{section.heading} ({len(section.entries)})", section.meaning, wrap=False, style="faint")
    width = max(8, *(len(entry.word) for entry in lined))
    for number, entry in enumerate(lined, before):
        _entry(screen, entry, width, in_full=number < detail.explained)
    if rest:
        screen.hanging([(f"  {'and':{width}}  ", "faint")], rest)


def _entry(screen: Screen, entry: ReportEntry, width: int, *, in_full: bool) -> None:
    lead, below = (f"  {entry.word:{width}}  ", entry.category.tone), list[Span]([(" " * (width + 4), "")])
    if not in_full:
        name = entry.id + (f" and {len(entry.same_cause)} more" if entry.same_cause else "")
        # The line is cut at its end, so the modes come last.
        seen = f"{entry.summary} ({entry.where})" if entry.where else entry.summary
        screen.item(lead, name, entry.title if entry.is_finding and entry.title else seen, wrap=False)
        return
    screen.item(lead, entry.id, one_line(entry.seen, _LONGEST_SUMMARY) + _times(entry))
    for label, each in entry.other_problems:
        screen.hanging(below, f"Also {each.word}, {label}: {one_line(each.summary, _LONGEST_SUMMARY)}")
    if entry.elsewhere:
        screen.hanging(below, entry.elsewhere, "faint")
    if entry.same_cause:
        screen.hanging(below, f"For the same cause: {some_of([other.id for other in entry.same_cause])}.", "faint")
    if entry.consequence:
        screen.hanging([*below, ("-> ", "faint")], entry.consequence)


def _times(entry: ReportEntry) -> str:
    seen = len(entry.source.exchanges)
    return f" (in {seen:,} replies)" if entry.is_finding and seen > 1 else ""


def _apis(screen: Screen, table: ApiTable) -> None:
    width = max(len(HEADING), *(len(row.label) + 2 for row in table.rows))
    widths = [max(len(api), *(len(row.cells[at].word) for row in table.rows)) for at, api in enumerate(table.apis)]
    screen.gap()
    heads = ((f"  {api:{room}}", "faint") for api, room in zip(table.apis, widths, strict=True))
    screen.line((HEADING.ljust(width), "strong"), *heads)
    for row in table.rows:
        cells = ((f"  {cell.word:{room}}", cell.category.tone) for cell, room in zip(row.cells, widths, strict=True))
        screen.line((f"  {row.label}".ljust(width), ""), *cells)
    screen.paragraph(table.tally, "faint", 2)


def _layers(screen: Screen, digest: Digest) -> None:
    layers = digest.layers
    if not layers:
        return
    columns = {each: head for each, head in _COLUMNS.items() if any(tally[each] for tally in layers.values())}
    width = max(len("By layer"), *(len(layer) + 2 for layer in layers))
    screen.gap()
    screen.line((f"{'By layer':{width}}", "strong"), *((f"  {head}", "faint") for head in columns.values()))
    for layer, tally in layers.items():
        counts = (
            (f"  {tally[each] or '.':>{len(head)}}", each.tone if tally[each] else "faint")
            for each, head in columns.items()
        )
        screen.line((f"  {layer}".ljust(width), ""), *counts)


def _asides(screen: Screen, digest: Digest) -> None:
    # A cache that is lost is listed among the faults.
    caches = (each for each in digest.run.results if "possible_share" in each.facts and not each.differs)
    for number, result in enumerate(caches):
        screen.hanging([(" " * 9 if number else "Cache    ", "faint")], f"{result.id}: {result.summary}", "faint")
    # A bill within a template's allowance may still be high, so a full audit gives its figures.
    audits = (each for each in digest.run.results if "measured" in each.facts and "possible_share" not in each.facts)
    for number, (result, *_) in enumerate(grouped(audits, lambda each: each.feature)):
        screen.hanging([(" " * 9 if number else "Counts   ", "faint")], f"{result.id}: {result.summary}", "faint")
    if notes := digest.of(Category.NOTE):
        screen.hanging([("Notes    ", "faint")], ", ".join(entry.id for entry in notes), "faint")
    for number, (named, reason) in enumerate(digest.skipped):
        words = f"{named}: {one_line(reason, _LONGEST_SUMMARY)}"
        screen.hanging([(" " * 9 if number else "Skipped  ", "faint")], words, "faint")
    screen.gap()


def _ending(
    screen: Screen, digest: Digest, conclusion: Conclusion, saved: Path | None, command: str, *, is_folded: bool
) -> None:
    rows = [] if conclusion.found else conclusion.open_rows
    failing = [row.shown_id for row in rows if row.entry and row.entry.source.exchanges]
    first = next(iter([*failing, *(entry.id for entry in digest.problems)]), None)
    if command or (first is None and not conclusion.judgement.is_default):
        purpose = ""
    elif first is None:
        command, purpose = "wirecheck contract init", "starts a contract for your own application"
    elif saved:
        command, purpose = shlex.join(["wirecheck", "explain", first, str(saved)]), "shows the evidence"
    else:
        command = shlex.join(["wirecheck", "explain", first])
        purpose = "explains it. To keep the evidence, check with --json or --html"
    steps = [(command, purpose)] if command else []
    if is_folded and saved:
        steps.append((shlex.join(["wirecheck", "report", str(saved), "--full"]), "shows the whole report"))
    for label, (step, why) in zip(("Next  ", " " * 6), steps, strict=False):
        screen.hanging([(label, "strong"), (step, "command"), ("  ", "")], why, "faint")
    screen.hanging([("Cost  ", "strong")], digest.cost)
