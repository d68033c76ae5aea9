"""`max_failure_rate`: what counts, how many requests are added, and what they show."""

from dataclasses import replace
from functools import cache
from math import comb
from random import Random

import pytest

from tests.support.contracts import check, contract_of, failed, judged, states
from tests.support.planted import planted
from tests.support.reports import built, result
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import BUILT_IN, ContractError, load_contract
from wirecheck.contracts.names import FAILURE_RATE
from wirecheck.contracts.running import needs_of
from wirecheck.diff.runs import diff_runs
from wirecheck.engine.forecast import planned_spend
from wirecheck.engine.rates import FAILED, failure_rate, is_above, pooled, rate
from wirecheck.engine.selection import Options
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.wire.run import Coverage, Rate
from wirecheck.wire.runfile import dump_run, load_run

AGENT = load_contract("agent")


@cache
def agent_run(share):
    with planted(share) as url:
        return check(url, AGENT)


def row_of(judgement, identifier=FAILURE_RATE):
    return next((row for row in judgement.rows if row.id == identifier), None)


def with_rates(*results, **modes):
    parts = [rate(name.replace("_", "-"), *counts) for name, counts in modes.items()]
    return built(*results, rates=(pooled(FAILED, parts),), covered=Coverage())


def test_one_stream_in_five_cut_fails_the_agent_on_its_rate_alone():
    run = load_run(dump_run(agent_run(0.2)).encode())
    row = row_of(judge(run, AGENT))
    assert failed(judge(run, AGENT)) == {FAILURE_RATE}
    assert row.summary.startswith("in chat-stream") and row.exchanges
    assert all(b"[DONE]" not in run.exchanges[at].response.body for at in row.exchanges)
    assert failure_rate(run.rates, ["chat"]).failed == 0


def test_a_clean_run_adds_only_what_is_missing_and_streams_it():
    run = agent_run(0)
    seen, added = failure_rate(run.rates), run.result(FAILURE_RATE).facts["added"]
    streams = next(each.of for each in seen.modes if each.id == "chat-stream")
    assert (judge(run, AGENT).exit_status, seen.failed) == (0, 0)
    of_the_fingerprint = 4
    assert 73 <= streams - of_the_fingerprint <= 75
    bodies = {each.request.body for each in run.exchanges[-added:]}
    assert len(bodies) == added > 0 and all(b'"stream":true' in body.replace(b" ", b"") for body in bodies)


@pytest.mark.slow
def test_a_failure_that_leaves_it_open_brings_one_larger_sample_in_its_own_mode():
    batch = load_contract("batch")
    with planted(0.015, streams=False) as url:
        run = check(url, batch)
    seen = failure_rate(run.rates)
    [counted] = [each.counted for each in seen.modes if each.id == "chat"]
    own = [at for at in counted if run.exchanges[at].purpose.checks != ("endpoint.fingerprint",)]
    assert seen.failed and (len(seen.modes), len(own)) == (1, 5 * 73)
    assert row_of(judge(run, batch)).state == "passed"


def test_a_429_and_a_feature_that_always_fails_are_not_the_endpoints_rate(tmp_path):
    contract = contract_of(tmp_path, "max_failure_rate: 0.2\nrows: [{probe: tools.call, on_failure: warn}]")
    judgement = judged(contract, "flaky-429", "tools-rejected")
    assert states(judgement) == {"tools.call": "warned", FAILURE_RATE: "passed"}
    assert row_of(judgement).summary.startswith("0 of ")


@pytest.mark.parametrize(
    ("modes", "state"),
    [
        ({"chat": (0, 30), "chat_stream": (0, 43)}, "passed"),
        ({"chat": (0, 30), "chat_stream": (0, 42)}, "undecided"),
        ({"chat": (0, 2000), "chat_stream": (5, 20)}, "failed"),
        ({"chat": (1, 3), "chat_stream": (0, 60)}, "undecided"),
        ({"chat": (0, 60), "chat_stream": (0, 20), "responses": (20, 20)}, "passed"),
        ({"chat": (0, 80), "chat_stream": (0, 19)}, "undecided"),
        ({"responses": (0, 500)}, "undecided"),
    ],
)
def test_any_of_its_modes_fails_it_and_only_the_whole_passes_it(modes, state):
    assert row_of(judge(with_rates(**modes), AGENT)).state == state


def test_a_run_without_rates_is_undecided_and_a_rate_can_be_waived(tmp_path):
    assert judge(replace(agent_run(0.2), rates=()), AGENT).exit_status == 3
    waiving = contract_of(
        tmp_path, f"extends: agent\nwaivers: [{{id: {FAILURE_RATE}, max_failure_rate: 0.3, reason: we retry}}]"
    )
    assert row_of(judge(agent_run(0.2), waiving)).state == "waived"
    assert judge(agent_run(0.2), contract_of(tmp_path, "extends: agent\nmax_failure_rate: 1")).exit_status == 0


def test_each_built_in_contract_but_basic_has_it_in_the_modes_that_it_uses():
    rows = {name: row_of(load_contract(name)) for name in BUILT_IN}
    assert [name for name, row in rows.items() if not row or row.terms.limit != 0.05] == ["basic"]
    assert [rows[name].modes for name in ("batch", "agent", "codex")] == [
        ("chat",),
        ("chat", "chat-stream"),
        ("responses-stream",),
    ]


