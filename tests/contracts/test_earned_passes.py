"""Commands that must not exit 0 where the endpoint has failed, or was not shown to work."""

import json
import re
from itertools import count

import pytest

from tests.support.contracts import contract_of, failed, judged, wirecheck, written
from tests.support.endpoints import endpoint, error
from wirecheck.contracts.loading import ContractError


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def checked(*arguments, faults=(), **mock_options):
    with endpoint(*faults, token_delay=0, **mock_options) as server:
        return wirecheck("check", server.url, "--model", "mock-1", *arguments)


def waive(tmp_path, run="base.json"):
    return written(tmp_path, wirecheck("contract", "init", "--waive", run).stdout, "today.yaml").read_text()


def failing(one_in):
    numbers = count(1)

    def front(_seen):
        if (number := next(numbers)) > 7 and number % one_in == 0:
            return error(503, "busy", {"retry-after-ms": "1"})
        return None

    return front


def test_basic_fails_where_the_history_is_dropped():
    assert failed(judged("basic", "history-dropped")) == {
        "messages.history",
        "messages.consecutive_user",
        "messages.text_parts.assistant",
    }


@pytest.mark.slow
@pytest.mark.parametrize("window", [2_048, 4_096, 8_192])
def test_agent_fails_where_prompts_are_cut_in_silence(window):
    result = checked("--contract", "agent", faults=["context-overflow-silently-cut"], window=window)
    assert result.exit_code == 1 and "cut without an error" in result.stdout


@pytest.mark.parametrize("faults", [(), ("context-overflow-silently-cut",)])
def test_claude_code_fails_on_a_window_of_2048(faults):
    result = checked("--contract", "claude-code", "--only", "context_window", faults=faults, window=2_048)
    assert result.exit_code == 1


def test_a_window_is_shown_in_each_api_of_the_contract(tmp_path):
    def front(seen):
        if seen.path.endswith("/responses") and len(seen.body) > 9_000:
            return error(400, "This model's maximum context length is 2048 tokens.", code="context_length_exceeded")
        return None

    written(tmp_path, "modes: [chat, responses]\ncontext_window: 3000")
    result = checked("--contract", "app.yaml", front=front)
    assert result.exit_code == 1 and "responses: the window holds at most" in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("faults", [(), ("context-overflow-silently-cut",)])
def test_a_waived_window_fails_when_it_shrinks(tmp_path, faults):
    written(tmp_path, "context_window: 7000\nrows: [probe: endpoint.chat]")
    assert checked("--contract", "app.yaml", "--json", "base.json", window=6_000, faults=faults).exit_code == 1
    assert re.search(r"context_window: \d+", waive(tmp_path))
    today = ("--contract", "today.yaml")
    assert [checked(*today, window=size, faults=faults).exit_code for size in (6_000, 6_500, 4_500)] == [0, 0, 1]
    smaller = checked(*today, "--baseline", "base.json", "--json", "now.json", window=1_024, faults=faults)
    assert smaller.exit_code == 1 and "worse than its waiver allows" in " ".join(smaller.stdout.split())
    assert wirecheck("diff", "base.json", "now.json", *today).exit_code == 1


def test_waivers_cover_both_the_window_and_the_cut_that_one_result_shows(tmp_path):
    server = {"faults": ["context-overflow-silently-cut"], "window": 2_048}
    chosen = ("--only", "context_window", "--only", "params.context_overflow")
    assert checked("--contract", "agent", *chosen, "--json", "base.json", **server).exit_code == 1
    waive(tmp_path)
    assert checked("--contract", "today.yaml", *chosen, **server).exit_code == 0


def test_a_rate_limit_on_long_prompts_is_no_small_window(tmp_path):
    def front(seen):
        return error(429, "Rate limit reached", {"retry-after-ms": "1"}) if len(seen.body) > 9_000 else None

    written(tmp_path, "context_window: 3000")
    result = checked("--contract", "app.yaml", front=front)
    assert result.exit_code == 3 and "were seen to arrive" in result.stdout


@pytest.mark.slow
def test_a_waived_rate_fails_when_it_rises(tmp_path):
    written(tmp_path, "max_failure_rate: 0.05\nmodes: chat\nrows: [probe: endpoint.chat]")
    assert checked("--contract", "app.yaml", "--json", "base.json", front=failing(one_in=5)).exit_code == 1
    assert re.search(r"max_failure_rate: 0\.\d+", waive(tmp_path))
    today = ("--contract", "today.yaml")
    for one_in, status in ((5, 0), (20, 0), (2, 1)):
        assert checked(*today, "--json", "now.json", front=failing(one_in)).exit_code == status
    assert wirecheck("diff", "base.json", "now.json", *today).exit_code == 1


