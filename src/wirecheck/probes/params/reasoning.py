"""Features of models that think."""

from statistics import fmean

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import HONOURED, OBSERVES, feature
from wirecheck.experiment.outcome import Outcome, honoured, ignored, inconclusive
from wirecheck.experiment.trial import Trial, together
from wirecheck.experiment.uses import setting
from wirecheck.probes.witness.chance import SIGNIFICANT, chance_of_greater

_PUZZLE = "How many primes lie between 100 and 130? Answer with the number."
_STEPS = (2, 6)


@feature(
    "params.reasoning_effort",
    "Does the reasoning effort change how long the model thinks?",
    setting("a reasoning effort", effort="high"),
    impact="The application pays for thinking that it asked to skip, or does not get the thinking that it asked for.",
    remedy="Use the server's own switch for thinking, through extra_body.",
    expected=OBSERVES,
    livable=HONOURED,
)
async def reasoning_effort(trial: Trial) -> Outcome:
    """Compare the thinking spent on one puzzle at low and high effort. A plain model at OpenAI refuses it."""
    await trial.treat(trial.use.add(trial.baseline))
    high = trial.use.add(trial.prompt(_PUZZLE))
    first = await trial.treat(high)
    if not _thinking(first):
        return inconclusive("thinking_hidden", first) if trial.calibration.headroom else ignored("no_thinking", first)
    for count in _STEPS:
        low_replies = await together(trial.treat(high.but(effort="low"), sample) for sample in range(count))
        lows = [*map(_thinking, low_replies)]
        highs = [*map(_thinking, await together(trial.treat(high, sample) for sample in range(count)))]
        low_mean, high_mean = round(fmean(lows)), round(fmean(highs))
        steady = len(set(lows)) == len(set(highs)) == 1
        if steady and lows == highs:
            return ignored("thinking_by_effort", first, low_replies[0], low=low_mean, high=high_mean)
        if (steady and highs[0] > lows[0]) or chance_of_greater(highs, lows) < SIGNIFICANT:
            return honoured("thinking_by_effort", first, low_replies[0], low=low_mean, high=high_mean)
    return inconclusive("thinking_may_be_chance", first, low=low_mean, high=high_mean)


def _thinking(reply: Reply) -> int:
    return reply.usage.reasoning_tokens or len(reply.thought) // 4
