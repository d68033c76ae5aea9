"""What a soak must show before it passes: calls, formats, a rate, and all its requests within the budget."""

import json
from dataclasses import replace
from functools import cache
from itertools import count

import pytest

from tests.support.contracts import WEATHER, contract_of, states, user, wirecheck
from tests.support.endpoints import endpoint, error
from tests.support.planted import planted, soak
from tests.support.replies import call, chat, completion
from wirecheck.contracts.loading import load_contract
from wirecheck.diff.runs import diff_runs
from wirecheck.soak.judging import judge_run
from wirecheck.soak.workload import SoakWorkload, from_traffic
from wirecheck.wire.run import Stop
from wirecheck.wire.runfile import dump_run, exchange_to_json, load_run

JSON = {"content-type": "application/json"}
CALLS, ARGUMENTS, OUTPUT = "missed.no_call", "missed.bad_arguments", "missed.bad_output"


@cache
def with_faults(*faults):
    """As it is read from its file."""
    with planted(0, 1, *faults) as url:
        return load_run(dump_run(soak(url, requests=40)).encode())


def answering(answer, workload=None, requests=40, **options):
    """`answer` takes the request and its number, and may reply in the mock's place."""
    turns = count()
    with endpoint(front=lambda seen: answer(seen, turns), token_delay=0) as served:
        return soak(served.url, workload or SoakWorkload(("chat",)), requests=requests, **options)


def model_that_calls(every):
    """It answers in words at other times. Only the soak's requests meet it, so the server is sound."""

    def answer(seen, turns):
        is_skipped = b"look things up" in seen.body and next(turns) % every != every - 1
        return is_skipped and (200, JSON, completion("I would rather not."))

    return answer


def regressions(diff):
    return {change.id for change in diff.regressions}


def test_a_sound_server_passes_on_each_share():
    judgement = judge_run(with_faults())
    assert states(judgement) == dict.fromkeys(("endpoint.failure_rate", CALLS, ARGUMENTS, OUTPUT), "passed")


def test_a_server_that_drops_tools_fails_and_the_run_holds_the_proof():
    run = with_faults("tools-ignored")
    assert (judge_run(run).exit_status, states(judge_run(run))[CALLS]) == (1, "failed")
    proof = run.result("tools.call@chat-stream")
    assert [b'"tools"' in run.exchanges[at].request.body for at in proof.deciding] == [True, False]


def test_a_run_that_was_saved_without_that_proof_could_not_tell():
    run = with_faults("tools-ignored")
    older = replace(run, results=tuple(each for each in run.results if each.layer == "missed"))
    assert (judge_run(older).exit_status, states(judge_run(older))[CALLS]) == (3, "undecided")


def test_a_format_that_the_api_guarantees_needs_no_other_proof():
    judgement = judge_run(with_faults("response-format-ignored"))
    assert (judgement.exit_status, states(judgement)[OUTPUT]) == (1, "failed")


def test_prose_that_runs_to_the_limit_misses_its_format():
    run = answering(lambda seen, _: b"ticket" in seen.body and (200, JSON, completion("Sure, I", finish="length")))
    assert (run.soak.whole.output_fits.of, states(judge_run(run))[OUTPUT]) == (8, "failed")


@pytest.mark.parametrize(("every", "state", "status"), [(2, "warned", 0), (1000, "undecided", 3)])
def test_a_weak_model_never_fails_the_server_and_one_that_never_calls_is_no_pass(every, state, status):
    judgement = judge_run(answering(model_that_calls(every)))
    assert (states(judgement)[CALLS], judgement.exit_status) == (state, status)


def test_arguments_that_never_fit_are_no_pass():
    wrong = 200, JSON, completion(calls=[call('{"number":"x"}', name="track_parcel")])
    judgement = judge_run(answering(lambda seen, _: b"look things up" in seen.body and wrong))
    assert (states(judgement)[ARGUMENTS], judgement.exit_status) == ("undecided", 3)


