"""For each rule, an exchange that breaks it."""

import json
from dataclasses import replace

import pytest

from tests.rules.anthropic_examples import ANTHROPIC_EXAMPLES
from tests.support.replies import (
    ASK,
    DONE,
    DROP,
    ERROR,
    NOW,
    SCHEMA,
    TOOL,
    WORDS,
    call,
    call_chunks,
    call_item,
    changed,
    chat,
    chunk,
    completion,
    embedded,
    embeddings,
    exchange,
    failure,
    faults,
    findings,
    fragments,
    listed,
    message_item,
    models,
    responded,
    response,
    response_events,
    sse,
    stream,
    text_chunks,
    usage,
    with_reply,
)
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.exchange import Ending, Read

BODY, TEXT, CALLS, EVENTS = completion(), text_chunks(), call_chunks(), response_events()
CHOICE, FIRST, LATER = "choices.0", "1.choices.0.delta.tool_calls.0", "2.choices.0.delta.tool_calls.0"
COUNTED = {"stream_options": {"include_usage": True}}
JSON_MODE = {"response_format": {"type": "json_object"}}
STRICT_TOOL = changed(TOOL, "function.strict", True)
ENTRY = {"token": "Hi", "logprob": -0.1, "bytes": [72, 105], "top_logprobs": []}


def body(*changes, **request):
    return chat(changed(BODY, *changes), **request)


def text(*changes, **request):
    return stream(changed(TEXT, *changes), **request)


def calls(*changes):
    return stream(changed(CALLS, *changes), tools=[TOOL])


def called(*made, finish=None, **request):
    return chat(completion(calls=made or [call()], finish=finish), **({"tools": [TOOL]} | request))


def thought(reasoning, **request):
    return body(f"{CHOICE}.message.content", "", f"{CHOICE}.message.reasoning_content", reasoning, **request)


def events(*changes):
    return responded(changed(EVENTS, *changes))


def city_as(value):
    return {"type": "object", "properties": {"city": value}, "required": ["city"]}


def schema(answer, strict, shape=SCHEMA):
    demanded = {"type": "json_schema", "json_schema": {"name": "s", "schema": shape, "strict": strict}}
    return chat(completion(answer), response_format=demanded)


def scored(entry, **request):
    return chat(changed(completion("Hi"), f"{CHOICE}.logprobs", {"content": [entry]}), **request)


