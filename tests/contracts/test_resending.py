"""A recorded request that could act on the server's side is never sent again, by any command."""

import json

import pytest

from tests.support.contracts import WEATHER, contract_of, user, wirecheck
from tests.support.endpoints import endpoint
from tests.support.recorded import SHARED, TRAFFIC, needs_recordings
from tests.support.replies import chat, completion, responded, response
from wirecheck.contracts.deriving import derive
from wirecheck.contracts.sketching import sketch_of
from wirecheck.traffic import read_traffic
from wirecheck.wire.reading import Reading
from wirecheck.wire.resending import UNREADABLE, ResendFilter, side_effects, unknown_fields
from wirecheck.wire.runfile import load_run

MCP = {"type": "mcp", "server_label": "shop", "server_url": "https://shop.example/mcp", "require_approval": "never"}
FUNCTION = {"type": "function", "name": "look_up", "parameters": {"type": "object"}}
REFUND = {"model": "mock-1", "input": "Refund order 4711.", "tools": [FUNCTION, MCP]}
MESSAGES = {"model": "mock-1", "max_tokens": 20, "messages": [user("Refund order 4711.")]}
ACTING = {
    "responses": REFUND,
    "messages": MESSAGES | {"mcp_servers": [{"type": "url", "name": "shop", "url": "https://shop.example/mcp"}]},
    "chat/completions": MESSAGES | {"tools": [{"type": "never_met_before"}]},
}
SPEC = SHARED / "spec" / "openapi.json"