def test_a_forced_call_of_the_applications_own_is_judged_under_any_contract():
    workload = from_traffic([chat(tools=[WEATHER], tool_choice="required")])
    run = answering(lambda seen, _: "tool_choice" in seen.fields and (200, JSON, completion()), workload, 20)
    assert states(judge_run(run, load_contract("batch")))[CALLS] == "failed"


@pytest.mark.parametrize(
    ("contract", "state"),
    [
        ("extends: agent", "failed"),
        ("extends: opencode", "failed"),
        ("extends: chat", None),
        ("rows: [{probe: tools.call, on_failure: warn}]", "warned"),
        ("rows: [{probe: tools.call, accept: [honoured, ignored]}]", None),
        ("extends: agent\nwaivers: [{id: tools.call, reason: known}]", "waived"),
        ("extends: agent\nwaivers: [{id: tools.call, reason: known, verdict: rejected}]", "failed"),
    ],
)
def test_a_contract_judges_the_shares_that_it_needs(tmp_path, contract, state):
    assert states(judge_run(with_faults("tools-ignored"), contract_of(tmp_path, contract))).get(CALLS) == state


def test_refused_tools_pass_only_a_contract_that_needs_none():
    run = with_faults("tools-rejected")
    assert (judge_run(run).exit_status, states(judge_run(run))[CALLS]) == (3, "undecided")
    assert "--contract chat" in next(row.summary for row in judge_run(run).rows if row.id == CALLS)
    assert CALLS not in states(judge_run(run, load_contract("chat")))
    assert states(judge_run(run, load_contract("agent")))[CALLS] == "failed"


def test_a_refused_conversation_is_no_pass():
    judgement = judge_run(answering(lambda seen, _: b"how to care" in seen.body and error(400)))
    assert judgement.exit_status == 3 and "conversation in chat" in judgement.caveat


@pytest.mark.parametrize(("failures", "status"), [(2, 0), (3, 3), (20, 1)])
def test_a_failure_rate_above_the_usual_limit_is_no_pass_under_a_contract_that_has_none(tmp_path, failures, status):
    run = answering(lambda seen, turns: b"help desk" in seen.body and next(turns) < failures and error(503))
    rules_alone = contract_of(tmp_path, "modes: [chat]\nrows: [{rule: tools.id_missing}]")
    assert [judge_run(run, contract).exit_status for contract in (None, rules_alone)] == [status, status]


def test_a_rule_that_crashed_is_no_pass():
    assert judge_run(replace(with_faults(), bugs=("a check crashed",))).exit_status == 3


@pytest.mark.parametrize(
    ("fault", "share"), [("tools-ignored", CALLS), ("tools-rejected", CALLS), ("response-format-ignored", OUTPUT)]
)
def test_a_share_that_falls_is_a_regression(fault, share):
    sound, faulty = with_faults(), with_faults(fault)
    assert share in regressions(diff_runs(sound, faulty))
    assert diff_runs(faulty, faulty).exit_status == diff_runs(faulty, sound).exit_status == 0


def test_under_a_contract_only_a_share_that_it_needs_is_a_regression():
    runs = with_faults(), with_faults("tools-ignored")
    assert [regressions(diff_runs(*runs, load_contract(name))) for name in ("agent", "chat")] == [{CALLS}, set()]


def test_soaks_that_cannot_be_compared_show_no_absence_of_regression():
    few = [answering(model_that_calls(every), requests=10) for every in (2, 1000)]
    assert diff_runs(*few).exit_status == 3
    assert diff_runs(with_faults(), few[0]).caveat == "the soaks have no mode in common"


@pytest.fixture
def long_prompt(tmp_path):
    path = tmp_path / "t.jsonl"
    path.write_text(json.dumps(exchange_to_json(chat(messages=[user("word " * 80_000)]))) + "\n")
    return path


