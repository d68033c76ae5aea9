"""The parsed view of an exchange that rules, probes, the proxy and reports share, so that nothing is parsed twice."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from functools import cached_property
from typing import Any, TypeVar

from wirecheck.wire.apis.chat.assembler import ChatAssembler, ChatReply
from wirecheck.wire.apis.responses.assembler import ResponsesAssembler, ResponsesReply
from wirecheck.wire.errors import ApiError, classify_error, error_outside_data, is_error_body, request_id_header
from wirecheck.wire.exchange import Ending, Exchange
from wirecheck.wire.jsontext import ALWAYS_SMALL, as_dict, as_int, as_list, check_parsed_size, parse_json
from wirecheck.wire.limits import BODY_BYTES, MIB, LimitExceeded
from wirecheck.wire.sse import Event, SseParser, looks_like_sse
from wirecheck.wire.usage import Usage, normalize_usage


class Api(StrEnum):
    CHAT = "chat"
    RESPONSES = "responses"
    EMBEDDINGS = "embeddings"
    MODELS = "models"


_ROUTES = (
    ("POST", re.compile(r"/chat/completions/?$"), Api.CHAT),
    ("POST", re.compile(r"/responses/?$"), Api.RESPONSES),
    ("POST", re.compile(r"/embeddings/?$"), Api.EMBEDDINGS),
    ("GET", re.compile(r"/models/?$"), Api.MODELS),
    ("GET", re.compile(r"/responses/resp_[^/]*$"), Api.RESPONSES),
)
_JSON_OR_MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*[\[{<]")
_SLICE = 64 * 1024
# Of a stream that broke a limit, the start is enough to tell what it was.
_EVENTS_KEPT_OVER_LIMIT = 10_000

Delta = tuple[Event, dict[str, Any], dict[str, Any]]
"""An event, one choice in it, and that choice's delta."""

Assembler = TypeVar("Assembler", ChatAssembler, ResponsesAssembler)


def note_event(assembler: ChatAssembler | ResponsesAssembler, event: Event) -> None:
    """Tell an assembler what an event says apart from its JSON: that the stream is over, or has failed."""
    if event.is_done:
        assembler.done = True
    elif (event.unknown or event.name == "error") and assembler.error is None:
        assembler.error = error_outside_data(event)


def api_of(method: str, url: str) -> Api | None:
    path, method = url.partition("#")[0].partition("?")[0], method.upper()
    return next((api for wanted, route, api in _ROUTES if method == wanted and route.search(path)), None)


