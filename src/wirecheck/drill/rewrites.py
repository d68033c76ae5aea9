"""Changes to what a good reply says. Each gives None for a reply that it does not fit."""

import json
import re
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from wirecheck.mock.injection import ReplyScript, as_it_is
from wirecheck.wire.jsontext import as_dict, as_str, parse_json, to_json_bytes, to_json_text
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.schema import schema_errors
from wirecheck.wire.sse import DONE_EVENT, write_json
from wirecheck.wire.toolcalls import ToolCall
from wirecheck.wire.walking import objects_in

Json = dict[str, Any]

_LEAD_BYTE = re.compile(rb"[\xc2-\xf4]")
_PROSE = re.compile(r"[A-Za-z]+(?:[ ,.]+[A-Za-z]+){12}")
_VALUE_START = re.compile(r'(?m)(": |^ +)"([A-Za-z0-9])(?!(?:[^"\\\n]|\\.)*": )')
"""In indented JSON, the first letter of a string that is no key."""
_USAGE_DETAILS = re.compile(r".*_details|cache_.*")
# Long enough for a client to have read the first half before the second is sent.
_PAUSE, _MOST_PAUSES = 0.015, 40


def text_of(reply: Reading) -> str:
    return reply.assembled.text if reply.assembled else ""


def calls_of(reply: Reading) -> list[ToolCall]:
    return reply.assembled.tool_calls if reply.assembled else []


def split_characters(reply: Reading) -> ReplyScript | None:
    """Prose gets accents. Text that the program may parse or compare stays, and only a padding field has any."""
    if not reply.streamed:
        return None
    documents = _documents(reply)
    for part in objects_in(documents) if _PROSE.match(text_of(reply)) else ():
        part.update(
            {name: part[name].replace("e", "é") for name in ("content", "delta", "text") if as_str(part.get(name))}
        )
    script = _rewritten(reply, [document | {"obfuscation": "☕"} for document in documents])
    frames: list[bytes | float] = []
    for number, frame in enumerate(script.frames):
        lead = _LEAD_BYTE.search(frame) if isinstance(frame, bytes) and number < _MOST_PAUSES else None
        frames += [lead.string[: lead.end()], _PAUSE, lead.string[lead.end() :]] if lead else [frame]
    return replace(script, frames=frames)


def interleaved_calls(reply: Reading) -> ReplyScript | None:
    """A single call is made twice, where the request allows parallel calls."""
    if not (reply.streamed and reply.chat and reply.chat.tool_calls) or len(reply.chat.choices) > 1:
        return None
    documents, lanes = _documents(reply), dict[int, list[Json]]()
    for document in filter(_fragment, documents):
        lanes.setdefault(_fragment(document)["index"], []).append(document)
    if len(lanes) == 1:
        if reply.request.get("parallel_tool_calls") is False or isinstance(reply.request.get("tool_choice"), dict):
            return None
        lanes[1] = deepcopy(lanes[0])
        for document in lanes[1]:
            fragment = _fragment(document) | {"index": 1}
            fragment |= {"id": f"{fragment['id']}b"} if "id" in fragment else {}
            document["choices"][0]["delta"] = {"tool_calls": [fragment]}
    places = [place for place, document in enumerate(documents) if _fragment(document)]
    mixed = [document for turn in zip_longest(*lanes.values()) for document in turn if document]
    return _rewritten(reply, documents[: places[0]] + mixed + documents[places[-1] + 1 :])


def bad_arguments(reply: Reading) -> ReplyScript | None:
    """The first call's arguments stay JSON, and fail their schema."""
    call = next(iter(calls_of(reply)), None)
    wrong = _off_schema(call, reply.request) if call else None
    return _with_arguments(reply, call, [wrong]) if call and wrong else None


def escaped_arguments(reply: Reading) -> ReplyScript | None:
    """The first call's arguments keep their value. They are indented, and each string starts with an escape."""
    call = next(iter(calls_of(reply)), None)
    # Unstreamed, Anthropic's arguments are an object and not text.
    if call is None or (reply.anthropic and not reply.streamed) or (reply.chat and len(reply.chat.choices) > 1):
        return None
    indented = json.dumps(call.parsed, indent=1)
    escaped = _VALUE_START.sub(lambda found: f'{found[1]}"\\u{ord(found[2]):04x}', indented)
    before, escape, after = escaped.partition("\\u")
    # In a stream, the first fragment ends inside the escape.
    return _with_arguments(reply, call, [before + escape, after]) if escape else None


