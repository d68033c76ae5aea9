"""What changed between two runs."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Literal

from wirecheck.diff.likeness import CountComparison, ModelComparison
from wirecheck.diff.spaces import Space
from wirecheck.wire.run import RunTarget

FORMAT = 1
UNSEEN = "unseen"
"""Stands for the verdict of a release that had no such probe, part or mode."""
UNUSABLE = "unusable"
"""Stands for `broken` where there is no reply to use, after one that only missed an expectation."""


class Effect(StrEnum):
    """In the order in which they are shown."""

    REGRESSION = "regression"
    TOLERATED = "tolerated"
    """Worse, but the contract does not mind."""
    NEWLY_FOUND = "newly_found"
    """The release that made the first run could not see it."""
    IMPROVEMENT = "improvement"
    NEUTRAL = "neutral"
    UNDECIDED = "undecided"
    """One of the two runs could not tell."""


@dataclass(frozen=True, slots=True)
class Change:
    kind: Literal["verdict", "finding", "shape", "row", "rate", "space", "fingerprint"]
    layer: str
    id: str
    """Of a probe, rule or row; for a shape, the kind of reply and the path in it."""
    before: str
    after: str
    effect: Effect
    summary: str = ""
    exchanges_before: tuple[int, ...] = ()
    exchanges_after: tuple[int, ...] = ()
    modes: tuple[str, ...] = ()
    """Those in which a feature changed so. If there is one, `id` names it too."""


@dataclass(frozen=True, slots=True)
class Diff:
    before: RunTarget
    after: RunTarget
    changes: tuple[Change, ...]
    compared: int
    """Probes that both runs decided."""
    contract: str = ""
    still_failing: tuple[str, ...] = ()
    """Rows of the contract that fail in both runs."""
    caveat: str = ""
    """Why the absence of a regression proves nothing."""
    newly_failing: tuple[str, ...] = ()
    """Rows of the contract that fail only on what is newly found."""
    not_compared: int = 0
    """Probes that only one of the runs decided."""
    embedding_space: Space | None = None
    """None where neither run has a vector."""
    model: ModelComparison | None = None
    counts: CountComparison | None = None
    """Both are None where neither run is a check of a model that writes text."""

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.effect is Effect.REGRESSION]

    @property
    def exit_status(self) -> int:
        return 1 if self.regressions else 3 if self.caveat else 0

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "regressions": len(self.regressions), **asdict(self)}
