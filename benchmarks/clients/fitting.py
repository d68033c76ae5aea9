"""Which findings break which client, as far as the table shows."""

import json
import re
from importlib.resources import files

from benchmarks.clients.table import BREAKS, FAIL, WORKS
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.vocabulary import Severity

RECORDS_FILE = files("wirecheck.rules") / "clients.json"
_OUR_OWN_PATIENCE = "endpoint.timed_out"
_OF_MANY_FIELDS = re.compile(r"\.(field_\w+|count_missing|dialect)$")
"""What a client did about one field says nothing of another."""


def rule_of(sign):
    return sign.partition(":")[0]


def record_of(cells):
    """A sign is blamed if the client never survived it. Where a fault shows several, the blame goes to one that broke
    the client alone elsewhere, or else to the most severe. Where the steps explain the break, only an error is blamed.
    A rule about one thing, whose signs all went one way, is recorded whole."""
    survived = {sign for cell in cells if cell.outcome == WORKS for sign in cell.findings if rule_of(sign) in RULES}
    suspects = [
        {
            sign
            for sign in {*cell.findings} - survived
            if rule_of(sign) in RULES and rule_of(sign) != _OUR_OWN_PATIENCE
            if cell.steps != FAIL or _rank(sign) == 0
        }
        for cell in cells
        if cell.outcome == BREAKS
    ]
    blamed = {sign for signs in suspects if len(signs) == 1 for sign in signs}
    for signs in [signs for signs in suspects if signs and not signs & blamed]:
        blamed |= {sign for sign in signs if _rank(sign) == min(map(_rank, signs))}
    mixed = set(map(rule_of, blamed)) & set(map(rule_of, survived))
    mixed |= {rule for rule in RULES if _OF_MANY_FIELDS.search(rule)}
    return {
        name: sorted({sign if rule_of(sign) in mixed else rule_of(sign) for sign in signs})
        for name, signs in (("breaks", blamed), ("survives", survived))
    }


def _rank(sign):
    return list(Severity).index(RULES[rule_of(sign)].severity)


def records_text(tables):
    return json.dumps({table.client: record_of(table.cells.values()) for table in tables}, indent=1) + "\n"
