"""The places in a JSON value: paths without positions and without the user's own names.

A place is a tuple of steps. `.name` is a field, `.*` an entry that the user names, `[]` any element of a list, and
`[tool]` an element of that role or type.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

Place = tuple[str, ...]

REQUEST, REPLY, EVENTS = ("request",), ("reply",), ("events",)
USER_NAMED = ".*"

_MAPS = (".properties", ".patternProperties", ".$defs", ".definitions", ".metadata", ".client_metadata", ".logit_bias")
_SCHEMAS = (".parameters", ".input_schema", ".schema")
_DATA = (".input", ".default", ".const", ".examples", ".input_examples")
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
_LONGEST_WORD = 27


class Slot(NamedTuple):
    """One value at a place, and what holds it."""

    place: Place
    holder: Any
    key: str | int

    @property
    def value(self) -> Any:
        return self.holder[self.key]

    @property
    def type(self) -> str:
        return _TYPES.get(type(self.value), "null")

    def put(self, value: Any) -> None:
        self.holder[self.key] = value


def walk(value: Any, place: Place) -> Iterator[Slot]:
    """Everything below `value`, in the order in which it is written."""
    if _is_users_own(value, place):
        return
    if isinstance(value, dict):
        steps = [(key, USER_NAMED if place[-1] in _MAPS else f".{key}") for key in value]
    elif isinstance(value, list):
        steps = [(index, "[]" if in_schema(place) else f"[{_kind(item)}]") for index, item in enumerate(value)]
    else:
        return
    for key, step in steps:
        yield Slot((*place, step), value, key)
        yield from walk(value[key], (*place, step))


def remove(slots: list[Slot]) -> None:
    for slot in reversed(slots):
        del slot.holder[slot.key]


def in_schema(place: Place) -> bool:
    return any(step in _SCHEMAS for step in place)


def names_in(place: Place) -> list[str]:
    """Its fields and kinds, outermost first."""
    return [name for step in place[1:] if (name := step.strip(".[]*"))]


def is_text(value: Any) -> bool:
    """Prose, JSON, an id or an image has a size. A short word, such as a role, is a choice among a few."""
    return isinstance(value, str) and (" " in value or value.startswith('{"') or len(value) > _LONGEST_WORD)


def _kind(item: Any) -> str:
    if not isinstance(item, dict):
        return ""
    kind = item.get("type")
    if kind in (None, "message"):
        kind = item.get("role", kind)
    return kind if isinstance(kind, str) else ""


def _is_users_own(value: Any, place: Place) -> bool:
    """A call's arguments and a schema's examples have no fixed names. Nor has a schema that a reply repeats."""
    if place[0] != REQUEST[0] and place[-1] in _SCHEMAS:
        return True
    return isinstance(value, dict) and place[-2 if place[-1] == "[]" else -1] in _DATA
