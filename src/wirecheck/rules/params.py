"""Rules that hold a reply against the parameters of its request, and so find silent ignores with no experiment."""

import re
from collections.abc import Iterator
from typing import Any

from wirecheck.rules.asked import (
    answers,
    generated,
    has_hidden_context,
    invites_noise,
    is_verbatim,
    output_tokens,
    ran_to_its_end,
    stop_strings,
    token_limit,
    word_count,
)
from wirecheck.rules.opt_ins import allows_cutting_prompt, asks_for_stop_string
from wirecheck.rules.rule import ERROR, WARNING, Hit, Scope, declare, examines
from wirecheck.wire.jsontext import as_dict, as_list, as_str, as_whole_number
from wirecheck.wire.reading import Reading

_OVERRUN = {
    "tokens": "{used:#output token} for a limit of {limit:,}",
    "words": "{words:,} words for a limit of {limit:#token}",
}
_ALL_USED = "all {limit:,} tokens were used, and the text ends {ending:q}"

CHOICE_COUNT = declare(
    "params.choice_count",
    ERROR,
    "The number of choices is not `n`",
    "The request succeeded, but an application that votes among or ranks its choices gets too few, or too many.",
    "Send `n` requests.",
    "Return `n` choices or refuse with 400.",
    summary="`n` is {asked}, and the reply has {choices:#choice}",
    modes="chat*",
    needs="params.n",
)
LIMIT_OVERRUN = declare(
    "params.limit_overrun",
    ERROR,
    "The output is longer than the token limit",
    "The limit, which covers reasoning too, is an application's only bound on cost and time.",
    "If you send `max_tokens`, try `max_completion_tokens`, or the reverse.",
    "Obey both.",
    summary=_OVERRUN,
    modes="chat* anthropic*",
    needs="params.max_tokens|params.max_completion_tokens",
)
TRUNCATION_HIDDEN = declare(
    "params.truncation_hidden",
    WARNING,
    "An answer that reached the token limit is reported as finished",
    "It used every token allowed and stops in mid-sentence, but the finish reason is `stop`.",
    "Compare the output count with your limit.",
    "Send `length`.",
    summary=_ALL_USED,
    modes="chat* anthropic*",
    needs="params.max_tokens|params.max_completion_tokens",
    reads_content=True,
)
LENGTH_UNFOUNDED = declare(
    "params.length_unfounded",
    WARNING,
    "The finish reason is `length`, but no limit was reached",
    "The output is far below the limit, and the request and reply are too small to have filled a context window. "
    "Either the server has a lower limit of its own, or the finish reason is wrong.",
    "Compare the output count with your limit before you retry.",
    "Send `length` only when a limit cut the answer, and refuse a limit that cannot be met.",
    summary="`length` after {used:,} of {limit:,} tokens",
    modes="chat*",
    needs="params.max_tokens|params.max_completion_tokens",
)
STOP_IN_TEXT = declare(
    "params.stop_in_text",
    ERROR,
    "A stop string is in the answer",
    "Generation should end before the stop string, and leave it out.",
    "Cut the text at the stop string yourself.",
    "Match the stop string on the decoded text, and remove it.",
    summary="the text contains the stop string {stop:q}",
    modes="chat* anthropic*",
    needs="params.stop",
    reads_content=True,
)
STOP_PREFIX = declare(
    "params.stop_prefix_leaked",
    WARNING,
    "A streamed answer ends with the start of a stop string",
    "The first tokens of a stop string were sent before the rest of it had matched.",
    "Use stop strings of one token.",
    "Buffer text that could begin a stop string.",
    summary="the text ends {ending:q}, the start of {stop:q}",
    modes="chat-stream anthropic-stream",
    needs="params.stop",
    reads_content=True,
)
PROMPT_CUT = declare(
    "params.prompt_cut",
    WARNING,
    "The input count is far too low for the prompt",
    "The request has many more words than the usage has input tokens. Part of the prompt was discarded, as some "
    "servers do when it overflows the context window, or the count is invented.",
    "Check the input count against what you sent.",
    "Refuse with `context_length_exceeded`.",
    summary="a prompt of {words:,} words counts as {tokens:#token}",
    needs="params.context_overflow",
    reads_content=True,
)
PROMPT_INFLATED = declare(
    "endpoint.prompt_inflated",
    WARNING,
    "The input count is far too high for the prompt",
    "The input count of a plain-text request exceeds its size in bytes by a thousand or more. So the server adds its "
    "own instructions or search results. They are billed, and the model follows them.",
    "Allow for the extra tokens.",
    "Add nothing to the prompt beyond the chat template.",
    summary="a request of {bytes:,} bytes counts as {tokens:,} tokens",
    needs="endpoint.chat",
    reads_content=True,
)
RESPONSES_OVERRUN = declare(
    "responses.limit_overrun",
    ERROR,
    "The output is longer than `max_output_tokens`",
    "The limit, which covers reasoning too, is an application's only bound on cost and time.",
    "Stream, and stop reading at your limit.",
    "Pass the limit on to the model.",
    summary=_OVERRUN,
    modes="responses*",
    needs="params.max_tokens@responses|params.max_tokens@responses-stream",
)
RESPONSES_TRUNCATION = declare(
    "responses.truncation_hidden",
    WARNING,
    "A response that reached the token limit is reported as completed",
    "It used every token allowed and stops in mid-sentence, but its status is `completed`.",
    "Compare the output count with your limit.",
    "Send the status `incomplete`, with the reason `max_output_tokens`, in a `response.incomplete` event.",
    summary=_ALL_USED,
    modes="responses*",
    needs="params.max_tokens@responses|params.max_tokens@responses-stream",
    reads_content=True,
)

