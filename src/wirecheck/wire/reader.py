"""The one reader of replies, and the one definition of how a reply ended.

A `Reader` drives an API's assembler with bytes, events or a whole body, and then gives an `End`. The first of these
that holds decides:

1. FAILED: the server reported an error.
2. MALFORMED: a limit was passed, or something that arrived whole cannot be read.
3. CUT: the connection broke or time ran out, or the assembler still lacks something.
4. COMPLETE.

Clients stop reading at `[DONE]`, so nothing after it makes a reply better or worse. A stream that has said everything
and only stays open is complete too. After the last event of the other APIs clients read on, so a failure that follows
it counts. An API supplies an `Assembler` and nothing else.
"""

from codecs import BOM_UTF8
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from wirecheck.wire.errors import ApiError, classify_error, error_outside_data, is_error_body
from wirecheck.wire.exchange import Ending
from wirecheck.wire.finish import denies_success
from wirecheck.wire.jsontext import parse_json, parse_non_finite
from wirecheck.wire.limits import BODY_BYTES, MIB, LimitExceeded
from wirecheck.wire.sse import Event, SseParser
from wirecheck.wire.text import one_line

_SLICE = 64 * 1024

Take = Callable[[Event, object], None]


class EndKind(StrEnum):
    COMPLETE = "complete"
    CUT = "cut"
    FAILED = "failed"
    MALFORMED = "malformed"


class Reason(StrEnum):
    COMPLETE = "complete"
    LEFT_OPEN = "left_open"
    """Complete, since every choice has finished, though neither the last event nor the body's end came."""

    ERROR_STATUS = "error_status"
    ERROR_IN_SUCCESS = "error_in_success"

    OVER_LIMIT = "over_limit"
    NOT_JSON = "not_json"
    NOT_UTF8 = "not_utf8"
    BAD_EVENT = "bad_event"
    NO_ANSWER = "no_answer"
    """The body is JSON, but has no choices or no output."""

    NO_REPLY = "no_reply"
    TIMED_OUT = "timed_out"
    BROKE_OFF = "broke_off"
    ABANDONED = "abandoned"
    ENDED_EARLY = "ended_early"
    """The body closed properly, but the stream in it had not finished."""
    NO_FINISH_REASON = "no_finish_reason"
    """Everything arrived and closed properly, but a choice has no finish reason, or a body no final status."""


@dataclass(frozen=True, slots=True)
class End:
    kind: EndKind
    reason: str
    """One of `Reason`."""
    detail: str = ""
    """One line for people; empty when complete."""

    @property
    def complete(self) -> bool:
        return self.kind is EndKind.COMPLETE

    @property
    def interrupted(self) -> bool:
        """Whether the connection broke, or time ran out, before the reply's end."""
        return self.reason in (Reason.NO_REPLY, Reason.TIMED_OUT, Reason.BROKE_OFF)


COMPLETE = End(EndKind.COMPLETE, Reason.COMPLETE)

_INTERRUPTIONS = {
    Ending.NO_REPLY: (Reason.NO_REPLY, "no reply came"),
    Ending.TIMED_OUT: (Reason.TIMED_OUT, "time ran out"),
    Ending.CUT: (Reason.BROKE_OFF, "the reply broke off"),
    Ending.ABANDONED: (Reason.ABANDONED, "the client left"),
    Ending.STOPPED: (Reason.ABANDONED, "the proxy was stopped"),
    Ending.UNEXAMINED: (Reason.ABANDONED, "the body was not kept"),
}


def failed(error: ApiError) -> End:
    in_success = 200 <= error.status < 300
    what = "the server reported an error" if in_success else f"HTTP {error.status}"
    detail = f"{what}: {one_line(error.message, 200)}" if error.message else what
    return End(EndKind.FAILED, Reason.ERROR_IN_SUCCESS if in_success else Reason.ERROR_STATUS, detail)


def malformed(reason: Reason, detail: str) -> End:
    return End(EndKind.MALFORMED, reason, detail)


