"""`basic` holds only where something shows that the user's text and the history reach the model."""

import json
from dataclasses import replace
from random import Random

import httpx
import pytest

from tests.support.contracts import check, contract_of, failed, judged, states
from tests.support.endpoints import KEY, endpoint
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
    assert failed(judgement) - {"messages.pairs.history_with_system"} == {"messages.history"}


def test_a_run_that_was_made_for_a_contract_without_history_does_not_show_it():
    with endpoint(token_delay=0) as served:
        run = check(served.url, load_contract("batch"), skip=("endpoint.failure_rate",))
    assert states(judge(run, load_contract("basic")))["messages.history"] == "undecided"


def has(messages, role):
    return any(each["role"] == role for each in messages)


def without(messages, role):
    return [each for each in messages if each["role"] != role]


def earlier_texts(role, change):
    def edit(messages):
        for each in messages[:-1]:
            if each["role"] == role and isinstance(each["content"], str):
                each["content"] = change(each["content"])
        return messages

    return edit


def keeps_ends(kind, longest, kept):
    def edit(messages):
        for each in messages:
            if isinstance(content := each["content"], kind) and len(content) > longest:
                each["content"] = content[:kept] + content[-kept:]
        return messages

    return edit


LOSSES = {
    "history beside system": lambda all_: [all_[0], all_[-1]] if has(all_, "system") and len(all_) > 2 else all_,
    "system beside history": lambda all_: without(all_, "system") if has(all_, "assistant") else all_,
    "assistant beside system": lambda all_: without(all_, "assistant") if has(all_, "system") else all_,
    "middle turns": lambda all_: all_[:1] + all_[-4:] if len(all_) > 6 else all_,
    "middle part": keeps_ends(list, 2, 1),
    "middle of a long text": keeps_ends(str, 2000, 500),
    **{f"{role} at 200": earlier_texts(role, lambda text: text[:200]) for role in ("system", "user", "assistant")},
    "first line": earlier_texts("assistant", lambda text: text.partition("\n")[0]),
}


def counting_characters(client):
    """A gateway that passes a request on, and guesses the count from the length of what it got."""

    def front(seen):
        fields = seen.fields
        if "messages" not in fields or fields.get("stream"):
            return None
        reply = client.post("/chat/completions", json=fields)
        counts = usage(
            COUNTS["by length"](fields["messages"]), reply.json().get("usage", {}).get("completion_tokens", 1)
        )
        return reply.status_code, {"content-type": "application/json"}, reply.json() | {"usage": counts}

    return front


def verdict_under(loss, *faults, by_length=False):
    def front(seen):
        if messages := (fields := seen.fields).get("messages"):
            seen.body = json.dumps(fields | {"messages": LOSSES.get(loss, list)(messages)}).encode()

    part = "messages.intact.long@chat" if "long" in loss else "messages.history.conversation@chat"
    with (
        endpoint(*faults, front=front, token_delay=0) as true,
        httpx.Client(base_url=true.url, headers={"authorization": f"Bearer {KEY}"}) as client,
        endpoint(front=counting_characters(client)) as guessed,
    ):
        return (guessed if by_length else true).check(only=(part,)).result(part).verdict


@pytest.mark.slow
@pytest.mark.parametrize("loss", LOSSES)
def test_true_counts_show_lost_text_under_a_weak_model(loss):
    assert verdict_under(loss, "weak-model") in ("ignored", "altered")


@pytest.mark.slow
@pytest.mark.parametrize("loss", LOSSES)
def test_code_words_show_lost_text_where_the_count_follows_characters(loss):
    assert verdict_under(loss, "logprobs-ignored", by_length=True) == "ignored"


@pytest.mark.slow
@pytest.mark.parametrize("faults", [(), ("weak-model",)])
@pytest.mark.parametrize("loss", ["none", "none of a long text"])
def test_a_count_that_follows_characters_is_no_loss(loss, faults):
    assert verdict_under(loss, *faults, by_length=True) == "honoured"


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["system-dropped", "user-parts-dropped", "content-parts-rejected"])
def test_what_fails_alone_is_not_put_down_to_the_conversation(fault):
    assert verdict_under("none", fault) == "honoured"


def test_a_part_that_the_runs_release_lacked_leaves_no_row_undecided(tmp_path):
    contract = contract_of(tmp_path, "format: 2\nmodes: [chat]\nrows: [{probe: messages.history}]")
    with endpoint(token_delay=0) as served:
        run = check(served.url, contract)
    lacking = replace(run, results=tuple(each for each in run.results if each.part != "conversation"))
    known = tuple(each for each in run.covered.probes if "history.conversation" not in each)
    assert judge(lacking, contract).state is State.UNDECIDED
    assert judge(replace(lacking, covered=replace(run.covered, probes=known)), contract).state is State.HOLDS
