"""Whether the input count is that of a real tokenizer."""

from dataclasses import replace
from math import gcd

from wirecheck.experiment.declaration import feature
from wirecheck.experiment.outcome import Outcome, altered, honoured
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import ANY_REQUEST
from wirecheck.probes.audit.bill import with_extra_input, with_padded_input
from wirecheck.probes.audit.counts import (
    BASE_TEXT,
    COUNTED_TEXTS,
    TEXTS,
    WORDS,
    Scale,
    common_words,
    counted,
    counted_texts,
    prompt_with,
    scale_at,
    short_scale,
    slack,
    tokens,
)
from wirecheck.probes.audit.ordinary import counting_alike, found_in, is_thorough, ordinary_reply, replies_so_far
from wirecheck.probes.audit.overheads import turn_cost, unless_refused
from wirecheck.probes.audit.surroundings import EACH_ALONE, Surroundings
from wirecheck.wire.tokenizer import ReferenceTokenizer
from wirecheck.wire.vocabulary import Verdict

_LONG, _VERY_LONG = 1_200, 4_500
"""Words. They lie above the round sizes of 1,024 and 4,096 tokens."""
_MOST_A_TURN = 16
"""Tokens. Real templates spend up to about 10 on a turn."""
_TURNS_OF_A_BILL = 10
_LEAST_STEP = 4


@feature(
    "usage.input_count",
    "Is the input counted as a tokenizer counts it?",
    ANY_REQUEST,
    impact="You pay for tokens that you did not send, or your budgets and history trimming use an estimate.",
    remedy="Count prompts with the model's tokenizer, and compare providers by the cost of the same text.",
    fix="Report the number of tokens that the model read.",
)
async def input_count(trial: Trial) -> Outcome:
    """Add 240 and then 1,200 common words to a request.

    Each word is one token in any real tokenizer. With a contract, --only or --deep, also add 4,500 words, add words to
    requests with tools, earlier turns and a system message, and measure the cost of a turn. With --tokenizer, the
    counts of other scripts, digits and code must match that tokenizer. In a default run, a later mode only has to count
    an ordinary request as the first mode does.
    """
    first = await counting_alike(trial)
    if first and (earlier := await found_in(first, _audit)) and earlier.verdict is Verdict.HONOURED:
        return honoured("input_as_in", await ordinary_reply(trial), mode=first.mode.name)
    return await trial.shared(_audit)


async def _audit(trial: Trial) -> Outcome:
    if rounded := await _rounded(trial):
        return rounded
    short = await trial.shared(short_scale)
    if wrong := _wrong_with(short, "input_padded"):
        return wrong
    reference = trial.context.tokenizer
    # A hidden prompt that some of the texts bring on would look like another tokenizer.
    if reference and not short.step and (wrong := await _differs_from(trial, reference)):
        return wrong
    long = await trial.shared(long_scale)
    if wrong := _wrong_with(long, "long_input_padded"):
        return wrong
    true = honoured("input_true", long.reply, long.shorter, words=long.words)
    if reference and not short.step:
        true = honoured("input_as_reference", long.reply, long.shorter, words=long.words, tokenizer=reference.name)
    return await _in_real_traffic(trial, short, true) if is_thorough(trial) else true


async def _rounded(trial: Trial) -> Outcome | None:
    """Counts with a common divisor are rounded if single words do not move them. A whole factor has one too."""
    base, longer = await counted(trial, ""), await counted(trial, TEXTS["words"])
    if tokens(longer) <= tokens(base) or gcd(*map(tokens, replies_so_far(trial))) < _LEAST_STEP:
        return None
    replies = [base, *[await counted(trial, common_words(words)) for words in (1, 2, 3)]]
    step = gcd(*map(tokens, replies_so_far(trial)))
    if step < _LEAST_STEP or len(set(map(tokens, replies))) > 2:
        return None
    return altered("input_rounded", replies[-1], base, step=step, overcharge=with_extra_input(step / 2))


