"""`wirecheck proxy` as a process, and its recordings as the other commands read them."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.proxy.rig import CHAT, DONE, OPENING, TOOLS, Rig, Scripted, ask, event, http, mock
from tests.support.commands import COMMAND, wirecheck
from wirecheck.hosting.server import running
from wirecheck.traffic import read_traffic
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.reading import Reading

SAMPLE = Path(__file__).with_name("recording-format-1.jsonl")
KEY = "sk-client-key-0123456789"


@contextmanager
def proxy(app, *options, env=None):
    with running(app) as upstream:
        command = [*COMMAND, "proxy", upstream, "--port", "0", *map(str, options)]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | (env or {}))
        with process:
            try:
                process.rig = Rig(process.stdout.readline().strip())
                yield process
            finally:
                process.kill()


def test_findings_show_as_they_happen_and_a_kill_loses_no_finished_exchange(tmp_path):
    file = tmp_path / "traffic.jsonl"
    with proxy(mock("done-missing"), "--record", file) as process:
        process.rig.post(ask(stream=True))
        assert "#1 POST /v1/chat/completions  200" in process.stdout.readline()
        assert "stream.done_missing" in process.stdout.readline()
        for _ in range(20):
            process.rig.post(ask(seed=1, tools=TOOLS))
    assert [type(each) for each in read_traffic([file])] == [Exchange] * 21
    assert file.stat().st_mode & 0o077 == 0
    assert "stream.done_missing" in wirecheck("lint", file).output
    assert "params.seed" in wirecheck("contract", "init", "--from", file).stdout


def test_no_key_is_added_unasked_and_none_is_recorded_or_shown(tmp_path):
    file, in_environment = tmp_path / "traffic.jsonl", dict.fromkeys(("WIRECHECK_API_KEY", "OPENAI_API_KEY"), KEY)
    with proxy(mock(api_key=KEY), "--record", file, "--repair", env=in_environment) as process:
        assert process.rig.post(ask()).status_code == 401
        echo = ask(f"Repeat exactly: {KEY}", temperature=0)
        assert KEY in process.rig.post(echo, f"{CHAT}?key={KEY}", headers={"authorization": f"Bearer {KEY}"}).text
        process.send_signal(signal.SIGINT)
        shown = process.stdout.read()
        assert process.wait() == 0
    assert "2 exchanges" in shown
    assert KEY not in shown + file.read_text()


def test_a_key_is_added_when_asked():
    with proxy(mock(api_key=KEY), "--api-key-env", "MY_KEY", env={"MY_KEY": KEY}) as process:
        assert http.get(process.rig.url + "/models").status_code == 200


@pytest.mark.slow
def test_check_through_the_repairs_of_a_run(tmp_path):
    faults = ("max-completion-tokens-ignored", "n-ignored", "developer-dropped", "stop-ignored", "tool-index-missing")

    def verdicts(url, file):
        wirecheck("check", url, "--json", file, "--skip", "stream.buffering")
        return {result["id"]: result["verdict"] for result in json.loads(file.read_text())["results"]}

    with running(mock(*faults)) as url:
        before = verdicts(url, tmp_path / "before.json")
    with running(mock()) as url:
        clean = verdicts(url, tmp_path / "clean.json")
    with proxy(mock(*faults), "--repair", "--from", tmp_path / "before.json") as process:
        after = verdicts(process.rig.url, tmp_path / "after.json")
    assert {before[name] for name in ("params.max_completion_tokens", "params.n", "messages.developer")} == {"ignored"}
    # Several requests are billed for the prompt several times, and the summed usage says so.
    assert before["usage.choices"] == "skipped"
    assert after == clean | {"usage.choices": "altered"}


def test_the_stored_sample_is_still_read():
    (client,), upstream = read_traffic([SAMPLE]), list(read_traffic([SAMPLE], upstream=True))
    assert Reading(client).request["max_completion_tokens"] == 2
    assert [Reading(each).request["max_tokens"] for each in upstream] == [2, 2]
    assert [choice.finish_reason for choice in Reading(client).chat.choices] == ["length", "length"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--refuse"], "--refuse needs --repair"),
        (["--repair", "--no-repair", "tool-ids"], "the nearest is tool-id"),
        (["--repair", "--from", SAMPLE], "run file"),
        (["--record", __file__], "is not a recording"),
        (["--record", SAMPLE / "below-a-file"], "cannot write"),
        (["--api-key-env", "NOT_SET_ANYWHERE"], "empty or not set"),
    ],
)
def test_bad_input_gets_a_clear_error(options, said):
    done = wirecheck("proxy", "http://127.0.0.1:1/v1", "--port", 0, *options)
    assert (done.exit_code, said in done.output) == (2, True), done.output


def test_the_repairs_are_listed():
    assert "legacy-functions" in wirecheck("proxy", "--list-repairs").output


@pytest.fixture
def url():
    with running(mock()) as base_url:
        yield base_url


APP = """
import os, sys, urllib.request
body = b'{"model":"mock-1","stream":true,"messages":[{"role":"user","content":"Hi."}]}'
for url in (os.environ["OPENAI_BASE_URL"], sys.argv[1].removeprefix("--url=")):
    urllib.request.urlopen(url + "/chat/completions", body).read()
