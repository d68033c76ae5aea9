"""`wirecheck drill`: run the user's own program against faults."""

import json
import sys
from pathlib import Path

import click

from wirecheck.cli.exits import BadInput, CouldNotTell, Exit
from wirecheck.cli.files import OUTPUT, refuse_overwriting, write_file
from wirecheck.cli.options import SECONDS

_EXAMPLES = """\b
Examples:
  wirecheck drill -- python app.py "Write a story"
  wirecheck drill --only cut-stream --only stall --stall 20 -- node app.js
  wirecheck drill -- codex exec -m mock-1 'Run exec_command with cmd="echo plum"'\
"""


@click.command(epilog=_EXAMPLES, context_settings={"allow_interspersed_args": False})
@click.argument("program", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option("--only", multiple=True, metavar="FAULT", help="Run only this fault. Repeatable.")
@click.option(
    "--timeout",
    type=SECONDS,
    default=30.0,
    show_default=True,
    metavar="SECONDS",
    help="The timeout for each run of the program.",
)
@click.option(
    "--stall",
    type=SECONDS,
    metavar="SECONDS",
    help="Fail a program that still waits after the server is silent this long. [default: 10 s, and only a warning]",
)
@click.option(
    "--keep-env", multiple=True, metavar="NAME", help="Give this variable to the program, although it looks like a key."
)
@click.option("--json", "json_file", type=OUTPUT, metavar="FILE", help="Write the results as JSON.")
def command(
    program: tuple[str, ...],
    only: tuple[str, ...],
    timeout: float,
    stall: float | None,
    keep_env: tuple[str, ...],
    json_file: Path | None,
) -> None:
    """Run COMMAND against the mock, once with no fault and once for each fault.

    The program must read OPENAI_BASE_URL or have {base_url} in an argument, and exit with a status other than 0 when it
    has failed. It should survive the harmless faults, report the real ones, and wait when told to.
    """
    from wirecheck.drill.judging import DrillState
    from wirecheck.drill.session import CannotDrill, Drill
    from wirecheck.hosting.command import CannotStart
    from wirecheck.report.json import drill_json
    from wirecheck.report.terminal.drill import print_conclusion, print_last_output, print_row

    drill, results = Drill(program, timeout, stall, keep_env), []
    names, chosen = [fault.name for fault in drill.faults], {name.strip().lower() for name in only}
    if unknown := sorted(chosen - set(names)):
        raise BadInput(f"no fault is named {unknown[0]!r}. The faults are: {', '.join(names)}")
    refuse_overwriting({"--json": json_file}, *program)
    try:
        for result in drill.run(chosen):
            print_row(result)
            results.append(result)
    except CannotStart as error:
        raise BadInput(str(error)) from None
    except CannotDrill as error:
        print_last_output(error.run)
        raise CouldNotTell(str(error)) from None
    print_conclusion(results)
    if json_file:
        write_file(json_file, json.dumps(drill_json(results), indent=2) + "\n")
    states = {result.state for result in results[1:]}
    sys.exit(
        Exit.FAILS
        if DrillState.FAILED in states
        else Exit.COULD_NOT_TELL
        if states == {DrillState.NOT_MET}
        else Exit.HOLDS
    )
