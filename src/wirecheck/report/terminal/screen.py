"""Lines for a terminal: inert, wrapped to its width, and coloured only where colour is wanted."""

import os
import shutil
import sys
import textwrap
from typing import Any, TextIO

import click

from wirecheck.wire.text import inert, one_line

_NARROWEST, _WIDEST = 50, 140
_STYLES: dict[str, dict[str, Any]] = {
    "": {},
    "strong": {"bold": True},
    "faint": {"dim": True},
    "command": {"fg": "cyan"},
    "good": {"fg": "green"},
    "bad": {"fg": "red", "bold": True},
    "silent": {"fg": "magenta", "bold": True},
    "warn": {"fg": "yellow"},
    "unsure": {"fg": "blue"},
}

Span = tuple[str, str]
"""Text, and the name of its style."""


def is_live(stream: TextIO) -> bool:
    """Whether escape codes are welcome on this stream."""
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


class Screen:
    """Collects lines, and prints them at once. Whatever it is given stays text."""

    def __init__(self) -> None:
        self._coloured = is_live(sys.stdout)
        self._lines: list[str] = []
        columns = shutil.get_terminal_size((120, 24)).columns
        self.width = max(_NARROWEST, min(_WIDEST, columns))

    @property
    def height(self) -> int:
        return len(self._lines)

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def heading(self, text: str, aside: str = "") -> None:
        self.gap()
        self.hanging([(text, "strong"), ("  ", "")], aside, "faint")

    def line(self, *spans: Span) -> None:
        """Never wrapped, so that a command can be copied."""
        self._lines.append("".join(self._styled(one_line(text), style) for text, style in spans).rstrip())

    def paragraph(self, text: str, style: str = "", indent: int = 0) -> None:
        self.hanging([(" " * indent, "")], text, style)

    def hanging(self, lead: list[Span], text: str, style: str = "") -> None:
        """`text` wraps in the column where `lead` ends, or below it where that column would be too narrow."""
        column = sum(len(one_line(piece)) for piece, _ in lead)
        if text and self.width - column < min(len(text), _NARROWEST - 14):
            self.line(*lead)
            column, lead = 6, [(" " * 6, "")]
        for piece in _wrapped(text, self.width - column):
            self.line(*lead, (piece, style))
            lead = [(" " * column, "")]

    def item(self, lead: Span, name: str, text: str, *, wrap: bool = True, style: str = "") -> None:
        """`text` runs on from `name`, and wraps under it, or else is cut."""
        name, margin = one_line(name) + "  ", " " * (len(lead[0]) or 2)
        if wrap:
            first, *rest = _wrapped(text, self.width - len(margin), " " * len(name))
        else:
            first, rest = one_line(name + text, max(len(name), self.width - len(lead[0]))), []
        self.line(lead, (name, "strong"), (first[len(name) :], style))
        for piece in rest:
            self.line((margin, ""), (piece, style))

    def verbatim(self, text: str, indent: int = 0) -> None:
        self._lines += [(" " * indent + line).rstrip() for line in inert(text).split("\n")]

    def show(self) -> None:
        click.echo("\n".join(self._lines), color=self._coloured)

    def _styled(self, text: str, style: str) -> str:
        return click.style(text, **_STYLES[style]) if self._coloured and style and text else text


def _wrapped(text: str, room: int, start: str = "") -> list[str]:
    """Ids and URLs are never broken, so that they can be copied."""
    wrapper = textwrap.TextWrapper(max(1, room), initial_indent=start, break_long_words=False, break_on_hyphens=False)
    return wrapper.wrap(one_line(text)) or [""]
