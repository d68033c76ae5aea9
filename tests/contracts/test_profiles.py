"""A client's contract sends what the client sends, whether it is built in or derived."""

import json
from random import Random

import pytest

from benchmarks.clients.sweep import roomy_mock
from benchmarks.clients.trials import run_on
from tests.support.contracts import WEATHER, check, contract_of, failed, judged, user, whole_run, wirecheck
from tests.support.endpoints import endpoint, error
from tests.support.recorded import CASES, SHARED, needs_recordings
from wirecheck.contracts.deriving import derive
from wirecheck.contracts.format import ProfileRow
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import BUILT_IN, ContractError, load_contract
from wirecheck.contracts.names import FAILURE_RATE
from wirecheck.contracts.not_tested import FOR_OTHER_MODELS
from wirecheck.contracts.sketching import sketch_of
from wirecheck.probes.workload.sketch import filled, traits
from wirecheck.traffic import read_traffic
from wirecheck.wire.exchange import Exchange, Request, Response

CLIENTS = [name for name, path in BUILT_IN.items() if "- profile:" in path.read_text("utf-8")]
ROOMY = {"window": 200_000, "output_limit": 64_000, "token_delay": 0.0}


def outcome(contract, *faults, front=lambda seen: None, only=(), **limits):
    contract = load_contract(contract) if isinstance(contract, str) else contract
    with endpoint(*faults, front=front, **ROOMY | limits) as served:
        run = check(served.url, contract, only=only, skip=(FAILURE_RATE,))
    return run, judge(run, contract)


def refusing(text):
    return lambda seen: error(400, "Not supported.") if text.encode() in seen.body.replace(b" ", b"") else None


def summaries(judgement):
    return " ".join(row.summary for row in judgement.rows if row.state in ("failed", "warned"))


def recorded(body, agent="", path="chat/completions"):
    request = Request("POST", f"http://x/v1/{path}", {"user-agent": agent}, json.dumps({"model": "m"} | body).encode())
    return Exchange(request, Response(200, {}, b"{}"))


@pytest.mark.slow
@pytest.mark.parametrize("client", CLIENTS)
def test_it_holds_on_the_clean_mock_within_its_cost(client):
    run, judgement = outcome(client)
    # A window that is larger than the contract asks for leaves open what a longer prompt would get.
    rows = [row for row in judgement.rows if row.id != "params.context_overflow" and row.summary != FOR_OTHER_MODELS]
    assert {row.state for row in rows} == {"passed"}
    assert judgement.exit_status == 0 and len(judgement.rows) >= 7
    # An agent's contract holds twenty rounds in each mode, and what Responses stores for them is deleted again.
    is_agent = any(row.id == "tools.long_conversation" for row in judgement.rows)
    requests, tokens = (280, 130_000) if is_agent else (180, 100_000)
    tokens = 240_000 if client == "claude-code" else tokens
    assert run.cost.requests <= requests and run.cost.input_tokens <= tokens


@pytest.mark.slow
@pytest.mark.parametrize(
    ("client", "refused", "named"),
    [
        ("codex", '"client_metadata"', "refused because of client_metadata"),
        ("codex", '"type":"namespace"', "refused because of the namespace tool"),
        ("codex", '"type":"function_call_output"', "the function_call_output item"),
        ("opencode", '"exclusiveMinimum"', "exclusiveMinimum"),
        ("opencode", '"max_tokens":32000', "refused because of max_tokens:"),
        ("vercel-ai-responses", '"item_reference"', "refused because of the item_reference item"),
    ],
)
def test_a_refusal_is_shrunk_to_its_cause(client, refused, named):
    run, judgement = outcome(client, front=refusing(refused))
    assert judgement.exit_status == 1 and named in summaries(judgement)
    assert run.cost.input_tokens <= 130_000


@pytest.mark.slow
def test_the_window_must_hold_the_real_size(tmp_path):
    assert failed(outcome("codex", window=6_000, output_limit=1_000)[1]) == {"profile.codex-window"}
    messages = "[{role: system, content: <text 40000>}, {role: user, content: <text 40>}]"
    contract = contract_of(tmp_path, f"rows: [{{profile: app, request: {{messages: {messages}}}}}]")
    run, _ = outcome(contract, "context-overflow-silently-cut", window=6_000, output_limit=1_000)
    assert run.result("profile.app-window").reason == "text_cut"


@pytest.mark.slow
def test_a_tool_that_is_skipped_in_silence_fails():
    def skips_namespaces(seen):
        if tools := seen.fields.get("tools"):
            kept = [tool for tool in tools if tool["type"] != "namespace"]
            seen.body = json.dumps(seen.fields | {"tools": kept}).encode()

    assert failed(outcome("codex", front=skips_namespaces)[1]) == {"profile.codex-tools", "profile.codex-kinds"}


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["stream-loses-last-token", "stream-loses-spaces"])
def test_streams_that_lose_text_fail(fault):
    assert "profile.opencode-text" in failed(outcome("opencode", fault)[1])


@pytest.mark.slow
@pytest.mark.parametrize(("sent", "instead"), [(b'"Zo', b'"'), (b' a"', b'"'), (b' a"', b' a a"')])
def test_a_stream_that_loses_or_doubles_any_word_fails(sent, instead):
    mock = roomy_mock()

    async def app(scope, receive, send):
        async def damaged(message):
            body = message.get("body", b"")
            await send(message | {"body": body.replace(sent, instead)} if body.startswith(b"data:") else message)

        await mock(scope, receive, damaged)

    contract = load_contract("openai-node")
    assert failed(judge(run_on(app, contract), contract)) == {"profile.openai-node-text"}


