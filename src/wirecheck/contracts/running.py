"""Runs what a contract needs, and no more."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from wirecheck.contracts.contract import Contract, RateRow, Row, WindowRow
from wirecheck.contracts.custom import custom_probe
from wirecheck.contracts.format import CustomRow, ProfileRow, RuleRow
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.profiles.conversation import Conversation
from wirecheck.contracts.profiles.steps import step_probe
from wirecheck.contracts.sampling import most_tries, rate_probe
from wirecheck.contracts.subjects import is_selected, subjects_of
from wirecheck.engine.check import Progress, run_check
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.experiment.declaration import Phase, Probe
from wirecheck.wire.reading import Api
from wirecheck.wire.run import Run


class Needs(NamedTuple):
    options: Options
    extra: list[Probe]
    """Custom rows, replayed requests and samples for the failure rate: they run beside the selected probes."""


def needs_of(options: Options, contract: Contract | None, replay: Sequence[Probe] = ()) -> Needs:
    """Without a contract, the options alone select."""
    if options.budget:
        required = (row for row in (contract or load_contract()).rows if row.terms.on_failure != "warn")
        options = replace(options, first=_needed(required, options))
    if contract is None:
        return Needs(options, [*replay])
    rows = [row for row in contract.rows if is_selected(row, options)]
    instead = {api: _needed(others, options) for api, others in contract.without_chat.items()}
    window = max((row.terms.tokens for row in rows if isinstance(row.terms, WindowRow)), default=options.window)
    custom = [custom_probe(row.id, row.terms, _parts(row, options)) for row in rows if isinstance(row.terms, CustomRow)]
    custom += [_step(row, row.terms, options) for row in rows if isinstance(row.terms, ProfileRow)]
    needs = replace(options, needed=_needed(rows, options), needed_instead=instead, window=window)
    needs = replace(needs, repeats={} if options.quick else _repeats(rows, options))
    sampling = [
        rate_probe(row.terms.limit, [name for name in row.modes if name in (options.modes or row.modes)])
        for row in rows
        if isinstance(row.terms, RateRow) and not options.quick
    ]
    return Needs(needs, [*custom, *replay, *sampling])


def _step(row: Row, terms: ProfileRow, options: Options) -> Probe:
    talk = Conversation(terms.request, terms.sends_back or ())
    # A client's further shapes go later, so that a cause which they share with its first is searched for once.
    phase = Phase.COMBINED if terms.steps else Phase.MAIN
    return step_probe(row.id, talk, Api(terms.api), _parts(row, options), terms.ways[0], phase)


def _repeats(rows: Iterable[Row], options: Options) -> dict[str, int]:
    repeats: dict[str, int] = {}
    for row in rows:
        if (limit := row.terms.max_failure_rate) is None or isinstance(row.terms, WindowRow):
            continue
        if isinstance(row.terms, RuleRow):
            names = {str(check.id) for check in row.checks}
        else:
            names = {each.id for each in subjects_of(row) if each.is_run(options)}
        repeats |= {name: max(repeats.get(name, 1), most_tries(limit, len(names))) for name in names}
    return repeats


def _needed(rows: Iterable[Row], options: Options) -> frozenset[str]:
    return frozenset(str(check.id) for row in rows if options.deep or not row.only_if_deep for check in row.checks)


def _parts(row: Row, options: Options) -> tuple[str, ...]:
    return tuple(each.part for each in subjects_of(row) if each.part and each.is_run(options))


def run_contract(
    target: Target,
    options: Options,
    contract: Contract | None,
    *,
    replay: Sequence[Probe] = (),
    on_progress: Callable[[Progress], None] = lambda _: None,
) -> Run:
    """`replay` comes from `replay.replay_probes`. Raises what `run_check` raises."""
    options, extra = needs_of(options, contract, replay)
    return run_check(target, options, extra=extra, on_progress=on_progress)
