"""A reply that was saved without its request, as plain `curl` writes it, or without its URL."""

import re
from dataclasses import replace
from typing import Any

from wirecheck.traffic.entries import from_record, with_response
from wirecheck.wire.errors import ANTHROPIC_ERROR_TYPES, Envelope, ErrorKind, carries_error, classify_error
from wirecheck.wire.exchange import Exchange, Request
from wirecheck.wire.jsontext import as_dict, as_list, as_str, parse_json
from wirecheck.wire.scrubbing import is_placeholder
from wirecheck.wire.sse import looks_like_sse

_CHAT, _RESPONSES = Request("POST", "/chat/completions"), Request("POST", "/responses")
_EMBEDDINGS, _MODELS, _OTHER = Request("POST", "/embeddings"), Request("GET", "/models"), Request("POST", "/")
_ANTHROPIC = Request("POST", "/v1/messages")
_LINE_END = re.compile(rb"(?<! ) ++(?:\r\n?|\n)|\r\n?")
_DATA_LINE = re.compile(rb"(?:^|[\r\n])(?:data|error): ?[{\[:]")
_RESPONSES_EVENT = re.compile(rb'"type"\s*:\s*"response\.')
_ANTHROPIC_EVENT = re.compile(rb'"type"\s*:\s*"(?:message_start|content_block_\w+)"|"type"\s*:\s*"error"\s*,\s*"error"')
_OTHER_EVENT = re.compile(rb'"candidates"\s*:|"object"\s*:\s*"text_completion"|"jsonrpc"|"done"\s*:\s*false')
# Gemini's, Ollama's and Bedrock's own.
_NATIVE_REPLIES = ({"candidates", "usageMetadata"}, {"model", "created_at", "done"}, {"output", "stopReason"})
# An error that was saved without its status gets the one that fits it, so that no rule faults the status.
_STATUS_OF = {
    ErrorKind.AUTHENTICATION: 401,
    ErrorKind.RATE_LIMIT: 429,
    ErrorKind.SERVER: 500,
    ErrorKind.OVERLOADED: 503,
    ErrorKind.TIMEOUT: 504,
}


def is_bare_stream(start: bytes) -> bool:
    return bool(looks_like_sse(start) and _DATA_LINE.search(start))


def read_bare(data: bytes, source: str, status: int = 200, headers: dict[str, str] | None = None) -> Exchange:
    data, headers = data.lstrip(), headers or {}
    if looks_like_sse(data):
        known = ((_ANTHROPIC_EVENT, _ANTHROPIC), (_OTHER_EVENT, _OTHER))
        request = next((asked for event, asked in known if event.search(data, 0, 2000)), _CHAT)
        request = _RESPONSES if _RESPONSES_EVENT.search(data) else request
        return with_response(request, status, headers, as_sent(data), source)
    try:
        request = request_for(parse_json(data)) or _CHAT
    except ValueError:
        request = _OTHER if _OTHER_EVENT.search(data, 0, 2000) else _CHAT
    return with_response(request, status, headers, data, source)


def from_cassette(interaction: object, source: str) -> Exchange:
    """Some projects put a placeholder in the place of each URL. The reply then shows the route."""
    record = as_dict(interaction)
    request = as_dict(record.get("request"))
    if not is_placeholder(as_str(request.get("uri"))):
        return from_record(interaction, source)
    exchange = from_record(record | {"request": request | {"uri": _CHAT.url}}, source)
    route = read_bare(exchange.response.body, source).request
    return replace(exchange, request=replace(exchange.request, url=route.url))


def as_sent(stream: bytes) -> bytes:
    """In a saved file, CR, CRLF and spaces at the end of a line are more likely the editor's than the server's."""
    return _LINE_END.sub(b"\n", stream)


def is_reply(document: Any) -> bool:
    if request_for(document):
        return True
    error, first = classify_error(200, document), document[0] if isinstance(document, list) and document else document
    # A line of some other log may have an `error` too.
    if not as_dict(first).keys().isdisjoint(("request", "custom_id", "call_type", "log")):
        return False
    return bool(
        error.envelope in (Envelope.OPENAI, Envelope.STRING, Envelope.DETAIL)
        or as_dict(first).get("error")
        or (error.envelope is Envelope.FLAT and (error.type or error.code))
    )


def bare_reply(data: bytes, document: Any, source: str) -> Exchange:
    """For a document that `is_reply`."""
    error = classify_error(200, document)
    if request := request_for(document):
        statuses = (status for status, kind in ANTHROPIC_ERROR_TYPES.items() if kind == error.type)
        failed = request is _ANTHROPIC and carries_error(document)
        return with_response(request, next(statuses, 400) if failed else 200, {}, data, source)
    return with_response(_CHAT, _STATUS_OF.get(error.kind, 400), {}, data, source)


def request_for(document: Any) -> Request | None:
    """The route that gives such a reply."""
    fields = as_dict(document)
    kind, first = as_str(fields.get("object")), as_dict(next(iter(as_list(fields.get("data"))), None))
    if kind == "text_completion" or any(fields.keys() >= names for names in _NATIVE_REPLIES):
        return _OTHER
    if kind.startswith("chat.completion") or ("choices" in fields and fields.keys() & {"id", "model", "usage"}):
        return _CHAT
    if any("message" in as_dict(choice) for choice in as_list(fields.get("choices"))):
        return _CHAT
    if kind == "response" or (isinstance(fields.get("output"), list) and fields.keys() & {"id", "status", "model"}):
        return _RESPONSES
    if (fields.get("type") == "message" and "usage" in fields) or fields.keys() >= {"content", "stop_reason"}:
        return _ANTHROPIC
    if fields.get("type") == "error" and as_dict(fields.get("error")).keys() >= {"type", "message"}:
        return _ANTHROPIC
    if "embedding" in first:
        return _EMBEDDINGS
    if first.get("object") == "model" or (kind == "list" and "id" in first and "object" not in first):
        return _MODELS
    return _OTHER if kind == "list" else None
