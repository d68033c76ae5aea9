import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import wirecheck
from tests.support.contracts import KEY, mock, whole_run, written
from wirecheck.wire.runfile import dump_run

ENVIRONMENT = {"WIRECHECK_API_KEY": KEY, "PYTHONPATH": str(Path(wirecheck.__file__).parents[1])}
CONTRACT = """
rows:
  - probe: endpoint.chat
  - {probe: params.seed, fallback: cache by prompt}
  - {probe: params.n, on_failure: warn}
  - probe: params.logprobs
  - {probe: usage.reasoning_tokens, undecided: pass}
  - probe: errors.rate_limit
waivers:
  - {id: params.logprobs, reason: only for debugging}
  - {id: endpoint.chat, reason: from long ago}
"""


def outcome_of(case):
    return next((each.get("type", each.tag) for each in case if each.tag != "properties"), "passed")


def run_pytest(folder, *arguments):
    """In a process of its own, where only the entry point can have loaded the plugin."""
    command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", "-p", "no:hypothesispytest", *arguments]
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=120)
    cases = ElementTree.parse(folder / "out.xml").iter("testcase")
    return done, {case.get("name"): outcome_of(case) for case in cases}


@pytest.mark.slow
def test_a_test_for_each_row_on_one_run(tmp_path):
    written(tmp_path, CONTRACT, "app.wirecheck.yaml")
    seen = []
    with mock("seed-ignored", "n-ignored", "logprobs-ignored", seen=seen) as url:
        done, outcomes = run_pytest(tmp_path, f"--wirecheck-url={url}")
    assert outcomes == {
        "endpoint.chat": "passed",
        "params.seed": "failure",
        "params.n": "passed",
        "params.logprobs": "pytest.xfail",
        "usage.reasoning_tokens": "pytest.skip",
        "errors.rate_limit": "failure",
    }
    for words in ("cache by prompt", "curl ", "params.n is ignored", "no longer needed", "could not tell"):
        assert words in done.stdout
    # About 30 are for the fingerprint, which samples answers where logprobs are ignored.
    assert KEY not in done.stdout and len(seen) < 70


@pytest.mark.slow
def test_a_saved_run_a_named_contract_and_the_fixture(tmp_path):
    (tmp_path / "run.json").write_text(dump_run(whole_run()))
    written(
        tmp_path,
        """
        import httpx2

        def test_own(wirecheck_mock):
            assert httpx2.get(wirecheck_mock() + "/models").status_code == 200
            assert httpx2.get(wirecheck_mock("models-route-missing") + "/models").status_code == 404
        """,
        "test_own.py",
    )
    done, outcomes = run_pytest(tmp_path, "--wirecheck-contract=batch", "--wirecheck-run=run.json")
    assert done.returncode == 0, done.stdout
    assert (outcomes["test_own"], outcomes["usage.totals"]) == ("passed", "passed")
    assert "No contract was judged" not in done.stdout
    assert "No contract was judged" in run_pytest(tmp_path, "--wirecheck-run=run.json")[0].stdout


@pytest.mark.slow
def test_no_endpoint_skips_and_a_mistake_is_an_error(tmp_path):
    written(tmp_path, "rows: [probe: params.seed]", "good.wirecheck.yaml")
    written(tmp_path, "rows: [probe: params.sead]", "bad.yaml")
    done, outcomes = run_pytest(tmp_path, "--wirecheck-contract=bad.yaml", "--continue-on-collection-errors")
    assert done.returncode == 1 and outcomes["params.seed"] == "pytest.skip"
    assert "bad.yaml:1: " in done.stdout and "Did you mean params.seed?" in done.stdout


@pytest.mark.slow
def test_a_refused_key_fails_every_row(tmp_path):
    with mock(key="sk-another-key") as url:
        done, outcomes = run_pytest(tmp_path, "--wirecheck-contract=basic", f"--wirecheck-url={url}")
    assert set(outcomes.values()) == {"failure"} and "HTTP 401" in done.stdout


@pytest.mark.slow
def test_basic_without_chat_fails_on_what_the_server_has(tmp_path):
    with mock("responses-only", "resp-no-terminal-event") as url:
        done, outcomes = run_pytest(tmp_path, "--wirecheck-contract=basic", f"--wirecheck-url={url}")
    assert outcomes["stream.basic"] == "failure" and "responses." in done.stdout


def test_loading_it_imports_nothing_heavy():
    code = "import sys, wirecheck.pytest_plugin; print(*{'pydantic', 'httpx2', 'uvicorn', 'click'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
