"""What a run will spend: a run on the mock gives the likely figure, and the ceiling gives the bound."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from wirecheck.engine.check import run_check
from wirecheck.engine.selection import Options, ceiling, selected, selected_checks
from wirecheck.engine.target import Target
from wirecheck.experiment.declaration import Probe, Spend
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.wire.modes import MODES
from wirecheck.wire.price import Price
from wirecheck.wire.run import Cost

_KEY = "sk-wirecheck-estimate"


@dataclass(frozen=True)
class CostEstimate:
    probes_by_layer: dict[str, int]
    likely: Cost
    most: Spend
    budget: int | None
    modes: list[str]
    price: Price | None = None


def estimate_cost(options: Options, extra: Sequence[Probe] = ()) -> CostEstimate:
    probes = [*selected(options), *extra]
    with running(create_app(api_key=_KEY, seed=0)) as url:
        target = Target(url, "mock-1", _KEY, use_proxy=False)
        run = run_check(target, replace(options, budget=None, rpm=None, timeout=Options().timeout), extra=extra)
    used = {check.about for check in selected_checks(options)}
    modes = [name for name, mode in MODES.items() if mode in used]
    return CostEstimate(
        Counter(probe.layer for probe in probes),
        run.cost,
        ceiling(options, extra),
        options.budget,
        modes,
        options.price,
    )
