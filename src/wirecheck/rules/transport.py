"""Rules on how a reply travelled: its ending, its status, its encoding and its headers."""

import re
from collections.abc import Iterator

from wirecheck.rules.rule import ERROR, WARNING, Hit, Rule, Scope, declare, examines
from wirecheck.wire.exchange import Ending
from wirecheck.wire.reading import ASSEMBLERS, Api, Reading
from wirecheck.wire.scrubbing import is_placeholder

LABEL_PROBLEMS = {"absent": "there is no Content-Type", "wrong": "Content-Type is {label:q}"}

OVER_LIMIT = declare(
    "endpoint.over_limit",
    ERROR,
    "The reply is too large or too deeply nested to be real",
    "The body went past one of wirecheck's limits on size, events or nesting, so it was not examined. "
    "A client without such limits runs out of memory or never returns.",
    "Bound the size of replies in the application.",
    "Look for a loop that never ends the reply.",
    summary="{problem}",
    needs="endpoint.chat",
)
TIMED_OUT = declare(
    "endpoint.timed_out",
    WARNING,
    "The reply did not end in time",
    "The time allowed for the whole request ran out. Keep-alives reset a client's read timeout, so a server that "
    "sends nothing else can keep the client waiting for ever.",
    "Give each request a deadline as well as a read timeout. If the model is merely slow, raise `--timeout`.",
    "Finish each reply, or end it with an error.",
    summary={
        "in_body": "time ran out after {bytes:#byte} of the body",
        "no_reply": "no reply came in time",
    },
    needs="endpoint.chat",
)
BODY_CUT = declare(
    "endpoint.body_cut",
    ERROR,
    "The connection broke in the middle of the reply",
    "The status line arrived but the end of the body did not. SDKs do not retry a stream that has begun.",
    "Discard the partial reply and retry.",
    "Check proxy timeouts and `Content-Length`.",
    summary={
        "explained": "the body was cut off after {bytes:#byte}: {failure}",
        "unexplained": "the body was cut off after {bytes:#byte}",
    },
    needs="endpoint.chat",
)
NOT_CLOSED = declare(
    "stream.not_closed",
    WARNING,
    "The stream is not closed properly after its last event",
    "The last event arrived, and then the body stayed open or the connection broke. A client that reads to the end "
    "of the body hangs or raises.",
    "Stop reading at the last event.",
    "End the response right after it.",
    summary={
        "broke": "the connection broke after the last event",
        "stayed_open": "the body stayed open after the last event",
        "closed_late": "the body stayed open for {seconds:.0f} s after the last event",
    },
    modes="*-stream",
    needs="stream.basic",
)
NOT_JSON = declare(
    "endpoint.body_not_json",
    ERROR,
    "A successful reply is not a JSON object",
    "The status says success, but the body is empty, is not JSON, or is JSON of another kind than an object.",
    "Check that the URL reaches the API and not a web page.",
    "Send exactly one JSON object.",
    summary={
        "unparsed": "the body starts {start:json}: {problem}",
        "empty": "the body is empty",
        "not_an_object": "the body is {value:json}",
    },
    needs="endpoint.chat",
)
BAD_UTF8 = declare(
    "endpoint.bad_utf8",
    ERROR,
    "The reply is not valid UTF-8",
    "JSON and event streams are UTF-8. Clients raise an exception on other bytes, or replace them and lose the "
    "character. A character that is split between two network reads is fine; one split between two events is not.",
    "Decode the body yourself, with replacement.",
    "Encode as UTF-8, and buffer the bytes of a character until it is complete.",
    summary={
        "event": "an event contains bytes that are not UTF-8",
        "body": "the body contains bytes that are not UTF-8",
    },
    needs="endpoint.chat",
)
STATUS = declare(
    "endpoint.status_not_200",
    WARNING,
    "A successful reply has a status other than 200",
    "OpenAI answers 200 on these routes, and some clients compare with exactly that.",
    "Treat any 2xx as a success.",
    "Answer 200.",
    summary="the status is {status}",
    needs="endpoint.chat",
)
CONTENT_TYPE = declare(
    "endpoint.content_type",
    WARNING,
    "JSON is not labelled as JSON in UTF-8",
    "Clients choose a parser and a character set from `Content-Type`, and may hand the application a string.",
    "Parse the body as JSON whatever its type says.",
    "Send `Content-Type: application/json`.",
    summary=LABEL_PROBLEMS,
    needs="endpoint.chat",
)
STREAM_CONTENT_TYPE = declare(
    "stream.content_type",
    WARNING,
    "A stream is not labelled `text/event-stream` in UTF-8",
    "Event-source clients refuse any other type, and proxies buffer what they do not know to be a stream.",
    "Parse the body as events whatever its type says.",
    "Send `Content-Type: text/event-stream; charset=utf-8`.",
    summary=LABEL_PROBLEMS,
    modes="*-stream",
    needs="stream.basic",
)
HEADER_INVALID = declare(
    "endpoint.header_invalid",
    WARNING,
    "A rate-limit or timing header has an invalid value",
    "Applications pace themselves by `x-ratelimit-*`. Limits and remaining counts are whole numbers, no remaining "
    "count is above its limit, reset times are durations such as `294ms`, and `openai-processing-ms` is a number.",
    "Pace by 429 and `retry-after` alone.",
    "Send correct values or leave the headers out.",
    summary={
        "above_limit": "{remaining} {unit} remain of {limit}",
        "unreadable": "{header} is {value:q}",
    },
    needs="endpoint.chat",
)

