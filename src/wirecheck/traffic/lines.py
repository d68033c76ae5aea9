"""Takes JSON Lines and printed logs apart into their records. A line that is damaged costs no other."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import IO

from wirecheck.traffic.damage import Damage, not_json
from wirecheck.traffic.documents import DOCUMENT_BYTES, TOO_LARGE
from wirecheck.traffic.records import Record
from wirecheck.wire.jsontext import parse_json
from wirecheck.wire.limits import MIB, LimitExceeded

_OPENING = 10


def read_lines(stream: IO[bytes], name: str) -> Iterator[Record | Damage]:
    for number in count(1):
        # In a call of its own, so that the line's text is freed before its exchange is examined.
        if (items := _next_line(stream, f"{name}:{number}")) is None:
            return
        while items:
            yield items.pop(0)


def read_printed(stream: IO[bytes], name: str) -> Iterator[Record | Damage]:
    """Indented objects among a program's other output. Each begins and ends with a brace alone on its line."""
    held, source = bytearray(), name
    for number, line in enumerate(iter(lambda: stream.readline(DOCUMENT_BYTES), b""), 1):
        edge = line.rstrip()
        if edge == b"{":
            if held:
                yield _parsed(bytes(held), source)
            held, source = bytearray(line), f"{name}:{number}"
        elif held and edge == b"}":
            yield _parsed(bytes(held + line), source)
            held.clear()
        elif held and line.startswith(b" ") and len(held) <= DOCUMENT_BYTES:
            held += line
    if held:
        yield _parsed(bytes(held), source)


def _next_line(stream: IO[bytes], source: str) -> list[Record | Damage] | None:
    line = stream.readline(DOCUMENT_BYTES + 1)
    if len(line) > DOCUMENT_BYTES:
        while line and not line.endswith(b"\n"):
            line = stream.readline(MIB)
        return [Damage(source, f"the line {TOO_LARGE}")]
    if not line:
        return None
    # A crash leaves zeros where a write was lost, and joined files keep their byte-order marks.
    line = line.lstrip(b"\0").removeprefix(BOM_UTF8)
    if not line or line.isspace() or line.startswith(b"[DONE]"):
        return []
    item = _parsed(line, source)
    if isinstance(item, Damage) and line.startswith(b'{"'):
        # A writer that was stopped in mid-line and started again puts its next record on the same line.
        with suppress(ValueError):
            return [item, Record(parse_json(line[line.rindex(line[:_OPENING], 1) :]), source)]
    return [item]


def _parsed(text: bytes, source: str) -> Record | Damage:
    try:
        return Record(parse_json(text), source)
    except LimitExceeded as error:
        return Damage(source, str(error))
    except ValueError as error:
        return Damage(source, not_json(error, with_line=False))
