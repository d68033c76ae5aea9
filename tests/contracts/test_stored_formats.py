import json
from dataclasses import replace
from pathlib import Path

import jsonschema_rs
import pytest

from schemas.generate import FOLDER, schemas
from tests.support.contracts import judged, states, whole_run, wirecheck
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import BUILT_IN, load_contract
from wirecheck.contracts.yamltext import read_yaml
from wirecheck.wire.runfile import dump_run, load_run
from wirecheck.wire.schema import schema_errors, schema_problem

CONTRACT = Path(__file__).with_name("samples") / "contract-format-1.yaml"
RUN = CONTRACT.with_name("run-format-1.json")


def published(name):
    schema = json.loads((FOLDER / f"{name}.schema.json").read_text())
    assert schema_problem(schema) is None
    return schema


@pytest.mark.parametrize("name", schemas())
def test_the_published_schemas_are_current(name):
    assert (FOLDER / name).read_text() == schemas()[name], "run: python -m schemas.generate"


@pytest.mark.parametrize("path", [CONTRACT, *BUILT_IN.values()], ids=lambda path: path.stem)
def test_contracts_fit_the_schema(path):
    assert schema_errors(published("contract"), read_yaml(path.read_bytes()).value) == []


def test_the_starter_fits_the_schema():
    assert schema_errors(published("contract"), read_yaml(wirecheck("contract", "init").stdout_bytes).value) == []


@pytest.mark.parametrize("row", [{"probe": "x", "accept": "fine"}, {"custom": "x"}, {"rule": "x", "whit": 1}, {}])
def test_the_contract_schema_refuses(row):
    assert schema_errors(published("contract"), {"rows": [row]})


@pytest.mark.slow
def test_runs_fit_the_schema():
    document = json.loads(dump_run(whole_run()))
    # A whole run is past the size that `schema_errors` checks.
    validator = jsonschema_rs.validator_for(published("run"))
    validator.validate(document)
    validator.validate(json.loads(RUN.read_text()))
    document["results"][0]["verdict"] = "fine"
    assert not validator.is_valid(document)


@pytest.mark.slow
def test_the_contract_of_format_1_still_runs():
    judgement = judged(load_contract(CONTRACT), "stop-ignored-in-stream", "seed-ignored")
    assert (judgement.contract, judgement.exit_status) == ("support-bot", 0)
    wanted = {"params.seed": "warned", "params.stop": "waived", "context_window": "passed", "custom.weather": "passed"}
    assert wanted.items() <= states(judgement).items()


def test_the_run_of_format_1_is_still_read_and_judged():
    run = load_run(RUN.read_bytes())
    assert (run.target.model, run.result("stream.done").verdict) == ("mock-1", "ignored")
    assert [finding.id for finding in run.findings] == ["stream.done_missing"]
    assert len(run.exchanges) == run.cost.requests and all(exchange.response.reads for exchange in run.exchanges)
    found = states(judge(run, load_contract(CONTRACT)))
    assert (found["stream.done"], found["custom.weather"]) == ("warned", "passed")


def test_report_loads_the_contract_of_several_runs_once(tmp_path, monkeypatch):
    loaded = []
    monkeypatch.setattr("wirecheck.api.judged.held_by", lambda run: loaded.append(run) or load_contract("batch"))
    run = replace(load_run(RUN.read_bytes()), contract="batch", contract_files={})
    paths = [tmp_path / f"{name}.json" for name in "abc"]
    for path in paths:
        path.write_text(dump_run(run))
    assert "Judged by batch" in wirecheck("report", *paths).stderr
    assert len(loaded) == 1


def test_the_sample_of_contract_format_2_opens_whole():
    contract = load_contract(str(CONTRACT.with_name("contract-format-2.yaml")))
    ids = {row.id for row in contract.rows}
    assert ids == {"params.stop", "tools.call@chat-stream", "stream.done_missing", "endpoint.failure_rate"}
    assert [waiver.id for waiver in contract.waivers] == ["params.stop.list@chat-stream"]
