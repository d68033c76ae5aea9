"""The turns of a request to Anthropic's Messages API, and the signatures of the thinking in them."""

import re
from base64 import b64encode
from hashlib import sha256
from typing import NamedTuple

from wirecheck.mock.api import shared
from wirecheck.mock.api.errors import Refusal
from wirecheck.mock.api.fields import Fields
from wirecheck.mock.model.job import JobMedia, JobToolCall, Turn
from wirecheck.wire.jsontext import to_json_text

_BLOCKS = {
    "system": ("text", "tool_addition"),
    "user": ("text", "image", "document", "tool_result", "container_upload", "search_result"),
    "assistant": ("text", "tool_use", "thinking", "redacted_thinking", "compaction"),
    "tool": ("text", "image", "document", "search_result", "tool_reference"),
}
_BASE64 = re.compile(r"[\w+/=\s-]+")
_OF_HOSTED_TOOLS = ("_tool_use", "_tool_result")


class Marker(NamedTuple):
    """Where a `cache_control` stands."""

    turns: int = 0
    """How many turns it closes, counting the one that it is in."""
    texts_after: int = 0
    """How many texts of that turn come after it."""
    tools: int | None = None
    """For one on a tool, how many tools it closes."""


def is_marked(block: Fields) -> bool:
    if "cache_control" not in block:
        return False
    marker = block.inner("cache_control")
    marker.need("type").one_of("type", ("ephemeral",))
    marker.one_of("ttl", ("5m", "1h"))
    return True


def signature_of(thinking: str) -> str:
    return b64encode(sha256(ascii(thinking).encode()).digest()).decode()


def blocks_of(owner: Fields, field: str) -> list[Fields]:
    return owner.objects(field) if isinstance(owner.typed(field, str, list), list) else []


class Transcript:
    def __init__(self, opening: list[Turn]) -> None:
        self.turns = opening
        self.markers: list[Marker] = []
        self._made: set[str] = set()
        self._waiting: set[str] = set()
        self._thought = False

    def mark(self, blocks: list[Fields]) -> None:
        """Notes the markers among the blocks of the last turn."""
        for position, block in enumerate(blocks):
            if is_marked(block):
                texts_after = sum(each.text("type") == "text" for each in blocks[position + 1 :])
                self.markers.append(Marker(len(self.turns), texts_after))

    def read(self, messages: list[Fields], must_think: bool) -> None:
        for position, message in enumerate(messages):
            role = message.need("role", "content").one_of("role", ("user", "assistant", "system"))
            if role == "system" and not position:
                raise message.invalid("role", "the first system message belongs in the top-level 'system'")
            if role == "system":
                before, *after = (each.text("role") for each in messages[position - 1 : position + 2 : 2])
                if before == "assistant" or after == ["user"]:
                    raise message.invalid(
                        "role", "'system' must follow a user turn, and be last or precede an assistant turn"
                    )
            if not message.values["content"] and (role, position) != ("assistant", len(messages) - 1):
                raise message.invalid("content", "it is empty")
            self._add(role, message)
        if self._waiting:
            raise self._unanswered()
        if must_think and self.turns[-1].role == "tool" and not self._thought:
            raise Refusal("With thinking enabled, a running tool turn must be sent back with its thinking.", "messages")

    def _add(self, role: str, message: Fields) -> None:
        blocks, results = blocks_of(message, "content"), 0
        while role == "user" and results < len(blocks) and blocks[results].text("type") == "tool_result":
            self._add_result(blocks[results])
            results += 1
        # Neighbours of one role are one turn.
        has_only_results = 0 < results == len(blocks)
        if self._waiting and not (has_only_results or role == "assistant" == self.turns[-1].role):
            raise self._unanswered()
        if not results or blocks[results:]:
            self._thought &= role != "user"
            self._fill(Turn(role), message, blocks[results:])

    def _add_result(self, block: Fields) -> None:
        if (answers := block.need("tool_use_id").text("tool_use_id")) not in self._waiting:
            raise block.invalid("tool_use_id", "the turn before has no such call")
        self._waiting.remove(answers)
        self._fill(
            Turn("tool", name="error" if block.flag("is_error") else "", answers=answers),
            block,
            blocks_of(block, "content"),
        )
        self.mark([block])

    def _fill(self, turn: Turn, owner: Fields, blocks: list[Fields]) -> None:
        self.turns.append(turn)
        if not blocks:
            turn.text = owner.values.get("content") or ""
            return
        texts = []
        for block in (each for each in blocks if not each.text("type").endswith(_OF_HOSTED_TOOLS)):
            match block.need("type").one_of("type", _BLOCKS[turn.role]):
                case "text":
                    if not block.need("text").text("text"):
                        raise block.invalid("text", "it is empty")
                    texts.append(block.text("text"))
                case "image" | "document":
                    turn.media.append(_media(block))
                case "thinking":
                    turn.reasoning += (thinking := block.need("thinking", "signature").text("thinking"))
                    if block.text("signature") != signature_of(thinking):
                        raise block.invalid("signature", "it is not that of this thinking")
                    self._thought = True
                case "redacted_thinking":
                    self._thought = True
                case "tool_use":
                    turn.calls.append(self._call(block))
                case "tool_result":
                    raise block.invalid("type", "results must come first in their turn")
        turn.set_parts(texts)
        self.mark(blocks)

    def _call(self, block: Fields) -> JobToolCall:
        if (identifier := block.need("id", "input").text("id")) in self._made:
            raise block.invalid("id", "another call has it too")
        self._made.add(identifier)
        self._waiting.add(identifier)
        return JobToolCall(identifier, shared.read_name(block), [to_json_text(block.typed("input", dict))])

    def _unanswered(self) -> Refusal:
        return Refusal(f"The next turn does not open with the result of {min(self._waiting)[:80]!r}.", "messages")


def _media(block: Fields) -> JobMedia:
    """An address or a file's id is taken on trust: the mock fetches nothing."""
    kind, source = "image" if block.text("type") == "image" else "file", block.need("source").inner("source")
    if source.need("type").one_of("type", ("base64", "url", "file", "text", "content")) != "base64":
        return JobMedia(kind, source.text("url") or to_json_text(source.values))
    types = ("image/png", "image/jpeg", "image/gif", "image/webp") if kind == "image" else ("application/pdf",)
    url = f"data:{source.need('media_type', 'data').one_of('media_type', types)};base64,{source.text('data')}"
    if not _BASE64.fullmatch(source.text("data")):
        raise source.invalid("data", "it is not base64")
    return shared.embedded_image(source, "data", url) if kind == "image" else JobMedia(kind, url)
