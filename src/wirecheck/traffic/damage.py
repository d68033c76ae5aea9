"""What is said of input that cannot be read."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from wirecheck.wire.text import one_line

_Read = TypeVar("_Read")


@dataclass(frozen=True, slots=True)
class Damage:
    source: str
    """The file, and the line or entry in it."""
    problem: str

    def __str__(self) -> str:
        return one_line(f"{self.source}: {self.problem}")


class UnknownFormat(ValueError):
    """The file is no recording, as opposed to a damaged one."""

    def __init__(self, cause: str = "it is in no known format") -> None:
        super().__init__(
            f"{cause}. The formats are HAR; vcrpy, Ruby VCR and go-vcr cassettes; httpmock and nock recordings; "
            "JSON Lines with a `request` and a `response` on each line; batch files; LiteLLM's logs; wirecheck's "
            "run files and recordings; the output of `curl -i` and `curl -v`; and a bare stream or JSON reply"
        )


class NotHttp(ValueError):
    """A sound cassette of another protocol, such as WebSocket or gRPC."""

    def __init__(self) -> None:
        super().__init__("it is a cassette that holds no HTTP")


def attempt(read: Callable[[Any, str], _Read], entry: object, source: str) -> _Read | Damage:
    """One entry of a file. Its damage costs no other entry."""
    try:
        return read(entry, source)
    except ValueError as error:
        return Damage(source, str(error))


def not_json(error: ValueError, with_line: bool = True) -> str:
    if isinstance(error, UnicodeDecodeError):
        return f"byte {error.start} is not UTF-8"
    return "it is not valid JSON: " + re.sub(r" \(char \d+\)" + ("" if with_line else r"|line \d+ "), "", str(error))
