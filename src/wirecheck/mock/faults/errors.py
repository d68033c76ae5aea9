"""Errors with the wrong status or the wrong shape."""

from collections.abc import Callable

from wirecheck.mock.api.errors import validation_details
from wirecheck.mock.call import Hook, Json, MockCall, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import EVERY_ROUTE, Test, at, fails, streamed, unstreamed
from wirecheck.wire.jsontext import as_str

fault = declaring("errors")


def _reshapes(shape: Callable[[Json, int], object]) -> Hook:
    @at(Stage.REPLY, EVERY_ROUTE)
    def hook(call: MockCall) -> None:
        if error := parts.error(call):
            call.reply.body = shape(error, call.reply.status)
            if isinstance(call.reply.body, bytes):
                call.reply.headers["content-type"] = "text/plain"

    return hook


def _crashes_on(test: Test) -> Hook:
    @at(Stage.REPLY)
    def hook(call: MockCall) -> None:
        if call.reply.status in (400, 404) and test(call):
            call.reply.status = 500
            parts.error(call).update(message="Internal error.", type="server_error", param=None, code=None)

    return hook


def _has_code(code: str) -> Test:
    return lambda call: parts.error(call).get("code") == code


fault("malformed-json-500", "Answers a body that is not JSON with a 500.", _crashes_on(lambda call: not call.sent))
fault(
    "bad-messages-500",
    "Answers bad messages with a 500.",
    _crashes_on(lambda call: as_str(parts.error(call).get("param")).startswith("messages")),
)
fault("wrong-type-500", "Answers a field of the wrong type with a 500.", _crashes_on(_has_code("invalid_type")))
fault("unknown-model-500", "Answers an unknown model with a 500.", _crashes_on(_has_code("model_not_found")))
fault(
    "context-length-500",
    "Answers a prompt that is too long with a 500.",
    _crashes_on(_has_code("context_length_exceeded")),
)


@fault(
    "stream-validation-error-200",
    "Refuses top_p 0, and reports a streamed request's refusal as a 200 with an error string.",
    fails(lambda call: call.job.sampling.top_p == 0, "top_p must be above 0."),
)
@streamed
@at(Stage.REPLY)
def _(call: MockCall) -> None:
    if call.reply.status == 400:
        parts.stream_instead(call, [{"error": parts.error(call).get("message"), "error_type": "validation"}])


@fault("error-with-status-200", "One unstreamed request in five meets an upstream rate limit, which comes as a 200.")
@unstreamed
@at(Stage.REPLY)
def _(call: MockCall) -> None:
    if call.reply.status == 200:
        served = call.memory["error-with-status-200"] = call.memory.get("error-with-status-200", 0) + 1
        if served % 5 == 0:
            call.reply.body = {"error": {"message": "The upstream provider is rate-limited.", "code": 429}}


@fault("error-wrong-content-type", "A JSON error is labelled application/octet-stream.")
@at(Stage.REPLY, EVERY_ROUTE)
def _(call: MockCall) -> None:
    if parts.error(call):
        call.reply.headers["content-type"] = "application/octet-stream"


_SHAPES: dict[str, tuple[str, Callable[[Json, int], object]]] = {
    "error-not-nested": (
        "The error's fields stand at the top level, with no error key.",
        lambda error, status: {"object": "error"} | error | {"code": status},
    ),
    "error-in-array": (
        "The error is the one item of an array.",
        lambda error, status: [{"error": {"code": status, "message": error["message"], "status": "INVALID_ARGUMENT"}}],
    ),
    "error-code-integer": (
        "An error's code is its HTTP status.",
        lambda error, status: {"error": error | {"code": status}},
    ),
    "error-without-message": ("An error's message is empty.", lambda error, _: {"error": error | {"message": ""}}),
    "error-is-string": ("error is a string.", lambda error, _: {"error": error["message"]}),
    "error-not-json": ("An error is plain text.", lambda error, _: error["message"].encode(errors="replace")),
    "error-message-only": (
        "An error has no type, code or param.",
        lambda error, _: {"error": {"message": error["message"]}},
    ),
}
for _name, (_summary, _shape) in _SHAPES.items():
    fault(_name, _summary, _reshapes(_shape), decides="the shape of errors")


@fault("errors-422", "Refuses each invalid request with a 422 and a list of details.", decides="the shape of errors")
@at(Stage.REPLY, EVERY_ROUTE)
def _(call: MockCall) -> None:
    if call.reply.status == 400 and (error := parts.error(call)):
        call.reply.status = 422
        call.reply.body = validation_details(as_str(error.get("message")), as_str(error.get("param")))
