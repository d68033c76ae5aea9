"""`wirecheck check`: probe a live endpoint."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wirecheck.cli.baseline import Baseline, after_comparing, likenesses_to_save
from wirecheck.cli.budget import budget_option, refuse_above_default
from wirecheck.cli.completion import complete_contract, complete_selection
from wirecheck.cli.files import INPUT, OUTPUT, refuse_overwriting
from wirecheck.cli.options import SECONDS, endpoint_options, price_option
from wirecheck.cli.outputs import output_options, show_matrix, show_run, write_reports
from wirecheck.cli.saving import save_run, save_runs
from wirecheck.cli.targets import in_turn, performed, saved_apart, target_options, targets_from, worst_status
from wirecheck.cli.unused import warn_unused_by_plan, warn_unused_selection
from wirecheck.wire.limits import MOST_CONCURRENCY, MOST_REPEATS
from wirecheck.wire.vocabulary import MODE_NAMES

if TYPE_CHECKING:
    from wirecheck.cli.targets_file import NamedTarget
    from wirecheck.wire.run import Run

_EXAMPLES = """\b
Examples:
  wirecheck check http://localhost:8000/v1 --model my-model --html report.html
  wirecheck check http://localhost:8000/v1 --only 'tools.*' --json run.json
  wirecheck check http://localhost:8000/v1 --contract app.wirecheck.yaml --baseline last.json
  wirecheck check --targets targets.yaml --contract agent --html matrix.html"""

_LONGEST_BURST = 2_000


@click.command(epilog=_EXAMPLES)
@click.argument("url", required=False)
@target_options
@click.option("--quick", is_flag=True, help="A smoke test of at most 25 requests.")
@click.option("--deep", is_flag=True, help="Also test rare features, long prompts and many samples.")
@click.option(
    "--only",
    multiple=True,
    metavar="GLOB",
    shell_complete=complete_selection,
    help="Run only these probes, such as params.seed or 'tools.*'.",
)
@click.option("--skip", multiple=True, metavar="GLOB", shell_complete=complete_selection, help="Skip these probes.")
@click.option(
    "--mode",
    "modes",
    multiple=True,
    type=click.Choice(MODE_NAMES, case_sensitive=False),
    metavar="MODE",
    help=f"Test only in these modes: {', '.join(MODE_NAMES)}. [default: all]",
)
@click.option(
    "--contract",
    metavar="NAME_OR_FILE",
    shell_complete=complete_contract,
    help="Run only what this contract needs, and judge by it.",
)
@click.option("--baseline", type=INPUT, metavar="RUN", help="Fail on a regression from this saved run.")
@click.option("--failed", type=INPUT, metavar="RUN", help="Run only what failed or was undecided in this saved run.")
@click.option("--resume", is_flag=True, help="Continue the last unfinished run of this target and selection.")
@click.option("--json", "saved", type=OUTPUT, metavar="FILE", help="Save the run, with every exchange.")
@output_options
@click.option("--plan", is_flag=True, help="Show what the run would spend, and send nothing to the endpoint.")
@budget_option
@price_option
@click.option(
    "--tokenizer",
    metavar="NAME_OR_FILE",
    help="Compare the token counts with this tokenizer: a tokenizer.json, or a model's name on huggingface.co.",
)
@click.option("--rpm", type=click.IntRange(min=1), metavar="N", help="Send at most N requests a minute.")
@click.option(
    "--repeat",
    type=click.IntRange(1, MOST_REPEATS),
    default=1,
    metavar="N",
    help="Run each chosen probe N times, and report how often it fails.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1, MOST_CONCURRENCY),
    default=4,
    show_default=True,
    metavar="N",
    help="The number of concurrent requests.",
)
@click.option(
    "--timeout",
    type=SECONDS,
    default=120,
    show_default=True,
    metavar="S",
    help="The timeout for one request, in seconds.",
)
@endpoint_options
@click.option("--extra-body", multiple=True, metavar="JSON", help="Fields to add to every chat and Responses request.")
@click.option("--embedding-model", metavar="M", help="The model for embeddings. [default: the chat model]")
@click.option(
    "--embedding-url",
    metavar="URL",
    help="The base URL for embeddings. On another host, its key comes from WIRECHECK_EMBEDDING_API_KEY. [default: URL]",
)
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
    help="Send up to N tiny requests at the end, to reach the rate limit.",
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
    failed: Path | None,
    resume: bool,
    replay: tuple[Path, ...],
    tokenizer: str | None,
    **given: Any,
) -> None:
    """Find what the endpoint at URL honours, alters, ignores, rejects or breaks.

    URL is the base URL that you would give an SDK; without it, the settings or OPENAI_BASE_URL give it. The key
    comes from WIRECHECK_API_KEY. Ctrl-C stops the run and keeps its results, and --resume continues it.
    """
    from wirecheck.api.checking import CheckPlan
    from wirecheck.api.selecting import own_ids_of
    from wirecheck.cli.contract import read_contract
    from wirecheck.cli.failed import left_to_do, refuse_replacing_whole_runs
    from wirecheck.cli.journals import Journals
    from wirecheck.cli.replay import read_replay
    from wirecheck.cli.tokenizers import tokenizers_for
    from wirecheck.engine.selection import Options
    from wirecheck.report.terminal.diff import print_diff, print_reminder
    from wirecheck.report.terminal.progress import progress_display
    from wirecheck.soak.judging import judge_run

    selection: tuple[str, ...] = ("only", "skip", "modes", "quick", "deep", "budget", "concurrency", "timeout", "burst")
    selection += ("repeat", "rpm")
    options = Options(**{name: given.pop(name) for name in selection})
    targets = targets_from(url, **given)
    apart = saved_apart(saved, targets)
    reports = {"--markdown": markdown, "--junit": junit, "--html": html}
    own_files = {f"--json for {name}": path for name, path in apart.items()}
    refuse_overwriting({"--json": saved, **own_files, **reports}, contract, failed, given["targets"], *replay)
    # --json may name the baseline, to renew it.
    refuse_overwriting(reports, baseline)
    several = len(targets) > 1 or bool(given["targets"])
    terms = None if contract is None else read_contract(contract)
    if failed:
        options, terms = left_to_do(failed, options, terms, [each.target for each in targets])
        refuse_replacing_whole_runs([saved, *apart.values()])
    replayed, not_sent = read_replay(replay, options.modes)
    earlier = Baseline(baseline, [each.name for each in targets], several) if baseline else None
    check_plan = CheckPlan(options, terms, replayed, not_sent)
    needs = check_plan.needs
    if not failed:
        for_embeddings = {"--embedding-model": given["embedding_model"], "--embedding-url": given["embedding_url"]}
        given_flags = [flag for flag, value in for_embeddings.items() if value]
        warn_unused_selection(needs, own_ids_of(needs, options, terms), given_flags)
    tokenizers = tokenizers_for(targets, tokenizer, needs.options)
    if plan:
        from wirecheck.report.terminal.plan import print_plan

        warn_unused_by_plan({"--json": saved, "--baseline": baseline, "--resume": resume, **reports})
        for each in targets:
            title = f"{each.name} at {each.target.shown()}" if several else each.target.shown()
            own = check_plan.needs_for(each.target)
            print_plan(replace(own.options, price=each.price), own.extra, title)
        return
    refuse_above_default(max(check_plan.tokens_for(each.target) for each in targets), options.budget)
    journals = Journals(targets, needs, resume=resume)

    def check(each: "NamedTarget") -> "Run":
        with journals.opened(each) as journal, progress_display() as on_progress:
            return check_plan.run(each.target, each.price, tokenizers.get(each.name), journal, on_progress)

    if several:
        runs = in_turn(targets, check, lambda run: judge_run(run, terms))
    else:
        run, saved = performed(targets[0], check), apart.pop(targets[0].name, saved)
        runs = [(targets[0].name, run, judge_run(run, terms))]
    changed = earlier.compare(runs, terms) if earlier else {}
    changes, runs = list(changed.values()), after_comparing(runs, changed)
    _, run, judgement = runs[0]
    may_replace = earlier.allows_writing if earlier else lambda _: True
    likenesses = likenesses_to_save(runs, changed) if saved else []
    if several:
        save_runs(runs, saved, apart, may_replace, likenesses)
    else:
        saved = save_run(run, judgement, saved, may_replace, likenesses)
        write_reports(run, judgement, markdown=markdown, junit=junit, html=html, changes=changes)
    for report in changes:
        print_diff(report.diff, heading=report.title)
        click.echo()
    if several:
        show_matrix(runs, markdown=markdown, junit=junit, html=html, changes=changes)
    else:
        show_run(run, judgement, saved)
    for report in changes:
        print_reminder(report)
    journals.finish()
    raise SystemExit(worst_status((changed.get(name) or judgement).exit_status for name, _, judgement in runs))
