"""Twenty tool rounds, and the first at which something is lost or refused. They fit a window of 2,048 tokens."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Spend, Tier, feature, working
from wirecheck.experiment.outcome import Concluded, Outcome, honoured, inconclusive, skipped
from wirecheck.experiment.prompts import FILLER, HELLO, assistant, padding, user
from wirecheck.experiment.trial import Trial
from wirecheck.probes.tools.kit import a_call, unusable
from wirecheck.probes.tools.loop import answered, can_be_answered, each_round, round_lost, so_many_rounds
from wirecheck.probes.tools.rounds import round_trip
from wirecheck.probes.witness.arrival import SHORTEST, TextEnd, marked_text
from wirecheck.probes.witness.conversation import MarkedConversation, each_text_arrives
from wirecheck.wire.prompt import Message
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
    impact="An agent fails in the middle of a long task, or forgets what its first tools returned.",
    remedy="Sum the history up yourself, before the round that the result names.",
    fix="Accept a history of any length that fits the window, and put all of it into the prompt.",
    needs=(working(round_trip),),
    tier=Tier.DEEP,
    likely=Spend(30, 11_500, 270),
)
async def long_conversation(trial: Trial) -> Outcome:
    """Go on as in tools.conversation. The input count must grow with each round. Then mark every result, and ask for
    code words in four of them. If one is lost, halving finds the first round at which that happens. A failure that a
    plain prompt of the same size has too belongs to the window."""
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
    async for reply in each_round(trial, replies[0], ROUNDS):
        number = len(replies)
        if lost := await round_lost(trial, reply, replies[-1], number):
            return replace(lost, facts=lost.facts | {"round": number})
        if can_be_answered(reply) and (problem := unusable(reply)):
            return _in_round(problem, number)
        replies.append(reply)
    rounds = len(replies) - 1
    outcome = await _results_arrive(trial, replies[:rounds])
    if _is_fault(outcome):
        return await _earliest(trial, replies[:rounds], outcome)
    if rounds < ROUNDS:
        return inconclusive("rounds_end_early", replies[-1], rounds=rounds)
    if not outcome.verdict.decided:
        return outcome
    return honoured("long_rounds_work", replies[-1], *outcome.deciding, rounds=rounds)


async def _earliest(trial: Trial, calls: list[Reply], failure: Outcome) -> Outcome:
    works, fails = 0, len(calls)
    while fails - works > 1:
        middle = (works + fails) // 2
        if _is_fault(outcome := await _results_arrive(trial, calls[:middle])):
            fails, failure = middle, outcome
        else:
            works = middle
    return _in_round(failure, fails)


async def _results_arrive(trial: Trial, calls: list[Reply]) -> Outcome:
    """Judges the conversation up to the results of the last of these replies."""
    prompt = answered(calls[-1])
    history = [*prompt.messages, assistant(FILLER)]
    round_of = {at: _calling_turns(history[:at]) for at, message in enumerate(history) if message.role == "tool"}
    places = [*round_of]

    def messages(notes: Mapping[int, str], marked: Collection[int]) -> list[Message]:
        written = [*history]
        for at in places:
            marks = (TextEnd.START, TextEnd.END) if at in marked else ()
            written[at] = replace(history[at], content=marked_text(SHORTEST, marks, last=notes.get(at, "")))
        return written

    if any(message.vendor for message in history) and trial.calibration.thinking:
        # A signature may be bound to all that came before it. Reasoning need not go back once its turn has ended.
        changed = await trial.cheap([*messages({}, ()), user(HELLO)], tools=prompt.tools)
        if (await replace(trial, evidence={}).ask(changed, control=True)).failure:
            history = [replace(message, vendor={}) for message in history]
    spread = dict.fromkeys(places[third * (len(places) - 1) // 3] for third in range(4))
    talk = MarkedConversation(
        [places], [*spread], messages, lambda at: f"the result of round {round_of[at]}", prompt.tools
    )
    return await each_text_arrives(trial, talk)


def _calling_turns(messages: list[Message]) -> int:
    return sum(1 for message in messages if message.calls)


async def _no_room(trial: Trial, last: Reply) -> Outcome | None:
    words = (last.usage.input_tokens or likely_tokens(last.exchange.request.body)) + _ONE_MORE_ROUND
    plain = await trial.ask(
        last.prompt.but(messages=(user(f"{padding(words)}. {HELLO}"),), tool_choice=None), control=True
    )
    is_cut = 0 < (plain.usage.input_tokens or 0) < words and (last.usage.input_tokens or 0) > _ONE_MORE_ROUND
    if plain.failure or is_cut:
        return skipped("needs_room", plain, words=words, failure=plain.failure or "the prompt is cut")
    return None
