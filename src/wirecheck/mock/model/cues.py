"""The values that a prompt offers for filling in JSON."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from wirecheck.mock.model.skills import QUOTED, unquoted

_NUMBER = re.compile(r"(?<![\w.])-?\d{1,15}(?:\.\d{1,9})?(?!\w)")
_NAME = re.compile(r"(?<=[\w,;:] )[A-ZÀ-Þ][a-zß-ÿ]+(?: [A-ZÀ-Þ][a-zß-ÿ]+)*\b")
_LABEL = re.compile(r"""(\w+)["']?(?: ?[=:] ?| (?:set to |to |of |is |as )?)$""")
_ASSIGNMENT = re.compile(r"\b(\w{1,64}) ?= ?(-?\w(?:[\w./-]*\w)?)")
# A text that begins on a line of its own goes on to the end.
_DICTATION = re.compile(
    r"""^[^"'`]{0,300}?\b(?:text|exactly|verbatim|string|message|note)\b[^.:"]{0,60}:\s+((?<=\n)(?s:.+)|.+)"""
)


@dataclass(slots=True)
class Cues:
    strings: list[str] = field(default_factory=list)
    numbers: list[float] = field(default_factory=list)
    named: dict[str, list[Any]] = field(default_factory=dict)
    """Values that the prompt gives to a field by name: `unit "kelvin"`, `days=3`."""
    text: str = ""


def read_cues(text: str, fields: Collection[str]) -> Cues:
    cues = Cues(text=text.lower())
    dictated = _DICTATION.match(text)
    if dictated and not QUOTED.match(dictated[1]):
        cues.strings.append(dictated[1].strip())
        return cues
    for quote in QUOTED.finditer(text):
        label = _LABEL.search(text[max(0, quote.start() - 80) : quote.start()])
        if label and (label[1] in fields or "=" in label[0]):
            cues.named.setdefault(label[1], []).append(unquoted(quote))
        elif unquoted(quote) not in fields:
            cues.strings.append(unquoted(quote))
    rest = QUOTED.sub("_", text)
    for name, value in _ASSIGNMENT.findall(rest):
        if value != "_":
            cues.named.setdefault(name, []).append(_literal(value))
    rest = _ASSIGNMENT.sub("_", rest)
    cues.strings = list(dict.fromkeys(cues.strings or _NAME.findall(rest)))
    cues.numbers = [_literal(number) for number in _NUMBER.findall(rest)]
    return cues


def _literal(text: str) -> Any:
    if _NUMBER.fullmatch(text):
        return float(text) if "." in text else int(text)
    return json.loads(text) if text in ("true", "false", "null") else text
