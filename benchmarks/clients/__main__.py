"""python -m benchmarks.clients COMMAND [CLIENT]...

sweep     runs the real clients against the faults that the table lacks
profiles  writes their built-in contracts, from what they send
fit       notes in the table what the rules find under each fault, and writes which of them break which client
score     compares the contracts with the table, and lists where they disagree

The first two need the clients, in the folder that --installed names: see docs/benchmarks.md.
"""

import argparse
from collections import Counter
from pathlib import Path

from benchmarks.clients.drivers import CLIENTS
from benchmarks.clients.fitting import RECORDS_FILE, records_text
from benchmarks.clients.profiles import write_profile
from benchmarks.clients.scoring import agreement, run_of, summary, tally, trial_of
from benchmarks.clients.sweep import sweep
from benchmarks.clients.table import DISAGREEMENTS, UNTOUCHED, Table, tables
from wirecheck.contracts.loading import load_contract
from wirecheck.mock.faults import FAULTS


def trials_of(table, given):
    contract = load_contract(table.client)
    faults = [f for f, cell in table.cells.items() if f in FAULTS and (given.untouched or cell.outcome != UNTOUCHED)]
    return {fault: trial_of(contract, run_of(contract, fault)) for fault in faults if fault in (given.fault or faults)}


def fit(given):
    for table in map(Table.of, given.clients):
        for fault, trial in trials_of(table, given).items():
            table.cells[fault].findings = trial.findings if table.cells[fault].outcome != UNTOUCHED else ()
        table.save()
    RECORDS_FILE.write_text(records_text(tables()), "utf-8")


def score(given):
    fitted, left_out = Counter(), Counter()
    known = (line.split("\t") for line in DISAGREEMENTS.read_text("utf-8").splitlines())
    lines = {(client, fault): found for client, fault, found in known}
    for table in map(Table.of, given.clients):
        trials = trials_of(table, given)
        lines = {key: found for key, found in lines.items() if key[0] != table.client or key[1] not in trials}
        for fault, trial in trials.items():
            if (found := agreement(table.cells[fault].outcome, trial.status)) != "agrees":
                lines[table.client, fault] = found
                print(f"  {found}: {fault}", table.cells[fault].how, *trial.rows[:1], *trial.findings, sep=" | ")
        ours, unseen = tally(table, trials)
        fitted, left_out = fitted + ours, left_out + unseen
        print(f"{table.client}: {summary(ours)}", flush=True)
    DISAGREEMENTS.write_text("".join(f"{c}\t{f}\t{found}\n" for (c, f), found in sorted(lines.items())), "utf-8")
    print(f"As fitted: {summary(fitted)}\nEach fault left out of the fit: {summary(left_out)}")


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("command", choices=("sweep", "profiles", "fit", "score"))
    parser.add_argument("clients", nargs="*", default=[*CLIENTS])
    parser.add_argument("--installed", type=lambda path: Path(path).resolve())
    parser.add_argument("--fault", action="append", default=[], help="only these; for sweep, these again too")
    parser.add_argument("--untouched", action="store_true", help="score also the faults that cannot touch a client")
    given = parser.parse_args()
    if unknown := set(given.clients) - set(CLIENTS):
        parser.error(f"no client is named {min(unknown)}. There are: {', '.join(CLIENTS)}")
    if given.command in ("fit", "score"):
        return {"fit": fit, "score": score}[given.command](given)
    if not given.installed:
        parser.error("this needs --installed")
    for name in given.clients:
        sweep(name, given.installed, given.fault) if given.command == "sweep" else write_profile(name, given.installed)
    return None


main()
