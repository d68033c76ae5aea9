"""Which modes a row is about, and what is run and judged for it."""

from dataclasses import replace

import pytest

from tests.support.contracts import check, contract_of, failed, judged, mock, states, whole_run, wirecheck
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import ContractError
from wirecheck.wire.modes import MODES
from wirecheck.wire.run import Finding
from wirecheck.wire.vocabulary import Severity, Verdict

OPENAIS = "chat chat-stream responses responses-stream"


def changed(**verdicts):
    """The clean run without its exchanges, with other verdicts for some results."""
    results = (replace(r, verdict=Verdict(verdicts.get(r.id, r.verdict)), exchanges=()) for r in whole_run().results)
    return replace(whole_run(), results=tuple(results), exchanges=(), findings=())


@pytest.mark.parametrize(
    ("text", "row", "modes"),
    [
        ("rows: [probe: params.top_p]", "params.top_p", "chat"),
        ("rows: [probe: params.*]", "params.top_p", "chat"),
        ("rows: [probe: params.top_p, probe: responses.stream]", "params.top_p", "chat"),
        ("rows: [probe: params.top_p, probe: stream.done]", "params.top_p", "chat chat-stream"),
        ("rows: [probe: params.top_p, probe: tools.streamed]", "params.top_p", "chat chat-stream"),
        ("rows: [probe: params.top_p, rule: stream.cut_short]", "params.top_p", "chat chat-stream"),
        ("rows: [probe: params.top_p, {custom: a, request: {stream: true}}]", "params.top_p", "chat chat-stream"),
        ("extends: basic\nrows: [probe: params.top_p]", "params.top_p", "chat chat-stream"),
        ("extends: batch\nrows: [probe: stream.done, probe: params.top_p]", "params.top_p", "chat chat-stream"),
        ("extends: batch\nrows: [probe: stream.done]", "messages.system", "chat"),
        ("extends: openai-parity", "params.top_p", OPENAIS),
        ("extends: openai-parity\nmodes: responses", "params.top_p", "responses"),
        ("modes: [Responses, chat]\nrows: [probe: params.seed]", "params.seed", "chat"),
        ("modes: chat\nrows: [{probe: params.top_p, modes: responses}]", "params.top_p", "responses"),
        ("modes: chat\nrows: [probe: stream.done]", "stream.done", "chat-stream"),
        ("rows: [probe: 'params.*@responses*']", "params.top_p@responses*", "responses responses-stream"),
        ("rows: [probe: params.top_p@chat-stream]", "params.top_p@chat-stream", "chat-stream"),
        ("rows: [probe: params.top_p@*]", "params.top_p@*", OPENAIS),
        ("rows: [probe: params.top_p@anth*]", "params.top_p@anth*", "anthropic anthropic-stream"),
        ("rows: [probe: responses.*]", "responses.previous_response_id", "responses responses-stream"),
        ("rows: [probe: responses.*]", "responses.instructions", "responses responses-stream"),
        ("rows: [probe: responses.*]", "tools.call@responses", "responses"),
        ("rows: [{custom: a, request: {}, modes: [chat, chat-stream]}]", "custom.a", "chat chat-stream"),
    ],
)
def test_the_modes_of_a_row(tmp_path, text, row, modes):
    assert {each.id: each.about for each in contract_of(tmp_path, text).rows}[row] == modes.split()


def test_modes_leave_out_the_rows_that_a_glob_or_a_parent_has_for_others(tmp_path):
    rows = {row.id for row in contract_of(tmp_path, "extends: agent\nmodes: responses\nrows: [probe: params.*]").rows}
    assert {"tools.call", "params.top_p"} <= rows and not rows & {"params.seed", "endpoint.chat"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("modes: chatt\nrows: [probe: params.seed]", "chat-stream"),
        ("rows: [probe: params.seed@chatt]", "no mode is named"),
        ("rows: [probe: params.seed@responses]", "no feature that is tested in responses"),
        ("modes: responses\nrows: [probe: params.seed]", "params.seed is not tested in the modes"),
        ("rows: [{probe: stream.done, modes: chat}]", "stream.done is not tested in the modes"),
        ("rows: [{custom: a, request: {}, modes: responses}]", "cannot name another API"),
        ("extends: basic\nwaivers: [{id: params.seed@chatt, reason: r}]", "no mode is named"),
    ],
)
def test_mistakes(tmp_path, text, words):
    with pytest.raises(ContractError, match=words):
        contract_of(tmp_path, text)


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_a_row_fails_in_its_own_modes_alone_and_names_the_worst(tmp_path, mode):
    run = changed(**{f"params.top_p@{mode}": "ignored"})
    [row] = judge(run, contract_of(tmp_path, f"modes: {list(MODES)}\nrows: [probe: params.top_p]")).rows
    assert (row.id, row.state, row.mode) == ("params.top_p", "failed", mode)
    assert row.summary.startswith(f"in {mode}: ")
    others = contract_of(tmp_path, f"modes: {[each for each in MODES if each != mode]}\nrows: [probe: params.top_p]")
    assert judge(run, others).exit_status == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("waiver", "result", "state"),
    [
        ("params.max_tokens", "params.max_tokens@responses", "waived"),
        ("params.*@responses*", "params.max_tokens@responses", "waived"),
        ("params.max_tokens@chat", "params.max_tokens@chat-stream", "failed"),
        ("responses.max_output_tokens", "params.max_tokens@responses-stream", "waived"),
        ("responses.max_output_tokens", "params.max_tokens@chat", "failed"),
        ("params.stop.streamed", "params.stop.several@chat-stream", "waived"),
        ("params.stop.streamed", "params.stop.list@chat", "failed"),
        ("messages.intact", "messages.system@chat-stream", "failed"),
    ],
)
def test_waivers(tmp_path, waiver, result, state):
    rows = "rows: [probe: [params.max_tokens, params.stop, messages.system]]"
    contract = contract_of(tmp_path, f"modes: {list(MODES)}\n{rows}\nwaivers: [{{id: '{waiver}', reason: r}}]")
    assert set(states(judge(changed(**{result: "ignored"}), contract)).values()) == {"passed", state}


