"""What is legal, what a weak model does and what a recorder does are not the server's faults."""

import base64
import struct
from dataclasses import replace

import pytest

from tests.support.replies import (
    ASK,
    DONE,
    DROP,
    ERROR,
    TOOL,
    call,
    call_chunks,
    call_item,
    changed,
    chat,
    chunk,
    completion,
    embedded,
    embeddings,
    exchange,
    failure,
    faults,
    findings,
    fragments,
    responded,
    response,
    response_events,
    sse,
    stream,
    text_chunks,
    usage,
    with_reply,
)
from wirecheck.wire.exchange import Ending, Response

TEXT, EVENTS = text_chunks(), response_events()
NAMED = {"type": "function", "function": {"name": "weather"}}
INTERLEAVED = [fragment for pair in zip(fragments(), fragments(1, "call_2"), strict=True) for fragment in pair]
SERVER_ERROR = changed(ERROR, "error.type", "server_error")
PACKED = base64.b64encode(struct.pack("<2f", 0.6, 0.8)).decode()


def recorded(given):
    return replace(given, faithful=False)


HARMLESS = {
    "stop on a named call": chat(completion(calls=[call()], finish="stop"), tools=[TOOL], tool_choice=NAMED),
    "stop on a required call": chat(completion(calls=[call()], finish="stop"), tools=[TOOL], tool_choice="required"),
    "dated snapshot": chat(completion() | {"model": "vendor/M-1-2026-01-01"}),
    "null fingerprint and extra fields": chat(completion() | {"system_fingerprint": None, "stop_reason": 7}),
    "no space after the colon": stream(sse(TEXT).replace(b"data: ", b"data:")),
    "CRLF": stream(sse(TEXT).replace(b"\n", b"\r\n")),
    "CR": stream(sse(TEXT).replace(b"\n", b"\r")),
    "comments and ids": stream(sse(TEXT).replace(b"data:", b": ping\n\nid: 1\nretry: 5\ndata:")),
    "byte-order mark": stream(b"\xef\xbb\xbf" + sse(TEXT)),
    "data in two lines": stream(sse(TEXT).replace(b', "choices"', b',\ndata: "choices"')),
    "line separators": stream(text_chunks(["a\u2028", "b\u2029"])),
    "a pair split between deltas": stream(text_chunks(["\ud83d", "\ude00"])),
    "empty deltas": stream([TEXT[0], chunk({}), chunk({"content": ""}), *TEXT[1:]]),
    "interleaved calls": stream(call_chunks(*INTERLEAVED), tools=[TOOL]),
    "a whole call": stream(call_chunks({"index": 0} | call()), tools=[TOOL]),
    "Azure's first chunk": stream([chunk(id="", object="", model="", created=0), *TEXT]),
    "text with the finish": stream(changed(TEXT, "-2.choices.0.delta.content", "!")),
    "null in the details": chat(changed(completion(), "usage.prompt_tokens_details", {"cache_write_tokens": None})),
    "all spent on reasoning": chat(
        completion("", finish="length"), max_tokens=6, response_format={"type": "json_object"}
    ),
    "a call cut by the limit": chat(completion(calls=[call('{"ci')], finish="length"), tools=[TOOL], max_tokens=6),
    "no room for a forced call": chat(completion("", finish="length"), tools=[TOOL], tool_choice=NAMED, max_tokens=6),
    "an answer that ends at the limit": chat(max_tokens=6),
    "a refusal": chat(
        changed(completion(None), "choices.0.message.refusal", "No."), response_format={"type": "json_object"}
    ),
    "a character cut by the limit": stream(text_chunks(["a", "\ufffd"], "length")),
    "a limit that falls just after the opening tag": chat(completion("<think>", finish="length")),
    "markup that was asked for": chat(completion("<think>"), messages=[{"role": "user", "content": "Say <think>"}]),
    "noise that was asked for": chat(completion("\ufffd<|im_start|>"), temperature=2),
    "a model that repeats itself": stream(text_chunks([" the"] * 8)),
    "a prefill that is echoed": chat(
        completion("word " * 40), messages=[{"role": "assistant", "content": "word " * 39}], max_tokens=8
    ),
    "JSON cut by the limit": chat(completion(' {"a', finish="length"), response_format={"type": "json_object"}),
    "loose arguments": chat(completion(calls=[call("{}")]), tools=[TOOL]),
    "keepalive events": responded([EVENTS[0], {"type": "keepalive"}, *EVENTS[1:]]),
    "[DONE] after a response": responded([*EVENTS, DONE]),
    "a call without an item id": responded(response(changed(call_item(), "id", DROP))),
    "a queued response": responded(response(status="queued") | {"output": [], "usage": None}, background=True),
    "embeddings out of order": embedded(embeddings() | {"data": embeddings()["data"][::-1]}),
    "base64": embedded(embeddings(PACKED), input=[1, 2, 3], encoding_format="base64", dimensions=2),
    "a passing 429": failure(changed(ERROR, "error.code", "rate_limit_exceeded"), 429, {"retry-after": "1"}),
    "a passing 503": failure(SERVER_ERROR, 503),
    "a plain 404 on another route": exchange("nothing", ASK, b"404 page not found", 404),
    "no reply": replace(chat(), response=Response(), ending=Ending.NO_REPLY),
    "dropped headers": recorded(with_reply(stream(), headers={})),
    "placeholders in headers": recorded(failure(headers={"x-ratelimit-limit-tokens": "<LIMIT>", "retry-after": "<X>"})),
    "a placeholder in the prompt": recorded(
        chat(completion() | {"usage": usage(200_000)}, messages=[{"role": "user", "content": "<MASSIVE_TEXT>"}])
    ),
    "a dropped body": recorded(chat(b"")),
    "a dropped stream": recorded(stream(b"")),
    "a trimmed stream": recorded(stream(sse(TEXT).strip())),
    "masked content": replace(
        chat(completion("xxxx"), stop="xx", response_format={"type": "json_object"}), content_redacted=True
    ),
}
NO_ERROR = {
    "an error event": stream([*TEXT[:3], SERVER_ERROR]),
    "an error event that comes first": stream([SERVER_ERROR, DONE]),
    "an error event in a response": responded(
        [*EVENTS[:4], {"type": "error", "code": "server_error", "message": "No."}]
    ),
    "an empty final output": responded(changed(EVENTS, "-1.response.output", [])),
    "any model id": chat(model="other"),
    "arguments that a weak model garbled": chat(completion(calls=[call("{city")]), tools=[TOOL]),
    "a tool that a weak model invented": chat(completion(calls=[call(name="other")]), tools=[TOOL]),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_at_most_a_note(name):
    assert faults(HARMLESS[name]) == set()


@pytest.mark.parametrize("name", NO_ERROR)
def test_a_warning_and_no_error(name):
    assert {finding.severity for finding in findings(NO_ERROR[name]).values()} == {"warning"}


@pytest.mark.parametrize(
    "asked",
    [
        {"response_format": {"type": "json_object"}},
        {"tools": [TOOL], "tool_choice": "required"},
        {"stream_options": {"include_usage": True}},
        {"logprobs": True},
        {"n": 2},
    ],
)
def test_an_aborted_stream_is_not_blamed_for_what_it_had_no_time_to_send(asked):
    aborted = replace(stream([TEXT[0], DONE], **asked), ending=Ending.CUT)
    assert faults(aborted) == {"stream.cut_short", "stream.not_closed"}


def test_json_in_a_stream_without_a_finish_reason_may_have_been_cut():
    def broken_by(text):
        return faults(stream([TEXT[0], chunk({"content": text}), DONE], response_format={"type": "json_object"}))

    assert broken_by('{"ci') == {"stream.finish_missing"}
    assert broken_by("A fox") == {"stream.finish_missing", "structured.not_json"}


def test_a_one_word_answer_may_end_at_the_limit():
    assert "params.truncation_hidden" not in faults(chat(completion("Bangalore"), max_tokens=6))
