"""Judges a run, live or saved, by a contract. It sends nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wirecheck.contracts.contract import Contract, Row, WindowRow
from wirecheck.contracts.custom import judged_again
from wirecheck.contracts.evidence import MISSING_API, Evidence
from wirecheck.contracts.format import CustomRow, ProbeRow, RowPolicy, RuleRow, Waiver
from wirecheck.contracts.judgement import JudgedRow, Judgement, RowState, StaleWaiver, State
from wirecheck.contracts.names import PROBE_OF, REPLAY, WINDOW, WINDOW_PROBE, covers
from wirecheck.engine.selection import selects
from wirecheck.probes.reasons import in_words
from wirecheck.probes.witness.streaming import BOTH_WAYS
from wirecheck.wire.jsontext import as_int
from wirecheck.wire.run import Result, Run, Stop
from wirecheck.wire.vocabulary import Verdict, worst

__all__ = ["JudgedRow", "Judgement", "RowState", "StaleWaiver", "State", "is_selected", "judge"]

_IF_UNDECIDED = {
    "undecided": RowState.UNDECIDED,
    "pass": RowState.UNCHECKED,
    "warn": RowState.WARNED,
    "fail": RowState.FAILED,
}
_NOT_RUN = "the run has no result for {}: check again with this contract"
_REPLAYED = RowPolicy(why="the application sent this request")


def judge(run: Run, contract: Contract) -> Judgement:
    """Requests that the run replayed are judged too, whatever the contract."""
    evidence = Evidence(run)
    rows = [_judged(row, evidence, contract.waivers) for row in contract.rows if is_selected(row, run.only, run.skip)]
    replayed = [result for result in run.results if result.layer == REPLAY and not result.is_part]
    for result in replayed:
        seen = _verdict_row(result, evidence.parts(result.id), (Verdict.HONOURED,), evidence, contract.waivers)
        rows.append(_under_policy(seen, _REPLAYED, contract.waivers, run))
    states, caveat = {row.state for row in rows}, _caveat(evidence)
    undecided = caveat or RowState.UNDECIDED in states
    state = State.FAILS if RowState.FAILED in states else State.UNDECIDED if undecided else State.HOLDS
    return Judgement(
        contract.name, state, tuple(rows), tuple(_stale(contract, rows, evidence)), caveat, contract.description
    )


def is_selected(row: Row, only: Sequence[str], skip: Sequence[str]) -> bool:
    """Whether `--only` and `--skip` leave the row, or any part of it, to be judged."""
    if row.id == WINDOW:
        return selects(WINDOW_PROBE, only, skip)
    return any(selects(identifier, only, skip) for identifier in _part_ids(row) or [row.id])


def _part_ids(row: Row) -> list[str]:
    if isinstance(row.terms, CustomRow):
        return [f"{row.id}.{mode}" for mode in BOTH_WAYS] if row.terms.streamed == "both" else []
    probe = PROBE_OF.get(row.id)
    return list(probe.ids[1:]) if probe and probe.id == row.id else []


def _judged(row: Row, evidence: Evidence, waivers: Sequence[Waiver]) -> JudgedRow:
    terms = row.terms
    if isinstance(terms, RuleRow):
        seen = _rule_row(row.id, terms, evidence)
    elif isinstance(terms, WindowRow):
        seen = _window_row(terms.tokens, evidence.result(WINDOW_PROBE) or _not_run(WINDOW_PROBE))
    elif isinstance(terms, ProbeRow):
        whole, parts = evidence.result(row.id) or _not_run(row.id), evidence.parts(row.id)
        seen = _verdict_row(whole, parts, row.accepts, evidence, waivers)
    else:
        whole, parts = judged_again(row.id, terms, evidence)
        seen = _verdict_row(whole, parts, row.accepts, evidence, waivers)
    if seen.state is RowState.PASSED and (untried := _untried_parts(row, evidence)):
        seen = replace(seen, state=RowState.UNDECIDED, outcome=Verdict.SKIPPED, summary=_NOT_RUN.format(untried[0]))
    if row.only_if_deep and seen.state is RowState.UNDECIDED and not seen.exchanges:
        seen = replace(seen, state=RowState.UNCHECKED, summary="takes long prompts: add --deep")
    return _under_policy(seen, terms, waivers, evidence.run)


def _untried_parts(row: Row, evidence: Evidence) -> list[str]:
    """A run that was made for another contract may have tried only some parts of a probe."""
    wanted = [name for name in _part_ids(row) if selects(name, evidence.run.only, evidence.run.skip)]
    return [name for name in wanted if name not in evidence.results] if evidence.parts(row.id) else []


def _not_run(identifier: str) -> Result:
    return Result(identifier, Verdict.SKIPPED, _NOT_RUN.format("it"))


def _verdict_row(
    result: Result,
    parts: list[Result],
    accepts: tuple[str, ...],
    evidence: Evidence,
    waivers: Sequence[Waiver],
) -> JudgedRow:
    row = JudgedRow(result.id, _state(result.verdict, accepts), result.verdict, result.summary, accepts, result)
    if evidence.lacks_api(result):
        return replace(row, state=RowState.FAILED, outcome=MISSING_API)
    # The worst part gives the probe its verdict, and where that one is accepted it may hide another that is not.
    unwanted = [part for part in parts if part.verdict not in (*accepts, Verdict.HONOURED, Verdict.SKIPPED)]
    unwanted = unwanted or (parts if row.state is RowState.FAILED else [])
    excused = {part.id: waiver for part in unwanted if (waiver := _waiver_for(part.id, part.verdict, waivers))}
    standing = [part for part in unwanted if part.id not in excused and part.verdict is not Verdict.SKIPPED]
    if not standing and evidence.run.stopped:
        standing = [part for part in parts if part.verdict is Verdict.SKIPPED]
    if standing and (verdict := worst(part.verdict for part in standing)) is not result.verdict:
        part = next(part for part in standing if part.verdict is verdict)
        summary = f"{part.id.rpartition('.')[2]}: {part.summary}"
        return replace(row, state=_state(verdict, accepts), outcome=verdict, summary=summary, result=part)
    if excused and not standing:
        return replace(row, state=RowState.WAIVED, waiver=next(iter(excused.values())))
    return row


def _state(verdict: Verdict, accepts: tuple[str, ...]) -> RowState:
    return RowState.PASSED if verdict in accepts else RowState.FAILED if verdict.decided else RowState.UNDECIDED


def _rule_row(identifier: str, terms: RuleRow, evidence: Evidence) -> JudgedRow:
    within, accepts = None, tuple(terms.accept)
    if terms.within and evidence.results:
        chosen = [r for r in evidence.run.results if any(covers(name, r.id) for name in terms.within)]
        within = {position for result in chosen for position in result.exchanges}
    if finding := evidence.finding(identifier, within):
        state = RowState.PASSED if "present" in accepts else RowState.FAILED
        return JudgedRow(identifier, state, "present", finding.summary, accepts, finding=finding)
    if unseen := evidence.unseen(identifier, within):
        summary = f"the run holds no {unseen[0].what} that could have shown it; {unseen[0].probe} asks for one"
        return JudgedRow(
            identifier, RowState.PASSED if len(set(accepts)) > 1 else RowState.UNDECIDED, "unseen", summary, accepts
        )
    return JudgedRow(
        identifier, RowState.PASSED if "absent" in accepts else RowState.FAILED, "absent", "not found", accepts
    )


def _window_row(tokens: int, result: Result) -> JudgedRow:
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


def _under_policy(row: JudgedRow, policy: RowPolicy, waivers: Sequence[Waiver], run: Run) -> JudgedRow:
    row = replace(row, why=policy.why.strip(), fallback=policy.fallback.strip())
    if row.state not in (RowState.FAILED, RowState.UNDECIDED):
        return row
    state: RowState = row.state
    if state is RowState.UNDECIDED:
        # What a stopped run did not come to is no failure of the server's.
        state = state if run.stopped and policy.undecided == "fail" else _IF_UNDECIDED[policy.undecided]
    if state is not RowState.UNCHECKED and (waiver := _waiver_for(row.id, row.outcome, waivers)):
        return replace(row, state=RowState.WAIVED, waiver=waiver)
    if policy.on_failure == "warn" and state in (RowState.FAILED, RowState.UNDECIDED):
        state = RowState.WARNED if state is RowState.FAILED else RowState.UNCHECKED
    return replace(row, state=state)


def _waiver_for(identifier: str, outcome: str, waivers: Sequence[Waiver]) -> Waiver | None:
    fitting = (waiver for waiver in waivers if not waiver.verdict or outcome in waiver.verdict)
    return next((waiver for waiver in fitting if covers(waiver.id, identifier)), None)


def _stale(contract: Contract, judged: Sequence[JudgedRow], evidence: Evidence) -> Iterator[StaleWaiver]:
    ids = {row.id: [row.id, *_part_ids(row)] for row in contract.rows}
    ids |= {row.id: [row.id, *(f"{row.id}.{mode}" for mode in BOTH_WAYS)] for row in judged if row.layer == REPLAY}
    by_id = {row.id: row for row in judged}
    for waiver in contract.waivers:
        covered = [(row, name) for row, names in ids.items() for name in names if covers(waiver.id, name)]
        if not covered and not waiver.id.startswith(REPLAY):
            yield StaleWaiver(waiver, "matches no row")
        elif covered and all(row in by_id and _passes(name, by_id[row], evidence) for row, name in covered):
            yield StaleWaiver(waiver, "is no longer needed")


def _passes(identifier: str, row: JudgedRow, evidence: Evidence) -> bool:
    part = evidence.result(identifier) if identifier != row.id else None
    return row.state is RowState.PASSED or bool(part and part.verdict in row.accepts)


def _caveat(evidence: Evidence) -> str:
    stopped, chat = evidence.run.stopped, evidence.results.get("endpoint.chat")
    if stopped and stopped is not Stop.BUDGET:
        return in_words(stopped)
    nothing_else = not any(result.verdict.decided for result in evidence.run.results if result is not chat)
    if chat and nothing_else and chat.verdict in (Verdict.BROKEN, Verdict.INCONCLUSIVE):
        return f"no probe could run: {chat.summary}"
    if stopped and not any(result.verdict.decided for result in evidence.run.results):
        return in_words(stopped)
    return ""
