"""Ten bugs that gateways have fixed, each with the raw request that shows it.

The list was fixed before `gateway` was run on any of these releases. Nothing here uses wirecheck's dialects.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks.gateways.recording import recording
from benchmarks.gateways.routes import KEY
from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app


class Seen(NamedTuple):
    arrived: str
    """The body of the upstream's request."""
    reply: str
    """The body of the client's reply."""


@dataclass(frozen=True)
class Bug:
    name: str
    source: str
    releases: tuple[str, str]
    """One with the bug, and one without."""
    model: str
    path: str
    body: dict
    shows: Callable[[Seen], object]
    named_by: tuple[str, str]
    """The id of the difference that `gateway` should report, and a pattern for its name, its cases or what came out."""
    upstream_edit: tuple[bytes, bytes] = (b"", b"")
    """A pattern in the mock's reply and its replacement, for a legal reply that the mock does not give."""

    @property
    def modes(self):
        api = self.path.split("/")[1]
        return api, f"{api}-stream"

    def cases_in(self, saved):
        """The cases in which a file of `gateway` reports it."""
        identifier, pattern = self.named_by
        return {
            (case, request["mode"])
            for request in saved["requests"]
            for change in request["changes"]
            if change["severity"] != "note" and fnmatchcase(change["id"], identifier)
            if re.search(pattern, f"{change['name']} {request['probes']} {change['after']}")
            for case in request["probes"]
        }


def _chat(text, **fields):
    return {"messages": [{"role": "user", "content": text}], "max_tokens": 64} | fields


def _function(name, argument, **beside):
    schema = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]} | beside
    return {"name": name, "description": f"Find the {name} of an {argument}", "parameters": schema}


_PRICE = _function("price", "item")
_CHAT_TOOLS = [{"type": "function", "function": _PRICE}]
_WITH_DEFS = _function(
    "price", "item", properties={"item": {"$ref": "#/$defs/name"}}, **{"$defs": {"name": {"type": "string"}}}
)
_TWO_CALLS = _chat("Find the price of Milk and of Bread.", tools=_CHAT_TOOLS, stream=True)
_INTERLEAVED = [
    {"role": "user", "content": "Find the price of Milk."},
    {"type": "function_call", "call_id": "call_1", "name": "price", "arguments": '{"item":"Milk"}'},
    {"role": "user", "content": "Be quick."},
    {"type": "function_call_output", "call_id": "call_1", "output": "2 euros"},
]
_EMPTY_CALL = {"id": "call_1", "type": "function", "function": {"name": "price", "arguments": ""}}
_EMPTY_ARGUMENTS = [
    {"role": "user", "content": "Find the price."},
    {"role": "assistant", "content": None, "tool_calls": [_EMPTY_CALL]},
    {"role": "tool", "tool_call_id": "call_1", "content": "2 euros"},
]
_PORTKEY, _ROSETTA = ("portkey@1.9.8", "portkey@1.15.2"), ("rosetta@0.2.5", "rosetta@0.3.0")
_LITELLM = ("litellm@1.80.0", "litellm@1.105.0")
_CHAT, _RESPONSES = "/chat/completions", "/responses"


def _has_one_index(seen):
    return len(set(re.findall(r'"tool_calls": ?\[\{[^{}]*"index": ?(\d+)', seen.reply))) == 1


