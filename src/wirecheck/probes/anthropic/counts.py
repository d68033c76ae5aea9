"""Usage, the route that counts tokens, and the cache."""

from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import probe
from wirecheck.experiment.outcome import Concluded, Outcome, altered, broken, honoured, ignored, lacking
from wirecheck.experiment.prompts import FILLER, HELLO, NOTE, system, user
from wirecheck.experiment.trial import Trial, prerequisite
from wirecheck.probes.cache.conversation import with_billing_block
from wirecheck.probes.cache.rounds import working_cache
from wirecheck.probes.cache.search import LARGE_CHANGE, find_cache
from wirecheck.probes.tools.kit import WEATHER
from wirecheck.probes.witness.counting import SLACK, counted_plainly, counts_are_real, counts_both_ways
from wirecheck.rules.anthropic_message import START_COUNT
from wirecheck.wire.jsontext import as_int
from wirecheck.wire.modes import ANTHROPIC_STREAM

_TRIES = 2
_MAY_BE_OFF_BY = 0.05


@prerequisite("anthropic.usage")
async def _counted(trial: Trial) -> Reply:
    reply = await trial.observe(trial.baseline)
    if not (reply.usage.input_tokens and reply.usage.output_tokens):
        raise Concluded(ignored("no_usage", reply))
    trial.needs_steady_prompt()
    if not await counts_are_real(trial):
        raise Concluded(broken("count_invented", *[await counted_plainly(trial, text) for text in (NOTE, FILLER)]))
    return reply


@probe(
    "anthropic.usage",
    "Are the token counts real, both in a message and in the first event of a stream?",
    ("message", "stream"),
    impact="Cost tracking uses wrong numbers. An agent shows no context usage, or compacts its history too late.",
    remedy="In a stream, take the counts from message_delta.",
    fix="Count with the model's tokenizer, and give the input count in `message_start`.",
    rules=(START_COUNT.id,),
)
async def usage(trial: Trial) -> Outcome:
    """Check that a longer prompt gets a higher count, and that a stream starts and ends with the same count."""
    if trial.part == "message":
        reply = await trial.shared(_counted.fixture)
        return honoured("counts_given", reply, input=reply.usage.input_tokens, output=reply.usage.output_tokens)
    whole, reply = await trial.needs(_counted), await trial.in_mode(ANTHROPIC_STREAM).observe(trial.baseline)
    if found := next((each for each in reply.findings if each.id == START_COUNT.id), None):
        return altered("breaks_rule", reply, whole, rule=found.id, finding=found.summary)
    return await counts_both_ways(trial, reply, whole)


@probe(
    "anthropic.count_tokens",
    "Does count_tokens give the count of the real request?",
    impact="An agent that measures its context with this route compacts its history too late. Claude Code works "
    "without the route.",
    remedy="Use the usage of the latest reply.",
    fix="Count the prompt that the same request would give the model.",
)
async def count_tokens(trial: Trial) -> Outcome:
    """Count a request with a system prompt and a tool, then send it. The two may differ by 5%."""
    prompt = await trial.cheap([system(NOTE), user(HELLO)], tools=(WEATHER,))
    if (await trial.ask(prompt, control=True)).failure:
        prompt = prompt.but(tools=())
    real = await trial.control(prompt)
    counting = trial.call(prompt).minus("max_tokens", "temperature", "stream")
    counting = replace(counting, path=f"{counting.path}/count_tokens")
    if (reply := await trial.ask(counting)).status in (404, 405, 501):
        return ignored("no_counting_route", reply, status=reply.status)
    reply = await trial.treat(counting, control=prompt)
    if (counted := as_int(reply.body.get("input_tokens"))) is None:
        return broken("no_usage", reply)
    await trial.needs(_counted)
    used = real.usage.input_tokens or 0
    judge = honoured if abs(counted - used) <= max(SLACK, _MAY_BE_OFF_BY * used) else altered
    return judge("counted_beforehand", reply, real, counted=counted, used=used)


@probe(
    "anthropic.cache",
    "Is a prefix with cache_control reported as cached, and counted once?",
    ("read", "sum", "billing_block"),
    impact="An agent pays and waits for its whole history in each turn, or its context appears twice as full as it is.",
    remedy="Budget without the cache discount. If possible, configure the client to leave out its billing block.",
    fix="Report a cached prefix in `cache_read_input_tokens`, and leave it out of `input_tokens`.",
    perishable=True,
)
async def cache(trial: Trial) -> Outcome:
    """Send a new prefix of over 1,024 tokens with cache_control, then send it again.

    If nothing is read from the cache, try a prefix of over 4,096 tokens. A cache hit must not change the sum of the
    three input counts. Then put a changing billing block before the prefix, as Claude Code does.
    """
    await trial.needs(_counted)
    found = await trial.shared(find_cache)
    cold, warm, read = found.cold, found.warm, found.warm.usage.cached_tokens
    if trial.part == "read":
        if found.is_cached_when_cold:
            return altered("cached_when_cold", cold, warm, cached_at_first=cold.usage.cached_tokens)
        if read is None:
            return ignored("cache_unreported", warm)
        return (honoured if found.is_hit else ignored)("cached_on_repeat", warm, cold, cached_tokens=read)
    if not found.is_hit:
        raise lacking("anthropic.cache.read")
    if trial.part == "sum":
        before, after = cold.usage.input_tokens or 0, warm.usage.input_tokens or 0
        if abs(after - before) >= LARGE_CHANGE:
            return altered("count_changes_when_cached", warm, cold, cold=before, warm=after)
        return honoured("cached_inside", warm, cold, input=after)
    source = found.source
    if not (reply := source.behind_billing_block):
        # Any other miss would be blamed on the block.
        await trial.needs(working_cache)
        plain = trial.call(cold.prompt)
        for number in range(_TRIES):
            reply = await trial.treat(
                with_billing_block(plain, f"{trial.unseen}{number}"), control=plain, exclusive=True
            )
            if source.is_hit(reply):
                break
    assert reply
    judge = honoured if source.is_hit(reply) else ignored
    return judge("cached_behind_billing_block", reply, cold, cached_tokens=reply.usage.cached_tokens or 0, usual=read)
