"""Whether a workload's request is answered at its real size, and arrives whole.

It has two witnesses. The marks at the ends of the texts must weigh what they do when the texts are brief. And since a
gateway may count what it was sent and then cut it, a model that repeats code words must repeat those in this request.
"""

from dataclasses import replace

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Outcome, honoured, inconclusive
from wirecheck.probes.witness.arrival import TextEnd
from wirecheck.probes.witness.recall import WORDS, CodeWords
from wirecheck.probes.workload.client import ClientTrial, is_answer, is_unparsed_call
from wirecheck.probes.workload.sizes import at_full_size, first_cut, too_large
from wirecheck.probes.workload.sketch import Slot, by_place
from wirecheck.probes.workload.texts import TextWriter, named, not_testing, readable, turn_texts
from wirecheck.probes.workload.tools import descriptions


async def fits(client: ClientTrial) -> Outcome:
    sketch, weights = client.whole, await client.weights()
    turns = turn_texts(sketch)
    can_recall = await CodeWords(WORDS).can_be_listed(lambda text: client.in_words(client.plainly(text)))
    words = CodeWords(_spots(readable(turns)) if can_recall else ())
    writer = at_full_size(sketch, words.notes | {(readable(turns)[-1], TextEnd.END): words.question})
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
    if words.missing_from(reply):
        reply = await client.in_words(writer.body(), size=size)
    # A model that calls one of the client's tools has not said that it misses a word.
    could_answer = not reply.calls and not (reply.ran_out and not reply.text)
    if could_answer and words.missing_from(reply):
        # A model that misses a word where the same turns are short is too weak to show a cut.
        could_answer = not words.missing_from(await client.in_words(replace(writer, sizes={}).body()))
    if could_answer and (unseen := [slot for slot, _ in words.missing_from(reply)]):
        return inconclusive("code_word_lost", reply, places=list(dict.fromkeys(map(named, unseen))))
    if weights:
        return honoured("window_holds", reply, counted=reply.usage.input_tokens or 0)
    if not (words.notes and could_answer):
        return inconclusive("cut_cannot_be_seen", reply)
    outcome = honoured("code_words_repeated", reply, size=len(reply.exchange.request.body))
    return not_testing(outcome, ["a cut of any text but the longest, since the server's counts do not show it"])


async def _is_the_models(client: ClientTrial, writer: TextWriter, reply: Reply) -> bool:
    """Whether an empty reply has nothing to do with the size."""
    return is_unparsed_call(reply) and is_unparsed_call(await client.measured(replace(writer, sizes={}).body(), None))


def _spots(texts: list[Slot]) -> list[tuple[Slot, TextEnd]]:
    """Servers cut the start of a prompt, its oldest turns, or the end of a long text."""
    longest = sorted((max(kind, key=lambda slot: slot.size) for kind in by_place(texts)), key=lambda slot: -slot.size)
    first_turn = next((slot for slot in texts if "[user]" in slot.place), texts[0])
    spots = [(texts[0], TextEnd.START), (first_turn, TextEnd.START), *((slot, TextEnd.END) for slot in longest)]
    # The last text ends in the question.
    return [spot for spot in dict.fromkeys(spots) if spot != (texts[-1], TextEnd.END)]
