"""Streams that are not what was asked for, lose text, or fail."""

from itertools import accumulate

from wirecheck.mock.api.errors import envelope
from wirecheck.mock.call import DONE, Event, MockCall, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import (
    GENERATING,
    at,
    drops,
    on_events,
    refuses,
    streamed,
    when,
)
from wirecheck.mock.model.job import TextPiece
from wirecheck.mock.model.tokenizer import bytes_of
from wirecheck.wire.jsontext import to_json_bytes

fault = declaring("stream")

fault(
    "stream-ignored",
    "Answers a streamed request with one JSON body.",
    drops("stream", "stream_options"),
)
fault(
    "stream-ignored-with-tools",
    "Answers a streamed request that has tools with one JSON body.",
    when(lambda call: call.body.get("tools"), drops("stream", "stream_options")),
)
fault("stream-options-rejected", "Refuses stream_options with a 400.", refuses("stream_options"))
fault(
    "streams-when-not-asked",
    "Streams unless the request says stream: false.",
    at(Stage.REQUEST)(lambda call: call.body.setdefault("stream", True)),
)


@fault("stream-loses-spaces", "Each delta loses its leading space.")
@streamed
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for choice in call.outcome.choices:
        choice.pieces = [piece._replace(text=piece.text.lstrip()) for piece in choice.pieces]


@fault("stream-loses-last-token", "The last piece of text is never streamed.")
@streamed
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for choice in call.outcome.choices:
        del choice.pieces[-1:]


@streamed
@at(Stage.BYTES)
def _waits_for_generation(call: MockCall) -> None:
    frames = [*call.frames]
    if len(frames) > 1 and isinstance(token_delay := frames[1], float):
        frames[1] = token_delay * call.outcome.completion_tokens
    call.frames = frames


@fault("stream-in-one-chunk", "Generates the whole reply, then streams it as one delta.", _waits_for_generation)
@streamed
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for choice in call.outcome.choices:
        choice.pieces = [TextPiece(choice.text, tuple(token for piece in choice.pieces for token in piece.tokens))]


@fault(
    "multibyte-becomes-fffd", "Decodes each token alone, so that a character that spans several tokens becomes U+FFFD."
)
@streamed
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    def apart(piece: TextPiece) -> list[TextPiece]:
        return [TextPiece(bytes_of(sampled.token).decode(errors="replace"), (sampled,)) for sampled in piece.tokens]

    for choice in call.outcome.choices:
        choice.pieces = [new for piece in choice.pieces for new in ([piece] if piece.text.isascii() else apart(piece))]


@fault("stream-text-cumulative", "Each delta repeats all the text so far.")
@streamed
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for choice in call.outcome.choices:
        texts = accumulate(piece.text for piece in choice.pieces)
        choice.pieces = [piece._replace(text=text) for piece, text in zip(choice.pieces, texts, strict=True)]


def _first_half(events: list[Event]) -> list[Event]:
    unfinished = next((position for position, event in enumerate(events) if parts.finishes(event)), len(events) - 1)
    return events[: (unfinished + 1) // 2]


def _failure(events: list[Event]) -> list[Event]:
    error = envelope("The model failed while it was generating.", status=500)
    if not any("sequence_number" in event for event in parts.dicts(events)):
        return [*_first_half(events), error]
    half = _first_half(events)
    return [*half, error["error"] | {"type": "error", "code": "server_error", "sequence_number": len(half)}]


fault(
    "stream-ends-early",
    "A stream ends cleanly half-way, with no finish reason or last event.",
    on_events(_first_half, GENERATING),
)
fault("stream-error-event", "A stream fails half-way, and says so in an error event.", on_events(_failure, GENERATING))


@fault("midstream-error-field", 'A streamed prompt that is too long gets 200, an "error:" line and [DONE].')
@streamed
@at(Stage.REPLY)
def _(call: MockCall) -> None:
    if (error := parts.error(call)).get("code") == "context_length_exceeded":
        parts.stream_instead(call, [b"error: " + to_json_bytes(error) + b"\n\n", DONE])
