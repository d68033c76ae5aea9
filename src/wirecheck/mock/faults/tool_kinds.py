"""Kinds of tool, text beside calls, and long histories, as gateways and parsers of calls damage them."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from wirecheck.mock.call import Hook, MockCall, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import ANTHROPIC, GENERATING, RESPONSES, at, fails, on_job, streamed, unstreamed
from wirecheck.mock.model.job import Job, JobChoice, JobToolCall, TextPiece, Turn
from wirecheck.mock.model.values import subschemas
from wirecheck.wire.jsontext import as_dict, parse_json, to_json_text

fault = declaring("tools")

_OPENAI = ("chat", "responses")
_HELD_BACK = 6
_MOST_ROUNDS = 12
_RESULTS_KEPT = 10


def _each_call(apis: tuple[str, ...]) -> Callable[[Callable[[JobToolCall], object]], Hook]:
    return lambda change: at(Stage.OUTCOME, apis)(
        lambda call: [change(made) for choice in call.outcome.choices for made in choice.calls]
    )


def _wrapped(made: JobToolCall) -> None:
    if made.custom:
        made.fragments = [to_json_text({"input": made.arguments})]


@fault("custom-call-as-function", "A custom tool's call comes back as a function's, with its text in JSON.")
@_each_call(_OPENAI)
def _(made: JobToolCall) -> None:
    _wrapped(made)
    made.custom = False


fault("custom-input-wrapped", "A custom tool's input comes back inside a JSON object.", _each_call(_OPENAI)(_wrapped))


@fault("custom-input-cut-in-stream", "A stream lacks the last piece of a custom tool's input.")
@streamed
@_each_call(_OPENAI)
def _(made: JobToolCall) -> None:
    if made.custom:
        del made.fragments[-1:]


def _changes_custom_input(change: Callable[[str], str]) -> Hook:
    @_each_call(_OPENAI)
    def hook(made: JobToolCall) -> None:
        if made.custom:
            made.fragments = [change(made.arguments)]

    return hook


fault(
    "custom-input-lines-joined",
    "Each line break in a custom tool's input comes back as a space.",
    _changes_custom_input(lambda text: text.replace("\n", " ")),
)
fault(
    "custom-input-unindented",
    "The lines of a custom tool's input come back without their indents.",
    _changes_custom_input(lambda text: re.sub(r"\n +", "\n", text)),
)


@fault("earlier-custom-input-dropped", "The input of an earlier custom call reaches the model empty.")
@at(Stage.REQUEST, RESPONSES)
def _(call: MockCall) -> None:
    for item in parts.dicts(call.body.get("input")):
        if item.get("type") == "custom_tool_call":
            item["input"] = ""


@fault("namespace-left-out", "A call does not name the namespace of its tool.")
@_each_call(RESPONSES)
def _(made: JobToolCall) -> None:
    made.namespace = ""


@fault("built-in-call-as-function", "A call of shell, apply_patch or a tool search comes back as a function's.")
@_each_call(RESPONSES)
def _(made: JobToolCall) -> None:
    made.built_in = False


@fault("anthropic-client-tools-dropped", "Anthropic's bash and text editor never reach the model.")
@at(Stage.JOB, ANTHROPIC)
def _(call: MockCall) -> None:
    typed = [tool.get("name") for tool in parts.dicts(call.body.get("tools")) if "input_schema" not in tool]
    call.job.tools = [tool for tool in call.job.tools if tool.name not in typed]


@fault("shell-output-dropped", "The output of a shell call reaches the model empty.")
@at(Stage.REQUEST, RESPONSES)
def _(call: MockCall) -> None:
    for item in parts.dicts(call.body.get("input")):
        if item.get("type") == "shell_call_output":
            item["output"] = []


def _frees_grammars(job: Job) -> None:
    for tool in job.tools:
        if tool.custom and tool.notes:
            tool.notes = f"Follow this grammar: {tool.notes}"


fault(
    "grammar-only-described",
    "Shows the model a tool's grammar, and does not enforce it.",
    on_job(_frees_grammars, _OPENAI),
)


def _with_allowed_tools(change: Callable[[Job], None]) -> Hook:
    @at(Stage.JOB, _OPENAI)
    def hook(call: MockCall) -> None:
        if as_dict(call.body.get("tool_choice")).get("type") == "allowed_tools":
            change(call.job)

    return hook


@fault("allowed-tools-ignored", "Keeps the mode of allowed_tools, and lets the model call any tool.")
@_with_allowed_tools
def _(job: Job) -> None:
    job.allowed_tools = None


@fault("allowed-tools-list-ignored", "Lets the model call any tool where allowed_tools lists more than one.")
@_with_allowed_tools
def _(job: Job) -> None:
    if len(job.allowed_tools or ()) > 1:
        job.allowed_tools = None


@fault("allowed-tools-first-only", "Keeps only the first entry of allowed_tools.")
@_with_allowed_tools
def _(job: Job) -> None:
    job.allowed_tools = job.allowed_tools and job.allowed_tools[:1]


@fault(
    "allowed-tools-always-required",
    "Forces a call under allowed_tools, even in the mode auto.",
    decides="the mode of allowed_tools",
)
@_with_allowed_tools
def _(job: Job) -> None:
    job.tool_choice = "required"


@fault(
    "allowed-tools-never-required",
    "Forces no call under allowed_tools, even in the mode required.",
    decides="the mode of allowed_tools",
)
@_with_allowed_tools
def _(job: Job) -> None:
    job.tool_choice = "auto"


def _parses_text(change: Callable[[JobChoice], str]) -> Hook:
    """A parser of calls runs only where tools are offered."""

    @at(Stage.OUTCOME, GENERATING)
    def hook(call: MockCall) -> None:
        for choice in call.outcome.choices if call.job.tools else ():
            if (text := change(choice)) != choice.text:
                choice.pieces = [TextPiece(text)] if text else []

    return hook


fault(
    "text-before-call-cut-in-stream",
    f"A stream never sends the last {_HELD_BACK} characters before a call.",
    streamed(_parses_text(lambda c: c.text[:-_HELD_BACK] if c.calls and not c.text_follows else c.text)),
)
fault(
    "text-after-call-lost-in-stream",
    "A stream sends no text after a call.",
    streamed(_parses_text(lambda choice: "" if choice.text_follows else choice.text)),
)
fault(
    "marker-start-lost-in-stream",
    "Where tools are offered, a stream whose text ends like the start of a marker loses that end.",
    streamed(_parses_text(lambda choice: choice.text if choice.calls else re.sub(r"<\w*$", "", choice.text))),
)
fault(
    "text-beside-call-dropped-unstreamed",
    "An unstreamed reply with a call has no text.",
    unstreamed(_parses_text(lambda choice: "" if choice.calls else choice.text)),
)
fault(
    "text-beside-call-dropped",
    "A reply with a call has no text.",
    _parses_text(lambda choice: "" if choice.calls else choice.text),
)


def _results(job: Job) -> list[Turn]:
    return [turn for turn in job.turns if turn.role == "tool"]


def _rewrites_json(job: Job) -> None:
    for turn in _results(job):
        with suppress(ValueError):
            turn.text = json.dumps(parse_json(turn.text))


def _unmarks_results(job: Job) -> None:
    for turn in _results(job):
        turn.name = ""


def _opens_schemas(job: Job) -> None:
    for tool in (each for each in job.tools if not each.strict):
        tool.parameters = json.loads(json.dumps(tool.parameters))
        for part in list(subschemas(tool.parameters)):
            part.pop("additionalProperties", None)


def _clears_old_results(job: Job) -> None:
    for turn in _results(job)[:-_RESULTS_KEPT]:
        turn.text = "[cleared, since this result is an old one and the history has grown long]"


fault(
    "json-result-rewritten",
    "Parses a result that is JSON, and serialises it again.",
    on_job(_rewrites_json, GENERATING),
)
fault("is-error-dropped", "A result's is_error does not reach the model.", on_job(_unmarks_results, ANTHROPIC))
fault(
    "additional-properties-dropped",
    "Takes additionalProperties out of the schema of a tool that is not strict.",
    on_job(_opens_schemas, GENERATING),
)
fault(
    "old-results-cleared",
    f"Only the last {_RESULTS_KEPT} tool results reach the model, and a placeholder for each other.",
    on_job(_clears_old_results, GENERATING),
)


def _late(name: str, what: str) -> Callable[[Callable[[Job], None]], object]:
    def declare(change: Callable[[Job], None]) -> object:
        hook = on_job(lambda job: change(job) if len(_results(job)) > _RESULTS_KEPT else None, GENERATING)
        return fault(name, f"After {_RESULTS_KEPT} tool results, {what}.", hook)

    return declare


@_late("system-dropped-in-long-history", "the system message and the instructions are dropped")
def _(job: Job) -> None:
    job.turns = [turn for turn in job.turns if not turn.instructs]


@_late("late-task-replaced", "the user's first message is replaced")
def _(job: Job) -> None:
    for turn in [each for each in job.turns if each.role == "user"][:1]:
        turn.text = "Go on."


@_late("old-arguments-cleared", "the older calls lose their arguments")
def _(job: Job) -> None:
    for made in [each for turn in job.turns for each in turn.calls][:-_RESULTS_KEPT]:
        made.fragments = ["{}"]


@_late("late-results-swapped", "the second and the third change places")
def _(job: Job) -> None:
    second, third = _results(job)[1:3]
    second.text, third.text = third.text, second.text


@_late("late-calls-stop", "no tool is called, even if a call is forced")
def _(job: Job) -> None:
    job.tool_choice = "none"


fault(
    "long-history-rejected",
    f"Refuses a history with more than {_MOST_ROUNDS} rounds of tool calls.",
    fails(
        lambda call: sum(1 for turn in call.job.turns if turn.calls) > _MOST_ROUNDS,
        "The history has too many tool calls.",
        apis=GENERATING,
    ),
)
