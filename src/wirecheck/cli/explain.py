"""`wirecheck explain`: what a probe or rule means, and the evidence for it."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.completion import complete_id
from wirecheck.cli.exits import BadInput
from wirecheck.cli.files import INPUT, read_run

if TYPE_CHECKING:
    from wirecheck.wire.run import Run

_EXAMPLES = """\b
Examples:
  wirecheck explain params.seed
  wirecheck explain params.seed run.json
  wirecheck explain params.seed@chat-stream run.json
  wirecheck explain params.seed run.json --bug-report
  wirecheck explain tools"""


@click.command(epilog=_EXAMPLES)
@click.argument("identifier", metavar="[ID]", required=False, shell_complete=complete_id)
@click.argument("run", type=INPUT, required=False)
@click.option("--bug-report", is_flag=True, help="Print only a bug report in Markdown, for the server's author.")
def command(identifier: str | None, run: Path | None, bug_report: bool) -> None:
    """Say what a probe, a part of one, a rule or a verdict means. Give a layer's name to list its probes and rules;
    without an ID, every probe is listed. FEATURE@MODE names a feature in one mode.

    With a RUN file from `check --json`, also show what happened there: the control and the treatment,
    the raw reply, its request id, and a curl line that sends the request again.
    """
    from wirecheck.report.terminal.explain import UnknownId, print_bug_report, print_explanation

    saved = read_run(run) if run else None
    if identifier and run and saved:
        identifier = _worst_rule(identifier, saved, run.parent)
    try:
        if not bug_report:
            print_explanation(identifier, saved)
        elif identifier and saved:
            print_bug_report(identifier, saved)
        else:
            raise BadInput("--bug-report needs an ID and a RUN: wirecheck explain params.seed run.json --bug-report")
    except UnknownId as error:
        raise BadInput(str(error)) from None


def _worst_rule(identifier: str, run: "Run", folder: Path) -> str:
    """The row of a glob is explained by the rule that gave it its state. Any other id stands for itself."""
    from wirecheck.api.judged import contract_of
    from wirecheck.contracts.names import RULE_GLOB
    from wirecheck.soak.judging import judge_run

    if not identifier.startswith(RULE_GLOB):
        return identifier
    rows = judge_run(run, contract_of(run, folder)).listed
    return next((row.found[0].id for row in rows if row.id == identifier and row.found), identifier)
