"""Each plant of the blind trial does what its report says, and the clean mock does not."""

import asyncio
import json
from pathlib import Path

import pytest

from benchmarks import blind
from benchmarks.blind.front import KEY, Plant, Reply, State, planted
from benchmarks.blind.trial import TRIAL
from wirecheck.mock.injection import obtain

HEADERS = [(b"authorization", f"Bearer {KEY}".encode()), (b"anthropic-version", b"2023-06-01")]


def text(reply):
    return "".join(message.get("content") or "" for message in reply.messages)


def events(reply, kind):
    return [event for event in reply.events if event["type"] == kind]


def started(reply):
    return [event["content_block"]["type"] for event in events(reply, "content_block_start")]


def deltas(reply):
    return [event["delta"]["type"] for event in events(reply, "content_block_delta")]


STATUSES = {
    "numeric-bounds-refused": 400,
    "strict-tool-refused": 400,
    "null-sampling-refused": 400,
    "null-tools-refused": 400,
    "unanchored-pattern-refused": 400,
    "empty-content-refused": 400,
    "resp-empty-assistant-content-500": 500,
    "resp-item-id-taken-for-call-id": 400,
    "emb-encoding-format-refused": 400,
    "msg-tool-result-500": 500,
    "msg-web-search-tool-refused": 400,
    "msg-thinking-history-refused": 400,
    "msg-cache-ttl-refused": 400,
}
SIGNS = {
    "enum-behind-ref-becomes-object": lambda r: isinstance(json.loads(text(r))["mood"], dict),
    "stop-string-reported-as-length": lambda r: r.choices[0]["finish_reason"] == "length",
    "unstreamed-call-dropped": lambda r: not r.calls and r.choices[0]["finish_reason"] == "tool_calls",
    "streamed-arguments-lose-two-tokens": lambda r: "}" not in "".join(c["function"]["arguments"] for c in r.calls),
    "stream-ends-with-literal": lambda r: text(r) == "good morning allfinal_text",
    "choice-index-missing": lambda r: "index" not in r.choices[0],
    "stream-usage-has-completion-only": lambda r: [*r.events[-1]["usage"]] == ["completion_tokens"],
    "resp-added-message-lacks-content": lambda r: "content" not in r.items[0],
    "resp-events-lack-type": lambda r: r.events and not any("type" in event for event in r.events),
    "resp-message-content-is-string": lambda r: r.items[0]["content"] == "good morning all",
    "resp-sequence-number-missing": lambda r: "sequence_number" not in r.events[0],
    "resp-text-done-empty": lambda r: events(r, "response.output_text.done")[0]["text"] == "",
    "emb-usage-zero": lambda r: r.body["usage"]["prompt_tokens"] == 0,
    "msg-text-delta-at-minus-one": lambda r: events(r, "content_block_delta")[0]["index"] == -1 and not started(r),
    "msg-thinking-block-never-started": lambda r: "thinking_delta" in deltas(r) and "thinking" not in started(r),
    "msg-streamed-tool-input-lost": lambda r: "tool_use" in started(r) and "input_json_delta" not in deltas(r),
}
RARE = "stream-sometimes-loses-token"


def ask(plant, path, request):
    scope = {"method": "POST", "path": path, "headers": HEADERS}
    return Reply.read(asyncio.run(obtain(planted(plant), scope, json.dumps(request).encode())).exchange.response)


def clean_and_planted(slug):
    plant = TRIAL[slug]
    clean = ask(Plant(personality=plant.personality), plant.path, plant.example)
    assert clean.status == 200
    return clean, ask(plant, plant.path, plant.example)


def rows(name):
    return [line.split("\t") for line in Path(blind.__file__).with_name(name).read_text().splitlines()[1:]]


@pytest.fixture(autouse=True)
def no_delay(monkeypatch):
    monkeypatch.setattr("benchmarks.blind.front._TOKEN_DELAY", 0.0)


def test_each_report_is_new_and_has_a_plant_and_a_test():
    trial = rows("trial.tsv")
    assert [row[0] for row in trial] == [*TRIAL]
    assert [row[2] for row in trial] == ["particular"] * 15 + ["ordinary"] * 15
    assert len({row[-1] for row in trial} - {row[-1] for row in rows("reports.tsv")}) == 30
    assert {*STATUSES, *SIGNS, RARE} == {*TRIAL}


@pytest.mark.parametrize("slug", STATUSES)
def test_the_example_is_refused(slug):
    _, faulty = clean_and_planted(slug)
    assert faulty.status == STATUSES[slug]


@pytest.mark.parametrize("slug", SIGNS)
def test_the_example_shows_the_fault(slug):
    clean, faulty = clean_and_planted(slug)
    assert SIGNS[slug](faulty)
    assert not SIGNS[slug](clean)


def test_a_long_stream_loses_a_few_tokens():
    reply = Reply(200, {}, [{"choices": [{"delta": {"content": "a"}}]} for _ in range(5000)])
    TRIAL[RARE].change_reply({}, reply, State())
    assert 4950 < len(text(reply)) < 5000


@pytest.mark.slow
def test_a_plant_refuses_only_its_own_example():
    for slug, plant in TRIAL.items():
        for other in TRIAL.values():
            if other.path == plant.path and other is not plant:
                assert ask(plant, plant.path, other.example).status == 200, slug
