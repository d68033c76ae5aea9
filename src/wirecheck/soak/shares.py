"""Judges the share of calls made, of arguments that fit and of outputs that fit.

A miss may be the model's doing, so it fails a row only where the server is shown to be at fault: the API rules the
miss out, or a probe finds the cause. Where most are missed and nothing shows why, the row is undecided.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from typing import NamedTuple

from wirecheck.contracts.contract import Contract, RateRow
from wirecheck.contracts.format import RowPolicy
from wirecheck.contracts.judgement import JudgedRow, RowState
from wirecheck.contracts.shares import ARGUMENTS, CALLS, SHARES, Share, policy_for, refusal_of
from wirecheck.contracts.subjects import Subject
from wirecheck.contracts.waivers import under_waivers
from wirecheck.engine.rates import enough_to_decide, is_above, percent, rate
from wirecheck.soak.scenarios import SCENARIOS
from wirecheck.wire.caching import SHORTEST_PREFIX, are_too_many
from wirecheck.wire.measures import Measures, Soak
from wirecheck.wire.modes import MODES
from wirecheck.wire.run import Result, ResultId, Run, RunRate
from wirecheck.wire.vocabulary import Verdict

USUAL_LIMIT = 0.05
"""The share of failures that is allowed where no contract gives one."""
_MOST = 0.5
_CACHE = "missed.cache"
_CACHE_PROBES = ("usage.conversation_cache", "usage.cache_share")
_FEWEST_HITS = 3
_FEWEST_TRIES = 4
"""Fewer misses in a row do not show that most requests are missed."""


class _Slice(NamedTuple):
    where: str
    measures: Measures
    mode: str = ""


def judge_shares(run: Run, soak: Soak, contract: Contract | None) -> Iterator[JudgedRow]:
    for share in SHARES:
        policy = policy_for(share, soak, contract)
        if policy and (row := _row(share, run, soak, contract)):
            yield _under_policy(row, (share.probes[0], *share.rules), policy, contract)
    needing = [row for row in contract.rows if row.name.startswith(_CACHE_PROBES)] if contract else []
    if needing:
        strictest = min(needing, key=lambda row: row.terms.on_failure == "warn")
        row = _cache_row(soak)
        if row.state is not RowState.UNDECIDED or strictest.terms.on_failure != "warn":
            yield _under_policy(row, tuple(each.name for each in needing), strictest.terms, contract)


def _cache_row(soak: Soak) -> JudgedRow:
    def row(state: RowState, outcome: Verdict, group: _Slice) -> JudgedRow:
        use = group.measures.cache
        summary = f"{group.where}{use.misses:,} of {use.chances:,} requests with a known prefix missed the cache"
        return JudgedRow(_CACHE, state, outcome, summary, (Verdict.HONOURED,), mode=group.mode)

    for group in _groups(soak):
        if are_too_many(group.measures.cache.misses, group.measures.cache.chances):
            return row(RowState.FAILED, Verdict.ALTERED, group)
    if soak.whole.cache.chances - soak.whole.cache.misses < _FEWEST_HITS:
        summary = f"too few requests repeated the long prefix of a request that had finished. {_cache_advice(soak)}"
        return JudgedRow(_CACHE, RowState.UNDECIDED, Verdict.SKIPPED, summary)
    return row(RowState.PASSED, Verdict.HONOURED, _Slice("", soak.whole))


def _cache_advice(soak: Soak) -> str:
    use = soak.whole.cache
    if use.chances:
        return _would_decide(soak, _FEWEST_HITS / max(use.misses, use.chances - use.misses))
    if soak.recorded:
        return f"Record requests that share a prefix of {SHORTEST_PREFIX:,} tokens or more, or lower --concurrency"
    # One kind of request has a long prefix, and the first of them in each mode only fills the cache.
    enough = len(SCENARIOS) * (_FEWEST_HITS + 1) * len(soak.by_mode)
    return _raise_to(enough) if enough > soak.whole.unusable.of else "Lower --concurrency"


def _would_decide(soak: Soak, times_as_many: float) -> str:
    """--requests counts at each concurrency."""
    return _raise_to(ceil(times_as_many * soak.whole.unusable.of / max(1, len(soak.by_concurrency))))


def _raise_to(requests: int) -> str:
    return f"To decide, raise --requests to about {requests:,}"


def modes_that_lack_calls(soak: Soak) -> list[str]:
    """The modes in which a probe should look for the cause."""
    lacking = {group.mode for share in (CALLS, ARGUMENTS) for group in _groups(soak) if _is_low(share, group)}
    refused = {mode for mode in MODES if f"{CALLS.kinds[0]} in {mode}" in soak.left_out}
    return [mode for mode in MODES if mode in lacking | refused]


def _row(share: Share, run: Run, soak: Soak, contract: Contract | None) -> JudgedRow | None:
    """The first that applies, from the gravest. None where the recorded requests do not use the feature."""
    groups, whole, limit = _groups(soak), _Slice("", soak.whole), _limit(share, contract)
    seen, low = share.of(soak.whole), [group for group in groups if _is_low(share, group)]

    def row(state: RowState, outcome: Verdict, group: _Slice, remark: str = "") -> JudgedRow:
        own = share.of(group.measures)
        summary = f"{group.where}{own.count:,} of {own.of:,} {share.what}{remark}"
        return JudgedRow(share.id, state, outcome, summary, (Verdict.HONOURED,), run.result(share.id), mode=group.mode)

    for group in groups:
        if is_above(ruled_out := _ruled_out(share, group.measures), limit):
            return replace(row(RowState.FAILED, Verdict.BROKEN, group, _broken_guarantee(ruled_out)), rate=ruled_out)
    for group in low:
        if cause := _cause(share, run, group.mode):
            return row(RowState.FAILED, cause.verdict, group, f". {cause.id} shows the cause: {cause.summary}")
    if low:
        return row(RowState.UNDECIDED, Verdict.INCONCLUSIVE, low[0], _unknown_cause(share, soak, low[0]))
    if (ruled_out := _ruled_out(share, soak.whole)).failed > limit * seen.of:
        enough = enough_to_decide(ruled_out, limit)
        advice = _would_decide(soak, enough / seen.of) if enough else "It is too close for a soak to decide"
        remark = f"{_broken_guarantee(ruled_out)}. That rate may be above the limit of {percent(limit)}. {advice}"
        return row(RowState.UNDECIDED, Verdict.INCONCLUSIVE, whole, remark)
    if refusal := refusal_of(share, soak):
        return _refused(share, run, refusal, is_needed=contract is not None)
    if not seen.of:
        if soak.recorded or not share.kinds:
            return None
        summary, one_of_each = f"no {share.kinds[0]} could be judged", len(SCENARIOS) * len(soak.by_mode)
        if soak.whole.unusable.of < one_of_each:
            summary += f". {_raise_to(_FEWEST_TRIES * one_of_each)}"
        return JudgedRow(share.id, RowState.UNDECIDED, Verdict.SKIPPED, summary)
    if ruled_out.failed:
        return row(RowState.WARNED, Verdict.ALTERED, whole, _broken_guarantee(ruled_out))
    if is_above(rate(share.id, seen.of - seen.count, seen.of), limit):
        return row(RowState.WARNED, Verdict.ALTERED, whole, ". The model may be the cause of the rest")
    return row(RowState.PASSED, Verdict.HONOURED, whole)


def _unknown_cause(share: Share, soak: Soak, group: _Slice) -> str:
    tries = share.of(group.measures).of
    if tries < _FEWEST_TRIES:
        return f". That is too few to judge. {_would_decide(soak, _FEWEST_TRIES / tries)}"
    return ". The cause may be the model or the server, and more requests are unlikely to show which. Try another model"


def _refused(share: Share, run: Run, refusal: str, *, is_needed: bool) -> JudgedRow:
    """Without a contract, nothing says whether the application needs the feature."""
    cause = next(filter(None, (_cause(share, run, mode) for mode in MODES)), None)
    summary = f"the server refuses {refusal}"
    if not is_needed:
        summary += ". If you need neither tools nor schemas, give --contract chat"
        return JudgedRow(share.id, RowState.UNDECIDED, Verdict.SKIPPED, summary, result=cause)
    if cause:
        return JudgedRow(share.id, RowState.FAILED, cause.verdict, summary, result=cause, mode=cause.mode)
    return JudgedRow(share.id, RowState.UNDECIDED, Verdict.SKIPPED, summary)


def _cause(share: Share, run: Run, mode: str) -> Result | None:
    """A soak keeps a probe's result only where that accuses the server."""
    return run.result(str(ResultId(share.probes[0], mode=mode)))


