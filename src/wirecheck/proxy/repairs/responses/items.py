"""The items of one response: which event is about which, and what the final output must then be."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field

from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.repairer import Json
from wirecheck.proxy.repairs.responses.item import ORDER, PART_EVENTS, ItemStream
from wirecheck.proxy.repairs.responses.output import check_call
from wirecheck.proxy.repairs.responses.request import ResponsesPlan
from wirecheck.proxy.repairs.responses.shapes import ItemShapes, settle
from wirecheck.proxy.repairs.responses.tools import CALLS
from wirecheck.wire.apis.responses.assembler import DELTA_EVENTS, PART_DONE_EVENTS, ItemKeys, item_text
from wirecheck.wire.jsontext import as_dict, as_str, as_text, joined
from wirecheck.wire.limits import MOST_PARTS, LimitExceeded
from wirecheck.wire.toolcalls import TOO_MANY_PARTS

_ADDED, _DONE = "response.output_item.added", "response.output_item.done"


@dataclass(eq=False)
class _Slot:
    """One of the server's items."""

    given: Json
    """As the server first described it."""
    stream: ItemStream | None = None
    """None while it is held back: a call whose name has not come, or one that must change its kind."""
    held: list[str] = field(default_factory=list)
    ended: bool = False
    """The server has closed it."""
    split: bool = False
    """It was closed for the next item's sake and then went on, so that the client has it as several."""


class OutputItems:
    def __init__(self, plan: ResponsesPlan, send: Callable[[Json], None], log: RepairLog) -> None:
        self._plan, self._send, self._log = plan, send, log
        self._shapes = ItemShapes(plan.asked, log)
        self._keys = ItemKeys()
        self._by_key: dict[int | str, _Slot] = {}
        self._slots: list[_Slot] = []
        self._streams: list[ItemStream] = []

    @property
    def all_done(self) -> bool:
        return bool(self._slots) and all(slot.ended for slot in self._slots)

    def add(self, event: Json) -> None:
        kind, item, key = as_str(event.get("type")), as_dict(event.get("item")), self._keys.of(event)
        implied = item.get("type") or _item_type(kind, event)
        slot = self._by_key.get(key)
        if slot is None and not implied:
            self._send(event)
            return
        if slot is None or _is_another(slot, kind, implied, item):
            if len(self._slots) >= MOST_PARTS:
                raise LimitExceeded(TOO_MANY_PARTS)
            slot = self._by_key[key] = _Slot(dict(item) or {"type": implied, "id": event.get("item_id")})
            self._slots.append(slot)
            is_call = implied in CALLS
            if not ((is_call and not item.get("name")) or self._plan.tools.is_custom(item) or kind == _DONE):
                self._open(slot, slot.given, event if kind == _ADDED else None)
            if kind == _ADDED:
                return
        if kind == _ADDED or slot.ended:
            if not self._log.use(ORDER):
                self._send(event)
            elif kind in DELTA_EVENTS and event.get("delta"):
                self._log.report("text came after its own end")
        elif kind == _DONE:
            self._close(slot, item, event)
        else:
            self._extend(slot, kind, event)

    def finish(self, output: list[Json], status: str) -> list[Json]:
        """Closes what is open, streams what was not streamed, and gives the output as the client has it."""
        (matched, unmatched), finals = _matched(self._slots, output), dict[ItemStream | None, Json]()
        for slot in self._slots:
            final = matched.get(slot)
            if not slot.ended and status == "completed":
                self._close(slot, final or {}, None)
            finals[slot.stream] = {} if slot.split or final is None else final
        for item in unmatched:
            self._close(slot := _Slot(item), item, None, status)
            finals[slot.stream] = {}
        return [self._final(stream, finals.get(stream, {})) for stream in self._streams]

    def whole(self, item: Json, status: str) -> Json:
        """An item of an unstreamed response."""
        item = self._plan.tools.for_client(item, self._log)
        self._shapes.identify(item)
        self._shapes.repair(item, status)
        check_call(item, self._plan.asked, self._log)
        return item

    def _open(self, slot: _Slot, given: Json, event: Json | None) -> ItemStream:
        for other in self._streams[-1:]:
            # Reasoning stays open, since its signature comes only with its end.
            if not other.done and item_text(other.so_far()) and self._log.use(ORDER):
                other.close(other.so_far() | {"status": "completed"}, None)
        item = dict(self._plan.tools.for_client(given, self._log))
        self._shapes.identify(item)
        self._shapes.repair(item, "in_progress")
        slot.stream = ItemStream(item, len(self._streams), self._send, self._log)
        self._streams.append(slot.stream)
        slot.stream.open(event)
        return slot.stream

    def _extend(self, slot: _Slot, kind: str, event: Json) -> None:
        stream = slot.stream
        if stream is None:
            whole = as_text(event.get("arguments") or event.get("input")) if kind in PART_DONE_EVENTS else ""
            slot.held = [whole] if whole else slot.held
            slot.held += [as_text(event.get("delta"))] if kind in DELTA_EVENTS else []
            slot.given |= {"name": event["name"]} if event.get("name") and not slot.given.get("name") else {}
        elif kind in DELTA_EVENTS and stream.done:
            slot.split = True
            self._open(slot, {"type": "message"}, None).add(event)
        elif not stream.done and (kind in DELTA_EVENTS or not slot.split):
            stream.add(event)

    def _close(self, slot: _Slot, given: Json, event: Json | None, status: str = "completed") -> None:
        stream, slot.ended = slot.stream, True
        if stream is None:
            payload = {"input" if slot.given.get("type") == CALLS[1] else "arguments": joined(slot.held)}
            given = slot.given | (payload if slot.held else {}) | {k: v for k, v in given.items() if v != ""}
            stream = self._open(slot, given, None)
            final = stream.item | ({"status": given.get("status") or status} if "status" in stream.item else {})
        elif stream.done:
            sent, whole = item_text(stream.item), item_text(given)
            if not slot.split and whole.startswith(sent) and whole != sent:
                slot.split, rest = True, {"type": "message", "content": whole.removeprefix(sent)}
                self._close(_Slot(rest), rest, None)
            elif not slot.split and whole not in ("", sent):
                self._log.report("the deltas do not add up to the finished text")
            return
        elif slot.split or not given:
            final = stream.so_far()
        else:
            final = stream.completed(self._plan.tools.for_client(given, self._log))
        self._shapes.repair(final, status)
        check_call(final, self._plan.asked, self._log)
        stream.close(final, event)

    def _final(self, stream: ItemStream, given: Json) -> Json:
        """The server's last word on an item stands, but for what the client already has."""
        if not given:
            return stream.item if stream.done else stream.so_far() | {"status": "incomplete"}
        final = stream.completed(self._plan.tools.for_client(given, self._log))
        self._shapes.repair(final, "completed" if stream.done else "incomplete")
        if stream.done:
            names = ["name", "arguments", "input"] + ["content"] * (item_text(final) != item_text(stream.item))
            settle(final, "final-output", self._log, **{k: stream.item[k] for k in names if k in stream.item})
        return final


