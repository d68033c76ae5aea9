"""Rules on how Anthropic's API reports a failure."""

from collections.abc import Iterator

from wirecheck.rules.rule import WARNING, Hit, Scope, declare, examines
from wirecheck.rules.shapes import FIELD_PROBLEMS, Grades, misfits
from wirecheck.wire.errors import ANTHROPIC_ERROR_TYPES, carries_error
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.reading import Reading

ERROR_SHAPE = declare(
    "anthropic.error_shape",
    WARNING,
    'An error is not of the form `{"type": "error", "error": {"type", "message"}}`',
    "SDKs still raise an exception based on the status, but code that reads the error's type or message finds none, "
    "and typed clients fail to parse it.",
    "Use wirecheck's `classify_error`.",
    "Give this route Anthropic's envelope, not OpenAI's.",
    summary=FIELD_PROBLEMS,
    modes="anthropic*",
    needs="anthropic.error_envelope",
)
ERROR_TYPE = declare(
    "anthropic.error_type",
    WARNING,
    "An error's type does not match its status",
    "At Anthropic each status has one type, such as `not_found_error` for 404, and clients branch on it.",
    "Use the HTTP status instead.",
    "Derive the type from the status.",
    summary="status {status} comes with {given:json}, not {expected:json}",
    modes="anthropic*",
    needs="anthropic.error_envelope",
)

_FORM = Grades(ERROR_SHAPE, ERROR_SHAPE, ERROR_SHAPE)
_ENVELOPE = {
    "type": _FORM.required(str, values=("error",)),
    "error": _FORM.required(dict, fields={"type": _FORM.required(str), "message": _FORM.required(str)}),
}


@examines(Scope.ANTHROPIC_FAILURE)
def envelope(reading: Reading) -> Iterator[Hit]:
    if reading.json is None:
        return
    yield from (hits := [*misfits(as_dict(reading.json), _ENVELOPE)])
    due = ANTHROPIC_ERROR_TYPES.get(reading.status)
    if not hits and due and (given := reading.json["error"]["type"]) != due:
        yield ERROR_TYPE.hit("$.error.type", status=reading.status, given=given, expected=due)


@examines(Scope.ANTHROPIC_STREAM)
def envelope_in_stream(reading: Reading) -> Iterator[Hit]:
    for event, chunk in reading.chunks if reading.error else ():
        if carries_error(as_dict(chunk)):
            yield from misfits(chunk, _ENVELOPE, event)
