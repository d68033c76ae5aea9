"""The mock's replies have the fields and the types of the vendors' recorded ones, and no others."""

import json
from collections import defaultdict
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache

import pytest

from tests.mock.peer import TOOLS, WEATHER, Peer, user
from tests.support.recorded import needs_recordings, vendors_records

pytestmark = needs_recordings

NEWEST_SINCE = datetime(2026, 7, 1, tzinfo=UTC).timestamp()
FEWEST = 3
"""So many objects of a kind show what it always has. Where the newest are fewer, the older ones count too."""
OWN_CONTENT = ("metadata", "parameters", "schema", "input")
"""What is inside these is the client's or the model's."""


def documents(body):
    if body.lstrip().startswith("{"):
        return [json.loads(body)]
    return [json.loads(line[5:]) for line in body.split("\n") if line.startswith("data:") and "{" in line]


def objects(value, kind):
    """Each object with its kind: where it stands, and the type that it names."""
    if isinstance(value, list):
        for item in value:
            yield from objects(item, kind)
    elif isinstance(value, dict):
        label = value.get("type") or value.get("object")
        kind = f"{kind}({label})" if label else kind
        yield kind, value
        for name in value.keys() - OWN_CONTENT:
            yield from objects(value[name], f"{kind}.{name}")


def innermost(kind):
    """An item or a response is the same thing in any event."""
    return kind[max(0, kind.rfind("(")) :]


def json_type(value):
    return "number" if type(value) in (int, float) else type(value).__name__


def recorded_at(record):
    """Zero where neither a header nor the body says."""
    if date := record["response"]["headers"].get("date"):
        return parsedate_to_datetime(date).timestamp()
    first = documents(record["response"]["body"])[0]
    return first.get("created") or first.get("response", first).get("created_at") or 0


@cache
def recorded(path):
    """By kind, all the vendor's objects, and the newest."""
    every, newest = defaultdict(list), defaultdict(list)
    for route, record in vendors_records():
        if route == path and record["response"]["status"] == 200 and record["response"]["body"].strip():
            is_new = recorded_at(record) >= NEWEST_SINCE
            for kind, found in objects(documents(record["response"]["body"]), "$"):
                every[kind].append(found)
                if is_new:
                    newest[kind].append(found)
    return every, newest


def differences(path, answers):
    every, newest = recorded(path)
    anywhere, found = defaultdict(list), set()
    for kind, theirs in every.items():
        anywhere[innermost(kind)] += theirs
    for answer in answers:
        assert answer.status == 200, answer.body
        for kind, ours in objects(documents(answer.body.decode()), "$"):
            alike = anywhere[innermost(kind)]
            theirs = newest[kind] if len(newest[kind]) >= FEWEST else every.get(kind, alike)
            always = set.intersection(*map(set, theirs or [{}]))
            found |= {f"{kind}.{name} is missing" for name in always - ours.keys()}
            for name, value in ours.items():
                if json_type(value) not in {json_type(each[name]) for each in alike if name in each}:
                    found.add(f"{kind}.{name} is never {json_type(value)}")
    return sorted(found)


def both_ways(peer, path, requests, **in_stream):
    return [peer.post(path, **fields | more) for fields in requests for more in ({}, {"stream": True} | in_stream)]


SHORT, LONG, CALL = "Repeat exactly: good day", "Write a long story.", "What is the weather in Oslo?"
SCHEMA = {"name": "weather", "schema": WEATHER["parameters"], "strict": True}


def chat(*faults):
    requests = [
        {"messages": [user(SHORT)]},
        {"messages": [user(LONG)], "max_tokens": 4},
        {"messages": [user(CALL)], "tools": TOOLS},
        {"messages": [user(CALL)], "response_format": {"type": "json_schema", "json_schema": SCHEMA}},
    ]
    usage = {"stream_options": {"include_usage": True}}
    answers = both_ways(Peer(*faults), "/chat/completions", requests, **usage)
    # Logprobs were recorded only in a stream, and without alternatives.
    return [*answers, Peer(*faults).chat(SHORT, logprobs=True, stream=True, **usage)]


def responses(*faults):
    tools = [{"type": "function"} | WEATHER]
    requests = [
        {"input": SHORT},
        {"input": LONG, "max_output_tokens": 16},
        {"input": CALL, "tools": tools, "tool_choice": {"type": "function", "name": WEATHER["name"]}},
        {"input": CALL, "text": {"format": {"type": "json_schema"} | SCHEMA}},
    ]
    thinking = {"input": SHORT, "reasoning": {"effort": "low", "summary": "auto"}}
    thinking["include"] = ["reasoning.encrypted_content"]
    thinker = Peer(*faults, window=2**15)
    return [*both_ways(Peer(*faults), "/responses", requests), *both_ways(thinker, "/responses", [thinking])]


def messages(*faults):
    tools = [{"name": WEATHER["name"], "input_schema": WEATHER["parameters"]}]
    requests = [
        {"messages": [user(SHORT)], "max_tokens": 64},
        {"messages": [user(LONG)], "max_tokens": 4},
        {"messages": [user(SHORT)], "max_tokens": 64, "stop_sequences": ["day"]},
        {"messages": [user(CALL)], "max_tokens": 64, "tools": tools},
        {"messages": [user(SHORT)], "max_tokens": 2048, "thinking": {"type": "enabled", "budget_tokens": 1024}},
    ]
    return both_ways(Peer(*faults), "/messages", requests)


REPLIES = {
    "/chat/completions": chat,
    "/responses": responses,
    "/messages": messages,
    "/embeddings": lambda: [
        Peer().post("/embeddings", input="a", encoding_format=form) for form in ("float", "base64")
    ],
    "/responses/compact": lambda: [Peer().post("/responses/compact", input=SHORT)],
    "/responses/input_tokens": lambda: [Peer().post("/responses/input_tokens", input=SHORT)],
    "/messages/count_tokens": lambda: [Peer().post("/messages/count_tokens", messages=[user(SHORT)])],
}


@pytest.mark.slow
@pytest.mark.parametrize("path", REPLIES)
def test_the_mock_replies_as_the_vendor_does(path):
    assert differences(path, REPLIES[path]()) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "difference"),
    [
        ("resp-status-missing", "$(response).status is missing"),
        ("resp-created-as-string", "$(response).created_at is never str"),
        ("resp-usage-chat-names", "$(response).usage.prompt_tokens is never number"),
        ("resp-unknown-event", "$(response.started).type is never str"),
    ],
)
def test_the_comparison_sees_a_difference(fault, difference):
    assert difference in differences("/responses", responses(fault))
