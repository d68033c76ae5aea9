"""What the shell offers for the values of options."""

from pathlib import Path

import click
from click.shell_completion import CompletionItem


def complete_id(_context: click.Context, _option: click.Parameter, typed: str) -> list[str]:
    from wirecheck.probes.catalogue import result_ids
    from wirecheck.rules.catalogue import RULES

    known = [*(name for name in dict.fromkeys(result_ids()) if ("@" in name) == ("@" in typed)), *RULES]
    return [identifier for identifier in known if identifier.startswith(typed)]


def complete_selection(context: click.Context, option: click.Parameter, typed: str) -> list[str]:
    """The layers first, since there are hundreds of ids."""
    ids = complete_id(context, option, typed)
    return ids if "." in typed else list(dict.fromkeys(name.partition(".")[0] for name in ids))


def complete_contract(_context: click.Context, _option: click.Parameter, typed: str) -> list[CompletionItem]:
    """Bash takes either words or files. So files are words too, until a folder is typed."""
    from wirecheck.contracts.loading import BUILT_IN

    files = sorted(path.name for path in Path().glob("*.y*ml"))
    names = [CompletionItem(name) for name in (*BUILT_IN, *files) if name.startswith(typed)]
    return names or [CompletionItem(typed, type="file")]
