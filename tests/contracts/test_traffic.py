"""Contracts derived from recorded traffic, and recorded traffic replayed."""

import json
from dataclasses import replace

import pytest

from tests.support.agent import recorded, small_agent
from tests.support.contracts import KEY, MODEL, WEATHER, check, contract_of, failed, judged, mock, user, wirecheck
from tests.support.recorded import EXCHANGES, needs_recordings
from wirecheck.cli.contract import read_exchanges
from wirecheck.contracts.deriving import derive
from wirecheck.contracts.features_used import features_used
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.names import PROBE_OF
from wirecheck.contracts.replay import MOST_REPLAYED, replay_of
from wirecheck.experiment.calls import Reply
from wirecheck.pair.recorded import chosen_exchange
from wirecheck.proxy.masking import without_content
from wirecheck.soak.samples import sample_of
from wirecheck.traffic import Damage, read_traffic
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.reading import Reading
from wirecheck.wire.runfile import exchange_to_json

SCHEMA = {"type": "object", "properties": {"pattern": {"enum": ["a"]}, "b": {"$ref": "#/$defs/b"}}, "$defs": {"b": {}}}


def sent(body, path="chat/completions", status=200, reply=None):
    request = Request("POST", f"http://x/v1/{path}", {}, json.dumps({"model": "m"} | body).encode())
    return Exchange(request, Response(status, {}, json.dumps(reply or {}).encode()))


def chat(*messages, **fields):
    return sent({"messages": list(messages) or [user("hi")]} | fields)


def said(role, content="hi"):
    return {"role": role, "content": content}


@pytest.mark.parametrize("slash", ["/", "\\/"])
def test_the_base64_of_a_picture_is_not_counted_as_text(slash):
    exchange = chat(user([{"type": "image_url", "image_url": {"url": "data:image/png;base64," + "Ab+/" * 100_000}}]))
    request = replace(exchange.request, body=exchange.request.body.replace(b"/", slash.encode()))
    replay = replay_of([replace(exchange, request=request)])
    assert 1_000 < replay.longest < 2_000
    assert sample_of(Reply(0, Reading(replace(exchange, request=request)))).input_tokens == replay.longest


def test_a_damaged_line_keeps_its_place_as_pair_counts(tmp_path):
    (path := tmp_path / "t.jsonl").write_text(
        "\n".join(['{"request": ', json.dumps(exchange_to_json(chat(seed=7))), ""])
    )
    exchanges = list(read_exchanges([path], keep_places=True))
    assert exchanges[1] == chosen_exchange(read_traffic([path]), "2").exchange
    assert "Made from 1 recorded request.\n" in derive(exchanges)


@pytest.fixture(scope="module")
def traffic(tmp_path_factory):
    path = tmp_path_factory.mktemp("traffic") / "agent.jsonl"
    with mock() as url, recorded(url, path) as proxy:
        small_agent(proxy, KEY, MODEL)
    return path


@pytest.mark.parametrize(
    ("exchange", "rows"),
    [
        (
            chat(temperature=1, presence_penalty=0, stop=[]),
            "params.schema_only.chat_stop_empty_list params.schema_only.chat_presence_penalty_0",
        ),
        (chat(seed=0, temperature=0, n=1), "params.seed params.temperature params.defaults.n_one"),
        (chat(stop="x"), "params.stop.string"),
        (chat(n=2, stream=True), "params.n params.choice_count stream.basic stream.finish_reason"),
        (chat(said("developer"), user("a"), said("system"), user("b")), "messages.developer messages.late_system"),
        (chat(user([{"type": "image_url"}, {"type": "text", "text": "a"}])), "messages.image"),
        (chat(user([{"type": "text", "text": "a"}])), "messages.text_parts.user messages.forms.one_part"),
        (
            chat(response_format={"type": "json_schema", "json_schema": {"schema": SCHEMA, "strict": True}}),
            "structured.json_schema structured.keywords.enum structured.keywords.ref",
        ),
        (chat(response_format={"type": "json_schema", "json_schema": {"schema": {}}}), "structured.non_strict"),
        (chat(tools=[WEATHER], tool_choice="required"), "tools.call tools.choice_required tools.descriptions.tool"),
        (chat(top_k=5), ""),
    ],
)
def test_only_what_is_used_gets_a_row(tmp_path, exchange, rows):
    contract = contract_of(tmp_path, derive([exchange]))
    steps = [row for row in contract.rows if row.id.startswith("profile.")]
    others = {row.id for row in contract.rows if row not in steps}
    assert others == {"endpoint.chat", "params.defaults.no_limit", *rows.split()}
    assert json.loads(exchange.request.body).keys() - {"model", "stream"} <= steps[0].terms.request.keys()
    assert all(row.why for row in contract.rows)


