"""How much of the input a prompt cache held, against what it could have held. `check`, `soak` and `lint` share it."""

from dataclasses import dataclass
from math import sqrt

from wirecheck.wire.price import Overcharge

SHORTEST_PREFIX = 1_024
"""Tokens. OpenAI and Anthropic cache nothing shorter."""
BLOCK = 128
"""Tokens. OpenAI caches whole blocks."""
_USUAL_MISSES = 0.1
"""A vendor's cache is best-effort, so this share of the requests may miss it."""
_FEWEST_MISSES = 3


def cacheable(shared_tokens: int) -> int:
    """Returns what a vendor's cache holds of a prefix that an earlier request had too."""
    return shared_tokens // BLOCK * BLOCK if shared_tokens >= SHORTEST_PREFIX else 0


def are_too_many(misses: int, chances: int) -> bool:
    """Whether the misses are two standard deviations above those of a best-effort cache."""
    usual = _USUAL_MISSES * chances
    return misses >= _FEWEST_MISSES and misses > usual + 2 * sqrt(usual * (1 - _USUAL_MISSES))


@dataclass(frozen=True, slots=True)
class CacheUse:
    """Of one request, or the sum of several."""

    input_tokens: int = 0
    cached_tokens: int = 0
    possible_tokens: int = 0
    """What could have been cached. It is never less than what was, since some caches are finer than the vendors'."""
    chances: int = 0
    """The requests that had a prefix long enough to be cached."""
    misses: int = 0
    """Those of which less than half of that prefix was cached."""

    @classmethod
    def of(cls, input_tokens: int, cached_tokens: int, shared_tokens: int) -> "CacheUse":
        cached, due = min(cached_tokens, input_tokens), cacheable(min(shared_tokens, input_tokens))
        return cls(input_tokens, cached, max(cached, due), int(due > 0), int(2 * cached < due))

    def __add__(self, other: "CacheUse") -> "CacheUse":
        return CacheUse(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.possible_tokens + other.possible_tokens,
            self.chances + other.chances,
            self.misses + other.misses,
        )

    def overcharge(self, output_tokens: int) -> Overcharge:
        return Overcharge(self.input_tokens, output_tokens, cached=self.cached_tokens, lost_cache=self.lost_tokens)

    @property
    def lost_tokens(self) -> int:
        return self.possible_tokens - self.cached_tokens

    @property
    def share(self) -> float:
        return self.cached_tokens / (self.input_tokens or 1)

    @property
    def possible_share(self) -> float:
        return self.possible_tokens / (self.input_tokens or 1)
