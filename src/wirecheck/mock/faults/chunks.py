"""Chat chunks with a field that is missing, repeated or out of place."""

from collections.abc import Iterator

from wirecheck.mock.call import MODEL, Event, Json, MockCall, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import (
    at,
    each,
    finishes_as,
    on_events,
    removes,
    sets,
    streamed,
)

fault = declaring("stream")


@fault("finish-reason-twice", 'After "tool_calls", one more chunk says "stop".')
@on_events
def _(events: list[Event]) -> Iterator[Event]:
    for event in events:
        yield event
        if parts.choice_of(event).get("finish_reason") == "tool_calls":
            yield parts.chunk_like(event, {}, "stop")


@fault("content-after-finish", "The last text comes after the finish reason.")
@on_events
def _(events: list[Event]) -> list[Event]:
    for position in range(2, len(events)):
        if parts.finishes(events[position]):
            events[position - 1], events[position] = events[position], events[position - 1]
    return events


@fault("choice-without-delta", "A filter's verdict comes as a choice that has no delta.")
@on_events
def _(events: list[Event]) -> list[Event]:
    choice = {"index": 0, "finish_reason": None, "content_filter_results": {"hate": {"filtered": False}}}
    return [*events[:2], {"id": "", "object": "", "created": 0, "model": "", "choices": [choice]}, *events[2:]]


@fault("chunk-id-changes", "Each chunk has a new id.")
@streamed
@at(Stage.REPLY)
def _(call: MockCall) -> None:
    for data in parts.objects(call):
        data["id"] = call.hex_id("chatcmpl-", 24)


@fault("chunk-created-changes", "Each chunk has a later created time.")
@streamed
@at(Stage.REPLY)
def _(call: MockCall) -> None:
    for position, data in enumerate(parts.objects(call)):
        data["created"] += position


@fault("chunk-without-choices", "The usage chunk has no choices key.")
@streamed
@each(parts.objects)
def _(data: Json) -> None:
    if not data.get("choices"):
        data.pop("choices", None)


fault("finish-reason-never-sent", "No chunk has a finish reason.", streamed(sets(parts.choices, finish_reason=None)))
fault("finish-reason-empty-string", 'Chunks before the last have "finish_reason": "".', finishes_as(None, ""))
fault("role-never-sent", "No delta has a role.", streamed(removes(parts.messages, "role")))
fault(
    "role-repeated",
    "Each delta has the role.",
    streamed(each(parts.messages)(lambda delta: delta.update(role="assistant"))),
)
fault("chunk-object-wrong", 'Chunks say "chat.completion".', streamed(sets(parts.objects, object="chat.completion")))
fault("chunk-model-missing", "Chunks do not name the model.", streamed(removes(parts.objects, "model")))
fault(
    "chunk-tier-unknown",
    'Chunks have the service_tier "on_demand".',
    streamed(sets(parts.objects, service_tier="on_demand")),
)
fault("role-is-model", 'In a stream, the role is "model".', streamed(sets(parts.messages, role="model")))
fault(
    "finish-key-absent",
    "Chunks leave out finish_reason until it has a value.",
    streamed(each(parts.choices)(lambda choice: choice.get("finish_reason") or choice.pop("finish_reason", None))),
)
fault(
    "stream-choices-from-one",
    "In a stream, choices are numbered from 1.",
    streamed(each(parts.choices)(lambda choice: choice.update(index=choice["index"] + 1))),
)


@fault("chunk-model-changes", "The last chunk names the model by another name.")
@streamed
@at(Stage.REPLY)
def _(call: MockCall) -> None:
    for data in parts.objects(call)[-1:]:
        data["model"] = f"local/{MODEL}"


@fault("finish-reason-repeated", "The chunk with the finish reason comes twice.")
@on_events
def _(events: list[Event]) -> Iterator[Event]:
    for event in events:
        yield event
        if parts.finishes(event):
            yield parts.chunk_like(event, {}, parts.choice_of(event)["finish_reason"])


@fault(
    "role-comes-last",
    "The role comes with the finish reason, after the text.",
    streamed(removes(parts.messages, "role")),
)
@on_events
def _(events: list[Event]) -> list[Event]:
    for event in filter(parts.finishes, events):
        parts.delta_of(event)["role"] = "assistant"
    return events
