"""`wirecheck demo`: check the embedded mock."""

import shlex
from pathlib import Path

import click

from wirecheck.cli.files import OUTPUT, refuse_overwriting
from wirecheck.cli.outputs import output_options, write_reports
from wirecheck.cli.saving import save_run

_EXAMPLES = """\b
Examples:
  wirecheck demo
  wirecheck demo --json run.json --html report.html"""

FAULTS = ("logit-bias-ignored", "system-hoisted", "tool-choice-required-ignored", "tool-index-missing")
_KEY = "sk-wirecheck-demo"


@click.command(epilog=_EXAMPLES)
@click.option("--json", "saved", type=OUTPUT, metavar="FILE", help="Save the run, for `explain` and `report`.")
@output_options
def command(saved: Path | None, markdown: Path | None, junit: Path | None, html: Path | None) -> None:
    """Check the embedded mock, with a few faults enabled. It needs no key and no network, and exits 0."""
    from wirecheck.contracts.judging import judge
    from wirecheck.engine.check import run_check
    from wirecheck.engine.target import Target
    from wirecheck.hosting.server import running
    from wirecheck.mock.app import create_app
    from wirecheck.report.terminal.progress import progress_display
    from wirecheck.report.terminal.run import print_run

    refuse_overwriting({"--json": saved, "--markdown": markdown, "--junit": junit, "--html": html})
    click.echo(f"Checking a mock server with these faults:\n  {', '.join(FAULTS)}\n", err=True)
    with running(create_app(FAULTS, api_key=_KEY, seed=0)) as url, progress_display() as on_progress:
        run = run_check(Target(url, api_key=_KEY, use_proxy=False), on_progress=on_progress)
    judgement = judge(run)
    saved = save_run(run, judgement, saved)
    write_reports(run, judgement, markdown=markdown, junit=junit, html=html)
    if saved:
        next_command = shlex.join(["wirecheck", "explain", "params.logit_bias", str(saved)])
    else:
        next_command = "wirecheck check URL --model MODEL" if html else "wirecheck demo --html report.html"
    print_run(run, judgement, next_command=next_command)
