"""`--resume` and `--failed`, and the journals in the state folder."""

import json
import os
import signal
import subprocess
import time
from itertools import count

import pytest

from tests.support.commands import COMMAND, wirecheck
from tests.support.endpoints import KEY, endpoint
from wirecheck.cli.journals import MOST_DAYS, MOST_JOURNALS

SOME = ("--only", "messages", "--only", "params.logprobs", "--mode", "chat")
FEW = ("--only", "params.logprobs", "--only", "params.stop", "--mode", "chat")


@pytest.fixture(autouse=True)
def journals(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    return lambda: sorted((tmp_path / "state/wirecheck/journals").glob("*"))


def check(served, *arguments):
    return wirecheck("check", served.url, "--model", "mock-1", *arguments, WIRECHECK_API_KEY=KEY)


def decided(path):
    with open(path) as file:  # noqa: PTH123
        results = json.load(file)["results"]
    return {each["id"]: each["verdict"] for each in results if each["verdict"] != "skipped"}


@pytest.mark.slow
def test_a_killed_run_is_resumed(journals):
    with endpoint("logprobs-ignored", latency=0.01) as served:
        command = [*COMMAND, "check", served.url, "--model", "mock-1", *SOME]
        with subprocess.Popen(command, env=os.environ | {"WIRECHECK_API_KEY": KEY}) as process:
            assert served.busy.wait(60)
            process.send_signal(signal.SIGKILL)
        (journal,) = journals()
        assert (journal.stat().st_mode & 0o777, journal.parent.stat().st_mode & 0o777) == (0o600, 0o700)
        assert KEY not in journal.read_text()
        resumed, both = check(served, *SOME, "--resume", "--json", "resumed.json"), len(served.seen)
        whole = check(served, *SOME, "--json", "whole.json")
    assert (resumed.exit_code, decided("resumed.json")) == (whole.exit_code, decided("whole.json"))
    assert both < len(served.seen) - both + 20
    assert journals() == []


def test_a_run_that_its_budget_stops_says_how_to_go_on(journals):
    with endpoint() as served:
        stopped = check(served, *FEW, "--budget", 150)
        assert (stopped.exit_code, "with --resume" in stopped.stderr, len(journals())) == (3, True, 1)
        for other in (FEW[2:], (*FEW, "--extra-body", '{"user": "a"}'), (*FEW, "--header", "x-team: a")):
            sent, refused = len(served.seen), check(served, *other, "--resume")
            assert (refused.exit_code, "no unfinished run" in refused.stderr, len(served.seen)) == (2, True, sent)
        resumed = check(served, *FEW, "--resume")
        assert (resumed.exit_code, "was resumed" in resumed.stdout) == (0, True)
        assert check(served, *FEW, "--resume").exit_code == 2


def test_a_run_that_never_began_hides_no_earlier_one():
    with endpoint() as served:
        check(served, *FEW, "--budget", 150)
        assert (
            wirecheck("check", served.url, "--model", "mock-1", *FEW, WIRECHECK_API_KEY="sk-wrong-key").exit_code == 3
        )
        assert check(served, *FEW, "--resume", "--json", "run.json").exit_code == 0
    with open("run.json") as file:  # noqa: PTH123
        assert {each["purpose"]["sitting"] for each in json.load(file)["exchanges"]} == {0, 1}


def test_a_bug_in_one_report_costs_no_other_output_and_no_reply(tmp_path, monkeypatch, journals):
    outputs = ("--json", "run.json", "--markdown", "run.md", "--junit", "run.xml", "--html", "run.html")
    with endpoint() as served:
        with monkeypatch.context() as patch:
            patch.setattr("wirecheck.report.junit.junit_xml", lambda *_: 1 / 0)
            done, sent = check(served, *FEW, *outputs), len(served.seen)
        assert (done.exit_code, "ZeroDivisionError" in done.stderr) == (2, True)
        assert sorted(path.name for path in tmp_path.glob("run.*")) == ["run.html", "run.json", "run.md"]
        assert check(served, *FEW, *outputs, "--resume").exit_code == 0
    assert (len(served.seen), (tmp_path / "run.xml").exists(), journals()) == (sent, True, [])


def test_a_state_folder_that_cannot_be_written_stops_nothing(tmp_path):
    (tmp_path / "state").write_text("not a folder")
    with endpoint() as served:
        done = check(served, *FEW)
    assert (done.exit_code, done.stderr.count("cannot write the journal")) == (0, 1)


def test_journals_are_bounded_in_number_and_age(journals):
    with endpoint() as served:
        check(served, *FEW, "--budget", 150)
        (stale,) = journals()
        os.utime(stale, (0, time.time() - (MOST_DAYS + 1) * 86_400))
        assert check(served, *FEW, "--resume").exit_code == 2
        for number in range(2 * MOST_JOURNALS):
            stale.with_name(f"other-{number}.jsonl").touch()
        check(served, *FEW, "--budget", 150)
    assert len(journals()) == MOST_JOURNALS and not stale.exists()


def test_findings_are_shown_before_the_report():
    with endpoint("logprobs-ignored") as served:
        assert "Found: params.logprobs@chat is ignored" in check(served, *FEW).stderr


@pytest.mark.parametrize("more", [FEW, ("--contract", "own.yaml")])
def test_failed_runs_and_judges_only_what_failed(tmp_path, more):
    (tmp_path / "own.yaml").write_text("modes: [chat]\nrows: [{probe: params.logprobs}, {probe: params.stop}]")
    with endpoint("stop-ignored") as served:
        assert check(served, *more, "--json", "run.json").exit_code == 1
        assert check(served, "--failed", "run.json", "--json", "again.json").exit_code == 1
        assert check(served, "--failed", "run.json", "--json", "run.json").exit_code == 2
    assert {name.split("@")[0] for name in decided("again.json")} >= {"params.stop"}
    assert not any("logprobs" in name for name in decided("again.json"))
    with endpoint("logprobs-ignored") as mended:
        assert check(mended, "--failed", "run.json", "--json", "mended.json").exit_code == 0
        nothing = check(mended, "--failed", "mended.json")
    assert (nothing.exit_code, "nothing failed" in nothing.stderr) == (3, True)


def test_failed_takes_what_a_stopped_run_left_undecided():
    with endpoint() as served:
        check(served, *FEW, "--budget", 150, "--json", "part.json")
        check(served, *FEW, "--json", "whole.json")
        assert check(served, "--failed", "part.json", "--json", "rest.json").exit_code == 0
    assert decided("part.json") | decided("rest.json") == decided("whole.json")


@pytest.mark.slow
def test_failed_takes_the_rows_that_a_stop_left_unchecked():
    with endpoint("history-dropped") as served:
        assert check(served, "--contract", "basic", "--budget", 150, "--json", "part.json").exit_code == 3
        assert check(served, "--failed", "part.json").exit_code == 1


def test_failed_tries_a_fault_as_often_as_its_rate_needs():
    turns = count()

    def loses_logprobs_sometimes(seen):
        if "logprobs" in seen.fields and next(turns) % 7 == 6:
            seen.body = json.dumps(seen.fields | {"logprobs": False}).encode()

    with endpoint(front=loses_logprobs_sometimes) as served:
        assert check(served, "--only", "params.logprobs@chat", "--repeat", 14, "--json", "run.json").exit_code == 1
        assert check(served, "--failed", "run.json").exit_code == 1


@pytest.mark.parametrize("added", [("--extra-body", '{"user": "app"}'), ("--header", "x-route: a")])
def test_failed_needs_what_the_run_added_to_its_requests(added):
    with endpoint("stop-ignored") as served:
        check(served, *FEW, *added, "--json", "run.json")
        assert [check(served, "--failed", "run.json", *more).exit_code for more in ((), added)] == [2, 1]


def test_failed_replaces_no_whole_run():
    with endpoint("done-missing") as served:
        for name in ("run.json", "whole.json"):
            check(served, "--quick", "--json", name)
        refused = check(served, "--failed", "run.json", "--json", "whole.json")
    assert (refused.exit_code, "would overwrite the whole run" in refused.stderr) == (2, True)


def test_resume_tells_apart_header_values_that_are_masked():
    with endpoint() as served:
        check(served, *FEW, "--header", "x-route: pool-a-2027", "--budget", 150)
        assert check(served, *FEW, "--header", "x-route: pool-b-2027", "--resume").exit_code == 2


@pytest.mark.slow
def test_a_budget_too_small_to_go_on_is_named_and_loses_nothing():
    with endpoint() as served:
        check(served, *FEW, "--budget", 150)
        stuck = check(served, *FEW, "--resume", "--budget", 20)
        assert (stuck.exit_code, "too small to continue" in stuck.stderr) == (3, True)
        assert "continues from here" not in stuck.stderr
        assert check(served, *FEW, "--resume").exit_code == 0
