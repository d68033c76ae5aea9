"""python -m benchmarks.blind [SLUG...]: what a default check says of each plant and not of the mock.

Without a slug it runs the trial. The word `regression` stands for every plant of the regression set.
"""

import sys
from functools import cache

from benchmarks.blind.front import KEY, Plant, planted
from benchmarks.blind.plants import PLANTS
from benchmarks.blind.trial import TRIAL
from wirecheck.engine.check import run_check
from wirecheck.engine.target import Target
from wirecheck.hosting.server import running

_SHOWN = 4
_KNOWN = TRIAL | PLANTS


def complaints(plant):
    with running(planted(plant)) as url:
        run = run_check(Target(url, "mock-1", KEY, use_proxy=False))
    results = [result for result in run.results if result.differs]
    findings = [finding for finding in run.findings if finding.severity in ("error", "warning")]
    return {each.id: each.summary for each in [*results, *findings]}


@cache
def clean(personality):
    return complaints(Plant(personality=personality))


def main(slugs):
    if unknown := [slug for slug in slugs if slug not in _KNOWN]:
        sys.exit(f"No such plant: {', '.join(unknown)}. The slugs are in trial.tsv and reports.tsv.")
    found = 0
    for slug in slugs:
        known = clean(_KNOWN[slug].personality)
        new = [(name, summary) for name, summary in complaints(_KNOWN[slug]).items() if name not in known]
        found += bool(new)
        lines = [f"    {name}: {summary[:160]!a}" for name, summary in new[:_SHOWN]]
        print(f"{slug}: {len(new)} new" if new else f"{slug}: MISSED", *lines, sep="\n", flush=True)
    print(f"{found} of {len(slugs)} plants drew a complaint that the clean mock does not.")


if __name__ == "__main__":
    main([*PLANTS] if sys.argv[1:] == ["regression"] else sys.argv[1:] or [*TRIAL])
