"""The two sides of one request. Most of the faults are ones that real gateways have had."""

import json
from copy import deepcopy

import pytest

from tests.gateway.translator import answered, translated
from wirecheck.gateway.cases import request_cases
from wirecheck.gateway.comparison import compare, request_differences
from wirecheck.gateway.picture import DATA_URL
from wirecheck.gateway.schemas import schema_differences
from wirecheck.gateway.scripts import Script
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.modes import DIALECTS, MODES
from wirecheck.wire.reading import Api, Reading

CHAT, RESPONSES, ANTHROPIC = Api.CHAT, Api.RESPONSES, Api.ANTHROPIC
TEXT, NUMBER, NULL = ({"type": kind} for kind in ("string", "integer", "null"))
CALLS = Script((), (('{"city":"Oslo"}',), ('{"item":"Milk"}',)))


def exchange(api, body, script=None):
    url = "/v1" + DIALECTS[api].path.removeprefix("/v1")
    request = Request("POST", url, DIALECTS[api].headers(body), json.dumps(body).encode())
    response = Response(script.status, script.headers, b"".join(script.frames)) if script else Response()
    return Exchange(request, response, faithful=True)


def body_of(case, mode):
    [found] = request_cases(MODES[mode], lambda name: name == case)
    return found.body(MODES[mode], "m", "ref0000x0000")


def through(case, mode, upstream, on_request=None, on_reply=None, script=None):
    """The differences where a correct translation is changed in place by these."""
    client, sent = MODES[mode].api, body_of(case, mode)
    arrived = deepcopy(translated(sent, client, upstream))
    if on_request:
        on_request(arrived)
    back = exchange(upstream, arrived, (script or Script()).reply(Reading(exchange(upstream, arrived)), "x"))
    reply = answered(Reading(back), Reading(exchange(client, sent)))
    if on_reply:
        reply.frames[:] = on_reply(reply.frames)
    return compare(exchange(client, sent, reply), [back])


def faults(differences):
    return {f"{each.id} {each.name}".strip() for each in differences if each.kind.is_fault}


def in_body(change):
    def on_reply(frames):
        change(body := json.loads(frames[0]))
        return [json.dumps(body).encode()]

    return on_reply


def image_as_text(body):
    image = body["messages"].pop()
    body["messages"][-1]["content"] += json.dumps(image["content"][-1])


def result_in_two(body):
    result = body["messages"].pop()
    body["messages"] += [result | {"content": part["text"]} for part in result["content"]]


def calls_in_two_turns(body):
    turn = body["messages"][1]
    body["messages"][1:2] = [turn | {"tool_calls": [call]} for call in turn["tool_calls"]]


def one_message_a_letter(body):
    body["messages"] = [{"role": "user", "content": letter} for letter in body["messages"][0]["content"]]


def without(*roles):
    return lambda body: body.update(messages=[each for each in body["messages"] if each["role"] not in roles])


def message(index, **fields):
    return lambda body: body["messages"][index].update(fields)


def order_kept(body):
    body["messages"][-2:] = body["messages"][:-3:-1]


def unmarked_error(body):
    result = next(each for each in body["messages"] if each["role"] == "tool")
    result["content"] = result["content"].removeprefix("Error: ")


def setting(**fields):
    return lambda body: body.update(fields)


def cut_to(length):
    return lambda body: body["messages"][0].update(content=body["messages"][0]["content"][:length])


def properties_sorted(body):
    schema = body["tools"][0]["input_schema"]
    schema["properties"] = dict(sorted(schema["properties"].items()))


def with_instruction(body):
    body["messages"].insert(0, {"role": "system", "content": "Be brief."})


