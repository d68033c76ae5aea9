"""A verdict says what it leaves out, has one number of rows, and leads from a failure to the recording."""

import json
import shlex
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import pytest

from tests.contracts.test_pytest_plugin import run_pytest
from tests.support.contracts import KEY, MODEL, check, contract_of, mock, user, wirecheck, written
from wirecheck.contracts.held import held_by, holding
from wirecheck.contracts.judgement import RecordedExchange
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import ContractError
from wirecheck.engine.target import Target
from wirecheck.report.judgement_json import judgement_json
from wirecheck.report.recorded import pair_command
from wirecheck.soak.judging import judge_run
from wirecheck.wire.exchange import Exchange, Request, Response
from wirecheck.wire.run import Finding, Result, Run, RunTarget
from wirecheck.wire.runfile import dump_run, exchange_to_json
from wirecheck.wire.vocabulary import Severity, Verdict

APP = """
format: 2
recording: my traffic.jsonl
not_tested: [{what: the tool <mcp>, how: run the application}]
rows:
  - {probe: endpoint.chat, recorded: 3}
  - {probe: params.seed, undecided: pass}
  - {rule: "stream.role_*", undecided: pass}
"""
CHAT = Exchange(Request("POST", "http://x/v1/chat/completions", {}, b'{"model": "m"}'), Response(200, {}, b"{}"))
PAIR = "wirecheck pair 'my traffic.jsonl' http://x/v1 --exchange 3 --model-b m"


def run_with(verdict=Verdict.HONOURED, **more):
    chat = Result("endpoint.chat", verdict, "seen", exchanges=(0,), facts={"not_tested": ["cache markers"]})
    seed = Result("params.seed@chat", Verdict.HONOURED, "seen")
    streamed = Result("params.seed@chat-stream", Verdict.INCONCLUSIVE, "the model never varies")
    other = Result("stream.done", Verdict.HONOURED, "seen", facts={"not_tested": ["no row asks for this"]})
    return Run(RunTarget("http://x/v1", "m"), (chat, seed, streamed, other), exchanges=(CHAT,), **more)


def left_out(judgement):
    return [each.what for each in judgement.not_tested]


def test_a_judgement_gathers_what_the_files_the_results_and_the_undecided_rows_leave_out(tmp_path):
    written(tmp_path, APP, "parent.yaml")
    contract = contract_of(tmp_path, "format: 2\nextends: parent.yaml\nnot_tested: [{what: audio, how: listen}]")
    judgement = judge(run_with(), contract)
    assert judgement.exit_status == 0
    assert left_out(judgement)[:4] == ["the tool <mcp>", "audio", "cache markers", "params.seed@chat-stream"]
    assert left_out(judgement)[4:] == ["rule:stream.role_*"]
    assert judgement.rows[0].recorded == RecordedExchange("my traffic.jsonl", "3")


def test_what_a_waiver_lets_pass_undecided_is_not_tested_and_what_it_saw_fail_is(tmp_path):
    contract = contract_of(tmp_path, "rows: [probe: endpoint.chat]\nwaivers: [{id: endpoint.chat, reason: r}]")
    assert "endpoint.chat" in left_out(judge(run_with(Verdict.INCONCLUSIVE), contract))
    assert "endpoint.chat" not in left_out(judge(run_with(Verdict.BROKEN), contract))


def test_the_comments_of_an_older_derived_contract_are_kept_also_in_its_run(tmp_path):
    contract = contract_of(tmp_path, "# Not tested: the field plugins.\n# Another comment.\nrows: [probe: params.seed]")
    held = held_by(holding(Run(), contract, Target("http://x/v1").redactor))
    assert left_out(contract) == left_out(held) == ["the field plugins"]


def reports_of(folder, *runs):
    """The text of each format, by its name."""
    paths = [folder / f"run{number}.json" for number in range(len(runs))]
    for path, run in zip(paths, runs, strict=True):
        path.write_text(dump_run(run))
    files = {name: folder / name for name in ("markdown", "html", "junit")}
    flags = [word for name, path in files.items() for word in (f"--{name}", path)]
    shown = wirecheck("report", *paths, "--contract", written(folder, APP), *flags).stdout
    texts = {"terminal": shown, **{name: path.read_text() for name, path in files.items()}}
    assert "<mcp>" not in texts["html"] + texts["markdown"] + texts["junit"]
    return {name: " ".join(unescape(text).replace("\\", "").replace("`", "").split()) for name, text in texts.items()}


@pytest.mark.parametrize("targets", [1, 2])
def test_every_format_names_what_was_not_tested_under_the_verdict(tmp_path, targets):
    for name, text in reports_of(tmp_path, *[run_with()] * targets).items():
        assert 'The contract "app" holds in what was tested' in text, name
        for words in ("the tool <mcp>. To test that, run the application.", "cache markers", "seed@chat-stream"):
            assert text.count(words) >= targets, (name, words)


def test_every_format_leads_from_a_failed_row_to_its_recorded_exchange(tmp_path):
    run = run_with(Verdict.BROKEN)
    for name, text in reports_of(tmp_path, run).items():
        assert "exchange 3 of my traffic.jsonl" in text and PAIR in text, name
    assert judgement_json(judge(run, contract_of(tmp_path, APP)), run)["rows"][0]["found"][0]["pair"] == PAIR


