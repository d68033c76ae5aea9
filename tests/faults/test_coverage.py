"""Each probe and each rule has a fault that triggers it, and the table names only what exists."""

import pytest

from tests.faults.expected import EXPECTED, FAILS_SOMETIMES
from tests.faults.reported import REPORTED
from tests.faults.truth import CLEAN, check, true_verdicts
from wirecheck.engine.diagnosis import CannotCheck
from wirecheck.mock.faults import FAULTS
from wirecheck.probes.catalogue import PROBES, result_ids
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.run import ResultId

# These have no second verdict to give. The last two tests here trigger them, and tests/diff/test_models.py.
WITHOUT_A_SECOND_VERDICT = {"endpoint.url", "stream.cadence", "endpoint.fingerprint"}


def test_each_fault_has_an_entry():
    assert set(EXPECTED) == set(FAULTS)
    assert len(set(REPORTED) & set(FAULTS)) == 90


def test_each_probe_has_a_fault():
    changed = {
        probe_id.partition("@")[0]
        for effect in EXPECTED.values()
        for probe_id, verdicts in effect.verdicts.items()
        if not verdicts & (true_verdicts(probe_id) | {"skipped"})
    }
    assert set(PROBES) - changed == WITHOUT_A_SECOND_VERDICT


def test_each_rule_has_a_fault():
    assert {rule for effect in EXPECTED.values() for rule in effect.rules} == {*RULES, FAILS_SOMETIMES}


def claims_of(effect):
    return [word for word in f"{effect.shows} {effect.also} {effect.may}".split() if "=" in word]


def test_each_claim_is_about_a_real_result():
    real = set(result_ids())
    assert set(CLEAN) <= real
    for name, effect in EXPECTED.items():
        for claim in claims_of(effect):
            assert effect.claims(claim), (name, claim)
            assert set(effect.claims(claim)) <= real, (name, claim)


def test_no_claim_is_about_a_mode_that_the_faults_hooks_do_not_reach():
    for name, effect in EXPECTED.items():
        claimed = {ResultId.parse(each).mode for claim in claims_of(effect) for each in effect.claims(claim)}
        assert {*effect.modes, *claimed} <= {"", *FAULTS[name].modes}, name


def test_no_claim_is_met_by_both_the_clean_verdict_and_another():
    for name, effect in EXPECTED.items():
        for identifier, verdicts in effect.claims(f"{effect.shows} {effect.also}").items():
            assert len(verdicts) == 1 or not verdicts & true_verdicts(identifier), (name, identifier)


@pytest.mark.parametrize(
    ("name", "modes"),
    [
        ("stop-ignored", ("chat", "chat-stream")),
        ("stop-ignored-in-stream", ("chat-stream",)),
        ("resp-output-empty", ("responses",)),
        ("stream-cut", ("chat-stream", "responses-stream", "anthropic-stream")),
        ("emb-constant", ()),
    ],
)
def test_a_faults_modes_follow_from_its_hooks(name, modes):
    assert FAULTS[name].modes == modes


def test_a_wrong_base_path_is_diagnosed():
    with pytest.raises(CannotCheck, match=r"Use http://127\.0\.0\.1:\d+$"):
        check(["served-without-v1"], only=("endpoint.url",))


def test_cadence_sees_larger_chunks():
    usual, large = (
        check(faults, only=("stream.cadence",), timed=True).result("stream.cadence")
        for faults in ([], ["legal-large-chunks"])
    )
    assert large.facts["characters_per_chunk"] > 2 * usual.facts["characters_per_chunk"]
