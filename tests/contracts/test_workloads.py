"""A derived contract holds on the server that was recorded, and fails on one that harms the application, saying how."""

import base64
import json
import re
from functools import cache
from random import Random

import httpx2
import pytest

from benchmarks.clients.sweep import roomy_mock
from benchmarks.clients.trials import run_on
from tests.support.contracts import check, contract_of, failed, user
from tests.support.endpoints import KEY, endpoint, error
from wirecheck.contracts.deriving import derive
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import ContractError
from wirecheck.contracts.reducing import measures_of
from wirecheck.contracts.sketching import sketch_of
from wirecheck.experiment.validity import without_unpaired
from wirecheck.probes.messages.media import picture_or_document
from wirecheck.probes.witness.arrival import ALL_ENDS, SHORTEST, marked_text
from wirecheck.probes.workload.sketch import slots_in
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.walking import removed, replaced, walk

ROOMY = {"window": 200_000, "output_limit": 16_000, "token_delay": 0.0}
ADDRESS = {"type": "object", "properties": {"city": {"type": "string"}, "floor": {"type": "integer", "minimum": 1}}}
SHIP = {"type": "object", "properties": {"to": {"$ref": "#/$defs/Address"}}, "$defs": {"Address": ADDRESS}}
TITLED = {
    "type": "object",
    "properties": {"a": {"type": "integer"}, "title": {"type": "string"}},
    "required": ["title"],
}
TITLED["properties"] |= {name: {"type": "integer"} for name in "bcd"}
TICKET = {"type": "function", "function": {"name": "createTicket", "description": "Creates it.", "parameters": TITLED}}
AS_AN_ADDRESS = {"type": "json_schema", "json_schema": {"name": "address", "schema": ADDRESS}}
TOOLS = [
    {"type": "function", "function": {"name": f"ship_{number}", "description": "Ships a parcel.", "parameters": SHIP}}
    for number in range(6)
]


def words(characters):
    return ("secret policy " * characters)[:characters]


def tool_round(number, size):
    call = {"id": f"call_{number}", "type": "function", "function": {"name": "ship_0", "arguments": '{"secret": 1}'}}
    result = {"role": "tool", "tool_call_id": call["id"], "content": words(size)}
    return [
        {"role": "assistant", "tool_calls": [call]},
        result,
        {"role": "assistant", "content": "Done."},
        user("Next"),
    ]


def photo(number):
    url = picture_or_document("jpeg", (640, 480), 40_000, str(number))
    return {"type": "image_url", "image_url": {"url": url}}


HISTORY = [item for number in range(4) for item in tool_round(number, 5_000 if number == 2 else 100)]
AGENT = {"messages": [{"role": "system", "content": words(3_000)}, user("Hello"), *HISTORY], "tools": TOOLS}
REQUESTS = {
    "agent": [("chat/completions", AGENT)] * 2,
    "essay": [("chat/completions", {"messages": [user("Write an essay.")], "max_tokens": 1000, "stream": True})],
    "photos": [("chat/completions", {"messages": [user([{"type": "text", "text": "Compare."}, photo(1), photo(2)])]})],
    "extract": [("chat/completions", {"messages": [user(words(6_000))], "response_format": AS_AN_ADDRESS})],
    "japanese": [("chat/completions", {"messages": [{"role": "system", "content": "秘密です。" * 600}, user("Hi")]})],
    "japanese index": [("embeddings", {"input": ["秘密です。" * 200]})],
    "ticket": [
        ("chat/completions", {"messages": [user(f"Create a ticket with this text: {words(900)}")], "tools": [TICKET]})
    ],
    "scores": [("chat/completions", {"messages": [user("Hi")], "logprobs": True, "top_logprobs": 20, "max_tokens": 4})],
    "index": [("embeddings", {"input": [words(1_500 + number) for number in range(9)]})],
}


@cache
def derived(name, *faults):
    exchanges = []
    with endpoint(*faults, **ROOMY) as served, httpx2.Client(headers={"authorization": f"Bearer {KEY}"}) as client:
        for path, body in REQUESTS[name]:
            reply = client.post(f"{served.url}/{path}", json={"model": "mock-1"} | body).raise_for_status()
            request = Request("POST", str(reply.url), {}, reply.request.content)
            exchanges.append(Exchange(request, Response(200, dict(reply.headers), reply.content)))
    return derive(exchanges)