def test_the_samples_are_in_the_plan_and_quick_sends_none():
    options, extra = needs_of(Options(), AGENT)
    assert planned_spend(options, extra).requests >= planned_spend(options).requests + 73
    assert needs_of(Options(quick=True), AGENT).extra == needs_of(Options(skip=(FAILURE_RATE,)), AGENT).extra == []


def test_embeddings_alone_have_a_rate(tmp_path):
    contract = contract_of(tmp_path, "max_failure_rate: 0.2\nrows: [{probe: embeddings.basic}]")
    assert judged(contract).exit_status == 0


@pytest.mark.parametrize("value", ["5", "5%", "-0.1", "true", ".nan"])
def test_a_limit_that_is_no_share_is_refused(tmp_path, value):
    with pytest.raises(ContractError, match="share from 0 to 1"):
        contract_of(tmp_path, f"extends: basic\nmax_failure_rate: {value}")


@pytest.mark.parametrize(
    ("verdict", "counts", "state"),
    [
        ("ignored", Rate(2, 60), "passed"),
        ("ignored", Rate(3, 12), "undecided"),
        ("ignored", Rate(9, 12), "failed"),
        ("ignored", None, "failed"),
        ("honoured", Rate(0, 16), "passed"),
        ("honoured", None, "undecided"),
    ],
)
def test_a_row_may_fail_as_often_as_it_says(tmp_path, verdict, counts, state):
    contract = contract_of(tmp_path, "rows: [{probe: params.seed@chat, max_failure_rate: 0.2}]")
    run = with_rates(replace(result("params.seed@chat", verdict), rate=counts), chat=(0, 10))
    assert [row.state for row in judge(run, contract).rows] == [state]


SAYS_HELLO = (
    "custom: hello, request: {messages: [{role: user, content: 'Repeat exactly: hello'}]}, expect: {status: 200}"
)


@pytest.mark.parametrize(
    "row",
    [
        "probe: params.max_tokens",
        "probe: stream.done",
        "rule: tools.id_missing",
        "rule: stream.data_not_json",
        SAYS_HELLO,
    ],
)
def test_a_rows_own_limit_brings_the_tries_that_decide_it(tmp_path, row):
    contract = contract_of(tmp_path, f"rows: [{{{row}, max_failure_rate: 0.3}}]")
    with planted(0) as url:
        run = check(url, contract)
    assert [each.state for each in judge(run, contract).rows] == ["passed"]
    assert run.cost.requests <= 2 * planned_spend(*needs_of(Options(), contract)).requests


@pytest.mark.slow
@pytest.mark.parametrize(("share", "state", "tries"), [(1, "failed", 9), (0.1, "passed", 45), (0.7, "failed", 45)])
def test_tries_that_disagree_bring_a_second_sample(tmp_path, share, state, tries):
    contract = contract_of(tmp_path, "rows: [{probe: stream.done, max_failure_rate: 0.3}]")
    good, bad, chance = create_app(token_delay=0), create_app(["done-missing"], token_delay=0), Random(1)

    async def either(scope, receive, send):
        await (bad if chance.random() < share else good)(scope, receive, send)

    with running(either) as url:
        run = check(url, contract)
    assert ([each.state for each in judge(run, contract).rows], run.result("stream.done").rate.of) == ([state], tries)


@pytest.mark.parametrize(("limit", "state"), [(0.02, "failed"), (0.6, "passed")])
def test_a_rules_rate_counts_what_a_retry_mended(tmp_path, limit, state):
    contract = contract_of(tmp_path, f"extends: agent\nrows: [{{rule: stream.cut_short, max_failure_rate: {limit}}}]")
    assert row_of(judge(agent_run(0.2), contract), "stream.cut_short").state == state


@pytest.mark.parametrize("contract", [None, AGENT])
def test_diff_sees_a_rate_that_has_risen(contract):
    clean, cut = with_rates(chat_stream=(0, 73)), with_rates(chat_stream=(15, 73))

    def effects(before, after):
        return [(each.id, each.effect) for each in diff_runs(before, after, contract).changes]

    assert effects(clean, cut) == [(FAILURE_RATE, "regression")]
    assert effects(cut, clean) == [(FAILURE_RATE, "improvement")]
    assert effects(replace(clean, rates=()), cut) == [(FAILURE_RATE, "newly_found")]
    assert effects(clean, with_rates(chat_stream=(2, 73))) == []


@pytest.mark.parametrize("true", [0.01, 0.05, 0.2])
@pytest.mark.parametrize("size", [73, 365])
def test_intervals_hold_the_true_rate_and_an_endpoint_at_the_limit_is_rarely_accused(true, size):
    odds = {k: comb(size, k) * true**k * (1 - true) ** (size - k) for k in range(size + 1)}
    seen = {k: rate(FAILED, k, size) for k in odds}
    assert 0.93 < sum(odds[k] for k in odds if seen[k].low <= true <= seen[k].high) < 0.98
    assert sum(odds[k] for k in odds if is_above(seen[k], true)) < 0.025
