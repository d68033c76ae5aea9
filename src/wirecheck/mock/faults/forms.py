"""Faults that take one way of writing a request, one kind of value, or two features at once."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import Any

from wirecheck.mock.call import Hook, Json, MockCall, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import GENERATING, RESPONSES, at, each, fails, on_job, refuses, streamed
from wirecheck.mock.model.job import Job, TextPiece
from wirecheck.wire.jsontext import as_dict, parse_json, to_json_text

_THINKING = re.compile(r"<think>.*?</think>", re.DOTALL)
_LONGEST_RESULT = 2_000


def _has_results(job: Job) -> bool:
    return bool(job.turns) and job.turns[-1].role == "tool"


def _in_strings(text: str, change: Callable[[str], object]) -> str:
    """Of a JSON object."""
    with suppress(ValueError):
        fields: dict[str, Any] = as_dict(parse_json(text))
        changed = {name: change(value) if isinstance(value, str) else value for name, value in fields.items()}
        return text if changed == fields else to_json_text(changed)
    return text


def _rewrites_text(rewrite: Callable[[str], str]) -> Hook:
    @at(Stage.OUTCOME)
    def hook(call: MockCall) -> None:
        for choice in call.outcome.choices:
            if (text := rewrite(choice.text)) != choice.text:
                choice.pieces = [TextPiece(text)]

    return hook


def _sent(call: MockCall, field: str) -> list[Json]:
    return parts.dicts(call.body.get(field))


fault = declaring("params")
fault("verbosity-rejected", "Refuses verbosity with a 400.", refuses("verbosity"))
fault(
    "empty-stop-list-500",
    "Answers an empty list of stop strings with a 500.",
    fails(lambda call: call.body.get("stop") == [], "list index out of range", 500),
)
fault(
    "logprobs-with-tools-rejected",
    "Refuses logprobs in a request that has tools.",
    fails(lambda call: call.job.tools and call.body.get("logprobs"), "logprobs is not supported with tools."),
)

fault = declaring("messages")
fault(
    "assistant-first-rejected",
    "Refuses a conversation that the assistant opens.",
    fails(
        lambda call: [turn.role for turn in call.job.turns if not turn.instructs][:1] == ["assistant"],
        "A conversation must start with a user message.",
    ),
)
fault(
    "think-tags-stripped-from-answer",
    "Removes think tags, and what is between them, from anywhere in a plain answer.",
    _rewrites_text(lambda text: text if text.startswith("{") else _THINKING.sub("", text)),
)


@fault("think-tags-stripped-from-system", "Removes think tags, and what is between them, from system messages.")
@on_job
def _(job: Job) -> None:
    for turn in job.turns:
        turn.text = _THINKING.sub("", turn.text) if turn.instructs else turn.text


@fault("system-dropped-beside-image", "Drops the system messages of a request that has an image.")
@on_job
def _(job: Job) -> None:
    if any(turn.media for turn in job.turns):
        job.turns = [turn for turn in job.turns if not turn.instructs]


fault = declaring("structured")
fault(
    "format-description-rejected",
    "Refuses an output format that has a description.",
    fails(
        lambda call: as_dict(as_dict(call.body.get("response_format")).get("json_schema")).get("description"),
        "Unknown field: description.",
    ),
)
fault(
    "output-digits-become-numbers",
    "Turns a string of digits in structured output into a number.",
    _rewrites_text(lambda text: _in_strings(text, lambda value: int(value) if value.isdecimal() else value)),
)


@fault("format-ignored-after-results", "Drops the output format of a request that ends with tool results.")
@on_job
def _(job: Job) -> None:
    job.schema = None if _has_results(job) else job.schema


fault = declaring("tools")
fault(
    "tool-description-null-500",
    "Answers a tool whose description is null with a 500.",
    fails(
        lambda call: any(as_dict(tool.get("function")).get("description", 0) is None for tool in _sent(call, "tools")),
        "type must be string, but is null",
        500,
    ),
)


@fault("nested-tool-properties-stripped", "The fields of a parameter that is an object never reach the model.")
@on_job
def _(job: Job) -> None:
    for tool in job.tools:
        if properties := as_dict(tool.parameters.get("properties")):
            flat = {name: {"type": "object"} if "properties" in as_dict(v) else v for name, v in properties.items()}
            tool.parameters = tool.parameters | {"properties": flat}


@fault("string-argument-trimmed", "String arguments lose the white space at their ends.")
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for made in (made for choice in call.outcome.choices for made in choice.calls):
        if (trimmed := _in_strings(made.arguments, str.strip)) != made.arguments:
            made.fragments = [trimmed]


@fault("tool-ids-repeat-across-turns", "A call's id is its tool's name and its position, so it recurs in later turns.")
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for position, made in (pair for choice in call.outcome.choices for pair in enumerate(choice.calls)):
        made.id = f"{made.name[:30]}:{position}"


@fault("long-tool-result-cut", "Only the first 2,000 characters of a tool's result reach the model.")
@on_job
def _(job: Job) -> None:
    for turn in job.turns:
        turn.text = turn.text[:_LONGEST_RESULT] if turn.role == "tool" else turn.text


@fault("tool-choice-ignored-after-results", "Treats a forced call as auto where the request ends with tool results.")
@on_job
def _(job: Job) -> None:
    if _has_results(job) and job.tool_choice != "none":
        job.tool_choice = "auto"


@at(Stage.JOB, GENERATING)
def _keeps_two_rounds(call: MockCall) -> None:
    starts = [position for position, turn in enumerate(call.job.turns) if turn.calls]
    if len(starts) > 2:
        del call.job.turns[starts[0] : starts[-2]]


fault("only-two-rounds-kept", "Only the last two tool rounds reach the model, in either API.", _keeps_two_rounds)

fault = declaring("responses")
fault(
    "resp-non-function-tool-refused",
    "Refuses any tool whose type is not function.",
    fails(
        lambda call: any(tool["type"] != "function" for tool in _sent(call, "tools")),
        "'type' of tool must be 'function'",
        apis=RESPONSES,
    ),
)
fault(
    "resp-parallel-history-refused",
    "Refuses two function_call items in a row.",
    fails(
        lambda call: ("function_call",) * 2 in pairwise(item.get("type") for item in _sent(call, "input")),
        "A message with tool calls must be followed by their results.",
        apis=RESPONSES,
    ),
)


declaring("stream")(
    "role-null-in-deltas",
    "Each delta after the first has role: null.",
    streamed(each(parts.messages)(lambda delta: delta.setdefault("role", None))),
)
