from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.support.commands import wirecheck
from tests.support.reports import SOME_FAULTS, built, checked, result, saved
from wirecheck.probes.catalogue import PROBES
from wirecheck.report import mdtext
from wirecheck.report.timeline import timeline_of
from wirecheck.wire.exchange import Exchange, Read, Request, Response
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Run, Stop
from wirecheck.wire.text import one_line

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
CONTRACT = """
format: 1
rows:
  - probe: endpoint.chat
  - {probe: params.n, why: we rank several answers, fallback: send it twice}
  - probe: params.seed
  - {probe: params.stop, on_failure: warn}
  - probe: params.top_p
waivers:
  - {id: params.top_p, reason: fixed next month}
  - {id: endpoint.chat, reason: once failed}
"""
MIXED = (
    result("params.n", "ignored", "one choice"),
    result("params.seed", "inconclusive", "always greedy"),
    result("params.stop", "rejected"),
    result("params.top_p", "ignored"),
)


@pytest.fixture
def write(tmp_path):
    def report(flag, run, contract=None):
        (tmp_path / "app.yaml").write_text(contract or "")
        options = ["--contract", tmp_path / "app.yaml"] if contract else []
        outcome = wirecheck("report", saved(run, tmp_path / "run.json"), flag, tmp_path / "out", *options)
        assert outcome.exit_code != 2, outcome.stderr
        return (tmp_path / "out").read_text()

    return report


@pytest.mark.parametrize(("verdict", "status"), [("honoured", 0), ("broken", 1), ("inconclusive", 3)])
def test_the_exit_status_is_the_contracts(tmp_path, verdict, status):
    assert wirecheck("report", saved(built(result("stream.basic", verdict)), tmp_path / "r.json")).exit_code == status


def test_bad_input_gets_one_message_and_loses_nothing(tmp_path):
    run = saved(built(), tmp_path / "run.json")
    before = run.read_text()
    (tmp_path / "other.json").write_text("[]")
    for arguments, message in [
        ((tmp_path / "other.json",), "not a run file"),
        ((run, "--contract", "bassic"), "basic"),
        ((run, "--differences"), "two or more"),
        ((run, "--html", run), "would overwrite"),
        ((run, "--html", tmp_path / "x", "--junit", tmp_path / "x"), "would overwrite"),
    ]:
        outcome = wirecheck("report", *arguments)
        assert (outcome.exit_code, outcome.stdout) == (2, "")
        assert message in outcome.stderr
    assert run.read_text() == before


def test_junit_has_a_test_for_each_row(write):
    root = ElementTree.fromstring(write("--junit", built(*MIXED), CONTRACT))
    cases = {case.get("name"): case for case in root.iter("testcase")}
    assert {name: [child.tag for child in case] for name, case in cases.items()} == {
        "endpoint.chat": [],
        "params.n": ["failure"],
        "params.seed": ["error"],
        "params.stop": ["system-out"],
        "params.top_p": ["skipped"],
    }
    assert [root[0].get(name) for name in ("tests", "failures", "errors", "skipped")] == ["5", "1", "1", "1"]
    # Jenkins's schema allows no `skipped` here.
    assert root.attrib == {"name": "wirecheck", "tests": "5", "failures": "1", "errors": "1"}
    assert cases["params.n"][0].get("message") == "ignored: in chat: one choice"
    assert all(words in cases["params.n"][0].text for words in ("we rank several", "send it twice", "curl "))
    assert "fixed next month" in cases["params.top_p"][0].get("message")


def test_junit_of_an_interrupted_run_is_not_green(write):
    assert ElementTree.fromstring(write("--junit", built(stopped=Stop.INTERRUPTED))).get("errors") == "1"


def test_markdown_opens_with_the_answer(write):
    text = write("--markdown", built(*MIXED), CONTRACT)
    assert text.startswith('## wirecheck: The contract "app" does not hold\n')
    assert "- **failed** `params.n`: ignored: in chat: one choice\n" in text
    assert f"  - Application: send it twice\n  - Server: {mdtext.prose(PROBES['params.n'].fix)}\n" in text
    assert "The waiver of endpoint.chat is no longer needed." in text
    assert (
        text.index("**warned** `params.stop`") < text.index("<summary>Refused or changed (1)") < text.index("By layer")
    )
    assert text.count("`params.n`") == 1
    assert mdtext.prose(PROBES["params.stop"].remedy) in text