print(input())
sys.exit(7)
"""


def test_a_command_runs_through_it_and_the_findings_follow(tmp_path):
    file = tmp_path / "traffic.jsonl"
    with running(mock("done-missing")) as url:
        command = [*COMMAND, "proxy", url, "--record", file, "--", sys.executable, "-c", APP, "--url={base_url}"]
        done = subprocess.run(command, input="typed\n", capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stdout) == (7, "typed\n")
    assert "stream.done_missing: " in done.stderr
    assert "stream.done_missing (2)" in done.stderr
    assert len(list(read_traffic([file]))) == 2


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_the_command_and_the_proxy_with_it(number, url):
    command = [*COMMAND, "proxy", url, "--", "sh", "-c", "sleep 0.2; echo up; exec sleep 30"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
    default = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, text=True, **pipes, **default) as process:
        assert process.stdout.readline() == "up\n"
        process.send_signal(number)
        assert "No request reached the proxy" in process.communicate(timeout=20)[1]
    assert process.returncode == 128 + number


def test_a_command_that_cannot_start_is_bad_input(url):
    result = wirecheck("proxy", url, "--", "python app.py")
    assert (result.exit_code, "No shell is used" in result.output) == (2, True)


def test_by_default_a_stream_lasts_as_long_as_it_is_alive(monkeypatch, tmp_path):
    clock, hours = asyncio.BaseEventLoop.time, []
    monkeypatch.setattr(asyncio.BaseEventLoop, "time", lambda loop: clock(loop) + 3600 * len(hours))

    def an_hour_passes():
        hours.append(1)
        return True

    frames = [OPENING, 0.05, an_hour_passes, event({"content": "a"}), 0.05, event(finish="stop"), DONE]
    client = "import sys, urllib.request as u; open(sys.argv[2], 'wb').write(u.urlopen(sys.argv[1], b'{}').read())"
    with running(Scripted(frames)) as url:
        done = wirecheck("proxy", url, "--", sys.executable, "-c", client, "{base_url}" + CHAT, tmp_path / "got")
    assert (done.exit_code, bool(hours)) == (0, True), done.output
    assert (tmp_path / "got").read_bytes() == b"".join(frame for frame in frames if isinstance(frame, bytes))


def test_a_recording_that_was_there_is_made_private_or_refused(tmp_path, monkeypatch):
    file = tmp_path / "traffic.jsonl"
    command = ("proxy", "http://127.0.0.1:1/v1", "--record", file, "--", sys.executable, "-c", "")
    file.write_bytes(SAMPLE.read_bytes())
    file.chmod(0o644)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fchmod", lambda descriptor, mode: None)
        refused = wirecheck(*command)
    assert (refused.exit_code, "others can read" in refused.output) == (2, True)
    assert (wirecheck(*command).exit_code, file.stat().st_mode & 0o777) == (0, 0o600)
    assert file.read_bytes() == SAMPLE.read_bytes()
