"""For each sentence that no rule's first example gives, an exchange that gives it."""

from dataclasses import replace

from tests.rules import anthropic_examples as anthropic
from tests.rules.test_examples import (
    CHOICE,
    ENTRY,
    EVENTS,
    JSON_MODE,
    LATER,
    TEXT,
    body,
    called,
    calls,
    events,
    scored,
)
from tests.support.anthropic_replies import messaged
from tests.support.replies import (
    DONE,
    DROP,
    TOOL,
    WORDS,
    call,
    changed,
    chat,
    completion,
    embedded,
    embeddings,
    failure,
    listed,
    message_item,
    models,
    responded,
    response,
    sse,
    stream,
    text_chunks,
    usage,
    with_reply,
)
from wirecheck.wire.exchange import Ending, Read


def ending(**fields):
    return responded(response() | fields)


def stopped(reason, match=None):
    return messaged(anthropic.BODY | {"stop_reason": reason, "stop_sequence": match})


def without_total(name, **details):
    return body("usage.total_tokens", DROP, f"usage.{name}_tokens_details", details)


VARIANTS = {
    "endpoint.bad_utf8.event": stream(sse(TEXT).replace(b"sunny", b"s\xfcnny")),
    "endpoint.body_cut.explained": replace(chat(b"{"), ending=Ending.CUT, failure="the connection was reset"),
    "endpoint.body_not_json.empty": chat(b""),
    "endpoint.body_not_json.not_an_object": chat([1]),
    "endpoint.field_value.negative": body("created", -1),
    "endpoint.header_invalid.unreadable": failure(headers={"openai-processing-ms": "soon"}),
    "endpoint.models_fields.repeated": listed(changed(models(), "data", models()["data"] * 2)),
    "endpoint.models_unreadable.bare_array": listed(models()["data"]),
    "endpoint.timed_out.no_reply": replace(with_reply(chat(b""), status=0), ending=Ending.TIMED_OUT),
    "params.limit_overrun.words": chat(completion("word " * 30), max_tokens=6),
    "params.logprobs_wrong.order": scored(ENTRY | {"top_logprobs": [ENTRY | {"logprob": -2}, ENTRY]}, logprobs=True),
    "params.logprobs_wrong.bytes": scored(ENTRY | {"bytes": [72]}, logprobs=True),
    "params.logprobs_wrong.spelling": scored(ENTRY | {"token": "No", "bytes": None}, logprobs=True),
    "params.thinking_not_off.effort": body(f"{CHOICE}.message.reasoning", "Let me see.", reasoning_effort="none"),
    "structured.not_json.cut": chat(completion("A fox is", finish="length"), **JSON_MODE),
    "structured.schema_missed.not_an_object": chat(completion("[]"), **JSON_MODE),
    "tools.called_unasked.no_tools": called(tools=None),
    "tools.called_unasked.not_allowed": called(
        tool_choice={"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [{"function": {"name": "b"}}]}}
    ),
    "tools.dialect.null_header": calls(f"{LATER}.id", None),
    "tools.dialect.empty_content": chat(changed(completion(calls=[call()]), f"{CHOICE}.message.content", "")),
    "tools.forced_not_called.required": chat(tools=[TOOL], tool_choice="required"),
    "tools.forced_not_called.other_called": called(call(name="other"), tool_choice=TOOL),
    "stream.dialect.named": stream(b"event: chunk\n" + sse(TEXT)),
    "stream.finish_missing.no_choice": stream([DONE]),
    "stream.not_asked.false": stream(stream=False),
    "stream.not_closed.broke": replace(stream(), ending=Ending.CUT),
    "stream.not_closed.closed_late": replace(with_reply(stream(), reads=(Read(1.0, 10**6),)), seconds=9.0),
    "stream.text_repeated.twice": stream(text_chunks([word for word in WORDS for _ in range(2)])),
    "stream.text_repeated.whole_again": stream(text_chunks([*WORDS, "".join(WORDS)])),
    "errors.envelope.flat": failure({"message": "No."}),
    "errors.envelope.string": failure({"error": "No."}),
    "errors.envelope.detail": failure({"detail": "No."}),
    "errors.envelope.other": failure({"ok": False}),
    "errors.not_json.empty": failure(b"", 502),
    "errors.status_mismatch.kind": failure({"error": {"message": "No.", "status": 401}}, 500),
    "usage.cached_outside.without_total": without_total("prompt", cached_tokens=1024),
    "usage.reasoning_outside.without_total": without_total("completion", reasoning_tokens=1024),
    "usage.total_mismatch.detail": body("usage.prompt_tokens_details", {"audio_tokens": 1024}),
    "usage.zero.output": body("usage", usage(9, 0)),
    "responses.deltas_differ.no_deltas": events("4", DROP, "3", DROP),
    "responses.deltas_differ.text_gone": events("7.item.content", []),
    "responses.event_name.differs": responded(sse(EVENTS).replace(b"event: response.created", b"event: start")),
    "responses.index_gap.item": responded(sse(EVENTS).replace(b'"output_index": 1', b'"output_index": 2')),
    "responses.out_of_order.after_end": responded([*EVENTS, EVENTS[-1]]),
    "responses.out_of_order.created_again": responded([EVENTS[0], *EVENTS]),
    "responses.out_of_order.item_again": responded([*EVENTS[:2], *EVENTS[1:]]),
    "responses.out_of_order.part_again": responded([*EVENTS[:3], *EVENTS[2:]]),
    "responses.out_of_order.after_text": responded([*EVENTS[:6], *EVENTS[5:]]),
    "responses.output_differs.field": events("-1.response.output.0.id", "msg_2"),
    "responses.output_differs.text": events("-1.response.output.0", message_item("It rains.")),
    "responses.output_differs.count": events("-1.response.output.1", DROP),
    "responses.output_empty.counted": ending(output=[]),
    "responses.part_not_done.part": events("6", DROP),
    "responses.sequence_numbers.absent": events("3.sequence_number", None),
    "responses.status_mismatch.other_event": events("-1.response.status", "in_progress"),
    "responses.status_mismatch.no_error": ending(status="failed"),
    "responses.status_mismatch.unfinished": ending(status="queued"),
    "responses.status_mismatch.has_reason": ending(incomplete_details={"reason": "content_filter"}),
    "responses.status_mismatch.has_error": ending(error={"message": "No."}),
    "responses.status_mismatch.item_unfinished": ending(output=[message_item() | {"status": "incomplete"}]),
    "responses.status_mismatch.created_completed": events("0.response.status", "completed"),
    "anthropic.block_index.not_started": messaged(changed(anthropic.EVENTS, "1", DROP)),
    "anthropic.event_name.differs": messaged(
        sse(anthropic.EVENTS).replace(b"event: message_start", b"event: start"), streamed=True
    ),
    "anthropic.out_of_order.after_end": messaged([*anthropic.EVENTS, anthropic.EVENTS[-1]]),
    "anthropic.out_of_order.after_block": messaged([*anthropic.EVENTS[:5], *anthropic.EVENTS[4:]]),
    "anthropic.stop_missing.block": messaged(changed(anthropic.EVENTS, "4", DROP)),
    "anthropic.stop_reason_wrong.no_call": stopped("tool_use"),
    "anthropic.stop_reason_wrong.has_match": stopped("end_turn", "END"),
    "anthropic.stop_reason_wrong.no_match": stopped("stop_sequence"),
    "anthropic.stop_reason_wrong.other_match": stopped("stop_sequence", "END"),
    "embeddings.unreadable.no_direction": embedded(embeddings([0, 0], [1, 0])),
    "embeddings.unreadable.lengths_differ": embedded(embeddings([1, 0], [1])),
}
