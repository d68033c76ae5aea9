"""`soak` against the mock: what it counts, how it is bounded, and how it is judged."""

import json
import os
import signal
import time
from itertools import count
from math import ceil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.test_network import tls_port  # noqa: F401 (a fixture)
from tests.support.contracts import WEATHER, contract_of, failed, states, user, wirecheck
from tests.support.endpoints import KEY, endpoint
from tests.support.planted import planted, soak, soaked
from wirecheck.contracts.loading import load_contract
from wirecheck.diff.runs import diff_runs
from wirecheck.experiment.calls import Reply
from wirecheck.report.measures import cautions_of
from wirecheck.soak.judging import judge_run
from wirecheck.soak.plan import plan_of
from wirecheck.soak.samples import Sample
from wirecheck.soak.session import SoakOptions
from wirecheck.soak.tally import SampleTally
from wirecheck.soak.timing import Timing, timing_of
from wirecheck.soak.workload import SoakWorkload, from_traffic
from wirecheck.wire.exchange import Exchange, Read, Request, Response
from wirecheck.wire.modes import MODES
from wirecheck.wire.reading import Reading
from wirecheck.wire.runfile import dump_run, exchange_to_json, load_run
from wirecheck.wire.sse import DONE_EVENT, write_json

URL = "http://localhost:1/v1/chat/completions"
ERROR = {"error": {"message": "no", "type": "server_error", "code": None, "param": None}}
JSON = {"content-type": "application/json"}


def is_soaks(seen):
    return b"help desk" in seen.body


def recorded(body, message=None, status=200):
    reply = {"choices": [{"message": message or {"role": "assistant", "content": "hi"}, "finish_reason": "stop"}]}
    return Exchange(
        Request("POST", URL, {}, json.dumps(body).encode()), Response(status, JSON, json.dumps(reply).encode())
    )


def test_on_the_clean_mock_nothing_is_wrong_in_any_mode():
    with planted(0) as url:
        run = soak(url, SoakWorkload(tuple(MODES)), requests=10 * len(MODES))
    assert {each.name for each in run.soak.by_mode} == set(MODES)
    assert (run.results, [each.id for each in run.findings if each.severity != "note"], run.bugs) == ((), [], ())
    for each in run.soak.by_mode:
        assert (each.calls_made.count, each.calls_made.of, each.arguments_fit.count) == (2, 2, 2)
        assert (each.output_fits.count, each.whole_time.count) == (2, 10)
        assert bool(each.time_to_first_token) == bool(each.time_between_tokens) == MODES[each.name].streamed


def test_each_cause_is_counted_exactly_and_has_its_example():
    turns = count()
    answers = {0: (503, JSON, ERROR), 1: (200, JSON, b"{"), 3: (429, JSON | {"retry-after-ms": "1"}, ERROR)}
    with endpoint(front=lambda seen: is_soaks(seen) and answers.get(next(turns) % 6), token_delay=0) as served:
        run = load_run(dump_run(soak(served.url, requests=18, concurrencies=(1, 3))).encode())
        assert sum(map(is_soaks, served.seen)) == 36 and served.most_in_flight <= 3
    causes = {"http_503": 3, "not_json": 3, "http_429": 3}
    assert [(each.name, each.causes) for each in run.soak.by_concurrency] == [("1", causes), ("3", causes)]
    assert (run.rates[0].id, run.rates[0].failed, run.rates[0].of) == ("failed", 18, 36)
    shown = {each.id: run.exchanges[each.deciding[0]].response.status for each in run.results}
    assert shown == {"unusable.http_503": 503, "unusable.not_json": 200, "unusable.http_429": 429}
    assert KEY not in dump_run(run)


def test_calls_and_schemas_that_are_missed_are_no_unusable_replies():
    turns = count()

    def front(seen):
        if not is_soaks(seen) or not (b"look things up" in seen.body or b"ticket" in seen.body):
            return None
        call = {"id": "call_1", "type": "function", "function": {"name": "track_parcel", "arguments": '{"number":"x"}'}}
        calls = {"tool_calls": [call]} if seen.fields.get("tools") and next(turns) % 2 else {}
        return 200, JSON, {"choices": [{"message": {"content": "{}", **calls}, "finish_reason": "stop"}]}

    with endpoint(front=front, token_delay=0) as served:
        run = soak(served.url, SoakWorkload(("chat",)), requests=20)
    whole = run.soak.whole
    counts = [
        (each.count, each.of) for each in (whole.unusable, whole.calls_made, whole.arguments_fit, whole.output_fits)
    ]
    assert counts == [(0, 20), (2, 4), (0, 2), (0, 4)]
    assert {each.id for each in run.results} == {"missed.no_call", "missed.bad_arguments", "missed.bad_output"}


