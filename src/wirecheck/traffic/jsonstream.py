"""Reads JSON of any size, and holds one item of its long lists at a time."""

import re
from collections.abc import Container, Iterator
from io import TextIOWrapper
from typing import IO, Any, NamedTuple

import ijson  # type: ignore[import-untyped]

from wirecheck.wire.limits import BODY_BYTES, MIB, NESTING

Path = tuple[str | None, ...]
"""The keys that lead to a value. None stands for any item of a list."""

MOST_VALUES = 3_000_000
"""The most values in one item. An object or a list counts as four."""

_BLOCK = 256 * 1024
# A little more than the largest body in base64.
_LONGEST_RUN = BODY_BYTES * 4 // 3 + MIB
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F]..)")
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_MARK = "\U0010fffe"
"""Stands for a byte that is not UTF-8. It is no character, so no text holds it."""


class BadItem(NamedTuple):
    problem: str


def items_in(stream: IO[bytes], lists: Container[Path]) -> Iterator[tuple[Path | None, Any]]:
    """Each item of these lists, with its path; and, under None, each document that has none of them.

    Raises ValueError at a syntax error, after the items before it.
    """
    opened: list[Any] = []
    keys: list[str | None] = []
    listed: Path | None = None
    depth = values = 0  # `depth` is that of the open list's items.
    had_list, problem = False, ""
    for event, value in _events(stream):
        if event == "map_key":
            keys[-1] = value
            continue
        values += 1
        if event == "start_map" or event == "start_array":
            if event == "start_array" and listed is None and tuple(keys) in lists:
                listed, depth, values, had_list, problem = tuple(keys), len(keys) + 1, 0, True, ""
            opened.append({} if event == "start_map" else [])
            keys.append(None)
            values += 2
            if len(keys) > NESTING:
                raise ValueError(f"JSON is nested more than {NESTING} levels deep")
            continue
        if event == "string":
            if _MARK in value:
                problem = "it holds bytes that are not UTF-8"
        elif event == "end_map" or event == "end_array":
            value = opened.pop()
            keys.pop()
            if len(keys) < depth:
                listed, depth = None, 0
        elif event == "number" and type(value) is not int:
            value = float(value)
        if values > MOST_VALUES:
            problem = f"it has more than {MOST_VALUES:,} values"
        if len(keys) == depth:
            if listed is not None or not had_list:
                yield listed, BadItem(problem) if problem else value
            values, problem, had_list, value = 0, "", listed is not None, None
        elif problem:
            continue
        elif keys[-1] is None:
            opened[-1].append(value)
        else:
            opened[-1][keys[-1]] = value


def _events(stream: IO[bytes]) -> Iterator[tuple[str, Any]]:
    events = ijson.sendable_list()
    parser, offset = ijson.basic_parse_coro(events, multiple_values=True), 0
    try:
        for block in _blocks(stream):
            offset += len(block)
            parser.send(block)
            yield from events
            events.clear()
        parser.close()
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        yield from events
        # The library's own message quotes the text, which may hold a key.
        what = (
            "it ends too early" if "premature EOF" in str(error) else f"it has an error in its first {offset:,} bytes"
        )
        raise ValueError(f"it is not valid JSON: {what}") from None
    yield from events


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    """Without what would stop the parser, or fill the memory, and so cost every later item."""
    text, run = TextIOWrapper(stream, "utf-8", "surrogateescape", newline=""), 0
    held = bytearray()
    while block := text.read(_BLOCK):
        # An escape must not be split.
        while "\\" in block[-12:] and len(block) < 2 * _BLOCK and (more := text.read(1024)):
            block += more
        run = 0 if '"' in block else run + len(block)
        if run > _LONGEST_RUN and "\\" not in block and "," not in block:
            continue  # The middle of a string that is past the limit on a body whatever follows, such as a film.
        if _SURROGATE.search(block):
            # The parser refuses half a pair.
            block = _ESCAPE.sub(lambda escape: "\\ufffd" if escape[1] else escape[0], block)
        held += (block if block.isascii() else _BAD_BYTE.sub(_MARK, block)).encode()
        # The parser reads an unfinished string again with each block, so a long one is given to it at once.
        if not run or len(held) > _LONGEST_RUN or "," in block:
            yield bytes(held)
            held.clear()
    if held:
        yield bytes(held)
