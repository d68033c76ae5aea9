"""Walks a request or a reply as plain JSON, so that a field which we have never met is seen too."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from wirecheck.wire.jsontext import as_dict, as_str

Path = tuple[str | int, ...]

NAMED_BY_THE_USER = {"properties", "patternProperties", "$defs", "definitions"}
NAMED_BY_THE_USER |= {"metadata", "client_metadata", "logit_bias"}


class Node(NamedTuple):
    path: Path
    place: str
    """The path with kinds in place of positions, and `*` for a name of the user's: `messages[tool].content`."""
    value: Any

    @property
    def key(self) -> str:
        """The name of the field that it is, or that its list is. Empty for a name of the user's."""
        name = self.place.rpartition(".")[2].partition("[")[0]
        return "" if name == "*" else name


def kind_of(item: object) -> str:
    """Returns the role of a message, and the type of anything else."""
    kind, role = as_str(as_dict(item).get("type")), as_str(as_dict(item).get("role"))
    return role if kind in ("", "message") else kind


def walk(value: object, path: Path = (), place: str = "") -> Iterator[Node]:
    """Yields each value before those inside it."""
    yield Node(path, place, value)
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from walk(item, (*path, position), f"{place}[{kind_of(item).replace('.', '_')}]")
    elif isinstance(value, dict):
        by_name = place.rpartition(".")[2] in NAMED_BY_THE_USER
        for key, inner in value.items():
            name = "*" if by_name else key
            yield from walk(inner, (*path, key), f"{place}.{name}" if place else name)


def objects_in(value: object) -> list[dict[str, Any]]:
    """Returns each object before those inside it."""
    return [node.value for node in walk(value) if isinstance(node.value, dict)]


def spelled(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


def value_at(value: Any, path: Path) -> Any:
    """Returns None where there is nothing."""
    for step in path:
        inside = step in value if isinstance(value, dict) else isinstance(value, list) and step in range(len(value))
        value = value[step] if inside else None
    return value


def replaced(value: Any, path: Path, new: object) -> Any:
    """Returns a copy with `new` at the path, or the value itself if it has no such path."""
    if not path:
        return new
    if value_at(value, path[:1]) is None:
        return value
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def removed(value: Any, path: Path) -> Any:
    holder = value_at(value, path[:-1]).copy()
    del holder[path[-1]]
    return replaced(value, path[:-1], holder)