@pytest.mark.parametrize("waived", ["context_window", "'*'"])
def test_a_waiver_without_a_value_covers_no_window(tmp_path, waived):
    written(tmp_path, f"context_window: 7000\nwaivers: [{{id: {waived}, reason: known}}]")
    result = checked("--contract", "app.yaml", window=6_000)
    assert result.exit_code == 1 and "its waiver needs a value" in " ".join(result.stdout.split())


def test_a_waiver_with_a_value_covers_no_window_that_was_not_measured(tmp_path):
    written(tmp_path, "context_window: 7000\nwaivers: [{id: context_window, context_window: 5000, reason: known}]")
    assert checked("--contract", "app.yaml", faults=["no-usage", "weak-model"], window=1_024).exit_code != 0


@pytest.mark.parametrize(
    "waiver",
    [
        "id: params.seed, context_window: 100",
        "id: context_window, max_failure_rate: 0.5",
        "id: endpoint.failure_rate, max_failure_rate: 1",
    ],
)
def test_a_value_that_does_not_fit_its_waiver_is_a_mistake(tmp_path, waiver):
    with pytest.raises(ContractError, match="waiver"):
        contract_of(tmp_path, f"extends: agent\nwaivers: [{{{waiver}, reason: known}}]")


def test_a_run_that_its_budget_stopped_shows_no_absence_of_regressions():
    chosen = ("--mode", "chat", "--only", "endpoint.chat", "--only", "params.logit_bias", "--only", "params.seed")
    assert checked(*chosen, "--json", "base.json").exit_code == 0
    stopped = checked(
        *chosen, "--baseline", "base.json", "--budget", 300, "--json", "now.json", faults=["seed-ignored"]
    )
    assert stopped.exit_code == 3 and "No regression" not in stopped.stdout
    assert wirecheck("diff", "base.json", "now.json").exit_code == 3
    assert wirecheck("diff", "now.json", "base.json").exit_code == 3
    assert wirecheck("report", "now.json").exit_code == 3


def test_a_row_that_is_no_longer_decided_is_no_proof_of_no_regression(tmp_path):
    written(tmp_path, "rows: [probe: [endpoint.chat, usage.reasoning_tokens]]")
    assert checked("--contract", "app.yaml", "--json", "a.json", faults=["thinks-aloud"]).exit_code == 0
    assert checked("--contract", "app.yaml", "--json", "b.json").exit_code == 3
    assert wirecheck("diff", "a.json", "b.json", "--contract", "app.yaml").exit_code != 0


def test_a_run_is_judged_by_the_contract_that_it_holds(tmp_path):
    (tmp_path / "team").mkdir()
    base = written(tmp_path, "rows: [probe: messages.developer]", "team/basic")
    app = written(tmp_path, "extends: [./basic, ../team/basic, batch]\nmax_failure_rate: 1", "team/app.yaml")
    assert checked("--contract", "team/app.yaml", "--json", "run.json", faults=["developer-dropped"]).exit_code == 1
    base.write_text("rows: [probe: endpoint.chat]")
    edited = wirecheck("report", "run.json")
    assert edited.exit_code == 1 and "as it was in the run" in edited.stderr
    assert wirecheck("report", "run.json", "--contract", app).exit_code == 0
    base.unlink(), app.unlink()
    alone = wirecheck("report", "run.json")
    assert alone.exit_code == 1 and 'The contract "app" does not hold' in alone.stdout


def test_several_runs_are_each_judged_by_their_own_contract(tmp_path):
    written(tmp_path, "rows: [probe: messages.developer]")
    checked("--contract", "app.yaml", "--json", "a.json", faults=["developer-dropped"])
    checked("--quick", "--json", "b.json")
    assert wirecheck("report", "b.json", "a.json").exit_code == 1


def test_a_run_with_only_the_path_of_a_lost_contract_does_not_pass(tmp_path):
    app = written(tmp_path, "extends: basic\nrows: [probe: messages.developer]")
    checked("--contract", "app.yaml", "--json", "run.json", faults=["developer-dropped"])
    document = json.loads((tmp_path / "run.json").read_text())
    del document["contract_files"]
    (tmp_path / "run.json").write_text(json.dumps(document))
    assert wirecheck("report", "run.json").exit_code == 1
    app.unlink()
    lost = wirecheck("report", "run.json")
    assert lost.exit_code == 3 and "Give --contract" in " ".join(lost.stdout.split())


