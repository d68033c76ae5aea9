"""What `check` and `soak` share: one target or several, run in turn and then set side by side."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wirecheck.cli.exits import BadInput, CouldNotTell, Exit
from wirecheck.cli.files import INPUT, OUTPUT, refuse_overwriting
from wirecheck.cli.options import Command, target_from
from wirecheck.wire.text import one_line

if TYPE_CHECKING:
    from wirecheck.cli.targets_file import NamedTarget
    from wirecheck.contracts.judgement import Judgement
    from wirecheck.report.ranking import LabelledRun
    from wirecheck.wire.price import Price
    from wirecheck.wire.run import Run

NAME = "{name}"
"""In the path that --json gives, it stands for each target's name."""
_OF_ONE_TARGET = {
    "headers": "--header",
    "api_key_env": "--api-key-env",
    "extra_body": "--extra-body",
    "embedding_model": "--embedding-model",
    "embedding_url": "--embedding-url",
}


def target_options(command: Command) -> Command:
    """Adds `models` and `targets`, which `targets_from` takes."""
    for option in (
        click.option("--targets", type=INPUT, metavar="FILE", help="Compare the endpoints that this file lists."),
        click.option(
            "--model",
            "models",
            multiple=True,
            metavar="M",
            help="The model to test; several are compared. [default: the only one listed]",
        ),
    ):
        command = option(command)
    return command


def targets_from(
    url: str | None, models: Sequence[str], targets: Path | None, price: "Price | None", **reaching: Any
) -> list["NamedTarget"]:
    from wirecheck.cli.targets_file import BadTargets, NamedTarget, read_targets

    if targets is None:
        named = dict.fromkeys(model.strip() for model in models or [""])
        return [NamedTarget(one_line(model), target_from(url, model, **reaching), price) for model in named]
    flags = {flag: reaching.get(name) for name, flag in _OF_ONE_TARGET.items()}
    flags |= {"a URL": url, "--model": models, "--auth-header": reaching["auth_header"] != "Authorization"}
    given = [flag for flag, value in flags.items() if value]
    if given:
        raise BadInput(f"--targets cannot be used with {given[0]}: give it in the file, to the target that it is for")
    try:
        return [each._replace(price=each.price or price) for each in read_targets(targets)]
    except BadTargets as error:
        raise BadInput(str(error)) from None


def saved_apart(saved: Path | None, targets: Sequence["NamedTarget"]) -> dict[str, Path]:
    """Each target's own file, where --json asks for that."""
    if not saved or NAME not in saved.name:
        return {}
    names = {each.name: re.sub(r"[^\w.-]+", "-", each.name).strip(".-")[:100] or "run" for each in targets}
    paths = {
        name: OUTPUT.convert(saved.with_name(saved.name.replace(NAME, safe)), None, None)
        for name, safe in names.items()
    }
    refuse_overwriting({f"--json for {name}": path for name, path in paths.items()})
    return paths


def performed(each: "NamedTarget", perform: Callable[["NamedTarget"], "Run"]) -> "Run":
    from wirecheck.engine.diagnosis import CannotCheck
    from wirecheck.engine.target import BadTarget

    try:
        return perform(each)
    except BadTarget as error:
        raise BadInput(each.target.redactor.text(str(error))) from None
    except CannotCheck as error:
        raise CouldNotTell(each.target.redactor.text(str(error))) from None


def in_turn(
    targets: Sequence["NamedTarget"], perform: Callable[["NamedTarget"], "Run"], judge: Callable[["Run"], "Judgement"]
) -> list["LabelledRun"]:
    """One after another, so that none is timed under the load of the others. Ctrl-C keeps those that are done."""
    from wirecheck.wire.run import Run, Stop

    runs: list[LabelledRun] = []
    interrupted = False
    for number, each in enumerate(targets, 1):
        run, why = None, "the command was interrupted before it reached this target"
        try:
            if not interrupted:
                click.echo(f"{each.name} ({number} of {len(targets)})", err=True)
                run = performed(each, perform)
                interrupted = run.stopped is Stop.INTERRUPTED
        except BadInput as error:
            why = error.message
            click.echo(f"  not tested: {error.format_message()}", err=True)
        except KeyboardInterrupt:
            interrupted = True
        run = run or Run(each.target.as_stored(each.target.model), not_tested=why)
        runs.append((each.name, run, judge(run)))
    return runs


def worst_status(statuses: Iterable[int]) -> int:
    found = set(statuses)
    return Exit.FAILS if Exit.FAILS in found else max(found)
