"""The one Responses assembler. A stream and a plain body give the same `ResponsesReply`."""

from dataclasses import dataclass, field
from typing import Any

from wirecheck.wire.apis.responses.filling import TEXT_PARTS, filled, last_filled
from wirecheck.wire.errors import ApiError, carries_error, classify_error
from wirecheck.wire.finish import PENDING_STATES, WHOLE_STATES, denies_success, error_of_reason, response_status
from wirecheck.wire.jsontext import as_dict, as_int, as_list, as_str, as_text, joined
from wirecheck.wire.limits import MOST_PARTS
from wirecheck.wire.merging import Json, merged, without
from wirecheck.wire.reader import End, EndKind, Reason, malformed
from wirecheck.wire.toolcalls import TOO_MANY_PARTS, ToolCall, tool_call
from wirecheck.wire.usage import Usage, normalize_usage

TERMINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")
CALL_ITEMS = ("function_call", "custom_tool_call")

# Event type -> the item's type, then the list of parts, the type of part and the field that the delta extends.
DELTA_EVENTS = {
    "response.output_text.delta": ("message", "content", "output_text", "text"),
    "response.refusal.delta": ("message", "content", "refusal", "refusal"),
    "response.reasoning_text.delta": ("reasoning", "content", "reasoning_text", "text"),
    "response.reasoning_summary_text.delta": ("reasoning", "summary", "summary_text", "text"),
    "response.function_call_arguments.delta": ("function_call", "", "", "arguments"),
    "response.custom_tool_call_input.delta": ("custom_tool_call", "", "", "input"),
}
PART_DONE_EVENTS = {name.removesuffix("delta") + "done": name for name in DELTA_EVENTS}
_FRAMING = frozenset(
    ("type", "sequence_number", "obfuscation", "output_index", "item_id", "content_index", "summary_index")
)
_OF_EVENT = _FRAMING | {"delta", "text", "refusal", "arguments", "input", "part", "item", "response"}
_OF_ANNOTATION = _FRAMING | {"annotation", "annotation_index"}
_OF_RESPONSE = frozenset(("id", "object", "model", "status", "output", "usage"))
_ITEM_EVENTS = ("response.output_item.added", "response.output_item.done")
_HOLDERS = {
    **{name: holder for name, (_, holder, _, _) in DELTA_EVENTS.items()},
    **{name: DELTA_EVENTS[delta][1] for name, delta in PART_DONE_EVENTS.items()},
    **dict.fromkeys(_ITEM_EVENTS, ""),
    **{
        f"response.{part}_part.{step}": holder
        for part, holder in (("content", "content"), ("reasoning", "content"), ("reasoning_summary", "summary"))
        for step in ("added", "done")
    },
    "response.output_text.annotation.added": "content",
}
"""For each event about an item, the list of parts that it is about, if any."""


@dataclass(frozen=True, slots=True)
class ResponsesReply:
    id: str = ""
    model: str = ""
    status: str | None = None
    incomplete_reason: str | None = None
    text: str = ""
    """Every `output_text` part, joined."""
    refusal: str | None = None
    tool_calls: list[ToolCall] = field(default_factory=list)
    """Each call's `id` is its item's `call_id`."""
    output: list[dict[str, Any]] = field(default_factory=list)
    """The final output; where that is missing or empty, the items as they were streamed."""
    usage: Usage | None = None
    error: ApiError | None = None
    terminal: str | None = None
    """The type of the event that ended the stream."""
    extra: dict[str, Any] = field(default_factory=dict, compare=False)
    """The response's other fields. A `lossless` assembler fills this and `other_events`."""
    other_events: list[dict[str, Any]] = field(default_factory=list, compare=False)
    """The events that are no part of an item's text or call and carry something, such as `response.audio.delta`."""


