"""A row counts where the client needs it: for some names of models, and not after a refusal that it survives."""

import pytest

from tests.faults.vendor_models import claude_refuses, refuses
from tests.support.contracts import contract_of, states
from tests.support.endpoints import KEY, endpoint
from wirecheck.contracts.held import held_by
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.running import run_contract
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.mock.faults.hooks import ANTHROPIC, CHAT
from wirecheck.wire.runfile import dump_run, load_run

ADAPTIVE = "adaptive thinking is not supported on this model"
BY_NAME = """
rows:
  - {profile: usual, except_models: "*big*", steps: request, request: {messages: [&hi {role: user, content: <text 9>}]}}
  - {profile: big, models: "*big*", steps: request, request: {messages: [*hi], seed: 7}}
"""
RETRYING = """
rows:
  - profile: app
    retries_after: {message: no seed here, needs: params.max_tokens}
    steps: request
    request: {messages: [{role: user, content: <text 9>}], seed: 7, top_p: 0.5}
"""


def run_on(contract, model, *hooks, **options):
    with endpoint(own_hooks=hooks, models=[model], token_delay=0, window=200_000, output_limit=64_000) as served:
        return run_contract(Target(served.url, model, KEY), Options(skip=("endpoint.f*",), **options), contract)


def refusing(field, message="Bad request.", status=400):
    return refuses(lambda call: field in call.body, message, apis=CHAT, status=status)


def test_a_row_for_other_names_is_not_sent_and_is_named(tmp_path):
    contract = contract_of(tmp_path, BY_NAME)
    run = run_on(contract, "small", refusing("seed"))
    judgement = judge(run, contract)
    assert states(judgement) == {"profile.usual-request": "passed", "profile.big-request": "unchecked"}
    assert [each.what for each in judgement.not_tested] == ["what the client sends to models of other names"]
    assert not any(b'"seed"' in each.request.body for each in run.exchanges)


def test_a_row_fails_under_its_own_name_also_in_the_saved_run(tmp_path):
    contract = contract_of(tmp_path, BY_NAME)
    run = run_on(contract, "org/BIG-2", refusing("seed"))
    saved = load_run(dump_run(run).encode())
    expected = {"profile.usual-request": "unchecked", "profile.big-request": "failed"}
    assert states(judge(run, contract)) == states(judge(saved, held_by(saved))) == expected


def test_a_row_for_other_names_warns_where_it_is_asked_for(tmp_path):
    contract = contract_of(tmp_path, BY_NAME)
    run = run_on(contract, "small", refusing("seed"), only=("profile.big-request",))
    assert states(judge(run, contract)) == {"profile.big-request": "warned"}


def test_a_contract_with_no_row_for_the_name_does_not_hold(tmp_path):
    contract = contract_of(tmp_path, "rows: [{probe: params.seed, models: big}]")
    assert judge(run_on(contract, "small"), contract).exit_status == 3


@pytest.mark.parametrize(
    ("hooks", "state"),
    [
        ([refusing("seed", "There is no seed here.")], "warned"),
        ([refusing("seed")], "failed"),
        ([refusing("seed", "There is no seed here.", 422)], "failed"),
        ([refusing("seed", "There is no seed here."), refusing("top_p")], "failed"),
        ([refusing("seed", "There is no seed here."), refusing("max_tokens")], "failed"),
    ],
)
def test_only_the_refusal_that_the_client_survives_warns(tmp_path, hooks, state):
    contract = contract_of(tmp_path, RETRYING)
    assert states(judge(run_on(contract, "small", *hooks), contract)) == {"profile.app-request": state}


def test_it_is_undecided_where_the_clients_next_request_was_not_tried(tmp_path):
    contract = contract_of(tmp_path, RETRYING)
    run = run_on(contract, "small", refusing("seed", "There is no seed here."), only=("profile",))
    assert states(judge(run, contract)) == {"profile.app-request": "undecided"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "shapes"),
    [
        ("gpt-5", set()),
        ("gpt-6", set()),
        ("openai/gpt-5.5-2026-04-23", {"gpt-5"}),
        ("gpt-5.6-luna", {"gpt-6"}),
        ("gpt-6.2-sol", {"gpt-6"}),
    ],
)
def test_codex_has_the_shape_that_the_real_client_sent_to_the_name(model, shapes):
    rows = (row.terms for row in load_contract("codex").rows if row.terms.models)
    assert {terms.profile.removeprefix("codex-") for terms in rows if terms.is_for(model)} == shapes


@pytest.mark.slow
def test_claude_code_fails_where_its_second_request_is_refused_too():
    """After this refusal it asks for thinking with a budget."""
    hooks = [
        claude_refuses(lambda call: call.body.get("thinking", {}).get("type") == "adaptive", ADAPTIVE),
        refuses(lambda call: "budget_tokens" in call.body.get("thinking", {}), "Bad request.", apis=ANTHROPIC),
    ]
    contract = load_contract("claude-code")
    run = run_on(contract, "mock-1", *hooks, only=("profile.claude-code-request", "anthropic.thinking"))
    assert states(judge(run, contract)) == {"profile.claude-code-request": "failed"}
