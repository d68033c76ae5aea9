"""One fault is blamed once, on what has it."""

import json
from itertools import count

import pytest

from tests.support.endpoints import KEY, endpoint, error, verdicts
from wirecheck.engine.check import run_check
from wirecheck.engine.selection import QUICK_REQUESTS, Options
from wirecheck.engine.target import Target
from wirecheck.wire.run import Rate
from wirecheck.wire.runfile import dump_run, load_run

CHAT = ("chat", "chat-stream")


def accused(run):
    return {result.cause for result in run.results if result.differs}


def dropping(field, when):
    def front(seen):
        if field in seen.fields and when(seen):
            seen.body = json.dumps({name: value for name, value in seen.fields.items() if name != field}).encode()

    return front


def every(number):
    turns = count()
    return lambda *_: next(turns) % number == 0


@pytest.mark.slow
def test_a_limit_of_one_that_fails_is_reported_once():
    with endpoint("max-tokens-one-500", token_delay=0) as served:
        run = served.check(modes=CHAT, skip=("stream.buffering",))
    assert accused(run) == {"params.limit_of_one"}
    assert [result.id for result in run.results if result.verdict == "inconclusive"] == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_empty_replies_that_strike_any_request_belong_to_the_endpoint(seed):
    with endpoint("flaky-empty", seed=seed, token_delay=0) as served:
        run = served.check(only=("structured", "messages.history", "tools.call", "params.stop"))
    (rate,) = run.rates
    assert accused(run) == set()
    assert [finding.id for finding in run.findings if finding.layer in ("structured", "tools")] == []
    assert rate.id == "failed"
    assert 0 < rate.low < 1 / 11 < rate.high < 0.3


def test_wrong_replies_that_strike_the_controls_too_are_no_fault_of_a_feature():
    strikes = every(7)

    def answers_another_question(seen):
        if "messages" in seen.fields and len(served.seen) > 1 and strikes():
            other = {"model": "mock-1", "max_tokens": 16, "messages": [{"role": "user", "content": "Describe a city."}]}
            seen.body = json.dumps(other).encode()

    with endpoint(front=answers_another_question) as served:
        run = served.check(only=("structured.json_*", "params.log*", "messages.system"), modes=("chat",), concurrency=1)
    assert accused(run) == set()


@pytest.mark.parametrize("only", [("params.stop", "params.logprobs", "structured.json_*"), ("endpoint", "params.stop")])
def test_replies_that_get_mixed_under_load_are_the_endpoints(only):
    with endpoint("overlapping-replies-mixed", token_delay=0) as served:
        run = served.check(only=only, modes=CHAT)
    assert accused(run) <= {"endpoint.isolation"}
    assert "endpoint" not in only or verdicts(run)["endpoint.isolation"] == "broken"


def test_a_feature_that_is_lost_now_and_then_is_given_with_its_rate():
    with endpoint(front=dropping("logprobs", every(3))) as served:
        run = served.check(only=("params.logprobs@chat",))
    result = run.result("params.logprobs@chat")
    assert (result.verdict, result.rate) == ("ignored", Rate(4, 12))
    assert "in 4 of 12 tries" in result.summary
    assert load_run(dump_run(run).encode()).result("params.logprobs").rate == result.rate


def test_a_failure_that_retries_mend_is_given_with_its_rate_if_it_comes_with_one_feature():
    strikes = every(2)
    with endpoint(front=lambda seen: "user" in seen.fields and strikes() and error(500)) as served:
        run = served.check(only=("params.user@chat", "params.store@chat"))
    assert accused(run) == {"params.user"}
    assert run.result("params.user@chat").rate


def test_a_feature_that_fails_only_under_load_says_so():
    with endpoint(front=dropping("response_format", lambda _: served.in_flight), latency=0.02) as served:
        run = served.check(
            only=("structured.json_object@chat", "structured.non_strict@chat", "structured.json_schema@chat")
        )
    loaded = [result for result in run.results if result.differs and result.mode]
    assert loaded
    assert all(result.facts["under_load"] and "under concurrent requests" in result.summary for result in loaded)