def compactions_in(items: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Codex takes either name."""
    return [item for item in items if item.get("type") in ("compaction", "compaction_summary")]


class ItemKeys:
    """Tells which item each event of one stream belongs to."""

    def __init__(self) -> None:
        self._by_name: dict[str, int | str] = {}
        self._latest: int | str = ""

    def of(self, event: dict[str, Any]) -> int | str:
        """The index comes first, since some servers change ids as they go. Others send only an id or a `call_id`."""
        item, index = as_dict(event.get("item")), as_int(event.get("output_index"))
        names = [name for name in map(as_str, (event.get("item_id"), item.get("id"), item.get("call_id"))) if name]
        if index is not None:
            self._latest = index
        elif names:
            self._latest = next((self._by_name[name] for name in names if name in self._by_name), names[0])
        if item:
            self._by_name |= dict.fromkeys(names, self._latest)
        return self._latest


@dataclass(slots=True)
class ItemDraft:
    item: dict[str, Any]
    pieces: dict[tuple[str, int], list[str]] = field(default_factory=dict)
    """By type of delta event and index of part."""
    done: bool = False
    other_fields: dict[tuple[str, int], tuple[list[Json], list[Json]]] = field(default_factory=dict)
    """By list and index of part: what its deltas brought beside the text, and its snapshots."""

    def finished(self) -> dict[str, Any]:
        item = dict(self.item)
        parts: dict[str, list[dict[str, Any]]] = {}
        for (event_type, _), pieces in self.pieces.items():
            _, holder, part_type, name = DELTA_EVENTS[event_type]
            if self.done and item.get(holder or name):
                continue
            if holder:
                parts.setdefault(holder, []).append({"type": part_type, name: joined(pieces)})
            else:
                item[name] = joined(pieces)
        return item | parts

    def with_other_fields(self) -> Json:
        item = self.finished()
        lists: dict[str, dict[int, Json]] = {}
        for (holder, index), (pieces, snapshots) in self.other_fields.items():
            rest = filled(last_filled(snapshots), merged(pieces))
            if holder:
                lists.setdefault(holder, {})[index] = rest
            else:
                item = filled(item, rest)
        for holder, parts in lists.items():
            # Parts that came as deltas alone are numbered by their order.
            numbers = sorted({*parts, *(index for kind, index in self.pieces if DELTA_EVENTS[kind][1] == holder)})
            given, streamed = as_list(item.get(holder)), [parts.get(number, {}) for number in numbers]
            if not given:
                item[holder] = [part for part in streamed if "type" in part]
            elif len(given) == len(streamed):
                item[holder] = [*map(filled, given, streamed)]
            else:
                item[holder] = filled(given, [{"type": TEXT_PARTS[holder]} | part for part in streamed])
        return item


class ResponsesAssembler:
    """An `Assembler` of Responses events. `wire.reader` says what `lossless` means."""

    def __init__(self, *, lossless: bool = False) -> None:
        self.done = False
        self.error: ApiError | None = None
        self.over_limit: str | None = None
        self._response: dict[str, Any] = {}
        self._terminal: str | None = None
        self._keys = ItemKeys()
        self._items: dict[int | str, ItemDraft] = {}
        self._lossless = lossless
        # Probes read on where `response.completed` has a pending status, as clients do. A rule reports that.
        self._ended_states = WHOLE_STATES if lossless else (*WHOLE_STATES, *PENDING_STATES)
        self._responses: list[Json] = []
        self._other_fields: list[Json] = []
        self._other_events: list[Json] = []

    @property
    def ended(self) -> bool:
        return self.done or self._terminal is not None

    def add(self, event: object) -> None:
        if len(self._items) > MOST_PARTS:
            self.over_limit = TOO_MANY_PARTS
        if not isinstance(event, dict) or self.over_limit:
            return
        kind = as_str(event.get("type"))
        if kind in DELTA_EVENTS:
            self._pieces(event, kind).append(as_text(event.get("delta")))
        elif delta_kind := PART_DONE_EVENTS.get(kind):
            if whole := as_text(event.get(DELTA_EVENTS[delta_kind][3])):
                self._pieces(event, delta_kind)[:] = [whole]
        elif kind in _ITEM_EVENTS:
            self._add_item(event, as_dict(event.get("item")), done=kind.endswith("done"))
        elif kind in TERMINAL_EVENTS or isinstance(event.get("response"), dict):
            self._add_snapshot(event, kind, as_dict(event.get("response")))
        elif self.error is None and carries_error(event) and not kind.startswith("response."):
            self.error = classify_error(200, event)
        if self._lossless and not self.over_limit:
            self._keep_other_fields(event, kind)

    def add_body(self, body: dict[str, Any]) -> None:
        if self._lossless:
            self._keep_response(body)
        if len(as_list(body.get("output"))) > MOST_PARTS:
            self.over_limit, body = TOO_MANY_PARTS, body | {"output": body["output"][:MOST_PARTS]}
        self._response = {"id": self._response.get("id"), "model": self._response.get("model")} | body
        self._note_failure(body)

    @property
    def status(self) -> str:
        """The worst that the response and its last event say. Empty while neither says how it ended."""
        return response_status(self._response, self._terminal or "")

    def lack(self, streamed: bool) -> End | None:
        if streamed and not self._terminal:
            detail = "the stream ended without response.completed or response.incomplete"
            return End(EndKind.CUT, Reason.ENDED_EARLY, detail)
        if self.status in self._ended_states or (streamed and self.error):
            return None
        if not self._response.get("status") and not isinstance(self._response.get("output"), list):
            return malformed(Reason.NO_ANSWER, "the reply has no output")
        return End(EndKind.CUT, Reason.NO_FINISH_REASON, "the reply's status is neither completed nor incomplete")

    def reply(self) -> ResponsesReply:
        response, output = self._response, self._output()
        usage, status = as_dict(response.get("usage")), as_str(response.get("status"))
        if self._lossless:
            output, status = self._filled_output(output), self.status or status
            usage = last_filled([as_dict(each.get("usage")) for each in self._responses]) or usage
        return ResponsesReply(
            id=as_str(response.get("id")),
            model=as_str(response.get("model")),
            status=status or None,
            incomplete_reason=as_str(as_dict(response.get("incomplete_details")).get("reason")) or None,
            text="".join(item_text(item) for item in output),
            refusal="".join(item_text(item, "refusal") for item in output) or None,
            tool_calls=[call for item in output if (call := item_call(item))],
            output=output,
            usage=normalize_usage(usage) if usage else None,
            error=self.error,
            terminal=self._terminal,
            extra=last_filled(self._other_fields),
            other_events=list(self._other_events),
        )

    def _output(self) -> list[Json]:
        output = [item for item in as_list(self._response.get("output")) if isinstance(item, dict)]
        return output if output and self._terminal else [draft.finished() for draft in self._items.values()] or output

    def _filled_output(self, final: list[Json]) -> list[Json]:
        drafts = list(self._items.values())
        for response in self._responses:
            items = {as_str(item.get("id")): item for item in map(as_dict, as_list(response.get("output")))}
            final = [filled(item, items.get(as_str(item.get("id")) or "no id")) for item in final]
        matching: list[ItemDraft | None] = [*drafts]
        if [item.get("type") for item in final] != [draft.item.get("type") for draft in drafts]:
            by_id = {as_str(draft.item.get("id")): draft for draft in drafts}
            matching = [by_id.get(as_str(item.get("id")) or "no id") for item in final]
        pairs = zip(final, matching, strict=True)
        return [filled(item, draft.with_other_fields()) if draft else item for item, draft in pairs]

    def _keep_other_fields(self, event: Json, kind: str) -> None:
        if kind not in _HOLDERS:
            if isinstance(event.get("response"), dict):
                self._other_fields.append(without(event, _OF_EVENT))
                self._keep_response(event["response"])
            elif without(event, _FRAMING):
                self._other_events.append(event)
            return
        if kind in DELTA_EVENTS and event.get("delta") and self._is_closed(event):
            self._other_events.append(event)
            return
        if "annotation" in event:
            rest = without(event, _OF_ANNOTATION) | {"annotations": [event["annotation"]]}
        else:
            rest = {name: value for name, value in without(event, _OF_EVENT).items() if value != []}
        if not (rest or "part" in event or "item" in event):
            return
        if draft := self._items.get(self._keys.of(event)):
            place = _HOLDERS[kind], part_index(event) if _HOLDERS[kind] else 0
            pieces, snapshots = draft.other_fields.setdefault(place, ([], []))
            is_piece = kind in DELTA_EVENTS or "annotation" in event
            (pieces if is_piece else snapshots).append(rest | as_dict(event.get("part") or event.get("item")))
        else:
            self._other_events.append(event)

    def _is_closed(self, event: Json) -> bool:
        """Whether the item's `done` has given its whole text, so that a later delta is no part of it."""
        draft, (_, holder, _, name) = self._items.get(self._keys.of(event)), DELTA_EVENTS[event["type"]]
        return draft is not None and draft.done and bool(draft.item.get(holder or name))

    def _keep_response(self, response: Json) -> None:
        if not self._responses or response is not self._responses[-1]:
            self._responses.append(response)
            self._other_fields.append(without(response, _OF_RESPONSE))

    def _add_snapshot(self, event: dict[str, Any], kind: str, response: dict[str, Any]) -> None:
        if self._terminal is None:
            self._terminal = kind if kind in TERMINAL_EVENTS else None
            self.add_body(response)
        elif self.status == "completed" and denies_success(event):
            self._terminal = kind if kind in TERMINAL_EVENTS else self._terminal
            self.add_body(self._response | {name: value for name, value in response.items() if value})
        self._note_failure(response, kind)

    def _note_failure(self, response: dict[str, Any], event_type: str = "") -> None:
        if self.error is None and carries_error(response):
            self.error = classify_error(200, response)
        self.error = self.error or error_of_reason("the response's status", response_status(response, event_type))

    def _add_item(self, event: dict[str, Any], item: dict[str, Any], done: bool) -> None:
        key = self._keys.of(event)
        if not done and key in self._items and self._items[key].done:
            # The index is used again, so the earlier item moves aside and keeps its place in the order.
            self._items[f"earlier {len(self._items)}"] = self._items.pop(key)
        draft = self._items.setdefault(key, ItemDraft({}))
        draft.item, draft.done = draft.item | item, done

    def _pieces(self, event: dict[str, Any], kind: str) -> list[str]:
        key = self._keys.of(event)
        draft = self._items.get(key) or self._items.setdefault(key, ItemDraft({"type": DELTA_EVENTS[kind][0]}))
        return draft.pieces.setdefault((kind, part_index(event)), [])


def part_index(event: dict[str, Any]) -> int:
    return as_int(event.get("content_index", event.get("summary_index"))) or 0


def item_text(item: dict[str, Any], name: str = "text") -> str:
    """A message item's text, or with `name="refusal"` its refusal."""
    if item.get("type") != "message":
        return ""
    content = item.get("content")
    if isinstance(content, str):
        return content if name == "text" else ""
    parts = (part for part in map(as_dict, as_list(content)) if part.get("type") != "reasoning_text")
    return "".join(as_text(part.get(name)) for part in parts)


def item_call(item: dict[str, Any]) -> ToolCall | None:
    if item.get("type") not in CALL_ITEMS:
        return None
    kind, name = ("function", "arguments") if item["type"] == "function_call" else ("custom", "input")
    return tool_call(as_text(item.get("call_id")), as_str(item.get("name")), as_text(item.get(name)), kind)


def response_from_body(body: dict[str, Any]) -> ResponsesReply:
    assembler = ResponsesAssembler()
    assembler.add_body(body)
    return assembler.reply()
