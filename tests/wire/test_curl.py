import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.wire.curl import curl_line
from wirecheck.wire.exchange import Request
from wirecheck.wire.text import one_line

SHELL_SYNTAX = "'\"; $(echo no) `echo no` $HOME !! \\ %s %% {a,b} * #"


@pytest.fixture(scope="module")
def send():
    """Runs the curl line of a request to this path, and gives the request as it arrived."""
    arrived = []

    async def app(scope, receive, reply):
        target = scope["raw_path"] + b"?" + scope["query_string"]
        arrived.append(Request(scope["method"], target.decode(), asgi.headers_of(scope), await asgi.read_body(receive)))
        await asgi.send_reply(reply, 200, {}, b"")

    with running(app) as url:

        def run(method="POST", path="/chat", headers=None, body=b"", shell="sh", **variables):
            line = curl_line(Request(method, url + path, headers or {}, body))
            assert one_line(line) == line
            environment = {"PATH": os.environ["PATH"], **variables}
            subprocess.run([shell], input=line.encode(), env=environment, check=True, capture_output=True)
            return arrived.pop()

        yield run


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize(
    "body",
    [
        SHELL_SYNTAX.encode(),
        f"-{SHELL_SYNTAX}\n\t\r\n\n".encode(),
        b"@body.json",
        "日本語 😀 \u202e \x9b".encode(),
        b"\x00\x1b[2J1\xff\xed\xa0\xbd7",
        b"REDACTED",
        b"x" * 200_000,
    ],
    ids=["syntax", "lines", "at sign", "unicode", "bad bytes", "mask", "long"],
)
def test_the_body_arrives_byte_for_byte(send, shell, body):
    assert send(body=body, shell=shell).body == body


@settings(max_examples=30)
@given(body=st.binary(min_size=1) | st.text(min_size=1).map(str.encode))
def test_any_body_arrives(send, body):
    assert send(body=body).body == body


def test_method_url_and_headers_arrive(send):
    headers = {"x-note": SHELL_SYNTAX, "x-empty": "", "accept-encoding": "gzip", "content-length": "999"}
    arrived = send("PUT", "/a[1-2]?b={c,d}&e=$HOME", headers, b"{}")
    assert (arrived.method, arrived.url) == ("PUT", "/v1/a[1-2]?b={c,d}&e=$HOME")
    assert (arrived.headers["x-note"], arrived.headers["x-empty"]) == (SHELL_SYNTAX, "")
    assert "gzip" in arrived.headers["accept-encoding"]
    assert "content-type" not in arrived.headers
    assert send("GET").method == "GET"
    assert send("POST").method == "POST"


def test_the_shell_puts_each_secret_where_it_was_masked(send):
    headers = {"x-session": "REDACTED", "authorization": "Bearer REDACTED"}
    arrived = send("GET", "/m?key=REDACTED", headers, WIRECHECK_API_KEY="sk-1", WIRECHECK_HEADER_X_SESSION="s 2")
    assert arrived.url == "/v1/m?key=sk-1"
    assert (arrived.headers["authorization"], arrived.headers["x-session"]) == ("Bearer sk-1", "s 2")


def test_a_recorded_url_or_header_never_becomes_an_option_or_a_file():
    line = curl_line(Request("GET", "-o out", {"@headers.txt": "x"}))
    assert line == "curl -sSiN --proto =http,https --url '-o out'"
