"""Prompts and answers in the words of the Responses API."""

from collections.abc import Iterator
from dataclasses import replace
from types import MappingProxyType

from wirecheck.wire.answer import Answer, Candidate, Finish
from wirecheck.wire.apis.dialect import Body, Dialect, Inexpressible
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
from wirecheck.wire.apis.responses.assembler import ResponsesReply, item_call
from wirecheck.wire.apis.responses.forms import FORMS
from wirecheck.wire.apis.tool_kinds import built_in_call, tool_forms
from wirecheck.wire.apis.unread import ByKind, Fields, whole
from wirecheck.wire.jsontext import as_dict, as_list, as_str, as_text
from wirecheck.wire.prompt import Content, Media, Message, OutputFormat, Prompt
from wirecheck.wire.reading import Api, Reading

_LOGPROBS = "message.output_text.logprobs"
_PARTS = ByKind(
    {
        "input_text": whole("text"),
        "output_text": whole("text"),
        "input_image": whole("image_url"),
        "input_file": whole("file_data"),
    }
)
_MESSAGE: Fields = {"role": None, "content": _PARTS}
_RESULT: Fields = {"call_id": None, "output": _PARTS}
_ITEMS = {
    "": _MESSAGE,
    "message": _MESSAGE,
    "function_call": whole("call_id", "name", "arguments"),
    "custom_tool_call": whole("call_id", "name", "input"),
    "function_call_output": _RESULT,
    "custom_tool_call_output": _RESULT,
}
_READS: Fields = {
    **whole("previous_response_id", "parallel_tool_calls"),
    "input": ByKind(_ITEMS),
    "reasoning": whole("effort"),
    "text": {"format": ByKind({"text": {}, "json_object": {}, "json_schema": SCHEMA_FIELDS})},
    "tools": ByKind({"function": FUNCTION_FIELDS}),
    "tool_choice": ByKind({"function": whole("name")}),
}


class ResponsesDialect(Dialect):
    api = Api.RESPONSES
    title = "the Responses API"
    path = "/responses"
    limit_fields = ("max_output_tokens",)
    least_limit = 16
    same_names = dict.fromkeys(("temperature", "top_p"), NUMBER) | {
        "top_logprobs": int,
        "instructions": str,
        "user": str,
        "store": bool,
    }
    lacks = frozenset({"seed", "n", "stop", "presence_penalty", "frequency_penalty", "logit_bias"})
    reads = _READS
    forms = MappingProxyType({**FORMS, **tool_forms(api)})

    def answer(self, reading: Reading) -> Answer:
        if (reply := reading.response) is None:
            return Answer()
        thoughts = [item for item in reply.output if item.get("type") == "reasoning"]
        reasoning = "".join(
            as_str(as_dict(part).get("text"))
            for item in thoughts
            for part in as_list(item.get("content")) or as_list(item.get("summary"))
        )
        logprobs = _logprobs(reply, reading)
        calls = [*reply.tool_calls, *filter(None, map(built_in_call, reply.output))]
        candidate = Candidate(
            0, reply.text, reasoning, reply.refusal, calls, logprobs, _finish(reply), reply.status or ""
        )
        # OpenAI takes a reasoning item back only with the item that followed it, by that one's id.
        called = next((item for item in reply.output if item_call(item)), {})
        vendor = {"reasoning": thoughts, "item_id": called.get("id")} if thoughts else {}
        items = reply.output
        if needs_storing(reading):
            vendor = {}
            items = [{k: v for k, v in item.items() if k != "id"} for item in items if item not in thoughts]
        turn = Message("assistant", reply.text or None, calls=tuple(calls), vendor=vendor)
        parsed = any(isinstance(item.get("arguments"), dict) for item in reply.output)
        verbatim = replace(turn, vendor={"items": items})
        forms = frozenset(["parsed_arguments"] if parsed else [])
        return Answer(reply.id, reply.model, [candidate], turn, forms, verbatim)

    def is_own(self, reading: Reading) -> bool:
        return reading.streamed or reading.is_response_object or "output" in as_dict(reading.json)

    def _write(self, prompt: Prompt) -> Body:
        # Without `strict`, this API makes a tool strict wherever it can.
        tools = [{"type": "function", **write_function(tool), "strict": tool.strict} for tool in prompt.tools]
        return {
            "input": [*_write_items(prompt.messages)],
            "previous_response_id": prompt.previous_id,
            "include": [_LOGPROBS] if prompt.logprobs else None,
            "reasoning": prompt.effort and {"effort": prompt.effort},
            "text": prompt.output and {"format": _write_output(prompt.output)},
            "tools": tools or None,
            "tool_choice": {"type": "function", "name": prompt.forced_tool}
            if prompt.forced_tool
            else prompt.tool_choice,
            "parallel_tool_calls": prompt.parallel_calls,
        }

    def _read(self, body: Body) -> Prompt:
        given, choice = body.get("input"), body.get("tool_choice")
        output = as_dict(as_dict(body.get("text")).get("format"))
        functions = (tool for tool in map(as_dict, as_list(body.get("tools"))) if tool.get("type") == "function")
        return Prompt(
            (Message("user", given),) if isinstance(given, str) else _read_items([*map(as_dict, as_list(given))]),
            previous_id=as_str(body.get("previous_response_id")) or None,
            logprobs=_LOGPROBS in as_list(body.get("include")) or None,
            effort=as_str(as_dict(body.get("reasoning")).get("effort")) or None,
            output=read_output(output.get("type"), output),
            tools=tuple(map(read_function, functions)),
            tool_choice=as_str(choice) or None,
            forced_tool=as_str(as_dict(choice).get("name")) or None,
            parallel_calls=as_flag(body.get("parallel_tool_calls")),
        )


