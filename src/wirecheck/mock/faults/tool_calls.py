"""Tool calls that reach the client damaged."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from wirecheck.mock.call import Event, Hook, Json, MockCall, Stage
from wirecheck.mock.faults import changes, parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import (
    at,
    each,
    finishes_as,
    on_events,
    on_job,
    removes,
    sets,
    streamed,
    unstreamed,
    when,
)
from wirecheck.mock.model.generation import fragments
from wirecheck.mock.model.job import Job, JobChoice, JobToolCall, TextPiece
from wirecheck.mock.model.tokenizer import encode
from wirecheck.wire.jsontext import as_dict, as_str, parse_json

fault = declaring("tools")


def _each_call(change: Callable[[JobToolCall], object]) -> Hook:
    return at(Stage.OUTCOME)(lambda call: [change(made) for choice in call.outcome.choices for made in choice.calls])


def _rewrites_arguments(rewrite: Callable[[str], str]) -> Hook:
    def change(made: JobToolCall) -> None:
        made.fragments = fragments(encode(rewrite(made.arguments)))

    return _each_call(change)


def _continuations(change: Callable[[Json, Json], object]) -> Hook:
    """Calls `change` with each later fragment of a streamed call, and the fragment before it."""

    def run(events: list[Event]) -> Iterator[Event]:
        latest: dict[object, Json] = {}
        for event in events:
            if "function" in (fragment := parts.fragment_of(event)):
                place = (parts.choice_of(event).get("index"), fragment.get("index"))
                if place in latest:
                    change(fragment, latest[place])
                latest[place] = fragment
            yield event

    return on_events(run)


def _has_calls(call: MockCall) -> bool:
    return any(choice.calls for choice in call.outcome.choices)


def _as_markup(choice: JobChoice) -> None:
    markup = [
        f'<tool_call>\n{{"name": "{made.name}", "arguments": {made.arguments}}}\n</tool_call>' for made in choice.calls
    ]
    choice.pieces += map(TextPiece, fragments(encode("\n".join(markup))))
    choice.calls = []


_calls_as_markup = at(Stage.OUTCOME)(lambda call: [*map(_as_markup, call.outcome.choices)])

fault("tool-call-as-text", "In a stream, a call comes as markup in the content.", streamed(_calls_as_markup))


@fault(
    "tool-choice-none-leaks-markup",
    'Under tool_choice "none" the model still calls, and the markup comes as content.',
    when(lambda call: call.sent.get("tool_choice") == "none", _calls_as_markup),
)
@on_job
def _(job: Job) -> None:
    job.tool_choice = job.tool_choice.replace("none", "auto")


@fault("tool-first-call-only", "Of parallel calls, passes on the first and drops the rest.")
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for choice in call.outcome.choices:
        del choice.calls[1:]


@fault("tool-id-duplicated", "All the calls of a reply have the same id.")
@_each_call
def _(made: JobToolCall) -> None:
    made.id = "call_0"


_ID_TAIL = "-0f1e2d3c4b5a69788796"


@at(Stage.ARRIVAL)
def _accepts_long_ids(call: MockCall) -> None:
    call.raw = call.raw.replace(_ID_TAIL.encode(), b"")


fault(
    "tool-id-too-long",
    "A call's id has 50 characters. The server accepts it back, and OpenAI would not.",
    each(parts.tool_calls)(lambda made: made.get("id") and made.update(id=made["id"] + _ID_TAIL)),
    _accepts_long_ids,
)


@fault("tool-id-empty", "A call's id is an empty string.")
@_each_call
def _(made: JobToolCall) -> None:
    made.id = ""


@fault("tool-name-prefixed", "A call names its tool with a prefix that the request did not have.")
@_each_call
def _(made: JobToolCall) -> None:
    made.name = f"functions.{made.name}"


fault(
    "tool-args-empty",
    'In a stream, a call that takes no arguments has "" in place of "{}".',
    streamed(_rewrites_arguments(lambda text: "" if text == "{}" else text)),
)
fault(
    "tool-args-unclosed", "Arguments lack their last brace.", _rewrites_arguments(lambda text: text.removesuffix("}"))
)
fault(
    "tool-args-double-escaped",
    "Characters outside ASCII in arguments are escaped twice.",
    _rewrites_arguments(lambda text: re.sub(r"[^\x00-\x7f]", lambda char: "\\" + ascii(char[0])[1:-1], text)),
)


fault(
    "tool-args-off-schema",
    "Arguments are valid JSON, but wrapped in one more object, so that required fields are missing.",
    _rewrites_arguments(lambda text: f'{{"parameters":{text}}}'),
)


@fault("tool-args-cumulative", "Each fragment repeats all the arguments so far.")
@_continuations
def _(fragment: Json, previous: Json) -> None:
    fragment["function"]["arguments"] = previous["function"]["arguments"] + fragment["function"]["arguments"]


@fault("tool-id-name-repeated", "Each fragment repeats the call's id, type and name.")
@_continuations
def _(fragment: Json, previous: Json) -> None:
    fragment.update(id=previous["id"], type=previous["type"])
    fragment["function"]["name"] = previous["function"]["name"]


fault(
    "tool-continuation-empty-id",
    'Later fragments of a call have "id": "".',
    _continuations(lambda fragment, _: fragment.update(id="")),
)


@fault("tool-args-object", "arguments is a JSON object, not a string.", changes.sends_calls_whole)
@each(parts.tool_calls)
def _(made: Json) -> None:
    with suppress(ValueError):
        function = as_dict(made.get("function"))
        function["arguments"] = parse_json(as_str(function.get("arguments")))


fault("tool-index-all-zero", "In a stream, every call has index 0.", sets(parts.tool_calls, index=0))
fault(
    "tool-index-starts-at-one",
    "In a stream, calls are numbered from 1.",
    streamed(each(parts.tool_calls)(lambda fragment: fragment.update(index=fragment["index"] + 1))),
)
fault("tool-index-missing", "Streamed calls have no index.", removes(parts.tool_calls, "index"))
fault("tool-type-wrong", 'A call has the type "tool_call".', sets(parts.tool_calls, type="tool_call"))
fault(
    "tool-name-missing",
    "A call does not name its function.",
    each(parts.tool_calls)(lambda made: as_dict(made.get("function")).pop("name", None)),
)
fault("tool-type-missing", "Streamed calls have no type.", streamed(removes(parts.tool_calls, "type")))
fault(
    "tool-finish-stop",
    'A streamed call that the model chose to make ends with "stop".',
    streamed(when(lambda call: call.job.tool_choice == "auto", finishes_as("tool_calls", "stop"))),
)
fault(
    "tool-truncated-as-complete",
    'A streamed call that the limit cut ends with "tool_calls".',
    streamed(when(_has_calls, finishes_as("length", "tool_calls"))),
)
fault(
    "tool-finish-without-calls",
    'Whenever tools are offered, even a text reply ends with "tool_calls".',
    when(lambda call: call.job.tools, finishes_as("stop", "tool_calls")),
)
fault(
    "tool-calls-empty-list",
    "A reply without calls has an empty tool_calls list.",
    unstreamed(each(parts.messages)(lambda message: message.setdefault("tool_calls", []))),
)
