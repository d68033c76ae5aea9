"""A window passes only in the modes, and for the requests, in which a prompt of that size was seen to arrive."""

import json
import re

import httpx
import pytest

from tests.support.contracts import check, contract_of, states, wirecheck, written
from tests.support.endpoints import endpoint, error
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.running import needs_of
from wirecheck.engine.forecast import planned_spend
from wirecheck.engine.selection import Options
from wirecheck.wire.budget import DEFAULT_BUDGET

BOTH = "modes: [chat, chat-stream]\ncontext_window: 3000\n"
LONG = 6_000
"""Characters, which are about 1,400 tokens."""


def without_start(text):
    return text[-LONG:]


def without_middle(text):
    return text[: LONG // 2] + text[-LONG // 2 :]


def changing(change, when=lambda fields: True):
    def front(seen):
        fields = seen.fields
        if when(fields) and len(seen.body) > LONG + 1_000:
            message = fields["messages"][-1]
            holder, key = (
                (message, "content") if isinstance(message["content"], str) else (message["content"][0], "text")
            )
            holder[key] = change(holder[key])
            seen.body = json.dumps(fields).encode()

    return front


def forgetting(text):
    """The count stays, as where the model forgets."""
    return text.replace("zeppelin", "airplane")


def counting_what_was_sent(upstream, cut):
    def front(seen):
        def ask():
            return httpx.post(f"{upstream}/chat/completions", json=seen.fields, trust_env=False).json()

        if len(seen.body) <= LONG + 1_000:
            return None
        usage = ask()["usage"]
        changing(cut)(seen)
        return 200, {"content-type": "application/json"}, ask() | {"usage": usage}

    return front


def measured(contract, *faults, only=("context_window",), **server):
    with endpoint(*faults, token_delay=0, **server) as served:
        run = check(served.url, contract, only=only)
    return judge(run, contract), run, [seen.fields for seen in served.seen if len(seen.body) > 4_000]


def facts(run, mode):
    return run.result(f"params.context_overflow@{mode}").facts


@pytest.mark.slow
@pytest.mark.parametrize("field", ["stream", "tools"])
@pytest.mark.parametrize("name", ["agent", "claude-code"])
def test_a_cut_of_some_requests_fails(name, field):
    front = changing(without_start, lambda fields: fields.get(field))
    judgement, _, _ = measured(load_contract(name), front=front, window=32_000)
    assert states(judgement)["context_window"] == "failed"


def test_each_mode_has_its_own_facts_under_default_modes(tmp_path):
    contract = contract_of(tmp_path, "context_window: 3000\nrows: [probe: stream.basic]")
    judgement, run, _ = measured(contract, front=changing(without_start, lambda fields: fields.get("stream")))
    assert judgement.exit_status == 1
    assert facts(run, "chat")["window_at_least"] >= 3_000 > facts(run, "chat-stream")["window_at_most"]


def test_a_further_mode_costs_one_prompt_that_a_cache_may_hold(tmp_path):
    judgement, _, sent = measured(contract_of(tmp_path, BOTH))
    assert judgement.exit_status == 0
    assert [bool(fields.get("stream")) for fields in sent] == [False, False, True]
    whole, streamed = (fields["messages"][0]["content"] for fields in sent[1:])
    assert whole != streamed and whole[:-200] == streamed[: len(whole) - 200]
    assert not any("tools" in fields for fields in sent)


def test_a_mode_with_a_larger_window_is_not_blamed_for_another(tmp_path):
    def front(seen):
        return error(400, "too long") if len(seen.body) > LONG and not seen.fields.get("stream") else None

    _, run, _ = measured(contract_of(tmp_path, BOTH), front=front)
    assert facts(run, "chat")["window_at_most"] < 3_000 <= facts(run, "chat-stream")["window_at_least"]


def test_a_run_without_a_window_shows_none_in_a_mode_that_it_did_not_measure(tmp_path):
    with endpoint(token_delay=0, window=4_000) as served:
        run = served.check(only=("params.context_overflow",), modes=("chat", "chat-stream"))
    assert run.result("params.context_overflow@chat-stream").verdict == "rejected"
    assert states(judge(run, contract_of(tmp_path, BOTH)))["context_window"] == "undecided"


@pytest.mark.parametrize("cut", [without_start, without_middle])
def test_a_count_of_what_was_sent_is_no_pass(tmp_path, cut):
    contract = contract_of(tmp_path, "context_window: 3000")
    with endpoint(key=None, token_delay=0) as upstream:
        judgement, _, _ = measured(contract, front=counting_what_was_sent(upstream.url, cut))
    assert judgement.exit_status == 3 and "did not repeat a code word" in judgement.rows[0].summary


def test_a_count_without_the_cached_tokens_is_no_cut(tmp_path):
    with endpoint(key=None, token_delay=0, window=20_000) as upstream:

        def front(seen):
            if len(seen.body) < LONG:
                return None
            body = httpx.post(f"{upstream.url}/chat/completions", json=seen.fields, trust_env=False).json()
            cached.append(body["usage"]["prompt_tokens_details"]["cached_tokens"])
            body["usage"]["prompt_tokens"] -= cached[-1]
            return 200, {"content-type": "application/json"}, body

        cached = []
        judgement, _, _ = measured(contract_of(tmp_path, "context_window: 9000"), front=front)
    assert judgement.exit_status == 0 and max(cached) > 1_000


def test_a_cut_of_the_middle_is_no_pass_without_counts(tmp_path):
    judgement, _, _ = measured(contract_of(tmp_path, BOTH), "no-usage", front=changing(without_middle))
    assert judgement.exit_status == 3


def test_a_model_that_never_recalls_is_judged_by_the_count(tmp_path):
    assert measured(contract_of(tmp_path, BOTH), "weak-model")[0].exit_status == 0


@pytest.mark.parametrize(
    ("faults", "window", "status"),
    [((), 8_000, 3), ((), 2_500, 1), (("context-overflow-silently-cut",), 2_500, 1)],
)
def test_a_model_that_forgets_is_not_blamed_and_hides_no_small_window(tmp_path, faults, window, status):
    judgement, _, _ = measured(contract_of(tmp_path, BOTH), *faults, front=changing(forgetting), window=window)
    assert judgement.exit_status == status


def test_a_count_that_shows_a_cut_needs_no_code_word(tmp_path):
    contract = contract_of(tmp_path, BOTH + "rows: [probe: params.context_overflow]")
    judgement, _, _ = measured(contract, "context-overflow-silently-cut", front=changing(forgetting), window=5_000)
    assert states(judgement)["context_window"] == "passed"


def test_the_waiver_for_a_model_that_forgets_goes_by_the_count(tmp_path):
    contract, saved = written(tmp_path, BOTH), tmp_path / "run.json"
    with endpoint(token_delay=0, front=changing(forgetting), window=2_500) as served:
        wirecheck("check", served.url, "--contract", contract, "--json", saved)
    waivers = wirecheck("contract", "init", "--contract", contract, "--waive", saved).stdout
    values = [int(value) for value in re.findall(r"context_window: (\d+)", waivers)]
    assert values and min(values) > 2_000


def test_room_for_thinking_does_not_make_the_window_smaller(tmp_path):
    def front(seen):
        limit = seen.fields.get("max_completion_tokens") or seen.fields.get("max_tokens") or 0
        return error(400, "prompt and limit are too long") if len(seen.body) > 9_000 and limit > 500 else None

    judgement, _, _ = measured(contract_of(tmp_path, BOTH), "thinks-at-length", front=front)
    assert judgement.exit_status == 0


@pytest.mark.parametrize("faults", [(), ("thinking-unbounded",), ("thinks-in-tags",)])
def test_thinking_that_fills_the_window_has_lost_no_code_word(tmp_path, faults):
    assert measured(contract_of(tmp_path, BOTH), "thinks-at-length", *faults, window=3_050)[0].exit_status == 0


def test_a_server_without_tools_still_shows_its_window():
    def front(seen):
        return error(400, "tools are not supported") if seen.fields.get("tools") else None

    assert states(measured(load_contract("agent"), front=front)[0])["context_window"] == "passed"


def test_a_large_window_fits_the_default_budget(tmp_path):
    contract = contract_of(tmp_path, "extends: basic\ncontext_window: 128000")
    assert 2 * 128_000 < planned_spend(*needs_of(Options(), contract)).tokens < DEFAULT_BUDGET
