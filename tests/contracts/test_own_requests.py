"""`basic` fails where text is lost, and a contract's verdict rests on its own requests."""

import json
import re
from dataclasses import replace
from itertools import count

import pytest

from tests.contracts.plants import (
    JSON,
    answering,
    changing_replies,
    changing_requests,
    mock_app,
    no_history_beside_system,
    only_last_message,
    user_text_becomes,
)
from tests.support.contracts import check, contract_of, failed, mock, states
from wirecheck.contracts.judging import evidence_for, judge
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.running import needs_of
from wirecheck.engine.rates import failure_rate, share
from wirecheck.engine.selection import Options
from wirecheck.hosting.server import running

BUSY = json.dumps({"error": {"message": "busy", "type": "server_error"}}).encode()


def without_natural_finish(*faults, unless=b"\0"):
    """A stream that reaches its limit still says so."""

    def change(raw, written):
        if not re.search(rb'"stream": ?true', raw) or unless in raw:
            return written
        return re.sub(rb'("(?:finish|stop)_reason": ?)"(?:stop|end_turn)"', rb"\1null", written)

    return changing_replies(change, *faults)


LOSSES = {
    "all user text": lambda: user_text_becomes(lambda _: ""),
    "the end of long user text": lambda: user_text_becomes(lambda text: text[:2000]),
    "the middle of long user text": lambda: user_text_becomes(
        lambda text: re.sub(r"(?s)(.{500}).+(.{500})", r"\1\2", text)
    ),
    "history beside a system message": lambda: changing_requests(no_history_beside_system),
    "a natural finish, unless usage is asked for": lambda: without_natural_finish(unless=b"stream_options"),
    "user text in parts": lambda: mock_app("user-parts-dropped"),
    "history": lambda: mock_app("history-dropped"),
    "old history": lambda: mock_app("history-trimmed"),
    "history, in Responses alone": lambda: changing_requests(only_last_message, "responses-only"),
    "history, in Anthropic's API alone": lambda: changing_requests(only_last_message, "anthropic-only"),
    "a natural finish": without_natural_finish,
    "a natural finish, in Anthropic's API alone": lambda: without_natural_finish("anthropic-only"),
}


@pytest.mark.slow
@pytest.mark.parametrize("loss", LOSSES)
def test_basic_fails_where_something_is_lost(loss):
    with running(LOSSES[loss]()) as url:
        run = check(url, load_contract("basic"))
    assert judge(run, load_contract("basic")).exit_status == judge(run).exit_status == 1


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["responses-only", "anthropic-only", "consecutive-user-rejected", "turns-filled-in"])
def test_basic_holds_where_nothing_is_lost_in_silence(fault):
    with mock(fault) as url:
        assert judge(check(url, load_contract("basic"))).exit_status == 0


def test_only_holds_a_probe_to_openai_where_basic_asks_less_of_it():
    with mock("consecutive-user-rejected") as url:
        assert judge(check(url, only=("messages.consecutive_user",))).exit_status == 1


def where_field(field, pattern, replacement):
    def change(raw, written):
        return re.sub(pattern, replacement, written) if field in raw else written

    return lambda: changing_replies(change)


def half_fail_with(field):
    numbers = count(1)
    headers = JSON | {"retry-after-ms": "1"}
    return answering(lambda raw: field in raw and next(numbers) % 2, 503, BUSY, headers=headers)


RULES = "rule: [tools.finish_without_calls, tools.name_missing, tools.id_missing, stream.role_wrong]"
APP = f"modes: [chat, chat-stream]\nmax_failure_rate: 0.05\nrows: [probe: tools.call, {{{RULES}, undecided: pass}}]"
OTHER_PROBES = ("tools.legacy_functions", "params.logit_bias", "params.*_penalty", "params.edges")
FAULTS = {
    "legacy calls are lost": (where_field(b'"functions"', rb'"function_call": ?\{', b'"other":{'), 0),
    "a wrong role beside logit_bias": (where_field(b'"logit_bias"', rb'"assistant"', b'"model"'), 0),
    "a wrong role beside tools": (where_field(b'"tools"', rb'"assistant"', b'"model"'), 1),
}


def alone_and_wider(server, contract):
    """The wider run has all that the contract needs, and other probes too."""
    with running(server()) as url:
        alone = check(url, contract)
    with running(server()) as url:
        wider = check(url, only=(*needs_of(Options(), contract).options.needed, *OTHER_PROBES))
    return alone, replace(wider, only=())


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_rule_row_is_the_same_alone_and_in_a_wider_run(tmp_path, fault):
    contract, (server, status) = contract_of(tmp_path, APP.replace("max_failure_rate: 0.05", "")), FAULTS[fault]
    alone, wider = alone_and_wider(server, contract)
    assert {finding.id for finding in wider.findings} & {row.id for row in contract.rows}
    assert states(judge(alone, contract)) == states(judge(wider, contract))
    assert judge(wider, contract).exit_status == status


def test_failures_of_other_probes_do_not_fail_the_rate(tmp_path):
    contract = contract_of(tmp_path, APP)
    alone, wider = alone_and_wider(lambda: half_fail_with(b'_penalty"'), contract)
    assert any(mode.low > 0.05 for mode in wider.rates[0].modes)
    assert judge(alone, contract).exit_status == 0
    assert not failed(judge(wider, contract))


@pytest.mark.slow
def test_clean_replies_to_other_probes_do_not_water_down_failures(tmp_path):
    contract = contract_of(tmp_path, APP)
    _, wider = alone_and_wider(lambda: half_fail_with(b'"tools"'), contract)
    [row] = (row for row in judge(wider, contract).rows if row.rate)
    whole = failure_rate(wider.rates, ("chat", "chat-stream"))
    assert row.state == "failed" and share(row.rate) > share(whole)


@pytest.mark.slow
def test_a_broken_legacy_stream_does_not_fail_agent_in_a_whole_run():
    with running(FAULTS["legacy calls are lost"][0]()) as url:
        run = check(url, skip=("responses", "anthropic"))
    assert "tools.finish_without_calls" in {finding.id for finding in run.findings}
    assert not failed(judge(run, load_contract("agent")))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["chat", "agent", "cache-billing", "codex"])
def test_only_the_fingerprint_is_left_aside_in_a_run_of_the_contract_alone(name):
    contract = load_contract(name)
    with mock() as url:
        run = check(url, contract)
    askers = {run.exchanges[at].purpose.checks for at in evidence_for(contract, run).foreign}
    assert askers == {("endpoint.fingerprint",)}
