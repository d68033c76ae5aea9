"""What the proxy does about the findings of a run."""

import json
from dataclasses import replace

import openai
import pytest

from tests.proxy.rig import DONE, OPENING, TOOLS, WEATHER, Scripted, ask, event, mock, policy, proxied, until
from tests.support.reports import checked
from wirecheck.engine.check import run_check
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.hosting.server import running
from wirecheck.proxy.repairs.anthropic.request import with_accepted_headers
from wirecheck.proxy.repairs.apis import REPAIRERS
from wirecheck.proxy.repairs.chat.request import plan_request
from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.wire.exchange import Request
from wirecheck.wire.modes import MODES
from wirecheck.wire.reading import Api, Reading

modes = pytest.mark.parametrize("mode", [{}, {"stream": True, "stream_options": {"include_usage": True}}])


def chat(rig, body):
    rig.post(body)
    return Reading(rig.last.exchange).chat


@modes
@pytest.mark.parametrize(
    ("fault", "field", "verdict"),
    [
        ("max-completion-tokens-ignored", "max_completion_tokens", "ignored"),
        ("legal-max-tokens-refused", "max_tokens", "rejected"),
    ],
)
def test_the_limit_goes_in_the_field_that_works(fault, field, verdict, mode):
    with proxied(mock(fault), policy({f"params.{field}": verdict})) as rig:
        reply = chat(rig, ask(**{field: 3}) | mode)
    assert (reply.finish_reason, reply.usage.output_tokens) == ("length", 3)
    assert field in json.loads(rig.last.exchange.request.body)
    assert field not in rig.sent_upstream[0]


def test_no_workaround_applies_without_evidence_or_when_switched_off():
    body = ask(max_completion_tokens=3, n=2, stop="a")
    shown = dict.fromkeys(("params.max_completion_tokens", "params.n", "params.stop"), "ignored")
    for repairs in policy(), policy(dict.fromkeys(shown, "inconclusive")), policy(shown, ["limit-field", "n", "stop"]):
        with proxied(mock(), repairs) as rig:
            rig.post(body)
        assert rig.sent_upstream == [body]
    assert len(rig.last.unrepaired) == 3


def test_a_part_of_a_probe_decides_for_its_own_mode():
    verdicts = {"params.n": "ignored", "params.n@chat-stream": "ignored", "params.n@chat": "honoured"}
    with proxied(mock(), policy(verdicts)) as rig:
        rig.post(ask(n=2))
        rig.post(ask(n=2, stream=True))
    assert [len(entry.upstream) for entry in rig.entries] == [1, 2]


@pytest.mark.parametrize("failing", ["chat", "chat-stream", "responses", "responses-stream"])
@pytest.mark.parametrize(
    ("feature", "repair", "fields"),
    [
        ("messages.developer", "developer-role", {"messages": [{"role": "developer", "content": "Hello"}]}),
        ("tools.choice_none", "tool-choice-none", {"tools": TOOLS, "tool_choice": "none"}),
        ("tools.legacy_functions", "legacy-functions", {"functions": [WEATHER]}),
        ("params.stop.string", "stop", {"stop": "two"}),
    ],
)
def test_only_the_result_in_a_requests_own_mode_chooses_its_workaround(feature, repair, fields, failing):
    verdicts = {f"{feature}@{name}": "ignored" if name == failing else "honoured" for name in MODES}
    verdicts[feature] = "ignored" if failing.startswith("chat") else "honoured"
    for name, stream in (("chat", False), ("chat-stream", True)):
        log = RepairLog(policy(verdicts))
        plan_request(ask(stream=stream) | fields, log)
        assert list(log.used) == [repair] * (name == failing)


def test_a_run_that_lost_stop_in_streams_alone_has_it_applied_there_alone():
    known = policy().knowing(checked("stop-ignored-in-stream", only=("params.stop",)))
    for stop in ("two", ["two"], ["two", "six"]):
        plans = [plan_request(ask(stop=stop, stream=stream), RepairLog(known)) for stream in (False, True)]
        assert [bool(plan.stops) for plan in plans] == [False, True]


