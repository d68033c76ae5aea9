"""Checks a value against a JSON Schema, without ever fetching a remote `$ref`."""

from functools import lru_cache
from typing import Any

from wirecheck.wire.jsontext import as_dict, as_list, parse_json, to_json_text
from wirecheck.wire.schemacost import runaway_references
from wirecheck.wire.text import counted

_MOST_ERRORS = 20
_MOST_BACKTRACKING = 50_000
_LENGTHS = {
    "MinItems": ("item", "at least"),
    "MaxItems": ("item", "at most"),
    "MinLength": ("character", "at least"),
    "MaxLength": ("character", "at most"),
}
_BOUNDS = {
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "string": ("minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
}


def schema_errors(schema: object, value: object) -> list[str]:
    """Each way in which `value` misses `schema`. Empty where the schema is at fault: see `schema_problem`."""
    if schema_problem(schema, value):
        return []
    validator = _validator(_encodable(schema))
    value = parse_json(_encodable(value))
    if validator.is_valid(value):
        return []
    errors = zip(range(_MOST_ERRORS), validator.iter_errors(value), strict=False)
    # A pattern that was given up on has not been missed.
    decided = (error for _, error in errors if "BacktrackLimit" not in type(error.kind).__name__)
    return [f"{_path(error.instance_path)}: {_in_words(error)}" for error in decided]


def schema_problem(schema: object, value: object = None) -> str | None:
    """Why a schema cannot be used, or cannot be used on this value."""
    text = _encodable(schema)
    if isinstance(validator := _validator(text), str):
        return validator
    return runaway_references(schema, value) if b'ef":' in text else None


def takes_no_arguments(schema: object) -> bool:
    """Whether `{}` is shown to fit. It is not where the schema is unknown or cannot be used."""
    return schema is not None and not schema_problem(schema, {}) and not schema_errors(schema, {})


def contradicts_itself(schema: object) -> bool:
    """Whether plainly no value fits. False does not prove that one does."""
    node = as_dict(schema)
    kind = node.get("type")
    if not isinstance(kind, str) or node.get("nullable") is True:
        return False
    if (listed := as_list(node.get("enum"))) and all(schema_errors({"type": kind}, value) for value in listed):
        return True
    if kind == "object":
        required = {name for name in as_list(node.get("required")) if isinstance(name, str)}
        return any(contradicts_itself(as_dict(node.get("properties")).get(name)) for name in required)
    if kind not in _BOUNDS:
        return False
    least, most = map(node.get, _BOUNDS[kind])
    return isinstance(least, int | float) and isinstance(most, int | float) and least > most


def _in_words(error: Any) -> str:
    """The validator's message starts with the whole value, and ends with what is wrong."""
    if length := _LENGTHS.get(type(error.kind).__name__):
        noun, bound = length
        return f"it has {counted(len(error.instance), noun)}, and must have {bound} {error.kind.limit:,}"
    message: str = error.message
    return message if len(message) <= 200 else f"{message[:60]}…{message[-139:]}"


def _encodable(value: object) -> bytes:
    """The validator refuses lone surrogates, so each becomes one other character."""
    return to_json_text(value).encode("utf-8", "replace")


@lru_cache(maxsize=256)
def _validator(schema_json: bytes) -> Any:
    import jsonschema_rs

    try:
        schema = parse_json(schema_json)
        if not isinstance(schema, dict | bool):
            return "a schema must be an object"
        if b'"nullable"' in schema_json:
            _allow_null(schema)
        patterns = jsonschema_rs.FancyRegexOptions(backtrack_limit=_MOST_BACKTRACKING)
        return jsonschema_rs.validator_for(schema, offline=True, validate_formats=False, pattern_options=patterns)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return str(error).partition("\n")[0]


def _allow_null(schema: object) -> None:
    """OpenAPI's `nullable` is not JSON Schema, but applications send it and servers obey it."""
    for inner in schema if isinstance(schema, list) else as_dict(schema).values():
        _allow_null(inner)
    if isinstance(schema, dict) and schema.get("nullable") is True:
        if isinstance(schema.get("type"), str) and schema["type"] != "null":
            schema["type"] = [schema["type"], "null"]
        if isinstance(schema.get("enum"), list):
            schema["enum"].append(None)


def _path(steps: list[str | int]) -> str:
    return "$" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
