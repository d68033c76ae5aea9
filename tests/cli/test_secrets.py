"""A secret in each place where a user can put one, a server that repeats all that it hears, and every command."""

import json
import re
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.support.commands import wirecheck
from tests.support.endpoints import endpoint, error, verdicts
from tests.support.gateways import free_port
from wirecheck.engine.check import run_check
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.hosting.server import running
from wirecheck.proxy.app import Proxy


def secret(place):
    return f"Zq7{place}/4x+9Qz"


HEADERS = {
    "X-Gateway-Vk": secret("unknown"),
    "X-Config": json.dumps({"targets": [{"api_key": secret("jsonheader")}]}),
    "Cookie": f"theme=dark; sid={secret('cookie')}",
    "Referer": "https://app.example/chat?access_token=Zq7referer9Qz#id_token=Zq7fragment9Qz",
}
BODY = {
    "api_key": secret("body"),
    "routing": {
        "fallbacks": [{"auth": {"clientSecret": secret("nested")}, "url": "https://u:Zq7inurl9Qz@b.example/"}],
        "extra_headers": {"X-Other": secret("bodyheader")},
        "config": json.dumps({"password": secret("jsontext")}),
    },
}
MCP = {"type": "mcp", "server_label": "a", "server_url": "https://m.example/?key=Zq7mcpurl9Qz"}
ASK = {"model": "mock-1", "messages": [{"role": "user", "content": "Hi"}], **BODY}
WITH_A_TOOL = {"model": "mock-1", "input": "Hi", "tools": [MCP | {"authorization": secret("tool")}]}
GIVEN = [word for pair in HEADERS.items() for word in ("--header", ": ".join(pair))]
REPORTS = ("--markdown", "out/r.md", "--junit", "out/r.xml", "--html", "out/r.html")
PROBES = ("--only", "endpoint.chat", "--only", "params.stop", "--mode", "chat")
KEYS = {"WIRECHECK_API_KEY": secret("key"), "OTHER_KEY": secret("other")}
PROGRAM = """
import json, os, sys, urllib.request
for path, body in json.loads(sys.argv[1]):
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, json.dumps(body).encode(), %r)
    try:
        urllib.request.urlopen(request).read()
    except OSError:
        pass
""" % (HEADERS | {"Authorization": f"Bearer {secret('client')}", "Content-Type": "application/json"})


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()


@contextmanager
def telltale():
    """It refuses `stop` and all but chat, and then quotes each secret, and each URL that it knows."""

    def front(seen):
        fields, heard = seen.fields, f"{seen.query} {seen.headers} {seen.body.decode()}"
        if "stop" in fields or not seen.path.endswith(("/completions", "/models")):
            quoted = " ".join(re.findall(r"Zq7[\w/+%]+", heard))
            location = {"location": "https://login.example/?state=Zq7location9Qz", "x-debug": quoted}
            return error(400, f"{quoted} {seen.headers.get('authorization')}", location)
        seen.body = json.dumps({name: value for name, value in fields.items() if name not in BODY}).encode()
        return None

    with endpoint(front=front, key=None) as served:
        served.url = served.url.replace("//", "//me:Zq7userinfo9Qz@") + "?key=Zq7query9Qz&vk=Zq7param9Qz"
        yield served
    assert "Zq7" in str(served.seen)


def shows_nothing(*arguments, statuses=(0, 1), **variables):
    done = wirecheck(*arguments, **KEYS, **variables)
    assert done.exit_code in statuses, done.output
    outputs = {"terminal": done.output} | {path.name: path.read_text() for path in Path("out").iterdir()}
    assert {name: set(found) for name, text in outputs.items() if (found := re.findall(r"Zq7\w*", text))} == {}
    return done


def is_private(path):
    return Path(path).stat().st_mode & 0o077 == 0


def test_check_and_all_that_reads_its_run():
    Path("app.yaml").write_text(json.dumps({"rows": [{"custom": "own", "request": ASK | {"stop": "x"}}]}))
    with telltale() as served:
        check = ("check", served.url, *GIVEN, "--json", "out/run.json", *REPORTS)
        shows_nothing(*check, "--contract", "app.yaml")
        shows_nothing("contract", "init", "--waive", "out/run.json")
        shows_nothing(*check, *PROBES, "--extra-body", json.dumps(BODY))
        shows_nothing(*check, *PROBES, "--plan")
    assert "REDACTED" in shows_nothing("explain", "params.stop", "out/run.json").output
    shows_nothing("report", "out/run.json", *REPORTS, "--for-vendor", "out/vendor.md")
    shows_nothing("diff", "out/run.json", "out/run.json", "--json", "out/diff.json")


def test_soak_and_a_file_of_targets():
    with telltale() as served:
        target = {"url": served.url, "api_key_env": "OTHER_KEY", "headers": HEADERS, "extra_body": BODY}
        Path("t.yaml").write_text(json.dumps({"a": target, "b": target | {"model": secret("other")}}))
        shows_nothing("check", "--targets", "t.yaml", *PROBES, "--json", "out/all.json", *REPORTS, statuses=(1, 3))
        soak = ("soak", served.url, *GIVEN, "--requests", 4, "--mode", "chat")
        shows_nothing(*soak, "--extra-body", json.dumps(BODY), "--json", "out/soak.json", *REPORTS)
        assert "REDACTED" in shows_nothing(*soak, "--mode", "responses", statuses=(3,)).output


