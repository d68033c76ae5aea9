"""`wirecheck contract`: write, list and validate contracts. Other commands read theirs through here."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.exits import BadInput
from wirecheck.wire.text import counted, inert

if TYPE_CHECKING:
    from wirecheck.contracts.contract import Contract
    from wirecheck.wire.exchange import Exchange

_EXAMPLES = """\b
Examples:
  wirecheck contract init > app.yaml
  wirecheck contract init --from traffic.jsonl tests/cassettes/ > app.yaml"""
_TRAFFIC = click.Path(exists=True, allow_dash=True, path_type=Path)


@click.group(epilog=_EXAMPLES)
def command() -> None:
    """Write down what your application needs, for `check --contract` to hold an endpoint to."""


@command.command(epilog=_EXAMPLES)
@click.option("--from", "first", multiple=True, type=_TRAFFIC, metavar="TRAFFIC", help="Files or folders of traffic.")
@click.argument("more", nargs=-1, type=_TRAFFIC, metavar="[TRAFFIC]...")
def init(first: tuple[Path, ...], more: tuple[Path, ...]) -> None:
    """Write a contract to standard output: a commented starter, or the rows that recorded requests need."""
    from wirecheck.contracts.deriving import NothingToDerive, derive
    from wirecheck.contracts.loading import STARTER

    if more and not first:
        raise click.UsageError(f"traffic comes after --from. To save the contract, use > {inert(str(more[0]))}")
    try:
        click.echo(derive(read_exchanges((*first, *more))) if first else STARTER.read_text(encoding="utf-8"), nl=False)
    except NothingToDerive as error:
        raise BadInput(f"{', '.join(map(str, (*first, *more)))}: {error}") from None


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