def needs_storing(reading: Reading) -> bool:
    """Whether a reply that was not stored has reasoning that is only an id. OpenAI cannot take that back."""
    if reading.response is None or reading.request.get("store") is not False:
        return False
    thoughts = (item for item in reading.response.output if item.get("type") == "reasoning")
    return any(not (item.get("content") or item.get("encrypted_content")) for item in thoughts)


def _write_output(output: OutputFormat) -> Body:
    return {"type": "json_object"} if output.schema is None else {"type": "json_schema"} | write_schema(output)


def _write_items(messages: tuple[Message, ...]) -> Iterator[Body]:
    sent_back = []
    for message in messages:
        if message.name:
            raise Inexpressible("name")
        if "items" in message.vendor:
            yield from message.vendor["items"]
            continue
        content = _write_content(message)
        # An item's id may stand in the input only once.
        vendor = {} if message.vendor in sent_back else message.vendor
        sent_back.append(vendor)
        yield from vendor.get("reasoning", ())
        if message.role == "tool":
            yield {"type": "function_call_output", "call_id": message.call_id, "output": content}
        elif content or not message.calls:
            yield ({"type": "message"} if isinstance(content, list) else {}) | {
                "role": message.role,
                "content": content,
            }
        for number, call in enumerate(message.calls):
            item = {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
            yield item | ({"id": vendor["item_id"]} if vendor.get("item_id") and not number else {})


def _write_content(message: Message) -> str | list[Body]:
    def write(part: str | Media) -> Body:
        if isinstance(part, str):
            return {"type": "output_text" if message.role == "assistant" else "input_text", "text": part}
        if part.kind == "image":
            return {"type": "input_image", "image_url": part.data, "detail": "low"}
        if part.kind == "file":
            return {"type": "input_file", "filename": "note.pdf", "file_data": part.data}
        raise Inexpressible(part.kind)

    return [*map(write, message.content)] if isinstance(message.content, tuple) else message.content or ""


def _read_items(items: list[Body]) -> tuple[Message, ...]:
    messages: list[Message] = []
    thoughts: list[Body] = []
    for item in items:
        kind = as_str(item.get("type")) or "message"
        if kind == "reasoning":
            thoughts.append(item)
        elif kind == "message":
            messages.append(Message(as_str(item.get("role")), _read_content(item.get("content"))))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            messages.append(Message("tool", _read_content(item.get("output")), call_id=as_text(item.get("call_id"))))
        elif call := item_call(item):
            turn = messages.pop() if messages and messages[-1].role == "assistant" else Message("assistant")
            vendor = {"reasoning": thoughts, "item_id": item.get("id")} if thoughts else turn.vendor
            messages.append(replace(turn, calls=(*turn.calls, call), vendor=vendor))
            thoughts = []
    return tuple(messages)


def _read_content(content: object) -> Content:
    if not isinstance(content, list):
        return as_str(content)
    parts: list[str | Media] = []
    for part in map(as_dict, content):
        match part.get("type"):
            case "input_text" | "output_text":
                parts.append(as_str(part.get("text")))
            case "input_image":
                parts.append(Media("image", as_str(part.get("image_url"))))
            case "input_file":
                parts.append(Media("file", as_str(part.get("file_data"))))
    return tuple(parts)


def _finish(reply: ResponsesReply) -> Finish | None:
    if (reply.status or reply.terminal) in ("incomplete", "response.incomplete"):
        says_why = reply.incomplete_reason == "max_output_tokens" and reply.terminal != "response.completed"
        return Finish.LIMIT if says_why else Finish.INCOMPLETE
    if not (reply.status or reply.terminal):
        return None
    return Finish.CALLS if reply.tool_calls else Finish.STOP


def _logprobs(reply: ResponsesReply, reading: Reading) -> list[Body]:
    """A stream may have them in its final output, or only in its deltas."""
    parts = [as_dict(part) for item in reply.output for part in as_list(item.get("content"))]
    events = (as_dict(event) for _, event in reading.chunks)
    deltas = [event for event in events if event.get("type") == "response.output_text.delta"]
    found = ([entry for each in holders for entry in as_list(each.get("logprobs"))] for holders in (parts, deltas))
    return [entry for entry in next(filter(None, found), []) if isinstance(entry, dict)]
