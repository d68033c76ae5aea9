"""A Responses request, validated and turned into a job."""

from collections.abc import Iterator
from dataclasses import replace

from wirecheck.mock.api import client_tools, compaction, shared
from wirecheck.mock.api.errors import Refusal
from wirecheck.mock.api.fields import Fields, expect
from wirecheck.mock.call import Json
from wirecheck.mock.model.job import Job, JobTool, JobToolCall, ModelLimits, Turn

_FIELDS = shared.COMMON_FIELDS | {
    *("input", "instructions", "max_output_tokens", "previous_response_id", "text", "reasoning", "include"),
    *("truncation", "background", "max_tool_calls", "prompt", "conversation", "context_management"),
    "client_metadata",
}
_HOSTED_TOOLS = (
    *("web_search", "web_search_preview", "file_search", "mcp", "code_interpreter", "image_generation"),
    *("computer", "computer_use_preview", "shell", "local_shell", "apply_patch", "tool_search"),
)
_UNREAD_ITEMS = ("reasoning", "item_reference", compaction.TRIGGER)
_UNREAD_ENDINGS = ("_call", "_output", "_tools", "_request", "_response")
"""The items of hosted tools, which the mock never runs."""


def input_items(body: Fields) -> list[Json]:
    if isinstance(given := body.typed("input", str, list), str):
        return [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": given}]}]
    return [item.values for item in body.objects("input")]


def read_responses(body: Fields, earlier: list[Json], limits: ModelLimits) -> Job:
    """`earlier` has the items of the response that this one continues."""
    body.only(_FIELDS)
    job = shared.read_common(body, limits)
    if not earlier:
        body.need("input")
    if not (items := input_items(body)) and not earlier:
        raise body.invalid("input", "the array is empty, and needs at least one item", "empty_array")
    if any(item.get("type") == compaction.TRIGGER for item in items[:-1]):
        raise Refusal(f"The '{compaction.TRIGGER}' item must be the final input item.", "input")
    if body.flag("store", default=True):
        _check_reasoning(items)
    if instructions := body.text("instructions"):
        job.turns.append(Turn("developer", instructions))
    for position, item in enumerate([*earlier, *items], -len(earlier)):
        _add_item(job.turns, Fields(item, f"input[{position}]"))
    _check_tool_results(job.turns)
    job.limit = body.integer("max_output_tokens", 16, limits.output)
    job.effort = body.inner("reasoning").one_of("effort", shared.EFFORTS) or None
    top_logprobs = body.integer("top_logprobs", 0, 20)
    if "message.output_text.logprobs" in [expect(item, "include", str) for item in body.array("include")]:
        job.sampling.top_logprobs = top_logprobs or 0
    added = (Fields(item, "input") for item in items if item.get("type") == "additional_tools")
    job.tools = [tool for holder in (body, *added) for tool in _tools(holder)]
    _read_choice(job, body)
    text = body.inner("text")
    text.one_of("verbosity", shared.VERBOSITIES)
    if "format" in text:
        shared.read_format(job, text.inner("format"), text.inner("format"))
    body.one_of("truncation", ("auto", "disabled"))
    body.flag("background")
    return job


def _add_item(turns: list[Turn], item: Fields) -> None:
    match kind := item.text("type") or "message":
        case "message":
            turns.append(Turn(item.need("role").one_of("role", ("user", "assistant", "system", "developer"))))
            _read_content(turns[-1], item, "content")
        case "function_call" | "custom_tool_call":
            payload = "arguments" if kind == "function_call" else "input"
            call_id = item.need("call_id", payload).text("call_id", 64)
            if not turns or turns[-1].role != "assistant":
                turns.append(Turn("assistant"))
            turns[-1].calls.append(JobToolCall(call_id, shared.read_name(item), [item.text(payload)]))
        case "function_call_output" | "custom_tool_call_output":
            turns.append(Turn("tool", answers=item.need("call_id").text("call_id", 64)))
            _read_content(turns[-1], item, "output")
        case compaction.ITEM:
            turns.append(Turn("assistant", compaction.summary_in(item)))
        case _ if client_tools.is_in_round(item):
            client_tools.add_to_round(turns, item)
        case _ if kind not in _UNREAD_ITEMS and not kind.endswith(_UNREAD_ENDINGS):
            raise item.invalid("type", f"{kind[:80]!r} is no kind of input item")


def _read_content(turn: Turn, item: Fields, field: str) -> None:
    if isinstance(content := item.need(field).typed(field, str, list), str):
        turn.text = content
        return
    inputs = ("input_text", "input_image", "input_file", "input_audio")
    texts = []
    for part in item.objects(field):
        match part.need("type").one_of("type", ("output_text", "refusal") if turn.role == "assistant" else inputs):
            case "input_image":
                turn.media.append(shared.read_file(part) if "file_id" in part else shared.read_image(part, "image_url"))
            case "input_file":
                turn.media.append(shared.read_file(part))
            case "input_audio":
                turn.media.append(shared.read_audio(part.inner("input_audio")))
            case "refusal":
                texts.append(part.text("refusal"))
            case _:
                texts.append(part.need("text").text("text"))
    turn.set_parts(texts)


def _check_reasoning(items: list[Json]) -> None:
    """A stored reasoning item is tied to the item that followed it, by that one's id."""
    with_ids = [item for item in items if item.get("id")]
    if with_ids and with_ids[-1].get("type") == "reasoning":
        raise Refusal("An item of type 'reasoning' was given without the item that followed it.", "input")


def _check_tool_results(turns: list[Turn]) -> None:
    made = {call.id for turn in turns for call in turn.calls}
    answered = {turn.answers for turn in turns if turn.role == "tool"}
    if answered - made:
        raise Refusal(f"The input has an output for call_id {min(answered - made)!r}, but no such call.", "input")
    if made - answered:
        raise Refusal(f"The input has no output for the call with call_id {min(made - answered)!r}.", "input")


def _tools(holder: Fields, others: tuple[str, ...] = ("namespace", *_HOSTED_TOOLS)) -> Iterator[JobTool]:
    for tool in holder.objects("tools", longest=shared.MOST_TOOLS):
        kind = tool.need("type").one_of("type", ("function", "custom", *others))
        if kind == "function":
            yield shared.read_function(tool, strict_if_possible=True)
        elif kind == "custom":
            yield shared.read_custom_tool(tool)
        elif kind == "namespace":
            for position, each in enumerate(_tools(tool, ())):
                notes = each.notes if position else each.notes + tool.text("description")
                yield replace(each, namespace=shared.read_name(tool), notes=notes)
        else:
            yield from client_tools.responses_tools(tool)


def _read_choice(job: Job, body: Fields) -> None:
    if not isinstance(body.typed("tool_choice", str, dict), dict):
        job.tool_choice = body.one_of("tool_choice", ("none", "auto", "required"), "auto")
        if job.tool_choice == "required" and not (job.tools or body.array("tools")):
            raise body.invalid("tool_choice", "'required' is allowed only when 'tools' are given", None)
        return
    choice = body.inner("tool_choice")
    kind = choice.need("type").one_of("type", ("function", "custom", "allowed_tools", *_HOSTED_TOOLS))
    if kind == "allowed_tools":
        names = [tool.text("name") for tool in choice.need("mode", "tools").objects("tools") if "name" in tool]
        shared.choose_tools(job, body, "tool_choice", choice.one_of("mode", ("auto", "required")), names)
    elif kind not in _HOSTED_TOOLS:
        shared.choose_tools(job, body, "tool_choice", "named", [shared.read_name(choice)])
