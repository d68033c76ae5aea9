"""The regression set: one plant for each row of reports.tsv, named for its slug, with a request that shows it."""

import json

from benchmarks.blind.examples import (
    HELLO,
    RESPONSE_HELLO,
    STREAM,
    STRING,
    THINKS,
    WEATHER,
    object_of,
    one_tool,
    registering,
    user,
)
from benchmarks.blind.front import CHAT, EMBEDDINGS, RESPONSES, Plant
from wirecheck.mock.model.values import subschemas, types_of
from wirecheck.probes.messages.media import png_url
from wirecheck.wire.jsontext import as_dict, as_list

PLANTS: dict[str, Plant] = {}
EARLIER = "the id of the response to this request, sent without this field"


on_request, on_reply = registering(PLANTS, "change_request"), registering(PLANTS, "change_reply")


def _history(arguments):
    call = {"id": "call_1", "type": "function", "function": {"name": "get_weather", "arguments": arguments}}
    result = {"role": "tool", "tool_call_id": "call_1", "content": "sleet"}
    return {"messages": [*WEATHER["messages"], {"role": "assistant", "tool_calls": [call]}, result]}


RESPONSE_WEATHER = {
    "input": "What is the weather in Oslo for 3 days?",
    "tools": [
        {"type": "function", "name": "get_weather", "parameters": object_of(city=STRING, days={"type": "integer"})}
    ],
}
PERSON = {
    "messages": [user("Give me a person.")],
    "response_format": {"type": "json_schema", "json_schema": {"name": "person", "schema": object_of(name=STRING)}},
}
PICTURE = {"type": "image_url", "image_url": {"url": png_url(b"\xff\0\0")}}


# Chat Completions: requests


@on_request(CHAT, {"messages": [user("Tell me a tale.")], "seed": 42})
def seed_has_no_effect(request):
    if type(request.get("seed")) is int:
        del request["seed"]


@on_request(CHAT, {"messages": [user([{"type": "text", "text": "What is this?"}, PICTURE])]})
def image_silently_dropped(request):
    for message in map(as_dict, as_list(request.get("messages"))):
        parts = as_list(message.get("content"))
        if len(rest := [part for part in parts if as_dict(part).get("type") != "image_url"]) < len(parts):
            message["content"] = rest or ""


@on_request(CHAT, WEATHER | _history('{"city":"Oslo"}'))
def only_last_user_message_kept(request):
    messages = [*map(as_dict, as_list(request.get("messages")))]
    if users := [message for message in messages if message.get("role") == "user"]:
        request["messages"] = [*(each for each in messages if each.get("role") in ("system", "developer")), users[-1]]


@on_reply(CHAT, WEATHER | _history("{"))
def broken_arguments_in_history_500(request, reply, state):
    try:
        for message in request["messages"]:
            for call in message.get("tool_calls") or ():
                if "function" in call:
                    json.loads(call["function"]["arguments"])
    except ValueError:
        reply.refuse(500, "Failed to parse tool call arguments as JSON")


@on_reply(CHAT, WEATHER | {"tools": one_tool("get_weather", city=STRING | {"maxLength": 5000})})
def large_schema_bound_refused(request, reply, state):
    schemas = [tool.get("function", {}).get("parameters") for tool in request.get("tools") or ()]
    bounds = ("minLength", "maxLength", "minItems", "maxItems")
    if any(part.get(bound, 0) > 2000 for part in subschemas(schemas) for bound in bounds):
        reply.refuse(400, "Failed to initialize samplers: failed to parse grammar")


# Chat Completions: replies


def _no_usage():
    return {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}


@on_reply(CHAT, HELLO)
def sometimes_empty_success(request, reply, state):
    if reply.body and state.one_in(10):
        message = {"role": "assistant", "content": None, "refusal": None}
        choice = {"index": 0, "message": message, "finish_reason": "stop", "logprobs": None}
        reply.body |= {"choices": [choice], "usage": _no_usage(), "error": None}


@on_reply(CHAT, HELLO)
def usage_null(request, reply, state):
    if reply.body:
        reply.body["usage"] = None


