"""wirecheck beside llmprobe 0.6.12: start-up, time on the mock, and faults reported. Needs npm."""

import argparse
import json
import os
import subprocess
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.outside import KEY, WIRECHECK, mock, timed
from tests.faults.reported import REPORTED
from wirecheck.wire.runfile import load_run


class Testers:
    def __init__(self, folder):
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, "llmprobe@0.6.12"], check=True)
        self.llmprobe = Path(folder, "node_modules/.bin/llmprobe")
        self.saved = Path(folder, "run.json")

    def ours(self, url, model="mock-1", *more):
        return [WIRECHECK, "check", url, "--model", model, "--json", self.saved, *more]

    def theirs(self, url, model="mock-1", *more, key=KEY):
        bare = ["env", "-i", f"PATH={os.environ['PATH']}", f"HOME={self.saved.parent}", "DO_NOT_TRACK=1"]
        return [*bare, self.llmprobe, url, "-m", model, "-k", key, "--no-save", "--save", self.saved, *more]

    def our_complaints(self, url):
        self.saved.unlink(missing_ok=True)
        timed(self.ours(url))
        run = load_run(self.saved.read_bytes())
        findings = {finding.id for finding in run.findings if finding.severity != "note"}
        return findings | {result.id for result in run.results if result.differs}

    def their_complaints(self, url):
        """Generously: any failed assertion, warning or unsupported feature counts, in any layer."""
        self.saved.unlink(missing_ok=True)
        timed(self.theirs(url, "mock-1", "--no-bench"))
        if not self.saved.exists():
            return {"no report"}
        report = json.loads(self.saved.read_bytes())
        checks = report["conformance"]
        return {
            *((result["id"], failure["id"]) for result in checks["results"] for failure in result["failures"]),
            *(result["id"] for result in checks["results"] if result["outcome"] in ("fail", "unsupported")),
            *(remark["id"] for remark in (*checks["warnings"], *checks["nits"])),
            *(entry["id"] for entry in report["coverage"]["entries"] if not entry["supported"]),
        }


def speed(testers):
    ours, theirs = (median(timed([program, "--help"]) for _ in range(15)) for program in (WIRECHECK, testers.llmprobe))
    print(f"--help: {ours * 1000:.0f} ms against {theirs * 1000:.0f} ms, a ratio of {ours / theirs:.2f}")
    with mock() as url:
        for name, command in {
            "wirecheck": testers.ours(url),
            "llmprobe": testers.theirs(url),
            "llmprobe --no-bench": testers.theirs(url, "mock-1", "--no-bench"),
        }.items():
            print(f"on the mock, {name}: {median(timed(command) for _ in range(3)):.2f} s")


def faults(testers):
    for name, complaints in (("wirecheck", testers.our_complaints), ("llmprobe", testers.their_complaints)):
        with mock() as url:
            clean = set().union(*(complaints(url) for _ in range(3)))
        missed = []
        for fault in REPORTED:
            with mock("--fault", fault) as url:
                missed += [] if complaints(url) - clean else [fault]
        print(f"{name} reports {len(REPORTED) - len(missed)} of {len(REPORTED)} faults by default; not: {missed}")


def main():
    parts = {part.__name__: part for part in (speed, faults)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    chosen = parser.parse_args().only
    with TemporaryDirectory() as folder:
        testers = Testers(folder)
        for part in [parts[chosen]] if chosen else parts.values():
            part(testers)


if __name__ == "__main__":
    main()
