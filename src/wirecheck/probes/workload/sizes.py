"""Finds the text that is cut or refused at its real size, and the size at which that begins."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, altered, failure_of, rejected
from wirecheck.probes.witness.arrival import (
    HAS_A_MIDDLE,
    JOINTS,
    SHORTEST,
    ArrivalTest,
    Loss,
    TextEnd,
    Weights,
    gain,
    prose,
)
from wirecheck.probes.witness.window import SHORTFALL
from wirecheck.probes.workload.client import ABOUT_THINKING, ClientTrial
from wirecheck.probes.workload.sketch import TEXTS, Body, Slot, by_place, slots_in
from wirecheck.probes.workload.texts import TextWriter, brief_arrival, named
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.reading import Api

LEAST_WATCHED = SHORTEST + 11
"""A watched text is longer than its brief form by a whole mark, so that a cut of both shows."""
_SURE = 4
"""Tokens. A smaller shortfall is a cut only if it grows with the text."""
_HALVINGS = 4
_SAMPLE = 400


def watched(kinds: Sequence[Sequence[Slot]]) -> list[Slot]:
    """Returns the first, the longest and the last of each kind. To mark all would add many tokens to a full prompt."""
    chosen = ((kind[0], max(kind, key=lambda slot: slot.size), kind[-1]) for kind in kinds)
    return list(dict.fromkeys(slot for slots in chosen for slot in slots))


def at_full_size(sketch: Body, sentences: Mapping[tuple[Slot, TextEnd], str]) -> TextWriter:
    slots = slots_in(sketch, *TEXTS)
    sizes = {slot: max(slot.room, SHORTEST) for slot in slots}
    return TextWriter(
        sketch, sizes | {slot: max(slot.room, LEAST_WATCHED) for slot in watched(by_place(slots))}, sentences
    )


@dataclass
class _AtSize:
    """The arrival test of a request at some size. Each mark must weigh what it does in the brief request."""

    client: ClientTrial
    writer: TextWriter
    weights: Weights
    brief: ArrivalTest[Slot]

    @cached_property
    def test(self) -> ArrivalTest[Slot]:
        return ArrivalTest(lambda marked: self.client.counted(self.writer.body(marked), size=self.client.workload.size))

    async def weight(self, slots: Sequence[Slot]) -> int:
        middles = sum(self.writer.sizes.get(slot, 0) >= HAS_A_MIDDLE for slot in slots)
        return await self.brief.gain(slots, len(slots) * self.weights.ends) + middles * self.weights.middle

    def with_sizes(self, sizes: Mapping[Slot, int]) -> "_AtSize":
        return replace(self, writer=replace(self.writer, sizes=sizes))

    async def first_loss(self, slots: list[Slot]) -> Loss[Slot] | None:
        while slots and (loss := await self.test.first_loss(slots, self.weight, 0)):
            if loss.expected - loss.gain >= _SURE:
                return loss
            sizes = self.writer.sizes
            longer = self.with_sizes({**sizes, loss.part: sizes[loss.part] + SHORTEST})
            if await longer.test.first_loss([loss.part], longer.weight, _SURE - 1):
                return loss
            slots = [slot for slot in slots if slot != loss.part]
        return None


async def first_cut(
    client: ClientTrial, writer: TextWriter, groups: Sequence[list[Slot]], weights: Weights, plain: Reply
) -> Outcome | None:
    """`plain` is the reply to the request at full size. A kind of text that is lost even in brief is another step's."""
    brief, kinds = brief_arrival(client, writer.sketch), list[list[Slot]]()
    for group in groups:
        lost = {loss.part.place for loss in await brief.losses(by_place(group), weights.ends)}
        kinds += [kind for kind in by_place(group) if kind[0].place not in lost]
    if not kinds:
        return None
    full, small, slots = _AtSize(client, writer, weights, brief), await brief.reply(), watched(kinds)
    # The requests that are only counted do not ask for thinking, and so may have another prompt.
    if plain.usage.input_tokens and not any(key in writer.sketch for key in ABOUT_THINKING):
        full.test.replies[()] = plain
    plain = await full.test.reply()
    texts = [slot for kind in kinds for slot in kind]
    added = sum(writer.sizes[slot] - SHORTEST for slot in texts) * weights.character
    counts = {"counted": plain.usage.input_tokens, "least": (small.usage.input_tokens or 0) + round(added)}
    if loss := await full.first_loss(slots):
        client.trial.cite({loss.marked.position: False})
        alone = full.with_sizes({loss.part: writer.sizes[loss.part]})
        if own := await alone.test.first_loss([loss.part], alone.weight, 0):
            return await _cut_of_a_text(client, alone.writer, own, weights, loss)
        return altered("prompt_cut_at", loss.marked, plain, place=named(loss.part), **counts)
    # Some servers leave what they had cached out of the count. A marked prompt is new to any cache.
    uncached = gain(await full.test.reply(slots), small, 0) - await full.weight(slots)
    if max(gain(plain, small, 0), uncached) < round(added * SHORTFALL) - JOINTS * len(texts):
        return altered("window_cuts", plain, small, **counts)
    return None


