"""Holds `--baseline` to runs that an earlier release saved, on the clean mock and on each of its faults.

    python -m benchmarks.baselines CHECKOUT FOLDER [GLOB...]

The same server must show no regression. A server that gained the fault must show one wherever the earlier release
did. Runs are kept in FOLDER: delete its `new` to check again after a change to the probes.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

import click

from wirecheck.contracts.judging import RowState, judge
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.running import run_contract
from wirecheck.diff.runs import diff_runs
from wirecheck.engine.diagnosis import CannotCheck
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.mock.faults import FAULTS
from wirecheck.wire.runfile import dump_run, load_run

KEY, MODEL, CLEAN = "sk-benchmark-key", "mock-1", "clean"
SLOW = ("*stall", "endless-*", "keepalive-drip", "stream-stays-open", "gzip-bomb", "rate-limited")
_COMMAND_LOOP = """
import json, sys
from click.testing import CliRunner
from wirecheck.cli.main import main
for line in sys.stdin:
    print(CliRunner().invoke(main, json.loads(line)).exit_code, flush=True)
"""


@contextmanager
def release(checkout):
    """Gives a function that runs a command of that release, and returns its exit status."""
    variables = os.environ | {"PYTHONPATH": str(checkout / "src"), "WIRECHECK_API_KEY": KEY}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", _COMMAND_LOOP], env=variables, text=True, **pipes) as process:

        def command(*arguments):
            print(json.dumps([*map(str, arguments)]), file=process.stdin, flush=True)
            return int(process.stdout.readline())

        yield command


def mock(fault):
    return running(create_app([] if fault == CLEAN else [fault], api_key=KEY, seed=1))


def earlier_run(earlier, folder, fault):
    """The run, if it could make one, and its exit statuses: by itself, and against the clean baseline."""
    saved, statuses = folder / "old" / f"{fault}.json", folder / "old" / f"{fault}.exits"
    if not statuses.exists():
        with mock(fault) as url:
            alone = earlier("check", url, "--model", MODEL, "--json", saved)
        statuses.write_text(json.dumps([alone, earlier("diff", saved.with_stem(CLEAN), saved)]))
    return load_run(saved.read_bytes()) if saved.exists() else None, *json.loads(statuses.read_text())


def present_run(folder, fault):
    saved = folder / "new" / f"{fault}.json"
    if not saved.exists():
        with mock(fault) as url:
            saved.write_text(dump_run(run_contract(Target(url, MODEL, KEY), Options(), None)))
    return load_run(saved.read_bytes())


def problems_of(earlier, folder, fault, clean):
    old, status, status_against_clean = earlier_run(earlier, folder, fault)
    if old is None:
        return
    try:
        new = present_run(folder, fault)
    except CannotCheck as error:
        yield "no run", [str(error)]
        return
    diff, judgement = diff_runs(old, new), judge(new, load_contract())
    if diff.exit_status and not (old.stopped and new.stopped):
        causes = [f"{each.id}: {each.before} -> {each.after}: {each.summary}" for each in diff.regressions]
        yield f"exit {diff.exit_status} on the same server", causes or [diff.caveat]
    if judgement.exit_status and not status:
        rows = judgement.rows_in(RowState.FAILED, RowState.UNDECIDED)
        yield "basic held and does not now", [f"{row.id}: {row.outcome}: {row.summary}" for row in rows]
    if status_against_clean == 1 and (missed := diff_runs(clean, new)).exit_status != 1:
        yield (
            "regression missed",
            [f"{each.id}: {each.before} -> {each.after}: {each.effect}" for each in missed.changes],
        )


@click.command(help=__doc__)
@click.argument("checkout", type=click.Path(exists=True, path_type=Path))
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("globs", nargs=-1)
def main(checkout, folder, globs):
    for side in ("old", "new"):
        (folder / side).mkdir(parents=True, exist_ok=True)
    tally = Counter()
    with release(checkout) as earlier:
        known = [name for name in FAULTS if not any(fnmatchcase(name, glob) for glob in SLOW)]
        chosen = dict.fromkeys(name for glob in globs or ["*"] for name in (CLEAN, *known) if fnmatchcase(name, glob))
        clean, *_ = earlier_run(earlier, folder, CLEAN)
        for fault in chosen:
            for problem, causes in problems_of(earlier, folder, fault, clean):
                tally[problem] += 1
                print(f"{fault}: {problem}", *causes, sep="\n    ", flush=True)
    print(f"{len(chosen)} servers", *(f"{problem}: {count}" for problem, count in tally.items()), sep="\n")
    raise SystemExit(bool(tally))


if __name__ == "__main__":
    main()
