"""Token counts with one meaning, whichever provider counted them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from wirecheck.wire.jsontext import as_dict, as_list, as_whole_number, overlaid


@dataclass(frozen=True, slots=True)
class Usage:
    """Counts as OpenAI means them. A count that the server did not give is None, never 0."""

    input_tokens: int | None = None
    """Includes `cached_tokens` and `cache_write_tokens`."""
    output_tokens: int | None = None
    """Includes `reasoning_tokens`."""
    total_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    raw: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    """The object as the server sent it."""


def reported_usage(raw: dict[str, Any]) -> Usage:
    """The counts under their usual names, with their values as the server gave them."""
    input_details = as_dict(raw.get("prompt_tokens_details") or raw.get("input_tokens_details"))
    output_details = as_dict(raw.get("completion_tokens_details") or raw.get("output_tokens_details"))
    inputs, outputs = raw | input_details, raw | output_details
    return Usage(
        _count(raw, "prompt_tokens", "input_tokens", "promptTokenCount", "prompt_token_count"),
        _count(raw, "completion_tokens", "output_tokens", "candidatesTokenCount", "candidates_token_count"),
        _count(raw, "total_tokens", "totalTokenCount", "total_token_count"),
        _count(
            inputs,
            "cached_tokens",
            "prompt_cache_hit_tokens",
            "cache_read_input_tokens",
            "num_cached_tokens",
            "cachedContentTokenCount",
            "cached_content_token_count",
        ),
        _count(inputs, "cache_write_tokens", "cache_creation_input_tokens", "cache_creation_tokens"),
        _count(outputs, "reasoning_tokens", "thinking_tokens", "thoughtsTokenCount", "thoughts_token_count"),
        raw,
    )


def normalize_usage(raw: Mapping[str, Any] | None) -> Usage:
    """Read a `usage` object of any provider.

    Cached and reasoning tokens are moved inside the input and output counts where the numbers show that the
    provider kept them outside. A total that the other counts do not explain is left as it came.
    """
    given = reported_usage(dict(raw) if isinstance(raw, Mapping) else {})
    inputs, outputs, total = given.input_tokens, given.output_tokens, given.total_tokens
    cached, reasoning = given.cached_tokens or 0, given.reasoning_tokens or 0
    cache = cached + (given.cache_write_tokens or 0)
    surplus = total - inputs - outputs if total is not None and inputs is not None and outputs is not None else None
    # Anthropic's and Gemini's own objects are known by their field names.
    anthropic = total is None and "input_tokens" in given.raw and "input_tokens_details" not in given.raw
    gemini = "thoughtsTokenCount" in given.raw or "thoughts_token_count" in given.raw
    if outputs is not None and (gemini or reasoning > outputs or surplus in (reasoning, reasoning + cache)):
        outputs += reasoning
    if inputs is not None and (
        anthropic or cached > inputs or (surplus != reasoning and surplus in (cache, reasoning + cache))
    ):
        inputs += cache
    if inputs is not None and outputs is not None:
        moved = (inputs, outputs) != (given.input_tokens, given.output_tokens)
        total = max(total or 0, inputs + outputs) if moved or total is None else total
    return Usage(
        inputs, outputs, total, given.cached_tokens, given.cache_write_tokens, given.reasoning_tokens, given.raw
    )


def merged_usage(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """A stream may give its counts in several chunks. Zeros for both sides are a placeholder, and replace no count."""
    given = reported_usage(later)
    if not (given.input_tokens or given.output_tokens):
        later = {name: value for name, value in later.items() if value != 0 or name not in earlier}
    return overlaid(earlier, later) | _joined_labels(earlier, later)


def _joined_labels(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """Lists of strings are joined. Other lists hold running totals, which would then count twice."""
    joined = {}
    for name, value in later.items():
        both = [*as_list(earlier.get(name)), *as_list(value)]
        if isinstance(value, list) and earlier.get(name, value) != value and all(isinstance(x, str) for x in both):
            joined[name] = list(dict.fromkeys(both))
    return joined


def _count(counts: dict[str, Any], *names: str) -> int | None:
    for name in names:
        value = as_whole_number(counts.get(name))
        if value is not None and value >= 0:
            return value
    return None