def test_a_mode_that_could_not_be_tried_is_no_pass(tmp_path):
    contract = contract_of(tmp_path, "modes: [chat, chat-stream]\nrows: [probe: params.stop]")
    one_part = {"params.stop.string@chat-stream": "skipped"}
    every_part = {f"params.stop.{part}@chat-stream": "skipped" for part in ("list", "string", "several")}
    assert [judge(changed(**each), contract).exit_status for each in (one_part, every_part)] == [0, 3]


def test_mode_selects_rows_and_leaves_the_rest_of_a_row_undecided(tmp_path):
    text = "rows: [probe: [endpoint.chat, stream.done, params.user], {custom: a, streamed: both, request: %s}]"
    contract = contract_of(tmp_path, text % "{messages: [{role: user, content: hi}], max_tokens: 9}")
    with mock() as url:
        run = check(url, contract, modes=("chat",))
    assert not any(b'"stream"' in exchange.request.body for exchange in run.exchanges)
    assert states(judge(run, contract)) == {"endpoint.chat": "passed"} | dict.fromkeys(
        ("params.user", "custom.a"), "undecided"
    )


def test_a_contract_runs_only_its_modes(tmp_path):
    contract = contract_of(tmp_path, "rows: [probe: params.top_p@responses]")
    with mock() as url:
        run = check(url, contract)
    assert {exchange.request.url.split("/")[4] for exchange in run.exchanges} == {"responses"}
    assert judge(run, contract).exit_status == 0
    assert judge(run, contract_of(tmp_path, "rows: [probe: params.top_p]")).exit_status == 3


def test_a_rule_counts_in_the_modes_that_are_stated(tmp_path):
    run = whole_run()
    finding = Finding("usage.zero", Severity.WARNING, "seen", exchanges=run.result("responses.basic").exchanges)
    rows = "rows: [rule: usage.zero, probe: responses.basic]"
    texts = (rows, f"modes: chat\n{rows}")
    assert [judge(replace(run, findings=(finding,)), contract_of(tmp_path, t)).exit_status for t in texts] == [1, 0]


@pytest.mark.parametrize(
    ("row", "verdict", "status"),
    [("endpoint.i*", "skipped", 3), ("endpoint.i*", "broken", 1), ("endpoint.isolation", "skipped", 3)],
)
def test_a_glob_waits_for_each_of_its_probes(tmp_path, row, verdict, status):
    run = changed(**{"endpoint.isolation": verdict})
    assert judge(run, contract_of(tmp_path, f"rows: [probe: {row}]")).exit_status == status


@pytest.mark.parametrize(
    ("faults", "row", "status"),
    [
        (("responses-only",), "responses.stream", 0),
        (("responses-only", "resp-no-terminal-event"), "responses.stream", 1),
        (("embeddings-only",), "embeddings.basic", 0),
    ],
)
def test_basic_on_a_server_without_chat(faults, row, status):
    judgement = judged("basic", *faults)
    assert judgement.exit_status == status and row in states(judgement) and "endpoint.chat" not in states(judgement)


def test_what_needs_an_absent_api_fails_and_the_rest_is_judged(tmp_path):
    custom = "{custom: %s, api: %s, request: {input: hi, max_output_tokens: 16}}"
    rows = ", ".join(custom % (api, api) for api in ("chat", "responses", "embeddings"))
    judgement = judged(contract_of(tmp_path, f"rows: [probe: tools.call, {rows}]"), "responses-only")
    assert failed(judgement) == {"tools.call", "custom.chat", "custom.embeddings"}
    assert {row.outcome for row in judgement.rows} == {"missing", "honoured"}


def test_nothing_judged_is_no_pass(tmp_path):
    saved = tmp_path / "run.json"
    with mock("n-ignored") as url:
        for more, status in (
            (("--only", "params.user", "--contract", "batch"), 3),
            (("--only", "params.n"), 1),
            (("--only", "errors.rate_limit"), 3),
            (("--only", "params.user", "--json", saved), 0),
        ):
            assert wirecheck("check", url, *more).exit_code == status, more
    assert [wirecheck("report", saved, *more).exit_code for more in ((), ("--contract", "basic"))] == [0, 3]
