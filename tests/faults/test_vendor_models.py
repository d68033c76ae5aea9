"""The vendors' own models draw no fault. `python -m benchmarks.vendors` makes every run and contract."""

import httpx2
import pytest

from tests.faults.vendor_runs import contract_complaints, default_run, run_complaints
from tests.support.endpoints import endpoint

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["gpt-4o", "gpt-6", "claude-haiku-4-5", "claude-opus-5-5"])
def test_a_default_run_finds_no_fault_and_names_what_is_refused(name):
    assert run_complaints(name, default_run(name)) == []


@pytest.mark.parametrize(
    ("name", "contract"),
    [
        ("gpt-4o", "codex"),
        ("gpt-5", "codex"),
        ("gpt-5", "codex@gpt-5.5"),
        ("gpt-6", "codex@gpt-6.2-sol"),
        ("claude-haiku-4-5", "claude-code"),
        ("claude-haiku-4-5", "claude-code@mock-1"),
        ("claude-opus-5-5", "claude-code"),
    ],
)
def test_a_client_passes_unless_it_sends_what_the_model_refuses(name, contract):
    assert contract_complaints(name, contract) == []


@pytest.mark.parametrize(
    ("roles", "status"),
    [
        ("user system assistant user", 200),
        ("user system system", 200),
        ("user assistant system", 400),
        ("user system user", 400),
    ],
)
def test_a_system_turn_stands_between_a_users_and_an_assistants(roles, status):
    body = {
        "model": "mock-1",
        "max_tokens": 1,
        "messages": [{"role": each, "content": "Hi."} for each in roles.split()],
    }
    with endpoint(key=None) as served:
        headers = {"anthropic-version": "2023-06-01"}
        assert httpx2.post(f"{served.url}/messages", json=body, headers=headers, trust_env=False).status_code == status
