"""What all the trials of one run have in common."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Protocol

from wirecheck.experiment.calls import Backend, Call, Reply
from wirecheck.experiment.outcome import Outcome
from wirecheck.experiment.uses import Use
from wirecheck.wire.modes import Mode
from wirecheck.wire.reading import Api
from wirecheck.wire.run import ResultId

Fixtures = dict[object, tuple["asyncio.Task[Any]", Any]]
"""By fixture and mode: the task that works it out, and the trial that holds its evidence."""


class Transport(Protocol):
    """The engine's side of a trial."""

    replies: list[Reply]
    """Every attempt so far."""

    async def ask(self, call: Call) -> Reply: ...


SHORT = 16
"""The token limit of the baseline request: the lowest that every API allows."""


class Thinking(StrEnum):
    """Where a model's thinking goes."""

    SHOWN = "shown"
    IN_TEXT = "in_text"
    COUNTED = "counted"
    IN_TOTAL = "in_total"
    HIDDEN = "hidden"


@dataclass(frozen=True)
class Calibration:
    """What a mode's first requests showed, so that one refused field does not spoil every probe."""

    limit_field: str | None = None
    takes_temperature: bool = True
    headroom: int = 0
    """Tokens added to each limit, where the limit bounds the thinking too."""
    streams_unasked: bool = False
    forms: tuple[str, ...] = ()
    """Those in which every prompt is written."""
    coldest: float = 0
    """The lowest temperature that is accepted."""
    least_limit: int | None = None
    """None until a probe has needed it."""
    thinking: Thinking | None = None
    thinking_tokens: int = 0
    """On the baseline."""
    off_switch: Mapping[str, Any] = field(default_factory=dict)
    """The fields that turn thinking off. They are never sent unasked, but to name them."""
    streams_only: bool = False
    without_temperature: tuple[str, ...] = ()
    """The settings that are refused beside a temperature."""

    @property
    def short(self) -> int:
        return max(SHORT, self.least_limit or 0)


@dataclass(frozen=True)
class Conditions:
    """What makes one request meet different servers."""

    backends: tuple[Backend, ...] = ()
    count_spread: Mapping[Api, int] = field(default_factory=dict)
    """Where one backend counts one prompt differently each time: by how many tokens."""

    def backend_of(self, reply: Reply) -> str:
        return reply.label(self.backends[0].label) if self.backends else ""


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
    narrowed: bool = False
    """Whether the user or a contract chose the probes, so that one which seldom has anything to find is wanted."""
    has_embedding_url: bool = False
    past_window: bool = True
    window_with_tools: bool = False
    conditions: Conditions = field(default_factory=Conditions)
    calibrations: dict[Mode, Calibration] = field(default_factory=dict)
    unusable: dict[Mode, Outcome] = field(default_factory=dict)
    """What becomes of a feature in a mode whose plainest request failed."""
    selected: Collection[ResultId] = ()
    outcomes: dict[ResultId, Outcome] = field(default_factory=dict)
    """Of the queue's earlier batches."""
    differences: dict[ResultId, Use] = field(default_factory=dict)
    """The features among them that failed."""
    suspects: dict[frozenset[str], Outcome] = field(default_factory=dict)
    """What made a generated request fail in one mode, and is tried first in the next."""
    errors_of_size: set[str] = field(default_factory=set)
    """The openings of the errors that only a generated request with many things in it has met."""
    fixtures: Fixtures = field(default_factory=dict)
    nonces: Sequence[str] = ("",)
    """One for each sitting of the run."""

    @property
    def sitting(self) -> int:
        """How often the run has been resumed."""
        return len(self.nonces) - 1

    def plainest(self, mode: Mode) -> Mode:
        """The unstreamed mode of its API, unless the server answers only in streams."""
        streamed = self.calibrations.get(mode.streaming)
        return mode.streaming if streamed and streamed.streams_only else mode.unstreamed


@dataclass(frozen=True)
class Rerun:
    """An experiment made again. It sends the `fresh` requests anew, and those that were not alone the first time."""

    name: str = ""
    fresh: frozenset[object] | None = frozenset()
    """None sends every request anew."""
    exclusive: bool = False
    since: int = 0
    renewed: frozenset[object] | None = None
    """The requests whose replies must be from the sitting `since`, or a later one. None stands for all."""
    fixtures: Fixtures = field(default_factory=dict)

    def applied_to(self, call: Call) -> Call:
        is_fresh = self.fresh is None or call.request in self.fresh
        is_renewed = self.renewed is None or call.request in self.renewed
        return replace(
            call,
            rerun=self.name if is_fresh else "",
            since=self.since if is_renewed else 0,
            exclusive=call.exclusive or self.exclusive,
        )
