"""What a test of arrival relies on: the mock counts what a real server counts, and caches where it is told to."""

import base64
import struct

import pytest

from tests.mock.peer import Peer, user
from wirecheck.mock.model.images import BadImage, image_tokens
from wirecheck.probes.messages.media import png_url

MARK = {"cache_control": {"type": "ephemeral"}}
LONG = "the old man and the dog " * 250
PNG = base64.b64decode(png_url(b"\xff\0\0", 320).partition(",")[2])
JPEG = b"\xff\xd8\xff\xc0" + struct.pack(">HBHHB3x", 11, 8, 320, 320, 1) + b"\xff\xda\0\x02" + b"scan" * 4 + b"\xff\xd9"
GIF = b"GIF89a" + struct.pack("<HH", 320, 320) + b"\0" * 20 + b";"
WEBP = b"RIFF" + struct.pack("<I", 22) + b"WEBPVP8X" + struct.pack("<I4xHxHx", 10, 319, 319)


def encoded(data):
    return base64.b64encode(data).decode()


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


@pytest.mark.parametrize("data", [PNG, JPEG, GIF, WEBP], ids=["png", "jpeg", "gif", "webp"])
def test_an_image_costs_by_its_pixels_and_must_be_whole(data):
    assert image_tokens(encoded(data)) == 81 + 10 * 10
    for damaged in (encoded(data[:-3]), encoded(data[3:]), encoded(data)[:-1]):
        with pytest.raises(BadImage):
            image_tokens(damaged)


def test_each_api_refuses_a_corrupt_image():
    peer = Peer()
    for data, status in ((encoded(PNG), 200), (encoded(PNG[:50] + b"?" + PNG[51:]), 400)):
        url, source = f"data:image/png;base64,{data}", {"type": "base64", "media_type": "image/png", "data": data}
        replies = [
            peer.chat([user([{"type": "image_url", "image_url": {"url": url}}])], max_tokens=1),
            peer.post("/responses", input=[user([{"type": "input_image", "image_url": url}])]),
            peer.post("/messages", messages=[user([{"type": "image", "source": source}])], max_tokens=1),
        ]
        assert [reply.status for reply in replies] == [status] * 3


def test_a_large_image_costs_more_unless_its_detail_is_low():
    def cost(side, **fields):
        part = {"type": "image_url", "image_url": {"url": png_url(b"\xff\0\0", side), **fields}}
        return Peer().chat([user([part])], max_tokens=1).prompt_tokens

    assert cost(640) - cost(64) == 400 - 4
    assert cost(640, detail="low") == cost(64)


def test_a_grammar_and_the_description_of_a_namespace_are_counted():
    def cost(about="", definition=""):
        tool = {"type": "custom", "name": "run", "format": {"type": "grammar", "definition": definition}}
        tools = [{"type": "namespace", "name": "shell", "description": about, "tools": [tool]}]
        return Peer().post("/responses/input_tokens", input="Hi", tools=tools).json["input_tokens"]

    assert cost(about=" the old dog") == cost(definition=" the old dog") == cost() + 3


@pytest.mark.parametrize("request_", ["Write an essay of at least 1,200 words.", "Count from 1 to 1200."])
def test_an_answer_is_as_long_as_was_asked(request_):
    assert Peer().chat(request_, temperature=0).json["usage"]["completion_tokens"] == 1200


@pytest.mark.parametrize(("on_system", "is_read"), [(MARK, True), ({}, False)])
def test_a_prefix_is_cached_only_where_a_marker_closes_it(on_system, is_read):
    peer = Peer()
    for topic in ("rain", "snow"):
        system, turn = [text(LONG, **on_system), text(f"{topic} " * 200)], user([text("Hello", **MARK)])
        usage = peer.post("/messages", system=system, messages=[turn], max_tokens=1).json["usage"]
    assert (usage["cache_read_input_tokens"] > 1000) is is_read


def test_a_growing_conversation_reads_all_that_its_last_turn_marked():
    peer, answer = Peer(), {"role": "assistant", "content": "Yes."}
    first, second = (
        peer.post("/messages", system=LONG, messages=messages, max_tokens=1).json["usage"]
        for messages in ([user([text("Hello", **MARK)])], [user("Hello"), answer, user([text("Go on", **MARK)])])
    )
    assert second["cache_read_input_tokens"] == first["cache_creation_input_tokens"] > 1000
    assert 0 < second["cache_creation_input_tokens"] < 20
    assert first["input_tokens"] == second["input_tokens"] < 10


def test_a_marker_on_a_tool_caches_the_tools_up_to_it():
    first = {"name": "first", "description": LONG, "input_schema": {"type": "object"}}
    tools = [first | MARK, first | {"name": "second"}]
    usage = Peer().post("/messages", tools=tools, messages=[user("Hello")], max_tokens=1).json["usage"]
    assert 1300 < usage["cache_creation_input_tokens"] < 1600 < usage["input_tokens"] + 100


@pytest.mark.parametrize("blocks", [[text("Hello", **MARK)] * 5, [text("Hello", cache_control={"ttl": "5m"})]])
def test_too_many_markers_or_one_without_a_type_are_refused(blocks):
    assert Peer().post("/messages", messages=[user(blocks)], max_tokens=1).status == 400
