"""What a run shows of each subject of a row, before the row's policy and the waivers are applied."""

from collections.abc import Sequence
from dataclasses import replace

from wirecheck.contracts.contract import ModesFrom, Row, WindowRow
from wirecheck.contracts.custom import judged_again
from wirecheck.contracts.evidence import MISSING_API, Evidence
from wirecheck.contracts.format import CustomRow, RuleRow
from wirecheck.contracts.judgement import JudgedRow, RowState
from wirecheck.contracts.names import WINDOW, modes_named, probes_named
from wirecheck.contracts.subjects import Subject
from wirecheck.engine.reasons import in_words
from wirecheck.engine.selection import UNASKED, Options
from wirecheck.wire.jsontext import as_int
from wirecheck.wire.run import Result, ResultId
from wirecheck.wire.vocabulary import Verdict

_NOT_TRIED = ("not_in_run", "mode_not_run", "another_request", "deep_only", *UNASKED)


def observe(row: Row, subjects: Sequence[Subject], evidence: Evidence) -> dict[Subject, JudgedRow]:
    if isinstance(row.terms, RuleRow):
        return dict.fromkeys(subjects, _rule(row, row.terms, evidence))
    results = {subject: _result(subject, evidence) for subject in subjects}
    if isinstance(row.terms, CustomRow):
        results = {subject: judged_again(result, row.terms, evidence) for subject, result in results.items()}
    seen = verdicts(row.id, results, evidence)
    if isinstance(row.terms, WindowRow):
        tokens = row.terms.tokens
        return {
            subject: each if each.outcome == MISSING_API else _window(tokens, results[subject])
            for subject, each in seen.items()
        }
    return seen


def verdicts(identifier: str, results: dict[Subject, Result], evidence: Evidence) -> dict[Subject, JudgedRow]:
    """A part that could not be tried is left out where another was in the same mode. A mode never is."""
    tried = {result.mode for result in results.values() if result.verdict is not Verdict.SKIPPED}
    # Accepting `ignored` does not ask that every part be ignored.
    tolerant = any(result.verdict is not Verdict.HONOURED and result.verdict.decided for result in results.values())
    seen = {}
    for subject, result in results.items():
        verdict = result.verdict
        passes = verdict in subject.accepts or (tolerant and verdict is Verdict.HONOURED)
        state = RowState.PASSED if passes else RowState.FAILED if verdict.decided else RowState.UNDECIDED
        row = JudgedRow(identifier, state, verdict, result.summary, subject.accepts, result)
        if evidence.lacks_api(result):
            row = replace(row, state=RowState.FAILED, outcome=MISSING_API)
        elif verdict is Verdict.SKIPPED and result.mode in tried and not _is_untried(result, evidence):
            continue
        seen[subject] = row
    return seen


def _is_untried(result: Result, evidence: Evidence) -> bool:
    return bool(evidence.run.stopped) or result.reason in _NOT_TRIED


def _result(subject: Subject, evidence: Evidence) -> Result:
    run = evidence.run
    if found := evidence.results.get(subject.id) if run.covered or "@" in subject.id else evidence.result(subject.id):
        return found
    whole = evidence.results.get(ResultId.parse(subject.id).feature)
    if not subject.is_in_mode(Options(modes=run.modes)):
        reason = "mode_not_run"
    elif subject.check and subject.check.api in run.absent:
        summary = in_words("api_absent", {"title": f"the {subject.check.api} API"})
        return Result(subject.id, Verdict.SKIPPED, summary, reason="api_absent")
    else:
        reason = whole.reason if whole and whole.reason in ("deep_only", "not_quick") else "not_in_run"
    return Result(subject.id, Verdict.SKIPPED, in_words(reason), reason=reason)


def _rule(row: Row, terms: RuleRow, evidence: Evidence) -> JudgedRow:
    within, accepts = _exchanges_for(row, terms, evidence), row.accepts
    if finding := evidence.finding(row.id, within):
        state = RowState.PASSED if "present" in accepts else RowState.FAILED
        return JudgedRow(row.id, state, "present", finding.summary, accepts, finding=finding)
    if unseen := [needed for needed in evidence.unseen(row.id, within) if needed in row.preconditions]:
        summary = f"no exchange of the run could have shown it; {unseen[0].probe} asks for one"
        state = RowState.PASSED if len(set(accepts)) > 1 else RowState.UNDECIDED
        return JudgedRow(row.id, state, "unseen", summary, accepts)
    state = RowState.PASSED if "absent" in accepts else RowState.FAILED
    return JudgedRow(row.id, state, "absent", "not found", accepts)


def _exchanges_for(row: Row, terms: RuleRow, evidence: Evidence) -> set[int]:
    run, positions = evidence.run, set(range(len(evidence.replies)))
    if terms.within and evidence.results:
        names = [found for name in terms.within for found in probes_named(name)]
        ids = {name for name in names if not run.covered}
        for name, at, mode in (name.partition("@") for name in names):
            scope = replace(row, modes=modes_named(mode), modes_from=ModesFrom.ROW) if at else row
            ids |= {str(check.id) for check in scope.checks_of(name)}
        positions = {position for result in run.results if result.id in ids for position in result.exchanges}
    if row.modes_from is ModesFrom.DEFAULT or (row.modes_from is ModesFrom.BUILT_IN and not run.covered):
        return positions
    return positions - evidence.outside(row.modes)


def _window(tokens: int, result: Result) -> JudgedRow:
    at_least, at_most = as_int(result.facts.get("window_at_least")), as_int(result.facts.get("window_at_most"))
    if at_least is not None and at_least >= tokens:
        state, outcome, summary = RowState.PASSED, "enough", f"a prompt of {at_least:,} tokens arrived whole"
    elif at_most is not None and at_most < tokens:
        state, outcome, summary = RowState.FAILED, "too small", f"the window holds at most {at_most:,} tokens"
    elif at_least:
        state, outcome, summary = RowState.UNDECIDED, "inconclusive", f"only {at_least:,} tokens were seen to arrive"
    else:
        outcome = Verdict.SKIPPED if result.verdict is Verdict.SKIPPED else Verdict.INCONCLUSIVE
        state, summary = RowState.UNDECIDED, result.summary
    return JudgedRow(WINDOW, state, outcome, summary, (f"{tokens:,} tokens",), result)
