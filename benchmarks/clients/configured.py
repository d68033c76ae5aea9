"""Has a real client read a file through a tool, under a configuration that is given as text."""

import json
import re
import shutil
import subprocess
from pathlib import Path

from benchmarks.clients.drivers import PATIENCE, Codex, Opencode

RESULT = "sunny in Paris"
_PROGRAM = Path(__file__).with_name("programs") / "configured.py"
_CODEX_QUIET = [
    *("check_for_update_on_startup=false", "analytics.enabled=false", "feedback.enabled=false"),
    *(f'otel.{kind}exporter="none"' for kind in ("", "trace_", "metrics_")),
    *(f"features.{name}=false" for name in (*Codex.OFF.split(), "shell_snapshot")),
]


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    return path


def _pi(installed, home, text, uses):
    if "reasoning" in uses:
        text = text.replace('"id":', '"reasoning": true, "id":')
    _write(home / ".pi" / "agent" / "models.json", text)
    program = installed / "node" / "node_modules" / "@mariozechner" / "pi-coding-agent" / "dist" / "cli.js"
    model = json.loads(re.search(r'"id": (".*")', text)[1])
    flags = ["--offline", "--no-session", "--tools", "read", "--provider", "wirecheck", "--model", model]
    quiet = {"PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
    return [shutil.which("node"), program, *flags, "-p", 'read path="a.txt".'], quiet


def _opencode(installed, home, text, uses):
    quiet = {f"OPENCODE_DISABLE_{name}": "1" for name in Opencode.OFF.split()}
    quiet |= {"OPENCODE_PURE": "1", "npm_config_offline": "true"}
    quiet["OPENCODE_CONFIG"] = str(_write(home / "opencode.jsonc", text))
    quiet["OPENCODE_CONFIG_CONTENT"] = json.dumps({"snapshot": False, "permission": {"bash": "ask", "webfetch": "ask"}})
    program = installed / "node" / "node_modules" / "opencode-linux-x64" / "bin" / "opencode"
    return [program, "run", "--title", "t", *["read", 'filePath="a.txt".']], quiet


def _codex(installed, home, text, uses):
    _write(home / ".codex" / "config.toml", text)
    (program,) = installed.glob("node/node_modules/@openai/codex-*/vendor/*/*/codex")
    flags = ["--skip-git-repo-check", "--ephemeral", "-s", "read-only", *(f"-c{each}" for each in _CODEX_QUIET)]
    return [program, "exec", *flags, 'Use exec_command with cmd="cat a.txt".'], {}


def _pydantic_ai(installed, home, text, uses):
    command = [installed / "py" / "bin" / "python", _PROGRAM, _write(home / "settings.py", text), json.dumps(uses)]
    return command, {"PYDANTIC_AI_NO_BANNER": "1"}


def _litellm(installed, home, text, uses):
    python = installed / "litellm" / "bin" / "python"
    command = [python, _PROGRAM, _write(home / "config.yaml", text), json.dumps(uses)]
    return command, {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}


_COMMANDS = {"pi": _pi, "opencode": _opencode, "codex": _codex, "pydantic-ai": _pydantic_ai, "litellm": _litellm}


def tool_round(client, installed, home, text, uses, key="dummy"):
    """Returns whether the answer had the tool's result, and all that the client printed.

    `uses` has what the application asks of the client beyond a tool round.
    """
    work = _write(home / "work" / "a.txt", RESULT).parent
    command, variables = _COMMANDS[client](installed, home, text, uses)
    variables |= {"HOME": str(home), "PATH": "/usr/bin:/bin", "WIRECHECK_API_KEY": key}
    try:
        done = subprocess.run(
            command, cwd=work, env=variables, input="", capture_output=True, text=True, timeout=PATIENCE
        )
    except subprocess.TimeoutExpired:
        return False, "hangs"
    return done.returncode == 0 and RESULT in done.stdout, done.stderr + done.stdout