EXAMPLES = {
    "endpoint.over_limit": chat(b"[" * 200_000),
    "endpoint.timed_out": replace(stream(b": ping\n\n"), ending=Ending.TIMED_OUT),
    "endpoint.body_cut": replace(chat(b'{"id":'), ending=Ending.CUT),
    "endpoint.body_not_json": chat(b"<html>"),
    "endpoint.bad_utf8": chat(json.dumps(BODY).encode().replace(b"sunny", b"s\xfcnny")),
    "endpoint.status_not_200": with_reply(chat(), status=201),
    "endpoint.content_type": with_reply(chat(), headers={"content-type": "text/plain"}),
    "endpoint.header_invalid": failure(headers={"x-ratelimit-limit-tokens": "5", "x-ratelimit-remaining-tokens": "6"}),
    "endpoint.field_missing": body("id", DROP),
    "endpoint.field_type": body("created", str(NOW)),
    "endpoint.field_value": body("object", "text_completion"),
    "endpoint.role_wrong": body(f"{CHOICE}.message.role", "model"),
    "endpoint.choices_missing": body("choices", []),
    "endpoint.choice_indexes": body("choices", BODY["choices"] * 2, n=2),
    "endpoint.content_not_text": body(f"{CHOICE}.message.content", [{"type": "text", "text": "Hi"}]),
    "endpoint.finish_reason_missing": body(f"{CHOICE}.finish_reason", None),
    "endpoint.finish_reason_unknown": stream(text_chunks(finish="eos_token")),
    "endpoint.created_not_seconds": body("created", NOW * 1000),
    "endpoint.model_differs": body("model", "gpt-4"),
    "endpoint.models_unreadable": listed({"object": "list", "models": []}),
    "endpoint.models_fields": listed(changed(models(), "data.0.owned_by", DROP)),
    "endpoint.markup_in_content": chat(completion("<|channel>thought Hmm.<channel|>Hi.")),
    "endpoint.text_garbled": chat(completion("CafÃ©")),
    "endpoint.text_lost": body(f"{CHOICE}.message.content", "", "usage", usage(9, 40)),
    "endpoint.prompt_inflated": body("usage", usage(7650)),
    "params.choice_count": chat(n=5),
    "params.limit_overrun": chat(max_completion_tokens=3),
    "params.truncation_hidden": chat(completion("It is sunny and the"), max_tokens=6),
    "params.length_unfounded": chat(completion(finish="length"), max_tokens=100),
    "params.stop_in_text": chat(stop="sunny"),
    "params.stop_prefix_leaked": stream(text_chunks(WORDS[:3]), stop=[" sunny in"]),
    "params.prompt_cut": chat(messages=[{"role": "user", "content": "word " * 5000}]),
    "params.logprobs_absent": stream(logprobs=True),
    "params.logprobs_unasked": scored(ENTRY),
    "params.top_logprobs_count": scored(ENTRY, logprobs=True, top_logprobs=5),
    "params.logprobs_shape": scored(ENTRY | {"logprob": "-1"}, logprobs=True),
    "params.logprobs_wrong": scored(ENTRY | {"logprob": 0.9}, logprobs=True),
    "structured.not_json": chat(completion("```json\n{}\n```"), **JSON_MODE),
    "structured.in_reasoning": chat(changed(completion(""), f"{CHOICE}.message.reasoning_content", "{}"), **JSON_MODE),
    "structured.strict_violated": schema('{"city": 1}', True),
    "structured.schema_missed": schema('{"city": 1}', False),
    "structured.schema_impossible": schema('{"city": "a"}', True, city_as({"type": "integer", "enum": ["a"]})),
    "tools.field_type": called(call() | {"type": "tool"}),
    "tools.id_missing": called(call(identifier="")),
    "tools.type_missing": calls(f"{FIRST}.type", DROP),
    "tools.name_missing": called(call(name="")),
    "tools.arguments_not_string": called(call({"city": "Oslo"})),
    "tools.index_missing": calls(f"{LATER}.index", DROP),
    "tools.index_reused": stream(call_chunks(*fragments(), *fragments(0, "call_2")), tools=[TOOL]),
    "tools.index_gap": stream(call_chunks(*fragments(1)), tools=[TOOL]),
    "tools.header_repeated": calls(f"{LATER}.id", "call_1"),
    "tools.header_blanked": calls(f"{LATER}.id", ""),
    "tools.arguments_repeated": stream(call_chunks(*fragments(pieces=('{"a"', '{"a":1}'))), tools=[TOOL]),
    "tools.dialect": body(f"{CHOICE}.message.tool_calls", []),
    "tools.id_repeated": called(call(), call()),
    "tools.arguments_empty": called(call("")),
    "tools.arguments_not_json": called(call("{city: Oslo}")),
    "tools.truncation_hidden": called(call('{"city":"Os'), max_tokens=6),
    "tools.strict_violated": called(call("{}"), tools=[STRICT_TOOL]),
    "tools.schema_missed": called(call("{}")),
    "tools.unknown_name": called(call(name="functions.weather")),
    "tools.finish_not_tool_calls": called(finish="stop"),
    "tools.finish_without_calls": chat(completion(finish="tool_calls"), tools=[TOOL]),
    "tools.call_in_reasoning": thought("<tool_call>{}</tool_call>", tools=[TOOL]),
    "endpoint.answer_in_reasoning": thought("It is sunny."),
    "params.stop_in_reasoning": thought("It is", stop=["sunny"]),
    "params.thinking_not_off": chat(
        changed(completion(), f"{CHOICE}.message.reasoning", "Let me see."), enable_thinking=False
    ),
    "params.logprobs_of_reasoning": chat(
        changed(
            changed(completion("Red"), f"{CHOICE}.message.reasoning", "Pick any colour"),
            f"{CHOICE}.logprobs",
            {
                "content": [
                    {"token": token, "logprob": -1, "bytes": None, "top_logprobs": []}
                    for token in ("Pick", " any", " colour", "Red")
                ]
            },
        ),
        logprobs=True,
    ),
    "usage.reasoning_uncounted": chat(
        changed(
            changed(completion(), f"{CHOICE}.message.reasoning", "Let me think. " * 4),
            "usage.completion_tokens_details",
            {"reasoning_tokens": 0},
        )
    ),
    "tools.id_recurs": called(messages=[{"role": "assistant", "tool_calls": [call()]}]),
    "tools.empty_calls": text("1.choices.0.delta.tool_calls", []),
    "stream.role_null": text("1.choices.0.delta.role", None),
    "tools.call_as_text": stream(text_chunks(["<tool_", "call>{}"]), tools=[TOOL]),
    "tools.forced_not_called": chat(tools=[TOOL], tool_choice={"type": "function", "function": {"name": "weather"}}),
    "tools.called_unasked": called(tool_choice="none"),
    "tools.parallel_unasked": called(call(), call(identifier="call_2"), parallel_tool_calls=False),
    "stream.not_closed": replace(stream(), ending=Ending.TIMED_OUT),
    "stream.content_type": with_reply(stream(), headers={}),
    "stream.text_garbled": stream(text_chunks(["\ufffd", "\ufffd", "!"])),
    "stream.text_repeated": stream(text_chunks(["It", "It is", "It is sunny"])),
    "stream.not_streamed": chat(stream=True),
    "stream.not_asked": stream(stream=None),
    "stream.data_not_json": stream([": keep-alive", *TEXT]),
    "stream.stray_line": stream(sse(TEXT[:2]) + b"ping\n\n" + sse(TEXT[2:])),
    "stream.unterminated": stream(sse(TEXT)[:-1]),
    "stream.after_done": stream([*TEXT, chunk(usage=usage())], **COUNTED),
    "stream.done_repeated": stream([*TEXT, DONE]),
    "stream.held_back": with_reply(
        stream(), headers={"content-type": "text/event-stream", "content-encoding": "gzip"}, reads=(Read(2.0, 10**6),)
    ),
    "stream.bare_cr": stream(sse(TEXT).replace(b"\n", b"\r")),
    "stream.dialect": stream(b": hello\n\n" + sse(TEXT)),
    "stream.field_missing": text("2.model", DROP),
    "stream.field_type": text("2.choices.0.index", "0"),
    "stream.field_value": text("1.service_tier", "on_demand"),
    "stream.role_wrong": text("0.choices.0.delta.role", "model"),
    "stream.comment_after_id": stream(b"id: 1\n" + sse(TEXT[:1]) + b": ping\n\n" + sse(TEXT[1:])),
    "tools.interleaved": stream(call_chunks(fragments()[0], *fragments(1, "call_2"), *fragments()[1:]), tools=[TOOL]),
    "stream.object_wrong": text("1.object", "chat.completion"),
    "stream.choices_missing": text("1.choices", DROP),
    "stream.delta_missing": text("1.choices.0.delta", DROP),
    "stream.finish_key_absent": text("1.choices.0.finish_reason", DROP),
    "stream.empty_chunk": stream([chunk(id="", object="", model="", created=0), *TEXT]),
    "stream.id_changes": text("3.id", "chatcmpl-2"),
    "stream.model_changes": text("3.model", "m-2"),
    "stream.created_changes": text("3.created", NOW + 1),
    "stream.cut_short": stream(TEXT[:3]),
    "stream.finish_missing": text("-2", DROP),
    "stream.done_missing": text("-1", DROP),
    "stream.finish_empty": text("1.choices.0.finish_reason", ""),
    "stream.finish_repeated": stream([*TEXT[:-1], *TEXT[-2:]]),
    "stream.finish_changes": stream([*CALLS[:-1], *TEXT[-2:]], tools=[TOOL]),
    "stream.after_finish": stream([*TEXT[:-1], TEXT[1], DONE]),
    "stream.payload_on_finish": text("-2.choices.0.delta.content", "!"),
    "stream.role_missing": text("0", DROP),
    "stream.role_late": stream([TEXT[1], TEXT[0], *TEXT[2:]]),
    "stream.role_repeated": text("1.choices.0.delta.role", "assistant"),
    "stream.choice_indexes": stream([chunk({"role": "assistant"}, "stop", index=1), DONE]),
    "errors.envelope": failure([ERROR]),
    "errors.not_json": failure(b"Bad Gateway", 502),
    "errors.message_missing": failure(changed(ERROR, "error.message", DROP)),
    "errors.field_missing": failure(changed(ERROR, "error.type", DROP)),
    "errors.field_type": failure(changed(ERROR, "error.code", 400)),
    "errors.content_type": failure(headers={"content-type": "application/octet-stream"}),
    "errors.status_mismatch": failure(status=500),
    "errors.retry_after_invalid": failure(status=429, headers={"retry-after": "2s"}),
    "errors.in_success": exchange("no/such/route", ASK, {"error": "Unexpected endpoint"}),
    "errors.outside_data": stream(b'error: {"code":400,"message":"Too long."}\n\ndata: [DONE]\n\n'),
    "errors.refused_in_stream": stream([ERROR]),
    "errors.stream_failed": stream([*TEXT[:3], ERROR]),
    "usage.missing": body("usage", DROP),
    "usage.not_streamed": stream(**COUNTED),
    "usage.count_missing": text("1.usage", {}),
    "usage.field_type": body("usage.prompt_tokens", "9"),
    "usage.zero": body("usage", usage(0, 0)),
    "usage.total_mismatch": body("usage.total_tokens", 99),
    "usage.reasoning_outside": body(
        "usage.completion_tokens_details", {"reasoning_tokens": 4}, "usage.total_tokens", 19
    ),
    "usage.cached_outside": body("usage.prompt_tokens_details", {"cached_tokens": 1024}),
    "usage.output_too_low": chat(completion("word " * 100)),
    "usage.repeated": text("1.usage", usage(), "-2.usage", usage()),
    "usage.early": stream([chunk(usage=usage()), *TEXT], **COUNTED),
    "usage.unasked_chunk": stream([*TEXT[:-1], chunk(usage=usage()), DONE]),
    "usage.beside_choices": text("-2.usage", usage(), **COUNTED),
    "responses.limit_overrun": responded(max_output_tokens=3),
    "responses.truncation_hidden": responded(response(message_item("It is sunny and")), max_output_tokens=6),
    "responses.field_needed": responded(changed(response(), "output.0.content.0.annotations", DROP)),
    "responses.field_missing": responded(changed(response(), "status", DROP)),
    "responses.field_type": responded(response(call_item({"city": "Oslo"}))),
    "responses.field_value": responded(changed(response(), "output.0.content.0.type", "text")),
    "structured.several_messages": responded(
        response(message_item("{}"), message_item("{}") | {"id": "msg_2"}), text={"format": {"type": "json_object"}}
    ),
    "tools.id_too_long": called(call() | {"id": "call_" + "a1" * 18}),
    "responses.status_mismatch": responded(response(status="incomplete")),
    "responses.call_without_id": responded(response({k: v for k, v in call_item().items() if k != "id"})),
    "responses.item_id_repeated": responded(response(message_item(), message_item())),
    "responses.echo_differs": responded(response() | {"temperature": 1}, temperature=0),
    "responses.created_missing": events("0", DROP),
    "responses.terminal_missing": events("-1", DROP),
    "responses.out_of_order": responded([*EVENTS[:8], EVENTS[7], *EVENTS[8:]]),
    "responses.id_changes": events("-1.response.id", "resp_2"),
    "responses.sequence_numbers": events("3.sequence_number", 0),
    "responses.event_name": responded(sse(EVENTS).replace(b"event: response.created\n", b"")),
    "responses.unknown_event": responded([EVENTS[0], {"type": "response.thinking"}, *EVENTS[1:]]),
    "responses.item_not_added": events("1", DROP),
    "responses.part_not_added": events("2", DROP),
    "responses.index_gap": responded(sse(EVENTS).replace(b'"content_index": 0', b'"content_index": 1')),
    "responses.item_id_changes": events("3.item_id", "msg_2"),
    "responses.item_not_done": events("12", DROP),
    "responses.items_overlap": responded([*EVENTS[:7], EVENTS[8], EVENTS[7], *EVENTS[9:]]),
    "responses.part_not_done": events("5", DROP),
    "responses.deltas_differ": events("4.delta", "sunny."),
    "responses.output_empty": events("-1.response.output", []),
    "responses.call_not_streamed": responded([*EVENTS[:8], EVENTS[-1]]),
    "tools.hosted_unasked": responded(response({"type": "web_search_call", "id": "ws_1"}, message_item())),
    "responses.output_differs": events("-1.response.output.1.call_id", "call_2"),
    "embeddings.unreadable": embedded(embeddings([[0.6, 0.8]], [[1, 0]])),
    "embeddings.fields": embedded(changed(embeddings(), "model", DROP)),
    "embeddings.indexes": embedded(changed(embeddings(), "data.1.index", 0)),
    "embeddings.count": embedded(embeddings([1, 0])),
    "embeddings.encoding_ignored": embedded(encoding_format="base64"),
    "embeddings.dimensions_ignored": embedded(dimensions=128),
    "embeddings.not_normalised": embedded(embeddings([3, 4], [1, 0])),
    "embeddings.identical": embedded(embeddings([1, 0], [1, 0])),
    **ANTHROPIC_EXAMPLES,
}
# Where one fault is rightly seen in two ways.
ALSO = {
    "anthropic.calls_merged": {"tools.arguments_not_json"},
    "endpoint.bad_utf8": {"endpoint.text_garbled"},
    "tools.arguments_repeated": {"tools.arguments_not_json"},
    "errors.outside_data": {"errors.refused_in_stream"},
}


