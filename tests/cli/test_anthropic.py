"""The live commands, on Anthropic's Messages API."""

import json
import sys

import pytest

from tests.mock.test_anthropic import WEATHER, asked
from tests.support.contracts import mock, wirecheck
from wirecheck.drill.session import Drill

PROGRAM = """
import anthropic
client = anthropic.Anthropic(max_retries=0)
request = %r
with client.messages.stream(**request) as stream:
    reply = stream.get_final_message()
results = [{"type": "tool_result", "tool_use_id": call.id, "content": "sleet"} for call in reply.content if call.input]
if results:
    request["messages"] += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    print(client.messages.create(**request).content[0].text)
""" % asked("What is the weather in Oslo?", tools=[WEATHER])  # noqa: UP031 (the program has braces)


def test_pair_knows_the_api_by_the_body_and_shrinks_within_it(tmp_path):
    call = {"type": "tool_use", "id": "a", "name": "get_weather", "input": {"city": "Oslo"}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": "sleet"}
    later = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    body = asked("Hello", *later, tools=[WEATHER], system="Be brief.", metadata={"user_id": "{}"})
    (tmp_path / "request.json").write_text(json.dumps(body))
    with mock() as good, mock("metadata-user-id-rejected") as bad:
        assert wirecheck("pair", tmp_path / "request.json", good, "--streamed").exit_code == 0
        done = wirecheck("pair", tmp_path / "request.json", good, bad, "--shrink")
    assert done.exit_code == 1
    assert all(word in done.output for word in ("/v1/messages", "anthropic-version", "user_id"))
    assert "tool_use" not in done.output.rpartition("/v1/messages")[2]


@pytest.mark.slow
def test_drill_finds_what_a_careless_program_swallows():
    drill = Drill([sys.executable, "-c", PROGRAM])
    found = {each.run.fault.name: each for each in drill.run(("cut-stream", "stream-error", "bad-arguments"))}
    assert {name: each.outcome for name, each in found.items()} == {
        "clean": "works",
        "cut-stream": "swallowed",
        "stream-error": "surfaced",
        "bad-arguments": "swallowed",
    }
    assert "api_error" in found["stream-error"].summary


@pytest.mark.slow
def test_proxy_runs_a_command_and_a_contract_is_derived_from_its_traffic(tmp_path):
    with mock("event-line-missing", key=None) as url:
        command = ("--record", tmp_path / "traffic.jsonl", "--", sys.executable, "-c", PROGRAM)
        assert wirecheck("proxy", url.removesuffix("/v1"), "--repair", *command).exit_code == 0
    derived = wirecheck("contract", "init", "--from", tmp_path / "traffic.jsonl").output
    assert all(f"probe: {name}," in derived for name in ("anthropic.tools_streamed", "tools.round_trip"))
