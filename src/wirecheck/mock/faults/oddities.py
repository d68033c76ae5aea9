"""What a correct server may do, although the clean mock does otherwise. None of it is an error."""

import re
from collections.abc import Iterator
from itertools import groupby, zip_longest

from wirecheck.mock.api.responses_reply import numbered
from wirecheck.mock.call import DONE, MODEL, Event, Frame, Json, MockCall, Stage
from wirecheck.mock.faults import changes, parts
from wirecheck.mock.faults.declare import declaring
from wirecheck.mock.faults.hooks import (
    EMBEDDINGS,
    EVERY_ROUTE,
    GENERATING,
    RESPONSES,
    at,
    each,
    fails,
    finishes_as,
    on_events,
    on_frames,
    refuses,
    rewrites,
    sent_messages,
    sets,
    streamed,
    thinks,
    when,
)
from wirecheck.mock.model.job import TextPiece
from wirecheck.mock.model.tokenizer import encode
from wirecheck.wire.jsontext import as_dict

endpoint, params, messages, tools, stream, usage, responses, embeddings = (
    declaring(layer, "oddity")
    for layer in ("endpoint", "params", "messages", "tools", "stream", "usage", "responses", "embeddings")
)
_MESSAGE_FIELDS = {
    "role",
    "content",
    "name",
    "tool_calls",
    "tool_call_id",
    "function_call",
    "refusal",
    "audio",
    "annotations",
}

endpoint("legal-any-key", "Accepts any key, or none, as a local server may.", changes.accepts_any_key)
endpoint("legal-any-model", "Serves its one model under any id, and names the real one.", changes.accepts_any_model)
endpoint("legal-null-fingerprint", "system_fingerprint is null.", sets(parts.objects, system_fingerprint=None))
endpoint(
    "legal-extra-fields",
    "Replies have fields of the vendor's own.",
    each(parts.choices)(lambda choice: choice.update(stop_reason=None)),
    each(parts.objects)(lambda data: data.update(timings={"queue_ms": 0.25})),
)


@endpoint("legal-dated-model", "Names a dated snapshot of the model; a Responses stream opens with the alias.")
@each(changes.model_fields, EVERY_ROUTE)
def _(data: Json) -> None:
    if data.get("status") != "in_progress":
        data["model"] = f"{MODEL}-2026-01-15"


@endpoint("legal-long-template", "The chat template adds 40 tokens to each prompt.")
@at(Stage.PROMPT, GENERATING)
def _(call: MockCall) -> None:
    call.prompt[:0] = encode(" helpful assistant" * 20)


params(
    "legal-max-tokens-refused",
    "Refuses max_tokens, and points to max_completion_tokens.",
    refuses("max_tokens", advice="Use 'max_completion_tokens' instead."),
)
params("legal-thinks-first", "Reasoning can use up a small limit, which leaves no text.", thinks())
messages(
    "legal-extra-fields-refused",
    "Refuses a message that has a field outside the standard.",
    fails(lambda call: any(set(m) - _MESSAGE_FIELDS for m in sent_messages(call)), "A message has an unknown field."),
)
tools(
    "legal-required-call-stop",
    'A call forced by "required" ends with "stop".',
    when(lambda call: call.job.tool_choice == "required", finishes_as("tool_calls", "stop")),
)
tools(
    "legal-named-call-tool-calls",
    'A call forced by name ends with "tool_calls".',
    when(lambda call: call.job.tool_choice == "named" and "tools" in call.body, finishes_as("stop", "tool_calls")),
)


@tools("legal-role-chunk-alone", "The role has a chunk to itself before the first tool call.")
@on_events
def _(events: list[Event]) -> Iterator[Event]:
    for event in events:
        if parts.fragment_of(event) and "role" in (delta := parts.delta_of(event)):
            yield parts.chunk_like(event, {key: delta.pop(key) for key in ("role", "content", "refusal")})
        yield event


tools(
    "legal-whole-calls",
    "Each tool call comes whole, in one chunk.",
    changes.sends_calls_whole,
    decides="how calls are split",
)


@tools("legal-interleaved-calls", "The fragments of parallel calls alternate.", decides="how calls are split")
@on_events
def _(events: list[Event]) -> Iterator[Event]:
    for is_call, run in groupby(events, lambda event: bool(parts.fragment_of(event))):
        lanes: dict[object, list[Event]] = {}
        for event in run:
            lanes.setdefault(is_call and parts.fragment_of(event)["index"], []).append(event)
        yield from (event for turn in zip_longest(*lanes.values()) for event in turn if event)


@stream("legal-large-chunks", "Each chunk holds several words.")
@streamed
@at(Stage.OUTCOME, GENERATING)
def _(call: MockCall) -> None:
    for choice in call.outcome.choices:
        groups = [choice.pieces[start : start + 5] for start in range(0, len(choice.pieces), 5)]
        choice.pieces = [
            TextPiece("".join(piece.text for piece in group), tuple(token for piece in group for token in piece.tokens))
            for group in groups
        ]


