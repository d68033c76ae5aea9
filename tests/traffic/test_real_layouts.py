"""Files that are laid out as real public ones are."""

import gzip
import json

import pytest
from ruamel.yaml import YAML

from tests.support.commands import wirecheck
from tests.support.recorded import SHARED, needs_recordings

pytestmark = needs_recordings

FORMATS = SHARED / "formats"


def linted(path, tmp_path):
    result = wirecheck("lint", path, "--json", tmp_path / "run.json")
    run = json.loads((tmp_path / "run.json").read_text())
    return result.exit_code, run["lint"]["examined"], sorted(finding["id"] for finding in run["findings"])


def two_lists():
    return gzip.decompress((FORMATS / "two-lists.yaml.gz").read_bytes())


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("body-raw.jsonl", (1, 2, ["anthropic.end_missing"])),
        ("programmatic-tool-call.jsonl", (0, 2, [])),
        ("two-lists.yaml.gz", (1, 1, ["params.choice_count"])),
        ("nock.json", (1, 1, ["params.choice_count"])),
    ],
)
def test_lint_reads_it(name, right, tmp_path):
    assert linted(FORMATS / name, tmp_path) == right


def test_a_direct_call_without_tokens_is_still_a_fault(tmp_path):
    text = (FORMATS / "programmatic-tool-call.jsonl").read_text().splitlines()[1]
    (tmp_path / "log.jsonl").write_text(text.replace("code_execution_20260120", "direct"))
    assert "usage.zero" in linted(tmp_path / "log.jsonl", tmp_path)[2]


def test_the_reply_shows_the_api_where_the_url_is_a_placeholder(tmp_path):
    text = two_lists().replace(b"https://llm.example.com/v1/chat/completions", b"'**REDACTED**'")
    (tmp_path / "cassette.yaml").write_bytes(text)
    assert linted(tmp_path / "cassette.yaml", tmp_path) == (1, 1, ["params.choice_count"])


def test_a_request_without_its_response_is_damage(tmp_path):
    (tmp_path / "cassette.yaml").write_bytes(two_lists().partition(b"responses:")[0])
    result = wirecheck("lint", tmp_path / "cassette.yaml")
    assert result.exit_code == 2
    assert "no `response`" in " ".join(result.output.split())


@pytest.mark.parametrize("kind", ["json", "binary", "pieces"])
def test_nock_has_several_ways_to_write_a_reply(kind, tmp_path):
    [entry] = json.loads((FORMATS / "nock.json").read_text())
    packed = entry["response"][0]
    plain = gzip.decompress(bytes.fromhex(packed))
    entry |= {
        "json": {"response": json.loads(plain), "rawHeaders": ["Content-Type", "application/json"]},
        "binary": {"response": plain.hex(), "rawHeaders": {}, "responseIsBinary": True},
        "pieces": {"response": [packed[:20], packed[20:]], "rawHeaders": ["Content-Encoding", "gzip"]},
    }[kind]
    (tmp_path / "fixture.json").write_text(json.dumps([entry]))
    assert linted(tmp_path / "fixture.json", tmp_path) == (1, 1, ["params.choice_count"])


def test_a_call_that_failed_gives_a_contract_no_row():
    result = wirecheck("contract", "init", "--from", FORMATS / "litellm-failure.jsonl")
    assert "1 recorded request" in result.stdout
    assert YAML(typ="safe").load(result.stdout)["modes"] == ["chat"]
    assert not any(word in result.stdout for word in ("params.seed", "logit_bias", "stream."))


@pytest.mark.parametrize(
    ("command", "name", "advice"),
    [
        (["lint"], "otel-spans.json", "proxy --record"),
        (["contract", "init", "--from"], "batch-results-alone.jsonl", "give the file of requests too"),
    ],
)
def test_a_refusal_says_what_is_needed(command, name, advice):
    result = wirecheck(*command, FORMATS / name)
    assert result.exit_code == 2
    assert advice in " ".join(result.output.split())


def test_a_whole_number_in_a_request_may_have_a_decimal_point(tmp_path):
    [entry] = json.loads((FORMATS / "nock.json").read_text())
    entry["body"]["n"] = float(entry["body"]["n"])
    (tmp_path / "fixture.json").write_text(json.dumps([entry]))
    assert linted(tmp_path / "fixture.json", tmp_path) == (1, 1, ["params.choice_count"])
