"""Every field of a stream reaches the reply, known to us or not."""

import base64
import json
from copy import deepcopy
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.recorded import CASES, TRAFFIC, needs_recordings
from tests.support.replies import call, call_chunks, chunk, response_events, sse, text_chunks
from wirecheck import StreamCut, StreamError, assemble_anthropic, assemble_chat, assemble_response

MESSAGE_EVENTS = [
    {"type": "message_start", "message": {"id": "msg_1", "content": [], "usage": {"input_tokens": 3}}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi"}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "a_later_kind_of_delta"}},
    {"type": "content_block_stop", "index": 0},
    {"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use", "id": "t", "name": "f"}},
    {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": "{}"}},
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 2}},
    {"type": "message_stop"},
]
STREAMS = {
    "chat text": (assemble_chat, text_chunks()),
    "chat calls": (assemble_chat, call_chunks()),
    "responses": (assemble_response, response_events()),
    "anthropic": (assemble_anthropic, MESSAGE_EVENTS),
}
VALUES = st.recursive(
    st.integers() | st.booleans() | st.text(min_size=1, max_size=3),
    lambda inner: st.lists(inner, min_size=1, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner, min_size=1),
    max_leaves=4,
)


def objects(value, path=()):
    if isinstance(value, dict):
        yield path, value
    for step, inner in (
        value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ())
    ):
        yield from objects(inner, (*path, step))


def fields(value):
    return [pair for _, holder in objects(value) for pair in holder.items()]


@pytest.mark.slow
@pytest.mark.parametrize("name", STREAMS)
@given(st.data())
def test_unknown_fields_anywhere_reach_the_reply(name, data):
    assemble, clean = STREAMS[name]
    events = json.loads(json.dumps([event for event in clean if isinstance(event, dict)]))
    added = []
    for number, (path, holder) in enumerate(data.draw(st.lists(st.sampled_from([*objects(events)]), max_size=6))):
        holder[f"x{number}"] = value = data.draw(VALUES)
        added.append((path, (f"x{number}", value)))
    before, reply = deepcopy(events), assemble(events)
    assert events == before
    assert (reply.text, reply.tool_calls) == (assemble(sse(clean)).text, assemble(sse(clean)).tool_calls)
    for path, field in added:
        assert field in fields(asdict(reply)), path
        if {"item", "part", "content_block"} & set(path) or ("delta" in path and events[path[0]] is not events[-2]):
            assert field in fields(reply.output if name == "responses" else reply.message), path


def message_of(*deltas):
    return assemble_chat([*map(chunk, deltas), chunk({}, "stop")]).message


@pytest.mark.slow
@given(st.lists(st.text(min_size=1, max_size=3), min_size=1, max_size=5, unique=True))
def test_an_unknown_field_in_pieces_is_joined(pieces):
    message = message_of(*({"x": piece, "y": {"z": piece, "same": "label"}, "list": [piece]} for piece in pieces))
    text = "".join(pieces)
    assert message == {"role": "assistant", "content": "", "x": text, "y": {"z": text, "same": "label"}, "list": pieces}


def test_reasoning_details_are_joined_item_by_item():
    text, secret = {"type": "reasoning.text", "format": "f", "index": 0}, {"type": "reasoning.encrypted", "index": 0}
    items = [text | {"text": "ha"}, text | {"text": "ha"}, text | {"signature": "s"}, text | {"text": "next"}]
    items += [secret | {"data": "AA=="}, secret | {"data": "BB=="}]
    message = message_of(*({"reasoning_details": [item]} for item in items))
    assert message["reasoning_details"] == [text | {"text": "haha", "signature": "s"}, *items[3:]]


def test_content_in_parts_goes_back_in_parts():
    def thinking(text):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}

    message = message_of(
        {"content": [thinking("Hm")]}, {"content": [thinking(".")]}, {"content": "A"}, {"content": "B"}
    )
    assert message["content"] == [thinking("Hm."), {"type": "text", "text": "AB"}]


