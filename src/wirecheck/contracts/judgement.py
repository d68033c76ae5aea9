"""What a contract makes of a run."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from wirecheck.contracts.format import NotTested, Waiver
from wirecheck.contracts.names import REPLAY
from wirecheck.wire.grouping import grouped
from wirecheck.wire.run import Finding, Result, RunRate
from wirecheck.wire.vocabulary import layer_of


class State(StrEnum):
    HOLDS = "holds"
    FAILS = "fails"
    UNDECIDED = "undecided"

    @property
    def exit_status(self) -> int:
        return {State.HOLDS: 0, State.FAILS: 1, State.UNDECIDED: 3}[self]


class RowState(StrEnum):
    """Declared worst first. Only the first two keep a contract from holding."""

    FAILED = "failed"
    UNDECIDED = "undecided"
    WARNED = "warned"
    WAIVED = "waived"
    UNCHECKED = "unchecked"
    """Undecided, in a row that lets that pass."""
    PASSED = "passed"

    @property
    def rank(self) -> int:
        return list(RowState).index(self)


def state_of(rows: Collection[RowState], caveat: str) -> State:
    if RowState.FAILED in rows:
        return State.FAILS
    return State.UNDECIDED if caveat or RowState.UNDECIDED in rows else State.HOLDS


class WindowSeen(NamedTuple):
    at_least: int
    at_most: int | None


class RecordedExchange(NamedTuple):
    recording: str
    """The file, if the contract names one."""
    exchange: str
    """As `pair --exchange` takes it."""


@dataclass(frozen=True, slots=True)
class JudgedRow:
    id: str
    state: RowState
    outcome: str
    """A verdict; for a rule `absent`, `present` or `unseen`."""
    summary: str
    """What was seen, in one line."""
    accepts: tuple[str, ...] = ()
    result: Result | None = None
    finding: Finding | None = None
    why: str = ""
    fallback: str = ""
    waiver: Waiver | None = None
    mode: str = ""
    """For a feature or a request of the application's own, the mode in which it came out worst."""
    window: WindowSeen | None = None
    rate: RunRate | None = None
    """What was measured, where the row is judged by a window or by a rate."""
    failed_in: tuple[str, ...] = ()
    """For a rule or the failure rate, the modes that show the fault. An empty name stands for no mode."""
    glob_row: str = ""
    """For a rule that a glob took in, the id of that row."""
    recorded: RecordedExchange | None = None
    """The exchange of the application's that it stands for."""

    @property
    def layer(self) -> str:
        return layer_of(self.id)

    @property
    def decided(self) -> bool:
        return self.outcome not in ("inconclusive", "skipped", "unseen")

    @property
    def exchanges(self) -> tuple[int, ...]:
        behind = self.result or self.finding
        return behind.exchanges if behind else ()


@dataclass(frozen=True, slots=True)
class ListedRow:
    """A row as reports count it. That of a glob has a judged row for each of its rules, the worst first."""

    id: str
    judged: tuple[JudgedRow, ...]

    @property
    def state(self) -> RowState:
        return self.judged[0].state

    @property
    def found(self) -> list[JudgedRow]:
        """Those that did not pass."""
        return [row for row in self.judged if row.state is not RowState.PASSED]


@dataclass(frozen=True, slots=True)
class StaleWaiver:
    waiver: Waiver
    problem: str
    """Reads on from the id: "is no longer needed", "matches no row", or "expired on" a day."""


@dataclass(frozen=True, slots=True)
class Judgement:
    contract: str
    state: State
    rows: tuple[JudgedRow, ...] = ()
    stale_waivers: tuple[StaleWaiver, ...] = ()
    caveat: str = ""
    """Why the run as a whole cannot show that the contract holds, whatever its rows say."""
    description: str = ""
    """The contract's own."""
    modes: tuple[str, ...] = ()
    """Those in which a row was decided."""
    left_out: tuple[str, ...] = ()
    """The ids of the contract's other rows, which the run did not select."""
    is_default: bool = False
    """The user chose no contract."""
    is_selection: bool = False
    """The user chose no contract, and selected probes that the default one lacks."""
    not_tested: tuple[NotTested, ...] = ()
    """What the contract leaves out, what its probes could not test on this server, and what passed undecided."""
    has_regressed: bool = False
    """The run is worse than its baseline. That has no part in `state`."""

    @property
    def exit_status(self) -> int:
        return self.state.exit_status

    @property
    def listed(self) -> list[ListedRow]:
        """With `left_out`, these are the contract's rows, whatever the run."""
        own = (row for row in self.rows if row.layer != REPLAY)
        return [
            ListedRow(rows[0].glob_row or rows[0].id, tuple(sorted(rows, key=lambda row: row.state.rank)))
            for rows in grouped(own, lambda row: row.glob_row or row.id)
        ]

    @property
    def replayed(self) -> list[ListedRow]:
        """The recorded requests that the run sent again. They are judged too, and are no rows of the contract."""
        return [ListedRow(row.id, (row,)) for row in self.rows if row.layer == REPLAY]

    def rows_in(self, *states: RowState) -> list[JudgedRow]:
        return [row for row in self.rows if row.state in states]
