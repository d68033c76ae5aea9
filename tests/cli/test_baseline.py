"""Tolerating today's faults, and failing on new ones."""

import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support.commands import wirecheck
from tests.support.endpoints import endpoint

APP = "modes: [chat, chat-stream]\nrows: [{probe: [params.stop, tools.call, tools.choice_none]}, {rule: stream.*}]"
TODAY = ("stop-ignored", "done-missing")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("app.yaml").write_text(APP)


def check(faults, *given):
    with endpoint(*faults, key=None) as served:
        return wirecheck("check", served.url, *given)


def waived(*faults, contract="app.yaml"):
    assert check(faults, "--contract", contract, "--json", "run.json").exit_code == 1
    Path("today.yaml").write_text(text := wirecheck("contract", "init", "--waive", "run.json").stdout)
    return text


def judged():
    return wirecheck("report", "run.json", "--contract", "today.yaml")


@pytest.mark.slow
def test_the_manuals_recipe_tolerates_todays_faults_and_leads_with_a_new_one():
    page = (Path(__file__).parents[2] / "docs/reference/ci.md").read_text(encoding="utf-8")
    blocks = re.findall("```sh\n(.*?)```", page.partition("## Tolerate")[2], re.DOTALL)
    (record, waive), (gate,) = (block.replace("\\\n", "").splitlines() for block in blocks[:2])

    def run(line, *faults):
        with endpoint(*faults, key=None) as served:
            words = shlex.split(line.replace("$URL", served.url).replace("$MODEL", "mock-1"), comments=True)[1:]
            done = wirecheck(*(words[:-2] if ">" in words else words))
        if ">" in words:
            Path(words[-1]).write_text(done.stdout)
        return done

    assert [run(line, *TODAY).exit_code for line in (record, waive, gate)] == [1, 0, 0]
    assert Path("summary.md").read_text().startswith("## Against the baseline: no regression")
    worse = run(gate, *TODAY, "tool-choice-none-ignored")
    assert worse.exit_code == 1
    assert worse.stdout.startswith("Against the baseline")
    assert "regression" in worse.stdout.splitlines()[-1]
    summary, page = Path("summary.md").read_text(), Path("report.html").read_text().partition("<main")[2]
    assert re.match(r"## Against the baseline: \d+ regression", summary)
    for text in (worse.stdout, summary, page):
        assert text.index("tools.choice_none") < min(text.index("does not hold"), text.index("params.stop"))
    first = ElementTree.parse("junit.xml").getroot()[0]
    assert "tools.choice_none" in [case.get("name") for case in first if case.find("failure") is not None]
    mended = run(gate, "done-missing")
    assert (mended.exit_code, "is no longer needed" in mended.stdout) == (0, True)


def test_the_last_line_does_not_hide_a_contract_that_still_fails():
    narrow = ("--contract", "app.yaml", "--only", "params.stop.list")
    check(TODAY, *narrow, "--json", "base.json")
    done = check(TODAY, *narrow, "--baseline", "base.json")
    assert (done.exit_code, done.stdout.split()[-4:]) == (1, ["but", "the", "contract", "fails"])


def test_a_waiver_shows_its_link_and_ends_on_its_day():
    text = waived("stop-ignored").replace("link:", "link: https://example.com/12")
    for day, status, words in (("2999-01-31", 0, ""), ("2020-01-31", 1, "expired on 2020-01-31"), ("soon", 2, "a day")):
        Path("today.yaml").write_text(text.replace("expires:", f"expires: {day}"))
        assert (judged().exit_code, words in " ".join(judged().output.split())) == (status, True)
    Path("today.yaml").write_text(text)
    assert "https://example.com/12" in wirecheck("contract", "show", "today.yaml").stdout


def test_what_a_fault_left_undecided_is_waived_but_not_its_failure():
    assert "verdict: undecided" in waived("tools-ignored")
    assert judged().exit_code == 0
    assert check(["tool-choice-none-ignored"], "--contract", "today.yaml").exit_code == 1


def test_a_servers_words_stay_a_reason():
    waived("hostile-strings", "stop-ignored", "tools-rejected")
    assert judged().exit_code == 0


@pytest.mark.slow
@pytest.mark.parametrize("smaller", [("--only", "endpoint.chat"), ("--quick",), ("--mode", "chat")])
def test_a_smaller_run_does_not_replace_the_baseline(smaller):
    whole = ("--only", "endpoint.chat", "--only", "params.stop")
    check((), *whole, "--json", "base.json")
    before = Path("base.json").read_text()
    renew = ("--baseline", "base.json", "--json", "base.json")
    done = check((), *(smaller if "--only" in smaller else whole + smaller), *renew)
    assert (done.exit_code, "is kept as it was" in done.stderr) == (0, True)
    assert Path("base.json").read_text() == before
    assert check((), *whole, *renew).exit_code == 0
    assert Path("base.json").read_text() != before


def test_a_run_of_fewer_targets_does_not_replace_the_baseline():
    with endpoint(key=None, models=["b"]) as served:
        command = ("check", served.url, "--only", "endpoint.chat", "--json", "base.json", "--model", "mock-1")
        wirecheck(*command, "--model", "b")
        assert wirecheck(*command, "--model", "b", "--baseline", "base.json", "--markdown", "m.md").exit_code == 0
        assert "leaves out b" in wirecheck(*command, "--baseline", "base.json").stderr
    assert Path("m.md").read_text().startswith("## Against the baseline of mock-1")
    assert len(json.loads(Path("base.json").read_text())["runs"]) == 2


@pytest.mark.slow
def test_a_contract_that_holds_does_not_look_like_a_pass_after_a_regression():
    def check(faults, *options):
        with endpoint(*faults, key=None) as served:
            return wirecheck("check", served.url, "--only", "params.max_tokens", "--mode", "chat", *options)

    assert check((), "--json", "old.json").exit_code == 0
    worse = check(("max-tokens-ignored",), "--baseline", "old.json", "--html", "report.html")
    assert worse.exit_code == 1 and "but the run is worse than its baseline" in " ".join(worse.stdout.split())
    assert 'class="answer good"' not in Path("report.html").read_text()
