"""Whether a temperature above 1 is clamped, which takes other witnesses than the rest of sampling."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from math import exp, sqrt
from statistics import fmean, pvariance
from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import ARRIVES, Confirmation, feature, outcome_of
from wirecheck.experiment.outcome import Outcome, altered, honoured, ignored, inconclusive
from wirecheck.experiment.prompts import OPEN_ENDED, STORY
from wirecheck.experiment.trial import Trial, together
from wirecheck.experiment.uses import special_value
from wirecheck.probes.params.sampling import SEEDED, seed, temperature
from wirecheck.probes.witness.sampling import free_replies, sampled, texts
from wirecheck.probes.witness.steadiness import contrast, gives_logprobs, scores
from wirecheck.probes.witness.thinking import thinks_at_length
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.vocabulary import Verdict

_STEPS_WITH_LOGPROBS, _STEPS_WITHOUT = (1, 2, 4, 8), (60, 150, 300, 500)
_SCORED_TOKENS, _FIRST_WORD_TOKENS = 80, 3
_SHORT_STORY = "Write a story of 120 words about a fox."
_STANDARD_ERRORS = 3.1
"""A one-sided chance of 0.1% at each look."""


class _Concentration(NamedTuple):
    """How likely the sampled text is to come again, which falls as the temperature rises."""

    mean: float
    error: float
    example: Reply


_Measure = Callable[[Trial, float, int], Awaitable[_Concentration]]


@feature(
    "params.temperature_high",
    "Is a temperature above 1 applied without clamping?",
    special_value("a temperature above 1", "temperature", 2, 1, lambda value: 1 < value <= 2),
    Confirmation.ANSWER,
    impact="A temperature between 1 and 2 gives less variety than was asked for.",
    remedy="Keep to the range 0 to 1, and get more variety from the prompt.",
    fix="Apply a temperature up to 2 without clamping it, or refuse it with 400.",
)
async def temperature_high(trial: Trial) -> Outcome:
    """With the same seed, a clamped temperature of 2 gives exactly the text that 1 gives.

    Without seeds, the sampled tokens must have lower logprobs at 2 than at 1. Without seeds or logprobs, --deep
    compares how much many short replies vary.
    """
    if not trial.calibration.takes_temperature:
        return inconclusive(
            "only_high_temperature",
            await trial.treat(trial.use.add(trial.short_baseline), control=trial.short_baseline),
        )
    if trial.calibration.headroom or trial.count_spread:
        await trial.treat(trial.unanswered(sampled(trial, 2)))
        trial.needs_steady_prompt()
    seeded = SEEDED.add(sampled(trial))
    seeds_work = trial.mode.expresses(seeded) and (await outcome_of(seed, trial)).verdict in ARRIVES
    if seeds_work and (outcome := await _same_seed_at_both(trial)):
        return outcome
    if await trial.fixture(gives_logprobs) and (outcome := await _spread(trial, _likelihood, _STEPS_WITH_LOGPROBS)):
        return outcome
    hottest = await trial.treat(sampled(trial, 2))
    if (await outcome_of(temperature, trial)).verdict is Verdict.IGNORED and not await _only_zero_is_lost(trial):
        return ignored("like", hottest, cause=temperature.id, other=temperature.id)
    outcome = await _spread(trial, _collisions, _STEPS_WITHOUT) if trial.context.deep else None
    return outcome or inconclusive("clamp_unseen", hottest)


async def _only_zero_is_lost(trial: Trial) -> bool:
    """A server that takes 0 for "not set" still narrows at a temperature just above it."""
    cold, free = texts(await free_replies(trial, 4, 0.01)), texts(await free_replies(trial, 4))
    return len(set(cold)) <= 2 < len(set(free))


async def _same_seed_at_both(trial: Trial) -> Outcome | None:
    prompts = [SEEDED.add(each) for each in (sampled(trial), *(sampled(trial, 1, ask, 24) for ask in OPEN_ENDED))]
    matched = []
    for prompt in prompts:
        found = await contrast(trial, trial.use.add(prompt), prompt)
        if found.match:
            matched.append(found.match)
        elif found.steady:
            return honoured("hotter_differs", *found.pair)
    if len(matched) < len(prompts) - 1:
        return None
    colder = await together(
        contrast(trial, at_one.prompt.but(temperature=0.1), at_one.prompt) for _, at_one in matched[-2:]
    )
    if all(found.match for found in colder):
        return ignored("temperature_changes_nothing", *matched[0], cause=temperature.id)
    return altered("clamped_by_seed", *matched[0], prompts=len(matched))


async def _spread(trial: Trial, measure: _Measure, steps: Sequence[int]) -> Outcome | None:
    for count in steps:
        one, two = await together(measure(trial, heat, count) for heat in (1, 2))
        drop, error = one.mean - two.mean, sqrt(one.error**2 + two.error**2)
        if drop > _STANDARD_ERRORS * error:
            found = honoured("hotter_spreads", two.example, one.example, at_one=one.mean, at_two=two.mean)
            return replace(found, repeatable=False)
        if count == steps[0]:
            continue
        # Halving shows what a factor of two does to this model: without that, no difference would prove nothing.
        half = await measure(trial, 0.5, count)
        halving_shows = half.mean - one.mean > _STANDARD_ERRORS * sqrt(one.error**2 + half.error**2)
        if halving_shows and drop < 2.5 * error and drop + 2.5 * error < one.mean * (1 - one.mean / half.mean):
            return altered("clamped", two.example, one.example, at_half=half.mean, at_one=one.mean, at_two=two.mean)
    return None


async def _sample(trial: Trial, prompt: Prompt, count: int) -> list[Reply]:
    ask = trial.treat if trial.use.is_in(prompt) else trial.control
    return await together(ask(prompt, sample) for sample in range(count))


async def _likelihood(trial: Trial, heat: float, count: int) -> _Concentration:
    # Each reply costs its thinking, so few long ones are cheaper than many short ones.
    ask = _SHORT_STORY if thinks_at_length(trial) else STORY
    replies = await _sample(trial, sampled(trial, heat, ask, _SCORED_TOKENS).but(logprobs=True), count)
    chances = [exp(min(0.0, score)) for reply in replies for score in scores(reply)] or [1.0]
    # A few tokens say little, whatever their own variance.
    return _Concentration(fmean(chances), sqrt(pvariance(chances) / len(chances) + len(chances) ** -2), replies[0])


async def _collisions(trial: Trial, heat: float, count: int) -> _Concentration:
    """How often two replies have the same first word."""
    limit = max(_FIRST_WORD_TOKENS, (await trial.cheap()).limit or 0)
    replies = await _sample(trial, sampled(trial, heat, limit=limit), count)
    words = [next((word for word in reply.text.split() if word[0].isalpha()), reply.text) for reply in replies]
    shares = [(words.count(word) - 1) / (count - 1) for word in words]
    return _Concentration(fmean(shares), sqrt(4 * pvariance(shares) / count + 2 * fmean(shares) / count**2), replies[0])
