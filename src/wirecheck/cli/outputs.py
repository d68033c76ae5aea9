"""The report files that `check`, `soak`, `demo` and `report` can write."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.files import OUTPUT, write_file
from wirecheck.cli.options import Command
from wirecheck.cli.process import fail_at_exit

if TYPE_CHECKING:
    from wirecheck.contracts.judgement import Judgement
    from wirecheck.report.changes import ChangeReport
    from wirecheck.report.ranking import LabelledRun
    from wirecheck.wire.run import Run

_FORMATS = {
    "junit": "Write JUnit XML, with a test for each row of the contract.",
    "markdown": "Write a Markdown summary, for a pull request or a CI job's page.",
    "html": "Write one self-contained page, with the evidence for each problem.",
}


def output_options(command: Command) -> Command:
    """Adds `markdown`, `junit` and `html`, which `write_reports` takes."""

    for name, purpose in _FORMATS.items():
        command = click.option(f"--{name}", type=OUTPUT, metavar="FILE", help=purpose)(command)
    return command


def write_reports(
    run: "Run",
    judgement: "Judgement",
    *,
    markdown: Path | None,
    junit: Path | None,
    html: Path | None,
    changes: Sequence["ChangeReport"] = (),
) -> None:
    if markdown:
        from wirecheck.report.changes_files import changes_markdown
        from wirecheck.report.markdown import run_markdown

        write_report(markdown, lambda: changes_markdown(changes) + run_markdown(run, judgement))
    if junit:
        from wirecheck.report.junit import junit_xml

        write_report(junit, lambda: junit_xml([("", run, judgement)], changes))
    if html:
        from wirecheck.report.html.pages import run_html

        write_report(html, lambda: run_html(run, judgement, changes))


def show_run(run: "Run", judgement: "Judgement", saved: Path | None, *, full: bool = False) -> None:
    if run.soak:
        from wirecheck.report.terminal.soak import print_soak

        print_soak(run, run.soak, judgement, saved)
    else:
        from wirecheck.report.terminal.run import print_run

        print_run(run, judgement, saved, full=full)


def show_matrix(
    runs: Sequence["LabelledRun"],
    differences: bool = False,
    *,
    markdown: Path | None,
    junit: Path | None,
    html: Path | None,
    changes: Sequence["ChangeReport"] = (),
) -> None:
    """On the terminal, and in each of these files."""
    from wirecheck.report.changes_files import changes_markdown
    from wirecheck.report.junit import junit_xml
    from wirecheck.report.markdown import matrix_markdown
    from wirecheck.report.matrix import Matrix
    from wirecheck.report.terminal.matrix import print_matrix

    matrix = Matrix(runs, differences)
    if markdown:
        write_report(markdown, lambda: changes_markdown(changes) + matrix_markdown(matrix))
    if junit:
        write_report(junit, lambda: junit_xml(runs, changes))
    if html:
        from wirecheck.report.html.pages import matrix_html

        write_report(html, lambda: matrix_html(matrix, changes))
    print_matrix(matrix)


def write_report(path: Path, render: Callable[[], str]) -> None:
    """A bug in one report must not cost the others. Only its type is shown, since its message may quote a reply."""
    try:
        text = render()
    except Exception as error:
        fail_at_exit(f"cannot write {path}: a bug in wirecheck ({type(error).__name__}). Please report it")
    else:
        write_file(path, text)
