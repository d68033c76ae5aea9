"""Turns a reason and its variables into words."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from string import Formatter
from typing import Any

from wirecheck.wire.price import money
from wirecheck.wire.text import counted, one_line, quoted

_FILES = (tomllib.loads(each.read_text("utf-8")) for each in (files("wirecheck.engine") / "words").iterdir())
TEMPLATES: dict[str, str] = {name: words for file in _FILES for topic in file.values() for name, words in topic.items()}


class _Wording(Formatter):
    """Beside Python's own formats: `q` quotes a text, `odds`, `ms` and `costing` are units, and `#noun` counts."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec == "q":
            return quoted(str(value or ""), 50)
        if format_spec == "odds":
            return f"1 in {max(1, round(1 / value)):,} by chance"
        if format_spec == "costing":
            return "" if value is None else f", which cost {money(value)}"
        if format_spec == "ms":
            return f"{value * 1000:,.0f} ms"
        if format_spec.startswith("#"):
            return counted(value, format_spec[1:])
        if isinstance(value, list):
            return one_line(", ".join(map(str, value)), 120)
        return one_line(value, 200) if isinstance(value, str) else format(value, format_spec)


def in_words(reason: str, facts: Mapping[str, Any] | None = None) -> str:
    return worded(TEMPLATES[reason], facts or {})


def worded(template: str, facts: Mapping[str, Any]) -> str:
    return _Wording().vformat(template, (), facts)
