"""Where a JSON Schema uses each of its keywords."""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from wirecheck.wire.jsontext import as_dict, as_list

Schema = dict[str, Any]

_MANY, _LARGE, _HUGE = 20, 2_000, 2**32
_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
_COUNTS = {"minItems", "maxItems"}
_KEYWORDS: dict[str, Callable[[Schema], object]] = {
    "enum": lambda node: "enum" in node or "const" in node,
    "number_enum": lambda node: any(type(value) in (int, float) for value in as_list(node.get("enum"))),
    "nested": lambda node: "properties" in node,
    "any_of": lambda node: "anyOf" in node or "oneOf" in node,
    "ref": lambda node: "$ref" in node,
    "type_arrays": lambda node: isinstance(node.get("type"), list),
    "pattern": lambda node: "pattern" in node,
    "bounds": lambda node: _BOUNDS & node.keys(),
    "item_counts": lambda node: _COUNTS & node.keys(),
    "additional_properties": lambda node: "additionalProperties" in node,
    "schema_uri": lambda node: "$schema" in node,
    "annotations": lambda node: {"title", "default", "format"} & node.keys(),
}


def object_of(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def has_keyword(schema: object, keyword: str) -> bool:
    return any(map(_KEYWORDS[keyword], nodes(schema)))


def without_keyword(schema: Mapping[str, Any], keyword: str) -> Schema:
    """Each property that uses the keyword becomes any string."""
    found = {
        holder: {name: {"type": "string"} if has_keyword(node, keyword) else node for name, node in named.items()}
        for holder in ("properties", "$defs", "definitions")
        if (named := as_dict(schema.get(holder)))
    }
    return {**schema, **found}


def nodes(schema: object) -> Iterator[Schema]:
    if isinstance(schema, dict):
        yield schema
        below = [child for key in ("properties", "$defs", "definitions") for child in as_dict(schema.get(key)).values()]
        below += [child for key in ("anyOf", "oneOf", "allOf", "prefixItems") for child in as_list(schema.get(key))]
        for child in (*below, schema.get("items"), schema.get("additionalProperties")):
            yield from nodes(child)


def has_value_like(node: Schema, keyword: str, example: object) -> bool:
    return keyword in node and kind_of_value(keyword, node[keyword]) == kind_of_value(keyword, example)


def kind_of_value(keyword: str, value: object) -> str:
    """Returns one word for the values that a server is likely to treat alike. It is empty for ordinary ones."""
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if value in ("", [], {}):
        return "empty"
    if isinstance(value, int | float):
        return _kind_of_number(value)
    if isinstance(value, list):
        return _kind_of_list(keyword, value)
    if isinstance(value, str) and keyword == "pattern":
        return "lookahead" if "(?=" in value or "(?!" in value else "" if value.startswith("^") else "unanchored"
    if isinstance(value, str) and keyword == "$schema":
        return "draft_07" if "draft-07" in value else ""
    if isinstance(value, str) and keyword == "$ref":
        return "" if value.startswith("#/$defs/") else "path" if value.startswith("#/properties/") else "other"
    return value if isinstance(value, str) and keyword in ("type", "format") else ""


def _kind_of_number(value: float) -> str:
    if abs(value) > _HUGE:
        return "huge"
    if value <= 0:
        return "negative" if value else "zero"
    if value > _LARGE:
        return "large"
    return "fraction" if isinstance(value, float) and not value.is_integer() else ""


def _kind_of_list(keyword: str, items: list[object]) -> str:
    if keyword == "type":
        return "nullable" if "null" in items else "union"
    if keyword != "enum":
        return ""
    if len(items) > _MANY:
        return "large"
    if None in items or "" in items:
        return "with_null" if None in items else "with_empty"
    kinds = {type(item).__name__ for item in items}
    return "mixed" if len(kinds) > 1 else kinds.pop().removeprefix("str")
