"""Rules on a Responses stream as a whole: its first and last event, their numbers and their names."""

import re
from collections.abc import Iterator

from wirecheck.rules.responses import MODELLED_EVENTS
from wirecheck.rules.rule import ERROR, WARNING, Hit, Scope, declare, examines
from wirecheck.wire.apis.responses.assembler import TERMINAL_EVENTS
from wirecheck.wire.jsontext import as_dict, as_int, as_str
from wirecheck.wire.reader import Reason
from wirecheck.wire.reading import Reading
from wirecheck.wire.scrubbing import is_placeholder

CREATED_MISSING = declare(
    "responses.created_missing",
    ERROR,
    "The stream does not begin with `response.created`",
    "Stream helpers build their snapshot from that event, and raise an exception on anything before it.",
    "Iterate over the raw events.",
    "Send `response.created` first.",
    summary="the first event is {type:json}",
    modes="responses-stream",
    needs="responses.basic responses.stream",
)
TERMINAL_MISSING = declare(
    "responses.terminal_missing",
    ERROR,
    "The stream ends without a terminal event",
    "Only `response.completed`, `response.incomplete` or `response.failed` says that the answer is whole, and "
    "carries the usage.",
    "Count such a stream as failed.",
    "Always end with one of the three.",
    summary="the stream stops after {events:#event}",
    modes="responses-stream",
    needs="responses.basic responses.stream",
)
OUT_OF_ORDER = declare(
    "responses.out_of_order",
    ERROR,
    "An event comes twice, or after its response, item or part is done",
    "The response, each item and each part open once and close once, and get no events after that. Clients lose "
    "events that come late, and act twice on events that come twice.",
    "Do not stream, or read the stream with wirecheck's library.",
    "Send each `added` and `done` event once, with the deltas between them, and the terminal event last.",
    summary={
        "after_end": "{type:json} follows {last}",
        "created_again": "response.created comes again",
        "after_item": "{type:json} follows its item's `done`",
        "part_again": "{type} comes again for part {index:json}",
        "after_text": "{type} follows the `done` of its text or part",
        "item_again": "item {item:json} is added again",
    },
    modes="responses-stream",
    needs="responses.basic responses.stream",
)
ID_CHANGES = declare(
    "responses.id_changes",
    ERROR,
    "The response's id changes within one stream",
    "An application that keeps the first id for `previous_response_id` then names a response that does not exist.",
    "Use the id of the terminal event.",
    "Make the id once for each request.",
    summary="the id goes from {before:json} to {after:json}",
    modes="responses-stream",
    needs="responses.basic responses.stream",
)
SEQUENCE = declare(
    "responses.sequence_numbers",
    WARNING,
    "`sequence_number` does not count from 0 without gaps",
    "Clients resume a stream from it, and treat a gap as a lost event.",
    "Take events in the order in which they arrive.",
    "Number every event, in the order sent.",
    summary={
        "absent": "an event has no integer `sequence_number`",
        "wrong": "the sequence number is {number:json} where {expected} is expected",
    },
    modes="responses-stream",
    needs="responses.basic responses.stream",
)
EVENT_NAME = declare(
    "responses.event_name",
    WARNING,
    "An event's `event:` line is absent or differs from its `type`",
    "Clients built on an event source dispatch on that line.",
    "Dispatch on the JSON `type`.",
    "Send the type as the event's name too.",
    summary={
        "differs": "{type:json} is named {name:json}",
        "absent": "{type:json} has no `event:` line",
    },
    modes="responses-stream",
    needs="responses.basic responses.stream",
)
UNKNOWN_EVENT = declare(
    "responses.unknown_event",
    WARNING,
    "An event has a type that OpenAI does not define",
    "Clients ignore it, and lose what it holds, or they raise.",
    "Skip unknown events.",
    "Use the types in OpenAI's specification.",
    summary="the type is {type:json}",
    modes="responses-stream",
    needs="responses.basic responses.stream",
)

# Events of audio, annotations and hosted tools, whose fields and order no rule examines.
_OTHER_EVENTS = re.compile(
    r"error|keepalive|response\.(?:audio\..*|output_text\.annotation\.added|\w+_call\w*\..*|mcp_.*)"
)


def is_resumed(reading: Reading) -> bool:
    """A stream that is taken up again lacks its start."""
    return "starting_after=" in reading.exchange.request.url


@examines(Scope.RESPONSES_STREAM)
def course(reading: Reading) -> Iterator[Hit]:
    seen: set[str] = set()
    terminal = identifier = ""
    for event, chunk in reading.chunks:
        kind = as_str(as_dict(chunk).get("type"))
        if not kind.startswith("response."):
            continue
        if not seen and kind not in ("response.created", "response.failed") and not is_resumed(reading):
            yield CREATED_MISSING.hit("$.type", event, type=kind)
        if terminal:
            yield OUT_OF_ORDER.hit_as("after_end", "$.type", event, type=kind, last=terminal)
        elif kind == "response.created" and kind in seen:
            yield OUT_OF_ORDER.hit_as("created_again", "$.type", event)
        seen.add(kind)
        terminal = terminal or (kind if kind in TERMINAL_EVENTS else "")
        if named := as_str(as_dict(chunk.get("response")).get("id")):
            if identifier and named != identifier and not is_placeholder(identifier, named):
                yield ID_CHANGES.hit("$.response.id", event, before=identifier, after=named)
            identifier = named
    recorded = reading.events or reading.exchange.faithful
    if not terminal and not reading.error and recorded and reading.progress.reason != Reason.TIMED_OUT:
        yield TERMINAL_MISSING.hit(events=len(reading.events))


@examines(Scope.RESPONSES_STREAM)
def labels(reading: Reading) -> Iterator[Hit]:
    expected = None if is_resumed(reading) else 0
    for event, chunk in reading.chunks:
        kind = as_str(as_dict(chunk).get("type"))
        if not kind:
            continue
        number = as_int(chunk.get("sequence_number"))
        if kind in ("keepalive", "error"):
            # One that a gateway has put in may repeat a number, or have none.
            expected = number + 1 if number is not None and number == expected else expected
            continue
        if number is None:
            yield SEQUENCE.hit_as("absent", "$.sequence_number", event)
        elif expected is not None and number != expected:
            yield SEQUENCE.hit_as("wrong", "$.sequence_number", event, number=number, expected=expected)
        expected = None if number is None else number + 1
        if event.name != kind:
            yield EVENT_NAME.hit_as("differs" if event.name else "absent", event=event, type=kind, name=event.name)
        if kind not in MODELLED_EVENTS and not _OTHER_EVENTS.fullmatch(kind[:100]):
            yield UNKNOWN_EVENT.hit("$.type", event, type=kind)
