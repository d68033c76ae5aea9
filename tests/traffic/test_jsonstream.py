"""The streaming parser gives what the ordinary one does, and one bad item costs no other."""

import json
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.traffic.test_formats import ANSWER, FORMATS, har
from wirecheck.traffic import documents, jsonstream, read_traffic
from wirecheck.traffic.jsonstream import BadItem, items_in

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\U0010fffe"))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "b", ""]), inner),
    max_leaves=8,
)


def items(text):
    return [item for _, item in items_in(BytesIO(text.encode()), {("a", "b")})]


@given(st.lists(VALUES, max_size=4), st.booleans())
def test_the_items_are_those_that_were_written(values, escaped):
    document = json.dumps({"z": [1], "a": {"b": values, "c": {}}}, ensure_ascii=escaped)
    assert items(f'{document} {{"a": 1}} {document}') == [*values, {"a": 1}, *values]


def test_half_a_surrogate_pair_stops_nothing_wherever_a_block_ends(monkeypatch):
    monkeypatch.setattr(jsonstream, "_BLOCK", 32)
    for padding in range(32):
        text = json.dumps({"a": {"b": ["x" * padding + "\udc00 \\udc00 😀 \ud83d"]}})
        assert items(text) == ["x" * padding + "\ufffd \\udc00 😀 \ufffd"]


def test_an_item_past_a_limit_costs_no_other(monkeypatch):
    for name, value in {"_BLOCK": 32, "_LONGEST_RUN": 100, "MOST_VALUES": 50}.items():
        monkeypatch.setattr(jsonstream, name, value)
    many, long, last = items(json.dumps({"a": {"b": [[{}] * 50, "x" * 5000, "last"]}}))
    assert (type(many), 100 < len(long) < 200, last) == (BadItem, True, "last")


@pytest.mark.parametrize("name", ["plain.har", "vcrpy.json", "array.json", "run.json", "record.json"])
def test_a_large_file_gives_what_a_small_one_does(name, tmp_path, monkeypatch):
    (file := tmp_path / name).write_text(FORMATS[name])
    (small,) = read_traffic([file])
    monkeypatch.setattr(documents, "_READ_WHOLE", 150)
    monkeypatch.setattr(documents, "parse_json", None)
    (large,) = read_traffic([file])
    assert (large.request, large.response) == (small.request, small.response)


def test_a_har_file_larger_than_a_document_may_be(tmp_path):
    log = json.loads(har({"text": ANSWER}))["log"]
    picture = {"request": {"url": "https://h/a.png"}, "response": {"status": 200, "content": {"text": "A" * 2**20}}}
    log["entries"][:0] = [picture] * 65
    (file := tmp_path / "a.har").write_text(json.dumps({"log": log}))
    assert [each.response.body for each in read_traffic([file])] == [b""] * 65 + [ANSWER.encode()]