def test_pair():
    headers = " ".join(f"-H '{name}: {value}'" for name, value in HEADERS.items())
    curl = f"curl https://a.example/v1/chat/completions {headers} -d '{json.dumps(ASK | {'stop': 'x'})}'"
    with telltale() as served:
        shown = shows_nothing("pair", curl, served.url, "--without", "stop", "--shrink", "--json", "out/pair.json")
    assert "curl" in shown.output
    assert is_private("out/pair.json")


@pytest.mark.parametrize("options", [(), ("--repair", "--api-key-env", "OTHER_KEY")])
def test_proxy_and_all_that_reads_its_recording(options):
    sent = [("/chat/completions", ASK), ("/chat/completions", ASK | {"stop": "x"}), ("/responses", WITH_A_TOOL)]
    sent += [("/login", {"password": secret("login")})]
    Path("out/t.jsonl").touch(0o644)
    with telltale() as served:
        program = (sys.executable, "-c", PROGRAM, json.dumps(sent))
        shows_nothing("proxy", served.url, "--record", "out/t.jsonl", *options, "--", *program)
    assert len(Path("out/t.jsonl").read_text().splitlines()) == len(sent)
    assert is_private("out/t.jsonl")


def test_lint_and_all_that_reads_a_har_file():
    def entry(url, sent, reply, status=200):
        headers = [{"name": name, "value": value} for name, value in HEADERS.items()]
        location = [{"name": "Location", "value": "/next?code=Zq7code9Qz"}]
        return {
            "request": {"method": "POST", "url": url, "headers": headers, "postData": {"text": sent}},
            "response": {"status": status, "headers": location, "content": {"text": json.dumps(reply)}},
        }

    choice = {"index": 0, "message": {"role": "assistant", "content": secret("body")}, "finish_reason": "stop"}
    replayable = {"model": "mock-1", "messages": ASK["messages"], "metadata": BODY}
    entries = [
        entry("https://a.example/login", "name=Zq7name&pw=Zq7pw", {"welcome": "Zq7session9Qz"}),
        entry("https://a.example/key/Zq7path9Qz/v1/chat/completions", json.dumps(ASK), {"choices": [choice]}),
        entry("https://a.example/v1/responses", json.dumps(WITH_A_TOOL), WITH_A_TOOL | {"output": []}),
        entry("https://a.example/v1/chat/completions", json.dumps(replayable), {"choices": []}),
    ]
    Path("a.har").write_text(json.dumps({"log": {"entries": entries}}))
    shows_nothing("lint", "a.har", "--json", "out/lint.json")
    shows_nothing("contract", "init", "--from", "a.har")
    with telltale() as served:
        replay = ("--replay", "a.har", "--only", "replay", "--json", "out/run.json", *REPORTS)
        shows_nothing("check", served.url, *replay, statuses=(0, 1, 3))
    assert "Zq7body" not in str(served.seen)
    assert is_private("out/lint.json") and is_private("out/run.json")


def test_gateway(monkeypatch):
    monkeypatch.setattr("wirecheck.gateway.session._TIME_TO_CANCEL", 0.2)
    port = free_port()
    behind = Target(f"http://127.0.0.1:{port}/v1", api_key=secret("behind"), headers={"X-Own": secret("gateway")})
    with telltale() as served, closing(Proxy(behind)) as proxy, running(proxy) as url:
        command = ("gateway", url, "--listen", port, "--upstream", served.url, *GIVEN, "--stall", 0.2)
        only = ("--only", "endpoint.chat", "--only", "params.stop@chat")
        shows_nothing(*command, *only, "--all", "--json", "out/gateway.json", "--html", "out/gateway.html")


def test_drill():
    program = (sys.executable, "-c", "import os, sys; sys.exit(str([sys.argv, os.environ['OTHER_KEY']]))")
    arguments = ("--api-key", secret("argument"), f"--token={secret('joined')}")
    shown = shows_nothing("drill", "--keep-env", "OTHER_KEY", "--", *program, *arguments, statuses=(3,))
    assert "REDACTED" in shown.output


def test_mistakes():
    for given in (("--header", "Authorization:", "Bearer", secret("loose")), ("--extra-body", json.dumps(BODY)[:-1])):
        shows_nothing("check", "http://127.0.0.1:9/v1", "--plan", *given, statuses=(2,))


def test_masking_changes_no_verdict():
    """The words are the protocol's, a probe's own, and the model's name."""
    options = Options(only=("endpoint.chat", "endpoint.model*", "tools.round_trip", "params.stop.string"))
    words = ("assistant", "function_call", "get_weather", "chat.completion", "application/json", "mock-1", "model")
    headers = {f"X-{at}-{name}": word for at, word in enumerate(words) for name in ("Session-Type", "Key", "Other")}
    with endpoint(key=None) as served:
        plain, masked = (run_check(Target(served.url, "mock-1", headers=each), options) for each in ({}, headers))
    assert verdicts(masked) == verdicts(plain)
    assert [each.id for each in masked.findings] == [each.id for each in plain.findings]
