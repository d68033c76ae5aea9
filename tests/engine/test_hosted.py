"""Models that think, and what changes during a run."""

import json
import re
from itertools import count

import pytest

from tests.faults.expected import EXPECTED
from tests.faults.truth import check, wrong
from tests.support.commands import wirecheck
from tests.support.endpoints import KEY, endpoint, error, verdicts
from wirecheck.contracts.judging import judge
from wirecheck.engine.check import run_check
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.mock.faults.hooks import GENERATING, on_job
from wirecheck.wire.price import Price, money
from wirecheck.wire.run import Stop

THINKER = "thinks-at-length"
CHAT = ("chat",)


def command(served, *arguments):
    return wirecheck("check", served.url, "--model", "mock-1", *arguments, WIRECHECK_API_KEY=KEY)


@pytest.mark.parametrize(
    ("faults", "learned"),
    [
        ((), {"thinking": None, "headroom": 0, "least_limit": 1, "limit_field": "max_tokens"}),
        ((THINKER, "least-limit-16"), {"thinking": "counted", "headroom": 1024, "least_limit": 16}),
        (("least-limit-64",), {"limit_field": "max_tokens", "least_limit": 64}),
        ((THINKER, "thinks-aloud", "thinking-unbounded"), {"thinking": "shown", "headroom": 0}),
        ((THINKER, "thinks-in-tags"), {"thinking": "in_text", "off_switch": {"reasoning_effort": "none"}}),
        ((THINKER, "thinking-only-in-total"), {"thinking": "in_total"}),
        ((THINKER, "thinking-hidden"), {"thinking": "hidden"}),
        (("sampling-within-0-and-1",), {"takes_temperature": True, "coldest": 0.01}),
        (("temperature-excludes-top-p",), {"without_temperature": ("top_p",)}),
    ],
)
def test_calibration_learns(faults, learned):
    run = check(faults, only=("params.user", "params.temperature_with_top_p", "params.edges"), modes=CHAT)
    assert {name: run.calibration["modes"]["chat"][name] for name in learned} == learned


def test_what_needs_only_a_status_gets_no_room_to_think():
    run = check([THINKER], only=("params.user", "errors", "messages.name", "tools.schema_keywords"), modes=CHAT)
    limits = [json.loads(each.request.body).get("max_tokens") for each in run.exchanges if each.response.status == 200]
    # The baseline, and the call that shows that tools are accepted.
    assert sum(limit > 16 for limit in limits) == 2


def test_a_refusal_that_thinking_causes_stays_and_names_the_switch():
    run = check([THINKER, "tools-need-thinking-off"], only=("tools",), modes=CHAT)
    assert [result.id for result in run.originals if result.differs] == ["tools.call@chat"]
    assert '{"reasoning_effort":"none"}' in run.result("tools.call").summary


def test_thinking_past_the_headroom_gets_more():
    def thinks_long(seen):
        if seen.fields.get("max_tokens", 0) == 1280 and "code word" in seen.body.decode():
            choice = {"message": {"role": "assistant", "content": ""}, "finish_reason": "length"}
            return 200, {}, {"choices": [choice]}
        return None

    with endpoint(THINKER, front=thinks_long) as served:
        run = served.check(only=("messages.system",), modes=CHAT)
    assert run.result("messages.system").reason == "canary_repeated"


@pytest.mark.slow
@pytest.mark.parametrize("faults", [(), (THINKER,), (THINKER, "thinking-unbounded")])
def test_the_run_announces_about_what_it_spends(faults):
    seen = []
    with endpoint(*faults, token_delay=0) as served:
        run = run_check(Target(served.url, "mock-1", KEY), Options(modes=CHAT), on_progress=seen.append)
    expected = dict(seen[-1].notices)["expects"]
    for name in ("requests", "input_tokens", "output_tokens"):
        assert expected[name][0] <= getattr(run.cost, name) <= expected[name][1], name


def test_the_plan_and_the_run_speak_of_money_and_of_the_switch():
    with endpoint(THINKER) as served:
        plan = command(served, "--quick", "--plan", "--price", "1,10")
        assert not served.seen
        run = command(served, "--only", "endpoint.chat", "--price", "1,10")
    assert plan.stdout.count("costing") == 2
    assert """--extra-body '{"reasoning_effort":"none"}'""" in run.stderr
    assert "costing 0.0" in run.stdout
    assert sum("reasoning_effort" in seen.fields for seen in served.seen) == 1


