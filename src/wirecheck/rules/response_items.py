"""Rules that follow each item of a Responses stream from `added`, through its deltas, to the final output."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from wirecheck.rules.response_events import OUT_OF_ORDER, is_resumed
from wirecheck.rules.responses import final_response
from wirecheck.rules.rule import ERROR, WARNING, Hit, Scope, declare, examines
from wirecheck.wire.apis.responses.assembler import (
    DELTA_EVENTS,
    PART_DONE_EVENTS,
    ItemKeys,
    item_call,
    item_text,
    part_index,
)
from wirecheck.wire.jsontext import as_dict, as_list, as_str, as_text, joined
from wirecheck.wire.reading import Reading
from wirecheck.wire.scrubbing import holds_placeholder, is_placeholder
from wirecheck.wire.sse import Event

ITEM_NOT_ADDED = declare(
    "responses.item_not_added",
    ERROR,
    "An event refers to an item that was never added",
    "Clients create an item at `response.output_item.added`, and raise an exception on events for an item that they "
    "do not have.",
    "Do not stream, or read the stream with wirecheck's library.",
    "Send `response.output_item.added` before anything else about the item.",
    summary="{type:json} comes for an item that was not added",
    modes="responses-stream",
    needs="responses.basic responses.stream",
)
PART_NOT_ADDED = declare(
    "responses.part_not_added",
    ERROR,
    "Text comes for a part that was never added",
    "Clients append each delta to `content[content_index]`, which `response.content_part.added` creates.",
    "Iterate over the raw events.",
    "Send the part's `added` event before its first delta.",
    summary="{type} comes for a part that was not added",
    modes="responses-stream",
    needs="responses.basic responses.stream",
)
INDEX_GAP = declare(
    "responses.index_gap",
    ERROR,
    "Items or parts are not numbered from 0 without gaps",
    "`output_index` and `content_index` are positions in lists.",
    "Key items and parts by index in a map.",
    "Number the items of a response, and the parts of each item, 0, 1, 2.",
    summary={
        "part": "part {position} of an item has the index {index:json}",
        "item": "item {position} has the index {index:json}",
    },
    modes="responses-stream",
    needs="responses.basic responses.stream",
)
ITEM_CHANGES = declare(
    "responses.item_id_changes",
    ERROR,
    "An item's id, type, name or `call_id` changes from event to event",
    "Clients match an item's events by id, and answer a call by the `call_id` that they saw first or last.",
    "Match events by `output_index`.",
    "Set these fields when the item is added, and do not change them.",
    summary={
        "item_id": "the item's id goes from {before:json} to {after:json}",
        "field": "`{field}` goes from {before:json} to {after:json}",
    },
    modes="responses-stream",
    needs="responses.basic responses.stream",
)
ITEM_NOT_DONE = declare(
    "responses.item_not_done",
    ERROR,
    "An item never gets its `response.output_item.done`",
    "Some clients take items from that event alone, and never see this message or call.",
    "Read the terminal event's `output`.",
    "Close every item before the response.",
    summary="item {item} is never done",
    modes="responses-stream",
    needs="responses.basic responses.stream",
)
ITEMS_OVERLAP = declare(
    "responses.items_overlap",
    WARNING,
    "An item is added while a message or reasoning is still open",
    "At OpenAI items come one after another, so clients keep one current item and give it every delta. Parallel calls "
    "whose events are interleaved are not reported.",
    "Match events by `output_index`.",
    "Close each item before the next is added.",
    summary="item {item} is added before item {open_item} is done",
    modes="responses-stream",
    needs="responses.basic responses.stream",
)
PART_NOT_DONE = declare(
    "responses.part_not_done",
    WARNING,
    "A part or a call's arguments never get their `done` event",
    "Applications that wait for `response.output_text.done` or a similar event never act.",
    "Act on `response.output_item.done`.",
    "Close the text, then the part, then the item.",
    summary={
        "text": "an item is done with no `done` event for its text or arguments",
        "part": "an item is done with no `done` event for one of its parts",
    },
    modes="responses-stream",
    needs="responses.basic responses.stream",
)
TEXT_MISMATCH = declare(
    "responses.deltas_differ",
    ERROR,
    "The deltas do not add up to the finished text or arguments",
    "What the user saw while it streamed is not what is stored, and clients differ in which they keep.",
    "Trust the finished item.",
    "Build both from the same text.",
    summary={
        "text": "from character {start}, the deltas give {streamed:json} and `{field}` is {finished:json}",
        "no_deltas": "no delta came for the text {text:json}",
        "text_gone": "text was streamed, and the finished item has none",
    },
    modes="responses-stream",
    needs="responses.basic responses.stream",
    reads_content=True,
)
OUTPUT_EMPTY = declare(
    "responses.output_empty",
    WARNING,
    "The final `output` is empty though the model answered",
    "A helper that returns the final response gives an answer without text or calls.",
    "Collect items from `response.output_item.done`.",
    "Repeat them all in the terminal event.",
    summary={
        "counted": "`output` is empty, though {tokens:,} tokens were counted",
        "streamed": "`output` is empty",
    },
    modes="responses*",
    needs="responses.basic responses.stream",
)
CALL_NOT_STREAMED = declare(
    "responses.call_not_streamed",
    ERROR,
    "A function call is in the final `output`, and has no events of its own",
    "Codex and other agents take calls from `response.output_item.done`, so they end the turn without running it.",
    "Read calls from the terminal event's `output`.",
    "Send `response.output_item.added`, the arguments and `response.output_item.done` for each call.",
    summary="the call of {name:json} comes only in the terminal event",
    modes="responses-stream",
    needs="responses.tools_streamed",
)
OUTPUT_DIFFERS = declare(
    "responses.output_differs",
    ERROR,
    "The terminal event's `output` is not what was streamed",
    "Some clients use the streamed items and some the final items, so they get different answers, calls or ids.",
    "Collect items from `response.output_item.done`.",
    "Build the final `output` from the items that were streamed, in the same order.",
    summary={
        "field": "`{field}` was streamed as {streamed:json} and ends as {final:json}",
        "text": "the text was streamed as {streamed:json} and ends as {final:json}",
        "call": "the call's id, name or arguments differ from those streamed",
        "count": "the stream had {streamed} items, and `output` has {final}",
    },
    modes="responses-stream",
    needs="responses.basic responses.stream",
    reads_content=True,
)

_PART_EVENTS = {
    f"response.{name}_part.{step}": (holder, step)
    for name, holder in (("content", "content"), ("reasoning_summary", "summary"))
    for step in ("added", "done")
}
_Place = tuple[str, int]
"""The list that holds a part and its index there; a call's arguments are ("", 0)."""


