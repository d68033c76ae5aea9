"""What tokens cost."""

import math
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True, slots=True)
class Price:
    """Money for a million tokens, in whatever currency the user thinks in."""

    input: float
    output: float

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError."""
        try:
            amounts = [float(part.strip().lstrip("$€£¥")) for part in text.split(",")]
        except ValueError:
            amounts = []
        if len(amounts) != 2 or not all(0 <= amount < math.inf for amount in amounts):
            raise ValueError("give the prices of a million input and a million output tokens, as in 0.15,0.60")
        return cls(*amounts)

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1_000_000


def money(amount: float) -> str:
    """A small amount keeps two digits that are not zero."""
    return f"{amount:,.{max(2, 1 - math.floor(math.log10(amount))) if amount else 2}f}"
