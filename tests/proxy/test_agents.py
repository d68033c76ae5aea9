"""What agents need of the proxy: their reasoning sent back, their tools offered, and no WebSocket."""

import json
from functools import cache

import pytest

from tests.proxy.rig import JSON, TOOLS, WEATHER, Scripted, ask, event, http, mock, policy, proxied
from tests.support.reports import checked
from wirecheck.hosting import asgi
from wirecheck.mock.injection import perform, refusal, replaying
from wirecheck.proxy.failure import Failure
from wirecheck.proxy.repairs.chat import workarounds as chat
from wirecheck.proxy.repairs.chat.repairer import ChatRepairer
from wirecheck.proxy.repairs.log import Policy, RepairLog
from wirecheck.proxy.repairs.responses import workarounds as responses
from wirecheck.proxy.repairs.responses.repairer import ResponsesRepairer
from wirecheck.proxy.repairs.store import Store
from wirecheck.wire.reading import Reading

PATH = "/responses"
QUESTION = "Get the weather in Paris and in Rome."
FUNCTION = {"type": "function"} | WEATHER
streams = pytest.mark.parametrize("stream", [False, True])


def rebuilt_round(rig, stream, **options):
    """The second request of a client that keeps only the standard fields, and writes the arguments anew."""
    body = ask(QUESTION, tools=TOOLS, stream=stream)
    rig.post(body)
    calls = Reading(rig.last.exchange).chat.tool_calls
    sent = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": json.dumps(c.parsed)}} for c in calls
    ]
    results = [{"role": "tool", "tool_call_id": call.id, "content": "Sunny."} for call in calls]
    body["messages"] += [{"role": "assistant", "tool_calls": sent}, *results]
    return rig.post(body, **options)


@streams
@pytest.mark.parametrize("fault", ["needs-reasoning-content-back", "needs-thought-signature-back"])
def test_what_a_client_dropped_is_sent_back(fault, stream):
    with proxied(mock(fault), policy()) as rig:
        assert rebuilt_round(rig, stream).status_code == 200
        assert rig.last.repairs == ("reasoning",)
        assert rebuilt_round(rig, stream, headers={"authorization": "Bearer sk-someone-else"}).status_code == 400
    with proxied(mock(fault), policy(off=["reasoning"])) as rig:
        assert rebuilt_round(rig, stream).status_code == 400


def test_a_server_that_refuses_its_own_reasoning_is_not_sent_it_again():
    thinker = mock("reasoning-sent-back-is-dropped")

    async def strict(scope, receive, send):
        if b"reasoning_content" in (body := await asgi.read_body(receive)):
            await perform(refusal(400, "Unknown field."), scope, receive, send)
        else:
            await thinker(scope, replaying(body, receive), send)

    with proxied(strict, policy()) as rig:
        for requests in (2, 1):
            assert rebuilt_round(rig, False).status_code == 200
            assert (len(rig.last.upstream), rig.last.repairs) == (requests, ())


def test_streamed_blocks_of_reasoning_go_back_whole():
    block = {"type": "reasoning.text", "index": 0}
    call = {"index": 0, "id": "call_1", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}
    deltas = [{"reasoning_details": [block | each]} for each in ({"text": "a"}, {"text": "b"}, {"signature": "s"})]
    frames = [*map(event, deltas), event({"tool_calls": [call]}), event(finish="tool_calls")]
    with proxied(Scripted(frames), policy()) as rig:
        rebuilt_round(rig, True)
    assert rig.sent_upstream[0]["messages"][1]["reasoning_details"] == [block | {"text": "ab", "signature": "s"}]


@streams
def test_a_reasoning_item_goes_back_before_its_calls_and_only_once(stream):
    question = {"role": "user", "content": QUESTION}
    body = {"model": "mock-1", "tools": [FUNCTION], "store": False, "include": ["reasoning.encrypted_content"]}
    with proxied(mock("reasoning-model"), policy()) as rig:
        rig.post(body | {"input": [question], "stream": stream}, PATH)
        thought, *calls = Reading(rig.last.exchange).response.output
        results = [{"type": "function_call_output", "call_id": call["call_id"], "output": "Sunny."} for call in calls]
        for kept in ([], [thought], [thought | {"encrypted_content": None}]):
            assert rig.post(body | {"input": [question, *kept, *calls, *results]}, PATH).status_code == 200
            assert rig.sent_upstream[0]["input"] == [question, thought, *calls, *results]


def test_the_store_is_bounded_and_forgets_the_least_used():
    for store in (Store(most_entries=3), Store(most_bytes=40)):
        for number in range(50):
            store.put(number, "0123456789")
            store.get(0)
        assert [number for number in range(50) if store.get(number)] == [0, 48, 49]
    assert not Store().put(1, "x" * 3_000_000)


@pytest.mark.parametrize("repairs", [None, policy()])
def test_a_websocket_is_declined_at_once(repairs):
    upstream = Scripted(headers=JSON)
    with proxied(upstream, repairs) as rig:
        reply = http.get(rig.url + PATH, headers={"connection": "Upgrade", "upgrade": "websocket"})
    assert (reply.status_code, upstream.seen) == (426, [])


@cache
def knowing(fault, *only):
    return Policy().knowing(checked(fault, only=only))