def unknown_finish_reason(reply: Reading) -> ReplyScript | None:
    documents = _documents(reply)
    stopped = [part for part in objects_in(documents) if part.get("finish_reason") == "stop"]
    for choice in stopped:
        choice["finish_reason"] = "eos"
    return _rewritten(reply, documents) if stopped and reply.chat else None


def null_logprobs(reply: Reading) -> ReplyScript | None:
    """Responses has an array even where none was asked for. A chat chunk without text gets a null inside."""
    if not ((reply.chat and reply.request.get("logprobs")) or (reply.response and reply.response.text)):
        return None
    documents = _documents(reply)
    for part in [part for part in objects_in(documents) if "logprobs" in part]:
        if reply.chat:
            is_bare = reply.streamed and not part["delta"].get("content")
            part["logprobs"] = {"content": None, "refusal": None} if is_bare else None
        elif isinstance(part["logprobs"], list):
            part["logprobs"] = None
    return _rewritten(reply, documents)


def no_usage_details(reply: Reading) -> ReplyScript | None:
    if reply.usage is None or reply.api is Api.EMBEDDINGS:
        return None
    documents = _documents(reply)
    for document in documents:
        usage = as_dict((document.get("response") or document.get("message") or document).get("usage"))
        for name in [name for name in usage if _USAGE_DETAILS.fullmatch(name)]:
            del usage[name]
    return _rewritten(reply, documents)


def _with_arguments(reply: Reading, call: ToolCall, fragments: list[str]) -> ReplyScript:
    documents, pieces, whole = _documents(reply), iter(fragments), "".join(fragments)
    first_item = next((part.get("id") for part in objects_in(documents) if part.get("call_id") == call.id), None)
    starts = (part for part in documents if as_dict(part.get("content_block")).get("id") == call.id)
    first_block = next((part["index"] for part in starts), -1)
    for part in objects_in(documents):
        if part.get("arguments") == call.arguments and (reply.response or not reply.streamed):
            part["arguments"] = whole
        elif part.get("type") == "response.function_call_arguments.delta" and part.get("item_id") == first_item:
            part["delta"] = next(pieces, "")
        elif part.get("type") == "tool_use" and part.get("id") == call.id and not reply.streamed:
            part["input"] = parse_json(whole)
        elif part.get("index") == first_block and as_dict(part.get("delta")).get("partial_json"):
            part["delta"]["partial_json"] = next(pieces, "")
        elif part.get("index") == 0 and as_dict(part.get("function")).get("arguments"):
            part["function"]["arguments"] = next(pieces, "")
    return _rewritten(reply, documents)


def _off_schema(call: ToolCall, request: Json) -> str | None:
    """A wrong value is tried first, since a missing one makes most programs fail by luck."""
    # A tool may also be within a namespace, or within an item.
    schema = next(
        (
            part[key]
            for part in objects_in(request)
            for key in ("parameters", "input_schema")
            if part.get("name") == call.name and key in part
        ),
        None,
    )
    good = call.parsed or {}
    tries = [good | {name: value} for value in ("not-allowed", 404.5) for name in good]
    tries += [good | {name: [None]} for name in as_dict(as_dict(schema).get("properties"))] + [{}, {"unexpected": 1}]
    return next((to_json_text(each) for each in tries if schema and schema_errors(schema, each)), None)


def _documents(reply: Reading) -> list[Json]:
    return deepcopy([chunk for _, chunk in reply.chunks] if reply.streamed else [reply.json])


def _fragment(chunk: Json) -> Json:
    return next((call for choice in chunk["choices"] for call in choice["delta"].get("tool_calls", ())), {})


def _rewritten(reply: Reading, documents: list[Json]) -> ReplyScript:
    write: Callable[[Json], bytes] = write_json if reply.streamed else to_json_bytes
    done = [DONE_EVENT] if reply.chat and reply.chat.done else []
    return replace(as_it_is(reply), frames=[*map(write, documents), *done])
