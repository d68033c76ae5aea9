"""The generated requests: that they hold what they claim to, and that a failure is named for its smallest cause."""

import json
from itertools import combinations

import pytest

from benchmarks import coverage
from tests.support.endpoints import endpoint, error
from tests.support.recorded import needs_recordings
from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import EXAMPLE
from wirecheck.probes.catalogue import FEATURES
from wirecheck.probes.generated.combinations import (
    INGREDIENTS,
    clashes_in,
    combination_of,
    composed,
    covers,
    is_possible,
    next_combination,
    pairs_of,
    unwritten,
)
from wirecheck.probes.generated.shapes import PAIRED
from wirecheck.wire.modes import MODES
from wirecheck.wire.usage import Usage

GENERATED = ("*.forms", "*.values", "*.pairs")


def rows_for(cases, mode):
    while cases:
        yield (row := next_combination(cases, (), mode))
        cases = [case for case in cases if not covers(row, case)]


def cases_in(mode):
    fits = [name for name in INGREDIENTS if mode.expresses(composed(combination_of(name), EXAMPLE))]
    singles = [combination_of(name) for name in fits if not INGREDIENTS[name].owner]
    pairs = (combination_of(*pair) for pair in pairs_of(set(PAIRED) & set(fits)))
    return singles, [row for row in pairs if row not in clashes_in(mode)]


@pytest.mark.parametrize("mode", MODES.values(), ids=list(MODES))
def test_no_ingredient_is_undone_by_another_in_its_request(mode):
    for row in (row for cases in cases_in(mode) for row in rows_for(cases, mode)):
        body = mode.dialect.encode(composed(row, EXAMPLE), "m", streamed=mode.streamed)
        # A survey sends those again, in another request.
        counted = row - unwritten(row, body, mode)
        received = mode.dialect.decode(body)
        assert [name for name in counted if not INGREDIENTS[name].use.is_in(received)] == []


def test_a_few_rows_cover_every_pair_that_can_be_sent():
    rows = list(rows_for(cases_in(MODES["chat"])[1], MODES["chat"]))
    possible = [
        pair
        for pair in combinations(PAIRED.keys() - {"instructions", "previous"}, 2)
        if is_possible(combination_of(*pair))
    ]
    assert len(rows) <= 10 < 180 <= len(possible)
    assert all(any(set(pair) <= row for row in rows) for pair in possible)


def run_refusing(is_refused, only=GENERATED):
    with endpoint(front=lambda seen: is_refused(seen.fields) and error(400), token_delay=0) as served:
        return served.check(only=only, modes=("chat",))


def accused(run):
    return {result.id: result for result in run.results if result.differs and result.part and result.mode}


def test_a_refused_pair_is_shrunk_to_its_two_members_and_blamed_once():
    run = run_refusing(lambda body: body.get("seed") and body.get("tools"))
    (result,) = accused(run).values()
    treatment, control = (json.loads(run.exchanges[at].request.body) for at in result.deciding)
    assert result.id == "params.pairs.seed_with_tools@chat"
    assert result.summary.startswith("with a seed and tools: refused with HTTP 400")
    assert set(treatment) == {"model", "messages", "max_tokens", "temperature", "store", "tools", "seed"}
    assert (len(treatment["messages"]), set(treatment) - set(control)) == (1, {"seed"})
    assert run.result("params.pairs.seed_with_required@chat").summary == "needs params.pairs.seed_with_tools"
    assert run.result("params.pairs.seed_with_stop@chat").verdict == "accepted"


def test_a_feature_that_fails_alone_is_no_fault_of_its_pairs():
    run = run_refusing(lambda body: body.get("seed"))
    assert accused(run) == {}
    assert run.result("params.pairs.seed_with_tools@chat").summary == "needs params.seed"


def test_two_refused_forms_are_both_named():
    run = run_refusing(lambda body: body.get("verbosity") == "high" or body.get("service_tier") == "default")
    assert set(accused(run)) == {"params.forms.verbosity_high@chat", "params.forms.service_tier_default@chat"}


def test_a_failure_that_takes_three_things_names_them_all():
    run = run_refusing(lambda body: body.get("seed") and body.get("stop") and body.get("logprobs"))
    (result,) = accused(run).values()
    assert result.facts["case"] == "a seed and logprobs and a stop string"


def test_a_small_window_is_no_fault_of_a_form():
    too_long = error(400, "maximum context length", code="context_length_exceeded")
    with endpoint(front=lambda seen: len(seen.body) > 2_500 and too_long, token_delay=0) as served:
        assert accused(served.check(only=GENERATED, modes=("chat",))) == {}


def test_several_lasting_errors_are_found_in_one_pass():
    def crashes(seen):
        return any(mark in seen.body for mark in (b'"custom"', b'"description":null', b'Par"')) and error(500)

    with endpoint(front=crashes, token_delay=0) as served:
        run = served.check(only=("tools.forms",), modes=("chat",))
    assert {result.part for result in accused(run).values()} == {
        *("custom_tool", "grammar_tool", "null_description", "malformed_arguments")
    }
    assert run.cost.requests < 130


