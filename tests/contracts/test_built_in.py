import pytest

from benchmarks.clients.sweep import roomy_mock
from benchmarks.clients.trials import run_on
from tests.support.contracts import failed, judged, whole_run
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import BUILT_IN, STARTER, load_contract
from wirecheck.mock.faults import FAULTS

HARMLESS = [name for name, fault in FAULTS.items() if fault.kind != "fault" and name != "thinks-only-in-streams"]


@pytest.mark.slow
@pytest.mark.parametrize("name", BUILT_IN)
def test_holds_on_the_clean_mock(name):
    contract = load_contract(name)
    needs_its_own_run = any(row.id.startswith("profile.") for row in contract.rows)
    needs_deep_probes = name in ("open-responses", "cache-billing") or any(
        row.id == "context_window" for row in contract.rows
    )
    assert judge(whole_run(), contract).exit_status == (3 if needs_its_own_run or needs_deep_probes else 0)
    if needs_its_own_run or needs_deep_probes:
        assert judge(run_on(roomy_mock(), contract), contract).exit_status == 0
    assert contract.not_tested or not needs_its_own_run
    assert all(row.why for row in contract.rows) and contract.description


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pydantic-ai-chat", "openai-agents", "anthropic-python"])
def test_a_client_holds_where_the_model_thinks_and_wants_its_signatures_back(name):
    contract, server = load_contract(name), roomy_mock("thinks-aloud", "needs-thought-signature-back")
    assert judge(run_on(server, contract), contract).exit_status == 0


@pytest.mark.slow
def test_a_client_holds_where_only_its_own_requests_have_no_count():
    contract = load_contract("opencode")
    assert judge(run_on(roomy_mock("usage-zero-with-tools"), contract), contract).exit_status == 0


def test_the_starter_holds_on_the_clean_mock():
    assert judged(load_contract(STARTER)).exit_status == 0


@pytest.mark.slow
@pytest.mark.parametrize("fault", [*HARMLESS, "flaky-503", "flaky-reset", "role-repeated", "seed-ignored"])
def test_basic_holds_and_is_decided_by_quick(fault):
    assert judged("basic", fault, quick=True).exit_status == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fault", "row"),
    [
        ("basic", "content-empty", "endpoint.chat"),
        ("basic", "system-dropped", "messages.system"),
        ("basic", "stream-ignored", "stream.basic"),
        ("basic", "stream-ends-early", "stream.finish_reason"),
        ("basic", "comment-sent-as-data", "stream.data_not_json"),
        ("batch", "max-tokens-ignored", "params.max_tokens@chat"),
        ("batch", "bad-messages-500", "errors.bad_messages"),
        ("chat", "history-dropped", "messages.history"),
        ("chat", "multibyte-becomes-fffd", "stream.unicode"),
        ("agent", "tool-results-dropped", "tools.round_trip"),
        ("agent", "tool-id-duplicated", "tools.id_repeated"),
        ("cache-billing", "cached-tokens-zero", "usage.cached_tokens"),
        ("cache-billing", "cached-outside-prompt", "usage.inclusion.cached"),
        ("openai-parity", "request-id-missing", "endpoint.request_id"),
        ("openai-node", "tool-type-missing", "tools.type_missing"),
        ("vercel-ai", "chunk-without-choices", "stream.choices_missing"),
        ("codex", "resp-item-done-missing", "responses.item_not_done"),
        ("openai-agents", "resp-no-terminal-event", "responses.terminal_missing"),
        ("openai-agents-chat", "tool-id-duplicated", "tools.id_repeated"),
    ],
)
def test_fails_on_what_it_needs(name, fault, row):
    assert row in failed(judged(name, fault))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("batch", "stream-ignored"),
        ("cache-billing", "tools-rejected"),
        ("agent", "seed-ignored"),
        ("openai-agents", "role-repeated"),
    ],
)
def test_does_not_mind_what_it_does_not_need(name, fault):
    assert judged(name, fault).exit_status == 0
