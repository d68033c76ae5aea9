"""A response, its items and their parts, with the fields that clients need."""

import time
from secrets import token_hex

from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.repairer import Json
from wirecheck.proxy.repairs.responses.tools import CALLS, offered_tools
from wirecheck.proxy.repairs.workarounds import without
from wirecheck.wire.jsontext import as_dict, as_int, as_list, as_str, as_text
from wirecheck.wire.usage import normalize_usage

FINAL_STATES = ("completed", "incomplete", "failed")
_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc"}
# In seconds, this is the year 5138.
_SURELY_MILLISECONDS = 10**11


def settle(node: Json, repair: str, log: RepairLog, **fields: object) -> None:
    """Gives the fields these values, if that repair is allowed."""
    if any(name not in node or node[name] != value for name, value in fields.items()) and log.use(repair):
        node.update(fields)


def head_of(response: Json, asked: Json) -> Json:
    created = response.get("created_at")
    if not isinstance(created, int | float) or not 0 < created < 10**20:
        created = int(time.time())
    while created > _SURELY_MILLISECONDS:
        created //= 1000
    return {
        "id": as_str(response.get("id")) or f"resp_{token_hex(24)}",
        "object": "response",
        "created_at": created,
        "model": as_str(response.get("model")) or as_str(asked.get("model")),
    }


def repair_part(part: Json, log: RepairLog) -> Json:
    if part.get("type") == "text":
        settle(part, "item-fields", log, type="output_text")
    if part.get("type") == "output_text":
        settle(part, "item-fields", log, text=as_text(part.get("text")), annotations=as_list(part.get("annotations")))
    return part


class ItemShapes:
    """For the items of one response."""

    def __init__(self, asked: Json, log: RepairLog) -> None:
        self._log = log
        self._ids: set[str] = set()
        self._schemas = {as_str(tool.get("name")): as_dict(tool.get("parameters")) for _, tool in offered_tools(asked)}

    def identify(self, item: Json) -> None:
        """Once for each item."""
        kind = as_str(item.get("type"))
        wanted = [("id", _PREFIXES[kind], "item-id")] if kind in _PREFIXES else []
        for name, prefix, repair in wanted + ([("call_id", "call", "tool-id")] if kind in CALLS else []):
            if (not as_str(item.get(name)) or f"{name} {item[name]}" in self._ids) and self._log.use(repair):
                item[name] = f"{prefix}_{token_hex(12)}"
            self._ids.add(f"{name} {item.get(name)}")

    def repair(self, item: Json, status: str) -> None:
        """`status` is what the item has if it does not say."""
        log, kind = self._log, item.get("type")
        if kind in ("message", *CALLS) and item.get("status") == "in_progress":
            settle(item, "status", log, status=status)
        if kind == "message":
            content = item.get("content")
            parts = [{"type": "output_text", "text": content}] if as_str(content) else as_list(content)
            settle(item, "item-fields", log, role="assistant", content=parts, status=item.get("status") or status)
            for part in parts:
                repair_part(as_dict(part), log)
        elif kind == "reasoning":
            settle(item, "item-fields", log, summary=as_list(item.get("summary")))
        elif kind == "function_call":
            arguments, schema = as_text(item.get("arguments")), self._schemas.get(as_str(item.get("name")))
            # Where arguments are required, `{}` would hide that they were lost.
            takes_nothing = schema is not None and not schema.get("required")
            whole = item.get("status", status) == "completed"
            settle(
                item, "tool-arguments", log, arguments="{}" if whole and takes_nothing and not arguments else arguments
            )


def final_status(response: Json, asked: Json, announced: str = "") -> str:
    """`announced` is what the name of a stream's last event says. Of two claims, the worse holds."""
    claims = (response.get("status"), announced)
    if "failed" in claims or response.get("error"):
        return "failed"
    if "incomplete" in claims or as_dict(response.get("incomplete_details")).get("reason"):
        return "incomplete"
    if "completed" in claims:
        return "completed"
    cut = any(as_dict(item).get("status") == "incomplete" for item in as_list(response.get("output")))
    return "incomplete" if cut or _ran_out(response, asked) else "completed"


def repair_ending(response: Json, status: str, asked: Json, log: RepairLog) -> None:
    settle(response, "status", log, status=status)
    if status == "incomplete" and not response.get("incomplete_details") and _ran_out(response, asked):
        settle(response, "status", log, incomplete_details={"reason": "max_output_tokens"})
    if response.get("usage") is not None:
        settle(response, "usage", log, usage=_proper_usage(as_dict(response["usage"])))
    if not response.get("usage") and status != "failed":
        log.unrepaired["the server sent no usage"] = None


def _ran_out(response: Json, asked: Json) -> bool:
    limit = as_int(asked.get("max_output_tokens"))
    return limit is not None and (normalize_usage(as_dict(response.get("usage"))).output_tokens or 0) >= limit


def _proper_usage(given: Json) -> Json | None:
    """Typed clients take a count that is absent, but not a part of one, and none is made up."""
    read, names = normalize_usage(given), ("input_tokens", "output_tokens", "total_tokens")
    if read.input_tokens is None or read.output_tokens is None:
        return None
    usage = dict(given)
    if any(as_int(given.get(name)) is None for name in names):
        counts = (read.input_tokens, read.output_tokens, read.total_tokens or read.input_tokens + read.output_tokens)
        usage = without(
            usage, "prompt_tokens", "completion_tokens", "prompt_tokens_details", "completion_tokens_details"
        )
        usage |= zip(names, counts, strict=True)
    for holder, name, count in (
        ("input_tokens_details", "cached_tokens", read.cached_tokens),
        ("output_tokens_details", "reasoning_tokens", read.reasoning_tokens),
    ):
        if count is not None:
            usage[holder] = as_dict(usage.get(holder)) | {name: count}
        elif usage.get(holder) is not None:
            del usage[holder]
    return usage
