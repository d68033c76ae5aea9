"""Rules on the shape of a Responses object, its items and its events."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from wirecheck.rules.rule import ERROR, NOTE, WARNING, Hit, Scope, declare, examines
from wirecheck.rules.shapes import FIELD_PROBLEMS, NULL, Grades, Shape, misfits
from wirecheck.wire.apis.responses.assembler import DELTA_EVENTS, PART_DONE_EVENTS, TERMINAL_EVENTS
from wirecheck.wire.jsontext import as_dict, as_list, as_str, as_text
from wirecheck.wire.reading import Reading
from wirecheck.wire.scrubbing import holds_placeholder, is_placeholder
from wirecheck.wire.sse import Event

FIELD_NEEDED = declare(
    "responses.field_needed",
    ERROR,
    "A response, item or event lacks a field that clients need",
    "Clients rely on ids, types and indexes, and read `output`, `content`, `text`, `annotations`, `call_id`, `name` "
    "and `arguments` without a check. Some raise an exception when one is absent, and some drop the item without an "
    "error.",
    "Read the raw reply with wirecheck's library.",
    "Send the field; an empty list is `[]`, not absent.",
    summary=FIELD_PROBLEMS,
    modes="responses*",
    needs="responses.basic responses.stream responses.tools_streamed",
)
FIELD_MISSING = declare(
    "responses.field_missing",
    WARNING,
    "A response, item or event lacks a field that OpenAI always sends",
    "Clients that validate against the specification fail without it.",
    "Read the field as optional.",
    "Send it, with null where the specification allows.",
    summary=FIELD_PROBLEMS,
    modes="responses*",
    needs="responses.basic responses.stream",
)
FIELD_TYPE = declare(
    "responses.field_type",
    ERROR,
    "A field of a response, item or event has the wrong type",
    "Clients that validate the reply refuse it, or drop the event without an error.",
    "Read the reply without strict validation, and convert the field.",
    "Send the field with the type that OpenAI's specification gives it.",
    summary=FIELD_PROBLEMS,
    modes="responses*",
    needs="responses.basic responses.stream",
)
FIELD_VALUE = declare(
    "responses.field_value",
    WARNING,
    "A field of a response, item or event has a value that OpenAI never sends",
    "Typed clients accept only fixed values for `object`, `status`, `role` and the types of parts.",
    "Do not branch on this field.",
    "Send one of the values in OpenAI's specification.",
    summary=FIELD_PROBLEMS,
    modes="responses*",
    needs="responses.basic responses.stream",
)
STATUS_MISMATCH = declare(
    "responses.status_mismatch",
    ERROR,
    "A response's status contradicts the rest of it",
    "The status must match the event that carries it. `incomplete` needs a reason, and `failed` needs an error. A "
    "completed response has neither, and has no unfinished message or call.",
    "Count a response as complete only where its status and its last event both say so.",
    "Derive the last event, the status and its details from the same outcome.",
    summary={
        "other_event": "{type} has the status {status:json}",
        "no_reason": "the status is incomplete, with no reason",
        "no_error": "the status is failed, with no error",
        "unfinished": "the status is {status}, though the request is not a background one",
        "has_reason": "the status is completed, with the reason {reason:json}",
        "has_error": "the status is completed, with an error",
        "item_unfinished": "the status is completed, and an item is {item_status}",
        "created_completed": "response.created has the status completed",
    },
    modes="responses*",
    needs="responses.basic responses.stream",
)
CALL_WITHOUT_ID = declare(
    "responses.call_without_id",
    NOTE,
    "A function call has a `call_id`, but no `id`",
    "The specification allows it, but OpenAI always sends one, and clients that keep items by id lose the call.",
    "Match events by `output_index`, and results by `call_id`.",
    "Give each item an id.",
    summary="a function call has no `id`",
    modes="responses*",
    needs="responses.tools_streamed",
)
ITEM_ID_REPEATED = declare(
    "responses.item_id_repeated",
    ERROR,
    "Two output items have the same id",
    "Clients keep items by id, so one replaces the other.",
    "Match events by `output_index`, and leave the ids out when you send items back.",
    "Give each item its own id.",
    summary="{times} items have the id {id:json}",
    modes="responses*",
    needs="responses.basic responses.stream",
)
ECHO_DIFFERS = declare(
    "responses.echo_differs",
    WARNING,
    "The response reports settings that differ from the request",
    "A response repeats the settings that it was made with. Another value means that the setting was dropped or "
    "changed, or that the field is a constant.",
    "Do not assume that the echoed settings were applied.",
    "Apply the setting and report it, or refuse it with 400.",
    summary="`{field}` was {asked:json} and is reported as {given:json}",
    modes="responses*",
    needs="responses.basic responses.stream",
    reads_content=True,
)

_USUAL = Grades(FIELD_MISSING, FIELD_TYPE, FIELD_VALUE)
_NEEDED = Grades(FIELD_NEEDED, FIELD_TYPE, FIELD_VALUE)
_TEXT = _NEEDED.required(str, may_be_empty=True)
_NUMBER = _NEEDED.required(int)
_NAME = _NEEDED.required(str)
_ITEM_STATES = ("in_progress", "completed", "incomplete")

_PARTS: dict[str, Shape] = {
    "output_text": {"text": _TEXT, "annotations": _NEEDED.required(list), "logprobs": _USUAL.optional(list)},
    "refusal": {"refusal": _TEXT},
    "summary_text": {"text": _TEXT},
    "reasoning_text": {"text": _TEXT},
}
_PART = _NEEDED.required(dict, fields={"type": _NEEDED.required(str, values=tuple(_PARTS))}, by_type=_PARTS)
_ITEMS: dict[str, Shape] = {
    "message": {
        "id": _NAME,
        "role": _NEEDED.required(str, values=("assistant",)),
        "status": _USUAL.required(str, values=_ITEM_STATES),
        "content": _NEEDED.required(list, items=_PART),
    },
    "function_call": {
        "id": _USUAL.optional(str),
        "call_id": _NAME,
        "name": _NAME,
        "arguments": _TEXT,
        "status": _USUAL.optional(str, values=_ITEM_STATES),
    },
    "custom_tool_call": {"call_id": _NAME, "name": _NAME, "input": _TEXT},
    "reasoning": {"id": _NAME, "summary": _USUAL.required(list, items=_PART)},
}
_ITEM = _NEEDED.required(dict, fields={"type": _NAME}, by_type=_ITEMS)
_RESPONSE = {
    "id": _NAME,
    "object": _USUAL.required(str, values=("response",)),
    "created_at": _USUAL.required(int, float),
    "model": _USUAL.required(str),
    "status": _USUAL.required(str, values=(*_ITEM_STATES, "failed", "cancelled", "queued")),
    "output": _NEEDED.required(list, items=_ITEM),
    "error": _USUAL.optional(dict, fields={"message": _USUAL.required(str)}),
    "incomplete_details": _USUAL.optional(
        dict, fields={"reason": _USUAL.optional(str, values=("max_output_tokens", "content_filter", "interrupted"))}
    ),
    "tools": _USUAL.optional(list),
    "tool_choice": _USUAL.optional(str, dict),
    "parallel_tool_calls": _USUAL.optional(bool),
    "temperature": _USUAL.optional(float, int),
    "top_p": _USUAL.optional(float, int),
    "max_output_tokens": _USUAL.optional(int),
    "previous_response_id": _USUAL.optional(str),
    "metadata": _USUAL.optional(dict),
    "usage": _USUAL.optional(
        dict,
        fields={
            **dict.fromkeys(("input_tokens", "output_tokens", "total_tokens"), _NUMBER),
            "input_tokens_details": _USUAL.required(
                dict, fields={"cached_tokens": _USUAL.required(int, NULL, absent=FIELD_NEEDED)}
            ),
            "output_tokens_details": _USUAL.required(
                dict, fields={"reasoning_tokens": _USUAL.required(int, NULL, absent=FIELD_NEEDED)}
            ),
        },
    ),
}


def _about_part(holder: str) -> Shape:
    # A function call may have no id of its own, and then its events have none.
    about_item = {"output_index": _NUMBER, "item_id": _NAME if holder else _USUAL.optional(str)}
    return about_item | ({f"{holder}_index": _NUMBER} if holder else {})


_EVENTS: dict[str, Shape] = {
    **{
        name: {"response": _NEEDED.required(dict, fields=_RESPONSE)}
        for name in ("response.created", "response.queued", "response.in_progress", *TERMINAL_EVENTS)
    },
    **{name: _about_part(holder) | {"delta": _TEXT} for name, (_, holder, _, _) in DELTA_EVENTS.items()},
    **{
        name: _about_part(DELTA_EVENTS[delta][1]) | {DELTA_EVENTS[delta][3]: _TEXT}
        for name, delta in PART_DONE_EVENTS.items()
    },
    **{f"response.output_item.{step}": {"output_index": _NUMBER, "item": _ITEM} for step in ("added", "done")},
    **{f"response.content_part.{step}": _about_part("content") | {"part": _PART} for step in ("added", "done")},
    **{
        f"response.reasoning_summary_part.{step}": _about_part("summary") | {"part": _PART}
        for step in ("added", "done")
    },
}
MODELLED_EVENTS = frozenset(_EVENTS)
_ANY_EVENT = {"type": _NAME}
_ECHOED = (
    "temperature",
    "top_p",
    "max_output_tokens",
    "previous_response_id",
    "parallel_tool_calls",
    "store",
    "instructions",
    "metadata",
)


def final_response(reading: Reading) -> tuple[dict[str, Any], Event | None]:
    """The body, or the response in a stream's terminal event; empty when that never came."""
    for event, chunk in reading.chunks:
        if as_dict(chunk).get("type") in TERMINAL_EVENTS:
            return as_dict(chunk.get("response")), event
    return as_dict(reading.json), None


