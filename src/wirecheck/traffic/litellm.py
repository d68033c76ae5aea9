"""LiteLLM's logs: its standard logging payload, and the rows of its spend logs.

A log has the reply as LiteLLM gave it to the application, and a stream only as its sum. What the logger itself
changes is undone here, or left out of the request, so that it is not held against the server.
"""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from wirecheck.rules.opt_ins import asks_for_usage
from wirecheck.traffic.bare import request_for
from wirecheck.traffic.entries import from_record
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import as_dict, as_list, as_str, parse_json, to_json_bytes

_ROUTES = {"completion": "/chat/completions", "responses": "/responses", "embedding": "/embeddings"}
_ROUTE_IN_BASE = re.compile(r"(?:/chat/completions|/responses|/embeddings|/messages)?/*(?:\?.*)?$")
_MASKED = re.compile(rb"redacted-by-litellm|litellm_truncated|truncated by litellm")
# The logger joins a stream's choices into one, and drops its log probabilities.
_LOST_IN_STREAMS = ("n", "logprobs", "top_logprobs")


def litellm_rows(fields: dict[str, Any]) -> list[Any]:
    """The record itself, or those on a page of the spend logs."""
    rows = as_list(fields.get("data")) or [fields]
    return rows if as_dict(rows[0]).keys() >= {"call_type", "model"} else []


def from_litellm(entry: object, source: str) -> Exchange:
    row = as_dict(entry)
    reply, kind = as_dict(_parsed(row.get("response"))), as_str(row.get("call_type"))
    route = _ROUTES.get(kind.removeprefix("a"))
    # A call of Anthropic's API is logged with a reply of Chat Completions, which its request does not fit.
    shown = found.url if (found := request_for(reply)) else route or "/"
    request = _request(row, shown) if shown == route else {}
    streamed = bool(request.pop("stream", None)) and shown == "/chat/completions"
    is_merged = streamed and request.get("n") not in (None, 1)
    if streamed:
        request = {name: value for name, value in request.items() if name not in _LOST_IN_STREAMS} | {"stream": True}
    if shown == "/responses" and (usage := as_dict(reply.get("usage"))):
        named = {key.replace("prompt", "input").replace("completion", "output"): value for key, value in usage.items()}
        reply["usage"] = named
    sent, received = (to_json_bytes(body) if body else b"" for body in (request, reply))
    is_masked = is_merged or bool(_MASKED.search(sent) or _MASKED.search(received))
    # Of a failure it keeps only its own wording, and of a masked reply sometimes only the mask.
    if not found or _status(row) != 200:
        received = b""
    elif streamed:
        received = _as_stream(reply, asks_for_usage(request))
    url = _ROUTE_IN_BASE.sub("", as_str(row.get("api_base")), count=1) + shown
    response = {"status": _status(row), "body": received}
    record = {"request": {"method": "POST", "url": url, "body": sent}, "response": response}
    return replace(from_record(record, source), content_redacted=is_masked)


def _status(row: dict[str, Any]) -> int:
    """The spend logs keep the failure under `metadata`. One without a code, such as a time-out, is taken as a 500."""
    metadata = as_dict(_parsed(row.get("metadata")))
    if as_str(row.get("status") or metadata.get("status")).lower() != "failure":
        return 200
    code = str(as_dict(row.get("error_information") or metadata.get("error_information")).get("error_code"))
    return int(code) if re.fullmatch(r"[45][0-9][0-9]", code) else 500


def _as_stream(reply: dict[str, Any], with_usage: bool) -> bytes:
    """The plainest stream that gives this reply. Counts that were not asked for are the logger's own guess."""
    head = {name: reply.get(name) for name in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    choice = as_dict(next(iter(as_list(reply.get("choices"))), None))
    delta = {name: value for name, value in as_dict(choice.get("message")).items() if value}
    if calls := as_list(delta.get("tool_calls")):
        delta["tool_calls"] = [as_dict(call) | {"index": index} for index, call in enumerate(calls)]
    chunks = [
        head | {"choices": [{"index": 0, "delta": part, "finish_reason": finish}]}
        for part, finish in ((delta, None), ({}, choice.get("finish_reason")))
    ]
    if with_usage:
        chunks.append(head | {"choices": [], "usage": reply.get("usage")})
    return b"".join(b"data: %s\n\n" % data for data in (*map(to_json_bytes, chunks), b"[DONE]"))


def _request(row: dict[str, Any], route: str) -> dict[str, Any]:
    """Empty where the log does not say what was asked."""
    given = as_dict(_parsed(row.get("proxy_server_request")))
    given = as_dict(given.get("body")) or given
    if given.keys() & {"messages", "input"}:
        # The application named one of the proxy's own aliases, and the proxy adds its bookkeeping.
        own = ("metadata", "litellm_metadata", "secret_fields", "proxy_server_request", "api_key")
        return {name: value for name, value in given.items() if name not in own} | {"model": row.get("model")}
    if not isinstance(parameters := row.get("model_parameters"), dict):
        return {}
    request = {"model": row.get("model"), **parameters, **as_dict(parameters.get("extra_body"))}
    request["stream"] = request.get("stream") or row.get("stream")
    messages = _parsed(row.get("messages"))
    if route == "/embeddings":
        texts = [as_dict(message).get("content") for message in as_list(messages)]
        return request | ({"input": texts} if texts and all(isinstance(text, str) for text in texts) else {})
    return request | {"input" if route == "/responses" else "messages": messages}


def _parsed(value: object) -> object:
    """A database's export has JSON as text."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError):
            return parse_json(value)
    return value
