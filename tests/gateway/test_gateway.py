"""`wirecheck gateway` on gateways of the test's own, each with known habits."""

import json
import subprocess
from contextlib import closing
from dataclasses import replace
from functools import partial
from xml.etree import ElementTree

import pytest

from tests.gateway.conftest import BACK_KEY, FRONT_KEY
from tests.gateway.translator import translator
from tests.proxy.rig import JSON, Scripted, mock
from tests.support.commands import wirecheck
from tests.support.gateways import free_port
from wirecheck.engine.target import Target
from wirecheck.gateway.pairs import MARK
from wirecheck.gateway.saved import load_result
from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.mock import injection
from wirecheck.proxy.app import Proxy
from wirecheck.wire.exchange import Ending, Exchange, FailureKind, Response
from wirecheck.wire.reading import Api

slow = pytest.mark.slow
FINISH = b'data: {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}\n\ndata: [DONE]\n\n'
CHAT, CHAT_STREAM = ("--mode", "chat"), ("--mode", "chat-stream")


def dropping(*names):
    return partial(translator, on_request=lambda body: {name: body[name] for name in body if name not in names})


def meddling(proxy):
    """Strips retry-after, turns 503 into 500, and finishes every stream."""

    async def app(scope, receive, send):
        reply = await injection.obtain(proxy, scope, await asgi.read_body(receive))
        script = injection.as_it_is(reply)
        script.headers.pop("retry-after", None)
        if reply.streamed and not (reply.chat and reply.chat.finish_reason):
            script = replace(script, frames=[frame for frame in script.frames if b'"error"' not in frame] + [FINISH])
        status = {503: 500, 0: 502}.get(script.status, script.status)
        await injection.perform(replace(script, status=status), scope, receive, send)

    return app


def sharing_a_queue(proxy):
    """Each stream gets the calls of whichever request came last."""
    marks = []

    async def app(scope, receive, send):
        body = await asgi.read_body(receive)
        marks.append(own := MARK.search(body.decode())[0].encode())

        async def mixed_up(message):
            await send(message | {"body": message["body"].replace(own, marks[-1])} if "body" in message else message)

        await proxy(scope, injection.replaying(body, receive), mixed_up)

    return app


@slow
def test_a_gateway_that_passes_all_on_has_no_fault(examine):
    done = examine(lambda proxy: proxy, "params.seed", "tools.call", "reply.parallel_calls", failures=True)
    assert (done.exit_code, done.faults, set(done.troubles.values())) == (0, {}, {"passed on"})
    assert "Found no error." in done.words and "Not tested: embeddings" in done.words
    assert "cancelled its request" in str(done.found["troubles"])
    for request in done.found["requests"]:
        assert [each["request"]["body"] for each in request["arrived"]] == [request["sent"]["request"]["body"]]


@slow
def test_a_gateway_that_hides_failures_is_shown_up(examine):
    done = examine(meddling, "plain", options=CHAT_STREAM, failures=True)
    assert done.exit_code == 1
    assert done.faults["failure.stream.hidden"] >= {"early end", "stream error"}
    assert done.faults["failure.status.changed"] == {"5xx", "429"}


@slow
def test_every_format_has_the_entry_with_both_requests_and_a_curl_line(examine, tmp_path):
    files = {name: tmp_path / name for name in ("html", "markdown", "junit")}
    options = (*CHAT, "--all", *(word for name, path in files.items() for word in (f"--{name}", path)))
    done = examine(dropping("seed", "top_p"), "params.seed", "params.top_p", options=options)
    assert (done.exit_code, done.faults) == (1, {"request.setting.lost": {"seed", "top_p"}})
    for text in (done.output, *(path.read_text() for path in files.values())):
        assert all(words in text for words in ("request.setting.lost", "curl -sSiN", "--only params.seed@chat"))
        assert text.count("POST ") == 2 and FRONT_KEY not in text
    assert [each.get("name") for each in ElementTree.parse(files["junit"]).iterfind(".//testcase[failure]")] == [
        "request.setting.lost"
    ]
    line = next(line.strip() for line in done.output.splitlines() if "curl" in line)
    with running(mock()) as url:
        line = line.replace(done.found["target"]["base_url"], url)
        assert b"200 OK" in subprocess.run(line, shell=True, capture_output=True, timeout=20, check=True).stdout


@slow
def test_the_terminal_gives_up_examples_before_entries_to_keep_its_height(examine, monkeypatch):
    monkeypatch.setattr("wirecheck.report.terminal.gateway.MOST_LINES", 12)
    monkeypatch.setenv("COLUMNS", "120")
    done = examine(dropping("seed", "tools"), "params.seed", "tools.call", options=CHAT)
    assert len(done.stdout.splitlines()) <= 14
    assert done.words.count("client sent") == 1 < len(done.faults)
    assert all(name in done.words for name in done.faults)


@slow
def test_a_baseline_fails_only_what_is_new_and_is_not_renewed_by_that(examine, tmp_path):
    cases, baseline = ("params.seed", "params.top_p"), tmp_path / "out.json"
    examine(dropping("seed"), *cases, options=CHAT)
    against = (*CHAT, "--baseline", baseline)
    same = examine(dropping("seed"), *cases, options=against)
    assert same.exit_code == 0 and "No regression" in same.words
    worse = examine(dropping("seed", "top_p"), *cases, options=against)
    assert worse.exit_code == 1 and "1 regression" in worse.words and "top_p, as in params.top_p@chat" in worse.words
    assert "is kept as it was" in worse.words and worse.faults == {"request.setting.lost": {"seed"}}
    wider = examine(dropping("seed", "user"), *cases, "params.user", options=against, file="wider.json")
    assert wider.exit_code == 0 and "Newly found" in wider.words
    better = examine(dropping(), *cases, options=against)
    assert (better.exit_code, better.faults) == (0, {}) and "Improvements" in better.words