def test_other_apis_long_prompts_and_refused_requests(tmp_path):
    long = sent({"messages": [user("hi " * 9000)]}, reply={"choices": [], "usage": {"prompt_tokens": 9000}})
    others = [sent({"input": "a", "previous_response_id": "r"}, "responses"), sent({"input": [[1], [2]]}, "embeddings")]
    contract = contract_of(tmp_path, derive([long, *others, sent({"messages": [], "seed": 1}, status=400)]))
    rows = {row.id: row.accepts for row in contract.rows}
    assert {"responses.previous_response_id", "embeddings.token_input", "embeddings.batch"} <= rows.keys()
    assert rows["context_window"] == ("9,000 tokens",) and "params.seed" not in rows


def test_each_row_gets_the_modes_that_the_traffic_shows(tmp_path):
    responses = sent({"input": "a", "top_p": 0.5, "temperature": 5}, "responses")
    contract = contract_of(tmp_path, derive([chat(seed=1, top_p=0.5, stream=True), chat(user="u"), responses]))
    modes = {row.id: " ".join(row.about) for row in contract.rows}
    wanted = {"params.seed": "chat-stream", "params.user": "chat", "params.top_p": "chat-stream responses"}
    assert wanted.items() <= modes.items() and not any("temperature_range" in name for name in modes)


def test_an_application_that_asks_for_usage_needs_true_counts(tmp_path):
    asking = chat(stream=True, stream_options={"include_usage": True})
    rows = contract_of(tmp_path, derive([asking, chat()])).rows
    modes = {row.id: " ".join(row.about) for row in rows if row.id.startswith("usage.")}
    assert modes == {"usage.input_count": "chat-stream", "usage.output_count": "chat-stream"}


def test_nothing_private_reaches_the_contract():
    text = derive([chat(user("secret"), user="secret", metadata={"a": "secret"}, api_key="secret", **{"x\nsecret": 1})])
    assert "secret" not in text and "metadata" in text


@pytest.mark.slow
def test_the_derived_contract_holds_where_it_was_recorded_and_fails_on_what_the_agent_uses(tmp_path, traffic):
    result = wirecheck("contract", "init", "--from", traffic, traffic)
    contract = contract_of(tmp_path, result.stdout)
    assert "stream.role_repeated" in {row.id for row in contract.rows}
    asked = {check for row in contract.rows if row.id in PROBE_OF for check in row.checks}
    assert {check for row in contract.rows for check in row.checks} == asked
    assert judged(contract, "seed-ignored", "tool-choice-required-ignored").exit_status == 0
    assert failed(judged(contract, "developer-dropped", "tool-results-dropped")) == {
        "messages.developer",
        "tools.round_trip",
        "profile.app-messages",
        "profile.app-results",
        "profile.app2-messages",
    }


@pytest.mark.parametrize("text", ["", "not traffic\n", '{"a": 1}\n'])
def test_traffic_with_no_request_is_refused(tmp_path, text):
    (tmp_path / "traffic.jsonl").write_text(text)
    seen = []
    with mock(seen=seen) as url:
        for command in (("contract", "init", "--from"), ("check", url, "--replay")):
            result = wirecheck(*command, tmp_path / "traffic.jsonl")
            assert (result.exit_code, result.stdout, seen) == (2, "", []) and "traffic.jsonl" in result.stderr


