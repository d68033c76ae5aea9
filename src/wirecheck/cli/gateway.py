"""`wirecheck gateway`: be the client and the upstream of a gateway."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.budget import budget_option
from wirecheck.cli.exits import BadInput, CouldNotTell, Exit
from wirecheck.cli.files import INPUT, OUTPUT, read_file, refuse_overwriting
from wirecheck.cli.options import SECONDS, endpoint_options, target_from
from wirecheck.cli.outputs import output_options, write_report
from wirecheck.cli.saving import save_document
from wirecheck.cli.unused import warn_unused
from wirecheck.wire.text import counted, inert
from wirecheck.wire.vocabulary import MODE_NAMES

if TYPE_CHECKING:
    from wirecheck.engine.selection import Options
    from wirecheck.gateway.judging import GatewayResult
    from wirecheck.report.changes import ChangeReport

_EXAMPLES = """\b
Examples, for a gateway whose upstream is set to http://127.0.0.1:9000/v1:
  wirecheck gateway http://localhost:4000/v1 --listen 9000 --model my-model
  wirecheck gateway http://localhost:4000/v1 --listen 9000 --baseline last.json --html report.html"""


@click.command(epilog=_EXAMPLES)
@click.argument("url")
@click.option(
    "--listen", type=click.IntRange(0, 65535), required=True, metavar="PORT", help="The port that the gateway calls."
)
@click.option("--model", metavar="M", help="The model's name at the gateway. [default: the only one listed]")
@click.option("--upstream", metavar="URL", help="Forward the requests to this server. [default: answer them]")
@click.option("--only", multiple=True, metavar="GLOB", help="Send only these cases, such as 'tools.*'. Repeatable.")
@click.option("--skip", multiple=True, metavar="GLOB", help="Skip these cases. Repeatable.")
@click.option(
    "--mode",
    "modes",
    multiple=True,
    type=click.Choice(MODE_NAMES, case_sensitive=False),
    metavar="MODE",
    help=f"Send only in these modes: {', '.join(MODE_NAMES)}. [default: all]",
)
@click.option("--all", "in_full", is_flag=True, help="Show each entry with both requests and a curl line.")
@click.option("--baseline", type=INPUT, metavar="FILE", help="Fail only on a regression from this saved result.")
@click.option("--json", "json_file", type=OUTPUT, metavar="FILE", help="Write everything, with both sides' raw HTTP.")
@output_options
@click.option(
    "--timeout", type=SECONDS, default=120.0, show_default=True, metavar="SECONDS", help="The timeout for one request."
)
@click.option(
    "--stall",
    type=SECONDS,
    default=5.0,
    show_default=True,
    metavar="SECONDS",
    help="How long the upstream is silent in the test of a stall.",
)
@budget_option
@endpoint_options
def command(
    url: str,
    listen: int,
    model: str | None,
    upstream: str | None,
    only: tuple[str, ...],
    skip: tuple[str, ...],
    modes: tuple[str, ...],
    in_full: bool,
    baseline: Path | None,
    json_file: Path | None,
    markdown: Path | None,
    junit: Path | None,
    html: Path | None,
    timeout: float,
    stall: float,
    budget: int | None,
    headers: tuple[str, ...],
    api_key_env: str | None,
    auth_header: str,
) -> None:
    """Be the client and the upstream of the gateway at URL, and show what it loses, changes, moves or invents.

    First set the gateway's upstream to http://127.0.0.1:PORT/v1. The exit status is 1 if an error is found, or with
    --baseline if there is a regression.
    """
    from wirecheck.engine.diagnosis import CannotCheck
    from wirecheck.engine.selection import Options
    from wirecheck.engine.target import BadTarget
    from wirecheck.gateway.baseline import diff_results, tested
    from wirecheck.gateway.saved import document_of, load_result
    from wirecheck.gateway.session import check_gateway
    from wirecheck.hosting.server import CannotListen
    from wirecheck.report.changes import ChangeReport
    from wirecheck.report.terminal.ticker import progress_line

    target = target_from(url, model, headers=headers, api_key_env=api_key_env, auth_header=auth_header)
    # The key in the environment is the gateway's. The upstream gets whatever the gateway sends it.
    behind = target_from(upstream, own_key_only=True) if upstream else None
    for flag, other in (("URL", target), ("--upstream", behind)):
        if other and other.url().startswith((f"http://127.0.0.1:{listen}/", f"http://localhost:{listen}/")):
            raise BadInput(f"{flag} has the port of --listen, where wirecheck itself listens")
    reports = {"--markdown": markdown, "--junit": junit, "--html": html}
    refuse_overwriting({"--json": json_file, **reports})
    # --json may name the baseline, to renew it.
    refuse_overwriting(reports, baseline)
    options = Options(only=only, skip=skip, modes=modes, timeout=timeout, budget=budget)
    if only or skip:
        _refuse_empty_selection(options)
    earlier = read_file(baseline, load_result) if baseline else None
    try:
        with progress_line(_described) as on_progress:
            result = check_gateway(target, listen, behind, options, stall, click.echo, on_progress)
    except (CannotListen, BadTarget) as error:
        raise BadInput(str(error)) from None
    except CannotCheck as error:
        raise CouldNotTell(str(error)) from None
    status: int = Exit.FAILS if result.errors else Exit.COULD_NOT_TELL if result.caveat else Exit.HOLDS
    changes = []
    if earlier and baseline:
        diff = diff_results(earlier, result)
        changes, status = [ChangeReport(diff, diff.exit_status)], diff.exit_status
        is_renewal = json_file and json_file.exists() and json_file.samefile(baseline)
        if is_renewal and not result.stopped and (status or tested(earlier) - tested(result)):
            why = "did not pass" if status else "tested less than the baseline"
            click.echo(inert(f"{baseline} is kept as it was, since this run {why}."), err=True)
            json_file = None
    if json_file:
        save_document(document_of(result), json_file)
    _report(result, changes, in_full, markdown, junit, html)
    sys.exit(status)