def test_developer_becomes_system():
    messages = [
        {"role": "developer", "content": "The code word is zeppelin."},
        *ask("What is the code word?")["messages"],
    ]
    with proxied(mock("developer-role-rejected"), policy({"messages.developer": "rejected"})) as rig:
        assert "zeppelin" in chat(rig, ask(messages=messages, temperature=0)).text


@modes
def test_legacy_functions_go_as_tools_and_come_back(mode):
    body = ask("What is the weather in Paris?", functions=[WEATHER], temperature=0) | mode
    with proxied(mock(), policy({"tools.legacy_functions": "ignored"})) as rig:
        choice = chat(rig, body).choices[0]
        assert rig.sent_upstream[0]["tools"] == TOOLS
        assert (choice.finish_reason, choice.tool_calls) == ("function_call", [])
        assert (choice.function_call.name, choice.function_call.parsed) == ("get_weather", {"city": "Paris"})
        call = {"name": "get_weather", "arguments": choice.function_call.arguments}
        body["messages"] += [{"role": "assistant", "content": None, "function_call": call}]
        body["messages"] += [{"role": "function", "name": "get_weather", "content": "Sunny"}]
        assert chat(rig, body).finish_reason == "stop"
        assert [message["role"] for message in rig.sent_upstream[0]["messages"]] == ["user", "assistant", "tool"]


@modes
@pytest.mark.parametrize("fault", ["stop-ignored", "stop-prefix-leaks-in-stream"])
@pytest.mark.parametrize(("stop", "text"), [("three four", "one two "), ("five six", "one two three four five")])
def test_stop_is_applied(fault, stop, text, mode):
    with proxied(mock(fault), policy({"params.stop": "ignored"})) as rig:
        reply = chat(rig, ask("Repeat exactly: one two three four five", stop=[stop], temperature=0) | mode)
    assert (reply.text, reply.finish_reason) == (text, "stop")
    assert reply.usage == Reading(rig.last.upstream[0]).usage


def test_a_stop_string_cancels_the_rest_of_the_stream():
    upstream = Scripted([OPENING, event({"content": "one tw"}), event({"content": "o three"}), 60.0, DONE])
    with proxied(upstream, policy({"params.stop": "ignored"})) as rig:
        reply = chat(rig, ask(stream=True, stop="two"))
        until(lambda: upstream.left)
    assert (reply.text, reply.finish_reason, reply.done) == ("one ", "stop", True)


@modes
def test_n_is_made_from_several_requests(mode):
    with proxied(mock("n-ignored"), policy({"params.n": "ignored"})) as rig:
        reply = chat(rig, ask(n=11, seed=5, max_tokens=12) | mode)
    singles = [Reading(exchange).chat for exchange in rig.last.upstream]
    assert [body["seed"] for body in rig.sent_upstream] == list(range(5, 16))
    assert [(choice.index, choice.text) for choice in reply.choices] == list(enumerate(one.text for one in singles))
    assert reply.usage.input_tokens == sum(one.usage.input_tokens for one in singles)
    assert reply.usage.output_tokens == sum(one.usage.output_tokens for one in singles)
    assert rig.last.repairs == ("n",)


@modes
def test_one_failure_among_n_fails_the_request(mode):
    good, bad, numbers = mock(), Scripted([OPENING, event({"content": "a"})]), iter(range(9))

    async def upstream(scope, receive, send):
        await (bad if next(numbers) == 1 else good)(scope, receive, send)

    with proxied(upstream, policy({"params.n": "ignored"})) as rig, pytest.raises(openai.APIError):
        list(rig.sdk.chat.completions.create(**ask(n=3) | mode))


