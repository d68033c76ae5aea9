"""Each guide works as written, in an empty folder, and its commands print what its text says."""

import re
import subprocess
from contextlib import ExitStack

import pytest

from tests.test_manual import ENVIRONMENT, ROOT, commands_of, run

pytestmark = pytest.mark.slow


def follow(guide, folder):
    """Saves the guide's files and runs its commands, in order. Returns the output of each command."""
    page = (ROOT / f"docs/guides/{guide}.md").read_text(encoding="utf-8")
    urls, variables, outputs = {}, {}, {}
    with ExitStack() as servers:
        for text, language, written in re.findall(r"(.*?)```(\w+)\n(.*?)```", page, re.DOTALL):
            block = re.sub(r"http://127.0.0.1:(\d+)/v1", lambda url: urls[url[1]], written)
            if language != "sh":
                name = re.findall(r"\bas\s`([\w.]+)`", text)[-1]
                (folder / name).write_text(block, encoding="utf-8")
                continue
            for command in commands_of(block):
                if command.startswith("export "):
                    variables |= dict(each.split("=") for each in command.split()[1:])
                elif port := re.search(r"--port (\d+).* &$", command):
                    urls[port[1]] = serve(command.replace(f"--port {port[1]}", "--port 0"), folder, servers)
                else:
                    outputs[command] = " ".join(run(command, folder, **variables).split())
    return outputs


def serve(command, folder, servers):
    command = f"exec {command.removesuffix('&')} 2>/dev/null"
    server = subprocess.Popen(command, shell=True, cwd=folder, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True)
    servers.enter_context(server)
    servers.callback(server.terminate)
    return server.stdout.readline().strip()


def printed_by(fragment, outputs):
    return [output for command, output in outputs.items() if fragment in command]


def test_move_an_application(tmp_path):
    outputs = follow("move-an-application", tmp_path)
    recorded, repaired, drilled = printed_by("python app.py", outputs)
    assert "heron" in recorded and "heron" in repaired and "cut-stream surfaced" in drilled
    failing, shrunk = printed_by("# exits 1", outputs)
    assert "messages.developer" in failing and "params.max_completion_tokens" in failing
    assert "regressions" in failing
    assert "curl" in shrunk


def test_run_an_endpoint(tmp_path):
    outputs = follow("run-an-endpoint", tmp_path)
    (explained,) = printed_by("wirecheck explain", outputs)
    assert "ignored" in explained and "curl" in explained
    assert "params.max_completion_tokens" in (tmp_path / "today.wirecheck.yaml").read_text(encoding="utf-8")


def test_choose_a_provider(tmp_path):
    follow("choose-a-provider", tmp_path)
    bill = (tmp_path / "bill.html").read_text(encoding="utf-8")
    assert "1.10 times" in bill and "4.8%" in bill
