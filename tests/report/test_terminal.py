import io
import os
import pty
import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.commands import COMMAND, wirecheck
from tests.support.reports import built, checked, result, saved
from wirecheck.engine.progress import Progress
from wirecheck.probes.catalogue import PROBES
from wirecheck.report.digest import Digest
from wirecheck.report.terminal import progress, ticker
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.run import Finding, Stop


@pytest.fixture
def screen(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def show(run, *options, columns=120):
        return wirecheck("report", saved(run, tmp_path / "run.json"), *options, COLUMNS=str(columns)).stdout

    return show


def unwrapped(text):
    return " ".join(text.split())


def test_it_leads_with_what_breaks_the_contract_and_ends_with_the_cost(screen):
    rule = RULES["tools.index_missing"]
    finding = Finding(rule.id, rule.severity, "seen in a reply", exchanges=(0,))
    differing = [("params.stop", "rejected"), ("tools.choice_none", "ignored"), ("stream.basic", "broken")]
    run = built(*(result(*each) for each in differing), findings=(finding,))
    text = unwrapped(screen(run, "--contract", "basic"))
    in_order = [
        'The contract "basic" does not hold.',
        "failed stream.basic",
        "Outside this contract, the run found 3 differences from OpenAI.",
        "Loses data or breaks a client",
        "ignored tools.choice_none",
        PROBES["tools.choice_none"].impact,
        f"error {rule.id}",
        "Refused or changed",
        "rejected params.stop",
        "By layer",
        "Next wirecheck explain stream.basic",
    ]
    places = [text.index(words) for words in in_order]
    assert places == sorted(places)
    assert text.count("failed stream.basic") == 1 and "broken stream.basic" not in text
    assert text.endswith("Cost 12 requests, 3,400 input and 56 output tokens, 7.8 s")


@pytest.mark.slow
@pytest.mark.parametrize(("columns", "contract"), [(80, ""), (80, "basic"), (120, "openai-parity")])
@pytest.mark.parametrize("step", [1, 8])
def test_it_fits_one_screen_however_much_is_wrong(screen, columns, contract, step):
    findings = tuple(Finding(rule.id, rule.severity, "seen", exchanges=(0,)) for rule in [*RULES.values()][::step])
    run = built(*(result(name, "ignored", "word " * 30) for name in [*PROBES][::step]), findings=findings)
    text = screen(run, *(("--contract", contract) if contract else ()), columns=columns)
    not_tested = "".join(re.findall(r"^  Not tested .*\n(?:  .*\n)*", text, re.MULTILINE))
    assert len(text.splitlines()) <= 50 + max(0, len(not_tested.splitlines()) - 5)
    assert "--full shows the whole report" in unwrapped(text)


def test_what_is_folded_is_still_named_and_comes_in_full_when_asked_for(screen):
    names = [name for name in PROBES if name.startswith(("tools.", "messages.")) and name != "messages.system"]
    run = built(*(result(name, "ignored") for name in names))
    folded, full = (unwrapped(screen(run, *options)) for options in ((), ("--full",)))
    assert set(names) <= set(folded.replace(",", " ").split())
    assert [PROBES[names[-1]].impact in text for text in (folded, full)] == [False, True]


def test_a_contract_that_holds_with_warnings_says_so(screen):
    assert "holds in what was tested, with 1 warning." in screen(built(result("stream.done", "ignored")))


def test_what_matches_or_was_not_asked_for_is_not_listed(screen):
    text = screen(built(result("params.seed", "skipped", "not selected"), result("params.n", "honoured")))
    assert "params.seed" not in text
    assert "params.n" not in text
    assert "kipped" not in text
    assert "By layer as expected endpoint 1 params 2" in unwrapped(text)
    assert f"7 of wirecheck's {len(PROBES)} probes reached a verdict, in chat and chat-stream." in unwrapped(text)


def test_a_contracts_run_does_not_count_the_probes(screen):
    text = unwrapped(screen(built(contract="basic"), "--contract", "basic"))
    assert "The run tested only what its contract needs." in text
    assert str(len(PROBES)) not in text


def test_only_a_pass_names_all_that_was_not_tested(screen):
    def gaps(run, *options):
        return unwrapped(screen(run, "--contract", "agent-wide.yaml", *options)).partition("Not tested")[2]

    names = [name for name in PROBES if name.startswith("tools.")][:20]
    Path("agent-wide.yaml").write_text(f"rows: [probe: stream.basic, {{probe: [{', '.join(names)}], undecided: pass}}]")
    failing = built(result("stream.basic", "broken"))
    assert names[-1] in gaps(built()) and names[-1] in gaps(failing, "--full")
    assert names[-1] not in gaps(failing) and "and 8 more" in gaps(failing)


@pytest.mark.parametrize(
    ("reason", "stopped", "advice"),
    [("not_quick", None, "check without --quick"), ("budget", Stop.BUDGET, "let the run finish")],
)
def test_the_advice_on_what_was_not_tested_fits_the_run(screen, reason, stopped, advice):
    skipped = replace(result("stream.done", "skipped", exchanges=()), reason=reason)
    Path("c.yaml").write_text("rows: [probe: stream.basic, {probe: stream.done, undecided: pass}]")
    text = unwrapped(screen(built(skipped, stopped=stopped), "--contract", "c.yaml"))
    assert f"stream.done. To test that, {advice}." in text


def test_a_verdict_on_part_of_a_contract_says_how_large_the_part_is(screen):
    text = unwrapped(screen(built(only=("stream.done",))))
    assert re.search(r'"basic" holds in what was tested. .* 1 of its \d\d rows: 1 passed', text)
    assert " of its " not in screen(built())


def test_the_engines_own_words_for_what_was_not_selected_are_folded():
    assert Digest(checked()).skipped == []


def test_a_server_with_only_chat_completions_is_told_so_once(screen):
    text = screen(checked("chat-only", only=("endpoint.chat", "responses", "embeddings")), columns=140)
    assert "does not offer the Responses API or embeddings" in unwrapped(text)
    assert text.lower().count("responses") == 1


def test_rows_that_fail_for_one_missing_api_come_as_one_without_advice_on_each(screen):
    text = screen(
        checked("chat-only", only=("endpoint.chat", "responses", "embeddings")), "--contract", "openai-parity"
    )
    rows = re.findall(
        r"failed \S+ and (\d+) more missing: .*?does not offer (the Responses API|embeddings)", unwrapped(text)
    )
    assert [api for _, api in rows] == ["the Responses API", "embeddings"]
    assert text.count("\n  failed") == 2
    assert f"{sum(int(more) + 1 for more, _ in rows)} failed" in text
    assert "Application" not in text


def test_an_api_that_a_stopped_run_never_reached_is_not_called_missing(screen):
    spent = "the token budget was spent"
    run = built(
        result("responses.basic", "skipped", spent),
        result("embeddings.basic", "skipped", spent, exchanges=()),
        stopped=Stop.BUDGET,
        bugs=("params.n crashed with KeyError",),
    )
    text = unwrapped(screen(run))
    assert "This server" not in text
    assert f"responses.basic, embeddings.basic: {spent}" in text
    assert f"The run stopped early: {spent}." in text
    assert "A bug in wirecheck, not in the server: params.n crashed with KeyError" in text


def test_a_part_that_differs_is_not_hidden_by_its_probe(screen):
    refused = {"expected": ("rejected",)}
    run = built(
        result("params.temperature_range", "rejected", **refused),
        result("params.temperature_range.low", "rejected", **refused),
        result("params.temperature_range.high", "accepted", "5 got a 200", **refused),
        result("errors.context_length", "ignored", "unstreamed: a 200"),
        result("errors.context_length.unstreamed", "ignored", "a 200"),
        result("errors.context_length.streamed", "rejected", "a 400"),
    )
    text = unwrapped(screen(run))
    assert "accepted params.temperature_range high: 5 got a 200" in text
    assert "Also rejected, streamed in chat: a 400" in text


def test_results_in_no_catalogue_are_shown(screen):
    text = unwrapped(screen(built(result("replay.3", "broken", "a 500"), result("custom.invoice", "honoured"))))
    assert "failed replay.3 broken: a 500" in text
    assert "replay . 1 custom 1 ." in text


def test_a_failed_row_comes_with_the_contracts_fallback(screen):
    text = unwrapped(screen(built(result("stream.basic", "broken", "a 500"))))
    assert 'The contract "basic" does not hold.' in text
    assert f"failed stream.basic {PROBES['stream.basic'].impact}" in text
    assert "Seen broken: a 500 Application send requests unstreamed Server" in text


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_lines_fit_the_terminal(screen, columns):
    run = built(result("params.frequency_penalty", "ignored", "word " * 50), result("stream.basic", "broken"))
    lines = [line for line in screen(run, columns=columns).splitlines() if not line.startswith("Next")]
    assert max(map(len, lines)) <= columns


@pytest.mark.slow
@pytest.mark.parametrize(("environment", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal_unless_refused(tmp_path, environment, coloured):
    path = saved(built(result("params.n", "ignored")), tmp_path / "run.json")
    ours, theirs = pty.openpty()
    command = [*COMMAND, "report", str(path)]
    subprocess.run(command, stdout=theirs, check=True, env=os.environ | {"TERM": "xterm", "NO_COLOR": ""} | environment)
    output = os.read(ours, 65536)
    os.close(ours), os.close(theirs)
    assert b"wirecheck" in output
    assert (b"\x1b[" in output) is coloured


def test_no_colour_when_piped(screen):
    assert "\x1b" not in screen(built(result("params.n", "ignored")))


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_redrawn_on_a_terminal_and_plain_elsewhere(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(ticker, "_SPARSE_SECONDS", 0.01)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    with progress.progress_display() as update:
        update(Progress(0.3, 17, 200.0))
        deadline = time.monotonic() + 10
        while "30%, about 3 min left, 17 requests" not in stream.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
    shown = stream.getvalue()
    assert "30%, about 3 min left, 17 requests" in shown
    assert shown.endswith("\r\x1b[K") if terminal else "\x1b" not in shown and "\r" not in shown
