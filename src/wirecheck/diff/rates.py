"""Whether the failure rate is shown to have changed."""

from wirecheck.contracts.names import FAILURE_RATE
from wirecheck.diff.changes import UNSEEN, Change, Effect
from wirecheck.engine.rates import FAILED, failure_rate, percent, share, with_interval
from wirecheck.wire.run import Run, RunRate
from wirecheck.wire.vocabulary import layer_of


def changes_of_rate(before: Run, after: Run) -> list[Change]:
    """Only intervals that do not overlap count, since a baseline is compared with run after run."""
    old, new = failure_rate(before.rates), failure_rate(after.rates)
    if not (old and new):
        return [_change(None, new, Effect.NEWLY_FOUND)] if new and new.failed and not before.rates else []
    earlier = {each.id: each for each in old.modes}
    pairs = [(earlier[each.id], each) for each in new.modes if each.id in earlier]
    both = [each.id for each, _ in pairs]
    if both or not (old.modes and new.modes):
        pairs.append((failure_rate([old], both or None) or old, failure_rate([new], both or None) or new))
    # A single failure among a few requests has an interval that is too narrow.
    risen = [_change(was, now, Effect.REGRESSION) for was, now in pairs if now.failed > 1 and now.low > was.high]
    fallen = [_change(was, now, Effect.IMPROVEMENT) for was, now in pairs if was.failed > 1 and now.high < was.low]
    return (risen or fallen)[:1]


def _change(was: RunRate | None, now: RunRate, effect: Effect) -> Change:
    where = "" if now.id == FAILED else f"in {now.id}, "
    summary = f"{where}{with_interval(now)} first replies could not be used"
    return Change(
        "rate",
        layer_of(FAILURE_RATE),
        FAILURE_RATE,
        percent(share(was)) if was else UNSEEN,
        percent(share(now)),
        effect,
        summary + (f"; before, {with_interval(was)}" if was else ""),
        was.exchanges if was else (),
        now.exchanges,
    )
