"""The objects and events of Open Responses 2026-04-24, and the walk that holds a value against them.

In these tables a type stands for its values, a set for its strings, a tuple for any of its members, and a list for an
array of its one member. A dict is an object, in which a name that ends in `?` may be absent.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from wirecheck.wire.jsontext import as_str

VERSION = "2026-04-24"


class Tagged(NamedTuple):
    """An object whose `type` says which fields it has."""

    kinds: Mapping[str, Mapping[str, object]]
    extension: Mapping[str, object] | None = None
    """The fields of a type with a vendor's prefix, such as `acme:trace`, where one is allowed."""


class SpecMismatch(NamedTuple):
    path: str
    is_absent: bool = False
    value: object = None


_NULL = type(None)
_NUMBER, _TEXT_OR_NULL, _INTEGER_OR_NULL = (int, float), (str, _NULL), (int, _NULL)
_STATUS = {"in_progress", "completed", "incomplete"}
_CHOICES = {"none", "auto", "required"}

_TOP_LOGPROB = {"token": str, "logprob": _NUMBER, "bytes": [int]}
_LOGPROBS = [_TOP_LOGPROB | {"top_logprobs": [_TOP_LOGPROB]}]
_ANNOTATION = Tagged({"url_citation": {"url": str, "start_index": int, "end_index": int, "title": str}})
_INPUT_PARTS: dict[str, Mapping[str, object]] = {
    "input_text": {"text": str},
    "input_image": {"image_url": _TEXT_OR_NULL, "detail": {"low", "high", "auto"}},
    "input_file": {"filename?": str, "file_url?": str},
}
_PARTS: dict[str, Mapping[str, object]] = {
    **_INPUT_PARTS,
    **{name: {"text": str} for name in ("text", "summary_text", "reasoning_text")},
    "output_text": {"text": str, "annotations": [_ANNOTATION], "logprobs?": _LOGPROBS},
    "refusal": {"refusal": str},
}
_PART = Tagged(_PARTS)
_ITEM = Tagged(
    {
        "message": {
            "id": str,
            "status": _STATUS,
            "role": {"user", "assistant", "system", "developer"},
            "content": [Tagged(_PARTS | {"input_video": {"video_url": str}})],
            "phase?": {"commentary", "final_answer"},
        },
        "function_call": {"id": str, "call_id": str, "name": str, "arguments": str, "status": _STATUS},
        "function_call_output": {"id": str, "call_id": str, "output": (str, [Tagged(_INPUT_PARTS)]), "status": _STATUS},
        "reasoning": {"id": str, "summary": [_PART], "content?": [_PART], "encrypted_content?": str},
        "compaction": {"id": str, "encrypted_content": str, "created_by?": str},
    },
    extension={"id": str, "status": str},
)
_USAGE = {
    **dict.fromkeys(("input_tokens", "output_tokens", "total_tokens"), int),
    "input_tokens_details": {"cached_tokens": int},
    "output_tokens_details": {"reasoning_tokens": int},
}
_FUNCTION = {"name": str, "description": _TEXT_OR_NULL, "parameters": (dict, _NULL), "strict": (bool, _NULL)}
_NAMED_FUNCTION = {"function": {"name?": str}}
# The published schema allows only null as `schema`, which no server that repeats a request's schema can meet.
_JSON_SCHEMA = {"name": str, "description": _TEXT_OR_NULL, "schema": (dict, _NULL), "strict": bool}
_REASONING = {
    "effort": ({"none", "low", "medium", "high", "xhigh"}, _NULL),
    "summary": ({"concise", "detailed", "auto"}, _NULL),
}

RESPONSE = {
    **dict.fromkeys(("id", "status", "model", "service_tier"), str),
    "object": {"response"},
    "output": [_ITEM],
    "usage": (_USAGE, _NULL),
    "error": ({"code": str, "message": str}, _NULL),
    "incomplete_details": ({"reason": str}, _NULL),
    **dict.fromkeys(("created_at", "top_logprobs"), int),
    **dict.fromkeys(("completed_at", "max_output_tokens", "max_tool_calls"), _INTEGER_OR_NULL),
    **dict.fromkeys(("previous_response_id", "instructions", "safety_identifier", "prompt_cache_key"), _TEXT_OR_NULL),
    **dict.fromkeys(("temperature", "top_p", "presence_penalty", "frequency_penalty"), _NUMBER),
    **dict.fromkeys(("parallel_tool_calls", "store", "background"), bool),
    "tools": [Tagged({"function": _FUNCTION})],
    "tool_choice": (
        _CHOICES,
        Tagged({**_NAMED_FUNCTION, "allowed_tools": {"tools": [Tagged(_NAMED_FUNCTION)], "mode": _CHOICES}}),
    ),
    "truncation": {"auto", "disabled"},
    "text": {
        "format": Tagged({"text": {}, "json_object": {}, "json_schema": _JSON_SCHEMA}),
        "verbosity?": {"low", "medium", "high"},
    },
    "reasoning": (_REASONING, _NULL),
    "metadata": object,
}
COMPACTED = {"id": str, "object": {"response.compaction"}, "output": [_ITEM], "created_at": int, "usage": _USAGE}

