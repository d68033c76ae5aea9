import asyncio

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.contracts import WEATHER, user
from wirecheck.experiment.shrinking import shrink

BASE = {"model": "m", "messages": [user("hi")]}
FIELDS = [f"f{number}" for number in range(12)]


def shrunk(body, test):
    tried = []

    async def holds(candidate):
        tried.append(candidate)
        return test(candidate)

    return asyncio.run(shrink(body, holds)), tried


@given(st.sets(st.sampled_from(FIELDS), min_size=1, max_size=3))
def test_exactly_the_needed_fields_are_left(needed):
    smallest, tried = shrunk(BASE | dict.fromkeys(FIELDS, 1), lambda body: needed <= body.keys())
    assert smallest == BASE | dict.fromkeys(needed, 1) and len(tried) <= 30


@settings(max_examples=10)
@given(st.sets(st.integers(0, 199), min_size=1, max_size=2))
def test_a_long_conversation_takes_few_tries(needed):
    kept = [user(str(number)) for number in sorted(needed)]
    body = BASE | {"messages": [user(str(number)) for number in range(200)]}
    smallest, tried = shrunk(body, lambda body: all(message in body["messages"] for message in kept))
    assert smallest["messages"] == kept and len(tried) <= 59


def test_each_candidate_is_a_valid_request():
    calls = [{"id": name, "type": "function", "function": {"name": "get_weather", "arguments": "{}"}} for name in "ab"]
    results = [{"role": "tool", "tool_call_id": name, "content": name} for name in "ab"]
    other = {"type": "function", "function": {"name": "other"}}
    body = {
        "messages": [
            {"role": "system", "content": "s"},
            user("hi"),
            {"role": "assistant", "tool_calls": calls},
            *results,
        ],
        "tools": [other, WEATHER],
        "tool_choice": {"type": "function", "function": {"name": "get_weather"}},
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    smallest, tried = shrunk(body, lambda body: results[1] in body["messages"] and "tool_choice" in body)
    assert smallest["messages"] == [user("hi"), {"role": "assistant", "tool_calls": calls[1:]}, results[1]]
    for each in tried:
        called = {call["id"] for message in each["messages"] for call in message.get("tool_calls", [])}
        assert called == {message["tool_call_id"] for message in each["messages"] if message["role"] == "tool"}
        assert "stream" in each or "stream_options" not in each
        assert "tool_choice" not in each or "get_weather" in [tool["function"]["name"] for tool in each["tools"]]
