"""The evidence shows the fault. tests/faults runs the curl lines of every fault's bug report."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.commands import wirecheck
from tests.support.contracts import check
from tests.support.endpoints import KEY
from tests.support.reports import checked, saved
from wirecheck.engine.reasons import TEMPLATES
from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.report.digest import Digest
from wirecheck.report.expected import EXPECTATIONS
from wirecheck.report.gist import ASPECTS, lines_of
from wirecheck.report.piece import excerpt, piece_at
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.reading import Reading

KEYS = st.sampled_from(["choices", "index", "delta", "tool_calls", "type", "usage", "data", "embedding", "message"])
DOCUMENTS = st.recursive(
    st.none() | st.integers(0, 3) | st.text("ab\n", max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


def reading(body, path="/v1/chat/completions"):
    return Reading(Exchange(Request("POST", path), Response(200, {}, body.encode())))


def stream(*chunks):
    return "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)


def test_a_fault_with_seed_0_shows_seed_0_twice():
    mock = create_app(api_key=KEY, seed=1, token_delay=0)

    async def without_seed_0(scope, receive, send):
        pending = [(await asgi.read_body(receive)).replace(b'"seed":0', b'"seed":null')]

        async def altered():
            return {"type": "http.request", "body": pending.pop()} if pending else await receive()

        await mock(scope, altered, send)

    with running(without_seed_0) as url:
        digest = Digest(check(url, only=("params.seed",), modes=("chat",)))
    evidence = digest.views.evidence(digest.problems[0])
    assert [side.view.reading.request["seed"] for side in evidence.sides] == [0, 0]
    assert evidence.expected == "the same text from both requests, since both have seed 0"
    (first,), (second,) = (side.deciding_lines for side in evidence.sides)
    assert first.startswith("text: ") and first != second


def test_the_bug_report_keeps_and_marks_the_chunk_that_is_wrong(tmp_path):
    run = checked("tool-index-all-zero", only=("tools.parallel@chat-stream",))
    text = wirecheck("explain", "tools.parallel", saved(run, tmp_path / "run.json"), "--bug-report").stdout
    reply = Reading(run.exchanges[run.result("tools.parallel@chat-stream").deciding[0]])
    second = next(event for event in reply.events if reply.chat.tool_calls[1].id in event.data)
    assert text.startswith("### `tools.parallel`") and "events left out" in text
    assert f"data: {second.data}\n" in text
    assert "- **Expected:** a unique index for each call" in text
    assert text.partition("To reproduce")[2].count("call[index 0] with id") == 2
    line, carets = text.partition(f"At `event {second.number}, ")[2].splitlines()[3:5]
    assert line[carets.index("^") :].startswith(f'"tool_calls":[{{"index":0,"id":"{reply.chat.tool_calls[1].id}"')


@pytest.mark.parametrize(
    ("arguments", "message"), [(["params.n"], "needs an ID and a RUN"), (["endpoint.chat", "RUN"], "no bug to report")]
)
def test_a_bug_report_needs_a_bug(tmp_path, arguments, message):
    path = saved(checked(), tmp_path / "run.json")
    outcome = wirecheck("explain", *(path if each == "RUN" else each for each in arguments), "--bug-report")
    assert outcome.exit_code == 2 and message in outcome.stderr


def test_expectations_name_only_what_exists():
    assert set(EXPECTATIONS) <= {*TEMPLATES, *RULES}
    assert {aspect for each in EXPECTATIONS.values() for aspect in each.aspects} <= set(ASPECTS)


def test_a_field_that_is_absent_is_marked_in_what_lacks_it():
    piece = piece_at(
        reading(stream({}, {"choices": [{"index": 1, "delta": {"a": 1}}]})), "event 2, $.choices[1].delta.b"
    )
    assert piece.underlined() == '{"choices":[{"index":1,"delta":{"a":1}}]}\n' + " " * 23 + "^" * 15 + ' has no "b"'


@given(st.dictionaries(KEYS, DOCUMENTS, min_size=1, max_size=2), st.lists(KEYS | st.integers(0, 2), max_size=4))
def test_marking_any_path_leaves_the_document_as_it_is(document, steps):
    path = "$" + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    piece = piece_at(reading(json.dumps(document)), path)
    assert "…" in piece.before + piece.after or json.loads(piece.before + piece.marked + piece.after) == document


@given(st.lists(DOCUMENTS, min_size=1, max_size=4), st.sampled_from(["chat/completions", "responses", "embeddings"]))
def test_any_reply_has_a_gist_and_an_excerpt(documents, route):
    for body in (stream(*documents), json.dumps(documents[0])):
        reply = reading(body, f"/v1/{route}")
        assert all("\n" not in line for aspect in ASPECTS for line in lines_of(reply, aspect))
        assert excerpt(reply, None, 10_000) == body
    assert json.dumps(documents[-1]) in excerpt(reading(stream(*[{}] * 50, *documents)), 50 + len(documents), 400)
