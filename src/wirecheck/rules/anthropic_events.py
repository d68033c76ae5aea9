"""Rules on the order of the events in a stream of Anthropic's API, and on the blocks that they build."""

import re
from collections.abc import Iterator

from wirecheck.rules.rule import ERROR, WARNING, Hit, Scope, declare, examines
from wirecheck.wire.apis.anthropic.assembler import DELTAS, block_kind
from wirecheck.wire.jsontext import as_dict, as_int, as_list, as_str
from wirecheck.wire.reader import Reason
from wirecheck.wire.reading import Reading

START_MISSING = declare(
    "anthropic.start_missing",
    ERROR,
    "The stream does not begin with `message_start`",
    "SDKs build the message from that event, and raise an exception if a block comes before it.",
    "Do not stream, or read the stream with wirecheck's library.",
    "Send `message_start` first, with `content: []` and the input count.",
    summary="the first event is {type}",
    modes="anthropic-stream",
    needs="anthropic.stream",
)
END_MISSING = declare(
    "anthropic.end_missing",
    ERROR,
    "The stream ends without a stop reason",
    "The official SDK returns what came so far, with no error, so an incomplete answer looks complete.",
    "Count a message without `stop_reason` as failed.",
    "End with `message_delta` and `message_stop`, or with an `error` event.",
    summary="no stop reason came in {events:#event}",
    modes="anthropic-stream",
    needs="anthropic.stream",
)
STOP_MISSING = declare(
    "anthropic.stop_missing",
    WARNING,
    "A block or the message never gets its stop event",
    "Clients run a call at its `content_block_stop`, keep one open block at a time, and finish at `message_stop`.",
    "Treat the end of the body as the end of each open block.",
    "Stop each block before the next starts, and send `message_stop` last.",
    summary={
        "message": "no message_stop came",
        "block": "{type} comes while block {block} is open",
    },
    modes="anthropic-stream",
    needs="anthropic.stream",
)
OUT_OF_ORDER = declare(
    "anthropic.out_of_order",
    WARNING,
    "An event comes twice, or after its block or message has stopped",
    "The message and each block start once and stop once. The official SDK tolerates more, but other clients begin a "
    "second message, or lose what comes late.",
    "Do not stream, or read the stream with wirecheck's library.",
    "Send each start and stop once, with the deltas between them.",
    summary={
        "after_end": "{type} follows {last}",
        "start_again": "message_start comes again",
        "after_block": "{type} follows the stop of block {index:json}",
    },
    modes="anthropic-stream",
    needs="anthropic.stream",
)
EVENT_NAME = declare(
    "anthropic.event_name",
    ERROR,
    "An event's `event:` line is absent or differs from its `type`",
    "The official SDKs dispatch on that line, and silently drop such an event, even an error event.",
    "Assemble the bytes with wirecheck's library.",
    "Send the type as the event's name too.",
    summary={
        "differs": "{type} is named {name:json}",
        "absent": "{type} has no `event:` line",
    },
    modes="anthropic-stream",
    needs="anthropic.stream",
)
BLOCK_INDEX = declare(
    "anthropic.block_index",
    ERROR,
    "Block indexes have gaps or do not start at 0, or an event refers to a block that never started",
    "`index` is a position in a list. The official SDK raises an exception on an index past the end of the list, and "
    "loses a call if an index is reused.",
    "Do not stream, or read the stream with wirecheck's library.",
    "Number the blocks 0, 1, 2 as they start, and start each before its deltas.",
    summary={
        "gap": "block {block} has the index {index:json}",
        "not_started": "{type} comes for block {index:json}, which never started",
    },
    modes="anthropic-stream",
    needs="anthropic.stream anthropic.tools_streamed",
)
DELTA_KIND = declare(
    "anthropic.delta_kind",
    ERROR,
    "A delta does not fit its block",
    "The official SDK drops such a delta without an error, and other clients abort.",
    "Do not stream, or use each delta's own type.",
    "Stop the block, and start one of the right type, whenever the model goes from thinking to text or to a call.",
    summary="{type} comes for a block of the type {block_type:json}",
    modes="anthropic-stream",
    needs="anthropic.stream anthropic.tools_streamed",
)
CALLS_MERGED = declare(
    "anthropic.calls_merged",
    ERROR,
    "One call's fragments contain several JSON objects",
    "The official SDK keeps only the first object, so the other calls are lost. If the first object is `{}`, all the "
    "arguments are lost.",
    "Do not stream turns that may call tools.",
    "Give each call its own block, with its own index and id.",
    summary="the fragments of {name:q} join to {arguments:q}",
    modes="anthropic-stream",
    needs="tools.parallel@anthropic-stream",
    reads_content=True,
)
DONE_EVENT = declare(
    "anthropic.done_event",
    ERROR,
    "OpenAI's `[DONE]` comes as a named event",
    "This API has no `[DONE]`. The official Python SDK skips one that has no name, but parses a named one as JSON, and "
    "raises after the whole answer has come.",
    "Stop reading at `message_stop`.",
    "Leave `[DONE]` out.",
    summary="[DONE] is named {name:json}",
    modes="anthropic-stream",
    needs="anthropic.stream",
)

