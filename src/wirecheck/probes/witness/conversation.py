"""Whether each text of a conversation arrives whole.

There are two witnesses. A tokenizer's count shows the marks at both ends of each text. Code words at the ends of four
texts show what a count may hide, since a gateway can count what it received and pass on less.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, altered, honoured, ignored
from wirecheck.experiment.prompts import user
from wirecheck.experiment.trial import SHORT, Trial
from wirecheck.probes.witness.arrival import Arrival, ArrivalTest, arrival_of
from wirecheck.probes.witness.counting import mark_tokens
from wirecheck.probes.witness.delivery import answered_delivery
from wirecheck.probes.witness.recall import CodeWords, Place
from wirecheck.probes.witness.thinking import thinks_at_length
from wirecheck.wire.prompt import Message, Prompt, Tool
from wirecheck.wire.vocabulary import Verdict

_ANSWER_TOKENS = 48


@dataclass(frozen=True)
class MarkedConversation(Generic[Place]):
    kinds: Sequence[Sequence[Place]]
    """Its texts, grouped by how a template writes them."""
    with_words: Sequence[Place]
    messages: Callable[[Mapping[Place, str], Collection[Place]], Sequence[Message]]
    """Writes it up to the question, with these notes, and with marks on these texts."""
    what: Callable[[Place], str]
    tools: tuple[Tool, ...] = ()
    instructions: Callable[[Mapping[Place, str], Collection[Place]], str | None] = lambda notes, marked: None

    def prompt(self, trial: Trial, words: CodeWords[Place], marked: Collection[Place], limit: int = SHORT) -> Prompt:
        messages = [*self.messages(words.notes, marked), user(words.question)]
        return trial.prompt(messages, limit, tools=self.tools, instructions=self.instructions(words.notes, marked))


async def each_text_arrives(trial: Trial, talk: MarkedConversation[Place]) -> Outcome:
    try:
        return await _witnessed(trial, talk)
    except Concluded as early:
        return early.outcome


async def _witnessed(trial: Trial, talk: MarkedConversation[Place]) -> Outcome:
    words, every = CodeWords(talk.with_words), tuple(text for kind in talk.kinds for text in kind)

    def written(marked: Collection[Place]) -> Prompt:
        return talk.prompt(trial, words, marked, _ANSWER_TOKENS)

    async def counted(marked: Collection[Place]) -> Reply:
        ask = trial.observe if marked else trial.control
        return await ask(await trial.cheaply(written(marked)))

    async def plainly(text: str) -> Reply:
        return await trial.ask(trial.prompt(text, _ANSWER_TOKENS), control=True)

    each = await trial.fixture(mark_tokens)
    by_count_alone = bool(each) and thinks_at_length(trial)
    prompt = trial.unanswered(written(every)) if by_count_alone else written(every)
    reply = await trial.treat(prompt, control=prompt.but(messages=prompt.messages[-1:]))
    unsaid = words.missing_from(reply)
    outcome = honoured("canary_repeated", reply, what="each of several texts of a conversation")
    if each and reply.usage.input_tokens:
        arrival = ArrivalTest(counted, {every: reply})
        if lost := await _first_loss(arrival, talk, each):
            return lost
        if not unsaid:
            return outcome
        if by_count_alone or not await words.can_be_listed(plainly):
            added = await arrival.gain(every, each * len(every))
            return honoured("padding_counted", reply, await arrival.reply(), what=trial.use.what, tokens=added)
    found = []
    for text in unsaid:
        # A model may forget one word of four, so the text gets an experiment of its own.
        alone = talk.prompt(trial, CodeWords([text]), ())
        own = await answered_delivery(trial, alone, by_count=bool(each))
        own = replace(own, facts=own.facts | {"what": f"the end of {talk.what(text)}"})
        if own.verdict is not Verdict.HONOURED and own.verdict.decided:
            return own
        found.append(own)
    if undecided := [own for own in found if not own.verdict.decided]:
        return undecided[0]
    return replace(found[0], deciding=(reply, *found[0].deciding[:1])) if found else outcome


async def _first_loss(arrival: ArrivalTest[Place], talk: MarkedConversation[Place], each: int) -> Outcome | None:
    if not (losses := await arrival.losses(talk.kinds, each)):
        return None
    loss = losses[0]
    facts = {"what": talk.what(loss.part), "expected": loss.expected, "tokens": loss.gain}
    if arrival_of(loss.gain, loss.expected) is Arrival.LOST:
        return ignored("marks_dropped", loss.marked, loss.plain, **facts)
    return altered("marks_cut", loss.marked, loss.plain, **facts)
