"""What a contract repeats of the user's own texts and names."""

import re
from collections.abc import Iterator, Sequence

from benchmarks.mutation.places import USER_NAMED, is_text, names_in
from benchmarks.mutation.traffic import Recorded
from wirecheck.wire.request_fields import HARMLESS_FIELDS

_RUN_OF_WORDS = 4
_SAMPLE = 24
_SHORTEST_NAME = 8
"""A shorter name, such as `city`, may be in a contract by chance."""
_ANY_TEXT = r"start: /[\\s\\S]+/"
"""The grammar that a contract has in place of any other. A client's may begin alike."""
_PUBLIC = (".$schema", ".type", ".model", ".include")


def leaks(recording: Sequence[Recorded], contract: str) -> list[str]:
    words = _words(contract.replace(_ANY_TEXT, ""))
    runs = {run for length in range(1, _RUN_OF_WORDS + 1) for run in _runs(words, length)}
    found = set()
    for text in set(_users_own(recording)):
        if " " not in text and len(text) > _SAMPLE:
            # All images of one format begin alike.
            middle = text[(len(text) - _SAMPLE) // 2 :][:_SAMPLE]
            found.update([middle] if middle in contract else [])
        elif len(text) >= _SHORTEST_NAME and (own := _words(text)):
            found |= runs & set(_runs(own, min(len(own), _RUN_OF_WORDS)))
    # A parameter may be called `description`, as a field of the API is.
    found -= {name for each in recording for slot in each.slots for name in names_in(slot.place)}
    found -= HARMLESS_FIELDS
    return sorted(run for run in found if len(run) >= _SHORTEST_NAME)


def _users_own(recording: Sequence[Recorded]) -> Iterator[str]:
    for slot in (slot for each in recording for slot in each.slots if slot.place[-1] not in _PUBLIC):
        if slot.place[-1] == USER_NAMED:
            yield slot.key
        is_name = slot.place[-1] in (".name", ".user", ".user_id", USER_NAMED) or slot.place[-2:] == (".enum", "[]")
        if slot.type == "string" and slot.place[-2] not in _PUBLIC and (is_name or is_text(slot.value)):
            yield slot.value


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _runs(words: list[str], length: int) -> Iterator[str]:
    return (" ".join(words[start : start + length]) for start in range(len(words) - length + 1))
