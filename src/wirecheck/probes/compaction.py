"""Probes of compaction: a conversation is exchanged for an opaque item, and must go on from that item."""

from collections.abc import Callable
from typing import Any

from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.declaration import Spend, Tier, probe
from wirecheck.experiment.outcome import Concluded, Outcome, broken, honoured, ignored, inconclusive, lacking
from wirecheck.experiment.prompts import HELLO, NOTE, assistant, padding, user
from wirecheck.experiment.trial import Trial
from wirecheck.probes.responses import TYPED_MESSAGES
from wirecheck.probes.tools.rounds import with_round
from wirecheck.probes.witness.arrival import gain
from wirecheck.probes.witness.counting import SLACK, counts_are_real, turn_overhead
from wirecheck.probes.witness.recall import CodeWords
from wirecheck.wire.apis.responses.assembler import compactions_in
from wirecheck.wire.jsontext import as_dict, as_list, as_str, to_json_text
from wirecheck.wire.modes import RESPONSES, RESPONSES_STREAM
from wirecheck.wire.prompt import Prompt

Item = dict[str, Any]
Compacting = Callable[[Trial, Prompt], Call]

_SAID, _RESULT = "the assistant's message", "a tool's result"
_WORDS = CodeWords([_SAID, _RESULT])
_PADDING = 20
_ANSWER_TOKENS = 48


def _conversation(trial: Trial) -> Prompt:
    """Clients keep the user's messages, so only the compaction item can bring the code words back. The last message
    keeps the reply short where a server ignores the trigger."""
    asked = with_round(_WORDS.notes[_RESULT])(trial.prompt([user(("Look it up, and add one of your own.",))]))
    return asked.but(messages=(*asked.messages, assistant((_WORDS.notes[_SAID],)), user((HELLO,))))


def _by_trigger(trial: Trial, conversation: Prompt) -> Call:
    """As Codex sends it: with no limit and no temperature."""
    call = trial.call(conversation.but(limit=None, temperature=None))
    return call.plus(input=[*call.fields["input"], {"type": "compaction_trigger"}])


def _by_route(trial: Trial, conversation: Prompt) -> Call:
    fields = trial.call(conversation).fields
    return Call(f"{RESPONSES.dialect.path}/compact", {"model": fields["model"], "input": fields["input"]})


def route_call(trial: Trial) -> Call:
    """Has no tool round, which a server may refuse for other reasons."""
    return _by_route(trial, trial.prompt([user(("Choose a code word.",)), assistant((NOTE,)), user((HELLO,))]))


def _check_items(reply: Reply, items: list[Item]) -> None:
    if not (found := compactions_in(items)):
        kinds = [as_str(item.get("type"))[:40] for item in items[:4]] or ["nothing"]
        raise Concluded(ignored("no_compaction_item", reply, kinds=kinds))
    if not all(isinstance(item.get("encrypted_content"), str) for item in found):
        raise Concluded(broken("compaction_without_content", reply))


async def compacted_by_route(trial: Trial, conversation: Prompt | None = None) -> tuple[Reply, list[Item]]:
    if conversation:
        reply = await trial.treat(_by_route(trial, conversation), control=trial.unanswered(conversation))
    else:
        reply = await trial.treat(route_call(trial), control=trial.baseline)
    items = [as_dict(item) for item in as_list(as_dict((reply.unmasked or reply.reading).json).get("output"))]
    _check_items(reply, items)
    return reply, items


def _going_on(trial: Trial, items: list[Item]) -> Call:
    question = trial.call(trial.prompt(_WORDS.question, _ANSWER_TOKENS, forms=(TYPED_MESSAGES,)))
    return question.plus(input=[*items, *question.fields["input"]])


def _is_wordless_user_turn(item: Item) -> bool:
    return item.get("role") == "user" and not _WORDS.held_in(to_json_text(item))


