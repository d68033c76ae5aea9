"""Gives a command its defaults, from WIRECHECK_* variables and from the project's file.

A setting has the name of its flag. At the top it is one of `check`, and other commands share those that mean the
same to them. Under a command's name it is for that command alone.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import click

from wirecheck.cli.exits import BadInput
from wirecheck.cli.files import OUTPUT
from wirecheck.cli.settings_file import SettingsFile, find_settings
from wirecheck.cli.settings_keys import FROM_FILE, holds_a_key
from wirecheck.wire.text import one_line

_OF_THE_HOST = {"api-key-env", "auth-header", "header", "embedding-url"}
"""They belong to the URL beside them, and go to no other host."""
_OF_ONE_TARGET = {"url", "model", "extra-body", "embedding-model", *_OF_THE_HOST}
_SHARED = {
    "soak": {*_OF_ONE_TARGET, "targets", "contract", "mode", "rpm", "budget", "price", "timeout"},
    "gateway": {"url", "model", "budget", "timeout", *_OF_THE_HOST},
    "proxy": _OF_THE_HOST,
    "pair": {"budget", "timeout"},
    "report": {"contract"},
    "diff": {"contract"},
    "lint": {"price"},
}
_EXCLUSIVE = (({"quick"}, {"deep"}), ({"only"}, {"skip"}), ({"targets"}, _OF_ONE_TARGET), ({"requests"}, {"duration"}))
_ONCE = {"plan", "resume", "failed", "list-faults", "list-repairs", "settings-for"}
"""Each chooses what one call does. As a default, `plan` would pass every check in CI."""
_NOT_IN_A_FILE = {"api-key", "targets", "upstream", "keep-env"}
"""Each holds a key, or says where one goes."""
_SHOWN = {"url", "contract", "only", "skip", "mode", "baseline"}
"""They decide what a verdict is about."""
_ALIASES = {"base-url": "url", "models": "model", "modes": "mode", "headers": "header", "faults": "fault"}


class Setting(NamedTuple):
    values: list[Any]
    source: str
    """The variable, or the file."""
    is_shared: bool
    """It was not given for this command alone."""
    file: Path | None = None


@dataclass(frozen=True)
class _Subcommand:
    words: tuple[str, ...]
    command: click.Command

    @property
    def options(self) -> dict[str, click.Parameter]:
        found = {name: each for each in self.command.params if (name := _name_of(each)) not in _ONCE}
        # The proxy's own URL is always typed: the application's key goes there.
        takes_url = self.words[0] in ("check", "soak", "gateway")
        return {
            name: each
            for name, each in found.items()
            if isinstance(each, click.Option) or (name == "url" and takes_url)
        }

    def shares(self, name: str) -> bool:
        return self.words == ("check",) or name in _SHARED.get(self.words[0], ())


def apply_settings(context: click.Context, name: str, command: click.Command, arguments: Sequence[str]) -> None:
    """`context` is that of the group, and `arguments` follow the command's name."""
    subcommand = _Subcommand((name,), command)
    if isinstance(command, click.Group):
        if not arguments or not (inner := command.get_command(context, arguments[0])):
            return
        subcommand, arguments = _Subcommand((name, arguments[0]), inner), arguments[1:]
    if not (options := subcommand.options) or not set(context.help_option_names).isdisjoint(_before_program(arguments)):
        return
    typed = _typed(subcommand.command, arguments)
    layers = [_from_variables(subcommand)]
    if name == "check":
        _warn_of_misspelt_variables(subcommand)
    if file := find_settings():
        layers.append(_from_file(file, subcommand, context))
    chosen = {name: each for name, each in _choose(typed, layers, subcommand).items() if name in options}
    defaults: dict[str, Any] = {
        str(options[name].name): _value(name, each, options[name]) for name, each in chosen.items()
    }
    for word in reversed(subcommand.words):
        defaults = {word: defaults}
    context.default_map = defaults
    context.meta[FROM_FILE] = {name: each.source for name, each in chosen.items() if each.file}
    if from_file := [name for name, each in chosen.items() if each.file]:
        shown = (f"{name} = {' '.join(chosen[name].values)}" if name in _SHOWN else name for name in from_file)
        click.echo(one_line(f"Settings from {chosen[from_file[0]].source}: {', '.join(shown)}", 1_000), err=True)
    if variables := [each.source for each in chosen.values() if not each.file]:
        click.echo(f"Settings from the environment: {', '.join(variables)}", err=True)


