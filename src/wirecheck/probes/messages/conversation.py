"""A conversation of ordinary shape, every text of which must arrive whole."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

from wirecheck.experiment.outcome import Outcome, skipped
from wirecheck.experiment.prompts import FILLER, NOTE, QUESTION, system, user
from wirecheck.experiment.trial import Trial
from wirecheck.experiment.uses import Use, inserting, opening, question
from wirecheck.probes.witness.arrival import TextEnd, marked_text
from wirecheck.probes.witness.conversation import MarkedConversation, each_text_arrives
from wirecheck.probes.witness.delivery import delivery
from wirecheck.wire.grouping import grouped
from wirecheck.wire.prompt import Message, Prompt
from wirecheck.wire.vocabulary import Verdict

_TURNS = 12
_IN_PARTS = 7
_LONG, _SHORT = 400, 100
"""Characters. The whole stays under 1,000 tokens, from where servers begin to cache prompts."""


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


_WITH_WORDS = (_TurnText(0), _TurnText(1), _TurnText(4), _TurnText(_IN_PARTS, 2))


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
                    _LONG if text in _WITH_WORDS else _SHORT,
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
    kinds = [*grouped(shape.texts, lambda text: (text.role, bool(text.part)))]
    with_words = [text for text in _WITH_WORDS if text in shape.texts]
    return await each_text_arrives(trial, MarkedConversation(kinds, with_words, shape.messages, lambda text: text.what))
