"""Several tool rounds that are built from the server's own replies, as an SDK builds them."""

from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import feature, working
from wirecheck.experiment.outcome import Outcome, accepted, altered, honoured, ignored, inconclusive, skipped
from wirecheck.experiment.prompts import FILLER, NOTE, NOTE_WEIGHT, user
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, each_message
from wirecheck.probes.tools.kit import a_call, has_whole_calls, unusable
from wirecheck.probes.tools.rounds import round_trip, with_round
from wirecheck.probes.witness.arrival import arrival_of
from wirecheck.probes.witness.counting import SLACK, count_notes, counts_are_real, gain
from wirecheck.probes.witness.delivery import verdict_by_count
from wirecheck.wire.prompt import Message, Prompt
from wirecheck.wire.vocabulary import Verdict

_ROUNDS = 3
_FEWEST_WORDS = 6


def _with_rounds(prompt: Prompt) -> Prompt:
    for _ in range(_ROUNDS):
        prompt = with_round(NOTE)(prompt)
    return prompt


def _without_later_rounds(prompt: Prompt) -> Prompt:
    starts = [at for at, message in enumerate(prompt.messages) if message.calls]
    return prompt.but(messages=prompt.messages[: starts[_ROUNDS - 1]]) if len(starts) >= _ROUNDS else prompt


def _answered(reply: Reply) -> Prompt:
    """The next request of the conversation."""
    answer = reply.to_send_back
    results = (Message("tool", NOTE, call_id=call.id) for call in answer.turn.calls)
    return reply.prompt.but(messages=(*reply.prompt.messages, answer.verbatim or answer.turn, *results))


@feature(
    "tools.conversation",
    "Does a conversation of three tool rounds work, built from the server's own replies?",
    Use("three or more tool rounds", _with_rounds, _without_later_rounds),
    impact="An agent works in a short test, and fails or mixes up its results a few steps into a real task.",
    remedy="Give each call an id of your own, and send back only its name and arguments.",
    fix="Accept your own replies when they are sent back, and give each call a new id.",
    rules=("tools.id_recurs", "tools.history_lost"),
    needs=(working(round_trip),),
)
async def conversation(trial: Trial) -> Outcome:
    """Send each reply back whole with its results, and force or invite the next call. Ids must be unique across the
    rounds, and the token count must grow with each."""
    replies = [(await trial.needs(a_call)).reply]
    for number in range(1, _ROUNDS + 1):
        last = replies[-1]
        prompt = _answered(last).but(tool_choice=None, forced_tool=None)
        reply = await _next_call(trial, prompt, last) if number < _ROUNDS else await _closing(trial, prompt, last)
        if _growth(reply, last) < NOTE_WEIGHT and reply.usage.input_tokens and await counts_are_real(trial):
            # The two may differ in tool_choice, which some servers write into the prompt.
            cheap = await trial.cheaply(prompt)
            before, after = await trial.control(cheap.but(messages=last.prompt.messages)), await trial.treat(cheap, 1)
            if (growth := _growth(after, before)) < NOTE_WEIGHT:
                return ignored("round_lost", after, before, number=number, tokens=growth)
        if number == _ROUNDS:
            if trial.calibration.thinking and (lost := await _first_result_lost(trial, reply)):
                return lost
            break
        if not has_whole_calls(reply) or any(call.parsed is None for call in reply.calls):
            return inconclusive("rounds_end_early", reply, rounds=number)
        if problem := unusable(reply):
            return problem
        for earlier in replies:
            if again := {call.id for call in reply.calls} & {call.id for call in earlier.calls}:
                return altered("call_id_recurs", reply, earlier, call_id=min(again))
        replies.append(reply)
    return honoured("rounds_work", reply, *replies[1:], rounds=_ROUNDS)


async def _first_result_lost(trial: Trial, closing: Reply) -> Outcome | None:
    """Thinking that is sent back varies in length, so a count can grow although the oldest round is dropped."""
    messages = [*closing.prompt.messages]
    first = next(at for at, message in enumerate(messages) if message.role == "tool")
    messages[first] = replace(messages[first], content=FILLER)
    count = await count_notes(trial, closing, closing.prompt.but(messages=tuple(messages)))
    return verdict_by_count(count, "the first round's result") if count and count.arrival.falls_short else None


def _growth(reply: Reply, earlier: Reply) -> int:
    return (reply.usage.input_tokens or 0) - (earlier.usage.input_tokens or 0)


async def _next_call(trial: Trial, prompt: Prompt, last: Reply) -> Reply:
    forced = await trial.ask(prompt.but(tool_choice="required"))
    if not forced.failure and has_whole_calls(forced):
        return forced
    del trial.evidence[forced.position]
    reply = await _sent(trial, prompt, last)
    if reply.calls or not reply.text:
        return reply
    asked = next(message for message in prompt.messages if message.role == "user")
    answer = replace(reply.to_send_back.turn, vendor={})
    return await trial.observe(prompt.but(messages=(*prompt.messages, answer, user(asked.text))))


async def _closing(trial: Trial, prompt: Prompt, last: Reply) -> Reply:
    return await _sent(trial, await trial.cheaply(prompt), last)


async def _sent(trial: Trial, prompt: Prompt, last: Reply) -> Reply:
    return await trial.treat(prompt, control=prompt.but(messages=last.prompt.messages))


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
    """Send the model's call back with all that came with it. Compare the token count with one word in the place of the
    reasoning. A signature, or reasoning that is encrypted, need only be accepted."""
    reply = (await trial.needs(a_call)).reply
    if not (reply.to_send_back.turn.vendor or trial.calibration.thinking) and trial.context.narrowed:
        # Some models think only when they are given an effort.
        thoughtful = await trial.ask(reply.prompt.but(effort="low", temperature=None), control=True)
        reply = thoughtful if not thoughtful.failure and has_whole_calls(thoughtful) else reply
    turn, thought, what = reply.to_send_back.turn, reply.first.reasoning, "the reasoning of a call"
    if not turn.vendor:
        return skipped("needs_reasoning")
    whole = await trial.cheaply(_answered(reply).but(tool_choice=None, forced_tool=None))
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
