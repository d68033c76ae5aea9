"""`wirecheck report`: judge saved runs, or set several side by side."""

from pathlib import Path

import click

from wirecheck.cli.exits import BadInput, Exit
from wirecheck.cli.files import INPUT, read_run, refuse_overwriting, write_file
from wirecheck.cli.outputs import output_options, write_reports

_EXAMPLES = """\b
Examples:
  wirecheck report run.json --html report.html
  wirecheck report run.json --contract wirecheck.yaml --junit junit.xml
  wirecheck report vllm.json ollama.json --differences"""


@click.command(epilog=_EXAMPLES)
@click.argument("paths", metavar="RUN...", type=INPUT, nargs=-1, required=True)
@click.option("--contract", metavar="NAME_OR_FILE", help="What to judge by. [default: basic]")
@click.option("--differences", is_flag=True, help="Of several runs, show only the rows in which they differ.")
@output_options
def command(
    paths: tuple[Path, ...],
    contract: str | None,
    differences: bool,
    markdown: Path | None,
    junit: Path | None,
    html: Path | None,
) -> None:
    """Judge runs that `check --json` saved, and write reports of them. It sends no request.

    Several runs are set side by side, each under its file's name, and the exit status is that of the worst.
    """
    from wirecheck.cli.contract import read_contract
    from wirecheck.contracts.judging import judge
    from wirecheck.report.junit import junit_xml
    from wirecheck.report.markdown import matrix_markdown
    from wirecheck.report.matrix import Matrix
    from wirecheck.report.terminal.matrix import print_matrix
    from wirecheck.report.terminal.run import print_run

    if differences and len(paths) == 1:
        raise BadInput("--differences compares runs with each other: give two or more")
    refuse_overwriting({"--markdown": markdown, "--junit": junit, "--html": html}, *paths, contract)
    terms = None if contract is None else read_contract(contract)
    labelled = zip(_labels(paths), map(read_run, paths), strict=True)
    runs = [(label, run, judge(run, terms)) for label, run in labelled]
    if len(runs) == 1:
        _, run, judgement = runs[0]
        write_reports(run, judgement, markdown=markdown, junit=junit, html=html)
        print_run(run, judgement, paths[0])
    else:
        matrix = Matrix(runs, differences)
        if markdown:
            write_file(markdown, matrix_markdown(matrix))
        if junit:
            write_file(junit, junit_xml(runs))
        if html:
            from wirecheck.report.html.pages import matrix_html

            write_file(html, matrix_html(matrix))
        print_matrix(matrix)
    statuses = {judgement.exit_status for _, _, judgement in runs}
    raise SystemExit(Exit.FAILS if Exit.FAILS in statuses else max(statuses))


def _labels(paths: tuple[Path, ...]) -> list[str]:
    """The shortest names that tell the files apart."""
    for labels in ([path.stem for path in paths], [path.resolve().parent.name for path in paths], [*map(str, paths)]):
        if len(set(labels)) == len(paths):
            return labels
    return [f"{path.stem} ({number})" for number, path in enumerate(paths, 1)]