@streams
@pytest.mark.parametrize("added", [False, True])
def test_tools_that_a_run_found_refused_go_as_functions_and_come_back_as_they_were(stream, added):
    patch = {"type": "custom", "name": "apply_patch", "description": "Edit a file"}
    spaces = [{"type": "namespace", "name": name, "description": name, "tools": [FUNCTION]} for name in ("sky", "sea")]
    tools = [*spaces, patch, {"type": "web_search"}]
    fault, kinds = "resp-non-function-tool-refused", ("namespace", "custom_tool", "web_search")
    repairs = knowing(fault, *(f"tools.forms.{kind}" for kind in kinds))
    repairs = Policy(repairs.verdicts | policy({"tools.forms.additional_tools@responses": "rejected"}).verdicts)
    items = [{"type": "additional_tools", "role": "developer", "tools": tools}] if added else []
    items += [{"role": "user", "content": 'Use sea__get_weather and apply_patch with "Oslo".'}]
    body = {"model": "mock-1", "stream": stream} | ({} if added else {"tools": tools})
    with proxied(mock(fault), repairs) as rig:
        rig.post(body | {"input": items}, PATH)
        weather, edit = Reading(rig.last.exchange).response.output
        assert (weather["namespace"], weather["name"]) == ("sea", "get_weather")
        assert (edit["type"], edit["input"]) == ("custom_tool_call", "Oslo")
        assert "final-output" not in rig.last.repairs
        assert rig.last.unrepaired == ("this server does not accept the web_search tool, so it was left out",)
        results = [{"type": f"{c['type']}_output", "call_id": c["call_id"], "output": "Done."} for c in (weather, edit)]
        assert rig.post(body | {"input": [*items, weather, edit, *results]}, PATH).status_code == 200
        names = [item["name"] for item in rig.sent_upstream[0]["input"] if item.get("type") == "function_call"]
    assert names == ["sea__get_weather", "apply_patch"]


_CALLS = [{"type": "function_call", "call_id": n, "name": "get_weather", "arguments": "{}"} for n in "ab"]
_ROUND = [*_CALLS, *({"type": "function_call_output", "call_id": n, "output": "Sunny."} for n in "ab")]
_REPLY = {"role": "assistant", "content": [{"type": "output_text", "text": "Hello."}]}
_HELLO = {"role": "user", "content": "Hello."}


@pytest.mark.parametrize(
    ("fault", "probe", "fields"),
    [
        ("resp-include-rejected", "params.forms.encrypted_reasoning", {"include": ["reasoning.encrypted_content"]}),
        ("resp-input-string-422", "messages.forms.string_input", {"input": "Hello."}),
        ("resp-history-rejected", "messages.text_parts", {"input": [_HELLO, _REPLY, _HELLO]}),
        ("resp-parallel-history-refused", "tools.several_rounds", {"input": [_HELLO, *_ROUND], "tools": [FUNCTION]}),
    ],
)
def test_a_request_that_the_server_refuses_is_taken_after_a_run(fault, probe, fields):
    body = {"model": "mock-1", "input": [_HELLO]} | fields
    with proxied(mock(fault), knowing(fault, probe)) as rig:
        assert http.post(rig.upstream + PATH, json=body).status_code in (400, 422)
        assert rig.post(body, PATH).status_code == 200


def test_a_label_is_left_out_a_hint_is_reported_and_a_setting_is_never_dropped():
    refused = dict.fromkeys(("params.user", "params.store", "params.seed", "params.forms.verbosity_low"), "rejected")
    log = RepairLog(policy(refused))
    assert ChatRepairer(ask(user="u", store=False, seed=1, verbosity="low"), log).bodies == [ask(seed=1)]
    assert [*log.unrepaired] == ["this server does not accept verbosity, so it was left out"]
    assert ChatRepairer(ask(user="u"), RepairLog(policy(refused, refuse=True))).bodies == [ask()]
    assert ChatRepairer(ask(user="u"), RepairLog(policy(refused, ["refused-field"]))).bodies == [ask(user="u")]
    assert ResponsesRepairer({"user": "u"}, RepairLog(policy(refused))).bodies == [{"user": "u"}]
    with pytest.raises(Failure, match="verbosity"):
        ChatRepairer(ask(verbosity="low"), RepairLog(policy(refused, refuse=True)))


NAMED = {name for api in (chat, responses) for each in api.WORKAROUNDS for name in each.probes.split()}


def test_each_workaround_names_results_that_a_run_can_have():
    assert {name for name in NAMED if ":" not in name} - {
        name.partition("@")[0] for name in checked(only=("endpoint.chat",)).covered.probes
    } == set()


@pytest.mark.parametrize(
    "junk", [None, 1, "x", [], [None, 1], {}, [{"type": [], "role": {}, "tools": 1, "content": 1}]]
)
def test_no_request_makes_a_workaround_crash(junk):
    kinds = ("namespace", "custom_tool", "additional_tools")
    names = NAMED | {f"tools.forms.{kind}" for kind in kinds}
    failing = policy({name + mode: "rejected" for name in names for mode in ("", "@responses")})
    fields = "name namespace tools content role call_id output input format tool_calls function id"
    odd = [dict.fromkeys(fields.split(), junk) | {"type": kind} for kind in (*kinds, "custom", "function_call")]
    for value in (junk, odd):
        body = dict.fromkeys(("input", "messages", "tools", "tool_choice", "include", "text", "reasoning"), value)
        for repairer in (ChatRepairer, ResponsesRepairer):
            assert len(repairer(body, RepairLog(failing)).bodies) == 1
