"""Runs a client's contract on a fault of the mock, and compares it with what the client did."""

from collections import Counter
from typing import NamedTuple

from benchmarks.clients.fitting import record_of, rule_of
from benchmarks.clients.sweep import roomy_mock
from benchmarks.clients.table import BREAKS, STEPS, UNTOUCHED
from wirecheck.contracts.evidence import Evidence
from wirecheck.contracts.judging import RowState, judge
from wirecheck.contracts.names import FAILURE_RATE, PROFILE
from wirecheck.contracts.running import run_contract
from wirecheck.engine.diagnosis import CannotCheck
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.hosting.server import running
from wirecheck.rules.catalogue import RULES
from wirecheck.rules.clients import Effect, effect_of, sign_of

_NEVER_ENDING = ("stall", "keepalive-drip", "endless-stream", "endless-line")


class Trial(NamedTuple):
    status: int
    without_rules: int = 3
    """The exit status that the other rows give."""
    findings: tuple[str, ...] = ()
    """In the replies to the client's own requests."""
    rows: tuple[str, ...] = ()
    """Those that keep it from holding."""


def run_of(contract, fault):
    """Without the requests for the failure rate, since no fault in the table strikes by chance."""
    options = Options(skip=(FAILURE_RATE,), timeout=0.5 if fault in _NEVER_ENDING else 60)
    try:
        with running(roomy_mock(fault)) as url:
            return run_contract(Target(url, "mock-1", "dummy"), options, contract)
    except CannotCheck:
        return None


def trial_of(contract, run):
    if run is None:
        return Trial(3)
    judgement, evidence = judge(run, contract), Evidence(run)
    own = {at for result in run.results if result.layer == PROFILE for at in {*result.exchanges} - {*result.controls}}
    own -= evidence.outside({mode for row in contract.rows for mode in row.about})
    rows = judgement.rows_in(RowState.FAILED, RowState.UNDECIDED)
    states = {row.state for row in rows if row.finding is None}
    signs = {sign_of(each) for at in own for each in evidence.replies[at].findings if evidence.finding(each.id, {at})}
    return Trial(
        judgement.exit_status,
        1 if RowState.FAILED in states else 3 if states else 0,
        (*[STEPS] * (RowState.FAILED in states), *sorted(signs)),
        tuple(f"{row.id}: {row.summary}" for row in rows),
    )


def status_by(record, trial):
    effects = {effect_of(sign, RULES[rule_of(sign)].severity, record) for sign in trial.findings if sign != STEPS}
    if trial.without_rules == 1 or Effect.BREAKS in effects:
        return 1
    return 3 if Effect.UNKNOWN in effects else trial.without_rules


def agreement(outcome, status):
    broke = outcome == BREAKS
    if status == 3:
        return f"undecided, client {'breaks' if broke else 'works'}"
    return "agrees" if broke == bool(status) else "false pass" if broke else "false alarm"


def tally(table, trials):
    """As fitted; and with each fault judged by the rules that the other faults blame, as an unseen fault would be."""
    fitted, left_out = Counter(), Counter()
    for fault, trial in trials.items():
        cell = table.cells[fault]
        unseen = status_by(record_of([other for other in table.cells.values() if other is not cell]), trial)
        for counts, status in ((fitted, trial.status), (left_out, unseen)):
            counts.update([agreement(cell.outcome, status), cell.outcome])
    return fitted, left_out


def summary(counts):
    broke, worked = counts[BREAKS], counts["works"] + counts[UNTOUCHED]
    return (
        f"false passes {counts['false pass']} of {broke} ({counts['false pass'] / max(1, broke):.1%}), "
        f"false alarms {counts['false alarm']} of {worked} ({counts['false alarm'] / max(1, worked):.1%}), "
        f"undecided {counts['undecided, client breaks']} where it breaks "
        f"and {counts['undecided, client works']} where it works"
    )