@examines(Scope.RESPONSES)
def shape(reading: Reading) -> Iterator[Hit]:
    if not reading.streamed:
        yield from misfits(reading.json, _RESPONSE)
    for event, chunk in reading.chunks:
        if isinstance(chunk, dict) and not chunk.get("error"):
            yield from misfits(chunk, _EVENTS.get(as_str(chunk.get("type")), _ANY_EVENT), event)


@examines(Scope.RESPONSES)
def outcome(reading: Reading) -> Iterator[Hit]:
    response, event = final_response(reading)
    status, root = response.get("status"), "$.response" if event else "$"
    terminal = reading.response.terminal if reading.response else None
    reason = as_dict(response.get("incomplete_details")).get("reason")
    items = [as_dict(item) for item in as_list(response.get("output"))]
    path = f"{root}.status"
    if terminal and status and terminal != f"response.{status}":
        yield STATUS_MISMATCH.hit_as("other_event", path, event, type=terminal, status=status)
    elif status == "incomplete" and not reason:
        yield STATUS_MISMATCH.hit_as("no_reason", path, event)
    elif status == "failed" and not response.get("error"):
        yield STATUS_MISMATCH.hit_as("no_error", path, event)
    elif status in ("in_progress", "queued") and reading.request and not reading.request.get("background"):
        yield STATUS_MISMATCH.hit_as("unfinished", path, event, status=status)
    elif status == "completed" and reason:
        yield STATUS_MISMATCH.hit_as("has_reason", path, event, reason=reason)
    elif status == "completed" and response.get("error"):
        yield STATUS_MISMATCH.hit_as("has_error", path, event)
    elif status == "completed":
        # A call that a hosted program has made stays in progress until the client answers it.
        own = (item for item in items if as_dict(item.get("caller")).get("type") in (None, "direct"))
        for item in own:
            if item.get("type") in ("message", "function_call") and item.get("status") in ("in_progress", "incomplete"):
                yield STATUS_MISMATCH.hit_as("item_unfinished", path, event, item_status=item["status"])
    for opening, chunk in reading.chunks[:1]:
        first = as_dict(as_dict(chunk).get("response")).get("status")
        if as_dict(chunk).get("type") == "response.created" and first == "completed":
            yield STATUS_MISMATCH.hit_as("created_completed", "$.response.status", opening)
    for at, item in enumerate(items):
        if item.get("type") == "function_call" and item.get("call_id") and item.get("id") is None:
            yield CALL_WITHOUT_ID.hit(f"{root}.output[{at}].id", event)
    for identifier, times in Counter(filter(None, (as_str(item.get("id")) for item in items))).most_common(1):
        if times > 1 and not is_placeholder(identifier):
            yield ITEM_ID_REPEATED.hit(f"{root}.output", event, times=times, id=identifier)


@examines(Scope.RESPONSES)
def echo(reading: Reading) -> Iterator[Hit]:
    response, event = final_response(reading)
    for name in _ECHOED:
        asked, given = reading.request.get(name), response.get(name)
        if asked in (None, "", {}) or name not in response or asked == given or _is_scrubbed(asked, given):
            continue
        # Single precision on the way changes the last digits.
        if isinstance(asked, float) and isinstance(given, float) and abs(asked - given) < 1e-4:
            continue
        yield ECHO_DIFFERS.hit(f"$.{name}", event, field=name, asked=asked, given=given)


def _is_scrubbed(*values: object) -> bool:
    return is_placeholder(*values) or any(holds_placeholder(as_text(value)) for value in values)
