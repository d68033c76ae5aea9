import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.replies import DROP, call, call_chunks, changed, chunk, completion, fragments, text_chunks
from wirecheck.wire.apis.chat.assembler import ChatAssembler, chat_from_body


def assembled(chunks):
    assembler = ChatAssembler()
    for each in chunks:
        assembler.add(each)
    return assembler.reply()


def cut_up(draw, text):
    cuts = sorted(draw(st.lists(st.integers(0, len(text)), max_size=5)))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def shuffled_together(draw, sequences):
    """Each sequence keeps its own order."""
    turns = draw(st.permutations([number for number, items in enumerate(sequences) for _ in items]))
    remaining = [iter(items) for items in sequences]
    return [next(remaining[number]) for number in turns]


@given(
    st.lists(st.dictionaries(st.text(max_size=3), st.text(max_size=5), max_size=2), min_size=1, max_size=3), st.data()
)
def test_streamed_calls_equal_unstreamed_ones_however_they_are_cut_and_interleaved(arguments, data):
    texts = [json.dumps(value, ensure_ascii=False) for value in arguments]
    sequences = [fragments(i, f"call_{i}", cut_up(data.draw, text)) for i, text in enumerate(texts)]
    streamed = assembled(call_chunks(*shuffled_together(data.draw, sequences)))
    whole = chat_from_body(completion(calls=[call(text, f"call_{i}") for i, text in enumerate(texts)]))
    assert streamed.choices == whole.choices
    assert [made.parsed for made in streamed.tool_calls] == arguments


@given(st.lists(st.text(), min_size=1, max_size=3), st.data())
def test_each_choice_keeps_its_own_text(texts, data):
    sequences = [
        [chunk({"content": piece}, index=i) for piece in cut_up(data.draw, text)] for i, text in enumerate(texts)
    ]
    assert [choice.text for choice in assembled(shuffled_together(data.draw, sequences)).choices] == texts


def altered(change):
    return [change(fragment, f"call_{i}") for i in range(2) for fragment in fragments(i, f"call_{i}")]


DIALECTS = {
    "no index": altered(lambda fragment, _: changed(fragment, "index", DROP)),
    "every index 0": altered(lambda fragment, _: fragment | {"index": 0}),
    "indexes from 1": altered(lambda fragment, _: fragment | {"index": fragment["index"] + 1}),
    "repeated id and name": altered(lambda fragment, own: changed(fragment, "id", own, "function.name", "weather")),
    "empty later ids": altered(lambda fragment, _: {"id": ""} | fragment),
    "arguments as an object": [{"index": i} | call({"city": "Oslo"}, f"call_{i}") for i in range(2)],
}


@pytest.mark.parametrize("name", DIALECTS)
def test_two_calls_stay_two_calls(name):
    made = [(each.id, each.name, each.parsed) for each in assembled(call_chunks(*DIALECTS[name])).tool_calls]
    assert made == [(f"call_{i}", "weather", {"city": "Oslo"}) for i in range(2)]


def test_parts_are_sorted_into_text_and_reasoning():
    parts = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}, {"type": "text", "text": "Hi."}]
    (choice,) = chat_from_body(completion(parts)).choices
    assert (choice.text, choice.reasoning) == ("Hi.", "Hmm.")


def test_a_surrogate_pair_split_between_deltas_is_one_character():
    assert assembled(text_chunks(["\ud83d", "\ude00"])).text == "😀"
