"""The files that commands read and write."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from wirecheck.api.files import draft_of, is_device, write_whole
from wirecheck.cli.exits import BadInput
from wirecheck.cli.process import fail_at_exit
from wirecheck.wire.run import Run
from wirecheck.wire.runfile import RunFileError, load_run, load_runs

T = TypeVar("T")


class _OutputPath(click.Path):
    """Refuses a path that cannot be written while the options are parsed, before any token is spent."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        path = Path(os.fsdecode(super().convert(value, param, ctx)))
        if value == "-":
            self.fail("name a file: standard output is used for the terminal report", param, ctx)
        if not is_device(path):
            try:
                with draft_of(path):
                    pass
            except (OSError, ValueError) as error:
                self.fail(f"cannot write {str(path)!r}: {getattr(error, 'strerror', error)}", param, ctx)
        return path


OUTPUT = _OutputPath(dir_okay=False, writable=True, readable=False)
INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)


def refuse_overwriting(outputs: Mapping[str, Path | None], *inputs: Path | str | None) -> None:
    """No output, given by its flag, may be another output, an input, or a recording in a folder of inputs."""
    read, written = [Path(path) for path in inputs if path], set()
    for flag, output in outputs.items():
        if output is None or is_device(output):
            continue
        if output.resolve() in written or (output.exists() and any(_is_read(output, path) for path in read)):
            raise BadInput(f"{flag} would overwrite {output}, which this command also reads or writes")
        written.add(output.resolve())


def write_file(path: Path, text: str) -> bool:
    """Says whether it was written. After a failure the command goes on to its other outputs, and then exits 2."""
    try:
        write_whole(path, text)
    except BrokenPipeError:
        return False
    except OSError as error:
        fail_at_exit(f"cannot write {path}: {error.strerror}")
        return False
    return True


def read_run(path: Path) -> Run:
    return read_file(path, load_run)


def read_runs(path: Path) -> dict[str, Run]:
    """By the target's name, which is empty in the file of a single run."""
    return read_file(path, load_runs)


def read_file(path: Path, load: Callable[[bytes], T]) -> T:
    from wirecheck.traffic.run_files import read_run_file

    try:
        return read_run_file(path, load)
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
