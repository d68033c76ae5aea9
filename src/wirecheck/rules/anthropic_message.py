"""Rules on a message of Anthropic's API, whole or streamed: its shape, stop reason, thinking and counts."""

from collections.abc import Iterator

from wirecheck.rules.asked import has_hidden_context, is_verbatim, prefill, stop_strings
from wirecheck.rules.rule import ERROR, WARNING, Hit, Scope, declare, examines
from wirecheck.rules.shapes import FIELD_PROBLEMS, NULL, Grades, Shape, misfits
from wirecheck.wire.apis.anthropic.assembler import DELTAS, THINKING_BLOCKS, input_total
from wirecheck.wire.jsontext import as_dict, as_str
from wirecheck.wire.reading import Api, Reading

FIELD_NEEDED = declare(
    "anthropic.field_needed",
    ERROR,
    "A message, block or event lacks a field that clients need",
    "Clients read `content`, `usage`, `index` and each block's own fields without a check, and raise an exception on "
    "null.",
    "Read the raw reply with wirecheck's library.",
    "Send the field. Empty content is `[]`, and both `message_start` and `message_delta` have `usage`.",
    summary=FIELD_PROBLEMS,
    modes="anthropic*",
    needs="anthropic.basic anthropic.stream",
)
FIELD_MISSING = declare(
    "anthropic.field_missing",
    WARNING,
    "A message, block or event lacks a field that Anthropic always sends",
    "Typed clients fail to parse a reply without it.",
    "Read the field as optional.",
    "Send it. `stop_sequence` may be null; a call opens with `input: {}`.",
    summary=FIELD_PROBLEMS,
    modes="anthropic*",
    needs="anthropic.basic anthropic.stream",
)
FIELD_TYPE = declare(
    "anthropic.field_type",
    ERROR,
    "A field of a message, block or event has the wrong type",
    "Typed clients reject the reply, and other clients fail when the application uses the field.",
    "Read the reply without strict validation, and convert the field.",
    "Send the type that Anthropic sends. A call's `input` is an object, not JSON text.",
    summary=FIELD_PROBLEMS,
    modes="anthropic*",
    needs="anthropic.basic anthropic.stream",
)
FIELD_VALUE = declare(
    "anthropic.field_value",
    WARNING,
    "A field of a message has a value that Anthropic never sends",
    "Clients accept only fixed values for `type`, `role` and `stop_reason`. OpenAI's `stop` and `length` are not "
    "among them.",
    "Treat an unknown stop reason as `end_turn`, and log it.",
    "Map the finish reason to `end_turn`, `max_tokens`, `stop_sequence` or `tool_use`.",
    summary=FIELD_PROBLEMS,
    modes="anthropic*",
    needs="anthropic.basic anthropic.stream",
)
STOP_REASON_WRONG = declare(
    "anthropic.stop_reason_wrong",
    ERROR,
    "The stop reason contradicts the rest of the message",
    "A message with a call must have the stop reason `tool_use`, and one that names a `stop_sequence` must have that "
    "stop reason. Agents run tools based on the stop reason, so with `end_turn` they end the task instead.",
    "Look at the blocks, not at the stop reason.",
    "Derive the stop reason from what was sent.",
    summary={
        "has_calls": "the stop reason is {stop_reason:json}, and the message has {calls:#call}",
        "no_call": "the stop reason is {stop_reason:json}, and the message has no call",
        "has_match": "the stop reason is {stop_reason:json}, and `stop_sequence` is {match:q}",
        "no_match": "the stop reason is {stop_reason:json}, and `stop_sequence` names no match",
        "other_match": (
            "the stop reason is {stop_reason:json}, and {match:json} is not among the request's `stop_sequences`"
        ),
    },
    modes="anthropic*",
    needs="anthropic.stop_reason",
)
SIGNATURE_MISSING = declare(
    "anthropic.signature_missing",
    WARNING,
    "A thinking block has no signature",
    "Anthropic signs each thinking block, and accepts it back only with its signature. Some clients drop an unsigned "
    "block. If a gateway loses the signature, the next turn is refused.",
    "Leave unsigned thinking out of the history.",
    "Send `signature`, in a stream as one `signature_delta` before the block stops.",
    summary="block {block} is not signed",
    modes="anthropic*",
    needs="anthropic.thinking_round",
)
PREFILL_REPEATED = declare(
    "anthropic.prefill_repeated",
    WARNING,
    "The reply repeats the prefill",
    "A last assistant turn is continued, and only the continuation comes back. An application that joins the two gets "
    "the opening twice.",
    "Remove the prefill from the start of the reply.",
    "Send only what was generated.",
    summary="the text begins with the prefill {prefill:q}",
    modes="anthropic*",
    needs="anthropic.prefill",
    reads_content=True,
)
EMPTY_BLOCK = declare(
    "anthropic.empty_block",
    WARNING,
    "An empty text block comes before a call",
    "Code that reads `content[0]` misses the call, and Anthropic refuses the block if the turn is sent back there.",
    "Drop empty text blocks.",
    "Open a text block only when there is text.",
    summary="block 0 is an empty text block",
    modes="anthropic*",
    needs="anthropic.basic anthropic.stream",
    reads_content=True,
)
START_COUNT = declare(
    "anthropic.start_count_wrong",
    WARNING,
    "`message_start` does not have the real input count",
    "Agents use that count to show and trim their context. Here it is 0 or an estimate, and `message_delta` has a "
    "different count.",
    "Take the counts from `message_delta`.",
    "Count the prompt before the first event.",
    summary="message_start has {at_start:,} input tokens, and message_delta has {at_end:,}",
    modes="anthropic-stream",
    needs="anthropic.usage",
)

