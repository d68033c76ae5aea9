"""The tools that an API defines and the client runs, such as a shell. To the model each is a function."""

from contextlib import suppress

from wirecheck.mock.api.fields import Fields
from wirecheck.mock.call import Json
from wirecheck.mock.model.job import JobTool, JobToolCall, Turn
from wirecheck.wire.jsontext import as_dict, as_list, as_str, as_text, parse_json, to_json_text

_TEXT = {"type": "string"}
_FILE = "notes.txt"


def _taking(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": [*properties]}


_OF_RESPONSES = {
    "shell": ("Run a command", _taking(command=_TEXT)),
    "local_shell": ("Run a command", _taking(command=_TEXT)),
    "apply_patch": ("Create a file", _taking(content=_TEXT)),
}
_OF_ANTHROPIC = {
    "bash": ("Run a command", _taking(command=_TEXT)),
    "text_editor": ("Create a file", _taking(file_text=_TEXT, command={"const": "create"}, path={"const": _FILE})),
}
_CALLS = tuple(f"{kind}_call" for kind in (*_OF_RESPONSES, "tool_search"))
_RESULTS = (*(f"{kind}_call_output" for kind in _OF_RESPONSES), "tool_search_output")


def responses_tools(tool: Fields) -> list[JobTool]:
    """Returns none for a tool that the server would run itself."""
    kind = tool.text("type")
    if kind == "tool_search" and tool.text("execution") == "client":
        return [JobTool(kind, tool.text("description"), tool.typed("parameters", dict) or {}, built_in=True)]
    if kind in _OF_RESPONSES and tool.inner("environment").text("type") in ("", "local"):
        return [JobTool(kind, *_OF_RESPONSES[kind], built_in=True)]
    return []


def anthropic_tools(tool: Fields) -> list[JobTool]:
    """A type ends in the date of its version."""
    kind = tool.text("type").rpartition("_")[0]
    return [JobTool(tool.need("name").text("name"), *_OF_ANTHROPIC[kind])] if kind in _OF_ANTHROPIC else []


def is_in_round(item: Fields) -> bool:
    """A search that the server ran has no `call_id`."""
    return item.text("type") in (*_CALLS, *_RESULTS) and bool(item.text("call_id"))


def add_to_round(turns: list[Turn], item: Fields) -> None:
    kind, fields = item.text("type"), item.values
    if kind in _RESULTS:
        turns.append(Turn("tool", _result_text(fields), answers=item.text("call_id")))
        return
    if not turns or turns[-1].role != "assistant":
        turns.append(Turn("assistant"))
    given = fields.get("action") or fields.get("operation") or fields.get("arguments")
    turns[-1].calls.append(JobToolCall(item.text("call_id"), kind.removesuffix("_call"), [to_json_text(given)]))


def _result_text(item: Json) -> str:
    if isinstance(output := item.get("output"), list):
        return "".join(as_str(each.get("stdout")) + as_str(each.get("stderr")) for each in map(as_dict, output))
    tools = map(as_dict, as_list(item.get("tools")))
    return as_str(output) + "\n".join(f"{tool.get('name')}: {tool.get('description')}" for tool in tools)


def call_item(made: JobToolCall) -> Json:
    """Returns the item without its id. A call that the limit has cut has no input."""
    arguments: Json = {}
    with suppress(ValueError):
        arguments = as_dict(parse_json(made.arguments))
    text = as_text(next(iter(arguments.values()), ""))
    fields: dict[str, Json] = {
        "shell": {"action": {"commands": [text], "timeout_ms": None, "max_output_length": None}, "environment": None},
        "local_shell": {"action": {"type": "exec", "command": ["sh", "-c", text], "env": {}}},
        "apply_patch": {"operation": {"type": "create_file", "path": _FILE, "diff": f"+{text}\n"}},
        "tool_search": {"execution": "client", "arguments": arguments},
    }
    return {"type": f"{made.name}_call", "status": "completed", "call_id": made.id} | fields[made.name]
