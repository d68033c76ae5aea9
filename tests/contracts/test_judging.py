import pytest

from tests.support.contracts import check, contract_of, failed, judged, mock, states, whole_run, wirecheck, written
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.names import PROBE_OF
from wirecheck.contracts.preconditions import preconditions_of
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.exchange import Ending, Exchange, Request, Response
from wirecheck.wire.run import Finding, Result, Run, Stop
from wirecheck.wire.vocabulary import Severity, Verdict


def run_of(verdicts, **more):
    """A feature is given in chat, unless its id has a mode."""
    ids = (f"{name}@chat" if f"{name}@chat" in PROBE_OF else name for name in verdicts)
    results = (Result(name, Verdict(verdict), "seen") for name, verdict in zip(ids, verdicts.values(), strict=True))
    return Run(results=tuple(results), **more)


@pytest.mark.parametrize(
    ("policy", "verdict", "state", "status"),
    [
        ("", "honoured", "passed", 0),
        ("", "ignored", "failed", 1),
        ("accept: [honoured, ignored]", "ignored", "passed", 0),
        ("accept: rejected", "honoured", "failed", 1),
        ("on_failure: warn", "ignored", "warned", 0),
        ("on_failure: warn", "inconclusive", "unchecked", 0),
        ("", "inconclusive", "undecided", 3),
        ("", "skipped", "undecided", 3),
        ("undecided: pass", "inconclusive", "unchecked", 0),
        ("undecided: warn", "inconclusive", "warned", 0),
        ("undecided: fail", "inconclusive", "failed", 1),
    ],
)
def test_a_row_under_its_policy(tmp_path, policy, verdict, state, status):
    contract = contract_of(
        tmp_path, f"rows: [{{probe: params.seed, why: w, fallback: f, {policy}}}, probe: endpoint.chat]"
    )
    judgement = judge(run_of({"params.seed": verdict, "endpoint.chat": "honoured"}), contract)
    row, _ = judgement.rows
    assert (row.state, judgement.exit_status, row.why, row.fallback) == (state, status, "w", "f")


def stop_run(whole, plain_list, string):
    parts = {"params.stop.list": plain_list, "params.stop.string": string, "params.stop.several": "honoured"}
    return run_of({"params.stop": whole} | parts)


@pytest.mark.parametrize(
    ("waiver", "run", "state", "stale"),
    [
        ("id: params.stop", stop_run("ignored", "honoured", "ignored"), "waived", None),
        ("id: params.*", stop_run("ignored", "honoured", "ignored"), "waived", None),
        ("id: params.stop.string", stop_run("ignored", "honoured", "ignored"), "waived", None),
        ("id: params.stop.string", stop_run("ignored", "ignored", "ignored"), "failed", None),
        ("id: params.stop.string", stop_run("ignored", "inconclusive", "ignored"), "undecided", None),
        ("id: params.stop.string", stop_run("ignored", "ignored", "honoured"), "failed", "is no longer needed"),
        ("id: params.stop, verdict: ignored", stop_run("broken", "broken", "ignored"), "failed", None),
        ("id: params.stop", stop_run("honoured", "honoured", "honoured"), "passed", "is no longer needed"),
        ("id: params.seed", stop_run("honoured", "honoured", "honoured"), "passed", "matches no row"),
        ("id: custom.gone", stop_run("ignored", "ignored", "ignored"), "failed", "matches no row"),
    ],
)
def test_waivers(tmp_path, waiver, run, state, stale):
    judgement = judge(run, contract_of(tmp_path, f"rows: [probe: params.stop]\nwaivers: [{{{waiver}, reason: r}}]"))
    assert states(judgement) == {"params.stop": state}
    assert [each.problem for each in judgement.stale_waivers] == ([stale] if stale else [])


def test_an_accepted_part_does_not_hide_one_that_is_not(tmp_path):
    contract = contract_of(tmp_path, "rows: [{probe: params.stop, accept: [honoured, rejected]}]")
    assert judge(stop_run("rejected", "rejected", "altered"), contract).exit_status == 1
    assert judge(stop_run("rejected", "rejected", "honoured"), contract).exit_status == 0


def test_a_run_made_for_one_part_does_not_pass_the_whole_probe(tmp_path):
    contract = contract_of(tmp_path, "rows: [probe: params.stop]")
    one_part = {"params.stop": "honoured", "params.stop.list": "honoured"}
    assert judge(run_of(one_part), contract).exit_status == 3
    assert judge(run_of(one_part, only=("params.stop.list",)), contract).exit_status == 0


def test_only_selected_rows_are_judged(tmp_path):
    contract = contract_of(tmp_path, "rows: [probe: params.seed, probe: params.stop, probe: tools.call]")
    verdicts = {"params.seed": "ignored", "tools.call": "honoured"}
    assert states(judge(run_of(verdicts, only=("tools.*",)), contract)) == {"tools.call": "passed"}
    assert states(judge(run_of(verdicts, skip=("params.stop",)), contract)).keys() == verdicts.keys()


@pytest.mark.parametrize("stop", [Stop.INTERRUPTED, Stop.SERVER_GONE])
def test_a_stopped_run_never_holds(tmp_path, stop):
    contract = contract_of(tmp_path, "rows: [probe: params.seed, {probe: params.n, undecided: fail}]")
    assert judge(run_of({"params.seed": "honoured", "params.n": "honoured"}, stopped=stop), contract).exit_status == 3
    assert judge(run_of({"params.seed": "honoured", "params.n": "skipped"}, stopped=stop), contract).exit_status == 3
    assert judge(run_of({"params.seed": "ignored"}, stopped=stop), contract).exit_status == 1


