"""Whether `agent` is judged rightly at planted rates of cut streams, and how often the intervals hold the truth.

python -m benchmarks.rates [verdicts] [intervals] [exact]
"""

import sys
from collections import Counter
from math import comb

from tests.support.contracts import check
from tests.support.planted import planted
from wirecheck.contracts.contract import Contract, Row, rate_row, with_default_modes
from wirecheck.contracts.format import ProbeRow
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.sampling import sample_size
from wirecheck.engine.rates import SECOND_SAMPLE, failure_rate, is_above, is_below, rate

RUNS, SMALL_RUNS = 20, 60


def verdicts():
    agent = load_contract("agent")
    for share in (0.2, 0.0):
        states, requests = Counter(), []
        for seed in range(RUNS):
            with planted(share, seed) as url:
                run = check(url, agent)
            states[judge(run, agent).state.value] += 1
            requests.append(run.cost.requests)
        print(f"{share:.0%} cut: {dict(states)}, in {min(requests)} to {max(requests)} requests", flush=True)


def intervals():
    """Through both samples, since a second that depends on the first could bias the interval."""
    rows = Row("stream.basic", ProbeRow(probe=["stream.basic"], undecided="pass")), rate_row(0.05)
    contract = Contract("streams", rows=with_default_modes(rows))
    for share in (0.01, 0.05, 0.2):
        held, states = 0, Counter()
        for seed in range(SMALL_RUNS):
            with planted(share, 1000 * round(share * 100) + seed) as url:
                run = check(url, contract)
            seen = failure_rate(run.rates, ["chat-stream"])
            held += seen.low <= share <= seen.high
            states.update(row.state.value for row in judge(run, contract).rows if row.id == rows[1].id)
        print(f"{share:.0%} cut: {held} of {SMALL_RUNS} intervals hold it; the row: {dict(states)}", flush=True)


def exact():
    """What `intervals` tends to, by the binomial distribution and with no request."""
    limit, size = 0.05, sample_size(0.05)

    def chances(share, of):
        return [(failed, comb(of, failed) * share**failed * (1 - share) ** (of - failed)) for failed in range(of + 1)]

    for share in (0.01, 0.05, 0.2):
        ends = []
        for failed, chance in chances(share, size):
            first = rate("", failed, size)
            more = 0 if is_above(first, limit) or is_below(first, limit) else SECOND_SAMPLE * size
            ends += [(rate("", failed + later, size + more), chance * then) for later, then in chances(share, more)]
        held = sum(chance for seen, chance in ends if seen.low <= share <= seen.high)
        fails, passes = (sum(chance for seen, chance in ends if test(seen, limit)) for test in (is_above, is_below))
        print(f"{share:.0%} cut: {held:.1%} of intervals hold it; the row fails {fails:.1%} and passes {passes:.1%}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("verdicts", "intervals", "exact"):
        {"verdicts": verdicts, "intervals": intervals, "exact": exact}[name]()