def test_a_plan_above_the_default_budget_is_refused_before_it_spends(long_prompt):
    with endpoint() as served:
        outcome = wirecheck("soak", served.url, "--from", long_prompt)
        plan = wirecheck("soak", served.url, "--from", long_prompt, "--plan")
    assert (outcome.exit_code, served.seen) == (2, []) and "default budget of 500,000" in outcome.stderr
    assert plan.exit_code == 0 and "needs --budget" in plan.stdout


@pytest.mark.parametrize(("bounds", "sent"), [(("--duration", 600), 4), (("--budget", 250_000), 2)])
def test_a_soak_that_reaches_its_budget_keeps_its_results_and_could_not_tell(long_prompt, tmp_path, bounds, sent):
    billed = 200, JSON, completion() | {"usage": {"prompt_tokens": 100_000, "completion_tokens": 1}}
    with endpoint(front=lambda seen: len(seen.body) > 100_000 and billed) as served:
        given = "--from", long_prompt, "--concurrency", 1, "--json", tmp_path / "s.json"
        outcome = wirecheck("soak", served.url, *bounds, *given)
    run = load_run((tmp_path / "s.json").read_bytes())
    assert sum(len(seen.body) > 100_000 for seen in served.seen) == run.soak.whole.unusable.of == sent
    assert (outcome.exit_code, run.stopped) == (3, "budget") and "larger --budget" in " ".join(outcome.stdout.split())


def costing(usage):
    return 200, JSON, completion() | {"usage": {"prompt_tokens": 10} | usage}


@pytest.mark.parametrize("usage", [{"completion_tokens": 30_000}, {"completion_tokens": 5, "total_tokens": 30_010}])
def test_requests_in_flight_count_at_the_size_that_replies_have_shown(usage):
    run = answering(lambda seen, _: seen.body and costing(usage), from_traffic([chat()]), 100, concurrencies=(100,))
    assert 300_000 < run.cost.input_tokens + run.cost.output_tokens <= 500_000
    assert (run.stopped, judge_run(run).exit_status) == ("budget", 3)


def test_a_last_reply_that_passes_the_budget_is_no_pass():
    costly = costing({"completion_tokens": 600_000})
    run = answering(lambda seen, _: b'"tool_call_id"' in seen.body and costly, requests=5, concurrencies=(1,))
    assert (run.soak.whole.unusable.of, run.stopped, judge_run(run).exit_status) == (5, "budget", 3)


def test_the_first_requests_keep_to_the_budget_too():
    with endpoint(front=lambda seen: seen.body and costing({"completion_tokens": 30_000})) as served:
        outcome = wirecheck("soak", served.url, "--budget", 40_000)
    assert (outcome.exit_code, sum(bool(seen.body) for seen in served.seen)) == (3, 1)
    assert "--budget" in outcome.output


NOTICE = 200, JSON, completion("Your credit has run out.")


@pytest.mark.parametrize("after", [0, 30])
def test_one_text_whatever_is_asked_is_no_pass(after):
    run = answering(lambda seen, turns: b"help desk" in seen.body and next(turns) >= after and NOTICE)
    run = load_run(dump_run(run).encode())
    judgement = judge_run(run, load_contract("chat"))
    assert judgement.exit_status == 3 and f'{40 - after} of 40 replies were "Your credit' in judgement.caveat
    assert diff_runs(run, run).exit_status == 3


@pytest.mark.parametrize(("answer", "status"), [("Your credit has run out.", 3), ("no", 0)])
def test_one_text_for_recorded_requests_passes_only_where_the_recording_has_it(answer, status):
    recorded = [chat(completion(text), messages=[user(f"Is {text} spam?")]) for text in ("Yes.", "No.")]
    run = answering(
        lambda seen, _: b"spam" in seen.body and (200, JSON, completion(answer)), from_traffic(recorded), 20
    )
    assert judge_run(run).exit_status == status


def test_a_failure_outweighs_the_budget():
    assert judge_run(replace(with_faults("tools-ignored"), stopped=Stop.BUDGET)).exit_status == 1
