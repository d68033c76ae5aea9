"""Takes the text out of an exchange and leaves its structure.

Every string is masked unless its field is known to describe the protocol, so a field that a vendor adds is masked too.
"""

import re
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate
from typing import Any

from wirecheck.wire.exchange import Exchange, Read
from wirecheck.wire.jsontext import as_dict, parse_json, to_json_text
from wirecheck.wire.reading import Reading
from wirecheck.wire.sse import Event, write_event

_STRUCTURAL = re.compile(
    "id|object|model|role|type|(native_)?finish_reason|(tool_call|call|item|previous_response)_id|status|code|param|"
    "service_tier|system_fingerprint|tool_choice|function_call|(reasoning_)?effort|verbosity|(encoding_)?format|"
    "owned_by|include|modalities|truncation|reason|stop_reason|tool_use_id|media_type|ttl"
)
_LABEL = re.compile(r"[\w.:/@\[\]-]{0,128}", re.ASCII)
_NAMED = ("function", "function_call", "json_schema", "custom", "functions", "tools", "tool_choice", "format")
_CALLS = ("function_call", "custom_tool_call", "tool_use")
_BLOCKS = ("tool_use", "server_tool_use", "tool_result", "image", "document", "redacted_thinking")
_SCHEMAS = ("parameters", "schema", "input_schema")
_SCHEMA_KEYWORDS = ("type", "required", "format", "$ref", "$schema")
# Numbers from which the text can be had back, and objects whose keys and values are all the user's.
_PRIVATE = ("bytes", "embedding", "token_id", "token_ids", "prompt_token_ids", "tokens", "input", "prompt")
_FREE_FORM = ("arguments", "metadata", "content", "output", "variables")


def without_content(exchange: Exchange) -> Exchange:
    reading, response = Reading(exchange), exchange.response
    if reading.streamed:
        pieces, ends = [_event(event) for event in reading.events], [event.end for event in reading.events]
    else:
        pieces, ends = [_document(response.body.decode("utf-8", "replace"))], [len(response.body)]
    body, sizes = b"".join(pieces), [0, *accumulate(map(len, pieces))]
    reads = tuple(Read(read.seconds, sizes[bisect_right(ends, read.end)]) for read in response.reads)
    request = replace(exchange.request, body=_document(exchange.request.body.decode("utf-8", "replace")))
    return replace(exchange, request=request, response=replace(response, body=body, reads=reads), content_redacted=True)


def _event(event: Event) -> bytes:
    return write_event(
        event.data if event.data is None or event.is_done else _document(event.data),
        _label(event.name or ""),
        comments=map(_blank, event.comments),
        unknown=[("error" if name == "error" else "x", _document(value)) for name, value in event.unknown],
        line_ending=event.line_ending,
        terminated=event.terminated,
    )


def _document(text: str) -> bytes:
    try:
        return to_json_text(_masked(parse_json(text), "", "")).encode("utf-8", "backslashreplace")
    except ValueError:
        return (":" * text.startswith(":") + _blank(text)).encode()


def _masked(value: Any, name: str, parent: str) -> Any:
    if isinstance(value, list):
        return [_masked(item, name, parent) for item in value]
    if isinstance(value, dict):
        if name in _SCHEMAS:
            return _schema(value)
        if name == "input" or (name in _FREE_FORM and not _is_part(value, name)):
            return _opaque(value)
        named = name if name in _NAMED or value.get("type") not in _CALLS else "function"
        return {key: _masked(item, key, named) for key, item in value.items()}
    if isinstance(value, str):
        if _STRUCTURAL.fullmatch(name) or (name == "name" and parent in _NAMED):
            return _label(value)
        if name == "embedding":
            return re.sub("[^=]", "A", value)  # Zeros, in base64.
        return _json_text(value) if name in ("arguments", "content", "text") else _blank(value)
    private = name in _PRIVATE or name in _FREE_FORM or (name == "id" and parent in ("content", "top_logprobs"))
    return type(value)() if private and type(value) in (int, float) else value


def _is_part(value: dict[str, Any], name: str) -> bool:
    """A typed piece of a message, an output item or a logprob entry, as against an object of the user's."""
    kind = value.get("type")
    typed = isinstance(kind, str) and (
        kind in value or "text" in value or name == "output" or kind.startswith("input_") or kind in _BLOCKS
    )
    return name in ("content", "output") and (typed or "logprob" in value)


def _opaque(value: Any) -> Any:
    if isinstance(value, dict):
        return {f"x{position}": _opaque(item) for position, item in enumerate(value.values())}
    if isinstance(value, list):
        return [_opaque(item) for item in value]
    return _blank(value) if isinstance(value, str) else 0 if type(value) in (int, float) else value


def _schema(value: Any, name: str = "") -> Any:
    """Its shape is the application's code. Descriptions, enums and examples may be its data."""
    if isinstance(value, list):
        return [_schema(item, name) for item in value]
    if isinstance(value, dict):
        return {key: _schema(item, key) for key, item in as_dict(value).items()}
    return _blank(value) if isinstance(value, str) and name not in _SCHEMA_KEYWORDS else value


def _json_text(text: str) -> str:
    """Text that was a JSON object still is one."""
    try:
        value = parse_json(text) if text.lstrip().startswith("{") else None
    except ValueError:
        value = None
    return to_json_text(_opaque(value)) if isinstance(value, dict) else _blank(text)


def _label(text: str) -> str:
    return text if _LABEL.fullmatch(text) else _blank(text)


def _blank(text: str) -> str:
    return "x" * len(text)
