"""A few seeds of the accuracy benchmark, and proof that a bad tester fails it."""

from dataclasses import replace
from functools import cache

import pytest

from benchmarks.accuracy import failures, measure, seeded_runs, subjects
from tests.faults.expected import EXPECTED
from tests.faults.truth import check, missed, unused, wrong
from wirecheck.wire.vocabulary import Verdict

pytestmark = pytest.mark.xdist_group("accuracy")


@cache
def first_runs():
    return list(seeded_runs(subjects(10), timed=False))


@cache
def top_p_ignored():
    return check(["top-p-ignored"], only=("params.top_p",))


def saying(run, verdict, *ids):
    """The run with this verdict in the results that are named, or in all."""
    results = (replace(each, verdict=Verdict(verdict)) if each.id in ids or not ids else each for each in run.results)
    return replace(run, results=tuple(results))


def failures_of(runs):
    return failures(measure(runs, tell=lambda _: None))


@pytest.mark.slow
def test_the_first_seeds_meet_the_target():
    tally = measure(first_runs())
    assert tally["decided"] > 4_000
    assert tally["changed"] > 10
    assert (tally["changed_wrong"], tally["runs_with_a_miss"]) == (0, 0)
    assert failures(tally) == []


@pytest.mark.slow
def test_a_tester_that_detects_nothing_fails():
    names, clean = first_runs()[0]
    assert names == []
    assert {"changed_wrong", "runs_with_a_miss"} <= set(failures_of((names, clean) for names, _ in first_runs()))


@pytest.mark.slow
@pytest.mark.parametrize("verdict", ["broken", "ignored", "rejected", "altered"])
def test_a_tester_that_accuses_everything_fails(verdict):
    assert "wrong" in failures_of((names, saying(run, verdict)) for names, run in first_runs())


@pytest.mark.slow
@pytest.mark.parametrize("verdict", ["inconclusive", "skipped"])
def test_a_tester_that_decides_nothing_fails(verdict):
    assert "runs_with_a_miss" in failures_of((names, saying(run, verdict)) for names, run in first_runs())


@pytest.mark.parametrize(
    ("verdict", "mode", "failure"),
    [
        ("honoured", "chat", "changed_wrong"),
        ("honoured", "chat-stream", "changed_wrong"),
        ("skipped", "chat-stream", "runs_with_a_miss"),
        ("ignored", "responses", "changed_wrong"),
    ],
)
def test_a_fault_must_be_found_in_each_of_its_modes_and_in_no_other(verdict, mode, failure):
    run = top_p_ignored()
    assert failures_of([(["top-p-ignored"], run)]) == []
    assert failure in failures_of([(["top-p-ignored"], saying(run, verdict, f"params.top_p@{mode}"))])


def test_a_claim_that_no_result_bears_out_fails():
    effect = replace(EXPECTED["top-p-ignored"], shows="", also="params.top_p=ignored params.top_p@responses=altered")
    assert unused(top_p_ignored(), effect) == ["params.top_p@responses=altered"]


def test_a_run_judged_by_the_wrong_truth_fails():
    run, effect = check(["seed-ignored"], only=("params.seed", "params.n")), EXPECTED["n-ignored"]
    in_chat = {f"params.{name}@{mode}" for name in ("seed", "n") for mode in ("chat", "chat-stream")}
    assert {result.id for result in wrong(run, effect)} == in_chat
    assert missed(run, effect) == ["params.n@chat", "params.n@chat-stream", "params.n", "params.choice_count"]
