"""An agent's loop: each reply goes back whole, as an SDK sends it, with a result for each of its calls."""

from collections.abc import AsyncIterator
from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import working
from wirecheck.experiment.outcome import Concluded, Outcome, ignored
from wirecheck.experiment.prompts import NOTE, NOTE_WEIGHT, user
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use
from wirecheck.probes.tools.choice import choice_required
from wirecheck.probes.tools.kit import has_whole_calls
from wirecheck.probes.tools.rounds import with_round
from wirecheck.probes.witness.counting import counts_are_real
from wirecheck.wire.prompt import Message, Prompt


def so_many_rounds(what: str, rounds: int) -> Use:
    def add(prompt: Prompt) -> Prompt:
        for _ in range(rounds):
            prompt = with_round(NOTE)(prompt)
        return prompt

    def remove(prompt: Prompt) -> Prompt:
        starts = [at for at, message in enumerate(prompt.messages) if message.calls]
        return prompt.but(messages=prompt.messages[: starts[rounds - 1]]) if len(starts) >= rounds else prompt

    return Use(what, add, remove)


def answered(reply: Reply) -> Prompt:
    """Returns the next request of the conversation."""
    answer = reply.to_send_back
    results = (Message("tool", NOTE, call_id=call.id) for call in answer.turn.calls)
    messages = (*reply.prompt.messages, answer.verbatim or answer.turn, *results)
    return reply.prompt.but(messages=messages, tool_choice=None, forced_tool=None)


def can_be_answered(reply: Reply) -> bool:
    return has_whole_calls(reply) and all(call.parsed is not None for call in reply.calls)


async def sent_back(trial: Trial, prompt: Prompt, last: Reply) -> Reply:
    return await trial.treat(prompt, control=prompt.but(messages=last.prompt.messages))


async def each_round(trial: Trial, last: Reply, count: int, *, insists: bool = False) -> AsyncIterator[Reply]:
    """Yields the reply to each round's results. The next call is forced, or else asked for. It ends early after a
    reply that has none. `insists` makes it a fault if a server that can force a call no longer does."""
    can_force = True
    for _ in range(count):
        if not can_be_answered(last):
            return
        prompt = answered(last)
        if can_force:
            forced = await trial.ask(prompt.but(tool_choice="required"))
            if insists and _is_prose(forced):
                forced = await _insisted(trial, forced)
            if not forced.failure and has_whole_calls(forced):
                yield (last := forced)
                continue
            del trial.evidence[forced.position]
            can_force = not forced.failure and bool(forced.calls or forced.ran_out)
        yield (last := await _invited(trial, prompt, last))


def _is_prose(reply: Reply) -> bool:
    return not (reply.failure or reply.calls or reply.ran_out)


async def _insisted(trial: Trial, forced: Reply) -> Reply:
    """A model may stop calling where the server never forces it. So the server must have forced a call against the
    model's will, in tools.choice_required."""
    if not (shown := await trial.has(working(choice_required))):
        return forced
    again = await trial.ask(forced.prompt, 1)
    if _is_prose(again):
        raise Concluded(ignored("forcing_ends", forced, again, shown.deciding[0], text=forced.text))
    return again


async def _invited(trial: Trial, prompt: Prompt, last: Reply) -> Reply:
    reply = await sent_back(trial, prompt, last)
    if reply.calls or not reply.text:
        return reply
    asked = next(message for message in prompt.messages if message.role == "user")
    answer = replace(reply.to_send_back.turn, vendor={})
    return await trial.observe(prompt.but(messages=(*prompt.messages, answer, user(asked.text))))


async def round_lost(trial: Trial, reply: Reply, last: Reply, number: int) -> Outcome | None:
    """Returns a verdict where the input count does not grow with a round."""
    if _growth(reply, last) >= NOTE_WEIGHT or not (reply.usage.input_tokens and await counts_are_real(trial)):
        return None
    # The two may differ in tool_choice, which some servers write into the prompt.
    cheap = await trial.cheaply(answered(last))
    before, after = await trial.control(cheap.but(messages=last.prompt.messages)), await trial.treat(cheap, 1)
    growth = _growth(after, before)
    return ignored("round_lost", after, before, number=number, tokens=growth) if growth < NOTE_WEIGHT else None


def _growth(reply: Reply, earlier: Reply) -> int:
    return (reply.usage.input_tokens or 0) - (earlier.usage.input_tokens or 0)
