"""What changed between two runs, for a terminal."""

from itertools import groupby

from wirecheck.diff.changes import Change, Diff, Effect
from wirecheck.report.terminal.screen import Screen
from wirecheck.wire.run import RunTarget
from wirecheck.wire.text import counted, one_line

_SECTIONS = {
    Effect.REGRESSION: ("Regressions", "", "bad"),
    Effect.TOLERATED: ("Worse", "but the contract does not mind", "warn"),
    Effect.NEWLY_FOUND: ("Newly found", "the release that made the first run could not see these", "warn"),
    Effect.IMPROVEMENT: ("Improvements", "", "good"),
    Effect.NEUTRAL: ("Other changes", "neither better nor worse", ""),
    Effect.UNDECIDED: ("Not comparable", "one of the runs could not tell", "unsure"),
}
_SHAPES_SHOWN = 12
_LONGEST_SUMMARY = 300


def print_diff(diff: Diff, *, heading: str = "wirecheck diff") -> None:
    screen = Screen()
    screen.line((heading, "strong"))
    screen.hanging([("  before  ", "faint")], _named(diff.before))
    screen.hanging([("  after   ", "faint")], _named(diff.after))
    for effect, changes in groupby(diff.changes, key=lambda change: change.effect):
        title, aside, tone = _SECTIONS[effect]
        screen.heading(title, aside)
        _section(screen, list(changes), tone)
    screen.gap()
    if diff.still_failing:
        screen.paragraph(f"The contract fails in both runs on {', '.join(diff.still_failing)}.", "warn")
    if diff.newly_failing:
        screen.paragraph(f"The contract fails on {', '.join(diff.newly_failing)}, which is newly found.", "warn")
    scope = f" under the contract {diff.contract}" if diff.contract else ""
    compared = f"{counted(diff.compared, 'probe')} decided in both runs" if diff.compared else ""
    if diff.regressions:
        layers = ", ".join(dict.fromkeys(change.layer for change in diff.regressions))
        screen.hanging([(f"{counted(len(diff.regressions), 'regression')}{scope}  ", "bad")], f"in {layers}")
    elif diff.caveat:
        screen.hanging([("Could not tell  ", "unsure")], diff.caveat)
    else:
        screen.hanging([(f"No regression{scope}  ", "good")], compared)
    screen.show()


def _section(screen: Screen, changes: list[Change], tone: str) -> None:
    hidden = [change for change in changes if change.kind == "shape"][_SHAPES_SHOWN:]
    width = max(len(change.layer) for change in changes)
    for change in (change for change in changes if change not in hidden):
        lead = [(f"  {change.layer:{width}}  ", "faint"), (f"{change.id}  ", "strong")]
        modes = f" in {', '.join(change.modes)}" if len(change.modes) > 1 else ""
        screen.hanging(lead, f"{change.before} -> {change.after}{modes}", tone)
        if change.summary:
            screen.paragraph(one_line(change.summary, _LONGEST_SUMMARY), "faint", width + 6)
    if hidden:
        screen.paragraph(f"and {len(hidden)} more of shape, which `wirecheck diff --json` lists", "faint", 2)


def _named(target: RunTarget) -> str:
    return "  ".join(filter(None, (target.base_url, target.model))) or "recorded traffic"
