"""How often a decided verdict is wrong, over seeded runs on the mock, its personalities and its faults.

    python -m benchmarks.accuracy [--runs 200] [--every-fault] [--mixed]

The truth is the table in tests/faults/expected.py. A verdict counts once for each probe of each run; the parts of a
probe do not count again. Most probes are untouched by any one fault, so the share is also given for the verdicts that
the run's faults should change.
"""

import argparse
import sys
from collections import Counter
from random import Random

from tests.faults.expected import EXPECTED, NO_RUN
from tests.faults.truth import check, decided, missed, true_verdicts, wrong
from wirecheck.mock.faults import FAULTS

TARGET = 0.01


def named(kind):
    return [name for name, fault in FAULTS.items() if fault.kind == kind and name not in NO_RUN]


def subjects(runs, *, mixed=False):
    """Of each ten runs, one is on the clean mock, three on a personality, and six on a fault."""
    personalities, faults = named("personality"), Random(0).sample(named("fault"), len(named("fault")))
    for seed in range(runs):
        round_, place = divmod(seed, 10)
        if place == 0:
            yield []
        elif place <= 3:
            yield [personalities[(3 * round_ + place) % len(personalities)]]
        else:
            yield [faults[(6 * round_ + place - 4) % len(faults)], *Random(seed).sample(personalities, int(mixed))]


def measure(subjects, tell=print, *, timed=True):
    tally = Counter()
    for seed, names in enumerate(subjects):
        effects = [EXPECTED[name] for name in names]
        run = check(names, *effects, seed=seed, timed=timed)
        should_change = {probe_id for effect in effects for probe_id in effect.verdicts}
        untrue = wrong(run, *effects)
        # A personality can hide a fault: a model that refuses `stop` cannot be seen to ignore it.
        unreported = missed(run, effects[0]) if len(effects) == 1 else []
        tally.update(
            runs=1,
            decided=len(decided(run)),
            wrong=len(untrue),
            changed=sum(result.id in should_change for result in decided(run)),
            changed_wrong=sum(result.id in should_change for result in untrue),
            inconclusive=sum(result.verdict == "inconclusive" and not result.is_part for result in run.results),
            runs_with_a_miss=bool(unreported),
            crashes=len(run.bugs),
        )
        where = f"seed {seed}, {' + '.join(names) or 'clean'}:"
        for result in untrue:
            truth = " or ".join(sorted(true_verdicts(result.id, *effects)))
            tell(f"{where} {result.id} is {result.verdict}, not {truth}: {result.summary[:100]!a}")
        if unreported:
            tell(f"{where} did not report {', '.join(unreported)}")
    return tally


def share(part, whole):
    return f"{part:,} of {whole:,} ({part / max(1, whole):.2%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--every-fault", action="store_true", help="one run on each fault, in place of the sample")
    parser.add_argument("--mixed", action="store_true", help="give each sampled fault a personality too")
    options = parser.parse_args()
    chosen = ([name] for name in named("fault")) if options.every_fault else subjects(options.runs, mixed=options.mixed)
    tally = measure(chosen, lambda line: print(line, flush=True), timed=not options.every_fault)
    print(f"runs: {tally['runs']}; with something unreported: {tally['runs_with_a_miss']}; crashes: {tally['crashes']}")
    print("wrong, of decided verdicts:", share(tally["wrong"], tally["decided"]))
    print("wrong, of those that a fault or personality should change:", share(tally["changed_wrong"], tally["changed"]))
    print("inconclusive:", share(tally["inconclusive"], tally["inconclusive"] + tally["decided"]))
    sys.exit(tally["wrong"] >= TARGET * tally["decided"])


if __name__ == "__main__":
    main()
