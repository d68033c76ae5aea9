"""What a run shows of each subject of a row, before the row's policy and the waivers are applied."""

from collections.abc import Sequence
from dataclasses import replace

from wirecheck.contracts.contract import ModesFrom, RateRow, Row, WindowRow
from wirecheck.contracts.custom import judged_again
from wirecheck.contracts.evidence import MISSING_API, Evidence, lacks_api
from wirecheck.contracts.format import CustomRow, ProfileRow, RuleRow
from wirecheck.contracts.impact import impact_of
from wirecheck.contracts.judgement import JudgedRow, RowState, WindowSeen
from wirecheck.contracts.names import PROFILE, WINDOW
from wirecheck.contracts.sampling import rate_in_words, too_thin, worst_above
from wirecheck.contracts.stream_helper import breaking_only_helper
from wirecheck.contracts.subjects import Subject
from wirecheck.engine.rates import FAILED, failure_rate, is_above, is_below, pooled, rate
from wirecheck.engine.reasons import in_words
from wirecheck.engine.selection import UNASKED, Check, Options
from wirecheck.experiment.declaration import Tier
from wirecheck.rules.catalogue import check
from wirecheck.rules.clients import RECORDS, Impact, sign_of
from wirecheck.wire.jsontext import as_int, as_str
from wirecheck.wire.modes import MODES
from wirecheck.wire.reading import Api
from wirecheck.wire.run import Finding, Result, ResultId, Run, RunRate
from wirecheck.wire.text import counted
from wirecheck.wire.vocabulary import Severity, Verdict

NOT_TRIED = ("not_in_run", "mode_not_run", "another_request", "deep_only", *UNASKED)
_NO_OCCASION = (
    "inexpressible",
    "needs_room",
    "needs_reasoning",
    "needs_dictation",
    "needs_whole_schema",
    "no_reasoning_item",
    "greedy_replies_vary",
    "merge_unseen",  # Both messages arrive.
    "window_not_reached",  # No prompt of the size that was asked for is cut.
    "window_not_reached_elsewhere",
    "no_rate_limit",
    "no_rate_limit_in_burst",
)
"""The reasons that say that a question does not arise on this server and model. The others leave it open."""


def observe(row: Row, subjects: Sequence[Subject], evidence: Evidence) -> dict[Subject, JudgedRow]:
    if isinstance(row.terms, RateRow):
        return dict.fromkeys(subjects, _failure_rate(row, row.terms.limit, evidence))
    if isinstance(row.terms, RuleRow):
        return dict.fromkeys(subjects, _with_its_modes(_rule(row, row.terms, evidence), evidence))
    results = {subject: _result(subject, evidence) for subject in subjects}
    if isinstance(row.terms, CustomRow):
        results = {subject: judged_again(result, row.terms, evidence) for subject, result in results.items()}
    if isinstance(row.terms, ProfileRow):
        results = {subject: _of_step(result, row.terms, evidence) for subject, result in results.items()}
    seen = verdicts(row.id, results, evidence)
    if isinstance(row.terms, WindowRow):
        tokens = row.terms.tokens
        return {
            subject: each if each.outcome == MISSING_API else _window(tokens, results[subject])
            for subject, each in seen.items()
        }
    limit = row.terms.max_failure_rate
    return seen if limit is None else _within_its_rate(seen, limit)


def verdicts(identifier: str, results: dict[Subject, Result], evidence: Evidence) -> dict[Subject, JudgedRow]:
    """A part that does not apply is left out where another was tried in the same mode. A mode never is."""
    tried = {result.mode for result in results.values() if result.verdict is not Verdict.SKIPPED}
    # Accepting `ignored` does not ask that every part be ignored.
    tolerant = any(result.verdict is not Verdict.HONOURED and result.verdict.decided for result in results.values())
    seen = {}
    for subject, result in results.items():
        verdict = result.verdict
        passes = verdict in subject.accepts or (tolerant and verdict is Verdict.HONOURED)
        # The message arrives, in its place or in another, and the row takes either.
        passes |= result.reason == "place_unseen" and {Verdict.HONOURED, Verdict.ALTERED} <= set(subject.accepts)
        state = RowState.PASSED if passes else RowState.FAILED if verdict.decided else RowState.UNDECIDED
        row = JudgedRow(identifier, state, verdict, result.summary, subject.accepts, result)
        if lacks_api(result):
            row = replace(row, state=RowState.FAILED, outcome=MISSING_API)
        elif verdict is Verdict.SKIPPED and result.mode in tried and not _is_still_due(result, evidence):
            continue
        seen[subject] = row
    return seen