def _name_of(parameter: click.Parameter) -> str:
    return max(parameter.opts, key=len).removeprefix("--")


def _before_program(arguments: Sequence[str]) -> Sequence[str]:
    return arguments[: arguments.index("--")] if "--" in arguments else arguments


def _typed(command: click.Command, arguments: Sequence[str]) -> dict[str, Any]:
    context = click.Context(command, resilient_parsing=True, **command.context_settings)
    given, _, _ = command.make_parser(context).parse_args([*arguments])
    values = {_name_of(each): given.get(str(each.name)) for each in command.params}
    return {name: value for name, value in values.items() if isinstance(value, str | list | bool)}


def _choose(typed: Mapping[str, Any], layers: Sequence[dict[str, Setting]], of: _Subcommand) -> dict[str, Setting]:
    """The first layer that has a setting gives it, unless an earlier one excludes it."""
    from wirecheck.wire.redaction import origin_of

    chosen: dict[str, Setting] = {}
    url = typed.get("url")
    for layer in layers:
        left_out = {*typed, *chosen}
        for one, other in _EXCLUSIVE:
            if one & {*typed, *chosen}:
                left_out |= other
            if other & {*typed, *chosen}:
                left_out |= one
        own_url = str(layer["url"].values[0]) if "url" in layer and layer["url"].values else None
        if own_url and url and origin_of(own_url) != origin_of(url):
            left_out |= _OF_THE_HOST
        if not own_url and of.words == ("proxy",):
            # It stands before the old provider as often as before the new one.
            left_out |= {name for name, each in layer.items() if each.is_shared}
        chosen |= {name: each for name, each in layer.items() if name not in left_out}
        url = url or own_url
    return chosen


def _from_variables(of: _Subcommand) -> dict[str, Setting]:
    found = {}
    for name in dict.fromkeys(("url", *of.options)):
        places = [(name,), (*of.words, name)] if of.shares(name) or name == "url" else [(*of.words, name)]
        for place in places:
            variable = _variable(*place)
            if text := os.environ.get(variable, "").strip():
                is_list = name in of.options and of.options[name].multiple
                found[name] = Setting(_split(name, text) if is_list else [text], variable, len(place) == 1)
    return found


def _variable(*place: str) -> str:
    return "_".join(("wirecheck", *place)).upper().replace("-", "_")


def _warn_of_misspelt_variables(of: _Subcommand) -> None:
    """It is no error, since users have variables of their own with this prefix."""
    prefix = _variable("")
    known = [_variable(*place, name).removeprefix(prefix) for name in of.options for place in ((), of.words)]
    for name in sorted(each.removeprefix(prefix) for each in os.environ if each.startswith(prefix)):
        if name not in known and "KEY" not in name and (nearest := get_close_matches(name, known, 1, cutoff=0.85)):
            warning = f"Warning: {prefix}{name} is not a setting. Did you mean {prefix}{nearest[0]}?"
            click.echo(one_line(warning), err=True)


def _split(name: str, text: str) -> list[str]:
    if name == "extra-body":
        return [text]
    parts = text.splitlines() if name == "header" else text.replace("\n", ",").split(",")
    return [part.strip() for part in parts if part.strip()]


