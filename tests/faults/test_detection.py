"""A run reports each fault, and says nothing untrue on the way."""

import pytest

from tests.faults.expected import EXPECTED, NO_RUN
from tests.faults.reported import REPORTED
from tests.faults.truth import check, complaints, missed, true_verdicts, wrong
from wirecheck.mock.faults import FAULTS
from wirecheck.wire.vocabulary import layer_of

PERSONALITIES = [name for name, fault in FAULTS.items() if fault.kind == "personality"]
OTHERS = [name for name, fault in FAULTS.items() if fault.kind == "fault" and name not in {*REPORTED, *NO_RUN}]
NEED_A_LONG_PROMPT = {"context-overflow-silently-cut", "midstream-error-field"}
ALSO_FITTING = {
    "midstream-error-field": "errors",
    "unknown-model-answered": "errors",
    "assistant-null-content-rejected": "tools",
}


def assert_true(run, effect):
    assert [(result.id, result.verdict, result.summary) for result in wrong(run, effect)] == []
    assert missed(run, effect) == []
    assert run.bugs == ()


@pytest.mark.parametrize("name", REPORTED)
def test_a_whole_run_reports_it_in_a_fitting_layer(name):
    effect = EXPECTED[name]
    assert effect.deep == (name in NEED_A_LONG_PROMPT)
    run = check([name], effect)
    assert_true(run, effect)
    shown = [probe_id for probe_id in effect.verdicts if run.result(probe_id).verdict not in true_verdicts(probe_id)]
    shown += [finding.id for finding in complaints(run) if finding.id in effect.rules]
    assert {FAULTS[name].layer, ALSO_FITTING.get(name)} & set(map(layer_of, shown))


@pytest.mark.parametrize("name", OTHERS)
def test_it_triggers_its_probes_and_rules(name):
    effect = EXPECTED[name]
    # The probes that it names are usually enough, and far quicker. The accuracy benchmark makes whole runs.
    run = check([name], effect, only=tuple(effect.verdicts) or (FAULTS[name].layer,))
    assert_true(check([name], effect) if missed(run, effect) else run, effect)


@pytest.mark.parametrize("name", PERSONALITIES)
def test_a_personality_gets_no_wrong_verdict(name):
    assert_true(check([name], EXPECTED[name]), EXPECTED[name])


def test_a_server_that_always_says_ok_is_credited_with_nothing():
    asked_for = [r for r in check(["always-ok"]).results if r.layer in ("params", "messages", "structured", "tools")]
    assert asked_for
    assert [result.id for result in asked_for if result.verdict == "honoured"] == []
