"""The commands in the READMEs and the migration guide do what the text says."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.endpoints import KEY, endpoint

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("OPENAI_", "WIRECHECK_"))} | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    return [line for block in blocks(page, "sh") for line in block.splitlines()]


def run(command, folder, **variables):
    done = subprocess.run(command, shell=True, cwd=folder, env=ENVIRONMENT | variables, capture_output=True, text=True)
    assert done.returncode == (1 if command.endswith("# exits 1") else 0), (command, done.stdout, done.stderr)
    return done.stdout


def test_the_migration_guide(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    urls, outputs = {}, []
    with ExitStack() as servers:
        for written in commands("docs/migration.md"):
            command = re.sub(r"http://127.0.0.1:(\d+)/v1", lambda url: urls[url[1]], written)
            if port := re.search(r"--port (\d+).* &$", command):
                command = "exec " + command.replace(f"--port {port[1]}", "--port 0").removesuffix("&") + " 2>/dev/null"
                server = subprocess.Popen(command, shell=True, cwd=tmp_path, env=ENVIRONMENT, stdout=subprocess.PIPE)
                servers.enter_context(server)
                servers.callback(server.terminate)
                urls[port[1]] = server.stdout.readline().decode().strip()
            else:
                outputs.append((written, run(command, tmp_path)))
    assert ["heron" in output for command, output in outputs if command.startswith("OPENAI_")] == [True, True]
    failing, shrunk = (output for command, output in outputs if command.endswith("# exits 1"))
    assert "messages.developer" in failing
    assert "params.max_completion_tokens" in failing
    assert "curl" in shrunk


def test_the_readme(tmp_path):
    # These two are how the tests were started, and what test_installing does.
    elsewhere = ("scripts/test", "pip install")
    with endpoint() as served:
        for written in (command for command in commands("README.md") if not command.startswith(elsewhere)):
            command = written.replace("scripts/", f"{ROOT}/scripts/").replace("http://localhost:8000/v1", served.url)
            assert run(command.replace("my-model", "mock-1"), tmp_path, WIRECHECK_API_KEY=KEY)
        (code,) = blocks("README.md", "python")
        (tmp_path / "example.py").write_text(code.replace("my-model", "mock-1"))
        assert run("python example.py", tmp_path, OPENAI_BASE_URL=served.url, OPENAI_API_KEY=KEY).strip()
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize("language", ["sh", "python"])
def test_both_readmes_give_the_same_commands(language):
    english, chinese = (
        re.sub(r" *#.*", "", "".join(blocks(page, language))) for page in ("README.md", "README.zh-CN.md")
    )
    assert english == chinese


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^):#]+)[#)]", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
