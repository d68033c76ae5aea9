"""What all the trials of one run have in common."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Protocol

from wirecheck.experiment.calls import Backend, Call, Reply
from wirecheck.experiment.outcome import Outcome
from wirecheck.experiment.uses import Use
from wirecheck.wire.modes import Mode
from wirecheck.wire.reading import Api
from wirecheck.wire.run import ResultId
from wirecheck.wire.tokenizer import ReferenceTokenizer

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
class Lessons:
    """What the generated requests of one mode have shown, for the next. A set names a request's ingredients."""

    suspects: dict[frozenset[str], Outcome] = field(default_factory=dict)
    """What made a request fail, and is tried first."""
    explained: dict[tuple[Api, frozenset[str]], str] = field(default_factory=dict)
    """What failed as a feature in it does alone, with the id of that feature."""
    too_large: set[frozenset[str]] = field(default_factory=set)
    """What failed only for how much it held."""
    errors_of_size: set[str] = field(default_factory=set)
    """The openings of the errors that those met."""
    whole_counts: dict[tuple[frozenset[str], Backend | None], int] = field(default_factory=dict)
    """The input count of each request of which everything has been seen to arrive."""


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
    tokenizer: ReferenceTokenizer | None = None
    conditions: Conditions = field(default_factory=Conditions)
    calibrations: dict[Mode, Calibration] = field(default_factory=dict)
    unusable: dict[Mode, Outcome] = field(default_factory=dict)
    """What becomes of a feature in a mode whose plainest request failed."""
    selected: Collection[ResultId] = ()
    outcomes: dict[ResultId, Outcome] = field(default_factory=dict)
    """Of the queue's earlier batches."""
    differences: dict[ResultId, Use] = field(default_factory=dict)
    """The features among them that failed."""
    confirmations: dict[ResultId, Callable[[Any], Awaitable[Outcome | None]]] = field(default_factory=dict)
    """For the checks that another mode's outcome may hold for: how a trial finds out."""
    generated: Lessons = field(default_factory=Lessons)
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
    keeps_crowded: bool = False
    """Whether a reply that was not alone will do all the same, unless its request is fresh."""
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
            exclusive=call.exclusive or (self.exclusive and (is_fresh or not self.keeps_crowded)),
        )
