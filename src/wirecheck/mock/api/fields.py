"""Reads the fields of a request, and refuses a bad one by its path. A null field counts as absent."""

from collections.abc import Collection
from typing import Any

from wirecheck.mock.api.errors import Refusal

_NOUNS: dict[type, str] = {
    str: "a string",
    int: "an integer",
    float: "a decimal",
    bool: "a boolean",
    list: "an array",
    dict: "an object",
    type(None): "null",
}


def expect(value: Any, path: str, *kinds: type) -> Any:
    if type(value) not in kinds:
        wanted = " or ".join(_NOUNS[kind] for kind in kinds)
        message = f"Invalid type for '{path}': expected {wanted}, but got {_NOUNS[type(value)]}."
        raise Refusal(message, path, "invalid_type")
    return value


class Fields:
    def __init__(self, value: object, path: str = "") -> None:
        self.values: dict[str, Any] = expect(value, path, dict)
        self.path = path

    def __contains__(self, name: str) -> bool:
        return self.values.get(name) is not None

    def at(self, name: str) -> str:
        return f"{self.path}.{name}" if self.path else name

    def invalid(self, name: str, why: str, code: str | None = "invalid_value") -> Refusal:
        return Refusal(f"Invalid '{self.at(name)}': {why}.", self.at(name), code)

    def only(self, names: Collection[str]) -> None:
        for name in self.values:
            if name not in names:
                raise Refusal(f"Unknown parameter: '{self.at(name)}'.", self.at(name), "unknown_parameter")

    def need(self, *names: str) -> "Fields":
        for name in names:
            if name not in self:
                path = self.at(name)
                raise Refusal(f"Missing required parameter: '{path}'.", path, "missing_required_parameter")
        return self

    def typed(self, name: str, *kinds: type) -> Any:
        return expect(self.values[name], self.at(name), *kinds) if name in self else None

    def text(self, name: str, longest: int | None = None) -> str:
        text: str = self.typed(name, str) or ""
        if longest is not None and len(text) > longest:
            raise self.invalid(name, f"{len(text)} characters, and the most is {longest}", "string_above_max_length")
        return text

    def flag(self, name: str, *, default: bool = False) -> bool:
        return bool(self.typed(name, bool)) if name in self else default

    def one_of(self, name: str, allowed: Collection[str], default: str = "") -> str:
        if name in self and self.text(name) not in allowed:
            raise self.invalid(name, f"{self.text(name)[:80]!r} is not one of {', '.join(allowed)}")
        return self.text(name) or default

    def decimal(self, name: str, least: float, most: float, default: float) -> float:
        value = self._within(name, self.typed(name, float, int), least, most, "decimal")
        return default if value is None else float(value)

    def integer(self, name: str, least: int, most: int) -> int | None:
        value: int | None = self._within(name, self.typed(name, int), least, most, "integer")
        return value

    def array(self, name: str, *, filled: bool = False, longest: int = 2048) -> list[Any]:
        items: list[Any] = self.typed(name, list) or []
        if filled and name in self and not items:
            raise self.invalid(name, "the array is empty, and needs at least one item", "empty_array")
        if len(items) > longest:
            raise self.invalid(name, f"{len(items)} items, and the most is {longest}", "array_above_max_length")
        return items

    def objects(self, name: str, *, filled: bool = False, longest: int = 2048) -> list["Fields"]:
        items = self.array(name, filled=filled, longest=longest)
        return [Fields(item, f"{self.at(name)}[{position}]") for position, item in enumerate(items)]

    def inner(self, name: str) -> "Fields":
        return Fields(self.values[name] if name in self else {}, self.at(name))

    def _within(self, name: str, value: Any, least: float, most: float, noun: str) -> Any:
        if value is not None and value < least:
            raise self.invalid(name, f"expected a value >= {least}, but got {value}", f"{noun}_below_min_value")
        if value is not None and value > most:
            raise self.invalid(name, f"expected a value <= {most}, but got {value}", f"{noun}_above_max_value")
        return value