def judged(folder, name, *faults, front=lambda seen: None, only=("profile",), recorded_on=()):
    contract = contract_of(folder, derived(name, *recorded_on))
    with endpoint(*faults, front=front, **ROOMY) as served:
        return judge(check(served.url, contract, only=only), contract)


def said(judgement, state="failed"):
    return " ".join(row.summary for row in judgement.rows if row.state == state)


def rewriting(change):
    def front(seen):
        seen.body = json.dumps(change(seen.fields)).encode() if seen.fields else seen.body

    return front


def at_each(place, change):
    """`change` gives the new value, or None to take it out."""

    def rewrite(body):
        for node in reversed([node for node in walk(body) if re.search(place, node.place)]):
            new = change(node.value)
            body = removed(body, node.path) if new is None else replaced(body, node.path, new)
        return body

    return rewriting(rewrite)


def last_turns(body):
    return body | {"messages": without_unpaired(body["messages"][:1] + body["messages"][1:][-4:])}


def cuts_beside_a_schema(seen):
    if "response_format" in seen.fields:
        at_each(r"\[user\].content$", lambda text: text[:2000])(seen)


def first_bytes(text):
    return text.encode()[:8192].decode(errors="ignore")


def without_title(properties):
    return {name: schema for name, schema in properties.items() if name != "title"}


def pictures_as_text(part):
    return {"type": "text", "text": part["image_url"]["url"]}


@pytest.mark.slow
@pytest.mark.parametrize("name", REQUESTS)
@pytest.mark.parametrize("faults", [(), ("thinks-at-length",)])
def test_it_holds_where_it_was_recorded(tmp_path, name, faults):
    judgement = judged(tmp_path, name, *faults, only=(), recorded_on=faults)
    assert judgement.exit_status == 0, [row for row in judgement.rows if row.state != "passed"]
    assert "secret" not in derived(name, *faults)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "front", "step", "sentence"),
    [
        ("agent", rewriting(last_turns), "messages", r"messages\[1\].content \(user\)"),
        (
            "agent",
            at_each(r"\[tool\].content$", lambda text: text[:4000]),
            "window",
            r"end: about (3,9|4,0)00 of its 5,000",
        ),
        ("agent", at_each(r"\[tool\].content$", lambda text: text[-4000:]), "window", r"\(tool\) loses its start"),
        ("agent", at_each(r"\[tool\].content$", lambda text: text[:4999]), "window", r"\(tool\) loses its end"),
        (
            "agent",
            at_each(r"\[system\].content$", lambda text: text[:1000] + text[1000:][-1000:]),
            "window",
            r"\(system\) loses its middle: about (1,9|2,0)00",
        ),
        ("agent", at_each(r"\$ref$", lambda _: None), "tools", r"input count\): \$ref"),
        ("agent", at_each(r"minimum$", lambda _: None), "tools", r"input count\): minimum"),
        ("agent", at_each(r"^tools$", lambda tools: tools[:5]), "tools", r"tools\[5\], a function tool, is dropped"),
        ("extract", cuts_beside_a_schema, "window", r"\(user\) loses its middle and end"),
        (
            "japanese",
            at_each(r"\[system\].content$", first_bytes),
            "window",
            r"\(system\) loses its end: about 2,[678]00",
        ),
        (
            "japanese index",
            at_each(r"^input\[\]$", lambda text: text.encode("ascii", "replace").decode()),
            "window",
            "outside ASCII",
        ),
        ("ticket", at_each(r"\.properties$", without_title), "tools", "the property named title"),
        ("ticket", at_each(r"^tools.*function.name$", str.lower), "calls", "getweather"),
        ("essay", at_each("^max_tokens$", lambda limit: min(limit, 128)), "length", "cut at 128 tokens"),
        ("photos", lambda seen: len(seen.body) > 100_000 and error(413), "media", "2 files of 80,0"),
        ("photos", at_each(r"content\[image_url\]$", pictures_as_text), "media", "as text"),
        (
            "photos",
            at_each(r"\.content$", lambda parts: parts[:2] if isinstance(parts, list) else parts),
            "media",
            r"content\[2\]",
        ),
        ("index", rewriting(lambda body: body | {"dimensions": 192}), "vectors", "192 dimensions, not 256"),
        ("index", at_each(r"^input\[\]$", lambda text: text[:1000]), "window", "end: about (99|1,00)0"),
        ("index", at_each("^input$", lambda texts: sorted(texts, key=len)), "vectors", "is not that of the input"),
    ],
)
def test_harm_is_named(tmp_path, name, front, step, sentence):
    judgement = judged(tmp_path, name, front=front, only=(f"profile.app-{step}",))
    assert judgement.exit_status == 1 and re.search(sentence, said(judgement)), said(judgement)


