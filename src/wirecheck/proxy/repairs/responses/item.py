"""Repairs the events of one streamed item: it is added once, each part opens and closes once, and then it is done."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field

from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.repairer import Json
from wirecheck.proxy.repairs.responses.shapes import repair_part, settle
from wirecheck.wire.apis.responses.assembler import DELTA_EVENTS, PART_DONE_EVENTS, part_index
from wirecheck.wire.jsontext import as_dict, as_list, as_str, as_text, joined
from wirecheck.wire.limits import MOST_PARTS, LimitExceeded
from wirecheck.wire.toolcalls import TOO_MANY_PARTS

ORDER = "event-order"
_STEMS = {"content": "response.content_part", "summary": "response.reasoning_summary_part"}
PART_EVENTS = {f"{stem}.{step}": holder for holder, stem in _STEMS.items() for step in ("added", "done")}
_DELTA_OF = {part_type or item_type: kind for kind, (item_type, _, part_type, _) in DELTA_EVENTS.items()}


@dataclass
class _Part:
    """A part of a message or of reasoning, or the arguments of a call."""

    delta: str
    """The type of the events that extend it."""
    index: int
    opened: bool = False
    pieces: list[str] = field(default_factory=list)
    ended: bool = False
    closed: bool = False

    @property
    def holder(self) -> str:
        return DELTA_EVENTS[self.delta][1]

    @property
    def name(self) -> str:
        return DELTA_EVENTS[self.delta][3]

    def written(self) -> Json:
        kind = DELTA_EVENTS[self.delta][2]
        return {"type": kind, self.name: joined(self.pieces)} | ({"annotations": []} if kind == "output_text" else {})


class ItemStream:
    def __init__(self, item: Json, index: int, send: Callable[[Json], None], log: RepairLog) -> None:
        self.item, self.index = item, index
        self.done = False
        self._send, self._log = send, log
        self._parts: dict[tuple[str, int], _Part] = {}

    def open(self, event: Json | None) -> None:
        """Without the server's event, the item is opened empty, whatever is known of it."""
        if event is None:
            blank: Json = {name: [] for name in _STEMS if as_list(self.item.get(name))}
            blank |= {name: "" for name in ("arguments", "input") if isinstance(self.item.get(name), str)}
            blank |= {"status": "in_progress"} if "status" in self.item else {}
            self._own({"type": "response.output_item.added", "item": self.item | blank})
        else:
            self._pass(event | {"item": self.item})

    def add(self, event: Json) -> None:
        """Any event about the item but its `added` and `done`."""
        kind = as_str(event.get("type"))
        if kind in DELTA_EVENTS:
            self._add_delta(self._part(kind, part_index(event)), event)
        elif kind in PART_DONE_EVENTS:
            part = self._part(PART_DONE_EVENTS[kind], part_index(event))
            # An empty one waits for the item, which may know better.
            if event.get(part.name) or part.holder or not self._log.allows(ORDER):
                self._end_text(part, as_text(event.get(part.name)), event)
        elif kind in PART_EVENTS:
            self._add_part_event(kind, event)
        else:
            self._pass(event, self._parts.get(("content", part_index(event))) if "content_index" in event else None)

    def so_far(self) -> Json:
        """The item as its events have described it."""
        item, lists = dict(self.item), dict[str, list[Json]]()
        for part in self._parts.values():
            if part.holder:
                lists.setdefault(part.holder, []).append(part.written())
            elif part.pieces:
                item[part.name] = joined(part.pieces)
        return item | lists

    def completed(self, final: Json) -> Json:
        """The server's finished item, under the ids that the client has, and with what it lacks of the deltas."""
        streamed, final = self.so_far(), deepcopy(final)
        for name, repair in (("id", "item-id"), ("call_id", "tool-id")):
            if self.item.get(name):
                settle(final, repair, self._log, **{name: self.item[name]})
        for name in ("type", "name", "arguments", "input", *_STEMS):
            if streamed.get(name) and not final.get(name):
                settle(final, "item-fields", self._log, **{name: streamed[name]})
        return final

    def close(self, final: Json, event: Json | None) -> None:
        """Parts that are still open are closed, and text that was never streamed is sent first."""
        cut = final.get("status") == "incomplete" and event is not None
        for holder in _STEMS:
            mine = [part for part in self._parts.values() if part.holder == holder]
            for position, given in enumerate(map(as_dict, as_list(final.get(holder)))):
                delta = _DELTA_OF.get(as_str(given.get("type")))
                # Servers give reasoning that they have not streamed, and no client waits for its deltas.
                if position == len(mine) and delta and final.get("type") == "message":
                    mine.append(self._part(delta, -1 - position))
                if position < len(mine) and not cut:
                    self._close_part(mine[position], given)
        if not cut and (delta := _DELTA_OF.get(as_str(final.get("type")))) and not DELTA_EVENTS[delta][1]:
            part = self._part(delta, 0)
            self._end_text(part, as_text(final.get(part.name)), None, name=final.get("name"))
        for part in self._parts.values():
            if part.holder and not cut:
                self._close_part(part, part.written())
        self.item, self.done = final, True
        if event is None:
            self._own({"type": "response.output_item.done", "item": final})
        else:
            self._pass(event | {"item": final})

    def _part(self, delta: str, given: int) -> _Part:
        holder = DELTA_EVENTS[delta][1]
        if (holder, given) not in self._parts:
            if len(self._parts) >= MOST_PARTS:
                raise LimitExceeded(TOO_MANY_PARTS)
            self._parts[holder, given] = _Part(delta, sum(place[0] == holder for place in self._parts))
        return self._parts[holder, given]

    def _add_part_event(self, kind: str, event: Json) -> None:
        given, holder = repair_part(as_dict(event.get("part")), self._log), PART_EVENTS[kind]
        delta = _DELTA_OF.get(as_str(given.get("type")))
        if delta is None or DELTA_EVENTS[delta][1] != holder:
            self._pass(event)
            return
        part = self._part(delta, part_index(event))
        if kind.endswith("done"):
            self._close_part(part, given, event)
        elif not (part.opened and self._log.use(ORDER)):
            part.opened = True
            self._pass(event, part)

    def _open_part(self, part: _Part) -> None:
        # Raw reasoning has no part of its own on the servers that send it.
        if part.holder and not part.opened and part.delta != _DELTA_OF["reasoning_text"]:
            part.opened = True
            self._own({"type": f"{_STEMS[part.holder]}.added", "part": part.written()}, part)

    def _add_delta(self, part: _Part, event: Json) -> None:
        if part.ended and event.get("delta"):
            self._log.report("text came after its own end")
        self._open_part(part)
        settle(event, "item-fields", self._log, delta=as_text(event.get("delta")))
        part.pieces.append(as_text(event.get("delta")))
        self._pass(event, part)

    def _end_text(self, part: _Part, whole: str, event: Json | None, **fields: object) -> None:
        if part.ended:
            if event is not None and not self._log.use(ORDER):
                self._pass(event, part)
            return
        self._open_part(part)
        streamed, part.ended = joined(part.pieces), True
        whole = whole or streamed
        if not whole.startswith(streamed):
            self._log.report("the deltas do not add up to the finished text")
        # OpenAI itself may end arguments for which no delta came.
        elif whole != streamed and (streamed or part.holder or event is None):
            self._own({"type": part.delta, "delta": whole.removeprefix(streamed)}, part)
        part.pieces = [whole]
        if event is None:
            self._own({"type": part.delta.removesuffix("delta") + "done", part.name: whole} | fields, part)
        else:
            settle(event, "item-fields", self._log, **{part.name: whole})
            self._pass(event, part)

    def _close_part(self, part: _Part, given: Json, event: Json | None = None) -> None:
        self._end_text(part, as_text(given.get(part.name)), None)
        if event is not None and not (part.closed and self._log.use(ORDER)):
            if not given.get(part.name):
                settle(given, "item-fields", self._log, **{part.name: joined(part.pieces)})
            self._pass(event, part)
        elif part.opened and not part.closed:
            self._own({"type": f"{_STEMS[part.holder]}.done", "part": given}, part)
        part.closed = True

    def _place(self, part: _Part | None) -> Json:
        return {"output_index": self.index} | ({f"{part.holder}_index": part.index} if part and part.holder else {})

    def _pass(self, event: Json, part: _Part | None = None) -> None:
        settle(event, ORDER, self._log, **self._place(part))
        if (part or "item_id" in event) and self.item.get("id"):
            settle(event, "item-id", self._log, item_id=self.item["id"])
        self._send(event)

    def _own(self, event: Json, part: _Part | None = None) -> None:
        if self._log.use(ORDER):
            logprobs: Json = {"logprobs": []} if event["type"].startswith("response.output_text.") else {}
            self._send(event | self._place(part) | ({"item_id": self.item.get("id")} if part else {}) | logprobs)
