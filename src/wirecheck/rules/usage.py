"""Rules on token counts: that they are there, in their place, and add up."""

from collections.abc import Iterator
from typing import Any

from wirecheck.rules.asked import answers, generated, output_tokens, ran_to_its_end, word_count
from wirecheck.rules.opt_ins import asks_for_running_usage, asks_for_usage
from wirecheck.rules.rule import ERROR, NOTE, WARNING, Hit, Scope, declare, examines
from wirecheck.rules.shapes import FIELD_PROBLEMS, Field, Grades, Shape, misfits
from wirecheck.rules.stream import has_payload
from wirecheck.wire.jsontext import as_dict, as_int
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.usage import reported_usage

MISSING = declare(
    "usage.missing",
    WARNING,
    "A finished reply has no usage",
    "Cost tracking, budgets and history trimming all need the token counts.",
    "Count tokens yourself, and never treat a missing count as 0.",
    "Send `usage`.",
    summary="the reply has no usage",
    modes="chat* responses*",
    needs="endpoint.chat",
)
NOT_STREAMED = declare(
    "usage.not_streamed",
    WARNING,
    "`include_usage` was asked for, and no usage came",
    "The application then sees no cost for streamed requests.",
    "Count tokens yourself.",
    "Send a chunk with `choices: []` and `usage` before `[DONE]`.",
    summary="no chunk has usage",
    modes="chat-stream",
    needs="stream.include_usage",
)
COUNT_MISSING = declare(
    "usage.count_missing",
    ERROR,
    "A usage object lacks one of its counts",
    "Clients expect `usage` to be null or complete, and fail to parse a partial object such as `{}`.",
    "Use wirecheck's `normalize_usage`, which distinguishes an unknown count from 0.",
    "Send the input, output and total counts together, or `usage: null`.",
    summary=FIELD_PROBLEMS,
    modes="chat* responses*",
    needs="endpoint.chat",
)
FIELD_TYPE = declare(
    "usage.field_type",
    ERROR,
    "A count is not a whole number of at least 0",
    "Typed clients fail to parse the reply, and other clients calculate wrong totals.",
    "Use wirecheck's `normalize_usage`.",
    "Send counts as integers, and details as objects.",
    summary=FIELD_PROBLEMS,
    modes="chat* responses*",
    needs="endpoint.chat",
)
ZERO = declare(
    "usage.zero",
    WARNING,
    "A count is 0 though there were tokens",
    "Zero in place of an unknown count passes every check, and makes the request look free.",
    "Treat 0 as unknown.",
    "Send real counts or no `usage`.",
    summary={
        "input": "the input count is 0",
        "output": "the output count is 0, and the answer is not empty",
    },
    needs="endpoint.chat",
)
TOTAL_MISMATCH = declare(
    "usage.total_mismatch",
    WARNING,
    "The counts do not add up",
    "At OpenAI the total is input plus output, and no detail is larger than the count that it is part of.",
    "Use the larger number for billing.",
    "Put every token in the input or the output count.",
    summary={
        "total": "input {input:,}, output {output:,}, total {total:,}",
        "detail": "`{field}` is {part:,} of {whole:,}",
    },
    modes="chat* responses*",
    needs="endpoint.chat",
)
REASONING_OUTSIDE = declare(
    "usage.reasoning_outside",
    WARNING,
    "Reasoning tokens are not included in the output count",
    "At OpenAI they are part of it. Here, a cost that is calculated from the output count is too low.",
    "Use wirecheck's `normalize_usage`.",
    "Include them in the output count.",
    summary={
        "with_total": "input {input:,}, output {output:,}, total {total:,}, reasoning {reasoning:,}",
        "without_total": "input {input:,}, output {output:,}, reasoning {reasoning:,}",
    },
    modes="chat* responses*",
    needs="usage.reasoning_tokens",
)
CACHED_OUTSIDE = declare(
    "usage.cached_outside",
    WARNING,
    "Cached tokens are not included in the input count",
    "At OpenAI they are part of it. Here a prompt seems to shrink once the cache is warm, and subtracting the cached "
    "tokens gives a negative cost.",
    "Use wirecheck's `normalize_usage`.",
    "Include them in the input count.",
    summary={
        "with_total": "input {input:,}, output {output:,}, total {total:,}, cached {cached:,}",
        "without_total": "input {input:,}, output {output:,}, cached {cached:,}",
    },
    modes="chat* responses*",
    needs="usage.cached_tokens",
)
IMPLAUSIBLE = declare(
    "usage.output_too_low",
    WARNING,
    "The output count is too low for the text",
    "The answer has many more words than the usage has output tokens, so the count is a constant or a guess.",
    "Count tokens yourself.",
    "Count with the model's tokenizer.",
    summary="{words:,} words, and an output count of {tokens:,}",
    needs="endpoint.chat",
    reads_content=True,
)
REPEATED = declare(
    "usage.repeated",
    WARNING,
    "Usage comes on more than one chunk",
    "Clients that add up the usage of all chunks count the prompt many times.",
    "Keep the last usage only.",
    "Send `usage: null` until the final chunk.",
    summary="{chunks:,} chunks have usage",
    modes="chat-stream",
    needs="stream.include_usage",
)
EARLY = declare(
    "usage.early",
    WARNING,
    "Usage comes before the answer has ended",
    "Clients look for usage on the last chunk, and some treat it as the end of the stream.",
    "Keep usage from whichever chunk has it.",
    "Send it after the finish reason.",
    summary="the answer continues in event {later_event}",
    modes="chat-stream",
    needs="stream.include_usage",
)
UNASKED = declare(
    "usage.unasked_chunk",
    WARNING,
    "A usage chunk without choices comes though none was asked for",
    "Code that did not send `include_usage` reads `choices[0]` on every chunk, and fails on this one.",
    "Skip chunks whose `choices` is empty.",
    "Send this chunk only under `include_usage`.",
    summary="the request has no `include_usage`",
    modes="chat-stream",
    needs="stream.basic",
)
BESIDE_CHOICES = declare(
    "usage.beside_choices",
    NOTE,
    "Usage shares its chunk with a choice",
    "OpenAI gives usage its own chunk, with `choices: []`, and only when asked.",
    "Look for `usage` on every chunk.",
    "Send usage in a last chunk with `choices: []`.",
    summary={
        "asked": "usage comes on a chunk with a choice",
        "unasked": "usage comes on a chunk with a choice, though the request did not ask for it",
    },
    modes="chat-stream",
    needs="stream.include_usage",
)

