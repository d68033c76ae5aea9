"""Prompts and answers in the words of Chat Completions."""

from collections.abc import Iterator
from types import MappingProxyType

from wirecheck.wire.answer import Answer, Candidate, Finish
from wirecheck.wire.apis.chat.choice import Choice
from wirecheck.wire.apis.chat.forms import FORMS
from wirecheck.wire.apis.dialect import Body, Dialect, present
from wirecheck.wire.apis.openai_parts import (
    FUNCTION_FIELDS,
    NUMBER,
    SCHEMA_FIELDS,
    as_flag,
    read_function,
    read_output,
    write_function,
    write_schema,
)
from wirecheck.wire.apis.tool_kinds import tool_forms
from wirecheck.wire.apis.unread import ByKind, Fields, whole
from wirecheck.wire.jsontext import as_dict, as_list, as_str, as_text
from wirecheck.wire.prompt import Content, Media, Message, OutputFormat, Prompt
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.toolcalls import ToolCall, is_custom_call, tool_call

_STANDARD = ("role", "content", "name", "tool_calls", "refusal", "annotations", "audio", "function_call")
_STANDARD_IN_CALL = ("id", "type", "function", "custom", "index")
_IN_EACH_CALL = "tool_calls"
"""The key in `Message.vendor` of the fields that belong in each call, such as a thought signature."""
_FINISHES = {
    "length": Finish.LIMIT,
    "tool_calls": Finish.CALLS,
    "function_call": Finish.CALLS,
    "content_filter": Finish.INCOMPLETE,
}
_PARTS = ByKind(
    {
        "text": whole("text"),
        "image_url": {"image_url": whole("url")},
        "input_audio": {"input_audio": whole("data")},
        "file": {"file": whole("file_data")},
    }
)
_CALL: Fields = {"id": None, "function": whole("name", "arguments")}
_CALLS = ByKind({"function": _CALL, "": _CALL, "custom": {"id": None, "custom": whole("name", "input")}})
_TURN: Fields = {"content": _PARTS, "name": None, "tool_calls": _CALLS}
_MESSAGES = {
    **dict.fromkeys(("system", "developer", "user", "assistant"), _TURN),
    "tool": {"content": _PARTS, "tool_call_id": None},
}
_READS: Fields = {
    **whole("stop", "reasoning_effort", "parallel_tool_calls"),
    "messages": ByKind(_MESSAGES, "role"),
    "response_format": ByKind({"text": {}, "json_object": {}, "json_schema": {"json_schema": SCHEMA_FIELDS}}),
    "tools": ByKind({"function": {"function": FUNCTION_FIELDS}}),
    "tool_choice": ByKind({"function": {"function": whole("name")}}),
    "functions": FUNCTION_FIELDS,
    "function_call": whole("name"),
}


class ChatDialect(Dialect):
    api = Api.CHAT
    title = "Chat Completions"
    path = "/chat/completions"
    limit_fields = ("max_tokens", "max_completion_tokens")
    least_limit = 1
    usage_forms = ("include_usage",)
    same_names = (
        dict.fromkeys(("temperature", "top_p", "presence_penalty", "frequency_penalty"), NUMBER)
        | dict.fromkeys(("seed", "n", "top_logprobs"), int)
        | {"logprobs": bool, "logit_bias": dict, "user": str, "store": bool}
    )
    lacks = frozenset({"instructions", "previous_id"})
    reads = _READS
    forms = MappingProxyType({**FORMS, **tool_forms(api)})

    def answer(self, reading: Reading) -> Answer:
        if (reply := reading.chat) is None:
            return Answer()
        candidates = [_candidate(choice) for choice in reply.choices]
        first = next(iter(candidates), Candidate())
        pieces = (
            [delta for _, _, delta in reading.deltas.get(first.index, ())] if reading.streamed else [_message(reading)]
        )
        turn = Message("assistant", first.text or None, calls=tuple(first.calls), vendor=_vendor_fields(pieces))
        return Answer(reply.id, reply.model, candidates, turn, frozenset(_reply_forms(pieces, reading.streamed)))

    def is_own(self, reading: Reading) -> bool:
        return reading.streamed or "choices" in as_dict(reading.json)

    def _write(self, prompt: Prompt) -> Body:
        forced = prompt.forced_tool and {"type": "function", "function": {"name": prompt.forced_tool}}
        return {
            "messages": [_write_message(message) for message in prompt.messages],
            "stop": list(prompt.stop) if isinstance(prompt.stop, tuple) else prompt.stop,
            "reasoning_effort": prompt.effort,
            "response_format": prompt.output and _write_output(prompt.output),
            "tools": [{"type": "function", "function": write_function(tool)} for tool in prompt.tools] or None,
            "tool_choice": forced or prompt.tool_choice,
            "parallel_tool_calls": prompt.parallel_calls,
        }

    def _read(self, body: Body) -> Prompt:
        stop, output = body.get("stop"), as_dict(body.get("response_format"))
        choice = body.get("tool_choice") or body.get("function_call")
        functions = [*(as_dict(tool).get("function") for tool in as_list(body.get("tools")))]
        return Prompt(
            tuple(_read_message(as_dict(message)) for message in as_list(body.get("messages"))),
            stop=as_str(stop) or tuple(map(as_str, as_list(stop))) or None,
            effort=as_str(body.get("reasoning_effort")) or None,
            output=read_output(output.get("type"), as_dict(output.get("json_schema"))),
            tools=tuple(
                read_function(each) for each in map(as_dict, functions + as_list(body.get("functions"))) if each
            ),
            tool_choice=as_str(choice if choice != "auto" else body.get("tool_choice")) or None,
            forced_tool=as_str(as_dict(as_dict(choice).get("function") or choice).get("name")) or None,
            parallel_calls=as_flag(body.get("parallel_tool_calls")),
        )


