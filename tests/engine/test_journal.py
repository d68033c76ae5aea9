"""A run can be replayed from its journal, and resumed from any part of it."""

import json
from dataclasses import replace
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.endpoints import KEY, endpoint, error, verdicts
from wirecheck.engine.check import run_check
from wirecheck.engine.diagnosis import CannotCheck
from wirecheck.engine.journal import Journal
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.wire.run import Stop

NOWHERE = Target("http://127.0.0.1:9/v1", "mock-1", KEY)
SOME = Options(only=("params.log*", "params.stop", "messages.system", "tools.call"), modes=("chat", "chat-stream"))


def journalled(served, options=SOME, earlier=None):
    """The run, and all the lines of its journal."""
    lines = [*(earlier or ())]
    journal = Journal(lines.append) if earlier is None else Journal.read(b"".join(earlier).splitlines(), lines.append)
    return run_check(Target(served.url, "mock-1", KEY), options, journal=journal), lines


def replayed(lines, options=SOME):
    return run_check(NOWHERE, options, journal=Journal.read(b"".join(lines).splitlines()))


@pytest.fixture(scope="module")
def recorded():
    with endpoint("logprobs-ignored", token_delay=0) as served:
        return journalled(served)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["flaky-503", "flaky-empty", "response-cache", "several-backends", "not-repeatable"])
def test_a_replay_gives_the_same_run_and_sends_nothing(fault):
    with endpoint(fault, "stop-ignored", token_delay=0) as served:
        run, lines = journalled(served)
        sent = len(served.seen)
        again = run_check(Target(served.url, "mock-1", KEY), SOME, journal=Journal.read(lines))
        assert len(served.seen) == sent
    assert (again.results, again.findings, again.rates, again.stopped) == (run.results, run.findings, run.rates, None)
    assert again.exchanges == run.exchanges


def test_each_exchange_says_why_it_was_sent():
    turns = count()
    with endpoint(front=lambda seen: "user" in seen.fields and not next(turns) and error(503)) as served:
        run, lines = journalled(served, Options(only=("params.user@chat",)))
    failed = next(at for at, each in enumerate(run.exchanges) if each.response.status == 503)
    first, retry = run.exchanges[failed].purpose, run.exchanges[failed + 1].purpose
    assert (first.checks, first.control, first.retry_of) == (("params.user@chat",), False, None)
    assert retry == replace(first, retry_of=failed)
    assert run.exchanges[0].purpose.checks == ()
    assert json.loads(lines[1 + failed])["exchange"]["purpose"]["checks"] == ["params.user@chat"]
    assert KEY.encode() not in b"".join(lines)


@settings(max_examples=25)
@given(st.data())
def test_a_journal_with_parts_missing_passes_nothing_that_the_whole_one_failed(recorded, data):
    run, lines = recorded
    whole = b"".join(lines[:-1])
    start = data.draw(st.integers(len(lines[0]), len(whole) - 1))
    part = replayed([whole[:start] + whole[start + data.draw(st.integers(1, len(whole))) :] + b"\n"])
    decided = {each.id: each.verdict for each in part.results if each.verdict.decided and each.mode}
    assert decided.items() <= verdicts(run).items()


def test_a_request_that_the_journal_lacks_is_undecided(recorded):
    run = replayed(recorded[1], replace(SOME, only=("params.top_p",)))
    assert (run.stopped, run.result("params.top_p@chat").reason) == (Stop.INTERRUPTED, "not_in_journal")