_COUNTS = Grades(COUNT_MISSING, FIELD_TYPE, FIELD_TYPE)
_DETAILS = {
    name: _COUNTS.optional(int)
    for name in (
        "cached_tokens",
        "cache_write_tokens",
        "reasoning_tokens",
        "audio_tokens",
        "accepted_prediction_tokens",
        "rejected_prediction_tokens",
    )
}


def _usage(*counts: str) -> Field:
    fields = {name: _COUNTS.required(int) for name in (*counts, "total_tokens")}
    return _COUNTS.optional(
        dict, fields=fields | {f"{name}_details": _COUNTS.optional(dict, fields=_DETAILS) for name in counts}
    )


_SHAPES: dict[Api | None, Shape] = {
    Api.CHAT: {"usage": _usage("prompt_tokens", "completion_tokens")},
    Api.RESPONSES: {"usage": _usage("input_tokens", "output_tokens")},
    Api.EMBEDDINGS: {"usage": _usage("prompt_tokens")},
}


@examines(Scope.CHAT, Scope.RESPONSES, Scope.EMBEDDINGS)
def shape(reading: Reading) -> Iterator[Hit]:
    inside = reading.streamed and reading.api is Api.RESPONSES
    for event, document in reading.documents:
        holder = as_dict(as_dict(document).get("response") if inside else document)
        if holder.get("usage") is not None:
            yield from misfits(holder, _SHAPES[reading.api], event, "$.response" if inside else "$")


@examines(Scope.CHAT, Scope.RESPONSES, Scope.EMBEDDINGS)
def presence(reading: Reading) -> Iterator[Hit]:
    if reading.usage or reading.error:
        return
    if reading.chat and reading.streamed:
        if as_dict(reading.request.get("stream_options")).get("include_usage") is True and ran_to_its_end(reading):
            yield NOT_STREAMED.hit()
    elif reading.response is None or reading.response.status in ("completed", "incomplete"):
        yield MISSING.hit("$.usage")