def test_pieces_of_sound_are_joined_as_bytes_and_end_with_their_expiry():
    chunks = [chunk({"audio": {"id": "a", "data": base64.b64encode(piece).decode()}}) for piece in (b"1", b"23")]
    reply = assemble_chat([*chunks, chunk({"audio": {"expires_at": 5}})])
    assert reply.message["audio"] == {"id": "a", "data": base64.b64encode(b"123").decode(), "expires_at": 5}
    with pytest.raises(StreamCut):
        assemble_chat(chunks)


def test_calls_go_back_with_their_signatures():
    signed = call() | {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    custom = {"id": "c", "type": "custom", "custom": {"name": "sql", "input": "SELECT"}}
    more = {"index": 1, "custom": {"input": " 1"}}
    message = assemble_chat(sse(call_chunks(signed | {"index": 0}, custom | {"index": 1}, more))).message
    assert message["tool_calls"] == [signed, custom | {"custom": {"name": "sql", "input": "SELECT 1"}}]


def test_a_responses_stream_whose_ends_lack_what_it_streamed():
    place, note = {"output_index": 0, "content_index": 0}, {"type": "url_citation", "url": "https://a.example"}
    sound = {"type": "response.audio.delta", "delta": "AAAA"}
    events = [
        {"type": "response.output_text.delta", "delta": "A", "logprobs": [{"token": "A"}], "obfuscation": "x", **place},
        {"type": "response.output_text.annotation.added", "annotation": note, "annotation_index": 0, **place},
        sound,
        {"type": "response.completed", "response": {"status": "completed", "output": []}},
    ]
    reply = assemble_response(events)
    part = {"type": "output_text", "text": "A", "logprobs": [{"token": "A"}], "annotations": [note]}
    assert (reply.output, reply.other_events) == ([{"type": "message", "content": [part]}], [sound])


def case(name):
    return assemble_chat(json.loads((CASES / f"{name}.jsonl").read_text())["response"]["body"])


@needs_recordings
def test_the_cases():
    audio = {"id": "a1", "transcript": "Red.", "data": "AAAA", "expires_at": 1760003600}
    assert case("library-audio-stream").message == {"role": "assistant", "content": None, "audio": audio}
    reply = case("library-dropped-fields")
    assert reply.message == {
        "role": "assistant",
        "content": "Red.[1]",
        "reasoning_details": [{"type": "reasoning.encrypted", "data": "c2ln"}],
        "annotations": [{"type": "url_citation", "url_citation": {"url": "https://a.example"}}],
    }
    assert (reply.extra["citations"], reply.usage.total_tokens) == (["https://a.example"], 12)


# These frame the pieces, or are kept under another name.
FRAMING = {
    *("object", "obfuscation", "sequence_number", "index", "output_index", "content_index", "summary_index"),
    *("annotation_index", "item_id", "type", "role", "choices", "delta", "response", "item", "part", "annotation"),
    *("content_block", "partial_json", "citation", "message"),
}


@needs_recordings
def test_each_recorded_stream_keeps_all_its_fields():
    routes = {"/chat/completions": assemble_chat, "/responses": assemble_response, "": assemble_anthropic}
    streams = 0
    for name in ("exchanges", "messages"):
        for position, record in enumerate(map(json.loads, (TRAFFIC / f"{name}.jsonl").read_bytes().splitlines())):
            body = record["response"]["body"] or ""
            events = [json.loads(line[5:]) for line in body.split("\n") if line.startswith(("data: {", "data:{"))]
            if not events:
                continue
            try:
                reply = next(read for route, read in routes.items() if route in record["request"]["url"])(body)
            except StreamError as error:
                reply = error.partial
            kept, streams = asdict(reply), streams + 1
            sent = {key for key, value in fields(events) if value not in (None, "", [], {})}
            assert sent - FRAMING - dict(fields(kept)).keys() == set(), (name, position)
            deltas = [holder for path, holder in objects(events) if path[-1] == "delta" and "choices" in path]
            texts = {
                text for key, text in fields(deltas) if isinstance(text, str) and key not in ("data", "id", "role")
            }
            whole = "\0".join(text for _, text in fields(kept) if isinstance(text, str))
            assert [text for text in texts if text not in whole] == [], (name, position)
    assert streams > 450