def test_a_finding_stands_for_the_exchange_of_the_row_in_whose_reply_it_was(tmp_path):
    finding = Finding("endpoint.role_wrong", Severity.ERROR, "seen", exchanges=(0,))
    contract = contract_of(tmp_path, APP + "  - rule: endpoint.role_wrong")
    assert judge(run_with(findings=(finding,)), contract).rows[-1].recorded == RecordedExchange("my traffic.jsonl", "3")


def test_the_pair_command_goes_where_the_rows_request_went(tmp_path):
    url, headers = "http://e/deployments/small/embeddings?api-version=1&a=b", {"api-key": "REDACTED"}
    run = replace(run_with(), exchanges=(replace(CHAT, request=Request("POST", url, headers, b'{"model": "e; ls"}')),))
    command = pair_command(RecordedExchange("-$x.jsonl", "2"), judge(run, contract_of(tmp_path, APP)).rows[0], run)
    assert shlex.split(command)[2:4] == ["./-$x.jsonl", "http://e/deployments/small?api-version=1&a=b"]
    assert shlex.split(command)[4:] == ["--exchange", "2", "--auth-header-a", "api-key", "--model-b", "e; ls"]


REPLAYED = Result("replay.0", Verdict.BROKEN, "seen")
FOUND = tuple(Finding(f"stream.role_{name}", Severity.ERROR, "seen") for name in ("repeated", "wrong"))


@pytest.mark.parametrize(
    "run",
    [
        run_with(),
        run_with(findings=FOUND),
        run_with(only=("endpoint.chat",)),
        run_with(only=("rule:stream.role_*",)),
        run_with(skip=("rule:stream.role_*",)),
        run_with(modes=("chat",)),
        run_with(stopped="budget"),
        replace(run_with(), results=(*run_with().results, REPLAYED)),
    ],
)
def test_a_contract_has_one_number_of_rows(tmp_path, run):
    for name, text in reports_of(tmp_path, run).items():
        assert " 3 rows: " in text.replace(">", " "), name
    suite = ElementTree.parse(tmp_path / "junit").find("testsuite")
    in_json = judgement_json(judge(run, contract_of(tmp_path, APP)), run)["rows"]
    ids = {"endpoint.chat", "params.seed", "rule:stream.role_*"}
    assert {case.get("name") for case in suite.iter("testcase")} == {row["id"] for row in in_json} == ids
    assert (suite.get("tests"), len(in_json)) == ("3", 3)


def test_the_row_of_a_glob_names_what_it_found_and_is_waived_rule_by_rule(tmp_path):
    reports_of(tmp_path, run := run_with(findings=FOUND))
    (failure,) = ElementTree.parse(tmp_path / "junit").iter("failure")
    assert "stream.role_repeated" in failure.text and "stream.role_wrong" in failure.text
    assert "3 rows." in wirecheck("contract", "show", tmp_path / "app.yaml").stdout
    waiver = "waivers:\n  - {id: stream.role_wrong, reason: r}\n"
    assert judge(run, contract_of(tmp_path, APP + waiver)).listed[-1].state == "failed"
    both = waiver + "  - {id: stream.role_repeated, reason: r}"
    assert judge(run, contract_of(tmp_path, APP + both)).listed[-1].state == "waived"
    with pytest.raises(ContractError, match="by the id of the rule"):
        contract_of(tmp_path, APP + "waivers: [{id: 'rule:*', reason: r}]")


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["-n1"])
def test_pytest_has_those_rows_and_ends_with_the_verdict(tmp_path, workers):
    written(tmp_path, APP, "app.wirecheck.yaml")
    (tmp_path / "run.json").write_text(dump_run(run_with(Verdict.BROKEN, findings=FOUND)))
    done, outcomes = run_pytest(tmp_path, "--wirecheck-run=run.json", workers)
    assert outcomes == {"endpoint.chat": "failure", "params.seed": "pytest.skip", "rule:stream.role_*": "failure"}
    assert all(words in done.stdout for words in (PAIR, "stream.role_repeated", "stream.role_wrong", "3 rows: "))
    assert done.stdout.count("Not tested: the tool <mcp>. To test that, run the application.") == 1


@pytest.mark.slow
def test_the_pair_command_of_a_replayed_request_can_be_pasted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    body = {"messages": [{"role": "system", "content": "Be brief."}, user("Hello")], "stream": True}
    with mock() as url:
        run = check(url, contract_of(tmp_path, json.dumps({"rows": [{"custom": "a", "request": body}]})))
    (tmp_path / "a b.jsonl").write_text(json.dumps(exchange_to_json(run.exchanges[run.result("custom.a").deciding[0]])))
    with mock("role-repeated") as url:
        shown = wirecheck("check", url, "--model", MODEL, "--replay", "a b.jsonl", "--only=replay", "--json=run.json")
        command = json.loads((tmp_path / "run.json").read_text())["judgement"]["replayed"][0]["found"][0]["pair"]
        compared = wirecheck(*shlex.split(command)[1:])
    assert KEY not in command and "1 replayed request: 1 failed" in " ".join(shown.stdout.split())
    assert compared.exit_code == 1 and "stream.role_repeated" in compared.stdout


def test_a_target_that_was_not_reached_holds_nothing(tmp_path):
    judgement = judge_run(Run(not_tested="refused"), contract_of(tmp_path, APP))
    assert (judgement.exit_status, len(judgement.left_out)) == (3, 3)
    assert left_out(judgement) == ["the tool <mcp>"]
