"""Where the marks of a plot go. The templates draw them."""

from collections.abc import Callable, Sequence
from math import ceil, floor, log10
from typing import NamedTuple

from wirecheck.engine.rates import percent
from wirecheck.report.measures import time_taken
from wirecheck.wire.measures import Measures, Percentiles, Proportion, Soak

LEFT, RIGHT, TOP, BOTTOM = 58, 336, 12, 172
"""The edges of a latency plot, in a box of 350 by 212."""
_COLOURS = 8


class Tick(NamedTuple):
    at: float
    label: str


class IntervalBar(NamedTuple):
    label: str
    words: str
    low: float
    middle: float
    high: float
    """Each position is in percent of the plot's width."""


class RatePlot(NamedTuple):
    bars: list[IntervalBar]
    ticks: list[Tick]


class Point(NamedTuple):
    x: float
    median: float
    slow: float
    words: str


class Series(NamedTuple):
    label: str
    colour: int
    points: list[Point]


class LatencyPlot(NamedTuple):
    title: str
    series: list[Series]
    across: list[Tick]
    up: list[Tick]


def rate_plot(rates: Sequence[tuple[str, Proportion]]) -> RatePlot | None:
    if not (rates := [(label, seen) for label, seen in rates if seen.of > 0]):
        return None
    marks = _marks(min(1.0, max(seen.high for _, seen in rates)))
    bars = [
        IntervalBar(
            label,
            f"{percent(seen.count / seen.of)} of {seen.of:,}, 95% interval {percent(seen.low)} to {percent(seen.high)}",
            *(round(100 * value / marks[-1], 2) for value in (seen.low, seen.count / seen.of, seen.high)),
        )
        for label, seen in rates
    ]
    return RatePlot(bars, [Tick(round(100 * mark / marks[-1], 2), f"{mark * 100:g}%") for mark in marks])


def latency_plots(soaks: Sequence[tuple[str, Soak]]) -> list[LatencyPlot]:
    picks: dict[str, Callable[[Measures], Percentiles | None]] = {
        "Time to first token": lambda each: each.time_to_first_token,
        "Time between tokens": lambda each: each.time_between_tokens,
        "Total time": lambda each: each.whole_time,
    }
    return [plot for title, pick in picks.items() if (plot := _latency_plot(title, soaks, pick))]


def _latency_plot(
    title: str, soaks: Sequence[tuple[str, Soak]], pick: Callable[[Measures], Percentiles | None]
) -> LatencyPlot | None:
    """Concurrencies stand evenly apart, since they are usually chosen by doubling."""
    found = [
        (
            label,
            {int(each.name): seen for each in soak.by_concurrency if each.name.isdecimal() and (seen := pick(each))},
        )
        for label, soak in soaks
    ]
    if not (levels := sorted({level for _, each in found for level in each})):
        return None
    marks = _marks(max(seen.p95 for _, each in found for seen in each.values()))
    across = {level: round(LEFT + (RIGHT - LEFT) * (at + 0.5) / len(levels), 1) for at, level in enumerate(levels)}

    def up(seconds: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * seconds / marks[-1], 1)

    def point(level: int, seen: Percentiles) -> Point:
        words = f"at {level}: median {time_taken(seen.p50)}, 95th percentile {time_taken(seen.p95)}"
        return Point(across[level], up(seen.p50), up(seen.p95), words)

    scale, unit = (1, "s") if marks[-1] >= 2 else (1000, "ms")
    return LatencyPlot(
        title,
        [
            Series(label, at % _COLOURS, [point(*item) for item in sorted(each.items())])
            for at, (label, each) in enumerate(found)
        ],
        [Tick(x, str(level)) for level, x in across.items()],
        [Tick(up(mark), f"{mark * scale:g} {unit}") for mark in marks],
    )


def _marks(most: float) -> list[float]:
    """Round numbers from 0, the last of which is at least `most`."""
    most = most if 1e-6 < most < 1e9 else 1e-3
    power = 10.0 ** floor(log10(most / 5))
    step = next(power * each for each in (1, 2, 5, 10) if power * each * 5 >= most)
    return [step * at for at in range(ceil(most / step - 1e-9) + 1)]
