"""The probe that keeps a fingerprint of the model and of its token counts. Only another run can judge it."""

from contextlib import suppress
from dataclasses import replace
from zlib import crc32

from wirecheck.experiment.calls import BACKEND_LABELS, Reply
from wirecheck.experiment.declaration import OBSERVES, probe
from wirecheck.experiment.outcome import Concluded, Outcome, accepted, skipped
from wirecheck.experiment.prompts import FILLER, HELLO, assistant, user
from wirecheck.experiment.trial import Trial, together
from wirecheck.probes.audit.counts import TEXTS, counted
from wirecheck.probes.audit.ordinary import is_thorough
from wirecheck.probes.witness.answers import (
    ALTERNATIVES,
    GREEDY_REPEATS,
    QUESTIONS,
    REPEATS,
    SAMPLES,
    Answers,
    answers_in,
)
from wirecheck.probes.witness.conditions import sampled_alone
from wirecheck.probes.witness.sampling import anew, sampled
from wirecheck.wire.prompt import Prompt, Tool

COUNTED = (TEXTS["words"], TEXTS["digits"], f"{TEXTS['scripts']} {TEXTS['code']}")
"""The audit of counts sends the first two anyway."""
_ANSWER_TOKENS = 4
_SEEDS = 2**30
_TO_MEET_BACKENDS = 12
_TOOL = Tool("get_time", "Gives the time of day.", {"type": "object", "properties": {"zone": {"type": "string"}}})
"""No question needs it. Stored runs are compared with it, so it never changes."""


@probe(
    "endpoint.fingerprint",
    "How does the model answer fixed questions, for comparison with another run?",
    impact="`diff` and `--baseline` cannot detect a change of the model or of its token counts.",
    remedy="Save the run with --json, and give it to a later one with --baseline.",
    fix="Generate a new reply for each short request.",
    expected=OBSERVES,
)
async def fingerprint(trial: Trial) -> Outcome:
    """Count the tokens of a short request, alone and with three fixed texts.

    Ask four open questions twice each, the second time in a stream, and save the logprobs of the first token. If those
    are missing, invented or unstable, sample six short answers to each question. With a contract, `--only` or `--deep`,
    also count a request with a tool and one with earlier turns. If there are logprobs, those runs also ask the
    questions with a tool, and at temperature 0 without logprobs.
    """
    if trial.context.primary is not trial.mode.api:
        return skipped("needs_text")
    if not trial.count_spread:
        with suppress(Concluded):
            await together(counted(trial, text) for text in ("", *COUNTED))
    first = await _first_accepted(trial)
    if is_thorough(trial):
        await _count_in_context(trial, first)
    replies = await _answers(trial, first, range(1))
    streamed = await _in_streams(trial, first) if replies[0].first.logprobs else []
    if _are_repeats(replies, streamed):
        replies += streamed
    else:
        replies += await _answers(trial, first, range(1, REPEATS))
    label = trial.backend.label if trial.backend else ""
    if not label and any(len({reply.label(name) for reply in replies} - {""}) > 1 for name in BACKEND_LABELS):
        # The engine notices backends only by the repeats of one prompt, and then runs this probe on each.
        await sampled_alone(trial, _TO_MEET_BACKENDS)
    if (answers := answers_in(replies)).has_steady_logprobs:
        if is_thorough(trial):
            await _while_scored(trial, first.but(tools=(_TOOL,)), 0)
            await _without_logprobs(trial, first, answers)
        return accepted("logprobs_kept", replies[0], questions=len(QUESTIONS), label=label)
    replies += await _answers(trial, first, range(REPEATS, SAMPLES))
    if answers_in(replies).has_samples:
        return accepted("answers_kept", replies[0], questions=len(QUESTIONS), answers=len(replies), label=label)
    if copy := next((reply for reply in replies if reply.copy_of), None):
        return skipped("needs_fresh_reply", copy, cause="endpoint.response_cache", label=label)
    return skipped("too_few_answers", label=label)


