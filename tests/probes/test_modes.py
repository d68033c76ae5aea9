"""Every feature in every mode. A new feature or dialect joins these tests by being declared."""

from functools import cache

import pytest

from tests.support.endpoints import endpoint
from tests.support.losses import is_named, needs_thinking, others_accused, overlap, run_losing
from wirecheck.engine.selection import Check, checks_of
from wirecheck.experiment.declaration import EXAMPLE, Confirmation, Phase
from wirecheck.experiment.trial import Trial
from wirecheck.probes.catalogue import FEATURES, IN_REQUESTS, features_in
from wirecheck.probes.messages.conversation import CONVERSATION
from wirecheck.wire.answer import Answer
from wirecheck.wire.apis.tool_kinds import KINDS
from wirecheck.wire.modes import MODES, answer_of, mode_of, prompt_of
from wirecheck.wire.reading import Reading
from wirecheck.wire.vocabulary import MODE_NAMES

SHARDS = 6
BUNDLED = ("same_prompt", "answered_in_bundle")
FIRST_MODE = next(iter(MODES.values()))


def one_part_a_mode(feature):
    """Each mode loses another part. `python -m benchmarks.losses` loses every part in every mode, one at a time."""
    for number, (mode, uses) in enumerate(feature.uses.items()):
        yield Check(feature, [*uses][number % len(uses)], mode)


@cache
def used_by():
    """For each feature, all that its own experiment sends."""
    run, used = run_losing([], deep=True), {}
    for feature in IN_REQUESTS:
        results = (run.result(f"{feature.id}@{mode.name}") for mode in feature.uses)
        sent = {at for result in results if result.reason not in BUNDLED for at in result.exchanges}
        readings = [reading for at in sent if mode_of(reading := Reading(run.exchanges[at]))]
        used[feature] = {each.feature for r in readings for each in features_in(prompt_of(r), answer_of(r), mode_of(r))}
    return used


def can_share_a_run(one, other):
    """Neither may hide the other: by standing on it, or by spoiling a request that would confirm it."""
    if needs_thinking(one) or needs_thinking(other):
        return needs_thinking(one) and needs_thinking(other) and one.mode is not other.mode
    if Phase.COMBINED in (one.probe.phase, other.probe.phase):
        # These stand on every other feature, and each mode gets the whole experiment.
        apart = one.mode is not other.mode or not overlap(one.case.use, other.case.use)
        return one.probe.phase is other.probe.phase and apart
    if one.probe is other.probe or (one.mode is FIRST_MODE) != (other.mode is FIRST_MODE):
        return False
    related = one.probe.id in used_by()[other.probe] or other.probe.id in used_by()[one.probe]
    # A loss that leaves a reply without a call looks like tools that go unused.
    related |= (
        any(each.case.use.shows and each.case.use.shows(Answer()) for each in (one, other))
        and one.probe.layer == other.probe.layer
    )
    shares = {each.case.bundle or (each.case.confirmation is Confirmation.ACCEPTANCE) or each for each in (one, other)}
    if one.mode is not other.mode:
        return not (related and one.mode.api is other.mode.api)
    return not (related or (len(shares) == 1 and one.mode is not FIRST_MODE))


@cache
def groups():
    found = []
    for check in (check for feature in IN_REQUESTS for check in one_part_a_mode(feature)):
        group = next((group for group in found if all(can_share_a_run(check, other) for other in group)), None)
        found.append([check]) if group is None else group.append(check)
    return found


def is_named_anew(check, run):
    """A sampling probe is undecided now and then, by design. It gets one more sample."""
    by_chance = run.result(str(check.id)).reason == "narrows_too_little"
    return by_chance and is_named(check, run_losing([check], only=()))


@pytest.mark.slow
@pytest.mark.parametrize("shard", range(SHARDS))
def test_a_feature_that_is_lost_in_one_mode_is_named_and_no_other_is_accused(shard):
    for lost in groups()[shard::SHARDS]:
        # A loss in the first mode can only reach another by way of a precedent, and one mode shows that.
        run = run_losing(lost, modes=MODE_NAMES[:2] if all(check.mode is FIRST_MODE for check in lost) else ())
        assert [str(check.id) for check in lost if not (is_named(check, run) or is_named_anew(check, run))] == []
        assert [(result.id, result.summary) for result in others_accused(lost, run)] == []
        assert run.bugs == ()


@pytest.mark.slow
def test_the_losses_cover_every_feature_in_every_mode_that_can_express_it():
    lost = {(check.probe.id, check.mode) for group in groups() for check in group}
    assert lost == {(feature.id, mode) for feature in IN_REQUESTS for mode in feature.uses}
    assert len(lost) > 200
    assert tuple(MODES) == MODE_NAMES


def test_a_run_that_loses_nothing_names_nothing():
    check = Check(FEATURES["params.top_p"], "", MODES["responses-stream"])
    assert not is_named(check, run_losing([], only=("params.top_p",)))
    assert others_accused([], run_losing([check], only=("params.top_p",)))


@pytest.mark.parametrize("feature", IN_REQUESTS, ids=lambda feature: feature.id)
def test_what_is_added_is_seen_in_the_recorded_request_and_can_be_taken_out(feature):
    for check in checks_of(feature):
        dialect, use = check.mode.dialect, check.case.use
        recorded = dialect.decode(dialect.encode(use.add(EXAMPLE), "m", streamed=check.mode.streamed))
        assert use.is_in(recorded), check.id
        assert use.remove(recorded) != recorded


# What one feature takes several fields to say.
ONE_THING = (
    {"max_tokens", "max_completion_tokens"},
    {"tools", "tool_choice", "functions", "function_call"},
    {"tool_choice", "parallel_tool_calls"},
)


@pytest.mark.slow
def test_each_treatment_differs_from_its_control_in_one_thing(monkeypatch):
    comparisons, conclude = [], Trial.conclude

    async def noting(trial, experiment):
        outcome = await conclude(trial, experiment)
        comparisons.extend((trial.use.what, *pair) for pair in outcome.comparisons if trial.uses)
        return outcome

    monkeypatch.setattr(Trial, "conclude", noting)
    # Every mode gets the whole experiment, and every part is tried alone.
    monkeypatch.setattr("wirecheck.engine.check.precedents", lambda *_: {})
    for module in ("witness.forms", "structured"):
        monkeypatch.setattr(
            f"wirecheck.probes.{module}.packed", lambda _, base, *uses: dict.fromkeys(uses, base.but(top_p=9))
        )
    with endpoint(token_delay=0) as served:
        served.check(only=("*@*",), deep=True)
    assert len({what for what, *_ in comparisons}) > 100
    for what, treatment, control in comparisons:
        assert (treatment.path, treatment.key) == (control.path, control.key)
        changed = {
            name for name in treatment.fields | control.fields if treatment.fields.get(name) != control.fields.get(name)
        }
        if what in (CONVERSATION.what, FEATURES["tools.long_conversation"].cases[""].use.what):
            changed.discard("system")  # Anthropic's API writes its first message there.
        if what == KINDS["additional_tools"].what:
            changed.discard("tools")  # The tool moves into the conversation.
        assert len(changed) <= 1 or any(changed <= fields for fields in ONE_THING), (what, changed)
