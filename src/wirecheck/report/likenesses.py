"""Sets the fingerprint of each of several targets beside that of a reference among them."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from wirecheck.diff.likeness import CountComparison, Likeness, ModelComparison
from wirecheck.diff.likeness_words import likeness_in_words
from wirecheck.diff.models import change_of_model, fingerprint_of, name_of
from wirecheck.report.ranking import LabelledRun


class TargetLikeness(NamedTuple):
    label: str
    reference: str | None
    """The label of another target. None stands for the baseline."""
    model: ModelComparison
    counts: CountComparison

    @property
    def title(self) -> str:
        return f"{self.label}, with {self.reference} as the reference"

    @property
    def lines(self) -> list[tuple[str, str]]:
        """Each sentence with its tone."""
        said = likeness_in_words(self.model, self.counts)
        return [(words, "warn" if state is Likeness.DIFFERS else "") for state, words in said]

    @property
    def words(self) -> str:
        return " ".join(words for words, _ in self.lines)

    def to_json(self) -> dict[str, Any]:
        return {"reference": self.reference, "model": asdict(self.model), "counts": asdict(self.counts)}


def likenesses_of(runs: Sequence[LabelledRun]) -> list[TargetLikeness]:
    """A target's reference is the first before it that has a fingerprint, and if possible names the same model."""
    tested = [(label, run) for label, run, _ in runs if not run.not_tested]
    lacking = {label for label, run in tested if not fingerprint_of(run).positions}
    likenesses = []
    for position, (label, run) in enumerate(tested[1:], 1):
        ranks = [(name in lacking, name_of(other) != name_of(run)) for name, other in tested[:position]]
        reference, before = tested[ranks.index(min(ranks))]
        model, counts, _ = change_of_model(before, run)
        if model and counts:
            likenesses.append(TargetLikeness(label, reference, model, counts))
    return likenesses
