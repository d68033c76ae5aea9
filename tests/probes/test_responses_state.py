"""Stored responses, compaction and Open Responses, on servers that could earn a wrong verdict."""

import json

import pytest

from tests.contracts.plants import changing_replies, changing_requests, mock_app, raw_reasoning_as
from tests.mock.peer import Peer, user
from tests.support.contracts import check, states
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import load_contract
from wirecheck.hosting.server import running
from wirecheck.probes.open_responses.schema import EVENT, RESPONSE, mismatches

MODES = ("responses", "responses-stream")


def verdict(app, probe):
    with running(app) as url:
        return check(url, only=(probe,), modes=MODES).result(probe).verdict


def not_passed(app):
    contract = load_contract("open-responses")
    with running(app) as url:
        found = states(judge(check(url, contract, skip=("endpoint.failure_rate",)), contract))
    return {row: state for row, state in found.items() if state != "passed"}


def test_the_mock_goes_on_from_a_compaction_and_refuses_a_changed_one():
    peer = Peer()
    told = [user("Choose a code word."), {"role": "assistant", "content": "The code word is plum."}]
    *kept, item = peer.post("/responses/compact", input=told).json["output"]
    assert "plum" not in json.dumps([kept, item])
    assert b"plum" in peer.post("/responses", input=[*kept, item, user("What is the code word?")]).body
    changed = item | {"encrypted_content": item["encrypted_content"][4:]}
    assert peer.post("/responses", input=[changed]).json["error"]["code"] == "invalid_encrypted_content"
    assert peer.post("/responses", input=[{"type": "compaction_trigger"}, *told]).status == 400


def encrypted_text_as_a_message(body):
    if isinstance(body.get("input"), list):
        body["input"] = [
            user(item["encrypted_content"]) if "encrypted_content" in item else item for item in body["input"]
        ]


def keeps_the_assistants_message(request, written):
    if b"response.compaction" not in written:
        return written
    reply = json.loads(written)
    return json.dumps(reply | {"output": [*json.loads(request)["input"], reply["output"][-1]]}).encode()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("server", "probe", "expected"),
    [
        (lambda: changing_requests(encrypted_text_as_a_message), "responses.compaction_trigger", "inconclusive"),
        (
            lambda: changing_replies(keeps_the_assistants_message, "compaction-item-dropped"),
            "responses.compact",
            "ignored",
        ),
        (lambda: mock_app("weak-model"), "responses.compact", "inconclusive"),
        (lambda: mock_app("weak-model", "compaction-item-dropped"), "responses.compact", "ignored"),
        (lambda: mock_app("weak-model", "resp-delete-only-hides"), "responses.delete", "ignored"),
        (lambda: mock_app("resp-previous-id-ignored"), "responses.delete", "honoured"),
        (lambda: mock_app("response-cache"), "responses.delete", "honoured"),
        (lambda: mock_app("resp-fetch-missing"), "responses.delete", "honoured"),
        (lambda: mock_app("resp-fetch-missing", "resp-previous-id-ignored"), "responses.delete", "skipped"),
    ],
)
def test_a_verdict_needs_the_thing_itself(server, probe, expected):
    assert verdict(server(), probe) == expected


@pytest.mark.slow
def test_a_server_that_follows_the_specification_and_not_openai_passes_every_row():
    assert not_passed(raw_reasoning_as(b"reasoning", "legal-responses-done", "resp-untyped-message-rejected")) == {}


def test_the_schema_names_what_is_absent_and_what_is_wrong():
    response = Peer().post("/responses", input="Say 'a'").json
    assert not list(mismatches(response, RESPONSE))
    del response["metadata"], response["output"][0]["status"]
    found = mismatches(response | {"created_at": 1.5, "top_logprobs": True, "truncation": None}, RESPONSE)
    assert {each.path: each.is_absent for each in found} == {
        **dict.fromkeys(("metadata", "output.status"), True),
        **dict.fromkeys(("created_at", "top_logprobs", "truncation"), False),
    }


def test_an_event_of_a_vendors_own_needs_a_prefix_and_a_number():
    events = [{"type": "acme:trace", "sequence_number": 1}, {"type": "acme:trace"}, {"type": "trace"}]
    assert [[each.path for each in mismatches(event, EVENT)] for event in events] == [[], ["sequence_number"], ["type"]]


@pytest.mark.slow
def test_a_compaction_is_no_empty_reply():
    with running(mock_app()) as url:
        run = check(url, only=("responses.compaction_trigger",), modes=MODES)
    assert sum(b"compaction_trigger" in exchange.request.body for exchange in run.exchanges) == 1
    assert run.findings == ()