def test_two_runs_send_the_same_cases():
    def bodies():
        with endpoint(token_delay=0) as served:
            served.check(only=("params.forms", "messages.values"), modes=("responses",))
            return sorted(seen.body for seen in served.seen if b"call_" not in seen.body)

    assert bodies() == bodies()


def test_one_selected_case_is_sent_alone():
    with endpoint(token_delay=0) as served:
        run = served.check(only=("params.forms.verbosity_low@chat",))
    assert (run.result("params.forms.verbosity_low@chat").verdict, run.cost.requests) == ("accepted", 2)


def test_each_form_of_a_dialect_that_has_a_layer_is_a_part_in_its_modes():
    for mode in MODES.values():
        for name, form in mode.dialect.forms.items():
            if form.layer and form.streamed in (None, mode.streamed):
                assert name in FEATURES[f"{form.layer}.forms" if form.proven else "params.schema_only"].uses[mode]


@pytest.mark.slow
@needs_recordings
def test_the_default_run_sends_what_real_clients_send():
    _, used, missing = coverage.measure(*coverage.default_runs())
    assert len(used) > 200
    assert sum(used[form] for form in missing) < (1 - coverage.TARGET) * used.total()


def test_a_call_in_the_same_request_hides_no_lost_format():
    with endpoint("format-ignored-after-results") as served:
        run = served.check(only=("structured.pairs@chat",))
    assert run.result("structured.pairs.json_schema_with_results@chat").verdict == "ignored"


def test_a_failure_that_needs_no_ingredient_is_blamed_on_none():
    run = run_refusing(lambda body: "fig plum" in json.dumps(body), only=("messages.pairs",))
    assert accused(run) == {}
    assert run.result("messages.pairs.history_with_system@chat").verdict == "skipped"


def test_an_error_that_takes_many_things_is_searched_for_once():
    def crashes(seen):
        return len(seen.fields.get("tools", ())) > 6 and error(500, "the model wrote a call that cannot be parsed")

    with endpoint(front=crashes, token_delay=0) as served:
        run = served.check(only=("tools.forms",), modes=("chat", "chat-stream"))
    assert {result.verdict for result in run.originals if result.feature == "tools.forms"} == {"accepted"}
    assert run.cost.requests < 90


def run_editing(edit, only, modes=("chat",)):
    """The server changes each request before its model sees it."""

    def front(seen):
        body = seen.fields
        if "messages" in body:
            edit(body)
            seen.body = json.dumps(body).encode()

    with endpoint(front=front, token_delay=0) as served:
        return served.check(only=only, modes=modes)


@pytest.mark.slow
def test_a_tool_that_is_dropped_for_its_schema_is_named():
    def drop(body):
        if "tools" in body:
            body["tools"] = [tool for tool in body["tools"] if "oneOf" not in json.dumps(tool)]

    found = accused(run_editing(drop, ("tools.forms",)))
    assert {name: each.verdict for name, each in found.items()} == {"tools.forms.tool_one_of@chat": "ignored"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "role", "streamed", "case"),
    [
        ("🦜", "tool", False, "tools.values.astral_in_result@chat"),
        ("<|endoftext|>", "user", True, "messages.values.control_token_in_user@chat-stream"),
    ],
)
def test_a_value_that_is_filtered_out_of_one_place_in_one_mode_is_named(text, role, streamed, case):
    def strip(body):
        for message in body["messages"]:
            if message["role"] == role and bool(body.get("stream")) == streamed:
                message["content"] = message["content"].replace(text, "")

    found = accused(run_editing(strip, ("*.values",), ("chat", "chat-stream")))
    assert {name: each.reason for name, each in found.items()} == {case: "stripped"}


@pytest.mark.slow
def test_a_count_too_coarse_for_one_character_accuses_no_value(monkeypatch):
    def by_words(reply):
        return Usage(len(reply.exchange.request.body.split()), 1)

    monkeypatch.setattr(Reply, "usage", property(by_words))
    run = run_editing(lambda body: None, ("messages.values",))
    assert run.result("messages.values.astral_in_user@chat").verdict == "accepted"


@pytest.mark.slow
@pytest.mark.parametrize("beside", ["system", "tools"])
def test_a_stop_string_that_is_lost_beside_one_thing_is_named(beside):
    def drop(body):
        if beside in body or any(message["role"] == beside for message in body["messages"]):
            body.pop("stop", None)

    assert set(accused(run_editing(drop, ("*.pairs",)))) == {f"params.pairs.stop_with_{beside}@chat"}


@pytest.mark.slow
def test_an_error_that_names_its_pair_is_not_searched_for():
    def refuses(words):
        def front(seen):
            return seen.fields.get("logprobs") and seen.fields.get("tools") and error(400, words)

        with endpoint(front=front, token_delay=0) as served:
            run = served.check(only=("*.pairs",), modes=("chat",))
        assert set(accused(run)) == {"params.pairs.logprobs_with_tools@chat"}
        return run.cost.requests

    assert refuses("logprobs is not supported with tools") < refuses("a seed is wrong") - 8
