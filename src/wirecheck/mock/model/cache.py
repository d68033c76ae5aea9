"""What the server remembers between requests, in bounded memory."""

from collections import OrderedDict, deque
from typing import Generic, TypeVar

from wirecheck.mock.model.template import digest

Key = TypeVar("Key")
Value = TypeVar("Value")

_SHORTEST_PREFIX = 1024
_STEP = 128


class Recent(Generic[Key, Value]):
    """Forgets the oldest entry once it is full."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[Key, Value] = OrderedDict()

    def get(self, key: Key) -> Value | None:
        return self._entries.get(key)

    def put(self, key: Key, value: Value) -> None:
        self._entries[key] = value
        self._entries.move_to_end(key)
        if len(self._entries) > self._size:
            self._entries.popitem(last=False)


class MarkedCache:
    """Keeps only the prefixes that a request marks, to the token."""

    def __init__(self) -> None:
        self._prefixes: deque[tuple[int, int]] = deque(maxlen=1024)

    def visit(self, prompt: list[int], marked: list[int]) -> tuple[int, int]:
        """Remembers the prefixes of these lengths, and says how many tokens were read and how many written."""
        ends = {end for end in marked if end >= _SHORTEST_PREFIX}
        tokens = tuple(prompt[: max(ends, default=0)])
        known = {end for end, _ in self._prefixes if end <= len(tokens)}
        prefixes = {(end, hash(tokens[:end])) for end in known | ends}
        found = prefixes.intersection(self._prefixes)
        self._prefixes.extend(prefix for prefix in prefixes - found if prefix[0] in ends)
        read = max((end for end, _ in found), default=0)
        return read, len(tokens) - read


class PrefixCache:
    def __init__(self) -> None:
        self._prefixes: Recent[int, bool] = Recent(20_000)

    def visit(self, prompt: list[int]) -> int:
        """Remember this prompt, and say how many of its tokens were known."""
        cached = prefix = start = 0
        for end in range(_SHORTEST_PREFIX, len(prompt) + 1, _STEP):
            prefix, start = digest((prefix, prompt[start:end])), end
            if self._prefixes.get(prefix):
                cached = end
            self._prefixes.put(prefix, True)
        return cached