def test_every_rule_has_an_example():
    # These take two exchanges: see test_conversation.py.
    assert EXAMPLES.keys() == RULES.keys() - {"tools.history_lost", "endpoint.id_constant", "endpoint.replies_cross"}


@pytest.mark.parametrize("rule", EXAMPLES)
def test_an_example_breaks_its_rule_and_no_other(rule):
    assert rule in findings(EXAMPLES[rule])
    assert faults(EXAMPLES[rule]) - {rule} == ALSO.get(rule, set())


@pytest.mark.parametrize(
    ("given", "rule"),
    [
        (chat(completion("A fox is", finish="length"), **JSON_MODE), "structured.not_json"),
        (listed(models()["data"]), "endpoint.models_unreadable"),
        (responded(response() | {"output": []}), "responses.output_empty"),
        (stream(text_chunks([word for word in WORDS for _ in range(2)])), "stream.text_repeated"),
        (stream(text_chunks([*WORDS, "".join(WORDS)])), "stream.text_repeated"),
        (called(call(name="other"), tools=[TOOL, {"name": "other"}], tool_choice=TOOL), "tools.forced_not_called"),
        (failure({"detail": "No."}), "errors.envelope"),
        (chat(ERROR), "errors.in_success"),
    ],
)
def test_other_forms_of_the_same_faults(given, rule):
    assert faults(given) == {rule}


