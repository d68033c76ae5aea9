"""What the cache held of each request of a soak, against what the replies before it had made possible."""

from collections import OrderedDict, defaultdict
from itertools import accumulate
from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.wire.caching import SHORTEST_PREFIX, CacheUse
from wirecheck.wire.measures import MOST_ROUNDS
from wirecheck.wire.prefix import offered_to_cache, pieces_of, prefix_hashes

_LIFETIME = 300.0
"""Seconds. The vendors keep a prefix at least so long."""
_MOST_PREFIXES = 100_000


class _Answered(NamedTuple):
    tokens: int
    first: float
    last: float


class CacheMeter:
    def __init__(self) -> None:
        self._prefixes: OrderedDict[int, _Answered] = OrderedDict()
        self._by_round: defaultdict[int, CacheUse] = defaultdict(CacheUse)

    @property
    def by_round(self) -> dict[str, CacheUse]:
        return {str(number): use for number, use in sorted(self._by_round.items())}

    def add(self, reply: Reply, began: float, ended: float) -> CacheUse:
        """A prefix counts only if its reply had ended before this request left."""
        tokens, cached = reply.usage.input_tokens or 0, reply.usage.cached_tokens or 0
        if reply.failure:
            return CacheUse()
        if tokens < SHORTEST_PREFIX or not (pieces := pieces_of(reply.reading)):
            return CacheUse.of(tokens, cached, 0)
        # A vendor may keep the cache of each key apart.
        start = reply.reading.api, repr(reply.reading.request.get("prompt_cache_key"))
        hashes = prefix_hashes(pieces, start)[1 : 1 + offered_to_cache(reply.reading, pieces)]
        sizes, shared = [*accumulate(each.size for each in pieces)], 0
        for prefix, size in zip(hashes, sizes, strict=False):
            known = self._prefixes.pop(prefix, None)
            if known and began - known.last < _LIFETIME:
                shared = known.tokens if known.first <= began else shared
                self._prefixes[prefix] = known._replace(last=ended)
            else:
                self._prefixes[prefix] = _Answered(tokens * size // max(1, sizes[-1]), ended, ended)
        while len(self._prefixes) > _MOST_PREFIXES:
            self._prefixes.popitem(last=False)
        use, answers = CacheUse.of(tokens, cached, shared), sum(m.role == "assistant" for m in reply.prompt.messages)
        self._by_round[min(1 + answers, MOST_ROUNDS)] += use
        return use
