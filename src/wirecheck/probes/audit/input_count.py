"""Whether the input count is that of a real tokenizer."""

from wirecheck.experiment.declaration import feature
from wirecheck.experiment.outcome import Concluded, Outcome, altered, honoured
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import ANY_REQUEST
from wirecheck.probes.audit.bill import with_padded_input
from wirecheck.probes.audit.counts import (
    BASE_TEXT,
    COUNTED_TEXTS,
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
from wirecheck.probes.audit.ordinary import counting_alike, found_in, is_thorough, ordinary_reply
from wirecheck.wire.tokenizer import ReferenceTokenizer
from wirecheck.wire.vocabulary import Verdict

_LONG, _VERY_LONG = 1_200, 4_500
"""Words. They lie above the round sizes of 1,024 and 4,096 tokens."""


@feature(
    "usage.input_count",
    "Is the input counted as a tokenizer counts it?",
    ANY_REQUEST,
    impact="You pay for tokens that you did not send, or budgets and the trimming of history rest on a guess.",
    remedy="Count prompts with the model's tokenizer, and compare providers by the cost of the same text.",
    fix="Report the number of tokens that the model read.",
)
async def input_count(trial: Trial) -> Outcome:
    """Add 240 and 1,200 common words to a request; 4,500 for a contract, --only or --deep. Each is one token in any
    real tokenizer. With --tokenizer, other scripts, digits and code must count as it counts them. In a default run, a
    later mode needs only to count an ordinary request as the first does."""
    first = await counting_alike(trial)
    if first and (earlier := await found_in(first, _audit)) and earlier.verdict is Verdict.HONOURED:
        return honoured("input_as_in", await ordinary_reply(trial), mode=first.mode.name)
    return await trial.shared(_audit)


async def _audit(trial: Trial) -> Outcome:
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
    if reference and not short.step:
        return honoured("input_as_reference", long.reply, long.shorter, words=long.words, tokenizer=reference.name)
    return honoured("input_true", long.reply, long.shorter, words=long.words)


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
        try:
            return await scale_at(trial, words, reply, short)
        except Concluded as ended:
            if ended.outcome.reason not in ("control_refused", "needs_counts"):
                raise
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
