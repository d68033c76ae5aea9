"""Whether an entry of a report names a fault."""

from tests.faults.truth import true_verdicts
from wirecheck.probes.catalogue import targets_of
from wirecheck.wire.run import ResultId


def ids_naming(effect):
    """The probes whose verdict the fault changes, and the rules that it breaks."""
    changed = [name for name, verdicts in effect.verdicts.items() if not verdicts <= true_verdicts(name)]
    features = {each.feature for name in changed for each in (ResultId.parse(name), *targets_of(name))}
    return features | set(effect.rules)


def entry_naming(digest, effect):
    """The first that stands under one of those ids, or else has one among its twins."""
    named = ids_naming(effect)
    twins = (entry for entry in digest.problems if any(twin.id in named for twin in entry.twins))
    return next((entry for entry in digest.problems if entry.id in named), None) or next(twins, None)
