"""`wirecheck contract`: write, list and validate contracts. Other commands read theirs through here."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.exits import BadInput, CouldNotTell
from wirecheck.cli.files import INPUT, read_run
from wirecheck.wire.text import counted, inert, one_line

if TYPE_CHECKING:
    from wirecheck.contracts.contract import Contract
    from wirecheck.wire.exchange import Exchange
    from wirecheck.wire.run import Run

_EXAMPLES = """\b
Examples:
  wirecheck contract init > app.yaml
  wirecheck contract init --from traffic.jsonl tests/cassettes/ > app.yaml
  wirecheck contract init --contract app.yaml --waive run.json > today.yaml"""
_TRAFFIC = click.Path(exists=True, allow_dash=True, path_type=Path)


@click.group(epilog=_EXAMPLES)
def command() -> None:
    """Write down what your application needs, for `check --contract` to hold an endpoint to."""


@command.command(epilog=_EXAMPLES)
@click.option("--from", "first", multiple=True, type=_TRAFFIC, metavar="TRAFFIC", help="Files or folders of traffic.")
@click.argument("more", nargs=-1, type=_TRAFFIC, metavar="[TRAFFIC]...")
@click.option("--contract", metavar="NAME_OR_FILE", help="Extend this contract. [default with --waive: the run's own]")
@click.option("--waive", type=INPUT, metavar="RUN", help="Write a waiver for each thing that fails in this run.")
def init(first: tuple[Path, ...], more: tuple[Path, ...], contract: str | None, waive: Path | None) -> None:
    """Write a contract to standard output.

    It is a commented starter, the rows that recorded requests need, or another contract with today's faults waived.
    """
    from wirecheck.contracts.deriving import NothingToDerive, derive
    from wirecheck.contracts.loading import STARTER
    from wirecheck.contracts.waiving import extending

    if more and not first:
        raise click.UsageError(f"traffic comes after --from. To save the contract, use > {inert(str(more[0]))}")
    if first and (waive or contract is not None):
        raise click.UsageError("--from writes a contract of its own. Save it, then give that file as --contract")
    if waive:
        return _write_waivers(contract, waive)
    if contract is not None:
        read_contract(contract)
        return click.echo(extending(contract), nl=False)
    try:
        click.echo(derive(read_exchanges((*first, *more))) if first else STARTER.read_text(encoding="utf-8"), nl=False)
    except NothingToDerive as error:
        raise BadInput(f"{', '.join(map(str, (*first, *more)))}: {error}") from None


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
    click.echo(said + f", and {waived.undecided:,} undecided" * bool(waived.undecided) + ".", err=True)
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


@command.command(epilog="\b\nExample:\n  wirecheck contract show app.yaml")
@click.argument("contract", metavar="NAME_OR_FILE")
def show(contract: str) -> None:
    """Check a contract for mistakes, and list its rows with all that it extends. It sends nothing."""
    from wirecheck.report.terminal.contract import print_contract

    print_contract(read_contract(contract))


def read_contract(name_or_path: str) -> "Contract":
    from wirecheck.contracts.loading import ContractError, load_contract

    try:
        return load_contract(name_or_path)
    except ContractError as error:
        raise BadInput(str(error)) from None


def contract_of(runs: Sequence["Run"], beside: Path) -> "Contract | None":
    """The one that these runs were made with, if it is at hand. Unless they had none, it says which it takes."""
    from wirecheck.contracts.loading import ContractError, load_contract

    sources = list(dict.fromkeys(run.contract for run in runs if not run.not_tested))
    if not any(sources):
        return None
    # A run file may be anyone's, so it makes us read no device and show nothing of a file that is no contract.
    paths = (sources[0], str(beside.parent / sources[0])) if len(sources) == 1 else ()
    for path in (each for each in paths if os.path.isfile(each) or not os.path.lexists(each)):  # noqa: PTH113
        with suppress(ContractError):
            contract = load_contract(path)
            click.echo(one_line(f"Judged by {path}, as when it ran. --contract chooses another."), err=True)
            return contract
    made = " and ".join(source or "no contract" for source in sources)
    why = "which differ" if len(sources) > 1 else "which cannot be read here"
    click.echo(one_line(f"Warning: made with {made}, {why}, so judged by the default. Give --contract."), err=True)
    return None


def read_exchanges(paths: Sequence[Path]) -> Iterator["Exchange"]:
    """Damage is passed over with a warning, unless nothing else is there."""
    from wirecheck.traffic import Damage, read_traffic

    first_damage, damaged, read = None, 0, 0
    for item in read_traffic(paths):
        if isinstance(item, Damage):
            first_damage, damaged = first_damage or item, damaged + 1
        else:
            read += 1
            yield item
    if first_damage and not read:
        raise BadInput(str(first_damage))
    if first_damage:
        click.echo(inert(f"Warning: passed over {counted(damaged, 'unreadable part')}; first {first_damage}"), err=True)
