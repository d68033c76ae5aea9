"""Assembles a stream into a whole reply, or raises."""

from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import AsyncIterable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Generic, TypeVar, cast
from uuid import uuid4

from wirecheck.library.failures import StreamCut, StreamError, StreamFailed, StreamMalformed
from wirecheck.library.sdk import Model, plain
from wirecheck.wire.apis.chat.assembler import ChatAssembler, ChatReply, ToolCall
from wirecheck.wire.apis.responses.assembler import ResponsesAssembler, ResponsesReply
from wirecheck.wire.errors import classify_error, is_error_body
from wirecheck.wire.jsontext import parse_json, to_json_bytes
from wirecheck.wire.limits import BODY_BYTES, EVENT_COUNT, MIB, LimitExceeded
from wirecheck.wire.reading import note_event
from wirecheck.wire.sse import Event, SseParser

Piece = bytes | bytearray | memoryview | Mapping[str, Any] | Model
"""Bytes of the body, split anywhere; or one chunk or event, as a dict or as the SDK's object."""

_Reply = TypeVar("_Reply", ChatReply, ResponsesReply)
_SLICE = 64 * 1024
_NOT_LINES = "give the body's bytes, as from iter_bytes() or iter_content(), and not its lines or its text"


class _Stream(ABC, Generic[_Reply]):
    _assembler: ChatAssembler | ResponsesAssembler

    def __init__(self) -> None:
        self._parser = SseParser()
        self._size = 0
        self._held = bytearray()
        self._is_json: bool | None = None
        self._chunks = 0
        self._has_line_end = False
        self._bare_lines = 0
        self._lost: str | None = None
        self._made_up_id = f"call_{uuid4().hex[:20]}"

    @property
    def ended(self) -> bool:
        """Whether the stream's last event has come. Anything fed after it is ignored."""
        return self._assembler.ended

    @property
    @abstractmethod
    def partial(self) -> _Reply:
        """The reply so far."""

    def feed(self, piece: Piece) -> None:
        """Raises StreamMalformed past a limit on size. Other failures wait for `result`."""
        if self.ended:
            return
        if isinstance(piece, str):
            raise TypeError(_NOT_LINES)
        try:
            if isinstance(piece, bytes | bytearray | memoryview):
                self._feed_bytes(bytes(piece))
            else:
                self._feed_chunk(plain(piece))
        except LimitExceeded as error:
            self._lost = str(error)
            raise StreamMalformed(self._lost, self.partial) from None

    def result(self) -> _Reply:
        """The whole reply, once everything has been fed. Raises a StreamError if there is none."""
        try:
            self._close()
        except LimitExceeded as error:
            self._lost = str(error)
        reply = self.partial
        if reply.error:
            raise StreamFailed(reply.error, reply)
        if lost := self._lost or self._assembler.over_limit:
            raise StreamMalformed(lost, reply)
        if lack := self._lack(reply):
            if self._bare_lines > 1 and not self._has_line_end:
                # The caller's mistake, which must not pass for the server's.
                raise TypeError(_NOT_LINES)
            raise StreamCut(lack, reply)
        return reply

    @abstractmethod
    def _lack(self, reply: _Reply) -> str | None:
        """Why the reply is not finished."""

    def _feed_chunk(self, chunk: dict[str, Any]) -> None:
        self._chunks += 1
        if self._chunks > EVENT_COUNT:
            raise LimitExceeded(f"the stream has more than {EVENT_COUNT:,} events")
        # The SDK's own stream helper wraps each chunk in an event.
        self._assembler.add(chunk.get("chunk") if chunk.get("type") == "chunk" else chunk)

    def _feed_bytes(self, data: bytes) -> None:
        self._size += len(data)
        if self._size > BODY_BYTES:
            raise LimitExceeded(f"the body is larger than {BODY_BYTES // MIB} MiB")
        if not self._has_line_end:
            self._has_line_end = b"\n" in data or b"\r" in data
            self._bare_lines += data.startswith(b"data:")
        if self._is_json is not False:
            # Some servers answer a request for a stream with one JSON object.
            self._held += data
            if self._is_json is None and (first := data.lstrip(BOM_UTF8 + b" \t\r\n")[:1]):
                self._is_json = first in b"{["
            if self._is_json is not False:
                return
            data, self._held = bytes(self._held), bytearray()
        for start in range(0, len(data), _SLICE):
            self._feed_events(self._parser.feed(data[start : start + _SLICE]))

    def _feed_events(self, events: list[Event]) -> None:
        assembler = self._assembler
        for event in events:
            if assembler.ended:
                return
            text = (event.data or "").lstrip()
            if text.startswith("{"):
                self._feed_json(text, event)
            elif text.startswith("[") and not event.is_done and event.terminated:
                self._lost = self._lost or f"event {event.number} is not a JSON object"
            # Any other data is a keep-alive, such as "ping" or a comment that a gateway wrapped.
            if event.unknown or event.name or not text.startswith("{"):
                note_event(assembler, event)
                if any(name.startswith("{") for name, _ in event.unknown):
                    self._lost = self._lost or f"event {event.number} has JSON outside a `data` field"

    def _feed_json(self, text: str, event: Event) -> None:
        try:
            self._assembler.add(parse_json(text))
        except ValueError as error:
            # An event that the end of the body cut in two is a cut, and is reported as one.
            if event.terminated:
                self._lost = self._lost or f"event {event.number} is not JSON: {error}"
        if event.bad_utf8 and event.terminated:
            self._lost = self._lost or f"event {event.number} is not UTF-8"

    def _close(self) -> None:
        self._feed_events(self._parser.close())
        body, self._held = bytes(self._held), bytearray()
        if not (self._is_json and body):
            return
        try:
            document = parse_json(body)
        except ValueError as error:
            self._lost = f"the body is neither a stream nor JSON: {error}"
            return
        if isinstance(document, dict):
            self._assembler.add_body(document)
        if is_error_body(document):
            self._assembler.error = classify_error(200, document)

    def _broken_by(self, cause: Exception) -> StreamError:
        """What to raise when the source itself has raised."""
        # The official SDK raises on an error event, with the event's `error` as the exception's `body`.
        if body := getattr(cause, "body", None):
            error = classify_error(200, {"error": body} if isinstance(body, dict | str) else {})
            return StreamFailed(error, replace(self.partial, error=error))
        kind = StreamMalformed if isinstance(cause, ValueError) else StreamCut
        return kind(f"reading the stream raised {type(cause).__name__}", self.partial)

    def _usable(self, calls: list[ToolCall], cut: bool, choice: int = 0) -> list[ToolCall]:
        """Gives every call an id of its own, and reads no arguments as an empty object."""
        usable, taken = [], {""}
        for number, call in enumerate(calls):
            identifier = f"{self._made_up_id}_{choice}_{number}" if call.id in taken else call.id
            taken.add(identifier)
            empty = call.type == "function" and not call.arguments.strip() and not cut
            usable.append(replace(call, id=identifier, parsed={} if empty else call.parsed))
        return usable


