"""Rules that hold finished tool calls, of any API, against the request and the finish reason."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from wirecheck.rules.asked import (
    answers,
    finished_answers,
    forbids_parallel_calls,
    has_hidden_context,
    offered_functions,
    output_tokens,
    token_limit,
    tool_choice,
)
from wirecheck.rules.rule import ERROR, NOTE, WARNING, Hit, Scope, declare, examines
from wirecheck.rules.structured import CALL_MISSES_SCHEMA, CALL_NOT_JSON, unless_impossible
from wirecheck.wire.apis.chat.choice import Choice
from wirecheck.wire.jsontext import as_str
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.schema import schema_errors
from wirecheck.wire.scrubbing import is_placeholder
from wirecheck.wire.toolcalls import ToolCall

ID_REPEATED = declare(
    "tools.id_repeated",
    ERROR,
    "Two tool calls have the same id",
    "Results are matched to calls by id, so one result answers both or is lost.",
    "Give the calls your own ids.",
    "Make each id unique.",
    summary="{times} calls have the id {id:q}",
    needs="tools.parallel",
)
ID_TOO_LONG = declare(
    "tools.id_too_long",
    WARNING,
    "A tool call's id is longer than OpenAI accepts",
    "OpenAI refuses a history in which a call's id has more than 40 characters, or 64 in Responses. So a conversation "
    "that began here fails when it moves there, as on a gateway's fallback.",
    "Give the calls your own, shorter ids.",
    "Make shorter ids.",
    summary="{id:q} has {length} characters, and the maximum is {longest}",
    needs="tools.call",
)
ARGUMENTS_EMPTY = declare(
    "tools.arguments_empty",
    ERROR,
    "A finished call has empty or absent arguments",
    "Applications parse the arguments as JSON, and an empty string is not JSON.",
    'Read "" as `{}`.',
    'Send `"{}"` for a call without arguments.',
    summary="the call of {name:q} has no arguments",
    needs="tools.no_arguments",
    reads_content=True,
)
ARGUMENTS_NOT_JSON = declare(
    "tools.arguments_not_json",
    WARNING,
    "A finished call's arguments are not a JSON object",
    "Without `strict: true` the model may be the cause. It also happens when a server drops, doubles or re-encodes "
    "fragments.",
    "Validate before the tool runs, and give the error back to the model as the result.",
    "Constrain the arguments to JSON, and pass them on whole.",
    summary=CALL_NOT_JSON,
    needs="tools.call@chat tools.call@chat-stream",
    reads_content=True,
)
TRUNCATION_HIDDEN = declare(
    "tools.truncation_hidden",
    ERROR,
    "A call that the token limit cut is reported as finished",
    "The arguments are cut at the limit, but the reply says that the call is ready to run.",
    "Parse the arguments before the tool runs.",
    "Send the finish reason `length`.",
    summary="the arguments of {name:q} are cut after {ending:q}",
    needs="tools.truncated",
    reads_content=True,
)
STRICT_VIOLATED = declare(
    "tools.strict_violated",
    ERROR,
    "The arguments of a strict tool do not match its schema",
    "With `strict: true` the server, not the model, guarantees the match.",
    "Use wirecheck's `validate_tool_call`.",
    "Enforce the schema or refuse `strict` with 400.",
    summary=CALL_MISSES_SCHEMA | CALL_NOT_JSON,
    needs="tools.strict",
    reads_content=True,
)
SCHEMA_MISSED = declare(
    "tools.schema_missed",
    NOTE,
    "The arguments of a tool do not match its schema",
    "Without `strict: true` the schema is only a hint to the model, at OpenAI too.",
    "Set `strict: true`, and use wirecheck's `validate_tool_call` before the tool runs.",
    "Constrain the arguments to the tool's schema.",
    summary=CALL_MISSES_SCHEMA,
    needs="tools.call@chat tools.call@chat-stream",
    reads_content=True,
)
UNKNOWN_NAME = declare(
    "tools.unknown_name",
    WARNING,
    "A call names a function that was not offered",
    "The model invented the name, or the server changed it on the way.",
    "Give an error back to the model as the result.",
    "Keep names exactly as they were declared.",
    summary="{name:q} is not among the request's tools",
    needs="tools.call@chat tools.call@chat-stream",
    reads_content=True,
)
FINISH_WRONG = declare(
    "tools.finish_not_tool_calls",
    WARNING,
    "A reply with tool calls ends in `stop`",
    "Agent loops that run tools on the finish reason `tool_calls` end the turn instead. For a forced call, OpenAI "
    "itself may say `stop`, and that is not reported.",
    "Look at `tool_calls`, not at the finish reason.",
    "Send `tool_calls`.",
    summary="the reply has {calls:#call} that the request did not force, and the finish reason is {finish_reason:json}",
    modes="chat*",
    needs="tools.call@chat tools.call@chat-stream",
)
FINISH_WITHOUT_CALLS = declare(
    "tools.finish_without_calls",
    ERROR,
    "The finish reason is `tool_calls`, and there is no call",
    "The call was lost on the way. An agent loop fails, or sends the same request for ever.",
    "Treat it as a failed request.",
    "Set the finish reason from what was really sent.",
    summary="the finish reason is {finish_reason:json}",
    modes="chat*",
    needs="tools.several_rounds.earlier|tools.not_called",
)
CALL_AS_TEXT = declare(
    "tools.call_as_text",
    WARNING,
    "A tool call is in the text",
    "The model's own notation for a call came as content, so no tool runs and the user sees the markup. The server's "
    "parser is off or missed it, or the model wrote it badly.",
    "Try the request unstreamed.",
    "Run the model's tool parser in both modes.",
    summary="the text is {text:q}",
    needs="tools.call@chat-stream|tools.call@chat|tools.not_called",
    reads_content=True,
)
FORCED_NOT_CALLED = declare(
    "tools.forced_not_called",
    ERROR,
    "`tool_choice` requires a call that did not come",
    "With `required` or a named function the server guarantees the call, and applications index it without a check.",
    "Ask for the call in the prompt too, check, and retry.",
    "Enforce `tool_choice` or refuse with 400.",
    summary={
        "named": "{forced:q} is forced, and the answer is {text:q}",
        "required": "a call is forced, and the answer is {text:q}",
        "other_called": "{forced:q} is forced, and {called:q} is called",
    },
    needs="tools.choice_required tools.choice_named",
)
CALLED_UNASKED = declare(
    "tools.called_unasked",
    ERROR,
    "A tool was called though none was allowed",
    'Applications send `tool_choice: "none"`, or no tools, to get the final text. They get a call and no text.',
    "Leave `tools` out of such requests.",
    "Obey `tool_choice`.",
    summary={
        "choice_none": '`tool_choice` is "none", and {name:q} is called',
        "no_tools": "the request has no tools, and {name:q} is called",
        "not_allowed": "{name:q} is not among `allowed_tools`, and is called",
    },
    needs="tools.choice_none",
)
HOSTED_UNASKED = declare(
    "tools.hosted_unasked",
    WARNING,
    "The reply has output from a hosted tool, though the request offered none",
    "Code that reads the first block or item as the answer fails, and agents show the user a search that never "
    "happened.",
    "Pick blocks and items by their type.",
    "Send such a block or item only for a tool that the request offered and the server ran.",
    summary="the reply contains {type:json}, and the request offers no such tool",
    modes="responses* anthropic*",
    needs="responses.basic|anthropic.basic",
)
PARALLEL_UNASKED = declare(
    "tools.parallel_unasked",
    ERROR,
    "Several calls came though `parallel_tool_calls` is false",
    "An application that expects one call drops the others, and its next request lacks their results.",
    "Run the first call, and remove the others from the history.",
    "Stop after one call.",
    summary="the reply has {calls:,} calls",
    needs="tools.parallel_false",
)

CALL_MARKUP = re.compile(
    r"</?tool_calls?>|\[TOOL_CALLS\]|<function[=_]|<\|python_tag\|>|<\|tool_call|<｜tool▁call|\bto=functions\."
)
CALL_AS_JSON = re.compile(r'\s*(?:```\w*\s*)?\[?\s*\{\s*"name"\s*:\s*"([^"]{1,64})"\s*,\s*"(?:arguments|parameters)"')
_LONGEST_ID: dict[Api | None, int] = {Api.CHAT: 40, Api.RESPONSES: 64}


def _calls(choice: Choice) -> list[ToolCall]:
    return [*choice.tool_calls, choice.function_call] if choice.function_call else choice.tool_calls


_OF_TOOLS = ("_tool_use", "_tool_result", "_call")


@examines(Scope.ANSWER)
def ids(reading: Reading) -> Iterator[Hit]:
    for path, choice in answers(reading):
        longest = _LONGEST_ID.get(reading.api)
        for call in choice.tool_calls:
            if longest and len(call.id) > longest and not is_placeholder(call.id):
                yield ID_TOO_LONG.hit(path, id=call.id, length=len(call.id), longest=longest)
        if len(choice.tool_calls) > 1:
            identifier, times = Counter(call.id for call in choice.tool_calls).most_common(1)[0]
            if identifier and times > 1 and not is_placeholder(identifier):
                yield ID_REPEATED.hit(path, times=times, id=identifier)


@examines(Scope.ANSWER)
def arguments(reading: Reading) -> Iterator[Hit]:
    for path, choice in finished_answers(reading):
        if not (calls := _calls(choice)):
            continue
        offered = offered_functions(reading.request)
        for call in calls:
            if offered and call.name and call.name not in offered and not has_hidden_context(reading.request):
                yield UNKNOWN_NAME.hit(path, name=call.name)
            # With no finish reason, a cut call cannot be told from a bad one.
            if call.type == "function" and (
                choice.finish_reason or call.parsed is not None or not _was_cut(reading, call)
            ):
                yield from _arguments(reading, call, offered.get(call.name, {}), path)


def _arguments(reading: Reading, call: ToolCall, function: dict[str, Any], path: str) -> Iterator[Hit]:
    strict = function.get("strict") is True
    if call.parsed is not None:
        if function.get("parameters") and (problems := schema_errors(function["parameters"], call.parsed)):
            rule = STRICT_VIOLATED if strict else SCHEMA_MISSED
            hit = rule.hit_as("call", path, name=call.name, problem=problems[0])
            yield from unless_impossible(function["parameters"], [hit])
    elif _was_cut(reading, call):
        yield TRUNCATION_HIDDEN.hit(path, name=call.name, ending=call.arguments[-40:])
    elif not call.arguments.strip():
        yield ARGUMENTS_EMPTY.hit(path, name=call.name)
    elif strict:
        hit = STRICT_VIOLATED.hit_as("unparsed", path, name=call.name, arguments=call.arguments)
        yield from unless_impossible(function.get("parameters"), [hit])
    else:
        yield ARGUMENTS_NOT_JSON.hit_as("unparsed", path, name=call.name, arguments=call.arguments)


def _was_cut(reading: Reading, call: ToolCall) -> bool:
    allowed, used = token_limit(reading), output_tokens(reading)
    if not allowed:
        return False
    if used:
        return used >= allowed
    # With no count, the arguments must break off, and be long enough for the limit to have been the cause.
    text = call.arguments.strip()
    return text.startswith("{") and not text.endswith("}") and allowed <= len(text) + 40


@examines(Scope.CHAT)
def finish_reason(reading: Reading) -> Iterator[Hit]:
    for path, choice in finished_answers(reading):
        reason, calls = choice.finish_reason, _calls(choice)
        if reason in ("tool_calls", "function_call") and not calls:
            yield FINISH_WITHOUT_CALLS.hit(f"{path}.finish_reason", finish_reason=reason)
        wrong = calls and reason in ("stop", "function_call" if choice.tool_calls else "tool_calls")
        if wrong and reading.request and tool_choice(reading.request)[0] != "required":
            yield FINISH_WRONG.hit(f"{path}.finish_reason", calls=len(calls), finish_reason=reason)


@examines(Scope.ANSWER)
def choice_obeyed(reading: Reading) -> Iterator[Hit]:
    request = reading.request
    mode, names = tool_choice(request)
    for path, choice in answers(reading):
        if not (calls := _calls(choice)) or not request:
            continue
        if mode == "none":
            yield CALLED_UNASKED.hit_as("choice_none", path, name=calls[0].name)
        elif not (request.get("tools") or request.get("functions") or _knows_tools(reading)):
            yield CALLED_UNASKED.hit_as("no_tools", path, name=calls[0].name)
        elif mode == "auto" and names:
            for name in sorted({call.name for call in calls} & (offered_functions(request).keys() - set(names)))[:1]:
                yield CALLED_UNASKED.hit_as("not_allowed", path, name=name)
        if len(calls) > 1 and forbids_parallel_calls(request):
            yield PARALLEL_UNASKED.hit(path, calls=len(calls))
    if mode == "required" and offered_functions(request):
        for path, choice in finished_answers(reading):
            called = [call.name for call in _calls(choice)]
            if other := next((name for name in called if names and name and name not in names), None):
                yield FORCED_NOT_CALLED.hit_as("other_called", path, forced=names[0], called=other)
            elif not called and names:
                yield FORCED_NOT_CALLED.hit_as("named", path, forced=names[0], text=choice.text)
            elif not called and not has_hidden_context({"tools": request.get("tools")}):
                yield FORCED_NOT_CALLED.hit_as("required", path, text=choice.text)


@examines(Scope.RESPONSES, Scope.ANTHROPIC)
def hosted_tools(reading: Reading) -> Iterator[Hit]:
    if not reading.request or has_hidden_context(reading.request):
        return
    for root, parts in (
        ("$.content", reading.anthropic.content if reading.anthropic else []),
        ("$.output", reading.response.output if reading.response else []),
    ):
        for position, part in enumerate(parts):
            kind = as_str(part.get("type"))
            is_for_the_client = kind == "function_call" or "call_id" in part
            if kind.endswith(_OF_TOOLS) and not is_for_the_client:
                yield HOSTED_UNASKED.hit(f"{root}[{position}].type", type=kind)


def _knows_tools(reading: Reading) -> bool:
    """A model that sees calls in its history may imitate them."""
    body = reading.exchange.request.body
    return (
        b'"tool_calls"' in body
        or b'"function_call"' in body
        or b'"tool_use"' in body
        or has_hidden_context(reading.request)
    )


@examines(Scope.ANSWER)
def calls_in_text(reading: Reading) -> Iterator[Hit]:
    if not (reading.request.get("tools") or reading.request.get("functions")):
        return
    for path, choice in finished_answers(reading):
        written = CALL_AS_JSON.match(choice.text[:500])
        if CALL_MARKUP.search(choice.text) or (written and written[1] in offered_functions(reading.request)):
            yield CALL_AS_TEXT.hit(path, text=choice.text)
