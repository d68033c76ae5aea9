"""A request as an application sends it. A whole run audits its first mode in depth, and this request the others."""

from contextlib import suppress

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded
from wirecheck.experiment.prompts import to_copy
from wirecheck.experiment.trial import Fixture, T, Trial
from wirecheck.probes.audit.counts import Scale, counted, short_scale, tokens
from wirecheck.wire.modes import MODES
from wirecheck.wire.prompt import Prompt

# Its words are long and its commas many, so that a count of characters or of words is far from its tokens.
_SENTENCE = (
    "Tomorrow morning, before market, people without tickets should follow another garden path, because water "
    "between village and mountain, through winter and spring, carried something small, bright, and silver."
)
LONG_QUESTION = (
    "I have a small book shop in the city, and a teacher asked me for 17 * 23 books. I need a note for the door, so "
    f"that people know the way. Please help me with it. {to_copy(_SENTENCE)}"
)
LEAST_ORDINARY_LIMIT = 256
_USUAL_LIMIT = 1024
_PLAIN_SETTINGS = {"messages", "limit", "limit_field", "exact_limit", "temperature", "forms"}


async def answered(trial: Trial, prompt: Prompt, sample: int = 0) -> Reply:
    """A small model may refuse a limit that is ordinary for others."""
    reply = await trial.ask(prompt, sample)
    if reply.failure and not reply.throttled:
        prompt = prompt.but(limit=min(prompt.limit or 0, LEAST_ORDINARY_LIMIT))
    return await trial.observe(prompt, sample)


async def ordinary_reply(trial: Trial) -> Reply:
    return await answered(trial, trial.prompt(LONG_QUESTION, _USUAL_LIMIT))


def is_plain(reply: Reply, *also: str) -> bool:
    """Whether its request has only text, and no settings but the usual ones and these."""
    prompt = reply.call and reply.call.prompt
    if not prompt or prompt.forms or not prompt.settings <= {*_PLAIN_SETTINGS, *also}:
        return False
    return all(isinstance(each.content, str) and not (each.calls or each.vendor) for each in prompt.messages)


def replies_so_far(trial: Trial) -> list[Reply]:
    """The run's usable replies in this mode, and from this backend."""
    context = trial.context
    replies = [each for each in context.transport.replies if each.mode_name == trial.mode.name and not each.failure]
    if trial.backend:
        return [each for each in replies if context.conditions.backend_of(each) == trial.backend.name]
    return replies


def is_thorough(trial: Trial) -> bool:
    """Whether each mode gets the whole audit."""
    return trial.context.deep or trial.context.narrowed


def first_mode(trial: Trial) -> Trial | None:
    """Returns the trial in the run's first mode, if this is a later one that may lean on it."""
    context = trial.context
    selected = {each.mode for each in context.selected}
    usable = (mode for mode in MODES.values() if mode.name in selected and mode not in context.unusable)
    first = next((mode for mode in usable if mode in context.calibrations), trial.mode)
    return None if first is trial.mode or context.narrowed else trial.in_mode(first)


async def found_in(first: Trial | None, fixture: Fixture[T]) -> T | None:
    """What went wrong in another mode is that mode's to report."""
    with suppress(Concluded):
        return await first.fixture(fixture) if first else None
    return None


async def _ordinary_gain(trial: Trial) -> int:
    return tokens(await ordinary_reply(trial)) - tokens(await counted(trial, ""))


async def counting_alike(trial: Trial) -> Trial | None:
    """Returns the trial in the first mode, if the ordinary request adds as many tokens there as it does here."""
    first = first_mode(trial)
    if first is None or trial.context.deep or trial.count_spread:
        return None
    theirs = await found_in(first, _ordinary_gain)
    return first if theirs and theirs == await _ordinary_gain(trial) else None


async def scale_of(trial: Trial) -> tuple[Trial, Scale] | None:
    """Returns the trial in which to count a text, and its scale. None where counts say nothing."""
    try:
        counting = await counting_alike(trial) or trial
        return counting, await counting.shared(short_scale, control=True)
    except Concluded as ended:
        if ended.outcome.reason != "needs_counts":
            raise
        return None
