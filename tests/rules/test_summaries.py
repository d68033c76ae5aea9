"""A finding is a reason and facts, and its summary is made from those alone."""

import json
from dataclasses import replace

import pytest

from tests.rules.test_conversation import ASK, calling, exchange
from tests.rules.test_examples import CHOICE, EXAMPLES, JSON_MODE, body
from tests.rules.variant_examples import VARIANTS
from tests.support.commands import wirecheck
from tests.support.replies import DROP, chat, completion, findings
from wirecheck.proxy.masking import without_content
from wirecheck.report.vendor import VendorReport
from wirecheck.rules import summaries
from wirecheck.rules.catalogue import RULES, Findings, check
from wirecheck.wire.reading import Reading
from wirecheck.wire.redaction import MASK, Redactor
from wirecheck.wire.run import Result, Run
from wirecheck.wire.runfile import dump_run, exchange_to_json, load_run
from wirecheck.wire.vocabulary import Verdict


def over_two_exchanges():
    found, result = Findings(), {"role": "tool", "tool_call_id": "a", "content": "word " * 20}
    found.add(0, exchange([ASK], "a", 100))
    found.add(1, exchange([ASK, calling("a"), result], "b", 108))
    found.add(2, Reading(chat(completion("Red."))))
    found.add(3, Reading(chat(completion("Blue."), seed=1)))
    found.add(4, exchange([ASK], "c", 100, tools=[]))
    return found.merged()


def run_of(given, **fields):
    found = Findings()
    found.add(0, Reading(given))
    return Run(findings=tuple(found.merged()), exchanges=(given,), **fields)


@pytest.mark.parametrize("reason", VARIANTS)
def test_an_example_gives_its_variant(reason):
    assert reason in {finding.reason for finding in findings(VARIANTS[reason]).values()}


def test_every_template_is_filled_by_the_stored_facts_of_its_rule():
    found = [each for given in (*EXAMPLES.values(), *VARIANTS.values()) for each in check(Reading(given))]
    filled = set()
    for finding in (*found, *over_two_exchanges()):
        rule, stored = RULES[finding.id], json.loads(json.dumps(finding.facts, allow_nan=False))
        assert summaries.summary_of(rule, finding.reason, stored) == finding.summary != rule.title
        filled.add(rule.templates[finding.reason])
    assert filled == {template for rule in RULES.values() for template in rule.templates.values()}


def test_further_fields_are_reasons_and_facts_too():
    finding = findings(body("id", DROP, "model", None))["endpoint.field_missing"]
    also = [{"reason": "endpoint.field_missing.null", "facts": {"field": "model"}}]
    assert (finding.reason, finding.facts) == ("endpoint.field_missing.absent", {"field": "id", "also": also})
    assert finding.summary == "`id` is absent; `model` is null"


def test_a_finding_is_worded_once_and_only_when_it_is_read(monkeypatch):
    worded = []
    monkeypatch.setattr(summaries, "summary_of", lambda rule, reason, facts: worded.append(reason) or "words")
    (finding,) = check(Reading(chat(n=2)))
    assert (finding.facts, worded) == ({"asked": 2, "choices": 1}, [])
    assert (finding.summary, finding.summary, worded) == ("words", "words", ["params.choice_count"])


@pytest.mark.parametrize(
    ("given", "kept", "shown"),
    [
        ("x" * 10**6, "x" * 39 + "…", '"' + "x" * 39 + '…"'),
        ("\ud800\n", r"\ud800\n", r'"\ud800\n"'),
        ({"about": "Jane"}, {}, "an object"),
        (["Jane"] * 1000, [], "an array"),
        (-(10**400), {"about": "-1.000e+400"}, "-1.000E+400"),
    ],
    ids=["long", "unsafe", "object", "array", "huge"],
)
def test_facts_hold_no_more_than_the_summary_shows(given, kept, shown):
    found = findings(body("created", given))
    finding = found.get("endpoint.field_type") or found["endpoint.field_value"]
    assert finding.facts["value"] == kept
    assert shown in finding.summary


def test_a_number_that_json_cannot_hold_is_kept_as_text():
    given = body("created", 0.25)
    given = replace(given, response=replace(given.response, body=given.response.body.replace(b"0.25", b"1e999")))
    finding = findings(given)["endpoint.created_not_seconds"]
    assert (finding.facts["value"], finding.summary) == ({"about": "Infinity"}, "`created` is Infinity")


@pytest.mark.parametrize("template", ["{no_such_fact}", "{asked:type}", "{unclosed", None])
def test_a_template_that_cannot_be_filled_loses_no_finding(template, monkeypatch, tmp_path):
    rule = RULES["params.choice_count"]
    if template:
        monkeypatch.setitem(rule.templates, rule.id, template)
    else:
        monkeypatch.delitem(rule.templates, rule.id)
    recording, saved = tmp_path / "traffic.jsonl", tmp_path / "run.json"
    recording.write_text(json.dumps(exchange_to_json(chat(n=2))) + "\n")
    linted = wirecheck("lint", recording, "--json", saved)
    assert (linted.exit_code, rule.id in linted.stdout) == (1, True)
    assert [(each.id, each.summary) for each in load_run(saved.read_bytes()).findings] == [(rule.id, rule.title)]


def test_a_run_file_has_the_words_beside_the_facts_and_an_older_one_keeps_its_own():
    (finding,) = check(Reading(chat(n=2)))
    document = json.loads(dump_run(Run(findings=(finding,))))
    (stored,) = document["findings"]
    assert stored["summary"] == "`n` is 2, and the reply has 1 choice"
    assert (stored.pop("reason"), stored.pop("facts")) == ("params.choice_count", {"asked": 2, "choices": 1})
    stored["summary"] = "in older words"
    (loaded,) = load_run(json.dumps(document).encode()).findings
    assert (loaded.summary, loaded.reason, loaded.facts) == ("in older words", "", {})


def test_an_echoed_key_is_in_no_fact():
    key = "sk-Zq7-a-key-that-the-server-echoes"
    found = findings(Redactor([key]).exchange(chat(completion(f"I got {key}"), **JSON_MODE)))
    assert found["structured.not_json"].facts["text"] == f"I got {MASK}"


def test_a_recording_without_content_gives_no_fact_of_it():
    given = body(f"{CHOICE}.message.content", "Jane", f"{CHOICE}.finish_reason", "Jane", "created", "Jane", **JSON_MODE)
    whole, masked = ([each.facts for each in check(Reading(one))] for one in (given, without_content(given)))
    assert "Jane" in json.dumps(whole)
    assert "Jane" not in json.dumps(masked)


def test_a_report_for_a_vendor_has_no_fact_that_its_summary_masks():
    given = body(f"{CHOICE}.finish_reason", "Zq7-customer", user="Zq7-customer")
    run = run_of(given, results=(Result("endpoint.chat", Verdict.HONOURED, "", exchanges=(0,)),))
    (finding,) = VendorReport(run).digest.run.findings
    assert "Zq7" in repr(run.findings[0].facts)
    assert MASK in finding.summary
    assert "Zq7" not in repr(finding)