STOP_REASONS = (
    *("end_turn", "max_tokens", "stop_sequence", "tool_use", "pause_turn", "refusal", "compaction"),
    *("model_context_window_exceeded", "schema_enforcement_failed"),
)
_SHORTEST_TELLING_PREFILL = 8

_USUAL = Grades(FIELD_MISSING, FIELD_TYPE, FIELD_VALUE)
_NEEDED = Grades(FIELD_NEEDED, FIELD_TYPE, FIELD_VALUE)
_TEXT, _NAME, _NUMBER = _NEEDED.required(str, may_be_empty=True), _NEEDED.required(str), _NEEDED.required(int)
_CALL = {"id": _NAME, "name": _NAME, "input": _NEEDED.required(dict)}
_BLOCKS: dict[str, Shape] = {
    "text": {"text": _TEXT},
    "thinking": {"thinking": _TEXT, "signature": _USUAL.optional(str)},
    "redacted_thinking": {"data": _NAME},
    "tool_use": _CALL,
}
_OPENED = _BLOCKS | {"tool_use": _CALL | {"input": _USUAL.required(dict)}}
_CACHE_COUNTS = dict.fromkeys(("cache_creation_input_tokens", "cache_read_input_tokens"), _USUAL.optional(int))
_STARTED = {
    "id": _USUAL.required(str),
    "type": _USUAL.required(str, values=("message",)),
    "role": _USUAL.required(str, values=("assistant",)),
    "model": _USUAL.required(str),
    "content": _NEEDED.required(list, items=_NEEDED.objects({"type": _NAME}, _BLOCKS)),
    "usage": _NEEDED.required(dict, fields={"input_tokens": _NUMBER, "output_tokens": _NUMBER} | _CACHE_COUNTS),
}
_MESSAGE = _STARTED | {
    "stop_reason": _USUAL.required(str, values=STOP_REASONS),
    "stop_sequence": _USUAL.required(str, NULL, may_be_empty=True),
}
_DELTAS: dict[str, Shape] = {
    name: {field: _TEXT} for name, (_, field) in DELTAS.items() if field not in ("citation", "content")
}
_EVENTS: dict[str, Shape] = {
    "message_start": {"message": _NEEDED.required(dict, fields=_STARTED)},
    "content_block_start": {
        "index": _NUMBER,
        "content_block": _NEEDED.required(dict, fields={"type": _NAME}, by_type=_OPENED),
    },
    "content_block_delta": {"index": _NUMBER, "delta": _NEEDED.required(dict, fields={"type": _NAME}, by_type=_DELTAS)},
    "content_block_stop": {"index": _NUMBER},
    "message_delta": {
        "delta": _NEEDED.required(dict, fields={"stop_reason": _USUAL.optional(str, values=STOP_REASONS)}),
        "usage": _NEEDED.required(
            dict, fields={"input_tokens": _USUAL.optional(int), "output_tokens": _NUMBER} | _CACHE_COUNTS
        ),
    },
}