def test_backends_are_told_apart():
    turns = count()

    def front(seen):
        name = ("north", "south")[next(turns) % 2]
        choice = {"message": {"content": "hi" * (name == "north")}, "finish_reason": "stop"}
        return is_soaks(seen) and (200, JSON, {"provider": name, "choices": [choice]})

    with endpoint(front=front) as served:
        run = soak(served.url, SoakWorkload(("chat",)), requests=10)
    assert [(each.name, each.causes) for each in run.soak.by_backend] == [("north", {}), ("south", {"empty": 5})]


def test_a_kind_of_request_that_is_always_refused_is_left_out_and_named():
    with planted(0, 1, "tools-rejected") as url:
        run = soak(url, requests=30, concurrencies=(1,))
    assert set(run.soak.left_out) == {"tool call in chat-stream", "tool result in chat-stream"}
    assert (run.rates[0].failed, run.rates[0].of) == (0, 26)


def test_a_rules_rate_is_over_the_replies_that_could_break_it():
    with planted(0, 1, "tool-index-missing") as url:
        run = soak(url, requests=20)
    assert {each.id: (each.failed, each.of) for each in run.rates}["tools.index_missing"] == (4, 4)
    assert (judge_run(run).exit_status, failed(judge_run(run, load_contract("agent")))) == (0, {"tools.index_missing"})


@pytest.mark.slow
def test_a_contract_judges_the_rate_and_lets_what_it_allows_pass(tmp_path):
    agent, cut = load_contract("agent"), soaked(0.3)
    assert [judge_run(run, agent).exit_status for run in (soaked(0), cut)] == [0, 1]
    assert [judge_run(run).exit_status for run in (soaked(0), cut)] == [0, 1]
    assert failed(judge_run(cut, agent)) == {"endpoint.failure_rate"}
    assert "stream.cut_short" in failed(judge_run(cut, load_contract("basic")))
    assert judge_run(soaked(0), contract_of(tmp_path, "extends: agent\nmax_failure_rate: 0.01")).exit_status == 3
    of_probes = judge_run(soaked(0), contract_of(tmp_path, "rows: [{probe: params.seed}]"))
    assert (of_probes.exit_status, [each.what for each in of_probes.not_tested]) == (3, ["params.seed"])
    for limit, state in ((0.05, "failed"), (0.6, "passed")):
        contract = contract_of(tmp_path, f"rows: [{{rule: stream.cut_short, max_failure_rate: {limit}}}]")
        assert states(judge_run(cut, contract)) == {"stream.cut_short": state}
    assert [diff_runs(soaked(0), after).exit_status for after in (soaked(0, 2), cut)] == [0, 1]


def test_a_budget_is_shared_by_the_concurrencies_and_a_plan_is_an_upper_bound():
    with planted(0) as url:
        run = soak(url, requests=10_000, budget=8_000, concurrencies=(1, 4))
    assert (run.stopped, [each.name for each in run.soak.by_concurrency]) == ("budget", ["1", "4"])
    assert 5_000 < run.cost.input_tokens + run.cost.output_tokens <= 8_000
    assert judge_run(run).exit_status == 3
    most, whole = plan_of(SoakWorkload(), SoakOptions(40, concurrencies=(1, 4))).most, soaked(0).soak.whole
    assert most.requests == whole.unusable.of
    assert whole.input_tokens < most.input_tokens and whole.output_tokens < most.output_tokens


def test_a_duration_ends_it_and_so_does_a_server_that_has_died():
    with planted(0) as url:
        assert soak(url, duration=0.2).stopped is None
    with planted(0, 1, "dies-halfway") as url:
        run = soak(url, requests=10_000)
    assert run.stopped == "server_gone" and run.cost.requests < 120


def test_rpm_spaces_the_requests_and_the_wait_is_not_timed():
    times = []
    with endpoint(front=lambda _: times.append(time.monotonic())) as served:
        run = soak(served.url, requests=8, rpm=240)
    assert times[-1] - times[-9] > 7 * 0.25
    assert (run.soak.whole.whole_time.count, run.soak.whole.whole_time.p50 < 4 * 0.25) == (8, True)


def test_a_429_holds_every_request_back_and_is_named():
    times = []

    def front(seen):
        if is_soaks(seen):
            times.append(time.monotonic())
        return len(times) == 1 and (429, JSON | {"retry-after": "1.5"}, ERROR)

    with endpoint(front=front) as served:
        run = soak(served.url, requests=20, concurrencies=(2,))
    assert sum(each < times[0] + 1.5 for each in times) < 5
    assert "1 request got a 429" in cautions_of(run)[0]


