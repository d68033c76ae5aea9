"""A reply in a few lines, one aspect at a time."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from wirecheck.report.timeline import timeline_of
from wirecheck.wire.apis.tool_kinds import built_in_call
from wirecheck.wire.exchange import Ending
from wirecheck.wire.jsontext import as_dict, as_list, as_str, to_json_text
from wirecheck.wire.modes import answer_of
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.sse import Event
from wirecheck.wire.text import counted, one_line, quoted

WIDTH = 240
_MOST_LISTED = 4
_LONGEST_LINE = 600

Lines = Iterator[tuple[str, object]]


def clipped(text: str, most: int) -> str:
    """Both ends stay, since a stream usually goes wrong at its end."""
    if len(text) <= most:
        return text
    return f"{text[: most * 2 // 3]} [… {len(text) - most:,} characters left out …] {text[-(most - most * 2 // 3) :]}"


def outcome_of(reading: Reading) -> str:
    exchange = reading.exchange
    words = [f"HTTP {reading.status}" if reading.status else "no reply"]
    if exchange.ending is not Ending.COMPLETE:
        words.append(one_line(exchange.failure, WIDTH) or exchange.ending.replace("_", " "))
    return ", ".join(words)


def lines_of(reading: Reading, aspect: str) -> list[str]:
    said = ((label, value) for label, value in ASPECTS[aspect](reading) if value not in (None, ""))
    return [one_line(clipped(f"{label}: {value}" if label else str(value), _LONGEST_LINE)) for label, value in said]


def _status(reading: Reading) -> Lines:
    yield "", outcome_of(reading) + (", streamed" if reading.streamed else "")
    if error := reading.error:
        yield from {"error": error.message, "type": error.type, "code": error.code, "param": error.param}.items()
    elif reading.exchange.ending is Ending.COMPLETE and not reading.end.complete:
        yield "unusable", reading.end.detail


def _events(reading: Reading) -> Lines:
    """The stream's shape, with every index as it was sent."""
    runs = ((kind, sum(1 for _ in alike)) for kind, alike in groupby(event_kinds(reading)))
    yield "events", ", ".join(kind if times == 1 else f"{kind} ×{times:,}" for kind, times in runs)


def event_kinds(reading: Reading) -> list[str]:
    documents = {event.number: as_dict(chunk) for event, chunk in reading.chunks}
    return [_kind_of(event, documents.get(event.number)) for event in reading.events]


def _kind_of(event: Event, chunk: dict[str, Any] | None) -> str:
    if chunk is None:
        return "[DONE]" if event.is_done else "not JSON" if event.data else "no data"
    if name := as_str(chunk.get("type")):
        indexes = (to_json_text(chunk[key]) for key in ("index", "output_index", "content_index") if key in chunk)
        return name.removeprefix("response.") + "".join(f"[{index}]" for index in indexes)
    held = [word for choice in as_list(chunk.get("choices")) for word in _held_by(as_dict(choice))]
    return " + ".join(held + [key for key in ("usage", "error") if chunk.get(key)]) or "empty"


def _held_by(choice: dict[str, Any]) -> Iterator[str]:
    delta, index = as_dict(choice.get("delta")), choice.get("index")
    whose = f"choice[{to_json_text(index)}] " if index else ""
    yield from (whose + key for key, value in delta.items() if value and key != "tool_calls")
    for call in map(as_dict, as_list(delta.get("tool_calls"))):
        place = f"index {to_json_text(call['index'])}" if "index" in call else "no index"
        yield f"{whose}call[{place}]{' with id' if call.get('id') else ''}"
    if choice.get("finish_reason"):
        yield f"{whose}finish"


def _choices(reading: Reading) -> Lines:
    choices = reading.chat.choices if reading.chat else []
    sent = [as_dict(each).get("index") for each in as_list(as_dict(reading.json).get("choices"))]
    indexes = to_json_text(sent or [choice.index for choice in choices])
    yield "choices", reading.chat and f"{len(sent or choices)}, with the indexes {indexes}"
    yield from ((f"text of choice {each.index}", quoted(each.text, WIDTH)) for each in choices[1:_MOST_LISTED])


def _text(reading: Reading) -> Lines:
    yield "text", reading.assembled and quoted(reading.assembled.text, WIDTH)


def _reasoning(reading: Reading) -> Lines:
    for first in answer_of(reading).candidates[:1]:
        yield "reasoning", first.reasoning and quoted(first.reasoning, WIDTH)


def _logprobs(reading: Reading) -> Lines:
    for entries in (each.logprobs for each in answer_of(reading).candidates[:1] if each.logprobs):
        token, score, others = (as_dict(entries[0]).get(key) for key in ("token", "logprob", "top_logprobs"))
        first = f"{to_json_text(token)} at {score}, with {counted(len(as_list(others)), 'alternative')}"
        yield "logprobs", f"{len(entries):,}; the first is {first}"


