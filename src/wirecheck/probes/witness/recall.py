"""Code words as a witness: a model can repeat only those that reached it, whatever the count says."""

from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import Generic, TypeVar

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.prompts import CANARY, NOTE, QUESTION
from wirecheck.probes.witness.counting import says_canary

Place = TypeVar("Place", bound=Hashable)

WORDS = (CANARY, "walrus", "lantern", "violin")


class CodeWords(Generic[Place]):
    """A word for each of the first few places, and the one question that asks for all."""

    def __init__(self, places: Iterable[Place]) -> None:
        self._words = dict(zip(places, WORDS, strict=False))
        if len(self._words) == 1:
            self.notes, self.question = dict.fromkeys(self._words, NOTE), QUESTION
        else:
            self.notes = {place: f"One code word is {word}." for place, word in self._words.items()}
            self.question = f"What are the {'four ' if len(self._words) == len(WORDS) else ''}code words?"

    def missing_from(self, reply: Reply) -> list[Place]:
        return [place for place, word in self._words.items() if not says_canary(reply, word)]

    def held_in(self, text: str) -> list[Place]:
        return [place for place, word in self._words.items() if word in text]

    async def can_be_listed(self, ask: Callable[[str], Awaitable[Reply]]) -> bool:
        """Whether the model repeats them all when it is given them in the plainest way."""
        told = " ".join(self.notes.values())
        reply = await ask(f"{told} {self.question}")
        # A model that copies its prompt has not shown that it can find a word in it.
        return not self.missing_from(reply) and told not in reply.text
