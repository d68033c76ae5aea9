"""Whether each picture and document of a workload reaches the model, as what it is, and at its real size."""

from collections.abc import Collection
from functools import partial

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, accepted, altered, failure_of, honoured, ignored, rejected
from wirecheck.experiment.prompts import FILLER
from wirecheck.probes.witness.arrival import ArrivalTest, gain
from wirecheck.probes.workload.client import ClientTrial, is_answer
from wirecheck.probes.workload.sketch import MEDIA, SMALL_SIDES, Body, Slot, by_place, filled, slots_in
from wirecheck.probes.workload.texts import named, not_testing
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.reading import Api
from wirecheck.wire.walking import Path, replaced, value_at

_LEAST_PADDED = 3_000
"""Bytes. As base64 in a text they would be over 1,000 tokens."""
_LEAST_WEIGHT = 8


async def arrives(client: ClientTrial) -> Outcome:
    sketch = client.whole
    slots = slots_in(sketch, *MEDIA)

    def at_real_size(*, padded: bool) -> Body:
        sizes = {slot: max(slot.size, _LEAST_PADDED) if padded else 0 for slot in slots}
        return filled(sketch, {slot.path: slot.picture(size=sizes[slot], sides=slot.sides) for slot in slots})

    real = await client.briefly(at_real_size(padded=True))
    client.trial.cite({real.position: False})
    total = {"count": len(slots), "size": sum(slot.size for slot in slots)}
    if real.reading.error and not real.retryable:
        return rejected("media_too_large", real, await client.briefly(sketch), failure=real.failure, **total)
    if not is_answer(real):
        raise Concluded(failure_of(real))
    if not await client.weights():
        unseen = "whether each picture arrives, since the server's counts do not show it"
        return not_testing(accepted("size_accepted", real, size=len(real.exchange.request.body)), [unseen])
    light = await client.counted(at_real_size(padded=False))
    if (extra := gain(real, light, 0)) > _LEAST_PADDED // 10:
        return altered("picture_bytes_counted", real, light, tokens=extra)
    least = 0
    for kind in by_place(slots):
        alone = ArrivalTest[Slot](partial(_alone, client, sketch, kind[0]))
        each = await alone.gain(kind[:1], 0)
        if each < _LEAST_WEIGHT:
            return ignored("media_lost", await alone.reply(kind[:1]), await alone.reply(), place=named(kind[0]))
        arrival = ArrivalTest[Slot](partial(_only, client, sketch, kind))
        if losses := await arrival.losses([kind], each):
            client.trial.cite({losses[0].marked.position: False})
            return ignored("media_lost", losses[0].marked, losses[0].plain, place=named(losses[0].part))
        least += sum(each for slot in kind if min(slot.sides) >= min(SMALL_SIDES)) - each // 2
    none = await _only(client, sketch, slots, ())
    if extra < -_LEAST_WEIGHT or gain(real, none, 0) < least:
        return ignored("large_media_lost", real, light, **total)
    outcome = honoured("media_arrive", real, light, **total)
    return not_testing(outcome, ["the order of pictures and texts within a turn"])


def _part_of(slot: Slot) -> Path:
    return slot.path[: max(at for at, step in enumerate(slot.path) if isinstance(step, int)) + 1]


def _text_part(client: ClientTrial) -> Body:
    return {"type": "input_text" if client.workload.api is Api.RESPONSES else "text", "text": FILLER}


async def _only(client: ClientTrial, sketch: Body, slots: list[Slot], present: Collection[Slot]) -> Reply:
    """Sends a few words in place of the others of these slots."""
    for slot in slots:
        if slot not in present:
            sketch = replaced(sketch, _part_of(slot), _text_part(client))
    return await client.counted(sketch)


async def _alone(client: ClientTrial, sketch: Body, slot: Slot, present: Collection[Slot]) -> Reply:
    part = as_dict(value_at(sketch, _part_of(slot))) if present else _text_part(client)
    return await client.counted(client.plainly([_text_part(client), part]))
