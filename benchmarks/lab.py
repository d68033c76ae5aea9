"""A whole default run on the lab's servers: what it costs, and the journal that the tests replay.

    python -m benchmarks.lab llama ollama    records the journals in tests/lab/journals again
    python -m benchmarks.lab llama --resume  goes on with a run that was stopped, or else sends what the journal lacks
    python -m benchmarks.lab llama --rival   also runs llmprobe 0.6.12 with --no-bench, which needs npm
    python -m benchmarks.lab llama --small   measures --quick and two contracts instead, and records nothing

Start the servers with `lab/lab up`. Each run takes over half an hour of one core. Until it is whole, its journal is
NAME.jsonl in the lab's folder.
"""

import argparse
import json
import lzma
import os
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import wirecheck
from benchmarks.outside import counted
from benchmarks.rival import Testers
from tests.support.lab import TIMEOUT, Lab, contradicts, journal_of, truth, whole_run
from wirecheck.engine.journal import Journal
from wirecheck.report.terminal.progress import progress_display

PROCESSOR = b'{"processor"'
"""Begins a line of our own in an unfinished journal: the server's seconds so far, in all sittings."""


def processor_seconds(server):
    """Of the server and of the processes that it has started, which share its session."""
    session, ticks = (Lab.home / f"{server}.pid").read_text().strip(), 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[11:15])) if fields[3] == session else 0
    return ticks / os.sysconf("SC_CLK_TCK")


def unfinished(server):
    return Lab.home / f"{server}.jsonl"


def earlier_lines(server):
    """Gives those to go on from, and the processor's seconds for them, which a journal of the tests does not hold."""
    if not unfinished(server).exists():
        lines = lzma.decompress(journal_of(server).read_bytes()).splitlines(keepends=True)
        return [line for line in lines if not line.startswith(b'{"whole"')], None
    lines = [line for line in unfinished(server).read_bytes().splitlines(keepends=True) if line.endswith(b"\n")]
    marks = [json.loads(line)["processor"] for line in lines if line.startswith(PROCESSOR)]
    return lines, marks[-1] if marks else None


def record(server, *, resume):
    """Gives the server's processor time for the whole run, if that is known."""
    url, (lines, earlier) = Lab().url(server), earlier_lines(server) if resume else ([], 0)
    started, before, first_finding = time.monotonic(), processor_seconds(server), []
    if lines:
        unfinished(server).write_bytes(b"".join(lines))
    with unfinished(server).open("ab" if lines else "wb", buffering=0) as file, progress_display() as show:

        def seconds():
            return None if earlier is None else earlier + processor_seconds(server) - before

        def write(line):
            file.write(line + json.dumps({"processor": seconds()}).encode() + b"\n")

        def on_progress(progress):
            if not first_finding and any(notice.reason == "found" for notice in progress.notices):
                first_finding.append((round(time.monotonic() - started), progress.requests))
            show(progress)

        run = whole_run(url, Journal.read(lines, write), on_progress)
        spent = seconds()
    table = [(run.result(name).verdict, true) for name, true in truth(server).items()]
    print(f"{server}: {run.cost}")
    print(f"  the server's processor: {'not known' if spent is None else f'{spent:.0f} s'}")
    print(f"  the first finding, in seconds and requests: {first_finding}")
    wrong, undecided = sum(contradicts(*each) for each in table), sum(not verdict.decided for verdict, _ in table)
    print(f"  of {len(table)} verdicts in the truth table, {wrong} are wrong and {undecided} undecided", flush=True)
    if run.stopped:
        raise SystemExit(f"The run was stopped ({run.stopped}). The same command with --resume goes on with it.")
    lines = unfinished(server).read_bytes().splitlines(keepends=True)
    journal_of(server).write_bytes(lzma.compress(b"".join(line for line in lines if not line.startswith(PROCESSOR))))
    return spent


def small_runs(server):
    lab = Lab()
    for options in ({"quick": True}, {"contract": "basic"}, {"contract": "agent"}):
        before = processor_seconds(server)
        judged = wirecheck.check(lab.url(server), model=lab.model, api_key=lab.key, timeout=TIMEOUT, **options)
        spent = processor_seconds(server) - before
        print(f"{server}, {options}: {judged.run.cost}; the server's processor: {spent:.0f} s", flush=True)


def rival(server, testers, ours):
    lab, before = Lab(), processor_seconds(server)
    testers.saved.unlink(missing_ok=True)

    def command(front):
        return testers.theirs(front, lab.model, "--no-bench", "--timeout", TIMEOUT, key=lab.key)

    spent = counted(lab.url(server), command, key=lab.key)
    theirs = processor_seconds(server) - before
    print(f"llmprobe on {server}: {spent}; the server's processor: {theirs:.0f} s")
    if not testers.saved.exists():
        raise SystemExit("llmprobe wrote no report. The same command with --resume runs it again.")
    if ours is not None:
        print(f"wirecheck takes {ours / theirs:.2f} times llmprobe's processor time; the target is 2")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("servers", nargs="+", choices=["llama", "ollama"])
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--rival", action="store_true")
    parser.add_argument("--small", action="store_true")
    chosen = parser.parse_args(arguments)
    with TemporaryDirectory() as folder:
        testers = Testers(folder) if chosen.rival else None
        for server in chosen.servers:
            if chosen.small:
                small_runs(server)
                continue
            ours = record(server, resume=chosen.resume)
            if testers:
                rival(server, testers, ours)
            unfinished(server).unlink()


if __name__ == "__main__":
    main()
