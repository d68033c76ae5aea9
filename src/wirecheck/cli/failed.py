"""`--failed`: what a saved run leaves to do, as a selection."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import ceil, log
from pathlib import Path

from wirecheck.api.judged import contract_at_hand
from wirecheck.cli.exits import BadInput, CouldNotTell
from wirecheck.cli.files import read_run, read_runs
from wirecheck.contracts.contract import Contract
from wirecheck.contracts.judgement import RowState
from wirecheck.contracts.judging import judge
from wirecheck.engine.rates import SECOND_SAMPLE
from wirecheck.engine.selection import Options, selects
from wirecheck.engine.target import Target
from wirecheck.report.ownership import PLAIN_FIELDS, PLAIN_HEADERS
from wirecheck.wire.credentials import is_secret_name
from wirecheck.wire.modes import mode_of
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Finding, Result, Run, Stop, single_checks
from wirecheck.wire.text import one_line
from wirecheck.wire.vocabulary import Severity, Verdict

_MAY_RUN_NOW = ("needs", "control_refused", "not_in_journal", *Stop)
"""The reasons for a skip that another try, or a mended server, may remove."""
_CHANCE_TO_MISS = 0.05
_RAREST = 0.05
"""A fault that was rarer than this gets the tries of one that is this rare."""


def left_to_do(
    path: Path, options: Options, contract: Contract | None, targets: Sequence[Target]
) -> tuple[Options, Contract | None]:
    """The selection, and the contract: by default the one that the run was made with, as it is now."""
    run = read_run(path)
    if run.soak or run.lint or not run.results:
        raise BadInput(f"--failed needs a run that `wirecheck check` saved, and {path} holds no check")
    if run.contract and not contract:
        contract = contract_at_hand(run.contract) or contract_at_hand(str(path.parent / run.contract))
        if not contract:
            raise BadInput(f"{path} was made with {one_line(run.contract, 200)}, which cannot be read. Give --contract")
    if lacking := [name for target in targets for name in _added_before(run, target)]:
        raise BadInput(
            f"{path} was made with {one_line(lacking[0], 100)}, and a fault may depend on that. Give it again, or use "
            "--only"
        )
    names = [name for name in _failed_ids(run, contract) if selects(name, options.only, ())]
    if not names:
        among = " among what --only selects" if options.only else ""
        raise CouldNotTell(f"nothing failed or was undecided in {path}{among}, so nothing is run")
    skip, modes = options.skip or run.skip, options.modes or run.modes
    return replace(options, only=tuple(names), skip=skip, modes=modes, repeats=_repeats(run)), contract


def refuse_replacing_whole_runs(paths: Iterable[Path | None]) -> None:
    for path in (each for each in paths if each and each.is_file()):
        runs: list[Run] = []
        with suppress(BadInput):
            runs += read_runs(path).values()
        if any(not (run.only or run.stopped) for run in runs):
            raise BadInput(
                f"--failed saves only a part of a run, which would overwrite the whole run in {path}. Give --json "
                "another file"
            )


def _added_before(run: Run, target: Target) -> Iterator[str]:
    """The run's settings for embeddings, and the fields and headers of its plainest request, that this target lacks."""
    if run.target.embedding_url and not target.embedding_url:
        yield "--embedding-url"
    if run.target.embedding_model and not target.embedding_model:
        yield "--embedding-model"
    first = next((each for each in map(Reading, run.exchanges) if mode_of(each)), None)
    if first:
        fields = first.request.keys() - PLAIN_FIELDS - target.extra_body.keys()
        yield from (f"the field {name} of --extra-body" for name in sorted(fields))
        given = {name.lower() for name in (*target.headers, target.auth_header)}
        headers = first.exchange.request.headers.keys() - PLAIN_HEADERS - given
        yield from (f"--header {name}" for name in sorted(headers) if not is_secret_name(name))


def _failed_ids(run: Run, contract: Contract | None) -> list[str]:
    """With a contract, its rows. Without one, all that the report lists as wrong or undecided."""
    judged = judge(run, contract).rows
    rows = [row for row in judged if row.state in (RowState.FAILED, RowState.UNDECIDED, RowState.WARNED)]
    if run.stopped:
        # A rule or a rate has passed only on the requests that were sent by then.
        rows += [row for row in judged if row.state is RowState.UNCHECKED or not row.result or row.rate]
    if contract:
        return list(dict.fromkeys(row.id for row in rows))
    results = run.originals
    # A rule is only tested by the requests that can break it.
    chosen = {result.id for result in results if _is_open(result)}
    chosen.update(check for finding in _faults(run) for check in _askers(run, finding))
    others = [row.id for row in rows if not (row.result and row.result.id.startswith(row.id))]
    return list(dict.fromkeys([*_shortest(results, chosen), *(finding.id for finding in _faults(run)), *others]))


def _is_open(result: Result) -> bool:
    return result.is_fault or result.verdict is Verdict.INCONCLUSIVE or result.reason in _MAY_RUN_NOW


def _faults(run: Run) -> list[Finding]:
    return [finding for finding in run.findings if finding.severity is not Severity.NOTE]


def _askers(run: Run, finding: Finding) -> list[str]:
    """For each mode, one check that got a reply which breaks the rule."""
    citing = {at: each.id for each in single_checks(run.results) for at in each.exchanges}
    by_mode = {}
    for position in reversed(finding.exchanges):
        exchange = run.exchanges[position]
        # A check does not cite an attempt that a retry replaced.
        if asker := citing.get(position) or next(iter(exchange.purpose.checks if exchange.purpose else ()), None):
            by_mode[mode_of(Reading(exchange))] = asker
    return list(by_mode.values())


def _repeats(run: Run) -> dict[str, int]:
    """One try would pass a fault that comes only sometimes, so its check gets enough to meet it 19 times in 20."""
    shares = {each.id: each.rate.failed / each.rate.of for each in run.originals if each.differs and each.rate}
    rates = {rate.id: rate.failed / rate.of for rate in run.rates if rate.of}
    for finding in (each for each in _faults(run) if not _is_steady(run, each)):
        shares = dict.fromkeys(_askers(run, finding), rates.get(finding.id, 0.0)) | shares
    tries = {name: log(_CHANCE_TO_MISS, 1 - max(_RAREST, share)) for name, share in shares.items() if share < 1}
    # The engine makes a fifth of the tries, and the others only where those disagree.
    return {name: ceil(number) * (1 + SECOND_SAMPLE) for name, number in tries.items()}


def _is_steady(run: Run, finding: Finding) -> bool:
    """Whether the rule was broken more than once, and by every reply to each request that broke it."""
    broken, by_request = set(finding.exchanges), defaultdict(set)
    for position, exchange in enumerate(run.exchanges):
        by_request[exchange.request.url, exchange.request.body].add(position in broken)
    return len(broken) > 1 and all(len(seen) == 1 for seen in by_request.values())


def _shortest(results: Iterable[Result], chosen: set[str]) -> Iterator[str]:
    """A whole stands for its parts only where all of them are chosen."""
    parts: dict[str, list[str]] = {}
    for result in results:
        own = parts.setdefault(result.whole_id, [])
        if result.is_part:
            own.append(result.id)
    for whole, own in parts.items():
        if chosen.issuperset(own or [whole]):
            yield whole
        else:
            yield from (name for name in own if name in chosen)
