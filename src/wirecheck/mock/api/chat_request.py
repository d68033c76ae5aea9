"""A Chat Completions request, validated and turned into a job."""

import re

from wirecheck.mock.api import shared
from wirecheck.mock.api.errors import Refusal
from wirecheck.mock.api.fields import Fields, expect
from wirecheck.mock.model.job import Job, JobTool, JobToolCall, ModelLimits, Turn
from wirecheck.mock.model.tokenizer import HIGHEST_ID, known
from wirecheck.wire.jsontext import as_str

FIELDS = shared.COMMON_FIELDS | {
    *("messages", "max_tokens", "max_completion_tokens", "n", "stop", "seed", "logprobs", "logit_bias"),
    *("response_format", "functions", "function_call", "reasoning_effort", "verbosity"),
    *("modalities", "audio", "prediction", "web_search_options"),
}
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_PARTS = {"user": ("text", "image_url", "input_audio", "file"), "assistant": ("text", "refusal")}
_SPEAKER = re.compile(r"[^\s<|\\/>]{1,64}")
_LONGEST_CALL_ID = 40


def read_chat(body: Fields, limits: ModelLimits) -> Job:
    body.only(FIELDS)
    messages = body.need("messages").objects("messages", filled=True)
    job = shared.read_common(body, limits)
    job.turns = [_turn(message) for message in messages]
    _check_tool_results(job.turns)
    asked = [body.integer(name, 1, limits.output) for name in ("max_tokens", "max_completion_tokens")]
    job.limit = min(filter(None, asked), default=None)
    job.n = body.integer("n", 1, 128) or 1
    job.stop = _stop(body)
    job.effort = body.one_of("reasoning_effort", shared.EFFORTS) or None
    job.sampling.seed = body.integer("seed", -(2**63), 2**63 - 1)
    job.sampling.logit_bias = _logit_bias(body)
    job.sampling.top_logprobs = _top_logprobs(body)
    _read_tools(job, body)
    if "response_format" in body:
        form = body.inner("response_format")
        shared.read_format(job, form, form.inner("json_schema"))
    body.one_of("verbosity", shared.VERBOSITIES)
    body.array("modalities")
    for name in ("audio", "prediction", "web_search_options"):
        body.inner(name)
    return job


def _stop(body: Fields) -> list[str]:
    if isinstance(stop := body.typed("stop", str, list), str):
        return [stop]
    return [expect(item, f"stop[{position}]", str) for position, item in enumerate(body.array("stop", longest=4))]


def _logit_bias(body: Fields) -> dict[int, float]:
    biases = body.inner("logit_bias")
    if not all(re.fullmatch(r"[0-9]{1,6}", key) and int(key) <= HIGHEST_ID for key in biases.values):
        raise body.invalid("logit_bias", f"each key must be a token id from 0 to {HIGHEST_ID}")
    return {known(int(key)): biases.decimal(key, -100, 100, 0.0) for key in biases.values}


def _top_logprobs(body: Fields) -> int | None:
    count = body.integer("top_logprobs", 0, 20)
    if body.flag("logprobs"):
        return count or 0
    if count is not None:
        raise body.invalid("top_logprobs", "it is allowed only when 'logprobs' is true", None)
    return None


def _turn(message: Fields) -> Turn:
    turn = Turn(message.need("role").one_of("role", _ROLES), name=message.text("name"))
    if "name" in message and not _SPEAKER.fullmatch(turn.name):
        raise message.invalid("name", f"it must match the pattern '^{_SPEAKER.pattern}$'")
    if turn.role == "assistant":
        turn.reasoning = as_str(message.values.get("reasoning_content"))
        turn.calls = [_call(call) for call in message.objects("tool_calls", filled=True)]
        if "function_call" in message:
            function = message.inner("function_call").need("arguments")
            turn.calls.append(JobToolCall("", shared.read_name(function), [function.text("arguments")]))
    elif turn.role == "tool":
        turn.answers = message.need("tool_call_id").text("tool_call_id", _LONGEST_CALL_ID)
    elif turn.role == "function":
        turn.role, turn.name = "tool", message.need("name").text("name")
        turn.text = message.text("content")
        return turn
    if not (turn.calls or (turn.role == "assistant" and ("refusal" in message or "audio" in message))):
        message.need("content")
    if isinstance(content := message.typed("content", str, list), list):
        _read_parts(turn, message)
    else:
        turn.text = content or message.text("refusal")
    return turn


