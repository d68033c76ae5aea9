"""Finds the parts of a reply, whether it is streamed or not, and whatever other faults have done to it."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from wirecheck.mock.call import DONE, Event, Json, MockCall
from wirecheck.wire.jsontext import as_dict, as_list


def dicts(value: object) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def objects(call: MockCall) -> list[Json]:
    """The body of a successful reply, or the data of each of its events."""
    if call.reply.status != 200:
        return []
    return dicts([call.reply.body] if call.reply.events is None else call.reply.events)


def choices(call: MockCall) -> list[Json]:
    return [choice for data in objects(call) for choice in dicts(data.get("choices"))]


def messages(call: MockCall) -> list[Json]:
    """Each message or delta."""
    return dicts([choice.get("message", choice.get("delta")) for choice in choices(call)])


def tool_calls(call: MockCall) -> list[Json]:
    """Each tool call, or each fragment of one."""
    return [made for message in messages(call) for made in dicts(message.get("tool_calls"))]


def usages(call: MockCall) -> list[Json]:
    return dicts([data.get("usage") for data in objects(call)])


def responses(call: MockCall) -> list[Json]:
    """Each response object: the body, or those inside events."""
    return [found for data in objects(call) if "output" in (found := data.get("response", data))]


def output_items(call: MockCall) -> list[Json]:
    in_events = dicts([data.get("item") for data in objects(call)])
    return in_events + [item for response in responses(call) for item in dicts(response["output"])]


def nested(value: Any) -> Iterator[Json]:
    """Every object in a JSON value."""
    if isinstance(value, dict):
        yield value
    for inner in [*value.values()] if isinstance(value, dict) else as_list(value):
        yield from nested(inner)


def choice_of(event: Event) -> Json:
    return next(iter(dicts(as_dict(event).get("choices"))), {})


def delta_of(event: Event) -> Json:
    return as_dict(choice_of(event).get("delta"))


def fragment_of(event: Event) -> Json:
    return next(iter(dicts(delta_of(event).get("tool_calls"))), {})


def finishes(event: Event) -> bool:
    return bool(choice_of(event).get("finish_reason"))


def chunk_like(event: Event, delta: Json, finish: str | None = None) -> Json:
    """A new chunk of the same stream and choice."""
    step = {"index": choice_of(event).get("index", 0), "delta": delta, "logprobs": None, "finish_reason": finish}
    return deepcopy(as_dict(event)) | {"choices": [step]}


def end_of(events: list[Event]) -> int:
    """The position of [DONE], or where it would be."""
    return events.index(DONE) if DONE in events else len(events)


def error(call: MockCall) -> Json:
    """The error object of a refusal; empty for any other reply."""
    return as_dict(as_dict(call.reply.body).get("error")) if call.reply.status != 200 else {}


def stream_instead(call: MockCall, events: list[Event]) -> None:
    call.reply.status, call.reply.body, call.reply.events = 200, None, events
    call.reply.headers["content-type"] = "text/event-stream"