def _described(progress: tuple[float, int]) -> tuple[float, str]:
    return progress[0], counted(progress[1], "request")


def _refuse_empty_selection(options: "Options") -> None:
    from wirecheck.api.selecting import refuse_unknown_globs
    from wirecheck.engine.selection import selects
    from wirecheck.gateway.cases import case_ids
    from wirecheck.gateway.upstream_faults import FAULTS
    from wirecheck.wire.modes import MODES

    ids = {name: [f"{case}@{name}" for case in (*case_ids(mode), *FAULTS)] for name, mode in MODES.items()}
    refuse_unknown_globs(options, [case for cases in ids.values() for case in cases])
    chosen = [case for name in options.modes or MODES for case in ids[name]]
    if not any(selects(case, options.only, options.skip) for case in chosen):
        raise BadInput("--only, --skip and --mode leave no case to send. For probes of the wire itself, use `check`")
    for glob in options.only:
        if not any(selects(case, [glob], options.skip) for case in chosen):
            warn_unused(f"--only {glob}", "it selects nothing that is sent through a gateway")


def _report(
    result: "GatewayResult",
    changes: Sequence["ChangeReport"],
    in_full: bool,
    markdown: Path | None,
    junit: Path | None,
    html: Path | None,
) -> None:
    from wirecheck.report.gateway import GatewayReport
    from wirecheck.report.gateway_files import gateway_junit, gateway_markdown
    from wirecheck.report.html.pages import gateway_html
    from wirecheck.report.terminal.diff import print_diff, print_reminder
    from wirecheck.report.terminal.gateway import print_gateway

    report = GatewayReport(result)
    for path, render in ((markdown, gateway_markdown), (junit, gateway_junit), (html, gateway_html)):
        if path:
            write_report(path, partial(render, report, changes))
    click.echo()
    for each in changes:
        print_diff(each.diff, heading=each.title)
        click.echo()
    print_gateway(report, in_full=in_full)
    for each in changes:
        print_reminder(each)
