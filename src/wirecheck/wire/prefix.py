"""A request as a prompt cache sees it: its pieces in the order of the prompt, without what does not reach the model."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from wirecheck.wire.jsontext import as_dict, as_list, as_str
from wirecheck.wire.prompt import INSTRUCTING
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.size import text_bytes
from wirecheck.wire.walking import Path, kind_of

DEFINITION, REASONING = "definition", "reasoning"
"""The roles of a tool's definition, and of the model's thinking."""
_TEXTS = ("text", "input_text", "output_text")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_NOT_IN_THE_PROMPT = ("cache_control", "status", "index")
_BILLING_BLOCK = "x-anthropic-billing-header"
_STORED_STATE = ("previous_response_id", "conversation", "prompt")


class PromptPiece(NamedTuple):
    path: Path
    role: str
    text: str
    """The text itself, or else the piece as JSON."""
    size: int
    marked: bool = False
    call_id: str = ""


def pieces_of(reading: Reading) -> list[PromptPiece]:
    """Empty where the request does not hold its whole prompt."""
    request = reading.request
    if reading.api not in (Api.CHAT, Api.RESPONSES, Api.ANTHROPIC) or any(map(request.get, _STORED_STATE)):
        return []
    pieces = [
        # The order of a schema's keys reaches the prompt, but other recorders change it.
        _piece((name, position), DEFINITION, tool, keeps_order=reading.exchange.faithful)
        for name in ("tools", "functions")
        for position, tool in enumerate(as_list(request.get(name)))
        if not as_dict(tool).get("defer_loading")
    ]
    for name in ("system", "instructions"):
        blocks = _blocks((name,), "system", request.get(name))
        pieces += (block for block in blocks if not block.text.startswith(_BILLING_BLOCK))
    name = "input" if reading.api is Api.RESPONSES else "messages"
    if isinstance(request.get(name), str):
        pieces.append(_piece((name,), "user", request[name]))
    for position, item in enumerate(as_list(request.get(name))):
        pieces += _of_item((name, position), as_dict(item))
    return pieces


def offered_to_cache(reading: Reading, pieces: list[PromptPiece]) -> int:
    """Returns how many of the pieces a vendor would keep. Anthropic keeps nothing after the last marker."""
    marked = [number for number, piece in enumerate(pieces, 1) if piece.marked]
    if reading.request.get("cache_control"):
        return len(pieces)
    if marked:
        return marked[-1]
    caches_anyway = reading.usage and reading.usage.cached_tokens
    return len(pieces) if reading.api is not Api.ANTHROPIC or caches_anyway else 0


def prefix_hashes(pieces: list[PromptPiece], start: object) -> list[int]:
    """One for each prefix, from the empty one to the whole."""
    hashes = [hash(start)]
    for piece in pieces:
        hashes.append(hash((hashes[-1], piece.role, piece.text)))
    return hashes


def _of_item(path: Path, item: dict[str, Any]) -> Iterator[PromptPiece]:
    kind = kind_of(item)
    if "role" not in item:
        role = REASONING if kind in _THOUGHTS else "assistant" if kind.endswith("_call") else "tool"
        yield _piece(path, role, item if role == REASONING else {k: v for k, v in item.items() if k != "id"})
        return
    role = "system" if kind in INSTRUCTING else kind
    for name in ("reasoning_content", "reasoning", "reasoning_details"):
        if item.get(name):
            yield _piece((*path, name), REASONING, item[name])
    pieces = [*_blocks((*path, "content"), role, item.get("content"))]
    for position, call in enumerate(as_list(item.get("tool_calls"))):
        pieces.append(_piece((*path, "tool_calls", position), role, call))
    if pieces and item.get("cache_control"):
        pieces[-1] = pieces[-1]._replace(marked=True)
    yield from pieces


def _blocks(path: Path, role: str, content: object) -> Iterator[PromptPiece]:
    if content and isinstance(content, str):
        yield _piece(path, role, content)
    for position, block in enumerate(as_list(content)):
        kind = kind_of(block)
        yield _piece((*path, position), REASONING if kind in _THOUGHTS else "tool" if "result" in kind else role, block)


def _piece(path: Path, role: str, value: object, *, keeps_order: bool = False) -> PromptPiece:
    fields, plain = as_dict(value), _plain(value)
    marked = any(as_dict(each).get("cache_control") for each in (fields, *as_list(fields.get("content"))))
    if isinstance(plain, str):
        return PromptPiece((*path, "text") if fields else path, role, plain, len(plain), marked)
    text = json.dumps(plain, ensure_ascii=False, sort_keys=not keeps_order, separators=(",", ":"))
    call_id = as_str(fields.get("call_id") or fields.get("id")) if role == "assistant" else ""
    return PromptPiece(path, role, text, text_bytes(text.encode(errors="replace")), marked, call_id)


def _plain(value: object) -> object:
    """A client that moves its marker writes one text now as a string, and now as a block."""
    if not isinstance(value, dict):
        return value
    if value.get("type") in _TEXTS:
        return as_str(value.get("text"))
    plain = {key: inner for key, inner in value.items() if key not in _NOT_IN_THE_PROMPT and inner is not None}
    if blocks := [*map(_plain, as_list(plain.get("content")))]:
        plain["content"] = blocks[0] if len(blocks) == 1 else blocks
    return plain