def _broken_guarantee(ruled_out: RunRate) -> str:
    return (
        f". In {ruled_out.failed:,} of the failures, the server broke a guarantee of the API, so the model is not the "
        "cause"
    )


def _groups(soak: Soak) -> list[_Slice]:
    """A fault in one mode, backend or concurrency must not be watered down by the others."""
    return [
        *(_Slice(f"in {each.name}, ", each, each.name) for each in soak.by_mode),
        _Slice("", soak.whole),
        *(_Slice(f"at concurrency {each.name}, ", each) for each in soak.by_concurrency),
        *(_Slice(f"on the backend {each.name}, ", each) for each in soak.by_backend if each.name),
    ]


def _ruled_out(share: Share, measures: Measures) -> RunRate:
    seen, broken = share.of(measures), sum(measures.rules.get(rule, 0) for rule in share.rules)
    return rate(share.id, min(seen.of - seen.count, broken), seen.of)


def _is_low(share: Share, group: _Slice) -> bool:
    """Whether most are shown to be missed, or a mode never once showed that the feature works."""
    seen = share.of(group.measures)
    return seen.of > 0 and (seen.high < _MOST or (bool(group.mode) and seen.count == 0))


def _limit(share: Share, contract: Contract | None) -> float:
    """The most lenient that the contract gives: for all replies, or for the share's own probe or rules."""
    rows = contract.rows if contract else ()
    limits = [row.terms.limit for row in rows if isinstance(row.terms, RateRow)]
    own = (row.terms.max_failure_rate for row in rows if row.name in (share.probes[0], *share.rules))
    return max([*limits, *(limit for limit in own if limit is not None)], default=USUAL_LIMIT)


def _under_policy(row: JudgedRow, alike: tuple[str, ...], policy: RowPolicy, contract: Contract | None) -> JudgedRow:
    """A waiver of the probe or of a rule that sees the same thing covers the share too."""
    if row.state not in (RowState.FAILED, RowState.UNDECIDED):
        return row
    row = replace(row, why=policy.why.strip(), fallback=policy.fallback.strip())
    subject = Subject(row.id, alike, row.accepts, mode=row.mode)
    row = under_waivers(row, subject, contract.waivers if contract else ())
    if row.waiver:
        return row
    return replace(row, state=RowState.WARNED) if policy.on_failure == "warn" else row