_OF_BLOCKS = ("content_block_start", "content_block_delta", "content_block_stop")
_KNOWN = ("message_start", *_OF_BLOCKS, "message_delta", "message_stop")
_JOINT = re.compile(r'\}\s*\{\s*["}]')


@examines(Scope.ANTHROPIC_STREAM)
def course(reading: Reading) -> Iterator[Hit]:
    for event in (each for each in reading.events if each.name and each.is_done):
        yield DONE_EVENT.hit(event=event, name=event.name)
    seen: set[str] = set()
    for event, chunk in reading.chunks:
        kind = as_str(as_dict(chunk).get("type"))
        if kind in (*_KNOWN, "error") and event.name != kind:
            yield EVENT_NAME.hit_as("differs" if event.name else "absent", event=event, type=kind, name=event.name)
        if kind not in _KNOWN:
            continue
        if not seen and kind != "message_start":
            yield START_MISSING.hit("$.type", event, type=kind)
        if "message_stop" in seen or (kind in _OF_BLOCKS and "message_delta" in seen):
            last = "message_stop" if "message_stop" in seen else "message_delta"
            yield OUT_OF_ORDER.hit_as("after_end", "$.type", event, type=kind, last=last)
        elif kind == "message_start" and kind in seen:
            yield OUT_OF_ORDER.hit_as("start_again", "$.type", event)
        seen.add(kind)
    if (
        reading.error
        or not (reading.events or reading.exchange.faithful)
        or reading.progress.reason == Reason.TIMED_OUT
    ):
        return
    if not (reading.anthropic and reading.anthropic.stop_reason):
        yield END_MISSING.hit(events=len(reading.events))
    elif "message_stop" not in seen:
        yield STOP_MISSING.hit_as("message")


@examines(Scope.ANTHROPIC_STREAM)
def block_events(reading: Reading) -> Iterator[Hit]:
    kinds: dict[int, str] = {}
    unstopped: set[int] = set()
    started = 0
    for event, chunk in reading.chunks:
        step, index = as_dict(chunk).get("type"), as_int(as_dict(chunk).get("index"))
        if step == "message_start" and not started:
            started = len(as_list(as_dict(chunk.get("message")).get("content")))
        if step in ("content_block_start", "message_delta") and unstopped:
            yield STOP_MISSING.hit_as("block", event=event, type=step, block=min(unstopped))
        if step not in _OF_BLOCKS or index is None:
            continue
        if step == "content_block_start":
            if index != started:
                yield BLOCK_INDEX.hit_as("gap", "$.index", event, block=started, index=index)
            kinds[index], started = block_kind(as_dict(chunk.get("content_block"))), started + 1
            unstopped.add(index)
        elif index not in kinds:
            yield BLOCK_INDEX.hit_as("not_started", "$.index", event, type=step, index=index)
        elif index not in unstopped:
            yield OUT_OF_ORDER.hit_as("after_block", "$.type", event, type=step, index=index)
        elif step == "content_block_stop":
            unstopped.remove(index)
        elif (kind := as_str(as_dict(chunk.get("delta")).get("type"))) in DELTAS and DELTAS[kind][0] != kinds[index]:
            yield DELTA_KIND.hit("$.delta.type", event, type=kind, block_type=kinds[index])


@examines(Scope.ANTHROPIC_STREAM)
def merged_calls(reading: Reading) -> Iterator[Hit]:
    for call in reading.anthropic.tool_calls if reading.anthropic else ():
        if call.parsed is None and call.arguments.rstrip().endswith("}") and _JOINT.search(call.arguments):
            yield CALLS_MERGED.hit(name=call.name, arguments=call.arguments)
