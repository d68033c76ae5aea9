"""Token counts as a witness, once they have been shown to follow the prompt."""

from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Outcome, altered, broken, honoured, lacking
from wirecheck.experiment.prompts import CANARY, FILLER, NOTE, NOTE_WEIGHT, QUESTION, assistant, padding, system, user
from wirecheck.experiment.trial import Trial, together
from wirecheck.probes.witness.arrival import (
    ALL_ENDS,
    JOINTS,
    LEAST_WEIGHT,
    SHORTEST,
    Arrival,
    arrival_of_marks,
    marked_text,
    whole_marks,
)
from wirecheck.probes.witness.listening import fixed_replies
from wirecheck.wire.prompt import Prompt

SLACK = JOINTS
"""Tokens by which two renderings of one prompt may differ at the joints."""


async def asked_plainly(trial: Trial, text: str) -> Reply:
    return await trial.control(trial.prompt(f"{text} {QUESTION}"))


async def counted_plainly(trial: Trial, text: str) -> Reply:
    return await trial.control(trial.unanswered(trial.prompt(f"{text} {QUESTION}")))


async def note_tokens(trial: Trial) -> int | None:
    """Returns what the note adds to a user message, or None unless that is about its length and one prompt counts
    the same twice."""
    if trial.count_spread:
        return None
    replies = await together(counted_plainly(trial, text) for text in (NOTE, FILLER))
    noted, plain = [reply.usage.input_tokens for reply in replies]
    if not (noted and plain):
        return None
    first = await trial.control(trial.baseline)
    if replies[0].text == first.text:
        fixed = await trial.shared(fixed_replies, control=True)
        if fixed:
            return None
    again = await trial.control(await trial.cheap())
    return (
        noted - plain
        if first.usage.input_tokens == again.usage.input_tokens and NOTE_WEIGHT <= noted - plain <= len(NOTE)
        else None
    )


async def counts_are_real(trial: Trial) -> bool:
    return await trial.shared(note_tokens, control=True) is not None


async def mark_tokens(trial: Trial) -> int | None:
    """Returns what the marks at a text's two ends add, or None unless a tokenizer counts. They leave its length as it
    is, so they do not move a count that is guessed from characters."""
    if not await counts_are_real(trial):
        return None
    prompts = [await trial.cheap(marked_text(SHORTEST, marks)) for marks in (ALL_ENDS, ())]
    marked, plain = [(await trial.control(prompt)).usage.input_tokens or 0 for prompt in prompts]
    return marked - plain if LEAST_WEIGHT <= marked - plain <= SHORTEST else None


async def invented_count(trial: Trial, baseline: Reply) -> Outcome | None:
    """Returns None if the input count follows the length of the prompt."""
    if trial.count_spread:
        padded_by, extra, *replies = await gain_in_bulk(trial, trial.prompt(NOTE))
        return broken("count_invented", *replies) if extra < padded_by // 2 else None
    if await counts_are_real(trial):
        return None
    padded, plain = await counted_plainly(trial, NOTE), await counted_plainly(trial, FILLER)
    is_unmoved = padded.usage.input_tokens == plain.usage.input_tokens
    if await trial.shared(fixed_replies, control=True) or (is_unmoved and await _counts_system_text(trial)):
        # The count may be true, since the user's text does not arrive.
        raise lacking("messages.intact", padded, plain)
    return broken("count_invented", padded, plain, baseline, await trial.control(await trial.cheap()))


async def _counts_system_text(trial: Trial) -> bool:
    prompts = [await trial.cheap([system(text), user(QUESTION)]) for text in (NOTE, FILLER)]
    noted, plain = [(await trial.ask(prompt, control=True)).usage.input_tokens for prompt in prompts]
    return bool(noted and plain) and NOTE_WEIGHT <= (noted or 0) - (plain or 0) <= len(NOTE)


async def answer_tokens(trial: Trial, reply: Reply) -> int | None:
    """The output count without the thinking. The count of the thinking may be an estimate, so it is trusted only
    where the same answer leaves the same remainder twice more, after thinking of other lengths."""
    if not trial.calibration.thinking:
        return reply.usage.output_tokens
    if not (reply.call and reply.usage.reasoning_tokens):
        return None
    lengths = {reply.usage.reasoning_tokens}
    for sample in (1, 2):
        again = await trial.ask(reply.call, sample, control=True)
        if again.failure or (again.text, _remainder(again)) != (reply.text, _remainder(reply)):
            return None
        lengths.add(again.usage.reasoning_tokens or 0)
    return _remainder(reply) if len(lengths) == 3 else None


def _remainder(reply: Reply) -> int:
    return (reply.usage.output_tokens or 0) - (reply.usage.reasoning_tokens or 0)


