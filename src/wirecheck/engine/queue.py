"""The order of a run's checks: the most valuable first, so that a run which is stopped has been well spent."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from wirecheck.engine.forecast import cost_alone
from wirecheck.engine.selection import Check
from wirecheck.experiment.declaration import Phase, Tier
from wirecheck.wire.grouping import grouped
from wirecheck.wire.modes import MODES

Step = list[Check]
"""Checks of one mode, which are made together."""
Lane = list[Step]
"""Steps that are made in turn, since a mode is confirmed cheaply by the one before it."""
Batch = list[Lane]
"""Lanes that run side by side. The differences of a batch are confirmed and shown before the next begins."""

_DEPTH_TOKENS = 2_000
"""A probe that costs more than this in one mode waits until the cheap ones have been made in every mode."""
_MODE_ORDER = {mode: number for number, mode in enumerate(MODES.values())}
_FIRST_LAYERS = ("tools", "messages", "structured", "stream", "params")
"""The first mode makes most of the experiments, so these layers are each a batch there, the most harmful first."""


class _Rank(NamedTuple):
    phase: int
    stage: int = 0
    is_optional: bool = False
    is_depth: bool = False
    mode: int = 0
    layer: int = 0


def batches(checks: Sequence[Check], needed: Collection[Check], *, is_slow: bool) -> list[Batch]:
    """`is_slow` says that each reply takes long, so that modes which could take turns go side by side."""
    first_mode = min((_mode_number(check) for check in checks if check.mode), default=0)

    def rank(check: Check) -> _Rank:
        probe, phase, mode = check.probe, list(Phase).index(check.probe.phase), _mode_number(check)
        if probe.phase is Phase.COMBINED:
            return _Rank(phase, probe.stage, mode=0 if is_slow else mode)
        if probe.phase is not Phase.MAIN:
            return _Rank(phase)
        is_depth = probe.tier is Tier.DEEP or cost_alone(probe).tokens > _DEPTH_TOKENS
        if is_depth or check in needed:
            return _Rank(phase, is_optional=check not in needed, is_depth=is_depth)
        if mode > first_mode:
            return _Rank(phase, is_optional=True, mode=mode)
        layer = _FIRST_LAYERS.index(probe.layer) if probe.layer in _FIRST_LAYERS else len(_FIRST_LAYERS)
        return _Rank(phase, is_optional=True, layer=layer)

    queue: list[Batch] = []
    for members in grouped(sorted(checks, key=rank), rank):
        if rank(members[0]).is_depth:
            # One probe's modes follow each other closely, while the server still has their long prompt in its cache.
            queue.append([_by_mode(own) for own in grouped(members, lambda check: check.probe)])
        elif members[0].probe.phase is Phase.COMBINED:
            queue.append([[step] for step in _by_mode(members)])
        else:
            queue.append([_by_mode(members)])
    return queue


def _mode_number(check: Check) -> int:
    """A wire probe has no other mode to wait for."""
    return _MODE_ORDER[check.mode] if check.mode else 0


def _by_mode(checks: Iterable[Check]) -> list[Step]:
    return grouped(sorted(checks, key=_mode_number), _mode_number)
