"""`wirecheck explain`: what a probe or rule means, and the evidence for it."""

from pathlib import Path

import click

from wirecheck.cli.exits import BadInput
from wirecheck.cli.files import INPUT, read_run

_EXAMPLES = """\b
Examples:
  wirecheck explain params.seed
  wirecheck explain params.seed run.json
  wirecheck explain params.seed@chat-stream run.json
  wirecheck explain params.seed run.json --bug-report
  wirecheck explain tools"""


def _complete(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    from wirecheck.probes.catalogue import result_ids
    from wirecheck.rules.catalogue import RULES

    known = [*(name for name in dict.fromkeys(result_ids()) if ("@" in name) == ("@" in typed)), *RULES]
    return [identifier for identifier in known if identifier.startswith(typed)]


@click.command(epilog=_EXAMPLES)
@click.argument("identifier", metavar="[ID]", required=False, shell_complete=_complete)
@click.argument("run", type=INPUT, required=False)
@click.option("--bug-report", is_flag=True, help="Print only a bug report in Markdown, for the server's author.")
def command(identifier: str | None, run: Path | None, bug_report: bool) -> None:
    """Say what a probe, a part of one, a rule or a verdict means. A layer's name lists its probes and rules;
    without an ID, every probe is listed. FEATURE@MODE names a feature in one mode.

    With a RUN file from `check --json`, also show what happened there: the control beside the treatment,
    the raw reply, its request id, and a curl line that sends the request again.
    """
    from wirecheck.report.terminal.explain import UnknownId, print_bug_report, print_explanation

    try:
        if not bug_report:
            print_explanation(identifier, read_run(run) if run else None)
        elif identifier and run:
            print_bug_report(identifier, read_run(run))
        else:
            raise BadInput("--bug-report needs an ID and a RUN: wirecheck explain params.seed run.json --bug-report")
    except UnknownId as error:
        raise BadInput(str(error)) from None