def test_a_finding_on_an_attempt_that_was_retried_does_not_count(tmp_path):
    contract = contract_of(tmp_path, "rows: [rule: endpoint.body_cut]")
    request = Request("POST", "http://x/v1/chat/completions", {}, b'{"messages":[]}')
    cut = Exchange(request, Response(200, {}, b'{"cho'), Ending.CUT, "reset")
    whole = Exchange(request, Response(200, {}, b'{"choices":[{"message":{"content":"hi"}}]}'))
    finding = Finding("endpoint.body_cut", Severity.ERROR, "cut", exchanges=(0,))
    assert judge(Run(findings=(finding,), exchanges=(cut, whole)), contract).exit_status == 0
    assert judge(Run(findings=(finding,), exchanges=(cut, cut)), contract).exit_status == 1


def test_a_stream_that_broke_off_once_does_not_count(tmp_path):
    contract = contract_of(tmp_path, "rows: [rule: stream.cut_short]")
    request = Request("POST", "http://x/v1/chat/completions", {}, b'{"stream":true}')
    half = b'data: {"choices":[{"delta":{"content":"hi"}}]}\n\n'
    cut, whole = (
        Exchange(request, Response(200, {}, body)) for body in (half, half.replace(b"}}", b'},"finish_reason":"stop"}'))
    )
    finding = Finding("stream.cut_short", Severity.ERROR, "cut", exchanges=(0,))
    assert judge(Run(findings=(finding,), exchanges=(cut, whole)), contract).exit_status == 0
    assert judge(Run(findings=(finding,), exchanges=(cut, cut)), contract).exit_status == 1


def test_a_rule_passes_only_where_it_could_have_been_seen(tmp_path):
    contract = contract_of(tmp_path, "rows: [rule: tools.index_reused]")
    with mock("tool-index-all-zero") as url:
        assert judge(check(url, load_contract("basic")), contract).exit_status == 3
        assert judge(check(url, contract), contract).exit_status == 1
    assert judged(contract).exit_status == 0


def test_within_keeps_a_rule_to_some_probes(tmp_path):
    rows = "rows: [probe: tools.call@chat-stream, {rule: stream.not_streamed, %s}]"
    assert "stream.not_streamed" in failed(judged(contract_of(tmp_path, rows % ""), "stream-ignored-with-tools"))
    narrow = judged(contract_of(tmp_path, rows % "within: stream.basic"), "stream-ignored-with-tools")
    assert states(narrow)["stream.not_streamed"] == "passed"


def test_each_rule_has_probes_that_meet_its_preconditions(tmp_path):
    assert {name for rule in RULES for needed in preconditions_of(rule) for name in needed.choices} <= PROBE_OF.keys()
    contract = contract_of(tmp_path, "rows: [rule: '*']")
    unseen = {row.id for row in judged(contract, deep=True).rows if row.outcome == "unseen"}
    of_thinking = {"usage.reasoning_outside", "usage.reasoning_uncounted", "params.thinking_not_off"}
    assert unseen == {"errors.retry_after_invalid", *of_thinking}


@pytest.mark.parametrize(("tokens", "status"), [(2_000, 0), (60_000, 1)])
@pytest.mark.parametrize("faults", [(), ("context-overflow-silently-cut",)])
def test_a_minimum_window(tmp_path, tokens, status, faults):
    assert judged(contract_of(tmp_path, f"context_window: {tokens}"), *faults).exit_status == status


def test_a_missing_api_fails_the_contract_that_needs_it():
    assert {"profile.codex-request", "profile.codex-tools"} <= failed(judged("codex", "chat-only"))


@pytest.mark.parametrize(("modes", "most"), [("chat", 40), ("chat, chat-stream", 50)])
def test_a_contract_of_ten_rows_costs_little(tmp_path, modes, most):
    rows = "endpoint.chat messages.system params.max_tokens params.seed params.stop stream.include_usage"
    rows += " structured.json_schema tools.call tools.choice_named tools.round_trip"
    contract, seen = contract_of(tmp_path, f"modes: [{modes}]\nrows: [probe: [{', '.join(rows.split())}]]"), []
    with mock(seen=seen) as url:
        run = check(url, contract, skip=("endpoint.fingerprint",))
    assert len(contract.rows) == 10 and judge(run, contract).exit_status == 0
    assert len(seen) <= most
    assert {result.feature for result in run.results if result.verdict.decided} == set(rows.split())


def test_check_and_report_agree(tmp_path):
    path = written(tmp_path, "rows: [{probe: params.seed, fallback: cache by prompt}]")
    with mock("seed-ignored") as url:
        live = wirecheck("check", url, "--contract", path, "--json", tmp_path / "run.json")
    saved = wirecheck("report", tmp_path / "run.json", "--contract", path)
    assert (live.exit_code, saved.exit_code) == (1, 1)
    assert "cache by prompt" in live.stdout and "cache by prompt" in saved.stdout


@pytest.mark.slow
def test_a_glob_leaves_long_prompts_to_deep():
    judgement = judge(whole_run(), load_contract("openai-parity"))
    assert (judgement.exit_status, states(judgement)["params.context_overflow"]) == (0, "unchecked")
