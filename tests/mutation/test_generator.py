"""The mutants do what their names say, to any request of the recorded shape, and are scored honestly."""

import json
import sys
from dataclasses import replace

import httpx2
import pytest

from benchmarks.mutation.application import Application, Harm, NoReference
from benchmarks.mutation.mutants import Refused
from benchmarks.mutation.privacy import leaks
from benchmarks.mutation.server import CLEAN, served, serving
from benchmarks.mutation.subject import Outcome, Subject
from benchmarks.mutation.traffic import Reply, ask, mock
from wirecheck.contracts.format import NotTested
from wirecheck.contracts.judgement import JudgedRow, Judgement, RowState, State
from wirecheck.wire.exchange import Request
from wirecheck.wire.reading import Reading
from wirecheck.wire.runfile import exchange_to_json

PARAMETERS = "request.tools[function].function.parameters"
HOLDS = Judgement("app", State.HOLDS)


def body(name="harbour_town", result="Fog lies over the whole bay.", **fields):
    schema = {"type": "object", "properties": {name: {"type": "string", "enum": ["a", "b", "c"]}, "type": {}}}
    call = {"id": "c1", "type": "function", "function": {"name": "tides", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Hello there."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": result},
        {"role": "user", "content": "Go on."},
    ]
    tools = [{"type": "function", "function": {"name": "tides", "parameters": schema}}]
    return {"model": "mock-1", "messages": messages, "tools": tools, "store": False, "temperature": 0} | fields


def request(fields, route="chat/completions"):
    return Request("POST", f"http://127.0.0.1/v1/{route}", {}, json.dumps(fields).encode())


@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    folder, server = tmp_path_factory.mktemp("mutation"), mock([])
    requests = [request(body()), request(body(stream=True))]
    exchanges = [replace(ask(server, each).exchange, request=each) for each in requests]
    path = folder / "tides.jsonl"
    path.write_text("".join(json.dumps({"format": 1, **exchange_to_json(each)}) + "\n" for each in exchanges))
    return Subject(path, folder)


def named(subject, name):
    (mutant,) = (
        each for each in subject.mutants if each.name.startswith(f"chat {name} ") or each.name == f"chat {name}"
    )
    return mutant


def mutated(subject, name, fields):
    named(subject, name).on_request(fields)
    return fields


def answer(mutant, fields, route="chat/completions"):
    return ask(serving(mutant, [], paced=False), request(fields, route))


def test_names_are_unique_and_hold_nothing_of_the_users(subject):
    names = [mutant.name for mutant in subject.mutants]
    assert len(set(names)) == len(names) > 150
    assert not any("harbour" in name or "tides" in name for name in names)


def test_every_mutant_changes_or_refuses_something_that_was_recorded(subject):
    def acts(mutant, recorded):
        fields, reply = json.loads(recorded.exchange.request.body), Reply(Reading(recorded.exchange))
        try:
            mutant.on_request(fields) if mutant.on_request else mutant.on_reply(reply)
        except Refused:
            return True
        return fields != recorded.body or reply.value != recorded.reply.value

    changing = [mutant for mutant in subject.mutants if mutant.on_request or mutant.on_reply]
    assert [mutant.name for mutant in changing if not any(acts(mutant, each) for each in subject.recording)] == []


def test_a_keyword_is_dropped_under_any_name_and_a_name_is_no_keyword(subject):
    fields = mutated(subject, f"drop {PARAMETERS}.properties.*.type", body(name="other"))
    wanted = {"type": "object", "properties": {"other": {"enum": ["a", "b", "c"]}, "type": {}}}
    assert fields["tools"][0]["function"]["parameters"] == wanted


@pytest.mark.parametrize(("end", "kept"), [("end", "<" + "x" * 26), ("start", "x" * 26 + ">")])
def test_a_cut_strikes_one_kind_of_text_just_under_its_recorded_size(subject, end, kept):
    name = f"cut-{end} request.messages[tool].content"
    assert mutated(subject, name, body(result=f"<{'x' * 40}>")) == body(result=kept)
    assert mutated(subject, name, body(result="x" * 27)) == body(result="x" * 27)


@pytest.mark.parametrize(("position", "kept"), [("first", "bc"), ("middle", "ac"), ("last", "ab")])
def test_one_element_of_a_list_is_dropped(subject, position, kept):
    fields = mutated(subject, f"drop-{position} {PARAMETERS}.properties.*.enum", body(name="other"))
    assert fields["tools"][0]["function"]["parameters"]["properties"]["other"]["enum"] == [*kept]