async def _first_accepted(trial: Trial) -> Prompt:
    """A seed or a user of this run's own keeps a cache from giving an earlier run's replies, and a seed keeps a
    server's fixed one from making all samples equal."""
    least = (await trial.cheap()).limit or 0
    plain = sampled(trial, ask=QUESTIONS[0], limit=max(_ANSWER_TOKENS, least))
    nonce = trial.context.nonces[0]
    marked = plain.but(seed=crc32(nonce.encode()) % _SEEDS)
    if not trial.mode.expresses(marked):
        marked = plain.but(user=f"user-{nonce}")
    scored = [each.but(logprobs=True, top_logprobs=ALTERNATIVES) for each in (marked, plain)]
    # The logprobs of an answer depend on the thinking that was sampled before it.
    if trial.calibration.thinking or not trial.mode.expresses(scored[0]):
        scored = []
    for prompt in (*scored, marked):
        reply = await _ask(trial, prompt, 0)
        if reply.retryable or not reply.failure:
            return prompt
    await trial.control(plain)
    return plain


async def _count_in_context(trial: Trial, first: Prompt) -> None:
    """A narrow run may have no other such request that the next run repeats."""
    plain = await trial.cheaply(first.but(logprobs=None, top_logprobs=None))
    with_tool = plain.but(messages=(user(COUNTED[0]),), tools=(_TOOL,))
    with_turns = plain.but(messages=(user(COUNTED[0]), assistant(FILLER), user(HELLO)))
    await together(trial.ask(replace(trial.call(each), is_search=True)) for each in (with_tool, with_turns))


async def _answers(trial: Trial, first: Prompt, numbers: range) -> list[Reply]:
    """The repeats of a question follow each other, while the server has it in its cache."""
    opening = await _ask(trial, first, 0)
    has_none = bool(opening.text) and not opening.first.logprobs
    later = first.but(logprobs=None, top_logprobs=None) if has_none else first
    return await together(
        _ask_question(trial, later if position or number else first, position, number)
        for position in range(len(QUESTIONS))
        for number in numbers
    )


async def _in_streams(trial: Trial, first: Prompt) -> list[Reply]:
    """Only where the run has that mode, or has no other probe that could choose one."""
    context, mode = trial.context, trial.mode.streaming
    if mode is trial.mode or mode in context.unusable:
        return []
    if mode not in context.calibrations:
        if len(context.selected) > 1:
            return []
        first = first.but(forms=mode.dialect.usage_forms)
    replies = await _while_scored(trial.in_mode(mode), first, 1)
    # A stream may not name its backend.
    return [reply for reply in replies if not trial.backend or reply.label(trial.backend.label)]


def _are_repeats(whole: list[Reply], streamed: list[Reply]) -> bool:
    """Otherwise only a true repeat can tell a server that varies from one that treats streams in another way."""
    counts = [[reply.usage.input_tokens for reply in each] for each in (whole, streamed)]
    return counts[0] == counts[1] and answers_in([*whole, *streamed]).has_steady_logprobs


async def _while_scored(trial: Trial, prompt: Prompt, number: int) -> list[Reply]:
    """Asks each question, unless the first shows that such a request gets no logprobs."""
    opening = await _ask_question(trial, prompt, 0, number)
    if opening.failure or (opening.text and not opening.first.logprobs):
        return []
    others = (_ask_question(trial, prompt, position, number) for position in range(1, len(QUESTIONS)))
    return [opening, *await together(others)]


async def _without_logprobs(trial: Trial, first: Prompt, scored: Answers) -> None:
    """An unlikely answer is asked for again, since the server may ignore the temperature."""
    if not trial.calibration.takes_temperature:
        return
    greedy = first.but(logprobs=None, top_logprobs=None, temperature=trial.calibration.coldest)

    async def ask(position: int) -> None:
        text = (await _ask_question(trial, greedy, position, 0)).text.strip()
        if text and not scored.is_likeliest(QUESTIONS[position], text):
            await together(_ask_question(trial, greedy, position, number) for number in range(1, GREEDY_REPEATS))

    await together(map(ask, range(len(QUESTIONS))))


async def _ask_question(trial: Trial, like: Prompt, position: int, number: int) -> Reply:
    prompt = like.but(messages=(user(QUESTIONS[position]),))
    if like.seed is None:
        return await _ask(trial, anew(trial, prompt, number), number)
    return await _ask(trial, prompt.but(seed=like.seed + position * SAMPLES + number), number)


async def _ask(trial: Trial, prompt: Prompt, number: int) -> Reply:
    """The application may not use logprobs at all. Their faults are for `params.logprobs` to report."""
    return await trial.ask(replace(trial.call(prompt), is_search=bool(prompt.logprobs)), number)
