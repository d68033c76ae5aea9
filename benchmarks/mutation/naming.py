"""Whether a sentence names the thing that a mutant changes."""

import re
from collections import defaultdict
from collections.abc import Iterable

from benchmarks.mutation.mutants import ANSWER, BODY, PROMPT
from benchmarks.mutation.places import REQUEST, Place, names_in

_OF_SIZES = {
    BODY: r"\b(?:body|bytes)\b",
    PROMPT: r"\b(?:window|(?:length|size) of (?:the|a) prompt|long(?:est)? prompts?)\b",
    ANSWER: r"\b(?:long(?:est)? answers?|answers? of [\d,]+ tokens|length of (?:the|an) answer)\b",
}
_OF_REPLIES = r"\b(?:repl(?:y|ies)|events?|chunks?|streams?)\b|\$\."
_MOST_COVERED = 12
"""To name a small object is to name its fields. To name `messages` says nothing of one of them."""


class Names:
    def __init__(self, places: Iterable[Place]) -> None:
        self._places = set(places) - set(_OF_SIZES)
        self._parents = defaultdict(set)
        for place in self._places:
            if names := names_in(place):
                self._parents[names[-1]].add((place[0] == REQUEST[0], *names[-2:-1]))

    def is_named(self, place: Place, sentence: str) -> bool:
        if place in _OF_SIZES:
            return bool(re.search(_OF_SIZES[place], sentence))
        if not names_in(place):
            return "[DONE]" in sentence
        if self._is_mentioned(place, sentence):
            return True
        holders = (place[:length] for length in range(2, len(place)) if names_in(place[:length]))
        return any(
            self._is_small(holder) and _is_code(names_in(holder)[-1], sentence) and self._is_mentioned(holder, sentence)
            for holder in holders
        )

    def _is_mentioned(self, place: Place, sentence: str) -> bool:
        """A path in the sentence must end in its name. A name that several places have needs its parent too."""
        *outer, name = names_in(place)
        if not re.search(rf"{_word(name)}(?!\]?(?:\[[^\]]*\])*\.[\w$])", sentence):
            return False
        if len(self._parents[name]) == 1:
            return True
        if outer and re.search(_word(outer[-1]), sentence):
            return True
        if place[0] == REQUEST[0]:
            return not outer and _is_code(name, sentence)
        return len(outer) <= 2 and len(place) <= 4 and bool(re.search(_OF_REPLIES, sentence))

    def _is_small(self, holder: Place) -> bool:
        return sum(place[: len(holder)] == holder for place in self._places) <= _MOST_COVERED


def _word(name: str) -> str:
    return rf"(?<![\w$]){re.escape(name)}(?!\w)"


def _is_code(name: str, sentence: str) -> bool:
    """It is no word of English, or it stands in quotes, in a path, in a list, or alone."""
    pattern = rf"""[`"'.\[]{name}\b|(?:^|[,:] ){name}\b(?! [a-z])|\bfield {name}\b"""
    return not name.isalpha() or bool(re.search(pattern, sentence))