async def counts_both_ways(trial: Trial, streamed: Reply, whole: Reply) -> Outcome:
    """Compare the counts of one request, streamed and not. Output counts only beside the same text."""
    ours, theirs = ([each.usage.input_tokens, each.usage.output_tokens] for each in (streamed, whole))
    same_text, thinks = streamed.text == whole.text, trial.calibration.thinking
    if ours[0] != theirs[0] or (same_text and not thinks and ours != theirs):
        return altered("stream_counts_differ", streamed, whole, streamed=ours, unstreamed=theirs)
    if same_text and thinks and _remainder(streamed) != _remainder(whole):
        in_stream = await answer_tokens(trial, streamed)
        if in_stream and (in_whole := await answer_tokens(trial, whole)):
            return altered("stream_answer_counts_differ", streamed, whole, streamed=in_stream, unstreamed=in_whole)
    return honoured("stream_counts_equal", streamed, whole, tokens=ours[0])


async def recalls(trial: Trial) -> bool:
    """Whether the model repeats a code word that it is given in the plainest way."""
    return says_canary(await asked_plainly(trial, NOTE))


def says_canary(reply: Reply, word: str = CANARY) -> bool:
    return word in f"{reply.text} {reply.thought} {[call.arguments for call in reply.calls]}".lower()


async def gain(trial: Trial, reply: Reply, reference: Prompt) -> tuple[int, Reply] | tuple[None, Reply]:
    """How many more input tokens `reply` had than `reference` has, and the reply to that. None when counts say
    nothing."""
    if not (reply.usage.input_tokens and await counts_are_real(trial)):
        return None, reply
    other = await trial.ask(
        trial.unanswered(reference.but(limit=reply.prompt.limit, exact_limit=reply.prompt.exact_limit)), control=True
    )
    if all(each.usage.input_tokens == each.usage.cached_tokens for each in (reply, other)):
        return None, reply  # Only the cached part is counted.
    if not other.usage.input_tokens:
        return None, reply
    extra = reply.usage.input_tokens - other.usage.input_tokens
    if extra > SLACK and await _only_the_stream_counts_it(trial, reply, other):
        return None, reply
    return extra, other


async def _only_the_stream_counts_it(trial: Trial, reply: Reply, other: Reply) -> bool:
    """A gateway whose upstream streams no usage counts the request that it got, with whatever it then drops. So a
    count that rises in a stream alone, under replies that are the same, says nothing."""
    if trial.context.plainest(trial.mode) is trial.mode or (reply.text, reply.calls) != (other.text, other.calls):
        return False
    ours, theirs = [(await trial.plainest.ask(each.prompt, control=True)).usage.input_tokens for each in (reply, other)]
    return bool(ours and theirs and ours - theirs <= SLACK)


class NoteCount(NamedTuple):
    """What the notes of a request added to its count."""

    noted: Reply
    plain: Reply
    added: int
    each: int
    """What one note adds to a user message."""
    notes: int = 1

    @property
    def arrival(self) -> Arrival:
        return arrival_of_marks(self.added, self.notes, self.each)

    @property
    def whole_notes(self) -> int:
        return whole_marks(self.added, self.each)


async def count_notes(trial: Trial, noted: Reply, blank: Prompt, notes: int = 1) -> NoteCount | None:
    """`blank` has filler in place of the notes. Returns None when counts say nothing."""
    added, plain = await gain(trial, noted, blank)
    if added is None or not (each := await trial.shared(note_tokens, control=True)):
        return None
    return NoteCount(noted, plain, added, each, notes)


def notes_between(noted: Reply, plain: Reply, each: int, notes: int = 1) -> NoteCount | None:
    """The same for two replies that are at hand."""
    if plain.failure or not (noted.usage.input_tokens and plain.usage.input_tokens):
        return None
    return NoteCount(noted, plain, noted.usage.input_tokens - plain.usage.input_tokens, each, notes)


async def gain_in_bulk(trial: Trial, prompt: Prompt) -> tuple[int, int, Reply, Reply]:
    """Pads the note by far more than counts wander. Returns the words added, the tokens added, and both replies."""
    words, plain = 6 * trial.count_spread + 60, await trial.cheaply(prompt)
    padded, other = (
        await trial.treat(plain.reworded(NOTE, f"{NOTE} {padding(words)}."), control=plain),
        await trial.control(plain),
    )
    return words, (padded.usage.input_tokens or 0) - (other.usage.input_tokens or 0), padded, other


async def turn_overhead(trial: Trial) -> float:
    """The tokens that the chat template spends on one more turn; 0 where counts say nothing."""
    turns = await trial.ask(await trial.cheap([user(FILLER), assistant(FILLER), user(FILLER)]), control=True)
    extra, _ = await gain(trial, turns, trial.prompt("\n\n".join([FILLER] * 3)))
    return 0 if extra is None else extra / 2 + 1
