"""One exchange as a reader is shown it: raw, in gist, and as a command that sends it again."""

from dataclasses import replace
from functools import cached_property

from wirecheck.report.gist import WIDTH, clipped, outcome_of
from wirecheck.report.ownership import held_by
from wirecheck.report.piece import excerpt
from wirecheck.report.timeline import Timeline, duration, timeline_of
from wirecheck.rules.catalogue import check
from wirecheck.wire.curl import curl_line, key_variable_of
from wirecheck.wire.errors import request_id_header
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import to_json_text
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Finding
from wirecheck.wire.text import inert, one_line

_SPREAD_FIELDS = ("messages", "input", "tools", "functions")


class ExchangeView:
    """Every text that it gives is inert."""

    def __init__(self, position: int, exchange: Exchange, *, is_own: bool = False) -> None:
        self.position = position
        self.exchange = exchange
        self.reading = Reading(exchange)
        self.is_own = is_own
        """Whether the request is the application's."""

    @cached_property
    def findings(self) -> list[Finding]:
        return check(self.reading)

    @property
    def holds(self) -> str:
        """A sentence on what the curl line reveals of the application."""
        return held_by(self.reading) if self.is_own else ""

    @property
    def route(self) -> str:
        request = self.exchange.request
        return one_line(f"{request.method} /{request.url.partition('://')[2].partition('/')[2]}", WIDTH)

    @property
    def outcome(self) -> str:
        return outcome_of(self.reading)

    @property
    def took(self) -> str:
        return "" if self.exchange.seconds is None else duration(self.exchange.seconds)

    @property
    def request_id(self) -> str:
        """The id, with the header that carried it."""
        headers = self.exchange.response.headers
        name = request_id_header(headers)
        return one_line(f"{headers[name]} ({name})", WIDTH) if name else ""

    @cached_property
    def curl(self) -> str:
        request = self.exchange.request
        if self.reading.request and not self.exchange.faithful:
            # Recorders drop headers, and servers refuse JSON that is not declared.
            request = replace(request, headers={"content-type": "application/json", **request.headers})
        return curl_line(request, key_variable_of(self.exchange))

    @cached_property
    def timeline(self) -> Timeline | None:
        return timeline_of(self.reading)

    def raw_request(self, most: int) -> str:
        request = self.exchange.request
        body = clipped(request.body.decode("utf-8", "backslashreplace"), most)
        return _message(f"{request.method} {request.url}", request.headers, body, most)

    def raw_reply(self, most: int, event: int | None = None) -> str:
        """However long the stream, `event` is not left out."""
        return _message(self.outcome, self.exchange.response.headers, excerpt(self.reading, event, most), most)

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


def _message(first_line: str, headers: dict[str, str], body: str, most: int) -> str:
    head = "\n".join(map(one_line, (first_line, *(f"{name}: {value}" for name, value in headers.items()))))
    return clipped(head, most) + (f"\n\n{inert(body)}" if body else "")
