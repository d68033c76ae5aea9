"""Keeps the journal of each check in the user's state folder, until the run is whole and its outputs are written."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

import click
from platformdirs import user_state_path

from wirecheck.cli.exits import BadInput
from wirecheck.cli.process import has_failed_output
from wirecheck.cli.targets_file import NamedTarget
from wirecheck.contracts.running import Needs
from wirecheck.engine.diagnosis import CannotCheck
from wirecheck.engine.journal import Journal
from wirecheck.engine.selection import selected_checks
from wirecheck.engine.target import BadTarget, Target
from wirecheck.wire.credentials import is_secret_name
from wirecheck.wire.text import inert

MOST_JOURNALS = 20
MOST_DAYS = 7
_DAY = 86_400
_STUCK = (
    "This --budget is too small to continue: no further check was decided. The replies that decide a check must all "
    "come from one command. Give --resume with a larger --budget."
)


def folder() -> Path:
    return user_state_path("wirecheck", appauthor=False) / "journals"


class Journals:
    """Those of one command: one for each of its targets."""

    def __init__(self, targets: Sequence[NamedTarget], needs: Needs, *, resume: bool) -> None:
        self._files = {each.name: _JournalFile(_identity(each.target, needs), resume=resume) for each in targets}
        if resume and not any(file.is_resumed for file in self._files.values()):
            raise BadInput(
                f"--resume finds no unfinished run of this target and selection from the last {MOST_DAYS} days. "
                "Give the URL, model and selection of the run that stopped, or leave --resume out"
            )
        _remove_outdated(spare=0 if resume else len(targets))

    @contextmanager
    def opened(self, target: NamedTarget) -> Iterator[Journal]:
        file = self._files[target.name]
        try:
            yield file.open()
        except (CannotCheck, BadTarget):
            # A run that never began must not hide the one before it from --resume.
            _remove([] if file.is_resumed else [file.path])
            raise

    def finish(self) -> None:
        """The journals stay while a run is not whole, or an output was not written."""
        files = self._files.values()
        if has_failed_output():
            click.echo("The replies are kept. The same command with --resume writes the outputs again.", err=True)
        elif any(file.journal.is_stuck for file in files):
            click.echo(_STUCK, err=True)
        elif any(file.path.exists() and not file.journal.is_whole for file in files):
            click.echo("The same command with --resume continues from here.", err=True)
        else:
            # A run that is whole also outdates the older ones that were stopped.
            _remove(path for file in files if file.journal.is_whole for path in (*file.earlier, file.path))


class _JournalFile:
    def __init__(self, identity: str, *, resume: bool) -> None:
        self.earlier = [path for path in _by_age(folder().glob(f"{identity}-*.jsonl")) if not _is_too_old(path)]
        self.is_resumed = resume and bool(self.earlier)
        new = folder() / f"{identity}-{time.time_ns()}-{os.getpid()}.jsonl"
        self.path = self.earlier[-1] if self.is_resumed else new
        self.journal = Journal(self._append)
        self._unwritten = bytearray()
        self._has_warned = False

    def open(self) -> Journal:
        if self.is_resumed:
            try:
                with self.path.open("rb") as lines:
                    self.journal = Journal.read(lines, self._append)
            except OSError as error:
                raise BadInput(f"cannot read the journal {self.path}: {error.strerror}") from None
        return self.journal

    def _append(self, line: bytes) -> None:
        """What a full disk does not take is offered again with the next line."""
        self._unwritten += line
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self.path, "ab", buffering=0, opener=_private) as file:
                while self._unwritten:
                    del self._unwritten[: file.write(self._unwritten)]
        except OSError as error:
            if not self._has_warned:
                words = f"Warning: cannot write the journal in {self.path.parent}: {error.strerror}. The run continues."
                click.echo(inert(words), err=True)
            self._has_warned = True


def _remove_outdated(spare: int) -> None:
    """Leaves room for this many new journals."""
    paths = _by_age(folder().glob("*.jsonl"))
    too_many = len(paths) + min(spare, MOST_JOURNALS) - MOST_JOURNALS
    _remove(path for number, path in enumerate(paths) if number < too_many or _is_too_old(path))


def _identity(target: Target, needs: Needs) -> str:
    """Leaves out the key, which may be replaced, and the budget, the pace and the time-out, which may be raised."""
    options = needs.options
    facts = [
        [target.base_url.strip().rstrip("/"), target.model, target.embedding_model, dict(target.extra_body)],
        target.for_embeddings.base_url.strip().rstrip("/"),
        sorted((name.lower(), value) for name, value in target.headers.items() if not is_secret_name(name)),
        sorted(str(check.id) for check in selected_checks(options)),
        [probe.ids for probe in needs.extra],
        [options.quick, options.deep, options.window, options.burst, options.repeat],
    ]
    return sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _modified(path: Path) -> float:
    """Another command may remove a journal at any time."""
    with suppress(OSError):
        return path.stat().st_mtime
    return 0.0


def _by_age(paths: Iterable[Path]) -> list[Path]:
    with suppress(OSError):
        return sorted(paths, key=_modified)
    return []


def _is_too_old(path: Path) -> bool:
    return time.time() - _modified(path) > MOST_DAYS * _DAY


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()
