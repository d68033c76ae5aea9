"""The forms that are derived from the schemas: that they are current and safe, are sent, and find what they should."""

import json
import re
import subprocess
import sys
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

import pytest

from benchmarks import coverage
from tests.support.endpoints import endpoint, error
from tests.support.recorded import needs_recordings
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.walking import objects_in

ROOT = Path(__file__).resolve().parents[2]
GENERATED = ("*.forms", "*.pairs", "params.schema_only")


@pytest.mark.slow
@needs_recordings
def test_the_table_is_current():
    made_from = (ROOT / "src/wirecheck/wire/apis/derived.tsv").read_text("utf-8").splitlines()[1]
    if any(f"{name} {version(name)}" not in made_from for name in ("openai", "anthropic")):
        pytest.skip(f"the table was made with other SDKs: {made_from}")
    done = subprocess.run([sys.executable, ROOT / "scripts/generate_forms.py", "--check"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.fixture(scope="module")
def clean_run():
    with endpoint(token_delay=0) as served:
        return served.check(only=GENERATED)


@pytest.mark.slow
def test_each_accepted_form_is_in_the_bytes_of_its_own_evidence(clean_run):
    due, unsent = coverage.derived_forms(clean_run)
    assert len(due) > 1_000
    assert unsent == []


@pytest.mark.slow
def test_no_form_stores_anything_or_is_billed_apart_from_tokens(clean_run):
    for body in (json.loads(each.request.body) for each in clean_run.exchanges if each.request.body):
        services = ("web_search_options", "background", "background_options", "audio", "prediction", "conversation")
        assert [name for name in (*services, "container", "speed") if body.get(name) not in (None, False)] == []
        assert body.get("service_tier") in (None, "auto", "default", "standard_only")
        assert body.get("prompt_cache_retention") is None
        # Only the test of previous_response_id stores, and it sends no form.
        assert body.get("store", False) is False or len(body.keys()) < 7
        if any(tool.get("type") == "web_search" for tool in body.get("tools") or ()):
            assert body["tool_choice"] == "none" or body["tool_choice"]["type"] == "function"


def in_json(pattern):
    return lambda body: re.search(pattern, json.dumps(body, separators=(",", ":")))


def in_a_row(*kinds):
    def test(body):
        items = body.get("messages") or body.get("input")
        found = ["call" if each.get("tool_calls") else each.get("role") or each["type"] for each in items]
        return isinstance(items, list) and kinds in pairwise(found)

    return lambda body: not isinstance(body.get("input"), str) and test(body)


def answering(status, is_it):
    return lambda seen: is_it(seen.fields) and error(status)


def editing(edit):
    def front(seen):
        body = seen.fields
        edit(body)
        seen.body = json.dumps(body).encode()

    return front


def drops_marked_results(body):
    for block in objects_in(body):
        if block.get("type") == "tool_result" and block.get("cache_control"):
            block["content"] = ""


def drops_marked_parts(body):
    for message in body["messages"]:
        if message["role"] == "user" and isinstance(message["content"], list):
            message["content"] = [part for part in message["content"] if "cache_control" not in part] or "."


def drops_text_before_a_call(body):
    turns = [*body["messages"], {}]
    body["messages"] = [
        one
        for one, following in pairwise(turns)
        if not (one["role"] == "assistant" and not one.get("tool_calls") and following.get("tool_calls"))
    ]


def drops_tools_with_property_names(body):
    if body.get("tools"):
        body["tools"] = [tool for tool in body["tools"] if "propertyNames" not in json.dumps(tool)]


def drops_items_inside_a_round(body):
    if isinstance(items := body["input"], list):
        body["input"] = [
            each
            for before, each in pairwise([{}, *items])
            if not (before.get("type") == "function_call" and each.get("role") == "assistant")
        ]


def compiles_a_grammar_only_for_a_free_choice(body):
    is_bound = body.get("tool_choice") == "none" or as_dict(body.get("tool_choice")).get("type") == "function"
    return not is_bound and in_json(r'"maxItems":\d{4}')(body.get("tools"))


def has_result_without_content(body):
    return any(each.get("type") == "tool_result" and "content" not in each for each in objects_in(body))


PLANTED = {
    "params.forms.max_tokens_null@chat=rejected": answering(422, in_json('"max_tokens":null')),
    "params.forms.temperature_null@responses=broken": answering(500, in_json('"temperature":null')),
    "params.schema_only.chat_tools_null@chat-stream=broken": answering(500, in_json('"tools":null')),
    "tools.forms.tool_max_items_large@chat=rejected": answering(400, compiles_a_grammar_only_for_a_free_choice),
    "tools.forms.tool_pattern_lookahead@anthropic=broken": answering(500, in_json(r"\(\?!")),
    "tools.forms.tool_property_names@chat=ignored": editing(drops_tools_with_property_names),
    "structured.forms.output_format_uuid@responses=rejected": answering(
        400, lambda body: in_json('"uuid"')(body.get("text"))
    ),
    "tools.forms.empty_arguments@chat=broken": answering(500, in_json('"arguments":""')),
    "tools.forms.system_after_result@chat=rejected": answering(400, in_a_row("tool", "system")),
    "messages.forms.developer_after_system@responses=rejected": answering(400, in_a_row("system", "developer")),
    "tools.forms.call_after_assistant@chat=ignored": editing(drops_text_before_a_call),
    "tools.forms.assistant_after_call@responses=ignored": editing(drops_items_inside_a_round),
    "tools.forms.result_cache_control_ephemeral@anthropic=ignored": editing(drops_marked_results),
    "tools.forms.result_content_absent@anthropic-stream=rejected": answering(422, has_result_without_content),
    "tools.forms.tool_cache_control_ephemeral_1h@anthropic=rejected": answering(400, in_json('"ttl":"1h"')),
    "params.schema_only.chat_user_text_cache_control_ephemeral@chat=ignored": editing(drops_marked_parts),
}


@pytest.mark.slow
@pytest.mark.parametrize("claim", PLANTED)
def test_a_planted_fault_is_shrunk_to_its_form(claim):
    identifier, verdict = claim.split("=")
    mode = identifier.partition("@")[2]

    def front(seen):
        return seen.fields.keys() & {"messages", "input"} and PLANTED[claim](seen)

    with endpoint(front=front, token_delay=0) as served:
        run = served.check(only=GENERATED, modes=(mode,))
    accused = {each.id: each.verdict for each in run.results if each.differs and each.part and each.mode}
    assert accused == {identifier: verdict}


@pytest.mark.slow
def test_a_refusal_of_what_only_the_schema_allows_is_no_fault():
    with endpoint(front=answering(400, in_json(r'"stop":\[\]')), token_delay=0) as served:
        run = served.check(only=GENERATED, modes=("chat",))
    assert run.result("params.schema_only.chat_stop_empty_list@chat").verdict == "rejected"
    assert [each.id for each in run.results if each.differs] == []


def test_a_form_that_has_no_place_in_this_servers_requests_is_no_pass():
    with endpoint(front=answering(400, lambda body: "max_tokens" in body), token_delay=0) as served:
        run = served.check(only=("params.forms.null_max_completion_tokens@chat",))
    assert run.result("params.forms.null_max_completion_tokens@chat").reason == "form_has_no_place"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"only": ("params.temperature_range",)}, "deep_only"),
        ({"only": ("params.temperature_range",), "deep": True}, "refused"),
        ({"only": ("params.temperature_range.below",)}, "refused"),
    ],
)
def test_a_rare_part_is_left_to_deep_unless_it_is_named(options, reason):
    with endpoint(token_delay=0) as served:
        run = served.check(modes=("chat",), **options)
    assert run.result("params.temperature_range.below@chat").reason == reason
