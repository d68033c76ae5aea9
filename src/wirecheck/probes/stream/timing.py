"""Probes of when the pieces of a stream arrive."""

from bisect import bisect_left
from statistics import median

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import OBSERVES, probe
from wirecheck.experiment.outcome import Outcome, accepted, altered, honoured, ignored, inconclusive
from wirecheck.experiment.prompts import STORY
from wirecheck.experiment.trial import Trial
from wirecheck.probes.stream.content import choices_in
from wirecheck.probes.witness.streaming import a_stream, any_stream
from wirecheck.wire.exchange import Ending
from wirecheck.wire.jsontext import as_dict, as_list, as_text
from wirecheck.wire.sse import Event

_LENGTHS = (32, 96, 320)
_OF_SOME_LENGTH = "Write a story of 200 words about a fox."
_LIVE, _HELD = 0.4, 0.15
"""The share of the time spent generating over which the text arrives."""
_SHORTEST_MEASURABLE = 0.04
_BEYOND_JITTER = 0.008
_PROMPT_CLOSE = 1.0


def _arrival(reply: Reply, event: Event) -> float:
    reads = reply.exchange.response.reads
    return (
        reads[min(len(reads) - 1, bisect_left(reads, event.end, key=lambda read: read.end))].seconds if reads else 0.0
    )


def _text_arrivals(reply: Reply) -> list[float]:
    return [
        _arrival(reply, event)
        for event, chunk in reply.reading.chunks
        for choice in as_list(as_dict(chunk).get("choices"))
        if any(
            as_dict(as_dict(choice).get("delta")).get(name) for name in ("content", "reasoning_content", "reasoning")
        )
    ] or [0.0]


def _spread(reply: Reply) -> float:
    arrivals = _text_arrivals(reply)
    return arrivals[-1] - arrivals[0]


def _shown_share(reply: Reply) -> float:
    """Returns the share of the written tokens that was sent. Hidden thinking takes its time too."""
    shown = (len(reply.text) + len(reply.thought)) / 4
    return min(1.0, shown / reply.billed_output) if reply.thinking_tokens and not reply.thought else 1.0


@probe(
    "stream.buffering",
    "Does text arrive while it is being generated?",
    impact="Users see nothing until the whole reply is ready, and idle timeouts can fire. A test with curl may still "
    "show a live stream.",
    remedy="Send `Accept-Encoding: identity`, and set a read timeout that is long enough for the whole reply.",
    fix="Send each event at once. In a proxy, neither compress nor buffer text/event-stream (in nginx: gzip, "
    "proxy_buffering).",
    rules=("stream.held_back",),
    perishable=True,
)
async def buffering(trial: Trial) -> Outcome:
    """Compare how long the text takes to arrive with how long it takes to generate.

    The request accepts gzip, as SDKs do. The generation time is the time of a long reply minus that of a one-token
    reply. Buffering must be seen three times.
    """
    first = await trial.needs(a_stream)
    if _spread(first) >= max(_BEYOND_JITTER, _LIVE * _text_arrivals(first)[-1] * _shown_share(first)):
        return _live(first)
    shortest, ask = (
        trial.call(await trial.cheap()).streaming(),
        _OF_SOME_LENGTH if trial.calibration.headroom else STORY,
    )
    for limit in _LENGTHS[-1:] if trial.calibration.headroom else _LENGTHS:
        longs: list[Reply] = []
        waits: list[float] = []
        for sample in range(3):
            call = (
                trial.in_mode(trial.mode.streaming).call(trial.prompt(ask, limit))
                if trial.calibration.thinking
                else None
            )
            longs.append(
                await trial.observe(call or trial.call(trial.prompt(ask, limit)).streaming(), sample, exclusive=True)
            )
            waits.append(_text_arrivals(await trial.control(shortest, sample, exclusive=True))[-1])
            writing = min((_text_arrivals(reply)[-1] - min(waits)) * _shown_share(reply) for reply in longs)
            widest = max(longs, key=_spread)
            if _spread(widest) >= max(_BEYOND_JITTER, _LIVE * writing) and len(set(_text_arrivals(widest))) > 2:
                return _live(widest)
            if writing < _SHORTEST_MEASURABLE:
                break
        else:
            # Unseen thinking takes time that varies, so it must not pass for text held back.
            steady = writing > 2 * (max(waits) - min(waits)) and (limit > _LENGTHS[0] or not trial.calibration.thinking)
            if _spread(widest) <= _HELD * writing and steady:
                return ignored("buffered", widest, seconds_writing=round(writing, 3), seconds_arriving=_spread(widest))
        if not longs[-1].hit_limit:
            break
    return inconclusive("timing_unclear", first)


def _live(reply: Reply) -> Outcome:
    return honoured("live", reply, reads=len(set(_text_arrivals(reply))), seconds_arriving=_spread(reply))


@probe(
    "stream.cadence",
    "How is the stream timed and split into chunks?",
    impact="Code that expects text or choices[0] in every chunk fails on chunks without them.",
    remedy="Guard against empty choices and empty deltas.",
    fix="Send text as it is generated.",
    expected=OBSERVES,
    perishable=True,
)
async def cadence(trial: Trial) -> Outcome:
    """Observe the time to the first text, the size of chunks, empty deltas and chunks without choices."""
    reply = await trial.needs(a_stream)
    sizes = [len(as_text(as_dict(choice.get("delta")).get("content"))) for choice in choices_in(reply)]
    first, typical = _text_arrivals(reply)[0], round(median([size for size in sizes if size] or [0]))
    no_choices = sum(not as_dict(chunk).get("choices") for _, chunk in reply.reading.chunks)
    return accepted(
        "cadence",
        reply,
        first_text_seconds=first,
        characters_per_chunk=typical,
        empty_deltas=sizes.count(0),
        chunks_without_choices=no_choices,
    )


@probe(
    "stream.closes",
    "Does the body end promptly after the last event?",
    impact="A client that reads to the end of the body hangs until its timeout, though the reply is complete.",
    remedy="Stop reading at [DONE] or the finish reason, and close the response.",
    fix="End the response right after the last event.",
    rules=("stream.not_closed",),
    perishable=True,
)
async def closes(trial: Trial) -> Outcome:
    """Measure the time from the last event to the end of the body."""
    reply = await any_stream(trial)
    last = next((event for event in reversed(reply.reading.events) if event.data), None)
    delay = round((reply.exchange.seconds or 0) - (_arrival(reply, last) if last else 0), 3)
    if reply.exchange.ending is Ending.CUT:
        return altered("dropped_after_last_event", reply)
    if reply.exchange.ending is Ending.COMPLETE and delay < _PROMPT_CLOSE:
        return honoured("closes", reply, seconds=delay)
    return ignored("stays_open", reply, seconds=delay)