def test_tools_are_left_out_under_tool_choice_none():
    with proxied(mock("tool-choice-none-ignored"), policy({"tools.choice_none": "ignored"})) as rig:
        assert not chat(rig, ask("What is the weather in Paris?", tools=TOOLS, tool_choice="none")).tool_calls


def test_streams_are_asked_for_uncompressed():
    with proxied(mock(), policy({"stream.buffering": "ignored"})) as rig:
        rig.post(ask(stream=True))
    assert rig.last.upstream[0].request.headers["accept-encoding"] == "identity"


@modes
def test_a_tool_is_forced_by_instruction_and_the_reply_checked(mode):
    body = ask("Good day.", tools=TOOLS, tool_choice={"type": "function", "function": {"name": "get_weather"}}) | mode
    with proxied(mock("tool-choice-forced-ignored"), policy()) as rig:
        assert not chat(rig, body).tool_calls
        assert "did not call get_weather" in rig.last.unrepaired[0]
    with proxied(mock("tool-choice-forced-ignored"), policy(force_tools=True)) as rig:
        assert chat(rig, body).tool_calls[0].name == "get_weather"
    with proxied(mock("weak-model"), policy(force_tools=True)) as rig, pytest.raises(openai.APIError, match="not call"):
        list(rig.sdk.chat.completions.create(**body))


def test_an_ignored_seed_is_reported_or_refused():
    verdicts = {"params.seed": "ignored", "params.presence_penalty": "ignored"}
    with proxied(mock(), policy(verdicts)) as rig:
        assert rig.post(ask(seed=0, presence_penalty=0)).status_code == 200
    assert rig.last.unrepaired == ("this server ignores seed, and the proxy cannot work around that",)
    with proxied(mock(), policy(verdicts, refuse=True)) as rig, pytest.raises(openai.BadRequestError) as raised:
        rig.sdk.chat.completions.create(**ask(seed=1))
    assert (raised.value.param, raised.value.code, rig.last.upstream) == ("seed", "unsupported_parameter", ())


def knowing_a_run_on(*faults):
    with running(mock(*faults)) as url:
        only = ("stream.done", "stream.finish_reason", "stream.parity")
        return proxied(mock(*faults), policy().knowing(run_check(Target(url, "mock-1"), Options(only=only))))


def test_a_server_that_cuts_every_stream_is_not_taken_for_one_that_sends_no_finish_reason():
    with knowing_a_run_on("finish-reason-never-sent", "done-missing") as rig:
        assert rig.helper(ask()).choices[0].message.content
    with knowing_a_run_on("stream-ends-early") as rig, pytest.raises(openai.APIError, match="incomplete"):
        rig.helper(ask())


def test_a_server_that_streams_unasked_is_told_not_to():
    with knowing_a_run_on("streams-when-not-asked") as rig:
        assert rig.post(ask()).json()["usage"]["total_tokens"]
    assert rig.last.repairs == ("stream-false",)


def test_a_runs_workarounds_apply_to_its_model_alone():
    known, said = policy().knowing(checked("max-completion-tokens-ignored", only=("params.max_*",))), []
    with proxied(mock(models=["mock-1", "big"]), known, warn=said.append) as rig:
        for model, sent in (("mock-1", "max_tokens"), ("big", "max_completion_tokens"), ("", "max_completion_tokens")):
            rig.post(ask(model=model, max_completion_tokens=5))
            assert rig.sent_upstream == [ask(model=model, **{sent: 5})]
    (warning,) = said
    assert "The run is about mock-1" in warning and "--model NAME=mock-1" in warning


@pytest.mark.parametrize(("asked", "sent"), [("mock-1", "max_tokens"), ("mock-1:7b", "max_completion_tokens")])
def test_a_name_without_a_tag_is_the_model_with_the_default_tag(asked, sent):
    known = policy().knowing(checked("max-completion-tokens-ignored", only=("params.max_*",)))
    with proxied(mock(models=[asked]), replace(known, model="mock-1:latest")) as rig:
        rig.post(ask(model=asked, max_completion_tokens=5))
        assert rig.sent_upstream == [ask(model=asked, **{sent: 5})]