def _of_step(saved: Result, terms: ProfileRow, evidence: Evidence) -> Result:
    if saved.facts.get("request", terms.workload.digest) != terms.workload.digest:
        return Result(saved.id, Verdict.SKIPPED, in_words("another_request"), reason="another_request")
    # Where not even the plainest request works, no step is tried, and the client has its answer.
    opener = evidence.results.get(saved.cause) if saved.reason == "needs" and "request" not in saved.facts else None
    return opener if opener and opener.differs else saved


def _is_still_due(result: Result, evidence: Evidence) -> bool:
    known = evidence.run.covered.probes if evidence.run.covered else ()
    if result.reason == "not_in_run" and known and result.id not in known:
        return False  # The release that made the run had no such part.
    return bool(evidence.run.stopped) or result.is_open or result.reason in NOT_TRIED


def is_untried(row: JudgedRow, run: Run) -> bool:
    """Whether an undecided row was left out or does not apply. A run that was made for another contract left out
    what this one needs, and that is no such case."""
    if row.result is None:
        return row.outcome == "unseen"
    if row.result.reason == "not_in_run":
        return not any(each.id == row.result.feature and each.reason == "not_needed" for each in run.results)
    return row.result.reason != "not_needed" and row.result.reason in (*NOT_TRIED, *_NO_OCCASION)


def waits_on_model_limit(result: Result, evidence: Evidence, passed: tuple[str, ...] = ()) -> bool:
    """Whether an undecided result needs something that the model refuses, or met that same refusal.

    `passed` has the prerequisites that led here.
    """
    limited = [each for each in evidence.run.results if each.model_limit and each.vendor == result.vendor]
    if result.reason == "needs":
        name = as_str(result.facts.get("needed")) or result.cause
        needed = evidence.results.get(f"{name}@{result.mode}") or evidence.results.get(name)
        if needed is None or needed.feature in passed:
            return False
        return bool(needed.model_limit) or waits_on_model_limit(needed, evidence, (*passed, needed.feature))
    if result.reason == "place_unseen":
        # Only greedy replies can be compared.
        return any(each.id == f"params.temperature@{result.mode}" for each in limited)
    failure = result.facts.get("failure")
    return result.reason == "control_refused" and any(each.facts.get("failure") == failure for each in limited)


def _is_left_to_deep(check: Check, whole: Result | None) -> bool:
    return check.probe.tier is Tier.DEEP and check.mode is None and bool(whole and whole.reason in NOT_TRIED)


def _result(subject: Subject, evidence: Evidence) -> Result:
    run = evidence.run
    if found := evidence.results.get(subject.id):
        return found
    whole = evidence.results.get(ResultId.parse(subject.id).feature)
    if not subject.is_in_mode(Options(modes=run.modes)):
        reason = "mode_not_run"
    elif subject.check and subject.check.api in run.absent and not _is_left_to_deep(subject.check, whole):
        mode = subject.check.about
        summary = in_words("api_absent", {"title": mode.dialect.title if mode else f"the {subject.check.api} API"})
        return Result(subject.id, Verdict.SKIPPED, summary, reason="api_absent")
    else:
        reason = whole.reason if whole and whole.reason in ("deep_only", "not_quick") else "not_in_run"
    return Result(subject.id, Verdict.SKIPPED, in_words(reason), reason=reason)


def _rule(row: Row, terms: RuleRow, evidence: Evidence) -> JudgedRow:
    within, accepts = _exchanges_for(row, terms, evidence), row.accepts
    if terms.max_failure_rate is not None and "present" not in accepts:
        return _rule_rate(row, terms.max_failure_rate, within, evidence)
    client = terms.client
    if (finding := evidence.finding(row.id, within)) and client and "present" not in accepts:
        return _by_the_table(row, finding, client, evidence, is_reported=not terms.unless_survived_by)
    if finding:
        state = RowState.PASSED if "present" in accepts else RowState.FAILED
        return JudgedRow(row.id, state, "present", finding.summary, accepts, finding=finding)
    if row.in_profile_alone and not any(evidence.replies[at].reading.ok for at in within):
        # The steps say why.
        return JudgedRow(row.id, RowState.UNCHECKED, "unseen", "none of the client's requests was answered", accepts)
    if unseen := [] if row.in_profile_alone else evidence.unseen(row.id, row.preconditions, within):
        hint = (
            f"{unseen[0].probe} asks for such a reply" if row.checks else "no probe asks for such a reply in its modes"
        )
        summary = f"the run had no reply in which this rule could find a fault; {hint}"
        return JudgedRow(row.id, RowState.UNDECIDED, "unseen", summary, accepts)
    state = RowState.PASSED if "absent" in accepts else RowState.FAILED
    return JudgedRow(row.id, state, "absent", "not found", accepts)


