"""A conversation of ordinary shape, every text of which must arrive whole.

There are two witnesses. A tokenizer's count shows the marks at both ends of each text. Code words at the ends of four
texts show what a count may hide, since a gateway can count what it received and pass on less.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, altered, honoured, ignored, skipped
from wirecheck.experiment.prompts import CANARY, FILLER, NOTE, QUESTION, system, user
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, inserting, opening, question
from wirecheck.probes.witness.arrival import Arrival, ArrivalTest, TextEnd, arrival_of, marked_text
from wirecheck.probes.witness.counting import mark_tokens, says_canary
from wirecheck.probes.witness.delivery import answered_delivery, delivery
from wirecheck.probes.witness.thinking import thinks_at_length
from wirecheck.wire.grouping import grouped
from wirecheck.wire.prompt import Message, Prompt
from wirecheck.wire.vocabulary import Verdict

_TURNS = 12
_IN_PARTS = 7
_LONG, _SHORT = 400, 100
"""Characters. The whole stays under 1,000 tokens, from where servers begin to cache prompts."""
_ALL_WORDS = "What are the four code words?"
_ANSWER_TOKENS = 48


class _TurnText(NamedTuple):
    turn: int
    """0 is the system message."""
    part: int = 0
    """0 in a message that has no parts."""

    @property
    def role(self) -> str:
        if not self.turn:
            return "system"
        return "user" if self.turn % 2 else "assistant"

    @property
    def what(self) -> str:
        if not self.turn:
            return "the system message of a conversation"
        whole = f"{self.role} turn {self.turn} of a conversation of {_TURNS + 1}"
        return f"text part {self.part} of 3 in {whole}" if self.part else whole


_WORDS = {_TurnText(0): CANARY, _TurnText(1): "walrus", _TurnText(4): "lantern", _TurnText(_IN_PARTS, 2): "violin"}


@dataclass(frozen=True)
class _Shape:
    has_system: bool = True
    has_parts: bool = True

    @property
    def texts(self) -> list[_TurnText]:
        texts = [_TurnText(0)] if self.has_system else []
        for turn in range(1, _TURNS + 1):
            parts = (1, 2, 3) if turn == _IN_PARTS and self.has_parts else (0,)
            texts += [_TurnText(turn, part) for part in parts]
        return texts

    def messages(self, notes: Mapping[_TurnText, str], marked: Collection[_TurnText] = ()) -> list[Message]:
        """Each text has a line break near its start, and its note at its end."""
        messages = []
        for _, same_turn in groupby(self.texts, lambda text: text.turn):
            texts = [*same_turn]
            parts = tuple(
                marked_text(
                    _LONG if text in _WORDS else _SHORT,
                    (TextEnd.START, TextEnd.END) if text in marked else (),
                    first="Read on.\n",
                    last=notes.get(text, ""),
                    number=10 + text.turn,
                )
                for text in texts
            )
            messages.append(Message(texts[0].role, parts if texts[0].part else parts[0]))
        return messages


def _without_conversation(prompt: Prompt) -> Prompt:
    earlier = prompt.messages[: question(prompt.messages)]
    if len(earlier) < _TURNS or not any(len(each.text) >= _LONG for each in earlier if each.role == "assistant"):
        return prompt
    return prompt.but(messages=prompt.messages[len(earlier) :])


CONVERSATION = Use("each text of a conversation", inserting(opening, *_Shape().messages({})), _without_conversation)


async def whole_conversation(trial: Trial) -> Outcome:
    """A system message or a list of parts that fails even alone has its own probe, and is left out."""
    outcome = await _outcome(trial, _Shape())
    if outcome.verdict is Verdict.HONOURED or not outcome.verdict.decided:
        return outcome
    if (shape := await _working_shape(trial)) != _Shape():
        outcome = await _outcome(trial, shape)
    if outcome.verdict in (Verdict.REJECTED, Verdict.BROKEN) and "failure" in outcome.facts:
        # Nothing is lost in silence, and other probes say what is refused.
        words = sum(len(each.text.split()) for each in shape.messages({}))
        return skipped("needs_room", words=words, failure=outcome.facts["failure"])
    return outcome


async def _working_shape(trial: Trial) -> _Shape:
    async def arrives(*messages: Message) -> bool:
        aside = replace(trial, evidence={}, comparisons=[], transient_failures=[])
        prompt = trial.prompt(messages)
        if (await aside.ask(prompt, control=True)).failure:
            return False
        outcome = await aside.conclude(partial(delivery, prompt=prompt))
        return outcome.verdict is Verdict.HONOURED or not outcome.verdict.decided

    return _Shape(
        has_system=await arrives(system(NOTE), user(QUESTION)),
        has_parts=await arrives(user((f"{FILLER} ", f"{NOTE} {QUESTION}")))
        and await arrives(user((f"{NOTE} ", QUESTION))),
    )


async def _outcome(trial: Trial, shape: _Shape) -> Outcome:
    try:
        return await _witnessed(trial, shape)
    except Concluded as early:
        return early.outcome


async def _witnessed(trial: Trial, shape: _Shape) -> Outcome:
    notes = {text: f"One code word is {word}." for text, word in _WORDS.items() if text in shape.texts}

    def written(marked: Collection[_TurnText]) -> Prompt:
        return trial.prompt([*shape.messages(notes, marked), user(_ALL_WORDS)], _ANSWER_TOKENS)

    async def counted(marked: Collection[_TurnText]) -> Reply:
        ask = trial.observe if marked else trial.control
        return await ask(await trial.cheaply(written(marked)))

    each = await trial.fixture(mark_tokens)
    by_count_alone = bool(each) and thinks_at_length(trial)
    prompt = trial.unanswered(written(shape.texts)) if by_count_alone else written(shape.texts)
    reply = await trial.treat(prompt, control=prompt.but(messages=prompt.messages[-1:]))
    unsaid = [text for text in notes if not says_canary(reply, _WORDS[text])]
    outcome = honoured("canary_repeated", reply, what="each of several texts of a conversation")
    if each and reply.usage.input_tokens:
        kinds = [*grouped(shape.texts, lambda text: (text.role, bool(text.part)))]
        every = tuple(text for kind in kinds for text in kind)
        arrival = ArrivalTest(counted, {every: reply})
        if lost := await _first_loss(arrival, kinds, each):
            return lost
        if not unsaid:
            return outcome
        if by_count_alone or not await _lists_words(trial, notes):
            added = await arrival.gain(every, each * len(every))
            return honoured("padding_counted", reply, await arrival.reply(), what=trial.use.what, tokens=added)
    found = []
    for text in unsaid:
        # A model may forget one word of four, so the text gets an experiment of its own.
        alone = trial.prompt([*shape.messages({text: NOTE}), user(QUESTION)])
        own = await answered_delivery(trial, alone, by_count=bool(each))
        own = replace(own, facts=own.facts | {"what": f"the end of {text.what}"})
        if own.verdict is not Verdict.HONOURED and own.verdict.decided:
            return own
        found.append(own)
    if undecided := [own for own in found if not own.verdict.decided]:
        return undecided[0]
    return replace(found[0], deciding=(reply, *found[0].deciding[:1])) if found else outcome


async def _first_loss(arrival: ArrivalTest[_TurnText], kinds: list[list[_TurnText]], each: int) -> Outcome | None:
    if not (losses := await arrival.losses(kinds, each)):
        return None
    loss = losses[0]
    facts = {"what": loss.part.what, "expected": loss.expected, "tokens": loss.gain}
    if arrival_of(loss.gain, loss.expected) is Arrival.LOST:
        return ignored("marks_dropped", loss.marked, loss.plain, **facts)
    return altered("marks_cut", loss.marked, loss.plain, **facts)


async def _lists_words(trial: Trial, notes: Mapping[_TurnText, str]) -> bool:
    """Whether the model repeats all the code words when it is given them in the plainest way."""
    reply = await trial.ask(trial.prompt(" ".join([*notes.values(), _ALL_WORDS]), _ANSWER_TOKENS), control=True)
    return all(says_canary(reply, _WORDS[text]) for text in notes)
