"""Rules on how a failure is reported. None reads the wording of a message."""

from collections.abc import Iterator

from wirecheck.rules.rule import ERROR, WARNING, Hit, Scope, declare, examines
from wirecheck.rules.shapes import FIELD_PROBLEMS, NULL, Grades, misfits
from wirecheck.rules.stream import has_payload
from wirecheck.rules.transport import LABEL_PROBLEMS, mislabelled, numeric_header
from wirecheck.wire.errors import (
    Envelope,
    ErrorKind,
    carries_error,
    classify_error,
    error_outside_data,
    open_envelope,
    retry_after,
)
from wirecheck.wire.reading import OF_ANTHROPIC, Reading
from wirecheck.wire.sse import Event

ENVELOPE = declare(
    "errors.envelope",
    ERROR,
    'An error is not of the form `{"error": {...}}`',
    "SDKs look for the message, type and code inside `error`. In any other form the application gets a status "
    "and no cause; inside a stream it may get no error at all.",
    "Use wirecheck's `classify_error`.",
    'Send `{"error": {"message", "type", "param", "code"}}`.',
    summary={
        "flat": "the error's fields are at the top level, with no `error` key",
        "string": "`error` is a string",
        "detail": "the error is under `detail`",
        "array": "the error is inside an array",
        "other": "the body has no `error` object",
    },
    modes="chat* responses*",
    needs="errors.bad_messages",
)
NOT_JSON = declare(
    "errors.not_json",
    WARNING,
    "An error's body is not JSON",
    "A page, plain text, an event stream or nothing came with the error status, often from a proxy in front.",
    "Use the HTTP status, and expect that the body may not parse.",
    "Answer API routes in JSON.",
    summary={
        "text": "the body of a {status} starts {start:json}",
        "empty": "the body of a {status} is empty",
    },
    needs="errors.bad_messages",
)
MESSAGE_MISSING = declare(
    "errors.message_missing",
    ERROR,
    "An error has no message",
    "`error.message` is the one field that clients require, and it must be a string.",
    "Use the HTTP status, and log the whole body.",
    "Say what went wrong in `error.message`.",
    summary=FIELD_PROBLEMS,
    modes="chat* responses*",
    needs="errors.bad_messages",
)
FIELD_MISSING = declare(
    "errors.field_missing",
    WARNING,
    "An error lacks `type`, `param` or `code`",
    "OpenAI sends all three; `param` and `code` may be null. Without them an application can only match on the "
    "message text.",
    "Read them as optional.",
    "Send all three keys.",
    summary=FIELD_PROBLEMS,
    modes="chat* responses*",
    needs="errors.bad_messages",
)
FIELD_TYPE = declare(
    "errors.field_type",
    WARNING,
    "An error's `type`, `param` or `code` is not a string",
    "Typed clients fail to parse the error, and so hide it. A status repeated as `code` is the usual case.",
    "Convert the code to a string.",
    "Send a name such as `model_not_found` as the code, or null.",
    summary=FIELD_PROBLEMS,
    modes="chat* responses*",
    needs="errors.bad_messages",
)
CONTENT_TYPE = declare(
    "errors.content_type",
    WARNING,
    "A JSON error is not labelled as JSON",
    "Clients that rely on `Content-Type` do not look inside the body.",
    "Parse an error as JSON whatever its type says.",
    "Send `Content-Type: application/json` with errors too.",
    summary=LABEL_PROBLEMS,
    needs="errors.bad_messages",
)
STATUS_MISMATCH = declare(
    "errors.status_mismatch",
    WARNING,
    "The status contradicts the error's own type or code",
    "SDKs retry on the statuses 408, 409, 429 and 5xx. So an invalid request that gets a 5xx is retried and fails "
    "again, and a transient failure that gets a 400 is never retried.",
    "Check `type` and `code` as well as the status.",
    "Send a 4xx for an invalid request, and a 5xx for a server failure.",
    summary={
        "labels": "status {status} comes with {labels:and}",
        "kind": "status {status} comes with {kind}",
    },
    needs="errors.bad_messages",
)
RETRY_AFTER = declare(
    "errors.retry_after_invalid",
    WARNING,
    "`retry-after` cannot be read",
    "It holds a number of seconds or an HTTP date. Clients ignore anything else, and retry too soon.",
    "Back off exponentially where the header does not parse.",
    "Send whole seconds, with no unit.",
    summary="retry-after is {value:q}",
    needs="errors.rate_limit",
)
IN_SUCCESS = declare(
    "errors.in_success",
    ERROR,
    "An error comes with a success status",
    "SDKs raise and retry based on the status, so they pass this error to the application as an answer without "
    "choices.",
    "Check each reply for an `error` key.",
    "Send a 4xx or 5xx status.",
    summary="status {status} comes with the error {message:q}",
    needs="errors.bad_messages",
)
OUTSIDE_DATA = declare(
    "errors.outside_data",
    ERROR,
    "An error in a stream is not in a `data` field",
    "SSE parsers drop lines that they do not know, so the failure looks like a short or empty answer.",
    "Count a stream without a finish reason as failed.",
    'Send `data: {"error": {...}}`, or an error status if the stream has not begun.',
    summary="a line outside `data` holds the error {message:q}",
    modes="*-stream",
    needs="stream.early_error",
)
REFUSED_IN_STREAM = declare(
    "errors.refused_in_stream",
    WARNING,
    "A request is refused inside a stream, after status 200",
    "The stream contains nothing but an error that the request caused. OpenAI gives such errors a 4xx status, which "
    "is where applications and gateways look for them.",
    "Catch errors around the loop over the chunks too.",
    "Validate before the headers are sent.",
    summary="the stream contains only the error {message:q}",
    modes="*-stream",
    needs="stream.early_error",
)
STREAM_FAILED = declare(
    "errors.stream_failed",
    WARNING,
    "A stream failed after its 200",
    "An error event is the right way to report a late failure, so its form is correct. But the answer is incomplete, "
    "and no SDK retries it.",
    "Catch errors around the loop over the chunks, and discard the partial answer.",
    "Find what ended the stream. Refuse what cannot be served before the headers are sent.",
    summary="the stream reports {message:q}",
    modes="*-stream",
    needs="stream.basic",
)

