"""Whether a workload's request is answered at its real size, and arrives whole.

It has two witnesses. The marks at the ends of the texts must weigh what they do when the texts are brief. And since a
gateway may count what it was sent and then cut it, a model that repeats code words must repeat those in this request.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, altered, failure_of, honoured, inconclusive, rejected
from wirecheck.experiment.prompts import CANARY, QUESTION
from wirecheck.probes.witness.arrival import HAS_A_MIDDLE, SHORTEST, ArrivalTest, Loss, TextEnd, Weights, gain, prose
from wirecheck.probes.witness.counting import says_canary
from wirecheck.probes.witness.window import SHORTFALL
from wirecheck.probes.workload.client import ABOUT_THINKING, ClientTrial, is_answer, is_unparsed_call
from wirecheck.probes.workload.sketch import TEXTS, Body, Slot, by_place, slots_in
from wirecheck.probes.workload.texts import TextWriter, brief_arrival, named, not_testing, readable, turn_texts
from wirecheck.probes.workload.tools import descriptions
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.reading import Api

LEAST_WATCHED = SHORTEST + 11
"""A watched text is longer than its brief form by a whole mark, so that a cut of both shows."""
_CODE_WORDS = (CANARY, "walrus", "lantern", "meadow")
_ASK = f"{QUESTION} Give each one."
_SURE = 4
"""Tokens. A smaller shortfall is a cut only if it grows with the text."""
_HALVINGS = 4
_SAMPLE = 400


async def fits(client: ClientTrial) -> Outcome:
    sketch, weights = client.whole, await client.weights()
    turns = turn_texts(sketch)
    spots = _spots(readable(turns)) if await _repeats_code_words(client) else {}
    sentences = {spot: f"The code word is {word}." for spot, word in spots.items()}
    writer = at_full_size(sketch, sentences | {(readable(turns)[-1], TextEnd.END): _ASK})
    size = client.workload.size
    reply = await client.measured(writer.body(), None, size=size)
    # The rules must not judge a chunk of usage that the client does not ask for.
    is_as_sent = "stream_options" in sketch or "stream_options" not in reply.reading.request
    if (is_as_sent or not is_answer(reply)) and not is_unparsed_call(reply):
        client.trial.cite({reply.position: False})
    if not (is_answer(reply) or await _is_the_models(client, writer, reply)):
        return await too_large(client, writer, reply)
    if weights and (cut := await first_cut(client, writer, [turns, descriptions(sketch)], weights, reply)):
        return cut
    if not all(says_canary(reply, word) for word in spots.values()):
        reply = await client.in_words(writer.body(), size=size)
    # A model that calls one of the client's tools has not said that it misses a word.
    could_answer = not reply.calls and not (reply.ran_out and not reply.text)
    if could_answer and (unseen := [slot for (slot, _), word in spots.items() if not says_canary(reply, word)]):
        return inconclusive("code_word_lost", reply, places=list(dict.fromkeys(map(named, unseen))))
    if weights:
        return honoured("window_holds", reply, counted=reply.usage.input_tokens or 0)
    if not (spots and could_answer):
        return inconclusive("cut_cannot_be_seen", reply)
    outcome = honoured("code_words_repeated", reply, size=len(reply.exchange.request.body))
    return not_testing(outcome, ["a cut of any text but the longest, since the server's counts do not show it"])


async def _is_the_models(client: ClientTrial, writer: TextWriter, reply: Reply) -> bool:
    """Whether an empty reply has nothing to do with the size."""
    return is_unparsed_call(reply) and is_unparsed_call(await client.measured(replace(writer, sizes={}).body(), None))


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


def _spots(texts: list[Slot]) -> dict[tuple[Slot, TextEnd], str]:
    """Servers cut the start of a prompt, its oldest turns, or the end of a long text."""
    longest = sorted((max(kind, key=lambda slot: slot.size) for kind in by_place(texts)), key=lambda slot: -slot.size)
    first_turn = next((slot for slot in texts if "[user]" in slot.place), texts[0])
    spots = [(texts[0], TextEnd.START), (first_turn, TextEnd.START), *((slot, TextEnd.END) for slot in longest)]
    # The last text ends in the question.
    spots = [spot for spot in dict.fromkeys(spots) if spot != (texts[-1], TextEnd.END)]
    return dict(zip(spots, _CODE_WORDS, strict=False))


async def _repeats_code_words(client: ClientTrial) -> bool:
    told = " ".join(f"The code word is {word}." for word in _CODE_WORDS)
    reply = await client.in_words(client.plainly(f"{told} {_ASK}"))
    # A model that copies its prompt has not shown that it can find a word in it.
    return all(says_canary(reply, word) for word in _CODE_WORDS) and told not in reply.text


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

    def arrival_of(writer: TextWriter) -> ArrivalTest[Slot]:
        return ArrivalTest(lambda marked: client.counted(writer.body(marked), size=client.workload.size))

    def weight_in(writer: TextWriter) -> Callable[[Sequence[Slot]], Awaitable[int]]:
        async def weight(slots: Sequence[Slot]) -> int:
            middles = sum(writer.sizes.get(slot, 0) >= HAS_A_MIDDLE for slot in slots)
            return await brief.gain(slots, len(slots) * weights.ends) + middles * weights.middle

        return weight

    full, small = arrival_of(writer), await brief.reply()
    if plain.usage.input_tokens and not any(key in writer.sketch for key in ABOUT_THINKING):
        full.replies[()] = plain
    plain = await full.reply()
    texts = [slot for kind in kinds for slot in kind]
    added = sum(writer.sizes[slot] - SHORTEST for slot in texts) * weights.character
    least = round(added * SHORTFALL) - 2 * len(texts)
    counted = {"counted": plain.usage.input_tokens, "least": (small.usage.input_tokens or 0) + round(added)}
    slots = watched(kinds)
    while slots and (loss := await full.first_loss(slots, weight_in(writer), 0)):
        slot, size = loss.part, writer.sizes[loss.part]
        alone = replace(writer, sizes={slot: size})
        if loss.expected - loss.gain < _SURE:
            longer = replace(writer, sizes={**writer.sizes, slot: size + SHORTEST})
            again = await arrival_of(longer).first_loss([slot], weight_in(longer), _SURE - 1)
            if not again:
                slots.remove(slot)
                continue
        client.trial.cite({loss.marked.position: False})
        if own := await arrival_of(alone).first_loss([slot], weight_in(alone), 0):
            return await _cut_of_a_text(client, alone, own, weights, loss)
        return altered("prompt_cut_at", loss.marked, plain, place=named(slot), **counted)
    # Some servers leave what they had cached out of the count. A marked prompt is new to any cache.
    marked = await full.reply(watched(kinds))
    if max(gain(plain, small, 0), gain(marked, small, 0) - await weight_in(writer)(watched(kinds))) < least:
        return altered("window_cuts", plain, small, **counted)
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


async def too_large(client: ClientTrial, writer: TextWriter, refused: Reply) -> Outcome:
    """Finds which size is refused: the body's, that of one kind of text, or the whole prompt's."""
    error, brief = refused.reading.error, await client.briefly(replace(writer, sizes={}).body())
    if not error or refused.retryable:
        return failure_of(refused, brief)
    total = sum(writer.sizes.values())
    suspects = [("the body", "bytes", client.workload.size, dict[Slot, int]())] if client.workload.size else []
    if error.kind is not ErrorKind.CONTEXT_LENGTH or client.workload.api is Api.EMBEDDINGS:
        longest = (max(kind, key=lambda slot: slot.size) for kind in by_place([*writer.sizes]))
        suspects += [
            (named(slot), "characters", slot.size, {slot: slot.room}) for slot in longest if slot.room > SHORTEST
        ]

    async def is_refused(sizes: Mapping[Slot, int], size: int, share: float) -> bool:
        body = replace(writer, sizes={slot: round(each * share) for slot, each in sizes.items()}).body()
        return bool((await client.briefly(body, size=0 if sizes else round(size * share))).reading.error)

    what, unit, size, sizes = "the prompt", "characters", total, writer.sizes
    taken, too_much = 0.0, 1.0
    # The budget may end the search, and the refusal still stands.
    with suppress(Concluded):
        for suspect in suspects:
            if await is_refused(suspect[3], suspect[2], 1):
                what, unit, size, sizes = suspect
                break
        for _ in range(_HALVINGS):
            share = (taken + too_much) / 2
            taken, too_much = (taken, share) if await is_refused(sizes, size, share) else (share, too_much)
    facts = {"what": what, "unit": unit, "size": size, "taken": round(size * taken), "failure": refused.failure}
    return rejected("too_large", refused, brief, status=refused.status, **facts)
