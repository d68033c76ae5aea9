"""Several tool rounds that are built from the server's own replies, as an SDK builds them."""

from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import feature, working
from wirecheck.experiment.outcome import Outcome, accepted, altered, honoured, ignored, inconclusive, skipped
from wirecheck.experiment.prompts import FILLER, NOTE
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, each_message
from wirecheck.probes.tools.kit import a_call, has_whole_calls, unusable
from wirecheck.probes.tools.loop import answered, can_be_answered, each_round, round_lost, sent_back, so_many_rounds
from wirecheck.probes.tools.rounds import round_trip, with_round
from wirecheck.probes.witness.arrival import arrival_of
from wirecheck.probes.witness.counting import SLACK, count_notes, gain
from wirecheck.probes.witness.delivery import verdict_by_count
from wirecheck.wire.prompt import Message
from wirecheck.wire.vocabulary import Verdict

_ROUNDS = 3
_FEWEST_WORDS = 6


@feature(
    "tools.conversation",
    "Does a conversation of three tool rounds work, built from the server's own replies?",
    so_many_rounds("three or more tool rounds", _ROUNDS),
    impact="An agent works in a short test, and fails or mixes up its results a few steps into a real task.",
    remedy="Give each call an id of your own, and send back only its name and arguments.",
    fix="Accept the server's own replies when they are sent back, and give each call a new id.",
    rules=("tools.id_recurs", "tools.history_lost"),
    needs=(working(round_trip),),
)
async def conversation(trial: Trial) -> Outcome:
    """Send each reply back whole with its results, and force or ask for the next call.

    Ids must be unique across the rounds, and the token count must grow with each round.
    """
    replies = [(await trial.needs(a_call)).reply]
    async for reply in each_round(trial, replies[0], _ROUNDS - 1):
        if lost := await round_lost(trial, reply, replies[-1], len(replies)):
            return lost
        if not can_be_answered(reply):
            return inconclusive("rounds_end_early", reply, rounds=len(replies))
        if problem := unusable(reply):
            return problem
        for earlier in replies:
            if again := {call.id for call in reply.calls} & {call.id for call in earlier.calls}:
                return altered("call_id_recurs", reply, earlier, call_id=min(again))
        replies.append(reply)
    closing = await sent_back(trial, await trial.cheaply(answered(replies[-1])), replies[-1])
    if lost := await round_lost(trial, closing, replies[-1], _ROUNDS):
        return lost
    if trial.calibration.thinking and (lost := await _first_result_lost(trial, closing)):
        return lost
    return honoured("rounds_work", closing, *replies[1:], rounds=_ROUNDS)


async def _first_result_lost(trial: Trial, closing: Reply) -> Outcome | None:
    """Thinking that is sent back varies in length, so a count can grow although the oldest round is dropped."""
    messages = [*closing.prompt.messages]
    first = next(at for at, message in enumerate(messages) if message.role == "tool")
    messages[first] = replace(messages[first], content=FILLER)
    count = await count_notes(trial, closing, closing.prompt.but(messages=tuple(messages)))
    return verdict_by_count(count, "the first round's result") if count and count.arrival.falls_short else None


def _with_reasoning(message: Message) -> Message:
    thought = {"reasoning": [{"type": "reasoning", "summary": []}], "thinking": [{"type": "thinking", "thinking": ""}]}
    return replace(message, vendor=thought) if message.calls else message


_BARE = each_message(lambda message: replace(message, vendor={}) if message.calls else message)


@feature(
    "tools.reasoning_sent_back",
    "Does the reasoning or signature that came with a call reach the model when it is sent back?",
    Use("reasoning sent back with a call", lambda p: each_message(_with_reasoning)(with_round(NOTE)(p)), _BARE),
    impact="The model loses its plan between the steps of a task, and starts again or repeats calls.",
    remedy="Repeat what matters in the tool's result.",
    fix="Put the reasoning of the current turn into the prompt.",
    expected=(Verdict.HONOURED, Verdict.ACCEPTED),
)
async def reasoning_sent_back(trial: Trial) -> Outcome:
    """Send the model's call back with everything that came with it.

    Compare the token count with that of a control that has one word in place of the reasoning. A signature or encrypted
    reasoning only has to be accepted.
    """
    reply = (await trial.needs(a_call)).reply
    if not (reply.to_send_back.turn.vendor or trial.calibration.thinking) and trial.context.narrowed:
        # Some models think only when they are given an effort.
        thoughtful = await trial.ask(reply.prompt.but(effort="low", temperature=None), control=True)
        reply = thoughtful if not thoughtful.failure and has_whole_calls(thoughtful) else reply
    turn, thought, what = reply.to_send_back.turn, reply.first.reasoning, "the reasoning of a call"
    if not turn.vendor:
        return skipped("needs_reasoning")
    whole = await trial.cheaply(answered(reply))
    sent = await trial.treat(whole)
    if len(thought.split()) < _FEWEST_WORDS or (short := whole.reworded(thought, "Yes.")) == whole:
        return accepted("answered", sent, what=what)
    extra, plain = await gain(trial, sent, short)
    if extra is None or reply.first.thinks_in_text:
        return accepted("answered", sent, what=what)
    # Each word is at least one token. What the reasoning really weighs is not known.
    words = len(thought.split())
    if extra <= SLACK:
        return ignored("padding_dropped", sent, plain, what=what, words=words, tokens=extra)
    if arrival_of(extra, words - 1).falls_short:
        return accepted("answered", sent, what=what)
    return honoured("padding_counted", sent, plain, what=what, tokens=extra)