@pytest.mark.parametrize("text", ["1", "1,2,3", "a,b", "-1,2", "nan,1", "0,15,0,60"])
def test_a_price_is_two_amounts(text):
    assert wirecheck("check", "http://127.0.0.1:1/v1", "--plan", "--price", text).exit_code == 2


def test_money():
    assert money(Price.parse(" $0.15, 0.60").of(10_000, 1_000)) == "0.0021"


def test_the_budget_counts_thinking_that_is_only_in_the_total():
    with endpoint(THINKER, "thinking-only-in-total") as served:
        run = served.check(budget=3_000, concurrency=1, modes=CHAT)
    totals = [json.loads(each.response.body).get("usage", {}).get("total_tokens", 0) for each in run.exchanges]
    assert run.stopped is Stop.BUDGET
    assert run.cost.input_tokens + run.cost.output_tokens == sum(totals)


@pytest.mark.slow
def test_a_small_budget_goes_to_the_contracts_rows_first():
    """The pairs come last in any run, since they leave out what has failed alone."""
    with endpoint(THINKER) as served:
        result = command(served, "--budget", "25000")
    assert (result.exit_code, "budget was spent" in result.stdout) == (3, True)
    assert re.findall(r"^  undecided (\S+)", result.stdout, re.MULTILINE) == ["messages.pairs.history_with_system"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["credit-runs-out", "credit-runs-out-as-400", "credit-runs-out-as-text", "key-revoked"]
)
def test_lost_access_ends_the_run_and_is_no_verdict(name):
    run = check([name])
    assert run.stopped is Stop.ACCESS_LOST
    assert wrong(run) == []
    assert sum(result.verdict.decided for result in run.results) > 5
    assert [finding.id for finding in run.findings if finding.severity != "note"] == []
    assert judge(run).exit_status == 3


def test_access_that_is_lost_near_the_end_earns_no_credit():
    numbers = count()
    with endpoint("unknown-model-answered", front=lambda _: next(numbers) > 0 and error(400, "Pay first.")) as served:
        run = served.check(only=("errors.unknown_model",))
    assert (run.stopped, verdicts(run)["errors.unknown_model"]) == (Stop.ACCESS_LOST, "skipped")


def test_an_unfinished_run_leaves_the_baseline(tmp_path):
    file = tmp_path / "run.json"
    with endpoint(token_delay=0) as served:
        command(served, "--mode", "chat", "--only", "params", "--json", file)
    before = file.read_bytes()
    with endpoint("credit-runs-out-as-400", "stop-ignored") as served:
        result = command(served, "--mode", "chat", "--only", "params", "--baseline", file, "--json", file)
    assert (result.exit_code, file.read_bytes()) == (3, before)


@pytest.mark.slow
def test_a_model_that_loads_is_waited_for_outside_the_quick_requests():
    with endpoint("model-loading") as served:
        result = command(served, "--quick")
    assert (result.exit_code, "seems to be loading" in result.stderr) == (0, True)
    assert "reached its limit of requests" not in " ".join(result.stdout.split())


def test_an_outage_in_mid_run_changes_no_verdict():
    numbers = count()
    with endpoint(front=lambda _: 20 < next(numbers) < 38 and error(503, "Loading model")) as served:
        run = served.check(only=("params",), modes=CHAT)
    assert (run.stopped, wrong(run)) == (None, [])


@pytest.mark.parametrize("keeps_id", [True, False])
def test_a_cached_repeat_is_no_proof_of_a_seed(keeps_id):
    faults = ["response-cache", "seed-ignored", *(() if keeps_id else ("cache-hides-itself",))]
    run = check(faults, only=("params.seed", "endpoint.response_cache"), modes=CHAT)
    assert run.result("params.seed").verdict == "ignored"
    assert not keeps_id or run.result("endpoint.response_cache").verdict == "altered"


def test_each_backend_is_tested_and_named():
    run = check(["several-backends"], only=("endpoint.backends", "params.stop", "messages.name"), modes=CHAT)
    assert sorted(run.result("endpoint.backends").facts["tested"]) == ["north", "south"]
    assert run.result("params.stop").summary.endswith("only on south")
    assert run.result("messages.name").verdict == "honoured"


