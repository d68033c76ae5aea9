"""The commands in the READMEs do what the text says, and the links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from tests.support.endpoints import KEY, endpoint
from wirecheck.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("OPENAI_", "WIRECHECK_"))} | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    return commands_of("".join(blocks(page, "sh")))


def commands_of(block):
    lines = block.replace("\\\n", "").splitlines()
    # These two are what test_installing does, and how the tests were started.
    return [line for line in lines if not line.startswith(("python -m pip install", "python -m pytest"))]


def run(command, folder, **variables):
    done = subprocess.run(command, shell=True, cwd=folder, env=ENVIRONMENT | variables, capture_output=True, text=True)
    assert done.returncode == (1 if command.endswith("# exits 1") else 0), (command, done.stdout, done.stderr)
    return done.stdout


@pytest.mark.slow
def test_the_readme(tmp_path):
    with endpoint() as served:
        for written in commands("README.md"):
            command = written.replace("http://localhost:8000/v1", served.url)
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


def test_the_test_script_runs_the_readmes_command():
    (command,) = re.findall(r"^(python -m pytest.*?) *#", "".join(blocks("README.md", "sh")), re.MULTILINE)
    assert f'exec {command} "$@"' in (ROOT / "scripts/test").read_text()


def test_each_option_in_a_command_exists():
    lines = [line for page in PAGES for line in commands(page) if line.startswith("wirecheck ")]
    assert len(lines) > 50
    for line in lines:
        command, words = main, shlex.split(line.partition(" -- ")[0], comments=True)[1:]
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        known = {name for option in command.params for name in option.opts}
        assert {word for word in words if word.startswith("--")} <= known, line


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    for path, anchor in set(re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text(encoding="utf-8"))):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