def recording(path, *requests):
    lines = (
        {
            "request": {"method": "POST", "url": f"https://old.example/v1/{route}", "body": body},
            "response": {"status": 200, "body": completion()},
        }
        for route, body in requests
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def addition(tool):
    return {"messages": [{"role": "system", "content": [{"type": "tool_addition", "tool": tool}]}]}


@pytest.mark.parametrize(
    ("body", "named"),
    [
        *(
            ({"tools": [FUNCTION, {"type": kind, "name": "n", "input_schema": {}}]}, f"the tool {kind}")
            for kind in ("mcp", "code_interpreter", "shell", "computer_20250124", "mcp_toolset", "function_v2")
        ),
        ({"tools": [{"type": "web_search"}]}, "the tool web_search"),
        ({"tools": [{"code_execution": {}}]}, "a tool of no known type"),
        ({"tools": ["browser"]}, "a tool of no known type"),
        ({"tools": [{"type": ["function"]}]}, "a tool of no known type"),
        ({"tools": [{"type": "\x1b[2J"}]}, "a tool of no known type"),
        ({"tools": [{"type": "namespace", "tools": [MCP]}]}, "the tool mcp"),
        ({"input": [{"type": "additional_tools", "tools": [MCP]}]}, "the tool mcp"),
        ({"input": [{"type": "configuration_update", "tools": {"add": [MCP]}}]}, "a tool of no known type"),
        ({"input": [{"type": "mcp_approval_response", "approve": True}]}, "the item mcp_approval_response"),
        (addition({"type": "tool_definition", "definition": {"type": "mcp_toolset"}}), "the tool mcp_toolset"),
        ({"conversation": "conv_1"}, "the field conversation"),
        ({"prompt": {"id": "pmpt_1"}}, "the field prompt"),
        ({"container": "container_1"}, "the field container"),
        ({"thread": {"type": "continue"}}, "the field thread"),
        ({"web_search_options": {}}, "the field web_search_options"),
    ],
)
def test_what_may_act(body, named):
    assert side_effects(body) == [named]


@pytest.mark.parametrize(
    "body",
    [
        {"tools": [WEATHER, FUNCTION, {"type": "custom", "name": "patch"}, {"name": "n", "input_schema": {}}]},
        {"tools": [{"type": "namespace", "tools": [FUNCTION]}, {"type": "tool_search", "execution": "client"}]},
        {"tools": [{"type": "web_search", "external_web_access": False}]},
        {"tools": [FUNCTION | {"parameters": {"properties": {"tools": {"type": "array"}}}}]},
        {"messages": [{"role": "assistant", "content": [{"type": "tool_use", "input": {"tools": ["saw"]}}]}]},
        addition({"type": "tool_reference", "name": "look_up"}),
        {"tools": None, "mcp_servers": [], "background": False, "conversation": None, "store": True, "top_k": 4},
    ],
)
def test_the_applications_own_tools_stay(body):
    assert side_effects(body) == []


@needs_recordings
def test_of_the_tools_in_openais_specification_only_the_applications_own_are_sent():
    schemas = json.loads(SPEC.read_text())["components"]["schemas"]
    tools = (schemas[each["$ref"].rpartition("/")[2]] for each in schemas["Tool"]["oneOf"])
    kinds = {kind for tool in tools for kind in tool["properties"]["type"]["enum"]}
    sent = {kind for kind in kinds if not side_effects({"tools": [{"type": kind}]})}
    assert "mcp" in kinds and sent == {"function", "custom", "namespace", "tool_search"}


def test_what_is_left_out_is_counted_in_bounded_space():
    safe = ResendFilter()
    for number in range(100):
        assert not safe.allows(Reading(chat(tools=[{"type": f"t{number}"}])), f"line {number}")
    assert (len(safe.not_sent), sum(each.count for each in safe.not_sent)) == (21, 100)
    assert safe.not_sent[-1].sources == ("line 20", "line 21", "line 22")


@pytest.mark.parametrize(
    "command", [("soak", "--requests", 20, "--from"), ("check", "--only", "replay", "--replay")], ids=lambda c: c[0]
)
def test_the_rest_is_sent_and_what_is_left_out_is_named_in_the_run(tmp_path, command):
    plain = "chat/completions", {"model": "mock-1", "messages": [user("Say hello, Marta.")], "max_tokens": 9}
    traffic, saved = recording(tmp_path / "t.jsonl", *ACTING.items(), plain), tmp_path / "run.json"
    with endpoint(token_delay=0) as served:
        outcome = wirecheck(command[0], served.url, *command[1:], traffic, "--json", saved)
    sent = b"".join(seen.body for seen in served.seen)
    assert outcome.exit_code == 0 and b"Marta" in sent and b"Refund" not in sent
    reasons = ["the tool mcp", "the field mcp_servers", "the tool never_met_before"]
    assert [each.reason for each in load_run(saved.read_bytes()).not_sent] == reasons
    assert f"{traffic}:1" in outcome.stderr
    for shown in (outcome.stderr, outcome.stdout, wirecheck("report", saved).stdout):
        assert all(reason in shown for reason in reasons)


@pytest.mark.parametrize("route", ACTING)
def test_where_all_is_left_out_nothing_is_sent_and_nothing_passes(tmp_path, route):
    traffic = recording(tmp_path / "t.jsonl", (route, ACTING[route]))
    (request := tmp_path / "request.json").write_text(json.dumps(ACTING[route]))
    with endpoint() as served:
        outcomes = [
            wirecheck("soak", served.url, "--from", traffic),
            wirecheck("check", served.url, "--only", "replay", "--replay", traffic),
            wirecheck("pair", traffic, served.url),
            wirecheck("pair", request, served.url, "--streamed"),
        ]
    assert served.seen == []
    for outcome in outcomes:
        assert outcome.exit_code == 2 and side_effects(ACTING[route])[0] in outcome.stderr


@pytest.mark.parametrize("probe", ["endpoint.chat", "params.logit_bias"])
def test_a_check_that_could_replay_nothing_runs_its_probes_and_could_not_tell(tmp_path, probe):
    traffic, saved = recording(tmp_path / "t.jsonl", ("responses", REFUND)), tmp_path / "run.json"
    with endpoint(token_delay=0) as served:
        check = "check", served.url, "--only", probe, "--mode", "chat", "--mode", "responses"
        assert wirecheck(*check).exit_code == 0
        assert wirecheck(*check, "--replay", traffic, "--json", saved).exit_code == 3
        assert wirecheck(*check, "--replay", traffic, "--baseline", saved).exit_code == 3
    assert wirecheck("report", saved).exit_code == 3
    assert not any(b"Refund" in seen.body for seen in served.seen)


def test_a_derived_contract_sends_no_tool_that_acts(tmp_path):
    acting = [{"type": "code_interpreter", "container": {"type": "auto"}}, {"type": "image_generation"}]
    own = {"type": "function", "name": "f", "parameters": {"type": "object", "properties": {}}}
    body = {"model": "m", "input": "Hello", "tools": [*acting, own], "background": True}
    text = derive([responded(response(), **body)])
    (profile,) = {id(row.terms): row.terms for row in contract_of(tmp_path, text).rows if "profile." in row.id}.values()
    assert [tool["type"] for tool in profile.request["tools"]] == ["function"] and "background" not in profile.request
    assert all(name in text for name in ("not_tested", "code_interpreter", "image_generation", "background"))


PLAINLY_ACTING = {
    "features": {"code_interpreter": True},
    "mcpServers": {"shop": {"url": "https://shop.example/mcp"}},
    "agent_reference": {"type": "agent_reference", "name": "a"},
    "assistant_id": 7,
    "chat_id": "abc",
    "server_tools": [{"type": "mcp"}],
    "capabilities": ["web_search"],
    "webhook_url": "https://shop.example/hook",
    "session_id": "s",
    "tool_choice": {"type": "code_interpreter"},
    "extra_body": {"google": {"enableCodeExecution": True}},
}
UNKNOWN = {"flow": "refunds", "extras": {"grounding": True}, "enable_rag": True, "google": {"corpus": "c"}}
SETTINGS = {"vendor_depth": 3, "max_tools": 2, "vendor_flag": True, "vendor": {"depth": 0.5, "fast": False}}


@pytest.mark.parametrize(("name", "value"), [*PLAINLY_ACTING.items(), *UNKNOWN.items()])
def test_a_field_that_is_not_known_to_be_harmless_is_not_sent_again_or_sketched(name, value):
    assert not ResendFilter().allows(Reading(chat(**{name: value})), "line 1")
    assert bool(side_effects({name: value})) == (name in PLAINLY_ACTING)
    sketch = sketch_of({name: value})
    assert (sketch.request, sketch.untested) == ({}, {f"the field {name}"})


def test_an_unknown_setting_is_sketched():
    assert sketch_of(SETTINGS).request == SETTINGS


def test_the_settings_of_other_servers_are_sent_again():
    settings = {"min_p": 0.1, "use_beam_search": True, "provider": {"only": ["a"]}, "vendor": None, "background": False}
    wrapped = {"extra_body": {"google": {"thinking_config": {"include_thoughts": True}}}}
    assert ResendFilter().allows(Reading(chat(**settings, **wrapped)), "line 1")


def test_a_field_that_is_nested_to_the_limit_is_read():
    assert side_effects(json.loads('{"a":' * 198 + '{"mcp": true}' + "}" * 198)) == ["the field a"]


@needs_recordings
def test_no_field_of_real_traffic_is_unknown():
    files = sorted(TRAFFIC.glob("*.jsonl"))
    requests = [Reading(exchange).request for exchange in read_traffic(files)]
    assert len(requests) > 1000 and {name for body in requests for name in unknown_fields(body)} == set()


@pytest.mark.parametrize(
    "command", [("soak", "--requests", 2, "--from"), ("check", "--only", "replay", "--replay")], ids=lambda c: c[0]
)
def test_an_unknown_field_and_a_body_that_cannot_be_read_are_named(tmp_path, command):
    plain = MESSAGES | {"messages": [user("Say hello.")]}
    bodies = MESSAGES | {"flow": "a"}, json.dumps(MESSAGES)[:-3], plain | {"messages": "[truncated]"}, plain
    traffic = recording(tmp_path / "t.jsonl", *(("chat/completions", body) for body in bodies))
    with endpoint(token_delay=0) as served:
        outcome = wirecheck(command[0], served.url, *command[1:], traffic, "--json", tmp_path / "run.json")
    not_sent = load_run((tmp_path / "run.json").read_bytes()).not_sent
    assert [(each.reason, each.count) for each in not_sent] == [("the unknown field flow", 1), (UNREADABLE, 2)]
    assert f"{traffic}:2, {traffic}:3" in outcome.stderr
    assert not any(b"Refund" in seen.body or b"truncated" in seen.body for seen in served.seen)


def test_pair_sends_an_unknown_field_only_where_the_request_is_given_by_itself(tmp_path):
    body = MESSAGES | {"flow": "a", "temperature": 0}
    (own := tmp_path / "own.json").write_text(json.dumps(body))
    (acting := tmp_path / "acting.json").write_text(json.dumps(body | {"session_id": "s"}))
    with endpoint(token_delay=0) as served:
        for refused in (recording(tmp_path / "t.jsonl", ("chat/completions", body)), acting):
            assert (wirecheck("pair", refused, served.url, "--streamed").exit_code, served.seen) == (2, [])
        outcome = wirecheck("pair", own, served.url, "--without", "flow")
    assert (outcome.exit_code, served.seen[0].fields["flow"]) == (1, "a")  # The mock refuses it, as OpenAI does.
