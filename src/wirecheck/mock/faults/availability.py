"""Connections that fail, and servers that are busy."""

import time
from collections.abc import Iterable

from wirecheck.mock.api.errors import Answered, envelope
from wirecheck.mock.call import Cut, Frame, Hook, MockCall, MockReply, Stage
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import EVERY_ROUTE, at, on_frames, when

endpoint, stream, errors = declaring("endpoint"), declaring("stream"), declaring("errors")

_SILENCE = 3600.0
_BURST, _REQUESTS_A_SECOND = 20, 20
_LIFETIME = 60


def _half(frames: list[Frame]) -> list[Frame]:
    return frames[: max(1, len(frames) // 2 - 2)]


stream(
    "stream-cut",
    "The connection closes in the middle of each stream.",
    on_frames(lambda frames: [*_half(frames), Cut()]),
)
stream("stall", "Each stream stops sending half-way.", on_frames(lambda frames: [*_half(frames), _SILENCE, Cut()]))
stream("stream-stays-open", "The body stays open after the last event.", on_frames(lambda frames: [*frames, _SILENCE]))


@endpoint("body-cut", "The connection closes after the first KiB of an unstreamed chat reply.")
@at(Stage.BYTES)
def _(call: MockCall) -> None:
    first, *rest = call.frames
    if not rest and isinstance(first, bytes) and len(first) > 1024:
        call.frames = [first[:1024], Cut()]


def _one_in_five(call: MockCall) -> bool:
    return call.random.random() < 0.2


def _busy(status: int, headers: dict[str, str]) -> Answered:
    message, code = ("Too many requests.", "rate_limit_exceeded") if status == 429 else ("Overloaded.", None)
    return Answered(MockReply(status, envelope(message, code=code, status=status), headers=headers))


def _refuses_as_busy(status: int, headers: dict[str, str]) -> Hook:
    @at(Stage.ARRIVAL, EVERY_ROUTE)
    def hook(call: MockCall) -> None:
        raise _busy(status, headers)

    return hook


def _sends_instead(frames: Iterable[Frame]) -> Hook:
    @at(Stage.BYTES, EVERY_ROUTE)
    def hook(call: MockCall) -> None:
        call.frames = frames

    return hook


errors(
    "flaky-429",
    "One request in five gets a 429 with retry-after.",
    when(_one_in_five, _refuses_as_busy(429, {"retry-after": "1", "retry-after-ms": "50"})),
)
errors(
    "flaky-429-bare",
    "One request in five gets a 429 with no retry-after.",
    when(_one_in_five, _refuses_as_busy(429, {})),
)
errors(
    "retry-after-unreadable",
    "One request in five gets a 503 whose retry-after is neither seconds nor a date.",
    when(_one_in_five, _refuses_as_busy(503, {"retry-after": "soon"})),
)
errors("flaky-503", "One request in five gets a 503.", when(_one_in_five, _refuses_as_busy(503, {})))
errors("flaky-reset", "One request in five has its connection closed.", when(_one_in_five, _sends_instead([Cut()])))
errors("flaky-stall", "One request in five is never answered.", when(_one_in_five, _sends_instead([_SILENCE, Cut()])))
errors(
    "dies-halfway",
    f"After {_LIFETIME} requests, closes every connection unanswered.",
    when(lambda call: call.number > _LIFETIME, _sends_instead([Cut()])),
)


@errors(
    "rate-limited",
    f"Past a burst of {_BURST}, accepts {_REQUESTS_A_SECOND} requests a second; the rest get a 429 with retry-after.",
)
@at(Stage.ARRIVAL, EVERY_ROUTE)
def _(call: MockCall) -> None:
    now = time.monotonic()
    allowance, then = call.memory.get("rate-limited", (_BURST, now))
    allowance = min(_BURST, allowance + (now - then) * _REQUESTS_A_SECOND)
    call.memory["rate-limited"] = (allowance - (allowance >= 1), now)
    if allowance < 1:
        raise _busy(429, {"retry-after": "1"})