@pytest.mark.slow
@pytest.mark.parametrize("faults", [(), ("stop-ignored", "tool-choice-none-ignored", "done-missing")])
def test_a_whole_run_that_is_killed_and_resumed_costs_little_more(faults):
    with endpoint(*faults) as served:
        run, lines = journalled(served, Options())
        for kept in (len(lines) // 7, len(lines) * 5 // 6):
            before = len(served.seen)
            resumed, all_lines = journalled(served, Options(), [*lines[:kept], lines[kept][:50]])
            assert verdicts(resumed) == verdicts(run)
            assert kept + len(served.seen) - before <= 1.1 * run.cost.requests
    assert verdicts(replayed(all_lines, Options())) == verdicts(run)


def test_no_old_control_is_held_against_a_new_treatment():
    options = Options(only=("params.logit_bias@chat",), concurrency=1)
    with endpoint("logit-bias-ignored") as served:
        _, lines = journalled(served, options)
        for kept in range(2, len(lines) - 1):
            run, _ = journalled(served, options, lines[:kept])
            result = run.result("params.logit_bias@chat")
            assert result.verdict == "ignored"
            assert len({run.exchanges[at].purpose.sitting for at in result.deciding}) == 1


@pytest.mark.parametrize("name", ["stream.closes", "usage.cached_tokens", "responses.previous_response_id@responses"])
def test_timing_and_stored_state_are_tested_again(name):
    options = Options(only=(name,))
    with endpoint() as served:
        _, lines = journalled(served, options)
    with endpoint() as restarted:
        run, _ = journalled(restarted, options, lines[:-1])
    assert run.result(name).verdict == "honoured"
    assert {run.exchanges[at].purpose.sitting for at in run.result(name).deciding} == {1}


@pytest.mark.parametrize(("status", "stop"), [(402, Stop.ACCESS_LOST), (502, Stop.SERVER_GONE)])
def test_what_stopped_a_run_is_not_replayed(recorded, status, stop):
    fails_after = [12]
    with endpoint("logprobs-ignored", front=lambda _: len(served.seen) > fails_after[0] and error(status)) as served:
        stopped, lines = journalled(served)
        fails_after[0] = 10_000
        run, _ = journalled(served, earlier=lines)
    assert (stopped.stopped, run.stopped) == (stop, None)
    assert verdicts(run) == verdicts(recorded[0])
    assert [finding.id for finding in run.findings] == [finding.id for finding in recorded[0].findings]
    assert not run.rates[0].failed


def test_each_sitting_has_a_budget_of_its_own(recorded):
    small, lines, sittings = replace(SOME, budget=700), None, 0
    with endpoint("logprobs-ignored") as served:
        while (sittings := sittings + 1) < 20 and (outcome := journalled(served, small, lines))[0].stopped:
            lines = outcome[1]
    assert 1 < sittings < 20
    assert verdicts(outcome[0]) == verdicts(recorded[0])
    assert len(outcome[0].resumed) == sittings - 1


def test_a_server_that_is_gone_leaves_what_the_journal_decides(recorded):
    run, lines = recorded
    part = run_check(NOWHERE, SOME, journal=Journal.read(lines[:-4], [].append))
    assert (part.stopped, verdicts(part)["params.logprobs@chat"]) == (
        Stop.SERVER_GONE,
        verdicts(run)["params.logprobs@chat"],
    )


def test_another_server_at_the_same_address_is_refused(recorded):
    def adds_a_prompt(seen):
        if "messages" in seen.fields:
            messages = [{"role": "system", "content": "Be kind."}, *seen.fields["messages"]]
            seen.body = json.dumps(seen.fields | {"messages": messages}).encode()

    with endpoint(front=adds_a_prompt) as served, pytest.raises(CannotCheck, match="the server has changed"):
        journalled(served, earlier=recorded[1][:10])


def test_a_complaint_in_the_place_of_the_text_does_not_outlast_a_kill(recorded):
    message = {"role": "assistant", "content": "Please top up your balance to go on."}
    complaint = {"object": "chat.completion", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
    fails_after = [5]

    def front(_):
        return len(served.seen) > fails_after[0] and (200, {"content-type": "application/json"}, complaint)

    with endpoint("logprobs-ignored", front=front) as served:
        _, lines = journalled(served, replace(SOME, concurrency=1))
        fails_after[0] = 10_000
        run, _ = journalled(served, earlier=lines[:10])
    assert b"top up" in lines[9]
    assert not any(b"top up" in exchange.response.body for exchange in run.exchanges)


def test_repeats_have_one_request_and_a_result_names_its_control():
    with endpoint("parallel-false-ignored", token_delay=0) as served:
        run = served.check(only=("tools.parallel_false@chat", "endpoint.bad_key"))
    result = run.result("tools.parallel_false@chat")
    treatment, control = (json.loads(run.exchanges[at].request.body) for at in (result.deciding[0], result.control))
    assert treatment == control | {"parallel_tool_calls": False}
    decided = run.exchanges[result.deciding[0]]
    repeats = [each for each in run.exchanges if each.purpose.request == decided.purpose.request]
    assert len({each.purpose.key for each in repeats}) > 1 == len({each.request.body for each in repeats})
    wrong_key = run.exchanges[run.result("endpoint.bad_key").deciding[0]]
    same_body = [each for each in run.exchanges if each.request.body == wrong_key.request.body]
    assert len({each.purpose.request for each in same_body}) == 2