def _with_its_modes(row: JudgedRow, evidence: Evidence) -> JudgedRow:
    if row.state is not RowState.FAILED or row.rate:
        return row
    return replace(row, failed_in=tuple(dict.fromkeys(evidence.replies[at].mode_name for at in row.exchanges)))


def _by_the_table(row: Row, finding: Finding, client: str, evidence: Evidence, *, is_reported: bool) -> JudgedRow:
    """What is reported to break the client fails, whatever its severity, unless the client was seen to survive it."""
    record = RECORDS.get(client, {})
    found = [
        (
            impact_of(
                each, evidence.replies[at].reading, client, record, Severity.ERROR if is_reported else each.severity
            ),
            replace(each, exchanges=(at,)),
        )
        for at in finding.exchanges
        for each in evidence.replies[at].findings
        if each.id == row.id
    ]
    # A reply's finding is its first of that rule, and a field that the client survives may hide one that it does not.
    found += [
        (Impact.BREAKS, replace(each, exchanges=(at,)))
        for effect, first in [*found]
        if effect is not Impact.BREAKS and any(sign.startswith(f"{row.id}:") for sign in record.get("breaks", ()))
        for at in first.exchanges
        for each in check(evidence.replies[at].reading, each_field=True)
        if each.id == row.id and sign_of(each) in record["breaks"]
    ]
    effect, worst = min(found, key=lambda pair: pair[0].value, default=(Impact.UNKNOWN, finding))
    only_helper = f"; this breaks only the stream helper of {client}" if row.id in breaking_only_helper(client) else ""
    state, note = {
        Impact.BREAKS: (RowState.FAILED, only_helper),
        Impact.UNKNOWN: (RowState.UNDECIDED, f"; it is not known whether this breaks {client}"),
        Impact.SURVIVED: (RowState.PASSED, f"; this does not break {client}"),
    }[Impact.BREAKS if is_reported and effect is Impact.UNKNOWN else effect]
    shown = replace(
        worst, cause=finding.cause, exchanges=tuple(at for e, each in found if e is effect for at in each.exchanges)
    )
    return JudgedRow(row.id, state, "present", worst.summary + note, row.accepts, finding=shown)


def _exchanges_for(row: Row, terms: RuleRow, evidence: Evidence) -> set[int]:
    run, positions = evidence.run, set(range(len(evidence.replies))) - evidence.foreign
    if terms.within and evidence.results:
        ids = {str(check.id) for check in row.checks_within}
        positions = {position for result in run.results if result.id in ids for position in result.exchanges}
        positions |= evidence.in_profile if PROFILE in terms.within else set()
    if row.modes_from is ModesFrom.DEFAULT:
        unnamed = (name for name, mode in MODES.items() if mode.api is Api.ANTHROPIC and name not in row.about)
        return positions - evidence.outside(MODES.keys() - unnamed)
    return positions - evidence.outside(row.modes)


def _window(tokens: int, result: Result) -> JudgedRow:
    at_least, at_most = as_int(result.facts.get("window_at_least")), as_int(result.facts.get("window_at_most"))
    if at_least is not None and at_least >= tokens:
        state, outcome, summary = RowState.PASSED, "enough", f"a prompt of {at_least:,} tokens arrived whole"
    elif at_most is not None and at_most < tokens:
        state, outcome, summary = RowState.FAILED, "too small", f"the window holds at most {at_most:,} tokens"
    elif at_least:
        state, outcome, summary = RowState.UNDECIDED, "inconclusive", f"only {at_least:,} tokens were seen to arrive"
        if result.reason == "throttled" or "window_counted" in result.facts:
            summary += f": {result.summary}"
    else:
        outcome = Verdict.SKIPPED if result.verdict is Verdict.SKIPPED else Verdict.INCONCLUSIVE
        state, summary = RowState.UNDECIDED, result.summary
    by_count = as_int(result.facts.get("window_counted")) if state is RowState.FAILED else None
    seen = WindowSeen(by_count or at_least or 0, at_most)
    return JudgedRow(WINDOW, state, outcome, summary, (f"{tokens:,} tokens",), result, window=seen)


def _state_of(seen: RunRate, limit: float) -> RowState:
    if worst_above(seen, limit):
        return RowState.FAILED
    return RowState.PASSED if is_below(seen, limit) else RowState.UNDECIDED


