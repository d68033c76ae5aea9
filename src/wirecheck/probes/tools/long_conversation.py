"""Twenty tool rounds, and the first at which something is lost or refused. They fit a window of 2,048 tokens."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Spend, Tier, feature, working
from wirecheck.experiment.outcome import Concluded, Outcome, honoured, inconclusive, skipped
from wirecheck.experiment.prompts import HELLO, padding, user
from wirecheck.experiment.trial import Trial
from wirecheck.probes.tools.history import History, Part, history_up_to, parts_arrive, results_in_order
from wirecheck.probes.tools.kit import a_call, unusable
from wirecheck.probes.tools.loop import can_be_answered, each_round, round_lost, so_many_rounds
from wirecheck.probes.tools.rounds import round_trip
from wirecheck.probes.witness.counting import mark_tokens
from wirecheck.wire.size import likely_tokens
from wirecheck.wire.text import counted
from wirecheck.wire.vocabulary import Verdict

ROUNDS = 20
_ONE_MORE_ROUND = 200
"""Tokens, generously."""


@feature(
    "tools.long_conversation",
    "Does a conversation of twenty tool rounds work, built from the server's own replies?",
    so_many_rounds("twenty or more tool rounds", ROUNDS),
    impact="An agent fails in the middle of a long task, or forgets its instructions, its task or what its tools did.",
    remedy="Summarise the history yourself, before the round that the result names.",
    fix="Accept a history of any length that fits the window, and put all of it into the prompt.",
    needs=(working(round_trip),),
    tier=Tier.DEEP,
    likely=Spend(33, 14_500, 400),
)
async def long_conversation(trial: Trial) -> Outcome:
    """Continue as in tools.conversation.

    The input count must grow with each round, and a forced call must come. Then add markers to the system message,
    `instructions`, the task, each call's arguments and each result, and ask for code words from some of them. The model
    also lists a word from each result, which shows their order. If something is lost, a binary search finds the first
    round at which that happens. If a plain prompt of the same size also fails, the cause is the context window.
    """
    replies = [(await trial.needs(a_call)).reply]
    try:
        outcome = await _held(trial, replies)
    except Concluded as early:
        outcome = _in_round(early.outcome, len(replies))
    if _is_fault(outcome) and (no_room := await _no_room(trial, replies[-1])):
        return no_room
    return outcome


def _is_fault(outcome: Outcome) -> bool:
    return outcome.verdict.decided and outcome.verdict is not Verdict.HONOURED


def _in_round(outcome: Outcome, number: int) -> Outcome:
    return replace(outcome, facts=outcome.facts | {"round": number, "case": counted(number, "tool round")})


async def _held(trial: Trial, replies: list[Reply]) -> Outcome:
    """Adds each reply to the list as it comes."""
    async for reply in each_round(trial, replies[0], ROUNDS, insists=True):
        number = len(replies)
        if lost := await round_lost(trial, reply, replies[-1], number):
            return replace(lost, facts=lost.facts | {"round": number})
        if can_be_answered(reply) and (problem := unusable(reply)):
            return _in_round(problem, number)
        replies.append(reply)
    rounds = len(replies) - 1
    history = await history_up_to(trial, replies[rounds - 1])
    results = partial(parts_arrive, trial, parts=[Part.RESULTS])
    if _is_fault(outcome := await results(history)):
        return await _earliest(results, history, outcome)
    untested: list[str] = []
    if lost := await _other_part_lost(trial, history, untested):
        return lost
    if _is_fault(order := await results_in_order(trial, history)):
        return await _earliest(partial(results_in_order, trial), history, order)
    if rounds < ROUNDS:
        return inconclusive("rounds_end_early", replies[-1], rounds=rounds)
    if not outcome.verdict.decided:
        return outcome
    if not order.verdict.decided:
        untested.append("whether the results of a long conversation keep their order")
    outcome = honoured("long_rounds_work", replies[-1], *outcome.deciding, rounds=rounds)
    return replace(outcome, facts=outcome.facts | {"not_tested": untested}) if untested else outcome


async def _other_part_lost(trial: Trial, history: History, untested: list[str]) -> Outcome | None:
    """Adds to the list what it cannot decide. What the shortest conversation loses too is another probe's matter."""
    parts = [Part.SYSTEM, Part.TASK]
    if "instructions" not in trial.mode.dialect.lacks:
        parts.append(Part.INSTRUCTIONS)
    unseen = []
    if await trial.fixture(mark_tokens):
        parts.append(Part.ARGUMENTS)
    else:
        unseen.append(Part.ARGUMENTS)
    if (await parts_arrive(trial, history, parts)).verdict is not Verdict.HONOURED:
        for part in parts:
            alone = partial(parts_arrive, trial, parts=[part])
            outcome, shortest = await alone(history), history.up_to(1 if part is Part.ARGUMENTS else 0)
            if _is_fault(outcome) and (await alone(shortest)).verdict is Verdict.HONOURED:
                return await _earliest(alone, history, outcome)
            if outcome.verdict is not Verdict.HONOURED:
                unseen.append(part)
    names = ("the input of old calls" if part is Part.ARGUMENTS else part for part in unseen)
    untested += [f"whether {name} reaches the model late in a long conversation" for name in names]
    return None


async def _earliest(test: Callable[[History], Awaitable[Outcome]], history: History, failure: Outcome) -> Outcome:
    works, fails = 0, len(history.starts)
    while fails - works > 1:
        middle = (works + fails) // 2
        if _is_fault(outcome := await test(history.up_to(middle))):
            fails, failure = middle, outcome
        else:
            works = middle
    return _in_round(failure, fails)


async def _no_room(trial: Trial, last: Reply) -> Outcome | None:
    words = (last.usage.input_tokens or likely_tokens(last.exchange.request.body)) + _ONE_MORE_ROUND
    plain = await trial.ask(
        last.prompt.but(messages=(user(f"{padding(words)}. {HELLO}"),), tool_choice=None), control=True
    )
    is_cut = 0 < (plain.usage.input_tokens or 0) < words and (last.usage.input_tokens or 0) > _ONE_MORE_ROUND
    if plain.failure or is_cut:
        return skipped("needs_room", plain, words=words, failure=plain.failure or "the prompt is cut")
    return None
