"""Keeps the reasoning items that come before tool calls, and puts them back where a client has dropped them."""

from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.repairer import Json
from wirecheck.proxy.repairs.store import call_key
from wirecheck.wire.apis.responses.assembler import item_call
from wirecheck.wire.jsontext import as_dict, as_list

_SIGNATURES = ("extra_content", "provider_specific_fields", "thought_signature")


def keep_reasoning(output: list[Json], asked: Json, log: RepairLog) -> None:
    thoughts: list[Json] = []
    for item in output:
        # An item that is only an id means nothing to a server that was told not to store it.
        usable = item.get("encrypted_content") or item.get("content") or asked.get("store") is not False
        if item.get("type") == "reasoning" and usable:
            thoughts.append(item)
        elif call := item_call(item):
            signed = {name: item[name] for name in _SIGNATURES if item.get(name)}
            if thoughts or signed:
                log.keep_reasoning(
                    call_key(call, asked.get("model"), _opening(asked)), [thoughts, signed, item.get("id")]
                )
            thoughts = []


def with_reasoning(asked: Json, log: RepairLog) -> Json:
    items, model, opening = as_list(asked.get("input")), asked.get("model"), _opening(asked)
    new: list[Json] = []
    for item in items:
        call = item_call(as_dict(item))
        if call and (kept := log.memory.get(call_key(call, model, opening))):
            thoughts, signed, identifier = kept
            # A reasoning item is tied to the id of the item that follows it.
            tied = {"id": identifier} if _restore(new, thoughts) and identifier else {}
            new.append(item | {name: value for name, value in (signed | tied).items() if not item.get(name)})
        else:
            new.append(item)
    return asked | {"input": new} if new != items and log.restores(model) else asked


def _restore(earlier: list[Json], thoughts: list[Json]) -> bool:
    """True if items were inserted. They go before any message of the same turn."""
    start = len(earlier)
    while start and _is_before_call(as_dict(earlier[start - 1])):
        start -= 1
    sent = [
        place for place in range(start, len(earlier)) if earlier[place].get("type") in ("reasoning", "item_reference")
    ]
    for place in sent:
        for thought in thoughts:
            if earlier[place].get("type") == "reasoning" and earlier[place].get("id") == thought.get("id"):
                lost = (name for name in ("encrypted_content", "content") if not earlier[place].get(name))
                earlier[place] = earlier[place] | {name: thought[name] for name in lost if thought.get(name)}
    if not sent:
        earlier[start:start] = thoughts
    return bool(thoughts) and not sent


def _is_before_call(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type") in ("reasoning", "item_reference")


def _opening(asked: Json) -> object:
    given = asked.get("input")
    return next((item.get("content") for item in map(as_dict, as_list(given)) if item.get("role") == "user"), given)
