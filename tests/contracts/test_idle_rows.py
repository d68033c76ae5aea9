"""A row is judged where its fault can show, and one that can never fail is refused."""

import pytest

from tests.support.contracts import contract_of, failed, judged, states, written
from wirecheck.contracts.loading import ContractError, load_contract

EVERY_VERDICT = "[honoured, accepted, altered, ignored, rejected, broken]"
PROFILE = "{profile: app, request: {messages: [{role: user, content: <text 40>}]}}"


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("rows: [{rule: stream.cut_short, accept: [absent, present]}]", "accepts every outcome"),
        ("rows: [{rule: 'stream.*', accept: [absent, present]}]", "accepts every outcome"),
        ("rows: [{rule: stream.cut_short, max_failure_rate: 1}]", "accepts every outcome"),
        (f"rows: [{{probe: params.seed, accept: {EVERY_VERDICT}}}]", "accepts every outcome"),
        ("max_failure_rate: 1\nrows: [probe: endpoint.chat]", "accepts every outcome"),
        ("rows: [probe: endpoint.url]", "only reports"),
        ("rows: [{rule: '*', within: profile}]", "has no profile row"),
        (f"rows: [{PROFILE}, {{rule: responses.terminal_missing, within: profile}}]", "only in responses-stream"),
        ("rows: [{rule: anthropic.out_of_order, within: stream.basic}]", "only in anthropic-stream"),
        ("rows: [{rule: stream.cut_short, within: endpoint.chat}]", "only in chat-stream"),
    ],
)
def test_a_row_that_can_never_fail_is_a_mistake(tmp_path, text, why):
    with pytest.raises(ContractError, match=rf"app\.yaml:1: \S+ can never fail: .*{why}"):
        contract_of(tmp_path, text)


def test_a_row_that_accepts_everything_switches_off_an_earlier_one(tmp_path):
    off = f"[{{rule: stream.cut_short, accept: [absent, present]}}, {{probe: stream.done, accept: {EVERY_VERDICT}}}]"
    written(tmp_path, f"max_failure_rate: 1\nrows: {off}", "off.yaml")
    gone = {row.id for row in load_contract("chat").rows}
    gone -= {row.id for row in contract_of(tmp_path, "extends: [chat, off.yaml]").rows}
    assert gone == {"stream.cut_short", "stream.done", "endpoint.failure_rate"}


def test_a_glob_leaves_out_what_can_never_fail(tmp_path):
    ids = {row.id for row in contract_of(tmp_path, f"rows: [{PROFILE}, {{rule: '*', within: profile}}]").rows}
    assert "endpoint.choices_missing" in ids and not {"responses.terminal_missing", "embeddings.count"} & ids


@pytest.mark.parametrize(
    ("modes", "rule", "fault"),
    [
        ("anthropic-stream", "anthropic.out_of_order", "message-start-twice"),
        (None, "anthropic.out_of_order", "message-start-twice"),
        ("anthropic", "tools.id_recurs", "tool-ids-repeat"),
        ("responses", "tools.forced_not_called", "resp-tool-choice-ignored"),
        ("chat-stream", "endpoint.markup_in_content", "reasoning-markup-in-content"),
    ],
)
def test_a_rule_is_judged_in_the_contracts_own_modes(tmp_path, modes, rule, fault):
    contract = contract_of(tmp_path, f"modes: {modes or ''}\nrows: [probe: messages.system, rule: {rule}]")
    assert states(judged(contract))[rule] == "passed"
    assert rule in failed(judged(contract, fault))


@pytest.mark.slow
def test_claude_code_fails_on_a_second_start():
    judgement = judged("claude-code", "message-start-twice", skip=("profile", "context_window", "params"))
    assert failed(judgement) == {"anthropic.out_of_order"}


def test_the_probes_that_a_rule_looks_within_are_run(tmp_path):
    contract = contract_of(
        tmp_path, "rows: [{rule: stream.not_streamed, within: tools.call@chat-stream, undecided: pass}]"
    )
    assert judged(contract, "stream-ignored-with-tools").exit_status == 1


@pytest.mark.parametrize("glob", ["responses.encrypted_*", "usage.reasoning_t*"])
def test_a_glob_asks_as_much_as_the_ids_that_it_stands_for(tmp_path, glob):
    by_glob = judged(contract := contract_of(tmp_path, f"rows: [probe: endpoint.chat, probe: '{glob}']"))
    by_id = judged(contract_of(tmp_path, f"rows: [probe: [{', '.join(row.id for row in contract.rows)}]]"))
    assert states(by_glob) == states(by_id) and by_glob.exit_status == 3
