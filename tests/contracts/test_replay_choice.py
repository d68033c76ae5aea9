"""Which recorded requests `--replay` sends, and what it says first."""

import json

import pytest

from tests.contracts.test_traffic import chat
from tests.support.contracts import mock, user, wirecheck
from wirecheck.contracts.replay import replay_of
from wirecheck.wire.runfile import exchange_to_json


def positions(exchanges):
    return [int(probe.id.partition(".")[2]) for probe in replay_of(exchanges).probes]


def test_the_longest_and_the_unusual_are_taken_wherever_they_are_and_the_rest_are_spread():
    traffic = [chat(user(f"number {n:04} " + "word " * 30)) for n in range(300)]
    traffic[290] = chat(user("word " * 40))
    traffic[295] = chat({"role": "user", "content": "Hi.", "cache_control": {}})
    chosen = positions(traffic)
    assert chosen[:3] == [0, 290, 295]
    assert {position // 50 for position in chosen[3:20]} == set(range(6))


def test_the_longest_is_taken_even_where_every_request_is_unusual():
    traffic = [chat(options={f"field_{n:03}": 1}) for n in range(150)]
    traffic.append(chat(user("word " * 5), options={"field_001": 1}))
    assert (positions(traffic)[1], len(positions(traffic))) == (150, 100)


@pytest.mark.slow
def test_a_long_session_is_not_sent_turn_by_turn():
    traffic = [chat(user("word " * (20_000 + 100 * n))) for n in range(60)]
    assert 59 in positions(traffic)
    assert replay_of(traffic).cost.input_tokens < 200_000


def test_the_cost_is_said_before_anything_is_sent(tmp_path):
    lines = (json.dumps(exchange_to_json(chat(user(text), max_tokens=30))) for text in ("Hi.", "Hello."))
    (tmp_path / "traffic.jsonl").write_text("\n".join(lines))
    with mock(seen=(seen := [])) as url:
        result = wirecheck("check", url, "--model", "mock-1", "--only", "endpoint.chat", "--replay", tmp_path, "--plan")
    assert ("That costs 4 requests" in result.stderr, "up to 120 output" in result.stderr, seen) == (True, True, [])