@examines(Scope.ANTHROPIC)
def shape(reading: Reading) -> Iterator[Hit]:
    if not reading.streamed:
        yield from misfits(reading.json, _MESSAGE)
    for event, chunk in reading.chunks:
        if isinstance(chunk, dict) and not chunk.get("error"):
            yield from misfits(chunk, _EVENTS.get(as_str(chunk.get("type")), {"type": _NAME}), event)


@examines(Scope.SUCCESS)
def token_count(reading: Reading) -> Iterator[Hit]:
    if reading.api is Api.TOKEN_COUNT and isinstance(reading.json, dict) and not reading.error:
        yield from misfits(reading.json, {"input_tokens": _NUMBER})


@examines(Scope.ANTHROPIC)
def stop_reason(reading: Reading) -> Iterator[Hit]:
    if (reply := reading.anthropic) is None or reply.error:
        return
    reason, match = reply.stop_reason, reply.stop_sequence
    if reply.tool_calls and reason == "end_turn":
        variant = "has_calls"
    elif reason == "tool_use" and not any(as_str(each.get("type")).endswith("tool_use") for each in reply.content):
        variant = "no_call"
    elif match and reason == "end_turn":
        variant = "has_match"
    elif reason == "stop_sequence" and not match:
        variant = "no_match"
    elif reason == "stop_sequence" and is_verbatim(reading) and match not in stop_strings(reading.request):
        variant = "other_match"
    else:
        return
    yield STOP_REASON_WRONG.hit_as(
        variant, "$.stop_reason", stop_reason=reason, calls=len(reply.tool_calls), match=match
    )


@examines(Scope.ANTHROPIC)
def blocks(reading: Reading) -> Iterator[Hit]:
    if (reply := reading.anthropic) is None:
        return
    for position, block in enumerate(reply.content):
        kind, path = block.get("type"), f"$.content[{position}]"
        # A limit or a cut may come before the signature.
        is_whole = position < len(reply.content) - 1 or reply.stop_reason not in (None, "max_tokens")
        if kind == "thinking" and is_whole and not block.get("signature"):
            yield SIGNATURE_MISSING.hit(path, block=position)
    if reply.content[:1] == [{"type": "text", "text": ""}] and reply.tool_calls:
        yield EMPTY_BLOCK.hit("$.content[0]")
    opening = prefill(reading.request)
    if len(opening) >= _SHORTEST_TELLING_PREFILL and reply.text.startswith(opening):
        yield PREFILL_REPEATED.hit("$.content[0].text", prefill=opening)


@examines(Scope.ANTHROPIC_STREAM)
def start_count(reading: Reading) -> Iterator[Hit]:
    reply, request = reading.anthropic, reading.request
    if reply is None or reply.usage is None or has_hidden_context(request) or request.get("context_management"):
        return
    # The server's own tools take further turns, whose input is added at the end.
    if any(block.get("type") not in ("text", "tool_use", *THINKING_BLOCKS) for block in reply.content):
        return
    event, start = next(((e, c) for e, c in reading.chunks if as_dict(c).get("type") == "message_start"), (None, None))
    usage = as_dict(as_dict(as_dict(start).get("message")).get("usage"))
    if usage and (first := input_total(usage)) != (last := input_total(reply.usage.raw)):
        yield START_COUNT.hit("$.message.usage", event, at_start=first, at_end=last)