def _write_output(output: OutputFormat) -> Body:
    if output.schema is None:
        return {"type": "json_object"}
    return {"type": "json_schema", "json_schema": write_schema(output)}


def _write_message(message: Message) -> Body:
    content = [*map(_write_part, message.content)] if isinstance(message.content, tuple) else message.content
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        | message.vendor.get(_IN_EACH_CALL, {})
        for call in message.calls
    ]
    optional = {"name": message.name or None, "tool_call_id": message.call_id or None, "tool_calls": calls or None}
    return {"role": message.role, "content": content} | present({**message.vendor, **optional})


def _write_part(part: str | Media) -> Body:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    kind, inner = {
        "image": ("image_url", {"url": part.data, "detail": "low"}),
        "audio": ("input_audio", {"data": part.data, "format": "wav"}),
        "file": ("file", {"filename": "note.pdf", "file_data": part.data}),
    }[part.kind]
    return {"type": kind, kind: inner}


def _read_message(message: Body) -> Message:
    role = as_str(message.get("role"))
    return Message(
        role,
        _read_content(message.get("content")),
        "" if role in ("tool", "function") else as_str(message.get("name")),
        tuple(_read_call(as_dict(call)) for call in as_list(message.get("tool_calls"))),
        as_text(message.get("tool_call_id")),
        _vendor_fields([message]) if role == "assistant" else {},
    )


def _read_call(call: Body) -> ToolCall:
    kind, payload = ("custom", "input") if is_custom_call(call) else ("function", "arguments")
    inner = as_dict(call.get(kind))
    return tool_call(as_text(call.get("id")), as_str(inner.get("name")), as_text(inner.get(payload)), kind)


def _read_content(content: object) -> Content:
    if not isinstance(content, list):
        return content if isinstance(content, str) else None
    parts: list[str | Media] = []
    for part in map(as_dict, content):
        kind = as_str(part.get("type"))
        inner = as_dict(part.get(kind))
        match kind:
            case "text":
                parts.append(as_str(part.get("text")))
            case "image_url":
                parts.append(Media("image", as_str(inner.get("url"))))
            case "input_audio":
                parts.append(Media("audio", as_str(inner.get("data"))))
            case "file":
                parts.append(Media("file", as_str(inner.get("file_data"))))
    return tuple(parts)


def _message(reading: Reading) -> Body:
    return as_dict(as_dict(next(iter(as_list(as_dict(reading.json).get("choices"))), None)).get("message"))


def _candidate(choice: Choice) -> Candidate:
    label = choice.finish_reason or ""
    calls = choice.tool_calls or ([choice.function_call] if choice.function_call else [])
    finish = _FINISHES.get(label, Finish.STOP) if label else None
    return Candidate(choice.index, choice.text, choice.reasoning, choice.refusal, calls, choice.logprobs, finish, label)


def _vendor_fields(pieces: list[Body]) -> Body:
    """The vendor's fields of a message, or of the deltas that add up to one."""
    vendor: Body = {}
    for piece in pieces:
        for name, value in piece.items():
            if value and name not in _STANDARD:
                joins = isinstance(value, str | list) and type(vendor.get(name)) is type(value)
                vendor[name] = vendor[name] + value if joins else value
        for call in map(as_dict, as_list(piece.get("tool_calls"))):
            if own := {name: value for name, value in call.items() if value and name not in _STANDARD_IN_CALL}:
                vendor.setdefault(_IN_EACH_CALL, own)
    return vendor


def _reply_forms(pieces: list[Body], streamed: bool) -> Iterator[str]:
    for piece in pieces:
        # Clients skip a null in a delta, but a message goes into the history as it is.
        if piece.get("tool_calls", 0) in ([[]] if streamed else [[], None]):
            yield "empty_calls"
        if any(as_dict(piece.get("function_call")).values()):
            yield "legacy_functions"
        functions = (as_dict(as_dict(call).get("function")) for call in as_list(piece.get("tool_calls")))
        if any(isinstance(function.get("arguments"), dict) for function in functions):
            yield "parsed_arguments"