def planned(api, body, probe):
    log = RepairLog(policy({f"{probe}@{api.value}": "rejected", probe: "rejected"}))
    return REPAIRERS[api](body, log).bodies, list(log.unrepaired)


_CALLED = {"role": "assistant", "function_call": {"name": "get_weather", "arguments": "{}"}}
_RESULT = {"role": "function", "name": "get_weather", "content": "Sunny"}
_ADDED = {"type": "additional_tools", "tools": [{"type": "function"} | WEATHER]}
_MARKED = {"type": "function_call_output", "output": [{"type": "input_text", "text": "a", "a_new_field": 1}]}


@pytest.mark.parametrize(
    ("api", "body", "probe"),
    [
        (Api.CHAT, ask(stop=["a", 7]), "params.stop"),
        (Api.CHAT, ask(stop_sequences=["a"]), "params.stop"),
        (Api.CHAT, ask(n=2, tools=[{"type": "mcp", "server_label": "shop"}]), "params.n"),
        (Api.CHAT, ask(n=2, web_search_options={}), "params.n"),
        (Api.CHAT, ask(a_new_field=None), "params.defaults.nulls"),
        (Api.CHAT, ask(functions=[WEATHER], messages=[_RESULT]), "tools.legacy_functions"),
        (Api.CHAT, ask(messages=[_CALLED | {"tool_calls": [{"id": "a"}]}]), "tools.legacy_functions"),
        (Api.RESPONSES, {"input": [_ADDED], "tool_choice": "none"}, "tools.choice_none"),
        (Api.RESPONSES, {"input": [_MARKED]}, "tools.several_rounds.text_parts"),
        (Api.RESPONSES, {"input": [{"type": "function_call", "status": "incomplete"}]}, "tools.forms.call_ids"),
    ],
)
def test_what_a_workaround_would_lose_or_repeat_passes_as_it_came(api, body, probe):
    assert planned(api, body, probe)[0] == [body]


@pytest.mark.parametrize(
    ("api", "body", "probe", "lost"),
    [
        (Api.CHAT, ask(metadata={"order": "7"}), "params.defaults.metadata", "metadata"),
        (Api.CHAT, ask(tools=TOOLS, tool_choice="none"), "tools.choice_none", "tools"),
        (Api.RESPONSES, {"tools": TOOLS, "tool_choice": "none"}, "tools.choice_none", "tools"),
        (Api.ANTHROPIC, {"tools": TOOLS, "tool_choice": {"type": "none"}}, "tools.choice_none", "tools"),
        (Api.RESPONSES, {"input": [{"role": "assistant", "phase": "commentary"}]}, "messages.forms.phase", "phase"),
        (Api.RESPONSES, {"tools": [{"type": "custom", "format": {"type": "new"}}]}, "tool:custom", "grammar"),
    ],
)
def test_what_a_workaround_leaves_out_is_reported(api, body, probe, lost):
    bodies, (problem,) = planned(api, body, probe)
    assert (bodies != [body], lost in problem) == (True, True)


def test_workarounds_keep_what_they_do_not_change():
    assert planned(Api.CHAT, ask(n=2, seed=-1), "params.n") == ([ask(seed=-1)] * 2, [])
    assert planned(Api.CHAT, ask(seed=None, mine=None), "params.defaults.nulls") == ([ask(mine=None)], [])
    (body,), _ = planned(Api.CHAT, ask(messages=[_CALLED, _RESULT | {"mine": 1}]), "tools.legacy_functions")
    assert body["messages"][1] == {"role": "tool", "tool_call_id": "call00000", "content": "Sunny", "mine": 1}
    two_keys = Request("POST", "/v1/messages", {"x-api-key": "one", "authorization": "Bearer two"})
    assert (
        with_accepted_headers(two_keys, RepairLog(policy({"anthropic.key_header.x_api_key": "rejected"}))) == two_keys
    )
