"""An outcome as a message of Anthropic's API, the events that build it, and its errors and headers."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime

from wirecheck.mock.api.anthropic_turns import signature_of
from wirecheck.mock.call import Event, Json, MockCall
from wirecheck.mock.model.job import JobChoice, JobToolCall
from wirecheck.wire.jsontext import as_dict, parse_json
from wirecheck.wire.walking import objects_in

_ONLY_AT_THE_START = ("cache_creation", "service_tier", "inference_geo")


def message(call: MockCall, cache_writes: int) -> Json:
    choice, outcome = call.outcome.choices[0], call.outcome
    ended = "tool_use" if choice.calls else "stop_sequence" if choice.stopped_by else "end_turn"
    return {
        "id": call.hex_id("msg_", 24),
        "type": "message",
        "role": "assistant",
        "model": call.model,
        "content": [block for block, _, _ in _blocks(choice)],
        "stop_reason": "max_tokens" if choice.cut else ended,
        "stop_sequence": choice.stopped_by,
        "stop_details": None,
        "usage": {
            "input_tokens": outcome.prompt_tokens - outcome.cached_tokens - cache_writes,
            "cache_creation_input_tokens": cache_writes,
            "cache_read_input_tokens": outcome.cached_tokens,
            "cache_creation": _by_lifetime(call, cache_writes),
            "output_tokens": outcome.completion_tokens,
            "output_tokens_details": {"thinking_tokens": outcome.reasoning_tokens},
            "service_tier": "standard",
            "inference_geo": "not_available",
        },
    }


def events(final: Json, choice: JobChoice) -> list[Event]:
    usage, ending = final["usage"], {name: final[name] for name in ("stop_reason", "stop_sequence", "stop_details")}
    begun = {name: count for name, count in usage.items() if name != "output_tokens_details"} | {"output_tokens": 1}
    steps: list[Event] = [
        {"type": "message_start", "message": final | dict.fromkeys(ending) | {"content": [], "usage": begun}}
    ]
    for index, (block, empty, deltas) in enumerate(_blocks(choice)):
        steps.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        steps += [] if index else [{"type": "ping"}]
        steps += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        steps.append({"type": "content_block_stop", "index": index})
    counts = {name: deepcopy(count) for name, count in usage.items() if name not in _ONLY_AT_THE_START}
    return [*steps, {"type": "message_delta", "delta": ending, "usage": counts}, {"type": "message_stop"}]


def rate_headers(**limits: tuple[int, int]) -> dict[str, str]:
    """For each unit, its limit and what was used of it."""
    reset = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {
        f"anthropic-ratelimit-{unit}-{name}": str(value)
        for unit, (limit, used) in limits.items()
        for name, value in (("limit", limit), ("remaining", limit - used), ("reset", reset))
    }


def _by_lifetime(call: MockCall, cache_writes: int) -> Json:
    """All that is written gets the longest lifetime that the request names."""
    markers = (as_dict(part.get("cache_control")) for part in objects_in(call.body))
    lifetime = "1h" if cache_writes and any(marker.get("ttl") == "1h" for marker in markers) else "5m"
    return {f"ephemeral_{each}_input_tokens": cache_writes if each == lifetime else 0 for each in ("5m", "1h")}


def _blocks(choice: JobChoice) -> Iterator[tuple[Json, Json, list[Json]]]:
    """Each block, the fields that are empty at its start, and its deltas."""
    if choice.reasoning:
        thinking = "".join(choice.reasoning)
        signed = {"signature": signature_of(thinking)}
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in choice.reasoning if piece]
        block = {"type": "thinking", "thinking": thinking} | signed
        yield block, {"thinking": "", "signature": ""}, [*deltas, {"type": "signature_delta"} | signed]
    deltas = [{"type": "text_delta", "text": piece.text} for piece in choice.pieces]
    text = [({"type": "text", "text": choice.text}, {"text": ""}, deltas)] if choice.text else []
    if not choice.text_follows:
        yield from text
    for made in choice.calls:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ("", *made.fragments)]
        use = {"type": "tool_use", "id": made.id, "name": made.name, "input": _input(made)}
        yield use | {"caller": {"type": "direct"}}, {"input": {}}, deltas
    if choice.text_follows:
        yield from text


def _input(made: JobToolCall) -> Json:
    with suppress(ValueError):
        return as_dict(parse_json(made.arguments))
    return {}
