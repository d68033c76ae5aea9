"""Fills a template with facts. Outcomes and findings are both put into words by it."""

from collections.abc import Mapping
from string import Formatter
from typing import Any

from wirecheck.wire.price import money
from wirecheck.wire.text import counted, one_line, quoted


class Wording(Formatter):
    """Beside Python's own formats: `q` quotes a text, `odds`, `ms` and `costing` are units, and `#noun` counts."""

    longest_quote = 50
    longest_text = 200

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec == "q":
            return quoted(str(value or ""), self.longest_quote)
        if format_spec == "odds":
            return f"1 in {max(1, round(1 / value)):,} by chance"
        if format_spec == "costing":
            return "" if value is None else f", which cost {money(value)}"
        if format_spec == "costing_up_to":
            return "" if value is None else f", which cost up to {money(value)}"
        if format_spec == "range":
            return " to ".join(f"{end:,}" for end in dict.fromkeys(value))
        if format_spec == "ms":
            return f"{value * 1000:,.0f} ms"
        if format_spec.startswith("#"):
            return counted(value, format_spec[1:])
        if isinstance(value, list):
            return one_line(", ".join(map(str, value)), 120)
        return one_line(value, self.longest_text) if isinstance(value, str) else format(value, format_spec)


def worded(template: str, facts: Mapping[str, Any]) -> str:
    return Wording().vformat(template, (), facts)