def test_the_contract_in_a_run_has_no_secret_and_is_still_judged(tmp_path):
    secret = "tok-9f8e7d6c5b4a39281706"
    request = {"messages": [{"role": "user", "content": "Hello"}], "store": True, "metadata": {"api_key": secret}}
    app = written(tmp_path, json.dumps({"rows": [{"custom": "hello", "request": request}]}))
    assert checked("--contract", app, "--json", "run.json").exit_code == 0
    assert secret not in (tmp_path / "run.json").read_text()
    app.unlink()
    assert wirecheck("report", "run.json").exit_code == 0


def test_a_held_contract_makes_report_read_no_file(tmp_path):
    written(tmp_path, "rows: [probe: endpoint.chat]")
    checked("--contract", "app.yaml", "--json", "run.json")
    document = json.loads((tmp_path / "run.json").read_text())
    document |= {"contract": "held.yaml", "contract_files": {"held.yaml": {"extends": "app.yaml"}}}
    (tmp_path / "run.json").write_text(json.dumps(document))
    assert wirecheck("report", "run.json").exit_code == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("contract", "faults", "mock_options"),
    [
        ("extends: basic\ncontext_window: 7000", [], {"window": 2_048}),
        ("extends: agent", ["tool-id-duplicated"], {}),
        ("extends: basic\nrows: [probe: tools.call, rule: stream.not_streamed]", ["stream-ignored-with-tools"], {}),
        ("extends: openai-node", ["tool-type-missing"], {}),
        (
            "rows: [{custom: a, streamed: both, request: {messages: [{role: user, content: Hi}]}}]",
            ["stream-ignored"],
            {},
        ),
    ],
)
def test_each_failed_row_fails_again_alone_and_is_explained(tmp_path, contract, faults, mock_options):
    written(tmp_path, contract)
    chosen = {"faults": faults, **mock_options}
    assert checked("--contract", "app.yaml", "--json", "run.json", "--junit", "j.xml", **chosen).exit_code == 1
    rows = re.findall(r'<testcase [^>]*\bname="([^"]+)"[^>]*>\s*<failure', (tmp_path / "j.xml").read_text())
    assert rows
    for row in rows:
        assert checked("--contract", "app.yaml", "--only", row, "--only", "endpoint.chat", **chosen).exit_code == 1
        assert wirecheck("explain", row).exit_code == 0
        assert "Send #" in wirecheck("explain", row, "run.json").stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "fault"), [("stream.data_not_json", "comment-sent-as-data"), ("tools.id_repeated", "tool-id-duplicated")]
)
def test_a_rule_can_be_asked_for_without_a_contract(row, fault):
    assert [checked("--only", row, faults=faults).exit_code for faults in ([], [fault])] == [0, 1]


def test_asking_for_one_more_probe_does_not_hide_a_failure():
    chosen = ("--mode", "chat", "--only", "params.seed")
    for more in ((), ("--only", "endpoint.chat")):
        assert checked(*chosen, *more, faults=["seed-ignored"]).exit_code == 1


def test_a_row_of_a_contract_that_was_not_given_is_refused():
    result = checked("--only", "context_window", "--only", "endpoint.chat")
    assert result.exit_code == 2 and "--contract" in result.stderr


@pytest.mark.parametrize("row", ["endpoint.failure_rate", "Context_Window@chat", "replay.3", "profile.codex-calls"])
def test_explain_knows_the_rows_that_are_no_probes(row):
    result = wirecheck("explain", row)
    assert result.exit_code == 0 and "Kind" in result.stdout


@pytest.mark.slow
def test_a_waived_fault_fails_when_it_comes_more_often(tmp_path):
    def front(share):
        numbers = count()

        def without_stop(seen):
            if "stop" in seen.fields and next(numbers) * 3 % 10 < share:
                seen.body = json.dumps(seen.fields | {"stop": None}).encode()

        return without_stop

    written(tmp_path, "rows: [probe: params.stop.string]")
    assert checked("--contract", "app.yaml", "--repeat", 40, "--json", "base.json", front=front(2)).exit_code == 1
    assert "max_failure_rate" in waive(tmp_path)
    assert checked("--contract", "today.yaml", front=front(2)).exit_code == 0
    assert checked("--contract", "today.yaml", "--json", "now.json", front=front(10)).exit_code == 1
    assert wirecheck("diff", "base.json", "now.json").exit_code == 1


def test_a_waived_rule_fails_in_another_mode(tmp_path):
    written(tmp_path, "modes: [chat, chat-stream]\nrows: [probe: tools.call, rule: tools.type_missing]")
    run = ("--contract", "app.yaml", "--only", "tools.type_missing")
    assert checked(*run, "--json", "base.json", faults=["tool-type-missing"]).exit_code == 1
    text = waive(tmp_path)
    assert "tools.type_missing@chat-stream" in text
    today = ("--contract", "today.yaml", "--only", "tools.type_missing")
    assert checked(*today, faults=["tool-type-missing"]).exit_code == 0
    written(tmp_path, text.replace("@chat-stream", "@chat"), "today.yaml")
    other = checked(*today, faults=["tool-type-missing"])
    assert other.exit_code == 1 and "no waiver in chat-stream" in " ".join(other.stdout.split())


