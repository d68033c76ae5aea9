"""Compares two runs: their verdicts, findings, failure rates, shapes of replies, embedding spaces and models."""

from wirecheck.contracts.contract import Contract
from wirecheck.contracts.shares import same_reply_in_words
from wirecheck.diff.changes import Diff, Effect
from wirecheck.diff.coverage import decided
from wirecheck.diff.findings import changes_of_finding
from wirecheck.diff.fingerprints import change_of_space
from wirecheck.diff.models import change_of_model
from wirecheck.diff.rates import changes_of_rate
from wirecheck.diff.rows import Weighed, by_contract
from wirecheck.diff.run_shapes import changes_of_shape
from wirecheck.diff.shares import changes_of_shares, without_causes
from wirecheck.diff.side import Side
from wirecheck.diff.verdicts import across_modes, changes_of_verdict, worth_showing
from wirecheck.engine.reasons import in_words
from wirecheck.probes.fingerprint import fingerprint
from wirecheck.wire.run import Run
from wirecheck.wire.vocabulary import layer_rank


def diff_runs(before: Run, after: Run, contract: Contract | None = None) -> Diff:
    old, new = Side(without_causes(before)), Side(without_causes(after))
    changes = [*changes_of_verdict(old, new), *changes_of_finding(old, new)]
    changes += changes_of_shape(old, new, changes)
    changes += changes_of_rate(before, after)
    weighed = by_contract(changes, old, new, contract) if contract else Weighed(changes)
    shares = changes_of_shares(before, after, contract)
    space = change_of_space(old, new, weighed.dimensions)
    mended = {at for each in changes if each.effect is Effect.IMPROVEMENT for at in each.exchanges_before}
    model = change_of_model(before, after, mended)
    changes = [*space.changes, *model.changes, *across_modes(worth_showing(weighed.changes, new)), *shares.changes]
    changes.sort(key=lambda change: (list(Effect).index(change.effect), layer_rank(change.layer)))
    in_both = {new.results[identifier].feature for identifier in decided(old) & decided(new)}
    compared = len(in_both)
    in_either = len({side.results[identifier].feature for side in (old, new) for identifier in decided(side)})
    if after.stopped:
        caveat = f"the second run is incomplete: {in_words(after.stopped)}"
    elif before.stopped:
        caveat = f"the first run is incomplete: {in_words(before.stopped)}"
    elif before.soak and after.soak:
        caveat = shares.caveat if before.rates and after.rates else "a soak has no replies"
        caveat = same_reply_in_words(after.soak) or same_reply_in_words(before.soak) or caveat
    elif not compared and (before.results or after.results or not (before.exchanges and after.exchanges)):
        caveat = "no probe was decided in both runs"
    elif in_both == {fingerprint.id} and model.model and model.model.why_not:
        caveat = f"the model was not compared, since {model.model.why_not}"
    elif weighed.undecided:
        row = weighed.undecided[0]
        caveat = f"the contract's row {row.id} is undecided in the second run: {row.summary.rstrip('.')}"
    else:
        caveat = space.caveat
    name = contract.name if contract else ""
    return Diff(
        before.target,
        after.target,
        tuple(changes),
        compared,
        name,
        weighed.still_failing,
        caveat,
        weighed.newly_failing,
        in_either - compared,
        space.state,
        model.model,
        model.counts,
    )