class Reading:
    """Nothing is parsed until it is asked for, and no property raises."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.api = api_of(exchange.request.method, exchange.request.url)
        self.status = exchange.response.status
        self.ok = 200 <= self.status < 300
        self._limit: str | None = None
        self._json_problem: str | None = None
        self._bad_byte: int | None = None
        if exchange.ending is Ending.OVER_LIMIT:
            self._limit = exchange.failure or "the body went past a limit"
        elif len(exchange.response.body) > BODY_BYTES:
            self._limit = f"the body is larger than {BODY_BYTES // MIB} MiB"

    @cached_property
    def request(self) -> dict[str, Any]:
        try:
            return as_dict(parse_json(self.exchange.request.body or b"{}"))
        except ValueError:
            return {}

    @cached_property
    def content_type(self) -> str:
        """The reply's media type in lower case, without parameters."""
        return self.exchange.response.headers.get("content-type", "").partition(";")[0].strip().lower()

    @cached_property
    def streamed(self) -> bool:
        """The body decides, since the content type may be wrong or lost."""
        body = self.exchange.response.body
        return looks_like_sse(body) or (self.content_type == "text/event-stream" and not _JSON_OR_MARKUP.match(body))

    @cached_property
    def json(self) -> Any:
        if self.streamed or self._limit:
            return None
        try:
            try:
                return parse_json(self.exchange.response.body)
            except UnicodeDecodeError as error:
                self._bad_byte = error.start
            return parse_json(self.exchange.response.body.decode("utf-8", "replace"))
        except LimitExceeded as error:
            self._limit = str(error)
        except ValueError as error:
            self._json_problem = str(error)
        return None

    @property
    def json_problem(self) -> str | None:
        """Why an unstreamed body is not JSON."""
        return self._json_problem if self.json is None else None

    @property
    def bad_byte(self) -> int | None:
        """The offset at which an unstreamed body stops being UTF-8."""
        _ = self.json
        return self._bad_byte

    @cached_property
    def events(self) -> list[Event]:
        if not self.streamed:
            return []
        body, parser, events = self.exchange.response.body, SseParser(), []
        try:
            for start in range(0, min(len(body), BODY_BYTES), _SLICE):
                events += parser.feed(body[start : start + _SLICE])
            events += parser.close()
        except LimitExceeded as error:
            self._limit = self._limit or str(error)
        return events[:_EVENTS_KEPT_OVER_LIMIT] if self._limit else events

    @cached_property
    def chunks(self) -> list[tuple[Event, Any]]:
        chunks, events = [], self.events
        if len(self.exchange.response.body) > ALWAYS_SMALL:
            try:
                check_parsed_size(event.data for event in events if event.data)
            except LimitExceeded as error:
                self._limit = self._limit or str(error)
                events = [event for event in events[:_EVENTS_KEPT_OVER_LIMIT] if event.end <= ALWAYS_SMALL]
        for event in events:
            if event.data and not event.is_done:
                try:
                    chunks.append((event, parse_json(event.data)))
                except LimitExceeded as error:
                    self._limit = self._limit or str(error)
                except ValueError:
                    continue
        return chunks

    @property
    def documents(self) -> Sequence[tuple[Event | None, Any]]:
        """The chunks of a stream, or else the one body."""
        return self.chunks if self.streamed else [(None, self.json)]

    @cached_property
    def deltas(self) -> dict[int, list[Delta]]:
        """The entries of every chat chunk's `choices`, by index."""
        deltas: dict[int, list[Delta]] = {}
        for event, chunk in self.chunks:
            for choice in as_list(as_dict(chunk).get("choices")):
                if isinstance(choice, dict):
                    index = as_int(choice.get("index")) or 0
                    deltas.setdefault(index, []).append((event, choice, as_dict(choice.get("delta"))))
        return deltas

    @cached_property
    def chat(self) -> ChatReply | None:
        """None unless this is a chat success whose body is a stream or a JSON object."""
        if self.api is not Api.CHAT or not self.ok:
            return None
        return self._fed(ChatAssembler()).reply() if self.streamed or isinstance(self.json, dict) else None

    @cached_property
    def response(self) -> ResponsesReply | None:
        """None unless this is a Responses success whose body is a stream or a JSON object."""
        if self.api is not Api.RESPONSES or not self.ok:
            return None
        return self._fed(ResponsesAssembler()).reply() if self.streamed or isinstance(self.json, dict) else None

    @cached_property
    def usage(self) -> Usage | None:
        if reply := self.chat or self.response:
            return reply.usage
        raw = as_dict(as_dict(self.json).get("usage")) if self.ok else {}
        return normalize_usage(raw) if raw else None

    @cached_property
    def error(self) -> ApiError | None:
        """From an error status, an error inside a success, or an error in the stream."""
        response = self.exchange.response
        if self.status >= 400:
            body = self.chunks[0][1] if self.chunks else response.body if self.json is None else self.json
            return classify_error(self.status, body, response.headers)
        if not self.streamed and is_error_body(self.json):
            return classify_error(self.status, self.json, response.headers)
        reply = self.chat or self.response
        if reply is None or reply.error is None:
            return None
        id_header = request_id_header(response.headers)
        return replace(reply.error, request_id=response.headers[id_header]) if id_header else reply.error

    @property
    def is_response_object(self) -> bool:
        """Whether the body is a Responses object, which may rightly report its own failure under status 200."""
        return self.api is Api.RESPONSES and as_dict(self.json).get("object") == "response"

    @property
    def over_limit(self) -> str | None:
        """Which limit the body broke."""
        _ = self.chunks if self.streamed else self.json, self.chat or self.response
        return self._limit

    def _fed(self, assembler: Assembler) -> Assembler:
        for _, chunk in self.chunks:
            assembler.add(chunk)
        for event in self.events:
            note_event(assembler, event)
        if not self.streamed:
            assembler.add_body(self.json)
        self._limit = self._limit or assembler.over_limit
        return assembler
