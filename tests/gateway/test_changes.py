"""The comparison of a request as sent and as it arrived."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wirecheck.gateway.changes import changes_between


def said(*turns):
    return {"messages": [dict(zip(("role", "content"), turn.split(":"), strict=True)) for turn in turns]}


@pytest.mark.parametrize(
    ("sent", "arrived", "changes"),
    [
        ({"a": 1, "b": 0}, {"b": 0.0, "a": 1}, []),
        ({"seed": 0}, {}, ["dropped seed"]),
        ({"seed": None}, {}, ["omitted seed"]),
        (said("system:A", "user:B"), said("user:A B"), ["rewritten messages[0].role", "merged messages[1]"]),
        ({}, {"user": None}, ["added user"]),
        ({"max_tokens": 8}, {"max_completion_tokens": 8}, ["renamed max_tokens"]),
        ({"stop": "x"}, {"stop_sequences": ["x"]}, ["renamed stop"]),
        ({"logprobs": True}, {"stream": True}, ["dropped logprobs", "added stream"]),
        ({"temperature": 2}, {"temperature": 1.0}, ["clamped temperature"]),
        ({"n": 1}, {"n": True}, ["rewritten n"]),
        (
            {"tools": [{"function": {"strict": True}}]},
            {"tools": [{"function": {}}]},
            ["dropped tools[0].function.strict"],
        ),
        (said("developer:A", "user:B"), said("system:A", "user:B"), ["rewritten messages[0].role"]),
        (said("user:A", "system:B", "user:C"), said("system:B", "user:A", "user:C"), ["moved messages[1]"]),
        (said("system:A", "system:B", "user:C"), said("system:A B", "user:C"), ["merged messages[1]"]),
        (said("user:A", "user:A"), said("user:A A"), ["merged messages[1]"]),
        (said("user:A", "user:A"), said("user:A"), ["dropped messages[1]"]),
        (said("system:A", "user:B"), said("user:B"), ["dropped messages[0]"]),
        (said("user:A"), said("system:Be brief", "user:A"), ["added messages[0]"]),
        (said("user:A"), said("user:A in JSON"), ["rewritten messages[0].content"]),
        (
            said("system:A", "user:B"),
            said("user:B") | {"system": [{"text": "A"}]},
            ["added system", "moved messages[0]"],
        ),
    ],
)
def test_each_kind_of_change_is_named(sent, arrived, changes):
    assert [f"{change.kind} {change.path}" for change in changes_between(sent, arrived)] == changes


values = st.recursive(
    st.none() | st.sampled_from(["", "a", "a b", 2, 3.5]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["role", "content", "text"]), inner),
    max_leaves=6,
)
bodies = st.dictionaries(st.sampled_from(["messages", "system"]), values | st.lists(values, max_size=3))


@given(bodies, bodies)
def test_there_are_changes_exactly_when_the_bodies_differ(sent, arrived):
    assert not changes_between(sent, sent)
    assert bool(changes_between(sent, arrived)) == (sent != arrived)