def test_a_dropped_message_is_found_behind_a_prompt_that_varies():
    names = ["hidden-prompt-varies", "system-dropped"]
    run = check(names, only=("messages.system", "messages.developer", "params.temperature", "usage.totals"), modes=CHAT)
    assert run.result("messages.system").verdict == "ignored"
    assert run.result("params.temperature").reason == "needs_steady_prompt"
    assert wrong(run, *map(EXPECTED.get, names)) == []


def test_repeat_gives_each_result_a_rate():
    numbers = count()
    with endpoint(front=lambda seen: "user" in seen.fields and next(numbers) % 4 == 3 and error(400)) as served:
        run = served.check(only=("params.user", "params.store"), modes=CHAT, repeat=12)
    assert [
        (each.verdict, each.rate.failed, each.rate.of) for each in map(run.result, ("params.user", "params.store"))
    ] == [
        ("rejected", 3, 12),
        ("accepted", 0, 12),
    ]


def test_reasoning_is_sent_back_where_the_model_thinks_only_on_request():
    run = check(["thinks-on-request", "thinks-aloud"], only=("tools.reasoning_sent_back",), modes=("chat",))
    assert run.result("tools.reasoning_sent_back@chat").verdict == "honoured"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "probe", "verdict"),
    [
        ("usage-counts-chunks", "usage.stream_parity", "altered"),
        ("think-tags-stripped-from-answer", "messages.values_returned.think_tags", "altered"),
        ("string-argument-trimmed", "tools.values_returned.line_breaks", "altered"),
        ("max-tokens-optional", "anthropic.errors.no_max_tokens", "accepted"),
        ("start-input-zero", "anthropic.usage.stream", "altered"),
        ("only-two-rounds-kept", "tools.conversation@anthropic", "ignored"),
        ("signature-lost", "anthropic.thinking_round.streamed", "altered"),
    ],
)
def test_thinking_hides_no_fault(fault, probe, verdict):
    assert check([fault, THINKER], only=(probe,)).result(probe).verdict == verdict


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_an_estimated_count_of_thinking_is_no_evidence(seed):
    run = check([THINKER, "thinking-count-estimated"], seed=seed, only=("usage.stream_parity", "anthropic.usage"))
    assert {run.result(probe).verdict for probe in ("usage.stream_parity", "anthropic.usage")} == {"honoured"}


@pytest.mark.slow
def test_an_answer_that_is_sometimes_left_in_the_reasoning_is_not_blamed_on_stop():
    for seed in range(12):
        run = check(["answer-stuck-in-reasoning"], seed=seed, only=("params.stop@chat",))
        assert "stop_ends_thinking" not in {result.reason for result in run.results}


@pytest.mark.slow
@pytest.mark.parametrize("left_for_the_call", [0, 4, 5, 9])
def test_wherever_thinking_ends_a_cut_call_is_no_fault(left_for_the_call):
    """The limit falls in the thinking, in the call's name, or in the first tokens of its arguments."""

    def think(job):
        is_cut = any(tool.name == "save_note" for tool in job.tools)
        job.reasoning_tokens = job.limit - left_for_the_call if is_cut else 200

    with endpoint("thinks-aloud", own_hooks=[on_job(think, GENERATING)], token_delay=0) as served:
        run = served.check(only=("tools.truncated",))
    found = {result.verdict for result in run.originals if result.feature == "tools.truncated"}
    assert found <= {"honoured", "skipped"} and (left_for_the_call < 9 or found == {"honoured"})


@pytest.mark.slow
def test_a_run_that_is_full_still_reads_the_thinking_that_it_asked_for(monkeypatch):
    """A thought has an event for each token, so a long run passes the bytes that it may keep."""

    def think(job):
        job.reasoning_tokens = 100 if job.tools else 1_900

    monkeypatch.setattr("wirecheck.engine.sender.RUN_BYTES", 0)
    with endpoint("thinks-aloud", own_hooks=[on_job(think)], token_delay=0) as served:
        run = served.check(only=("tools.truncated@chat-stream",))
    assert verdicts(run)["tools.truncated@chat-stream"] == "honoured"
    assert "endpoint.over_limit" not in {finding.id for finding in run.findings}
