"""`wirecheck lint`: find faults in recorded traffic."""

import sys
from pathlib import Path

import click

from wirecheck.cli.exits import Exit
from wirecheck.cli.files import OUTPUT, refuse_overwriting, write_file
from wirecheck.cli.options import price_option
from wirecheck.wire.price import Price

_EXAMPLES = """\b
Examples:
  wirecheck lint session.har tests/cassettes/
  wirecheck lint gateway.jsonl --json findings.json
  curl -siN "$URL/chat/completions" --json @request.json | wirecheck lint -"""


@click.command(epilog=_EXAMPLES)
@click.argument(
    "paths", metavar="FILE_OR_FOLDER...", nargs=-1, type=click.Path(readable=False, allow_dash=True, path_type=Path)
)
@click.option(
    "--json", "json_path", type=OUTPUT, metavar="FILE", help="Also write every exchange and finding as a run file."
)
@price_option
def command(paths: tuple[Path, ...], json_path: Path | None, price: Price | None) -> None:
    """Find faults in recorded traffic, with no key, no network and no tokens.

    It reads HAR files, cassettes, JSON Lines, batch files, LiteLLM's logs, run files, proxy recordings, the output
    of `curl -i` and `curl -v`, and bare replies. A file may be compressed. `-` is standard input.

    It also finds where a client changes the start of its own conversation, and so loses the prompt cache.

    Exit status: 0 no error was found, 1 an error was found, 2 some input could not be read, 3 no error was found, but
    something could not be judged.
    """
    from wirecheck.report.terminal.lint import print_lint
    from wirecheck.traffic.files import STANDARD_INPUT
    from wirecheck.traffic.linting import Lint
    from wirecheck.wire.runfile import dump_run
    from wirecheck.wire.vocabulary import Severity

    if not paths and sys.stdin.isatty():
        raise click.UsageError("name a file or a folder, or pipe a recording in")
    refuse_overwriting({"--json": json_path}, *paths)
    lint = Lint(keep=json_path is not None)
    lint.read(paths or [STANDARD_INPUT])
    if lint.linted or lint.passed_over or not lint.damaged:
        print_lint(lint, price)
        if json_path:
            from wirecheck.engine.causes import with_causes_of_findings

            write_file(json_path, dump_run(with_causes_of_findings(lint.as_run())))
    for damage in lint.damage:
        click.echo(f"Error: {damage}", err=True)
    if unnamed := lint.damaged - len(lint.damage):
        click.echo(f"Error: and {unnamed:,} more", err=True)
    if lint.damaged:
        sys.exit(Exit.BAD_INPUT)
    if lint.counts()[Severity.ERROR]:
        sys.exit(Exit.FAILS)
    sys.exit(Exit.HOLDS if lint.is_whole else Exit.COULD_NOT_TELL)
