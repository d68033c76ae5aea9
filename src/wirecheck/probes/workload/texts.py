"""Whether each text of a workload's request reaches the model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Outcome, altered, honoured, ignored, inconclusive
from wirecheck.probes.witness.arrival import ALL_ENDS, SHORTEST, ArrivalTest, Loss, TextEnd, Weights, marked_text
from wirecheck.probes.witness.recall import WORDS, CodeWords
from wirecheck.probes.workload.client import ClientTrial
from wirecheck.probes.workload.sketch import TEXTS, Body, Slot, by_place, filled, slots_in
from wirecheck.wire.text import counted
from wirecheck.wire.walking import spelled

_MOST_RECALLED = 12


@dataclass(frozen=True)
class TextWriter:
    """Writes the texts of a sketch."""

    sketch: Body
    sizes: Mapping[Slot, int] = field(default_factory=dict)
    """The others are as short as can be."""
    sentences: Mapping[tuple[Slot, TextEnd], str] = field(default_factory=dict)

    def body(self, marked: Collection[Slot] = (), ends: Collection[TextEnd] = ALL_ENDS) -> Body:
        texts = {slot.path: self._text(slot, ends if slot in marked else ()) for slot in slots_in(self.sketch, *TEXTS)}
        return filled(self.sketch, texts)

    def _text(self, slot: Slot, marks: Collection[TextEnd]) -> str:
        first, last = (self.sentences.get((slot, end), "") for end in (TextEnd.START, TextEnd.END))
        # A question that shares no word with a tool's description does not invite a call.
        number = 12 if slot.in_a_tool else 34
        wide = slot.wide if slot in self.sizes else 0
        return slot.holding(marked_text(self.sizes.get(slot, SHORTEST), marks, first, last, number, wide))


def turn_texts(sketch: Body) -> list[Slot]:
    """Returns the instructions, turns, parts, arguments and results."""
    slots = slots_in(sketch, *TEXTS)
    return [
        slot
        for slot in slots
        if slot.path[0] in ("system", "instructions", "messages", "input") and not slot.in_a_tool
        if slot.path[-1] not in ("title", "refusal")
    ]


def readable(slots: Sequence[Slot]) -> list[Slot]:
    """Returns those from which a model can be asked to repeat a word. The last has the question."""
    spoken = [slot for slot in slots if slot.kind == "text" and (len(slot.path) == 1 or "input" not in slot.path[1:])]
    return sorted(spoken, key=lambda slot: slot.path[0] in ("messages", "input"))


def brief_arrival(client: ClientTrial, sketch: Body) -> ArrivalTest[Slot]:
    writer = TextWriter(sketch)
    return ArrivalTest(lambda marked: client.counted(writer.body(marked)))


def named(slot: Slot) -> str:
    """Returns its path, and the kind of turn or tool that it is in."""
    kind = slot.place.partition("[")[2].partition("]")[0]
    return f"{spelled(slot.path)} ({kind})" if kind else spelled(slot.path)


def verdict_on(client: ClientTrial, losses: Sequence[Loss[Slot]]) -> Outcome:
    first = losses[0]
    client.trial.cite({first.marked.position: False})
    facts = {"places": [named(loss.part) for loss in losses], "tokens": first.gain, "expected": first.expected}
    if first.gain > first.expected // 4:
        return altered("place_cut", first.marked, first.plain, **facts)
    return ignored("place_lost", first.marked, first.plain, **facts)


async def arrive(client: ClientTrial, sketch: Body, slots: Sequence[Slot], *, any_will_do: bool = False) -> Outcome:
    """Each text is brief here. `any_will_do` is for texts of which a model repeats only the last."""
    weights: Weights | None = await client.weights()
    if not weights:
        return await _recalled(client, sketch, slots, any_will_do)
    arrival = brief_arrival(client, sketch)
    if losses := await arrival.losses(by_place([*slots]), weights.ends):
        return verdict_on(client, losses)
    return honoured("all_arrive", *reversed(arrival.replies.values()), places=len(slots))


async def _recalled(client: ClientTrial, sketch: Body, slots: Sequence[Slot], any_will_do: bool) -> Outcome:
    """Without counts, the model must repeat a code word from the first and the last text of each kind."""
    spoken, question = readable(slots), readable(turn_texts(sketch))[-1]
    tried = list(dict.fromkeys(slot for kind in by_place(spoken) for slot in (kind[0], kind[-1])))[:_MOST_RECALLED]
    replies: dict[Slot, Reply] = {}

    async def forgotten(some: Sequence[Slot]) -> list[Slot]:
        words = CodeWords(some)
        sentences = {(slot, TextEnd.START): note for slot, note in words.notes.items()}
        if not any_will_do:
            sentences[question, TextEnd.END] = words.question
        reply = await client.in_words(TextWriter(sketch, sentences=sentences).body())
        replies.update(dict.fromkeys(some, reply))
        return words.missing_from(reply)

    unseen = []
    for start in range(0, len(tried), len(WORDS)):
        # A model may forget one word of four, so that text is tried alone.
        for slot in await forgotten(tried[start : start + len(WORDS)]):
            unseen += await forgotten([slot])
    if unseen and not (any_will_do and len(unseen) < len(tried)):
        return inconclusive("note_unseen", replies[unseen[0]], places=[*map(named, unseen)])
    outcome = honoured("all_recalled", *dict.fromkeys(replies.values()), places=len(tried) - len(unseen))
    if others := len(slots) - len(tried):
        return not_testing(
            outcome, [f"the arrival of {counted(others, 'more text')}, which the server's counts do not show"]
        )
    return outcome


def not_testing(outcome: Outcome, things: Sequence[str]) -> Outcome:
    """Adds what the step sent, and could not test on this server. It is named under the verdict."""
    earlier = outcome.facts.get("not_tested", [])
    return replace(outcome, facts=outcome.facts | {"not_tested": [*earlier, *things]}) if things else outcome
