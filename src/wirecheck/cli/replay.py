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
    from wirecheck.contracts.replay import replay_of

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
    chosen = counted(len(replay.probes), "recorded request")
    which = f"{chosen} of {len(replay.probes) + replay.left_out:,}, chosen for variety" if replay.left_out else chosen
    requests, inputs, outputs = replay.cost
    click.echo(
        f"Replaying {which}; the longest has about {replay.longest:,} tokens. That costs "
        f"{counted(requests, 'request')}, about {inputs:,} input tokens and up to {outputs:,} output tokens. "
        "--budget caps it.",
        err=True,
    )
    if replay.masked:
        click.echo(f"Sending {counted(replay.masked, 'request')} with the masks that the recording has.", err=True)
    return replay.probes
