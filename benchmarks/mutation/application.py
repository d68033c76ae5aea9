"""Runs the application itself on a mutant, to see whether the mutant harms it."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from enum import StrEnum

from benchmarks.mutation.mutants import Mutant
from benchmarks.mutation.server import CLEAN, served

_SECONDS = 180


class Harm(StrEnum):
    CRASHED = "crashed"
    CHANGED = "changed"
    """The mock's prose follows from its whole prompt, so any token that is lost changes the result."""
    UNHARMED = "unharmed"


class NoReference(Exception):
    """The application gives no steady result on the clean mock."""


class Application:
    def __init__(self, command: Sequence[str], models: Sequence[str]) -> None:
        """The command must print a JSON object. It runs twice here, which also lets it build what it keeps."""
        self._command, self._models = command, models
        self._reference, again = self._run(CLEAN), self._run(CLEAN)
        if isinstance(self._reference, str):
            raise NoReference(f"The application fails on the clean mock: {self._reference}")
        if self._reference != again:
            raise NoReference("The application's result differs between two runs on the clean mock.")

    def harm(self, mutant: Mutant) -> tuple[Harm, str]:
        result = self._run(mutant)
        if isinstance(result, str):
            return Harm.CRASHED, result
        changed = [name for name in self._reference | result if self._reference.get(name) != result.get(name)]
        return Harm.CHANGED if changed else Harm.UNHARMED, ", ".join(changed)

    def _run(self, mutant: Mutant) -> dict | str:
        """Its result, or how it failed."""
        with served(mutant, self._models, paced=False) as url, tempfile.TemporaryDirectory() as home:
            environment = {"PATH": os.defpath, "HOME": home, "OPENAI_AGENTS_DISABLE_TRACING": "1"}
            environment |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "sk-mutation")
            environment |= dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), url)
            environment["ANTHROPIC_BASE_URL"] = url.removesuffix("/v1")
            try:
                ended = subprocess.run(
                    self._command, env=environment, input="", capture_output=True, text=True, timeout=_SECONDS
                )
            except subprocess.TimeoutExpired:
                return f"it did not end in {_SECONDS} s"
        if ended.returncode:
            return ended.stderr.strip().rpartition("\n")[2] or f"exit status {ended.returncode}"
        try:
            result = json.loads(ended.stdout)
        except ValueError:
            result = None
        return result if isinstance(result, dict) else "it printed no JSON object"
