"""`basic` holds only where something shows that the user's text and the history reach the model."""

import json
from random import Random

import pytest

from tests.support.contracts import check, failed, judged, states
from tests.support.endpoints import endpoint
from tests.support.replies import DONE, chunk, completion, sse, usage
from wirecheck.contracts.judging import State, judge
from wirecheck.contracts.loading import load_contract

COUNTS = {"fixed": lambda _: 9, "absent": lambda _: None, "by length": lambda messages: len(json.dumps(messages)) // 4}
QUICK_OR_WHOLE = [True, pytest.param(False, marks=pytest.mark.slow)]


def without_a_model(count, text=lambda: "OK"):
    def front(seen):
        if not (messages := seen.fields.get("messages")):
            return None
        counts = {"usage": usage(tokens, 1)} if (tokens := count(messages)) else {}
        if not seen.fields.get("stream"):
            return 200, {"content-type": "application/json"}, completion(text()) | {"usage": None} | counts
        events = [chunk({"role": "assistant", "content": text()}), chunk({}, "stop"), chunk(**counts), DONE]
        return 200, {"content-type": "text/event-stream"}, sse(events)

    return front


def empties_user_text(seen):
    if messages := (fields := seen.fields).get("messages"):
        emptied = [each | {"content": ""} if each["role"] == "user" else each for each in messages]
        seen.body = json.dumps(fields | {"messages": emptied}).encode()


def basic_on(front, *faults, **options):
    with endpoint(*faults, front=front, token_delay=0) as served:
        run = check(served.url, None if options["quick"] else load_contract("basic"), **options)
    return run, judge(run, load_contract("basic"))


@pytest.mark.parametrize("quick", QUICK_OR_WHOLE)
@pytest.mark.parametrize("count", COUNTS)
def test_it_fails_where_every_prompt_gets_one_reply(count, quick):
    run, judgement = basic_on(without_a_model(COUNTS[count]), quick=quick)
    assert "messages.history" in failed(judgement)
    assert [
        each.id for each in run.results if each.layer == "messages" and each.verdict in ("honoured", "accepted")
    ] == []


@pytest.mark.parametrize("quick", QUICK_OR_WHOLE)
@pytest.mark.parametrize("count", COUNTS)
def test_it_does_not_hold_where_replies_are_drawn_at_random(count, quick):
    draw = Random(1)
    _, judgement = basic_on(without_a_model(COUNTS[count], lambda: f"Reply {draw.randrange(1000)}."), quick=quick)
    assert judgement.state is not State.HOLDS
    assert states(judgement)["messages.history"] == "undecided"


@pytest.mark.parametrize("faults", [(), ("system-dropped",), ("weak-model",), ("logprobs-ignored",)])
def test_emptied_user_text_fails_a_quick_run_and_true_counts_are_not_blamed(faults):
    run, judgement = basic_on(empties_user_text, *faults, quick=True)
    assert "messages.history" in failed(judgement)
    assert not run.result("usage.totals").differs


def test_a_quick_run_fails_where_the_history_is_dropped():
    assert failed(judged("basic", "history-dropped", quick=True)) == {"messages.history"}


@pytest.mark.slow
@pytest.mark.parametrize("counts", [(), ("no-usage",), ("usage-invented",)])
def test_history_that_is_lost_beside_a_system_message_fails_whatever_the_counts(counts):
    def front(seen):
        messages = (fields := seen.fields).get("messages", [])
        if len(messages) > 2 and messages[0]["role"] == "system":
            seen.body = json.dumps(fields | {"messages": [messages[0], messages[-1]]}).encode()

    _, judgement = basic_on(front, *counts, quick=False)
    assert failed(judgement) == {"messages.history" if counts else "messages.pairs.history_with_system"}


def test_a_run_that_was_made_for_a_contract_without_history_does_not_show_it():
    with endpoint(token_delay=0) as served:
        run = check(served.url, load_contract("batch"), skip=("endpoint.failure_rate",))
    assert states(judge(run, load_contract("basic")))["messages.history"] == "undecided"
