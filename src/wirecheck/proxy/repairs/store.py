"""What the proxy remembers of earlier replies, in bounded memory and never on disk."""

from collections import OrderedDict
from dataclasses import dataclass, field
from hashlib import sha256
from json import dumps
from typing import Any

from wirecheck.wire.jsontext import parse_json, to_json_bytes
from wirecheck.wire.limits import MIB
from wirecheck.wire.toolcalls import ToolCall

MOST_ENTRIES, MOST_BYTES, LARGEST_ENTRY = 10_000, 64 * MIB, 2 * MIB
_SHORTEST_RANDOM_ID = 20


class Store:
    """Forgets what has gone unused for longest."""

    def __init__(self, most_entries: int = MOST_ENTRIES, most_bytes: int = MOST_BYTES) -> None:
        self._entries: OrderedDict[bytes, bytes] = OrderedDict()
        self._most_entries, self._room = most_entries, most_bytes

    def get(self, key: object) -> Any:
        if (digest := _digest(key)) not in self._entries:
            return None
        self._entries.move_to_end(digest)
        return parse_json(self._entries[digest])

    def put(self, key: object, value: object) -> bool:
        """False if it is too large to keep."""
        digest, data = _digest(key), to_json_bytes(value)
        self._room += len(self._entries.pop(digest, b""))
        if len(data) > LARGEST_ENTRY:
            return False
        self._entries[digest] = data
        self._room -= len(data)
        while self._room < 0 or len(self._entries) > self._most_entries:
            self._room += len(self._entries.popitem(last=False)[1])
        return True


@dataclass(frozen=True)
class Memory:
    """The part of a store that belongs to one caller, so that nobody is given another's reasoning."""

    store: Store = field(default_factory=Store)
    owner: tuple[str, ...] = field(default=(), repr=False)

    def get(self, *key: object) -> Any:
        return self.store.get((self.owner, key))

    def put(self, *key: object, value: object) -> bool:
        return self.store.put((self.owner, key), value)


def call_key(call: ToolCall, model: object, opening: object) -> tuple[object, ...]:
    """Clients write arguments anew. An id such as `call_0` recurs, so the conversation's `opening` goes with it."""
    arguments = call.arguments.strip() or {} if call.parsed is None else call.parsed
    return model, call.id, call.name, arguments, opening if len(call.id) < _SHORTEST_RANDOM_ID else None


def _digest(key: object) -> bytes:
    return sha256(dumps(key, sort_keys=True).encode()).digest()