async def _in_real_traffic(trial: Trial, short: Scale, true: Outcome) -> Outcome:
    """Only a count that is too high accuses. One that is too low may be of a request that did not arrive whole."""
    not_tested = []
    for surroundings in EACH_ALONE:
        scale = None if trial.count_spread else await unless_refused(_scale_in(trial, surroundings, short))
        if scale and scale.is_tokenizer and scale.factor > 1:
            facts = {"factor": round(scale.factor, 2), "overcharge": with_padded_input(scale.factor)}
            return altered("input_padded_with", scale.reply, scale.shorter, trigger=surroundings.name, **facts)
        if scale and scale.estimated_from:
            facts = {"unit": scale.estimated_from, "trigger": surroundings.name}
            return altered("input_estimated_with", scale.reply, scale.shorter, **facts)
        if not (scale and scale.is_tokenizer and scale.factor == 1):
            not_tested.append(f"the input count of a request with {surroundings.name}")
    if not (turn := await trial.shared(turn_cost)):
        return replace(true, facts=true.facts | {"measured": [], "not_tested": [*not_tested, "the cost of a turn"]})
    if turn.each > _MOST_A_TURN:
        bill = with_extra_input(_TURNS_OF_A_BILL * (turn.each - _MOST_A_TURN))
        return altered("turns_padded", turn.many, turn.few, turn=turn.each, overcharge=bill)
    return replace(true, facts=true.facts | {"measured": ["turn_adds"], "turn": turn.each, "not_tested": not_tested})


async def _scale_in(trial: Trial, surroundings: Surroundings, short: Scale) -> Scale:
    base, reply = [await counted(trial, text, surroundings) for text in ("", TEXTS["words"])]
    return await scale_at(trial, WORDS, reply, replace(short, reply=base, words=0), surroundings)


async def long_scale(trial: Trial) -> Scale:
    """The scale at the largest size that the server takes whole. Other probes report a prompt that is cut."""
    short = await trial.shared(short_scale)
    for words in (_VERY_LONG, _LONG) if is_thorough(trial) else (_LONG,):
        reply = await trial.ask(await prompt_with(trial, common_words(words)))
        if reply.failure and not reply.throttled:
            continue
        reply = await counted(trial, common_words(words))
        added = words - short.words
        if tokens(reply) - tokens(short.reply) - short.per_word * added < -slack(trial, added):
            continue
        if scale := await unless_refused(scale_at(trial, words, reply, short)):
            return scale
    return short


def _wrong_with(scale: Scale, padded: str) -> Outcome | None:
    shown, factor = (scale.reply, scale.shorter), round(scale.factor, 2)
    if scale.estimated_from:
        return altered("input_estimated", *shown, unit=scale.estimated_from)
    if not scale.is_additive:
        return altered("input_not_additive", *shown, long_word=round(scale.per_word, 2), short_word=factor)
    if scale.factor > 1:
        bill = with_padded_input(scale.factor, scale.words)
        return altered(padded, *shown, factor=factor, words=scale.words, overcharge=bill)
    return altered("input_too_low", *shown, factor=factor) if scale.factor < 1 else None


async def _differs_from(trial: Trial, reference: ReferenceTokenizer) -> Outcome | None:
    base, replies = await counted_texts(trial)
    theirs = {name: tokens(reply) - tokens(base) for name, reply in replies.items()}
    ours = {name: reference.count(text) - reference.count(BASE_TEXT) for name, text in COUNTED_TEXTS.items()}
    worst = max(ours, key=lambda name: abs(theirs[name] - ours[name]))
    if abs(theirs[worst] - ours[worst]) <= slack(trial, 0):
        return None
    factor = round(sum(theirs.values()) / max(1, sum(ours.values())), 2)
    facts = {"tokenizer": reference.name, "text": worst, "counted": theirs[worst], "reference": ours[worst]}
    return altered("input_not_as_reference", replies[worst], base, **facts, factor=factor)
