import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from tests.support.commands import wirecheck
from tests.support.planted import planted, soak
from tests.support.reports import built, checked, result, saved
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import load_contract
from wirecheck.engine.rates import enough_to_decide, is_above, is_below, pooled, rate
from wirecheck.report.ranking import Ranking
from wirecheck.wire.price import Price
from wirecheck.wire.run import Finding
from wirecheck.wire.vocabulary import Severity


@pytest.fixture
def runs(tmp_path):
    before = built(
        result("params.seed", "honoured"),
        result("params.top_p", "honoured"),
        result("params.stop", "honoured"),
        result("params.stop.string", "honoured"),
        result("params.stop.several", "honoured"),
        result("params.n", "ignored"),
        result("tools.call", "honoured"),
    )
    after = built(
        result("params.seed", "ignored"),
        result("params.top_p", "inconclusive"),
        result("params.stop", "ignored"),
        result("params.stop.string", "ignored"),
        result("params.stop.several", "honoured"),
        result("params.n", "skipped", "not selected"),
        result("stream.basic", "broken"),
        result("tools.call", "skipped", "the token budget was spent"),
        findings=(Finding("stream.done_missing", Severity.WARNING, "no [DONE]", exchanges=(0,)),),
    )
    return saved(before, tmp_path / "before.json"), saved(after, tmp_path / "after.json")


def rows_of(text):
    return {
        words[0]: " ".join(words[1:]) for line in text.partition("The runs")[0].splitlines() if (words := line.split())
    }


def test_runs_stand_side_by_side_and_the_worst_sets_the_status(runs):
    outcome = wirecheck("report", *runs)
    rows = rows_of(outcome.stdout)
    assert outcome.exit_code == 1
    assert rows["params"] == "before after"
    assert rows["params.seed"] == "honoured ignored !"
    assert rows["params.n"] == "ignored ! -"
    assert rows["params.stop.several"] == "honoured honoured"
    assert rows["stream.done_missing"] == "not seen warning !"
    assert re.search(r'before: Found 1 fault\b[^.]*\. The contract "basic" holds.', " ".join(outcome.stdout.split()))
    assert re.search(r'after: Found \d faults.*? The contract "basic" does not hold.', " ".join(outcome.stdout.split()))


def test_differences_leave_out_what_is_alike_undecided_or_not_run(runs, tmp_path):
    rows = rows_of(wirecheck("report", *runs, "--differences", "--markdown", tmp_path / "m.md").stdout)
    differing = ["params.seed", "params.stop", "stream.basic", "stream.done_missing"]
    assert [name for name in rows if "." in name] == differing
    table = [line for line in (tmp_path / "m.md").read_text().splitlines() if line.startswith("| `")]
    assert [line.split("`")[1] for line in table] == differing
    assert table[0] == "| `params.seed` | honoured | **ignored** |"


def test_junit_has_a_suite_for_each_run(runs, tmp_path):
    wirecheck("report", *runs, "--junit", tmp_path / "j.xml")
    root = ElementTree.parse(tmp_path / "j.xml").getroot()
    assert [suite.get("failures") for suite in root] == ["0", "1"]
    names = [(case.get("classname"), case.get("name")) for case in root.iter("testcase")]
    assert len(set(names)) == len(names) == int(root.get("tests"))


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
        saved(built(), tmp_path / folder / "run.json")
    assert (
        rows_of(wirecheck("report", tmp_path / "old/run.json", tmp_path / "new/run.json").stdout)["params"] == "old new"
    )


@pytest.mark.parametrize(
    ("counts", "order", "ties"),
    [
        ({"a": (30, 100), "b": (2, 100), "c": (12, 100)}, ["1 b", "2 c", "3 a"], []),
        ({"a": (3, 100), "b": (2, 100), "c": (40, 100)}, ["1= b", "1= a", "3 c"], ["b and a"]),
        ({"a": (0, 100), "b": (3, 100), "c": (8, 100)}, ["1= a", "1= b", "3= c"], ["a and b", "b and c"]),
    ],
)
def test_ranks_differ_only_where_the_rates_are_shown_to(counts, order, ties):
    runs = {name: built(rates=(rate("failed", *seen),)) for name, seen in counts.items()}
    ranking = Ranking([(name, run, judge(run)) for name, run in runs.items()])
    assert [f"{place.rank} {place.label}" for place in ranking.places] == order
    assert [tie.partition(" cannot")[0] for tie in ranking.ties] == ties


