"""What Chat Completions and Responses write alike."""

from wirecheck.wire.apis.dialect import Body, present
from wirecheck.wire.jsontext import as_dict, as_str
from wirecheck.wire.prompt import OutputFormat, Tool

NUMBER = (int, float)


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
