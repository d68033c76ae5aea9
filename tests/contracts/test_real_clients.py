"""The client contracts are held to the committed table of what the real clients did."""

import zlib

import pytest

from benchmarks.clients.fitting import RECORDS_FILE, records_text
from benchmarks.clients.scoring import agreement, run_of, trial_of
from benchmarks.clients.table import BREAKS, DISAGREEMENTS, UNTOUCHED, WORKS, tables
from wirecheck.contracts.loading import load_contract
from wirecheck.mock.faults import FAULTS
from wirecheck.rules.catalogue import RULES

TABLES = {table.client: table for table in tables()}
SLOW = ("stall", "keepalive-drip", "endless-stream", "endless-line", "gzip-bomb", "stream-stays-open")
KNOWN = {tuple(line.split("\t")[:2]) for line in DISAGREEMENTS.read_text().splitlines()}


def sample(table, outcome, size):
    """`python -m benchmarks.clients score` runs every line."""
    faults = [name for name, cell in table.cells.items() if cell.outcome == outcome and name in FAULTS]
    faults = [name for name in faults if name not in SLOW and (table.client, name) not in KNOWN]
    return sorted(faults, key=lambda name: zlib.crc32(f"{table.client} {name}".encode()))[:size]


@pytest.mark.parametrize(
    ("client", "fault"),
    [
        (client, fault)
        for client, table in TABLES.items()
        for outcome, size in ((BREAKS, 5), (WORKS, 4), (UNTOUCHED, 1))
        for fault in sample(table, outcome, size)
    ],
)
def test_the_contract_does_as_the_client_did(client, fault):
    contract = load_contract(client)
    trial = trial_of(contract, run_of(contract, fault))
    assert agreement(TABLES[client].cells[fault].outcome, trial.status) == "agrees", trial.rows


def test_the_disagreements_are_few():
    kinds = [line.split("\t")[2] for line in DISAGREEMENTS.read_text().splitlines()]
    outcomes = [cell.outcome for table in TABLES.values() for cell in table.cells.values()]
    assert kinds.count("false pass") <= 0.01 * outcomes.count(BREAKS)
    assert kinds.count("false alarm") <= 0.05 * outcomes.count(WORKS)


def test_every_client_that_a_finding_breaks_broke_on_it_in_the_table():
    assert RECORDS_FILE.read_text("utf-8") == records_text(TABLES.values()), "run: python -m benchmarks.clients fit"
    claims = [(rule.id, client) for rule in RULES.values() for client in rule.hurts]
    assert len(claims) > 100
    for rule, client in claims:
        met = (cell for cell in TABLES[client].cells.values() if any(s.startswith(f"{rule}:") for s in cell.findings))
        assert {cell.outcome for cell in met} == {BREAKS}