@on_reply(CHAT, HELLO | {"n": 2})
def usage_counts_one_choice(request, reply, state):
    if usage := reply.body.get("usage"):
        usage["completion_tokens"] //= len(reply.choices)
        usage["total_tokens"] = usage["prompt_tokens"] + usage["completion_tokens"]


@on_reply(CHAT, HELLO, THINKS)
def chat_answered_in_responses_shape(request, reply, state):
    if body := reply.body:
        part = {"type": "output_text", "text": reply.messages[0]["content"] or "", "annotations": []}
        item = {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": [part]}
        reply.body = {"id": f"resp_{body['id'][-24:]}", "object": "response", "created_at": body["created"]}
        reply.body |= {"status": "completed", "model": body["model"], "output": [item]}


@on_reply(CHAT, HELLO | STREAM)
def later_deltas_have_null_role(request, reply, state):
    for delta in reply.deltas:
        delta.setdefault("role", None)


@on_reply(CHAT, HELLO | STREAM | {"max_tokens": 2}, THINKS)
def notice_written_into_stream(request, reply, state):
    if not any(delta.get("content") or delta.get("tool_calls") for delta in reply.deltas):
        for event in [*reply.events]:
            for choice in event["choices"]:
                if choice["finish_reason"] == "length":
                    notice = {"delta": {"content": "[Reasoning was cut. Raise max_tokens.]"}, "finish_reason": None}
                    reply.events.insert(reply.events.index(event), event | {"choices": [choice | notice]})


@on_reply(CHAT, HELLO | STREAM, THINKS)
def reasoning_tail_streamed_as_content(request, reply, state):
    # This personality hides its reasoning, so the plant supplies the last words of it.
    for delta in [delta for delta in reply.deltas if delta.get("content")][:1]:
        delta["content"] = " so that is settled then." + delta["content"]


def _format(request):
    return request.get("response_format") or {}


@on_reply(CHAT, PERSON)
def json_schema_gives_null_choices(request, reply, state):
    if reply.body and _format(request).get("type") == "json_schema":
        reply.body |= {"object": "", "created": 0, "choices": None, "usage": _no_usage()}


@on_reply(CHAT, PERSON)
def json_closing_brace_missing(request, reply, state):
    schema = as_dict(_format(request).get("json_schema")).get("schema")
    if any("string" in types_of(part) for part in subschemas(schema)) and state.one_in(2):
        for message in [message for message in reply.messages if message.get("content")][-1:]:
            message["content"] = message["content"].removesuffix("}")


def _lose_calls(reply):
    for delta in reply.deltas:
        delta.pop("tool_calls", None)
    for choice in reply.choices:
        if choice["finish_reason"] == "tool_calls":
            choice["finish_reason"] = "stop"
    reply.keep_events(lambda event: all(choice["delta"] or choice["finish_reason"] for choice in event["choices"]))


@on_reply(CHAT, WEATHER | STREAM)
def stream_loses_tool_calls(request, reply, state):
    if reply.events:
        _lose_calls(reply)


@on_reply(
    CHAT, {"messages": [user("Write a file.")], "tools": one_tool("write", text=STRING | {"minLength": 3200})} | STREAM
)
def long_tool_call_sometimes_lost(request, reply, state):
    # The mock sends one fragment for each token.
    if reply.events and len(reply.calls) > 1000 and state.one_in(2):
        _lose_calls(reply)


def _replace_arguments(reply, arguments):
    for call in reply.calls:
        call["function"]["arguments"] = arguments if "id" in call else ""


@on_reply(CHAT, WEATHER | STREAM)
def streamed_tool_call_garbled(request, reply, state):
    if reply.events:
        _replace_arguments(reply, '[ARGS]{"')
        for call in reply.calls:
            if "id" in call:
                call["id"], call["function"]["name"] = "", '"}'


@on_reply(CHAT, WEATHER)
def tool_arguments_emptied(request, reply, state):
    _replace_arguments(reply, "{}")


# Responses


@on_request(RESPONSES, {"input": [user([{"type": "input_text", "text": RESPONSE_HELLO["input"]}])]})
def resp_input_text_never_arrives(request):
    for item in map(as_dict, as_list(request.get("input"))):
        for part in map(as_dict, as_list(item.get("content"))):
            if part.get("type") == "input_text":
                part["text"] = ""


@on_reply(RESPONSES, RESPONSE_HELLO | {"instructions": "Be brief.", "previous_response_id": EARLIER})
def resp_instructions_with_previous_refused(request, reply, state):
    if request.get("instructions") and request.get("previous_response_id"):
        reply.refuse(400, "Argument not supported: instructions and previous_response_id together")


@on_reply(RESPONSES, RESPONSE_HELLO | STREAM | {"previous_response_id": EARLIER})
def resp_streamed_turn_not_found(request, reply, state):
    if reply.events and request.get("previous_response_id") in state.seen:
        reply.refuse(400, "The previous response was not found.")
        reply.body["error"] |= {"param": "previous_response_id", "code": "previous_response_not_found"}
    elif reply.events:
        state.seen.add(reply.responses[-1]["id"])


@on_reply(RESPONSES, RESPONSE_HELLO)
def resp_output_token_details_missing(request, reply, state):
    for response in reply.responses:
        as_dict(response["usage"]).pop("output_tokens_details", None)


@on_reply(RESPONSES, RESPONSE_HELLO | STREAM)
def resp_stream_required_fields_missing(request, reply, state):
    for item in reply.items if reply.events else ():
        item.pop("status", None)
    for event in reply.events:
        if event["type"] == "response.in_progress":
            for name in ("output", "background", "error"):
                del event["response"][name]


def _places(reply, kind):
    """The output indexes of a stream's items of this kind."""
    output = reply.responses[-1]["output"] if reply.events else ()
    return [index for index, item in enumerate(output) if item["type"] == kind]


@on_reply(RESPONSES, RESPONSE_WEATHER | STREAM, THINKS)
def resp_call_shares_index_with_reasoning(request, reply, state):
    places = _places(reply, "function_call")
    for event in reply.events:
        if event.get("output_index") in places:
            event["output_index"] = places.index(event["output_index"])


@on_reply(RESPONSES, RESPONSE_WEATHER | STREAM | {"input": "What is the weather in Oslo and Lima?"})
def resp_stream_keeps_first_call_only(request, reply, state):
    if lost := _places(reply, "function_call")[1:]:
        reply.keep_events(lambda event: event.get("output_index") not in lost)
        del reply.responses[-1]["output"][lost[0] :]


@on_reply(RESPONSES, RESPONSE_HELLO | STREAM, THINKS)
def resp_first_delta_after_reasoning_lost(request, reply, state):
    deltas = [event for event in reply.events if event["type"] == "response.output_text.delta"]
    if deltas and _places(reply, "reasoning"):
        reply.keep_events(lambda event: event is not deltas[0])


def _all_strings(arguments):
    try:
        values = json.loads(arguments)
    except ValueError:
        return arguments
    strings = {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}
    return arguments if strings == values else json.dumps(strings)


@on_reply(RESPONSES, RESPONSE_WEATHER)
def resp_arguments_all_strings(request, reply, state):
    for item in reply.items:
        if "arguments" in item:
            item["arguments"] = _all_strings(item["arguments"])
    for done in [event for event in reply.events if event["type"] == "response.function_call_arguments.done"]:
        if (changed := _all_strings(done["arguments"])) != done["arguments"]:
            deltas = [event for event in reply.events if "delta" in event and event["item_id"] == done["item_id"]]
            done["arguments"] = changed
            for position, event in enumerate(deltas):
                event["delta"] = changed[position] if event is not deltas[-1] else changed[position:]


# Embeddings


@on_reply(EMBEDDINGS, {"input": "hello world"})
def emb_vector_nested(request, reply, state):
    for entry in reply.body["data"]:
        if isinstance(entry["embedding"], list):
            entry["embedding"] = [entry["embedding"]] * 2


@on_reply(EMBEDDINGS, {"input": ["hello world"]})
def emb_array_gives_empty_vectors(request, reply, state):
    for entry in reply.body["data"] if isinstance(request["input"], list) else ():
        entry["embedding"] = []


@on_reply(EMBEDDINGS, {"input": ["a", "b"]})
def emb_array_refused(request, reply, state):
    if isinstance(request["input"], list):
        reply.refuse(422, "input: invalid type: sequence, expected a string")
