"""What tokens cost."""

import math
from dataclasses import dataclass
from typing import Self

_CACHED_SHARE = 0.1
"""What a cached token is taken to cost beside any other, where its price is not given."""


@dataclass(frozen=True, slots=True)
class Overcharge:
    """The tokens of a bill, and those among them that cost more than they should have."""

    input: int
    """Includes `cached`."""
    output: int
    extra_input: int = 0
    extra_output: int = 0
    cached: int = 0
    lost_cache: int = 0
    """Input that was billed in full, and could have been cached."""


@dataclass(frozen=True, slots=True)
class Price:
    """Money for a million tokens, in whatever currency the user thinks in."""

    input: float
    output: float
    cached: float | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError."""
        try:
            amounts = [float(part.strip().lstrip("$€£¥")) for part in text.split(",")]
        except ValueError:
            amounts = []
        is_cached_dearer = len(amounts) == 3 and amounts[2] > amounts[0]
        if len(amounts) not in (2, 3) or is_cached_dearer or not all(0 <= amount < math.inf for amount in amounts):
            raise ValueError(
                "give the prices of a million input and a million output tokens, as in 0.15,0.60. "
                "A third price is that of cached input, and no higher than the first"
            )
        return cls(*amounts)

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1_000_000

    def excess(self, bill: Overcharge) -> float:
        """The money that was paid too much."""
        return self.of(bill.extra_input, bill.extra_output) + self._saved_by_cache(bill.lost_cache)

    def share_of(self, bill: Overcharge) -> float:
        """The same as a share of all that was paid, from 0 to 1."""
        paid = self.of(bill.input, bill.output) - self._saved_by_cache(bill.cached)
        return min(1.0, self.excess(bill) / paid) if paid > 0 else 0.0

    def _saved_by_cache(self, tokens: int) -> float:
        cached = self.input * _CACHED_SHARE if self.cached is None else self.cached
        return tokens * (self.input - cached) / 1_000_000


def money(amount: float) -> str:
    """A small amount keeps two digits that are not zero."""
    return f"{amount:,.{max(2, 1 - math.floor(math.log10(amount))) if amount else 2}f}"
