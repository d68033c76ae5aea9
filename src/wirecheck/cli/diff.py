"""`wirecheck diff`: what changed between two runs."""

import json
from pathlib import Path

import click

from wirecheck.cli.completion import complete_contract
from wirecheck.cli.contract import read_contract
from wirecheck.cli.files import INPUT, OUTPUT, read_run, refuse_overwriting, write_file

_EXAMPLES = """\b
Examples:
  wirecheck diff before.json after.json
  wirecheck diff reference.json target.json --contract app.yaml --json changes.json"""


@click.command(epilog=_EXAMPLES)
@click.argument("run_a", type=INPUT)
@click.argument("run_b", type=INPUT)
@click.option(
    "--contract",
    metavar="NAME_OR_FILE",
    shell_complete=complete_contract,
    help="Only what violates this contract is a regression.",
)
@click.option("--json", "json_path", type=OUTPUT, metavar="FILE", help="Write the changes as JSON.")
def command(run_a: Path, run_b: Path, contract: str | None, json_path: Path | None) -> None:
    """Say what changed from RUN_A to RUN_B, and in which layer: verdicts, findings, the shapes of replies,
    and the fingerprints of the model and its token counts.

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
