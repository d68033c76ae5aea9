"""Starts each real client with an empty environment, a dummy key and no telemetry, and has it hold a conversation.

To add an SDK: write its program in `programs/`, give it a line in CLIENTS, and its name in
`rules.clients.Client`. Then run `sweep`, `profiles` and `fit` for it.
"""

import json
import os
import select
import shutil
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import httpx2

from benchmarks.clients.conversation import INSTRUCTIONS, TEXT_TURNS, TOOL_TURNS, Turn
from tests.support.gateways import free_port

PATIENCE = int(os.environ.get("PATIENCE", "25"))
"""Seconds for one conversation, after which the client hangs. Raise it on a busy machine."""
_START = 120
_PROGRAMS = Path(__file__).with_name("programs")
_FILES = {"a.txt": "sunny in Paris", "b.txt": "sunny in Rome"}


class Driver:
    turns = (*TEXT_TURNS, *TOOL_TURNS)

    def __init__(self, name, installed, home, url):
        self.name, self.installed, self.home, self.url = name, installed, home, url
        self.modules, self.work = installed / "node" / "node_modules", home / "work"
        self.work.mkdir()
        for file, text in _FILES.items():
            (self.work / file).write_text(text)
        self.environment = {"HOME": str(home), "PATH": os.defpath, "MOCK_KEY": "dummy"}
        self.process = None

    def start(self, *command, **variables):
        self.process = subprocess.Popen(
            command,
            cwd=self.work,
            env=self.environment | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None


class Sdk(Driver):
    """One process serves every conversation, until one hangs."""

    def converse(self, streamed):
        patience = PATIENCE if self.process else PATIENCE + _START
        if not self.process:
            self.launch()
        job = {"client": self.name, "url": self.url, "streamed": streamed, "instructions": INSTRUCTIONS}
        print(json.dumps(job | {"prompts": [turn.prompt for turn in self.turns]}), file=self.process.stdin, flush=True)
        if select.select([self.process.stdout], [], [], patience)[0] and (line := self.process.stdout.readline()):
            return json.loads(line)
        self.stop()
        return {"turns": [], "error": "hangs"}


class PythonSdk(Sdk):
    def launch(self):
        quiet = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "PYDANTIC_AI_NO_BANNER": "1"}
        self.start(self.installed / "py" / "bin" / "python", _PROGRAMS / "sdks.py", **quiet)


class NodeSdk(Sdk):
    def launch(self):
        # Node looks for packages beside the script.
        self.start(shutil.which("node"), shutil.copy(_PROGRAMS / "sdks.mjs", self.installed / "node"))


class Codex(Driver):
    turns = (
        *TEXT_TURNS,
        Turn("two calls", 'Use exec_command with cmd="cat a.txt" and cmd="cat b.txt".', "Rome", ("a.txt", "b.txt")),
        Turn("no arguments", "Use list_agent_models.", "The result is Available"),
    )
    model = "mock-1"
    OFF = "plugins remote_plugin apps daemon_auto_start daemon_updates in_app_updates api_key_model_discovery"

    def converse(self, streamed):
        (program,) = self.modules.glob("@openai/codex-*/vendor/*/*/codex")
        settings = {
            "model": self.model,
            "model_provider": "mock",
            "developer_instructions": INSTRUCTIONS,
            "sandbox_mode": "read-only",
            "check_for_update_on_startup": False,
            "analytics.enabled": False,
            "feedback.enabled": False,
            **{f"otel.{kind}exporter": "none" for kind in ("", "trace_", "metrics_")},
            **{f"features.{name}": False for name in (*self.OFF.split(), "shell_snapshot")},
            **{
                f"model_providers.mock.{key}": value
                for key, value in {
                    "name": "mock",
                    "base_url": self.url,
                    "env_key": "MOCK_KEY",
                    "wire_api": "responses",
                    "request_max_retries": 2,
                    "stream_max_retries": 2,
                }.items()
            },
        }
        (self.home / ".codex").mkdir(exist_ok=True)
        (self.home / ".codex" / "config.toml").write_text(
            "".join(f"{k}={json.dumps(v)}\n" for k, v in settings.items())
        )
        turns, resume = [], []
        for turn in self.turns:
            self.start(program, "exec", "--skip-git-repo-check", "--json", *resume, turn.prompt)
            try:
                events = [json.loads(line) for line in self.process.communicate("", PATIENCE)[0].splitlines()]
            except subprocess.TimeoutExpired:
                self.stop()
                return {"turns": turns, "error": "hangs"}
            status, self.process = self.process.returncode, None
            if status:
                return {"turns": turns, "error": str(events[-1:])}
            resume = ["resume", events[0]["thread_id"]]
            items = [event["item"] for event in events if event["type"] == "item.completed"]
            texts = [item["text"] for item in items if item["type"] == "agent_message"]
            calls = [file for item in items for file in _FILES if file in item.get("command", "")]
            turns.append({"text": "".join(texts[-1:]), "calls": calls})
        return {"turns": turns}


