"""How the JSON Schema that arrived differs from the one that was sent. Other spellings of one schema are equal."""

from collections.abc import Iterator, Mapping
from typing import Any

from wirecheck.gateway.differences import Disparity, Kind, kind_of, same
from wirecheck.wire.jsontext import as_dict, as_list, as_str, to_json_text
from wirecheck.wire.schemawords import Schema

_SUBSCHEMAS = ("items", "additionalProperties", "not")
_LISTS_OF_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SETS = ("type", "required", "enum")
_IDLE = {"properties": {}, "required": [], "additionalProperties": True, "items": {}, "description": ""}
_MINOR = ("$schema", "title", "encrypted", "strict")
_NULL = {"type": "null"}
_DEEPEST = 32


def schema_differences(
    subject: str, sent: Mapping[str, Any] | None, arrived: Mapping[str, Any] | None
) -> Iterator[Disparity]:
    """No schema, as of a tool without parameters, is that of an object."""
    roots = {"type": "object", **(sent or {})}, {"type": "object", **(arrived or {})}
    compared: set[tuple[int, int]] = set()

    def differences(one: Schema, other: Schema) -> Iterator[Disparity]:
        # A schema may refer to itself.
        if (id(one), id(other)) in compared:
            return
        compared.add((id(one), id(other)))
        old, new = _plain(one, roots[0]), _plain(other, roots[1])
        # A model writes the properties in their order, so a reason that follows the answer is no reason.
        orders = [[*as_dict(each.get("properties"))] for each in (old, new)]
        if orders[0] != orders[1] and set(orders[0]) == set(orders[1]):
            yield Disparity(subject, Kind.MOVED, "the order of properties", orders[0], orders[1])
        # A reference that leads nowhere hides every keyword behind it.
        for keyword in ["$ref"] if "$ref" in new and "$ref" not in old else old | new:
            before, after = old.get(keyword), new.get(keyword)
            if (below := _paired(keyword, before, after)) is not None:
                for pair in below:
                    yield from differences(*pair)
            elif not same(before, after):
                kind, name = kind_of(before, after), "const" if keyword == "enum" and "const" in one else keyword
                # What narrows a schema in place of a lost keyword is part of that loss.
                is_added = kind is Kind.INVENTED and keyword != "$ref"
                if not is_added or old.keys() <= new.keys():
                    is_minor = keyword in _MINOR or is_added
                    yield Disparity(subject, Kind.CHANGED, name, one, other, is_minor)

    return differences(*roots)


def _paired(keyword: str, before: Any, after: Any) -> list[tuple[Schema, Schema]] | None:
    """The schemas below a keyword on both sides. None where it has none, or they do not correspond."""
    pairs = None
    if keyword in _SUBSCHEMAS:
        pairs = [(before, after)]
    elif keyword == "properties" and as_dict(before).keys() == as_dict(after).keys():
        pairs = [(value, after[name]) for name, value in as_dict(before).items()]
    elif keyword in _LISTS_OF_SCHEMAS and len(as_list(before)) == len(as_list(after)):
        pairs = list(zip(as_list(before), as_list(after), strict=True))
    return pairs if pairs and all(isinstance(each, dict) for pair in pairs for each in pair) else None


def _plain(node: Schema, root: Schema) -> Schema:
    """One spelling of a node: with references followed, and without keywords that say nothing."""
    plain = _followed(node, root)
    if "const" in plain:
        plain["enum"] = [plain.pop("const")]
    branches = as_list(plain.get("anyOf"))
    if branches and "type" not in plain and all(as_dict(each).keys() == {"type"} for each in branches):
        plain["type"] = [each["type"] for each in plain.pop("anyOf")]
    elif len(branches) == 2 and "type" not in plain and _NULL in branches:
        other = _followed(as_dict(branches[branches[0] == _NULL]), root)
        if isinstance(other.get("type"), str) and not other.keys() & {"enum", "const"}:
            del plain["anyOf"]
            plain = other | plain | {"type": [other["type"], "null"]}
    for keyword in _SETS:
        if keyword in plain:
            values = plain[keyword]
            plain[keyword] = sorted(values if isinstance(values, list) else [values], key=to_json_text)
    return {
        keyword: value
        for keyword, value in plain.items()
        if keyword not in ("$defs", "definitions") and not (keyword in _IDLE and same(value, _IDLE[keyword]))
    }


def _followed(node: Schema, root: Schema) -> Schema:
    """A copy with what its `$ref`, or its lone `allOf`, stands for."""
    whole = dict(node)
    for _ in range(_DEEPEST):
        if (target := _referred(as_str(whole.get("$ref")), root)) is not None:
            del whole["$ref"]
        elif len(as_list(whole.get("allOf"))) == 1:
            target = as_dict(whole.pop("allOf")[0])
        else:
            break
        whole = target | whole
    return whole


def _referred(reference: str, root: Schema) -> Schema | None:
    if not reference.startswith("#"):
        return None
    node: Any = root
    for step in reference.split("/")[1:]:
        node = as_dict(node).get(step)
    return node if isinstance(node, dict) else None
