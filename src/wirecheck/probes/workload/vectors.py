"""Whether a workload's embedding requests work: each input arrives whole, and gets its own vector."""

import math
from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, altered, broken, failure_of, honoured
from wirecheck.probes.witness.arrival import TextEnd, prose
from wirecheck.probes.workload.client import ClientTrial, is_answer
from wirecheck.probes.workload.sizes import at_full_size, first_cut, too_large
from wirecheck.probes.workload.sketch import Body, Slot, filled, slots_in, token_ids
from wirecheck.probes.workload.texts import named
from wirecheck.wire.jsontext import as_dict, as_int
from wirecheck.wire.vectors import Vector, vectors_in
from wirecheck.wire.vocabulary import Verdict
from wirecheck.wire.walking import value_at

_TOPICS = ("foxes", "interest rates", "pancakes", "sailing", "chess", "volcanoes", "jazz")
_WIDE_TEXTS = ("Page: 今日は雨です", "Page: 銀行の金利が")
_NOISE = 3
"""How many times further two inputs must lie apart than one input does from itself."""


def _alone(sketch: Body, value: object) -> Body:
    return sketch | {"input": [value] if isinstance(sketch["input"], list) else value}


async def _one_vector(client: ClientTrial, value: object, sample: int = 0) -> tuple[Vector, Reply]:
    reply = await client.trial.control(client.call(_alone(client.talk.request, value)), sample)
    return next(iter(vectors_in(reply.reading)), []), reply


def _distance(one: Vector, other: Vector) -> float:
    return math.dist(one, other) if len(one) == len(other) else math.inf


async def in_order(client: ClientTrial) -> Outcome:
    """The inputs are brief here, and differ in their topic and their length."""
    sketch, wanted = client.talk.request, client.workload.replies.dimensions
    slots = slots_in(sketch, "text", "tokens")
    inputs = [_distinct(slot, number) for number, slot in enumerate(slots)]
    reply = await client.as_client(filled(sketch, {slot.path: each for slot, each in zip(slots, inputs, strict=True)}))
    vectors = vectors_in(reply.reading)
    if len(vectors) != len(slots):
        return broken("vectors_missing", reply, vectors=len(vectors), inputs=len(slots))
    if other := [len(vector) for vector in vectors if not vector or len(vector) != (wanted or len(vector))]:
        return altered("vector_size_differs", reply, dimensions=other[0], recorded=wanted)
    indexes = [as_int(as_dict(item).get("index")) for item in reply.body["data"]]
    for at in dict.fromkeys((0, len(slots) // 2, len(slots) - 1) if len(slots) > 1 else ()):
        vector, single = await _one_vector(client, inputs[at])
        nearest = min(range(len(vectors)), key=lambda other: _distance(vector, vectors[other]))
        if _distance(vector, vectors[nearest]) * _NOISE < _distance(vector, vectors[at]) or indexes[at] not in (
            at,
            None,
        ):
            return broken("vectors_out_of_order", reply, single, position=at)
    return honoured("vectors_in_order", reply, inputs=len(slots), dimensions=len(vectors[0]))


def _distinct(slot: Slot, number: int) -> object:
    if slot.kind == "tokens":
        return token_ids(2 + number * 3 % 7, number)
    return f"Page {number} is about {_TOPICS[number % len(_TOPICS)]}{prose(number * 11 % 30)}"


async def fits(client: ClientTrial) -> Outcome:
    """Beside the counts, the longest input must get another vector when either of its ends changes."""
    sketch = client.talk.request
    ids = {slot.path: token_ids(slot.size, at) for at, slot in enumerate(slots_in(sketch, "tokens"))}
    longest = max(slots_in(sketch, "text", "tokens"), key=lambda slot: slot.size)
    writer = at_full_size(filled(sketch, ids) if ids else sketch, {})
    reply = await client.trial.ask(client.call(writer.body(), size=client.workload.size))
    if not is_answer(reply):
        return failure_of(reply) if ids else await too_large(client, writer, reply)
    if (count := len(vectors_in(reply.reading))) != (inputs := len(slots_in(sketch, "text", "tokens"))):
        return broken("vectors_missing", reply, vectors=count, inputs=inputs)
    weights = None if ids else await client.weights()
    if weights and (cut := await first_cut(client, writer, [slots_in(sketch, "text")], weights, reply)):
        return cut

    def version(*ends: TextEnd) -> object:
        if not ids:
            return value_at(writer.body([longest], ends), longest.path)
        tokens, other = ids[longest.path], token_ids(1, 500 + longest.size)
        return other + tokens[1:] if TextEnd.START in ends else tokens[:-1] + other if ends else tokens

    (plain, first), (again, _) = [await _one_vector(client, version(), sample) for sample in (0, 1)]
    for end in (TextEnd.END, TextEnd.START):
        vector, marked = await _one_vector(client, version(end))
        if _distance(vector, plain) <= _NOISE * _distance(again, plain):
            client.trial.cite({marked.position: False})
            outcome = altered("input_end_unused", marked, first, place=named(longest), end=str(end), size=longest.size)
            # Where one input gives different vectors, a small change may be lost in that.
            raise Concluded(outcome if again == plain else replace(outcome, verdict=Verdict.INCONCLUSIVE))
    if any(slot.wide for slot in slots_in(sketch, "text")):
        (one, first), (other, second) = [await _one_vector(client, text) for text in _WIDE_TEXTS]
        if one == other:
            client.trial.cite({first.position: False})
            return altered("wide_inputs_equal", first, second)
    return honoured("inputs_whole", reply, inputs=inputs, size=longest.size)