def _from_file(file: SettingsFile, of: _Subcommand, context: click.Context) -> dict[str, Setting]:
    group = context.command
    assert isinstance(group, click.Group)
    commands = group.list_commands(context)
    top = dict(_entries(file, file.values))
    table: Any = top
    for word in of.words:
        inner = table.get(word)
        table = dict(_entries(file, inner)) if isinstance(inner, dict) else {}
    # `contract` is both a setting and a command.
    shared = {name: value for name, value in top.items() if not (name in commands and isinstance(value, dict))}
    check = group.get_command(context, "check")
    assert check
    found = {}
    for values, owner in ((shared, _Subcommand(("check",), check)), (table, of)):
        for name, value in values.items():
            _refuse_unknown(file, name, owner)
            setting = Setting(_listed(name, value), str(file.path), owner is not of, file.path)
            if holds_a_key(name, setting.values):
                raise _key_in_file(file, name)
            if owner is of or of.shares(name) or name == "url":
                found[name] = setting
    return found


def _entries(file: SettingsFile, table: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for key, value in table.items():
        name = key.strip().lower().replace("_", "-").removeprefix("--")
        name = _ALIASES.get(name, name)
        if name in seen:
            raise BadInput(f"{file.path}: `{name}` is given twice")
        seen.add(name)
        yield name, value


def _refuse_unknown(file: SettingsFile, name: str, of: _Subcommand) -> None:
    from wirecheck.wire.credentials import is_secret_name

    if name in of.options and name not in _NOT_IN_A_FILE:
        return
    if is_secret_name(name) and "env" not in name:
        raise _key_in_file(file, name)
    if name in _ONCE | _NOT_IN_A_FILE:
        raise BadInput(f"{file.path}: `{name}` cannot be set in a file. Give --{name} on the command line")
    nearest = get_close_matches(name, of.options, 1)
    hint = f"Did you mean `{nearest[0]}`?" if nearest else "A setting of another command goes under its name, as [soak]"
    raise BadInput(f"{file.path}: `{name}` is not a setting of `{' '.join(of.words)}`. {hint}")


def _key_in_file(file: SettingsFile, name: str) -> BadInput:
    return BadInput(
        f"{file.path}: `{name}` seems to hold a key, and a settings file must not. Put the key in WIRECHECK_API_KEY"
    )


def _listed(name: str, value: Any) -> list[Any]:
    """As they would be typed."""
    if name == "header" and isinstance(value, dict):
        return [f"{header}: {text}" for header, text in value.items()]
    if name == "extra-body" and isinstance(value, dict):
        return [json.dumps(value, default=str)]
    if name == "price" and isinstance(value, list):
        return [",".join(map(str, value))]
    values = value if isinstance(value, list) else [value]
    return [each if isinstance(each, dict | list) else str(each).strip() for each in values]


def _value(name: str, setting: Setting, option: click.Parameter) -> Any:
    where = f"{setting.source}: `{name}`" if setting.file else setting.source
    if not all(isinstance(each, str) and each for each in setting.values):
        raise BadInput(f"{where} must be text, a number, true or false")
    if len(setting.values) != 1 and not option.multiple:
        raise BadInput(f"{where} takes one value")
    values = [_beside(setting.file, name, each, option) if setting.file else each for each in setting.values]
    try:
        for each in values:
            converted = option.type.convert(each, None, None)
            if option.callback:
                option.callback(click.get_current_context(), option, (converted,) if option.multiple else converted)
    except click.BadParameter as error:
        raise BadInput(f"{where}: {error.message}") from None
    return values if option.multiple else values[0]


def _beside(file: Path, name: str, value: str, option: click.Parameter) -> str:
    """A path in a file starts at that file's folder."""
    from wirecheck.contracts.loading import BUILT_IN

    path = file.parent / value
    is_output = option.type is OUTPUT or name == "record"
    if is_output and not path.resolve().is_relative_to(file.parent.resolve()):
        raise BadInput(f"{file}: `{name}` must be inside the folder of this file")
    if isinstance(option.type, click.Path):
        return str(path)
    is_name = name == "contract" and value.lower() in BUILT_IN
    return str(path) if name in ("contract", "tokenizer") and not is_name and os.path.lexists(path) else value
