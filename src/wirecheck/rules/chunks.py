"""Rules on each chunk of a chat stream, and on what must stay the same from chunk to chunk."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from wirecheck.rules.endpoint import CONTENT_NOT_TEXT, SERVICE_TIERS
from wirecheck.rules.rule import ERROR, NOTE, WARNING, Hit, Scope, declare, examines
from wirecheck.rules.shapes import FIELD_PROBLEMS, NULL, Grades, misfits
from wirecheck.wire.errors import carries_error
from wirecheck.wire.reading import Reading
from wirecheck.wire.scrubbing import is_placeholder

FIELD_MISSING = declare(
    "stream.field_missing",
    WARNING,
    "A chunk lacks a field that OpenAI always sends",
    "Every chunk has `id`, `created` and `model`, and every choice an `index`. Typed clients fail without them.",
    "Read these fields as optional.",
    "Send them on every chunk, including the usage chunk.",
    summary=FIELD_PROBLEMS,
    modes="chat-stream",
    needs="stream.basic",
)
FIELD_TYPE = declare(
    "stream.field_type",
    ERROR,
    "A field of a chunk has the wrong type",
    "Clients that validate chunks fail in the middle of the stream, and other clients assemble a wrong reply.",
    "Read the chunks without strict validation, and convert the field.",
    "Send the field with the type that OpenAI's specification gives it.",
    summary=FIELD_PROBLEMS,
    modes="chat-stream",
    needs="stream.basic",
)
FIELD_VALUE = declare(
    "stream.field_value",
    WARNING,
    "A field of a chunk has a value that OpenAI never sends",
    "Typed clients accept only fixed values for `service_tier`, and only unsigned numbers for indexes and times.",
    "Do not branch on this field.",
    "Send one of the standard tiers, or none.",
    summary=FIELD_PROBLEMS,
    modes="chat-stream",
    needs="stream.basic",
)
ROLE_WRONG = declare(
    "stream.role_wrong",
    ERROR,
    "A delta's role is not `assistant`",
    "Clients refuse the chunk, or build a message that is refused when it is sent back.",
    "Set the role yourself.",
    'Send `role: "assistant"`, whatever the model calls itself.',
    summary=FIELD_PROBLEMS,
    modes="chat-stream",
    needs="stream.basic",
)
OBJECT_WRONG = declare(
    "stream.object_wrong",
    ERROR,
    "A chunk's `object` is not `chat.completion.chunk`",
    "The Python SDK's stream helper skips such chunks, and fails when none is left.",
    "Iterate over the raw chunks.",
    'Send `object: "chat.completion.chunk"`.',
    summary=FIELD_PROBLEMS,
    modes="chat-stream",
    needs="stream.basic",
)
CHOICES_MISSING = declare(
    "stream.choices_missing",
    ERROR,
    "A chunk has no `choices` array",
    "Clients loop over `choices` on every chunk.",
    "Read `choices` as optional.",
    "Send `choices: []` on a chunk that has none.",
    summary=FIELD_PROBLEMS,
    modes="chat-stream",
    needs="stream.basic stream.include_usage",
)
DELTA_MISSING = declare(
    "stream.delta_missing",
    ERROR,
    "A choice in a chunk has no `delta`",
    "Applications read `choice.delta.content` on every chunk.",
    "Check `delta` before use.",
    "Send `delta: {}` when there is nothing to add.",
    summary=FIELD_PROBLEMS,
    modes="chat-stream",
    needs="stream.basic",
)
FINISH_KEY_ABSENT = declare(
    "stream.finish_key_absent",
    WARNING,
    "Chunks leave out `finish_reason`",
    "OpenAI sends `finish_reason: null` until the choice ends. Code that indexes the raw JSON expects the key.",
    "Read the key as optional.",
    "Send it as null.",
    summary=FIELD_PROBLEMS,
    modes="chat-stream",
    needs="stream.basic",
)
ROLE_NULL = declare(
    "stream.role_null",
    WARNING,
    "Deltas have `role: null`",
    "OpenAI leaves the key out after the first delta. Typed clients that allow only its absence, as earlier versions "
    "of the Vercel AI SDK did, refuse the chunk.",
    "Read the role as optional.",
    "Leave null fields out of a delta.",
    summary="`role` is null",
    modes="chat-stream",
    needs="stream.basic",
)
EMPTY_CHUNK = declare(
    "stream.empty_chunk",
    NOTE,
    "A chunk has neither choices nor usage",
    "Azure opens its streams with such a chunk. It is legal, but `chunk.choices[0]` fails on it.",
    "Skip chunks whose `choices` is empty.",
    "Send a chunk without choices only for the usage.",
    summary="`choices` is empty, and there is no usage",
    modes="chat-stream",
    needs="stream.basic",
)
ID_CHANGES = declare(
    "stream.id_changes",
    ERROR,
    "The id changes within one stream",
    "Code that assembles chunks treats a new id as a new completion, and drops the chunk or starts again.",
    "Keep the first id, and do not group chunks by it.",
    "Make the id once for each request.",
    summary="`{field}` goes from {before:json} to {after:json}",
    modes="chat-stream",
    needs="stream.basic",
)
MODEL_CHANGES = declare(
    "stream.model_changes",
    WARNING,
    "The model or its fingerprint changes within one stream",
    "Clients keep the first value or the last, so logs and costs depend on the client.",
    "Keep the values of the first chunk.",
    "Send the same `model` and `system_fingerprint` on every chunk.",
    summary="`{field}` goes from {before:json} to {after:json}",
    modes="chat-stream",
    needs="stream.basic",
)
CREATED_CHANGES = declare(
    "stream.created_changes",
    WARNING,
    "`created` changes within one stream",
    "At OpenAI it is the time of the completion, the same on every chunk.",
    "Do not group chunks by `created`.",
    "Read the clock once for each request.",
    summary="`{field}` goes from {before:json} to {after:json}",
    modes="chat-stream",
    needs="stream.basic",
)

_CHUNKS = Grades(FIELD_MISSING, FIELD_TYPE, FIELD_VALUE)
_DELTA = {
    "role": _CHUNKS.optional(str, values=("assistant",), wrong=ROLE_WRONG),
    "content": _CHUNKS.optional(str, wrong=CONTENT_NOT_TEXT),
    "refusal": _CHUNKS.optional(str),
}
_CHOICE = {
    "index": _CHUNKS.required(int),
    "delta": _CHUNKS.required(dict, absent=DELTA_MISSING, fields=_DELTA),
    "finish_reason": _CHUNKS.required(str, NULL, absent=FINISH_KEY_ABSENT, may_be_empty=True),
}
_CHUNK = {
    "id": _CHUNKS.required(str),
    "object": _CHUNKS.required(str, absent=OBJECT_WRONG, wrong=OBJECT_WRONG, values=("chat.completion.chunk",)),
    "created": _CHUNKS.required(int),
    "model": _CHUNKS.required(str),
    "system_fingerprint": _CHUNKS.optional(str),
    "service_tier": _CHUNKS.optional(str, values=SERVICE_TIERS),
    "choices": _CHUNKS.required(list, absent=CHOICES_MISSING, items=_CHUNKS.objects(_CHOICE)),
}
_CONSTANT = {"id": ID_CHANGES, "model": MODEL_CHANGES, "system_fingerprint": MODEL_CHANGES, "created": CREATED_CHANGES}


@examines(Scope.CHAT_STREAM)
def each_chunk(reading: Reading) -> Iterator[Hit]:
    for event, chunk in reading.chunks:
        if not isinstance(chunk, dict) or carries_error(chunk) or event.name == "error":
            continue
        if chunk.get("choices") == [] and not chunk.get("usage"):
            yield EMPTY_CHUNK.hit("$.choices", event)
        else:
            yield from misfits(chunk, _CHUNK, event)


@examines(Scope.CHAT_STREAM)
def null_roles(reading: Reading) -> Iterator[Hit]:
    for index, deltas in reading.deltas.items():
        nulls = (event for event, _, delta in deltas if delta.get("role", "") is None)
        yield from (ROLE_NULL.hit(f"$.choices[{index}].delta.role", event) for event in islice(nulls, 1))


@examines(Scope.CHAT_STREAM)
def constants(reading: Reading) -> Iterator[Hit]:
    chunks = [(event, chunk) for event, chunk in reading.chunks if isinstance(chunk, dict) and not carries_error(chunk)]
    for name, rule in _CONSTANT.items():
        first: Any = None
        for event, chunk in chunks:
            if (value := chunk.get(name)) and value != first and not is_placeholder(value):
                if first:
                    yield rule.hit(f"$.{name}", event, field=name, before=first, after=value)
                    break
                first = value
