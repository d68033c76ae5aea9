"""Every report says the mode, and says each thing once."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.commands import wirecheck
from tests.support.reports import built, checked, result, saved
from wirecheck.probes.catalogue import PROBES
from wirecheck.report.digest import Digest
from wirecheck.report.evidence import ExchangeViews
from wirecheck.wire.modes import MODES
from wirecheck.wire.run import Coverage, Rate, RunRate
from wirecheck.wire.runfile import load_run

FORMATS = ("terminal", "markdown", "html", "junit")
RELEASED = Path(__file__).parents[1] / "contracts" / "samples" / "run-format-1.json"


def faulty():
    only = ("params.stop", "params.top_p", "params.logprobs", "params.top_logprobs", "tools.call")
    return checked("stop-ignored-in-stream", "logprobs-ignored", "tool-index-missing", only=only)


def in_modes(feature, *verdicts, **fields):
    made = (result(f"{feature}@{mode}", verdict) for mode, verdict in zip(MODES, verdicts, strict=False))
    return [replace(each, **{"cause": feature} | fields) for each in made]


@pytest.fixture
def reports(tmp_path):
    def write(run):
        flags = [word for name in FORMATS[1:] for word in (f"--{name}", tmp_path / name)]
        made = {"terminal": wirecheck("report", saved(run, tmp_path / "run.json"), *flags).stdout}
        made |= {name: (tmp_path / name).read_text() for name in FORMATS[1:]}
        return {name: " ".join(text.split()) for name, text in made.items()}

    return write


@pytest.mark.slow
def test_each_probe_is_listed_and_counted_once():
    digest = Digest(checked(only=()))
    ids = [each.id for entry in digest.entries for each in entry.members if not each.is_finding]
    assert sorted(ids) == sorted(PROBES)
    assert sum(tally.total() for tally in digest.layers.values()) == len(PROBES) + len(digest.run.findings)


def test_a_fault_is_one_entry_with_its_modes_and_its_other_symptoms(reports):
    problems = {
        entry.id: (entry.modes, [other.id for other in entry.same_cause]) for entry in Digest(faulty()).problems
    }
    assert problems.keys() == {"params.stop", "params.logprobs", "tools.index_missing"}
    assert problems["params.stop"] == (("chat-stream",), ["params.stop_in_text"])
    assert problems["tools.index_missing"] == (("chat-stream",), ["tools.call"])
    assert "params.top_logprobs" in problems["params.logprobs"][1]
    made = reports(faulty())
    for name, text in made.items():
        assert re.search("in chat-stream|chat-stream: ", text), name
        assert "tools.index_missing" in text.replace("\\", ""), name
    assert "Honoured in chat, anthropic" in made["terminal"]


def test_the_page_has_each_id_once_and_the_modes_side_by_side(reports):
    page = reports(faulty())["html"]
    ids = Counter(re.findall(r' id="([^"]+)"', page))
    assert max(ids.values()) == 1
    assert {each.id for each in faulty().results if each.verdict.decided} <= ids.keys()
    assert "".join(f'<th scope="col">{mode}</th>' for mode in MODES) in page


def test_modes_that_fail_in_different_ways_are_all_named(reports):
    made = reports(built(*in_modes("params.top_p", "honoured", "ignored", "rejected", "rejected"), covered=Coverage()))
    assert "params.top_p in responses and responses-stream: as seen Also ignored, in chat-stream:" in made["terminal"]
    assert "ignored, in chat-stream" in made["markdown"]
    assert '<details class="entry" id="params.top_p@chat-stream"' in made["html"]
    same = reports(built(*in_modes("params.top_p", *["ignored"] * len(MODES)), covered=Coverage()))
    assert "params.top_p in every mode: as seen ->" in same["terminal"]


def test_a_mode_that_fails_sometimes_is_not_said_to_fail_always(reports):
    results = in_modes("params.top_p", "broken", "broken", "honoured", "honoured")
    results[0] = replace(results[0], summary="a 500; in 3 of 12 tries", rate=Rate(3, 12))
    made = reports(built(*results, covered=Coverage()))
    assert "in chat-stream: as seen Also broken, in chat: a 500; in 3 of 12 tries" in made["terminal"]
    assert all("in 3 of 12 tries" in text for text in made.values())


@pytest.mark.parametrize("failed", [0, 19])
def test_the_runs_failure_rate_is_the_endpoints(reports, failed):
    for text in reports(built(rates=(RunRate("failed", failed, 100, 0.12, 0.28),))).values():
        assert ("19 of 100 valid requests" in text, "No single feature" in text) == (bool(failed),) * 2


def test_the_failure_rate_comes_with_the_first_failure(reports):
    (answered,) = built().exchanges
    failed = replace(answered, response=replace(answered.response, status=503, body=b'{"error": {"message": "Busy"}}'))
    in_chat = RunRate("chat", 1, 20, 0.01, 0.24, exchanges=(1,))
    run = built(exchanges=(answered, failed), rates=(RunRate("failed", 1, 20, 0.01, 0.24, modes=(in_chat,)),))
    assert all("The first is" in text and "HTTP 503" in text and "Busy" in text for text in reports(run).values())


def test_what_was_skipped_is_folded_by_its_reason_and_not_by_its_words():
    def needing(feature):
        results = in_modes(feature, *["honoured", "skipped"] * 2)
        fields = {"reason": "needs", "cause": "stream.basic", "summary": f"words of {feature}"}
        return [each if each.verdict.decided else replace(each, **fields) for each in results]

    unasked = replace(result("params.seed", "skipped", "in new words"), reason="not_selected")
    [(named, _)] = Digest(built(*needing("params.top_p"), *needing("params.user"), unasked)).skipped
    assert named == "params.top_p, params.user in chat-stream and responses-stream"


def test_a_server_without_chat_takes_one_sentence(reports):
    run = checked("responses-only", only=("params.top_p", "params.stop", "stream"))
    assert Digest(run).skipped == []
    assert all(text.count("This server does not offer Chat Completions") == 1 for text in reports(run).values())


@pytest.mark.slow
def test_the_verdict_says_which_modes_it_covers(reports):
    for text in reports(checked(only=())).values():
        assert "It covers chat and chat-stream, but not responses, responses-stream, anthropic or" in text


def test_the_evidence_is_what_decided():
    run = faulty()
    entry, views = Digest(run).by_id["params.stop@chat-stream"], ExchangeViews(run)
    decided = replace(entry.source, exchanges=(0, 1, 2, 3), controls=(0, 2), deciding=(1, 0))
    evidence = views.evidence(replace(entry, source=decided))
    assert (evidence.treatment.view.position, evidence.other.view.position) == (1, 0)
    assert views.evidence(replace(entry, source=replace(decided, deciding=()))) is None


def test_explain_takes_a_mode_or_an_older_id(tmp_path):
    def explain(*arguments):
        return " ".join(wirecheck("explain", *arguments).output.split())

    path, failing = saved(faulty(), tmp_path / "run.json"), faulty().result("tools.call@chat-stream")
    assert f"Modes {', '.join(MODES)}" in explain("tools.call@Responses_Stream")
    assert "It is tested in chat, chat-stream, anthropic and anthropic-stream." in explain("params.stop@responses")
    for typed in ("tools.call", "tools.call@chat-stream"):
        text = explain(typed, path)
        assert "broken in chat-stream:" in text
        assert f"Raw reply #{failing.deciding[0]} " in text
    assert "honoured in responses:" in explain("tools.call@responses", path)


def test_the_matrix_has_rows_for_modes_only_where_they_differ(tmp_path):
    alike = in_modes("params.user", *["honoured"] * 4)
    paths = [
        saved(built(*alike, *in_modes("params.top_p", *verdicts), covered=Coverage()), tmp_path / f"{number}.json")
        for number, verdicts in enumerate([["ignored"] * 4, ["ignored"] * 3 + ["honoured"]])
    ]
    assert sorted(re.findall(r"\S+@\S+", wirecheck("report", *paths).stdout)) == sorted(
        f"params.top_p@{mode}" for mode in [*MODES][:4]
    )
    assert re.findall(r"params\.\S+", wirecheck("report", *paths, "--differences").stdout) == [
        "params.top_p@responses-stream"
    ]


def test_the_plan_names_its_modes():
    plan = wirecheck("check", "http://127.0.0.1:1/v1", "--plan", "--only", "params.user@responses*")
    assert "Modes: responses, responses-stream." in plan.stdout


def test_a_run_from_before_modes_gets_its_reasons_and_evidence_when_it_is_read():
    run = load_run(RELEASED.read_bytes())
    unselected = {each.id for each in run.results if each.verdict == "skipped" and not each.exchanges}
    assert not unselected & Digest(run).by_id.keys()
    assert all(set(each.deciding) <= set(each.exchanges) for each in run.results)
    assert all(each.deciding for each in run.results if each.exchanges)


def test_an_api_that_such_a_run_found_missing_takes_one_sentence(reports):
    words = "the server has only Chat Completions: there is no Responses API"
    text = reports(built(result("responses.basic", "skipped", words)))["terminal"]
    assert "This server does not offer the Responses API for this model." in text
    assert "responses.basic" not in text