@dataclass(slots=True)
class _Text:
    name: str
    pieces: list[str] = field(default_factory=list)
    done: bool = False


class _Item:
    """One item, as its events have described it so far."""

    def __init__(self, added: dict[str, Any]) -> None:
        self.fields = added
        self.done = False
        self._parts: dict[str, dict[int, bool]] = {}
        self._texts: dict[_Place, _Text] = {}

    def follow(self, kind: str, chunk: dict[str, Any], event: Event) -> Iterator[Hit]:
        if self.done:
            yield OUT_OF_ORDER.hit_as("after_item", "$.type", event, type=kind)
            return
        if _differ(known := self.fields.get("id"), named := chunk.get("item_id")):
            yield ITEM_CHANGES.hit_as("item_id", "$.item_id", event, before=known, after=named)
        if kind in _PART_EVENTS:
            yield from self._part(kind, chunk, event)
        elif kind in DELTA_EVENTS or kind in PART_DONE_EVENTS:
            yield from self._text(kind, chunk, event)
        elif kind == "response.output_item.done":
            yield from self._close(as_dict(chunk.get("item")), event)

    def _part(self, kind: str, chunk: dict[str, Any], event: Event) -> Iterator[Hit]:
        (holder, step), index = _PART_EVENTS[kind], part_index(chunk)
        parts, path = self._parts.setdefault(holder, {}), f"$.{holder}_index"
        if parts.get(index) or (step == "added" and index in parts):
            yield OUT_OF_ORDER.hit_as("part_again", path, event, type=kind, index=index)
        elif step == "added" and index != len(parts):
            yield INDEX_GAP.hit_as("part", path, event, position=len(parts), index=index)
        elif step == "done" and index not in parts:
            yield PART_NOT_ADDED.hit(path, event, type=kind)
        parts[index] = step == "done"
        if step == "done" and (text := self._texts.get((holder, index))):
            yield from _compare(text, as_dict(chunk.get("part")), "$.part", event)

    def _text(self, kind: str, chunk: dict[str, Any], event: Event) -> Iterator[Hit]:
        _, holder, part_type, name = DELTA_EVENTS[PART_DONE_EVENTS.get(kind, kind)]
        index = part_index(chunk)
        closed = self._parts.get(holder, {}).get(index)
        text = self._texts.get((holder, index)) or self._texts.setdefault((holder, index), _Text(name))
        if holder and closed is None and part_type != "reasoning_text":
            yield PART_NOT_ADDED.hit(f"$.{holder}_index", event, type=kind)
        if text.done or closed:
            yield OUT_OF_ORDER.hit_as("after_text", "$.type", event, type=kind)
        elif kind in DELTA_EVENTS:
            text.pieces.append(as_text(chunk.get("delta")))
        else:
            yield from _compare(text, chunk, "$", event)
            if not text.pieces and part_type == "output_text" and chunk.get(name):
                yield TEXT_MISMATCH.hit_as("no_deltas", f"$.{name}", event, text=chunk[name])
            text.pieces, text.done = text.pieces or [as_text(chunk.get(name))], True

    def _close(self, item: dict[str, Any], event: Event) -> Iterator[Hit]:
        for name in ("id", "type", "call_id", "name"):
            if _differ(before := self.fields.get(name), after := item.get(name)):
                yield ITEM_CHANGES.hit_as("field", f"$.item.{name}", event, field=name, before=before, after=after)
        for (holder, index), text in self._texts.items():
            parts = as_list(item.get(holder))
            if not holder or 0 <= index < len(parts):
                yield from _compare(text, as_dict(parts[index]) if holder else item, "$.item", event)
            elif not parts and item.get("type") == "message" and any(text.pieces):
                yield TEXT_MISMATCH.hit_as("text_gone", "$.item.content", event)
        if item.get("status") != "incomplete":
            if not all(text.done for text in self._texts.values()):
                yield PART_NOT_DONE.hit_as("text", event=event)
            elif not all(all(parts.values()) for parts in self._parts.values()):
                yield PART_NOT_DONE.hit_as("part", event=event)
        self.fields, self.done = item, True


