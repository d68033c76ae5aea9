"""Rules on a stream as server-sent events, whichever API it belongs to."""

from collections.abc import Iterator
from itertools import takewhile

from wirecheck.rules.rule import ERROR, NOTE, WARNING, Hit, Scope, declare, examines
from wirecheck.wire.errors import error_outside_data
from wirecheck.wire.exchange import Ending
from wirecheck.wire.reading import Api, Reading

NOT_STREAMED = declare(
    "stream.not_streamed",
    ERROR,
    "A stream was asked for, and one JSON reply came",
    "An SDK reads the body as events, finds none, and ends the loop without text and without an error.",
    "Do not stream this kind of request.",
    "Stream it or refuse it with 400.",
    summary="`stream` is true, and the reply is one JSON object",
    modes="*-stream",
    needs="stream.basic",
)
NOT_ASKED = declare(
    "stream.not_asked",
    ERROR,
    "A stream came though none was asked for",
    "Without `stream: true` a client parses the body as one JSON object, and fails.",
    "Send `stream: false` explicitly.",
    "Treat an absent `stream` as false.",
    summary={
        "absent": "`stream` is absent, and the reply is an event stream",
        "false": "`stream` is false, and the reply is an event stream",
    },
    modes="chat responses anthropic",
    needs="endpoint.chat",
)
DATA_NOT_JSON = declare(
    "stream.data_not_json",
    ERROR,
    "An event's data is not a JSON object",
    "Clients parse every `data` field but `[DONE]` as one JSON object, and raise an exception on anything else. "
    "Typical causes are a comment forwarded as data, and two chunks with no blank line between them.",
    "Skip events that do not parse.",
    "Send one JSON object per event, and keep-alives as comment lines that start with a colon.",
    summary="the data is {data:q}",
    modes="*-stream",
    needs="stream.basic",
)
STRAY_LINE = declare(
    "stream.stray_line",
    WARNING,
    "The stream has a line that clients drop",
    "The line is not a `data`, `event`, `id` or `retry` field, and not a comment, so its content is lost.",
    "Do not stream where the exact text matters.",
    "Put `data: ` before each chunk, and keep line breaks out of the JSON.",
    summary="a line reads {line:q}",
    modes="*-stream",
    needs="stream.basic",
)
UNTERMINATED = declare(
    "stream.unterminated",
    WARNING,
    "The last event has no blank line after it",
    "An event is dispatched by the blank line that ends it. Parsers that follow the standard discard this one.",
    "Parse what is left when the body ends.",
    "End every event, the last too, with two line breaks.",
    summary="the body ends inside an event",
    modes="*-stream",
    needs="stream.basic",
)
AFTER_DONE = declare(
    "stream.after_done",
    ERROR,
    "Chunks follow `[DONE]`",
    "Clients stop at `[DONE]`, so they never see the text, finish reason or usage that comes after it.",
    "Keep reading to the end of the body.",
    "Send `[DONE]` last.",
    summary="a chunk follows [DONE]",
    modes="*-stream",
    needs="stream.basic",
)
DONE_REPEATED = declare(
    "stream.done_repeated",
    WARNING,
    "`[DONE]` comes more than once",
    "A client that reads to the end of the body finishes the same reply twice.",
    "Stop reading at the first `[DONE]`.",
    "In a gateway, either forward the upstream's `[DONE]` or add one, not both.",
    summary="[DONE] comes again",
    modes="*-stream",
    needs="stream.basic",
)
HELD_BACK = declare(
    "stream.held_back",
    WARNING,
    "A compressed stream arrived all at once",
    "Compression without a flush after each event delays the whole stream until the model has finished.",
    "Send `Accept-Encoding: identity`.",
    "Exclude `text/event-stream` from compression.",
    summary="{events:,} events in {encoding} came together, after {seconds:.2f} s",
    modes="*-stream",
    needs="stream.basic",
)
DIALECT = declare(
    "stream.dialect",
    NOTE,
    "The stream uses parts of SSE that OpenAI does not",
    "Comments, `id` fields, event names in a chat stream and CR or CRLF line endings are all legal, but home-made "
    "parsers often know only `data:` and LF.",
    "Read the stream with a real SSE parser.",
    "Write each event as one `data: ` line and a blank line.",
    summary={
        "line_ending": "lines end in {ending}",
        "comments": "the stream has comment lines",
        "ids": "events have `id` fields",
        "named": "a chat event is named {name:q}",
    },
    modes="*-stream",
    needs="stream.basic",
)
BARE_CR = declare(
    "stream.bare_cr",
    NOTE,
    "The stream's lines end in CR alone",
    "It is legal, but not every client that reads SSE gets all the events of such a stream.",
    "Put `wirecheck proxy --repair` in front of the server.",
    "End each line with LF.",
    summary="the last event ends in CR",
    modes="*-stream",
    needs="stream.basic",
)
COMMENT_AFTER_ID = declare(
    "stream.comment_after_id",
    NOTE,
    "An event without data follows one with an `id` field",
    "It is legal, but once the Python SDK has seen an id it treats every blank line as an event, and fails to parse "
    "the empty data of a keep-alive.",
    "Assemble the bytes with wirecheck's library.",
    "Leave out either the ids or the comments.",
    summary="an event has no data, and an id has been sent",
    modes="*-stream",
    needs="stream.basic",
)

