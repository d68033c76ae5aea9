"""When the tokens of one reply arrived."""

from itertools import pairwise
from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.wire.reading import Reading

# The fields of a delta, in any API, that hold something which the model wrote.
_WRITTEN = (
    "content",
    "text",
    "tool_calls",
    "partial_json",
    "reasoning_content",
    "reasoning",
    "thinking",
    "refusal",
    "function_call",
)
_CHARACTERS_PER_TOKEN = 4
_FEWEST_READS = 4
_LEAST_SHARE_OF_THE_TIME = 0.02


class Timing(NamedTuple):
    whole: float
    first_token: float | None
    """None for a request that is not streamed."""
    gaps: list[float]
    """Between the events that hold tokens."""
    tokens_per_second: float | None


def timing_of(reply: Reply) -> Timing | None:
    """An event has arrived when its last byte has. A role, a comment or an empty delta is no token."""
    reading, reads = reply.reading, reply.exchange.response.reads
    if not reads:
        return None
    # What follows the last event is the connection's closing, which no client waits for.
    last = reading.last_event if reading.streamed else None
    whole = next((read.seconds for read in reads if last and read.end >= last.end), reads[-1].seconds)
    arrivals = _arrivals(reading)
    first = arrivals[0] if arrivals else whole if reading.request.get("stream") else None
    tokens, span = reply.usage.output_tokens or len(arrivals) or written_tokens(reply), 0.0
    if len(set(arrivals)) >= _FEWEST_READS:
        span = arrivals[-1] - arrivals[0]
    if span > _LEAST_SHARE_OF_THE_TIME * whole:
        # Hidden thinking was over before the first token.
        shown = tokens - (0 if reply.thought else reply.usage.reasoning_tokens or 0)
        speed = (shown if shown > 0 else len(arrivals)) * (1 - 1 / len(arrivals)) / span
    else:
        speed = tokens / whole if whole else 0.0
    return Timing(whole, first, [later - earlier for earlier, later in pairwise(arrivals)], speed or None)


def written_tokens(reply: Reply) -> int:
    """A guess, for a reply that has no usage."""
    written = sum(len(each.text) + len(each.reasoning) for each in reply.answer.candidates)
    return -((written + sum(len(call.name) + len(call.arguments) for call in reply.calls)) // -_CHARACTERS_PER_TOKEN)


def _arrivals(reading: Reading) -> list[float]:
    reads, at, arrivals = reading.exchange.response.reads, 0, []
    for event, chunk in reading.chunks:
        if _holds_tokens(chunk):
            while reads[at].end < event.end and at < len(reads) - 1:
                at += 1
            arrivals.append(reads[at].seconds)
    return arrivals


def _holds_tokens(chunk: object) -> bool:
    if not isinstance(chunk, dict):
        return False
    choices = chunk.get("choices")
    for holder in choices if isinstance(choices, list) else (chunk,):
        delta = holder.get("delta") if isinstance(holder, dict) else None
        if any(map(delta.get, _WRITTEN)) if isinstance(delta, dict) else delta:
            return True
    return False
