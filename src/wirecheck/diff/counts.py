"""Whether two runs count the same fixed texts alike. Each text's count less the base count is free of the template."""

from collections.abc import Mapping
from typing import NamedTuple

from wirecheck.diff.likeness import CountChange, CountComparison, Likeness

_JOINT = 1
"""The tokens by which a count may differ where a text meets the template, or through rounding."""
_DATE = 2
"""The tokens by which a template changes with the date in it."""


class Counts(NamedTuple):
    base: int
    added: Mapping[str, int]
    """What each fixed text adds to the base."""


def compare_counts(old: Counts, new: Counts) -> CountComparison:
    pairs = [(count, new.added[text]) for text, count in old.added.items()]
    if min(old.added.values()) <= 0:
        return CountComparison(Likeness.NOT_COMPARED, why_not="the reference's counts do not depend on the text")
    factor = sum(new.added.values()) / sum(old.added.values())
    detectable = round((_JOINT + 2) / max(old.added.values()), 3)
    if all(abs(after - before) <= _JOINT for before, after in pairs):
        if abs(added := new.base - old.base) > _DATE:
            return CountComparison(Likeness.DIFFERS, CountChange.BASE, 1.0, added, detectable)
        return CountComparison(Likeness.NO_DIFFERENCE_SEEN, None, 1.0, added, detectable)
    is_scaled = factor > 0 and abs(factor - 1) >= detectable
    if is_scaled and all(abs(after - factor * before) <= _JOINT + factor / 2 for before, after in pairs):
        added = round(new.base / factor - old.base)
        return CountComparison(Likeness.DIFFERS, CountChange.FACTOR, round(factor, 2), added, detectable)
    return CountComparison(Likeness.DIFFERS, CountChange.TOKENIZER, round(factor, 2), None, detectable)
