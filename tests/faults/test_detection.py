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
from tests.faults.truth import check, complaints, missed, true_verdicts, unused, wrong
from wirecheck.experiment.declaration import Phase
from wirecheck.mock.faults import FAULTS
from wirecheck.probes.catalogue import PROBES
from wirecheck.report.digest import Digest
from wirecheck.wire.run import ResultId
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
    "compaction-summary-empty": "the request carries the empty summary, which is empty on a correct server too",
    **dict.fromkeys(
        ("resp-fetch-missing", "resp-fetch-output-empty", "resp-input-items-empty"),
        "the path has an earlier reply's id",
    ),
    **dict.fromkeys(("resp-delete-ignored", "resp-delete-only-hides"), "it takes a response that was deleted"),
    "overlapping-replies-mixed": "it takes other requests in flight",
    "call-reaches-other-reply": "it takes another request",
    "signature-lost": "the request carries the spoiled signature, which a correct server refuses too",
}
ALSO_FITTING = {
    "midstream-error-field": "errors",
    "unknown-model-answered": "errors",
    "assistant-null-content-rejected": "tools",
}


def assert_nothing_wrong(run, *effects):
    assert [(result.id, result.verdict, result.summary) for result in wrong(run, *effects)] == []
    assert run.bugs == ()


def assert_true(run, effect, *others):
    assert_nothing_wrong(run, effect, *others)
    assert missed(run, effect) == []
    assert others or unused(run, effect) == []


def assert_shown(name, run, faults):
    """The curl lines of its bug report show it. What is only observed, or only noted, has no bug report."""
    effect, digest = EXPECTED[name], Digest(run)
    if entry := entry_naming(digest, effect):
        assert name in BEYOND_CURL or complaint(digest, entry, faults, effect.timeout) == ""
    elif len(faults) == 1 and ids_naming(effect):
        assert [entry.id for entry in digest.problems if entry.id not in effect.probes] == []


def modes_for(*names):
    """Both modes of each API in which the faults must show, so that a mode which they spare is tested too."""
    if any(name in OF_ANTHROPIC for name in names):
        return () if any(name.endswith("-only") for name in names) else ("anthropic", "anthropic-stream")
    apis = set()
    for name in names:
        effect = EXPECTED[name]
        for feature, _, mode in map(ResultId.parse, (*effect.claims(effect.shows), *effect.rules, FAULTS[name].layer)):
            layer = layer_of(feature)
            apis.add(mode.removesuffix("-stream") or (layer if layer in ("responses", "embeddings") else "chat"))
    if len(apis) > 1 or "embeddings" in apis:
        return ()
    return tuple(f"{api}{how}" for api in apis for how in ("", "-stream"))


def probes_for(name):
    """Those that it changes. The generated requests in `also` are slow, and are left to whole runs."""
    effect = EXPECTED[name]
    shown = tuple(effect.verdicts) or OPENING
    if name in SHOW_IN_SEVERAL_WAYS:  # What they change on the way has entries of its own.
        return shown
    quick = [each.id for each in PROBES.values() if each.id in effect.probes and each.phase is not Phase.COMBINED]
    return (*shown, *quick)


def skipped_for(*names):
    is_of_anthropic = any(name in OF_ANTHROPIC or "@anthropic" in " ".join(EXPECTED[name].verdicts) for name in names)
    return () if is_of_anthropic else ("anthropic",)


@cache
def whole_run(group):
    return check(group, *map(EXPECTED.get, group), modes=modes_for(*group), skip=skipped_for(*group))


@pytest.mark.slow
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
    # A feature that fails in one API fits that API's layer too.
    layers = {*map(layer_of, shown), *(ResultId.parse(each).mode.removesuffix("-stream") for each in shown)}
    assert {FAULTS[name].layer, ALSO_FITTING.get(name)} & layers
    assert_shown(name, run, group)


@pytest.mark.slow
@pytest.mark.parametrize("name", OTHERS)
def test_it_triggers_its_probes_and_rules(name):
    effect, modes = EXPECTED[name], modes_for(name)
    # The probes that it names are usually enough, and far quicker. The accuracy benchmark makes whole runs.
    for only in (probes_for(name), (FAULTS[name].layer, *probes_for(name)), ()):
        run = check([name], effect, only=only, modes=modes, skip=skipped_for(name))
        assert_nothing_wrong(run, effect)
        if not missed(run, effect):
            break
    assert_true(run, effect)
    assert_shown(name, run, [name])
    if name in SHOW_IN_SEVERAL_WAYS:
        assert measure([(name, run)])["alone"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in PERSONALITIES if name in HOSTED])
def test_a_hosted_personality_is_seen_for_what_it_is(name):
    """benchmarks.hosted makes whole runs."""
    effect = EXPECTED[name]
    only = (*effect.verdicts, "tools.round_trip", "params.thinking_*@chat*")
    assert_true(check([name], effect, only=only, modes=modes_for(name)), effect)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in PERSONALITIES if name not in HOSTED])
def test_a_personality_gets_no_wrong_verdict(name):
    # A clamp that takes --deep takes as many samples in each mode.
    effect = EXPECTED[name]
    skip = ("params.temperature_high@chat-stream",) if effect.deep else ()
    run = check([name], effect, skip=skip)
    assert_nothing_wrong(run, effect)
    assert (missed(run, effect), unused(run, effect)) == ([*skip], [])
