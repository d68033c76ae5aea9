"""Where a soak's calls are missing, asks the probe of `check` whether the server is why."""

from contextlib import suppress
from dataclasses import replace

from wirecheck.contracts.shares import CALLS
from wirecheck.engine.check import run_check
from wirecheck.engine.diagnosis import CannotCheck
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.soak.shares import modes_that_lack_calls
from wirecheck.wire.left_behind import joined
from wirecheck.wire.run import Cost, Result, ResultId, Run, Stop
from wirecheck.wire.vocabulary import Verdict

_ACCUSING = (Verdict.IGNORED, Verdict.REJECTED, Verdict.BROKEN)


def with_cause_of_missing_calls(run: Run, target: Target, options: Options) -> Run:
    """`options.budget` is the whole soak's. Only a result that accuses the server is kept, with its exchanges."""
    modes = modes_that_lack_calls(run.soak) if run.soak else []
    left = (options.budget or 0) - run.cost.input_tokens - run.cost.output_tokens
    if not modes or run.stopped or left <= 0:
        return run
    wanted = frozenset(str(ResultId(CALLS.probes[0], mode=mode)) for mode in modes)
    with suppress(CannotCheck):
        asked = run_check(target, replace(options, needed=wanted, budget=left))
        run = replace(run, cost=_sum(run.cost, asked.cost), left_behind=joined(run.left_behind, asked.left_behind))
        if asked.stopped:
            return replace(run, stopped=asked.stopped) if asked.stopped is Stop.INTERRUPTED else run
        for result in asked.results:
            if result.id in wanted and result.verdict in _ACCUSING:
                run = _including(run, result, asked)
    return run


def _including(run: Run, result: Result, origin: Run) -> Run:
    cited = dict.fromkeys((*result.exchanges, *result.controls, *result.deciding))
    moved = {old: new for new, old in enumerate(cited, len(run.exchanges))}
    result = replace(
        result,
        exchanges=tuple(moved[at] for at in result.exchanges),
        controls=tuple(moved[at] for at in result.controls),
        control=None if result.control is None else moved[result.control],
        deciding=tuple(moved[at] for at in result.deciding),
    )
    exchanges = (*run.exchanges, *(origin.exchanges[at] for at in cited))
    return replace(run, results=(*run.results, result), exchanges=exchanges)


def _sum(one: Cost, other: Cost) -> Cost:
    return Cost(
        one.requests + other.requests,
        one.input_tokens + other.input_tokens,
        one.output_tokens + other.output_tokens,
        round(one.seconds + other.seconds, 2),
    )