REQUEST_FAULTS = [
    ("request.fractional_temperature", "chat", CHAT, setting(temperature=0), "request.temperature.changed temperature"),
    ("request.seed_zero", "chat", CHAT, setting(seed=None), "request.setting.lost seed"),
    ("request.large_limit", "anthropic", CHAT, setting(max_completion_tokens=8192), "request.limit.changed max_tokens"),
    ("request.long_system", "chat", CHAT, cut_to(30_000), "request.system.changed system text"),
    ("request.many_tools", "responses", CHAT, lambda body: body["tools"].pop(), "request.tool.lost tools"),
    ("request.many_turns", "responses", CHAT, lambda body: body["messages"].pop(0), "request.text.lost user text"),
    ("request.schema_order", "chat", ANTHROPIC, properties_sorted, "request.tool_schema.moved the order of properties"),
    ("request.adaptive_thinking", "anthropic", CHAT, setting(reasoning_effort="none"), "request.thinking.changed"),
    ("request.adaptive_thinking", "anthropic", CHAT, setting(reasoning_effort=None), "request.setting.lost thinking"),
    ("request.user_before_result", "responses", CHAT, order_kept, "request.form.broken"),
    (
        "request.empty_arguments",
        "chat",
        ANTHROPIC,
        lambda body: body["messages"][1]["content"][0].update(input={"raw": ""}),
        "request.arguments.changed",
    ),
    ("request.result_image", "anthropic", CHAT, image_as_text, "request.result_media.changed image as text"),
    ("request.result_parts", "anthropic", CHAT, result_in_two, "request.tool_round.changed one result as several"),
    ("request.result_literals", "responses", CHAT, message(2, content="True"), "request.tool_round.changed tool text"),
    ("tools.forms.failed_result", "anthropic", CHAT, unmarked_error, "request.is_error.lost is_error"),
    ("messages.developer", "responses", CHAT, without("developer"), "request.system.lost developer text"),
    ("messages.system", "chat", CHAT, message(0, role="user"), "request.system.moved system text as user"),
    ("messages.system_last", "chat", CHAT, lambda b: b["messages"].reverse(), "request.system.moved system text"),
    ("messages.name", "chat", CHAT, message(0, name=None), "request.name.lost name"),
    ("tools.round_trip", "chat", CHAT, without("tool"), "request.tool_round.lost result"),
    (
        "tools.several_rounds.parallel",
        "responses",
        CHAT,
        calls_in_two_turns,
        "request.order.moved a result that no longer follows its call",
    ),
    (
        "messages.forms.string_input",
        "responses",
        CHAT,
        one_message_a_letter,
        "request.text.changed user text as several messages",
    ),
    (
        "request.schema_top",
        "chat",
        ANTHROPIC,
        lambda body: body["tools"][0]["input_schema"].pop("additionalProperties"),
        "request.tool_schema.changed additionalProperties",
    ),
    ("structured.json_schema", "chat", RESPONSES, lambda b: b.pop("text"), "request.setting.lost output format"),
    (
        "tools.choice_named",
        "responses",
        CHAT,
        lambda b: b.pop("tool_choice"),
        "request.setting.lost tool_choice by name",
    ),
    (
        "params.stop.list",
        "anthropic",
        CHAT,
        lambda b: b.update(stop_sequences=b.pop("stop")),
        "request.stop.changed stop",
    ),
    ("params.top_p", "anthropic-stream", CHAT, lambda b: b.pop("stream_options"), "request.usage.lost include_usage"),
    ("params.top_p", "chat", CHAT, lambda body: body.update(top_k=5), "request.setting.invented top_k"),
    ("params.defaults.no_limit", "chat", ANTHROPIC, lambda body: body.pop("max_tokens"), "request.form.broken"),
    (
        "request.cache_marker",
        "chat",
        ANTHROPIC,
        lambda body: body["system"][0].pop("cache_control"),
        "request.cache_marker.lost cache_control",
    ),
]


@pytest.mark.parametrize(
    ("case", "mode", "upstream", "habit", "fault"), REQUEST_FAULTS, ids=[e[-1] for e in REQUEST_FAULTS]
)
def test_a_fault_in_a_request_is_named_and_nothing_else(case, mode, upstream, habit, fault):
    assert faults(through(case, mode, upstream)) == set()
    assert faults(through(case, mode, upstream, habit)) == {fault}


