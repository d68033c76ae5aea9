"""The share of a soak's input that was cached."""

import pytest

from tests.support.endpoints import endpoint
from tests.support.planted import soak
from wirecheck.contracts.loading import load_contract
from wirecheck.report.measures import cautions_of, tables_of
from wirecheck.soak.judging import judge_run
from wirecheck.soak.workload import SoakWorkload

pytestmark = pytest.mark.slow


def soaked(*faults, modes=("chat-stream",)):
    with endpoint(*faults, key=None, token_delay=0) as served:
        return soak(served.url, SoakWorkload(modes), requests=45 * len(modes), concurrencies=(1,))


def cache_row(run):
    return next(row for row in judge_run(run, load_contract("cache-billing")).rows if row.id == "missed.cache")


def test_a_sound_cache_holds_all_that_it_could_in_each_api():
    run = soaked(modes=("chat", "responses-stream", "anthropic"))
    assert [(each.cache.chances, each.cache.lost_tokens) for each in run.soak.by_mode] == [(7, 0)] * 3
    assert [use.share > 0.8 for use in run.soak.cache_by_round.values()] == [False, True, True, True, True]
    assert (cache_row(run).state, cautions_of(run)) == ("passed", [])
    assert "Cache" in [table.title for table in tables_of(run.soak)]


@pytest.mark.parametrize(
    ("fault", "caution"),
    [("cache-lost-at-times", "4 of 7 requests with a known prefix missed"), ("cached-tokens-zero", "No input was")],
)
def test_a_lost_cache_fails_only_a_contract_that_needs_one(fault, caution):
    run = soaked(fault)
    assert cautions_of(run)[0].startswith(caution)
    assert (judge_run(run).exit_status, cache_row(run).state) == (0, "failed")
