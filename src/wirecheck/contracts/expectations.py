"""Holds a reply against the expectations of a custom row."""

from collections.abc import Iterator
from typing import Any

from wirecheck.contracts.format import Expectations
from wirecheck.contracts.jsonpath import MISSING, values_at
from wirecheck.experiment.calls import Reply
from wirecheck.wire.apis.chat.choice import Choice
from wirecheck.wire.jsontext import as_dict, parse_json, to_json_text
from wirecheck.wire.schema import schema_errors
from wirecheck.wire.text import one_line, quoted


def unmet(expect: Expectations, reply: Reply) -> Iterator[str]:
    """Each expectation that the reply misses, other than its status."""
    for name, wanted in expect.headers.items():
        found = reply.headers.get(name.lower())
        if (found is None) != (wanted is False):
            yield f"the header {name} is {'absent' if found is None else 'present'}"
        elif found is not None and isinstance(wanted, str) and wanted.lower() not in found.lower():
            yield f"the header {name} is {quoted(found)}, without {quoted(wanted)}"
    body = _whole_body(reply)
    for path, value in expect.values.items():
        for found in values_at(path, body):
            if found is MISSING or schema_errors({"const": value}, found):
                yield f"{path} is {_shown(found)}, not {_shown(value)}"
    for path, schema in expect.schemas.items():
        for found in values_at(path, body):
            yield from [f"{path} is absent"] if found is MISSING else _misfits(path, schema, found)
    if expect.content_schema is not None:
        yield from _text_misfits("the content", expect.content_schema, reply.text, reply)
    yield from _unmet_by_calls(expect, reply)


def _unmet_by_calls(expect: Expectations, reply: Reply) -> Iterator[str]:
    named = expect.tool if isinstance(expect.tool, str) else None
    calls = [call for call in reply.calls if named in (None, call.name)]
    if expect.tool is False and calls:
        yield f"the tool {quoted(calls[0].name)} was called"
    elif (expect.tool or expect.arguments_schema is not None) and not calls:
        yield f"{quoted(reply.calls[0].name)} was called, not {named}" if reply.calls else "no tool was called"
    elif expect.arguments_schema is not None:
        for call in calls:
            yield from _text_misfits(f"the input to {call.name}", expect.arguments_schema, call.arguments, reply)


def _text_misfits(what: str, schema: dict[str, Any], text: str, reply: Reply) -> list[str]:
    try:
        return _misfits(what, schema, parse_json(text))
    except ValueError:
        return [f"{what} is not JSON{', and was cut at the token limit' if reply.hit_limit else ''}: {quoted(text)}"]


def _misfits(what: str, schema: dict[str, Any], value: object) -> list[str]:
    return [f"{what} misses its schema at {one_line(error, 240)}" for error in schema_errors(schema, value)[:1]]


def _shown(value: object) -> str:
    return "absent" if value is MISSING else one_line(to_json_text(value), 60)


def _whole_body(reply: Reply) -> Any:
    """A stream as the body that it stands for, so that one path serves both modes."""
    reading = reply.reading
    if not reading.streamed:
        return reading.json
    chunks = [as_dict(chunk) for _, chunk in reading.chunks]
    if message := reading.anthropic:
        start = next((as_dict(chunk.get("message")) for chunk in chunks if "message" in chunk), {})
        ending = {"stop_reason": message.stop_reason, "stop_sequence": message.stop_sequence}
        return start | ending | {"content": message.content, "usage": message.usage and message.usage.raw}
    if reading.chat is None:
        return next((chunk["response"] for chunk in reversed(chunks) if "response" in chunk), None)
    envelope = {key: value for chunk in chunks for key, value in chunk.items() if value not in (None, "")}
    return envelope | {"choices": [_choice(choice) for choice in reading.chat.choices]}


def _choice(choice: Choice) -> dict[str, Any]:
    calls = [
        {"id": call.id, "type": call.type, "function": {"name": call.name, "arguments": call.arguments}}
        for call in choice.tool_calls
    ]
    message = {"role": choice.role, "content": choice.text or (None if calls else ""), "refusal": choice.refusal}
    return {
        "index": choice.index,
        "message": message | ({"tool_calls": calls} if calls else {}),
        "logprobs": {"content": choice.logprobs} if choice.logprobs else None,
        "finish_reason": choice.finish_reason,
    }
