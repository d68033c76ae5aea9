"""A run reports each fault, and says nothing untrue on the way."""

from functools import cache

import pytest

from benchmarks.reports import measure
from tests.faults.anthropic import OF_ANTHROPIC
from tests.faults.expected import EXPECTED, NO_RUN
from tests.faults.hosted import HOSTED
from tests.faults.leading import entry_naming, ids_naming
from tests.faults.reported import REPORTED
from tests.faults.reproducing import complaint
from tests.faults.sharing import sharing_runs
from tests.faults.truth import check, complaints, missed, true_verdicts, wrong
from wirecheck.mock.faults import FAULTS
from wirecheck.report.digest import Digest
from wirecheck.wire.vocabulary import layer_of

PERSONALITIES = [name for name, fault in FAULTS.items() if fault.kind == "personality"]
OTHERS = [name for name, fault in FAULTS.items() if fault.kind == "fault" and name not in {*REPORTED, *NO_RUN}]
NEED_A_LONG_PROMPT = {"context-overflow-silently-cut", "midstream-error-field"}
OPENING = ("endpoint.chat", "stream.basic", "stream.include_usage", "tools.call", "responses.basic", "responses.stream")
SHOW_IN_SEVERAL_WAYS = {
    *("limit-ignored-in-stream", "finish-always-length", "logprobs-infinite", "system-dropped", "developer-dropped"),
    *("system-hoisted", "system-merged", "history-dropped", "turns-filled-in", "response-format-ignored-in-stream"),
    *("tools-ignored", "empty-assistant-rejected", "usage-invented", "stream-ends-early", "resp-usage-chat-names"),
}
"""Each fails several probes and rules, and must still be one entry. benchmarks.reports measures that for all."""
BEYOND_CURL = {
    "overlapping-replies-mixed": "it takes other requests in flight",
    "signature-lost": "the request carries the spoiled signature, which a correct server refuses too",
}
ALSO_FITTING = {
    "midstream-error-field": "errors",
    "unknown-model-answered": "errors",
    "assistant-null-content-rejected": "tools",
}


def assert_true(run, effect, *others):
    assert [(result.id, result.verdict, result.summary) for result in wrong(run, effect, *others)] == []
    assert missed(run, effect) == []
    assert run.bugs == ()


def assert_shown(name, run, faults):
    """The curl lines of its bug report show it. What is only observed, or only noted, has no bug report."""
    effect, digest = EXPECTED[name], Digest(run)
    if entry := entry_naming(digest, effect):
        assert name in BEYOND_CURL or complaint(digest, entry, faults, effect.timeout) == ""
    elif len(faults) == 1 and ids_naming(effect):
        assert digest.problems == []


def modes_for(*names):
    """A fault's hooks apply to chat unless it is one of Responses, or says so."""
    if any(name in OF_ANTHROPIC for name in names):
        return () if any(name.endswith("-only") for name in names) else ("anthropic", "anthropic-stream")
    said = " ".join(f"{EXPECTED[name].shows} {FAULTS[name].layer}" for name in names)
    apis = {layer if layer in ("responses", "embeddings") else "chat" for layer in map(layer_of, said.split())}
    return (
        () if len(apis) > 1 or "embeddings" in apis else tuple(f"{api}{how}" for api in apis for how in ("", "-stream"))
    )


def skipped_for(*names):
    return () if any(name in OF_ANTHROPIC for name in names) else ("anthropic",)


@cache
def whole_run(group):
    return check(group, *map(EXPECTED.get, group), modes=modes_for(*group), skip=skipped_for(*group))


@pytest.mark.parametrize(
    ("name", "group"),
    [
        pytest.param(name, group, id=name, marks=pytest.mark.xdist_group(group[0]))
        for group in sharing_runs(REPORTED)
        for name in group
    ],
)
def test_a_whole_run_reports_it_in_a_fitting_layer(name, group):
    effect, run = EXPECTED[name], whole_run(group)
    assert effect.deep == (name in NEED_A_LONG_PROMPT)
    assert_true(run, effect, *map(EXPECTED.get, group))
    shown = [probe_id for probe_id in effect.verdicts if run.result(probe_id).verdict not in true_verdicts(probe_id)]
    shown += [finding.id for finding in complaints(run) if finding.id in effect.rules]
    assert {FAULTS[name].layer, ALSO_FITTING.get(name)} & set(map(layer_of, shown))
    assert_shown(name, run, group)


@pytest.mark.parametrize("name", OTHERS)
def test_it_triggers_its_probes_and_rules(name):
    effect, modes = EXPECTED[name], modes_for(name)
    # The probes that it names are usually enough, and far quicker. The accuracy benchmark makes whole runs.
    for only in (tuple(effect.verdicts) or OPENING, (FAULTS[name].layer, *effect.verdicts), ()):
        run = check([name], effect, only=only, modes=modes, skip=skipped_for(name))
        if not missed(run, effect):
            break
    assert_true(run, effect)
    assert_shown(name, run, [name])
    if name in SHOW_IN_SEVERAL_WAYS:
        assert measure([(name, run)])["alone"]


@pytest.mark.parametrize("name", [name for name in PERSONALITIES if name in HOSTED])
def test_a_hosted_personality_is_seen_for_what_it_is(name):
    """benchmarks.hosted makes whole runs."""
    effect = EXPECTED[name]
    modes = ("chat", "chat-stream")
    assert_true(
        check([name], effect, only=(*effect.verdicts, "tools.round_trip", "params.thinking_*"), modes=modes), effect
    )


@pytest.mark.parametrize("name", [name for name in PERSONALITIES if name not in HOSTED])
def test_a_personality_gets_no_wrong_verdict(name):
    # A clamp that takes --deep takes as many samples in each mode.
    skip = ("params.temperature_high@chat-stream",) * EXPECTED[name].deep
    assert_true(check([name], EXPECTED[name], skip=skip), EXPECTED[name])
