"""Probes of token counts."""

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.context import Thinking
from wirecheck.experiment.declaration import Tier, probe
from wirecheck.experiment.outcome import Concluded, Outcome, altered, broken, honoured, ignored, lacking, skipped
from wirecheck.experiment.trial import Trial, prerequisite
from wirecheck.probes.cache.search import LARGE_CHANGE, find_cache
from wirecheck.probes.stream.content import WITH_USAGE
from wirecheck.probes.witness.counting import (
    counts_are_real,
    counts_both_ways,
    invented_count,
)
from wirecheck.probes.witness.sampling import sampled
from wirecheck.probes.witness.streaming import a_stream
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.modes import CHAT_STREAM
from wirecheck.wire.usage import reported_usage


@prerequisite("usage.totals")
async def _counted(trial: Trial) -> Reply:
    reply = await trial.observe(trial.baseline)
    if not reply.usage.raw:
        raise Concluded(ignored("no_usage", reply, cause="usage.totals"))
    return reply


@probe(
    "usage.totals",
    "Are the token counts real, and do they add up?",
    impact="Cost tracking, quotas and history trimming use wrong numbers.",
    remedy="Count tokens yourself with the model's tokenizer.",
    fix="Count with the model's tokenizer, and make the total the sum of input and output.",
    rules=("usage.missing", "usage.total_mismatch", "usage.output_too_low"),
    tier=Tier.QUICK,
)
async def totals(trial: Trial) -> Outcome:
    """Check the sum, that a longer prompt gets a higher count, and that the output count fits the text."""
    reply = await trial.shared(_counted.fixture)
    given = reported_usage(reply.usage.raw)
    inputs, outputs, total = given.input_tokens, given.output_tokens, given.total_tokens
    if not (inputs or outputs):
        return ignored("no_usage", reply)
    if trial.calibration.thinking is Thinking.IN_TOTAL:
        return altered("thinking_in_total", reply, left_over=reply.thinking_tokens)
    if inputs is None or outputs is None or inputs + outputs != total:
        explained = None in (inputs, outputs, total) or total == (reply.usage.input_tokens or 0) + (
            reply.usage.output_tokens or 0
        )
        return (altered if explained else broken)(
            "counts_do_not_add_up", reply, input=inputs, output=outputs, total=total
        )
    if invented := await invented_count(trial, reply):
        return invented
    written, words = (reply.usage.output_tokens or 0) - (given.reasoning_tokens or 0), len(reply.text.split())
    too_many = written > len(reply.first.text.encode(errors="replace")) + 4 or (
        reply.hit_limit and words <= trial.calibration.short < written - 2
    )
    if written < words - 1 or (too_many and not trial.calibration.thinking):
        return broken("output_miscounted", reply, output=outputs, words=words)
    return honoured("counts_add_up", reply, input=inputs, output=outputs, total=total)


@probe(
    "usage.details",
    "Does usage say how many tokens were cached, and how many were reasoning?",
    impact="Code that reads usage.prompt_tokens_details.cached_tokens fails on None, and cache discounts are not "
    "visible.",
    remedy="Read the details with wirecheck's normalize_usage, which distinguishes an unknown count from 0.",
    fix="Send `cached_tokens` and `reasoning_tokens`, also where they are 0.",
)
async def details(trial: Trial) -> Outcome:
    """Look for cached_tokens and reasoning_tokens in their two objects."""
    reply = await trial.shared(_counted.fixture)
    usage, wanted = (
        reply.usage,
        {"prompt_tokens_details": "cached_tokens", "completion_tokens_details": "reasoning_tokens"},
    )
    absent = [f"{holder}.{name}" for holder, name in wanted.items() if as_dict(usage.raw.get(holder)).get(name) is None]
    if not absent:
        return honoured("details_present", reply, state="present")
    if usage.cached_tokens is not None or usage.reasoning_tokens is not None:
        return altered("details_lacking", reply, fields=absent, state="partial")
    return ignored("details_lacking", reply, fields=absent, state="empty" if wanted.keys() & usage.raw else "absent")


@probe(
    "usage.stream_parity",
    "Does a stream count the same tokens as an unstreamed reply?",
    impact="The same call is billed or tracked differently when it is streamed.",
    remedy="Count streamed calls yourself.",
    fix="Count a stream's tokens as those of an unstreamed reply.",
    runs_on=CHAT_STREAM,
    needs=(a_stream,),
)
async def stream_parity(trial: Trial) -> Outcome:
    """Send one greedy request both ways, and compare the counts."""
    trial.in_mode(trial.mode.unstreamed).needs_steady_prompt()
    body, streamed = await trial.needs(_counted), await trial.ask(trial.call(trial.baseline).plus(**WITH_USAGE))
    if streamed.failure or not streamed.usage.raw:
        raise lacking("stream.include_usage")
    return await counts_both_ways(trial, streamed, body)


