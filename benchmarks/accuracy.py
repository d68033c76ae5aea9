"""How often a decided verdict is wrong, over seeded runs on the mock, its personalities and its faults.

    python -m benchmarks.accuracy [--runs 200] [--mixed]
    python -m benchmarks.accuracy --every-fault

The truth is the table in tests/faults/expected.py. A verdict is one feature in one mode, or one other probe; parts,
bare ids do not count again. Most probes are untouched by any one fault, so the share is also given for
the probes that the run's faults change, in all their modes.

The exit status is 1 if one of those verdicts is wrong, a fault is missed in one of its modes, a claim in the table is
unused, a probe crashes, or 1% of all verdicts are wrong.
"""

import argparse
import sys
from collections import Counter
from random import Random

from tests.faults.expected import EXPECTED, NO_RUN
from tests.faults.truth import check, decided, missed, true_verdicts, unused, wrong
from wirecheck.mock.faults import FAULTS

TARGET = 0.01
MUST_BE_ZERO = ("changed_wrong", "runs_with_a_miss", "unused", "crashes")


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


def whole_run(names, **options):
    """A default run, or a deep one if the default leaves out a probe that shows the fault."""
    effects = [EXPECTED[name] for name in names]
    run = check(names, *effects, **options)
    left_out = {result.id for result in run.results if result.reason == "deep_only"}
    if any(left_out.intersection(missed(run, effect)) for effect in effects):
        print(f"{' + '.join(names)}: needs --deep")
        return check(names, *effects, deep=True, **options)
    return run


def seeded_runs(subjects, *, timed=True):
    for seed, names in enumerate(subjects):
        yield names, whole_run(names, seed=seed, timed=timed)


def runs_on_every_fault():
    for name in (*named("personality"), *named("fault")):
        yield [name], whole_run([name])


def measure(runs, tell=print):
    """`runs` has pairs: the names of some faults, and a whole run on them."""
    tally = Counter()
    for number, (names, run) in enumerate(runs):
        effects = [EXPECTED[name] for name in names]
        changed = {probe_id for effect in effects for probe_id in effect.probes}
        untrue = wrong(run, *effects)
        # A personality can hide a fault: a model that refuses `stop` cannot be seen to ignore it.
        unreported = missed(run, effects[0]) if len(effects) == 1 else []
        needless = unused(run, effects[0]) if len(effects) == 1 else []
        tally.update(
            runs=1,
            decided=len(decided(run)),
            wrong=len(untrue),
            changed=sum(result.feature in changed for result in decided(run)),
            changed_wrong=sum(result.feature in changed for result in untrue),
            inconclusive=sum(result.verdict == "inconclusive" and not result.is_part for result in run.originals),
            runs_with_a_miss=1 if unreported else 0,
            unused=len(needless),
            crashes=len(run.bugs),
        )
        where = f"run {number}, {' + '.join(names) or 'clean'}:"
        for result in untrue:
            truth = " or ".join(sorted(true_verdicts(result.id, *effects)))
            tell(f"{where} {result.id} is {result.verdict}, not {truth}: {result.summary[:100]!a}")
        if unreported:
            tell(f"{where} did not report {', '.join(unreported)}")
        if needless:
            tell(f"{where} no result bears out {', '.join(needless)}")
    return tally


def failures(tally):
    """The names of the counts that are too high."""
    found = [name for name in MUST_BE_ZERO if tally[name]]
    if tally["wrong"] >= TARGET * tally["decided"]:
        found.append("wrong")
    return found


def share(part, whole):
    return f"{part:,} of {whole:,} ({part / max(1, whole):.2%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--every-fault", action="store_true", help="one run on each fault and each personality")
    parser.add_argument("--mixed", action="store_true", help="give each sampled fault a personality too")
    options = parser.parse_args()
    runs = runs_on_every_fault() if options.every_fault else seeded_runs(subjects(options.runs, mixed=options.mixed))
    tally = measure(runs, lambda line: print(line, flush=True))
    print(f"runs: {tally['runs']}; with something unreported: {tally['runs_with_a_miss']}; crashes: {tally['crashes']}")
    print("unused claims:", tally["unused"])
    print("wrong, of decided verdicts:", share(tally["wrong"], tally["decided"]))
    print("wrong, of those on probes that the faults change:", share(tally["changed_wrong"], tally["changed"]))
    print("inconclusive:", share(tally["inconclusive"], tally["inconclusive"] + tally["decided"]))
    sys.exit(bool(failures(tally)))


if __name__ == "__main__":
    main()
