"""Whole runs and contracts on the imitations of the vendors' models in tests/faults/vendor_models.py.

python -m benchmarks.vendors [MODEL ...] [--seed N] [--contract NAME]... [--no-contracts]

It prints each thing that is not as it should be, and exits 1 if there is any.
"""

import argparse
import sys

from tests.faults.vendor_models import MODELS
from tests.faults.vendor_runs import contract_complaints, default_run, run_complaints


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--contract", action="append", help="only these, and no default run")
    parser.add_argument("--no-contracts", action="store_true")
    options, found = parser.parse_args(), 0
    if unknown := set(options.models) - set(MODELS):
        parser.error(f"no imitation is named {min(unknown)}")
    for name in options.models or MODELS:
        if not options.contract:
            run = default_run(name, seed=options.seed)
            found += report(f"{name}, default run of {run.cost.requests} requests", run_complaints(name, run))
        meant = f"{MODELS[name].holds} {MODELS[name].fails}".split()
        for contract in () if options.no_contracts else options.contract or meant:
            found += report(f"{name}, {contract}", contract_complaints(name, contract, seed=options.seed))
    return 1 if found else 0


def report(title, complaints):
    print(f"{title}: {'wrong' if complaints else 'right'}", *complaints, sep="\n  ", flush=True)
    return len(complaints)


if __name__ == "__main__":
    sys.exit(main())
