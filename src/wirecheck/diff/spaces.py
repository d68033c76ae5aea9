"""Whether two sets of vectors of the same texts lie in one embedding space.

A stored index is searched with new vectors, so each text's new vector is compared with its old one. Distances among
the new vectors would not do: a rotated space keeps them all.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations
from statistics import fmean, median

from wirecheck.wire.text import counted
from wirecheck.wire.vectors import Vector, cosine

# benchmarks/spaces.py measures what these mean for a search.
_MOST_DRIFT = 0.03
"""How far a text may move, as a share of the distance between unrelated texts."""
_NOISE = 0.999
"""A cosine above which a vector has not moved, however close unrelated texts lie."""
_TYPICAL_COSINE = 0.99
_NEAR = 0.9
_UNIT_TOLERANCE = 0.02
_SCALE_TOLERANCE = 0.1
_MAKE_AGAIN = "You must compute your stored vectors again."


class Space(StrEnum):
    """Declared worst first."""

    OTHER_SIZE = "other_size"
    OTHER_SPACE = "other_space"
    OTHER_SCALE = "other_scale"
    """The directions are the same, and the lengths are not."""
    NOT_COMPARED = "not_compared"
    SAME = "same"


@dataclass(frozen=True, slots=True)
class SpaceComparison:
    state: Space
    sizes: tuple[int, int] = (0, 0)
    lengths: tuple[float, float] = (0.0, 0.0)
    cosine: float = 0.0
    """The lowest between a text's two vectors."""
    texts: int = 0
    moved: int = 0
    """How many of the texts have another vector."""

    @property
    def differs(self) -> bool:
        return self.state not in (Space.SAME, Space.NOT_COMPARED)


def compare_vectors(
    old: Mapping[str, Vector], new: Mapping[str, Vector], least_cosine: float | None = None
) -> SpaceComparison:
    """Both are by text. Without `least_cosine`, the typical text must stay very near, and each of them near."""
    pairs = [(vector, new[text]) for text, vector in old.items() if text in new]
    for before, after in pairs:
        if len(before) != len(after):
            return SpaceComparison(Space.OTHER_SIZE, (len(before), len(after)))
    # A recording with its content masked has zeros.
    pairs = [(before, after) for before, after in pairs if any(before) and any(after)]
    if not pairs:
        return SpaceComparison(Space.NOT_COMPARED)
    cosines = [cosine(before, after) for before, after in pairs]
    if least_cosine is None:
        least_cosine = _TYPICAL_COSINE if median(cosines) < _TYPICAL_COSINE else _NEAR
    moved = sum(each < least_cosine for each in cosines)
    lengths = [(math.hypot(*before), math.hypot(*after)) for before, after in pairs]
    rescaled = [each for each in lengths if _is_rescaled(*each)]
    if moved:
        state = Space.OTHER_SPACE
    elif rescaled:
        state = Space.OTHER_SCALE
    else:
        state = Space.SAME
    size = len(pairs[0][0])
    return SpaceComparison(state, (size, size), (rescaled or lengths)[0], min(cosines), len(pairs), moved)


def spread_of(unrelated: Collection[Vector]) -> float:
    """The usual distance between two texts. It needs at least two."""
    return fmean(1 - cosine(first, second) for first, second in combinations(unrelated, 2))


def least_cosine_for(unrelated: Collection[Vector]) -> float:
    """Some models put all texts close together, and there a small move is a large one."""
    if len(unrelated) < 2:
        return _TYPICAL_COSINE
    return min(_NOISE, 1 - _MOST_DRIFT * spread_of(unrelated))


def sides_in_words(found: SpaceComparison) -> tuple[str, str]:
    """What the old vectors were, and what the new ones are."""
    if found.state is Space.OTHER_SCALE:
        return f"length {found.lengths[0]:.3g}", f"length {found.lengths[1]:.3g}"
    before, after = (counted(size, "dimension") for size in found.sizes)
    if found.state is Space.OTHER_SPACE:
        return before, "another space of that size"
    return before, after


def difference_in_words(found: SpaceComparison) -> str:
    """One sentence on what differs, and one on what to do about it."""
    if found.state is Space.OTHER_SIZE:
        return f"The vectors have {counted(found.sizes[1], 'dimension')}, not {found.sizes[0]:,}. {_MAKE_AGAIN}"
    if found.state is Space.OTHER_SCALE:
        what = "are no longer normalised" if _is_normalised(found.lengths[0]) else "have another length"
        return (
            f"The vectors keep their directions, but {what}. Unless the index compares by cosine, scale the new "
            "vectors as the old ones were, or compute the stored ones again."
        )
    seen = f"a text's new vector has a cosine of {found.cosine:.3f} with its old one"
    if found.moved * 2 < found.texts:
        return f"The vectors of {found.moved:,} of {found.texts:,} texts differ: {seen}. {_MAKE_AGAIN}"
    if found.cosine >= _NEAR:
        return f"The embedding space has drifted, as with coarse quantisation: {seen}. {_MAKE_AGAIN}"
    return f"The embedding space differs: {seen}. {_MAKE_AGAIN}"


def _is_normalised(length: float) -> bool:
    return abs(length - 1) <= _UNIT_TOLERANCE


def _is_rescaled(before: float, after: float) -> bool:
    return not math.isclose(before, after, rel_tol=_UNIT_TOLERANCE if _is_normalised(before) else _SCALE_TOLERANCE)
