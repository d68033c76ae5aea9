"""`wirecheck diff`: what changed between two runs."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.contract import read_contract
from wirecheck.cli.exits import Exit
from wirecheck.cli.files import INPUT, OUTPUT, read_run, refuse_overwriting, write_file

if TYPE_CHECKING:
    from wirecheck.contracts.contract import Contract
    from wirecheck.contracts.judgement import Judgement
    from wirecheck.wire.run import Run

_EXAMPLES = """\b
Examples:
  wirecheck diff before.json after.json
  wirecheck diff reference.json target.json --contract app.yaml --json changes.json"""


@click.command(epilog=_EXAMPLES)
@click.argument("run_a", type=INPUT)
@click.argument("run_b", type=INPUT)
@click.option("--contract", metavar="NAME_OR_FILE", help="Only what violates this contract is a regression.")
@click.option("--json", "json_path", type=OUTPUT, metavar="FILE", help="Write the changes as JSON.")
def command(run_a: Path, run_b: Path, contract: str | None, json_path: Path | None) -> None:
    """Say what changed from RUN_A to RUN_B, and in which layer: verdicts, findings, and the shapes of replies.

    Ids, times and wording are not changes. Exit status: 0 no regression, 1 a regression, 3 could not tell.
    """
    from wirecheck.diff.runs import diff_runs
    from wirecheck.report.terminal.diff import print_diff

    refuse_overwriting({"--json": json_path}, run_a, run_b, contract)
    terms = None if contract is None else read_contract(contract)
    diff = diff_runs(read_run(run_a), read_run(run_b), terms)
    print_diff(diff)
    if json_path:
        write_file(json_path, json.dumps(diff.to_json(), indent=2) + "\n")
    raise SystemExit(diff.exit_status)


def against_baseline(
    baseline: "Run", run: "Run", judgement: "Judgement", contract: "Contract | None"
) -> tuple[int, bool]:
    """Print what changed. Gives the exit status of `check`, and whether the run may become the next baseline.

    A regression fails it, and so does a failed contract, unless all that fails is newly found.
    """
    from wirecheck.contracts.judgement import RowState
    from wirecheck.contracts.loading import load_contract
    from wirecheck.diff.runs import diff_runs
    from wirecheck.report.terminal.diff import print_diff
    from wirecheck.wire.run import Stop

    diff, status = diff_runs(baseline, run, contract), judgement.exit_status
    terms = contract or load_contract()
    if judgement.contract != terms.name:
        # No row of a contract was selected, so it is the baseline that says what to expect.
        status = Exit.HOLDS
    elif failed := {row.id for row in judgement.rows_in(RowState.FAILED)}:
        if contract is None:
            diff = replace(diff, newly_failing=diff_runs(baseline, run, terms).newly_failing)
        if failed <= set(diff.newly_failing):
            status = Exit.COULD_NOT_TELL if judgement.caveat or judgement.rows_in(RowState.UNDECIDED) else Exit.HOLDS
    click.echo()
    print_diff(diff, heading="Against the baseline")
    status = Exit.FAILS if Exit.FAILS in (status, diff.exit_status) else max(status, diff.exit_status)
    status = Exit.COULD_NOT_TELL if run.stopped is Stop.ACCESS_LOST else status
    return status, not (status or run.stopped or diff.newly_failing)
