"""One exchange as a reader is shown it: raw, in gist, and as a command that sends it again."""

import re
from dataclasses import replace
from functools import cached_property

from wirecheck.report.timeline import Timeline, duration, timeline_of
from wirecheck.wire.curl import curl_line
from wirecheck.wire.errors import request_id_header
from wirecheck.wire.exchange import Ending, Exchange
from wirecheck.wire.jsontext import as_dict, to_json_text
from wirecheck.wire.reading import Reading
from wirecheck.wire.text import inert, one_line, quoted

_GIST_WIDTH = 240
_MOST_CALLS = 4
_PIECE_WIDTH = 900
_EVENT = re.compile(r"event (\d{1,9})\b")
_FIRST_FIELD = re.compile(r"(?:\$\.)?(\w+)")
_SPREAD_FIELDS = ("messages", "input", "tools", "functions")


def clipped(text: str, most: int) -> str:
    """Both ends stay, since a stream usually goes wrong at its end."""
    if len(text) <= most:
        return text
    return f"{text[: most * 2 // 3]} [… {len(text) - most:,} characters left out …] {text[-(most - most * 2 // 3) :]}"


class ExchangeView:
    """Every text that it gives is inert."""

    def __init__(self, position: int, exchange: Exchange) -> None:
        self.position = position
        self.exchange = exchange
        self.reading = Reading(exchange)

    @property
    def route(self) -> str:
        request = self.exchange.request
        return one_line(f"{request.method} /{request.url.partition('://')[2].partition('/')[2]}", _GIST_WIDTH)

    @property
    def outcome(self) -> str:
        exchange = self.exchange
        words = [f"HTTP {exchange.response.status}" if exchange.response.status else "no reply"]
        if exchange.ending is not Ending.COMPLETE:
            words.append(one_line(exchange.failure, _GIST_WIDTH) or exchange.ending.replace("_", " "))
        return ", ".join(words)

    @property
    def took(self) -> str:
        return "" if self.exchange.seconds is None else duration(self.exchange.seconds)

    @property
    def request_id(self) -> str:
        """With the header that carried it."""
        headers = self.exchange.response.headers
        name = request_id_header(headers)
        return one_line(f"{headers[name]} ({name})", _GIST_WIDTH) if name else ""

    @cached_property
    def curl(self) -> str:
        request = self.exchange.request
        if self.reading.request and not self.exchange.faithful:
            # Recorders drop headers, and servers refuse JSON that is not declared.
            request = replace(request, headers={"content-type": "application/json", **request.headers})
        return curl_line(request)

    @cached_property
    def timeline(self) -> Timeline | None:
        return timeline_of(self.reading)

    def raw_request(self, most: int) -> str:
        request = self.exchange.request
        return _message(f"{request.method} {request.url}", request.headers, request.body, most)

    def raw_reply(self, most: int) -> str:
        response = self.exchange.response
        return _message(self.outcome, response.headers, response.body, most)

    def piece_at(self, place: str) -> str:
        """The event, or the field of the body, in which a finding's place lies."""
        events, body, piece = self.reading.events, as_dict(self.reading.json), ""
        if (event := _EVENT.match(place)) and 0 < (number := int(event[1])) <= len(events):
            start = events[number - 2].end if number > 1 else 0
            piece = self.exchange.response.body[start : events[number - 1].end].decode("utf-8", "backslashreplace")
        elif (field := _FIRST_FIELD.match(place)) and field[1] in body:
            piece = f'"{field[1]}": {to_json_text(body[field[1]])}'
        return inert(clipped(piece.strip(), _PIECE_WIDTH))

    @cached_property
    def request_lines(self) -> list[str]:
        """A line for each field, message and tool, so that two requests can be compared line by line."""
        request = self.exchange.request
        lines = [self.route]
        lines += [
            f"{name}: {value}" for name, value in request.headers.items() if "key" in name or name == "authorization"
        ]
        for name, value in self.reading.request.items():
            if name in _SPREAD_FIELDS and isinstance(value, list) and value:
                lines += [f"{name}:", *(f"  {to_json_text(item)}" for item in value)]
            else:
                lines.append(f"{name}: {to_json_text(value)}")
        if request.body and not self.reading.request:
            lines.append(request.body.decode("utf-8", "backslashreplace"))
        return [one_line(line) for line in lines]

    @cached_property
    def reply_lines(self) -> list[str]:
        """What came back, without the ids and times in which any two replies differ."""
        reading, gist = self.reading, dict[str, object]()
        if chat := reading.chat:
            choice = chat.choices[0] if chat.choices else None
            gist["choices"] = len(chat.choices)
            if choice:
                gist["reasoning"] = choice.reasoning and quoted(choice.reasoning, _GIST_WIDTH)
                gist["first logprob"] = choice.logprobs[0].get("logprob") if choice.logprobs else None
        if reply := reading.assembled:
            gist["text"] = quoted(reply.text, _GIST_WIDTH)
            for number, call in enumerate(reply.tool_calls[:_MOST_CALLS], 1):
                gist[f"call {number}"] = f"{call.name}({call.arguments})"
        gist["finish_reason"] = reading.chat and reading.chat.finish_reason
        gist["status"] = reading.response and reading.response.status
        gist["stop_reason"] = reading.anthropic and reading.anthropic.stop_reason
        if usage := reading.usage:
            gist["input tokens"], gist["output tokens"] = usage.input_tokens, usage.output_tokens
            gist["cached tokens"], gist["reasoning tokens"] = usage.cached_tokens, usage.reasoning_tokens or None
        if error := reading.error:
            gist |= {"error": error.message, "type": error.type, "code": error.code, "param": error.param}
        elif not reply:
            gist["body"] = self.exchange.response.body[: 4 * _GIST_WIDTH].decode("utf-8", "replace")
        said = (
            one_line(f"{name}: {value}", _GIST_WIDTH + 20) for name, value in gist.items() if value not in (None, "")
        )
        return [self.outcome + (", streamed" if reading.streamed else ""), *said]


def _message(first_line: str, headers: dict[str, str], body: bytes, most: int) -> str:
    head = "\n".join(map(one_line, (first_line, *(f"{name}: {value}" for name, value in headers.items()))))
    text = clipped(body.decode("utf-8", "backslashreplace"), most)
    return clipped(head, most) + (f"\n\n{inert(text)}" if body else "")
