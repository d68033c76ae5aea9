"""Each plant of the regression set does what its report says, and the clean mock does not."""

import asyncio
import json
from pathlib import Path

import pytest

from benchmarks import blind
from benchmarks.blind.front import KEY, Plant, Reply, planted
from benchmarks.blind.plants import EARLIER, PLANTS
from wirecheck.mock.injection import obtain
from wirecheck.mock.model.tokenizer import encode


def text(reply):
    return "".join(message.get("content") or "" for message in reply.messages)


def arguments(reply):
    return "".join(call["function"]["arguments"] for call in reply.calls)


def events(reply, kind):
    return [event for event in reply.events if event["type"] == f"response.{kind}"]


def indexes(reply):
    return [event["output_index"] for event in events(reply, "output_item.added")]


def stopped_without_call(reply):
    return not reply.calls and reply.choices[-1]["finish_reason"] == "stop"


SIGNS = {
    "image-silently-dropped": lambda r: r.body["usage"]["prompt_tokens"] < 85,
    "only-last-user-message-kept": lambda r: r.calls and "sleet" not in text(r),
    "broken-arguments-in-history-500": lambda r: r.status == 500,
    "large-schema-bound-refused": lambda r: r.status == 400,
    "usage-null": lambda r: r.body["usage"] is None,
    "usage-counts-one-choice": lambda r: r.body["usage"]["completion_tokens"] == len(encode("good morning all")),
    "chat-answered-in-responses-shape": lambda r: "output" in r.body and "choices" not in r.body,
    "later-deltas-have-null-role": lambda r: r.deltas[1].get("role", "") is None,
    "notice-written-into-stream": lambda r: "max_tokens" in text(r),
    "reasoning-tail-streamed-as-content": lambda r: text(r).endswith("good morning all") and text(r).startswith(" "),
    "json-schema-gives-null-choices": lambda r: r.status == 200 and r.body["choices"] is None,
    "stream-loses-tool-calls": stopped_without_call,
    "streamed-tool-call-garbled": lambda r: r.calls[0]["id"] == "" and arguments(r).startswith("[ARGS]"),
    "tool-arguments-emptied": lambda r: arguments(r) == "{}",
    "resp-input-text-never-arrives": lambda r: r.items[0]["content"][0]["text"] != "good morning all",
    "resp-instructions-with-previous-refused": lambda r: r.status == 400,
    "resp-streamed-turn-not-found": lambda r: r.status == 400,
    "resp-output-token-details-missing": lambda r: "output_tokens_details" not in r.body["usage"],
    "resp-stream-required-fields-missing": lambda r: "output" not in r.responses[1] and "status" not in r.items[0],
    "resp-call-shares-index-with-reasoning": lambda r: indexes(r) == [0, 0],
    "resp-stream-keeps-first-call-only": lambda r: len(indexes(r)) == len(r.responses[-1]["output"]) == 1,
    "resp-first-delta-after-reasoning-lost": lambda r: (
        "".join(event["delta"] for event in events(r, "output_text.delta")) != events(r, "output_text.done")[0]["text"]
    ),
    "resp-arguments-all-strings": lambda r: json.loads(r.items[0]["arguments"])["days"] == "3",
    "emb-vector-nested": lambda r: isinstance(r.body["data"][0]["embedding"][0], list),
    "emb-array-gives-empty-vectors": lambda r: r.body["data"][0]["embedding"] == [],
    "emb-array-refused": lambda r: r.status == 422,
}
OCCASIONAL_SIGNS = {
    "sometimes-empty-success": (30, lambda r: not text(r) and r.body["usage"]["total_tokens"] == 0),
    "json-closing-brace-missing": (6, lambda r: not text(r).endswith("}")),
    "long-tool-call-sometimes-lost": (3, stopped_without_call),
}


def ask(app, path, request):
    if request.get("previous_response_id") == EARLIER:
        first = ask(app, path, request | {"previous_response_id": None})
        request = request | {"previous_response_id": first.responses[-1]["id"]}
    scope = {"method": "POST", "path": path, "headers": [(b"authorization", f"Bearer {KEY}".encode())]}
    return Reply.read(asyncio.run(obtain(app, scope, json.dumps(request).encode())).exchange.response)


def clean_and_planted(slug, times=1):
    plant = PLANTS[slug]
    apps = planted(Plant(personality=plant.personality)), planted(plant)
    clean, faulty = ([ask(app, plant.path, plant.example) for _ in range(times)] for app in apps)
    assert {reply.status for reply in clean} == {200}
    return clean, faulty


@pytest.fixture(autouse=True)
def no_delay(monkeypatch):
    monkeypatch.setattr("benchmarks.blind.front._TOKEN_DELAY", 0.0)


def test_each_report_has_a_plant_and_a_test():
    rows = [line.split("\t") for line in Path(blind.__file__).with_name("reports.tsv").read_text().splitlines()[1:]]
    assert [row[0] for row in rows] == [*PLANTS]
    assert len({row[5] for row in rows}) == len(rows) == 30
    assert {*SIGNS, *OCCASIONAL_SIGNS, "seed-has-no-effect"} == {*PLANTS}


@pytest.mark.parametrize("slug", SIGNS)
def test_the_example_shows_the_fault(slug):
    [clean], [faulty] = clean_and_planted(slug)
    assert SIGNS[slug](faulty)
    assert not SIGNS[slug](clean)


@pytest.mark.parametrize("slug", OCCASIONAL_SIGNS)
def test_the_example_shows_the_fault_sometimes(slug):
    times, sign = OCCASIONAL_SIGNS[slug]
    clean, faulty = clean_and_planted(slug, times)
    assert 0 < sum(map(sign, faulty)) < times
    assert not any(map(sign, clean))


def test_the_same_seed_gives_other_text():
    clean, faulty = clean_and_planted("seed-has-no-effect", 2)
    assert text(clean[0]) == text(clean[1])
    assert text(faulty[0]) != text(faulty[1])


@pytest.mark.slow
@pytest.mark.parametrize("streamed", [False, True])
def test_no_plant_fails_on_another_example(streamed):
    for plant in PLANTS.values():
        app = planted(plant)
        for slug, other in PLANTS.items():
            if other.path == plant.path and slug != "long-tool-call-sometimes-lost":
                assert ask(app, plant.path, other.example | ({"stream": True} if streamed else {})).status
