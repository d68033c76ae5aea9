"""For each rule of Anthropic's API, an exchange that breaks it."""

import re

from tests.support.anthropic_replies import ASK, CALL, FAILURE, TEXT, THINKING, events, message, messaged
from tests.support.replies import DROP, changed, sse

BODY, EVENTS = message(), events()
PREFILLED = [*ASK["messages"], {"role": "assistant", "content": "Good day"}]

ANTHROPIC_EXAMPLES = {
    "anthropic.field_needed": messaged(changed(EVENTS, "5.usage", None)),
    "anthropic.field_missing": messaged(changed(BODY, "stop_sequence", DROP)),
    "anthropic.field_type": messaged(message(CALL | {"input": '{"city": "Oslo"}'})),
    "anthropic.field_value": messaged(changed(BODY, "stop_reason", "stop")),
    "anthropic.stop_reason_wrong": messaged(changed(message(CALL), "stop_reason", "end_turn")),
    "anthropic.signature_missing": messaged(message(THINKING | {"signature": ""}, TEXT)),
    "anthropic.prefill_repeated": messaged(BODY, messages=PREFILLED),
    "anthropic.empty_block": messaged(events(TEXT | {"text": ""}, CALL)),
    "anthropic.start_count_wrong": messaged(changed(EVENTS, "5.usage.input_tokens", 30)),
    "anthropic.start_missing": messaged(EVENTS[1:]),
    "anthropic.end_missing": messaged(EVENTS[:-2]),
    "anthropic.stop_missing": messaged(EVENTS[:-1]),
    "anthropic.out_of_order": messaged([EVENTS[0], *EVENTS]),
    "anthropic.event_name": messaged(re.sub(rb"event: .*\n", b"", sse(EVENTS)), streamed=True),
    "anthropic.done_event": messaged(sse(EVENTS) + b"event: data\ndata: [DONE]\n\n", streamed=True),
    "anthropic.block_index": messaged([each | {"index": 1} if "index" in each else each for each in EVENTS]),
    "anthropic.delta_kind": messaged(changed(EVENTS, "2.delta", {"type": "signature_delta", "signature": "a"})),
    "anthropic.calls_merged": messaged(changed(events(CALL), "2.delta.partial_json", '{}{"ci')),
    "anthropic.error_shape": messaged({"error": FAILURE["error"]}, 400),
    "anthropic.error_type": messaged(FAILURE, 404),
}
