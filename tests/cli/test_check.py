import json
import os
import signal
import socket
import subprocess

import pytest

from tests.support.commands import COMMAND, wirecheck
from tests.support.endpoints import KEY, endpoint, error

CHAT_ONLY = ("--only", "endpoint.chat")
PAGE = (200, {"content-type": "text/html"}, b"<!doctype html><html><body>Sign in</body></html>")


def check(*arguments, key=KEY, **variables):
    result = wirecheck("check", *arguments, **{"WIRECHECK_API_KEY": key} | variables)
    assert KEY not in result.output
    return result


def refused(status, *arguments, **variables):
    result = check(*arguments, **variables)
    assert result.exit_code == status, result.output
    assert result.stdout == ""
    return result.stderr


@pytest.fixture
def served():
    with endpoint() as serving:
        yield serving


@pytest.mark.slow
def test_a_correct_server_holds_and_the_run_is_saved(served, tmp_path):
    result = check(served.url, "--json", tmp_path / "run.json")
    run = json.loads((tmp_path / "run.json").read_text())
    assert result.exit_code == 0
    assert "\x1b" not in result.output
    assert run["target"] == {"base_url": served.url, "model": "mock-1", "embedding_url": "", "embedding_model": ""}
    assert run["cost"]["requests"] == len(run["exchanges"]) == len(served.seen)
    assert all(result["exchanges"] for result in run["results"] if result["verdict"] != "skipped")


def test_a_stream_that_ends_early_fails_the_basic_contract():
    with endpoint("stream-ends-early") as served:
        assert check(served.url, "--quick").exit_code == 1


@pytest.mark.parametrize("model", [(), ("--model", "mock-1")])
@pytest.mark.parametrize(("change", "cause"), [("", "/v1 is missing"), ("/v1/v1", "/v1 is doubled")])
def test_a_misplaced_v1_names_the_url_that_works(served, model, change, cause):
    given = served.url.removesuffix("/v1") + change
    message = refused(3, given, *model)
    assert f"{given}/{'chat/completions' if model else 'models'}" in message
    assert f"{cause}. Use {served.url}" in message


def test_a_missing_v1_is_found_on_a_server_that_answers_any_path():
    with endpoint("unknown-route-200") as served:
        assert "/v1 is missing" in refused(3, served.url.removesuffix("/v1"), "--model", "mock-1")


def test_a_pasted_route_and_a_missing_scheme_send_nothing(served):
    assert f"Give the base URL: {served.url}" in refused(2, f"{served.url}/chat/completions")
    assert f"Did you mean {served.url}" in refused(2, served.url.removeprefix("http://"))
    assert served.seen == []


@pytest.mark.parametrize("url", ["ftp://127.0.0.1/v1", "http://", "http://127.0.0.1:port/v1", "http://[::1/v1"])
def test_a_url_that_cannot_be_called_is_wrong_usage(url):
    assert url in refused(2, url)


def test_a_refused_connection():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
        assert f"{url}/chat/completions: the connection was refused" in refused(3, url, "--model", "m")


@pytest.mark.parametrize("model", [(), ("--model", "m")])
def test_an_html_page(model):
    with endpoint(front=lambda seen: PAGE) as served:
        assert "HTML page" in refused(3, served.url, *model)


def test_a_redirect_is_not_followed(served):
    with endpoint(front=lambda seen: (307, {"location": f"{served.url}/chat/completions"}, b"")) as first:
        assert f"redirects (HTTP 307) to {served.url}" in refused(3, first.url, "--model", "mock-1")
    assert served.seen == []


def test_key_trouble_names_the_header_or_the_variable(served):
    assert "WIRECHECK_API_KEY" in refused(3, served.url, key=None)
    assert "in the Authorization header" in refused(3, served.url, key="sk-another-key")
    assert "line break" in refused(2, served.url, key=KEY + "\n")
    assert "NOT_SET" in refused(2, served.url, "--api-key-env", "NOT_SET")
    assert "variable" in refused(2, served.url, "--api-key-env", KEY)


def test_an_azure_style_server_with_a_query_and_a_trailing_slash():
    def azure(seen):
        return None if seen.headers.get("api-key") == KEY and seen.query == "api-version=1" else error(401)

    with endpoint(front=azure, key=None) as served:
        url = f"{served.url}/?api-version=1"
        assert "--auth-header api-key" in refused(3, url)
        served.seen.clear()
        assert check(url, "--auth-header", "api-key", "--only", "endpoint").exit_code == 0
    assert not any("authorization" in seen.headers for seen in served.seen)


