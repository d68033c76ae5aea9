import codecs
import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.contracts import KEY, WEATHER, mock, user, wirecheck
from wirecheck.contracts.ignored_fields import SIGNS_OF_IGNORING
from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.rules.catalogue import RULES

STORY = {"model": "mock-1", "messages": [user("Write a long story about a fox.")], "max_tokens": 20}
CALL = {"model": "mock-1", "messages": [user("What is the weather in Paris?")], "tools": [WEATHER], "temperature": 0}
TWELVE = STORY | {
    "temperature": 0.5,
    "top_p": 0.9,
    "seed": 7,
    "stop": ["END", "FIN"],
    "presence_penalty": 0.1,
    "frequency_penalty": 0.1,
    "user": "u1",
    "tools": [WEATHER],
    "tool_choice": "auto",
}


@pytest.fixture
def pair(tmp_path):
    def run(body, *arguments, **variables):
        (tmp_path / "request.json").write_bytes(body if isinstance(body, bytes) else json.dumps(body).encode())
        out = tmp_path / "pair.json"
        out.unlink(missing_ok=True)
        result = wirecheck("pair", tmp_path / "request.json", *arguments, "--json", out, **variables)
        return result, json.loads(out.read_text()) if out.exists() else None

    return run


@contextmanager
def failing_when(test, status, seen):
    """The mock, but for requests that meet the test."""
    inner = create_app(token_delay=0)

    async def app(scope, receive, send):
        raw = await asgi.read_body(receive)
        seen.append(json.loads(raw))
        if test(seen[-1]):
            return await asgi.send_reply(
                send, status, {"content-type": "application/json"}, b'{"error":{"message":"no"}}'
            )
        first = [{"type": "http.request", "body": raw}]

        async def again():
            return first.pop() if first else await receive()

        return await inner(scope, again, send)

    with running(app) as url:
        yield url


def fields(document, kind):
    return [each["field"] for each in document["differences"] if each["kind"] == kind]


def test_the_rules_that_show_an_ignored_field_exist():
    assert set(SIGNS_OF_IGNORING) <= RULES.keys()