def _compare(text: _Text, finished: dict[str, Any], path: str, event: Event) -> Iterator[Hit]:
    whole = finished.get(text.name)
    if text.pieces and isinstance(whole, str) and _texts_differ(streamed := joined(text.pieces), whole):
        differing = (at for at, (a, b) in enumerate(zip(streamed, whole, strict=False)) if a != b)
        start = max(0, next(differing, min(len(streamed), len(whole))) - 10)
        yield TEXT_MISMATCH.hit_as(
            "text", path, event, start=start, field=text.name, streamed=streamed[start:], finished=whole[start:]
        )


@examines(Scope.RESPONSES_STREAM)
def items(reading: Reading) -> Iterator[Hit]:
    if is_resumed(reading):
        return
    keys = ItemKeys()
    by_key: dict[int | str, _Item] = {}
    streamed: list[_Item] = []
    for event, chunk in reading.chunks:
        kind = as_str(as_dict(chunk).get("type"))
        if not kind.startswith("response.") or not ("output_index" in chunk or "item_id" in chunk or "item" in chunk):
            continue
        key, added = keys.of(chunk), kind == "response.output_item.added"
        if (
            added
            and key in by_key
            and by_key[key].fields.get("id") == as_dict(chunk.get("item")).get("id")
            and not by_key[key].done
        ):
            yield OUT_OF_ORDER.hit_as("item_again", "$.output_index", event, item=key)
            continue
        if added and isinstance(key, int) and key != len(streamed):
            yield INDEX_GAP.hit_as("item", "$.output_index", event, position=len(streamed), index=key)
        if added and streamed and not streamed[-1].done and streamed[-1].fields.get("type") in ("message", "reasoning"):
            yield ITEMS_OVERLAP.hit(event=event, item=len(streamed), open_item=len(streamed) - 1)
        if added or key not in by_key:
            by_key[key] = _Item(as_dict(chunk.get("item")))
            streamed.append(by_key[key])
            if not added:
                yield ITEM_NOT_ADDED.hit("$.output_index", event, type=kind)
        if not added:
            yield from by_key[key].follow(kind, chunk, event)
    yield from _against_final(reading, streamed)


