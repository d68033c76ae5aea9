"""What a small soak, or one of mixed modes, tells its reader."""

import re
from itertools import count

import pytest

from tests.support.endpoints import endpoint
from tests.support.planted import soak
from tests.support.replies import completion
from wirecheck.contracts.loading import load_contract
from wirecheck.report.measures import tables_of
from wirecheck.soak.judging import judge_run
from wirecheck.soak.workload import SoakWorkload

pytestmark = pytest.mark.slow


def soaked(requests, modes=("chat",), front=lambda seen: None, concurrencies=(1,)):
    with endpoint(front=front, token_delay=0) as served:
        return soak(served.url, SoakWorkload(modes), requests=requests, concurrencies=concurrencies)


def row_of(run, identifier):
    contract = load_contract("cache-billing") if identifier == "missed.cache" else None
    return next(row for row in judge_run(run, contract).rows if row.id == identifier)


def advised(row):
    assert row.state == "undecided"
    return int(re.search(r"raise --requests to about (\d+)", row.summary)[1])


@pytest.mark.parametrize("modes", [("chat",), ("chat", "responses-stream")])
@pytest.mark.parametrize(
    ("identifier", "requests"),
    [("missed.no_call", 1), ("missed.bad_output", 2), ("missed.cache", 4), ("missed.cache", 18)],
)
def test_an_undecided_row_names_a_number_of_requests_that_decides_it(identifier, requests, modes):
    enough = advised(row_of(soaked(requests, modes), identifier))
    assert row_of(soaked(enough, modes), identifier).state == "passed"


def model_that_skips(calls):
    turns = count()

    def front(seen):
        is_skipped = b"look things up" in seen.body and next(turns) < calls
        return is_skipped and (200, {"content-type": "application/json"}, completion("I would rather not."))

    return front


def test_one_missing_call_asks_for_more_requests_and_many_do_not():
    enough = advised(row_of(soaked(5, front=model_that_skips(1)), "missed.no_call"))
    assert row_of(soaked(enough, front=model_that_skips(1)), "missed.no_call").state != "undecided"
    row = row_of(soaked(enough, front=model_that_skips(1_000)), "missed.no_call")
    assert "more requests are unlikely to show which" in row.summary


def total_times(modes):
    speed = next(each for each in tables_of(soaked(10, modes, concurrencies=(1, 2)).soak) if each.title == "Speed")
    return {row[0]: row[speed.heads.index("Total time")] for row in speed.rows}


def test_a_first_token_is_never_shown_with_the_total_time_of_other_replies():
    mixed = total_times(("chat", "chat-stream"))
    assert {name for name, time in mixed.items() if time.endswith("s")} == {"chat", "chat-stream"}
    assert mixed["all"] == mixed["concurrency 2"] == "see each mode"
    assert "see each mode" not in total_times(("chat-stream", "responses-stream")).values()