@pytest.mark.slow
@needs_recordings
def test_real_traffic_gives_a_valid_contract(tmp_path):
    exchanges = [item for item in read_traffic([EXCHANGES]) if not isinstance(item, Damage)]
    named = {str(used) for exchange in exchanges for used in features_used(Reply(0, Reading(exchange)))}
    assert len(named) > 50 and named <= PROBE_OF.keys()
    assert len(contract_of(tmp_path, derive(exchanges)).rows) > 50


def replayed(traffic, *faults, **options):
    basic = load_contract()
    with mock(*faults) as url:
        run = check(url, basic, replay_of(read_traffic([traffic])).probes, **options)
    return run, [row for row in judge(run, basic).rows if row.layer == "replay"]


def test_a_request_that_masking_has_spoiled_is_not_held_against_the_server():
    exchanges = [chat(user("Answer in JSON."), response_format={"type": "json_object"}), chat()]
    with mock() as url:
        run = check(url, load_contract(), replay_of(map(without_content, exchanges)).probes, only=("replay",))
    assert [run.result(name).verdict for name in ("replay.0", "replay.1")] == ["inconclusive", "honoured"]
    assert "--redact-content" in run.result("replay.0").summary
    assert run.result("replay.1").reason == "as_recorded_masked"


def test_replay_says_when_it_sends_a_masked_key():
    exchanges = [chat(user("my key is REDACTED")), chat(model="REDACTED/qwen")]
    assert [replay_of([exchange]).masked for exchange in exchanges] == [1, 0]


def test_replay_keeps_to_mode_and_needs_no_chat():
    exchanges, basic = [chat(), sent({"input": "Say hi."}, "responses")], load_contract()
    probes = replay_of(exchanges, ["responses-stream"]).probes
    assert [probe.ids for probe in probes] == [("replay.1", "replay.1.streamed")]
    with mock("responses-only") as url:
        run = check(url, basic, replay_of(exchanges).probes, only=("replay",))
    assert [row.outcome for row in judge(run, basic).rows] == ["missing", "honoured"]


@pytest.mark.slow
@pytest.mark.parametrize("faults", [(), ("weak-model",), ("legal-extra-fields", "legal-whole-calls"), ("flaky-503",)])
def test_replay_passes_in_both_modes(traffic, faults):
    run, rows = replayed(traffic, *faults)
    assert len(rows) == 3 and {row.state for row in rows} == {"passed"}, [row.summary for row in rows]
    assert all(run.result(f"{row.id}.{mode}") for row in rows for mode in ("streamed", "unstreamed"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "outcome", "words"),
    [
        ("developer-role-rejected", "rejected", "HTTP 400"),
        ("tool-index-missing", "broken", "tools.index_missing"),
        ("include-usage-ignored", "ignored", "stream_options was ignored"),
        ("completion-id-missing", "altered", "$.id is absent"),
        ("tools-ignored-in-stream", "altered", "tool calls at temperature 0"),
    ],
)
def test_replay_names_the_difference(traffic, fault, outcome, words):
    _, rows = replayed(traffic, fault)
    assert any(row.state == "failed" and row.outcome == outcome and words in row.summary for row in rows), rows


def test_replay_keeps_to_the_budget(traffic):
    run, rows = replayed(traffic, budget=1, concurrency=1)
    assert run.cost.requests == 0 and {row.state for row in rows} == {"undecided"}


def test_replay_takes_each_request_once_and_the_unusual_first():
    alike = [chat(user(f"number {n}")) for n in range(150)]
    replay = replay_of([*alike, *alike, chat(seed=1), sent({"input": "a", "previous_response_id": "r"}, "responses")])
    assert [probe.id for probe in replay.probes[:3]] == ["replay.0", "replay.300", "replay.1"]
    assert (len(replay.probes), replay.left_out) == (MOST_REPLAYED, 51)


def test_replay_sets_the_exit_status(traffic):
    for faults, status in (((), 0), (("tool-args-object",), 1)):
        with mock(*faults) as url:
            assert wirecheck("check", url, "--contract", "basic", "--replay", traffic).exit_code == status
