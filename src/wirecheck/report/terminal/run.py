"""A run on one screen."""

import shlex
from pathlib import Path

from wirecheck.contracts.judgement import Judgement
from wirecheck.report.apis import HEADING
from wirecheck.report.conclusion import Conclusion, conclusion_of
from wirecheck.report.digest import Digest, Section
from wirecheck.report.entries import ReportEntry, Standing, in_modes
from wirecheck.report.folding import grouped
from wirecheck.report.terminal.screen import Screen, Span
from wirecheck.wire.run import Run
from wirecheck.wire.text import one_line
from wirecheck.wire.vocabulary import Severity, Verdict

_LONGEST_SUMMARY = 400
_FEW = 12
"""With more problems than this, only the silent ones keep two lines each."""
_COLUMNS = {
    Standing.MATCHES: "as expected",
    Standing.SILENT: "silent",
    Standing.DIFFERS: "other",
    Standing.ERROR: "errors",
    Standing.WARNING: "warnings",
    Standing.UNDECIDED: "inconclusive",
    Standing.OBSERVED: "observed",
}
_IN_FULL = (Standing.SILENT, Standing.DIFFERS, Standing.ERROR, Standing.WARNING, Standing.UNDECIDED)


def print_run(run: Run, judgement: Judgement, saved: Path | None = None, *, next_command: str = "") -> None:
    """`saved` is the run's file, if it has one. `next_command` stands in for the one that would be suggested."""
    screen, digest = Screen(), Digest(run)
    conclusion = conclusion_of(judgement, digest)
    screen.hanging([("wirecheck", "strong"), ("  ", "")], digest.subject)
    for section in digest.sections:
        if section.standing in _IN_FULL:
            _section(screen, section, brief=len(digest.problems) > _FEW and section.standing is not Standing.SILENT)
    _apis(screen, digest)
    _layers(screen, digest)
    _folded(screen, digest)
    screen.gap()
    for caution in digest.cautions:
        screen.paragraph(caution, "warn")
    show_conclusion(screen, conclusion)
    if conclusion.beyond:
        screen.paragraph(conclusion.beyond)
    screen.gap()
    if next_command:
        screen.line(("Next  ", "strong"), (next_command, "command"))
    else:
        _suggest(screen, digest, conclusion, saved)
    screen.hanging([("Cost  ", "strong")], digest.cost)
    screen.show()


def _section(screen: Screen, section: Section, brief: bool) -> None:
    screen.heading(section.heading, section.meaning)
    width = max(8, *(len(entry.word) for entry in section.entries))
    below: list[Span] = [(" " * (width + 4), "")]
    only_named: list[ReportEntry] = []
    for entry in section.entries:
        lead = (f"  {entry.word:{width}}  ", entry.standing.tone)
        plain = not (entry.hurts or entry.other_modes or entry.twins or getattr(entry.source, "rate", None))
        if brief and entry.word in (Verdict.ACCEPTED, Severity.WARNING) and plain:
            only_named.append(entry)
            continue
        if brief and entry.is_finding and entry.consequence:
            screen.item(lead, entry.id, ": ".join(filter(None, (entry.where, entry.consequence))))
        else:
            screen.item(lead, entry.id, one_line(entry.seen, _LONGEST_SUMMARY) + _times(entry))
        for label, each in entry.other_problems:
            breaks = f". Breaks {', '.join(each.hurts)}." if each.hurts else ""
            screen.hanging(below, f"Also {each.word}, {label}: {one_line(each.summary, _LONGEST_SUMMARY)}{breaks}")
        if entry.elsewhere:
            screen.hanging(below, entry.elsewhere, "faint")
        if entry.consequence and not brief:
            screen.hanging([*below, ("-> ", "faint")], entry.consequence)
    for alike in grouped(only_named, lambda entry: entry.modes):
        names = ", ".join(entry.id for entry in alike)
        screen.hanging([(f"  {alike[0].word:{width}}  ", section.standing.tone)], f"{names} {alike[0].where}", "strong")


def _times(entry: ReportEntry) -> str:
    seen = len(entry.source.exchanges)
    return f" (in {seen:,} replies)" if entry.is_finding and seen > 1 else ""


def _apis(screen: Screen, digest: Digest) -> None:
    if (table := digest.apis) is None:
        return
    width = max(len(HEADING), *(len(row.label) + 2 for row in table.rows))
    widths = [max(len(api), *(len(row.cells[at].word) for row in table.rows)) for at, api in enumerate(table.apis)]
    screen.gap()
    heads = ((f"  {api:{room}}", "faint") for api, room in zip(table.apis, widths, strict=True))
    screen.line((HEADING.ljust(width), "strong"), *heads)
    for row in table.rows:
        cells = ((f"  {cell.word:{room}}", cell.standing.tone) for cell, room in zip(row.cells, widths, strict=True))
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
    if not digest.problems and Standing.MATCHES in columns:
        screen.paragraph(f"No difference from OpenAI was found {in_modes(digest.modes, 'any')}".strip() + ".", "good")


def _folded(screen: Screen, digest: Digest) -> None:
    screen.gap()
    if digest.missing_apis:
        screen.paragraph(digest.missing_apis)
    if notes := digest.of(Standing.NOTE):
        screen.hanging([("Notes    ", "faint")], ", ".join(entry.id for entry in notes), "faint")
    for number, (named, reason) in enumerate(digest.skipped):
        words = f"{named}: {one_line(reason, _LONGEST_SUMMARY)}"
        screen.hanging([(" " * 9 if number else "Skipped  ", "faint")], words, "faint")


def show_conclusion(screen: Screen, conclusion: Conclusion, prefix: str = "") -> None:
    screen.gap()
    screen.hanging([(prefix, "strong"), (conclusion.headline, conclusion.tone), ("  ", "")], conclusion.tally)
    for rows in conclusion.open_groups:
        for row in rows:
            screen.item((f"  {row.state:9} ", row.tone), row.id + row.and_more, one_line(row.reason, _LONGEST_SUMMARY))
        if rows[0].advice:
            screen.paragraph(f"What to do: {rows[0].advice}", indent=12)
    for notice in conclusion.notices:
        screen.paragraph(notice, "warn", 2)


def _suggest(screen: Screen, digest: Digest, conclusion: Conclusion, saved: Path | None) -> None:
    failing = [row.shown_id for row in conclusion.open_rows if row.entry and row.entry.source.exchanges]
    first = next(iter([*failing, *(entry.id for entry in digest.problems)]), None)
    if first is None:
        command, purpose = "wirecheck contract init", "writes down what your own application needs"
    elif saved:
        command, purpose = shlex.join(["wirecheck", "explain", first, str(saved)]), "shows the evidence"
    else:
        command = shlex.join(["wirecheck", "explain", first])
        purpose = "says more; --json run.json or --html report.html keeps the evidence"
    screen.hanging([("Next  ", "strong"), (command, "command"), ("  ", "")], purpose, "faint")
