"""`wirecheck contract`: write, list and validate contracts. Other commands read theirs through here."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.completion import complete_contract
from wirecheck.cli.exits import BadInput, CouldNotTell
from wirecheck.cli.files import INPUT, read_run
from wirecheck.wire.text import counted, inert, one_line

if TYPE_CHECKING:
    from wirecheck.contracts.contract import Contract
    from wirecheck.contracts.judgement import Judgement
    from wirecheck.wire.exchange import Exchange
    from wirecheck.wire.run import Run

_EXAMPLES = """\b
Examples:
  wirecheck contract init > app.wirecheck.yaml
  wirecheck contract init --from traffic.jsonl tests/cassettes/ > app.wirecheck.yaml
  wirecheck contract init --contract app.wirecheck.yaml --waive run.json > today.wirecheck.yaml"""
_TRAFFIC = click.Path(exists=True, allow_dash=True, path_type=Path)


@click.group(epilog=_EXAMPLES)
def command() -> None:
    """Write down what your application needs, so that `check --contract` can test an endpoint against it."""


@command.command(epilog=_EXAMPLES)
@click.option("--from", "first", multiple=True, type=_TRAFFIC, metavar="TRAFFIC", help="Files or folders of traffic.")
@click.argument("more", nargs=-1, type=_TRAFFIC, metavar="[TRAFFIC]...")
@click.option(
    "--contract",
    metavar="NAME_OR_FILE",
    shell_complete=complete_contract,
    help="Extend this contract. [default with --waive: the run's own]",
)
@click.option("--waive", type=INPUT, metavar="RUN", help="Write a waiver for each thing that fails in this run.")
def init(first: tuple[Path, ...], more: tuple[Path, ...], contract: str | None, waive: Path | None) -> None:
    """Write a contract to standard output.

    It is a commented starter, the rows that recorded requests need, or another contract with today's faults waived.
    """
    from wirecheck.contracts.deriving import NothingToDerive, derive
    from wirecheck.contracts.loading import STARTER
    from wirecheck.contracts.waiving import extending

    if more and not first:
        raise click.UsageError(f"put files of traffic after --from. To save the contract, use > {inert(str(more[0]))}")
    if first and (waive or contract is not None):
        raise click.UsageError("--from writes a contract of its own. Save it, then give that file as --contract")
    if waive:
        return _write_waivers(contract, waive)
    if contract is not None:
        read_contract(contract)
        return click.echo(extending(contract), nl=False)
    if not first:
        return click.echo(STARTER.read_text(encoding="utf-8"), nl=False)
    paths = (*first, *more)
    try:
        click.echo(derive(read_exchanges(paths, keep_places=True), recording_name(paths)), nl=False)
    except NothingToDerive as error:
        raise BadInput(f"{', '.join(map(str, paths))}: {error}") from None


def _write_waivers(contract: str | None, path: Path) -> None:
    from wirecheck.contracts.loading import DEFAULT
    from wirecheck.contracts.waiving import NothingToWaive, waiving

    run = read_run(path)
    source = contract if contract is not None else run.contract or DEFAULT
    try:
        waived = waiving(source, read_contract(source), run)
    except NothingToWaive as error:
        raise CouldNotTell(f"{path}: {error}") from None
    click.echo(waived.text, nl=False)
    said = f"Waived {counted(waived.failed, 'failure')}" if waived.failed else "Nothing fails in this run"
    if waived.undecided:
        said += f", and {waived.undecided:,} undecided"
    click.echo(f"{said}.", err=True)
    if waived.untested:
        untested = counted(waived.untested, "result")
        click.echo(f"Warning: the run lacks {untested} that the contract needs. Check with --contract first.", err=True)


@command.command("list", epilog="\b\nExample:\n  wirecheck contract list")
def list_built_in() -> None:
    """List the built-in contracts."""
    from wirecheck.contracts.loading import BUILT_IN

    width = max(map(len, BUILT_IN))
    for name in BUILT_IN:
        click.echo(f"{name:{width}}  {read_contract(name).description}")


@command.command(epilog="\b\nExample:\n  wirecheck contract show app.wirecheck.yaml")
@click.argument("contract", metavar="NAME_OR_FILE", shell_complete=complete_contract)
def show(contract: str) -> None:
    """Check a contract for mistakes, and list its rows, including inherited ones. It sends nothing."""
    from wirecheck.report.terminal.contract import print_contract

    print_contract(read_contract(contract))


def read_contract(name_or_path: str) -> "Contract":
    from wirecheck.api import judged

    return judged.read_contract(name_or_path)


def judged_as_they_ran(runs: Sequence["Run"], folder: Path) -> list["Judgement"]:
    """Each run is judged by its own contract."""
    from wirecheck.api.judged import contract_of, judge_as_it_ran

    judgements, notes = [], []
    contracts: dict[str, Contract | None] = {}
    for run in runs:
        key = json.dumps([run.contract, run.contract_files])
        if key not in contracts:
            contracts[key] = contract = contract_of(run, folder)
            if contract:
                notes.append(_note_on(contract))
        judgements.append(judge_as_it_ran(run, contracts[key]))
    for note in dict.fromkeys(notes):
        click.echo(one_line(note), err=True)
    return judgements


def _note_on(contract: "Contract") -> str:
    from wirecheck.api.judged import contract_at_hand
    from wirecheck.contracts.held import masked_files

    today = contract_at_hand(contract.source) if contract.files else None
    if today and masked_files(today) != masked_files(contract):
        return f"Judged by {contract.source} as it was in the run. To judge by that file as it is now, give --contract."
    return f"Judged by {contract.source}, as when it ran. --contract chooses another."


def recording_name(paths: Sequence[Path]) -> str:
    """Empty unless they are one file, since `pair --exchange` counts within one."""
    return str(paths[0]) if len(paths) == 1 and paths[0].is_file() else ""


def read_exchanges(paths: Sequence[Path], *, keep_places: bool = False) -> Iterator["Exchange"]:
    """Damage is passed over with a warning, unless nothing else is there.

    With `keep_places` an empty exchange stands in for it, so that the others keep the numbers that `pair` gives them.
    """
    from wirecheck.traffic import Damage, read_traffic
    from wirecheck.wire.exchange import Exchange, Request, Response

    first_damage, damaged, read = None, 0, 0
    other_files: list[Path] = []
    for item in read_traffic(paths, on_other_file=other_files.append):
        if isinstance(item, Damage):
            first_damage, damaged = first_damage or item, damaged + 1
            if keep_places:
                yield Exchange(Request("", ""), Response(0))
        else:
            read += 1
            yield item
    if first_damage and not read:
        raise BadInput(str(first_damage))
    if other_files:
        skipped = counted(len(other_files), "file")
        click.echo(inert(f"Skipped {skipped} in no known format; first {other_files[0]}"), err=True)
    if first_damage:
        click.echo(inert(f"Warning: skipped {counted(damaged, 'unreadable part')}; first {first_damage}"), err=True)
