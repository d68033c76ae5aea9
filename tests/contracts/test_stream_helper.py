"""A user agent does not prove that an application uses its SDK's stream helper."""

import json

import openai
import pytest

from tests.support.contracts import KEY, MODEL, WEATHER, contract_of, failed, judged, mock, states, user
from wirecheck.contracts.deriving import derive
from wirecheck.contracts.stream_helper import breaking_only_helper
from wirecheck.wire.exchange import Exchange, Request, Response

FAULTS = {
    "stream.after_finish": "content-after-finish",
    "stream.role_missing": "role-never-sent",
    "stream.role_repeated": "role-repeated",
    "tools.index_gap": "tool-index-starts-at-one",
    "tools.interleaved": "legal-interleaved-calls",
}


def derived(folder, *headers):
    body = json.dumps({"model": "m", "messages": [user("hi")], "stream": True}).encode()
    requests = (Request("POST", "http://x/v1/chat/completions", each, body) for each in headers)
    return contract_of(folder, derive([Exchange(request, Response(200, {}, b"{}")) for request in requests]))


def test_these_rules_break_only_a_helper():
    assert breaking_only_helper("openai-python") == FAULTS.keys()
    assert breaking_only_helper("openai-node") == {"stream.role_missing", "tools.index_gap"}
    assert not breaking_only_helper("langchain")


def joined(url, prompt):
    """As the SDK's own guide joins a plain stream."""
    text, calls = "", {}
    with openai.OpenAI(base_url=url, api_key=KEY) as client:
        for chunk in client.chat.completions.create(model=MODEL, messages=[user(prompt)], tools=[WEATHER], stream=True):
            text += chunk.choices[0].delta.content or ""
            for call in chunk.choices[0].delta.tool_calls or ():
                calls[call.index] = calls.get(call.index, "") + (call.function.arguments or "")
    return text, [json.loads(arguments)["city"] for arguments in calls.values()]


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS.values())
def test_the_plain_stream_of_the_real_sdk_loses_nothing_by_them(fault):
    with mock(fault) as url:
        assert joined(url, 'Repeat exactly: "one two three".') == ("one two three", [])
        assert joined(url, "What is the weather in Paris and in Rome?") == ("", ["Paris", "Rome"])


PYTHON = {"user-agent": "OpenAI/Python 3.0"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("headers", "fault", "rule", "state"),
    [
        ([PYTHON], "role-repeated", "stream.role_repeated", "warned"),
        ([PYTHON], "comment-sent-as-data", "stream.data_not_json", "failed"),
        ([PYTHON], "text-mojibake", "stream.text_garbled", "failed"),
        ([PYTHON | {"x-stainless-helper-method": "stream"}], "role-repeated", "stream.role_repeated", "failed"),
        (
            [PYTHON, {"user-agent": "OpenAI/JS 6.0", "x-stainless-helper-method": "runTools"}],
            "role-never-sent",
            "stream.role_missing",
            "failed",
        ),
    ],
)
def test_a_derived_contract_warns_of_them_unless_the_recording_shows_the_helper(tmp_path, headers, fault, rule, state):
    judgement = judged(derived(tmp_path, *headers), fault)
    assert (states(judgement)[rule], judgement.exit_status) == (state, 1 if state == "failed" else 0)


@pytest.mark.slow
def test_the_built_in_contract_fails_on_them():
    assert "stream.role_repeated" in failed(judged("openai-python", "role-repeated", skip=("endpoint.failure_rate",)))
