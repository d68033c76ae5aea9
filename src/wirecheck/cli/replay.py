"""The recorded requests that `check --replay` sends again."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.contract import read_exchanges
from wirecheck.cli.exits import BadInput
from wirecheck.wire.text import counted

if TYPE_CHECKING:
    from wirecheck.experiment.declaration import Probe


def read_replay(paths: Sequence[Path], modes: Sequence[str] = ()) -> list["Probe"]:
    """The recorded requests as probes."""
    from wirecheck.contracts.replay import MOST_REPLAYED, replay_of

    if not paths:
        return []
    replay = replay_of(read_exchanges(paths), modes)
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