BUGS = (
    Bug(
        "tool_choice none is dropped",
        "Portkey-AI/gateway#1477",
        _PORTKEY,
        "mock-1",
        _CHAT,
        _chat("Find the price of Milk.", tools=_CHAT_TOOLS, tool_choice="none"),
        lambda seen: not json.loads(seen.arrived).get("tool_choice"),
        ("request.setting.lost", "^tool_choice "),
    ),
    Bug(
        "a tool's $defs are dropped",
        "Portkey-AI/gateway#1104",
        _PORTKEY,
        "mock-1",
        _CHAT,
        _chat("Hello.", tools=[{"type": "function", "function": _WITH_DEFS}]),
        lambda seen: '"$defs"' not in seen.arrived,
        ("request.tool_schema.*", r"^\$(defs|ref) "),
    ),
    Bug(
        "Anthropic's stop reason is passed on as the finish reason",
        "Portkey-AI/gateway#1165",
        _PORTKEY,
        "mock-1",
        _CHAT,
        _chat("Repeat exactly: good morning"),
        lambda seen: json.loads(seen.reply)["choices"][0]["finish_reason"] != "stop",
        ("endpoint.finish_reason_unknown", "end_turn"),
    ),
    Bug(
        "an earlier call with empty arguments fails the request",
        "Portkey-AI/gateway, commit c9003a33",
        _PORTKEY,
        "mock-1",
        _CHAT,
        _chat("", tools=_CHAT_TOOLS, messages=_EMPTY_ARGUMENTS),
        lambda seen: "choices" not in json.loads(seen.reply),
        ("request.whole.refused", "(empty|blank)_arguments"),
    ),
    Bug(
        "a user message stays between a call and its result",
        "Oaklight/llm-rosetta, changelog of 0.2.6",
        _ROSETTA,
        "mock-1",
        _RESPONSES,
        {"input": _INTERLEAVED, "tools": [{"type": "function", **_PRICE}]},
        lambda seen: (
            [each["role"] for each in json.loads(seen.arrived)["messages"]][:3] != ["user", "assistant", "tool"]
        ),
        ("request.form.broken", "No tool message answers"),
    ),
    Bug(
        "response.completed lacks the counts",
        "Oaklight/llm-rosetta, changelog of 0.2.6",
        _ROSETTA,
        "mock-1",
        _RESPONSES,
        {"input": "Repeat exactly: good morning", "stream": True},
        lambda seen: not re.search(r'response\.completed.*"output_tokens": ?[1-9]', seen.reply),
        ("reply.usage.lost", "all counts"),
    ),
    Bug(
        "parallel calls are streamed with one index",
        "Oaklight/llm-rosetta#88",
        _ROSETTA,
        "to-anthropic",
        _CHAT,
        _TWO_CALLS,
        _has_one_index,
        ("tools.index_reused", ""),
    ),
    Bug(
        "a filtered reply is called completed",
        "Oaklight/llm-rosetta#90",
        _ROSETTA,
        "mock-1",
        _RESPONSES,
        {"input": "Repeat exactly: good morning"},
        lambda seen: json.loads(seen.reply)["status"] == "completed",
        ("reply.finish.changed", r"^filter .*reply\.filter"),
        (rb'"finish_reason": ?"stop"', b'"finish_reason":"content_filter"'),
    ),
    Bug(
        "a stream loses its cached tokens",
        "BerriAI/litellm#22194",
        _LITELLM,
        "to-responses",
        _CHAT,
        _chat("Repeat exactly: good morning", stream=True, stream_options={"include_usage": True}),
        lambda seen: not re.search(r'"cached_tokens": ?7', seen.reply),
        ("reply.usage.lost", "cached_tokens"),
        (rb'"cached_tokens": ?0', b'"cached_tokens":7'),
    ),
    Bug(
        "a stream that the limit cut ends with stop",
        "BerriAI/litellm#37710",
        _LITELLM,
        "to-responses",
        _CHAT,
        _chat("Write a long story about a fox.", max_tokens=16, stream=True),
        lambda seen: not re.search(r'"finish_reason": ?"length"', seen.reply),
        ("reply.finish.changed", "^limit"),
    ),
)


def observe(bug, gateway):
    """Sends the bug's request through a gateway that has been started."""
    arrivals, target = [], gateway.target(bug.model)
    headers = {"content-type": "application/json", "authorization": f"Bearer {KEY}", **target.headers}
    request = Request(target.base_url + bug.path, json.dumps(bug.body | {"model": bug.model}).encode(), headers)
    upstream = _edited(create_app(models=[bug.model]), *bug.upstream_edit)
    with running(recording(upstream, arrivals), gateway.upstream_port):
        try:
            reply = build_opener(ProxyHandler({})).open(request, timeout=60).read()
        except HTTPError as refusal:
            reply = refusal.read()
    return Seen(arrivals[-1][1].request.body.decode() if arrivals else "", reply.decode())


def _edited(app, pattern, replacement):
    async def edited(scope, receive, send):
        async def editing(message):
            if message["type"] == "http.response.start":
                headers = {name: value for name, value in asgi.headers_of(message).items() if name != "content-length"}
                await asgi.start_reply(send, message["status"], headers)
            else:
                await send({**message, "body": re.sub(pattern, replacement, message["body"])})

        await app(scope, receive, editing)

    return edited if pattern else app
