"""A conversation as Anthropic's turns and blocks, and back."""

import re
from collections.abc import Iterator
from itertools import groupby

from wirecheck.wire.apis.anthropic.assembler import THINKING_BLOCKS
from wirecheck.wire.apis.dialect import Body, Inexpressible
from wirecheck.wire.jsontext import as_dict, as_list, as_str, as_text
from wirecheck.wire.prompt import Content, Media, Message
from wirecheck.wire.toolcalls import tool_call

THINKING = "thinking"
"""The key in `Message.vendor` of the blocks of thinking that go back with a turn."""

READ_BLOCKS = frozenset({"text", "image", "document", "tool_use", "tool_result", *THINKING_BLOCKS})

_DATA_URL = re.compile(r"data:([^;,]+);base64,(.*)", re.DOTALL)


def write_turns(messages: tuple[Message, ...]) -> Iterator[Body]:
    """The results of a turn's calls open the next user turn, and the user's own words follow them there."""
    results: list[Body] = []
    for message in messages:
        if message.name:
            raise Inexpressible("name")
        if message.role == "tool":
            content = write_content(message.content) if message.content else ""
            results.append({"type": "tool_result", "tool_use_id": message.call_id, "content": content})
            continue
        if results:
            yield {"role": "user", "content": results + (_write_blocks(message) if message.role == "user" else [])}
        if not (results and message.role == "user"):
            yield _write_turn(message)
        results = []
    if results:
        yield {"role": "user", "content": results}


def write_content(content: Content) -> str | list[Body]:
    parts = content if isinstance(content, tuple) else (content or "",)
    if not parts or any(isinstance(part, str) and not part.strip() for part in parts):
        raise Inexpressible("blank text")
    return content if isinstance(content, str) else [*map(_write_part, parts)]


def _write_turn(message: Message) -> Body:
    if message.role not in ("user", "assistant", "system"):
        raise Inexpressible(message.role)
    is_plain = not (message.calls or message.vendor.get(THINKING))
    return {"role": message.role, "content": write_content(message.content) if is_plain else _write_blocks(message)}


def _write_blocks(message: Message) -> list[Body]:
    if any(call.parsed is None for call in message.calls):
        raise Inexpressible("arguments that are not an object")
    calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.parsed} for call in message.calls]
    said = as_list(write_content(message.parts)) if message.text.strip() or not calls else []
    return [*message.vendor.get(THINKING, ()), *said, *calls]


def _write_part(part: str | Media) -> Body:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.kind == "audio":
        raise Inexpressible(part.kind)
    inline = _DATA_URL.fullmatch(part.data)
    source = (
        {"type": "base64", "media_type": inline[1], "data": inline[2]} if inline else {"type": "url", "url": part.data}
    )
    return {"type": "image" if part.kind == "image" else "document", "source": source}


def read_turns(turns: object) -> Iterator[Message]:
    for turn in map(as_dict, as_list(turns)):
        role, blocks = as_str(turn.get("role")), [*map(as_dict, as_list(turn.get("content")))]
        if not blocks:
            yield Message(role, read_content(turn.get("content")))
        for are_results, run in groupby(blocks, lambda block: block.get("type") == "tool_result"):
            if are_results:
                for each in run:
                    yield Message(
                        "tool", read_content(each.get("content", "")), call_id=as_text(each.get("tool_use_id"))
                    )
            else:
                yield _read_turn(role, [*run])


def _read_turn(role: str, blocks: list[Body]) -> Message:
    calls = tuple(
        tool_call(as_text(block.get("id")), as_str(block.get("name")), as_text(block.get("input")))
        for block in blocks
        if block.get("type") == "tool_use"
    )
    content, vendor = read_content(blocks), thinking_in(blocks)
    if calls or vendor:
        # Beside these, even a plain string has to be a block.
        content = Message(role, content).text or None
    return Message(role, content, calls=calls, vendor=vendor)


def thinking_in(blocks: list[Body]) -> Body:
    thoughts = [block for block in blocks if block.get("type") in THINKING_BLOCKS]
    return {THINKING: thoughts} if thoughts else {}


def read_content(content: object) -> Content:
    if not isinstance(content, list):
        return content if isinstance(content, str) else None
    parts: list[str | Media] = []
    for block in map(as_dict, content):
        source = as_dict(block.get("source"))
        inline = f"data:{as_str(source.get('media_type'))};base64,{as_str(source.get('data'))}"
        data = inline if source.get("type") == "base64" else as_str(source.get("url"))
        match block.get("type"):
            case "text":
                parts.append(as_str(block.get("text")))
            case "image":
                parts.append(Media("image", data))
            case "document":
                parts.append(Media("file", data))
    return tuple(parts)
