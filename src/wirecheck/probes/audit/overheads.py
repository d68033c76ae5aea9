"""What tools and turns add to the input count, beside their text."""

from collections.abc import Awaitable
from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded
from wirecheck.experiment.prompts import assistant, user
from wirecheck.experiment.trial import T, Trial
from wirecheck.probes.audit.counts import common_words, counted, short_scale, tokens
from wirecheck.probes.audit.surroundings import EARLIER_TURNS, WITH_HISTORY, WITH_TOOLS, Surroundings

_MORE_TURNS, _WORDS_A_TURN, _TOKENS_OF_FILLER = 6, 20, 3


class TurnCost(NamedTuple):
    each: int
    once: int
    """What a request with history has beyond its turns."""
    few: Reply
    many: Reply


async def unless_refused(measuring: Awaitable[T]) -> T | None:
    """Other probes report a request that is refused, or has no counts."""
    try:
        return await measuring
    except Concluded as ended:
        if ended.outcome.reason not in ("control_refused", "needs_counts"):
            raise
        return None


async def tool_cost(trial: Trial) -> int | None:
    """Of two small tools, with their text. Backends that are not told apart may render them unlike."""
    if trial.count_spread or not (reply := await unless_refused(counted(trial, "", WITH_TOOLS))):
        return None
    return max(0, tokens(reply) - tokens(await counted(trial, "")))


async def turn_cost(trial: Trial) -> TurnCost | None:
    """None also where the turns do not all arrive."""
    scale, text = await trial.shared(short_scale, control=True), common_words(_WORDS_A_TURN)
    if trial.count_spread or not scale.is_tokenizer or scale.step:
        return None
    longer = Surroundings(opening=EARLIER_TURNS + (user(text), assistant(text)) * (_MORE_TURNS // 2))
    few, many = [await unless_refused(counted(trial, "", each)) for each in (WITH_HISTORY, longer)]
    if not (few and many):
        return None
    each = ((tokens(many) - tokens(few)) / _MORE_TURNS - scale.per_word * _WORDS_A_TURN) / scale.factor
    history = (tokens(few) - tokens(await counted(trial, ""))) / scale.factor
    once = history - len(EARLIER_TURNS) * (each + _TOKENS_OF_FILLER)
    return TurnCost(round(each), round(once), few, many) if round(each) >= 0 else None