class Opencode(Driver):
    """Its own server holds the conversations, as it does for `opencode run`. None of its tools takes no arguments."""

    turns = (
        *TEXT_TURNS,
        Turn("two calls", 'read filePath="a.txt" and filePath="b.txt".', "sunny in Rome", ("a.txt", "b.txt")),
    )
    OFF = "AUTOUPDATE MODELS_FETCH LSP_DOWNLOAD DEFAULT_PLUGINS SHARE PROJECT_CONFIG"

    def launch(self):
        port = free_port()
        options = {"baseURL": self.url, "apiKey": "dummy"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock-1": {}}}
        config = {"provider": {"mock": provider}, "model": "mock/mock-1", "snapshot": False}
        self.start(
            self.modules / "opencode-linux-x64" / "bin" / "opencode",
            *("serve", "--hostname", "127.0.0.1", "--port", str(port)),
            OPENCODE_CONFIG_CONTENT=json.dumps(config | {"permission": {"bash": "ask", "webfetch": "ask"}}),
            OPENCODE_PURE="1",
            npm_config_offline="true",
            **{f"OPENCODE_DISABLE_{name}": "1" for name in self.OFF.split()},
        )
        self.http = httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=PATIENCE)
        for _ in range(_START):
            with suppress(httpx2.TransportError):
                return self.http.get("/agent")
            time.sleep(1)
        raise RuntimeError("opencode did not start")

    def converse(self, streamed):
        if not self.process:
            self.launch()
        path, turns, seen = f"/session/{self.http.post('/session', json={'title': 't'}).json()['id']}", [], 0
        for turn in self.turns:
            # It sends a message in parts where it adds a reminder or a file.
            texts = ["Here is a question.", turn.prompt] if turn.name == "follow-up" else [turn.prompt]
            message = {"system": INSTRUCTIONS, "parts": [{"type": "text", "text": text} for text in texts]}
            try:
                last = self.http.post(f"{path}/message", json=message).json()
            except httpx2.TransportError:
                self.stop()
                return {"turns": turns, "error": "hangs"}
            except ValueError:
                self.stop()
                return {"turns": turns, "error": "its own server failed"}
            if error := "info" not in last or last["info"].get("error"):
                return {"turns": turns, "error": str(error)}
            parts = [part for each in self.http.get(f"{path}/message").json() for part in each["parts"]]
            done = [part["state"] for part in parts[seen:] if part["type"] == "tool"]
            calls, seen = [state["input"].get("filePath") for state in done if "output" in state], len(parts)
            turns.append({"text": "".join(p["text"] for p in last["parts"] if p["type"] == "text"), "calls": calls})
        return {"turns": turns}


