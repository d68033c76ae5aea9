"""Judges a soak by what it can show of a contract: the failure rate, and the rules. It runs no probe."""

from dataclasses import replace

from wirecheck.contracts.contract import Contract, RateRow, Row, rate_row
from wirecheck.contracts.format import RuleRow
from wirecheck.contracts.judgement import JudgedRow, Judgement, RowState, State
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import DEFAULT
from wirecheck.contracts.sampling import rate_in_words
from wirecheck.engine.rates import FAILED, rate
from wirecheck.wire.measures import Soak
from wirecheck.wire.modes import CHAT_STREAM, MODES
from wirecheck.wire.run import Run, Stop
from wirecheck.wire.vocabulary import layer_of

_USUAL_LIMIT = 0.05
WITHOUT_CONTRACT = (
    f"With no contract given, a soak fails only where its failure rate is shown to be above {_USUAL_LIMIT:.0%}."
)
_USUAL_ROW = rate_row(_USUAL_LIMIT)
_USUAL = Contract(
    "soak",
    WITHOUT_CONTRACT,
    (replace(_USUAL_ROW, terms=_USUAL_ROW.terms.model_copy(update={"undecided": "pass"}), modes=tuple(MODES)),),
)


def judge_run(run: Run, contract: Contract | None = None) -> Judgement:
    """That of a `check` or of a `soak`."""
    if run.not_tested:
        return Judgement((contract.name if contract else DEFAULT), State.UNDECIDED, caveat=run.not_tested)
    return _judge_soak(run, run.soak, contract) if run.soak else judge(run, contract)


def modes_for(contract: Contract | None) -> tuple[str, ...]:
    """None, which stands for chat-stream, unless the contract's rate is about other modes alone."""
    rows = contract.rows if contract else ()
    modes = [name for row in rows if isinstance(row.terms, RateRow) for name in row.about]
    return () if CHAT_STREAM.name in modes else tuple([name for name in modes if MODES[name].streamed] or modes)


def _judge_soak(run: Run, soak: Soak, given: Contract | None) -> Judgement:
    contract = given or _USUAL
    rates = [row for row in contract.rows if isinstance(row.terms, RateRow)]
    rules = [row for row in contract.rows if isinstance(row.terms, RuleRow)]
    own_rate = [row for row in rules if row.terms.max_failure_rate is not None]
    # The contract's rate allows for the replies that it counts, so those fail no rule as well.
    counted = {at for each in run.rates[: len(rates)] for mode in each.modes for at in mode.exchanges}
    findings = (
        replace(each, exchanges=tuple(at for at in each.exchanges if at not in counted)) for each in run.findings
    )
    run = replace(run, stopped=None if run.stopped is Stop.BUDGET else run.stopped)
    whole = judge(
        replace(run, findings=tuple(each for each in findings if each.exchanges)),
        replace(contract, rows=(*rates, *(_anywhere(row) for row in rules if row not in own_rate)), without_chat={}),
    )
    rows = (*whole.rows, *(judged for row in own_rate for judged in _by_its_rate(run, soak, row, contract)))
    caveat = whole.caveat if run.stopped else ""
    if soak.whole.unusable.count == soak.whole.unusable.of:
        caveat = caveat or "no reply could be used"
    elif given and not any(row.decided for row in rows):
        caveat = caveat or "no row was decided"
    states = {row.state for row in rows}
    state = (
        State.FAILS
        if RowState.FAILED in states
        else State.UNDECIDED
        if caveat or RowState.UNDECIDED in states
        else State.HOLDS
    )
    name, description = contract.name, contract.description
    if len(rates) + len(rules) < len(contract.rows):
        name, description = f"{name}, rates and rules", f"{description} Its probes need `wirecheck check`.".strip()
    used = [each.name for each in soak.by_mode if not rates or each.name in rates[0].modes]
    return Judgement(name, state, rows, (), caveat, description, tuple(mode for mode in MODES if mode in used))


def _anywhere(row: Row) -> Row:
    """`within` names probes, and a soak cannot seek out the occasion that a rule needs."""
    return replace(row, terms=row.terms.model_copy(update={"within": None, "undecided": "pass"}))


def _by_its_rate(run: Run, soak: Soak, row: Row, contract: Contract) -> list[JudgedRow]:
    terms, whole = row.terms, soak.whole
    limit = terms.max_failure_rate or 0.0
    chances = {"tools": whole.arguments_fit, "structured": whole.output_fits}.get(layer_of(row.id), whole.unusable)
    seen = replace(next((each for each in run.rates if each.id == row.id), rate("", 0, chances.of)), id=FAILED)
    policy = terms.model_dump(include={"why", "on_failure", "fallback", "undecided"})
    alone = replace(contract, rows=(Row(row.id, RateRow(limit=limit, **policy), modes=tuple(MODES)),), without_chat={})
    finding = next((each for each in run.findings if each.id == row.id), None)
    summary = rate_in_words(seen, limit, "replies broke it")
    return [replace(each, summary=summary, finding=finding) for each in judge(replace(run, rates=(seen,)), alone).rows]
