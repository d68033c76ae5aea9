"""python -m benchmarks.clients COMMAND [CLIENT]...

sweep     runs the real clients against the faults that the table lacks
profiles  writes their built-in contracts, and the two for Anthropic's API, from what they send
fit       runs the contracts where the table lacks them, and writes which findings break which client
score     lists where the table's contracts and clients disagree
refusals  has a server refuse each thing that a client sends, one at a time
cost      counts each contract's requests and tokens on the clean mock
settings  runs the real clients with what `report --settings-for` prints
fields    gives Pydantic AI replies with one damaged field each

sweep, profiles, settings and fields need the clients, in the folder that --installed names: see docs/benchmarks.md.
"""

import argparse
from pathlib import Path

from benchmarks.clients.drivers import CLIENTS, EVERY_CLIENT
from benchmarks.clients.fields import try_fields
from benchmarks.clients.fitting import RECORDS_FILE, records_text
from benchmarks.clients.profiles import write_profile
from benchmarks.clients.refusals import report
from benchmarks.clients.scoring import AGREES, agreements, summary, tally
from benchmarks.clients.settings import try_settings
from benchmarks.clients.sweep import roomy_mock, sweep
from benchmarks.clients.table import Table, tables
from benchmarks.clients.trials import fill
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.names import FAILURE_RATE
from wirecheck.contracts.running import run_contract
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.hosting.server import running
from wirecheck.report.client_settings import TABLES


def fit(given):
    for table in map(Table.of, given.clients):
        fill(table, given.fault, again=given.again, untouched=given.untouched)
    RECORDS_FILE.write_text(records_text(tables()), "utf-8")


def score(given):
    chosen = [*map(Table.of, given.clients)]
    for table in chosen:
        print(f"{table.client}: {summary(tally([table]))}")
        for fault, found in agreements(table, left_out=given.left_out).items():
            if found != AGREES:
                cell = table.cells[fault]
                print(f"  {found}: {fault}", cell.how or cell.outcome, f"steps {cell.steps}", *cell.findings, sep=" | ")
    print(f"As fitted: {summary(tally(chosen))}")
    print(f"Each fault left out of the fit: {summary(tally(chosen, left_out=True))}")


def refusals(given):
    report(given.every)


def cost(given):
    for name in given.clients:
        with running(roomy_mock()) as url:
            target, contract = Target(url, "mock-1", "dummy"), load_contract(name)
            whole, steps = (run_contract(target, Options(skip=skip), contract).cost for skip in ((), (FAILURE_RATE,)))
        print(f"{name}: {steps.requests} requests and {steps.input_tokens:,} input tokens;", end=" ")
        print(f"with the failure rate {whole.requests} and {whole.input_tokens:,}")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument(
        "command", choices=("sweep", "profiles", "fit", "score", "refusals", "cost", "settings", "fields")
    )
    parser.add_argument("clients", nargs="*")
    parser.add_argument("--installed", type=lambda path: Path(path).resolve())
    parser.add_argument("--fault", action="append", default=[], help="run only this one, even if the table has it")
    parser.add_argument("--again", action="store_true", help="fit: run every fault again")
    parser.add_argument("--untouched", action="store_true", help="fit: also the faults that do not touch the client")
    parser.add_argument("--left-out", action="store_true", help="score: list the disagreements of faults left out")
    parser.add_argument("--every", type=int, default=1, help="refusals: try only one thing in so many")
    given = parser.parse_args()
    known = {"profiles": EVERY_CLIENT, "cost": EVERY_CLIENT, "settings": TABLES}.get(given.command, CLIENTS)
    given.clients = given.clients or [*known]
    if unknown := set(given.clients) - set(known):
        parser.error(f"{given.command} has no client named {min(unknown)}. There are: {', '.join(known)}")
    if run := {"fit": fit, "score": score, "refusals": refusals, "cost": cost}.get(given.command):
        return run(given)
    if not given.installed:
        parser.error("this needs --installed")
    if given.command == "fields":
        return try_fields(given.installed)
    if given.command == "settings":
        return try_settings(given.clients, given.installed, given.fault)
    for name in given.clients:
        sweep(name, given.installed, given.fault) if given.command == "sweep" else write_profile(name, given.installed)
    return None


main()