def test_the_contract_comes_before_the_rate():
    runs = {
        "fails": built(result("stream.basic", "broken"), rates=(rate("failed", 0, 500),)),
        "holds": built(rates=(rate("failed", 50, 100),), price=Price(100, 1000)),
    }
    holds, fails = Ranking([(name, run, judge(run)) for name, run in runs.items()]).places
    assert (holds.cells[:3], fails.cells[:3]) == (["1", "holds", "holds"], ["2", "fails", "fails 1 row"])
    # 0.396 for 12 requests, of which half can be used.
    assert holds.cells[-1] == "66.00 in your currency"


def ranked(**runs):
    return Ranking([(name, run, judge(run)) for name, run in runs.items()])


def test_a_winner_is_named_only_where_there_is_one():
    clean, shaky = (built(rates=(rate("failed", failed, 500),)) for failed in (0, 20))
    broken = built(result("stream.basic", "broken"))
    assert ranked(a=broken, b=shaky).lead.startswith("b wins")
    assert ranked(a=shaky, b=clean, c=broken).lead.startswith("b wins")
    assert ranked(a=clean, b=clean, c=broken).lead == "There is no single winner: the contract holds on a and b."
    assert ranked(a=broken, b=broken).lead.startswith("There is no winner")


def test_a_run_does_not_win_by_testing_less():
    broken, narrow = built(result("messages.system", "ignored")), built(only=("stream.done",))
    assert "but b did not test messages.system" in ranked(a=broken, b=narrow).lead
    ranking = Ranking([("a", broken, judge(broken)), ("b", broken, replace(judge(built()), contract="other"))])
    assert ranking.lead.startswith("The runs are not ranked") and not ranking.ties
    assert not any(place.rank[0].isdigit() for place in ranking.places)


def test_runs_that_fail_different_rows_are_told_apart():
    one, other = (built(result(name, "broken")) for name in ("stream.basic", "messages.system"))
    (tie,) = ranked(a=one, b=other).ties
    assert "fail different rows" in tie and tie.endswith("a fails stream.basic; b fails messages.system.")
    assert "cannot be told apart: they fail the same rows" in ranked(a=one, b=one).ties[0]


def test_the_ranking_counts_what_the_contracts_row_counts():
    run = built(rates=(pooled("failed", [rate("chat", 0, 35), rate("responses", 1, 1)]),))
    judgement = judge(run, load_contract("chat"))
    assert "0 of 35" in next(row.summary for row in judgement.rows if row.id == "endpoint.failure_rate")
    assert " of 35 " in Ranking([("a", run, judgement)]).places[0].cells[3]


@pytest.mark.slow
def test_the_first_token_and_the_whole_time_are_of_the_same_replies():
    speed = ranked(a=checked()).places[0].speed
    assert speed.time_to_first_token.count == speed.whole_time.count
    assert speed.time_to_first_token.p50 <= speed.whole_time.p50


@pytest.mark.parametrize(("failed", "decides"), [(0, is_below), (1, is_below), (3, is_above)])
def test_the_number_of_requests_that_is_named_would_decide(failed, decides):
    enough = enough_to_decide(rate("failed", failed, 40), 0.05)
    assert decides(rate("failed", -(failed * enough // -40), enough), 0.05)
    assert enough_to_decide(rate("failed", 2, 40), 0.05) is None


@pytest.mark.slow
def test_a_soak_that_is_too_short_says_how_many_requests_would_decide(tmp_path):
    with planted(0, 1) as url:
        path = saved(soak(url, requests=10, concurrencies=(1,)), tmp_path / "short.json")
    outcome = wirecheck("report", path, "--contract", "chat")
    assert "about 73 such requests would decide" in " ".join(outcome.stdout.split())
