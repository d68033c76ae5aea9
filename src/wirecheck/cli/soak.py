"""`wirecheck soak`: how often an endpoint fails, and how fast it is."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wirecheck.cli.budget import budget_option, refuse_above_default
from wirecheck.cli.completion import complete_contract
from wirecheck.cli.files import OUTPUT, refuse_overwriting
from wirecheck.cli.options import SECONDS, endpoint_options, price_option
from wirecheck.cli.outputs import output_options, show_matrix, show_run, write_reports
from wirecheck.cli.saving import save_run, save_runs
from wirecheck.cli.targets import in_turn, performed, saved_apart, target_options, targets_from, worst_status
from wirecheck.cli.unused import warn_unused_by_plan
from wirecheck.wire.budget import DEFAULT_BUDGET
from wirecheck.wire.text import counted
from wirecheck.wire.vocabulary import MODE_NAMES

if TYPE_CHECKING:
    from wirecheck.cli.targets_file import NamedTarget
    from wirecheck.contracts.contract import Contract
    from wirecheck.soak.workload import SoakWorkload
    from wirecheck.wire.run import Run

_EXAMPLES = """\b
Examples:
  wirecheck soak http://localhost:8000/v1 --requests 300 --concurrency 1 --concurrency 16 --html soak.html
  wirecheck soak http://localhost:8000/v1 --from traffic.jsonl --requests 500 --budget 2000000
  wirecheck soak --targets targets.yaml --contract agent --html matrix.html"""

_MOST_CONCURRENCY = 512


@click.command(epilog=_EXAMPLES)
@click.argument("url", required=False)
@target_options
@click.option(
    "--from",
    "traffic",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="TRAFFIC",
    help="Send these recorded requests, and not the built-in ones.",
)
@click.option(
    "--requests",
    type=click.IntRange(min=1),
    metavar="N",
    help="Requests at each concurrency. [default: 100, unless --duration is given]",
)
@click.option("--duration", type=SECONDS, metavar="S", help="Seconds at each concurrency.")
@click.option(
    "--concurrency",
    "concurrencies",
    multiple=True,
    type=click.IntRange(1, _MOST_CONCURRENCY),
    metavar="N",
    help="The number of concurrent requests. Repeatable. [default: 4]",
)
@click.option(
    "--mode",
    "modes",
    multiple=True,
    type=click.Choice(MODE_NAMES, case_sensitive=False),
    metavar="MODE",
    help=f"Send in these modes: {', '.join(MODE_NAMES)}. [default: chat-stream, or as recorded]",
)
@click.option("--rpm", type=click.IntRange(min=1), metavar="N", help="Send at most N requests a minute.")
@click.option(
    "--contract",
    metavar="NAME_OR_FILE",
    shell_complete=complete_contract,
    help="Judge by this contract's failure rate, rules and needs.",
)
@click.option("--json", "saved", type=OUTPUT, metavar="FILE", help="Save the figures, with an example of each fault.")
@output_options
@click.option("--plan", is_flag=True, help="Show what the soak would spend, and send nothing to the endpoint.")
@budget_option
@price_option
@click.option(
    "--timeout",
    type=SECONDS,
    default=120,
    show_default=True,
    metavar="S",
    help="The timeout for one request, in seconds.",
)
@endpoint_options
@click.option("--extra-body", multiple=True, metavar="JSON", help="Fields to add to every request.")
def command(
    traffic: tuple[Path, ...],
    concurrencies: tuple[int, ...],
    modes: tuple[str, ...],
    contract: str | None,
    saved: Path | None,
    plan: bool,
    budget: int | None,
    **given: Any,
) -> None:
    """Send many realistic requests to URL, and report how often it fails and how fast it is.

    No request is retried. Without --contract, it fails where more than 5% of the replies are shown to be
    unusable, or the server loses calls or formats. Ctrl-C stops it and keeps its results.
    """
    from wirecheck.cli.contract import read_contract
    from wirecheck.contracts.held import holding
    from wirecheck.report.terminal.soak import print_soak_plan, progress_words
    from wirecheck.report.terminal.ticker import progress_line
    from wirecheck.soak.judging import judge_run
    from wirecheck.soak.plan import plan_of
    from wirecheck.soak.session import DEFAULT_CONCURRENCY, SoakOptions, run_soak

    reports = {name: given.pop(name) for name in ("markdown", "junit", "html")}
    bounds = {name: given.pop(name) for name in ("requests", "duration", "timeout", "rpm")}
    bounds["budget"] = budget or DEFAULT_BUDGET
    options = SoakOptions(concurrencies=tuple(sorted(set(concurrencies))) or (DEFAULT_CONCURRENCY,), **bounds)
    targets = targets_from(**given)
    apart = saved_apart(saved, targets)
    outputs = {f"--{name}": path for name, path in (("json", saved), *reports.items())}
    refuse_overwriting(
        outputs | {f"--json for {name}": path for name, path in apart.items()}, contract, given["targets"], *traffic
    )
    terms = None if contract is None else read_contract(contract)
    workload = _workload(traffic, tuple(dict.fromkeys(modes)), terms)
    planned = plan_of(workload, options)
    if plan:
        warn_unused_by_plan(outputs)
        for each in targets:
            print_soak_plan(planned, " at ".join(filter(None, (each.name, each.target.shown()))), each.price, budget)
        return
    refuse_above_default(planned.tokens, budget)

    def soak(each: "NamedTarget") -> "Run":
        with progress_line(progress_words) as on_progress:
            run = run_soak(each.target, workload, replace(options, price=each.price), on_progress)
        return holding(run, terms, each.target.redactor)

    if len(targets) > 1 or given["targets"]:
        runs = in_turn(targets, soak, lambda run: judge_run(run, terms))
        save_runs(runs, saved, apart)
        show_matrix(runs, **reports)
        raise SystemExit(worst_status(judgement.exit_status for _, _, judgement in runs))
    run, saved = performed(targets[0], soak), apart.get(targets[0].name, saved)
    judgement = judge_run(run, terms)
    saved = save_run(run, judgement, saved)
    write_reports(run, judgement, **reports)
    show_run(run, judgement, saved)
    raise SystemExit(judgement.exit_status)


def _workload(traffic: tuple[Path, ...], modes: tuple[str, ...], contract: "Contract | None") -> "SoakWorkload":
    from wirecheck.cli.contract import read_exchanges
    from wirecheck.cli.replay import name_not_sent, nothing_to_send
    from wirecheck.soak.judging import modes_for
    from wirecheck.soak.workload import SoakWorkload, from_traffic

    if not traffic:
        return SoakWorkload(modes or modes_for(contract))
    workload = from_traffic(read_exchanges(traffic), modes)
    name_not_sent(workload.not_sent)
    if not workload.recorded:
        raise nothing_to_send(traffic, "send", "a request for text or calls", modes)
    if workload.left_out:
        kept = len(workload.recorded)
        click.echo(f"Using an evenly spread sample of {kept:,} of the {kept + workload.left_out:,} requests.", err=True)
    if masked := sum(each.masked for each in workload.recorded):
        click.echo(f"Sending {counted(masked, 'request')} with masked values, as recorded.", err=True)
    return workload