class ChatStream(_Stream[ChatReply]):
    """A Chat Completions stream that you feed yourself, to use its pieces as they come."""

    _assembler: ChatAssembler

    def __init__(self) -> None:
        super().__init__()
        self._assembler = ChatAssembler()

    @property
    def partial(self) -> ChatReply:
        reply, choices = self._assembler.reply(), []
        for choice in reply.choices:
            calls = self._usable(choice.tool_calls, choice.finish_reason in (None, "length"), choice.index)
            choices.append(replace(choice, role="assistant", tool_calls=calls))
        return replace(reply, choices=choices)

    def _lack(self, reply: ChatReply) -> str | None:
        if not reply.choices:
            return "the stream ended before its first choice"
        unfinished = next((choice for choice in reply.choices if not choice.finish_reason), None)
        return None if unfinished is None else f"the stream ended with no finish reason for choice {unfinished.index}"


class ResponsesStream(_Stream[ResponsesReply]):
    """A Responses stream that you feed yourself, to use its pieces as they come."""

    _assembler: ResponsesAssembler

    def __init__(self) -> None:
        super().__init__()
        self._assembler = ResponsesAssembler()

    @property
    def partial(self) -> ResponsesReply:
        reply = self._assembler.reply()
        return replace(reply, tool_calls=self._usable(reply.tool_calls, reply.status != "completed"))

    def _lack(self, reply: ResponsesReply) -> str | None:
        finished = reply.terminal or (self._is_json and reply.status in ("completed", "incomplete"))
        return None if finished else "the stream ended without response.completed or response.incomplete"


def _assemble(stream: _Stream[_Reply], source: Piece | str | Iterable[Piece]) -> _Reply:
    if isinstance(source, Mapping) or hasattr(source, "model_dump"):
        source = to_json_bytes(plain(cast(Model, source)))
    elif isinstance(source, str):
        source = source.encode("utf-8", "backslashreplace")
    pieces = iter([source] if isinstance(source, bytes | bytearray | memoryview) else source)
    while not stream.ended:
        try:
            piece = next(pieces)
        except StopIteration:
            break
        except Exception as error:
            raise stream._broken_by(error) from error
        stream.feed(piece)
    return stream.result()


async def _assemble_async(stream: _Stream[_Reply], source: AsyncIterable[Piece]) -> _Reply:
    pieces = aiter(source)
    while not stream.ended:
        try:
            piece = await anext(pieces)
        except StopAsyncIteration:
            break
        except Exception as error:
            raise stream._broken_by(error) from error
        stream.feed(piece)
    return stream.result()


def assemble_chat(source: Piece | str | Iterable[Piece]) -> ChatReply:
    """The whole reply in a Chat Completions stream. Raises a StreamError, with the partial reply, if it has none."""
    return _assemble(ChatStream(), source)


async def assemble_chat_async(source: AsyncIterable[Piece]) -> ChatReply:
    """As `assemble_chat`."""
    return await _assemble_async(ChatStream(), source)


def assemble_response(source: Piece | str | Iterable[Piece]) -> ResponsesReply:
    """The whole reply in a Responses stream. Raises a StreamError, with the partial reply, if it has none."""
    return _assemble(ResponsesStream(), source)


async def assemble_response_async(source: AsyncIterable[Piece]) -> ResponsesReply:
    """As `assemble_response`."""
    return await _assemble_async(ResponsesStream(), source)
