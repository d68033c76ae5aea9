"""Checks a tool call before the tool runs."""

from collections.abc import Iterable, Mapping
from typing import Any

from wirecheck.library.sdk import Model, plain
from wirecheck.wire.jsontext import as_dict, as_str, as_text, parse_json
from wirecheck.wire.schema import schema_errors, schema_problem
from wirecheck.wire.toolcalls import ToolCall, declared_functions


class InvalidToolCall(Exception):
    """The model's call cannot be run. The message is fit to go back to the model as the tool's result."""

    def __init__(self, problems: list[str]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return "; ".join(self.problems)


def validate_arguments(arguments: str | Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments, parsed, if they match the JSON Schema; else raises InvalidToolCall.

    Raises ValueError for a schema that cannot be used, such as one with a remote `$ref`, which is never fetched.
    """
    try:
        parsed = parse_json((arguments.strip() or "{}") if isinstance(arguments, str) else as_text(dict(arguments)))
    except ValueError as error:
        raise InvalidToolCall([f"the arguments are not JSON: {error}"]) from None
    if not isinstance(parsed, dict):
        raise InvalidToolCall(["the arguments are not a JSON object"])
    if problem := schema_problem(dict(schema), parsed):
        raise ValueError(f"the schema cannot be used: {problem}")
    if problems := schema_errors(dict(schema), parsed):
        raise InvalidToolCall(problems)
    return parsed


def validate_tool_call(
    call: ToolCall | Mapping[str, Any] | Model, tools: Iterable[Mapping[str, Any]]
) -> dict[str, Any]:
    """As `validate_arguments`, with the schema of the tool that the call names. `tools` is as in the request."""
    if isinstance(call, ToolCall):
        name, arguments = call.name, call.arguments
        if call.parsed is None and not arguments.strip():
            raise InvalidToolCall(["the call was cut before its arguments"])
    else:
        fields = plain(call)
        function = as_dict(fields.get("function")) or fields
        name, arguments = as_str(function.get("name")), as_text(function.get("arguments", function.get("input")))
    functions = declared_functions([dict(tool) for tool in tools])
    if name not in functions:
        raise InvalidToolCall([f"there is no tool {name!r}; the tools are {', '.join(functions) or 'none'}"])
    return validate_arguments(arguments, functions[name].get("parameters") or {})