def test_an_accusation_is_tried_again_alone_beside_its_control():
    with endpoint("logit-bias-rejected") as served:
        run = served.check(only=("params.logit_bias@chat",))
    result = run.result("params.logit_bias@chat")
    assert ["logit_bias" in seen.fields for seen in served.seen if "temperature" in seen.fields].count(True) == 2
    assert [b"logit_bias" in run.exchanges[at].request.body for at in result.deciding] == [True, False]
    assert min(result.deciding) > 1


def test_where_a_refusal_is_expected_the_part_that_was_accepted_shows():
    with endpoint("temperature-clamped") as served:
        result = served.check(only=("params.temperature_range",), modes=CHAT, deep=True).result(
            "params.temperature_range"
        )
    assert (result.verdict, result.summary) == ("accepted", "above: the server answered temperature 5 with HTTP 200")


def test_a_finding_shares_the_cause_of_the_probe_that_saw_the_same():
    with endpoint("stop-ignored") as served:
        run = served.check(only=("params.stop",))
    assert {finding.id: finding.cause for finding in run.findings}["params.stop_in_text"] == "params.stop"


@pytest.mark.slow
@pytest.mark.parametrize("model", ["lm-studio/qwen", ""])
def test_no_request_is_rebuilt_from_a_masked_recording(model):
    key, name = "lm-studio", "lm-studio/qwen"

    def serves_that_name(seen):
        if seen.path.endswith("/models"):
            listed = {"id": name, "object": "model", "created": 1, "owned_by": "x"}
            return 200, {"content-type": "application/json"}, {"object": "list", "data": [listed]}
        assert b"REDACTED" not in seen.body
        seen.body = seen.body.replace(name.encode(), b"mock-1")
        return None

    with endpoint(front=serves_that_name, key=key, token_delay=0) as served:
        run = run_check(Target(served.url, model, key), Options(only=("tools", "endpoint.models"), modes=CHAT))
    assert accused(run) == set()
    assert verdicts(run)["tools.no_arguments@chat-stream"] == verdicts(run)["endpoint.models"] == "honoured"
    assert key not in dump_run(run)


@pytest.mark.slow
def test_a_server_with_responses_alone_is_checked_on_that():
    with endpoint("responses-only", token_delay=0) as served:
        run, quick = served.check(), served.check(quick=True)
    assert set(run.absent) == {"chat", "anthropic", "embeddings"}
    assert accused(run) == set()
    assert {verdicts(run)[name] for name in ("params.top_p@responses-stream", "endpoint.request_id")} == {"honoured"}
    assert verdicts(run)["endpoint.bad_key"] == "rejected"
    assert run.result("endpoint.chat").reason == "api_absent"
    assert quick.cost.requests <= QUICK_REQUESTS
    assert {verdicts(quick)[name] for name in ("responses.basic", "tools.call@responses")} == {"honoured"}


def test_a_server_with_embeddings_alone_is_checked_on_that():
    with endpoint("embeddings-only") as served:
        run = served.check()
    assert set(run.absent) == {"chat", "responses", "anthropic"}
    assert accused(run) == set()
    assert {result.verdict for result in run.results if result.layer == "embeddings"} == {"honoured", "accepted"}
    assert verdicts(run)["endpoint.bad_key"] == "rejected"


@pytest.mark.parametrize(("path", "cause"), [("/responses", "responses.basic"), ("/embeddings", "embeddings.forms")])
def test_a_422_does_not_mean_that_an_api_is_absent(path, cause):
    def wants_a_list(seen):
        return seen.path.endswith(path) and isinstance(seen.fields.get("input"), str) and error(422)

    with endpoint(front=wants_a_list, token_delay=0) as served:
        run = run_check(
            Target(served.url, "mock-1", KEY), Options(only=("responses.basic", "tools.call@responses", "embeddings"))
        )
    assert run.absent == ()
    assert accused(run) == {cause}
    assert verdicts(run)["tools.call@responses"] == verdicts(run)["embeddings.batch"] == "honoured"
