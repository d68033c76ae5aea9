"""Turns the outcomes of a run's checks into results: for each part and each whole, in each mode and in chat."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import groupby

from wirecheck.engine.model_limits import model_limits
from wirecheck.engine.reasons import in_words
from wirecheck.engine.selection import Check, checks_of
from wirecheck.experiment.declaration import Probe
from wirecheck.experiment.outcome import Outcome, skipped
from wirecheck.probes.catalogue import PROBES, result_ids
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.price import Overcharge, Price
from wirecheck.wire.run import Coverage, Result, ResultId, worst_of
from wirecheck.wire.vocabulary import Verdict, layer_rank

_OPENERS = {probe.id for probe in PROBES.values() if probe.opens}


def results_of(
    extra: Iterable[Probe], outcomes: Mapping[Check, Outcome], why_not: Callable[[Check], str], bugs: list[str]
) -> list[Result]:
    """A probe that was left out is still given under its bare id, as skipped.

    An outcome that cannot be worded keeps its verdict, and adds a line to `bugs`.
    """
    results, limits = [], model_limits(outcomes)
    for probe in (*PROBES.values(), *extra):
        tried = _in_modes(probe, _with_rare_parts(probe, outcomes, why_not), limits, bugs)
        bare = _bare(probe, tried) if probe.uses else tried
        results += bare or [_result(Check(probe), skipped(why_not(checks_of(probe)[0])), bugs)]
        if probe.uses:
            results += tried
    return sorted(results, key=lambda result: layer_rank(result.layer))


def priced(outcome: Outcome, price: Price | None) -> Outcome:
    """Gives an outcome that has the fact `overcharge` its share of that bill."""
    if price is None or "overcharge" not in outcome.facts:
        return outcome
    share = price.share_of(Overcharge(**outcome.facts["overcharge"]))
    return replace(outcome, facts=outcome.facts | {"bill_share": round(share, 4)})


def combined(identifier: ResultId, members: Mapping[str, Result]) -> Result:
    """Gives the worst of several results, in its words. It is no pass while one of them is still open."""
    lead = worst_of(members.values())
    names = [name for name, each in members.items() if each.verdict is lead.verdict]
    tried = [name for name, each in members.items() if each.verdict is not Verdict.SKIPPED]
    verdict, summary = lead.verdict, lead.summary
    if tried and names != tried:
        summary = f"{', '.join(names)}: {summary}"
        if verdict is Verdict.SKIPPED:
            verdict = Verdict.INCONCLUSIVE
    exchanges = sorted({position for each in members.values() for position in each.exchanges})
    treatments = {position for each in members.values() for position in set(each.exchanges) - set(each.controls)}
    return replace(
        lead,
        id=str(identifier),
        **identifier._asdict(),
        verdict=verdict,
        summary=summary,
        exchanges=tuple(exchanges),
        controls=tuple(position for position in exchanges if position not in treatments),
    )


def coverage() -> Coverage:
    return Coverage(tuple(dict.fromkeys(result_ids())), tuple(RULES))


def _with_rare_parts(
    probe: Probe, outcomes: Mapping[Check, Outcome], why_not: Callable[[Check], str]
) -> Mapping[Check, Outcome]:
    """Adds the parts that were left to --deep, in the modes in which the probe was tried."""
    modes = {check.mode for check in checks_of(probe) if check in outcomes}
    rare = (check for check in checks_of(probe) if check.case.deep and check.mode in modes and check not in outcomes)
    left = {check: skipped("deep_only") for check in rare if why_not(check) == "deep_only"}
    return {**outcomes, **left} if left else outcomes


def _in_modes(
    probe: Probe, outcomes: Mapping[Check, Outcome], limits: Mapping[Check, str], bugs: list[str]
) -> list[Result]:
    """Gives for each mode the whole, then its parts."""
    results: list[Result] = []
    for mode, checks in groupby((check for check in checks_of(probe) if check in outcomes), lambda check: check.mode):
        parts = {check.part: _result(check, outcomes[check], bugs, limits.get(check, "")) for check in checks}
        if probe.parts:
            results.append(combined(Check(probe, "", mode).id, parts))
        results += parts.values()
    return results


def _bare(probe: Probe, results: Sequence[Result]) -> list[Result]:
    """A feature's bare id is the worse of its two chat modes, but for one in which the server answers nothing."""
    found = {(result.part, result.mode): result for result in results}
    bare = []
    for part in ("", *probe.parts):
        if modes := {mode.name: found[part, mode.name] for mode in probe.home_of(part) if (part, mode.name) in found}:
            working = {name: each for name, each in modes.items() if each.cause not in _OPENERS}
            bare.append(combined(ResultId(probe.id, part), working or modes))
    return bare


def _result(check: Check, outcome: Outcome, bugs: list[str], model_limit: str = "") -> Result:
    try:
        summary = _summary(outcome)
    except Exception as error:
        summary = outcome.reason
        bugs.append(f"the reason {outcome.reason} of {check.id} has no words: {type(error).__name__}: {error}")
    exchanges = tuple(sorted(outcome.evidence))
    return Result(
        str(check.id),
        outcome.verdict,
        summary,
        check.probe.expects(check.mode),
        exchanges,
        tuple(position for position in exchanges if outcome.evidence[position]),
        outcome.facts,
        *check.id,
        reason=outcome.reason,
        deciding=tuple(dict.fromkeys(reply.position for reply in outcome.deciding)),
        cause=outcome.cause or check.probe.id,
        rate=outcome.rate,
        control=outcome.control if outcome.control in outcome.evidence else None,
        model_limit=model_limit,
    )


def _summary(outcome: Outcome) -> str:
    facts = outcome.facts
    clauses = [in_words(outcome.reason, facts)]
    clauses += [in_words(name, facts) for name in facts.get("measured", ())]
    if facts.get("bill_share"):
        clauses.append(in_words("bill_share", facts))
    if facts.get("under_load"):
        clauses.append(in_words("under_load", facts))
    if facts.get("on_backends"):
        clauses.append(in_words("on_backends", facts))
    if facts.get("switch_that_helps"):
        clauses.append(in_words("works_without_thinking", facts))
    if outcome.rate:
        clauses.append(in_words("sometimes" if outcome.rate.failed else "every_time", facts | asdict(outcome.rate)))
    if facts.get("confirmed") is False:
        clauses.append(in_words("unconfirmed", facts))
    opening = in_words("case", facts) if "case" in facts else ""
    return opening + "; ".join(clauses)