@probe(
    "usage.choices",
    "With several choices, is the prompt counted once, and the output of every choice?",
    impact="The cost of voting and best-of-n requests is tracked or billed wrongly.",
    remedy="Count such requests yourself, or send one request for each choice.",
    fix="Count the prompt once, and the output of every choice.",
    needs=(_counted,),
)
async def choices(trial: Trial) -> Outcome:
    """Compare the counts for several choices with those for one, and with the words written."""
    reply = await trial.ask(sampled(trial).but(n=3))
    reply = await trial.ask(sampled(trial).but(n=2)) if reply.failure else reply
    if reply.failure or len(reply.answer.candidates) < 2:
        raise lacking("params.n")
    if not await counts_are_real(trial):
        return skipped("needs_counts")
    single = await trial.control(sampled(trial))
    inputs, outputs, once = reply.usage.input_tokens or 0, reply.usage.output_tokens or 0, single.usage.input_tokens
    if once and inputs >= 2 * once:
        return altered("prompt_counted_per_choice", reply, single, input=inputs, once=once)
    words = sum(len(choice.text.split()) for choice in reply.answer.candidates)
    if outputs < words - 3 and (single.usage.output_tokens or 0) >= len(single.text.split()) - 1:
        return altered("output_miscounted", reply, single, output=outputs, words=words)
    return honoured("choices_counted", reply, single, input=inputs, output=outputs)


@probe(
    "usage.cached_tokens",
    "Is a repeated prefix reported as cached?",
    impact="Cache discounts cannot be seen or checked, and cost estimates that assume them are too low.",
    remedy="Budget without the cache discount.",
    fix="Report in `cached_tokens` what was read from the cache.",
    perishable=True,
)
async def cached_tokens(trial: Trial) -> Outcome:
    """Send a new prefix of over 1,024 tokens, then again with more after it.

    If nothing is cached, try the same request, and a system prompt of over 4,096 tokens with Anthropic's cache_control.
    Record cache writes.
    """
    await trial.needs(_counted)
    found = await trial.shared(find_cache)
    cold, warm, read = found.cold, found.warm, found.warm.usage.cached_tokens
    facts = {"cached_tokens": read, "cache_write_tokens": cold.usage.cache_write_tokens}
    if found.is_cached_when_cold:
        return altered("cached_when_cold", cold, warm, cached_at_first=cold.usage.cached_tokens, **facts)
    if not found.is_hit:
        return ignored("cache_unreported" if read is None else "cached_on_repeat", warm, cold, **facts)
    if as_dict(warm.usage.raw.get("prompt_tokens_details")).get("cached_tokens") != read:
        return altered("details_lacking", warm, fields=["prompt_tokens_details.cached_tokens"], **facts)
    if found.conversation.layout.marked:
        return altered("cached_only_if_marked", warm, cold, **facts)
    return honoured("cached_on_repeat", warm, cold, **facts)


@probe(
    "usage.reasoning_tokens",
    "Is the model's thinking counted as reasoning tokens?",
    impact="The cost of thinking cannot be separated from the cost of the answer.",
    remedy="Estimate it as the output count minus the tokens of the visible text.",
    fix="Report the thinking in `reasoning_tokens`.",
    rules=("usage.reasoning_uncounted",),
)
async def reasoning_tokens(trial: Trial) -> Outcome:
    """If the model thinks before it answers, look for a count of reasoning tokens."""
    reply = await trial.needs(_counted)
    if not (trial.calibration.thinking or reply.usage.reasoning_tokens):
        return skipped("needs_reasoning")
    if not reply.usage.reasoning_tokens:
        return ignored("thinking_uncounted", reply)
    if not as_dict(reply.usage.raw.get("completion_tokens_details")).get("reasoning_tokens"):
        return altered("details_lacking", reply, fields=["completion_tokens_details.reasoning_tokens"])
    return honoured("thinking_counted", reply, tokens=reply.usage.reasoning_tokens)


@probe(
    "usage.inclusion",
    "Are cached and reasoning tokens included in the totals?",
    ("cached", "reasoning"),
    impact="A price formula written for OpenAI counts those tokens twice, or not at all.",
    remedy="Pass usage through wirecheck's normalize_usage.",
    fix="Include cached tokens in the input count, and reasoning tokens in the output count.",
    rules=("usage.cached_outside", "usage.reasoning_outside"),
)
async def inclusion(trial: Trial) -> Outcome:
    """The prompt count must not shrink when the cache is warm, and the output count must cover the reasoning."""
    if trial.part == "reasoning":
        return _reasoning_inside(await trial.needs(_counted))
    await trial.needs(_counted)
    found = await trial.shared(find_cache)
    cold, warm, growth = found.cold, found.warm, found.growth
    counted = reported_usage(warm.usage.raw).input_tokens or 0
    if growth > -LARGE_CHANGE and not found.is_hit:
        raise lacking("usage.cached_tokens")
    if abs(growth) >= LARGE_CHANGE:
        return altered("count_changes_when_cached", warm, cold, cold=counted - growth, warm=counted)
    if (warm.usage.cached_tokens or 0) > counted:
        return altered("cached_outside", warm, cached_tokens=warm.usage.cached_tokens, input=counted)
    return honoured("cached_inside", warm, cold, input=counted)


def _reasoning_inside(reply: Reply) -> Outcome:
    given, words = reported_usage(reply.usage.raw), len(reply.text.split())
    if not given.reasoning_tokens:
        return skipped("needs_reasoning")
    outputs = given.output_tokens or 0
    outside = reply.usage.output_tokens != outputs or outputs < given.reasoning_tokens + words - 1
    return (altered if outside else honoured)(
        "reasoning_in_output", reply, output=outputs, reasoning=given.reasoning_tokens, words=words
    )
