"""How soon a default run finds a fault of the mock, and what it costs to kill and resume one.

python -m benchmarks.engine curve [--sample N]    the share of faults that are found within so many tokens
python -m benchmarks.engine resume [--sample N]   whole runs on faults drawn at random, each cut at a random reply
"""

import argparse
from itertools import accumulate
from random import Random

from benchmarks.accuracy import named, share
from benchmarks.outside import spent_on
from tests.faults.expected import EXPECTED
from tests.faults.leading import ids_naming, makes_a_problem
from tests.faults.truth import KEY, check
from tests.support.endpoints import endpoint, verdicts
from wirecheck.contracts.running import needs_of
from wirecheck.engine.check import run_check
from wirecheck.engine.journal import Journal
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target

MARKS = (2_000, 5_000, 10_000, 20_000, 30_000, 50_000, 80_000)
TARGET = 30_000


def drawn(how_many):
    """Faults that a default run should report, in an order that does not change when others are added."""
    effects = {name: EXPECTED[name] for name in named("fault")}
    names = [name for name, each in effects.items() if makes_a_problem(each) and not (each.deep or each.timeout)]
    return sorted(names, key=lambda name: Random(name).random())[:how_many]


def tokens_to_find(run, effect):
    """Up to the reply that confirms a difference, or the first that breaks a rule. None if it is not found."""
    ids = ids_naming(effect)
    confirmed = (each for each in run.originals if each.differs and each.facts.get("confirmed", True))
    positions = [max(each.deciding or each.exchanges) for each in confirmed if each.feature in ids]
    positions += [each.exchanges[0] for each in run.findings if each.id in ids and each.severity != "note"]
    return [*accumulate(spent_on(each).tokens for each in run.exchanges)][min(positions)] if positions else None


def curve(sample):
    found, first = [], needs_of(Options(), None).options.first
    for name in drawn(sample):
        # Most are found early, and a budget changes nothing in a run before it stops it.
        runs = (
            check([name], EXPECTED[name], budget=budget, first=first) for budget in (12_000, 2 * TARGET, 10_000_000)
        )
        tokens = next(filter(None, (tokens_to_find(run, EXPECTED[name]) for run in runs)), None)
        found += [tokens] if tokens else []
        if not tokens or tokens > TARGET:
            print(f"{name}: {tokens or 'not found'}", flush=True)
    for mark in MARKS:
        print(f"within {mark:,} tokens: {share(sum(tokens <= mark for tokens in found), len(found))}")


def resume(sample):
    for name in drawn(sample or 10):
        with endpoint(name, key=KEY) as served:
            target, lines = Target(served.url, "mock-1", KEY), []
            whole = run_check(target, journal=Journal(lines.append))
            kept, before = Random(f"cut {name}").randrange(2, len(lines) - 1), len(served.seen)
            resumed = run_check(target, journal=Journal.read(lines[:kept], [].append))
            # As many as may be in flight are lost too.
            requests = kept - 1 + 4 + len(served.seen) - before
        changed = [name for name, verdict in verdicts(resumed).items() if verdicts(whole)[name] != verdict]
        more = requests / whole.cost.requests - 1
        print(f"{name}: cut at {kept} of {whole.cost.requests}, {more:+.1%} requests; changed: {changed}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["curve", "resume"])
    parser.add_argument("--sample", type=int, help="so many faults, in place of all, or of ten")
    arguments = parser.parse_args()
    globals()[arguments.what](arguments.sample)
