"""Judges a soak by what it can show of a contract: the failure rate, the rules, and the shares that fit."""

from dataclasses import replace

from wirecheck.contracts.contract import Contract, RateRow, Row, listed_ids, rate_row
from wirecheck.contracts.format import NotTested, RuleRow
from wirecheck.contracts.judgement import JudgedRow, Judgement, RowState, State, state_of
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import default_contract
from wirecheck.contracts.replay import replayed_nothing
from wirecheck.contracts.sampling import rate_in_words
from wirecheck.contracts.shares import SHARES, kind_of, same_reply_in_words
from wirecheck.engine.rates import FAILED, enough_to_decide, rate
from wirecheck.engine.reasons import in_words
from wirecheck.soak.shares import USUAL_LIMIT, judge_shares
from wirecheck.wire.measures import Soak
from wirecheck.wire.modes import CHAT_STREAM, MODES
from wirecheck.wire.run import Run, RunRate, Stop
from wirecheck.wire.vocabulary import Verdict, layer_of

_FEWEST_REPLIES = round(1 / USUAL_LIMIT)
"""With fewer replies, even one failure is above the usual limit."""
WITHOUT_CONTRACT = (
    f"With no contract given, at most {USUAL_LIMIT:.0%} of the replies may be unusable, and calls and JSON must come "
    "where they are asked for."
)
_USUAL = Contract("soak", WITHOUT_CONTRACT, (replace(rate_row(USUAL_LIMIT), modes=tuple(MODES)),))


def judge_run(run: Run, contract: Contract | None = None) -> Judgement:
    """Judges the run of a `check` or of a `soak`."""
    if run.not_tested:
        terms = contract or default_contract()
        left_out = tuple(listed_ids(terms.rows))
        return Judgement(
            terms.name, State.UNDECIDED, (), (), run.not_tested, left_out=left_out, not_tested=terms.not_tested
        )
    if run.soak:
        return _judge_soak(run, run.soak, contract)
    judgement = judge(run, contract)
    if replayed_nothing(run) and judgement.state is not State.FAILS:
        return replace(judgement, state=State.UNDECIDED, caveat="no recorded request was safe to send again")
    return judgement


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
    whole = judge(
        replace(run, findings=tuple(each for each in findings if each.exchanges)),
        replace(contract, rows=(*rates, *(_anywhere(row) for row in rules if row not in own_rate)), without_chat={}),
    )
    limits = {row.id: row.terms.limit for row in rates if isinstance(row.terms, RateRow)}
    rows = [_with_enough(row, row.rate, limits.get(row.id, 0)) for row in whole.rows]
    rows += (judged for row in own_rate for judged in _by_its_rate(run, soak, row, contract))
    if not given:
        rows = [_by_what_was_seen(row, soak) for row in rows]
    rows += judge_shares(run, soak, given)
    caveat = _caveat(run, soak) or ("" if not given or any(row.decided for row in rows) else "no row was decided")
    if not (rates or own_rate):
        # No rule objects to a server that answers with one well-formed error after another.
        rows += (_by_what_was_seen(row, soak) for row in judge(run, _USUAL).rows)
    state = state_of({row.state for row in rows}, caveat)
    name, description = contract.name, contract.description
    if len(rates) + len(rules) < len(contract.rows):
        name = f"{name}, rates and rules"
    used = [each.name for each in soak.by_mode if not rates or each.name in rates[0].modes]
    modes = tuple(mode for mode in MODES if mode in used)
    others = listed_ids(row for row in contract.rows if not isinstance(row.terms, RateRow | RuleRow))
    not_tested = (*whole.not_tested, *(NotTested(what=each, how="run `wirecheck check`") for each in others))
    return Judgement(name, state, tuple(rows), (), caveat, description, modes, not_tested=not_tested)


def _with_enough(row: JudgedRow, seen: RunRate | None, limit: float) -> JudgedRow:
    """Tells how many requests would decide a rate that is still open."""
    if row.state is not RowState.UNDECIDED or not (seen and seen.of and limit):
        return row
    enough = enough_to_decide(seen, limit)
    if not enough:
        return replace(row, summary=f"{row.summary}. The rate is too close to the limit for a soak to decide")
    if enough <= seen.of:
        return row
    return replace(row, summary=f"{row.summary}. At this rate, about {enough:,} such requests would decide")


def _by_what_was_seen(row: JudgedRow, soak: Soak) -> JudgedRow:
    """No user chose the usual limit, so it asks only that the replies which came are within it."""
    seen = soak.whole.unusable
    if row.state is not RowState.UNDECIDED or seen.count > USUAL_LIMIT * seen.of:
        return row
    summary = f"{seen.count:,} of {seen.of:,} replies could not be used"
    if seen.of < _FEWEST_REPLIES:
        summary += f". That is too few to predict later replies: raise --requests to {_FEWEST_REPLIES} or more"
        return replace(row, state=RowState.WARNED, outcome=Verdict.HONOURED, summary=summary, why="", fallback="")
    return replace(row, state=RowState.PASSED, outcome=Verdict.HONOURED, summary=summary)


def _caveat(run: Run, soak: Soak) -> str:
    if run.stopped is Stop.BUDGET:
        spent = run.cost.input_tokens + run.cost.output_tokens
        return (
            f"the budget stopped it after {spent:,} tokens, with each request in flight counted at its highest "
            "possible cost. To finish, give a larger --budget or send fewer requests"
        )
    if run.stopped:
        return in_words(run.stopped)
    if soak.whole.unusable.count == soak.whole.unusable.of:
        return "no reply could be used"
    if same := same_reply_in_words(soak):
        return same
    if run.bugs:
        return "a rule crashed, so some replies were not judged in full"
    of_shares = {kind for share in SHARES for kind in share.kinds}
    refused = [name for name in soak.left_out if kind_of(name) not in of_shares]
    return f"the server refuses requests that need no feature: {', '.join(refused)}" if refused else ""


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
    glob_row = row.listed_as if row.rule_glob else ""
    judged = judge(replace(run, rates=(seen,)), alone).rows
    named = (replace(each, summary=summary, finding=finding, glob_row=glob_row) for each in judged)
    return [_with_enough(each, seen, limit) for each in named]
