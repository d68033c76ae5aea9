"""What changed between two runs, for a terminal."""

from wirecheck.diff.changes import Diff
from wirecheck.report.changes import ChangeGroup, ChangeReport
from wirecheck.report.terminal.screen import Screen


def print_diff(diff: Diff, *, heading: str = "wirecheck diff") -> None:
    screen, report = Screen(), ChangeReport(diff, diff.exit_status)
    screen.line((heading, "strong"))
    screen.hanging([("  before  ", "faint")], report.before)
    screen.hanging([("  after   ", "faint")], report.after)
    for group in report.groups:
        screen.heading(group.title, group.aside)
        _group(screen, group)
    screen.gap()
    for words in report.likeness:
        screen.paragraph(words)
    for notice in report.notices:
        screen.paragraph(notice, "warn")
    words, detail, tone = report.headline
    screen.hanging([(f"{words}  ", tone)], detail)
    screen.show()


def print_reminder(report: ChangeReport) -> None:
    """The changes are far above by now, and it is the end of a log that people read."""
    screen, (words, detail, tone) = Screen(), report.headline
    if tone == "good" and report.exit_status:
        detail, tone = f"but the contract {'fails' if report.exit_status == 1 else 'is undecided'}", "warn"
    screen.hanging([(f"{report.title}  ", "strong"), (f"{words}  ", tone)], detail)
    screen.show()


def _group(screen: Screen, group: ChangeGroup) -> None:
    width = max(len(line.layer) for line in group.lines)
    for line in group.lines:
        screen.hanging([(f"  {line.layer:{width}}  ", "faint"), (f"{line.id}  ", "strong")], line.step, group.tone)
        if line.summary:
            screen.paragraph(line.summary, "faint", width + 6)
    if group.left_out:
        screen.paragraph(group.left_out, "faint", 2)
