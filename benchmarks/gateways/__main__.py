"""python -m benchmarks.gateways [PART]... [--route NAME]... [--keep FOLDER]

oracle    holds a default `check` through each gateway against what reached the upstream
reports   counts the terminal lines and the entries of `gateway`
repeats   runs `gateway` again on the same release, with the run before as its baseline
history   confirms ten fixed bugs with raw HTTP, and runs `gateway` on the release before and after

Without a part it runs all, which takes about an hour of one core. lab/gateway installs what is missing.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.gateways.command import run_gateway
from benchmarks.gateways.history import BUGS, observe
from benchmarks.gateways.oracle import audit
from benchmarks.gateways.recording import record
from benchmarks.gateways.routes import ROUTES, Route, started


def oracle(gateway, route, folder, given):
    sides = record(gateway, route)
    sides.save(folder / route.name)
    found = audit(sides)
    print(f"{route.name}: {found.passes} honoured, {found.accusations} accusations, {len(found.doubts)} doubts")
    for doubt in found.contradicted:
        print(f"  contradicted: {doubt.id} is {doubt.verdict}; {doubt.why}")


def reports(gateway, route, folder, given):
    report = run_gateway(gateway, route, folder / f"{route.name}.json")
    (folder / f"{route.name}.txt").write_text(report.terminal, "utf-8")
    print(f"{route.name}: {len(report.terminal.splitlines())} lines, {len(report.saved['faults'])} entries")


def repeats(gateway, route, folder, given):
    before, failed = folder / f"{route.name}.0.json", 0
    run_gateway(gateway, route, before)
    for number in range(1, given.times + 1):
        after = folder / f"{route.name}.{number}.json"
        report = run_gateway(gateway, route, after, "--baseline", before)
        after.with_suffix(".txt").write_text(report.terminal, "utf-8")
        before, failed = after, failed + (report.status != 0)
    print(f"{route.name}: {failed} of {given.times} runs fail against the run before")


def history(folder):
    shows, named = {}, {}
    for release in dict.fromkeys(release for bug in BUGS for release in bug.releases):
        with started(release) as gateway:
            own = {number: bug for number, bug in enumerate(BUGS) if release in bug.releases}
            shows |= {(number, release): bool(bug.shows(observe(bug, gateway))) for number, bug in own.items()}
            for route in dict.fromkeys(Route(release, bug.model, bug.modes) for bug in own.values()):
                saved = run_gateway(gateway, route, folder / f"history-{route.name}.json").saved
                named |= {(n, release): bug.cases_in(saved) for n, bug in own.items() if bug.model == route.model}
    score = 0
    for number, bug in enumerate(BUGS):
        before, after = ((number, release) for release in bug.releases)
        is_named = bool(named[before]) and not named[after]
        score += is_named
        confirmed = "confirmed" if shows[before] and not shows[after] else "NOT CONFIRMED"
        print(f"{bug.source}, {bug.name}: {confirmed}; named in {len(named[before])} cases, then {len(named[after])}")
    print(f"{score} of {len(BUGS)} are named on the release before, and not on the one after")


ON_EACH_ROUTE = {part.__name__: part for part in (oracle, reports, repeats)}
PARTS = (*ON_EACH_ROUTE, "history")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--route", action="append", choices=ROUTES)
    parser.add_argument("--mode", action="append", help="only in this mode")
    parser.add_argument("--times", type=int, default=10, help="for repeats")
    parser.add_argument("--keep", type=Path, help="a new folder for the runs and reports")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    parts = given.parts or PARTS
    with TemporaryDirectory() as temporary:
        folder = given.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        if chosen := [ON_EACH_ROUTE[name] for name in parts if name in ON_EACH_ROUTE]:
            for route in map(ROUTES.get, given.route or ROUTES):
                with started(route.gateway) as gateway:
                    for part in chosen:
                        part(gateway, replace(route, modes=tuple(given.mode or route.modes)), folder, given)
        if "history" in parts:
            history(folder)


main()
