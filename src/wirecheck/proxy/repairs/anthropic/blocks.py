"""Puts the blocks of a stream in order: one open at a time, numbered from 0, each with deltas of its own kind."""

from collections.abc import Callable
from dataclasses import dataclass, field

from wirecheck.proxy.repairs.anthropic.message import CallIds
from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.repairer import Json
from wirecheck.wire.apis.anthropic.assembler import DELTAS, block_kind
from wirecheck.wire.jsontext import as_dict, as_int, as_str, as_text
from wirecheck.wire.toolcalls import tool_call

ORDER = "event-order"
_EMPTY: dict[str, Json] = {"text": {"text": ""}, "thinking": {"thinking": ""}, "tool_use": {"input": {}}}


@dataclass
class _OpenBlock:
    given_index: int | None
    start: Json
    has_left: bool = False
    pieces: list[str] = field(default_factory=list)
    """Of a call's input, or of a signature."""

    @property
    def kind(self) -> str:
        return block_kind(as_dict(self.start.get("content_block")))

    @property
    def is_unfinished_call(self) -> bool:
        return self.kind == "tool_use" and tool_call("", "", "".join(self.pieces)).parsed is None


class BlockEvents:
    def __init__(self, ids: CallIds, send: Callable[[Json], None], log: RepairLog) -> None:
        self._ids, self._send, self._log = ids, send, log
        self._open: _OpenBlock | None = None
        self._waiting: list[Json] = []
        """The events of later blocks, while a call is still being written."""
        self.count = 0

    def add(self, event: Json) -> None:
        if not self._log.allows(ORDER):
            self._send(event)
            return
        index, kind, current = as_int(event.get("index")), event["type"], self._open
        is_current = current is not None and index == current.given_index
        if current and not is_current and (self._waiting or current.is_unfinished_call):
            self._log.use(ORDER)
            self._waiting.append(event)
        elif kind == "content_block_start":
            self._begin(index, event)
        elif kind == "content_block_delta":
            self._add_delta(index, event)
        elif is_current:
            self._stop(event)
            self._go_on()
        else:
            self._log.use(ORDER)

    def finish(self) -> None:
        while self._open:
            self._stop()
            self._go_on()

    def _go_on(self) -> None:
        waiting, self._waiting = self._waiting, []
        for event in waiting:
            self.add(event)

    def _begin(self, index: int | None, event: Json) -> _OpenBlock:
        self._stop()
        block = as_dict(event.get("content_block"))
        empty = _EMPTY.get(block_kind(block), {})
        lacking = {name: value for name, value in empty.items() if type(block.get(name)) is not type(value)}
        written = as_str(block.get("input"))
        if lacking and self._log.use("item-fields"):
            block |= lacking
        if block.get("type") == "tool_use":
            self._ids.repair(block)
        self._open = opened = _OpenBlock(index, event | {"content_block": block})
        # A text block waits for its text, since it may never get any.
        if opened.kind != "text" or block.get("text"):
            self._release(opened)
        if written and block.get("input") == {}:
            self._add_delta(
                index, {"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": written}}
            )
        return opened

    def _add_delta(self, index: int | None, event: Json) -> None:
        delta, block = as_dict(event.get("delta")), self._open
        kind, name = DELTAS.get(as_str(delta.get("type")), (block.kind if block else "", ""))
        if not (block and block.given_index == index and block.kind == kind):
            self._log.use(ORDER)
            if name and not delta.get(name):
                return
            if kind not in ("text", "thinking"):
                # A call cannot be opened without its name, and leaving the delta out would hide the loss.
                self._log.report("a delta belongs to no block", refuse=True)
            block = self._begin(index, {"type": "content_block_start", "content_block": {"type": kind} | _EMPTY[kind]})
        if name in ("partial_json", "signature"):
            block.pieces.append(as_text(delta.get(name)))
        if name != "signature" and (block.has_left or delta.get(name, True)):
            self._release(block)
            self._numbered(event)

    def _release(self, block: _OpenBlock) -> None:
        if not block.has_left:
            block.has_left, self.count = True, self.count + 1
            self._numbered(block.start)

    def _stop(self, event: Json | None = None) -> None:
        block, self._open = self._open, None
        if block is None:
            return
        if event is None or not block.has_left or (block.kind == "thinking" and len(block.pieces) > 1):
            self._log.use(ORDER)
        if block.kind == "thinking" and block.pieces:
            # The official SDK keeps only the last delta of a signature.
            delta = {"type": "signature_delta", "signature": "".join(block.pieces)}
            self._send({"type": "content_block_delta", "index": self.count - 1, "delta": delta})
        if block.has_left:
            self._numbered(event or {"type": "content_block_stop"})

    def _numbered(self, event: Json) -> None:
        if as_int(event.get("index")) != self.count - 1:
            self._log.use(ORDER)
        self._send(event | {"index": self.count - 1})
