"""`check --baseline`: what changed, what that makes of the exit status, and whether the baseline may be renewed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.exits import BadInput, Exit
from wirecheck.cli.files import read_runs
from wirecheck.wire.text import counted, inert

if TYPE_CHECKING:
    from wirecheck.contracts.contract import Contract
    from wirecheck.contracts.judgement import Judgement
    from wirecheck.report.changes import ChangeReport
    from wirecheck.report.likenesses import TargetLikeness
    from wirecheck.report.ranking import LabelledRun
    from wirecheck.wire.run import Run


class Baseline:
    def __init__(self, path: Path, names: Sequence[str], several: bool) -> None:
        """A single run is the baseline of every target. Of several, each target has that of its name."""
        self.path, self._several = path, several
        self._runs = {name: run for name, run in read_runs(path).items() if not run.not_tested}
        self._why_kept = ""
        if any(run.soak for run in self._runs.values()):
            raise BadInput(
                f"{path} is a soak, which runs no probes. Give a run that `wirecheck check` saved as the baseline"
            )
        if "" in self._runs or (len(self._runs) == 1 and not several):
            self._runs = dict.fromkeys(names, next(iter(self._runs.values())))
        if not self._runs.keys() & set(names):
            raise BadInput(f"{path} has no run of these targets, only of: {', '.join(self._runs) or 'none'}")
        for name in (name for name in names if name not in self._runs):
            click.echo(inert(f"{path} has no run of {name}, so that target is judged by the contract alone."), err=True)
        if others := self._runs.keys() - set(names):
            self._why_kept = f"this run leaves out {', '.join(sorted(others))}"

    def compare(self, runs: Sequence["LabelledRun"], contract: "Contract | None") -> Mapping[str, "ChangeReport"]:
        """By the name of each target that has a baseline and was tested."""
        from wirecheck.diff.coverage import lost_by_replacing

        reports = {}
        for name, run, judgement in runs:
            if run.not_tested:
                self._why_kept = "this run did not pass"
            elif name in self._runs:
                label = name if self._several else ""
                report = reports[name] = _changes(self._runs[name], run, judgement, contract, label)
                if report.exit_status or run.stopped or report.diff.newly_failing:
                    self._why_kept = "this run did not pass"
                elif not self._why_kept and (lost := lost_by_replacing(self._runs[name], run)):
                    self._why_kept = (
                        f"it has {counted(len(lost), 'result')} that this run did not decide, such as {lost[0]}. To "
                        "replace it anyway, leave out --baseline"
                    )
        return reports

    def allows_writing(self, path: Path) -> bool:
        """--json may name the baseline, to renew it. A run that is worse or smaller would hide the next regression."""
        if not (self._why_kept and path.exists() and path.samefile(self.path)):
            return True
        click.echo(inert(f"{self.path} is kept as it was, since {self._why_kept}."), err=True)
        return False


def after_comparing(runs: Sequence["LabelledRun"], reports: Mapping[str, "ChangeReport"]) -> list["LabelledRun"]:
    """The runs, with verdicts that say what their baselines have shown: a regression, and the embedding space."""
    from wirecheck.contracts.embedding_space import with_space_compared
    from wirecheck.diff.spaces import Space

    updated = []
    for name, run, judgement in runs:
        diff = reports[name].diff if name in reports else None
        if diff and diff.embedding_space not in (None, Space.NOT_COMPARED):
            fits = not any(change.kind == "space" for change in diff.regressions)
            judgement = with_space_compared(judgement, is_same=fits)
        if diff and diff.regressions:
            judgement = replace(judgement, has_regressed=True)
        updated.append((name, run, judgement))
    return updated


def likenesses_to_save(runs: Sequence["LabelledRun"], reports: Mapping[str, "ChangeReport"]) -> list["TargetLikeness"]:
    """How each target's fingerprint compares with its baseline's, and with another target's."""
    from wirecheck.report.likenesses import TargetLikeness, likenesses_of

    diffs = {name: report.diff for name, report in reports.items()}
    own = [
        TargetLikeness(name, None, each.model, each.counts)
        for name, each in diffs.items()
        if each.model and each.counts
    ]
    return own + likenesses_of(runs)


def _changes(
    baseline: "Run", run: "Run", judgement: "Judgement", contract: "Contract | None", label: str
) -> "ChangeReport":
    """A regression fails the check, and so does a failed contract, unless all that fails is newly found."""
    from wirecheck.contracts.judgement import RowState
    from wirecheck.contracts.judging import judge
    from wirecheck.contracts.loading import load_contract
    from wirecheck.contracts.replay import replayed_nothing
    from wirecheck.diff.runs import diff_runs
    from wirecheck.report.changes import ChangeReport
    from wirecheck.wire.run import Stop

    diff, terms = diff_runs(baseline, run, contract), contract or load_contract()
    if judgement.contract != terms.name:
        # Of what lies outside `basic`, it is the baseline that says what to expect.
        judgement = judge(run, terms)
    status = judgement.exit_status
    if not judgement.rows and contract is None:
        status = Exit.COULD_NOT_TELL if replayed_nothing(run) else Exit.HOLDS
    elif failed := {row.id for row in judgement.rows_in(RowState.FAILED)}:
        if contract is None:
            diff = replace(diff, newly_failing=diff_runs(baseline, run, terms).newly_failing)
        if failed <= set(diff.newly_failing):
            status = Exit.COULD_NOT_TELL if judgement.caveat or judgement.rows_in(RowState.UNDECIDED) else Exit.HOLDS
    status = Exit.FAILS if Exit.FAILS in (status, diff.exit_status) else max(status, diff.exit_status)
    return ChangeReport(diff, Exit.COULD_NOT_TELL if run.stopped is Stop.ACCESS_LOST else status, label)
