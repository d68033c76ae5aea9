"""Each request beside what became of it, and the mark by which the two sides are paired."""

import re
from dataclasses import dataclass
from functools import cached_property

from wirecheck.wire.exchange import Exchange, FailureKind
from wirecheck.wire.modes import mode_of
from wirecheck.wire.reading import Reading

MARK = re.compile(r"ref\d{4}x\d{4}")
"""The first number is the run's own, so that no cache answers. The second is the request's."""


def new_mark(run: int, request: int) -> str:
    return f"ref{run:04}x{request % 10_000:04}"


def marks_in(body: bytes) -> list[str]:
    return MARK.findall(body.decode("latin-1"))


@dataclass(frozen=True, eq=False)
class RequestPair:
    probes: tuple[str, ...]
    """The ids of the cases that it holds."""
    sent: Exchange
    arrived: tuple[Exchange, ...]
    """None where the gateway answered by itself, and several where it tried again."""
    alone: bool = True
    """Whether nothing else was in flight."""

    @cached_property
    def client(self) -> Reading:
        return Reading(self.sent)

    @cached_property
    def upstream(self) -> Reading | None:
        """The last arrival that asks for an answer. A gateway may also ask for other things, such as a token count."""
        readings = [Reading(each) for each in self.arrived if each.request.method == "POST"]
        return next((each for each in reversed(readings) if mode_of(each)), readings[-1] if readings else None)

    @property
    def found_no_gateway(self) -> bool:
        return self.sent.failure_kind is FailureKind.REFUSED

    @property
    def mode(self) -> str:
        mode = mode_of(self.client)
        return mode.name if mode else ""