async def _cut_of_a_text(
    client: ClientTrial, alone: TextWriter, own: Loss[Slot], weights: Weights, found: Loss[Slot]
) -> Outcome:
    """Says which end is lost, and from the count, about how much is left."""
    slot, lost = own.part, []
    for end in TextEnd if alone.sizes[slot] >= HAS_A_MIDDLE else (TextEnd.START, TextEnd.END):
        marked = await client.counted(alone.body([slot], [end]), size=client.workload.size)
        expected = weights.middle if end is TextEnd.MIDDLE else weights.ends // 2
        if gain(marked, own.plain, expected) < expected:
            lost.append(str(end))
    short = await client.counted(replace(alone, sizes={}).body())
    rate = weights.character
    if slot.wide:
        plain, wide = [await client.counted(client.plainly(prose(size, slot.wide))) for size in (SHORTEST, _SAMPLE)]
        rate = gain(wide, plain, 0) / (_SAMPLE - SHORTEST)
    kept = SHORTEST + gain(own.plain, short, 0) / (rate or 1)
    facts = {"kept": max(0, min(alone.sizes[slot] - 1, int(float(f"{kept:.2g}")))), "size": alone.sizes[slot]}
    return altered("text_cut", found.marked, found.plain, place=named(slot), ends=" and ".join(lost) or "end", **facts)


class _Suspect(NamedTuple):
    what: str
    unit: str
    size: int
    texts: Mapping[Slot, int]
    """Those that have their real size. With none, the body is padded."""


async def too_large(client: ClientTrial, writer: TextWriter, refused: Reply) -> Outcome:
    """Finds which size is refused: the body's, that of one kind of text, or the whole prompt's."""
    error, brief = refused.reading.error, await client.briefly(replace(writer, sizes={}).body())
    if not error or refused.retryable:
        return failure_of(refused, brief)
    suspects = [_Suspect("the body", "bytes", client.workload.size, {})] if client.workload.size else []
    if error.kind is not ErrorKind.CONTEXT_LENGTH or client.workload.api is Api.EMBEDDINGS:
        longest = (max(kind, key=lambda slot: slot.size) for kind in by_place([*writer.sizes]))
        long = (slot for slot in longest if slot.room > SHORTEST)
        suspects += [_Suspect(named(slot), "characters", slot.size, {slot: slot.room}) for slot in long]

    async def is_refused(suspect: _Suspect, share: float) -> bool:
        body = replace(writer, sizes={slot: round(size * share) for slot, size in suspect.texts.items()}).body()
        padded_to = 0 if suspect.texts else round(suspect.size * share)
        return bool((await client.briefly(body, size=padded_to)).reading.error)

    cause, taken, too_much = _Suspect("the prompt", "characters", sum(writer.sizes.values()), writer.sizes), 0.0, 1.0
    # The budget may end the search, and the refusal still stands.
    with suppress(Concluded):
        for suspect in suspects:
            if await is_refused(suspect, 1):
                cause = suspect
                break
        for _ in range(_HALVINGS):
            share = (taken + too_much) / 2
            taken, too_much = (taken, share) if await is_refused(cause, share) else (share, too_much)
    facts = {"what": cause.what, "unit": cause.unit, "size": cause.size, "taken": round(cause.size * taken)}
    return rejected("too_large", refused, brief, status=refused.status, failure=refused.failure, **facts)
