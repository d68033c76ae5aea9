import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import wirecheck
from wirecheck.cli.main import COMMANDS


@pytest.mark.parametrize("name", ["", *COMMANDS, "contract init"])
def test_each_help_has_an_example(name):
    outcome = wirecheck(*name.split(), "--help")
    assert outcome.exit_code == 0
    assert f"wirecheck {name}" in outcome.stdout.partition("Example")[2]


def test_help_loads_nothing_heavy():
    program = (
        "import sys; from wirecheck.cli.main import main\n"
        "for name in ('demo', 'explain', 'report', 'check'): main([name, '--help'], standalone_mode=False)\n"
        "sys.exit(' '.join({'rich', 'jinja2', 'httpx2', 'uvicorn'} & set(sys.modules)) or 0)"
    )
    outcome = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (outcome.returncode, outcome.stderr) == (0, "")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ex", ["explain"]),
        ("report --ht", ["--html"]),
        ("explain params.see", ["params.seed"]),
        ("check --contract claude", ["claude-code"]),
        ("soak --contract claude", ["claude-code"]),
        ("check --only par", ["params"]),
        ("check --only params.see", ["params.seed"]),
        ("check --mode chat-", ["chat-stream"]),
    ],
)
def test_completion_in_bash(typed, offered):
    script = f"""
        eval "$(_WIRECHECK_COMPLETE=bash_source wirecheck)"
        COMP_WORDS=(wirecheck {shlex.join(typed.split())}) COMP_CWORD={len(typed.split())}
        _wirecheck_completion wirecheck
        echo "${{COMPREPLY[@]}}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    outcome = subprocess.run(["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert outcome.stdout.split() == offered, outcome.stderr


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_other_shells_get_a_completion_script(shell):
    outcome = wirecheck(_WIRECHECK_COMPLETE=f"{shell}_source")
    assert outcome.exit_code == 0
    assert f"_WIRECHECK_COMPLETE={shell}_complete" in outcome.stdout
