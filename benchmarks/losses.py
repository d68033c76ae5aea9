"""Has the mock lose each part of each feature in each mode, one at a time, and lists what a run gets wrong.

    python -m benchmarks.losses [GLOB...]

The test suite does the same with one part a mode, and many losses to a run.
"""

import sys
from fnmatch import fnmatchcase

from tests.support.losses import is_named, others_accused, run_losing
from wirecheck.engine.selection import checks_of
from wirecheck.probes.catalogue import IN_REQUESTS


def main(globs):
    checks = [check for feature in IN_REQUESTS for check in checks_of(feature)]
    checks = [check for check in checks if any(fnmatchcase(str(check.id), glob) for glob in globs or ["*"])]
    named = blameless = 0
    for check in checks:
        run = run_losing([check], modes=(check.probe.home[0].name, check.mode.name))
        found, others = is_named(check, run), others_accused([check], run)
        named, blameless = named + found, blameless + (not others)
        if others or not found:
            accused = [(result.id, result.reason) for result in others[:5]]
            print(
                f"{check.id}: {'named' if found else run.result(str(check.id)).summary}; accused {accused}", flush=True
            )
    print(f"{len(checks)} losses: {named} named, {blameless} with no other result accused")
    return named == blameless == len(checks)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