def _read_parts(turn: Turn, message: Fields) -> None:
    texts = []
    for part in message.objects("content", filled=True):
        kind = part.need("type").one_of("type", _PARTS.get(turn.role, ("text",)))
        part.need(kind)
        if kind == "image_url":
            turn.media.append(shared.read_image(part.inner(kind), "url"))
        elif kind == "input_audio":
            turn.media.append(shared.read_audio(part.inner(kind)))
        elif kind == "file":
            turn.media.append(shared.read_file(part.inner(kind)))
        else:
            texts.append(part.text(kind))
    turn.set_parts(texts)


def _call(call: Fields) -> JobToolCall:
    kind = call.need("id", "type").one_of("type", ("function", "custom"))
    payload = "input" if kind == "custom" else "arguments"
    inner = call.need(kind).inner(kind).need(payload)
    return JobToolCall(
        call.text("id", _LONGEST_CALL_ID), shared.read_name(inner), [inner.text(payload)], kind == "custom"
    )


def _check_tool_results(turns: list[Turn]) -> None:
    """Each call is answered once, directly after the message that made it, and nothing else is."""
    made: set[str] = set()
    waiting: set[str] = set()
    for position, turn in enumerate([*turns, Turn("end")]):
        if turn.role == "tool" and (turn.answers or not turn.name):
            path = f"messages[{position}].tool_call_id"
            if turn.answers in made - waiting:
                raise Refusal(f"Invalid '{path}': another tool message has answered {turn.answers!r}.", path)
            if turn.answers not in made:
                raise Refusal(f"Invalid '{path}': the preceding message has no tool call {turn.answers!r}.", path)
            waiting.discard(turn.answers)
        elif waiting:
            raise Refusal(f"No tool message answers these tool_call_ids: {', '.join(sorted(waiting))}.", "messages")
        else:
            made = {call.id for call in turn.calls if call.id}
            waiting = set(made)


def _read_tools(job: Job, body: Fields) -> None:
    for dependent, needed in (
        ("tool_choice", "tools"),
        ("parallel_tool_calls", "tools"),
        ("function_call", "functions"),
    ):
        if dependent in body and not body.array(needed):
            raise body.invalid(dependent, f"it is allowed only when '{needed}' are given", None)
    if "functions" in body:
        if "tools" in body:
            raise body.invalid("functions", "it cannot be used together with 'tools'", None)
        job.tools = [shared.read_function(item) for item in body.objects("functions", filled=True, longest=128)]
        job.parallel_calls = False
        if isinstance(body.typed("function_call", str, dict), dict):
            shared.choose_tools(job, body, "function_call", "named", [shared.read_name(body.inner("function_call"))])
        else:
            job.tool_choice = body.one_of("function_call", ("none", "auto"), "auto")
        return
    job.tools = [_tool(tool) for tool in body.objects("tools", longest=shared.MOST_TOOLS)]
    if not isinstance(body.typed("tool_choice", str, dict), dict):
        job.tool_choice = body.one_of("tool_choice", ("none", "auto", "required"), "auto")
    elif (choice := body.inner("tool_choice")).values.get("type") == "allowed_tools":
        allowed = choice.need("allowed_tools").inner("allowed_tools").need("mode", "tools")
        names = [_tool(tool).name for tool in allowed.objects("tools")]
        shared.choose_tools(job, body, "tool_choice", allowed.one_of("mode", ("auto", "required")), names)
    else:
        shared.choose_tools(job, body, "tool_choice", "named", [_tool(choice).name])


def _tool(tool: Fields) -> JobTool:
    kind = tool.need("type").one_of("type", ("function", "custom"))
    inner = tool.need(kind).inner(kind)
    return shared.read_function(inner) if kind == "function" else shared.read_custom_tool(inner)
