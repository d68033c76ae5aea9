"""Faults in the streams of Anthropic's Messages API."""

import re
from collections.abc import Iterator
from copy import deepcopy

from wirecheck.mock.api import anthropic_reply
from wirecheck.mock.call import Event, Hook, Json, MockCall, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.anthropic import blocks
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import ANTHROPIC, at, each, on_events, removes, streamed
from wirecheck.mock.model.job import JobChoice
from wirecheck.wire.jsontext import as_dict, as_str

fault = declaring("anthropic")


def _kind(event: Event) -> str:
    """The type of the event's delta or block, where it has one."""
    data = as_dict(event)
    return as_str(as_dict(data.get("delta") or data.get("content_block")).get("type") or data.get("type"))


def _without(*kinds: str) -> Hook:
    return on_events(lambda events: [event for event in events if _kind(event) not in kinds], ANTHROPIC)


def _of_blocks(call: MockCall) -> list[Json]:
    return [event for event in parts.objects(call) if "index" in event]


def _merging_calls(events: list[Event]) -> Iterator[Event]:
    indexes = [as_dict(event)["index"] for event in events if _kind(event) == "tool_use"]
    for event in events:
        index, kind = as_dict(event).get("index"), _kind(event)
        if index not in indexes:
            yield event
        elif (kind, index) in (("tool_use", indexes[0]), ("content_block_stop", indexes[-1])) or "delta" in kind:
            yield as_dict(event) | {"index": indexes[0]}


def _with_empty_text(events: list[Event]) -> list[Event]:
    if _kind(events[1]) != "tool_use":
        return events
    later = [each | {"index": each["index"] + 1} if "index" in each else each for each in parts.dicts(events[1:])]
    start = {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    return [events[0], start, {"type": "content_block_stop", "index": 0}, *later]


fault("parallel-calls-merged", "Parallel calls are streamed in one block.", on_events(_merging_calls, ANTHROPIC))
fault(
    "block-index-gap",
    "Block indexes skip a number after each block.",
    each(_of_blocks, ANTHROPIC)(lambda event: event.update(index=2 * event["index"])),
)


@fault("delta-kind-mismatch", "A block opens as text, and then gets thinking deltas.")
@streamed
@each(blocks("thinking"), ANTHROPIC)
def _(block: Json) -> None:
    block.clear()
    block.update(type="text", text="")


fault(
    "message-start-twice",
    "Each stream has two message_start events.",
    on_events(lambda events: [deepcopy(events[0]), *events], ANTHROPIC),
)
fault("message-start-missing", "A stream has no message_start.", _without("message_start"))
fault(
    "message-stop-missing",
    "A stream ends after its last delta, with no stop of any kind.",
    _without("content_block_stop", "message_delta", "message_stop"),
)
fault("block-stop-missing", "No block gets its content_block_stop.", _without("content_block_stop"))
fault("signature-lost", "A streamed thinking block gets no signature_delta.", _without("signature_delta"))
fault(
    "empty-leading-text-block", "An empty text block is streamed before a call.", on_events(_with_empty_text, ANTHROPIC)
)
fault(
    "call-opens-without-input",
    "A streamed call opens without input.",
    streamed(removes(blocks("tool_use"), "input", apis=ANTHROPIC)),
)


@fault("event-line-missing", "Events have no event: line.")
@streamed
@at(Stage.BYTES, ANTHROPIC)
def _(call: MockCall) -> None:
    call.frames = [re.sub(rb"(?m)^event:.*\n", b"", each) if isinstance(each, bytes) else each for each in call.frames]


@fault("stream-error-as-end-turn", 'A streamed prompt that is too long gets an empty reply that ends with "end_turn".')
@streamed
@at(Stage.REPLY, ANTHROPIC)
def _(call: MockCall) -> None:
    if len(call.prompt) >= call.limits.window:
        call.outcome.choices = [JobChoice()]
        parts.stream_instead(call, anthropic_reply.events(anthropic_reply.message(call, 0), JobChoice()))


@fault("start-input-zero", "message_start says input_tokens 0, and the real count comes at the end.")
@each(parts.objects, ANTHROPIC)
def _(event: Json) -> None:
    if _kind(event) == "message_start":
        event["message"]["usage"] = {"input_tokens": 0, "output_tokens": 0}


@fault("stream-usage-null", "message_delta has no usage.")
@each(parts.objects, ANTHROPIC)
def _(event: Json) -> None:
    if _kind(event) == "message_delta":
        event["usage"] = None


fault(
    "done-after-message-stop",
    "A named event with OpenAI's [DONE] follows message_stop.",
    on_events(lambda events: [*events, b"event: data\ndata: [DONE]\n\n"], ANTHROPIC),
)
