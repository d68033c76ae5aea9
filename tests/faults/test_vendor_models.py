"""The vendors' own models draw no fault. `python -m benchmarks.vendors` makes every run and contract."""

import pytest

from tests.faults.vendor_runs import contract_complaints, default_run, run_complaints

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["gpt-4o", "gpt-5", "gpt-6", "claude-haiku-4-5", "claude-opus-4-8", "claude-opus-5-5"])
def test_a_default_run_finds_no_fault_and_names_what_is_refused(name):
    assert run_complaints(name, default_run(name)) == []


@pytest.mark.parametrize(
    ("name", "contract"),
    [("gpt-6", "codex"), ("gpt-4o", "codex"), ("claude-opus-5-5", "claude-code"), ("claude-haiku-4-5", "claude-code")],
)
def test_a_client_passes_unless_it_sends_what_the_model_refuses(name, contract):
    assert contract_complaints(name, contract) == []