def _failure_rate(row: Row, limit: float, evidence: Evidence) -> JudgedRow:
    """Only the contract's own requests can fail it. If those are clean but too few, the others make up the number."""
    whole = failure_rate(evidence.run.rates, row.modes) or rate(FAILED, 0, 0)
    own = _without(whole, evidence.foreign)
    judged = _judged_rate(row, limit, own, evidence.run)
    if judged.state is RowState.UNDECIDED and not own.failed:
        topped_up = _judged_rate(row, limit, whole, evidence.run)
        if topped_up.state is RowState.PASSED:
            return topped_up
    return judged


def _without(seen: RunRate, positions: set[int]) -> RunRate:
    modes = []
    for each in seen.modes:
        left_out = positions.intersection(each.counted)
        failures = tuple(at for at in each.exchanges if at not in left_out)
        failed = each.failed - (len(each.exchanges) - len(failures))
        modes.append(replace(rate(each.id, failed, each.of - len(left_out)), exchanges=failures))
    return pooled(FAILED, modes) if positions and modes else seen


def _judged_rate(row: Row, limit: float, seen: RunRate, run: Run) -> JudgedRow:
    state, summary, above = _state_of(seen, limit), rate_in_words(seen, limit), worst_above(seen, limit)
    if state is RowState.PASSED and (left_out := [name for name in row.about if name not in (run.modes or MODES)]):
        state, summary = RowState.UNDECIDED, f"{left_out[0]}: {in_words('mode_not_run')}"
    elif state is RowState.PASSED and not run.soak and (thin := too_thin(seen, row.about, limit)):
        state, summary = RowState.UNDECIDED, f"in {thin.id}, only {counted(thin.of, 'valid request')} could be counted"
    outcome = {RowState.FAILED: "too high", RowState.PASSED: "low enough"}.get(state, "inconclusive")
    failures = (above or seen).exchanges
    finding = Finding(row.id, Severity.ERROR, summary, exchanges=failures) if failures else None
    failed_in = tuple(each.id for each in seen.modes if is_above(each, limit))
    return JudgedRow(row.id, state, outcome, summary, row.accepts, finding=finding, rate=seen, failed_in=failed_in)


def _within_its_rate(seen: dict[Subject, JudgedRow], limit: float) -> dict[Subject, JudgedRow]:
    """A result without a rate passed its one try, or failed each of its tries."""
    counts: dict[Subject, RunRate] = {}
    for subject, row in seen.items():
        result = row.result
        if result and result.verdict.decided and (result.rate or row.state is RowState.PASSED):
            failed, of = (result.rate.failed, result.rate.of) if result.rate else (0, 1)
            counts[subject] = rate(subject.mode, failed if row.state is RowState.FAILED else 0, of)
    whole, judged = pooled(FAILED, counts.values()), dict(seen)
    for subject, own in counts.items():
        shown = own if worst_above(own, limit) else replace(whole, modes=())
        state, row = _state_of(shown, limit), seen[subject]
        summary = rate_in_words(replace(shown, id=FAILED), limit, "tries failed")
        if own.failed:
            summary += f": {row.summary}"
        outcome = Verdict.INCONCLUSIVE if state is RowState.UNDECIDED else row.outcome
        judged[subject] = replace(row, state=state, outcome=outcome, summary=summary, rate=shown)
    return judged


def _rule_rate(row: Row, limit: float, within: set[int], evidence: Evidence) -> JudgedRow:
    """The rate is of the replies in which the rule had a chance, also those that a retry replaced."""
    finding = next((each for each in evidence.run.findings if each.id == row.id), None)
    hits = set(finding.exchanges if finding else ()) & within
    by_mode: dict[str, list[bool]] = {}
    for reply in (evidence.replies[at] for at in sorted(within)):
        if reply.position in hits or any(needed.is_met_by(reply) for needed in row.preconditions):
            by_mode.setdefault(reply.mode_name, []).append(reply.position in hits)
    seen = pooled(FAILED, (rate(name, sum(found), len(found)) for name, found in by_mode.items()))
    state = _state_of(seen, limit)
    outcome = "unseen" if state is RowState.UNDECIDED else "present" if hits else "absent"
    shown = replace(finding, exchanges=tuple(sorted(hits))) if finding and hits else None
    summary = rate_in_words(seen, limit, "replies broke the rule")
    return JudgedRow(row.id, state, outcome, summary, row.accepts, finding=shown, rate=seen)
