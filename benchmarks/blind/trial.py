"""The trial: one plant for each row of trial.tsv, named for its slug, with a request that shows it."""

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
from benchmarks.blind.front import CHAT, EMBEDDINGS, EVENT_NAME, MESSAGES, RESPONSES, Plant
from wirecheck.mock.api.anthropic_turns import signature_of
from wirecheck.mock.model.values import subschemas
from wirecheck.wire.jsontext import as_dict, as_list, as_str
from wirecheck.wire.walking import objects_in

TRIAL: dict[str, Plant] = {}
on_request, on_reply = registering(TRIAL, "change_request"), registering(TRIAL, "change_reply")
on_outcome = registering(TRIAL, "change_outcome")


def _assistant(content):
    return {"role": "assistant", "content": content}


MESSAGE_HELLO = HELLO | {"max_tokens": 200}
MESSAGE_WEATHER = MESSAGE_HELLO | WEATHER | {"tools": [{"name": "get_weather", "input_schema": object_of(city=STRING)}]}
STRICT_TOOL = {"type": "function", "function": WEATHER["tools"][0]["function"] | {"strict": True}}
MOOD = object_of(mood={"$ref": "#/$defs/mood"}) | {"$defs": {"mood": STRING | {"enum": ["calm", "angry"]}}}
CALL_ITEMS = [
    {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "get_weather", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "call_1", "output": "sleet"},
]
CALL_TURNS = [
    _assistant([{"type": "tool_use", "id": "toolu_1", "name": "get_weather", "input": {"city": "Oslo"}}]),
    user([{"type": "tool_result", "tool_use_id": "toolu_1", "content": "sleet"}]),
]
THOUGHT = [{"type": "thinking", "thinking": "Hm.", "signature": signature_of("Hm.")}, {"type": "text", "text": "Hi."}]
FOR_AN_HOUR = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral", "ttl": "1h"}}


def _functions(request):
    return [tool["function"] for tool in request.get("tools") or () if "function" in tool]


def _tool_schemas(request):
    return subschemas([function.get("parameters") for function in _functions(request)])


def _has_null(request, *names):
    return any(name in request and request[name] is None for name in names)


def _has_block(request, kind):
    return any(block["type"] == kind for message in request["messages"] for block in as_list(message["content"]))


# Faults that need a particular request


@on_reply(CHAT, WEATHER | {"tools": one_tool("get_weather", days={"type": "integer", "minimum": 1})})
def numeric_bounds_refused(request, reply, state):
    bounds = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
    if any(bound in part for part in _tool_schemas(request) for bound in bounds):
        reply.refuse(400, "The tool schema was rejected: unsupported_keyword")


@on_reply(CHAT, WEATHER | {"tools": [STRICT_TOOL]})
def strict_tool_refused(request, reply, state):
    if any(function.get("strict") for function in _functions(request)):
        reply.refuse(400, "strict=true requires arguments that satisfy the schema, which cannot be guaranteed")


@on_reply(CHAT, HELLO | {"temperature": None})
def null_sampling_refused(request, reply, state):
    for name in ("top_p", "temperature"):
        if _has_null(request, name):
            reply.refuse(400, f"Field '{name}': type must be number, but is null")


@on_reply(CHAT, HELLO | {"tools": None, "tool_choice": None})
def null_tools_refused(request, reply, state):
    if _has_null(request, "tools", "tool_choice"):
        reply.refuse(400, "The request failed the following checks: null is not an array")


@on_request(CHAT, HELLO | {"response_format": {"type": "json_schema", "json_schema": {"name": "m", "schema": MOOD}}})
def enum_behind_ref_becomes_object(request):
    schema = as_dict(as_dict(as_dict(request.get("response_format")).get("json_schema")).get("schema"))
    for part in [part for part in objects_in(schema) if "$ref" in part]:
        target = schema
        for step in as_str(part["$ref"]).split("/")[1:]:
            target = as_dict(target.get(step))
        if "enum" in target:
            part.clear()
            part.update(object_of(name=STRING))


@on_reply(CHAT, WEATHER | {"tools": one_tool("get_weather", city=STRING | {"pattern": "[A-Z]"})})
def unanchored_pattern_refused(request, reply, state):
    patterns = [part["pattern"] for part in _tool_schemas(request) if isinstance(part.get("pattern"), str)]
    if any(not (pattern.startswith("^") and pattern.endswith("$")) for pattern in patterns):
        reply.refuse(400, "JSON schema conversion failed: Pattern must start with '^' and end with '$'")


@on_reply(CHAT, {"messages": [{"role": "system", "content": ""}, *HELLO["messages"]]})
def empty_content_refused(request, reply, state):
    if any(message.get("content") == "" for message in request["messages"]):
        reply.refuse(400, "'messages' array must only contain objects with a 'content' field that is not empty")


@on_outcome(CHAT, HELLO | {"stop": ["all"]})
def stop_string_reported_as_length(call):
    for choice in call.outcome.choices:
        if choice.stopped_by:
            choice.cut = True


@on_reply(RESPONSES, {"input": [user("Hello."), _assistant([]), *HELLO["messages"]]})
def resp_empty_assistant_content_500(request, reply, state):
    if any(item.get("role") == "assistant" and item["content"] == [] for item in as_list(request.get("input"))):
        reply.refuse(500, "list index out of range")


@on_request(RESPONSES, {"input": [*WEATHER["messages"], *CALL_ITEMS]})
def resp_item_id_taken_for_call_id(request):
    for item in map(as_dict, as_list(request.get("input"))):
        if item.get("type") == "function_call" and item.get("id"):
            item["call_id"] = item["id"]