def test_ctrl_c_keeps_the_results(tmp_path, request):
    # A shell starts its background jobs with SIGINT ignored.
    before, turns = signal.signal(signal.SIGINT, signal.default_int_handler), count()
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    with endpoint(front=lambda _: os.kill(os.getpid(), signal.SIGINT) if next(turns) == 20 else None) as served:
        outcome = wirecheck("soak", served.url, "--requests", 500, "--json", tmp_path / "s.json")
    run = load_run((tmp_path / "s.json").read_bytes())
    assert (outcome.exit_code, run.stopped) == (3, "interrupted")
    assert 8 < run.rates[0].of < 25 and "First token" in outcome.stdout


def test_recorded_requests_go_as_they_were(tmp_path):
    call = {"id": "call_1", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}
    body = {"model": "old", "messages": [user("What is the weather in Paris?")], "tools": [WEATHER], "user": "u1"}
    exchanges = [recorded(body, {"tool_calls": [call]}), recorded(body | {"n": "many"}, status=400)]
    (tmp_path / "t.jsonl").write_text("".join(json.dumps(exchange_to_json(each)) + "\n" for each in exchanges))
    with endpoint(token_delay=0) as served:
        arguments = "soak", served.url, "--from", tmp_path / "t.jsonl", "--requests", 3
        assert wirecheck(*arguments, "--plan").exit_code == 0 and served.seen == []
        outcome = wirecheck(*arguments)
    assert [seen.fields for seen in served.seen[-3:]] == [
        body | {"model": "mock-1", "max_tokens": 1024, "store": False}
    ] * 3
    assert outcome.exit_code == 0 and "3/3 100%" in outcome.stdout
    assert wirecheck(*arguments, "--mode", "responses").exit_code == 2


def test_few_requests_are_said_to_show_little():
    with endpoint(token_delay=0) as served:
        outcome = wirecheck("soak", served.url, "--requests", 3)
    assert outcome.exit_code == 0 and "with 1 warning" in outcome.stdout and "raise --requests" in outcome.stdout


def test_a_long_recording_is_sampled_evenly(monkeypatch):
    monkeypatch.setattr("wirecheck.soak.workload.MOST_RECORDED", 50)
    workload = from_traffic((recorded({"messages": [user("hi")], "seed": at}) for at in range(500)), ["chat-stream"])
    assert (len(workload.recorded), workload.left_out) == (50, 450)
    assert 15 < sum(each.body["seed"] < 250 for each in workload.recorded) < 35
    assert all(each.body["stream"] for each in workload.recorded)


def test_the_first_token_is_no_role_and_no_comment_and_has_come_when_its_event_is_whole():
    def chunk(finish=None, **delta):
        return write_json({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    word = chunk(content="a")
    pieces = [b": wait\n\n" + chunk(role="assistant", content=""), word[:9], word[9:], word, word * 2, word]
    pieces += [chunk("stop") + DONE_EVENT, b"\n"]
    reads = tuple(Read(at + 1.0, len(b"".join(pieces[: at + 1]))) for at in range(len(pieces)))
    exchange = Exchange(Request("POST", URL, {}, b'{"stream":true}'), Response(200, {}, b"".join(pieces), reads))
    assert timing_of(Reply(0, Reading(exchange))) == Timing(7.0, 3.0, [1.0, 1.0, 0.0, 1.0], pytest.approx(4 / 3))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=120))
def test_percentiles_are_the_nearest_ranks_to_one_part_in_a_thousand(times):
    tally, ordered = SampleTally(), sorted(times)
    for each in times:
        tally.add(Sample("", timing=Timing(each, None, [], None)))
    seen = tally.measures().whole_time
    for share in (1, 10, 50, 90, 95, 99):
        assert getattr(seen, f"p{share}") == pytest.approx(ordered[ceil(share * len(times) / 100) - 1], rel=0.0012)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "causes"),
    [("stream-stays-open", {}), ("stream-cut", {"broke_off": 2}), ("stall", {"timed_out": 2})],
)
def test_how_a_connection_ends(monkeypatch, fault, causes):
    monkeypatch.setattr("wirecheck.soak.sender._LOOK_EVERY", 0.05)
    monkeypatch.setattr("wirecheck.engine.client._WAIT_AFTER_LAST_EVENT", 0.05)
    with planted(0, 1, fault) as url:
        run = soak(url, requests=2, timeout=1 if fault == "stall" else 100)
    assert run.soak.whole.causes == causes and all(each.response.body.startswith(b"data:") for each in run.exchanges)
    assert causes or [each.failure for each in run.exchanges] == ["the body stayed open after its last event"] * 2


def test_over_tls(tls_port, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    whole = soak(f"https://127.0.0.1:{tls_port}/v1", requests=6, concurrencies=(2,)).soak.whole
    assert (whole.causes, whole.time_to_first_token.count) == ({}, 6)
