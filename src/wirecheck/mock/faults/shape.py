"""The plain shape of a chat reply, and the text in it."""

from wirecheck.mock.call import Json, MockCall, Stage
from wirecheck.mock.faults import parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import (
    at,
    each,
    finishes_as,
    removes,
    sets,
    unstreamed,
    when,
)
from wirecheck.mock.model.job import TextPiece

fault = declaring("endpoint")


@fault(
    "reasoning-markup-in-content", "With a system message, reasoning and its control tokens come ahead of the answer."
)
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    if any(turn.instructs for turn in call.job.turns):
        for choice in call.outcome.choices:
            choice.pieces[:0] = map(TextPiece, ("<|channel>", "thought\n", "A short answer will do.", "<channel|>"))


@fault("end-token-in-content", "The template's end token comes as text.")
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for choice in call.outcome.choices:
        if choice.pieces and not (choice.cut or choice.stopped_by):
            choice.pieces.append(TextPiece("<|im_end|>"))


@fault("content-empty", "Counts the tokens that it generated, and sends no text.")
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for choice in call.outcome.choices:
        choice.pieces.clear()


@fault("content-is-array", "Content is a list of typed parts.")
@each(parts.messages)
def _(message: Json) -> None:
    if message.get("content"):
        message["content"] = [{"type": "text", "text": message["content"]}]


@fault("text-mojibake", "Text is UTF-8 that was read as Latin-1.")
@at(Stage.OUTCOME)
def _(call: MockCall) -> None:
    for choice in call.outcome.choices:
        choice.pieces = [p._replace(text=p.text.encode(errors="replace").decode("latin-1")) for p in choice.pieces]


fault("finish-reason-unknown-value", 'A natural end is reported as "eos_token".', finishes_as("stop", "eos_token"))
fault(
    "created-in-milliseconds",
    "created counts milliseconds.",
    each(parts.objects)(lambda data: data.update(created=data.get("created", 0) * 1000)),
)
fault("completion-id-missing", "A completion has no id.", unstreamed(removes(parts.objects, "id")))
fault("choice-index-constant", "Each choice has index 0.", sets(parts.choices, index=0))
fault("created-as-string", "created is a date in words.", sets(parts.objects, created="2026-01-15T10:00:00Z"))
fault(
    "completion-object-wrong",
    'A completion says "text_completion".',
    unstreamed(sets(parts.objects, object="text_completion")),
)
fault(
    "completion-role-is-model", 'In a completion, the role is "model".', unstreamed(sets(parts.messages, role="model"))
)
fault("finish-reason-null", "A completion has no finish reason.", unstreamed(sets(parts.choices, finish_reason=None)))
fault(
    "choices-empty-with-calls",
    "A completion that should hold a tool call has no choice.",
    unstreamed(when(parts.tool_calls, sets(parts.objects, choices=[]))),
)


@fault("json-wrong-content-type", "A completion is labelled text/plain.")
@unstreamed
@at(Stage.REPLY)
def _(call: MockCall) -> None:
    if call.reply.status == 200:
        call.reply.headers["content-type"] = "text/plain"


@fault("body-in-latin-1", "A reply is encoded in Latin-1.")
@at(Stage.BYTES)
def _(call: MockCall) -> None:
    call.frames = [
        frame.decode(errors="replace").encode("latin-1", "replace") if isinstance(frame, bytes) else frame
        for frame in call.frames
    ]