def test_a_finding_names_the_field_the_value_and_the_place():
    finding = findings(text("2.choices.0.index", "0"))["stream.field_type"]
    assert (finding.summary, finding.place) == ('`index` is "0", not an integer', "event 3, $.choices[0].index")


@pytest.mark.parametrize(
    "value",
    [
        {"type": "integer", "enum": ["a", 1.5]},
        {"type": "number", "minimum": 2, "maximum": 1},
        {"type": "string", "minLength": 2, "maxLength": 1},
        city_as({"type": "array", "minItems": 2, "maxItems": 1}),
    ],
)
def test_a_schema_that_nothing_can_meet_is_not_blamed_on_the_server(value):
    tool = changed(STRICT_TOOL, "function.parameters", city_as(value))
    for given in (
        schema('{"city": "a"}', True, city_as(value)),
        schema("A fox.", True, city_as(value)),
        called(call('{"city": "a"}'), tools=[tool]),
        called(call('{"city": a}'), tools=[tool]),
    ):
        assert "structured.schema_impossible" in findings(given)
        assert faults(given) == set()


@pytest.mark.parametrize(
    "shape",
    [
        city_as({"type": "integer", "enum": ["a", 1]}),
        city_as({"type": "integer", "minimum": 1, "maximum": 1}),
        city_as({"type": "integer", "minLength": 2, "maxLength": 1}),
        city_as({"type": ["integer", "null"], "minimum": 2, "maximum": 1}),
        city_as({"type": "integer", "enum": ["a"], "nullable": True}),
        city_as({"type": "integer", "enum": ["a"]}) | {"required": []},
    ],
)
def test_a_schema_that_something_can_meet_is_held_against_the_answer(shape):
    assert faults(schema('{"city": "a"}', True, shape)) == {"structured.strict_violated"}
