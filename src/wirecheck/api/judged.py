"""A run with its judgement: what `check` gives, and what a saved run loads as."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

from wirecheck.api.errors import UsageError
from wirecheck.api.files import write_whole
from wirecheck.contracts.contract import Contract
from wirecheck.contracts.held import held_by
from wirecheck.contracts.judgement import JudgedRow, Judgement, RowState, State
from wirecheck.contracts.loading import ContractError, load_contract
from wirecheck.report.conclusion import Conclusion, conclusion_of
from wirecheck.report.digest import digest_of
from wirecheck.report.judgement_json import judgement_json
from wirecheck.report.not_sent import not_sent_words
from wirecheck.soak.judging import judge_run
from wirecheck.traffic.run_files import read_run_file
from wirecheck.wire import runfile
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.run import Cost, Finding, Result, Run, RunRate, Stop
from wirecheck.wire.text import one_line

_MOST_ROWS_SHOWN = 10


@dataclass(frozen=True, repr=False)
class JudgedRun:
    """It is true only where the contract holds, so `assert wirecheck.check(...)` is a test."""

    run: Run
    judgement: Judgement

    @property
    def state(self) -> State:
        return self.judgement.state

    @property
    def holds(self) -> bool:
        return self.state is State.HOLDS

    @property
    def exit_status(self) -> int:
        return self.judgement.exit_status

    @property
    def rows(self) -> tuple[JudgedRow, ...]:
        return self.judgement.rows

    @property
    def failed(self) -> list[JudgedRow]:
        return self.judgement.rows_in(RowState.FAILED)

    @property
    def undecided(self) -> list[JudgedRow]:
        return self.judgement.rows_in(RowState.UNDECIDED)

    @property
    def not_tested(self) -> list[str]:
        return [gap.words for gap in self.conclusion.not_tested]

    @property
    def results(self) -> tuple[Result, ...]:
        return self.run.results

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.run.findings

    @property
    def exchanges(self) -> tuple[Exchange, ...]:
        return self.run.exchanges

    @property
    def rates(self) -> tuple[RunRate, ...]:
        return self.run.rates

    @property
    def cost(self) -> Cost:
        return self.run.cost

    @property
    def absent(self) -> tuple[str, ...]:
        return self.run.absent

    @property
    def stopped(self) -> Stop | None:
        return self.run.stopped

    @cached_property
    def conclusion(self) -> Conclusion:
        return conclusion_of(self.judgement, digest_of(self.run))

    def result(self, identifier: str) -> Result:
        if (found := self.run.result(identifier)) is None:
            raise KeyError(f"this run has no result {identifier!r}")
        return found

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the run file, which only its owner can read."""
        write_whole(Path(path), runfile.dump_run(self.run, judgement_json(self.judgement, self.run)))

    def verdict_lines(self) -> list[str]:
        lines = [f"{self.conclusion.headline} {self.conclusion.tally}"]
        lines += [f"  Not tested: {words}" for words in self.not_tested]
        lines += [f"  {words}" for words in not_sent_words(self.run.not_sent)]
        return [one_line(line) for line in lines]

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        """A notebook and a failed `assert` both show this."""
        headline, *gaps = self.verdict_lines()
        rows = [row.judged for row in self.conclusion.open_rows]
        lines = [f"  {row.id} is {row.outcome}: {row.summary}" for row in rows[:_MOST_ROWS_SHOWN]]
        if len(rows) > _MOST_ROWS_SHOWN:
            lines.append(f"  and {len(rows) - _MOST_ROWS_SHOWN} more")
        if self.judgement.caveat:
            lines.append(f"  {self.judgement.caveat}")
        return "\n".join([headline, *map(one_line, lines), *gaps])


def load_run(path: str | PathLike[str], *, contract: str | PathLike[str] | None = None) -> JudgedRun:
    """Reads a saved run of one target. Without a `contract`, it is judged by the one that it was made with."""
    path = Path(path)
    try:
        run = read_run_file(path, runfile.load_run)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except runfile.RunFileError as error:
        raise UsageError(f"{path}: {error}") from None
    if contract is None:
        return JudgedRun(run, judge_as_it_ran(run, contract_of(run, path.parent)))
    return JudgedRun(run, judge_run(run, read_contract(contract)))


def read_contract(name_or_path: str | PathLike[str]) -> Contract:
    try:
        return load_contract(name_or_path if isinstance(name_or_path, str) else Path(name_or_path))
    except ContractError as error:
        raise UsageError(str(error)) from None


def judge_as_it_ran(run: Run, own: Contract | None) -> Judgement:
    """Where the run's contract is lost, the default may fail it, and cannot pass it."""
    judgement = judge_run(run, own)
    if own or not run.contract:
        return judgement
    state = State.FAILS if judgement.state is State.FAILS else State.UNDECIDED
    caveat = f"it was made with {one_line(run.contract, 200)}, which cannot be read here. Give --contract"
    return replace(judgement, state=state, caveat=caveat)


def contract_of(run: Run, folder: Path) -> Contract | None:
    """The one that it holds. Some runs have only its path, which may be from the `folder` of the run's file."""
    if not run.contract:
        return None
    if run.contract_files is None:
        return contract_at_hand(run.contract) or contract_at_hand(str(folder / run.contract))
    try:
        return held_by(run)
    except ContractError:
        return None


def contract_at_hand(name_or_path: str) -> Contract | None:
    """A run file may be anyone's, so it makes us read no device and show nothing of a file that is no contract."""
    if os.path.lexists(name_or_path) and not os.path.isfile(name_or_path):  # noqa: PTH113
        return None
    try:
        return load_contract(name_or_path)
    except ContractError:
        return None