@pytest.mark.parametrize(
    ("api", "habit", "severity"),
    [
        (CHAT, with_instruction, "error"),
        (CHAT, setting(service_tier="priority"), "error"),
        (CHAT, setting(store=True), "error"),
        (RESPONSES, setting(truncation="auto"), "error"),
        (CHAT, setting(service_tier="default"), "warning"),
        (CHAT, setting(user="team"), "warning"),
    ],
)
def test_an_invention_is_an_error_where_it_changes_the_answer_or_the_price(api, habit, severity):
    found = through("request.fractional_top_p", "anthropic", api, habit)
    assert [each.severity for each in found if each.kind.is_fault] == [severity]


@pytest.mark.parametrize(
    ("words", "is_told"),
    [
        *((words, True) for words in ("[failed] ", "is_error=true ", "success: false, ", "Not successful. Error: ")),
        *((words, False) for words in ("Success, no error: ", '{"error": false} ', "Done without errors. ")),
    ],
)
def test_words_that_deny_a_failure_do_not_stand_for_is_error(words, is_told):
    def reworded(body):
        result = next(each for each in body["messages"] if each["role"] == "tool")
        result["content"] = result["content"].replace("Error: ", words)

    found = faults(through("tools.forms.failed_result", "anthropic", CHAT, reworded))
    assert ("request.is_error.lost is_error" not in found) == is_told


def test_an_image_may_take_the_place_of_its_address_but_not_under_another_type():
    def fetched(data):
        return lambda body: body["messages"][0]["content"][1]["image_url"].update(url=data)

    assert faults(through("request.image_address", "anthropic", CHAT, fetched(DATA_URL))) == set()
    relabelled = fetched(DATA_URL.replace("gif", "png"))
    assert faults(through("request.image_address", "anthropic", CHAT, relabelled)) == {"request.media.changed image"}


def replacing(old, new, within=b""):
    return lambda frames: [frame.replace(old, new) if within in frame else frame for frame in frames]


def in_two_choices(body):
    [choice] = body["choices"]
    calls = choice["message"]["tool_calls"]
    body["choices"] = [
        choice | {"index": at, "message": choice["message"] | {"tool_calls": [c]}} for at, c in enumerate(calls)
    ]


def with_a_search(body):
    body["content"].insert(0, {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}})


def without_frames(word):
    return lambda frames: [frame for frame in frames if word not in frame]


CUT_CALL = Script((), (('{"city":',),), ending="limit")
REPLY_FAULTS = [
    ("chat", CHAT, Script(), in_body(lambda body: body.update(model="gpt-4")), "reply.model.changed"),
    ("responses", CHAT, Script(cites=True), replacing(b"/source", b"/"), "reply.field.changed annotations"),
    (
        "responses-stream",
        CHAT,
        CUT_CALL,
        replacing(b'"incomplete"', b'"completed"', b"output_item.done"),
        "reply.call.changed status",
    ),
    ("anthropic", CHAT, Script(), in_body(with_a_search), "reply.block.invented content[server_tool_use]"),
    ("chat", RESPONSES, CALLS, in_body(in_two_choices), "reply.choices.changed their number"),
    ("chat-stream", RESPONSES, CALLS, without_frames(b'"tool_calls":['), "reply.call.lost"),
    ("responses-stream", CHAT, CALLS, without_frames(b"output_index"), "responses.call_not_streamed"),
    ("anthropic-stream", CHAT, Script(), without_frames(b"message_delta"), "reply.whole.broken 200"),
    (
        "chat",
        ANTHROPIC,
        Script(cached=1_792),
        in_body(lambda body: body["usage"].update(prompt_tokens=208)),
        "reply.usage.changed input_tokens",
    ),
    (
        "anthropic",
        CHAT,
        Script(ending="limit"),
        in_body(lambda body: body.update(stop_reason="end_turn")),
        "reply.finish.changed limit",
    ),
]


@pytest.mark.parametrize(
    ("mode", "upstream", "script", "habit", "fault"), REPLY_FAULTS, ids=[e[-1] for e in REPLY_FAULTS]
)
def test_a_fault_in_a_reply_is_named(mode, upstream, script, habit, fault):
    assert faults(through("tools.call", mode, upstream, script=script)) == set()
    assert fault in faults(through("tools.call", mode, upstream, None, habit, script))


