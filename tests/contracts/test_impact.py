"""A client that validates its replies. What it takes was seen with `python -m benchmarks.clients fields`."""

from copy import deepcopy

import pytest

from benchmarks.clients.fields import damaged_replies, judged
from wirecheck.rules.clients import Impact

REPLIES = damaged_replies()
MESSAGE = "choices.0.message"


@pytest.mark.parametrize(
    "name",
    [
        "model null",
        "usage.total_tokens absent",
        "usage.prompt_tokens absent",
        "usage.total_tokens text",
        "choices.0.index absent",
        "choices.0.logprobs list",
        f"{MESSAGE}.annotations objects",
        f"{MESSAGE}.audio object",
        f"{MESSAGE}.function_call nulls",
        f"{MESSAGE}.tool_calls.0.id absent",
        f"{MESSAGE}.tool_calls.0.function.arguments null",
    ],
)
def test_a_reply_on_which_the_client_raises_does_not_pass(name):
    assert judged(REPLIES[name]) is not Impact.SURVIVED


@pytest.mark.parametrize(
    "name",
    [
        "whole",
        "usage absent",
        "created null",
        "choices.0.finish_reason null",
        f"{MESSAGE}.content list",
        f"{MESSAGE}.tool_calls.0.id empty",
        f"{MESSAGE}.tool_calls.0.type absent",
        f"{MESSAGE}.tool_calls.0.function.arguments empty",
    ],
)
def test_a_reply_that_the_client_takes_passes(name):
    assert judged(REPLIES[name]) is Impact.SURVIVED


def test_a_field_that_the_client_takes_does_not_hide_one_that_it_refuses():
    assert judged(REPLIES["created absent"] | {"model": None}) is not Impact.SURVIVED


def test_a_field_is_not_taken_for_another_of_the_same_name():
    reply = deepcopy(REPLIES["whole"])
    reply["choices"][0]["message"]["annotations"] = [{"url": "http://example.invalid"}]
    assert judged(reply) is not Impact.SURVIVED