@pytest.mark.slow
def test_a_refusal_at_the_real_size_names_the_place_and_the_size(tmp_path):
    def refuses_long_results(seen):
        too_long = any(node.place == "messages[tool].content" and len(node.value) > 2_600 for node in walk(seen.fields))
        return too_long and error(400, "Too long.")

    sentence = "(tool) is refused at its real size of 5,000 characters, and was accepted at 2,500"
    assert sentence in said(judged(tmp_path, "agent", front=refuses_long_results, only=("profile.app-window",)))


@pytest.mark.slow
def test_one_run_lists_every_obstacle(tmp_path):
    cuts = at_each(r"\[tool\].content$", lambda text: text[:4000])

    def front(seen):
        refused = next((word for word in (b'"minimum"', b'"system"') if word in seen.body), None)
        return error(400, f"No {refused.decode()}.") if refused else cuts(seen)

    judgement = judged(tmp_path, "agent", front=front)
    assert failed(judgement) == {"profile.app-request", "profile.app-window"}
    assert all(words in said(judgement) for words in ("minimum", "the system message", "loses its end"))


@pytest.mark.slow
def test_a_digest_of_a_schema_passes_and_what_it_hides_is_named(tmp_path):
    digest = at_each(r"(minimum|x-note)$", lambda _: None)
    judgement = judged(tmp_path, "agent", front=digest, only=("profile.app-tools",))
    assert judgement.exit_status == 0 and any("the tools' minimum" in each.what for each in judgement.not_tested)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "step", "state", "sentence"),
    [
        ("cached-outside-prompt", "cache", "failed", "unlike in the recorded replies"),
        ("cache-only-identical", "cache", "failed", "has 0 cached tokens"),
        ("usage-details-missing", "replies", "failed", "usage.prompt_tokens_details is missing"),
    ],
)
def test_the_recorded_replies_are_the_reference(tmp_path, fault, step, state, sentence):
    assert sentence in said(judged(tmp_path, "agent", fault, only=(f"profile.app-{step}",)), state)


@pytest.mark.slow
def test_a_value_that_is_clamped_fails(tmp_path):
    clamps = at_each("^top_logprobs$", lambda number: min(number, 5))
    assert failed(judged(tmp_path, "scores", front=clamps, only=())) == {"params.top_logprobs_count"}


@pytest.mark.slow
def test_long_arguments_that_are_cut_fail(tmp_path):
    contract, mock = contract_of(tmp_path, derived("ticket")), roomy_mock()

    async def app(scope, receive, send):
        async def cut(message):
            body = re.sub(rb'("arguments":"(?:[^"\\]|\\.){512})(?:[^"\\]|\\.)*', rb"\1", message.get("body", b""))
            await send(message | {"body": body.ljust(len(message["body"]))} if body else message)

        await mock(scope, receive, cut)

    assert "profile.app-arguments" in failed(judge(run_on(app, contract), contract))


@pytest.mark.slow
def test_without_counts_code_words_show_a_cut(tmp_path):
    only, cuts = ("profile.app-window",), at_each(r"\[tool\].content$", lambda text: text[:4000])
    whole = judged(tmp_path, "agent", "no-usage", only=only)
    assert whole.exit_status == 0 and any("a cut of any text but" in each.what for each in whole.not_tested)
    assert "(tool) at the real size" in said(judged(tmp_path, "agent", "no-usage", front=cuts, only=only), "undecided")
    assert judged(tmp_path, "agent", "no-usage", "weak-model", only=only).exit_status == 3


@pytest.mark.parametrize("seed", range(3))
def test_the_requests_reach_every_maximum_of_the_recording(tmp_path, seed):
    random, exchanges, maxima = Random(seed), [], {}
    for _ in range(12):
        rounds = [item for n in range(random.randrange(9)) for item in tool_round(n, random.randrange(1, 3_000))]
        messages = [{"role": "system", "content": words(random.randrange(1, 2_000))}, user("Hello"), *rounds]
        body = {"messages": messages, "tools": TOOLS[: random.randrange(1, 7)], "max_tokens": random.randrange(1, 999)}
        exchanges.append(
            Exchange(Request("POST", "http://x/v1/chat/completions", {}, json.dumps(body).encode()), Response(200))
        )
        for name, size in _measures(sketch_of(body).request).items():
            maxima[name] = max(size, maxima.get(name, 0))
    workloads = {
        row.terms.workload for row in contract_of(tmp_path, derive(exchanges)).rows if row.id.startswith("profile.")
    }
    reached = [_measures(each.whole) for each in workloads]
    assert [name for name, size in maxima.items() if max(each.get(name, -1) for each in reached) < size] == []
    assert max(each.size for each in workloads) == max(len(each.request.body) for each in exchanges)
    assert max(each["prose"] for each in reached) <= 1.05 * maxima["prose"]