@pytest.mark.parametrize("text", ["", "{}", '{"format": 1, "troubles": []}', '{"format": 2, "troubles": [3]}'])
def test_a_file_that_is_no_baseline_is_refused_before_anything_is_sent(tmp_path, text):
    (file := tmp_path / "old.json").write_text(text)
    done = wirecheck("gateway", "http://127.0.0.1:1/v1", "--listen", 0, "--baseline", file)
    assert (done.exit_code, done.stdout) == (2, "")


@slow
def test_a_call_in_another_requests_stream_is_one_entry(examine):
    done = examine(sharing_a_queue, "reply.overlap", options=CHAT_STREAM)
    assert (done.exit_code, [*done.faults]) == (1, ["reply.whole.crossed"])


@slow
def test_a_request_that_loses_its_mark_is_paired_alone(examine):
    def without_mark(body):
        return json.loads(MARK.sub("", json.dumps(body | {"seed": None})))

    done = examine(partial(translator, on_request=without_mark), "params.seed", "params.top_p", options=CHAT)
    assert done.faults == {"request.setting.lost": {"seed"}, "request.text.changed": {"user text"}}


@slow
def test_a_shared_request_that_is_refused_is_taken_apart(examine):
    def failing_on_one_of(proxy):
        async def app(scope, receive, send):
            if b"oneOf" in (body := await asgi.read_body(receive)):
                await injection.perform(injection.refusal(400, "No."), scope, receive, send)
            else:
                await proxy(scope, injection.replaying(body.replace(b'"const"', b'"x"'), receive), send)

        return app

    done = examine(failing_on_one_of, "tools.forms.tool_one_of", "tools.forms.tool_const", options=CHAT)
    assert done.faults == {"request.whole.refused": {"400"}, "request.tool_schema.changed": {"const"}}
    assert "do not reach the upstream: tools.forms.tool_one_of" in done.words


@slow
def test_a_fault_of_a_real_upstream_is_not_the_gateways(examine):
    done = examine(lambda proxy: proxy, "params.n", behind=mock("n-ignored", "role-never-sent", api_key=BACK_KEY))
    assert (done.exit_code, done.faults) == (0, {})
    assert "Caused by the upstream: stream.role_missing" in done.words


@slow
@pytest.mark.parametrize("key", [FRONT_KEY, BACK_KEY])
def test_a_model_whose_name_holds_a_key_is_never_asked_for_masked(examine, key):
    models = []

    def noting(body):
        models.append(body["model"])
        return body

    examine(partial(translator, on_request=noting), "params.n", options=CHAT, model=f"{key}/qwen")
    assert set(models) == {f"{key}/qwen"}


@slow
def test_a_mode_that_the_gateway_lacks_is_named_and_no_pass_where_it_was_asked_for(examine):
    def without_responses(proxy):
        async def app(scope, receive, send):
            if "responses" in scope["path"]:
                await injection.perform(injection.refusal(404, "No such route."), scope, receive, send)
            else:
                await translator(proxy, Api.CHAT)(scope, receive, send)

        return app

    done = examine(without_responses, "plain")
    assert done.exit_code == 0 and "Not tested: responses*, since the gateway lacks it" in done.words
    assert examine(without_responses, "plain", options=(*CHAT, "--mode", "responses")).exit_code == 3


@slow
def test_a_gateway_that_stops_listening_has_an_entry_for_the_request_before(examine, tmp_path):
    examine(lambda proxy: proxy, "params.seed", "params.top_p", "reply.call", options=CHAT)
    result = load_result((tmp_path / "out.json").read_bytes())
    gone = Exchange(result.pairs[2].sent.request, Response(), Ending.NO_REPLY, failure_kind=FailureKind.REFUSED)
    result.pairs[2:] = [replace(result.pairs[2], sent=gone, arrived=())]
    assert [(entry.id, entry.lead.name) for entry in result.entries] == [("failure.gateway.crashed", "reply.call")]


@slow
def test_a_gateway_that_calls_elsewhere_is_told_where_to_point():
    with running(mock()) as url:
        done = wirecheck("gateway", url, "--listen", 0)
    assert done.exit_code == 3
    assert f"No request arrived at {done.stdout.splitlines()[0]}" in done.output


@slow
def test_the_upstreams_key_stays_out_of_the_message_when_it_is_refused_and_echoed():
    port, refuses = free_port(), Scripted([b'{"error": {"message": "Bad key %s"}}' % BACK_KEY.encode()], 401, JSON)
    with closing(Proxy(Target(f"http://127.0.0.1:{port}/v1", use_proxy=False))) as proxy:

        async def gateway(scope, receive, send):
            await proxy(scope | {"headers": [(b"authorization", f"Bearer {BACK_KEY}".encode())]}, receive, send)

        with running(gateway) as url, running(refuses) as upstream:
            done = wirecheck("gateway", url, "--listen", port, "--model", "m", "--upstream", upstream)
    assert (done.exit_code, "Bad key" in done.output, BACK_KEY in done.output) == (3, True, False)


def test_an_upstream_that_is_wirecheck_itself_is_refused():
    done = wirecheck("gateway", "http://127.0.0.1:1/v1", "--listen", 2, "--upstream", "http://localhost:2/v1")
    assert (done.exit_code, "--upstream has the port of --listen" in done.output) == (2, True)


@slow
def test_a_selection_that_leaves_no_case_is_no_pass():
    done = wirecheck("gateway", "http://127.0.0.1:1/v1", "--listen", 0, "--only", "stream.done")
    assert (done.exit_code, "leave no case" in done.output) == (2, True)
