"""Bad requests get OpenAI's errors, and none gets a crash."""

from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.mock.peer import TOOLS, WEATHER, Peer, user

CALL = {"id": "call_1", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}
CALLED = [user("Hi"), {"role": "assistant", "tool_calls": [CALL]}]


@pytest.mark.parametrize(
    ("fields", "code", "param"),
    [
        ({"temperature": "hot"}, "invalid_type", "temperature"),
        ({"n": True}, "invalid_type", "n"),
        ({"max_tokens": 4097}, "integer_above_max_value", "max_tokens"),
        ({"stop": [*"abcde"]}, "array_above_max_length", "stop"),
        ({"reasoning_effort": "low"}, "unsupported_parameter", "reasoning_effort"),
        ({"colour": 1}, "unknown_parameter", "colour"),
        ({"stream_options": {"include_usage": True}}, None, "stream_options"),
        ({"response_format": {"type": "json_object"}}, None, "response_format"),
        ({"messages": [{"role": "bard", "content": ""}]}, "invalid_value", "messages[0].role"),
        ({"messages": [user("word " * 9000)], "stream": True}, "context_length_exceeded", "messages"),
        ({"messages": CALLED}, None, "messages"),
        (
            {"messages": [*CALLED, {"role": "tool", "tool_call_id": "x", "content": ""}]},
            None,
            "messages[2].tool_call_id",
        ),
    ],
)
def test_chat_refusals(fields, code, param):
    answer = Peer().post("/chat/completions", **{"messages": [user("Hi")]} | fields)
    assert (answer.status, answer.headers["content-type"]) == (400, "application/json")
    assert answer.json["error"] | {"message": ""} == {
        "message": "",
        "type": "invalid_request_error",
        "param": param,
        "code": code,
    }


@pytest.mark.parametrize(
    ("method", "path", "body", "key", "status"),
    [
        ("POST", "/chat/completions", b"{", "right", 400),
        ("POST", "/chat/completions", b"[" * 100_000, "right", 400),
        ("POST", "/chat/completions", b"\xff", "right", 400),
        ("POST", "/chat/completions", b"{}", None, 401),
        ("GET", "/chat/completions", b"", "right", 405),
        ("POST", "/v1/chat/completions", b"{}", "right", 404),
        ("GET", "/models/other", b"", "right", 404),
    ],
    ids=range(7),
)
def test_statuses(method, path, body, key, status):
    assert Peer(api_key="right").send(method, path, body, key).status == status


def test_responses_limits_and_store():
    peer = Peer()
    assert peer.post("/responses", input="Hi", max_output_tokens=15).status == 400
    cut = peer.post("/responses", input="Hi", max_output_tokens=16, stream=True).events
    assert cut[-1]["type"] == "response.incomplete"
    assert [event["sequence_number"] for event in cut] == [*range(len(cut))]
    unstored = peer.post("/responses", input="Hi", store=False).json["id"]
    assert peer.post("/responses", input="Hi", previous_response_id=unstored).status == 400
    for _ in range(256):
        peer.post("/responses", input="Say: hi")
    assert peer.send("GET", f"/responses/{cut[0]['response']['id']}").status == 404


FORMAT = {"name": "w", "strict": True, "schema": WEATHER["parameters"]}
VALID = {
    "/chat/completions": {
        "messages": [*CALLED, {"role": "tool", "tool_call_id": "call_1", "content": [{"type": "text", "text": "a"}]}],
        "tools": TOOLS,
        "tool_choice": {"type": "function", "function": {"name": "get_weather"}},
        "response_format": {"type": "json_schema", "json_schema": FORMAT},
        "logit_bias": {"1": 1},
        "stop": ["a"],
    },
    "/responses": {
        "input": [user([{"type": "input_text", "text": "Weather in Rome?"}])],
        "tools": [{"type": "function", **WEATHER}],
        "text": {"format": {"type": "json_schema", **FORMAT}},
        "stream": True,
    },
    "/embeddings": {"input": [[1, 2], "a"], "dimensions": 3},
}
ANY_JSON = st.sampled_from([None, True, -1, 10**400, 0.5, "", "x", "\ud800", [], [[]], [None], {}, {"type": {}}])


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


@settings(max_examples=400)
@given(st.sampled_from(sorted(VALID)), st.data())
def test_any_damaged_request_is_answered_or_refused(path, data):
    body = deepcopy(VALID[path])
    everywhere = [*places(body)]
    owner, key = everywhere[data.draw(st.integers(0, len(everywhere) - 1))]
    owner[key] = data.draw(ANY_JSON)
    assert Peer().post(path, **body).status in (200, 400)