@stream("legal-content-with-finish", "The last text comes in the chunk that has the finish reason.")
@on_events
def _(events: list[Event]) -> Iterator[Event]:
    latest: dict[object, Event] = {}
    for event in events:
        choice = parts.choice_of(event)
        if parts.finishes(event) and parts.delta_of(last := latest.get(choice["index"], {})).get("content"):
            parts.choice_of(last)["finish_reason"] = choice["finish_reason"]
        else:
            latest[choice.get("index")] = event
            yield event


@stream("legal-empty-deltas", "Some deltas are empty, or have empty content.")
@on_events
def _(events: list[Event]) -> Iterator[Event]:
    for position, event in enumerate(events):
        yield event
        if position % 3 == 0 and parts.choice_of(event) and not parts.finishes(event):
            yield parts.chunk_like(event, {} if position % 2 else {"content": ""})


@stream("legal-empty-first-chunk", "Opens with a chunk that has no id, model or choices, as Azure does.")
@on_events
def _(events: list[Event]) -> list[Event]:
    filters = [{"prompt_index": 0, "content_filter_results": {}}]
    return [
        {"id": "", "object": "", "created": 0, "model": "", "choices": [], "prompt_filter_results": filters},
        *events,
    ]


stream(
    "legal-raw-line-separators",
    "JSON strings hold U+2028 and U+2029 unescaped.",
    streamed(each(parts.objects, GENERATING)(lambda data: data.update(obfuscation="a\u2028b\u2029c"))),
)


@usage("legal-null-usage-details", "A count inside the usage details is null.")
@each(parts.usages)
def _(counts: Json) -> None:
    as_dict(counts.get("prompt_tokens_details")).update(cache_write_tokens=None, audio_tokens=None)


usage(
    "legal-usage-key-absent",
    "Chunks before the usage chunk have no usage key.",
    each(parts.objects)(lambda data: data.get("usage") or data.pop("usage", None)),
)


def _with_keepalive(events: list[Event]) -> list[Event]:
    return numbered([*events[:2], {"type": "keepalive"}, *events[2:]])


responses("legal-keepalive-events", "Responses streams hold keepalive events.", on_events(_with_keepalive, RESPONSES))
responses(
    "legal-responses-done", "Responses streams end with [DONE].", on_events(lambda events: [*events, DONE], RESPONSES)
)
responses(
    "legal-empty-final-output",
    "The last event's output is empty; the items came before it.",
    changes.empties_final_output,
)
responses(
    "legal-call-without-item-id",
    "A function_call item has a call_id, but no id.",
    each(parts.output_items, RESPONSES)(lambda item: item["type"] == "function_call" and item.pop("id")),
)
embeddings(
    "legal-embeddings-reordered",
    "Embeddings come in reverse order, with the right indexes.",
    each(parts.objects, EMBEDDINGS)(lambda data: data["data"].reverse()),
)
embeddings(
    "legal-dimensions-refused", "The model cannot shorten vectors, and says so.", refuses("dimensions", apis=EMBEDDINGS)
)


@stream("legal-comments", "Comment lines keep the connection alive, and events have ids.")
@on_frames
def _(frames: list[Frame]) -> Iterator[Frame]:
    for position, frame in enumerate(frames):
        if isinstance(frame, bytes):
            frame = (b": keep-alive\n\n" if position % 8 == 0 else b"") + b"id: %d\n" % position + frame
        yield frame


@stream("legal-no-space", "No space follows the colon of a field.")
@on_frames
def _(frames: list[Frame]) -> list[Frame]:
    return [re.sub(rb"(?m)^(\w+): ", rb"\1:", frame) if isinstance(frame, bytes) else frame for frame in frames]


stream("legal-crlf", "Lines end in CRLF.", rewrites(b"\n", b"\r\n"), decides="the line ending")
stream("legal-bare-cr", "Lines end in a bare CR.", rewrites(b"\n", b"\r"), decides="the line ending")


@stream("legal-batched-events", "Each network write has three events.")
@on_frames
def _(frames: list[Frame]) -> Iterator[Frame]:
    for start in range(0, len(frames), 6):
        batch = frames[start : start + 6]
        yield b"".join(frame for frame in batch if isinstance(frame, bytes))
        yield from (frame for frame in batch if not isinstance(frame, bytes))


@stream("legal-split-characters", "Network writes end in the middle of UTF-8 characters.")
@on_frames
def _(frames: list[Frame]) -> Iterator[Frame]:
    for frame in frames:
        if isinstance(frame, bytes) and (lead := re.search(rb"[\xc2-\xf4]", frame)):
            yield from (frame[: lead.end()], 0.001, frame[lead.end() :])
        else:
            yield frame
