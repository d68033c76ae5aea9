"""Click takes the last of an option that is given twice, and the user would think that each had counted."""

from collections.abc import Sequence
from copy import copy

import click

from wirecheck.cli.exits import BadInput

_HINTS = {
    "--model": "This command tests one; `check` compares several",
    "--contract": "To test against several contracts, write one file with `extends: [FIRST, SECOND]`",
    "--targets": "List all the targets in one file",
}


def refuse_repeats(command: click.Command, arguments: Sequence[str]) -> None:
    """For every option of every command that takes one value. No value is quoted, since it may be a key."""
    options = [each for each in command.params if isinstance(each, click.Option)]
    single = [copy(each) for each in options if not (each.multiple or each.is_flag or each.count)]
    for option in single:
        option.multiple = True
    context = click.Context(command, resilient_parsing=True, **command.context_settings)
    parser = command.make_parser(context)
    for option in single:
        option.add_to_parser(parser, context)
    given, rest, _ = parser.parse_args([*arguments])
    for option in single:
        values, flag = given.get(option.name or ""), option.opts[0]
        if isinstance(values, list) and len(set(map(str, values))) > 1:
            hint = _HINTS.get(flag.removesuffix("-a").removesuffix("-b"), "Give it once")
            raise BadInput(f"{flag} is given more than once, with different values. {hint}")
    if isinstance(command, click.Group) and rest and (inner := command.get_command(context, rest[0])):
        refuse_repeats(inner, rest[1:])