def _measures(sketch):
    return measures_of(sketch) | {"prose": sum(slot.size for slot in slots_in(sketch))}


@pytest.mark.parametrize("size", [SHORTEST, 20, 31, 199, 200, 5_000])
def test_a_marked_text_is_as_long_as_the_plain_one(size):
    assert len(marked_text(size)) == len(marked_text(size, ALL_ENDS)) == size


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_our_picture_has_the_recorded_sides_and_bytes(kind):
    url = picture_or_document(kind, (901, 333), 150_000, "a")
    (slot,) = slots_in(sketch_of({"messages": [user([{"type": "image_url", "image_url": {"url": url}}])]}).request)
    assert (slot.kind, slot.sides) == (kind, (901, 333))
    assert 150_000 <= slot.size == len(base64.b64decode(url.partition(",")[2])) < 150_100


def test_one_private_field_does_not_take_its_turn_along():
    marked = {"type": "text", "text": "secret", "cache_control": {"type": "ephemeral", "ttl": "1h"}, "tag": "a secret"}
    sketch = sketch_of({"messages": [user([marked])]})
    assert sketch.untested == {"the field tag"}
    assert sketch.request["messages"][0]["content"][0]["cache_control"] == marked["cache_control"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("request: {messages: [{<repeat>: 999999999, of: [{role: user, content: hi}]}]}", "which is the limit"),
        ("request: {messages: [{role: user, content: <text 999999999>}]}", "which is the limit"),
        ("api: embeddings, request: {input: [hello]}", "needs `<text N>`"),
        ("request: {messages: []}, replies: {fields: {reply: id}}", "write `NAMES: TYPE`"),
    ],
)
def test_a_profile_that_cannot_be_sent_is_refused(tmp_path, row, message):
    with pytest.raises(ContractError, match=re.escape(message)):
        contract_of(tmp_path, f"rows: [{{profile: a, {row}}}]")


def test_what_no_row_tests_is_named(tmp_path):
    def exchange(path, status=200, **body):
        return Exchange(Request("POST", f"http://x/v1/{path}", {}, json.dumps(body).encode()), Response(status))

    by_address = {"type": "image_url", "image_url": {"url": "https://secret.example/a.png"}}
    traffic = [
        exchange("chat/completions", model="a", messages=[user([by_address])], top_k=3),
        exchange("chat/completions", model="b", messages=[user("Hello")]),
        exchange("chat/completions", 400, model="a", messages=[user("Hello")]),
        exchange("audio/speech", input="Hello"),
        exchange("files/secret/content"),
    ]
    named = [each.what for each in contract_of(tmp_path, derive(traffic)).not_tested]
    assert named == [
        "parts of type image_url",
        "the effect of top_k",
        "requests to /audio/speech, /files",
        "the errors that 1 recorded request got",
        "the application's other models",
    ]


def test_no_name_in_a_schema_is_kept():
    schema = {
        "dependentRequired": {"secret": ["secret_too"]},
        "discriminator": {"propertyName": "secret", "mapping": {"secret_kind": "#/$defs/Secret"}},
        "x-secret": {"secret": 1},
        "format": "secret-format",
    }
    assert "ecret" not in repr(sketch_of({"tools": [{"type": "function", "name": "a", "parameters": schema}]}))


def test_a_stop_string_keeps_its_white_space():
    assert sketch_of({"stop": ["\n\n", "\nsecret: "]}).request == {"stop": ["\n\n", "\nx000001 "]}


@pytest.mark.parametrize("wide", [0.05, 0.8, 1.5, 1.9])
def test_a_text_has_the_recorded_characters_and_bytes(wide):
    text = marked_text(3_000, wide=wide)
    assert len(text) == 3_000 and len(text.encode()) == pytest.approx(3_000 * (1 + wide), rel=0.01)
