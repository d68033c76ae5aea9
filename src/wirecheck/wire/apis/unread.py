"""Finds what a body holds beyond the fields that a dialect reads."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from wirecheck.wire.jsontext import as_str


class ByKind(NamedTuple):
    """Objects whose fields depend on one of them. The kind "" stands for an object that lacks that field."""

    kinds: Mapping[str, "Fields"]
    field: str = "type"


Fields = Mapping[str, "Fields | ByKind | None"]
"""The fields that are read, each with what is read inside it. None stands for all of it."""


class Unread(NamedTuple):
    place: str
    """The names of the fields that lead to it, joined with dots."""
    name: str
    """A field's name, or for an object of an unknown kind its holder and kind, such as `tools[web_search]`."""
    value: Any
    holder: Mapping[str, Any]

    @property
    def is_object(self) -> bool:
        return self.name.endswith("]")


def whole(*names: str) -> dict[str, "Fields | ByKind | None"]:
    return dict.fromkeys(names)


def unread_in(node: object, read: Fields | ByKind, place: str = "") -> Iterator[Unread]:
    if isinstance(node, list):
        for item in node:
            yield from unread_in(item, read, place)
    elif isinstance(node, dict) and isinstance(read, ByKind):
        kind = as_str(node.get(read.field))
        if kind in read.kinds:
            yield from unread_in(node, {read.field: None, **read.kinds[kind]}, place)
        else:
            yield Unread(place, f"{place.rpartition('.')[2]}[{kind}]", node, node)
    elif isinstance(node, dict) and not isinstance(read, ByKind):
        for name, value in node.items():
            inner = f"{place}.{name}" if place else name
            if name not in read:
                yield Unread(inner, name, value, node)
            elif (inside := read[name]) is not None:
                yield from unread_in(value, inside, inner)
