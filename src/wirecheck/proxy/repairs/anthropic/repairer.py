"""The repairs of one request to Anthropic's API, as the relay uses them."""

from wirecheck.proxy.repairs.anthropic.message import CallIds, check_output, repair_ending, repair_head
from wirecheck.proxy.repairs.anthropic.request import rewritten
from wirecheck.proxy.repairs.anthropic.stream import MessageStream
from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.repairer import Json
from wirecheck.proxy.repairs.responses.shapes import settle
from wirecheck.wire.apis.anthropic.assembler import AnthropicAssembler
from wirecheck.wire.jsontext import as_dict, as_list
from wirecheck.wire.reading import Reading
from wirecheck.wire.sse import write_event


class AnthropicRepairer:
    def __init__(self, asked: Json, log: RepairLog) -> None:
        self._log, self._stream = log, MessageStream(asked, log)
        self.asked, self.bodies, self.streamed = asked, [rewritten(asked, log)], asked.get("stream") is True
        self.uncompressed = self.streamed and log.policy.fails("stream.buffering") and log.use("stream-compression")

    def is_reply(self, body: Json) -> bool:
        return bool(body.keys() & {"content", "stop_reason"})

    def body_of_stream(self, reading: Reading) -> Json:
        stream = self._stream
        stream.feed(reading.exchange.response.body)
        stream.close()
        if stream.failure:
            raise stream.failure
        stream.last_events()
        reply, ending = stream.reply, as_dict(stream.ending.get("delta"))
        return as_dict(stream.start) | ending | {"content": reply.content, "usage": reply.usage and reply.usage.raw}

    def repaired_body(self, bodies: list[Json]) -> Json:
        body, asked, log = bodies[0], self.asked, self._log
        if self._stream.start is not None:
            return body
        assembler, ids = AnthropicAssembler(), CallIds(asked, log)
        assembler.add_body(body)
        reply = assembler.reply()
        repair_head(body, asked, log)
        if body.get("content") is None and reply.stop_reason != "max_tokens":
            log.report("the reply has no content")
        if all(call.parsed is not None for call in reply.tool_calls):
            settle(body, "content", log, content=reply.content)
        for block in map(as_dict, as_list(body.get("content"))):
            if block.get("type") == "tool_use":
                ids.repair(block)
        repair_ending(body, reply, log)
        check_output(reply, asked, log)
        return body

    def add_source(self, number: int) -> MessageStream:
        return self._stream

    def close(self) -> bytes:
        return self._stream.last_events()

    def error_events(self, body: bytes) -> bytes:
        return write_event(body, "error")
