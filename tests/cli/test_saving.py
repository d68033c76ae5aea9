"""What is left of a run when something goes wrong, and who can read it."""

import gzip
import json
import os
import pty
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import COMMAND, wirecheck
from tests.support.endpoints import endpoint
from tests.support.reports import built, saved
from wirecheck.cli.saving import save_run
from wirecheck.contracts.judging import judge
from wirecheck.report.judgement_json import judgement_json
from wirecheck.traffic.run_files import read_run_file
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.limits import MIB
from wirecheck.wire.runfile import RunFileError, dump_run, dump_runs, load_runs

PROMPT = "Refund order 4711"
SMALL = ("--only", "endpoint.chat", "--only", "stream.basic")
REPORTS = ("--html", "out/r.html", "--markdown", "out/r.md", "--junit", "out/r.xml")
CONTRACT = {
    "rows": [
        {"custom": "own", "request": {"messages": [{"role": "user", "content": PROMPT}]}, "expect": {"status": 418}}
    ]
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()
    Path("app.wirecheck.yaml").write_text(json.dumps(CONTRACT))


@pytest.fixture(scope="module")
def url():
    with endpoint(key=None) as served:
        yield served.url


def modes():
    return {path.stat().st_mode & 0o777 for path in Path("out").iterdir()}


def stopped(name):
    return json.loads(Path(name).read_text())["stopped"]


def test_every_file_is_for_its_owner_alone_also_where_one_was_there_before(url):
    own = ("--contract", "app.wirecheck.yaml")
    for command in (
        ("check", url, *own, "--json", "out/run.json", *REPORTS),
        ("check", url, *own, "--model", "mock-1", "--model", "other", "--json", "out/{name}.json", *REPORTS),
        ("report", "out/run.json", *own, *REPORTS, "--for-vendor", "out/vendor.md"),
        ("diff", "out/run.json", "out/run.json", "--json", "out/diff.json"),
        ("soak", url, "--requests", 2, "--extra-body", json.dumps({"user": PROMPT}), "--json", "out/s.json", *REPORTS),
    ):
        for path in Path("out").glob("r.*"):
            path.chmod(0o644 if "--html" in command else 0o600)
        assert wirecheck(*command).exit_code != 2
        assert modes() == {0o600}, command
    assert PROMPT in Path("out/run.json").read_text()


@pytest.mark.slow
def test_the_junit_file_of_pytest_is_for_its_owner_alone(url):
    Path("out/j.xml").touch(0o644)
    subprocess.run(
        [sys.executable, "-m", "pytest", "--wirecheck-url", url, "--junitxml", "out/j.xml"], capture_output=True
    )
    assert PROMPT in Path("out/j.xml").read_text()
    assert modes() == {0o600}


@pytest.mark.slow
def test_a_terminal_that_closes_costs_no_file_and_replaces_no_whole_run():
    before = saved(built(), Path("run.json")).read_bytes()
    ours, theirs = pty.openpty()
    with endpoint(key=None, latency=0.02) as served:
        process = subprocess.Popen(
            [*COMMAND, "check", served.url, "--json", "run.json", "--junit", "j.xml"],
            stdout=theirs,
            stderr=theirs,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
        )
        assert served.busy.wait(60)
        os.close(theirs)
        os.close(ours)
        process.send_signal(signal.SIGHUP)
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 3
    assert Path("run.json").read_bytes() == before
    assert stopped("run.partial.json") == "interrupted"
    assert "<testcase" in Path("j.xml").read_text()


@pytest.mark.slow
def test_under_nohup_a_hangup_changes_nothing():
    def hang_up(_):
        process.send_signal(signal.SIGHUP)

    with endpoint(key=None, front=hang_up) as served:
        process = subprocess.Popen(
            [*COMMAND, "check", served.url, *SMALL],
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN),
        )
        assert process.wait(60) == 0


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
def test_a_full_standard_output_costs_no_file(url):
    with Path("/dev/full").open("w") as full:
        command = [*COMMAND, "check", url, *SMALL, "--json", "out/run.json", *REPORTS]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and "cannot write to standard output" in done.stderr
    assert len(list(Path("out").iterdir())) == 4


