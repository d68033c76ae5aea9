"""Keeps the reasoning and signatures that come with tool calls, and puts them back where a client has dropped them."""

from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.repairer import Json
from wirecheck.proxy.repairs.store import call_key
from wirecheck.wire.jsontext import as_dict, as_int, as_list, as_str, as_text, joined
from wirecheck.wire.toolcalls import ToolCall, tool_call

_TEXTS = ("reasoning_content", "reasoning", "reasoning_text")
_LISTS = ("reasoning_details", "thinking_blocks")
_SIGNATURES = ("extra_content", "provider_specific_fields", "thought_signature", "reasoning_opaque")
_GROWING = ("text", "summary", "thinking")


class TurnReasoning:
    """Gathers them from a message, or from its deltas."""

    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {}
        self._fields: Json = {}
        self._calls: dict[int, Json] = {}

    def add(self, delta: Json) -> None:
        for name, value in delta.items():
            if not value:
                continue
            if name in _TEXTS and isinstance(value, str):
                self._texts.setdefault(name, []).append(value)
            elif name in _LISTS:
                for block in map(as_dict, as_list(value)):
                    _extend(self._fields.setdefault(name, []), block)
            elif name in _SIGNATURES:
                self._fields[name] = value
            elif name == "tool_calls":
                for position, call in enumerate(map(as_dict, as_list(value))):
                    index = as_int(call.get("index"))
                    signed = {field: call[field] for field in _SIGNATURES if call.get(field)}
                    self._calls.setdefault(position if index is None else index, {}).update(signed)

    def keep(self, calls: list[ToolCall], asked: Json, log: RepairLog) -> None:
        fields = self._fields | {name: joined(pieces) for name, pieces in self._texts.items()}
        for call, own in zip(calls, self._calls.values(), strict=False):
            if fields or own:
                log.keep_reasoning(call_key(call, asked.get("model"), _opening(asked)), [fields, own])


def with_reasoning(asked: Json, log: RepairLog) -> Json:
    messages, model, opening = as_list(asked.get("messages")), asked.get("model"), _opening(asked)

    def restored(message: Json) -> Json:
        calls = []
        for call in as_list(message["tool_calls"]):
            kind = "custom" if as_dict(call).get("custom") else "function"
            body = as_dict(as_dict(call).get(kind))
            given = as_text(body.get("input" if kind == "custom" else "arguments"))
            made = tool_call(as_text(as_dict(call).get("id")), as_str(body.get("name")), given)
            fields, own = log.memory.get(call_key(made, model, opening)) or ({}, {})
            # A client may have sent the reasoning back under another of its names.
            has_text = any(message.get(name) for name in _TEXTS)
            message = _filled(message, {k: v for k, v in fields.items() if not (has_text and k in _TEXTS)})
            calls.append(_filled(call, own) if own else call)
        return message | {"tool_calls": calls}

    new = [restored(each) if as_list(as_dict(each).get("tool_calls")) else each for each in messages]
    return asked | {"messages": new} if new != messages and log.restores(model) else asked


def _filled(node: Json, fields: Json) -> Json:
    return node | {name: value for name, value in fields.items() if not node.get(name)}


def _extend(blocks: list[Json], block: Json) -> None:
    """A block's text comes in fragments, and its signature comes last."""
    last = blocks[-1] if blocks else {}
    name = next((name for name in _GROWING if isinstance(last.get(name), str)), None)
    if name and not last.get("signature") and all(last.get(key) == block.get(key) for key in ("type", "index")):
        last |= {key: value for key, value in block.items() if value} | {name: last[name] + as_str(block.get(name))}
    else:
        blocks.append(dict(block))


def _opening(asked: Json) -> object:
    return next((m.get("content") for m in map(as_dict, as_list(asked.get("messages"))) if m.get("role") == "user"), "")
