"""A few seeds of the accuracy benchmark, and proof that it can find a verdict wrong."""

from benchmarks.accuracy import TARGET, measure, subjects
from tests.faults.expected import EXPECTED
from tests.faults.truth import check, missed, wrong


def test_the_first_seeds_meet_the_target():
    tally = measure(subjects(10), timed=False)
    assert tally["decided"] > 700
    assert tally["wrong"] < TARGET * tally["decided"]
    assert tally["crashes"] == 0


def test_a_run_judged_by_the_wrong_truth_fails():
    run = check(["seed-ignored"], only=("params.seed", "params.n"))
    assert {result.id for result in wrong(run, EXPECTED["n-ignored"])} == {
        f"params.{name}{mode}" for name in ("seed", "n") for mode in ("",)
    } | {"params.seed@chat", "params.seed@chat-stream"}
    assert missed(run, EXPECTED["n-ignored"]) == ["params.n", "params.choice_count"]
