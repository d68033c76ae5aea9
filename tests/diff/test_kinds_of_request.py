"""`diff` on a relay that changes the model, or the counts, for one kind of request alone."""

import json
from dataclasses import replace
from functools import cache
from itertools import count

import httpx2
import pytest

from tests.support.endpoints import KEY, endpoint
from wirecheck.diff.models import change_of_model
from wirecheck.diff.runs import diff_runs
from wirecheck.report.changes import ChangeReport

pytestmark = pytest.mark.slow
FINGERPRINT = ("endpoint.fingerprint",)
WIDER = (*FINGERPRINT, "tools.call", "messages.history", "structured.json_object", "usage.output_count")


def run_behind(relay, *faults, only=FINGERPRINT, **options):
    """`relay` gets each chat request, and a function that sends one to another mock, which has these faults."""
    with (
        endpoint(*faults) as other,
        httpx2.Client(headers={"authorization": f"Bearer {KEY}"}, trust_env=False) as client,
    ):

        def front(seen):
            def send(fields):
                return client.post(f"{other.url}/chat/completions", json=fields)

            reply = relay(seen.fields, send) if seen.path.endswith("/chat/completions") else None
            return reply and (reply.status_code, {"content-type": reply.headers["content-type"]}, reply.content)

        with endpoint(front=front) as served:
            return served.check(only=only, **options)


@cache
def run_of(*faults, only=FINGERPRINT, seed=1):
    with endpoint(*faults, seed=seed) as served:
        return served.check(only=only, modes=("chat",) if only is WIDER else ())


def recounted(applies, change):
    def relay(fields, send):
        if not applies(fields) or fields.get("stream"):
            return None
        reply = send(fields)
        body = reply.json()
        if usage := body.get("usage"):
            change(usage)
            usage["total_tokens"] = usage["prompt_tokens"] + usage["completion_tokens"]
        return httpx2.Response(reply.status_code, json=body)

    return relay


def has_history(fields):
    return any(message["role"] == "assistant" for message in fields["messages"])


def pad_input(usage):
    usage["prompt_tokens"] += 40


def think(usage):
    usage["completion_tokens"] += 8
    usage["completion_tokens_details"] = {"reasoning_tokens": 8}


def said(diff):
    return " ".join([*ChangeReport(diff, 0).likeness, *(change.summary for change in diff.regressions)])


def effects(changes):
    return {change.id: change.effect for change in changes if change.kind == "fingerprint"}


@pytest.mark.parametrize(
    ("applies", "way", "words"),
    [
        (lambda fields: fields.get("stream"), "streamed", "in a stream"),
        (lambda fields: fields.get("tools"), "with_tool", "with tools"),
        (lambda fields: not fields.get("logprobs"), "without_logprobs", "without logprobs"),
    ],
)
def test_another_model_for_one_kind_of_request_is_seen(applies, way, words):
    routed = run_behind(lambda fields, send: send(fields) if applies(fields) else None, "other-weights")
    diff = diff_runs(run_of(), routed)
    assert (diff.model.state, diff.model.ways, diff.exit_status) == ("differs", (way,), 1)
    assert f"differs from this reference in requests {words}" in said(diff)
    # A server that has always done so has not changed.
    assert diff_runs(routed, routed).model.state == "no_difference_seen"


def test_a_pass_says_what_was_not_compared():
    whole = said(diff_runs(run_of(), run_of(seed=2)))
    assert "asked without a stream, in a stream, with tools and without logprobs." in whole
    assert "that both runs sent: no count rose by more than both 10 tokens and 2%. The output" in whole
    assert "The output counts were not compared" in whole
    unscored = said(diff_runs(run_of(), run_of("logprobs-ignored-in-stream")))
    assert "Requests in a stream were not compared" in unscored


def test_a_temperature_that_is_ignored_is_no_other_model():
    for _ in range(2):
        sampled = run_behind(lambda fields, send: send(fields | {"temperature": 1}))
        assert diff_runs(run_of(), sampled).model.state == "no_difference_seen"


@pytest.mark.parametrize(
    ("applies", "change", "identifier", "words"),
    [
        (lambda fields: fields.get("tools"), pad_input, "usage.input_counts", "each with tools"),
        (has_history, pad_input, "usage.input_counts", "with earlier turns"),
        (lambda fields: fields.get("response_format"), pad_input, "usage.input_counts", "rose from"),
        (lambda fields: True, think, "usage.output_counts", "padded counts or hidden thinking"),
    ],
)
def test_counts_that_rise_in_one_kind_of_request_are_a_regression(applies, change, identifier, words):
    before, after = run_of(only=WIDER), run_behind(recounted(applies, change), only=WIDER, modes=("chat",))
    diff = diff_runs(before, after)
    assert effects(diff.changes) == {identifier: "regression"}
    assert words in said(diff)
    assert not effects(diff_runs(after, before).changes)
    mended = change_of_model(before, after, range(len(before.exchanges)))
    assert effects(mended.changes) == {identifier: "neutral"}


def test_another_name_may_have_another_template_for_tools():
    after = run_behind(recounted(lambda fields: fields.get("tools"), pad_input))
    assert effects(diff_runs(run_of(), after).changes) == {"usage.input_counts": "regression"}
    text = json.dumps("mock-1").encode()
    exchanges = [
        replace(each, request=replace(each.request, body=each.request.body.replace(text, b'"mock-2"')))
        for each in after.exchanges
    ]
    renamed = replace(after, target=replace(after.target, model="mock-2"), exchanges=tuple(exchanges))
    assert effects(diff_runs(run_of(), renamed).changes) == {"usage.input_counts": "neutral"}


def test_the_fingerprint_alone_shows_a_hidden_prompt_in_a_conversation():
    diff = diff_runs(run_of(), run_behind(recounted(has_history, pad_input)))
    assert effects(diff.changes) == {"usage.input_counts": "regression"}


def test_counts_that_vary_are_not_compared():
    numbers = count()

    def wander(usage):
        usage["prompt_tokens"] += 7 * next(numbers)

    diff = diff_runs(run_of(), run_behind(recounted(lambda _: True, wander)))
    assert (diff.counts.state, diff.counts.inputs.state) == ("not_compared", "not_compared")


@pytest.mark.parametrize("fault", ["several-backends", "reasoning-model"])
def test_honest_counts_raise_no_alarm(fault):
    assert not effects(diff_runs(run_of(fault, only=WIDER), run_of(fault, only=WIDER, seed=2)).changes)


def test_tools_that_now_arrive_are_no_padding():
    diff = diff_runs(run_of("tools-ignored", only=WIDER), run_of(only=WIDER))
    assert effects(diff.changes) == {"usage.input_counts": "neutral", "endpoint.model": "neutral"}
