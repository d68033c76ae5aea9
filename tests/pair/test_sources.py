"""`pair` from a recording or a curl command, and a message that one side loses."""

import json
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.proxy.rig import TOOLS, ask, mock, proxied
from tests.support.commands import wirecheck
from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.mock.injection import perform, refusal, replaying
from wirecheck.pair.curl_line import read_curl
from wirecheck.probes.messages.media import png_url
from wirecheck.proxy.recording import Recording
from wirecheck.wire.curl import curl_line
from wirecheck.wire.exchange import Request

CALL = {"id": "c1", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}
IMAGE = {"type": "image_url", "image_url": {"url": png_url(b"\xff\0\0")}}
TURNS = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "What is the weather here?"}, IMAGE]},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "Sunny. " * 400},
    {"role": "user", "content": "Thank you."},
]
BODY = ask(messages=TURNS, tools=TOOLS, temperature=0, max_tokens=20)
KEY = "sk-in-the-curl-line-0123456789"


@pytest.fixture
def pair(tmp_path):
    def run(request, *arguments, **options):
        if isinstance(request, dict):
            (tmp_path / "request.json").write_text(json.dumps(request))
            request = tmp_path / "request.json"
        out = tmp_path / "pair.json"
        out.unlink(missing_ok=True)
        result = wirecheck("pair", request, *arguments, "--json", out, **options)
        return result, json.loads(out.read_text()) if out.exists() else None

    return run


def rewriting(change, inner=None):
    """The mock, after a change to each body. None refuses it."""
    inner = inner or mock()

    async def app(scope, receive, send):
        if (body := change(await asgi.read_body(receive))) is None:
            await perform(refusal(400, "No."), scope, receive, send)
        else:
            await inner(scope, replaying(body, receive), send)

    return app


@pytest.mark.parametrize(
    ("fault", "place"),
    [
        ("system-dropped-beside-image", "messages[0].content (system)"),
        ("tool-results-dropped", "messages[3].content (tool)"),
        ("long-tool-result-cut", "messages[3].content (tool)"),
        ("tools-ignored", "tools[0].function.description (tools)"),
        ("image-stripped", "messages[1].content[1] (user)"),
    ],
)
def test_a_lost_message_is_never_only_wording(pair, fault, place):
    with running(mock()) as good, running(mock(fault)) as bad:
        for urls, side in (((good, bad), "b"), ((bad, good), "a")):
            result, found = pair(BODY, *urls)
            assert (result.exit_code, found["kind"], found["differences"][0]["field"]) == (1, "request", place)
            assert found["differences"][0][side].startswith("lost")


def with_result(change):
    def rewrite(body):
        fields = json.loads(body)
        for message in fields["messages"]:
            if message["role"] == "tool":
                message["content"] = change(message["content"])
        return json.dumps(fields).encode()

    return rewriting(rewrite)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cut", "end", "limit"),
    [
        (lambda text: text[:2_700], " at its end", 2_700),
        (lambda text: text[-2_700:], " at its start", 2_700),
        (lambda text: text[:300], " at its end", 300),
        (lambda text: text[-300:], " at its start", 300),
    ],
)
def test_a_cut_is_named_with_its_end_and_about_its_size(pair, cut, end, limit):
    with running(mock()) as good, running(with_result(cut)) as bad:
        result, found = pair(BODY, good, bad)
    first = found["differences"][0]
    assert (result.exit_code, first["field"]) == (1, "messages[3].content (tool)")
    words, _, size = first["b"].rpartition(", from about ")
    assert words.endswith(f"this text of 2,800 characters is cut{end}")
    assert 0.85 * limit <= int(size.replace(",", "")) <= 1.05 * limit


@pytest.mark.slow
def test_a_limit_that_only_the_marks_pass_is_no_loss(pair):
    near = with_result(lambda text: text[:2_800].replace("Sunny. ", "Sunny, and warm. ", 1))
    with running(mock()) as good, running(near) as other:
        result, found = pair(BODY, good, other)
    assert (result.exit_code, found["kind"]) == (0, "wording")


@pytest.mark.parametrize("faults", [(), ("include-usage-ignored",)])
def test_a_stream_without_a_count_is_asked_for_one(pair, faults):
    with running(mock(*faults)) as good, running(mock("tool-results-dropped", *faults)) as bad:
        assert pair(BODY | {"stream": True}, good, bad)[1]["differences"][0]["field"] == "messages[3].content (tool)"


def test_a_loss_shrinks_to_what_causes_it(pair):
    with running(mock()) as good, running(mock("system-dropped-beside-image")) as bad:
        _, found = pair(BODY, good, bad, "--shrink")
    assert [message["role"] for message in found["shrunk"]["messages"]] == ["system", "user"]


