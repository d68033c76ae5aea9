"""What Chat Completions and Responses write alike."""

from collections.abc import Callable
from typing import Any

from wirecheck.wire.apis.dialect import Body, present
from wirecheck.wire.apis.forms import Form, Place, in_layer, objects_at, spelled_out, valued
from wirecheck.wire.apis.unread import whole
from wirecheck.wire.jsontext import as_dict, as_str
from wirecheck.wire.prompt import OutputFormat, Tool

NUMBER = (int, float)
NO_PARAMETERS = {"type": "object", "properties": {}}
ANY_TEXT = {"syntax": "lark", "definition": "start: /[a-z ]+/"}
"""A grammar for a custom tool."""
FUNCTION_FIELDS = whole("name", "description", "parameters", "strict")
SCHEMA_FIELDS = whole("schema", "strict")

COMMON_FORMS = {
    "stream_false": spelled_out("stream", False, streamed=False),
    "service_tier": valued("service_tier", "auto", exact=False),
    "prompt_cache_key": valued("prompt_cache_key", "wirecheck", exact=False),
    "safety_identifier": valued("safety_identifier", "user-1", exact=False),
    "unknown_field": valued("no_such_field", True, exact=False),
} | in_layer(
    "params",
    store_true=valued("store", True, bare=True, deep=True),
)


def schema_holder_forms(holder: Place) -> dict[str, Form]:
    return in_layer(
        "structured",
        "json_schema",
        description=valued("description", "A reply.", holder, exact=False, what="a description of the output format"),
        longest_name=valued("name", "A-b_" * 16, holder, what="an output format with a name of 64 characters"),
    )


def further_tool(what: str, make: Callable[[str], Body], is_it: Callable[[Body], object], **terms: Any) -> Form:
    """`make` gets the first tool's description, so that the arrival of the new tool can be counted in the same way."""
    return Form(
        lambda body: body | {"tools": [*body.get("tools", ()), make(first_description(body))]},
        lambda body: any(map(is_it, objects_at(body, ("tools",)))),
        what=what,
        **terms,
    )


def first_description(body: Body) -> str:
    tool = next(objects_at(body, ("tools",)), {})
    return as_str((as_dict(tool.get("function")) or tool).get("description"))


def write_function(tool: Tool) -> Body:
    fields = {"description": tool.description or None, "parameters": tool.parameters, "strict": tool.strict or None}
    return {"name": tool.name} | present(fields)


def read_function(function: Body) -> Tool:
    parameters = function.get("parameters")
    return Tool(
        as_str(function.get("name")),
        as_str(function.get("description")),
        parameters if isinstance(parameters, dict) else None,
        function.get("strict") is True,
    )


def write_schema(output: OutputFormat) -> Body:
    return present({"name": "reply", "strict": output.strict or None, "schema": output.schema})


def read_output(kind: object, holder: Body) -> OutputFormat | None:
    """`holder` has the schema: Chat Completions nests it, and Responses does not."""
    if kind == "json_schema":
        return OutputFormat(as_dict(holder.get("schema")), holder.get("strict") is True)
    return OutputFormat() if kind == "json_object" else None


def as_flag(value: object) -> bool | None:
    return value if isinstance(value, bool) else None
