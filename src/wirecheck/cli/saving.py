"""Saves runs so that a part of a run never replaces a whole one, and is never lost."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wirecheck.cli.exits import BadInput
from wirecheck.cli.files import read_runs, write_file
from wirecheck.cli.targets import NAME
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.run import Run
from wirecheck.wire.runfile import dump_run, dump_runs
from wirecheck.wire.text import inert

if TYPE_CHECKING:
    from wirecheck.contracts.judgement import Judgement
    from wirecheck.report.likenesses import TargetLikeness
    from wirecheck.report.ranking import LabelledRun

MayReplace = Callable[[Path], bool]
"""Says whether the file at this path may be written over, as a baseline may not always be."""


def save_run(
    run: Run,
    judgement: "Judgement",
    path: Path | None,
    may_replace: MayReplace = lambda _: True,
    likenesses: Sequence["TargetLikeness"] = (),
) -> Path | None:
    """Gives the file that now holds the run, if one does."""
    from wirecheck.report.judgement_json import judgement_json

    if not path:
        return None
    return _save({"": run}, dump_run(run, judgement_json(judgement, run, likenesses)), path, may_replace)


def save_runs(
    runs: Sequence["LabelledRun"],
    saved: Path | None,
    apart: Mapping[str, Path],
    may_replace: MayReplace = lambda _: True,
    likenesses: Sequence["TargetLikeness"] = (),
) -> None:
    """`apart` has the file of each target that gets its own."""
    from wirecheck.report.judgement_json import judgement_json

    own = {name: [each for each in likenesses if each.label == name] for name, _, _ in runs}
    for name, run, judgement in runs:
        if not run.not_tested:
            save_run(run, judgement, apart.get(name), may_replace, own[name])
    if saved and NAME not in saved.name:
        named = {name: run for name, run, _ in runs}
        judgements = {name: judgement_json(judgement, run, own[name]) for name, run, judgement in runs}
        _save(named, dump_runs(named, judgements), saved, may_replace)


def _save(runs: Mapping[str, Run], text: str, path: Path, may_replace: MayReplace) -> Path | None:
    parts = _parts(runs)
    if may_replace(path) and not (parts and _holds_more(path, parts)):
        return path if write_file(path, text) else None
    return _save_beside(path, text) if parts else None


def save_document(document: Mapping[str, object], path: Path) -> None:
    """For a result that is no run file, and that says under `stopped` whether it is whole."""
    text = json.dumps(document) + "\n"
    if document["stopped"] and _is_whole_document(path):
        _save_beside(path, text)
    else:
        write_file(path, text)


def _is_whole_document(path: Path) -> bool:
    from wirecheck.traffic.run_files import read_run_file

    with suppress(OSError, ValueError, RecursionError):
        if path.is_file():
            earlier = as_dict(read_run_file(path, json.loads))
            return "format" in earlier and not earlier.get("stopped")
    return False


def _save_beside(path: Path, text: str) -> Path | None:
    if not write_file(beside := _free_beside(path), text):
        return None
    click.echo(inert(f"This run is incomplete, so it is saved as {beside}, and does not replace {path}."), err=True)
    return beside


def _parts(runs: Mapping[str, Run]) -> set[str]:
    return {name for name, run in runs.items() if run.stopped or run.not_tested}


def _holds_more(path: Path, parts: set[str]) -> bool:
    """Whether the file has a whole run, and does not itself lack all that the new one lacks."""
    with suppress(BadInput):
        if path.is_file():
            earlier = read_runs(path)
            return bool(earlier.keys() - _parts(earlier) and parts - _parts(earlier))
    return False


def _free_beside(path: Path) -> Path:
    labels = ("partial" if number == 1 else f"partial-{number}" for number in count(1))
    suffix = "".join(path.suffixes[-2:]) if path.suffix == ".gz" else path.suffix
    paths = (path.with_name(f"{path.name.removesuffix(suffix)}.{label}{suffix}") for label in labels)
    return next(each for each in paths if not each.exists())