def _calls(reading: Reading) -> Lines:
    calls = reading.assembled.tool_calls if reading.assembled else []
    items = reading.response.output if reading.response else []
    namespaces = {as_str(item.get("call_id")): as_str(item.get("namespace")) for item in items}
    for number, call in enumerate([*calls, *filter(None, map(built_in_call, items))][:_MOST_LISTED], 1):
        kind = "" if call.type == "function" else f" ({call.type})"
        name = f"{namespaces[call.id]}.{call.name}" if namespaces.get(call.id) else call.name
        yield f"call {number}{kind}", one_line(f"{name}({call.arguments})", WIDTH)


def _call_ids(reading: Reading) -> Lines:
    calls = reading.assembled.tool_calls if reading.assembled else []
    yield "call ids", ", ".join(quoted(call.id) for call in calls[:_MOST_LISTED])


def _finish(reading: Reading) -> Lines:
    yield "finish_reason", reading.chat and reading.chat.finish_reason
    yield "status", reading.response and reading.response.status
    if reading.response and reading.response.status == "incomplete":
        yield "reason", reading.response.incomplete_reason
        yield "last event", reading.response.terminal
    yield "stop_reason", reading.anthropic and reading.anthropic.stop_reason
    yield "stop_sequence", reading.anthropic and reading.anthropic.stop_sequence


def _input_tokens(reading: Reading) -> Lines:
    yield "input tokens", reading.usage and reading.usage.input_tokens


def _output_tokens(reading: Reading) -> Lines:
    yield "output tokens", reading.usage and reading.usage.output_tokens
    yield "reasoning tokens", (reading.usage and reading.usage.reasoning_tokens) or None


def _field(name: str) -> Callable[[Reading], Lines]:
    """The field is taken from the last document that has it."""

    def lines(reading: Reading) -> Lines:
        found = (each[name] for each in _objects(reading) if each.get(name) is not None)
        yield name, next(map(to_json_text, found), None)

    return lines


def _objects(reading: Reading) -> Iterator[dict[str, Any]]:
    for document in (as_dict(each) for _, each in reversed(reading.documents)):
        yield from (document, as_dict(document.get("response")), as_dict(document.get("message")))


def _message(reading: Reading) -> Lines:
    """The message as it was written, for faults of form."""
    if reading.api is not Api.CHAT:
        yield from _field("output" if reading.api is Api.RESPONSES else "content")(reading)
        return
    choices = (as_dict(each) for _, document in reading.documents for each in as_list(as_dict(document).get("choices")))
    parts = (to_json_text(each.get("message", each.get("delta"))) for each in choices)
    yield "deltas" if reading.streamed else "message", " ".join(parts)


def _vectors(reading: Reading) -> Lines:
    items = [*map(as_dict, as_list(as_dict(reading.json).get("data")))] if reading.api is Api.EMBEDDINGS else []
    yield "vectors", len(items) or None
    for item in items[:_MOST_LISTED]:
        vector = item.get("embedding")
        noun = "character" if isinstance(vector, str) else "item"
        size = f"{counted(len(vector), noun)}, " if isinstance(vector, str | list) else ""
        yield f"index {to_json_text(item.get('index'))}", size + one_line(to_json_text(vector), 50)


def _headers(*marks: str) -> Callable[[Reading], Lines]:
    return lambda reading: (
        (name, value)
        for name, value in reading.exchange.response.headers.items()
        if any(mark in name for mark in marks)
    )


def _timing(reading: Reading) -> Lines:
    yield "timing", (timeline := timeline_of(reading)) and timeline.caption


def _body(reading: Reading) -> Lines:
    yield "body", reading.exchange.response.body[: 2 * WIDTH].decode("utf-8", "replace")


ASPECTS: dict[str, Callable[[Reading], Lines]] = {
    "status": _status,
    "events": _events,
    "choices": _choices,
    "reasoning": _reasoning,
    "text": _text,
    "logprobs": _logprobs,
    "calls": _calls,
    "finish": _finish,
    "input_tokens": _input_tokens,
    "output_tokens": _output_tokens,
    "vectors": _vectors,
    "call_ids": _call_ids,
    "usage": _field("usage"),
    "model": _field("model"),
    "id": _field("id"),
    "message": _message,
    "content_type": _headers("content-type"),
    "id_headers": _headers("request-id", "requestid", "correlation", "trace"),
    "rate_headers": _headers("ratelimit", "retry-after"),
    "timing": _timing,
    "body": _body,
}
USUAL = tuple(ASPECTS)[: list(ASPECTS).index("call_ids")]
"""The others are shown only where they decide, since any two replies differ in ids and times."""