def failing_in(*streamed, one_in=4):
    numbers = {True: count(1), False: count(1)}

    def front(seen):
        is_stream = bool(seen.fields.get("stream"))
        fails = seen.body and is_stream in streamed and next(numbers[is_stream]) % one_in == 0
        return error(503, "busy", {"retry-after-ms": "1"}) if fails else None

    return front


BOTH_MODES = "max_failure_rate: 0.05\nmodes: [chat, chat-stream]\nrows: [probe: endpoint.chat]"


@pytest.mark.slow
def test_a_rate_is_sampled_in_each_mode_that_the_contract_states(tmp_path):
    written(tmp_path, BOTH_MODES)
    fronts = (failing_in(), failing_in(False), failing_in(True), failing_in(True, one_in=1))
    assert [checked("--contract", "app.yaml", front=front).exit_code for front in fronts] == [0, 1, 1, 3]


@pytest.mark.slow
def test_a_waived_rate_fails_in_another_mode(tmp_path):
    written(tmp_path, BOTH_MODES)
    assert checked("--contract", "app.yaml", "--json", "base.json", front=failing_in(True)).exit_code == 1
    assert "endpoint.failure_rate@chat-stream" in waive(tmp_path)
    fronts = (failing_in(True), failing_in(True, False))
    assert [checked("--contract", "today.yaml", front=front).exit_code for front in fronts] == [0, 1]


def test_a_waived_custom_row_that_gets_no_reply_is_a_regression(tmp_path):
    row = {"custom": "a", "request": {"messages": [{"role": "user", "content": "Mine"}]}}
    written(tmp_path, json.dumps({"rows": [row | {"expect": {"headers": {"x-own": True}}}]}))
    assert checked("--contract", "app.yaml", "--json", "base.json").exit_code == 1
    waive(tmp_path)
    today = ("--contract", "today.yaml", "--baseline", "base.json")
    assert checked(*today).exit_code == 0
    refusing = checked(
        *today, front=lambda seen: error(500, "no", {"retry-after-ms": "1"}) if b"Mine" in seen.body else None
    )
    assert refusing.exit_code == 1


def test_a_waived_window_that_starts_to_cut_in_silence_is_a_regression(tmp_path):
    written(tmp_path, "context_window: 7000")
    assert checked("--contract", "app.yaml", "--json", "base.json", window=6_000).exit_code == 1
    waive(tmp_path)
    today = ("--contract", "today.yaml", "--baseline", "base.json")
    assert checked(*today, window=6_000, faults=["context-overflow-silently-cut"]).exit_code == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("extends: chat", "stream-loses-last-token"),
        ("extends: chat\nmodes: responses-stream", "resp-deltas-lose-spaces"),
        ("extends: basic\nmodes: [anthropic, anthropic-stream]", "event-line-missing"),
    ],
)
def test_a_damaged_stream_fails_in_the_api_that_is_used(tmp_path, text, fault):
    contract = contract_of(tmp_path, text)
    assert (judged(contract).exit_status, judged(contract, fault).exit_status) == (0, 1)


def test_a_contract_in_which_no_row_is_decided_does_not_pass(tmp_path):
    contract = contract_of(tmp_path, "rows: [{rule: tools.id_missing, within: params.stop, undecided: pass}]")
    assert judged(contract).exit_status == 3


def test_a_row_that_is_decided_in_the_one_mode_that_was_asked_for_passes():
    assert checked("--only", "messages.system", "--mode", "chat").exit_code == 0


def test_diff_by_a_contract_whose_rows_were_not_run_could_not_tell():
    assert checked("--quick", "--json", "run.json").exit_code == 0
    assert wirecheck("diff", "run.json", "run.json").exit_code == 0
    assert wirecheck("diff", "run.json", "run.json", "--contract", "claude-code").exit_code == 3


def test_a_soak_is_no_baseline():
    with endpoint(token_delay=0) as server:
        wirecheck("soak", server.url, "--requests", 4, "--json", "soak.json")
    assert checked("--quick", "--baseline", "soak.json").exit_code == 2


@pytest.mark.slow
def test_general_probes_cannot_pass_a_clients_contract():
    chosen = ("--mode", "chat", "--mode", "chat-stream", "--skip", "params", "--skip", "messages", "--json", "run.json")
    checked(*chosen)
    assert wirecheck("report", "run.json", "--contract", "vercel-ai").exit_code == 3
