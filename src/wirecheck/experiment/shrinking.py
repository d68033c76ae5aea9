"""Cuts a request down while a test of it stays true. It sends nothing itself, and proposes only valid requests."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from wirecheck.experiment.validity import repaired
from wirecheck.wire.jsontext import as_dict, to_json_text
from wirecheck.wire.walking import NAMED_BY_THE_USER, Path, replaced, value_at

Body = dict[str, Any]

ALWAYS_KEPT = {
    "model",
    "messages",
    "input",
    "role",
    "content",
    "type",
    "name",
    "function",
    "schema",
    "json_schema",
    "format",
}
ALWAYS_KEPT |= {"id", "call_id", "tool_call_id", "arguments", "output", "text", "items", "$ref", "properties"}
ALWAYS_KEPT |= {"url", "image_url", "input_audio", "file", "data", "additionalProperties"}
ALWAYS_KEPT |= {"tool_use_id", "input_schema", "source", "media_type", "file_data", "filename"}
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_LEFT_WHOLE = ("required", "type", "tool_choice")
_TEXTS = ("content", "text", "input", "instructions", "output", "description")
_SHORT_TEXT = "Hi"
_LONGEST_LEFT_ALONE = 60


async def shrink(body: Body, holds: Callable[[Body], Awaitable[bool]]) -> Body:
    """Outer parts go first, since each takes everything inside it along."""
    shrinker = _Shrinker(body, holds)
    while True:
        before, depth = shrinker.best, 0
        while paths := list(_containers(shrinker.best, depth)):
            for path in paths:
                await shrinker.thin(path)
            depth += 1
        for path in list(_long_texts(shrinker.best)):
            await shrinker.attempt(replaced(shrinker.best, path, _SHORT_TEXT))
        # What one part needed may have gone since it was tried.
        if shrinker.best is before:
            return shrinker.best


class _Shrinker:
    def __init__(self, body: Body, holds: Callable[[Body], Awaitable[bool]]) -> None:
        self.best = body
        self._original = body
        self._holds = holds
        self._tried = {to_json_text(body)}

    async def attempt(self, candidate: Body) -> bool:
        valid = repaired(candidate, self._original)
        if valid is None or (text := to_json_text(valid)) in self._tried or len(text) >= len(to_json_text(self.best)):
            return False
        self._tried.add(text)
        if await self._holds(valid):
            self.best = valid
        return self.best is valid

    async def thin(self, path: Path) -> None:
        """Drops what it can from one object or array: a run at a time, halving the run where that fails."""
        position, size = 0, len(self._removable(path))
        while position < len(removable := self._removable(path)):
            size = max(1, min(size, len(removable) - position))
            dropped, container = set(removable[position : position + size]), value_at(self.best, path)
            if isinstance(container, dict):
                smaller: Any = {key: value for key, value in container.items() if key not in dropped}
            else:
                smaller = [item for number, item in enumerate(container) if number not in dropped]
            if await self.attempt(replaced(self.best, path, smaller)):
                continue
            if size == 1:
                position, size = position + 1, (len(removable) - position) // 2
            else:
                size //= 2

    def _removable(self, path: Path) -> list[str | int]:
        container = value_at(self.best, path)
        if isinstance(container, list):
            return list(range(len(container)))
        free = bool(path) and path[-1] in NAMED_BY_THE_USER
        kept = ALWAYS_KEPT if path else {"model", "messages", "input"}
        keys: list[str | int] = [key for key in as_dict(container) if free or key not in kept]
        # Limits go last, so that most of the replies stay short.
        return sorted(keys, key=lambda key: key in _LIMITS)


def _children(value: object) -> list[tuple[str | int, Any]]:
    return list(enumerate(value)) if isinstance(value, list) else list(as_dict(value).items())


def _containers(value: object, depth: int, path: Path = ()) -> Iterator[Path]:
    is_property = len(path) > 1 and path[-2] in NAMED_BY_THE_USER
    if isinstance(value, dict | list) and (not path or is_property or path[-1] not in _LEFT_WHOLE):
        if depth == 0:
            yield path
        else:
            for step, inner in _children(value):
                yield from _containers(inner, depth - 1, (*path, step))


def _long_texts(value: object, path: Path = ()) -> Iterator[Path]:
    if isinstance(value, str) and len(value) > _LONGEST_LEFT_ALONE and path[-1] in _TEXTS:
        yield path
    for step, inner in _children(value):
        yield from _long_texts(inner, (*path, step))
