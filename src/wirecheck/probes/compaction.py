"""Probes of compaction: a conversation is exchanged for an opaque item, and must go on from that item."""

from typing import Any

from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.declaration import Spend, Tier, probe
from wirecheck.experiment.outcome import Concluded, Outcome, broken, honoured, ignored, inconclusive, lacking
from wirecheck.experiment.prompts import CANARY, HELLO, NOTE, QUESTION, assistant, user
from wirecheck.experiment.trial import Trial
from wirecheck.probes.responses import TYPED_MESSAGES
from wirecheck.probes.witness.counting import SLACK, counts_are_real, says_canary, turn_overhead
from wirecheck.wire.apis.responses.assembler import compactions_in
from wirecheck.wire.jsontext import as_dict, as_list, as_str, to_json_text
from wirecheck.wire.modes import RESPONSES, RESPONSES_STREAM

Item = dict[str, Any]

# Clients keep the user's messages, so only the compaction item can bring back what the assistant said. The last
# message keeps the reply short where a server ignores the trigger, since the request has no limit.
_CONVERSATION = (user(("Choose a code word.",)), assistant((NOTE,)), user((HELLO,)))


def _conversation(trial: Trial) -> Call:
    """As Codex sends it: with no limit and no temperature."""
    return trial.call(trial.prompt(_CONVERSATION).but(limit=None, temperature=None))


def route_call(trial: Trial) -> Call:
    fields = _conversation(trial).fields
    return Call(f"{RESPONSES.dialect.path}/compact", {"model": fields["model"], "input": fields["input"]})


def _check_items(reply: Reply, items: list[Item]) -> None:
    if not (found := compactions_in(items)):
        kinds = [as_str(item.get("type"))[:40] for item in items[:4]] or ["nothing"]
        raise Concluded(ignored("no_compaction_item", reply, kinds=kinds))
    if not all(isinstance(item.get("encrypted_content"), str) for item in found):
        raise Concluded(broken("compaction_without_content", reply))


async def compacted_by_route(trial: Trial) -> tuple[Reply, list[Item]]:
    reply = await trial.treat(route_call(trial), control=trial.baseline)
    items = [as_dict(item) for item in as_list(as_dict((reply.unmasked or reply.reading).json).get("output"))]
    _check_items(reply, items)
    return reply, items


def _going_on(trial: Trial, items: list[Item]) -> Call:
    question = trial.call(trial.prompt(QUESTION, forms=(TYPED_MESSAGES,)))
    return question.plus(input=[*items, *question.fields["input"]])


async def _goes_on(trial: Trial, compacted: Reply, window: list[Item]) -> Outcome:
    """A count that rises shows only that something arrived, which may be the encrypted text itself."""
    # A server may keep the assistant's message beside the item, and the code word would then prove nothing.
    window = [item for item in window if compactions_in([item]) or CANARY not in to_json_text(item)]
    without = _going_on(trial, [item for item in window if not compactions_in([item])])
    reply = await trial.treat(_going_on(trial, window), control=without)
    if says_canary(reply):
        return honoured("compaction_recalled", reply, compacted)
    plain = await trial.control(without)
    counted, uncounted = reply.usage.input_tokens, plain.usage.input_tokens
    has_counts = counted and uncounted and await counts_are_real(trial)
    added = (counted or 0) - (uncounted or 0)
    # An empty summary adds what the template spends on a turn.
    if not has_counts or (added > SLACK and added > await turn_overhead(trial)):
        return inconclusive("compaction_not_recalled", reply, compacted)
    whole = await trial.control(_going_on(trial, _conversation(trial).fields["input"]))
    if (whole.usage.input_tokens or 0) - (uncounted or 0) <= len(NOTE.split()):
        raise lacking("messages.history", whole, plain)
    return ignored("compaction_dropped", reply, plain, compacted, tokens=added)


@probe(
    "responses.compaction_trigger",
    "Does a compaction_trigger item give a compaction item, from which the conversation goes on?",
    impact="Where Codex takes the provider for OpenAI, a long session stops with an error, or forgets its past.",
    remedy="Give Codex a provider of its own in config.toml, not named OpenAI or Azure. It then compacts by itself.",
    fix="Answer with one `compaction` item, and put its summary into the prompt when that item comes back.",
    runs_on=RESPONSES_STREAM,
)
async def trigger(trial: Trial) -> Outcome:
    """Stream a conversation in which the assistant gave a code word, with the trigger last, as Codex does. Send the
    user's messages and the one compaction item back, and ask for the word."""
    trial = trial.in_mode(RESPONSES_STREAM)
    conversation = _conversation(trial)
    history = conversation.fields["input"]
    bounded = trial.unanswered(trial.prompt(_CONVERSATION))
    reply = await trial.treat(conversation.plus(input=[*history, {"type": "compaction_trigger"}]), control=bounded)
    # Codex reads the items from these events alone.
    events = (as_dict(event) for _, event in (reply.unmasked or reply.reading).chunks)
    items = [as_dict(event.get("item")) for event in events if event.get("type") == "response.output_item.done"]
    if not items and reply.reading.response and compactions_in(reply.reading.response.output):
        return broken("compaction_not_streamed", reply)
    _check_items(reply, items)
    if len(found := compactions_in(items)) > 1:
        return broken("several_compactions", reply, items=len(found))
    return await _goes_on(trial, reply, [*(item for item in history if item["role"] == "user"), *found])


@probe(
    "responses.compact",
    "Does /responses/compact give a compaction item, from which the conversation goes on?",
    impact="A long conversation cannot be shortened, or forgets its past when it is.",
    remedy="Ask the model for a summary, and send that as a message.",
    fix="Return a `compaction` item in `output`, and put its summary into the prompt when that item comes back.",
    tier=Tier.DEEP,
    likely=Spend(2, 150, 250),
)
async def route(trial: Trial) -> Outcome:
    """Compact a conversation in which the assistant gave a code word. Send the output back, and ask for the word."""
    return await _goes_on(trial, *await compacted_by_route(trial))
