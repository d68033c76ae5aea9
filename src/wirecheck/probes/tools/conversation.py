"""Several tool rounds that are built from the server's own replies, as an SDK builds them."""

from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Spend, feature, needs_honoured, probe
from wirecheck.experiment.outcome import Outcome, altered, honoured, ignored, inconclusive, skipped
from wirecheck.experiment.prompts import NOTE, NOTE_WEIGHT, user
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use
from wirecheck.probes.tools.kit import a_call, has_whole_calls, unusable
from wirecheck.probes.tools.rounds import round_trip, with_round
from wirecheck.probes.witness.counting import SLACK, counts_are_real, gain
from wirecheck.wire.modes import CHAT
from wirecheck.wire.prompt import Message, Prompt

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
    rules=("tools.id_recurs", "tools.history_lost"),
    share=Spend(14, 8_000, 900),
)
async def conversation(trial: Trial) -> Outcome:
    """Send each reply back whole with its results, and force or invite the next call. Ids must be unique across the
    rounds, and the token count must grow with each."""
    await needs_honoured(round_trip, trial)
    replies = [(await trial.needs(a_call)).reply]
    for number in range(1, _ROUNDS + 1):
        last = replies[-1]
        prompt = _answered(last).but(tool_choice=None, forced_tool=None)
        reply = await _next_call(trial, prompt, last) if number < _ROUNDS else await _closing(trial, prompt, last)
        growth = (reply.usage.input_tokens or 0) - (last.usage.input_tokens or 0)
        if growth < NOTE_WEIGHT and reply.usage.input_tokens and await counts_are_real(trial):
            return ignored("round_lost", reply, last, number=number, tokens=growth)
        if number == _ROUNDS:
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
    return await _sent(trial, prompt.but(limit=(await trial.cheap()).limit), last)


async def _sent(trial: Trial, prompt: Prompt, last: Reply) -> Reply:
    return await trial.treat(prompt, control=prompt.but(messages=last.prompt.messages))


@probe(
    "tools.reasoning_sent_back",
    "Does the reasoning that came with a call reach the model when it is sent back?",
    impact="The model loses its plan between the steps of a task, and starts again or repeats calls.",
    remedy="Repeat what matters in the tool's result. The server should render the reasoning of the current turn.",
    runs_on=CHAT,
)
async def reasoning_sent_back(trial: Trial) -> Outcome:
    """Send the model's call back with its reasoning, and compare the token count with one word in its place."""
    reply = (await trial.needs(a_call)).reply
    turn, thought = reply.to_send_back.turn, reply.first.reasoning
    if len(thought.split()) < _FEWEST_WORDS or thought not in turn.vendor.values():
        return skipped("needs_reasoning")
    whole = _answered(reply).but(limit=(await trial.cheap()).limit, tool_choice=None, forced_tool=None)
    # A server may refuse fields of its own making, and then does not mean them to come back.
    sent = await trial.control(whole)
    extra, plain = await gain(trial, sent, whole.reworded(thought, "Yes."))
    if extra is None:
        return skipped("needs_counts")
    trial.cite({sent.position: False})
    what = "the reasoning of a call"
    if extra <= SLACK:
        return ignored("padding_dropped", sent, plain, what=what, words=len(thought.split()), tokens=extra)
    return honoured("padding_counted", sent, plain, what=what, tokens=extra)
