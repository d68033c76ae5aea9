"""A stream as one body, and a body as a stream, for servers that send the form that was not asked for."""

from typing import Any

from wirecheck.proxy.failure import unfinished
from wirecheck.proxy.repairs.chat.finish import calls_are_whole, ends_as_usual
from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.wire.apis.chat.assembler import ChatAssembler, ChatReply, Choice, ToolCall
from wirecheck.wire.jsontext import as_dict, as_list
from wirecheck.wire.reader import Reader, Reason
from wirecheck.wire.reading import Reading

Json = dict[str, Any]


def body_of_stream(reading: Reading, log: RepairLog) -> Json:
    """Raises `Failure` for a stream that did not finish, since a body cannot show that."""
    reply = reading.chat or ChatReply()
    finished = all(choice.finish_reason for choice in reply.choices)
    reader = Reader(ChatAssembler(), lenient=True)
    reader.feed(reading.exchange.response.body)
    if (end := reader.end()).reason == Reason.BAD_EVENT:
        raise unfinished(end.detail)
    parsed = {event.number for event, _ in reading.chunks}
    if any(e.data and not (e.terminated or e.is_done or e.number in parsed) for e in reading.events[-1:]):
        raise unfinished("the last event was cut")
    usual = ends_as_usual(reply.done, log) and all(map(calls_are_whole, reply.choices))
    if not reply.choices or not (finished or (usual and log.use("finish-reason-missing"))):
        raise unfinished()
    head = next(chunk for _, chunk in reading.chunks if as_dict(chunk).get("choices"))
    body = {name: value for name, value in head.items() if name not in ("usage", "obfuscation")}
    body |= {"object": "chat.completion", "choices": [_choice(choice) for choice in reply.choices]}
    return body | ({"usage": reply.usage.raw} if reply.usage else {})


def _choice(choice: Choice) -> Json:
    message: Json = {
        "role": "assistant",
        "content": choice.text or (None if choice.tool_calls or choice.function_call or choice.refusal else ""),
        "refusal": choice.refusal,
    }
    if choice.reasoning:
        message["reasoning_content"] = choice.reasoning
    if choice.tool_calls:
        message["tool_calls"] = [{"id": c.id, "type": c.type, c.type: _payload(c)} for c in choice.tool_calls]
    if choice.function_call:
        message["function_call"] = _payload(choice.function_call)
    logprobs = {"content": choice.logprobs, "refusal": None} if choice.logprobs else None
    return {"index": choice.index, "message": message, "logprobs": logprobs, "finish_reason": choice.finish_reason}


def _payload(call: ToolCall) -> Json:
    return {"name": call.name, "input" if call.type == "custom" else "arguments": call.arguments}


def chunks_of_body(body: Json) -> list[Json]:
    head = {name: value for name, value in body.items() if name != "usage"} | {"object": "chat.completion.chunk"}
    chunks = []
    for index, choice in enumerate(map(as_dict, as_list(body["choices"]))):
        delta = dict(as_dict(choice.get("message")))
        if calls := as_list(delta.get("tool_calls")):
            delta["tool_calls"] = [as_dict(call) | {"index": number} for number, call in enumerate(calls)]
        rest = {name: value for name, value in choice.items() if name != "message"}
        chunks.append(head | {"choices": [rest | {"index": index, "delta": delta}]})
    return chunks + ([head | {"choices": [], "usage": body["usage"]}] if body.get("usage") else [])
