"""The context window."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from wirecheck.experiment.declaration import REJECTED, Spend, Tier, feature
from wirecheck.experiment.outcome import Concluded, Outcome, altered, failure_of, inconclusive
from wirecheck.experiment.prompts import padding, user
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, each_message, in_question
from wirecheck.probes.tools.kit import WEATHER
from wirecheck.probes.witness.counting import counts_are_real, recalls, says_canary
from wirecheck.probes.witness.window import SHORTFALL, Window, long_prompt, measure, window
from wirecheck.wire.modes import MODES
from wirecheck.wire.prompt import Tool
from wirecheck.wire.run import ResultId

WINDOW_SEARCH = Spend(16, 2_000_000, 300)
_VERY_LONG = 8_000
"""Characters: more than any other probe puts in one message."""


@feature(
    "params.context_overflow",
    "Is a prompt that exceeds the context window refused?",
    Use(
        "a very long prompt",
        in_question(lambda asked: user(f"{padding(_VERY_LONG // 3)}. {asked.text}")),
        each_message(lambda each: replace(each, content=each.text[-100:]) if len(each.text) > _VERY_LONG else each),
    ),
    impact="A prompt that is silently cut loses its instructions or its documents, and the reply still looks normal.",
    remedy="Count tokens before you send, and ask the operator for a larger window.",
    fix="Refuse a prompt that exceeds the window with 400 and the code `context_length_exceeded`.",
    expected=REJECTED,
    rules=("params.prompt_cut",),
    tier=Tier.DEEP,
)
async def context_overflow(trial: Trial) -> Outcome:
    """Triple the size of the prompt, up to 270,000 tokens, until it is refused or its token count stops growing.

    The window is measured in one mode. Each other mode gets the prompt that did not fit. If a contract requires a
    window size, each mode also gets the longest prompt that fitted, with a tool if the contract uses tools. Code words
    at the start and in the middle confirm the count, and show which part a silent cut removes.
    """
    context, tools = trial.context, await _tools(trial)
    measured_in = trial.mode if context.window else context.plainest(MODES[context.primary])
    if measured_in is trial.mode:
        found = await trial.shared(_own_window)
        facts = _facts(found)
        if found.at_most is None:
            return inconclusive("count_in_doubt" if "window_counted" in facts else "window_not_reached", **facts)
    else:
        found, facts = await _window_elsewhere(trial.in_mode(measured_in)), {}
    try:
        reply = await trial.treat(
            long_prompt(trial, found.too_many_words, tools), control=long_prompt(trial, 0, tools), exclusive=True
        )
    except Concluded as failed:
        outcome = failed.outcome
        if outcome.verdict.decided and "failure" in outcome.facts:
            outcome = replace(outcome, reason=_reason_for_failure(facts))
            facts = facts or {"sent": found.too_many_tokens}
        return replace(outcome, facts=outcome.facts | facts)
    kept = reply.usage.input_tokens or 0
    if kept >= SHORTFALL * found.too_many_tokens or not await counts_are_real(trial):
        return inconclusive("window_differs_by_mode", reply, **facts)
    lost = "the middle" if says_canary(reply) else "the start" if await recalls(trial) else "an unknown part"
    return altered("prompt_cut", reply, sent=found.too_many_tokens, kept=kept, lost=lost, **facts)


async def _tools(trial: Trial) -> tuple[Tool, ...]:
    """What each long prompt carries, since a gateway may send requests with tools another way."""
    if not trial.context.window_with_tools:
        return ()
    reply = await trial.ask(long_prompt(trial, 0, (WEATHER,)), control=True)
    if reply.throttled:
        raise Concluded(failure_of(reply))
    return () if reply.failure else (WEATHER,)


async def _own_window(trial: Trial) -> Window:
    """The first mode of the run searches, and the others begin with what it found."""
    context = trial.context
    tested = (mode for mode in MODES.values() if ResultId(context_overflow.id, "", mode.name) in context.selected)
    first = next((mode for mode in tested if mode not in context.unusable), trial.mode)
    tools, like = await _tools(trial), None
    if context.window and first is not trial.mode:
        with suppress(Concluded):
            like = await trial.in_mode(first).fixture(_own_window)
    return await measure(trial, tools, like) if tools or like else await trial.shared(window.fixture)


async def _window_elsewhere(trial: Trial) -> Window:
    """This window gives another mode a prompt to try, and no fact."""
    try:
        found = await trial.shared(window.fixture)
    except Concluded as failed:
        facts = {name: value for name, value in failed.outcome.facts.items() if name != "window_at_least"}
        raise Concluded(replace(failed.outcome, facts=facts)) from None
    if found.at_most is None:
        raise Concluded(inconclusive("window_not_reached_elsewhere", mode=trial.mode.name))
    return found


def _facts(found: Window) -> dict[str, int | None]:
    facts = {"window_at_least": found.at_least, "window_at_most": found.at_most}
    if found.answered > found.at_least:
        facts["window_counted"] = found.answered
    return facts


def _reason_for_failure(facts: Collection[str]) -> str:
    if "window_counted" in facts:
        return "window_exceeded_by_count"
    return "window_exceeded" if facts else "long_prompt_fails"
