"""What all the trials of one run have in common."""

import asyncio
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Protocol

from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.outcome import Outcome
from wirecheck.experiment.uses import Use
from wirecheck.wire.modes import Mode
from wirecheck.wire.reading import Api
from wirecheck.wire.run import ResultId

Witnesses = dict[object, tuple["asyncio.Task[Any]", Any]]
"""By witness and mode: the task that works it out, and the trial that holds its evidence."""


class Transport(Protocol):
    """The engine's side of a trial."""

    replies: list[Reply]
    """Every attempt so far."""

    async def ask(self, call: Call) -> Reply: ...


@dataclass(frozen=True)
class Calibration:
    """What a mode's first requests showed, so that one refused field does not spoil every probe."""

    limit_field: str | None = None
    takes_temperature: bool = True
    headroom: int = 0
    """Tokens added to each limit, for a model that thinks before it answers."""
    streams_unasked: bool = False
    forms: tuple[str, ...] = ()
    """Those in which every prompt is written."""


@dataclass
class RunContext:
    transport: Transport
    model: str
    embedding_model: str = ""
    deep: bool = False
    burst: int = 0
    window: int = 0
    concurrency: int = 1
    primary: Api = Api.CHAT
    """The first API that the server turned out to have."""
    calibrations: dict[Mode, Calibration] = field(default_factory=dict)
    unusable: dict[Mode, Outcome] = field(default_factory=dict)
    """What becomes of a feature in a mode whose plainest request failed."""
    selected: Collection[ResultId] = ()
    outcomes: dict[ResultId, Outcome] = field(default_factory=dict)
    """Of the earlier phases."""
    differences: dict[ResultId, Use] = field(default_factory=dict)
    """The features among them that failed."""
    suspects: list[frozenset[str]] = field(default_factory=list)
    """What made a generated request fail in one mode, and is tried first in the next."""
    witnesses: Witnesses = field(default_factory=dict)
    samples: "count[int]" = field(default_factory=lambda: count(1000))
    """Sample numbers that no call has had."""
    nonce: str = field(default_factory=lambda: secrets.token_hex(4))
    """For a prompt that no cache may have seen."""


@dataclass(frozen=True)
class Rerun:
    """An experiment made again. It sends the `fresh` requests anew, and those that had company the first time."""

    number: int
    fresh: frozenset[object]
    exclusive: bool = True
    witnesses: Witnesses = field(default_factory=dict)
