"""How often a run's valid requests got a first reply that an application could not use."""

from collections.abc import Iterable
from math import sqrt

from wirecheck.experiment.calls import Reply
from wirecheck.wire.run import RunRate

_Z = 1.959964


def rate(identifier: str, failed: int, of: int) -> RunRate:
    """With Wilson's 95% interval."""
    middle, spread = failed + _Z**2 / 2, _Z * sqrt(failed * (of - failed) / of + _Z**2 / 4)
    low, high = ((middle + sign * spread) / (of + _Z**2) for sign in (-1, 1))
    return RunRate(identifier, failed, of, round(max(0.0, low), 4), round(min(1.0, high), 4))


def rates_of(settled: Iterable[Reply]) -> tuple[RunRate, ...]:
    """A request is known to be valid once it has been answered. A 429 says more of our pace than of the server."""
    valid = [reply for reply in settled if reply.reading.request and not (reply.failure or reply.empty)]
    failed = sum(bool(reply.first_attempt and reply.first_attempt.status != 429) for reply in valid)
    return (rate("failed", failed, len(valid)),) if valid else ()
