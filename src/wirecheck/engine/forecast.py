"""What a run is likely to spend, before its probes have sent anything."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from wirecheck.engine.selection import QUICK_REQUESTS, Check, Options
from wirecheck.experiment.context import Calibration
from wirecheck.experiment.declaration import Spend
from wirecheck.wire.jsontext import to_json_text

THINKING = (100, 600)
"""The tokens that hosted models think on a trivial prompt, in recorded traffic."""
# What a probe that meets no fault spends of its share, as measured on the mock.
_FIRST_MODE, _OTHER_MODE = Spend(130, 45, 35), Spend(50, 30, 15)
"""In thousandths."""
_NEED_AN_ANSWER = 0.65
"""Where the limit bounds the thinking: the requests that are given room for it, for each that a plain model takes."""
_ANSWER_TOKENS = 40


class Notice(NamedTuple):
    """Something that the user should hear of before the run ends."""

    reason: str
    facts: dict[str, Any]


def likely_spend(checks: Iterable[Check]) -> Spend:
    """On a model that does not think."""
    seen, total = set(), [0.0, 0.0, 0.0]
    for probe, _ in dict.fromkeys((check.probe, check.mode) for check in checks):
        for at, part in enumerate(_OTHER_MODE if probe in seen else _FIRST_MODE):
            total[at] += probe.share[at] * part / 1000
        seen.add(probe)
    return Spend(*map(round, total))


def with_thinking(plain: Spend, tokens: int, *, bounded: bool) -> Spend:
    each = _NEED_AN_ANSWER * (tokens + _ANSWER_TOKENS) if bounded else tokens
    return plain._replace(output_tokens=plain.output_tokens + round(plain.requests * each))


def forecast(
    checks: Iterable[Check], calibrations: Sequence[Calibration], spent: Spend, options: Options
) -> Iterator[Notice]:
    """What the run expects once it knows the model."""
    plain = Spend(*(amount * options.repeat for amount in likely_spend(checks)))
    if options.quick:
        plain = plain._replace(requests=min(plain.requests, QUICK_REQUESTS - spent.requests))
    more, price = plain, options.price
    if thinking := [each for each in calibrations if each.thinking]:
        samples = [each.thinking_tokens for each in thinking]
        yield Notice("thinks", {"tokens": sum(samples) // len(samples)})
        # A few samples of something that varies sixfold are drawn toward what is usual, unless they are far below it.
        samples += [sum(THINKING) // 2] * (max(samples) >= THINKING[0])
        more = with_thinking(plain, sum(samples) // len(samples), bounded=all(each.headroom for each in thinking))
    total = Spend(*map(sum, zip(spent, more, strict=True)))
    yield Notice("expects", total._asdict() | {"cost": price and price.of(total.input_tokens, total.output_tokens)})
    if switch := next((each.off_switch for each in thinking if each.off_switch), None):
        saved = more.output_tokens - plain.output_tokens
        yield Notice(
            "could_save", {"switch": to_json_text(switch), "tokens": saved, "cost": price and price.of(0, saved)}
        )