@pytest.mark.slow
def test_a_file_that_does_not_fit_costs_no_other_and_is_not_offered():
    with endpoint("stream-ends-early", key=None) as served:
        done = subprocess.run(
            [*COMMAND, "check", served.url, "--quick", "--json", "out/run.json", "--junit", "out/j.xml"],
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        )
    assert done.returncode == 2 and "cannot write out/run.json" in done.stderr
    assert [path.name for path in Path("out").iterdir()] == ["j.xml"]
    assert "wirecheck explain" in done.stdout and "out/run.json" not in done.stdout


@pytest.mark.parametrize("more", [(), ("--baseline", "run.json")])
def test_each_part_is_kept_beside_the_whole_run_and_named(url, more):
    wirecheck("check", url, *SMALL, "--json", "run.json")
    for name in ("run.partial.json", "run.partial-2.json"):
        assert name in wirecheck("check", url, *SMALL, "--budget", 1, "--json", "run.json", *more).stderr
        assert (stopped("run.json"), stopped(name)) == (None, "budget")


def test_a_part_replaces_a_part_and_a_whole_run_replaces_either(url):
    for more in (("--budget", 1), ("--budget", 1), (), ()):
        wirecheck("check", url, *SMALL, *more, "--json", "out/run.json")
        assert [path.name for path in Path("out").iterdir()] == ["run.json"]
    assert stopped("out/run.json") is None


def test_the_file_of_several_targets_is_replaced_unless_that_loses_a_whole_run(url):
    several = ("check", url, *SMALL, "--model", "mock-1", "--model", "unknown", "--json", "runs.json")
    wirecheck(*several)
    assert "partial" not in wirecheck(*several).stderr
    assert "runs.partial.json" in wirecheck(*several, "--budget", 1).stderr


@pytest.mark.parametrize("command", ["report BIG", "diff BIG BIG", "explain params.seed BIG"])
def test_a_huge_file_is_refused_unread(command):
    os.truncate(saved(built(), Path("BIG")), 2048 * MIB)
    done = wirecheck(*command.split())
    assert done.exit_code == 2 and "larger than 1,024 MiB" in done.stderr


@pytest.mark.parametrize("text", [dump_run(built()), dump_runs({"a": built()})], ids=["one", "several"])
def test_only_a_file_as_wirecheck_wrote_it_may_pass_the_limit(text):
    (path := Path("run.json")).write_text(text)
    assert len(read_run_file(path, load_runs, most_bytes=100)) == 1
    path.write_text(json.dumps(json.loads(text), indent=1))
    with pytest.raises(RunFileError, match="limit for a run file"):
        read_run_file(path, load_runs, most_bytes=100)


def test_a_name_that_ends_in_gz_is_written_and_read_compressed():
    run = built(exchanges=(Exchange(Request("POST", "http://x/v1"), Response(200, body=b"\xff" * 200)),))
    save_run(run, judge(run), path := Path("run.json.gz"))
    assert gzip.decompress(path.read_bytes()).decode() == dump_run(run, judgement_json(judge(run), run))
    assert read_run_file(path, load_runs)[""].exchanges == run.exchanges
    with pytest.raises(RunFileError, match="unpack it first"):
        read_run_file(path, load_runs, most_bytes=100)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(RunFileError, match="damaged gzip"):
        read_run_file(path, load_runs)


def test_an_endless_device_is_refused():
    with pytest.raises(RunFileError, match="larger than 2 MiB"):
        read_run_file(Path("/dev/zero"), load_runs, most_bytes=2 * MIB)


def test_a_file_that_the_memory_cannot_hold_gives_no_traceback():
    os.truncate(saved(built(), Path("big.json")), 1000 * MIB)
    done = subprocess.run(
        [*COMMAND, "report", "big.json"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (900 * MIB, 900 * MIB)),
    )
    assert (done.returncode, done.stderr) == (
        2,
        "Error: big.json: too large for the memory that this process may use\n",
    )