def interrupted(ending: Ending, failure: str = "") -> End | None:
    """None unless the connection stopped before the body's end."""
    if ending not in _INTERRUPTIONS:
        return None
    reason, usual = _INTERRUPTIONS[ending]
    return End(EndKind.CUT, reason, one_line(failure, 300) or usual)


def with_type(event: Event, document: object) -> object:
    """Some servers give an event's type only in its `event:` line. A chat chunk has none."""
    if event.name and isinstance(document, dict) and "type" not in document and "choices" not in document:
        return document | {"type": event.name}
    return document


class Assembler(Protocol):
    """An assembler builds one API's reply from parsed JSON, and never raises, whatever that holds.

    Rules and probes get the reply as the server stated it. The library and the proxy ask for a `lossless` assembler,
    which also keeps the fields that it does not know, and fills a gap from wherever else the stream has the value.
    Nothing that judges a server may ask for that, since a filled gap would hide the fault.
    """

    done: bool
    """Set by the reader at `[DONE]`."""
    error: ApiError | None
    over_limit: str | None

    @property
    def ended(self) -> bool:
        """Whether the stream's last event has come."""

    def add(self, document: object, /) -> None:
        """One event of a stream."""

    def add_body(self, body: dict[str, Any], /) -> None:
        """An unstreamed reply."""

    def lack(self, streamed: bool) -> End | None:
        """What the reply is if nothing more comes. None when it is finished."""