async def _goes_on(trial: Trial, compacting: Compacting, compacted: Reply, window: list[Item]) -> Outcome:
    """A count that rises shows only that something arrived, which may be the encrypted text itself."""
    # A server may keep a message or a result beside the item, and its code word would then prove nothing.
    kept = _WORDS.held_in(to_json_text([item for item in window if not compactions_in([item])]))
    window = [item for item in window if compactions_in([item]) or _is_wordless_user_turn(item)]
    without = _going_on(trial, [item for item in window if not compactions_in([item])])
    reply = await trial.treat(_going_on(trial, window), control=without)
    unsaid = _WORDS.missing_from(reply)
    # What a server keeps beside the item need not be in it.
    if len(unsaid) < len(_WORDS.notes) and set(unsaid) <= set(kept):
        return honoured("compaction_recalled", reply, compacted)
    plain = await trial.control(without)
    counted, uncounted = reply.usage.input_tokens, plain.usage.input_tokens
    has_counts = counted and uncounted and await counts_are_real(trial)
    added = (counted or 0) - (uncounted or 0)
    # An empty summary adds what the template spends on a turn.
    if not has_counts or (added > SLACK and added > await turn_overhead(trial)):
        lost = await _left_out(trial, compacting, compacted, set(unsaid) - set(kept)) if has_counts else None
        return lost or inconclusive("compaction_not_recalled", reply, compacted)
    whole = await trial.control(_going_on(trial, trial.call(_conversation(trial)).fields["input"]))
    if (whole.usage.input_tokens or 0) - (uncounted or 0) <= len(NOTE.split()):
        raise lacking("messages.history", whole, plain)
    return ignored("compaction_dropped", reply, plain, compacted, tokens=added)


async def _left_out(trial: Trial, compacting: Compacting, compacted: Reply, unsaid: set[str]) -> Outcome | None:
    """A summary may omit a word. The server is to blame only if padding a text does not move the compaction's input
    count, though padding the other does, and though an ordinary request counts it."""
    conversation = _conversation(trial)
    padded = {at: conversation.reworded(note, f"{note} {padding(_PADDING)}.") for at, note in _WORDS.notes.items()}
    replies = {at: await trial.ask(compacting(trial, prompt), control=True) for at, prompt in padded.items()}
    if not all(each.usage.input_tokens and not each.failure for each in (compacted, *replies.values())):
        return None
    added = {at: gain(reply, compacted, _PADDING) for at, reply in replies.items()}
    place = min(added, key=added.__getitem__)
    if place not in unsaid or abs(added[place]) > SLACK or max(added.values()) < _PADDING:
        return None
    longer, plain = [await trial.control(await trial.cheaply(each)) for each in (padded[place], conversation)]
    if gain(longer, plain, _PADDING) < _PADDING:
        return None
    return ignored("compaction_leaves_out", replies[place], compacted, what=place, words=_PADDING, tokens=added[place])


@probe(
    "responses.compaction_trigger",
    "Does a compaction_trigger item give a compaction item, from which the conversation can continue?",
    impact="If Codex treats the provider as OpenAI, a long session stops with an error or loses its history.",
    remedy="Give Codex its own provider in config.toml, with a name other than OpenAI or Azure. Codex then compacts "
    "by itself.",
    fix="Answer with one `compaction` item, and put its summary into the prompt when that item comes back.",
    runs_on=RESPONSES_STREAM,
)
async def trigger(trial: Trial) -> Outcome:
    """Stream a conversation with one code word in a tool's result and one in the assistant's message, with the trigger
    last, as Codex does. Send the user's messages and the one compaction item back, and ask for the words."""
    trial = trial.in_mode(RESPONSES_STREAM)
    conversation = _conversation(trial)
    history = trial.call(conversation).fields["input"]
    reply = await trial.treat(_by_trigger(trial, conversation), control=trial.unanswered(conversation))
    # Codex reads the items from these events alone.
    events = (as_dict(event) for _, event in (reply.unmasked or reply.reading).chunks)
    items = [as_dict(event.get("item")) for event in events if event.get("type") == "response.output_item.done"]
    if not items and reply.reading.response and compactions_in(reply.reading.response.output):
        return broken("compaction_not_streamed", reply)
    _check_items(reply, items)
    if len(found := compactions_in(items)) > 1:
        return broken("several_compactions", reply, items=len(found))
    return await _goes_on(
        trial, _by_trigger, reply, [*(item for item in history if item.get("role") == "user"), *found]
    )


@probe(
    "responses.compact",
    "Does /responses/compact give a compaction item, from which the conversation can continue?",
    impact="A long conversation cannot be compacted, or it loses its history when it is compacted.",
    remedy="Ask the model for a summary, and send that as a message.",
    fix="Return a `compaction` item in `output`, and put its summary into the prompt when that item comes back.",
    tier=Tier.DEEP,
    likely=Spend(2, 150, 250),
)
async def route(trial: Trial) -> Outcome:
    """Compact a conversation with one code word in a tool's result and one in the assistant's message. Send the output
    back, and ask for the words."""
    return await _goes_on(trial, _by_route, *await compacted_by_route(trial, _conversation(trial)))
