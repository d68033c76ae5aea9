"""What a run is likely to spend. `costs.json` has what each probe spends by itself, on the mock without a fault."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.resources import files
from math import sqrt
from typing import NamedTuple

from wirecheck.engine.rates import SECOND_SAMPLE
from wirecheck.engine.selection import QUICK_REQUESTS, Check, Options, checks_of, selected, selected_checks
from wirecheck.experiment.context import Calibration
from wirecheck.experiment.declaration import Phase, Probe, Spend, Tier
from wirecheck.probes.witness.window import sizes_tried
from wirecheck.wire.modes import Mode

_MEASURED = json.loads((files("wirecheck.engine") / "costs.json").read_text("utf-8"))
_WHOLE_RUN, _ALL_ALONE = Spend(*_MEASURED["whole run"]), Spend(*_MEASURED["all alone"])
_UNMEASURED = [4, 600, 100], [2, 300, 50], 0.0
_CALIBRATION = Spend(2, 40, 32)
"""Of one mode."""
_SMALL_REQUEST = Spend(1, 20, 12)

THINKING = (100, 600)
"""The tokens that hosted models think on a trivial prompt, in recorded traffic."""
_ANSWER_TOKENS = 40
_NEED_AN_ANSWER = 0.56
"""Where the limit bounds the thinking: the requests that are given room for it, for each that a plain model takes."""
_LEAST, _LEAST_WITHOUT_APIS = 0.5, 0.3
_WITH_FAULTS = (2.4, 2.8, 3.5)
"""The requests, input and output on the lab's servers, with a margin, for each on a server without faults."""
_TOOL_TEMPLATE = 350
"""The tokens with which a real model is told how to call tools, in each request that has any.."""


class Forecast(NamedTuple):
    low: Spend
    high: Spend


def cost_alone(probe: Probe, *, in_further_mode: bool = False) -> Spend:
    """The cost of all its parts in one mode."""
    return probe.likely or Spend(*_MEASURED["probes"].get(probe.id, _UNMEASURED)[in_further_mode])


def planned_spend(options: Options, extra: Sequence[Probe] = ()) -> Spend:
    return likely_spend([*selected_checks(options), *(check for probe in extra for check in checks_of(probe))], options)


def likely_spend(checks: Iterable[Check], options: Options) -> Spend:
    """On a server without faults, whose model does not think. A window counts only where one is required."""
    parts: Counter[tuple[Probe, Mode | None]] = Counter()
    tries: dict[tuple[Probe, Mode | None], int] = {}
    for check in checks:
        parts[key := (check.probe, check.mode)] += 1
        tries[key] = max(tries.get(key, 1), _likely_tries(check, options))
    shared, own, seen = Spend(), _CALIBRATION.times(len({mode for _, mode in parts})), set()
    for (probe, mode), count in parts.items():
        if probe.likely:
            own = own.plus(probe.likely.times(tries[probe, mode]))
        elif probe.tier is not Tier.DEEP:
            # Parts share most of their requests.
            share = sqrt(count / len(probe.uses[mode] if mode else probe.cases))
            shared = shared.plus(cost_alone(probe, in_further_mode=probe in seen).times(share))
            own = own.plus(cost_alone(probe).times(share * (tries[probe, mode] - 1)))
        seen.add(probe)
    names = {probe.id for probe in seen}
    crowd = options.concurrency if "endpoint.isolation" in names else 0
    own = own.plus(_SMALL_REQUEST.times(crowd + (options.burst if "errors.rate_limit" in names else 0)))
    long_modes = {mode for probe, mode in parts if mode and probe.searches_window}
    total = own.plus(_with_controls_shared(shared)).plus(_long_prompts(options, len(long_modes)))
    return total._replace(requests=min(total.requests, QUICK_REQUESTS)) if options.quick else total


def before_contact(likely: Spend, options: Options) -> Forecast:
    """From a server that has few of the APIs, to one with many faults and a model that thinks at length."""
    high = with_thinking(_with_faults(likely, options), likely, THINKING[1], bounded=True)
    return Forecast(likely.times(_LEAST_WITHOUT_APIS), high)


def after_calibration(likely: Spend, calibrations: Sequence[Calibration], options: Options) -> Forecast:
    low, high = likely.times(_LEAST), _with_faults(likely, options)
    if thinking := [each for each in calibrations if each.thinking]:
        bounded, tokens = all(each.headroom for each in thinking), usual_thinking(thinking)
        # A few samples of something that varies sixfold say little, unless they are far below what is usual.
        most = max(2 * tokens, THINKING[1]) if tokens >= THINKING[0] else 3 * tokens
        low = with_thinking(low, low, min(tokens // 2, THINKING[0]), bounded=bounded)
        high = with_thinking(high, likely, most, bounded=bounded)
    return Forecast(low, high)


def usual_thinking(thinking: Sequence[Calibration]) -> int:
    return sum(each.thinking_tokens for each in thinking) // len(thinking)


def with_thinking(spend: Spend, plain: Spend, tokens: int, *, bounded: bool) -> Spend:
    """Adds what a model that thinks this many tokens would write in the requests of `plain`."""
    each = _NEED_AN_ANSWER * (tokens + _ANSWER_TOKENS) if bounded else tokens
    return spend.plus(Spend(output_tokens=round(plain.requests * each)))


def _with_faults(likely: Spend, options: Options) -> Spend:
    most = Spend(*(round(amount * times) for amount, times in zip(likely, _WITH_FAULTS, strict=True)))
    requests = min(most.requests, QUICK_REQUESTS) if options.quick else most.requests
    in_templates = round(requests * _share_with_tools(options) * _TOOL_TEMPLATE)
    return Spend(requests, max(most.input_tokens, likely.input_tokens + in_templates), most.output_tokens)


def _share_with_tools(options: Options) -> float:
    """Of the requests of the selected probes."""
    costs = [_MEASURED["probes"].get(probe.id, _UNMEASURED) for probe in selected(options)]
    return sum(first[0] * share for first, _, share in costs) / max(1, sum(first[0] for first, _, _ in costs))


def _with_controls_shared(alone: Spend) -> Spend:
    """The more probes a run has, the more they share: from nothing for one, to what a whole run shows."""
    shares = zip(alone, _ALL_ALONE, _WHOLE_RUN, strict=True)
    return Spend(*(round(own / (1 + (every / whole - 1) * own / every)) for own, every, whole in shares))


def _long_prompts(options: Options, modes: int) -> Spend:
    """One mode searches for the window, and each other gets the longest prompt."""
    if not (options.window and modes):
        return Spend()
    sizes = sizes_tried(options.window, deep=False, past_window=options.past_window)
    sizes += sizes[-1:] * (modes - 1)
    return Spend(len(sizes), sum(sizes))


def _likely_tries(check: Check, options: Options) -> int:
    """A contract's second sample is seldom needed, and generated requests are sent once."""
    if check.probe.under_load or (check.probe.phase is Phase.COMBINED and check.mode):
        return 1
    return max(options.repeat, options.times(check) // (1 + SECOND_SAMPLE))
