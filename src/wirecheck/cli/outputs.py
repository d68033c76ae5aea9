"""The report files that `check`, `demo` and `report` can write."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.files import OUTPUT, write_file
from wirecheck.cli.options import Command

if TYPE_CHECKING:
    from wirecheck.contracts.judgement import Judgement
    from wirecheck.wire.run import Run

_FORMATS = {
    "junit": "Write JUnit XML, with a test for each row of the contract.",
    "markdown": "Write a Markdown summary, for a pull request or a CI job's page.",
    "html": "Write one self-contained page, with all the evidence.",
}


def output_options(command: Command) -> Command:
    """Adds `markdown`, `junit` and `html`, which `write_reports` takes."""

    for name, purpose in _FORMATS.items():
        command = click.option(f"--{name}", type=OUTPUT, metavar="FILE", help=purpose)(command)
    return command


def write_reports(
    run: "Run", judgement: "Judgement", *, markdown: Path | None, junit: Path | None, html: Path | None
) -> None:
    if markdown:
        from wirecheck.report.markdown import run_markdown

        write_file(markdown, run_markdown(run, judgement))
    if junit:
        from wirecheck.report.junit import junit_xml

        write_file(junit, junit_xml([("", run, judgement)]))
    if html:
        from wirecheck.report.html.pages import run_html

        write_file(html, run_html(run, judgement))
