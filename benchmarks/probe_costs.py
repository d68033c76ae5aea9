"""Measures what each probe spends on the mock without a fault, and writes `engine/costs.json`.

    python -m benchmarks.probe_costs

The forecast of a run and the order of its queue come from that file. It has for each probe the cost in its first
mode, the cost in each further one, and the share of its requests that offer tools. A probe that it lacks counts as
a small one.
"""

import json
from collections import defaultdict
from importlib.resources import files

from benchmarks.outside import spent_on
from tests.support.endpoints import endpoint
from wirecheck.engine.selection import Options, selected
from wirecheck.experiment.declaration import Spend


def by_mode(run):
    """What the checks of each mode were the first to ask for, in the order of the modes. Calibration is left out."""
    spent = defaultdict(Spend)
    for exchange in (each for each in run.exchanges if each.purpose.checks):
        mode = exchange.purpose.checks[0].partition("@")[2]
        spent[mode] = spent[mode].plus(spent_on(exchange))
    return spent


def share_with_tools(run):
    own = [each.request.body for each in run.exchanges if each.purpose.checks]
    return round(sum(b'"tools":' in body or b'"functions":' in body for body in own) / max(1, len(own)), 2)


def total(spends):
    return Spend(*map(sum, zip(Spend(), *spends, strict=True)))


def main():
    probes, all_alone = {}, Spend()
    with endpoint(token_delay=0) as served:
        whole = total(by_mode(served.check(skip=("stream.buffering",))).values())
        for probe in selected(Options()):
            spent = by_mode(run := served.check(only=(probe.id,)))
            first, *further = [spent[mode.name] for mode in probe.uses] or [total(spent.values())]
            probes[probe.id] = first, total(further).times(1 / max(1, len(further))), share_with_tools(run)
            all_alone = all_alone.plus(total(spent.values()))
    rows = ",\n".join(f"  {json.dumps(name)}: {json.dumps(costs)}" for name, costs in probes.items())
    head = f'{{"whole run": {json.dumps(whole)}, "all alone": {json.dumps(all_alone)}, "probes": {{'
    (files("wirecheck.engine") / "costs.json").write_text(f"{head}\n{rows}\n}}}}\n")


if __name__ == "__main__":
    main()