_SMALLEST_WINDOW = 500
_LARGEST_TEMPLATE = 1000
# Servers differ on whether the token that ends the turn is counted.
_END_TOKENS = 1
_SHORTEST_TELLING_PREFIX = 3
_WORDS_OF_A_SENTENCE = 4
"""A shorter answer, such as a name or a label, needs no full stop."""
_ENDS_A_SENTENCE = re.compile(r"[.!?。！？…}\])\"'`*”]\s*$|[^\x00-\u2fff]\s*$")
_NOT_TEXT = re.compile(
    rb'"(?:image_url|input_image|input_audio|input_file|file|document_url|video_url|item_reference|audio|image|document)"'
)


@examines(Scope.CHAT)
def choice_count(reading: Reading) -> Iterator[Hit]:
    asked = as_whole_number(reading.request.get("n", 1))
    if reading.chat and reading.request and asked and ran_to_its_end(reading) and len(reading.chat.choices) != asked:
        yield CHOICE_COUNT.hit("$.choices", asked=asked, choices=len(reading.chat.choices))


@examines(Scope.ANSWER)
def limit(reading: Reading) -> Iterator[Hit]:
    allowed, used = token_limit(reading), output_tokens(reading)
    if not allowed or (not reading.chat and _takes_several_turns(reading.request)):
        return
    choices = list(answers(reading))
    overrun, hidden = (
        (RESPONSES_OVERRUN, RESPONSES_TRUNCATION) if reading.response else (LIMIT_OVERRUN, TRUNCATION_HIDDEN)
    )
    samples = max(len(choices), as_whole_number(reading.request.get("n")) or 1)
    if used and used > (allowed + _END_TOKENS) * samples and not reading.request.get("prediction"):
        yield overrun.hit_as("tokens", "$.usage", used=used, limit=allowed)
        return
    for path, choice in choices:
        if (words := word_count(generated(reading, choice))) > 2 * allowed + 4:
            yield overrun.hit_as("words", path, words=words, limit=allowed)
        elif used is None or samples > 1:
            continue
        elif choice.finish_reason == "stop" and used >= allowed > 2 and _breaks_off(choice.text, reading.request):
            yield hidden.hit(path, limit=allowed, ending=choice.text[-30:])
        elif reading.chat and choice.finish_reason == "length" and _is_far_from_limits(reading, allowed):
            yield LENGTH_UNFOUNDED.hit(f"{path}.finish_reason", used=used, limit=allowed)


def _takes_several_turns(request: dict[str, Any]) -> bool:
    return has_hidden_context({name: request.get(name) for name in ("tools", "reasoning", "multi_agent")})


def _breaks_off(text: str, request: dict[str, Any]) -> bool:
    if word_count(text) < _WORDS_OF_A_SENTENCE:
        return False
    # A writer that uses no capitals cannot be expected to end with a full stop.
    return text != text.lower() and not _ENDS_A_SENTENCE.search(text[-20:]) and not stop_strings(request)


def _is_far_from_limits(reading: Reading, allowed: int) -> bool:
    usage, request = reading.usage, reading.request
    if not usage or not usage.output_tokens or invites_noise(request):
        return False
    lowest = min(as_whole_number(request.get(name)) or allowed for name in ("max_tokens", "max_completion_tokens"))
    return usage.output_tokens + 4 < 0.75 * lowest and (usage.total_tokens or _SMALLEST_WINDOW) < _SMALLEST_WINDOW


@examines(Scope.CHAT, Scope.ANTHROPIC)
def stop(reading: Reading) -> Iterator[Hit]:
    if asks_for_stop_string(reading.request):
        return
    # OpenAI takes four; the bound keeps the work linear.
    for text in stop_strings(reading.request)[:64]:
        for path, choice in answers(reading):
            if text in generated(reading, choice):
                yield STOP_IN_TEXT.hit(path, stop=text)
            elif reading.streamed and choice.finish_reason == "stop":
                prefixes = (text[:length] for length in range(min(len(text), 200) - 1, 0, -1))
                leaked = next((prefix for prefix in prefixes if choice.text.endswith(prefix)), "")
                if len(leaked.strip()) >= _SHORTEST_TELLING_PREFIX:
                    yield STOP_PREFIX.hit(path, ending=leaked, stop=text)


@examines(Scope.ANSWER)
def prompt_size(reading: Reading) -> Iterator[Hit]:
    request, body = reading.request, reading.exchange.request.body
    tokens = reading.usage.input_tokens if reading.usage else None
    if not tokens:
        return
    if tokens > len(body) * (as_whole_number(request.get("n")) or 1) + _LARGEST_TEMPLATE:
        if is_verbatim(reading) and not has_hidden_context(request) and not _NOT_TEXT.search(body):
            yield PROMPT_INFLATED.hit("$.usage", bytes=len(body), tokens=tokens)
    elif len(body) > 3 * tokens + 200 and not allows_cutting_prompt(request):
        words = sum(map(word_count, _prompt_texts(request)))
        if 0.7 * words > tokens + 50:
            yield PROMPT_CUT.hit("$.usage", words=words, tokens=tokens)


def _prompt_texts(request: dict[str, Any]) -> Iterator[str]:
    """The assistant's turns are left out, since templates rightly remove old reasoning from them."""
    yield as_str(request.get("input"))
    for message in map(as_dict, as_list(request.get("messages") or request.get("input"))):
        if message.get("role") != "assistant":
            yield as_str(message.get("content"))
            yield from (as_str(as_dict(part).get("text")) for part in as_list(message.get("content")))
