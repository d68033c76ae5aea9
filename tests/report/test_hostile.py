"""A server's strings stay text, and its echo of the key stays out, in every format."""

import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.support.commands import wirecheck
from tests.support.reports import HOSTILE, KEY, hostile_run, saved
from wirecheck.report.bugreport import bug_report
from wirecheck.report.digest import Digest
from wirecheck.report.evidence import ExchangeViews

ACTED_ON = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\ud800-\udfff]")
FORMATS = ("html", "markdown", "junit")


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder, run = tmp_path_factory.mktemp("hostile"), hostile_run()
    path = saved(run, folder / "run.json")
    other = saved(replace(run, findings=()), folder / "<img src=x>|\x1b[2J*[a](b)*.json")
    made = {"json": path.read_text()}
    for kind, paths in {"run": [path], "matrix": [path, other]}.items():
        flags = [word for name in FORMATS for word in (f"--{name}", folder / name)]
        made[f"{kind} terminal"] = wirecheck("report", *paths, *flags, color=True).stdout
        made |= {f"{kind} {name}": (folder / name).read_bytes().decode() for name in FORMATS}
    digest, views = Digest(run), ExchangeViews(run)
    made["explain"] = "".join(wirecheck("explain", entry.id, path, color=True).stdout for entry in digest.problems)
    made["bug reports"] = "\n".join(bug_report(run, entry, views.evidence(entry)) for entry in digest.problems)
    return made


def test_the_server_did_echo_the_key():
    assert all(b"REDACTED" in exchange.response.body for exchange in hostile_run().exchanges[:3])


@pytest.mark.slow
def test_no_output_has_the_key_or_a_character_that_is_acted_on(outputs):
    for name, text in outputs.items():
        assert "alert(1)" in text, name
        assert KEY not in text, name
        assert not ACTED_ON.search(text), name


@pytest.mark.slow
def test_the_run_file_keeps_the_strings_as_they_were(outputs):
    assert json.loads(outputs["json"])["target"]["model"] == HOSTILE


@pytest.mark.slow
@pytest.mark.parametrize("name", ["run markdown", "matrix markdown", "bug reports"])
def test_markdown_gains_no_link_image_or_html(outputs, name):
    blocks = MarkdownIt("commonmark").enable("table").parse(outputs[name])
    inline = {child.type for block in blocks for child in block.children or ()}
    assert inline <= {"text", "code_inline", "strong_open", "strong_close"}
    for block in blocks:
        if block.type == "html_block":
            assert re.fullmatch(r"<details><summary>[\w ()]+</summary>\n|</details>\n", block.content)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["run junit", "matrix junit"])
def test_junit_parses_and_gains_no_element(outputs, name):
    root = ElementTree.fromstring(outputs[name])
    assert {each.tag for each in root.iter()} <= {
        "testsuites",
        "testsuite",
        "testcase",
        "failure",
        "skipped",
        "system-out",
    }
    assert "<script>alert(1)</script>" in next(root.iter("failure")).get("message")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["run html", "matrix html"])
def test_html_gains_no_element_handler_or_outside_link(outputs, name):
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(outputs[name])
    assert [tag for tag, _ in tags if tag in ("script", "img", "iframe")] == ["script"]
    for _, attributes in tags:
        assert not [key for key in attributes if key.startswith("on") or key == "src"]
        assert attributes.get("href", "#").startswith(("#", "data:,"))
