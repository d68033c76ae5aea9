"""Points the user's own command at one of our servers."""

import os
import re
import signal
import subprocess
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from wirecheck.wire.jsontext import as_dict, as_str
from wirecheck.wire.redaction import origin_of
from wirecheck.wire.sdk_variables import AZURE, OPENAI

PLACEHOLDER = "{base_url}"
_CODEX = re.compile(r"codex(?:\.exe|\.cmd|\.js)?|@openai/codex(?:@.*)?")
_LAUNCHERS = ("npx", "bunx", "node")
_CHOSEN_PROVIDER = re.compile(r"""(?:--config=|-c)?model_provider\s*=\s*["']?([\w-]+)""")
_BUILT_IN_PROVIDERS = ("", "openai", "ollama", "lmstudio", "amazon-bedrock")


class CannotStart(OSError):
    """The message says why."""

    def __init__(self, program: str, error: Exception) -> None:
        hint = ". No shell is used: give the program and its arguments separately" if " " in program else ""
        super().__init__(f"cannot run {program!r}: {getattr(error, 'strerror', error)}{hint}")


def pointed_environment(given: Mapping[str, str], base_url: str) -> dict[str, str]:
    direct = ",".join(filter(None, ("127.0.0.1", given.get("no_proxy") or given.get("NO_PROXY"))))
    # Some libraries change to Azure's API as soon as its variable is set.
    for_azure = [name for name in AZURE.base_urls if given.get(name)]
    return {
        **given,
        **dict.fromkeys(for_azure, base_url.removesuffix("/v1")),
        **dict.fromkeys(OPENAI.base_urls, base_url),
        "ANTHROPIC_BASE_URL": base_url.removesuffix("/v1"),
        "NO_PROXY": direct,
        "no_proxy": direct,
    }


def pointed_command(
    command: Sequence[str], base_url: str, environment: Mapping[str, str], upstream: str | None = None
) -> list[str]:
    """For a program that reads no variable. Codex is one, and would otherwise go to its usual server.

    `upstream` is where our server sends the requests on to, if it does.
    """
    words = [word.replace(PLACEHOLDER, base_url) for word in command]
    programs = words[:3] if Path(words[0]).name in _LAUNCHERS else words[:1]
    if words != [*command] or not any(_CODEX.fullmatch(name) for word in programs for name in (word, Path(word).name)):
        return words
    end = words.index("--") if "--" in words else len(words)
    settings = _codex_settings(words, base_url, environment, upstream)
    return [*words[:end], *(word for setting in settings for word in ("-c", setting)), *words[end:]]


def _codex_settings(words: list[str], base_url: str, environment: Mapping[str, str], upstream: str | None) -> list[str]:
    """The user's own provider keeps its key and retries, unless that key would go to another host than its own.

    A built-in one would send the user's OpenAI login along.
    """
    config = {}
    with suppress(OSError, ValueError):
        home = Path(environment.get("CODEX_HOME") or Path(environment.get("HOME") or Path.home()) / ".codex")
        config = tomllib.loads((home / "config.toml").read_text("utf-8-sig"))
    provider = as_str(config.get("model_provider"))
    provider = next((found[1] for word in reversed(words) if (found := _CHOSEN_PROVIDER.match(word))), provider)
    own_url = as_str(as_dict(as_dict(config.get("model_providers")).get(provider)).get("base_url"))
    given_url = re.compile(rf"""model_providers\.{re.escape(provider)}\b.*\bbase_url\s*=\s*["']?([^"'\s,}}]+)""")
    own_url = next((found[1] for word in reversed(words) if (found := given_url.search(word))), own_url)
    is_elsewhere = upstream is not None and origin_of(own_url) != origin_of(upstream)
    if provider in _BUILT_IN_PROVIDERS or "." in provider or is_elsewhere:
        return ['model_provider="wirecheck"', f'model_providers.wirecheck={{name="wirecheck",base_url="{base_url}"}}']
    return [f'model_provider="{provider}"', f'model_providers.{provider}.base_url="{base_url}"']


def run_attached(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Runs it on our own terminal, and gives its status as a shell would. Signals are for it to act on."""
    try:
        process = subprocess.Popen(command, env=environment)
    except (OSError, ValueError) as error:
        raise CannotStart(command[0], error) from None

    def pass_on(number: int, _: object) -> None:
        # A terminal sends Ctrl-C to the whole group, and a second one makes many programs give up their work.
        if number != signal.SIGINT or not _has_terminal():
            process.send_signal(number)

    with ExitStack() as stack:
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            with suppress(ValueError, AttributeError):  # Only the main thread has signals, and Windows has few.
                number = getattr(signal, name)
                stack.callback(signal.signal, number, signal.signal(number, pass_on))
        status = process.wait()
    return status if status >= 0 else 128 - status


def _has_terminal() -> bool:
    with suppress(OSError, AttributeError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return os.name != "posix"
