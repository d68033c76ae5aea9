"""A run: what was observed on one target. It holds no policy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Self

from wirecheck.wire.exchange import Exchange
from wirecheck.wire.lazy import LazyText
from wirecheck.wire.measures import Soak
from wirecheck.wire.price import Price
from wirecheck.wire.vocabulary import Severity, Verdict, differs, layer_of, vendor_of


class ResultId(NamedTuple):
    feature: str
    """The id of a feature, or of any other probe."""
    part: str = ""
    mode: str = ""

    def __str__(self) -> str:
        return self.feature + (f".{self.part}" if self.part else "") + (f"@{self.mode}" if self.mode else "")

    @classmethod
    def parse(cls, identifier: str) -> Self:
        """For an id that a user typed, or that a run file holds without its fields."""
        name, _, mode = identifier.partition("@")
        steps = name.split(".")
        return cls(".".join(steps[:2]), ".".join(steps[2:]), mode)


@dataclass(frozen=True, slots=True)
class Rate:
    failed: int
    of: int


@dataclass(frozen=True, slots=True)
class Result:
    """The verdict on a probe or on one part of it, in one mode or in all that its bare id is about."""

    id: str
    verdict: Verdict
    summary: str
    """The reason in words, for people. No program should read it."""
    expected: tuple[Verdict, ...] = ()
    """What the API's vendor does; empty when the probe only observes."""
    exchanges: tuple[int, ...] = ()
    """Positions in `Run.exchanges`, controls included."""
    controls: tuple[int, ...] = ()
    """Those of `exchanges` that are controls."""
    facts: dict[str, Any] = field(default_factory=dict)
    """The reason's variables, and whatever else was measured."""
    feature: str = ""
    part: str = ""
    mode: str = ""
    reason: str = ""
    deciding: tuple[int, ...] = ()
    """Those of `exchanges` that show it, the most telling first."""
    cause: str = ""
    """The id that it shares with all that have its cause: other modes, and the rules that saw the same thing."""
    rate: Rate | None = None
    """Where it differs only sometimes."""
    control: int | None = None
    """The one of `controls` that the first deciding exchange was compared with."""
    model_limit: str = ""
    """What the model refuses, where some of the vendor's own models do too. It differs, and is no fault."""

    def __post_init__(self) -> None:
        if not self.feature:
            for name, value in ResultId.parse(self.id)._asdict().items():
                object.__setattr__(self, name, value)

    @property
    def layer(self) -> str:
        return layer_of(self.id)

    @property
    def whole_id(self) -> str:
        """Its own id, or for a part that of the whole in the same mode."""
        return str(ResultId(self.feature, "", self.mode))

    @property
    def is_part(self) -> bool:
        return bool(self.part)

    @property
    def differs(self) -> bool:
        return differs(self.verdict, self.expected)

    @property
    def is_fault(self) -> bool:
        return self.differs and not self.model_limit

    @property
    def vendor(self) -> str:
        return vendor_of(self.mode or self.layer)

    @property
    def is_open(self) -> bool:
        """Whether it was due and is undecided: inconclusive, or skipped for a failed prerequisite or a stop."""
        if self.verdict is Verdict.SKIPPED:
            return self.reason in ("needs", *Stop)
        return self.verdict is Verdict.INCONCLUSIVE

    @property
    def rank(self) -> tuple[bool, bool, bool, int]:
        """Sorts the worst first: a fault, a limit of the model, what is open, and then the rest."""
        return not self.is_fault, not self.differs, not self.is_open, list(Verdict).index(self.verdict)


def single_checks(results: Sequence[Result]) -> list[Result]:
    """Leaves out the results that sum up parts or modes."""
    with_parts = {(each.feature, each.mode) for each in results if each.part}
    with_modes = {each.feature for each in results if each.mode}
    return [
        each
        for each in results
        if (each.part or (each.feature, each.mode) not in with_parts) and (each.mode or each.feature not in with_modes)
    ]


def worst_of(results: Iterable[Result]) -> Result:
    return min(results, key=lambda result: result.rank)


@dataclass(frozen=True)
class Finding:
    """One rule's complaint. `reason`, `facts`, `summary` and `place` describe the first of its exchanges."""

    id: str
    severity: Severity
    summary: LazyText = LazyText()  # noqa: RUF009 (a descriptor)
    """The reason in words, for people. No program should read it."""
    place: str = ""
    """A JSON path, an event number, or both."""
    exchanges: tuple[int, ...] = ()
    cause: str = ""
    """As in a result: set where a probe found the same thing."""
    reason: str = ""
    """The rule's id, followed by the name of a variant where the rule has several sentences."""
    facts: dict[str, Any] = field(default_factory=dict, hash=False)
    """The reason's variables."""

    @property
    def layer(self) -> str:
        return layer_of(self.id)


