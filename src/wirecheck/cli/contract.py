"""`wirecheck contract`: write, list and validate contracts. Other commands read theirs through here."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.exits import BadInput
from wirecheck.wire.text import counted, inert

if TYPE_CHECKING:
    from wirecheck.contracts.contract import Contract
    from wirecheck.experiment.declaration import Probe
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
        click.echo(derive(_exchanges((*first, *more))) if first else STARTER.read_text(encoding="utf-8"), nl=False)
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


def read_replay(paths: Sequence[Path], modes: Sequence[str] = ()) -> list["Probe"]:
    """The recorded requests as probes."""
    from wirecheck.contracts.replay import MOST_REPLAYED, replay_of

    if not paths:
        return []
    replay = replay_of(_exchanges(paths), modes)
    if not replay.probes:
        raise BadInput(
            f"{', '.join(map(str, paths))}: nothing to replay. That needs a chat, Responses or embeddings request "
            "that succeeded, and that leans on nothing stored at the server"
            + ", in an API that --mode leaves in"
            * bool(modes)
        )
    if replay.left_out:
        click.echo(
            f"Replaying the {MOST_REPLAYED} most varied requests, and leaving out {replay.left_out:,}.", err=True
        )
    if replay.masked:
        click.echo(f"Sending {counted(replay.masked, 'request')} with the masks that the recording has.", err=True)
    return replay.probes


def _exchanges(paths: Sequence[Path]) -> Iterator["Exchange"]:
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
