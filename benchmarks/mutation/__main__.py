"""python -m benchmarks.mutation [RECORDING...]: how many mutants of each recording its derived contract notices."""

import re
import shlex
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from benchmarks.mutation.application import Application, Harm, NoReference
from benchmarks.mutation.privacy import leaks
from benchmarks.mutation.subject import OWN_RECORDINGS, Outcome, Subject, Trial
from wirecheck.contracts.judgement import RowState, State

_LONGEST_LINE = 300


@click.command()
@click.argument("recordings", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--sample", type=click.IntRange(0), default=20, show_default=True, help="Mutants for each recording.")
@click.option("--all", "everything", is_flag=True, help="Try every mutant.")
@click.option("--seed", default=1, show_default=True, help="Chooses the sample.")
@click.option("--only", type=re.compile, default="", metavar="REGEX", help="Take only mutants whose names match.")
@click.option("--inert", is_flag=True, help="Also try those that answer the recorded requests as the clean mock does.")
@click.option("--list", "only_list", is_flag=True, help="Print the mutants' names, and run nothing.")
@click.option("--verbose", is_flag=True, help="Also list the mutants that failed the contract, and the inert ones.")
@click.option("--application", metavar="COMMAND", help="Also run this on each mutant. It must print a JSON object.")
def main(recordings, sample, everything, seed, only, inert, only_list, verbose, application):
    """A recording is JSON Lines, plain or in xz, or a file of ../shared/clients. By default, those of our own two
    applications are taken. The exit status is 1 if a contract held in silence, or did not hold on the clean mock."""
    if application and len(recordings) != 1:
        raise click.UsageError("--application needs the one recording that was made of it")
    trials, harms, all_held = [], Counter(), True
    with tempfile.TemporaryDirectory() as scratch:
        for source in recordings or OWN_RECORDINGS:
            subject = Subject(source, Path(scratch))
            if not subject.recording:
                raise click.UsageError(f"{source} has no exchange that succeeded")
            if only_list:
                print(*(mutant.name for mutant in subject.mutants if only.search(mutant.name)), sep="\n")
                continue
            if not _show_clean_run(subject):
                all_held = False
                continue
            program, own, passed_over = _program(application, subject), [], 0
            for mutant in subject.shuffled(seed, only.pattern):
                if len(own) == sample and not everything:
                    break
                if not inert and subject.is_inert(mutant):
                    passed_over += 1
                    if verbose:
                        _show("inert", mutant.name)
                    continue
                own.append(trial := subject.trial(mutant))
                if verbose or program or trial.outcome is not Outcome.FAILED:
                    _show(trial.outcome, mutant.name, trial.said)
                if program:
                    harm, how = program.harm(mutant)
                    harms[harm, trial.outcome] += 1
                    _show("", f"the application: {harm}", how)
            print(f"  {_shares(own)}; {passed_over} inert passed over\n")
            trials += own
    if not only_list:
        print(f"In all: {_shares(trials)}; {time.process_time():.0f} CPU seconds")
    if harms:
        _show_harms(harms)
    raise SystemExit(not all_held or any(trial.outcome is Outcome.SILENT for trial in trials))


def _show_clean_run(subject: Subject) -> bool:
    run, judgement = subject.clean
    spent, allowed = run.cost.input_tokens + run.cost.output_tokens, subject.allowed_tokens
    print(f"{subject.name}: {len(subject.recording)} exchanges, {len(subject.mutants):,} candidates")
    print(f"  clean mock: {judgement.state}, {len(judgement.listed)} rows, {run.cost.requests} requests")
    print(f"  cost: {spent:,} tokens, {'within' if spent <= allowed else 'ABOVE'} the bound of {allowed:,}")
    repeated = leaks(subject.recording, subject.contract_text)
    print(f"  the recording's text in the contract: {', '.join(map(repr, repeated[:10])) or 'none'}")
    for each in judgement.not_tested:
        _show("(always)", "not tested", each.what)
    for row in judgement.rows_in(RowState.FAILED, RowState.UNDECIDED, RowState.WARNED):
        _show("(clean)", f"{row.id} {row.state}", row.summary)
    if judgement.state is not State.HOLDS:
        print(f"  No mutant is tried, since its failure would show nothing. {judgement.caveat}\n")
    return judgement.state is State.HOLDS


def _program(command: str | None, subject: Subject) -> Application | None:
    try:
        return Application(shlex.split(command), subject.models) if command else None
    except (NoReference, OSError) as error:
        raise click.ClickException(str(error)) from None


def _show(label: str, name: str, said: str = "") -> None:
    print(f"  {label:16}{name}  {' '.join(said.split())[:_LONGEST_LINE]}".rstrip(), flush=True)


def _shares(trials: list[Trial]) -> str:
    counts = Counter(trial.outcome for trial in trials)
    shares = (f"{counts[each]} {each.lower()} ({counts[each] / max(1, len(trials)):.0%})" for each in Outcome)
    return f"{len(trials)} mutants: {', '.join(shares)}"


def _show_harms(harms: Counter) -> None:
    print(f"\n{'application':12}", *(f"{outcome.lower():>16}" for outcome in Outcome))
    for harm in Harm:
        print(f"{harm:12}", *(f"{harms[harm, outcome]:16}" for outcome in Outcome))


if __name__ == "__main__":
    main()
