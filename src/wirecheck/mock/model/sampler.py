"""Turns logits into tokens, as the sampling parameters say."""

import math
from bisect import bisect_left
from collections import Counter
from itertools import accumulate
from operator import itemgetter
from random import Random

from wirecheck.mock.model.job import Sampled, Sampling

_UNLIKELY = -20.0
"""The logit of a token that is no candidate, which a bias can still lift."""
_GREEDY_BELOW = 1e-4
_NOISE_RAMP = 24


class Sampler:
    """Samples one choice. `draws` decides between tokens; `jitter` is the noise that no seed controls."""

    def __init__(self, settings: Sampling, draws: Random, jitter: Random) -> None:
        self._settings = settings
        self._draws = draws
        self._jitter = jitter
        self._counts: Counter[int] = Counter()

    def sample(self, logits: dict[int, float], *, binding: bool = False) -> Sampled:
        adjusted = logits if binding else self._adjusted(logits)
        ranked = sorted(adjusted.items(), key=itemgetter(1), reverse=True)
        token, logit = ranked[self._pick(ranked)]
        self._counts[token] += 1
        if self._settings.top_logprobs is None:
            return Sampled(token)
        best = ranked[0][1]
        scale = best + math.log(sum(math.exp(value - best) for _, value in ranked))
        top = tuple((other, round(value - scale, 9)) for other, value in ranked[: self._settings.top_logprobs])
        return Sampled(token, round(logit - scale, 9), top)

    def _adjusted(self, logits: dict[int, float]) -> dict[int, float]:
        settings, logits = self._settings, dict(logits)
        for token, bias in settings.logit_bias.items():
            logits[token] = logits.get(token, _UNLIKELY) + bias
        if settings.presence_penalty or settings.frequency_penalty:
            for token in logits:
                if count := self._counts.get(token):
                    logits[token] -= settings.presence_penalty + settings.frequency_penalty * count
        if settings.noise:
            # Rounding differences pile up along the sequence.
            spread = settings.noise * min(1.0, 0.4 + self._counts.total() / _NOISE_RAMP)
            logits = {token: logit + self._jitter.uniform(-spread, spread) for token, logit in logits.items()}
        return logits

    def _pick(self, ranked: list[tuple[int, float]]) -> int:
        temperature, best = self._settings.temperature, ranked[0][1]
        if temperature < _GREEDY_BELOW:
            return 0
        mass = list(accumulate(math.exp((logit - best) / temperature) for _, logit in ranked))
        nucleus = mass[bisect_left(mass, self._settings.top_p * mass[-1])]
        return bisect_left(mass, self._draws.random() * nucleus)
