"""Tells how one request differs from others, by walking their JSON. It knows no feature."""

from collections.abc import Iterable, Iterator
from typing import Any

Body = dict[str, Any]


class Requests:
    def __init__(self, bodies: Iterable[Body]) -> None:
        self._traits: set[str] = set()
        self._usual_keys: dict[str, set[str]] = {}
        for body in bodies:
            self._traits |= traits_of(body)
            for path, found in _objects(body):
                self._usual_keys[path] = self._usual_keys.get(path, set(found)) & set(found)

    def unlike(self, body: Body) -> set[str]:
        """Finds what the body has and none of these has, and what an inner object lacks that they all have."""
        lacking = {
            f"{path} without {key}"
            for path, found in _objects(body)
            for key in self._usual_keys.get(path, ())
            if path and key not in found
        }
        return (traits_of(body) - self._traits) | lacking


def traits_of(body: Body) -> set[str]:
    """The traits are the path of each object and field, each boolean, null or empty value, and which are text."""
    traits = set()
    for path, found in _objects(body):
        traits.add(path)
        for key, value in found.items():
            traits.add(f"{path}.{key}")
            if isinstance(value, bool) or value in (None, "", [], {}):
                traits.add(f"{path}.{key}={value!r}")
            elif isinstance(value, str):
                traits.add(f"{path}.{key}=text")
    return traits


def outermost(traits: set[str]) -> set[str]:
    """Leaves out each trait that lies inside another: where a field is always refused, its content is no suspect."""
    starts = tuple(trait + mark for trait in traits for mark in ".[=")
    return {trait for trait in traits if not trait.startswith(starts)}


def _objects(value: object, path: str = "") -> Iterator[tuple[str, Body]]:
    """A path names the type of each object on the way. A message is given both with and without its role."""
    if isinstance(value, list):
        for item in value:
            yield from _objects(item, path)
    elif isinstance(value, dict):
        role, kind = value.get("role"), value.get("type")
        paths = [f"{path}[{kind}]" if isinstance(kind, str) else path]
        # Only a message has a role, and it stands directly in a list at the top.
        if isinstance(role, str) and path.count(".") == 1:
            paths.append(f"{path}[{role}]")
        for each in paths:
            yield each, value
            for key, inner in value.items():
                yield from _objects(inner, f"{each}.{key}")
