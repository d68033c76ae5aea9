"""What a request without a temperature is sampled with."""

from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import probe
from wirecheck.experiment.outcome import Outcome, altered, honoured, lacking, skipped
from wirecheck.experiment.trial import Trial, together
from wirecheck.experiment.uses import Use
from wirecheck.probes.witness.sampling import free_replies, narrowing, takes_seed
from wirecheck.probes.witness.steadiness import contrast
from wirecheck.probes.witness.thinking import thinks_at_length

_LEFT_OUT = Use("no temperature", lambda prompt: prompt.but(temperature=None), lambda prompt: prompt.but(temperature=1))
_USUAL_DEFAULTS = (0.8, 0.7, 0.6, 0)
_LEAST_WORDS = 8


@probe(
    "params.default_temperature",
    "Is the default temperature 1?",
    impact="An application that sends no temperature gets replies that vary less, or more, than the vendor's.",
    remedy="Send the temperature in every request.",
    fix="Use 1 as the default temperature.",
)
async def default_temperature(trial: Trial) -> Outcome:
    """With each of two seeds, the reply without a temperature must equal the reply at temperature 1.

    If seeds do not reproduce replies, the test can detect only a default that makes replies vary far less.
    """
    if trial.context.primary is not trial.mode.api:
        return skipped("needs_text")
    if not trial.calibration.takes_temperature:
        raise lacking("params.temperature")
    if await trial.fixture(takes_seed) and not trial.count_spread and (outcome := await _by_seed(trial)):
        return outcome
    if thinks_at_length(trial) and not trial.context.narrowed:
        return skipped("needs_repeating_seed")
    found = await narrowing(replace(trial, uses={trial.part: _LEFT_OUT}))
    if found.seen:
        return altered("default_narrows", found.treated[0], found.free[0], samples=len(found.free))
    return skipped("needs_repeating_seed")


async def _by_seed(trial: Trial) -> Outcome | None:
    at_one = (await free_replies(trial, 3))[1:]
    if at_one[0].text == at_one[1].text or sum(len(reply.text.split()) for reply in at_one) < _LEAST_WORDS:
        return None
    left_out = await together(trial.treat(_LEFT_OUT.add(each.prompt), control=each.prompt) for each in at_one)
    for reply, control in zip(left_out, at_one, strict=True):
        if reply.text == control.text:
            continue
        found = await contrast(trial, reply.prompt, control.prompt)
        if found.apart:
            return await _named(trial, found.treated, found.controls[0])
        if not found.match:
            return None
    return honoured("default_is_one", *left_out, *at_one)


async def _named(trial: Trial, left_out: list[Reply], at_one: Reply) -> Outcome:
    for temperature in _USUAL_DEFAULTS:
        reply = await trial.ask(at_one.prompt.but(temperature=temperature), exclusive=True, control=True)
        if not reply.failure and any(reply.text == each.text for each in left_out):
            return altered("default_is_near", left_out[0], at_one, reply, temperature=temperature)
    return altered("default_is_not_one", left_out[0], at_one)