def test_a_refusal_begins_at_the_recorded_size_and_keeps_to_its_api(subject):
    mutant = named(subject, "refuse size.body")
    assert answer(mutant, body(stream=True)).status == 400
    assert answer(mutant, body(stream=True, result="Fog lies over the whole bay")).status == 200
    assert answer(mutant, {"model": "mock-1", "input": "word " * 200}, "responses").status == 200


def test_a_field_of_a_reply_or_of_an_event_is_omitted_or_retyped(subject):
    assert "total_tokens" not in answer(named(subject, "omit reply.usage.total_tokens"), body()).json["usage"]
    events = Reply(answer(named(subject, "retype events[].choices[].index"), body(stream=True))).value
    assert {event["choices"][0]["index"] for event in events[:-1]} == {"0"}
    assert events[-1] == "[DONE]"


@pytest.mark.parametrize("stream", [False, True])
def test_a_long_answer_is_cut_at_either_end_or_refused(subject, stream):
    story = {"model": "mock-1", "messages": [{"role": "user", "content": "Tell a story."}], "stream": stream}
    whole, head, tail = (
        answer(mutant, story).chat.choices[0].text
        for mutant in (CLEAN, named(subject, "cut-end size.answer"), named(subject, "cut-start size.answer"))
    )
    assert whole.startswith(head) and whole.endswith(tail)
    assert 0 < len(head) < len(whole) > len(tail) > 0
    assert answer(named(subject, "refuse size.answer"), story).status == 400


def test_a_mutant_that_answers_as_the_clean_mock_is_inert(subject):
    assert subject.is_inert(named(subject, "drop request.store"))
    assert not subject.is_inert(named(subject, "drop request.temperature"))


@pytest.mark.parametrize(
    ("name", "what", "is_named"),
    [
        ("drop request.store", "that `store` arrives", True),
        ("drop request.store", "stored responses", False),
        ("drop request.messages[tool].content", "the content of tool messages", True),
        ("drop request.messages[tool].content", "the content of user messages", False),
        ("drop request.messages[tool].content", "`messages`", False),
        ("drop request.messages[tool].tool_call_id", "messages[tool]", True),
        ("drop request.messages[tool].tool_call_id", "messages[tool].content", False),
        ("drop request.messages[tool].tool_call_id", "a tool that the server runs", False),
        ("omit reply.id", "`id` in replies", True),
        ("omit reply.id", "the id of a file", False),
        ("cut-end size.answer", "the longest answer", True),
        ("cut-end size.answer", "the quality of an answer", False),
    ],
)
def test_what_is_not_tested_must_be_named(subject, name, what, is_named):
    judgement = replace(HOLDS, not_tested=(NotTested(what=what, how="try it"),))
    outcome = subject.scored(named(subject, name), judgement, judgement).outcome
    assert outcome is (Outcome.NOT_TESTED if is_named else Outcome.SILENT)


def test_a_warning_counts_if_it_is_new_and_names_the_thing(subject):
    warned = replace(HOLDS, rows=(JudgedRow("replies", RowState.WARNED, "altered", "`total_tokens` is absent"),))
    mutant = named(subject, "omit reply.usage.total_tokens")
    assert subject.scored(mutant, warned, HOLDS).outcome is Outcome.WARNED
    assert subject.scored(mutant, warned, warned).outcome is Outcome.SILENT
    assert subject.scored(named(subject, "omit reply.created"), warned, HOLDS).outcome is Outcome.SILENT


def test_the_users_text_and_names_are_found_in_a_contract(subject):
    assert leaks(subject.recording, "rows:\n  - content: 28 characters") == []
    assert leaks(subject.recording, "text: over the\n  whole bay\nharbour_town: {}") == [
        "harbour_town",
        "over the whole bay",
    ]


def test_a_bug_in_a_mutant_is_not_taken_for_a_failure_of_the_server(subject):
    broken = replace(named(subject, "drop request.store"), on_request=lambda fields: fields["absent"])
    with pytest.raises(RuntimeError, match="broke"), served(broken, []) as url:
        assert httpx2.post(f"{url}/chat/completions", json=body(), trust_env=False).status_code == 500


@pytest.mark.slow
def test_the_application_shows_harm(subject):
    program = (
        "import json, os, sys, urllib.request as web\n"
        "reply = json.load(web.urlopen(os.environ['OPENAI_BASE_URL'] + '/chat/completions', sys.argv[1].encode()))\n"
        "print(json.dumps({'text': reply['choices'][0]['message']['content']}))"
    )
    application = Application([sys.executable, "-c", program, json.dumps(body())], [])
    harms = {"omit reply.choices": Harm.CRASHED, "drop request.tools": Harm.CHANGED, "omit reply.id": Harm.UNHARMED}
    assert {name: application.harm(named(subject, name))[0] for name in harms} == harms
    with pytest.raises(NoReference):
        Application([sys.executable, "-c", "print('Hello')"], [])
