"""Says which of the options that were given can have no effect, so that none is dropped in silence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from wirecheck.wire.text import one_line

if TYPE_CHECKING:
    from wirecheck.contracts.running import Needs
    from wirecheck.engine.selection import Check, Options

_LEFT_OUT_BY = {
    "not_quick": "--quick leaves it out",
    "not_needed": "the contract does not need it",
    "deep_only": "it needs --deep",
}


def warn_unused(flag: str, why: str) -> None:
    click.echo(one_line(f"Warning: {flag} has no effect: {why}."), err=True)


def warn_unused_by_plan(files: Mapping[str, object]) -> None:
    for flag in (flag for flag, path in files.items() if path):
        warn_unused(flag, "--plan sends nothing and saves no run")


def warn_unused_selection(needs: "Needs", rows: list[str], embedding_flags: Sequence[str] = ()) -> None:
    """`rows` are the ids of the contract's rows."""
    for flag, why in _unused(needs, rows, embedding_flags):
        warn_unused(flag, why)


def _unused(needs: "Needs", rows: list[str], embedding_flags: Sequence[str]) -> Iterator[tuple[str, str]]:
    from wirecheck.engine.selection import checks_of, selected_checks, selects, why_not
    from wirecheck.probes.catalogue import PROBES
    from wirecheck.wire.reading import Api

    def chosen(options: "Options") -> set["Check"]:
        """On any server: which API it has first is not known yet."""
        primaries = Api if options.quick else (Api.CHAT, *options.needed_instead)
        return {check for primary in primaries for check in selected_checks(options, primary)}

    options, own = needs.options, [*rows, *(probe.id for probe in needs.extra)]
    checks = chosen(options)
    for glob in options.only if len(options.only) > 1 or needs.extra else ():
        alone = replace(options, only=(glob,))
        if not chosen(alone) and not any(selects(name, [glob], options.skip) for name in own):
            reasons = {why_not(check, alone) for probe in PROBES.values() for check in checks_of(probe)}
            why = next((words for reason, words in _LEFT_OUT_BY.items() if reason in reasons), "")
            yield f"--only {glob}", why or "it names a rule, or --skip or --mode leave it out"
    if not needs.extra:
        for mode in options.modes:
            if not any(check.about and check.about.name == mode for check in checks):
                yield f"--mode {mode}", "nothing that is selected is tested in it"
        if not any(check.api is Api.EMBEDDINGS for check in checks):
            for flag in embedding_flags:
                yield flag, "no probe of embeddings is selected"
    if options.burst and not any(check.probe.id == "errors.rate_limit" for check in checks):
        yield "--burst", "the probe errors.rate_limit is not selected"
