"""What the request asked for, and what a recorder scrubbed. Each case is a fault but for that."""

from dataclasses import replace

import pytest

from tests.support.replies import (
    call,
    call_item,
    changed,
    chat,
    completion,
    faults,
    message_item,
    responded,
    response,
    response_events,
    stream,
    text_chunks,
)

THINKING = completion("<think>Hm.</think>Red.")
INFLATED = changed(response(), "usage.input_tokens", 5000, "usage.total_tokens", None)
JSON_MODE = {"text": {"format": {"type": "json_object"}}}


@pytest.mark.parametrize(
    ("send", "reply", "fields", "rule"),
    [
        (chat, completion() | {"model": "other/backup"}, {"models": ["other/backup"]}, "endpoint.model_differs"),
        (chat, completion() | {"model": "backup"}, {"fallbacks": [{"model": "backup"}]}, "endpoint.model_differs"),
        (chat, completion() | {"model": "big-mini"}, {"model": "auto"}, "endpoint.model_differs"),
        (chat, THINKING, {"reasoning_format": "none"}, "endpoint.markup_in_content"),
        (chat, THINKING, {"separate_reasoning": False}, "endpoint.markup_in_content"),
        (responded, INFLATED, {"reasoning": {"mode": "pro"}}, "endpoint.prompt_inflated"),
        (responded, INFLATED, {"enable_search": True}, "endpoint.prompt_inflated"),
    ],
)
def test_what_was_asked_for(send, reply, fields, rule):
    assert rule in faults(send(reply))
    assert rule not in faults(send(reply, **fields))


def test_a_stop_string_that_was_asked_for():
    assert faults(chat(completion("Red. END"), stop="END")) == {"params.stop_in_text"}
    assert faults(chat(completion("Red. END"), stop="END", include_stop_str_in_output=True)) == set()


def test_a_fallback_allows_only_the_models_that_it_names():
    assert faults(chat(completion() | {"model": "third"}, models=["backup"])) == {"endpoint.model_differs"}


def test_commentary_is_no_second_answer():
    first, second = message_item("I will look."), message_item("{}") | {"id": "msg_2"}
    assert faults(responded(response(first, second), **JSON_MODE)) == {"structured.several_messages"}
    assert faults(responded(response(first | {"phase": "commentary"}, second), **JSON_MODE)) == set()


def with_header(value):
    given = chat()
    return replace(given, response=replace(given.response, headers={"openai-processing-ms": value}))


SCRUBBED = {
    "a chunk's id": lambda value: stream(changed(text_chunks(), "1.id", value)),
    "the model": lambda value: chat(completion() | {"model": value}),
    "the time": lambda value: chat(completion() | {"created": value}),
    "the tier": lambda value: chat(completion() | {"service_tier": value}),
    "call ids": lambda value: chat(completion(calls=[call() | {"id": value}] * 2), tool_choice="required"),
    "item ids": lambda value: responded(response(*[message_item() | {"id": value}] * 2)),
    "an event's item": lambda value: responded(changed(response_events(), "3.item_id", value)),
    "the last response": lambda value: responded(changed(response_events(), "-1.response.id", value)),
    "a final call": lambda value: responded(changed(response_events(), "-1.response.output.1.call_id", value)),
    "an echo": lambda value: responded(response(call_item()) | {"instructions": value}, instructions="Be brief."),
    "the answer": lambda value: chat(completion(value), response_format={"type": "json_object"}),
    "a header": with_header,
}


@pytest.mark.parametrize("place", SCRUBBED)
@pytest.mark.parametrize("placeholder", ["id_REDACTED_1", "<VALUE>", "[FILTERED]"])
def test_what_a_recorder_scrubbed(place, placeholder):
    real, scrubbed = (faults(replace(SCRUBBED[place](value), faithful=False)) for value in ("zz9q", placeholder))
    assert scrubbed < real
