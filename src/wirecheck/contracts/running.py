"""Runs what a contract needs, and no more."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from wirecheck.contracts.contract import Contract, RateRow, Row, WindowRow
from wirecheck.contracts.custom import custom_probe
from wirecheck.contracts.format import CustomRow, ProbeRow, ProfileRow, RuleRow
from wirecheck.contracts.held import holding
from wirecheck.contracts.loading import default_contract
from wirecheck.contracts.names import WINDOW_PROBE
from wirecheck.contracts.rerunning import expected_rules, rows_named, rows_watched
from wirecheck.contracts.sampling import most_tries, rate_probe
from wirecheck.contracts.subjects import is_selected, subjects_of
from wirecheck.contracts.waivers import TRIES_FOR_A_VALUE
from wirecheck.engine.check import run_check
from wirecheck.engine.journal import Journal
from wirecheck.engine.progress import Progress
from wirecheck.engine.rates import SECOND_SAMPLE
from wirecheck.engine.selection import Options, checks_of, selects
from wirecheck.engine.target import Target
from wirecheck.experiment.declaration import Phase, Probe
from wirecheck.probes.fingerprint import fingerprint
from wirecheck.probes.workload.steps import step_probe
from wirecheck.wire.reading import Api
from wirecheck.wire.run import Run


class Needs(NamedTuple):
    options: Options
    extra: list[Probe]
    """Custom rows, replayed requests and samples for the failure rate: they run beside the selected probes."""


def needs_of(options: Options, contract: Contract | None, replay: Sequence[Probe] = (), model: str = "") -> Needs:
    """Without a contract, the options alone select. Without a model's name, the rows for every name are taken."""
    if contract and model:
        due = (row for row in contract.rows if row.terms.is_for(model) or row.id in options.only)
        contract = replace(contract, rows=tuple(due))
    required = (row for row in (contract or default_contract()).rows if row.terms.on_failure != "warn")
    options = replace(options, first=_needed(required, options))
    if contract is None:
        return Needs(_with_requests_of_rules(options), [*replay])
    return _needs_of_contract(contract, options, replay)


def _with_requests_of_rules(options: Options) -> Options:
    """A rule that `--only` names sends no request, so the probes that give it a chance are selected too."""
    named = [*rows_named(default_contract().every_row, options), *expected_rules(options)] if options.only else []
    added = (str(check.id) for row in named for check in (*row.checks, *row.checks_within))
    return replace(options, only=tuple(dict.fromkeys((*options.only, *added))))


def _needs_of_contract(contract: Contract, given: Options, replay: Sequence[Probe]) -> Needs:
    named = rows_named(contract.every_row, given)
    # Where such rows are named it is the rows that select, since they need probes that `--only` does not name.
    options = replace(given, only=()) if named else given
    watched = [row for row in rows_watched(named, contract) if is_selected(row, options)]
    rows = [row for row in contract.rows if is_selected(row, given) or row in watched]
    instead = {
        api: _needed([row for row in others if not named or is_selected(row, given)], options)
        for api, others in contract.without_chat.items()
    }
    needs = replace(
        _with_window_search(options, contract, rows),
        needed=_needed(rows, options),
        needed_instead=instead,
        repeats={} if options.quick else {**given.repeats, **_for_waivers(rows, contract), **_repeats(rows, options)},
    )
    custom = [custom_probe(row.id, row.terms, _parts(row, options)) for row in rows if isinstance(row.terms, CustomRow)]
    steps = [_step(row, row.terms, options) for row in rows if isinstance(row.terms, ProfileRow)]
    sampling = []
    for row in rows:
        if isinstance(row.terms, RateRow) and not options.quick:
            modes = [name for name in row.modes if not options.modes or name in options.modes]
            sampling.append(rate_probe(row.terms.limit, modes, _waived_rate(row, contract)))
    if selects(fingerprint.id, given.only, given.skip):
        needs = _with_fingerprint(needs, rows, [*custom, *steps])
    return Needs(needs, [*custom, *steps, *replay, *sampling])


def _with_fingerprint(options: Options, rows: Iterable[Row], own: Iterable[Probe]) -> Options:
    """No row needs it, but any run may become a baseline. An application that only embeds has no use for it."""
    checks = [*(check for row in rows for check in row.checks), *(check for each in own for check in checks_of(each))]
    if all(check.api in (None, Api.EMBEDDINGS) for check in checks):
        return options
    return replace(options, needed=frozenset([*(options.needed or ()), fingerprint.id]))


def _with_window_search(options: Options, contract: Contract, selected: Iterable[Row]) -> Options:
    """All the contract's rows shape the search, so that a row which is asked for alone gets the same prompts."""
    windows = [row.terms.tokens for row in contract.rows if isinstance(row.terms, WindowRow)]
    if not windows or not any(check.probe.id == WINDOW_PROBE for row in selected for check in row.checks):
        return options
    others = [row for row in contract.rows if not isinstance(row.terms, WindowRow)]
    return replace(
        options,
        window=max(windows),
        past_window=any(check.probe.searches_window for row in others for check in row.checks),
        window_with_tools=any(isinstance(row.terms, ProbeRow) and row.id.startswith("tools.") for row in others),
    )


def _waived_rate(row: Row, contract: Contract) -> float:
    naming = (each for each in contract.waivers if any(subject.is_covered_by(each) for subject in subjects_of(row)))
    return max((each.max_failure_rate or 0.0 for each in naming), default=0.0)


def _step(row: Row, terms: ProfileRow, options: Options) -> Probe:
    # A client's further shapes go later, so that a cause which they share with its first is searched for once.
    phase = Phase.COMBINED if terms.steps else Phase.MAIN
    return step_probe(row.id, terms.workload, _parts(row, options), terms.ways[0], phase)


def _for_waivers(rows: Iterable[Row], contract: Contract) -> dict[str, int]:
    """One try cannot show that a fault has become more frequent than its waiver allows."""
    valued = [each for each in contract.waivers if each.max_failure_rate is not None]
    subjects = (
        each for row in rows if valued and isinstance(row.terms, ProbeRow | CustomRow) for each in subjects_of(row)
    )
    # The engine makes a fifth of the tries, and the others only where those disagree.
    tries = TRIES_FOR_A_VALUE * (1 + SECOND_SAMPLE)
    return {each.id: tries for each in subjects if any(map(each.is_covered_by, valued))}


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
    run = [row for row in rows if options.deep or not row.only_if_deep]
    within = (check for row in run for check in row.checks_within if options.deep or not check.is_deep)
    own = (check for row in run for check in row.checks if options.deep or not row.leaves_to_deep(check))
    retried = (check for row in run for check in row.checks_of_retries)
    return frozenset(str(check.id) for check in (*own, *within, *retried))


def _parts(row: Row, options: Options) -> tuple[str, ...]:
    return tuple(each.part for each in subjects_of(row) if each.part and each.is_run(options))


def run_contract(
    target: Target,
    options: Options,
    contract: Contract | None,
    *,
    replay: Sequence[Probe] = (),
    journal: Journal | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Run:
    """`replay` comes from `replay.replay_probes`. Raises what `run_check` raises."""
    needs = needs_of(options, contract, replay, target.model)
    run = run_check(target, needs.options, extra=needs.extra, journal=journal, on_progress=on_progress)
    # More may have run than the user selected, and only that selection is judged.
    return holding(replace(run, only=options.only), contract, target.redactor)
