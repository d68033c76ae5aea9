"""Runs that differ in their modes or in what their releases covered."""

from dataclasses import replace

import pytest

from tests.diff.test_diff import run_of
from tests.support.contracts import contract_of, whole_run
from wirecheck.diff.runs import diff_runs
from wirecheck.wire.modes import mode_of
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Finding, Rate
from wirecheck.wire.vocabulary import Severity, Verdict

STOP, FAULT = "params.stop", "stop-ignored-in-stream"
CHAT_MODES = ("chat", "chat-stream")


def lines(diff):
    return {(change.id, change.effect, change.modes) for change in diff.changes if change.kind != "shape"}


def verdict_lines(diff):
    return lines(replace(diff, changes=[change for change in diff.changes if change.kind == "verdict"]))


def from_a_release_without(run, word):
    kept = {
        name: tuple(each for each in getattr(run.covered, name) if word not in each) for name in ("probes", "rules")
    }
    results, findings = (tuple(each for each in given if word not in each.id) for given in (run.results, run.findings))
    return replace(run, results=results, findings=findings, covered=replace(run.covered, **kept))


def test_a_change_in_several_modes_takes_one_line():
    diff = diff_runs(run_of("messages.system"), run_of("messages.system", "system-dropped"))
    assert lines(diff) == {("messages.system", "regression", CHAT_MODES)}


def test_a_change_in_one_mode_names_it_and_is_not_repeated_under_other_ids():
    diff = diff_runs(run_of("params.logprobs"), run_of("params.logprobs", "logprobs-ignored-in-stream"))
    assert verdict_lines(diff) == {("params.logprobs@chat-stream", "regression", ("chat-stream",))}
    assert diff.exit_status == 1


@pytest.mark.parametrize(("modes", "status"), [(("chat",), 0), (("chat-stream",), 1), (("responses",), 3)])
def test_runs_of_different_modes_compare_what_both_have(tmp_path, modes, status):
    contract = contract_of(tmp_path, "rows: [probe: params.stop.list@chat-stream]")
    before, after = run_of(STOP, modes=modes), run_of(STOP, FAULT, seed=2)
    assert diff_runs(before, after).exit_status == diff_runs(before, after, contract).exit_status == status


def test_each_api_that_is_gone_is_one_regression():
    only = "messages.system responses.basic responses.stream"
    diff = diff_runs(run_of(only), run_of(only, "chat-only"))
    assert [(each.id, each.after, each.effect) for each in diff.changes] == [
        ("messages.system@anthropic", "missing", "regression"),
        ("responses.basic", "missing", "regression"),
    ]


def test_a_part_that_a_later_release_adds_is_newly_found(tmp_path):
    run = run_of(STOP, "stop-first-only")
    earlier = from_a_release_without(run_of(STOP), "several")
    for contract in (None, contract_of(tmp_path, "rows: [probe: params.stop]")):
        diff = diff_runs(earlier, run, contract)
        assert verdict_lines(diff) == {("params.stop.several", "newly_found", CHAT_MODES)}
        assert diff.exit_status == 0 and diff_runs(run_of(STOP), run, contract).exit_status == 1


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("modes: [chat]", 0),
        ("modes: [chat, chat-stream]", 1),
        ("modes: [chat, chat-stream]\nwaivers: [{id: params.stop@chat-stream, reason: known}]", 0),
    ],
)
def test_a_contract_minds_only_its_own_modes(tmp_path, text, status):
    contract = contract_of(tmp_path, f"rows: [probe: params.stop]\n{text}")
    assert diff_runs(run_of(STOP), run_of(STOP, FAULT, seed=2), contract).exit_status == status


def test_a_rule_that_a_later_release_adds_is_newly_found():
    run = run_of("stream.basic", "role-repeated")
    diff = diff_runs(from_a_release_without(run_of("stream.basic"), "role_repeated"), run)
    assert (lines(diff), diff.exit_status) == ({("stream.role_repeated", "newly_found", ())}, 0)


def test_what_a_rule_overlooked_in_the_baselines_own_exchanges_is_newly_found():
    run = run_of("stream.basic", "role-repeated")
    earlier = replace(from_a_release_without(run, "isolation"), findings=())
    assert lines(diff_runs(earlier, run)) == {("stream.role_repeated", "newly_found", ())}
    assert diff_runs(from_a_release_without(run_of("stream.basic"), "isolation"), run).exit_status == 1


def test_a_failure_that_comes_only_sometimes_is_new_to_a_release_without_rates():
    clean, faulty = run_of("messages.system"), run_of("messages.system", "system-dropped")
    sometimes = replace(faulty, results=tuple(replace(result, rate=Rate(2, 12)) for result in faulty.results))
    earlier = from_a_release_without(clean, "isolation")
    assert earlier.rates and diff_runs(earlier, sometimes).exit_status == 1
    assert lines(diff_runs(replace(earlier, rates=()), sometimes)) == {("messages.system", "newly_found", CHAT_MODES)}


def test_an_unusable_stream_that_the_baselines_release_let_pass_is_newly_found():
    run = run_of("stream.basic", "stream-cut")
    lenient = tuple(replace(each, verdict=Verdict.HONOURED) if each.differs else each for each in run.results)
    earlier = replace(from_a_release_without(run, "isolation"), results=lenient)
    assert lines(diff_runs(earlier, run)) == {("stream.basic", "newly_found", ())}
    assert diff_runs(replace(run, results=lenient), run).exit_status == 1
    assert ("stream.basic", "regression", ()) in lines(
        diff_runs(from_a_release_without(run_of("stream.basic"), "isolation"), run)
    )


@pytest.mark.slow
def test_a_finding_that_spreads_to_another_mode_is_a_regression():
    run = whole_run()

    def found_in(*modes):
        asked = (mode_of(Reading(exchange)) for exchange in run.exchanges)
        positions = tuple(at for at, mode in enumerate(asked) if mode and mode.name in modes)
        return replace(run, findings=(Finding("usage.total_mismatch", Severity.WARNING, "seen", exchanges=positions),))

    narrow, wide = found_in("chat"), found_in("chat", "responses")
    assert [diff_runs(*pair).exit_status for pair in ((narrow, narrow), (wide, narrow), (narrow, wide))] == [0, 0, 1]


def test_a_row_that_the_second_run_leaves_undecided_comes_with_its_reason(tmp_path):
    contract = contract_of(tmp_path, "modes: [chat, chat-stream]\nrows: [probe: params.stop]")
    diff = diff_runs(run_of(STOP), run_of(STOP, modes=("chat",)), contract)
    assert diff.exit_status == 3
    assert "row params.stop is undecided in the second run: " in diff.caveat
    assert "chat-stream" in diff.caveat
