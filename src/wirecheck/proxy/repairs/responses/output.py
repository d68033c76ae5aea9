"""Holds a finished response against what the request asked for. Nothing here can be repaired, only told."""

from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.repairer import Json
from wirecheck.proxy.repairs.responses.tools import offered_tools
from wirecheck.rules.asked import tool_choice
from wirecheck.wire.apis.responses.assembler import item_call, item_text
from wirecheck.wire.jsontext import as_dict, as_str, parse_json
from wirecheck.wire.schema import schema_errors


def check_call(item: Json, asked: Json, log: RepairLog) -> None:
    """Before the item is closed, since that is when agents run it. The problems never quote the output."""
    if (call := item_call(item)) is None or item.get("status") == "incomplete":
        return
    tools = [(space, tool) for space, tool in offered_tools(asked) if tool.get("name") == call.name]
    tool = next((tool for space, tool in tools if len(tools) == 1 or space == as_str(item.get("namespace"))), None)
    if not call.name:
        log.report("a call has no name")
    elif tool is None:
        if not any(asked.get(name) for name in ("previous_response_id", "conversation", "prompt")):
            log.report("the model called a tool that the request does not offer")
    elif call.type == "function" and call.parsed is None:
        log.report(f"the arguments of {call.name} are not a JSON object")
    elif call.type == "function" and (place := _first_miss(as_dict(tool.get("parameters")), call.parsed)):
        log.report(f"the arguments of {call.name} fail their schema at {place}")


def check_output(output: list[Json], asked: Json, log: RepairLog) -> None:
    calls = [call for item in output if (call := item_call(item))]
    choice, names = tool_choice(asked)
    acted = any(item.get("type") not in ("message", "reasoning") for item in output)
    if any(item_text(item, "refusal") for item in output):
        return
    if choice == "required" and not (any(call.name in names for call in calls) if names else acted):
        log.report(f"the model did not call {' or '.join(names) or 'a tool'}, as tool_choice demands")
    if calls and choice == "none":
        log.report('the model called a tool under tool_choice "none"')
    if len(calls) > 1 and asked.get("parallel_tool_calls") is False:
        log.report(f"the model made {len(calls)} calls where the request allows one")
    wanted = as_dict(as_dict(asked.get("text")).get("format"))
    if not acted and wanted.get("type") in ("json_object", "json_schema"):
        try:
            value = parse_json(next(filter(None, map(item_text, reversed(output))), ""))
        except ValueError:
            log.report("the output is not JSON, as text.format demands")
            return
        if place := _first_miss(wanted.get("schema", {"type": "object"}), value):
            log.report(f"the output fails its schema at {place}")


def _first_miss(schema: object, value: object) -> str:
    return next(iter(schema_errors(schema, value)), "").partition(": ")[0]
