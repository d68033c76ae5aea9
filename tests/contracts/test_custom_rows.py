import json

import pytest

from tests.support.contracts import WEATHER, check, contract_of, judged, mock, user
from wirecheck.contracts.judging import judge
from wirecheck.wire.runfile import dump_run, load_run

HELLO = {"model": "another-model", "messages": [user("Repeat exactly: good day")], "max_tokens": 20}
CALL = {"messages": [user("What is the weather in Paris?")], "tools": [WEATHER]}
JSON = {"messages": [user("Tell me a joke, and never use JSON.")], "response_format": {"type": "json_object"}}
VECTORS = {"api": "embeddings", "streamed": False}


def custom(folder, request, expect, **more):
    row = {"custom": "mine", "request": request, "expect": expect, "streamed": "both"} | more
    return contract_of(folder, json.dumps({"rows": [row]}))


@pytest.mark.parametrize(
    ("body", "expect", "more"),
    [
        (HELLO, {"values": {"$.choices[0].message.content": "good day", "choices[*].finish_reason": "stop"}}, {}),
        (HELLO, {"headers": {"X-Request-Id": "req_", "content-type": True, "x-debug": False}, "tool": False}, {}),
        (
            HELLO | {"stream_options": {"include_usage": True}, "stream": True},
            {"schemas": {"$.usage.total_tokens": {}}},
            {},
        ),
        (HELLO | {"temperature": 9}, {"status": [400, 422], "values": {"$.error.param": "temperature"}}, {}),
        (CALL, {"tool": "get_weather", "arguments_schema": {"properties": {"city": {"const": "Paris"}}}}, {}),
        (JSON, {"content_schema": {"type": "object"}}, {}),
        ({"input": "Repeat exactly: hi"}, {"values": {"$.status": "completed"}}, {"api": "responses"}),
        ({"input": ["a", "b"]}, {"values": {"$.data[1].index": 1}}, VECTORS),
    ],
)
def test_met(tmp_path, body, expect, more):
    [row] = judged(custom(tmp_path, body, expect, **more)).rows
    assert row.state == "passed", row.summary


@pytest.mark.parametrize(
    ("body", "expect", "fault", "outcome", "words"),
    [
        (HELLO, {"values": {"$.model": "x"}}, None, "broken", '$.model is "mock-1", not "x"'),
        (HELLO, {"values": {"$.choices[0].index": False}}, None, "broken", "is 0, not false"),
        (HELLO, {"values": {"$.nothing": None}}, None, "broken", "is absent, not null"),
        (HELLO, {"schemas": {"$.id": {"type": "integer"}}}, None, "broken", "$.id misses its schema"),
        (HELLO, {"schemas": {"$.choices": {"minItems": 2}}}, None, "broken", "it has 1 item, and must have at least 2"),
        (HELLO, {"status": 400}, None, "accepted", "HTTP 200, where the row expects 400"),
        (HELLO, {"headers": {"x-request-id": True}}, "request-id-missing", "broken", "x-request-id is absent"),
        (HELLO | {"seed": 1}, {}, "seed-rejected", "rejected", "HTTP 400"),
        (HELLO, {}, "stream-ignored", "ignored", "streamed: stream: true was answered with one JSON body"),
        (HELLO, {}, "stream-ends-early", "broken", "streamed: the stream ended"),
        (
            JSON,
            {"content_schema": {}},
            "response-format-ignored-in-stream",
            "broken",
            "streamed: the content is not JSON",
        ),
        (CALL, {"tool": True}, "tools-ignored", "broken", "no tool was called"),
        (CALL, {"tool": False}, None, "broken", "was called"),
        (CALL, {"arguments_schema": {"required": ["day"]}}, None, "broken", '"day" is a required property'),
    ],
)
def test_unmet(tmp_path, body, expect, fault, outcome, words):
    [row] = judged(custom(tmp_path, body, expect), *filter(None, [fault])).rows
    assert (row.state, row.outcome) == ("failed", outcome) and words in row.summary


def test_a_saved_run_is_judged_by_todays_expectations(tmp_path):
    says = {"values": {"$.choices[0].message.content": "good day"}}
    with mock() as url:
        run = load_run(dump_run(check(url, custom(tmp_path, HELLO, says))).encode())
    assert judge(run, custom(tmp_path, HELLO, says)).exit_status == 0
    assert judge(run, custom(tmp_path, HELLO, {"tool": True})).exit_status == 1
    assert judge(run, custom(tmp_path, HELLO | {"seed": 3}, says)).exit_status == 3
    assert judge(run, custom(tmp_path, HELLO, says, custom="other")).exit_status == 3


def test_selection_and_the_budget_reach_custom_rows(tmp_path):
    contract = custom(tmp_path, HELLO, {})
    assert judged(contract, skip=("custom.*",)).rows == ()
    assert judged(contract, "stream-ignored", skip=("custom.mine.streamed",)).exit_status == 0
    assert judged(contract, budget=1).exit_status == 3


def test_a_passing_failure_is_tried_again(tmp_path):
    rows = [{"custom": f"n{n}", "request": HELLO | {"seed": n}, "streamed": "both"} for n in range(8)]
    contract = contract_of(tmp_path, json.dumps({"rows": rows}))
    with mock("flaky-503") as url:
        run = check(url, contract, concurrency=1)
    assert any(exchange.response.status == 503 for exchange in run.exchanges)
    assert judge(run, contract).exit_status == 0
