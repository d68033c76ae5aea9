"""How often the report of a whole run on one fault leads with one entry, and that entry names the fault.

    python -m benchmarks.reports [--sample N]

The ids that name a fault are those that tests/faults/expected.py says it changes. A fault that changes none, such as
a 503 that a retry mends, has nothing to lead with and is left out.
"""

import argparse
import sys
from collections import Counter
from random import Random

from benchmarks.accuracy import named, share
from tests.faults.expected import EXPECTED
from tests.faults.leading import ids_naming, listed_problems, names
from tests.faults.truth import check

TARGET = 0.95


def measure(runs, tell=print):
    """`runs` has pairs of a fault's name and a run on it."""
    tally = Counter()
    for name, run in runs:
        entries = listed_problems(run)
        ids, leads = [entry.id for entry in entries], bool(entries) and names(entries[0], EXPECTED[name])
        tally.update(faults=1, leads=leads, alone=leads and len(ids) == 1)
        if not leads or len(ids) > 1:
            tell(f"{name}: {', '.join(ids) or 'no entry'}")
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sample", type=int, help="so many faults, drawn with a fixed seed, in place of all")
    faults = [name for name in named("fault") if ids_naming(EXPECTED[name])]
    chosen = sorted(faults, key=lambda name: Random(name).random())[: parser.parse_args().sample]
    tally = measure(((name, check([name], EXPECTED[name])) for name in chosen), lambda line: print(line, flush=True))
    print("the first entry names the fault:", share(tally["leads"], tally["faults"]))
    print("and is the only one:", share(tally["alone"], tally["faults"]))
    sys.exit(tally["leads"] < TARGET * tally["faults"])


if __name__ == "__main__":
    main()