def test_transport_and_authentication(pair):
    with mock() as a, mock(key="sk-another-key") as b, socket.socket() as closed:
        result, document = pair(STORY, a, b)
        assert (result.exit_code, document["kind"]) == (1, "transport") and "HTTP 401" in result.stdout
        closed.bind(("127.0.0.1", 0))
        result, document = pair(STORY, a, f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        assert (result.exit_code, document["kind"]) == (1, "transport") and "refused" in result.stdout
        assert pair(STORY, b, b)[0].exit_code == 3


@pytest.mark.parametrize(
    ("body", "fault", "field"),
    [
        (STORY | {"seed": 1}, "seed-rejected", "seed"),
        (STORY | {"seed": 1, "temperature": 1.5}, "seed-ignored", "seed"),
        (STORY | {"n": 2}, "n-ignored", "n"),
        (STORY, "max-tokens-ignored", "max_tokens"),
        (STORY | {"logprobs": True}, "logprobs-ignored", "logprobs"),
        (STORY | {"stop": " "}, "stop-ignored", "stop"),
        (STORY | {"tools": [WEATHER], "tool_choice": "required"}, "tool-choice-required-ignored", "tool_choice"),
        (
            STORY
            | {"messages": [user("Tell me a joke, and never use JSON.")], "response_format": {"type": "json_object"}},
            "response-format-ignored",
            "response_format",
        ),
        (STORY | {"stream": True}, "stream-ignored", "stream"),
        (
            {"input": "Write a long story.", "max_output_tokens": 16},
            "resp-max-output-tokens-ignored",
            "max_output_tokens",
        ),
        ({"input": "a", "dimensions": 8, "encoding_format": "base64"}, "emb-dimensions-ignored", "dimensions"),
    ],
)
def test_a_request_field_ignored_or_refused(pair, body, fault, field):
    with mock() as a, mock(fault, seed=2) as b:
        result, document = pair(body, a, b)
    assert (result.exit_code, document["kind"], fields(document, "request")) == (1, "request", [field])


@pytest.mark.parametrize(
    ("body", "fault", "field"),
    [
        (STORY, "no-usage", "$.usage"),
        (CALL, "tool-args-object", "$.choices[].message.tool_calls[].function.arguments"),
        (STORY | {"stream": True}, "role-repeated", "stream.role_repeated"),
        (STORY | {"messages": []}, "bad-messages-500", "status"),
    ],
)
def test_response_shape(pair, body, fault, field):
    with mock() as a, mock(fault) as b:
        result, document = pair(body, a, b)
    assert (result.exit_code, document["kind"]) == (1, "shape") and field in fields(document, "shape")


@pytest.mark.parametrize(("body", "faults"), [(STORY, ()), (STORY | {"stream": True}, ()), (CALL, ("weak-model",))])
def test_wording_is_no_incompatibility(pair, body, faults):
    with mock() as a, mock(*faults, seed=2) as b:
        result, document = pair(body, a, b)
    assert (result.exit_code, document["kind"]) == (0, "wording") and "not an incompatibility" in result.stdout
    assert "chatcmpl" in document["a"]["response"]["body"] != document["b"]["response"]["body"]


@pytest.mark.parametrize(
    ("body", "way", "fault", "kind"),
    [
        (STORY | {"seed": 1}, ("--without", "seed"), "seed-rejected", "request"),
        (STORY | {"n": 2}, ("--without", "n"), "n-ignored", "request"),
        (CALL, ("--without", "tools"), "tools-ignored", "request"),
        (CALL, ("--without", "tools[0].function.description"), None, "wording"),
        (CALL | {"user": "u"}, ("--without", "user"), None, "none"),
        (CALL, ("--streamed",), None, "none"),
        (CALL, ("--streamed",), "chunk-created-changes", "none"),
        (CALL, ("--streamed",), "tool-call-as-text", "shape"),
        (STORY | {"temperature": 0}, ("--streamed",), "stream-loses-spaces", "shape"),
        (STORY | {"n": 2}, ("--streamed",), "n-ignored-in-stream", "request"),
    ],
)
def test_on_one_endpoint(pair, body, way, fault, kind):
    with mock(*filter(None, [fault])) as url:
        result, document = pair(body, url, *way)
    assert (document["kind"], result.exit_code) == (kind, int(kind in ("request", "shape"))), result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("status", [400, 500])
@pytest.mark.parametrize(
    "two", [("seed", "stop"), ("temperature", "tool_choice"), ("max_tokens", "user"), ("top_p", "tools")]
)
def test_shrink_leaves_the_two_fields_in_at_most_60_requests(pair, two, status):
    to_a, to_b = [], []
    with (
        failing_when(lambda _: False, 0, to_a) as a,
        failing_when(lambda body: set(two) <= set(body), status, to_b) as b,
    ):
        result, document = pair(TWELVE, a, b, "--shrink", "--max-requests", 500)
    needed = {"tools"} if "tool_choice" in two else set()
    assert len(TWELVE) == 12 and set(document["shrunk"]) == {"model", "messages", *two, *needed}
    assert result.exit_code == 1 and max(len(to_a), len(to_b)) <= 60


def test_shrink_cuts_messages_tools_and_schemas_and_its_curl_line_reproduces(pair):
    odd = {"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": ["string", "null"], "title": "B"}}}
    odd |= {"required": ["a", "b"], "additionalProperties": False}
    tool = {"type": "function", "function": {"name": "odd", "description": "Odd", "strict": True, "parameters": odd}}
    call = {"id": "call_1", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}
    history = [user("Long. " * 40), {"role": "assistant", "tool_calls": [call]}]
    history += [{"role": "tool", "tool_call_id": "call_1", "content": "it's fine"}]
    with mock() as a, mock("tool-schema-keywords-rejected") as b:
        result, document = pair(STORY | {"messages": history, "tools": [WEATHER, tool]}, a, b, "--shrink")
        [kept] = document["shrunk"]["tools"]
        assert document["shrunk"]["messages"] == [user("Hi")]
        assert kept["function"].keys() == {"name", "parameters"}
        assert kept["function"]["parameters"]["properties"] == {"b": {"type": ["string", "null"]}}
        if not shutil.which("curl"):
            pytest.skip("curl is not installed")
        lines = [line for line in result.stdout.splitlines() if line.startswith("curl ")]
        environment = {"PATH": os.environ["PATH"], "WIRECHECK_API_KEY": KEY}
        replies = [subprocess.run(["sh", "-c", line], env=environment, capture_output=True).stdout for line in lines]
    assert [reply.split()[1] for reply in replies] == [b"200", b"400"]


