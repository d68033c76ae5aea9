"""The witnesses that need no answer, on a model that thinks at length. They must save tokens, and credit no fault."""

import json
from dataclasses import replace

import pytest

from tests.faults.expected import EXPECTED
from tests.faults.truth import check, decided, wrong
from tests.probes.test_partial_faults import changing, dropping, in_messages, streamed
from tests.support.endpoints import endpoint
from wirecheck.experiment.prompts import NOTE
from wirecheck.mock.model.generation import generate
from wirecheck.mock.model.template import render

HIDDEN, SHOWN = ("thinks-at-length",), ("thinks-at-length", "thinks-aloud")
CHAT = ("chat", "chat-stream")


def run_on(faults, probe, front=lambda seen: None):
    with endpoint(*faults, front=front, token_delay=0) as served:
        return served.check(only=(probe,), modes=CHAT)


def limits(run, identifier):
    """Of the requests that decided a result."""
    return [json.loads(run.exchanges[at].request.body)["max_tokens"] for at in run.result(identifier).exchanges]


@pytest.mark.parametrize("faults", [HIDDEN, SHOWN])
def test_arrival_is_judged_without_an_answer(faults):
    run = run_on(faults, "messages.text_parts")
    assert [run.result(f"messages.text_parts@{mode}").verdict for mode in CHAT] == ["honoured", "honoured"]
    noted = [json.loads(each.request.body) for each in run.exchanges if NOTE.encode() in each.request.body]
    assert max(body["max_tokens"] for body in noted) <= 64


@pytest.mark.parametrize("faults", [HIDDEN, SHOWN])
@pytest.mark.parametrize(("kept", "verdict"), [("", "ignored"), ("Keep it in mind, since you", "altered")])
def test_a_count_that_rises_by_less_than_the_note_is_no_pass(faults, kept, verdict):
    def cut(message):
        if message["role"] == "developer":
            message["content"] = message["content"].replace(NOTE, kept or "Good day.")

    assert run_on(faults, "messages.developer", in_messages(cut)).result("messages.developer@chat").verdict == verdict


def test_a_count_that_rises_by_more_than_the_note_gets_an_answer():
    def double(message):
        if message["role"] == "developer":
            message["content"] *= 2

    run = run_on(HIDDEN, "messages.developer", in_messages(double))
    assert run.result("messages.developer@chat").reason == "canary_repeated"


def test_a_count_is_no_pass_where_the_thinking_shows_that_the_text_was_lost(monkeypatch):
    def counts_what_it_received(job, prompt, random):
        job.turns = [turn for turn in job.turns if turn.role != "developer"]
        return replace(generate(job, render(job), random), prompt_tokens=len(prompt))

    monkeypatch.setattr("wirecheck.mock.api.service.generate", counts_what_it_received)
    assert run_on(SHOWN, "messages.developer").result("messages.developer@chat").verdict == "ignored"


@pytest.mark.parametrize("seed", range(8))
def test_a_limit_that_spares_the_thinking_is_no_pass_however_long_the_control_thinks(seed):
    run = check([*SHOWN, "thinking-unbounded"], only=("params.max_tokens@chat",), seed=seed)
    assert run.result("params.max_tokens@chat").verdict == "altered"


@pytest.mark.parametrize("faults", [HIDDEN, SHOWN])
@pytest.mark.parametrize(
    ("probe", "field"),
    [
        ("params.temperature", "temperature"),
        ("params.top_p", "top_p"),
        ("params.seed", "seed"),
        ("params.logit_bias", "logit_bias"),
        ("params.reasoning_effort", "reasoning_effort"),
    ],
)
@pytest.mark.slow
def test_a_setting_that_is_lost_in_streams_is_no_pass(faults, probe, field):
    run = run_on(faults, probe, dropping(field, streamed))
    assert run.result(f"{probe}@chat").verdict == "honoured"
    assert run.result(f"{probe}@chat-stream").verdict in ("ignored", "inconclusive")


def test_shown_thinking_is_the_sample():
    run = run_on(SHOWN, "params.top_p")
    for mode in CHAT:
        assert run.result(f"params.top_p@{mode}").verdict == "honoured"
        assert max(limits(run, f"params.top_p@{mode}")) <= 64


@pytest.mark.slow
def test_a_message_that_is_moved_in_streams_is_found_though_the_count_is_the_same():
    def hoist(body):
        if streamed(body):
            body["messages"].sort(key=lambda message: message["role"] != "system")

    for probe in ("messages.late_system", "messages"):
        run = run_on(HIDDEN, probe, changing(hoist))
        assert [run.result(f"messages.late_system@{mode}").verdict for mode in CHAT] == ["honoured", "altered"]


@pytest.mark.slow
def test_the_cost_of_a_whole_run():
    run = check(HIDDEN)
    assert wrong(run, EXPECTED[HIDDEN[0]]) == []
    assert len(decided(run)) > 500
    assert run.cost.output_tokens < 175_000
