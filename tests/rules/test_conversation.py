"""The rules that need the earlier turns, as lint and the proxy meet them."""

import json

import pytest

from tests.support.replies import chat, completion
from wirecheck.rules.catalogue import Findings
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.reading import Reading

TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]
ASK = {"role": "user", "content": "Go."}


def calling(identifier):
    call = {"id": identifier, "type": "function", "function": {"name": "f", "arguments": "{}"}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def exchange(messages, identifier, tokens, **fields):
    request = {"model": "m", "messages": messages, "tools": TOOLS, **fields}
    reply = {"id": "c", "object": "chat.completion", "created": 1760000000, "model": "m"} | {
        "choices": [{"index": 0, "message": calling(identifier), "finish_reason": "tool_calls"}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 5, "total_tokens": tokens + 5},
    }
    sent = Request("POST", "http://127.0.0.1/v1/chat/completions", {}, json.dumps(request).encode())
    return Reading(Exchange(sent, Response(200, {"content-type": "application/json"}, json.dumps(reply).encode())))


@pytest.mark.parametrize(
    ("identifier", "tokens", "more", "fields", "found"),
    [
        ("b", 140, [], {}, []),
        ("a", 140, [], {}, ["tools.id_recurs"]),
        ("b", 108, [], {}, ["tools.history_lost"]),
        ("b", 108, [ASK], {}, []),
        ("b", 108, [], {"tool_choice": "required"}, []),
        ("b", 108, [], {"model": "m-2"}, []),
    ],
)
def test_the_second_round(identifier, tokens, more, fields, found):
    result = {"role": "tool", "tool_call_id": "a", "content": "word " * 20}
    findings = Findings()
    assert findings.add(0, exchange([ASK], "a", 100)) == []
    second = exchange([ASK, calling("a"), result, *more], identifier, tokens, **fields)
    assert [finding.id for finding in findings.add(1, second)] == found


@pytest.mark.parametrize(
    ("replies", "found"),
    [
        ([("a", "Red."), ("a", "Blue.")], True),
        ([("a", "Red."), ("a", "Red.")], False),
        ([("a", "Red."), ("b", "Blue."), ("a", "Green."), ("a", "Pink.")], False),
        ([("id_REDACTED_1", "Red."), ("id_REDACTED_1", "Blue.")], False),
    ],
    ids=["constant", "a cache", "chance", "scrubbed"],
)
def test_a_constant_id(replies, found):
    findings = Findings()
    for number, (identifier, text) in enumerate(replies):
        findings.add(number, Reading(chat(completion(text) | {"id": identifier}, seed=number)))
    assert [finding.id for finding in findings.merged()] == ["endpoint.id_constant"] * found


@pytest.mark.parametrize(
    ("offered_before", "messages", "tools", "crosses"),
    [
        (True, [ASK], [], True),
        (False, [ASK], [], False),
        (True, [{"role": "user", "content": "Call f."}], [], False),
        (True, [ASK], [{"type": "function", "function": {"name": "g"}}], False),
    ],
)
def test_replies_cross_where_a_call_can_only_be_another_requests(offered_before, messages, tools, crosses):
    found = Findings()
    if offered_before:
        found.add(0, exchange([ASK], "a", 100))
    later = exchange(messages, "b", 100, tools=tools)
    found.add(1, later)
    assert ("endpoint.replies_cross" in [each.id for each in found.merged()]) == crosses
