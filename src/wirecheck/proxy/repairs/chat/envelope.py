"""The fields around the choices: the same in every chunk, and usage summed over several requests."""

import time
from secrets import token_hex
from typing import Any

from wirecheck.proxy.repairs.chat.request import Plan
from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.wire.jsontext import as_str

Json = dict[str, Any]

# In seconds, this is the year 5138.
_SURELY_MILLISECONDS = 10**11


def head_of(document: Json, kind: str, plan: Plan) -> Json:
    created = document.get("created")
    if not isinstance(created, int | float) or not 0 < created < 10**20:
        created = time.time()
    while created > _SURELY_MILLISECONDS:
        created //= 1000
    return {
        "id": as_str(document.get("id")) or f"chatcmpl-{token_hex(12)}",
        "object": kind,
        "created": int(created),
        "model": as_str(document.get("model")) or as_str(plan.asked.get("model")),
    }


def stamp(document: Json, head: Json, log: RepairLog) -> None:
    differs = any(document.get(name) != head[name] for name in ("id", "object", "created"))
    if (differs or type(document["created"]) is not int or not document.get("model")) and log.use("envelope"):
        document |= head | {"model": document.get("model") or head["model"]}


def summed(parts: list[Any]) -> Any:
    """A count that one of the parts lacks is left out, since the sum would be too low."""
    if len(parts) == 1:
        return parts[0]
    if all(type(part) in (int, float) for part in parts):
        return sum(parts)
    if all(isinstance(part, dict) for part in parts):
        sums = {name: summed([part.get(name) for part in parts]) for name in parts[0]}
        return {name: total for name, total in sums.items() if total is not None}
    return parts[0] if all(part == parts[0] for part in parts) else None
