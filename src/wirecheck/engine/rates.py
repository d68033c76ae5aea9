"""How often a run's valid requests got a first reply that an application could not use, and what that shows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from math import ceil, exp, lgamma, log, log1p, sqrt
from statistics import NormalDist

from wirecheck.engine.storage import names_store
from wirecheck.experiment.calls import Reply
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.measures import Proportion
from wirecheck.wire.run import Finding, RunRate
from wirecheck.wire.vocabulary import Severity

FAILED = "failed"
"""The id of the rate of unusable replies. The others have a rule's."""
ADDED = "added"
"""`Call.sample` in the small requests that are sent only for the rate."""
SECOND_SAMPLE = 4
"""Times the first. It is taken only where a failure leaves the answer open."""

_LARGEST_SAMPLE = 100_000
_TAIL = 0.025
_Z = NormalDist().inv_cdf(1 - _TAIL)
_ABOUT_US = (ErrorKind.RATE_LIMIT, ErrorKind.QUOTA)


def rate(identifier: str, failed: int, of: int) -> RunRate:
    """With Wilson's 95% interval."""
    if not of:
        return RunRate(identifier, 0, 0, 0.0, 1.0)
    middle, spread = failed + _Z**2 / 2, _Z * sqrt(failed * (of - failed) / of + _Z**2 / 4)
    low, high = ((middle + sign * spread) / (of + _Z**2) for sign in (-1, 1))
    return RunRate(identifier, failed, of, round(max(0.0, low), 6), round(min(1.0, high), 6))


def proportion(count: int, of: int) -> Proportion:
    seen = rate("", count, of)
    return Proportion(count, of, seen.low, seen.high)


def pooled(identifier: str, parts: Iterable[RunRate]) -> RunRate:
    modes = tuple(parts)
    whole = rate(identifier, sum(each.failed for each in modes), sum(each.of for each in modes))
    return replace(whole, modes=modes, exchanges=tuple(sorted(at for each in modes for at in each.exchanges)))


def failure_rate(rates: Iterable[RunRate], modes: Collection[str] | None = None) -> RunRate | None:
    """Of the whole run, or of these modes where the run tells them apart."""
    whole = next((each for each in rates if each.id == FAILED), None)
    if whole and whole.modes:
        return pooled(FAILED, (each for each in whole.modes if modes is None or each.id in modes))
    return whole


def is_above(seen: RunRate, limit: float) -> bool:
    """By the exact binomial test too, since Wilson's interval takes one failure in three for more than 5%."""
    if seen.low <= limit or not limit:
        return seen.failed > 0 and not limit
    tail = 0.0
    for failed in range(seen.failed, seen.of + 1):
        ways = lgamma(seen.of + 1) - lgamma(failed + 1) - lgamma(seen.of - failed + 1)
        tail += (term := exp(ways + failed * log(limit) + (seen.of - failed) * log1p(-limit)))
        if term <= tail * 1e-9:
            break
    return tail < _TAIL


def is_below(seen: RunRate, limit: float) -> bool:
    return seen.of > 0 and seen.high <= limit


def enough_to_show(limit: float) -> int:
    """How many requests, of which none fails, show a rate below this one."""
    return max(1, ceil(_Z**2 * (1 - limit) / limit))


def enough_to_decide(seen: RunRate, limit: float) -> int | None:
    """About how many requests show on which side of the limit the rate lies, if it stays as it is."""
    if not seen.failed:
        return enough_to_show(limit) if limit else None
    size = seen.of
    while (size := ceil(size * 1.1)) <= _LARGEST_SAMPLE:
        larger = rate(seen.id, ceil(share(seen) * size), size)
        if is_below(larger, limit) or (share(seen) > limit and is_above(larger, limit)):
            return size
    return None


def can_be_told_apart(one: RunRate, other: RunRate) -> bool:
    """Whether Newcombe's 95% interval of their difference leaves out zero."""
    if not (one.of and other.of):
        return False
    lower, higher = sorted((one, other), key=share)
    return share(higher) - share(lower) > sqrt((lower.high - share(lower)) ** 2 + (share(higher) - higher.low) ** 2)


def share(seen: RunRate) -> float:
    return seen.failed / seen.of if seen.of else 0.0


def percent(part: float) -> str:
    return f"{part:.2%}" if 0 < part < 0.001 else f"{part:.1%}"


def with_interval(seen: RunRate) -> str:
    return f"{seen.failed:,} of {seen.of:,} ({percent(share(seen))}; 95%: {percent(seen.low)} to {percent(seen.high)})"


def first_replies(attempts: Iterable[Reply]) -> list[Reply]:
    """One for each valid request. A 429 says more of our pace than of the server, so the reply after it counts.

    A request is known to be valid once it has been answered, at any time in the run. One that never was is a probe's
    to judge: it may be a mistake on purpose, or hold a feature that always fails. What is sent again to confirm a
    difference is left out, since it was chosen for having failed.
    """
    tries: defaultdict[int, list[Reply]] = defaultdict(list)
    for reply in attempts:
        if reply.call and reply.call.fields:
            tries[id(reply.call)] += filter(None, (reply.first_attempt, reply))
    answered = {_kind_of(reply) for replies in tries.values() for reply in replies if reply.usable}
    counted = (
        next((each for each in replies if not _is_about_us(each)), None)
        for replies in tries.values()
        if (call := replies[0].call) and not call.rerun and _kind_of(replies[0]) in answered
    )
    return [reply for reply in counted if reply]


def rates_of(attempts: Iterable[Reply], findings: Iterable[Finding] = ()) -> tuple[RunRate, ...]:
    """The failure rate, then one for each rule that a first reply broke, over the modes in which it did."""
    by_mode: defaultdict[str, list[Reply]] = defaultdict(list)
    for reply in first_replies(attempts):
        by_mode[_mode_name(reply)].append(reply)
    failed = {reply.position for replies in by_mode.values() for reply in replies if not reply.usable}
    modes = [
        replace(each, counted=tuple(sorted(reply.position for reply in by_mode[each.id])))
        for each in _in_modes(by_mode, failed)
    ]
    rates = [replace(pooled(FAILED, modes), exchanges=())] if by_mode else []
    for finding in (each for each in findings if each.severity is not Severity.NOTE):
        if seen := [replace(each, exchanges=()) for each in _in_modes(by_mode, set(finding.exchanges)) if each.failed]:
            rates.append(pooled(finding.id, seen))
    return tuple(rates)


def _in_modes(by_mode: dict[str, list[Reply]], failed: Collection[int]) -> Sequence[RunRate]:
    found = {
        mode: sorted(each.position for each in replies if each.position in failed) for mode, replies in by_mode.items()
    }
    return [replace(rate(mode, len(at), len(by_mode[mode])), exchanges=tuple(at)) for mode, at in sorted(found.items())]


def _mode_name(reply: Reply) -> str:
    return reply.mode_name or str(reply.reading.api or "other")


def _kind_of(reply: Reply) -> object:
    """The added requests of a mode differ only in a number, so one that is answered speaks for all."""
    assert reply.call
    return _mode_name(reply) if reply.call.sample == ADDED else reply.call.request


def _is_about_us(reply: Reply) -> bool:
    error = reply.reading.error
    if error and reply.call and "store" not in reply.call.fields and names_store(error):
        return not error.retryable  # We added that field, and sent the request again without it.
    return reply.status == 429 or bool(error and error.kind in _ABOUT_US)
