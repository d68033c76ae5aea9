"""Cuts a request down while a test of it stays true. It sends nothing itself, and proposes only valid requests."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from wirecheck.experiment.minimising import drop_runs
from wirecheck.experiment.validity import repaired
from wirecheck.wire.jsontext import as_dict, to_json_text
from wirecheck.wire.walking import NAMED_BY_THE_USER, Path, replaced, value_at, walk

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
        while paths := _containers(shrinker.best, depth):
            for path in paths:
                await shrinker.thin(path)
            depth += 1
        for path in _long_texts(shrinker.best):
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
        """Drops what it can from one object or array."""

        async def drop(run: Sequence[object]) -> bool:
            steps, container = self._removable(path), value_at(self.best, path)
            dropped = {steps[part] for part in run}
            if isinstance(container, dict):
                smaller: Any = {key: value for key, value in container.items() if key not in dropped}
            else:
                smaller = [item for number, item in enumerate(container) if number not in dropped]
            return await self.attempt(replaced(self.best, path, smaller))

        await drop_runs(lambda: list(self._removable(path)), drop)

    def _removable(self, path: Path) -> dict[object, str | int]:
        """Returns the key or position of each part. An item is known by its content, since positions shift."""
        container = value_at(self.best, path)
        if isinstance(container, list):
            steps: dict[object, str | int] = {}
            copies = Counter[str]()
            for position, text in enumerate(map(to_json_text, container)):
                steps[text, copies[text]] = position
                copies[text] += 1
            return steps
        free = bool(path) and path[-1] in NAMED_BY_THE_USER
        kept = ALWAYS_KEPT if path else {"model", "messages", "input"}
        keys = [key for key in as_dict(container) if free or key not in kept]
        # Limits go last, so that most of the replies stay short.
        return {key: key for key in sorted(keys, key=lambda key: key in _LIMITS)}


def _containers(body: Body, depth: int) -> list[Path]:
    paths = (node.path for node in walk(body) if len(node.path) == depth and isinstance(node.value, dict | list))
    return [path for path in paths if not any(_is_left_whole(path[: end + 1]) for end in range(depth))]


def _is_left_whole(path: Path) -> bool:
    is_property = len(path) > 1 and path[-2] in NAMED_BY_THE_USER
    return path[-1] in _LEFT_WHOLE and not is_property


def _long_texts(body: Body) -> list[Path]:
    texts = (node for node in walk(body) if isinstance(node.value, str) and node.path[-1] in _TEXTS)
    return [node.path for node in texts if len(node.value) > _LONGEST_LEFT_ALONE]
