"""`wirecheck report`: judge saved runs, or set several side by side."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.completion import complete_contract
from wirecheck.cli.exits import BadInput
from wirecheck.cli.files import INPUT, OUTPUT, read_runs, refuse_overwriting, write_file
from wirecheck.cli.outputs import output_options, show_matrix, show_run, write_reports
from wirecheck.cli.targets import worst_status
from wirecheck.report.client_settings import TABLES

if TYPE_CHECKING:
    from wirecheck.wire.run import Run

_EXAMPLES = """\b
Examples:
  wirecheck report run.json --html report.html
  wirecheck report run.json --contract wirecheck.yaml --junit junit.xml
  wirecheck report run.json --for-vendor reproducers.md
  wirecheck report run.json --settings-for codex
  wirecheck report vllm.json ollama.json --differences"""


@click.command(epilog=_EXAMPLES)
@click.argument("paths", metavar="RUN...", type=INPUT, nargs=-1, required=True)
@click.option(
    "--contract",
    metavar="NAME_OR_FILE",
    shell_complete=complete_contract,
    help="The contract to judge by. [default: the one that the run was made with, or basic]",
)
@click.option("--differences", is_flag=True, help="With several runs, show only the rows in which they differ.")
@click.option("--full", is_flag=True, help="Print every entry in full, and not only what fits one screen.")
@click.option("--for-vendor", type=OUTPUT, metavar="FILE", help="Write reproducers that hold none of your prompts.")
@click.option(
    "--settings-for",
    type=click.Choice(TABLES, case_sensitive=False),
    help="Print the configuration under which this client works on the server.",
)
@output_options
def command(
    paths: tuple[Path, ...],
    contract: str | None,
    differences: bool,
    full: bool,
    for_vendor: Path | None,
    settings_for: str | None,
    markdown: Path | None,
    junit: Path | None,
    html: Path | None,
) -> None:
    """Judge runs that `check` or `soak` saved, and write reports of them. It sends no request.

    Several runs are ranked and shown side by side, each under its file's name. The exit status is that of the worst.
    """
    from wirecheck.cli.contract import judged_as_they_ran, read_contract
    from wirecheck.soak.judging import judge_run

    outputs = {"--markdown": markdown, "--junit": junit, "--html": html, "--for-vendor": for_vendor}
    if settings_for:
        others = {"--contract": contract, "--differences": differences, "--full": full, **outputs}
        _refuse_typed([flag for flag, value in others.items() if value])
        raise SystemExit(_show_settings(settings_for, paths))
    refuse_overwriting(outputs, *paths, contract)
    saved = [
        (f"{label}: {name}" if name and len(paths) > 1 else name or label, run)
        for label, path in zip(_labels(paths), paths, strict=True)
        for name, run in read_runs(path).items()
    ]
    if contract is None:
        judgements = judged_as_they_ran([run for _, run in saved], paths[0].parent)
    else:
        terms = read_contract(contract)
        judgements = [judge_run(run, terms) for _, run in saved]
    runs = [(label, run, judgement) for (label, run), judgement in zip(saved, judgements, strict=True)]
    if len(runs) > 1 and (for_vendor or full):
        raise BadInput(f"{'--for-vendor' if for_vendor else '--full'} is about one run, and {len(runs)} were given")
    if len(runs) > 1:
        show_matrix(runs, differences, markdown=markdown, junit=junit, html=html)
    elif differences:
        raise BadInput("--differences compares runs with each other: give two or more")
    else:
        _, run, judgement = runs[0]
        write_reports(run, judgement, markdown=markdown, junit=junit, html=html)
        left_out = _write_for_vendor(for_vendor, run) if for_vendor else ""
        show_run(run, judgement, paths[0], full=full)
        click.echo(left_out, err=True, nl=bool(left_out))
    raise SystemExit(worst_status(judgement.exit_status for _, _, judgement in runs))


def _refuse_typed(flags: list[str]) -> None:
    """A default from the project's settings is no mistake."""
    context = click.get_current_context()
    for flag in flags:
        if context.get_parameter_source(flag[2:].replace("-", "_")) is click.core.ParameterSource.COMMANDLINE:
            raise BadInput(f"--settings-for prints only a configuration. Leave out {flag}")


def _show_settings(client: str, paths: tuple[Path, ...]) -> int:
    """Gives the exit status."""
    from wirecheck.report.client_settings.writing import CannotWrite, ClientSettings

    runs = [run for path in paths for run in read_runs(path).values()]
    try:
        settings = ClientSettings(client, runs, [*map(str, paths)])
    except CannotWrite as error:
        raise BadInput(f"--settings-for: {error}") from None
    click.echo(settings.text)
    if settings.state.exit_status and not sys.stdout.isatty():
        click.echo(f"{settings.verdict} The comments in the output say why.", err=True)
    return settings.state.exit_status


def _write_for_vendor(path: Path, run: "Run") -> str:
    """Gives what the user should know of the file."""
    from wirecheck.report.vendor import VendorReport

    report = VendorReport(run)
    write_file(path, report.markdown)
    return report.remarks


def _labels(paths: tuple[Path, ...]) -> list[str]:
    """The shortest names that tell the files apart."""
    for labels in ([path.stem for path in paths], [path.resolve().parent.name for path in paths], [*map(str, paths)]):
        if len(set(labels)) == len(paths):
            return labels
    return [f"{path.stem} ({number})" for number, path in enumerate(paths, 1)]