def _item_type(kind: str, event: Json) -> str:
    if (delta := PART_DONE_EVENTS.get(kind, kind)) in DELTA_EVENTS:
        return DELTA_EVENTS[delta][0]
    if kind not in PART_EVENTS:
        return ""
    thinks = PART_EVENTS[kind] == "summary" or as_dict(event.get("part")).get("type") == "reasoning_text"
    return "reasoning" if thinks else "message"


def _is_another(slot: _Slot, kind: str, implied: object, item: Json) -> bool:
    """Some servers give every item the same index."""
    if implied and implied != slot.given.get("type") and (item or kind in DELTA_EVENTS):
        return True
    names = ("id", "call_id")
    renamed = any(item.get(name) and item[name] != slot.given.get(name) for name in names)
    if kind == _ADDED:
        return renamed or (slot.ended and not any(item.get(name) for name in names))
    return kind == _DONE and slot.ended and bool(item.get("call_id")) and item["call_id"] != slot.given.get("call_id")


def _matched(slots: list[_Slot], output: list[Json]) -> tuple[dict[_Slot, Json], list[Json]]:
    """Each slot's final item, by an id where that still holds or else the next of its kind; and those left over."""
    left, found = dict(enumerate(output)), dict[_Slot, Json]()
    for name in ("call_id", "id", "type"):
        waiting = defaultdict[tuple[str, str], deque[int]](deque)
        for position, item in left.items():
            waiting[as_text(item.get("type")), as_text(item.get(name))].append(position)
        for slot in slots:
            key = as_text(slot.given.get("type")), as_text(slot.given.get(name))
            if slot not in found and key[1] and waiting[key]:
                found[slot] = left.pop(waiting[key].popleft())
    return found, list(left.values())
