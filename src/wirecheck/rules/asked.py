"""What a request asked for and what came back, in one form for every API."""

from collections.abc import Iterator
from typing import Any

from wirecheck.rules.opt_ins import asks_for_more_context
from wirecheck.wire.apis.chat.choice import Choice
from wirecheck.wire.jsontext import as_dict, as_list, as_str, as_whole_number, to_json_text
from wirecheck.wire.reader import Reason
from wirecheck.wire.reading import Reading
from wirecheck.wire.scrubbing import holds_placeholder
from wirecheck.wire.toolcalls import declared_functions
from wirecheck.wire.usage import reported_usage

# Any other of Anthropic's stop reasons says that something but the model or the limit ended the turn.
_FINISHES = {"end_turn": "stop", "stop_sequence": "stop", "tool_use": "tool_calls", "max_tokens": "length"}
_ANTHROPIC_CHOICES = {"auto": "auto", "none": "none", "any": "required"}


def answers(reading: Reading) -> Iterator[tuple[str, Choice]]:
    """Each choice with its JSON path. A reply of another API counts as one choice."""
    if reading.chat:
        for choice in reading.chat.choices:
            yield f"$.choices[{choice.index}]", choice
    elif reply := reading.response:
        # A hosted tool that awaits the client, such as a request for approval, ends a turn as a call does.
        waits = bool(reply.output) and reply.output[-1].get("type") not in ("message", "reasoning")
        finish = {"completed": "tool_calls" if waits else "stop", "incomplete": "length"}.get(reply.status or "")
        yield "$.output", Choice(0, None, reply.text, "", reply.refusal, finish, reply.tool_calls)
    elif message := reading.anthropic:
        finish = message.stop_reason and _FINISHES.get(message.stop_reason, "content_filter")
        yield "$.content", Choice(0, None, message.text, message.thinking, None, finish, message.tool_calls)


def finished_answers(reading: Reading) -> Iterator[tuple[str, Choice]]:
    """The choices that the model ended by itself: not cut by a limit, a filter or a failure, and not refused."""
    if reading.error:
        return
    for path, choice in answers(reading):
        ended = choice.finish_reason or (reading.chat and reading.progress.reason == Reason.NO_FINISH_REASON)
        if ended and choice.finish_reason not in ("length", "model_length", "content_filter") and not choice.refusal:
            yield path, choice


def ran_to_its_end(reading: Reading) -> bool:
    """Whether a chat reply is all there, so that what it lacks will not come."""
    chat = reading.chat
    return bool(chat and not chat.error) and reading.progress.reason in (Reason.COMPLETE, Reason.NO_FINISH_REASON)


def token_limit(reading: Reading) -> int | None:
    """The output limit. Of two that disagree, either may be obeyed, so this is the larger."""
    names = ("max_tokens", "max_completion_tokens") if reading.response is None else ("max_output_tokens",)
    return max(
        (limit for name in names if (limit := as_whole_number(reading.request.get(name))) and limit > 0), default=None
    )


def output_tokens(reading: Reading) -> int | None:
    """The output tokens, as the server counted them."""
    return reported_usage(reading.usage.raw).output_tokens if reading.usage else None


def generated(reading: Reading, choice: Choice) -> str:
    """A choice's text without the prefill, which some servers repeat when the request ends in an assistant message."""
    return choice.text.removeprefix(prefill(reading.request))


def prefill(request: dict[str, Any]) -> str:
    last = as_dict(next(reversed(as_list(request.get("messages") or request.get("input"))), None))
    if last.get("role") != "assistant":
        return ""
    parts = (as_str(as_dict(part).get("text")) for part in as_list(last.get("content")))
    return (as_str(last.get("content")) + "".join(parts)).rstrip()


def word_count(text: str) -> int:
    """Only the start of a long text is counted, which is enough to show that a count of tokens is too low."""
    return len(text[:1_000_000].split())


def stop_strings(request: dict[str, Any]) -> list[str]:
    stop = request.get("stop") or request.get("stop_sequences")
    return [text for text in (stop if isinstance(stop, list) else [stop]) if text and isinstance(text, str)]


def offered_functions(request: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each function's declaration, by name."""
    return declared_functions([*as_list(request.get("tools")), *as_list(request.get("functions"))])


def tool_choice(request: dict[str, Any]) -> tuple[str, list[str]]:
    """The mode (`auto`, `none` or `required`), and the names that calls are confined to, if any."""
    choice = request.get("tool_choice") or request.get("function_call") or "auto"
    if not isinstance(choice, dict):
        return ("required" if choice == "any" else as_str(choice)), []
    if mode := _ANTHROPIC_CHOICES.get(as_str(choice.get("type"))):
        return mode, []
    if choice.get("type") == "allowed_tools":
        allowed = as_dict(choice.get("allowed_tools")) or choice
        return as_str(allowed.get("mode")), list(offered_functions(allowed))
    return "required", list(declared_functions([choice]))


def forbids_parallel_calls(request: dict[str, Any]) -> bool:
    serial = as_dict(request.get("tool_choice")).get("disable_parallel_tool_use")
    return request.get("parallel_tool_calls") is False or serial is True


def has_hidden_context(request: dict[str, Any]) -> bool:
    """Whether the server is meant to add to the prompt, or to take several turns of its own."""
    tools = [as_dict(tool) for tool in as_list(request.get("tools"))]
    if any(caller != "direct" for tool in tools for caller in as_list(tool.get("allowed_callers"))):
        return True  # The server adds the tool that runs the calling code.
    hosted = (tool.get("type") not in ("function", "custom") and "input_schema" not in tool for tool in tools)
    loaded = ("tools" in as_dict(item) for item in as_list(request.get("input")))
    return asks_for_more_context(request) or any(hosted) or any(loaded)


def invites_noise(request: dict[str, Any]) -> bool:
    """Whether the request makes a sound model write stray tokens."""
    settings = (request.get(name) for name in ("temperature", "presence_penalty", "frequency_penalty"))
    return bool(request.get("logit_bias")) or any(
        isinstance(value, int | float) and abs(value) > 1 for value in settings
    )


def mentions(request: dict[str, Any], text: str) -> bool:
    """Whether the request holds this text, which the model may then have copied."""
    return to_json_text(text)[1:-1] in to_json_text(request)


def is_verbatim(reading: Reading) -> bool:
    """Whether the request is known, and no recorder has put a placeholder in it."""
    exchange = reading.exchange
    return bool(reading.request) and (exchange.faithful or not holds_placeholder(exchange.request.body))