def test_openais_key_goes_only_where_openais_variable_points(served):
    refused(3, served.url, key=None, OPENAI_API_KEY=KEY)
    assert not any("authorization" in seen.headers for seen in served.seen)
    assert check(*CHAT_ONLY, key=None, OPENAI_API_KEY=KEY, OPENAI_BASE_URL=served.url).exit_code == 0


def test_a_model_that_does_not_exist(served):
    message = refused(3, served.url, "--model", "mock-2")
    assert "'mock-2' is not known" in message
    assert "lists: mock-1" in message


def test_several_models_are_offered_as_a_choice():
    with endpoint(front=lambda seen: (200, {}, {"data": [{"id": "small"}, {"id": "large"}]})) as served:
        assert "--model: small, large" in refused(2, served.url)


@pytest.mark.parametrize(
    "arguments",
    [
        ("--json", "no/such/folder/run.json"),
        ("--html", "."),
        ("--only", "params.sead"),
        ("--only", "params.seed", "--skip", "params"),
        ("--quick", "--deep"),
        ("--header", "no colon"),
        ("--header", "X-A: one\r\nX-B: two"),
        ("--extra-body", "[1]"),
        ("--timeout", "nan"),
        ("--plan",),
    ],
)
def test_nothing_is_sent_for_a_plan_or_a_mistake(served, arguments):
    assert check(served.url, *arguments).exit_code == (0 if arguments == ("--plan",) else 2)
    assert served.seen == []


def test_headers_and_extra_fields_are_sent():
    with endpoint("unknown-field-accepted") as served:
        check(served.url, "--model", "mock-1", *CHAT_ONLY, "--header", "X-Team: a", "--extra-body", '{"top_k": 4}')
    assert [(seen.headers["x-team"], seen.fields["top_k"]) for seen in served.seen] == [("a", 4)]


@pytest.mark.slow
@pytest.mark.parametrize("way", ["variable", "header", "userinfo", "query"])
def test_a_key_given_in_any_way_reaches_no_output_though_it_is_echoed(way, tmp_path):
    def echo(seen):
        return "user" in seen.fields and error(400, f"{seen.headers} {seen.query} {KEY}", {"x-echo": KEY})

    files = [tmp_path / name for name in ("json", "html", "markdown", "junit")]
    with endpoint(front=echo, key=None) as served:
        given = {
            "variable": [served.url],
            "header": [served.url, "--header", f"X-Api-Key: {KEY}"],
            "userinfo": [served.url.replace("//", f"//me:{KEY}@")],
            "query": [f"{served.url}?key={KEY}"],
        }[way]
        outputs = [word for file in files for word in (f"--{file.name}", file)]
        check(*given, "--only", "params.user", *outputs, key=KEY if way == "variable" else None)
    assert "REDACTED" in files[0].read_text()
    assert not any(KEY in file.read_text() for file in files)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["endless-stream", "endless-line", "keepalive-drip", "gzip-bomb", "deep-nesting"])
def test_a_runaway_reply_ends_in_a_finding_and_a_report(fault, tmp_path):
    with endpoint(fault) as served:
        result = check(served.url, "--model", "mock-1", "--quick", "--timeout", 1, "--json", tmp_path / "run.json")
    run = json.loads((tmp_path / "run.json").read_text())
    assert result.exit_code in (1, 3)
    assert any(finding["severity"] != "note" for finding in run["findings"])
    assert (tmp_path / "run.json").stat().st_size < 10_000_000


def test_a_failed_run_leaves_its_baseline(served, tmp_path):
    baseline = tmp_path / "baseline.json"
    check(served.url, "--quick", "--json", baseline)
    before = baseline.read_bytes()
    with endpoint("stream-ends-early") as worse:
        assert check(worse.url, "--quick", "--baseline", baseline, "--json", baseline).exit_code == 1
    assert baseline.read_bytes() == before


@pytest.mark.slow
def test_ctrl_c_keeps_the_results(tmp_path):
    with endpoint(latency=0.03) as served:
        process = subprocess.Popen(
            [*COMMAND, "check", served.url, "--json", tmp_path / "run.json"],
            env=os.environ | {"WIRECHECK_API_KEY": KEY},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )
        assert served.busy.wait(60)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    run = json.loads((tmp_path / "run.json").read_text())
    assert (process.returncode, run["stopped"]) == (3, "interrupted")
    assert b"Traceback" not in errors
    assert {"honoured", "skipped"} <= {result["verdict"] for result in run["results"]}