@dataclass(frozen=True, slots=True)
class RunRate:
    """How often something went wrong over a whole run, with a 95% interval."""

    id: str
    failed: int
    of: int
    low: float
    high: float
    modes: tuple["RunRate", ...] = ()
    """The same in each mode, under the mode's name."""
    exchanges: tuple[int, ...] = ()
    """In a mode of the failure rate, the positions of the replies that failed."""
    counted: tuple[int, ...] = ()
    """There, the positions of all the replies that `of` counts. Empty where the run does not keep them all."""


@dataclass(frozen=True, slots=True)
class PrefixBreak:
    """The first request in which a client changed the start of its own conversation in one way."""

    change: str
    source: str
    earlier_source: str
    """The request that it continues."""
    place: str
    before: str
    after: str
    lost_tokens: int = 0
    """An estimate of what could have been cached and was not, in all the requests that `count` counts."""
    count: int = 1


@dataclass(frozen=True, slots=True)
class LintCounts:
    """What became of everything that `lint` was given."""

    examined: int = 0
    passed_over: dict[str, int] = field(default_factory=dict)
    """By reason. Those that end in `_file` count files, and the others exchanges."""
    unreadable: int = 0
    problems: tuple[str, ...] = ()
    """Where and why, for the first hundred."""
    partly_judged: dict[str, int] = field(default_factory=dict)
    """By reason, the examined exchanges to which some rules could not be applied."""
    prefix_breaks: tuple[PrefixBreak, ...] = ()


@dataclass(frozen=True, slots=True)
class NotSent:
    """The recorded requests that were not sent again for one reason."""

    reason: str
    """What they hold, such as `the tool mcp`."""
    count: int
    sources: tuple[str, ...] = ()
    """Where the first few are in the recording."""


@dataclass(frozen=True, slots=True)
class LeftBehind:
    """What the server may have stored, and did not delete."""

    ids: tuple[str, ...] = ()
    without_id: int = 0
    """The requests that were given up before their reply named its id."""
    failure: str = ""
    """What the last deletion that failed got."""


@dataclass(frozen=True, slots=True)
class Coverage:
    """What the release that made a run could see, so that what a later one adds is not taken for a regression."""

    probes: tuple[str, ...] = ()
    """The id of every result that it could have given."""
    rules: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class RunTarget:
    base_url: str = ""
    model: str = ""
    embedding_url: str = ""
    embedding_model: str = ""
    """Both are empty where embeddings were given none of their own."""


@dataclass(frozen=True, slots=True)
class Cost:
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0


class Stop(StrEnum):
    """Why a run ended before its last probe."""

    BUDGET = "budget"
    INTERRUPTED = "interrupted"
    SERVER_GONE = "server_gone"
    ACCESS_LOST = "access_lost"
    """A request that worked is now refused: the credit is spent, or the key revoked."""


@dataclass(frozen=True, slots=True)
class Run:
    target: RunTarget = RunTarget()
    results: tuple[Result, ...] = ()
    findings: tuple[Finding, ...] = ()
    exchanges: tuple[Exchange, ...] = ()
    cost: Cost = Cost()
    started: str = ""
    """ISO 8601, UTC."""
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    """The globs that the user selected with: a contract judges only the rows that they select."""
    calibration: dict[str, Any] = field(default_factory=dict)
    stopped: Stop | None = None
    bugs: tuple[str, ...] = ()
    """Crashes in wirecheck's own probes and rules."""
    modes: tuple[str, ...] = ()
    """Those that the user chose with --mode."""
    absent: tuple[str, ...] = ()
    """The APIs that the server was asked for, and lacks."""
    rates: tuple[RunRate, ...] = ()
    covered: Coverage | None = None
    """None where no probe was run, as in `lint`."""
    price: Price | None = None
    soak: Soak | None = None
    """What `soak` measured. Its exchanges are then only examples, and its results the causes of failure."""
    not_tested: str = ""
    """For one of several targets: why no run was possible."""
    lint: LintCounts | None = None
    not_sent: tuple[NotSent, ...] = ()
    """What `--replay` or `soak --from` left out of its recording, since it is not safe to send again."""
    contract: str = ""
    """The name or path that --contract gave. It chose what ran, so another may find its rows missing."""
    resumed: tuple[str, ...] = ()
    """When each `--resume` went on with it."""
    contract_files: dict[str, Any] | None = None
    """The content of that file and of those that it extends, by path. None where the run does not hold them."""
    left_behind: LeftBehind | None = None

    @property
    def originals(self) -> list[Result]:
        """Its results without those that repeat others, as the bare id of a feature that has modes does."""
        in_modes = {result.feature for result in self.results if result.mode}
        return [each for each in self.results if each.mode or each.feature not in in_modes]

    @property
    def vendors(self) -> list[str]:
        """Those whose APIs it tested. A probe of the endpoint at large counts for neither."""
        tested = (each for each in self.originals if each.verdict.decided and each.layer not in ("endpoint", "errors"))
        return sorted({each.vendor for each in tested}, reverse=True) or [vendor_of(None)]

    def result(self, identifier: str) -> Result | None:
        return next((result for result in self.results if result.id == identifier), None)