class Reader:
    """Gives the same `End` wherever the bytes are split.

    `lenient` also takes what loses nothing, though some clients raise on it: data that cannot have been a chunk, such
    as "ping", numbers that are not finite, and a type that only the `event:` line gives. After the last event, `feed`
    takes only what denies a success, unless it `takes_late_events`.
    """

    def __init__(self, assembler: Assembler, *, lenient: bool = False, takes_late_events: bool = False) -> None:
        self.assembler = assembler
        self.data_events = 0
        """How many events with data `feed` has met."""
        self._lenient = lenient
        self._takes_late_events = takes_late_events
        self._parser = SseParser()
        self._size = 0
        self._held = bytearray()
        self._is_json: bool | None = None
        self._damage: End | None = None
        self._at_done: End | None = None

    @property
    def finished(self) -> bool:
        """Whether a stream has sent its last event, or lacks nothing."""
        return self.assembler.ended or self.assembler.lack(True) is None

    def feed(self, data: bytes, take: Take | None = None) -> None:
        """Bytes of the body. Those after `[DONE]` are ignored. Raises LimitExceeded past a limit on size.

        A caller that acts on each event gives `take`, which gets the events in place of the assembler.
        """
        self._size += len(data)
        try:
            if self._size > BODY_BYTES:
                raise LimitExceeded(f"the body is larger than {BODY_BYTES // MIB} MiB")
            if self._is_json is not False:
                # Some servers answer a request for a stream with one JSON object.
                self._held += data
                if self._is_json is None and (first := data.lstrip(BOM_UTF8 + b" \t\r\n")[:1]):
                    self._is_json = first in b"{["
                if self._is_json is not False:
                    return
                data, self._held = bytes(self._held), bytearray()
            for start in range(0, len(data), _SLICE):
                self._take_all(self._parser.feed(data[start : start + _SLICE]), take or self._take_fed)
        except LimitExceeded as error:
            self.exceed(str(error))
            raise

    def close(self, take: Take | None = None) -> None:
        """No more bytes will come."""
        body, self._held = bytes(self._held), bytearray()
        try:
            self._take_all(self._parser.close(), take or self._take_fed)
            if self._is_json and body:
                self.take_body(self._parse_body(body))
        except LimitExceeded as error:
            self.exceed(str(error))
        except ValueError as error:
            self._damage = malformed(Reason.NOT_JSON, f"the body is neither a stream nor JSON: {error}")

    def take(self, event: Event, document: object) -> None:
        """One event, for a caller that has parsed its data already. `document` is None if that is not JSON."""
        assembler = self.assembler
        if isinstance(document, dict):
            assembler.add(document)
            if not (event.unknown or event.bad_utf8 or event.name == "error"):
                return
        elif event.is_done:
            assembler.done = True
            if event.terminated:
                self._at_done = self._at_done or self._so_far()
            return
        if (event.unknown or event.name == "error") and assembler.error is None:
            assembler.error = error_outside_data(event)
        damage = self.damage_in(event, document)
        if damage and not (damage.kind is EndKind.CUT and assembler.ended):
            self._damage = self._damage or damage

    def take_body(self, document: object) -> None:
        """An unstreamed reply, parsed."""
        self._is_json = True
        if isinstance(document, dict):
            self.assembler.add_body(document)
        if is_error_body(document):
            self.assembler.error = classify_error(200, document)

    def damage_in(self, event: Event, document: object) -> End | None:
        """What makes this event unreadable, if anything."""
        where, text = f"event {event.number}", (event.data or "").lstrip()
        if any(name.startswith("{") for name, _ in event.unknown):
            return malformed(Reason.BAD_EVENT, f"{where} has JSON outside a `data` field")
        if not event.terminated and document is None and text.startswith("{"):
            # It may have been the one that reports a failure.
            return End(EndKind.CUT, Reason.ENDED_EARLY, f"{where} was cut")
        if event.data is None or not event.terminated or (self._lenient and not text.startswith(("{", "["))):
            return None
        if isinstance(document, dict):
            return malformed(Reason.NOT_UTF8, f"{where} is not UTF-8") if event.bad_utf8 else None
        try:
            parse_json(text)
        except LimitExceeded as error:
            return malformed(Reason.OVER_LIMIT, str(error))
        except ValueError as error:
            return malformed(Reason.BAD_EVENT, f"{where} is not JSON: {error}")
        return malformed(Reason.BAD_EVENT, f"{where} is not a JSON object")

    def exceed(self, limit: str) -> None:
        """The reply went past a limit, so the rest of it is not read."""
        self._damage = malformed(Reason.OVER_LIMIT, limit)

    def end(self, ending: Ending = Ending.COMPLETE, failure: str = "") -> End:
        """How the reply ended, given how its connection did."""
        end = self._at_done or self._so_far()
        return end if end.kind in (EndKind.FAILED, EndKind.MALFORMED) else self._given_connection(end, ending, failure)

    def progress(self, ending: Ending, failure: str = "") -> End:
        """As `end`, but blind to errors and damage, and counting what followed `[DONE]`: rules report those apart."""
        return self._given_connection(self.assembler.lack(not self._is_json) or COMPLETE, ending, failure)

    def _given_connection(self, end: End, ending: Ending, failure: str) -> End:
        cut = interrupted(ending, failure)
        if cut is None:
            return end
        if ending is Ending.CUT:
            # A server that aborts a stream may still write [DONE] before it drops the connection.
            return end if end.complete and self._at_done else cut
        if self.assembler.ended:
            return end
        return End(EndKind.COMPLETE, Reason.LEFT_OPEN) if end.complete and not self._is_json else cut

    def _so_far(self) -> End:
        assembler = self.assembler
        if assembler.error:
            return failed(assembler.error)
        if assembler.over_limit:
            return malformed(Reason.OVER_LIMIT, assembler.over_limit)
        return self._damage or assembler.lack(not self._is_json) or COMPLETE

    def _parse_body(self, body: bytes) -> object:
        try:
            return parse_json(body)
        except LimitExceeded:
            raise
        except ValueError:
            if self._lenient and (document := parse_non_finite(body)):
                return document
            raise

    def _take_fed(self, event: Event, document: object) -> None:
        if self._lenient:
            if document is None and event.data and event.data.lstrip().startswith("{"):
                document = parse_non_finite(event.data)
            document = with_type(event, document)
        if self.assembler.ended:
            counts = isinstance(document, dict) and (self._takes_late_events or denies_success(document))
            if not (counts or event.is_done or error_outside_data(event)):
                return
        self.take(event, document)

    def _take_all(self, events: list[Event], take: Take) -> None:
        assembler = self.assembler
        for event in events:
            if assembler.done:
                return
            try:
                document = parse_json(event.data) if event.data else None
            except ValueError:
                document = None
            self.data_events += event.data is not None
            take(event, document)
