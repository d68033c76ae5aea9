"""Constrained output: a JSON value that fits a schema, filled from the prompt where that fits too."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from wirecheck.mock.model import patterns, words
from wirecheck.mock.model.cues import Cues
from wirecheck.mock.model.job import OUTPUT_LIMIT

Schema = dict[str, Any]

_TYPES: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
    "null": (type(None),),
}
_FORMATS = {
    "date-time": "2024-05-17T09:30:00Z",
    "date": "2024-05-17",
    "time": "09:30:00Z",
    "duration": "P3D",
    "email": "someone@example.com",
    "hostname": "example.com",
    "uri": "https://example.com/",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uuid": "3f2b8c1e-5a47-4d09-9b6e-7c1d2e8f4a60",
}
_TERSE_DEPTH = 6
"""From here down only what is required is written, which ends a recursive schema."""
_DEEPEST = 40


class Unsatisfiable(ValueError):
    """No value fits the schema."""


def subschemas(schema: object) -> Iterator[Schema]:
    """The schema and every schema inside it. References are not followed."""
    if isinstance(schema, list):
        for item in schema:
            yield from subschemas(item)
    elif isinstance(schema, dict):
        yield schema
        for keyword in ("properties", "$defs", "definitions"):
            if isinstance(schema.get(keyword), dict):
                yield from subschemas(list(schema[keyword].values()))
        for keyword in ("items", "prefixItems", "anyOf", "oneOf", "allOf", "additionalProperties"):
            yield from subschemas(schema.get(keyword))


def field_names(schema: Schema) -> set[str]:
    return {name for part in subschemas(schema) for name in part.get("properties", ())}


def types_of(schema: Schema) -> list[str]:
    declared = schema.get("type") or ("object" if "properties" in schema else "array" if "items" in schema else [])
    return [declared] if isinstance(declared, str) else declared


def resolve(root: Schema, reference: str) -> Any:
    target: Any = root if reference.startswith("#") else None
    for step in unquote(reference).split("/")[1:]:
        if isinstance(target, list):
            target = {str(position): item for position, item in enumerate(target)}
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    if not any(target is part for part in subschemas(root)):
        raise Unsatisfiable(f"the reference {reference!r} leads to no schema in this document")
    return target


class Writer:
    """Writes one value. Unless `strict`, a value that the prompt names for a field wins over the schema."""

    def __init__(self, root: Schema, cues: Cues, state: int, *, strict: bool = True) -> None:
        self._root = root
        self._cues = cues
        self._state = state
        self._strict = strict
        self._targets: dict[str, Schema] = {}
        # Every node costs a token, so what lies past this is cut off by the output limit and never seen.
        self._budget = 2 * OUTPUT_LIMIT

    def write(self) -> Any:
        value = self._value({"type": "object", **self._root}, "", 0)
        if not self._strict and isinstance(value, dict):
            known = field_names(self._root)
            value |= {name: given[0] for name, given in self._cues.named.items() if given and name not in known}
        return value

    def _value(self, schema: Any, name: str, depth: int) -> Any:
        self._budget -= 1
        if self._budget < 0:
            return None
        if schema is False or depth > _DEEPEST:
            raise Unsatisfiable(f"nothing can be written for {name!r}")
        schema = schema if isinstance(schema, dict) else {}
        if alternatives := self._alternatives(schema, depth):
            for alternative in alternatives[:-1]:
                with suppress(Unsatisfiable):
                    return self._value(alternative, name, depth + 1)
            return self._value(alternatives[-1], name, depth + 1)
        if given := self._cues.named.get(name):
            value = given.pop(0)
            if not self._strict or _fits(value, schema):
                return value
        if "const" in schema or "enum" in schema:
            return self._listed(schema, name)
        return self._typed(schema, name, depth)

    def _alternatives(self, schema: Schema, depth: int) -> list[Any]:
        """Simpler schemas, any of which will do; none if this one is simple already."""
        if reference := schema.get("$ref"):
            if reference not in self._targets:
                self._targets[reference] = resolve(self._root, reference)
            return [_merged(_without(schema, "$ref"), self._targets[reference])]
        if "allOf" in schema:
            return [_merged(_without(schema, "allOf"), *schema["allOf"])]
        keyword = "anyOf" if "anyOf" in schema else "oneOf"
        options = [_merged(_without(schema, keyword), option) for option in schema.get(keyword, ())]
        if not options and len(types_of(schema)) > 1:
            options = [{**schema, "type": kind} for kind in types_of(schema)]
        return sorted(options, key=lambda option: (types_of(option or {}) == ["null"]) != (depth >= _TERSE_DEPTH))

    def _listed(self, schema: Schema, name: str) -> Any:
        options = [value for value in schema.get("enum", [schema.get("const")]) if _fits(value, schema)]
        if not options:
            raise Unsatisfiable(f"no listed value of {name!r} meets its other constraints")
        return next((value for value in options if str(value).lower() in self._cues.text), options[0])

    def _typed(self, schema: Schema, name: str, depth: int) -> Any:
        match types_of(schema):
            case ["object"]:
                return self._object(schema, depth)
            case ["array"]:
                return self._array(schema, name, depth)
            case ["integer"] | ["number"]:
                return self._number(schema, name)
            case ["boolean"]:
                return True
            case ["null"]:
                return None
        return self._string(schema, name)

    def _object(self, schema: Schema, depth: int) -> dict[str, Any]:
        properties, required = schema.get("properties", {}), schema.get("required", [])
        if schema.get("additionalProperties") is False and set(required) - set(properties):
            raise Unsatisfiable("a required property is not among those allowed")
        wanted = {*required, *self._cues.named}
        names = [name for name in properties if name in wanted or (not required and depth < _TERSE_DEPTH)]
        return {name: self._value(properties.get(name), name, depth + 1) for name in dict.fromkeys(names + required)}

    def _array(self, schema: Schema, name: str, depth: int) -> list[Any]:
        least, most = schema.get("minItems", 0), schema.get("maxItems", math.inf)
        if least > most:
            raise Unsatisfiable(f"minItems of {name!r} is above its maxItems")
        leading = schema.get("prefixItems", [])
        wished = 0 if depth >= _TERSE_DEPTH else len(leading) or max(1, len(self._cues.strings))
        items: list[Any] = []
        while len(items) < min(max(least, wished), most) and self._budget > 0:
            item = leading[len(items)] if len(items) < len(leading) else schema.get("items")
            try:
                items.append(self._value(item, name, depth + 1))
            except Unsatisfiable:
                if len(items) < least:
                    raise
                break
        return items

    def _number(self, schema: Schema, name: str) -> float:
        offered = self._cues.numbers[:1]
        del self._cues.numbers[:1]
        step = schema.get("multipleOf", 1)
        edges = [schema[key] for key in ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum") if key in schema]
        candidates = [*offered, 1 + self._draw() % 9, step]
        with suppress(OverflowError, ValueError):
            candidates += [(int(edge // step) + shift) * step for edge in edges for shift in (0, 1, -1, 2, -2)]
            candidates += [*edges, sum(edges) / max(1, len(edges))]
        for candidate in candidates:
            if _fits(candidate, schema):
                return candidate
        raise Unsatisfiable(f"no number lies within the bounds of {name!r}")

    def _string(self, schema: Schema, name: str) -> str:
        least, most = int(schema.get("minLength", 0)), schema.get("maxLength")
        if most is not None and least > most:
            raise Unsatisfiable(f"minLength of {name!r} is above its maxLength")
        text = patterns.example(schema["pattern"], least) if "pattern" in schema else None
        text = _FORMATS.get(schema.get("format", "")) if text is None else text
        if text is None:
            text = self._cues.strings.pop(0) if self._cues.strings else words.STORY[self._draw() % len(words.STORY)]
            text = text.ljust(min(least, 4 * OUTPUT_LIMIT), "x")[: None if most is None else int(most)]
        self._budget -= len(text) // 8
        return text

    def _draw(self) -> int:
        return (self._state >> 8) + 37 * self._budget


def _without(schema: Schema, keyword: str) -> Schema:
    return {key: value for key, value in schema.items() if key != keyword}


def _merged(*schemas: Any) -> Any:
    if any(schema is False for schema in schemas):
        return False
    merged: Schema = {}
    for schema in schemas:
        if isinstance(schema, dict):
            both = {"properties": merged.get("properties", {}) | schema.get("properties", {})}
            both["required"] = merged.get("required", []) + schema.get("required", [])
            merged |= schema | {keyword: value for keyword, value in both.items() if value}
    return merged


def _fits(value: Any, schema: Schema) -> bool:
    """Whether a ready-made value meets the keywords that apply to it directly."""
    kinds = types_of(schema)
    if kinds and not any(type(value) in _TYPES[kind] for kind in kinds):
        return False
    if value not in schema.get("enum", [value]) or value != schema.get("const", value):
        return False
    if isinstance(value, str):
        unchecked = ("pattern" in schema or "format" in schema) and not ("enum" in schema or "const" in schema)
        return not unchecked and bool(schema.get("minLength", 0) <= len(value) <= schema.get("maxLength", math.inf))
    if type(value) in _TYPES["number"]:
        return bool(
            schema.get("minimum", -math.inf) <= value <= schema.get("maximum", math.inf)
            and schema.get("exclusiveMinimum", -math.inf) < value < schema.get("exclusiveMaximum", math.inf)
            and ("multipleOf" not in schema or abs(math.remainder(value, schema["multipleOf"])) < 1e-9)
        )
    return True
