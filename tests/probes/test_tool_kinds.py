"""Kinds of tool, text beside calls and long conversations: what the table of faults does not show."""

import pytest

from tests.contracts.plants import changing_requests
from tests.support.contracts import check, mock
from tests.support.endpoints import endpoint
from wirecheck.contracts.loading import load_contract
from wirecheck.hosting.server import running
from wirecheck.probes.workload.conversation import Conversation
from wirecheck.probes.workload.kinds import kinds_in
from wirecheck.wire.reading import Api

LONG = "tools.long_conversation@chat"


def result_of(identifier, *faults, **mock_options):
    with endpoint(*faults, token_delay=0, **mock_options) as served:
        return served.check(only=(identifier,)).result(identifier)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "verdict", "first"),
    [
        ("old-results-cleared", "ignored", 11),
        ("long-history-rejected", "rejected", 13),
        ("only-two-rounds-kept", "ignored", 3),
    ],
)
def test_a_long_conversation_names_the_first_round_that_fails(fault, verdict, first):
    result = result_of(LONG, fault)
    assert (result.verdict, result.facts["round"]) == (verdict, first)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "mode", "words"),
    [
        ("system-dropped-in-long-history", "anthropic", "the system message is dropped"),
        ("late-task-replaced", "responses", "the user's task is dropped"),
        ("old-arguments-cleared", "responses", "the input of the call of round 1 is dropped"),
        ("late-results-swapped", "chat", "round 3 reaches the model in place of the result of round 2"),
        ("late-calls-stop", "chat", "no longer forces a call"),
    ],
)
def test_a_long_conversation_names_what_is_lost_late(fault, mode, words):
    result = result_of(f"tools.long_conversation@{mode}", fault)
    assert words in result.summary
    assert result.facts["round"] == 11


def without_late_instructions(body):
    if len(body.get("input", ())) > 22:
        body.pop("instructions", None)


@pytest.mark.slow
def test_instructions_are_followed_apart_from_the_system_message():
    identifier = "tools.long_conversation@responses"
    with running(changing_requests(without_late_instructions)) as url:
        assert "`instructions` is dropped" in check(url, only=(identifier,)).result(identifier).summary


@pytest.mark.slow
def test_what_a_short_conversation_loses_too_is_named_as_not_tested():
    result = result_of(LONG, "system-dropped")
    assert result.verdict == "honoured"
    assert result.facts["not_tested"] == ["whether the system message reaches the model late in a long conversation"]


@pytest.mark.slow
def test_a_model_that_stops_calling_is_no_fault_where_no_call_is_ever_forced():
    assert result_of(LONG, "late-calls-stop", "tool-choice-required-ignored").reason == "rounds_end_early"


def joins_dictated_lines(body):
    for message in body.get("messages", ()):
        if isinstance(message.get("content"), str):
            message["content"] = message["content"].replace("\n", " ")


@pytest.mark.slow
@pytest.mark.parametrize("faults", [(), ("no-usage",)])
def test_lines_that_the_model_itself_joins_are_no_fault(faults):
    with running(changing_requests(joins_dictated_lines, *faults)) as url:
        assert check(url, only=("tools.custom@chat",)).result("tools.custom@chat").reason == "lines_not_copied"


@pytest.mark.slow
def test_joined_lines_are_found_without_counts():
    assert result_of("tools.custom@chat", "custom-input-lines-joined", "no-usage").reason == "text_damaged"


@pytest.mark.slow
def test_twenty_rounds_fit_a_window_of_2048_and_a_smaller_window_is_no_fault():
    assert result_of(LONG, window=2048).verdict == "honoured"
    assert result_of(LONG, window=600).reason == "needs_room"
    assert result_of(LONG, "context-overflow-silently-cut", window=600).reason == "needs_room"


@pytest.mark.slow
@pytest.mark.parametrize("identifier", ["tools.custom@chat", "tools.text@chat-stream", "tools.choice_allowed@chat"])
def test_a_weak_model_leaves_it_undecided(identifier):
    assert not result_of(identifier, "weak-model").verdict.decided


@pytest.mark.slow
def test_a_custom_call_is_of_the_wrong_kind_whatever_a_weak_model_wrote_in_it():
    assert result_of("tools.custom@responses", "weak-model", "custom-call-as-function").reason == "call_of_other_kind"


def test_a_workload_calls_the_tools_that_its_client_runs_and_no_hosted_one():
    hosted = [
        {"type": "web_search"},
        {"type": "tool_search"},
        {"type": "shell", "environment": {"type": "container_auto"}},
        {"type": "function", "name": "f"},
    ]
    grouped = {"type": "namespace", "name": "n", "tools": [{"type": "custom", "name": "c"}]}
    items = [{"type": "additional_tools", "tools": [grouped]}]
    assert kinds_in(Conversation(Api.RESPONSES, {"input": [], "tools": hosted})) == []
    talk = Conversation(Api.RESPONSES, {"input": items, "tools": [*hosted, {"type": "apply_patch"}]})
    assert [kind.what for kind in kinds_in(talk)] == ["a custom tool in a namespace in an item", "the apply_patch tool"]


def test_a_workload_keeps_the_version_of_an_anthropic_tool():
    tools = [{"type": "text_editor_20250124", "name": "str_replace_editor"}, {"type": "web_search_20250305"}]
    assert [kind.tool for kind in kinds_in(Conversation(Api.ANTHROPIC, {"messages": [], "tools": tools}))] == tools[:1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "reason"),
    [("custom-input-lines-joined", "text_damaged"), ("earlier-custom-input-dropped", "place_lost")],
)
def test_a_workload_follows_a_custom_input_both_ways(fault, reason):
    step = "profile.codex-gpt-5-kinds"
    with mock(fault) as url:
        assert check(url, load_contract("codex"), only=(step,)).result(step).reason == reason