_FIELDS = Grades(FIELD_MISSING, FIELD_TYPE, FIELD_TYPE)
_MESSAGE = {"message": _FIELDS.required(str, absent=MESSAGE_MISSING, wrong=MESSAGE_MISSING)}
_ERROR = _MESSAGE | {
    "type": _FIELDS.required(str),
    "param": _FIELDS.required(str, NULL, may_be_empty=True),
    "code": _FIELDS.required(str, NULL, may_be_empty=True),
}
_VARIANTS = {Envelope.FLAT: "flat", Envelope.STRING: "string", Envelope.DETAIL: "detail", Envelope.ARRAY: "array"}
_SERVERS_FAULT = (ErrorKind.SERVER, ErrorKind.OVERLOADED, ErrorKind.TIMEOUT)
_REQUESTS_FAULT = (
    ErrorKind.INVALID_REQUEST,
    ErrorKind.CONTEXT_LENGTH,
    ErrorKind.MODEL_NOT_FOUND,
    ErrorKind.AUTHENTICATION,
)


@examines(Scope.FAILURE)
def error_body(reading: Reading) -> Iterator[Hit]:
    body = reading.exchange.response.body
    if reading.json is None:
        if body:
            yield NOT_JSON.hit_as("text", status=reading.status, start=body[:80].decode("utf-8", "replace"))
        elif reading.exchange.faithful:
            yield NOT_JSON.hit_as("empty", status=reading.status)
        return
    yield from mislabelled(reading, CONTENT_TYPE)
    if reading.api in OF_ANTHROPIC:
        return  # Their envelope has rules of its own.
    envelope, fields = open_envelope(reading.json)
    if envelope is Envelope.OPENAI and isinstance(reading.json, dict):
        yield from misfits(fields, _ERROR, path="$.error")
    else:
        yield ENVELOPE.hit_as(_VARIANTS.get(envelope, "other"), "$")


@examines(Scope.FAILURE)
def status(reading: Reading) -> Iterator[Hit]:
    # Read as if under status 200, an error has only its own labels to go by.
    own = classify_error(200, reading.json or {})
    if (
        (reading.status >= 500 and reading.status != 501 and own.kind in _REQUESTS_FAULT)
        or (reading.status in (400, 404, 422) and own.kind in _SERVERS_FAULT and own.type != "api_error")
        or (own.kind is ErrorKind.RATE_LIMIT and reading.status not in (413, 429))
        or (own.kind is ErrorKind.AUTHENTICATION and reading.status not in (401, 403))
    ):
        if labels := [label for label in (own.type, own.code) if label]:
            yield STATUS_MISMATCH.hit_as("labels", "$.error", status=reading.status, labels=labels)
        else:
            yield STATUS_MISMATCH.hit_as("kind", "$.error", status=reading.status, kind=own.kind.value)


@examines(Scope.FAILURE)
def wait(reading: Reading) -> Iterator[Hit]:
    value = numeric_header(reading, "retry-after")
    if value is not None and retry_after({"retry-after": value}) is None:
        yield RETRY_AFTER.hit("header retry-after", value=value)


@examines(Scope.ANY)
def error_in_success(reading: Reading) -> Iterator[Hit]:
    if reading.ok and not reading.streamed and reading.error and not reading.is_response_object:
        yield IN_SUCCESS.hit("$.error", status=reading.status, message=reading.error.message)


@examines(Scope.STREAM)
def error_in_stream(reading: Reading) -> Iterator[Hit]:
    if (error := reading.error) is None:
        return
    where: Event | None = None
    for event in reading.events:
        if event.unknown and event.name != "error" and error_outside_data(event):
            yield OUTSIDE_DATA.hit(event=event, message=error.message)
            where = where or event
    for event, chunk in reading.chunks:
        if isinstance(chunk, dict) and carries_error(chunk):
            where = where or event
            if reading.anthropic:
                continue
            envelope, fields = open_envelope(chunk)
            # The Responses API's own `error` event is flat.
            if envelope is Envelope.OPENAI or (reading.response and chunk.get("type") == "error"):
                yield from misfits(fields, _MESSAGE, event, "$.error")
            else:
                yield ENVELOPE.hit_as(_VARIANTS.get(envelope, "other"), "$", event)
    if not _has_begun(reading) and (error.kind in _REQUESTS_FAULT or error.kind is ErrorKind.UNSUPPORTED):
        yield REFUSED_IN_STREAM.hit(event=where, message=error.message)
    else:
        yield STREAM_FAILED.hit(event=where, message=error.message)


def _has_begun(reading: Reading) -> bool:
    if reading.response:
        return bool(reading.response.output)
    if reading.anthropic:
        return bool(reading.anthropic.content)
    deltas = (delta for choice in reading.deltas.values() for _, _, delta in choice)
    return any(has_payload(delta) or delta.get("role") for delta in deltas)
