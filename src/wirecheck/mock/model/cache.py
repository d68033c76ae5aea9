"""What the server remembers between requests, in bounded memory."""

from collections import OrderedDict
from collections.abc import Container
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


def cacheable(prompt: list[int]) -> int:
    """How many of its tokens a visit remembers."""
    return max(range(_SHORTEST_PREFIX, len(prompt) + 1, _STEP), default=0)


class PrefixCache:
    def __init__(self) -> None:
        self._prefixes: Recent[int, bool] = Recent(20_000)

    def visit(self, prompt: list[int], ends: Container[int] | None = None) -> int:
        """Remembers the prefixes of these lengths, or all of them, and says how many of the tokens were known."""
        cached = prefix = start = 0
        for end in range(_SHORTEST_PREFIX, len(prompt) + 1, _STEP):
            prefix, start = digest((prefix, prompt[start:end])), end
            if self._prefixes.get(prefix):
                cached = end
            if ends is None or end in ends:
                self._prefixes.put(prefix, True)
        return cached
