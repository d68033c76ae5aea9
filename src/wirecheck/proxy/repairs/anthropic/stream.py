"""Repairs a stream of Anthropic's API event by event. Text and calls leave as they come."""

from wirecheck.proxy.failure import Failure, unfinished
from wirecheck.proxy.repairs.anthropic.blocks import ORDER, BlockEvents
from wirecheck.proxy.repairs.anthropic.message import CallIds, check_output, repair_ending, repair_head, repair_usage
from wirecheck.proxy.repairs.errors import as_failure
from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.repairer import Json
from wirecheck.proxy.repairs.responses.shapes import settle
from wirecheck.wire.apis.anthropic.assembler import INPUT_COUNTS, AnthropicAssembler, AnthropicReply, input_total
from wirecheck.wire.errors import carries_error, classify_error, error_outside_data
from wirecheck.wire.jsontext import as_dict, as_list, as_str, as_text, to_json_bytes
from wirecheck.wire.limits import LimitExceeded
from wirecheck.wire.reader import Reader, Reason
from wirecheck.wire.sse import Event, write_event

_OF_BLOCKS = ("content_block_start", "content_block_delta", "content_block_stop")


class MessageStream:
    """The stream that the client gets, from the one that the server sends."""

    def __init__(self, asked: Json, log: RepairLog) -> None:
        self.done = False
        self.failure: Failure | None = None
        self.start: Json | None = None
        """The message in the first event."""
        self.ending: Json = {}
        """`message_delta`, which waits for the end, since blocks and further counts may follow it."""
        self._asked, self._log = asked, log
        self._blocks = BlockEvents(CallIds(asked, log), self._send, log)
        # It only splits events and says what is unreadable: `_take` gives its assembler nothing.
        self._reader = Reader(AnthropicAssembler())
        self._sent = AnthropicAssembler()
        self._stop: Json | None = None
        self._passed_error = False
        self._out: list[bytes] = []

    @property
    def finished(self) -> bool:
        return bool(as_dict(self.ending.get("delta")).get("stop_reason"))

    @property
    def over(self) -> bool:
        return self.done or self.failure is not None

    @property
    def reply(self) -> AnthropicReply:
        """What the client has got so far."""
        return self._sent.reply()

    def feed(self, data: bytes) -> bytes:
        self._reader.feed(data, self._take)
        return self._written()

    def close(self) -> bytes:
        self._reader.close(self._take)
        return self._written()

    def feed_whole(self, body: Json) -> bytes:
        ending = {name: body.get(name) for name in ("stop_reason", "stop_sequence")}
        self._add({"type": "message_start", "message": body | dict.fromkeys(ending) | {"content": []}})
        for index, block in enumerate(map(as_dict, as_list(body.get("content")))):
            streamed = {"text": "text", "thinking": "thinking", "tool_use": "input"}.get(as_str(block.get("type")))
            start = block | ({streamed: {} if streamed == "input" else ""} if streamed else {})
            self._add({"type": "content_block_start", "index": index, "content_block": start})
            if streamed:
                kind, name = ("input_json", "partial_json") if streamed == "input" else (streamed, streamed)
                delta = {"type": f"{kind}_delta", name: as_text(block.get(streamed))}
                self._add({"type": "content_block_delta", "index": index, "delta": delta})
            self._add({"type": "content_block_stop", "index": index})
        self._add({"type": "message_delta", "delta": ending, "usage": body.get("usage")})
        self._add({"type": "message_stop"})
        return self._written()

    def last_events(self) -> bytes:
        """Raises `Failure` if the stream has not ended as it should."""
        log = self._log
        if not self.finished and not self._passed_error and log.use("cut-stream"):
            raise unfinished("the stream ended without a stop reason")
        if self.ending:
            self._blocks.finish()
            self._sent.add(self.ending)
            repair_ending(self.ending["delta"], reply := self.reply, log)
            if not as_dict(self.ending.get("usage")):
                log.unrepaired["the server gave no final token count"] = None
            repair_usage(self.ending, log, "output_tokens")
            check_output(reply, self._asked, log)
            self._send(self.ending)
        if self._stop or (self.finished and log.use(ORDER)):
            self._send(self._stop or {"type": "message_stop"})
        return self._written()

    def _written(self) -> bytes:
        written, self._out = b"".join(self._out), []
        return written

    def _send(self, event: Json) -> None:
        self._sent.add(event)
        self._out.append(write_event(to_json_bytes(event), as_str(event.get("type"))))

    def _take(self, event: Event, document: object) -> None:
        if self.over:
            return
        log, data, fields = self._log, (event.data or "").strip(), as_dict(document)
        damage = None if event.is_done or data.startswith(":") else self._reader.damage_in(event, document)
        if error := classify_error(200, fields) if carries_error(fields) else error_outside_data(event):
            is_proper = event.name == fields.get("type") == "error" and log.allows("error-envelope")
            self._fail(as_failure(error, document) if is_proper or log.use("error-envelope") else None, event)
        elif event.is_done:
            self.done = True
        elif damage and (data or event.unknown):
            if damage.reason == Reason.OVER_LIMIT:
                raise LimitExceeded(damage.detail)
            # It may have held text, so leaving it out would make a damaged reply look whole.
            self._fail(unfinished(damage.detail) if log.use("cut-stream") else None, event)
        elif isinstance(document, dict):
            if event.name != document.get("type") or event.line_ending != "\n" or "\n" in data:
                log.use("framing")
            self._add(document if "type" in document else document | {"type": event.name})
        elif event.data is None:
            self._out.append(write_event(comments=event.comments))

    def _fail(self, failure: Failure | None, event: Event) -> None:
        self.failure = failure
        if failure is None:
            self._passed_error = True
            self._out.append(write_event(event.data, event.name, comments=event.comments, unknown=event.unknown))

    def _add(self, event: Json) -> None:
        kind = event["type"]
        if kind == "message_start":
            if self.start is None or not self._log.use(ORDER):
                self._begin(event)
            return
        if self.start is None and kind in (*_OF_BLOCKS, "message_delta") and self._log.use(ORDER):
            self._begin({"type": "message_start", "message": {"stop_reason": None}})
        if kind in _OF_BLOCKS:
            self._blocks.add(event)
        elif kind == "message_delta":
            self._end(event)
        elif kind == "message_stop":
            self._stop, self.done = event, True
        else:
            self._send(event)

    def _begin(self, event: Json) -> None:
        self.start = message = as_dict(event.get("message"))
        repair_head(message, self._asked, self._log)
        settle(message, "envelope", self._log, content=as_list(message.get("content")))
        self._blocks.count = len(as_list(message.get("content")))
        self._send(event | {"message": message})
        if message.get("stop_reason"):
            # The whole message came in its start.
            self.ending = {
                "type": "message_delta",
                "delta": {"stop_reason": message["stop_reason"]},
                "usage": message.get("usage"),
            }

    def _end(self, event: Json) -> None:
        """The official SDK lets a later null, or a count of 0, overwrite what it has."""
        earlier, usage, delta = self.ending, as_dict(event.get("usage")), as_dict(event.get("delta"))
        known = as_dict(earlier.get("usage")) if earlier else as_dict(as_dict(self.start).get("usage"))
        if usage.get("input_tokens") == 0 and input_total(known) and not input_total(usage) and self._log.use("usage"):
            usage = {name: count for name, count in usage.items() if name not in INPUT_COUNTS}
        if earlier:
            self._log.use(ORDER)
            delta = earlier["delta"] | {name: value for name, value in delta.items() if value}
            usage = known | usage
        self.ending = event | {"delta": delta, "usage": usage}
