"""Writes a string that a regular expression matches. The expression is parsed, and never run."""

import re
import warnings
from importlib import import_module
from string import ascii_letters, digits, punctuation
from typing import Any

# The standard library has a parser for its expressions, but no public name for it.
_parser: Any = import_module("re._parser")

_ALPHABET = ascii_letters + digits + " " + punctuation
_CATEGORIES = {"DIGIT": digits, "WORD": ascii_letters + digits + "_", "SPACE": " "}
_LONGEST = 2000


def example(pattern: str, min_length: int = 0) -> str | None:
    """None if the pattern cannot be read. Look-arounds and back-references are passed over."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = _parser.parse(pattern)
        attempts = (_written(tree, extra) for extra in range(min(min_length, 100) + 1))
        return next((text for text in attempts if len(text) >= min_length), _written(tree, 0))
    except (re.error, RecursionError, OverflowError):
        return None


def _written(tree: Any, extra: int) -> str:
    return "".join(_node(str(kind), value, extra) for kind, value in tree)[:_LONGEST]


def _node(kind: str, value: Any, extra: int) -> str:
    match kind:
        case "LITERAL":
            return chr(value)
        case "NOT_LITERAL" | "ANY":
            return "b" if value == ord("a") else "a"
        case "IN":
            return _member([(str(item), detail) for item, detail in value])
        case "BRANCH":
            return _written(value[1][0], extra)
        case "SUBPATTERN":
            return _written(value[-1], extra)
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, repeated = value
            return _written(repeated, extra) * int(min(least + extra, most, _LONGEST))
    return ""


def _member(items: list[tuple[str, Any]]) -> str:
    first, detail = items[0]
    if first in ("LITERAL", "RANGE"):
        return chr(detail if first == "LITERAL" else detail[0])
    wanted = first != "NEGATE"
    return next((char for char in _ALPHABET if any(_holds(*item, char) for item in items) == wanted), "é")


def _holds(kind: str, value: Any, char: str) -> bool:
    if kind == "CATEGORY":
        return (char in _CATEGORIES[str(value).rpartition("_")[2]]) != ("_NOT_" in str(value))
    if kind == "RANGE":
        return bool(value[0] <= ord(char) <= value[1])
    return kind == "LITERAL" and value == ord(char)