_SECONDS_LEFT_OPEN = 5.0
_NUMBER = r"\d+(?:\.\d+)?"
_HEADER_FORMS = {
    "openai-processing-ms": re.compile(_NUMBER),
    **{
        f"x-ratelimit-{which}-{unit}": re.compile(r"\d{1,30}")
        for which in ("limit", "remaining")
        for unit in ("requests", "tokens")
    },
    **{
        f"x-ratelimit-reset-{unit}": re.compile(rf"{_NUMBER}|(?:{_NUMBER}(?:[nuµm]?s|[mhd]))+")
        for unit in ("requests", "tokens")
    },
}


@examines(Scope.ANY)
def ending(reading: Reading) -> Iterator[Hit]:
    exchange, response = reading.exchange, reading.exchange.response
    if reading.over_limit:
        yield OVER_LIMIT.hit(problem=reading.over_limit)
    elif exchange.ending in (Ending.CUT, Ending.TIMED_OUT):
        if reading.last_event:
            yield NOT_CLOSED.hit_as("broke" if exchange.ending is Ending.CUT else "stayed_open")
        elif exchange.ending is Ending.CUT:
            variant = "explained" if exchange.failure else "unexplained"
            yield BODY_CUT.hit_as(variant, bytes=len(response.body), failure=exchange.failure)
        else:
            yield TIMED_OUT.hit_as("in_body" if reading.status else "no_reply", bytes=len(response.body))
    elif response.reads and exchange.seconds and reading.last_event:
        end = reading.last_event.end
        waited = exchange.seconds - next((read.seconds for read in response.reads if read.end >= end), exchange.seconds)
        if waited > _SECONDS_LEFT_OPEN:
            yield NOT_CLOSED.hit_as("closed_late", seconds=waited)


@examines(Scope.SUCCESS)
def body(reading: Reading) -> Iterator[Hit]:
    exchange, content = reading.exchange, reading.exchange.response.body
    if reading.status != 200:
        yield STATUS.hit(status=reading.status)
    if reading.streamed and reading.api in ASSEMBLERS:
        if damaged := next((event for event in reading.events if event.bad_utf8 and event.terminated), None):
            yield BAD_UTF8.hit_as("event", event=damaged)
        return
    if reading.bad_byte is not None:
        yield BAD_UTF8.hit_as("body", f"byte {reading.bad_byte}")
    if not content or content.isspace():
        # Recorders often keep no body.
        if exchange.faithful:
            yield NOT_JSON.hit_as("empty")
    elif reading.json_problem:
        yield NOT_JSON.hit_as("unparsed", start=content[:80].decode("utf-8", "replace"), problem=reading.json_problem)
    elif not isinstance(reading.json, (dict | list) if reading.api is Api.MODELS else dict) and reading.error is None:
        yield NOT_JSON.hit_as("not_an_object", "$", value=reading.json)


def mislabelled(reading: Reading, rule: Rule) -> Iterator[Hit]:
    """`rule` is hit where a body that is JSON or a stream has the wrong `Content-Type`."""
    label, kind = reading.exchange.response.headers.get("content-type"), reading.content_type
    if label is None or is_placeholder(label):
        if reading.exchange.faithful:
            yield rule.hit_as("absent", "header content-type")
        return
    kind = kind.partition(",")[0]
    fits = kind == "text/event-stream" if reading.streamed else kind == "application/json" or kind.endswith("+json")
    charset = label.lower().partition("charset=")[2].lstrip("\"' ")
    if not fits or (charset and not charset.startswith(("utf-8", "utf8"))):
        yield rule.hit_as("wrong", "header content-type", label=label)


@examines(Scope.SUCCESS)
def content_type(reading: Reading) -> Iterator[Hit]:
    if reading.streamed:
        yield from mislabelled(reading, STREAM_CONTENT_TYPE)
    elif reading.json is not None:
        yield from mislabelled(reading, CONTENT_TYPE)


def numeric_header(reading: Reading, name: str) -> str | None:
    """A header that should hold a number or a time, without what a recorder has done to it."""
    value = reading.exchange.response.headers.get(name)
    if value is None or reading.exchange.faithful:
        return value
    # A scrubber that deletes a header's name leaves its value to the header above.
    if value[:1].isdigit():
        value = value.partition(", ")[0]
    return value if any(map(str.isdigit, value)) and not is_placeholder(value) else None


@examines(Scope.SUCCESS, Scope.FAILURE)
def pacing_headers(reading: Reading) -> Iterator[Hit]:
    valid = {}
    for name, form in _HEADER_FORMS.items():
        if (value := numeric_header(reading, name)) is None:
            continue
        if form.fullmatch(value[:100]):
            valid[name] = value
        else:
            yield HEADER_INVALID.hit_as("unreadable", f"header {name}", header=name, value=value)
    for unit in ("requests", "tokens"):
        limit, remaining = valid.get(f"x-ratelimit-limit-{unit}"), valid.get(f"x-ratelimit-remaining-{unit}")
        if limit and remaining and int(remaining) > int(limit):
            place = f"header x-ratelimit-remaining-{unit}"
            yield HEADER_INVALID.hit_as("above_limit", place, unit=unit, remaining=int(remaining), limit=int(limit))
