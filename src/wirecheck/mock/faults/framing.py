"""Streams whose lines, end or timing are wrong, while the chunks are right."""

import gzip

from wirecheck.mock.call import DONE, Frame, MockCall, Stage
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import (
    GENERATING,
    at,
    on_events,
    on_frames,
)

fault = declaring("stream")

fault(
    "comment-sent-as-data",
    "A keep-alive comment goes out as a data line.",
    on_events(lambda events: [b"data: : PROCESSING\n\n", *events]),
)
fault(
    "done-too-early",
    "[DONE] comes before the last chunk.",
    on_events(lambda events: [*events[:-2], *events[-1:], *events[-2:-1]]),
)
fault("done-missing", "The stream ends without [DONE].", on_events(lambda events: [e for e in events if e != DONE]))


@fault("stream-wrong-content-type", "A stream is labelled text/plain.")
@at(Stage.REPLY)
def _(call: MockCall) -> None:
    if call.reply.events:
        call.reply.headers["content-type"] = "text/plain; charset=utf-8"


fault("done-twice", "[DONE] comes twice.", on_events(lambda events: [*events, DONE]))
fault(
    "stray-line",
    "A log line comes between two events.",
    on_events(lambda events: [events[0], b"slot released\n\n", *events[1:]]),
)
fault(
    "done-unterminated",
    "No blank line follows [DONE].",
    on_events(lambda events: [DONE.rstrip() if event == DONE else event for event in events]),
)


def _held(frames: list[Frame]) -> tuple[float, bytes]:
    seconds = sum(frame for frame in frames if isinstance(frame, float))
    return float(seconds), b"".join(frame for frame in frames if isinstance(frame, bytes))


fault(
    "stream-held-back", "A stream is buffered until it is complete.", on_frames(_held), decides="how a stream is held"
)


@fault(
    "stream-buffered",
    "Where the client accepts gzip, a stream is compressed whole and sent at its end.",
    decides="how a stream is held",
)
@at(Stage.BYTES, GENERATING)
def _(call: MockCall) -> None:
    if call.reply.events and "gzip" in call.headers.get("accept-encoding", ""):
        seconds, whole = _held([*call.frames])
        call.reply.headers["content-encoding"] = "gzip"
        call.frames = [seconds, gzip.compress(whole)]
