import json
import sys

import pytest

from tests.proxy.rig import CHAT, JSON, Scripted, ask, http, mock, policy, proxied
from tests.support.commands import wirecheck
from wirecheck.hosting.server import running
from wirecheck.proxy.model_names import ModelNames
from wirecheck.rules.catalogue import check
from wirecheck.wire.reading import Reading

NAMES = {"gpt-4o": "mock-1", "mock-1": "never-twice"}
REQUESTS = {
    CHAT: ask(max_tokens=4, stream=True),
    "/responses": {"input": "Hi", "max_output_tokens": 16},
    "/messages": ask(max_tokens=4),
    "/messages/count_tokens": ask(),
    "/embeddings": {"input": "Hi"},
}


@pytest.mark.parametrize("repairs", [None, policy()])
def test_each_api_gets_the_servers_name_and_the_recording_agrees_with_the_reply(repairs):
    with proxied(mock(), repairs, models=NAMES) as rig:
        for path, body in REQUESTS.items():
            reply = rig.post(body | {"model": "gpt-4o"}, path, headers={"anthropic-version": "2023-06-01"})
            assert reply.status_code == 200, reply.text
        assert http.get(f"{rig.url}/models/gpt-4o").json()["id"] == "mock-1"
    for entry, body in zip(rig.entries[:-1], REQUESTS.values(), strict=True):
        request = entry.exchange.request
        assert json.loads(request.body) == body | {"model": "mock-1"}
        assert request.headers["content-length"] == str(len(request.body))
        assert not check(Reading(entry.exchange))


def test_other_requests_keep_their_bytes_and_an_unread_one_is_named():
    upstream, warnings = Scripted(headers=JSON), []
    bodies = [b'{"model" : "other", "metadata": {"model": "gpt-4o"}}', b'{"model": ["gpt-4o"]}', b"[]", b"\x1f", b"{"]
    with proxied(upstream, models=NAMES, warn=warnings.append) as rig:
        for body in bodies:
            http.post(rig.url + CHAT, content=body)
    assert [body for _, _, body in upstream.seen] == bodies
    assert len(warnings) == 1 and "--model was not applied" in warnings[0]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/openai/deployments/a/embeddings", "/openai/deployments/org%2Fb:8b/embeddings"),
        ("/openai/deployments/ab/embeddings", "/openai/deployments/ab/embeddings"),
        ("/model/anthropic.c-v1%3A0/invoke", "/model/d/invoke"),
        ("/publishers/anthropic/models/a:streamRawPredict", "/publishers/anthropic/models/org%2Fb:8b:streamRawPredict"),
        ("/v1/models/a:latest", "/v1/models/a:latest"),
        ("/v1/responses/a", "/v1/responses/a"),
    ],
)
def test_a_model_in_the_path(path, expected):
    assert ModelNames({"a": "org/b:8b", "anthropic.c-v1:0": "d"}, print).in_path(path.encode()).decode() == expected


@pytest.mark.parametrize("values", [["a"], ["=b"], ["a= "], ["a=b,c=d"], ["a=b\n"], ["a=b", "a=c"]])
def test_bad_values_are_refused(values):
    result = wirecheck("proxy", "http://127.0.0.1:1/v1", *(f"--model={value}" for value in values))
    assert result.exit_code == 2 and "--model " in result.stderr


@pytest.mark.slow
def test_the_command_names_a_mapping_that_no_request_used():
    program = (
        "import sys, urllib.request as u; u.urlopen(u.Request(sys.argv[1] + '/embeddings', "
        """b'{"model": "small", "input": "Hi"}', {'content-type': 'application/json'}))"""
    )
    with running(mock()) as url:
        names = ("--model", "small=mock-1", "--model", "gpt4o=mock-1")
        result = wirecheck("proxy", url, *names, "--", sys.executable, "-c", program, "{base_url}")
    assert result.exit_code == 0 and result.stderr.count("has no effect") == 1
    assert "no request asked for the model gpt4o" in result.stderr
