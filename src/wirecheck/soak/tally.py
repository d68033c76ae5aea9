"""Adds samples up, in memory that does not grow with their number."""

from collections import Counter
from math import inf

from ddsketch import DDSketch

from wirecheck.engine.rates import proportion
from wirecheck.soak.samples import Sample
from wirecheck.wire.caching import CacheUse
from wirecheck.wire.measures import Measures, Percentiles

_ACCURACY = 0.001
_QUANTILES = (0.01, 0.1, 0.5, 0.9, 0.95, 0.99)


class SampleTally:
    def __init__(self) -> None:
        self.requests = self.input_tokens = self.output_tokens = self.most_in_flight = 0
        self._cache = CacheUse()
        self.causes: Counter[str] = Counter()
        self.rules: Counter[str] = Counter()
        self._calls: Counter[bool] = Counter()
        self._arguments: Counter[bool] = Counter()
        self._outputs: Counter[bool] = Counter()
        self._first, self._between, self._speed, self._whole = (DDSketch(_ACCURACY) for _ in range(4))
        self._began, self._ended = inf, -inf

    def add(self, sample: Sample, began: float = 0.0, ended: float = 0.0, in_flight: int = 0) -> None:
        self.requests += 1
        self.input_tokens += sample.input_tokens
        self.output_tokens += sample.output_tokens
        self.most_in_flight = max(self.most_in_flight, in_flight)
        self._began, self._ended = min(self._began, began), max(self._ended, ended)
        self.causes.update([sample.cause] if sample.cause else ())
        self._cache += sample.cache
        self.rules.update(sample.rules)
        self._calls.update(() if sample.call_made is None else [sample.call_made])
        self._arguments.update(not miss for miss in sample.arguments)
        self._outputs.update(() if sample.output is None else [not sample.output])
        if timing := sample.timing:
            self._whole.add(timing.whole)
            for sketch, value in ((self._first, timing.first_token), (self._speed, timing.tokens_per_second)):
                if value is not None:
                    sketch.add(value)
            for gap in timing.gaps:
                self._between.add(gap)

    def merge(self, other: "SampleTally") -> None:
        self.requests += other.requests
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.most_in_flight = max(self.most_in_flight, other.most_in_flight)
        self._began, self._ended = min(self._began, other._began), max(self._ended, other._ended)
        self._cache += other._cache
        for name in ("causes", "rules", "_calls", "_arguments", "_outputs"):
            getattr(self, name).update(getattr(other, name))
        for name in ("_first", "_between", "_speed", "_whole"):
            getattr(self, name).merge(getattr(other, name))

    def measures(self, name: str = "") -> Measures:
        calls, arguments, outputs = (
            proportion(each[True], each.total()) for each in (self._calls, self._arguments, self._outputs)
        )
        return Measures(
            name,
            proportion(self.causes.total(), self.requests),
            dict(self.causes.most_common()),
            dict(self.rules.most_common()),
            calls,
            arguments,
            outputs,
            _percentiles(self._first),
            _percentiles(self._between),
            _percentiles(self._speed),
            _percentiles(self._whole),
            self.input_tokens,
            self.output_tokens,
            round(max(0.0, self._ended - self._began), 3),
            self.most_in_flight,
            self._cache,
        )


def _percentiles(sketch: DDSketch) -> Percentiles | None:
    """By nearest rank. The library rounds a rank down, which in a small sample would hide the slowest reply."""
    if not (count := int(sketch.count)):
        return None
    ranks = (max(0, -(round(quantile * 100) * count // -100) - 1) for quantile in _QUANTILES)
    values = (sketch.get_quantile_value(min(1.0, (rank + 0.5) / (count - 1)) if count > 1 else 0.0) for rank in ranks)
    return Percentiles(count, round(sketch.avg, 6), *(round(value or 0.0, 6) for value in values))
