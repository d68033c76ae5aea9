"""The recorded requests that `check --replay` sends again, and what it shares with `soak --from`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.contract import read_exchanges, recording_name
from wirecheck.cli.exits import BadInput
from wirecheck.wire.text import counted

if TYPE_CHECKING:
    from wirecheck.experiment.declaration import Probe
    from wirecheck.wire.run import NotSent


def read_replay(paths: Sequence[Path], modes: Sequence[str] = ()) -> tuple[list["Probe"], tuple["NotSent", ...]]:
    """The recorded requests as probes, and those that are left out."""
    from wirecheck.contracts.replay import replay_of
    from wirecheck.wire.resending import UNREADABLE

    if not paths:
        return [], ()
    replay = replay_of(read_exchanges(paths), modes, recording_name(paths))
    name_not_sent(replay.not_sent)
    if not replay.probes and any(each.reason != UNREADABLE for each in replay.not_sent):
        return [], replay.not_sent
    if not replay.probes:
        raise nothing_to_send(paths, "replay", "a request to a model", modes)
    chosen = counted(len(replay.probes), "recorded request")
    which = f"{chosen} of {len(replay.probes) + replay.left_out:,}, chosen for variety" if replay.left_out else chosen
    requests, inputs, outputs = replay.cost
    click.echo(
        f"Replaying {which}; the longest has about {replay.longest:,} tokens. That costs "
        f"{counted(requests, 'request')}, about {inputs:,} input tokens and up to {outputs:,} output tokens. --budget "
        "sets a limit.",
        err=True,
    )
    if replay.masked:
        click.echo(f"Sending {counted(replay.masked, 'request')} with masked values, as recorded.", err=True)
    return replay.probes, replay.not_sent


def name_not_sent(not_sent: Sequence["NotSent"]) -> None:
    from wirecheck.report.not_sent import not_sent_words

    for sentence in not_sent_words(not_sent):
        click.echo(sentence, err=True)


def nothing_to_send(paths: Sequence[Path], verb: str, needed: str, modes: Sequence[str]) -> BadInput:
    where = ", in an API that --mode selects" if modes else ""
    return BadInput(
        f"{', '.join(map(str, paths))}: nothing to {verb}, so nothing was tested. That needs {needed} that was not "
        f"refused and is safe to send again{where}"
    )