_IN_ITEM = {"item_id": str, "output_index": int}
_IN_CONTENT, _IN_SUMMARY = _IN_ITEM | {"content_index": int}, _IN_ITEM | {"summary_index": int}
_DELTA = {"delta": str, "obfuscation?": str}
_STAGES, _STEPS = ("created", "queued", "in_progress", "completed", "failed", "incomplete"), ("added", "done")
_EVENTS: dict[str, Mapping[str, object]] = {
    **{f"response.{stage}": {"response": RESPONSE} for stage in _STAGES},
    **{f"response.output_item.{step}": {"output_index": int, "item": (_ITEM, _NULL)} for step in _STEPS},
    **{f"response.content_part.{step}": _IN_CONTENT | {"part": _PART} for step in _STEPS},
    **{f"response.reasoning_summary_part.{step}": _IN_SUMMARY | {"part": _PART} for step in _STEPS},
    "response.output_text.delta": _IN_CONTENT | _DELTA | {"logprobs?": _LOGPROBS},
    "response.output_text.done": _IN_CONTENT | {"text": str, "logprobs?": _LOGPROBS},
    "response.output_text.annotation.added": _IN_CONTENT
    | {"annotation_index": int, "annotation": (_ANNOTATION, _NULL)},
    "response.refusal.delta": _IN_CONTENT | {"delta": str},
    "response.refusal.done": _IN_CONTENT | {"refusal": str},
    "response.reasoning.delta": _IN_CONTENT | _DELTA,
    "response.reasoning.done": _IN_CONTENT | {"text": str},
    "response.reasoning_summary_text.delta": _IN_SUMMARY | _DELTA,
    "response.reasoning_summary_text.done": _IN_SUMMARY | {"text": str},
    "response.function_call_arguments.delta": _IN_ITEM | _DELTA,
    "response.function_call_arguments.done": _IN_ITEM | {"arguments": str},
    "error": {"error": {"type": str, "code": _TEXT_OR_NULL, "message": str, "param": _TEXT_OR_NULL}},
}
_NUMBERED = {"sequence_number": int}
EVENT = Tagged({name: {**_NUMBERED, **fields} for name, fields in _EVENTS.items()}, extension=_NUMBERED)


def mismatches(value: Any, wanted: Any, path: str = "") -> Iterator[SpecMismatch]:
    """A path names no position in an array, so that one mistake in many items reads the same."""
    choices = wanted if type(wanted) is tuple else (wanted,)
    fitting = next((each for each in choices if _is_of_kind(value, each)), None)
    if fitting is None:
        yield SpecMismatch(path, value=value)
    elif isinstance(fitting, list):
        for item in value:
            yield from mismatches(item, fitting[0], path)
    elif isinstance(fitting, Tagged):
        yield from mismatches(value, _fields_of(fitting, as_str(value.get("type"))), path)
    elif isinstance(fitting, dict):
        for key, inner in fitting.items():
            name = key.removesuffix("?")
            place = f"{path}.{name}" if path else name
            if name in value:
                yield from mismatches(value[name], inner, place)
            elif name == key:
                yield SpecMismatch(place, is_absent=True)


def _fields_of(tagged: Tagged, kind: str) -> dict[str, object]:
    if tagged.extension and ":" in kind:
        return dict(tagged.extension)
    return {"type": set(tagged.kinds), **tagged.kinds.get(kind, {})}


def _is_of_kind(value: object, wanted: object) -> bool:
    if isinstance(wanted, set):
        return isinstance(value, str) and value in wanted
    if isinstance(wanted, Tagged | dict):
        return isinstance(value, dict)
    if isinstance(wanted, list):
        return isinstance(value, list)
    # JSON does not tell 1.0 from 1.
    return wanted in (object, type(value)) or (wanted is int and isinstance(value, float) and value.is_integer())
