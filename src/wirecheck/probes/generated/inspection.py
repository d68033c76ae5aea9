"""Sends one combination, and says what is wrong with the reply."""

from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, broken, failure_of, ignored
from wirecheck.experiment.prompts import FILLER, NOTE
from wirecheck.experiment.trial import SHORT, Trial
from wirecheck.experiment.uses import Edit, each_tool
from wirecheck.probes.generated.combinations import INGREDIENTS, Combination, combination_of, composed, in_order
from wirecheck.probes.generated.shapes import ASK, uninviting
from wirecheck.probes.generated.values import SENT
from wirecheck.probes.tools.choice import TOKENS_WITH_PREAMBLE
from wirecheck.probes.tools.definitions import descriptions
from wirecheck.probes.tools.rounds import working_form
from wirecheck.probes.witness.arrival import arrival_of
from wirecheck.probes.witness.counting import count_notes, gain, note_tokens, notes_between
from wirecheck.probes.witness.thinking import thinks_at_length
from wirecheck.wire.grouping import grouped
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.run import ResultId
from wirecheck.wire.vocabulary import Verdict

_CALL_TOKENS = 96
LOST = "combined_lost"
_ONLY_TO_ARRIVE = combination_of(*(name for name in SENT if not name.startswith("think_tags")))
"""Values, and the places that they go in. Think tags in a prompt can also mislead the parser of the reply."""


async def prompt_for(trial: Trial, combination: Combination) -> Prompt:
    prompt = composed(combination, trial.prompt(ASK))
    if any(message.calls for message in prompt.messages) and (in_call_format := await trial.fixture(_tool_call_format)):
        prompt = in_call_format(prompt)
    if prompt.previous_id:
        prompt = prompt.but(previous_id=await trial.fixture(_earlier_id))
    described = trial.context.outcomes.get(ResultId(descriptions.id, "tool", trial.mode.name))
    # A server may leave out tools that cannot be called.
    if prompt.tool_choice == "none" or (described and described.verdict is Verdict.IGNORED):
        prompt = each_tool(lambda tool: replace(tool, description=tool.description.replace(NOTE, FILLER)))(prompt)
    # Such a request offers a tool only because its history holds a call.
    if "round" in combination and combination <= _ONLY_TO_ARRIVE and thinks_at_length(trial):
        return trial.unanswered(prompt)
    may_call = (
        prompt.tools and prompt.tool_choice != "none" and (_is_forced(prompt) or prompt.messages[-1].role == "user")
    )
    if may_call:
        return prompt.but(limit=(prompt.limit or 0) + _CALL_TOKENS - SHORT)
    return prompt if any(INGREDIENTS[name].is_lost for name in combination) else trial.unanswered(prompt)


def _is_forced(prompt: Prompt) -> bool:
    return bool(prompt.forced_tool) or prompt.tool_choice == "required"


def known_faults(trial: Trial, prompt: Prompt) -> dict[ResultId, Outcome]:
    """Returns the features of a request that have failed their own test in this mode."""
    mode, context = trial.mode, trial.context
    if not (failed := {name: use for name, use in context.differences.items() if name.mode == mode.name}):
        return {}
    received = mode.dialect.decode(trial.call(prompt).fields)
    return {name: context.outcomes[name] for name, use in failed.items() if use.is_in(received)}


async def _earlier_id(trial: Trial) -> str:
    plain = trial.plainest
    return (await plain.control(plain.stored(plain.prompt(ASK)))).to_send_back.id


async def _tool_call_format(trial: Trial) -> Edit | None:
    return await trial.has(working_form)


async def flaw(trial: Trial, combination: Combination, reply: Reply) -> Outcome | None:
    if reply.throttled:
        raise Concluded(failure_of(reply))
    if reply.failure:
        return failure_of(reply)
    if trial.mode.streamed and not reply.reading.streamed:
        return ignored("not_streamed", reply)
    if nameless := next((call for call in reply.calls if not ((call.id and call.name) or reply.ran_out)), None):
        return broken("call_lacks", reply, what="name" if nameless.id else "id")
    if reply.ran_out and reply.text and not reply.calls and _is_forced(reply.prompt):
        roomier = await trial.ask(reply.prompt.but(limit=(reply.prompt.limit or 0) + TOKENS_WITH_PREAMBLE))
        reply = reply if roomier.failure else roomier
    if lost := next(
        (name for name in in_order(combination) if (is_lost := INGREDIENTS[name].is_lost) and is_lost(reply)), None
    ):
        return ignored(LOST, reply, lost=INGREDIENTS[lost].use.what, ingredient=lost)
    return await _text_lost(trial, combination, reply)


async def _text_lost(trial: Trial, combination: Combination, reply: Reply) -> Outcome | None:
    """A request that has the count with which it arrived whole in another mode needs no control."""
    whole_counts, key = trial.context.generated.whole_counts, (combination, trial.backend)
    if not (count := reply.usage.input_tokens) or whole_counts.get(key) == count:
        return None
    lost = await _notes_lost(trial, combination, reply) or await _value_lost(trial, combination, reply)
    if not lost:
        whole_counts[key] = count
    return lost


async def _value_lost(trial: Trial, combination: Combination, reply: Reply) -> Outcome | None:
    """A value is lost if it leaves the count as it is, where as many plain characters do not."""
    counted = [name for name in in_order(combination) if INGREDIENTS[name].counted]

    async def added_by(*names: str) -> tuple[int | None, Reply]:
        return await gain(trial, reply, await prompt_for(trial, combination - set(names)))

    # Where each value adds the same in all its places, three controls show that.
    expected = []
    for places in grouped(counted, lambda name: INGREDIENTS[name].counted):
        expected.append(len(places) * ((await added_by(places[0]))[0] or 0))
    if not counted or (all(expected) and (await added_by(*counted))[0] == sum(expected)):
        return None
    for name in counted:
        extra, plain = await added_by(name)
        if extra == 0 and (await gain(trial, plain, INGREDIENTS[name].stand_in(plain.prompt)))[0]:
            return ignored("stripped", reply, plain, what=INGREDIENTS[name].use.what, tokens=0)
    return None


async def _notes_lost(trial: Trial, combination: Combination, reply: Reply) -> Outcome | None:
    """The count is compared with a request that many share, and only on suspicion with this one's own control."""
    prompt, unstreamed = reply.prompt, trial.plainest
    notes = str(trial.call(prompt).body).count(NOTE)
    if not (notes and reply.usage.input_tokens and (each := await unstreamed.fixture(note_tokens))):
        return None
    forms = trial.mode.dialect.forms
    blank = (await prompt_for(unstreamed, combination)).reworded(NOTE, FILLER)
    shared = (await unstreamed.cheap(uninviting(blank).messages)).but(
        tools=blank.tools,
        instructions=blank.instructions,
        previous_id=blank.previous_id,
        forms=tuple(name for name in blank.forms if forms[name].layer != "params"),
    )
    rough = await unstreamed.ask(shared, control=True)
    count = notes_between(reply, rough, each, notes)
    # The shared request lacks the settings, which may move the count by a few tokens.
    if count and not arrival_of(count.added, notes * each, slack=each // 4).falls_short:
        return None
    count = await count_notes(trial, reply, prompt.reworded(NOTE, FILLER), notes)
    if not (count and count.arrival.falls_short):
        return None
    return ignored("notes_dropped", reply, count.plain, notes=notes, arrived=count.whole_notes)
