"""A reversible tokenizer whose counts resemble a real one's: whole common words, pieces of the rest, then bytes."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import product
from string import ascii_lowercase, ascii_uppercase, digits, punctuation

from wirecheck.mock.model import words

END = -1
"""Ends a turn. It has no text, and no id that a request could name."""

LONGEST_TOKEN = 16
HIGHEST_ID = 200_000
"""Requests name ids from real vocabularies, which are larger than this one. Such ids wrap around."""

_PIECE = re.compile(r" ?[A-Z]?[a-z]{1,32}| ?[A-Z]{1,32}|[0-9]{1,3}| ?[!-/:-@\[-`{-~]{1,32}|\n\n| {4}|.", re.DOTALL)
_JSON_RUNS = ('":"', '","', '":{"', '":["', '":[{"', '"},"', '"],"', '"}}', '"]}', '"},{"', '"}},"', '"}]}', '},"')


@cache
def vocabulary() -> tuple[bytes, ...]:
    """Each token's bytes, by id. Control and non-ASCII bytes come last, so that every low id is readable text."""
    texts = dict.fromkeys(text.encode() for text in _token_texts())
    return tuple(texts | dict.fromkeys(bytes([byte]) for byte in range(256)))


@cache
def token_ids() -> dict[bytes, int]:
    return {text: token for token, text in enumerate(vocabulary())}


def known(token: int) -> int:
    return token % len(vocabulary())


def encode(text: str) -> list[int]:
    return [token for piece in _PIECE.findall(text) for token in _encode_piece(piece)]


def bytes_of(token: int) -> bytes:
    return b"" if token == END else vocabulary()[token]


def decode(tokens: Iterable[int]) -> str:
    return b"".join(map(bytes_of, tokens)).decode(errors="replace")


@lru_cache(maxsize=20_000)
def _encode_piece(piece: str) -> tuple[int, ...]:
    ids, rest, tokens = token_ids(), piece.encode(errors="replace"), []
    while rest:
        length = min(len(rest), LONGEST_TOKEN)
        while rest[:length] not in ids:
            length -= 1
        tokens.append(ids[rest[:length]])
        rest = rest[length:]
    return tuple(tokens)


def _token_texts() -> Iterator[str]:
    yield from map(chr, range(ord("!"), ord("~") + 1))
    yield from _spellings([*words.FREQUENT, *words.STORY, *words.FUNCTION, *words.OTHER])
    yield from ("\n\n", "    ", "...", "```", "JSON", " JSON", *_JSON_RUNS)
    yield from _spellings([*_runs(ascii_lowercase, 3)])
    yield from _runs(digits, 3)
    for run in (*_runs(ascii_uppercase, 2), *_runs(punctuation, 2)):
        yield from (run, f" {run}")


def _spellings(stems: list[str]) -> list[str]:
    capitalised = [stem.capitalize() for stem in stems]
    return [f" {stem}" for stem in stems + capitalised] + stems + capitalised


def _runs(alphabet: str, longest: int) -> Iterator[str]:
    return ("".join(run) for length in range(1, longest + 1) for run in product(alphabet, repeat=length))