@examines(Scope.RESPONSES)
def nothing_at_all(reading: Reading) -> Iterator[Hit]:
    reply = reading.response
    if reply and reply.status == "completed" and not reply.output and reply.usage:
        visible = (reply.usage.output_tokens or 0) - (reply.usage.reasoning_tokens or 0)
        if visible > 1:
            yield OUTPUT_EMPTY.hit_as("counted", "$.output", tokens=visible)


def _against_final(reading: Reading, streamed: list[_Item]) -> Iterator[Hit]:
    response, event = final_response(reading)
    if event is None or reading.error:
        return
    for position, item in enumerate(streamed):
        if not item.done and response.get("status") != "incomplete":
            yield ITEM_NOT_DONE.hit(event=event, item=position)
    final, path = [as_dict(item) for item in as_list(response.get("output"))], "$.response.output"
    calls = [item for item in final if item.get("type") == "function_call"]
    streamed_calls = sum(item.fields.get("type") in ("function_call", None) for item in streamed)
    if len(calls) > streamed_calls:
        yield CALL_NOT_STREAMED.hit(path, event, name=calls[streamed_calls].get("name"))
    elif streamed and not final:
        yield OUTPUT_EMPTY.hit_as("streamed", path, event)
    elif len(final) != len(streamed):
        yield OUTPUT_DIFFERS.hit_as("count", path, event, streamed=len(streamed), final=len(final))
    else:
        for position, (item, last) in enumerate(zip(streamed, final, strict=True)):
            if item.done:
                yield from _differences(item.fields, last, f"{path}[{position}]", event)


def _differences(streamed: dict[str, Any], final: dict[str, Any], path: str, event: Event) -> Iterator[Hit]:
    for name in ("type", "id"):
        if _differ(streamed.get(name), final.get(name)):
            yield OUTPUT_DIFFERS.hit_as(
                "field", f"{path}.{name}", event, field=name, streamed=streamed[name], final=final[name]
            )
    if _texts_differ(item_text(streamed), item_text(final)):
        yield OUTPUT_DIFFERS.hit_as("text", path, event, streamed=item_text(streamed), final=item_text(final))
    if (before := item_call(streamed)) != (after := item_call(final)) and _texts_differ(repr(before), repr(after)):
        yield OUTPUT_DIFFERS.hit_as("call", path, event)


def _differ(before: object, after: object) -> bool:
    return bool(before and after) and before != after and not is_placeholder(before, after)


def _texts_differ(before: str, after: str) -> bool:
    """A scrubber finds a secret in the whole text, and misses it where it is split over deltas."""
    return before != after and not (holds_placeholder(before) or holds_placeholder(after))
