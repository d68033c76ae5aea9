"""Whether the output count is that of what the model wrote.

An honest count has a few tokens more than the text, for the end of the turn and the like. So a short reply is
subtracted from a long one. Hidden thinking cannot be audited, except at the limit that cut it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import feature
from wirecheck.experiment.outcome import Outcome, altered, honoured, inconclusive, skipped
from wirecheck.experiment.prompts import FILLER, to_copy
from wirecheck.experiment.trial import Trial, together
from wirecheck.experiment.uses import ANY_REQUEST
from wirecheck.probes.audit.bill import with_extra_output, with_padded_output
from wirecheck.probes.audit.counts import TEXTS, counted, tokens
from wirecheck.probes.audit.hidden_prompt import search
from wirecheck.probes.audit.ordinary import answered, first_mode, found_in, is_thorough, ordinary_reply, scale_of
from wirecheck.probes.audit.replies import (
    LONG_LIMIT,
    LONG_TASK,
    RESPLIT,
    THINKING_ERROR,
    ReplyAudit,
    Witness,
    billed_for_shown,
    hidden_share,
    is_damaged,
)
from wirecheck.probes.witness.steadiness import gives_logprobs
from wirecheck.wire.vocabulary import Verdict

_SHORT_LIMIT = 64
_CUT_AT = 128
_LEAST_FIRST_LOOK, _LEAST_GAP = 30, 60
"""Tokens. With fewer, padding of a tenth is lost in the rounding."""
_MOST_OVERHEAD = 24
_END_OF_TURN = 3
_LEAST_HIDDEN_SHARE = 0.02
_ESTIMATES: dict[str, tuple[Callable[[str], int], tuple[float, ...]]] = {
    "characters": (len, (1 / 4, 1 / 3.5, 1 / 3)),
    "words": (lambda text: len(text.split()), (1, 1.3, 4 / 3, 1.5)),
}


@feature(
    "usage.output_count",
    "Does the output count match the reply?",
    ANY_REQUEST,
    impact="You pay for output tokens that the model did not write, and output tokens cost the most.",
    remedy="Count replies with the model's tokenizer, and compare that with the bill.",
    fix="Report the number of tokens that the model wrote.",
)
async def output_count(trial: Trial) -> Outcome:
    """Send the text of a reply as input, and compare its input count with its output count.

    If they differ, or with a contract, --only or --deep, check a short and a long reply. Compare their counts with the
    input count of the same text (or with --tokenizer), with their logprobs, and with the limit that cut them. Then
    check a longer reply to a request with tools, earlier turns and a system message. All replies of the run that have
    the same text must have the same count.
    """
    found = await trial.shared(_audit)
    if found.verdict is not Verdict.HONOURED:
        return found
    audit = None
    if "overhead" in found.facts and (witness := await _tokenizer(trial)):
        audit = ReplyAudit(trial, witness, found.facts["overhead"])
        if wrong := await _in_other_replies(audit):
            return wrong
    return _with_its_limits(trial, found, audit) if is_thorough(trial) else found


async def _in_other_replies(audit: ReplyAudit) -> Outcome | None:
    if not is_thorough(audit.trial):
        return await audit.in_the_run(with_densest=False)
    if padded := await audit.in_real_traffic():
        return padded
    # Its many ordinary requests show padding that comes now and then.
    await found_in(audit.trial, search)
    return await audit.in_the_run(with_densest=True) or audit.rounded()


def _with_its_limits(trial: Trial, true: Outcome, audit: ReplyAudit | None) -> Outcome:
    """The pass says what was measured, and names what no count can show."""
    facts, measured, not_tested = dict(true.facts), [], ["the output count of tool calls"]
    if audit and audit.true:
        facts["longest"] = max(facts["real"], *audit.true.values())
        measured.append("replies_audited")
        not_tested.append("padding that is rare, or that affects only longer replies")
        not_tested += [f"the output count of a request with {name}" for name in audit.unaudited]
    else:
        not_tested.append("the output count of longer replies, and of requests with tools or earlier turns")
    if audit and audit.overhead > _END_OF_TURN:
        measured.append("each_reply_adds")
        not_tested.append("whether the tokens that each reply adds are markup or padding")
    if (share := hidden_share(trial)) >= _LEAST_HIDDEN_SHARE:
        facts["hidden_share"] = round(share, 2)
        measured.append("thinking_unchecked")
        not_tested.append("the count of hidden thinking")
    return replace(true, facts=facts | {"measured": measured, "not_tested": not_tested})


async def _audit(trial: Trial) -> Outcome:
    reply = await ordinary_reply(trial)
    if not reply.usage.output_tokens:
        return skipped("needs_counts", reply)
    if not is_thorough(trial) and (quick := await _first_look(trial, reply)):
        return quick
    thinks = trial.calibration.thinking
    at_limit = await _by_limit(trial) if thinks else None
    if at_limit and at_limit.verdict is not Verdict.HONOURED:
        return at_limit
    pair = await _short_and_long(trial)
    if damaged := next((each for each in pair if is_damaged(each)), None):
        return inconclusive("output_damaged", damaged)
    if not thinks and (unit := _estimated_from([*pair, reply])):
        return altered("output_estimated", pair[1], reply, pair[0], unit=unit)
    found = None
    if (witness := await _tokenizer(trial)) and all(billed_for_shown(trial, each) is not None for each in pair):
        found = _by_text(trial, witness.name, pair, [await witness.tokens_in(_shown(each)) for each in pair])
    if (found is None or found.verdict is Verdict.HONOURED) and not thinks and await trial.fixture(gives_logprobs):
        scored = await _short_and_long(trial, logprobs=True)
        found = _by_text(trial, "its logprobs", scored, [*map(_scored_tokens, scored)]) or found
    found = found or await _by_limit(trial) or await _by_two_limits(trial, pair[1])
    return found or inconclusive("output_has_no_witness", pair[1])


async def _first_look(trial: Trial, reply: Reply) -> Outcome | None:
    """This can only acquit. It costs one request at most, since calibration has sent the one that is cut."""
    cut = await trial.ask(trial.short_baseline, control=True)
    if trial.calibration.thinking:
        earlier = await found_in(first_mode(trial), _audit)
        is_exact = cut.usage.output_tokens == trial.calibration.short
        if earlier and earlier.verdict is Verdict.HONOURED and is_exact:
            return honoured("output_true_at_limit", cut, limit=trial.calibration.short)
        return None
    if (cut.usage.output_tokens or 0) > trial.calibration.short or not (witness := await _tokenizer(trial)):
        return None
    real, billed = await witness.tokens_in(_shown(reply)), billed_for_shown(trial, reply)
    if real and billed and real >= _LEAST_FIRST_LOOK and -2 <= billed - real <= 1:
        return honoured("output_true", reply, counted=billed, real=round(real), witness=witness.name, overhead=1)
    return None


async def _short_and_long(trial: Trial, logprobs: bool | None = None) -> list[Reply]:
    tasks = ((to_copy(FILLER), _SHORT_LIMIT), (LONG_TASK, LONG_LIMIT))
    return await together(answered(trial, trial.prompt(ask, limit, logprobs=logprobs)) for ask, limit in tasks)


def _shown(reply: Reply) -> str:
    return f"{reply.thought.strip()} {reply.text.strip()}".strip()


def _estimated_from(replies: Sequence[Reply]) -> str:
    if max(len(each.text) for each in replies) < 4 * _LEAST_GAP:
        return ""  # Short texts fit by chance.
    for unit, (measure, rates) in _ESTIMATES.items():
        for rate in rates:
            if all(abs(measure(each.text) * rate - (each.usage.output_tokens or 0)) <= 1 for each in replies):
                return unit
    return ""


async def _tokenizer(trial: Trial) -> Witness | None:
    """The server's own, through its input count without any padding of that; or else the user's."""
    found, reference = await scale_of(trial), trial.context.tokenizer
    if found and found[1].is_tokenizer and not trial.count_spread:
        counting, scale = found
        # Where long prompts get a hidden one, both requests must be long.
        opening = TEXTS["words"] if scale.step else ""

        async def sent_back(text: str) -> float | None:
            added = tokens(await counted(counting, f"{opening} {text}".strip())) - tokens(
                await counted(counting, opening)
            )
            real = added / scale.factor
            return real if len(text.split()) / 2 <= real <= len(text.encode(errors="replace")) else None

        return Witness("the input count of the same text", sent_back)
    if reference is None:
        return None

    async def by_reference(text: str) -> float:
        return reference.count(text)

    return Witness(reference.name, by_reference)


def _scored_tokens(reply: Reply) -> float | None:
    """Entries that do not spell the text may lack some."""
    entries = reply.first.logprobs
    spelled = "".join(str(entry.get("token")) for entry in entries)
    return len(entries) if entries and spelled.strip() == reply.text.strip() else None


def _by_text(trial: Trial, witness: str, pair: Sequence[Reply], reals: Sequence[float | None]) -> Outcome | None:
    """Returns None where the witness cannot tell."""
    short, long = pair
    billed_short, billed = billed_for_shown(trial, short), billed_for_shown(trial, long)
    real_short, real = reals
    if billed_short is None or billed is None or not (real_short and real):
        return None
    facts = {"counted": billed, "real": round(real), "witness": witness}
    least_overhead = max(0, round(min(billed - real, billed_short - real_short)))
    true = honoured("output_true", long, short, overhead=least_overhead, **facts)
    if short.thought or long.thought:
        # What is shown may be a summary. That makes no steady factor, as padding does.
        if abs(billed - real) <= 2 * THINKING_ERROR + RESPLIT * real:
            return true
        is_steady = abs(billed_short - real_short * billed / real) <= THINKING_ERROR
        return _miscounted(billed / real, long, short, facts) if is_steady and real_short >= _LEAST_GAP / 2 else None
    gap, overhead = real - real_short, billed_short - real_short
    if gap < _LEAST_GAP:
        return true if real >= _LEAST_FIRST_LOOK and -2 <= billed - real <= 1 else None
    excess = billed - real - overhead
    allowed = 2 + RESPLIT * gap + (THINKING_ERROR if trial.calibration.thinking else 0)
    if min(overhead, billed - real) > _MOST_OVERHEAD and (trial.calibration.thinking or abs(excess) <= allowed):
        extra = round(overhead)
        return altered("output_has_extra", short, long, extra=extra, overcharge=with_extra_output(extra), **facts)
    if excess < -allowed and billed >= real - 2:
        # The long reply is not counted too low, so the short one is counted too high.
        facts |= {"counted": billed_short, "real": round(real_short)}
        return altered("output_padded_at_times", short, long, **facts)
    return _miscounted(1 + excess / gap, long, short, facts) if abs(excess) > allowed else true


def _miscounted(factor: float, long: Reply, short: Reply, facts: dict[str, object]) -> Outcome:
    if factor < 1:
        return altered("output_too_low", long, short, factor=round(factor, 2), **facts)
    bill = with_padded_output(factor)
    return altered("output_padded", long, short, factor=round(factor, 2), overcharge=bill, **facts)


async def _by_limit(trial: Trial) -> Outcome | None:
    """A reply that the limit cut has that many tokens, if the limit bounds the thinking too."""
    calibration = trial.calibration
    limit = max(_CUT_AT, calibration.short)
    if not calibration.limit_field or (calibration.thinking and not calibration.headroom):
        return None
    reply = await trial.observe(trial.prompt(LONG_TASK, limit, exact_limit=True))
    billed = reply.billed_output
    if not reply.hit_limit or len(_shown(reply).split()) > limit or billed < limit - 2:
        return None
    if billed <= limit + 4:
        return honoured("output_true_at_limit", reply, limit=limit)
    facts = {"counted": billed, "real": limit, "witness": "the limit that cut it"}
    return _miscounted(billed / limit, reply, reply, facts)


async def _by_two_limits(trial: Trial, long: Reply) -> Outcome | None:
    """For a model that writes little. Two cuts are exact, so a few tokens can accuse, though they cannot acquit."""
    limit, least = len(long.text.split()) - 2, await trial.cheap(LONG_TASK)
    if trial.calibration.thinking or not trial.calibration.limit_field or (gap := limit - (least.limit or limit)) < 20:
        return None
    cut, shorter = await trial.observe(least.but(limit=limit)), await trial.control(least)
    excess = cut.billed_output - shorter.billed_output - gap
    if not (cut.hit_limit and shorter.hit_limit) or len(cut.text.split()) > limit or excess < 2:
        return None
    facts = {"counted": cut.billed_output, "real": limit, "witness": "the limit that cut it"}
    return _miscounted(1 + excess / gap, cut, shorter, facts)