def test_shrink_stops_at_its_limit_and_keeps_what_it_has(pair):
    seen = []
    with mock() as a, failing_when(lambda body: len(body.keys() - {"store"}) > 8, 400, seen) as b:
        result, document = pair(TWELVE, a, b, "--shrink", "--max-requests", 10)
    assert len(seen) == 10 and "stopped early" in result.stdout and 8 < len(document["shrunk"]) < 12


def test_each_key_goes_only_to_its_side(pair):
    to_a, to_b, keys = [], [], {"KEY_A": "sk-first-key", "KEY_B": "sk-second-key"}
    with mock(key=keys["KEY_A"], seen=to_a) as a, mock("seed-rejected", key=keys["KEY_B"], seen=to_b) as b:
        body = {"messages": STORY["messages"], "seed": 1, "max_tokens": 5}
        result, document = pair(body, a, b, "--api-key-env-a", "KEY_A", "--api-key-env-b", "KEY_B", "--shrink", **keys)
        assert {headers["authorization"] for headers in to_a} == {"Bearer sk-first-key"}
        assert {headers["authorization"] for headers in to_b} == {"Bearer sk-second-key"}
        assert "$KEY_A" in document["curl"]["a"] and "$KEY_B" in document["curl"]["b"]
        assert not any(key in result.output + json.dumps(document) for key in keys.values())
        to_b.clear()
        pair(STORY, a, b, "--api-key-env-a", "KEY_A", WIRECHECK_API_KEY=keys["KEY_A"], **keys)
        assert [headers.get("authorization") for headers in to_b] == [None]


def test_one_key_is_not_sent_to_two_hosts(pair):
    seen = []
    with mock(seen=seen) as url:
        result, _ = pair(STORY, url, url.replace("127.0.0.1", "localhost"))
    assert (result.exit_code, seen) == (2, []) and "two hosts" in result.stderr


def test_each_side_has_its_own_model(pair):
    with mock() as url:
        _, document = pair(STORY, url, "--model-b", "nope")
        assert pair(STORY, url, url, "--model-a", "nope", "--model-b", "nope")[0].exit_code == 3
    assert (document["kind"], fields(document, "request")) == ("request", ["model"])


@pytest.mark.parametrize(
    ("body", "arguments", "words"),
    [
        (b"", ("--streamed",), "line 1, column 1: not JSON"),
        (b'{"messages": [],\n}', ("--streamed",), "not JSON"),
        (b"```json\n{}\n```", ("--streamed",), 'at "```json'),
        (b"[]", ("--streamed",), "one JSON object"),
        (b'{"messages": [], "n": 1, "n": 2}', ("--streamed",), "given twice"),
        (b'{"messages": [], "n": NaN}', ("--streamed",), "NaN is not JSON"),
        (b'{"messages": "caf\xe9"}', ("--streamed",), "UTF-8"),
        (b"[" * 200_000, ("--streamed",), "nested more than"),
        ({"request": STORY}, ("--streamed",), "neither `messages` nor `input`"),
        (STORY, ("--without", "max_token"), "Did you mean max_tokens?"),
        (STORY, (), "give a second URL"),
        (STORY, ("",), "a URL is empty"),
        (STORY, ("--streamed", "--without", "n"), "give one of them"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_input(pair, body, arguments, words):
    seen = []
    with mock(seen=seen) as url:
        result, document = pair(body, url, *arguments)
    assert (result.exit_code, document, seen) == (2, None, []) and words in result.stderr


@pytest.mark.parametrize("encode", [lambda text: codecs.BOM_UTF8 + text.encode(), lambda text: text.encode("utf-16")])
def test_a_request_as_windows_saves_it(pair, encode):
    with mock() as url:
        _, document = pair(encode(json.dumps(CALL, indent=2).replace("\n", "\r\n")), url, "--streamed")
    assert json.loads(document["a"]["request"]["body"]) == CALL | {"store": False}


def test_a_servers_words_stay_text(pair):
    with mock() as a, mock("hostile-strings") as b:
        result, _ = pair(STORY, a, b)
    assert result.stdout and "\x1b" not in result.stdout
