"""What changed between two runs, in the words that every format uses."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from wirecheck.diff.changes import Change, Diff, Effect
from wirecheck.diff.likeness import Likeness
from wirecheck.diff.likeness_words import likeness_in_words
from wirecheck.diff.models import MODEL
from wirecheck.diff.spaces import Space
from wirecheck.wire.run import RunTarget
from wirecheck.wire.text import counted, one_line

TITLE = "Against the baseline"
_SECTIONS = {
    Effect.REGRESSION: ("Regressions", "", "bad"),
    Effect.TOLERATED: ("Worse", "but the contract allows these", "warn"),
    Effect.NEWLY_FOUND: (
        "Newly found",
        "the release of wirecheck that made the first run could not detect these",
        "warn",
    ),
    Effect.IMPROVEMENT: ("Improvements", "", "good"),
    Effect.NEUTRAL: ("Other changes", "neither better nor worse", ""),
    Effect.UNDECIDED: ("Not comparable", "these are undecided or not tested in one of the runs", "unsure"),
}
_SHAPES_SHOWN = 12
_LONGEST_SUMMARY = 300


class ChangeLine(NamedTuple):
    layer: str
    id: str
    step: str
    """From what to what, and in which modes."""
    summary: str


class ChangeGroup(NamedTuple):
    title: str
    aside: str
    tone: str
    lines: list[ChangeLine]
    left_out: str


class Headline(NamedTuple):
    words: str
    detail: str
    tone: str


@dataclass(frozen=True)
class ChangeReport:
    diff: Diff
    exit_status: int
    """The status of the whole command, which a contract may fail too."""
    label: str = ""
    """The target's name, where there are several."""

    @property
    def title(self) -> str:
        return f"{TITLE} of {self.label}" if self.label else TITLE

    @property
    def before(self) -> str:
        return _named(self.diff.before)

    @property
    def after(self) -> str:
        return _named(self.diff.after)

    @property
    def headline(self) -> Headline:
        diff = self.diff
        scope = f" under the contract {diff.contract}" if diff.contract else ""
        if diff.regressions:
            layers = ", ".join(dict.fromkeys(change.layer for change in diff.regressions))
            detail = f"in {layers}"
            if any(change.kind == "space" for change in diff.regressions):
                detail += "; new vectors do not fit the stored ones"
            if any(change.id == MODEL for change in diff.regressions):
                detail += "; the model differs from this reference"
            return Headline(f"{counted(len(diff.regressions), 'regression')}{scope}", detail, "bad")
        if diff.caveat:
            return Headline("Could not tell", diff.caveat, "unsure")
        covered = f"{counted(diff.compared, 'probe')} decided in both runs" if diff.compared else ""
        if covered and diff.not_compared:
            covered += f", {diff.not_compared} more in only one run"
        if diff.embedding_space is Space.SAME:
            covered = "; ".join(filter(None, (covered, "the embedding space is the same")))
        return Headline(f"No regression{scope}", covered, "good")

    @property
    def notices(self) -> list[str]:
        notices = []
        if still := self.diff.still_failing:
            notices.append(f"The contract fails in both runs on {', '.join(still)}.")
        if newly := self.diff.newly_failing:
            notices.append(f"The contract fails on {', '.join(newly)}, which is newly found.")
        return notices

    @property
    def likeness(self) -> list[str]:
        """What the fingerprints came to, unless they differ: that is among the changes."""
        model, counts = self.diff.model, self.diff.counts
        said = likeness_in_words(model, counts) if model and counts else []
        return [words for state, words in said if state is not Likeness.DIFFERS]

    @property
    def groups(self) -> list[ChangeGroup]:
        return [_group(effect, [*alike]) for effect, alike in groupby(self.diff.changes, lambda each: each.effect)]


def _group(effect: Effect, changes: list[Change]) -> ChangeGroup:
    hidden = [change for change in changes if change.kind == "shape"][_SHAPES_SHOWN:]
    left_out = f"and {len(hidden)} more changes of shape, which `wirecheck diff --json` lists" if hidden else ""
    return ChangeGroup(*_SECTIONS[effect], [_line(change) for change in changes if change not in hidden], left_out)


def _line(change: Change) -> ChangeLine:
    modes = f" in {', '.join(change.modes)}" if len(change.modes) > 1 else ""
    step = f"{change.before} -> {change.after}{modes}"
    return ChangeLine(change.layer, change.id, step, one_line(change.summary, _LONGEST_SUMMARY))


def _named(target: RunTarget) -> str:
    named = "  ".join(filter(None, (target.base_url, target.model))) or "recorded traffic"
    embeddings = "  ".join(filter(None, (target.embedding_url, target.embedding_model)))
    return f"{named}  (embeddings: {embeddings})" if embeddings else named
