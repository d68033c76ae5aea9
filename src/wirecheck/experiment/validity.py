"""Keeps a request valid as parts are cut from it, so that a shrunk request is not refused for a new reason."""

from collections.abc import Callable, Iterator
from typing import Any

from wirecheck.wire.jsontext import as_dict, as_list, as_str, to_json_text
from wirecheck.wire.walking import objects_in

Body = dict[str, Any]

_NEEDS = {
    "tool_choice": "tools",
    "parallel_tool_calls": "tools",
    "function_call": "functions",
    "stream_options": "stream",
    "top_logprobs": "logprobs",
}
_NEVER_EMPTY = ("messages", "input", "content", "tools", "functions", "tool_calls", "stop", "enum", "anyOf", "oneOf")


def repaired(candidate: Body, original: Body) -> Body | None:
    """The candidate without whatever leaned on a part that is gone; None if it has a flaw that the original lacks."""
    orphans = {name for name, needed in _NEEDS.items() if needed in original and needed not in candidate}
    body = {name: _tidied(value) for name, value in candidate.items() if name not in orphans}
    for name in ("messages", "input"):
        if isinstance(body.get(name), list):
            body[name] = _paired(body[name], as_list(original.get(name)))
    return body if set(_flaws(body)) <= set(_flaws(original)) else None


def _tidied(value: Any) -> Any:
    """`required` follows `properties`."""
    if isinstance(value, list):
        return [_tidied(item) for item in value]
    if not isinstance(value, dict):
        return value
    tidy = {key: _tidied(inner) for key, inner in value.items()}
    if isinstance(tidy.get("required"), list) and isinstance(tidy.get("properties"), dict):
        tidy["required"] = [name for name in tidy["required"] if as_str(name) in tidy["properties"]]
    return tidy


def _paired(items: list[Any], original: list[Any]) -> list[Any]:
    """A tool call and its result go together."""
    return _without(items, (_called(original) & _answered(original)) - (_called(items) & _answered(items)))


def without_unpaired(items: list[Any]) -> list[Any]:
    """Leaves out each call that has no result, and each result that has no call."""
    return _without(items, _called(items) ^ _answered(items))


def _without(items: list[Any], halves: set[str]) -> list[Any]:
    kept = []
    for item in items:
        message = as_dict(item)
        if any(_block_id(block) in halves for block in as_list(message.get("content"))):
            rest = [block for block in message["content"] if _block_id(block) not in halves]
            if rest:
                kept.append(message | {"content": rest})
            continue
        calls = [call for call in as_list(message.get("tool_calls")) if as_str(as_dict(call).get("id")) not in halves]
        if calls:
            kept.append(message | {"tool_calls": calls})
        elif message.get("tool_calls"):
            kept += [{k: v for k, v in message.items() if k != "tool_calls"}] if message.get("content") else []
        elif as_str(message.get("tool_call_id") or message.get("call_id")) not in halves:
            kept.append(item)
    return kept


def _called(items: list[Any]) -> set[str]:
    calls = [call for item in items for call in as_list(as_dict(item).get("tool_calls"))]
    chat = {as_str(as_dict(call).get("id")) for call in calls}
    return (
        chat
        | _ids(items, "call_id", lambda item: "name" in item)
        | _ids(_blocks(items), "id", lambda block: "name" in block)
    )


def _answered(items: list[Any]) -> set[str]:
    return (
        _ids(items, "tool_call_id", lambda _: True)
        | _ids(items, "call_id", lambda item: "output" in item)
        | _ids(_blocks(items), "tool_use_id", lambda _: True)
    )


def _blocks(items: list[Any]) -> list[Any]:
    return [block for item in items for block in as_list(as_dict(item).get("content"))]


def _block_id(block: object) -> str:
    """Of the call that one of Anthropic's blocks makes or answers."""
    return as_str(as_dict(block).get("tool_use_id") or as_dict(block).get("id")) or "none"


def _ids(items: list[Any], key: str, test: Callable[[Body], bool]) -> set[str]:
    return {as_str(item.get(key)) for item in map(as_dict, items) if test(item)} - {""}


def _flaws(body: Body) -> Iterator[str]:
    turns = [as_dict(turn) for turn in as_list(body.get("messages") or body.get("input"))]
    if turns and not any(turn.get("role") == "user" and not _holds_only_results(turn) for turn in turns):
        yield "no user message"
    if any(turn.get("role") == "assistant" and not (turn.get("content") or turn.get("tool_calls")) for turn in turns):
        yield "an empty assistant message"
    choice = as_dict(body.get("tool_choice"))
    if name := as_dict(choice.get("function") or choice).get("name"):
        tools = [as_dict(as_dict(tool).get("function") or tool) for tool in as_list(body.get("tools"))]
        if not any(tool.get("name") == name for tool in tools):
            yield "a forced tool that is not offered"
    if as_dict(body.get("response_format")).get("type") == "json_object" and "json" not in to_json_text(turns).lower():
        yield "JSON mode without the word"
    objects = objects_in(body)
    defined = {name for each in objects for key in ("$defs", "definitions") for name in as_dict(each.get(key))}
    for each in objects:
        yield from (f"an empty {key}" for key in _NEVER_EMPTY if each.get(key) == [])
        if as_str(each.get("$ref")).startswith("#/") and each["$ref"].rpartition("/")[2] not in defined:
            yield f"nothing at {each['$ref']}"
        if each.get("strict") is True and any(map(_is_loose, objects_in(each))):
            yield "a strict schema with optional properties"


def _holds_only_results(turn: Body) -> bool:
    return {as_str(as_dict(block).get("type")) for block in _blocks([turn])} == {"tool_result"}


def _is_loose(schema: Body) -> bool:
    properties = as_dict(schema.get("properties")) if schema.get("type") == "object" else {}
    return not set(properties) <= set(map(as_str, as_list(schema.get("required"))))