def test_hurts_keeps_what_was_reported_unless_the_client_survived_it(tmp_path):
    row = "rows: [{rule: %s, hurts: %s}]"
    assert judged(contract_of(tmp_path, row % ("errors.envelope", "vercel-ai")), "error-is-string").exit_status == 1
    survived = contract_of(tmp_path, "extends: batch\n" + row % ("stream.id_changes", "openai-node"))
    assert "stream.id_changes" not in {each.id for each in survived.rows}


@pytest.mark.slow
def test_a_field_that_the_client_survives_does_not_hide_one_that_breaks_it():
    assert outcome("codex", "resp-created-without-output")[1].exit_status == 0
    assert "responses.field_needed" in failed(
        outcome("codex", "resp-created-without-output", "resp-call-id-missing")[1]
    )


def test_a_weak_model_is_not_the_servers_fault():
    assert outcome("vercel-ai", "weak-model")[1].exit_status == 3


def test_a_run_without_the_clients_requests_is_judged_by_general_probes_and_says_so():
    judgement = judge(whole_run(), load_contract("codex"))
    assert judgement.exit_status == 3 and "did not send the client's own requests" in judgement.caveat
    assert judge(whole_run(), load_contract("opencode")).exit_status == 3


def test_show_prints_modes():
    assert "in responses-stream" in wirecheck("contract", "show", "codex").stdout


@pytest.mark.parametrize("request_", ["{}", "{messages: 3}", "{input: hi}"])
def test_a_profile_needs_a_conversation(tmp_path, request_):
    with pytest.raises(ContractError, match="needs `messages`"):
        contract_of(tmp_path, f"rows: [{{profile: a, request: {request_}}}]")


def test_a_finding_fails_a_derived_contract_only_if_it_breaks_the_client(tmp_path):
    traffic = [recorded({"messages": [user("hi")], "stream": True}, "Agents/Python 0.30.0")]
    contract = contract_of(tmp_path, derive(traffic))
    assert outcome(contract, "comment-sent-as-data")[1].exit_status == 1
    assert outcome(contract, "chunk-id-changes")[1].exit_status == 0


def test_a_derived_contract_sends_back_what_the_client_does(tmp_path):
    call = {"id": "c", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "c", "content": "x"}
    body = {"messages": [user("hi"), {"role": "assistant", "tool_calls": [call]}, result], "tools": [WEATHER]}
    for agent, status in (("pydantic-ai/2", 0), ("Agents/Python 0.30", 1)):
        contract = contract_of(tmp_path, derive([recorded(body, agent)]))
        assert outcome(contract, "needs-thought-signature-back", only=("profile",))[1].exit_status == status


def _anything(random, depth=0):
    keys = "name content text id user metadata tools parameters properties enum const default description pattern url"
    keys += " $ref $defs required function arguments schema stop title input output examples call_id vendor"
    if depth > 4 or random.random() < 0.25:
        return random.choice(["secret", "a secret text", "https://secret.example/", 7, None, True, ""])
    if random.random() < 0.3:
        return [_anything(random, depth + 1) for _ in range(random.randrange(3))]
    return {key: _anything(random, depth + 1) for key in random.sample(keys.split(), 3)}


@pytest.mark.parametrize("seed", range(4))
def test_no_text_of_the_users_reaches_a_sketch(seed):
    random = Random(seed)
    for _ in range(150):
        body = {key: _anything(random) for key in ("user", "metadata", "response_format", "vendor")}
        body |= {key: [_anything(random), _anything(random)] for key in ("messages", "tools")}
        assert "secret" not in repr(sketch_of(body))


@needs_recordings
def test_the_shared_cases(tmp_path):
    text = derive(read_traffic([CASES / "contract-responses-fields.jsonl"]))
    wanted = "params.store params.forms.encrypted_reasoning params.reasoning_effort params.temperature"
    wanted += " tools.choice_required tools.forms.web_search messages.image"
    assert set(wanted.split()) <= {row.id for row in contract_of(tmp_path, text).rows}
    text = derive(read_traffic([CASES / "contract-window-from-search.jsonl"]))
    assert "context_window" not in text and "the field plugins" in text


@pytest.mark.slow
@needs_recordings
@pytest.mark.parametrize("name", ["codex", "opencode", "openai-agents", "openai-node", "vercel-openai"])
def test_a_derived_profile_sends_everything_that_the_client_did(tmp_path, name):
    sent = json.loads((SHARED / "clients" / f"{name}.json").read_text())["after_tool_round"]
    body, path = sent["body"], sent["line"].split()[1].removeprefix("/v1/")
    contract = contract_of(tmp_path, derive([recorded(body, sent["headers"]["user-agent"], path)]))
    assert any(isinstance(row.terms, ProfileRow) for row in contract.rows)
    with endpoint(**ROOMY) as served:
        assert judge(check(served.url, contract, only=("profile",)), contract).exit_status == 0
    ours = set().union(*(traits(seen.fields) for seen in served.seen))
    assert traits(filled(sketch_of(body).request)) <= ours
    assert traits(body) - ours == set()
