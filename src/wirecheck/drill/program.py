"""Runs the user's program once: with no shell, no real key and a bound on its time."""

import os
import re
import signal
import subprocess
import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import IO

from wirecheck.hosting.command import CannotStart, pointed_environment
from wirecheck.wire.credentials import Credentials, is_ordinary
from wirecheck.wire.limits import MIB
from wirecheck.wire.redaction import Redactor
from wirecheck.wire.sdk_variables import VENDORS

KEY = "sk-wirecheck-drill"
_SECRET = re.compile(r"API_?KEY|(?:^|_)(?:KEYS?|TOKEN|SECRET)(?:_|$)", re.IGNORECASE)
_SHORTEST_KEY = 12
_KEPT_OUTPUT = MIB


@dataclass(frozen=True)
class ProgramResult:
    status: int | None
    """None when the program was stopped at the time limit."""
    stdout: str
    stderr: str


def environment_for(base_url: str, given: Mapping[str, str], keep: Collection[str] = ()) -> dict[str, str]:
    """Secrets are replaced and not removed, since many programs refuse to start without them."""
    secret = {name for name, value in given.items() if value and _SECRET.search(name) and name not in keep}
    keys = [given[name] for name in secret if len(given[name]) >= _SHORTEST_KEY]
    environment = {name: KEY if name in secret else value for name, value in given.items()}
    for name in environment.keys() - set(keep):
        for key in keys:
            environment[name] = environment[name].replace(key, KEY)
    for vendor in VENDORS:
        for name in vendor.accounts:
            environment.pop(name, None)
    return pointed_environment(environment, base_url) | {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}


def without_secrets(result: ProgramResult, command: Sequence[str], environment: Mapping[str, str]) -> ProgramResult:
    """A program that fails may print its arguments or its environment, and we show what it printed."""
    credentials, words = Credentials(), [part for word in command for part in word.split("=", 1)]
    flags = [{flag.lstrip("-"): value} for flag, value in pairwise(words) if flag.startswith("--")]
    # PWD is a folder, though a field of that name is a password.
    credentials.value([*flags, *command, {name: value for name, value in environment.items() if name != "PWD"}])
    redactor = Redactor(each for each in credentials.found - {KEY} if not is_ordinary(each))
    return ProgramResult(result.status, redactor.text(result.stdout), redactor.text(result.stderr))


def run_program(command: Sequence[str], environment: Mapping[str, str], seconds: float) -> ProgramResult:
    try:
        process = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise CannotStart(command[0], error) from None
    tails = [_Tail(pipe) for pipe in (process.stdout, process.stderr) if pipe]
    status = None
    try:
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(seconds)
    finally:
        # The whole group, since what the program has started would outlive it.
        if os.name == "posix":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
    return ProgramResult(status, *(tail.text() for tail in tails))


class _Tail(threading.Thread):
    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__(daemon=True)
        self._pipe, self._kept = pipe, bytearray()
        self.start()

    def run(self) -> None:
        with self._pipe:
            while piece := self._pipe.read(65536):
                self._kept += piece
                del self._kept[:-_KEPT_OUTPUT]

    def text(self) -> str:
        self.join(1.0)
        return self._kept.decode("utf-8", "replace")
