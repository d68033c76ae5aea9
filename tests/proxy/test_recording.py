"""What a recording keeps, and what --redact-content takes out of it."""

import json
from contextlib import closing

import pytest

from tests.proxy.rig import CHAT, TOOLS, ask, mock, policy, proxied
from tests.proxy.test_command import SAMPLE
from tests.proxy.test_recorded_streams import TRAFFIC
from wirecheck.proxy.masking import without_content
from wirecheck.proxy.recording import Recording
from wirecheck.proxy.watch import Watch
from wirecheck.rules.catalogue import RULES, check
from wirecheck.traffic import Damage, read_traffic
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.reading import Reading

PRIVATE = "Zanzibar"
WEATHER = ask(f"What is the weather in {PRIVATE}?", tools=TOOLS, user=PRIVATE, metadata={"type": PRIVATE, PRIVATE: "a"})
ECHO = ask(f"Repeat exactly: {PRIVATE}", logprobs=True, top_logprobs=1, stop=[f"{PRIVATE}!"], temperature=0)


def entry_of(body, path=CHAT, faults=(), repairs=None):
    with proxied(mock(*faults), repairs) as rig:
        rig.post(body, path)
        return rig.last


def record(path, entry, **options):
    with closing(Recording(path, **options)) as recording:
        recording.add(entry)


def test_a_line_has_the_fields_of_the_stored_sample(tmp_path):
    record(tmp_path / "a", entry_of(ask(n=2), repairs=policy({"params.n": "ignored"})))
    line, sample = (json.loads(path.read_text()) for path in (tmp_path / "a", SAMPLE))
    assert line.keys() >= sample.keys()
    assert (line["format"], line["repairs"], len(line["upstream"])) == (1, ["n"], 2)


def test_appending_after_a_torn_line_loses_only_that_line(tmp_path):
    file = tmp_path / "a.jsonl"
    file.write_bytes(SAMPLE.read_bytes() + SAMPLE.read_bytes()[:100])
    record(file, entry_of(ask()))
    assert [type(each) for each in read_traffic([file])] == [Exchange, Damage, Exchange]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("body", "path", "faults"),
    [
        (WEATHER, CHAT, ()),
        (WEATHER, CHAT, ["tool-args-object"]),
        (ECHO, CHAT, ["content-is-array"]),
        (ECHO | {"response_format": {"type": "json_object"}}, CHAT, ["response-format-ignored"]),
        (ask(temperature=PRIVATE), CHAT, ["error-is-string"]),
        ({"model": "mock-1", "input": f"Repeat exactly: {PRIVATE}", "instructions": PRIVATE}, "/responses", ()),
    ],
)
def test_redaction_leaves_no_text(tmp_path, body, path, faults, stream):
    entry, shown = entry_of(body | {"stream": stream}, path, faults, policy()), []
    record(tmp_path / "a", entry, redact_content=True)
    Watch(shown.append, redact_content=True)(entry)
    kept = (tmp_path / "a").read_text() + shown[0]
    assert PRIVATE in repr(entry)
    assert not any(piece in kept for piece in ("Zan", "ibar", "90,97,110"))
    (read,) = read_traffic([tmp_path / "a"])
    assert read.content_redacted
    assert Reading(read).request.keys() == {*body, "stream"}


def test_redaction_blanks_vectors_and_token_ids():
    masked = Reading(without_content(entry_of({"model": "mock-1", "input": [11, 12]}, "/embeddings").exchange))
    assert (masked.request["input"], set(masked.json["data"][0]["embedding"])) == ([0, 0], {0})
    assert masked.usage.input_tokens == 2


@pytest.mark.skipif(not TRAFFIC.exists(), reason="the recorded traffic is not beside the checkout")
def test_redaction_neither_adds_nor_loses_a_finding_on_structure():
    def found(exchange):
        return {finding.id for finding in check(Reading(exchange)) if not RULES[finding.id].reads_content}

    differences = [(each.source, found(each) ^ found(without_content(each))) for each in read_traffic([TRAFFIC])]
    assert [pair for pair in differences if pair[1]] == []


def test_redaction_keeps_only_what_is_on_its_list():
    number = 7_654_321
    schema = {"properties": {PRIVATE: {"default": number, "maximum": number, "const": {PRIVATE: 1}, PRIVATE: number}}}
    call = {"id": f"call_{PRIVATE}", "function": {"name": "f", "arguments": json.dumps({PRIVATE: number})}}
    body = {
        "messages": [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": call["id"]}],
        "tools": [{"function": {"name": "f", "parameters": schema | {"required": [PRIVATE], "$ref": f"#/{PRIVATE}"}}}],
        "logit_bias": {str(number): 1},
        "seed": number,
        "temperature": 0.5,
        PRIVATE: {"id": PRIVATE, "type": PRIVATE, "index": number},
    }
    headers, url = {"x-user": PRIVATE, "accept": "*/*"}, f"http://127.0.0.1/{PRIVATE}/v1/chat/completions?u={PRIVATE}"
    reply = Response(200, headers, json.dumps({"id": PRIVATE, "balance": number}).encode())
    masked = without_content(Exchange(Request("POST", url, headers, json.dumps(body).encode()), reply))
    assert PRIVATE not in repr(masked) and str(number) not in repr(masked)
    kept = Reading(masked).request
    (call,), schema = kept["messages"][0]["tool_calls"], kept["tools"][0]["function"]["parameters"]
    assert (kept["temperature"], call["id"]) == (0.5, kept["messages"][1]["tool_call_id"])
    assert [*schema["properties"]] == schema["required"] == [*json.loads(call["function"]["arguments"])]