def test_a_field_that_no_decoder_reads_is_named_in_a_reply():
    found = through("tools.call", "chat", CHAT, None, in_body(lambda body: body.update(citations=["a"])))
    assert [(each.id, each.name) for each in found] == [("reply.field.uncompared", "citations")]


@pytest.mark.parametrize(
    ("case", "status", "kind"),
    [("params.seed", 400, "inexpressible"), ("params.seed", 500, "refused"), ("messages.image", 400, "refused")],
)
def test_a_gateway_may_refuse_only_what_its_upstream_cannot_express(case, status, kind):
    request = exchange(CHAT, body_of(case, "chat")).request
    [found] = compare(Exchange(request, Response(status, {}, b'{"error": {"message": "No."}}')), [], ANTHROPIC)
    assert found.kind == kind


def property_of(schema, **more):
    return {"type": "object", "properties": {"v": schema}, **more}


RECURSIVE = property_of({"$ref": "#/$defs/n"}, **{"$defs": {"n": property_of({"$ref": "#/$defs/n"})}})


@pytest.mark.parametrize(
    ("sent", "arrived", "keywords"),
    [
        (None, {"type": "object", "properties": {}, "required": []}, []),
        (property_of({"$ref": "#/$defs/a"}, **{"$defs": {"a": TEXT}}), property_of(TEXT), []),
        (RECURSIVE, deepcopy(RECURSIVE), []),
        (property_of({"anyOf": [TEXT, NULL]}), property_of({"type": ["null", "string"]}), []),
        (
            property_of({"anyOf": [NULL, property_of(TEXT)]}),
            property_of(property_of(TEXT, type=["object", "null"])),
            [],
        ),
        (property_of({"const": "k"}), property_of({"enum": ["k"]}), []),
        (property_of({"anyOf": [TEXT, NUMBER]}), property_of(TEXT), ["type"]),
        (property_of(TEXT | {"const": "k"}), property_of(TEXT), ["const"]),
        (property_of({"enum": [1]}), property_of({"enum": [True]}), ["enum"]),
        (RECURSIVE, property_of({"$ref": "#/$defs/n"}), ["$ref"]),
        (RECURSIVE, property_of(property_of({"type": "object"})), ["properties"]),
    ],
)
def test_schemas_are_compared_by_what_they_allow(sent, arrived, keywords):
    assert [each.name for each in schema_differences("request.tool_schema", sent, arrived)] == keywords


def leaves(node, path=()):
    if isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(value, (*path, key))
    else:
        yield path, node


def with_leaf(node, path, value):
    if not path:
        return value
    changed = node.copy()
    changed[path[0]] = with_leaf(node[path[0]], path[1:], value)
    return changed


@pytest.mark.slow
@pytest.mark.parametrize("name", ["chat-stream", "responses", "anthropic"])
def test_no_value_of_any_request_can_change_in_silence(name):
    mode, tried, unseen = MODES[name], set(), set()
    for case in (each for shared in request_cases(mode, lambda _: True) for each in shared.members or [shared]):
        body = case.body(mode, "m", "ref0000x0000")
        for path, value in leaves(body):
            place = ".".join(key for key in path if isinstance(key, str))
            # The id of an item is only a label, but for that of reasoning, which the server must find again.
            is_label = place == "input.id" and body["input"][path[1]].get("type") != "reasoning"
            if (place, value) not in tried and not is_label:
                tried.add((place, value))
                other = not value if isinstance(value, bool) else value + 7 if isinstance(value, int | float) else "zz"
                changed = with_leaf(body, path, other)
                if not request_differences(Reading(exchange(mode.api, body)), Reading(exchange(mode.api, changed))):
                    unseen.add(place)
    assert len(tried) > 200
    # A gateway may rename the model, and ask its upstream for a stream and for usage of its own accord.
    assert unseen <= {"model", "stream", "stream_options.include_usage"}
