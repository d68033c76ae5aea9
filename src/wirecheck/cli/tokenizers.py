"""Loads the tokenizers that `--tokenizer` and the targets file name, before anything is sent."""

from collections.abc import Sequence

from wirecheck.cli.exits import BadInput
from wirecheck.cli.targets_file import NamedTarget
from wirecheck.cli.unused import warn_unused
from wirecheck.engine.selection import Options, selected
from wirecheck.engine.tokenizers import load_tokenizer
from wirecheck.wire.tokenizer import ReferenceTokenizer

_USERS = {"usage.input_count", "usage.output_count"}


def tokenizers_for(
    targets: Sequence[NamedTarget], given: str | None, options: Options
) -> dict[str, ReferenceTokenizer]:
    """Returns them by the name of the target. A target's own comes before `given`."""
    names = {each.name: each.tokenizer or given for each in targets}
    if given is None and not any(names.values()):
        return {}
    if _USERS.isdisjoint(probe.id for probe in selected(options)):
        if given is not None:
            warn_unused("--tokenizer", "this run has neither usage.input_count nor usage.output_count")
        return {}
    try:
        return {target: load_tokenizer(name) for target, name in names.items() if name is not None}
    except ValueError as error:
        raise BadInput(str(error)) from None
