"""The small requests that are added where a run's own are too few to judge its failure rate."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, cycle, islice
from math import ceil
from typing import Any

from wirecheck.contracts.names import FAILURE_RATE
from wirecheck.engine.rates import (
    ADDED,
    FAILED,
    SECOND_SAMPLE,
    enough_to_show,
    failure_rate,
    is_above,
    is_below,
    rate,
    rates_of,
    share,
)
from wirecheck.engine.reasons import in_words
from wirecheck.experiment.calls import EMBEDDINGS, Call
from wirecheck.experiment.declaration import Phase, Probe, Spend, wire_probe
from wirecheck.experiment.outcome import Concluded, Outcome, broken, honoured, inconclusive
from wirecheck.experiment.prompts import to_copy
from wirecheck.experiment.trial import Trial, together
from wirecheck.probes.fingerprint import fingerprint
from wirecheck.wire.modes import MODES
from wirecheck.wire.run import RunRate

LARGEST_FIRST_SAMPLE = 4_000
"""Enough to show one in a thousand."""
_FEWEST_IN_A_MODE = 20
"""So that the clean replies of one mode cannot pass another that fails one request in five."""
_UNUSABLE = "requests failed on the first try"
_WHEN_NONE_IS_ALLOWED = 0.05
_LIMIT = 32
_LIKELY_REQUEST = Spend(1, 30, 10)


def sample_size(limit: float) -> int:
    """No sample shows a rate of 0, so that limit gets one that may show the opposite."""
    return min(enough_to_show(limit or _WHEN_NONE_IS_ALLOWED), LARGEST_FIRST_SAMPLE)


def most_tries(limit: float, checks: int) -> int:
    """Of each check of a row that has a limit of its own, over both samples. The row is judged on all together."""
    return (1 + SECOND_SAMPLE) * ceil(sample_size(limit) / checks)


def worst_above(seen: RunRate, limit: float) -> RunRate | None:
    """The mode in which the rate is shown to be above the limit, or else the whole if that is."""
    above = [each for each in seen.modes if is_above(each, limit)]
    return max(above, key=lambda each: each.low) if above else seen if is_above(seen, limit) else None


def too_thin(seen: RunRate, modes: Sequence[str], limit: float) -> RunRate | None:
    """The first of these modes that has too few requests to have a share in a pass."""
    return next((each for each in _in_each(seen, modes) if seen.modes and each.of < _fewest(limit)), None)


def _in_each(seen: RunRate, modes: Sequence[str]) -> list[RunRate]:
    counted = {each.id: each for each in seen.modes}
    return [counted.get(name) or rate(name, 0, 0) for name in modes]


def _fewest(limit: float) -> int:
    return min(_FEWEST_IN_A_MODE, sample_size(limit))


def rate_probe(limit: float, modes: Sequence[str], waived: float = 0.0) -> Probe:
    """`modes` may also name an API that has none, such as embeddings. A `waived` rate must be tested too."""
    size, allowed = sample_size(limit), max(limit, waived)

    async def sample(trial: Trial) -> Outcome:
        context, numbers = trial.context, count()

        def so_far() -> RunRate:
            # A contract is not judged by the fingerprint's requests, so they must not fill the sample.
            own = (reply for reply in context.transport.replies if reply.purpose.checks != (fingerprint.id,))
            return failure_rate(rates_of(own), modes) or rate(FAILED, 0, 0)

        async def send(names: Sequence[str], how_many: int) -> None:
            calls = [_small_call(trial, name, next(numbers)) for name in islice(cycle(names), max(0, how_many))]
            await together(map(context.transport.ask, calls))

        usable = [name for name in modes if MODES.get(name) in set(context.calibrations) - set(context.unusable)]
        usable = usable or [each.id for each in so_far().modes if each.id not in MODES]
        with suppress(Concluded):
            for each in _in_each(so_far(), usable):
                if not worst_above(so_far(), allowed):
                    await send([each.id], _fewest(limit) - each.of)
            # Streams fail most, and the probes' own requests are mostly unstreamed, so those must not fill the sample.
            streams = [name for name in usable if name in MODES and MODES[name].streamed] or usable
            if not worst_above(seen := so_far(), allowed):
                await send(streams, size - sum(each.of for each in _in_each(seen, streams)))
            seen = so_far()
            # Where the failures were, or clean replies in another mode would water them down.
            doubtful = [each.id for each in seen.modes if each.failed and not is_below(seen, limit)]
            doubtful = [each.id for each in seen.modes if share(each) > limit] or doubtful
            may_pass_its_waiver = any(share(each) > allowed for each in seen.modes) and not worst_above(seen, allowed)
            if may_pass_its_waiver or not worst_above(seen, limit):
                await send([name for name in doubtful if name in usable], SECOND_SAMPLE * size)
        return _outcome(trial, so_far(), limit, next(numbers))

    return wire_probe(
        FAILURE_RATE,
        sample,
        "How often does a valid request get an unusable reply on the first try?",
        likely=_LIKELY_REQUEST.times(size),
        runs_on=next((MODES[name] for name in reversed(modes) if name in MODES), None),
        phase=Phase.LAST,
        under_load=True,
    )


def _small_call(trial: Trial, name: str, number: int) -> Call:
    """Each is another request, so that no cache can answer it, and has a short answer that ends by itself."""
    label = f"{trial.context.nonces[0]}-{number}"
    if name not in MODES:
        model = trial.context.embedding_model or trial.context.model
        return Call(EMBEDDINGS, {"model": model, "input": [label]}, sample=ADDED)
    trial = trial.in_mode(MODES[name])
    return replace(trial.call(trial.prompt(to_copy(f"this is note {label}"), _LIMIT)), sample=ADDED)


def _outcome(trial: Trial, seen: RunRate, limit: float, added: int) -> Outcome:
    above, replies = worst_above(seen, limit), trial.context.transport.replies
    failures = [replies[at] for at in (above or seen).exchanges]
    # A retry that worked shows that the request was valid.
    trial.cite({reply.position: True for reply in replies if failures and reply.first_attempt is failures[0]})
    verdict = broken if above else honoured if is_below(seen, limit) else inconclusive
    reason, facts = _reason(seen, limit)
    return verdict(reason, *failures, **facts, added=added)


def _reason(seen: RunRate, limit: float, what: str = _UNUSABLE) -> tuple[str, dict[str, Any]]:
    shown = worst_above(seen, limit) or seen
    facts = {"failed": shown.failed, "of": shown.of, "low": shown.low, "high": shown.high, "limit": limit, "what": what}
    if is_above(shown, limit):
        return "rate_above", facts | {"where": f"in {shown.id}, " if shown.id in MODES else ""}
    if is_below(seen, limit):
        return "rate_within", facts
    return "rate_unseen" if not seen.of else "rate_open" if limit else "rate_never_zero", facts


def rate_in_words(seen: RunRate, limit: float, what: str = _UNUSABLE) -> str:
    return in_words(*_reason(seen, limit, what))