@examines(Scope.CHAT, Scope.RESPONSES, Scope.EMBEDDINGS)
def sums(reading: Reading) -> Iterator[Hit]:
    if reading.usage is None:
        return
    given = reported_usage(reading.usage.raw)
    inputs, total = given.input_tokens, given.total_tokens
    outputs = given.output_tokens or 0 if reading.api is Api.EMBEDDINGS else given.output_tokens
    if inputs is None or outputs is None:
        return
    cached, reasoning = given.cached_tokens or 0, given.reasoning_tokens or 0
    surplus = 0 if total is None else total - inputs - outputs
    variant = "without_total" if total is None else "with_total"
    if reasoning > outputs or (reasoning and surplus in (reasoning, reasoning + cached)):
        yield REASONING_OUTSIDE.hit_as(
            variant, "$.usage", input=inputs, output=outputs, total=total, reasoning=reasoning
        )
    if cached > inputs or (cached and surplus != reasoning and surplus in (cached, reasoning + cached)):
        yield CACHED_OUTSIDE.hit_as(variant, "$.usage", input=inputs, output=outputs, total=total, cached=cached)
    if surplus not in (0, reasoning, cached, reasoning + cached):
        yield TOTAL_MISMATCH.hit_as("total", "$.usage.total_tokens", input=inputs, output=outputs, total=total)
    for holder, details in given.raw.items():
        if (
            holder.endswith("_details")
            and (whole := as_int(given.raw.get(holder.removesuffix("_details")))) is not None
        ):
            for name in _DETAILS.keys() - {"cached_tokens", "reasoning_tokens"}:
                if (part := as_int(as_dict(details).get(name)) or 0) > whole >= 0:
                    yield TOTAL_MISMATCH.hit_as(
                        "detail", f"$.usage.{holder}.{name}", field=name, part=part, whole=whole
                    )


@examines(Scope.ANSWER, Scope.EMBEDDINGS)
def plausibility(reading: Reading) -> Iterator[Hit]:
    if reading.usage is None or reading.error:
        return
    choices = [choice for _, choice in answers(reading)]
    if reading.response and reading.response.status != "completed" and not reading.response.text:
        return
    if reading.anthropic and not reading.anthropic.stop_reason:
        return  # The last counts come with it.
    if reading.anthropic and _comes_from_running_code(reading.anthropic.content):
        return
    if reading.usage.input_tokens == 0:
        yield ZERO.hit_as("input", "$.usage")
    counted = output_tokens(reading)
    if counted == 0 and any(choice.text or choice.tool_calls for choice in choices):
        yield ZERO.hit_as("output", "$.usage")
    # A word takes at least one token in common tokenizers; the margin is for those that join a few.
    elif counted and (words := sum(word_count(generated(reading, choice)) for choice in choices)) > 2 * counted + 4:
        yield IMPLAUSIBLE.hit("$.usage", words=words, tokens=counted)


def _comes_from_running_code(blocks: list[dict[str, Any]]) -> bool:
    """Code that the model wrote in an earlier turn makes these calls, so no tokens were used."""
    callers = [as_dict(block.get("caller")).get("type") for block in blocks]
    return bool(callers) and all(caller not in (None, "direct") for caller in callers)


@examines(Scope.CHAT_STREAM)
def placement(reading: Reading) -> Iterator[Hit]:
    carriers = [(event, chunk) for event, chunk in reading.chunks if as_dict(chunk).get("usage")]
    if not carriers or asks_for_running_usage(reading.request):
        return
    event, chunk = carriers[-1]
    if len(carriers) > 1:
        yield REPEATED.hit("$.usage", carriers[1][0], chunks=len(carriers))
    asked = asks_for_usage(reading.request)
    if chunk.get("choices"):
        yield BESIDE_CHOICES.hit_as("unasked" if reading.request and not asked else "asked", "$.usage", event)
    elif reading.request and not asked:
        yield UNASKED.hit("$.usage", event)
    for deltas in reading.deltas.values():
        for later, choice, delta in deltas:
            if later.number > event.number and (has_payload(delta) or choice.get("finish_reason")):
                yield EARLY.hit("$.usage", event, later_event=later.number)
                return
