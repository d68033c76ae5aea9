"""`baselines/` holds runs that the first release saved on the mock, each named after the fault that was on.

`embeddings.json.gz` is from the second release, and is read in test_spaces.py.
"""

import gzip
import json
from pathlib import Path

import pytest

from tests.support.contracts import mock, wirecheck, written
from wirecheck.wire.runfile import load_run

NEWLY_FOUND = {
    "stop-ignored-in-stream": {"params.stop.string@chat-stream", "params.stop.several@chat-stream"},
    "logprobs-ignored-in-stream": {"params.top_logprobs@chat-stream"},
    "response-format-ignored-in-stream": {"structured.non_strict@chat-stream"},
    "resp-instructions-ignored-in-stream": set(),
    "resp-format-ignored": {"structured.json_object", "structured.non_strict"},
}


def baseline(folder, name):
    path = folder / f"{name}.json"
    path.write_bytes(gzip.decompress(Path(__file__).with_name("baselines").joinpath(f"{name}.json.gz").read_bytes()))
    return path


def selection_of(path):
    return [word for glob in load_run(path.read_bytes()).only for word in ("--only", glob)]


def changes(folder, *runs):
    wirecheck("diff", *runs, "--json", folder / "diff.json")
    return json.loads((folder / "diff.json").read_text())["changes"]


def test_the_clean_server_shows_no_change(tmp_path):
    earlier = baseline(tmp_path, "clean")
    with mock() as url:
        result = wirecheck("check", url, *selection_of(earlier), "--baseline", earlier, "--json", tmp_path / "now.json")
    assert result.exit_code == 0 and changes(tmp_path, earlier, tmp_path / "now.json") == []


@pytest.mark.slow
@pytest.mark.parametrize("fault", NEWLY_FOUND)
def test_a_fault_is_a_regression_only_from_the_clean_server(tmp_path, fault):
    earlier, now = baseline(tmp_path, fault), tmp_path / "now.json"
    with mock(fault) as url:
        assert wirecheck("check", url, *selection_of(earlier), "--baseline", earlier, "--json", now).exit_code == 0
    found = changes(tmp_path, earlier, now)
    assert {change["effect"] for change in found} <= {"newly_found"}
    assert {change["id"] for change in found if change["kind"] == "verdict"} == NEWLY_FOUND[fault]
    assert wirecheck("diff", baseline(tmp_path, "clean"), now).exit_code == 1


def test_a_request_that_the_baseline_had_answered_without_a_probe_for_it(tmp_path):
    with mock("max-tokens-one-500") as url:
        result = wirecheck("check", url, "--only", "params.limit_of_one", "--baseline", baseline(tmp_path, "clean"))
    assert result.exit_code == 1 and "params.limit_of_one@chat  accepted -> broken" in result.stdout


@pytest.mark.parametrize(
    ("name", "row", "status"),
    [
        ("logprobs-ignored-in-stream", "params.top_logprobs@chat-stream", 0),
        ("logprobs-ignored-in-stream", "params.logprobs.streamed", 1),
        ("clean", "params.logprobs.streamed", 1),
    ],
)
def test_a_contract_fails_the_check_unless_what_fails_is_newly_found(tmp_path, name, row, status):
    earlier, contract = (
        baseline(tmp_path, name),
        written(tmp_path, f"rows: [probe: params.logprobs@chat, probe: {row}]"),
    )
    text = earlier.read_text()
    with mock("logprobs-ignored-in-stream") as url:
        result = wirecheck("check", url, "--contract", contract, "--baseline", earlier, "--json", earlier)
    assert (result.exit_code, "which is newly found" in result.stdout) == (status, not status), result.stdout
    assert earlier.read_text() == text


@pytest.mark.parametrize(("name", "is_regression"), [("response-format-ignored-in-stream", False), ("clean", True)])
def test_a_row_fails_in_the_mode_that_the_baseline_had_under_an_old_id(tmp_path, name, is_regression):
    contract = written(tmp_path, "rows: [probe: structured.json_schema, probe: stream.done]")
    with mock("response-format-ignored-in-stream") as url:
        assert wirecheck("check", url, "--contract", contract, "--json", tmp_path / "now.json").exit_code == 1
    compared = wirecheck("diff", baseline(tmp_path, name), tmp_path / "now.json", "--contract", contract)
    assert (compared.exit_code == 1) == is_regression and "structured.json_schema" in compared.stdout