BY_HARM = (
    result("tools.choice_required", "ignored"),
    result("tools.forms", "broken"),
    result("params.stop", "rejected"),
    result("params.seed", "ignored"),
    result("errors.wrong_type", "broken", expected=("rejected",)),
    result("endpoint.request_id", "ignored"),
)


@pytest.mark.parametrize("flag", ["--markdown", "--junit", "--html", None])
def test_without_a_contract_the_faults_lead_in_the_order_of_harm(write, tmp_path, flag):
    run = built(*reversed(BY_HARM))
    text = write(flag, run) if flag else wirecheck("report", saved(run, tmp_path / "run.json")).stdout
    text = " ".join(text.replace("\\", "").split())
    before, found, after = text.partition("Found 6 faults, of which 2 lose data or break a client")
    assert found and "The contract" not in before and "The contract" in after
    places = [after.index(each.id) for each in BY_HARM]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("verdict", "heading"), [("honoured", "Found no fault"), ("inconclusive", "Could not tell whether the contract")]
)
def test_no_fault_is_the_headline_only_where_the_run_could_tell(write, verdict, heading):
    assert write("--markdown", built(result("stream.basic", verdict))).startswith(f"## wirecheck: {heading}")


@pytest.mark.parametrize(("verdict", "has_evidence"), [("honoured", False), ("ignored", True)])
def test_the_page_holds_the_exchanges_of_problems_and_not_of_what_works(write, verdict, has_evidence):
    assert ('id="exchange-0"' in write("--html", built(result("params.n", verdict)))) is has_evidence


@pytest.mark.parametrize("flag", ["--markdown", "--junit", "--html"])
def test_a_run_with_no_results_can_be_reported(write, flag):
    assert "recorded traffic" in write(flag, Run())


def test_the_page_stays_small_whatever_the_server_sent(write):
    run = checked(*SOME_FAULTS)
    huge = [replace(each, response=replace(each.response, body=b"x" * 200_000)) for each in run.exchanges]
    page = write("--html", replace(run, exchanges=tuple(huge)))
    assert "characters left out" in page
    assert len(page) < 25_000 * len(huge) + 100_000


@given(st.lists(st.sampled_from([*"\\`*_[]()<>|&~$#!@:/ a1\n", "www.", "://", "&amp;", "<b>"])).map("".join))
def test_text_in_a_markdown_table_reads_back_as_it_was(words):
    for escape in (mdtext.text, mdtext.code, mdtext.prose):
        tokens = MARKDOWN.parse(mdtext.table(["head", "next"], [[f"a {escape(words)} z", "kept"]]))
        _, _, cell, neighbour = (token for token in tokens if token.type == "inline")
        assert {child.type for child in cell.children} <= {"text", "code_inline"}
        if escape is not mdtext.prose:
            assert "".join(child.content for child in cell.children).split() == f"a {one_line(words)} z".split()
        assert neighbour.content == "kept"


def test_links_and_mentions_are_put_in_code():
    assert mdtext.text("see http://a.test/x, @someone or #12") == "see `http://a.test/x,` `@someone` or `#12`"


def test_a_fence_cannot_be_closed_from_inside():
    assert [token.type for token in MARKDOWN.parse(mdtext.fenced("```\n# heading\n````\n<b>"))] == ["fence"]


def test_a_timeline_tells_a_live_stream_from_a_buffered_one():
    def drawn(*reads):
        response = Response(200, {}, b"data: 1\n\n" * 3, tuple(Read(*read) for read in reads))
        return timeline_of(Reading(Exchange(Request("POST", "/chat/completions"), response, seconds=1.0)))

    live = drawn((0.1, 9), (0.2, 18), (1.0, 27))
    assert live.as_text(10) == ".||......|"
    assert live.caption == "3 events in 3 reads, from 100 ms to 1.0 s; longest pause 800 ms"
    assert drawn((1.0, 27)).as_text(10) == ".........|"
    assert drawn() is None
