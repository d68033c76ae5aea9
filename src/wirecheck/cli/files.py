"""The files that commands read and write."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from wirecheck.cli.exits import BadInput
from wirecheck.wire.run import Run
from wirecheck.wire.runfile import RunFileError, load_run, load_runs

T = TypeVar("T")


class _OutputPath(click.Path):
    """Refuses a path that cannot be written while the options are parsed, before any token is spent."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        if value == "-":
            self.fail("name a file: standard output carries the report for the terminal", param, ctx)
        if not _is_device(path):
            try:
                _draft_of(path).touch()
                _draft_of(path).unlink()
            except (OSError, ValueError) as error:
                self.fail(f"cannot write {str(path)!r}: {getattr(error, 'strerror', error)}", param, ctx)
        return path


OUTPUT = _OutputPath(dir_okay=False, writable=True, readable=False)
INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)


def refuse_overwriting(outputs: Mapping[str, Path | None], *inputs: Path | str | None) -> None:
    """No output, given by its flag, may be another output, an input, or a recording in a folder of inputs."""
    read, written = [Path(path) for path in inputs if path], set()
    for flag, output in outputs.items():
        if output is None or _is_device(output):
            continue
        if output.resolve() in written or (output.exists() and any(_is_read(output, path) for path in read)):
            raise BadInput(f"{flag} would overwrite {output}, which this command also reads or writes")
        written.add(output.resolve())


def write_file(path: Path, text: str, *, private: bool = False) -> None:
    """Write whole or not at all, so that a failure never destroys the file that was there.

    One that holds the user's own traffic is `private`: only its owner can read it. Any other keeps its permissions.
    """
    try:
        if _is_device(path):
            path.write_text(text, encoding="utf-8")
        else:
            _draft_of(path).touch(0o600 if private else path.stat().st_mode & 0o777 if path.exists() else 0o666)
            _draft_of(path).write_text(text, encoding="utf-8")
            _draft_of(path).replace(path.resolve())
    except BrokenPipeError:
        return
    except OSError as error:
        _draft_of(path).unlink(missing_ok=True)
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def read_run(path: Path) -> Run:
    return _read(path, load_run)


def read_runs(path: Path) -> dict[str, Run]:
    """By the target's name, which is empty in the file of a single run."""
    return _read(path, load_runs)


def _read(path: Path, load: Callable[[bytes], T]) -> T:
    try:
        return load(path.read_bytes())
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except RunFileError as error:
        raise BadInput(f"{path}: {error}") from None


def _is_read(output: Path, given: Path) -> bool:
    from wirecheck.traffic import Damage, read_traffic

    if os.path.isdir(given) and output.resolve().is_relative_to(given.resolve()):  # noqa: PTH112
        return any(not isinstance(item, Damage) for item in read_traffic([output]))
    try:
        return output.samefile(given)
    except (OSError, ValueError):
        return False


def _is_device(path: Path) -> bool:
    return path.exists() and not path.is_file()


def _draft_of(path: Path) -> Path:
    return path.resolve().with_name(f".{path.name}.{os.getpid()}.part")
