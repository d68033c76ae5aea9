"""Features that steer chance: temperature, top_p, seed and n."""

from dataclasses import replace

from wirecheck.experiment.declaration import ACCEPTED, REJECTED, Case, Confirmation, feature
from wirecheck.experiment.outcome import Outcome, accepted, altered, honoured, ignored, lacking
from wirecheck.experiment.trial import Trial, together
from wirecheck.experiment.uses import Use, setting, special_value
from wirecheck.probes.witness.chance import agreement
from wirecheck.probes.witness.forms import acceptance_alone
from wirecheck.probes.witness.listening import fixed_replies
from wirecheck.probes.witness.sampling import SCATTERED, free_replies, narrowing, needs_variety, repeats, sampled, texts

SEEDED = setting("a seed", seed=77)


@feature(
    "params.temperature",
    "Is temperature 0 greedy, and does a high one vary?",
    special_value("a temperature below 1", "temperature", 0, None, lambda value: 0 <= value < 1),
    Confirmation.CONTRAST,
    impact="Extraction and tests that need stable output get random text, or creative tasks always get the same "
    "answer.",
    remedy="If only temperature 0 is ignored, send 0.01. Otherwise ask the operator to set the temperature.",
    fix="Pass every temperature on to the sampler, 0 included.",
)
async def temperature(trial: Trial) -> Outcome:
    """Sample one prompt at temperatures 0 and 1, with 4, then 8, then 14 samples.

    Stop when the replies at 0 agree more than chance explains.
    """
    found = await narrowing(trial)
    if not found.never_varies:
        return found.outcome("temperature 0")
    hot = found.free[0].prompt.but(temperature=2) if trial.calibration.takes_temperature else found.free[0].prompt
    samples = range(3 if trial.mode.expresses(hot) else 0)
    hottest = await together(trial.ask(hot, sample) for sample in samples)
    if all(reply.failure or reply.text == found.free[0].text for reply in hottest):
        if fixed := await trial.shared(fixed_replies, control=True):
            raise lacking("messages.intact", *fixed)
        return ignored("always_greedy", *found.free[:2], samples=2 * len(found.free))
    return altered("greedy_at_one", *found.free[:2])


async def _out_of_range(trial: Trial) -> Outcome:
    plain = await trial.cheap()
    return await acceptance_alone(trial, plain, control=plain)


@feature(
    "params.temperature_range",
    "Is a temperature outside 0 to 2 refused?",
    {
        "below": Case(
            special_value("temperature -1", "temperature", -1, 1, lambda value: value < 0),
            _out_of_range,
            Confirmation.ACCEPTANCE,
            deep=True,
        ),
        "above": special_value("temperature 5", "temperature", 5, 1, lambda value: value > 2),
    },
    Confirmation.ACCEPTANCE,
    impact="An invalid value is not noticed, and its effect on the reply is undefined.",
    remedy="Check the range in your own code.",
    fix="Refuse a temperature outside 0 to 2 with 400.",
    expected=REJECTED,
)
async def temperature_range(trial: Trial) -> Outcome:
    """Send a temperature of 5, and with --deep one of -1."""
    return await _out_of_range(trial)


@feature(
    "params.top_p",
    "Does a small top_p narrow the choice of tokens?",
    setting("top_p", idle=1, top_p=0.01),
    Confirmation.CONTRAST,
    impact="Replies vary more than the application expects.",
    remedy="Lower the temperature instead.",
    fix="Pass `top_p` on to the sampler, or refuse it with 400.",
)
async def top_p(trial: Trial) -> Outcome:
    """At temperature 1, where the control varies, top_p 0.01 must make the replies agree."""
    found = await narrowing(trial)
    needs_variety(found)
    return found.outcome("top_p 0.01")


@feature(
    "params.temperature_with_top_p",
    "May temperature and top_p be given together?",
    Use(
        "temperature with top_p",
        lambda prompt: prompt.but(temperature=1, top_p=0.01),
        lambda prompt: prompt.but(temperature=None) if prompt.top_p is not None else prompt,
    ),
    impact="Every request fails in the many applications and frameworks that send both by default.",
    remedy="Send only one of the two.",
    fix="Accept the two together.",
    expected=ACCEPTED,
)
async def temperature_with_top_p(trial: Trial) -> Outcome:
    """Send both. It counts as refused only if each is accepted alone; other probes then leave the temperature out."""
    both = trial.use.add(trial.unanswered(sampled(trial)))
    call = trial.call(trial.use.remove(both)).plus(temperature=both.temperature)
    if (await trial.ask(call)).failure:
        await trial.control(both.but(top_p=None))
    return accepted("answered", await trial.treat(call, control=trial.use.remove(both)), what=trial.use.what)


@feature(
    "params.seed",
    "Does the same seed give the same reply?",
    SEEDED,
    Confirmation.CONTRAST,
    impact="Evaluations and bug reports that rely on a seed cannot be reproduced.",
    remedy="Use temperature 0 where you need reproducible replies, and store the replies that you must reproduce.",
    fix="Seed the sampler with every `seed`, 0 included, or refuse the field with 400.",
)
async def seed(trial: Trial) -> Outcome:
    """At temperature 1, replies with the same seed must agree, and replies with different seeds must not.

    Requests are sent one at a time if batching affects them, and replies are compared by their common start. If replies
    repeat exactly, those with seed 0 must also repeat. Each request has a different token limit, so that no cache can
    answer it.
    """
    found = await narrowing(trial, by_seed=True)
    needs_variety(found)
    outcome = found.outcome("one seed")
    if not (found.seen and found.repeats):
        return outcome
    zero_repeats, replies = await repeats(trial, found.treated[0].prompt.but(seed=0))
    return replace(outcome, deciding=(*outcome.deciding, *replies)) if zero_repeats else altered("seed_zero", *replies)


@feature(
    "params.n",
    "Does n give that many choices?",
    setting("several choices", idle=1, n=2),
    impact="Voting and best-of-n code reads choices that do not exist, or votes among identical copies.",
    remedy="Send several requests.",
    fix="Return `n` choices, each sampled by itself and numbered from 0, or refuse the field with 400.",
    rules=("params.choice_count",),
)
async def n(trial: Trial) -> Outcome:
    """Ask for three choices at temperature 1, or for two if a server refuses that many.

    The server must not silently give fewer. If separate replies vary, the choices must not be copies.
    """
    prompt = sampled(trial).but(n=3)
    asked = 2 if (await trial.ask(prompt)).failure else 3
    trial.evidence.clear()
    for sample in range(4):
        reply = await trial.treat(prompt.but(n=asked), sample)
        choices = reply.answer.candidates
        if (indexes := [choice.index for choice in choices]) != [*range(asked)]:
            return (ignored if len(choices) == 1 else altered)("choices_given", reply, asked=asked, indexes=indexes[:8])
        written = [choice.text for choice in choices]
        if sample and any(written) and not all(written):
            return altered("choice_empty", reply, asked=asked)
        if all(written) and (len(set(written)) > 1 or await _single_replies_agree(trial)):
            return honoured("choices_given", reply, asked=asked, indexes=indexes)
    return altered("choices_are_copies", reply, asked=asked)


async def _single_replies_agree(trial: Trial) -> bool:
    free = texts(await free_replies(trial, 4))
    return len(set(free)) < len(free) or agreement(free) > SCATTERED
