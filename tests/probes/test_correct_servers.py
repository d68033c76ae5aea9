import pytest

from tests.support.endpoints import endpoint, verdicts
from wirecheck.mock.model.tokenizer import encode
from wirecheck.probes.catalogue import PROBES, result_ids

NOT_APPLICABLE = {
    "errors.rate_limit",
    "usage.reasoning_tokens",
    "usage.inclusion.reasoning",
    "responses.open_spec.reasoning",
    "tools.reasoning_sent_back",
    *("params.efforts", "params.thinking_off", "params.thinking_on"),
    *("responses.reasoning_summary", "responses.encrypted_reasoning"),
}
OTHER_APIS = ("/responses", "/embeddings", "/messages", "/count_tokens")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_the_clean_mock_gets_every_expected_verdict_and_no_complaint(seed):
    with endpoint(seed=seed) as served:
        run = served.check(deep=seed == 0)
    assert [result for result in run.results if result.differs] == []
    undecided = {
        result.feature if result.feature in NOT_APPLICABLE else result.id
        for result in run.results
        if not result.verdict.decided and (seed == 0 or result.reason != "deep_only")
    }
    assert undecided == NOT_APPLICABLE - ({"responses.open_spec.reasoning"} if seed else set())
    assert run.cost.requests == len(served.seen)
    assert [finding for finding in run.findings if finding.severity != "note"] == []
    assert run.bugs == ()
    if seed == 0:
        assert set(verdicts(run)) == set(result_ids())


@pytest.mark.slow
def test_the_cost_of_a_default_run():
    """One at a time, since a request that was not alone may be sent again."""
    with endpoint() as served:
        cost = served.check(concurrency=1).cost
    crowd = 4  # What endpoint.isolation adds at the default concurrency.
    assert cost.requests + crowd <= 665
    assert sum(not seen.path.endswith(OTHER_APIS) for seen in served.seen) + crowd <= 351
    assert cost.input_tokens <= 126_000
    assert cost.output_tokens <= 10_000


@pytest.mark.slow
def test_a_server_that_always_says_ok_is_credited_with_nothing():
    with endpoint("always-ok") as served:
        run = served.check()
    layers = ("params", "messages", "structured", "tools", "responses", "embeddings")
    assert [result.id for result in run.results if result.layer in layers and result.verdict == "honoured"] == []


@pytest.mark.slow
@pytest.mark.parametrize("faults", [("weak-model",), ("no-usage",), ("usage-invented",), ("no-usage", "weak-model")])
@pytest.mark.parametrize(("dropped", "verdict"), [((), "honoured"), (("developer-dropped",), "ignored")])
def test_a_role_is_judged_rightly_by_whichever_witness_is_left(faults, dropped, verdict):
    with endpoint(*faults, *dropped) as served:
        assert verdicts(served.check(only=("messages.developer",)))["messages.developer"] == verdict


@pytest.mark.slow
@pytest.mark.parametrize(("clamp", "verdict"), [((), "honoured"), (("temperature-clamped",), "altered")])
def test_without_seeds_or_logprobs_a_clamp_takes_deep(clamp, verdict):
    with endpoint("seed-ignored", "logprobs-ignored", *clamp, token_delay=0) as served:
        shallow, deep = (served.check(only=("params.temperature_high@chat",), deep=deep) for deep in (False, True))
    assert verdicts(shallow)["params.temperature_high"] == "inconclusive"
    assert verdicts(deep)["params.temperature_high"] == verdict


@pytest.mark.parametrize(("clamp", "verdict"), [((), "honoured"), (("temperature-clamped",), "altered")])
def test_without_seeds_logprobs_show_a_clamp(clamp, verdict):
    with endpoint("seed-ignored", *clamp) as served:
        assert verdicts(served.check(only=("params.temperature_high@chat",)))["params.temperature_high"] == verdict


def test_the_window_is_measured():
    with endpoint() as served:
        facts = served.check(only=("params.context_overflow",)).result("params.context_overflow").facts
    assert 7_000 < facts["window_at_least"] <= 8_192 <= facts["window_at_most"] + 20 < 9_500


def test_a_part_can_be_selected_alone():
    with endpoint() as served:
        run = served.check(only=("params.stop.list@chat-stream",))
    assert [result.id for result in run.results if result.verdict.decided] == [
        f"params.stop{name}" for name in ("", ".list", "@chat-stream", ".list@chat-stream")
    ]


def test_each_probe_explains_itself():
    assert all(
        probe.title.endswith("?") and probe.impact and probe.remedy and probe.method for probe in PROBES.values()
    )


def test_a_model_deaf_to_its_instructions_does_not_overrule_the_count():
    def answers_alike(seen):
        messages = seen.fields["messages"]
        text = "zeppelin" if "zeppelin" in messages[-1]["content"] else "a tale " * 12
        tokens = sum(len(encode(message["content"])) + 4 for message in messages)
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "length"}
        usage = {"prompt_tokens": tokens, "completion_tokens": 8, "total_tokens": tokens + 8}
        return 200, {"content-type": "application/json"}, {"choices": [choice], "usage": usage}

    with endpoint(front=answers_alike) as served:
        assert verdicts(served.check(only=("messages.system@chat",)))["messages.system"] == "honoured"


@pytest.mark.parametrize(("text", "tokens"), [('{"kx": "zq7"}', 36), ("{}", 24)])
def test_a_schema_that_is_emulated_with_a_tool_gets_no_credit_from_an_obedient_model(text, tokens):
    def unwraps_a_call(seen):
        usage = {"prompt_tokens": 251, "completion_tokens": tokens, "total_tokens": 251 + tokens}
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        reply = {"id": "c", "object": "chat.completion", "created": 1, "model": "mock-1", "choices": [choice]}
        return "response_format" in seen.fields and (
            200,
            {"content-type": "application/json"},
            reply | {"usage": usage},
        )

    with endpoint(front=unwraps_a_call) as served:
        run = served.check(only=("structured.json_schema", "structured.non_strict"), modes=("chat",))
    assert [verdicts(run)[f"structured.{name}"] for name in ("json_schema", "non_strict")] == ["altered"] * 2


def test_a_witness_does_without_logprobs_that_are_refused_beside_tools():
    def forgets(seen):
        seen.body = seen.body.replace(b"zeppelin", b"dirigible")

    with endpoint("logprobs-with-tools-rejected", front=forgets, token_delay=0) as served:
        assert verdicts(served.check(only=("tools.round_trip",), modes=("chat",)))["tools.round_trip"] == "honoured"