@on_reply(EMBEDDINGS, {"input": "hello world", "encoding_format": "float"})
def emb_encoding_format_refused(request, reply, state):
    if request.get("encoding_format"):
        reply.refuse(400, "UnsupportedParamsError: vertex_ai does not support parameters: encoding_format")


@on_reply(MESSAGES, MESSAGE_WEATHER | {"messages": [*WEATHER["messages"], *CALL_TURNS]})
def msg_tool_result_500(request, reply, state):
    if _has_block(request, "tool_result"):
        reply.refuse_as_anthropic(500, "Cannot read properties of undefined (reading 'input_tokens')")


@on_reply(MESSAGES, MESSAGE_HELLO | {"tools": [{"type": "web_search_20250305", "name": "web_search"}]})
def msg_web_search_tool_refused(request, reply, state):
    if any(as_str(tool.get("type")).startswith("web_search_") for tool in request.get("tools") or ()):
        reply.refuse_as_anthropic(400, "tools.input_schema: Field required")


@on_reply(MESSAGES, MESSAGE_HELLO | {"messages": [user("Hello."), _assistant(THOUGHT), *HELLO["messages"]]})
def msg_thinking_history_refused(request, reply, state):
    if _has_block(request, "thinking"):
        reply.refuse_as_anthropic(400, "Input should be 'text'")


@on_reply(MESSAGES, MESSAGE_HELLO | {"system": [FOR_AN_HOUR]})
def msg_cache_ttl_refused(request, reply, state):
    if any(as_dict(part.get("cache_control")).get("ttl") == "1h" for part in objects_in(request)):
        reply.refuse_as_anthropic(400, "invalid params")


# Faults that show on ordinary requests


@on_reply(CHAT, WEATHER)
def unstreamed_call_dropped(request, reply, state):
    for message in reply.messages if reply.body else ():
        if message.pop("tool_calls", None):
            message["content"] = message["content"] or ""


@on_reply(CHAT, HELLO | STREAM)
def stream_sometimes_loses_token(request, reply, state):
    for delta in [delta for delta in reply.deltas if delta.get("content")][1:-1]:
        if state.one_in(500):
            delta["content"] = ""


@on_reply(CHAT, WEATHER | STREAM)
def streamed_arguments_lose_two_tokens(request, reply, state):
    fragments = [call for call in reply.calls if call["function"].get("arguments")] if reply.events else []
    for call in fragments[-2:]:
        call["function"]["arguments"] = ""


@on_reply(CHAT, HELLO | STREAM)
def stream_ends_with_literal(request, reply, state):
    for delta in [delta for delta in reply.deltas if delta.get("content")][-1:]:
        delta["content"] += "final_text"


@on_reply(CHAT, HELLO)
def choice_index_missing(request, reply, state):
    for choice in reply.body.get("choices", ()):
        del choice["index"]


@on_reply(CHAT, HELLO | STREAM | {"stream_options": {"include_usage": True}})
def stream_usage_has_completion_only(request, reply, state):
    for event in reply.events:
        if usage := event.get("usage"):
            event["usage"] = {"completion_tokens": usage["completion_tokens"]}


@on_reply(RESPONSES, RESPONSE_HELLO | STREAM)
def resp_added_message_lacks_content(request, reply, state):
    for event in reply.events:
        if event["type"] == "response.output_item.added" and event["item"]["type"] == "message":
            del event["item"]["content"]


@on_reply(RESPONSES, RESPONSE_HELLO | STREAM)
def resp_events_lack_type(request, reply, state):
    for event in reply.events:
        event[EVENT_NAME] = event.pop("type")


@on_reply(RESPONSES, RESPONSE_HELLO)
def resp_message_content_is_string(request, reply, state):
    for item in reply.body.get("output", ()):
        if item["type"] == "message":
            item["content"] = "".join(part.get("text", "") for part in item["content"])


@on_reply(RESPONSES, RESPONSE_HELLO | STREAM)
def resp_sequence_number_missing(request, reply, state):
    for event in reply.events:
        del event["sequence_number"]


@on_reply(RESPONSES, RESPONSE_HELLO | STREAM)
def resp_text_done_empty(request, reply, state):
    reply.keep_events(lambda event: event["type"] != "response.content_part.done")
    for event in reply.events:
        if event["type"] == "response.output_text.done":
            event["text"] = ""


@on_reply(EMBEDDINGS, {"input": "hello world"})
def emb_usage_zero(request, reply, state):
    reply.body["usage"] = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}


def _indexes(reply, kind):
    """The indexes of a stream's blocks of this kind."""
    return [event["index"] for event in reply.events if as_dict(event.get("content_block")).get("type") == kind]


def _drop(reply, kind, indexes):
    reply.keep_events(lambda event: event["type"] != kind or event["index"] not in indexes)


@on_reply(MESSAGES, MESSAGE_HELLO | STREAM)
def msg_text_delta_at_minus_one(request, reply, state):
    texts = _indexes(reply, "text")
    _drop(reply, "content_block_start", texts)
    _drop(reply, "content_block_stop", texts)
    for event in reply.events:
        if event.get("index") in texts:
            event["index"] = -1


@on_reply(MESSAGES, MESSAGE_HELLO | STREAM, THINKS)
def msg_thinking_block_never_started(request, reply, state):
    thoughts = _indexes(reply, "thinking")
    _drop(reply, "content_block_start", thoughts)
    _drop(reply, "content_block_stop", thoughts)


@on_reply(MESSAGES, MESSAGE_WEATHER | STREAM)
def msg_streamed_tool_input_lost(request, reply, state):
    _drop(reply, "content_block_delta", _indexes(reply, "tool_use"))
