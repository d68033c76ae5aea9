"""Which contracts judge Anthropic's API, and the SDK's contract beside the SDK itself."""

import json
import re

import anthropic
import httpx2
import pytest

from tests.contracts.plants import mock_app
from tests.faults.anthropic import OF_ANTHROPIC
from tests.faults.truth import KEY, check
from tests.mock.test_anthropic import THINKING, WEATHER, asked
from tests.support import contracts
from tests.support.anthropic_replies import MESSAGES
from tests.support.contracts import contract_of, failed, judged, states
from tests.support.recorded import needs_recordings
from wirecheck.contracts.deriving import derive
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import load_contract
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.traffic import read_traffic

NO_RATE = {"skip": ("endpoint.failure_rate",)}
# The others show only on a prompt beyond the window.
FAULTS = [name for name, effect in OF_ANTHROPIC.items() if not effect.deep]


def application(client):
    """What a user of the SDK writes. It raises unless everything arrives."""
    copy = asked("Repeat exactly: good morning", system="Be brief.")
    with client.messages.stream(**copy) as stream:
        for reply in (client.messages.create(**copy), stream.get_final_message()):
            assert "".join(block.text for block in reply.content if block.type == "text") == "good morning"
            assert reply.stop_reason and reply.usage.input_tokens + reply.usage.output_tokens
    request = asked("Get the weather in Paris and in Rome.", tools=[WEATHER], **THINKING)
    tool_round(client, request)
    request["messages"].append(request["messages"][0])
    tool_round(client, request)


def tool_round(client, request):
    with client.messages.stream(**request) as stream:
        reply = stream.get_final_message()
    assert reply.stop_reason == "tool_use"
    blocks = reply.content
    calls = [block for block in blocks if block.type == "tool_use"]
    assert [call.input["city"] for call in calls] == ["Paris", "Rome"]
    results = [{"type": "tool_result", "tool_use_id": call.id, "content": "sleet " * 9} for call in calls]
    request["messages"] += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
    answer = client.messages.create(**request).content
    assert "sleet" in answer[-1].text
    request["messages"].append({"role": "assistant", "content": answer})


def sdk_breaks(fault):
    with (
        running(create_app([fault], api_key=KEY, seed=1, token_delay=0)) as url,
        httpx2.Client(trust_env=False) as http,
    ):
        try:
            application(anthropic.Anthropic(api_key=KEY, base_url=url[:-3], max_retries=0, http_client=http))
        except Exception:
            return True
    return False


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("fault", FAULTS)
def test_the_sdks_contract_fails_just_where_the_sdk_does(fault):
    assert judged("anthropic-python", fault, **NO_RATE).exit_status == sdk_breaks(fault)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "row"),
    [
        ("context-management-rejected", "profile.claude-code-request"),
        ("metadata-user-id-rejected", "params.forms.json_user_id"),
        ("adaptive-thinking-rejected", "profile.claude-code-request"),
        ("anthropic-late-system-rejected", "profile.claude-code-request"),
        ("tool-ids-repeat", "tools.conversation"),
        ("signature-lost", "profile.claude-code-results"),
    ],
)
def test_claude_codes_contract_fails_on_what_was_reported_to_break_it(fault, row):
    assert row in failed(claude_code_on(fault, only=(row,))[0])


def claude_code_on(*faults, **options):
    contract = load_contract("claude-code")
    with running(mock_app(*faults, window=200_000)) as url:
        run = contracts.check(url, contract, **options)
    return judge(run, contract), run


@pytest.mark.slow
def test_claude_codes_system_turns_stand_where_anthropic_allows_them():
    """After a user's turn, and last or before the assistant's."""
    judgement, run = claude_code_on(only=("profile", "messages"))
    bodies = [json.loads(each.request.body) for each in run.exchanges if each.request.body]
    orders = {"".join(turn["role"][0] for turn in body["messages"]) for body in bodies}
    assert judgement.exit_status == 0 and {"us", "usau"} <= orders
    assert [order for order in orders if re.search("(?<!u)s|s[^a]", order)] == []


@pytest.mark.slow
def test_a_refused_header_is_named_and_the_other_steps_go_on_without_it():
    request, messages = "profile.claude-code-request", "profile.claude-code-messages"
    judgement, run = claude_code_on("beta-header-rejected", only=(request, messages))
    assert (states(judgement)[request], states(judgement)[messages]) == ("failed", "passed")
    assert "refused because of the header anthropic-beta" in run.result(request).summary


@pytest.mark.slow
def test_a_contract_that_does_not_name_this_api_is_not_about_it(tmp_path):
    faults = ["stop-sequences-ignored", "event-line-missing", "anthropic-tool-choice-ignored", "count-tokens-missing"]
    run = check(faults, only=("params.stop", "tools.choice_none", "anthropic.stream", "anthropic.count_tokens"))
    rules = "[{rule: '*', undecided: pass}]"
    for rows in ("[{probe: '*'}]", "[{probe: 'params.stop@*'}]", "[{probe: 'params.stop@*-stream'}]"):
        assert judge(run, contract_of(tmp_path, f"rows: {rows}")).exit_status == 0
    assert judge(run, load_contract("openai-parity")).exit_status == 0
    everything = check(faults, only=("params", "anthropic.stream"), skip=("*.forms", "*.pairs"))
    assert {"params.stop_in_text", "anthropic.event_name"} <= {finding.id for finding in everything.findings}
    assert not failed(judge(everything, contract_of(tmp_path, f"rows: {rules}")))
    for text in (
        "rows: [{probe: 'anthropic.*'}]",
        "modes: anthropic\nrows: [{probe: '*'}]",
        "rows: [{probe: 'params.stop@a*'}]",
    ):
        assert judge(run, contract_of(tmp_path, text)).exit_status == 1


def test_basic_judges_it_only_on_a_server_without_chat():
    assert judged("basic", "event-line-missing").exit_status == 0
    assert judged("basic", "anthropic-only").modes == ("anthropic", "anthropic-stream")
    assert failed(judged("basic", "anthropic-only", "event-line-missing")) == {"anthropic.stream"}


def test_a_custom_row_reads_a_stream_as_its_message(tmp_path):
    request = json.dumps(asked("Repeat exactly: hello"))
    row = "{custom: hi, api: anthropic, streamed: both, request: %s, expect: {values: {'$.content[0].text': %s}}}"
    statuses = [
        judged(contract_of(tmp_path, f"rows: [{row % (request, text)}]")).exit_status for text in ("hello", "bye")
    ]
    assert statuses == [0, 1]


@pytest.mark.slow
@needs_recordings
def test_a_derived_contract_has_what_the_traffic_uses_and_names_the_rest(tmp_path):
    text = derive(read_traffic([MESSAGES]))
    contract = contract_of(tmp_path, text.replace("context_window:", "# context_window:"))
    used = {"anthropic.stream", "anthropic.thinking.adaptive", "messages.forms.cached_system", "tools.choice_named"}
    assert used <= {row.id for row in contract.rows}
    assert "the field mcp_servers" in {each.what for each in contract.not_tested}
    with running(mock_app("thinks-on-request", window=200_000)) as url:
        assert judge(contracts.check(url, contract), contract).exit_status == 0
    assert failed(judged(contract, "anthropic-tool-choice-ignored", only=("tools.choice_named",)))
