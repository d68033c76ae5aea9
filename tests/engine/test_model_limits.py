"""A clear refusal of what the vendor's own models refuse is a fact about the model. Nothing else is."""

import json

import pytest

from tests.support.contracts import contract_of, wirecheck
from tests.support.endpoints import endpoint, error
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import load_contract
from wirecheck.engine.selection import checks_of
from wirecheck.experiment.expectations import MODEL_LIMITS
from wirecheck.probes.catalogue import PROBES
from wirecheck.report.conclusion import conclusion_of
from wirecheck.report.digest import digest_of
from wirecheck.report.sources import expectations_by_vendor
from wirecheck.wire.runfile import dump_run, load_run

CHAT = ("chat", "chat-stream")
CLEAR = error(
    400,
    "Unsupported parameter: 'stop' is not supported with this model.",
    param="stop",
    type="invalid_request_error",
    code="unsupported_parameter",
)


def has_stop(body):
    return body.get("stop")


def run_refusing(test, refusal=CLEAR, only=("params.stop",), modes=CHAT):
    with endpoint(front=lambda seen: refusal if test(seen.fields) else None, token_delay=0) as served:
        return served.check(only=only, modes=modes)


@pytest.fixture(scope="module")
def limited():
    return load_run(dump_run(run_refusing(has_stop)))


def test_a_clear_refusal_is_no_fault_and_is_said(limited):
    result, digest = limited.result("params.stop"), digest_of(limited)
    assert (result.verdict, result.model_limit, digest.problems) == ("rejected", "stop", [])
    assert conclusion_of(judge(limited), digest).found == "Found no fault, but the model refuses 1 feature."
    assert any("the model refuses stop" in each and "The server said: " in each for each in digest.cautions)
    parity = judge(limited, load_contract("openai-parity"))
    assert next(row.state for row in parity.rows if row.id == "params.stop") == "passed"


@pytest.mark.parametrize(
    "text", ["rows: [{probe: params.stop}]", "extends: openai-parity\nrows: [{probe: params.stop}]"]
)
def test_an_application_that_needs_it_still_fails(limited, tmp_path, text):
    assert judge(limited, contract_of(tmp_path, f"format: 2\n{text}\n")).state == "fails"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("test", "refusal"),
    [
        (has_stop, error(400, "Bad request.")),
        (has_stop, error(500, "'stop' is not supported.", param="stop")),
        (has_stop, error(400, "Traceback: stop is malformed")),
        (has_stop, error(400, "Could not use stop: no module named 'regex'")),
        (has_stop, error(400, 'Not supported: {"model": "mock-1", "stop": ["x"]}')),
        (lambda body: has_stop(body) and body.get("stream"), CLEAR),
        (lambda body: isinstance(body.get("stop"), str), CLEAR),
    ],
    ids=["unnamed", "500", "crash", "no refusal", "echo", "only in streams", "only one form"],
)
def test_any_other_refusal_is_a_fault(test, refusal):
    run = run_refusing(test, refusal)
    assert run.result("params.stop").is_fault and judge(run).state == "fails"


def test_a_new_limit_is_a_regression_also_where_the_contract_allows_limits(limited, tmp_path):
    for name, run in (("old", run_refusing(lambda _: False)), ("new", limited)):
        (tmp_path / name).write_text(dump_run(run))
    assert wirecheck("diff", tmp_path / "old", tmp_path / "new", "--contract", "openai-parity").exit_code == 1


@pytest.mark.slow
def test_silence_is_a_fault():
    with endpoint("stop-ignored", token_delay=0) as served:
        assert judge(served.check(only=("params.stop.list",), modes=("chat",))).state == "fails"


@pytest.mark.slow
@pytest.mark.parametrize(("refuses", "is_limit"), [("messages", True), ("tools", False)])
def test_tools_may_be_refused_in_chat_only_where_responses_has_them(refuses, is_limit):
    refusal = error(400, "Function tools are not supported.")
    run = run_refusing(lambda b: "tools" in b and refuses in b, refusal, ("tools.call",), ("chat", "responses"))
    assert bool(run.result("tools.call@chat").model_limit) is is_limit


@pytest.mark.slow
def test_one_vendors_limit_excuses_nothing_in_the_others_api():
    refusal = error(400, "tool_choice is not supported.")
    run = run_refusing(lambda b: "tool_choice" in b, refusal, ("tools.choice_named",), ("chat", "anthropic"))
    assert run.result("tools.choice_named@chat").is_fault
    assert run.result("tools.choice_named@anthropic").model_limit == "a forced tool"


@pytest.mark.slow
def test_anthropics_api_is_not_held_to_openai():
    def drop_stop(seen):
        if seen.body:
            seen.body = json.dumps({k: v for k, v in seen.fields.items() if k != "stop_sequences"}).encode()

    with endpoint(front=drop_stop, token_delay=0) as served:
        outcome = wirecheck("check", served.url, "--model", "mock-1", "--only", "params.stop", "--mode", "anthropic")
        run = served.check(only=("params.stop",), modes=("anthropic",))
    assert outcome.exit_code == 1 and "OpenAI" not in outcome.stdout and "on Anthropic" in judge(run).description


def test_each_limit_is_about_a_check_of_its_api():
    checks = {
        (name, each.api)
        for probe in PROBES.values()
        for each in checks_of(probe)
        for name in (probe.id, f"{probe.id}.{each.part}")
    }
    unknown = [
        name
        for each in MODEL_LIMITS
        for name in each.ids.split()
        if not any((name, api) in checks for api in each.apis)
    ]
    assert unknown == []


def test_an_expectation_names_its_vendor_and_its_source():
    said = expectations_by_vendor(PROBES["tools.choice_named"])
    assert "openai-openapi" in said["OpenAI"] and "Refused" not in said["OpenAI"] and "Opus 5.5" in said["Anthropic"]
    assert list(expectations_by_vendor(PROBES["anthropic.thinking"])) == ["Anthropic"]
