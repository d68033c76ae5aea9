"""The probe that keeps a fingerprint of the model and of its token counts. Only another run can judge it."""

from contextlib import suppress
from dataclasses import replace
from zlib import crc32

from wirecheck.experiment.calls import BACKEND_LABELS, Reply
from wirecheck.experiment.declaration import OBSERVES, probe
from wirecheck.experiment.outcome import Concluded, Outcome, accepted, skipped
from wirecheck.experiment.prompts import user
from wirecheck.experiment.trial import Trial, together
from wirecheck.probes.audit.counts import TEXTS, counted
from wirecheck.probes.witness.answers import ALTERNATIVES, QUESTIONS, REPEATS, SAMPLES, answers_in
from wirecheck.probes.witness.conditions import sampled_alone
from wirecheck.probes.witness.sampling import anew, sampled
from wirecheck.wire.prompt import Prompt

COUNTED = (TEXTS["words"], TEXTS["digits"], f"{TEXTS['scripts']} {TEXTS['code']}")
"""The audit of counts sends the first two anyway."""
_ANSWER_TOKENS = 4
_SEEDS = 2**30
_TO_MEET_BACKENDS = 12


@probe(
    "endpoint.fingerprint",
    "What does the model answer to fixed questions, for another run to compare?",
    impact="Without it, `diff` and `--baseline` cannot notice another model, or other token counts.",
    remedy="Save the run with --json, and give it to a later one with --baseline.",
    fix="Answer each short request anew.",
    expected=OBSERVES,
)
async def fingerprint(trial: Trial) -> Outcome:
    """Count a short request alone, and with three fixed texts. Ask four open questions twice each, for the logprobs of
    the first token. Where those are missing, made up or unsteady, sample six short answers to each."""
    if trial.context.primary is not trial.mode.api:
        return skipped("needs_text")
    if not trial.count_spread:
        with suppress(Concluded):
            await together(counted(trial, text) for text in ("", *COUNTED))
    first = await _first_accepted(trial)
    replies = await _answers(trial, first, range(REPEATS))
    label = trial.backend.label if trial.backend else ""
    if not label and any(len({reply.label(name) for reply in replies} - {""}) > 1 for name in BACKEND_LABELS):
        # The engine notices backends only by the repeats of one prompt, and then runs this probe on each.
        await sampled_alone(trial, _TO_MEET_BACKENDS)
    if answers_in(replies).has_steady_logprobs:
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


async def _answers(trial: Trial, first: Prompt, numbers: range) -> list[Reply]:
    """The repeats of a question follow each other, while the server has it in its cache."""
    opening = await _ask(trial, first, 0)
    has_none = bool(opening.text) and not opening.first.logprobs
    later = first.but(logprobs=None, top_logprobs=None) if has_none else first
    asked = []
    for position, question in enumerate(QUESTIONS):
        for number in numbers:
            prompt = (later if position or number else first).but(messages=(user(question),))
            if first.seed is None:
                prompt = anew(trial, prompt, number)
            else:
                prompt = prompt.but(seed=first.seed + position * SAMPLES + number)
            asked.append(_ask(trial, prompt, number))
    return await together(asked)


async def _ask(trial: Trial, prompt: Prompt, number: int) -> Reply:
    """The application may not use logprobs at all. Their faults are for `params.logprobs` to report."""
    return await trial.ask(replace(trial.call(prompt), is_search=bool(prompt.logprobs)), number)
