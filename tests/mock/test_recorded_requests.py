"""The mock takes each request that OpenAI took in the recorded traffic, and refuses what either vendor refused."""

import json
import re

import pytest

from tests.mock.peer import Peer
from tests.support.recorded import EXCHANGES, needs_recordings, vendors_records
from wirecheck.mock.api.embeddings import DIMENSIONS
from wirecheck.mock.model.job import OUTPUT_LIMIT

PATHS = ("/chat/completions", "/responses", "/responses/input_tokens", "/embeddings")

pytestmark = needs_recordings


def recorded():
    for line in EXCHANGES.read_text(encoding="utf-8").split("\n"):
        exchange = json.loads(line or "{}")
        if exchange.get("provider") == "api.openai.com" and exchange["request"]["method"] == "POST":
            path = exchange["request"]["url"].partition("/v1")[2]
            if path in PATHS:
                yield exchange["source"], path, json.loads(exchange["request"]["body"]), exchange["response"]


def for_this_model(body):
    """Takes out what depends on the model or on OpenAI's own storage, and leaves the form."""
    body = body | {"model": "mock-1"}
    for name, most in (("max_output_tokens", OUTPUT_LIMIT), ("max_tokens", OUTPUT_LIMIT), ("dimensions", DIMENSIONS)):
        if name in body:
            body[name] = min(body[name], most)
    body.pop("reasoning_effort", None)
    (body.get("reasoning") or {}).pop("effort", None)
    return body


@pytest.mark.slow
def test_accepts_what_openai_accepted():
    peer, refused, count = Peer(), [], 0
    for source, path, body, response in recorded():
        if response["status"] == 200 and not body.get("previous_response_id"):
            answer, count = peer.post(path, **for_this_model(body)), count + 1
            if answer.status != 200:
                refused.append((source, answer.body))
    assert count > 200
    assert refused == []


OF_ONE_MODEL = re.compile(
    "with (this|the '.*') model|This model does not support|reasoning models|either text or image_url"
)
NOT_IMITATED = {
    "Error while downloading": "the mock fetches nothing",
    "The file type you uploaded": "the mock fetches nothing",
    "Could not finish the message": "only an audio model fails at its limit",
    "too complex for compilation": "no rule is published",
    "invalid model ID": "the mock calls a name with a space unknown, like any other",
    "less than the minimum of 1 - 'dimensions'": "the request has two mistakes, and the mock names the other",
}


@pytest.mark.slow
def test_refuses_as_the_vendors_did_where_the_model_makes_no_difference():
    peer, compared, set_aside = Peer(), 0, set()
    for path, record in vendors_records():
        if (status := record["response"]["status"]) not in (400, 404):
            continue
        error = json.loads(record["response"]["body"])["error"]
        set_aside |= (known := {words for words in NOT_IMITATED if words in error["message"]})
        if known or OF_ONE_MODEL.search(error["message"]):
            continue
        body = json.loads(record["request"]["body"].replace("<MASSIVE_TEXT>", "a" * 400_000))
        if status != 404 and error.get("code") != "model_not_found":
            body = for_this_model(body)
        answer, compared = peer.post(path, **body), compared + 1
        assert answer.status == status, record["source"]
        assert answer.json["error"] | {"message": ""} == error | {"message": ""}, record["source"]
    assert compared > 50
    assert set_aside == set(NOT_IMITATED)