class ClaudeCode(Driver):
    """One process holds a conversation. It may only read, and none of its tools takes no arguments."""

    turns = (
        *TEXT_TURNS,
        # It returns the results in the order in which they are ready.
        Turn("two calls", 'Read file_path="a.txt" and file_path="b.txt".', "sunny in", ("a.txt", "b.txt")),
    )
    model = "mock-1"
    OFF = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_ERROR_REPORTING DISABLE_AUTOUPDATER"

    def converse(self, streamed):
        self.start(
            self.modules / "@anthropic-ai" / "claude-code-linux-x64" / "claude",
            *("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
            *("--permission-mode", "dontAsk", "--model", self.model, "--append-system-prompt", INSTRUCTIONS),
            ANTHROPIC_BASE_URL=self.url.removesuffix("/v1"),
            ANTHROPIC_AUTH_TOKEN="dummy",
            CLAUDE_CODE_MAX_RETRIES="2",
            **dict.fromkeys(self.OFF.split(), "1"),
        )
        turns, watchdog = [], threading.Timer(PATIENCE, self.process.kill)
        watchdog.start()
        try:
            for turn in self.turns:
                events = self._events(turn.prompt)
                if not events or events[-1]["type"] != "result":
                    return {"turns": turns, "error": "hangs"}
                if events[-1].get("is_error"):
                    return {"turns": turns, "error": str(events[-1].get("result"))}
                results = str([event["message"] for event in events if event["type"] == "user"])
                calls = [file for file, text in _FILES.items() if text in results]
                turns.append({"text": events[-1].get("result"), "calls": calls})
            return {"turns": turns}
        finally:
            watchdog.cancel()
            self.stop()

    def _events(self, prompt):
        message = {"type": "user", "message": {"role": "user", "content": prompt}}
        print(json.dumps(message), file=self.process.stdin, flush=True)
        events = []
        for line in self.process.stdout:
            events.append(json.loads(line))
            if events[-1]["type"] == "result":
                break
        return events


class Client(NamedTuple):
    description: str
    driver: type[Driver]
    packages: tuple[str, ...]
    ways: tuple[bool, ...] = (True, False)
    """For each conversation that it holds, whether in streams."""


CLIENTS = {
    "openai-python": Client(
        "The official Python SDK with its stream and parse helpers, on Chat Completions.", PythonSdk, ("openai",)
    ),
    "langchain": Client("LangChain's ChatOpenAI, with tools and structured output.", PythonSdk, ("langchain-openai",)),
    "openai-agents": Client("The OpenAI Agents SDK with its defaults, on Responses.", PythonSdk, ("openai-agents",)),
    "openai-agents-chat": Client("The OpenAI Agents SDK, set to Chat Completions.", PythonSdk, ("openai-agents",)),
    "pydantic-ai": Client("Pydantic AI with its defaults, on Responses.", PythonSdk, ("pydantic-ai-slim",)),
    "pydantic-ai-chat": Client("Pydantic AI, set to Chat Completions.", PythonSdk, ("pydantic-ai-slim",)),
    "openai-node": Client("The official Node SDK with its stream helpers, on Chat Completions.", NodeSdk, ("openai",)),
    "vercel-ai": Client(
        "The Vercel AI SDK, through its openai-compatible provider.", NodeSdk, ("ai", "@ai-sdk/openai-compatible")
    ),
    "vercel-ai-responses": Client(
        "The Vercel AI SDK, through its OpenAI provider, on Responses.", NodeSdk, ("ai", "@ai-sdk/openai")
    ),
    "codex": Client("Codex CLI, which speaks only Responses.", Codex, ("@openai/codex",), (True,)),
    "opencode": Client("opencode, on Chat Completions.", Opencode, ("opencode-ai",), (True,)),
}
ON_ANTHROPICS_API = {
    "anthropic-python": Client(
        "Anthropic's official Python SDK with its stream helper and tools.",
        PythonSdk,
        ("anthropic",),
    ),
    "claude-code": Client(
        "Claude Code, as `claude --print` runs it.", ClaudeCode, ("@anthropic-ai/claude-code",), (True,)
    ),
}
"""These have no table. Their contracts end in rows that are written by hand."""
EVERY_CLIENT = CLIENTS | ON_ANTHROPICS_API


def versions_of(client, installed):
    def version(package):
        if issubclass(client.driver, PythonSdk):
            (found,) = installed.glob(f"py/lib/*/site-packages/{package.replace('-', '_')}-*.dist-info")
            return found.stem.rpartition("-")[2]
        return json.loads((installed / "node" / "node_modules" / package / "package.json").read_text())["version"]

    return ", ".join(f"{package} {version(package)}" for package in client.packages)
