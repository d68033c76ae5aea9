"""Compares what the table has of each contract with what the client did."""

from collections import Counter

from benchmarks.clients.fitting import record_of, rule_of
from benchmarks.clients.table import BREAKS, FAIL, UNDECIDED, UNTOUCHED, WORKS
from wirecheck.rules.catalogue import RULES
from wirecheck.rules.clients import Impact, effect_of

AGREES, FALSE_PASS, FALSE_ALARM = "agrees", "false pass", "false alarm"


def status_by(record, cell):
    """The exit status of the contract."""
    known = (sign for sign in cell.findings if rule_of(sign) in RULES)
    effects = {effect_of(sign, RULES[rule_of(sign)].severity, record) for sign in known}
    if cell.steps == FAIL or Impact.BREAKS in effects:
        return 1
    return 3 if cell.steps == UNDECIDED or Impact.UNKNOWN in effects else 0


def agreement(outcome, status):
    broke = outcome == BREAKS
    return UNDECIDED if status == 3 else AGREES if broke == bool(status) else FALSE_PASS if broke else FALSE_ALARM


def agreements(table, *, left_out=False):
    """By fault. Left out, it is judged by the rules that the other faults blame, as a fault never seen would be."""
    tried = [cell for cell in table.cells.values() if cell.findings]
    fitted = record_of(tried)

    def record_for(cell):
        return record_of([other for other in tried if other is not cell]) if left_out and cell.findings else fitted

    return {
        fault: agreement(cell.outcome, status_by(record_for(cell), cell))
        for fault, cell in table.cells.items()
        if cell.steps
    }


def tally(tables, *, left_out=False):
    """By what the client did, and how the contract compares."""
    return Counter(
        (table.cells[fault].outcome, found)
        for table in tables
        for fault, found in agreements(table, left_out=left_out).items()
    )


def share(counts, outcome, found):
    return counts[outcome, found] / max(1, _total(counts, outcome))


def _total(counts, outcome):
    return sum(count for (each, _), count in counts.items() if each == outcome)


def summary(counts):
    return "; ".join(
        f"{outcome} {_total(counts, outcome)}: {wrong} {counts[outcome, wrong]} ({share(counts, outcome, wrong):.1%}), "
        f"undecided {counts[outcome, UNDECIDED]}"
        for outcome, wrong in ((BREAKS, FALSE_PASS), (WORKS, FALSE_ALARM), (UNTOUCHED, FALSE_ALARM))
    )