_FEWEST_EVENTS_TO_TIME = 8


@examines(Scope.ANSWER)
def as_asked(reading: Reading) -> Iterator[Hit]:
    asked = reading.request.get("stream")
    if asked is True and not reading.streamed:
        yield NOT_STREAMED.hit()
    elif reading.streamed and reading.request and not asked:
        yield NOT_ASKED.hit_as("absent" if asked is None else "false")


@examines(Scope.STREAM)
def events(reading: Reading) -> Iterator[Hit]:
    objects = {event.number for event, chunk in reading.chunks if isinstance(chunk, dict)}
    whole = reading.exchange.ending is Ending.COMPLETE
    done = False
    for event in reading.events:
        if event.number in objects:
            if done:
                yield AFTER_DONE.hit(event=event)
        elif event.is_done:
            if done:
                yield DONE_REPEATED.hit(event=event)
            done = True
        elif event.data is not None and event.terminated and event.name != "error":
            yield DATA_NOT_JSON.hit(event=event, data=event.data)
        if event.unknown and event.terminated and not error_outside_data(event):
            name, value = event.unknown[0]
            yield STRAY_LINE.hit(event=event, line=f"{name}:{value}" if value else name)
        # Recorders and editors trim the end of a body.
        if not event.terminated and event.data and whole and reading.exchange.faithful:
            yield UNTERMINATED.hit(event=event)


@examines(Scope.STREAM)
def dialect(reading: Reading) -> Iterator[Hit]:
    for event in reading.events:
        if event.comments:
            yield DIALECT.hit_as("comments", event=event)
        elif event.line_ending != "\n":
            yield DIALECT.hit_as("line_ending", event=event, ending="CR" if len(event.line_ending) == 1 else "CRLF")
        elif event.id is not None:
            yield DIALECT.hit_as("ids", event=event)
        elif event.name and reading.api is Api.CHAT:
            yield DIALECT.hit_as("named", event=event, name=event.name)
        else:
            continue
        return


@examines(Scope.STREAM)
def bare_cr(reading: Reading) -> Iterator[Hit]:
    for event in reading.events[-1:]:
        if event.line_ending == "\r":
            yield BARE_CR.hit(event=event)


@examines(Scope.STREAM)
def keep_alive_after_id(reading: Reading) -> Iterator[Hit]:
    has_id = False
    for event in takewhile(lambda event: not event.is_done, reading.events):
        has_id = has_id or bool(event.id)
        if has_id and event.data is None:
            yield COMMENT_AFTER_ID.hit(event=event)


@examines(Scope.STREAM)
def compression(reading: Reading) -> Iterator[Hit]:
    response = reading.exchange.response
    encoding = response.headers.get("content-encoding", "identity")
    if encoding != "identity" and len(reading.chunks) >= _FEWEST_EVENTS_TO_TIME:
        times = [read.seconds for read in response.reads if read.end >= reading.chunks[1][0].end]
        if times and times[-1] - times[0] < times[0] / 20:
            yield HELD_BACK.hit(events=len(reading.chunks), encoding=encoding, seconds=times[0])
