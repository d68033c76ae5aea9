"""Where a JSON Schema uses each of its keywords."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from wirecheck.wire.jsontext import as_dict, as_list

Schema = dict[str, Any]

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