def test_counts_that_are_equal_by_chance_hide_no_loss(pair):
    turns = [
        {"role": "system", "content": "The code word is heron."},
        {"role": "user", "content": "What is the code word?"},
    ]

    def with_its_own_system_prompt(body):
        fields = json.loads(body)
        fields["messages"][0]["content"] = "The code word is otter."
        return json.dumps(fields).encode()

    with running(mock()) as good, running(rewriting(with_its_own_system_prompt)) as bad:
        first = pair(ask(messages=turns, temperature=0, max_tokens=20), good, bad)[1]["differences"][0]
    assert first["field"] == "messages[0].content (system)"
    assert first["b"].startswith(f"lost: {first['a']}")


def test_counts_that_differ_for_another_reason_are_wording(pair):
    wordy = rewriting(lambda body: body.replace(b"Sunny.", b"Sunny, and warm."))
    with running(mock()) as good, running(wordy) as other:
        result, found = pair(BODY, good, other)
    assert (result.exit_code, found["kind"], found["requests"]) == (0, "wording", {"a": 8, "b": 8})


def test_far_counts_that_cannot_be_tested_are_not_called_wording(pair):
    picky = rewriting(lambda body: None if b"1a2b" in body else body, mock("tool-results-dropped"))
    with running(mock()) as good, running(picky) as bad:
        result, _ = pair(BODY, good, bad)
    assert (result.exit_code, "Only the wording" in result.output) == (3, False)


def test_a_message_that_makes_no_difference_to_the_count_is_ignored(pair):
    with running(mock("system-dropped-beside-image")) as url:
        assert pair(BODY, url, "--without", "messages[0]")[1]["differences"][0]["field"] == "messages[0]"


def test_an_exchange_of_a_recording(pair, tmp_path):
    with proxied(mock()) as rig:
        for body, path in ((ask(), "/chat/completions"), (BODY, "/chat/completions"), (ask(), "/nowhere")):
            rig.post(body, path)
    recording = Recording(file := tmp_path / "traffic.jsonl")
    for entry in rig.entries:
        recording.add(entry)
    recording.close()
    with running(mock()) as good, running(mock("tool-results-dropped")) as bad:
        for choice in ("2", "replay.1", "last"):
            result, found = pair(file, bad, "--exchange", choice)
            assert (result.exit_code, found["requests"]["a"]) == (1, 0)
            assert found["differences"][0]["field"] == "messages[3].content (tool)"
        assert pair(file, good, bad, "--exchange", "1")[0].exit_code == 0
        for options, words in (
            ((), "2  chat"),
            (("--exchange", "3"), "not a request"),
            (("--exchange", "9"), "3 exch"),
        ):
            result, _ = pair(file, good, *options)
            assert (result.exit_code, words in result.output) == (2, True)


def test_a_curl_command_gives_its_body_and_route_and_never_its_key(pair, tmp_path):
    body = {"model": "mock-1", "input": "It's $5."}
    with running(mock()) as url:
        line = (
            f"curl {url}/embeddings \\\n  -H 'Authorization: Bearer {KEY}' \\\n  -d {shlex.quote(json.dumps(body))}\n"
        )
        (tmp_path / "curl.txt").write_bytes(b"\xef\xbb\xbf# A\r\n" + line.replace("\n", "\r\n").encode())
        for request in (line, tmp_path / "curl.txt", "-"):
            result, found = pair(request, url, url, input=line)
            assert (result.exit_code, json.loads(found["a"]["request"]["body"])) == (0, body)
            assert found["a"]["request"]["url"].endswith("/embeddings")
            assert KEY not in result.output + json.dumps(found)
        for bad in (line[:-3], line.partition("-d")[0], line.replace("\\", "^")):
            result, _ = pair(bad, url, url)
            assert (result.exit_code, KEY in result.output) == (2, False)


@pytest.mark.parametrize(
    "line",
    [
        r"""curl 'URL' --data-raw $'{"a":"it\'s \u00e9$"}' --compressed""",
        r"""curl -sd"{\"a\":\"it's é\$\"}" URL # it's fine""",
        '$ curl URL --json @- <<\'EOF\'\n{"a":"it\'s é$"}\nEOF\n',
    ],
)
def test_the_ways_to_quote_a_body(line):
    assert json.loads(read_curl(line)[1]) == {"a": "it's é$"}


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(min_size=1) | st.text("'\"\\%$#\n |@-d<EOF^`", min_size=1))
def test_it_reads_every_line_that_wirecheck_writes(text):
    assert read_curl(curl_line(Request("POST", "http://127.0.0.1/v1/responses", {}, text.encode())))[1] == text.encode()
