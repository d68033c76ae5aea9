"""`wirecheck check`: probe a live endpoint."""

from pathlib import Path
from typing import Any

import click

from wirecheck.cli.exits import BadInput, CouldNotTell
from wirecheck.cli.files import INPUT, OUTPUT, read_run, refuse_overwriting, write_file
from wirecheck.cli.options import (
    SECONDS,
    endpoint_options,
    price_option,
    refuse_empty_selection,
    refuse_unknown_globs,
    target_from,
)
from wirecheck.cli.outputs import output_options, write_reports
from wirecheck.wire.vocabulary import MODE_NAMES

_EXAMPLES = """\b
Examples:
  wirecheck check http://localhost:8000/v1 --model my-model --html report.html
  wirecheck check http://localhost:8000/v1 --only 'tools.*' --json run.json
  wirecheck check http://localhost:8000/v1 --contract app.yaml --baseline last.json"""

_MOST_CONCURRENCY = 256
_LONGEST_BURST = 2_000
_MOST_REPEATS = 1_000


@click.command(epilog=_EXAMPLES)
@click.argument("url", required=False)
@click.option("--model", metavar="M", help="The model to test. [default: the only one listed]")
@click.option("--quick", is_flag=True, help="A smoke test of at most 15 requests.")
@click.option("--deep", is_flag=True, help="Add the probes that send long prompts or many samples.")
@click.option("--only", multiple=True, metavar="GLOB", help="Run only these, such as params.seed or 'tools.*'.")
@click.option("--skip", multiple=True, metavar="GLOB", help="Leave these out.")
@click.option(
    "--mode",
    "modes",
    multiple=True,
    type=click.Choice(MODE_NAMES, case_sensitive=False),
    metavar="MODE",
    help=f"Test only in these: {', '.join(MODE_NAMES)}. [default: all]",
)
@click.option("--contract", metavar="NAME_OR_FILE", help="Run only what this contract needs, and judge by it.")
@click.option("--baseline", type=INPUT, metavar="RUN", help="Fail on a regression from this saved run.")
@click.option("--json", "saved", type=OUTPUT, metavar="FILE", help="Save the run, with every exchange.")
@output_options
@click.option("--plan", is_flag=True, help="Show what the run would spend, and send nothing to the endpoint.")
@click.option("--budget", type=click.IntRange(min=1), metavar="TOKENS", help="Stop after this many, in and out.")
@price_option
@click.option("--rpm", type=click.IntRange(min=1), metavar="N", help="Send at most N requests a minute.")
@click.option(
    "--repeat",
    type=click.IntRange(1, _MOST_REPEATS),
    default=1,
    metavar="N",
    help="Run each chosen probe N times, and give how often it fails.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1, _MOST_CONCURRENCY),
    default=4,
    show_default=True,
    metavar="N",
    help="Requests in flight at once.",
)
@click.option(
    "--timeout",
    type=SECONDS,
    default=120,
    show_default=True,
    metavar="S",
    help="Seconds for one whole request.",
)
@endpoint_options
@click.option("--extra-body", metavar="JSON", help="Fields to add to every chat and Responses request.")
@click.option("--embedding-model", metavar="M", help="The model for embeddings. [default: the chat model]")
@click.option(
    "--replay",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    metavar="TRAFFIC",
    help="Also send these recorded requests, and compare the replies' structure.",
)
@click.option(
    "--burst",
    type=click.IntRange(0, _LONGEST_BURST),
    default=0,
    metavar="N",
    help="Send up to N tiny requests at the end, to meet the rate limit.",
)
def command(
    url: str | None,
    contract: str | None,
    baseline: Path | None,
    saved: Path | None,
    markdown: Path | None,
    junit: Path | None,
    html: Path | None,
    plan: bool,
    replay: tuple[Path, ...],
    **given: Any,
) -> None:
    """Find what the endpoint at URL honours, alters, ignores, rejects or breaks.

    URL is the base URL that you would give an SDK; without it, OPENAI_BASE_URL is used. The key comes from
    WIRECHECK_API_KEY. Ctrl-C stops the run and keeps its results.
    """
    from wirecheck.cli.contract import read_contract
    from wirecheck.cli.diff import against_baseline
    from wirecheck.cli.replay import read_replay
    from wirecheck.contracts.judging import judge
    from wirecheck.contracts.running import needs_of, run_contract
    from wirecheck.contracts.subjects import is_selected
    from wirecheck.engine.diagnosis import CannotCheck
    from wirecheck.engine.selection import Options
    from wirecheck.engine.target import BadTarget
    from wirecheck.report.terminal.progress import progress_display
    from wirecheck.report.terminal.run import print_run
    from wirecheck.wire.runfile import dump_run

    reports = {"--markdown": markdown, "--junit": junit, "--html": html}
    refuse_overwriting({"--json": saved, **reports}, contract, *replay)
    # --json may name the baseline, to renew it.
    refuse_overwriting(reports, baseline)
    selection: tuple[str, ...] = ("only", "skip", "modes", "quick", "deep", "budget", "concurrency", "timeout", "burst")
    selection += ("repeat", "rpm", "price")
    options = Options(**{name: given.pop(name) for name in selection})
    target = target_from(url, **given)
    terms, replayed = None if contract is None else read_contract(contract), read_replay(replay, options.modes)
    earlier = read_run(baseline) if baseline else None
    needs = needs_of(options, terms, replayed)
    own_ids = [probe.id for probe in needs.extra] + [row.id for row in (terms.rows if terms else ())]
    refuse_unknown_globs(options, own_ids)
    if terms and not needs.extra and not any(is_selected(row, options) for row in terms.rows):
        raise CouldNotTell(f'--only, --skip and --mode leave no row of the contract "{terms.name}" to judge')
    if not needs.extra:
        refuse_empty_selection(needs.options, own_ids)
    if plan:
        from wirecheck.estimate import estimate_cost
        from wirecheck.report.terminal.plan import print_plan

        print_plan(estimate_cost(needs.options, needs.extra), target.shown())
        return
    try:
        with progress_display() as on_progress:
            run = run_contract(target, options, terms, replay=replayed, on_progress=on_progress)
    except BadTarget as error:
        raise BadInput(target.redactor.text(str(error))) from None
    except CannotCheck as error:
        raise CouldNotTell(target.redactor.text(str(error))) from None
    judgement = judge(run, terms)
    print_run(run, judgement, saved)
    status, renews = against_baseline(earlier, run, judgement, terms) if earlier else (judgement.exit_status, True)
    if saved and baseline and not renews and saved.exists() and saved.samefile(baseline):
        click.echo(f"{baseline} is kept as it was, since this run did not pass.", err=True)
    elif saved:
        write_file(saved, dump_run(run))
    write_reports(run, judgement, markdown=markdown, junit=junit, html=html)
    raise SystemExit(status)
