"""Faults that show only over a whole run, or against a baseline."""

import asyncio
import re
from dataclasses import replace
from functools import partial
from itertools import count

import pytest

from tests.gateway.conftest import BACK_KEY
from tests.gateway.translator import translator
from tests.proxy.rig import mock
from wirecheck.hosting import asgi
from wirecheck.mock import injection

pytestmark = pytest.mark.slow
CHAT, CHAT_STREAM = ("--mode", "chat"), ("--mode", "chat-stream")


def failing(when, status=500):
    """`when` gets the request's number, and how many others are in flight."""

    def habit(proxy):
        numbers, flying = count(), set()

        async def app(scope, receive, send):
            body, number = await asgi.read_body(receive), next(numbers)
            fails = when(number, len(flying))
            flying.add(number)
            await asyncio.sleep(0.02)
            flying.remove(number)
            if fails:
                await injection.perform(injection.refusal(status, "Busy."), scope, receive, send)
            else:
                await proxy(scope, injection.replaying(body, receive), send)

        return app

    return habit


def rewriting(pattern, new, within=b""):
    def on_reply(script):
        frames = [re.sub(pattern, new, frame) if within in frame else frame for frame in script.frames]
        return replace(script, headers={"content-type": script.headers["content-type"]}, frames=frames)

    return partial(translator, on_reply=on_reply)


@pytest.mark.parametrize(("status", "exit_code"), [(500, 1), (429, 0)])
def test_failures_under_overlap_are_one_entry_with_their_count(examine, status, exit_code):
    done = examine(failing(lambda _, others: others, status), "reply.overlap", "request.schema_*", options=CHAT)
    assert (done.exit_code, done.faults) == (exit_code, {"reply.whole.intermittent": {str(status)}})
    failed = sum(not each["arrived"] for each in done.found["requests"])
    assert f"failed only with concurrent requests: {failed} with {status}" in done.words


def test_random_failures_are_not_blamed_on_the_cases_that_they_strike(examine):
    done = examine(failing(lambda number, _: number % 3 != 2), "reply.call", "request.schema_*", options=CHAT)
    assert (done.exit_code, [*done.faults]) == (1, ["reply.whole.intermittent"])
    assert "failed at random" in done.words


def test_a_known_fault_that_grows_is_a_regression(examine, tmp_path):
    def run(tokens, text, *options, **more):
        def habit(proxy):
            return rewriting(rb'(?<="prompt_tokens":)2000', tokens)(rewriting(text, b"")(proxy))

        return examine(habit, "reply.text", options=(*CHAT, *options), **more)

    run(b"2001", rb"(?<=Noted,) ")
    against = partial(run, file="new.json")
    assert against(b"2001", rb"(?<=Noted,) ", "--baseline", tmp_path / "out.json").exit_code == 0
    worse = against(b"200000", rb"(?<=Noted,) \w+", "--baseline", tmp_path / "out.json")
    assert worse.exit_code == 1
    assert all(f"reply.{thing}.changed error -> worse error" in worse.words for thing in ("text", "usage"))


def test_a_request_that_is_sent_twice_is_found(examine):
    def twice(proxy):
        async def app(scope, receive, send):
            await injection.obtain(proxy, scope, body := await asgi.read_body(receive))
            await proxy(scope, injection.replaying(body, receive), send)

        return app

    assert [*examine(twice, "plain", options=CHAT).faults] == ["request.copy.invented"]


def test_some_requests_may_not_go_to_another_model(examine):
    def routed(body):
        return body | {"model": "small" if "tools" in body else "large"}

    done = examine(partial(translator, on_request=routed), "reply.call", "reply.text", options=CHAT)
    assert [(each["id"], each["example"]["probes"]) for each in done.found["faults"]] == [
        ("request.model.changed", ["reply.call"])
    ]


def test_only_a_stream_that_is_held_back_is_said_to_be(examine):
    assert examine(lambda proxy: proxy, "reply.paced", options=CHAT_STREAM).faults == {}
    assert [*examine(translator, "reply.paced", options=CHAT_STREAM).faults] == ["reply.pace.changed"]


@pytest.mark.parametrize(
    ("habit", "mode", "case", "fault"),
    [
        (rewriting(rb"call_ref\w+_", b"call_"), "chat", "reply.*call", "reply.call_id.changed"),
        (
            rewriting(rb"Think of[^\"]*", b"", b"item.done"),
            "responses-stream",
            "reply.reasoning",
            "reply.reasoning.lost",
        ),
        (rewriting(rb'"output":.*?\]\}\]', b'"output":[]'), "responses-stream", "plain", "responses.output_empty"),
        (rewriting(rb"(?<=encrypted_content\":\")\w+", b""), "responses", "reply.sealed_*", "reply.field.lost"),
        (rewriting(rb"(?<=then )\[DONE\]", b""), "chat", "reply.framing_text", "reply.text.changed"),
    ],
)
def test_a_harmful_change_to_a_reply_is_an_error(examine, habit, mode, case, fault):
    done = examine(habit, case, options=("--mode", mode))
    assert (done.exit_code, [*done.faults]) == (1, [fault])


def test_a_passing_failure_may_not_be_called_final_nor_a_refusal_a_success(examine):
    def on_reply(script):
        if script.status in (429, 503):
            return injection.refusal(script.status, "No.", "insufficient_quota")
        return replace(script, status=200, headers={}, frames=[b"{}"]) if script.status in (400, 401, 404) else script

    done = examine(partial(translator, on_reply=on_reply), "plain", options=(*CHAT, "--skip=*stall"), failures=True)
    assert done.troubles == dict.fromkeys(("5xx", "429"), "made final") | dict.fromkeys(("400", "401", "404"), "hidden")


def test_a_refusal_by_the_real_upstream_names_its_case(examine):
    done = examine(lambda proxy: proxy, "params.n", options=CHAT, behind=mock("n-rejected", api_key=BACK_KEY))
    assert "Caused by the upstream: status 400 (in params.n)" in done.words
