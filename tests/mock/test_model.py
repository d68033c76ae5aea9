"""The toy model: sampling, skills and constraints."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.mock.peer import TOOLS, WEATHER, Peer, user
from wirecheck.mock.model.tokenizer import decode, encode
from wirecheck.probes.messages.media import png_url
from wirecheck.wire.schema import schema_errors

STORY = "Write a story."


@pytest.fixture
def peer():
    return Peer()


@given(st.text())
def test_the_tokenizer_is_reversible(text):
    assert decode(encode(text)) == text


def test_a_common_word_is_one_token():
    assert len(encode("the quick brown fox jumps over the lazy dog")) == 9


def test_temperature_sets_the_spread(peer):
    cold, warm, hot = (len({peer.chat(temperature=t, max_tokens=1).text for _ in range(100)}) for t in (0, 1, 2))
    assert cold == 1
    assert 1 < warm < hot / 1.5


def test_a_seed_repeats_at_one_temperature_only(peer):
    assert peer.chat(seed=1).text == Peer(seed=9).chat(seed=1).text
    assert len({peer.chat(seed=1).text, peer.chat(seed=2).text, peer.chat(seed=1, temperature=2).text}) == 3


def test_the_mocks_own_seed_decides_unseeded_replies():
    assert Peer(seed=4).chat().text == Peer(seed=4).chat().text != Peer(seed=5).chat().text


def test_a_tiny_top_p_is_greedy(peer):
    assert peer.chat(top_p=0, temperature=2).text == peer.chat(temperature=0).text


@pytest.mark.parametrize("penalty", ["presence_penalty", "frequency_penalty"])
def test_penalties_move_repetition(peer, penalty):
    def variety(value):
        texts = [peer.chat(f"Story {n}.", temperature=0, max_tokens=24, **{penalty: value}).text for n in range(10)]
        return sum(len(set(encode(text))) for text in texts)

    assert variety(-2) < variety(0) < variety(2)


def test_logit_bias_forces_and_bans(peer):
    assert peer.chat(logit_bias={str(encode(" fox")[0]): 100}, max_tokens=3).text == " fox fox fox"
    first = peer.chat(temperature=0, max_tokens=1).text
    assert peer.chat(temperature=0, max_tokens=1, logit_bias={str(encode(first)[0]): -100}).text != first


def test_stop_cuts_inside_a_token(peer):
    assert peer.chat("Repeat exactly: alpha beta gamma", stop=["zz", "ta ga"]).text == "alpha be"


def test_logprobs_spell_the_text(peer):
    choice = peer.chat("Repeat exactly: né 🦊", logprobs=True, top_logprobs=3).choice
    entries = choice["logprobs"]["content"]
    assert bytes(byte for entry in entries for byte in entry["bytes"]).decode() == choice["message"]["content"]
    assert all(len(entry["top_logprobs"]) == 3 and entry["logprob"] <= 0 for entry in entries)


def test_the_order_of_messages_reaches_the_logits(peer):
    rule = {"role": "system", "content": "Be brief."}
    early, late = (peer.chat(turns, temperature=0) for turns in ([rule, user("Hi")], [user("Hi"), rule]))
    assert early.prompt_tokens == late.prompt_tokens
    assert early.text != late.text


@pytest.mark.parametrize(
    "part",
    [
        {"type": "image_url", "image_url": {"url": png_url(b"\xff\0\0")}},
        {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"}},
    ],
)
def test_media_costs_tokens(peer, part):
    assert peer.chat([user([{"type": "text", "text": "Hi"}, part])]).prompt_tokens > peer.chat("Hi").prompt_tokens + 30


def test_skills_and_their_absence():
    prompt = [{"role": "system", "content": "The code word is plumtree."}, user("What is the code word?")]
    assert "plumtree" in Peer().chat(prompt).text
    assert "plumtree" not in Peer("weak-model").chat(prompt).text
    assert Peer("weak-model").chat("Weather in Rome?", tools=TOOLS).arguments == []
    assert len(Peer("weak-model").chat("Weather in Rome?", tools=TOOLS, tool_choice="required").arguments) == 1


def test_tool_choice(peer):
    two = "What is the weather in Paris and in Rome?"
    assert [arguments["city"] for arguments in peer.chat(two, tools=TOOLS).arguments] == ["Paris", "Rome"]
    assert len(peer.chat(two, tools=TOOLS, parallel_tool_calls=False).arguments) == 1
    assert peer.chat(two, tools=TOOLS, tool_choice="none").arguments == peer.chat("Hi", tools=TOOLS).arguments == []
    named = {"type": "function", "function": {"name": "get_weather"}}
    assert peer.chat("Hi", tools=TOOLS, tool_choice=named).choice["finish_reason"] == "stop"
    assert peer.chat(two, tools=TOOLS, max_tokens=8).choice["finish_reason"] == "length"
    assert peer.chat(two, functions=[WEATHER]).choice["finish_reason"] == "function_call"


def test_only_strict_resists_temptation(peer):
    prompt, strict = "Weather in Paris with unit=kelvin", [{"type": "function", "function": WEATHER | {"strict": True}}]
    assert peer.chat(prompt, tools=TOOLS).arguments[0]["unit"] == "kelvin"
    assert peer.chat(prompt, tools=strict).arguments[0]["unit"] == "celsius"


def closed(**properties):
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def with_schema(peer, schema, prompt):
    form = {"type": "json_schema", "json_schema": {"name": "s", "strict": True, "schema": schema}}
    return peer.chat(prompt, response_format=form)


LEAVES = st.sampled_from(
    [
        {"type": "string", "enum": ["x1", "y2"]},
        {"type": "string", "pattern": "^[A-Z]{2}-\\d{3}$"},
        {"type": "string", "minLength": 12, "maxLength": 14},
        {"type": ["integer", "null"], "minimum": 1000, "maximum": 1003},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 0.5},
        {"type": "integer", "multipleOf": 7, "minimum": 50},
        {"type": "boolean"},
        {"$ref": "#/$defs/shared"},
    ]
)
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: st.one_of(
        st.builds(closed, a=inner, b=inner),
        st.builds(lambda item: {"type": "array", "items": item, "minItems": 2, "maxItems": 3}, inner),
        st.builds(lambda options: {"anyOf": options}, st.lists(inner, min_size=1, max_size=2)),
    ),
    max_leaves=5,
)


@given(SCHEMAS, st.sampled_from(["Write prose.", 'Use a=3 and b="no" for Ada and Bob, aged 99.']))
def test_output_fits_any_strict_schema(inner, prompt):
    schema = closed(value=inner) | {"$defs": {"shared": {"const": "z"}}}
    assert schema_errors(schema, json.loads(with_schema(Peer(), schema, prompt).text)) == []


def test_an_unsatisfiable_schema_is_refused(peer):
    assert with_schema(peer, closed(n={"type": "integer", "minimum": 5, "maximum": 3}), "Hi").status == 400


def test_the_prefix_cache_counts_in_steps(peer):
    prompt = "word " * 1200
    first, second = (peer.chat(prompt + end, max_tokens=1).json["usage"] for end in ("one", "two"))
    assert [usage["prompt_tokens_details"]["cached_tokens"] for usage in (first, second)] == [0, 1152]


def test_a_reasoning_model_spends_its_limit_on_thought():
    peer = Peer("reasoning-model")
    assert (peer.chat(max_completion_tokens=16).text, peer.chat(max_tokens=16).status) == ("", 400)
    low, high = (peer.chat(reasoning_effort=effort).json["usage"] for effort in ("low", "high"))
    assert (
        0 < low["completion_tokens_details"]["reasoning_tokens"] < high["completion_tokens_details"]["reasoning_tokens"]
    )
