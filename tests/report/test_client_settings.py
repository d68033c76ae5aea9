"""`report --settings-for`. benchmarks/clients/settings.py tries its output with the real clients."""

import ast
import json
import shlex
import tomllib
from dataclasses import replace

import pytest
import yaml
from click.shell_completion import ShellComplete
from click.testing import CliRunner

from benchmarks.clients.settings import CASES, probes_for, refusing, without_comments
from wirecheck.cli.main import main
from wirecheck.contracts.running import run_contract
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.probes.catalogue import result_ids
from wirecheck.report.client_settings import TABLES
from wirecheck.report.client_settings.observed import CEILING, OVERFLOW
from wirecheck.report.client_settings.table import ids_in, load_table
from wirecheck.report.client_settings.writing import ClientSettings
from wirecheck.rules.clients import RECORDS
from wirecheck.wire.modes import MODES
from wirecheck.wire.run import Result, Run, RunTarget, Stop
from wirecheck.wire.runfile import dump_run
from wirecheck.wire.vocabulary import Verdict

URL = "http://127.0.0.1:1/v1"
KEY = "sk-not-for-any-output"
READERS = {
    "pi": lambda text: json.loads(without_comments(text)),
    "opencode": lambda text: json.loads(without_comments(text)),
    "codex": tomllib.loads,
    "litellm": yaml.safe_load,
    "pydantic-ai": lambda text: [node.value for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant)],
}


def made_up(verdicts=None, *, model="m", summary="as made up", window=100_000, **more):
    """A run in which all works, but for `verdicts`. A key without a mode stands for every mode."""
    verdicts = {CEILING: "accepted"} | (verdicts or {})
    accepted = {name for client in TABLES for n in load_table(client).needs if len(n.accept) == 1 for name in n.probes}
    accepted = {name for name in accepted if name.startswith("params.")}
    results = []
    for identifier in dict.fromkeys(result_ids()):
        name = identifier.partition("@")[0]
        verdict = verdicts.get(identifier, verdicts.get(name, "accepted" if name in accepted else "honoured"))
        facts = {"window_at_least": window, "window_at_most": window + 9} if window and "overflow" in name else {}
        if verdict:
            results.append(Result(identifier, Verdict(verdict), summary, facts=facts))
    return Run(RunTarget(URL, model), tuple(results), **more)


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def printed(client, *runs, flags=()):
        for number, run in enumerate(runs):
            (tmp_path / f"{number}.json").write_text(dump_run(run), "utf-8")
        files = [f"{number}.json" for number in range(len(runs))]
        return CliRunner().invoke(main, ["report", *files, "--settings-for", client, *flags], catch_exceptions=False)

    return printed


def words(done):
    return " ".join(word for word in done.stdout.split() if word not in ("#", "//"))


def mock(*faults, **limits):
    return create_app(faults, seed=1, token_delay=0.0, **({"window": 200_000, "output_limit": 64_000} | limits))


def run_on(url, client, *apis):
    return run_contract(Target(url, "mock-1", KEY), Options(only=probes_for(client, apis)), None)


@pytest.mark.parametrize("client", TABLES)
def test_a_table_names_only_results_slots_and_records_that_exist(client):
    table, known = load_table(client), {*result_ids()}
    for need in table.needs:
        for name in (*need.probes, *need.instead, *need.replaces):
            assert (ids := ids_in(name, tuple(MODES))), name
            assert {*ids} <= known
    slots = "\n".join([table.template, *table.blocks.values()]).split()
    lines = [*(need.switch for need in table.needs), *(route.lines for route in table.routes)]
    assert {f"@{slot}" for each in (*lines, table.limits.window_lines, table.limits.output_lines) for slot in each} <= {
        *slots
    }
    assert {route.record for route in table.routes} <= {"", *RECORDS}
    assert client in {case.client for case in CASES}


@pytest.mark.slow
@pytest.mark.parametrize("client", TABLES)
def test_with_every_switch_the_file_can_be_read_and_foreign_text_stays_text(settings, client):
    model, table = "a\"b\\c $key #ü: {x}'", load_table(client)
    needs = [need for need in table.needs if need.switch]
    kept = {name for need in needs for name in need.instead} | {"tools.call"}
    failing = {name: "rejected" for need in needs for name in need.probes if name not in kept}
    absent = ("anthropic",) if client == "codex" else ("responses", "anthropic")
    summary = 'no\nraise = "x"\r\u2028\x1b[0m {env:HOME} {file:/x}'
    done = settings(client, made_up(failing, model=model, summary=summary, absent=absent))
    read = json.dumps(READERS[client](done.stdout))
    assert json.dumps(model) in read
    assert URL in read
    assert "raise" not in read
    assert "is rejected: no\\nraise" in words(done)
    assert done.stdout.replace("\n", "").isprintable()
    assert client != "opencode" or ("{env:HOME}" not in done.stdout and "{file:" not in done.stdout)


def test_a_switch_comes_with_its_result_and_only_where_it_is_called_for(settings):
    done = settings(
        "PI", made_up({"params.store@chat-stream": "rejected", "params.max_completion_tokens@chat": "rejected"})
    )
    assert done.exit_code == 0
    assert READERS["pi"](done.stdout)["providers"]["wirecheck"]["compat"] == {"supportsStore": False}
    assert "params.store@chat-stream is rejected" in words(done)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("client", "verdicts", "more", "status", "said"),
    [
        ("codex", {}, {}, 0, "Codex works"),
        ("codex", {"params.forms.client_metadata": "rejected"}, {}, 1, "No setting fixes this"),
        ("codex", {}, {"absent": ("responses",)}, 1, "no Responses API"),
        ("codex", {}, {"window": 4_096}, 1, "Give the model a larger window"),
        ("codex", {}, {"window": 0}, 3, "--only profile.codex-window"),
        ("codex", {"tools.call": "inconclusive"}, {}, 3, "--only tools.call@responses-stream"),
        ("codex", {"tools.call@responses-stream": None}, {}, 3, "did not test tools.call"),
        ("codex", {}, {"stopped": Stop.BUDGET}, 3, "did not finish"),
        ("codex", {"tools.call": "rejected"}, {"stopped": Stop.ACCESS_LOST}, 3, "not known"),
        ("codex", {"tools.forms.additional_tools": "rejected"}, {}, 0, "Codex works"),
        ("codex", {"tools.forms.additional_tools": "rejected"}, {"model": "gpt-6.2-sol"}, 1, "knows by name"),
        ("pi", {"tools.call@chat-stream": "rejected"}, {}, 0, '"api": "openai-responses"'),
        ("pi", {"tools.call": None, "tools.call@chat-stream": "rejected"}, {}, 3, "not known"),
        ("pi", {CEILING: "rejected"}, {}, 3, "4,096 is a guess"),
        (
            "pi",
            {"params.max_tokens": "rejected", "params.max_completion_tokens": "rejected"},
            {"absent": ("responses", "anthropic")},
            1,
            "No setting fixes this",
        ),
        ("pydantic-ai", {"tools.call@responses-stream": "ignored"}, {}, 0, "OpenAIChatModel("),
        ("pydantic-ai", {"responses.basic": "rejected"}, {"absent": ("chat", "anthropic")}, 1, "without a type"),
        ("pydantic-ai", {"params.defaults.stream_false": "rejected"}, {}, 1, "sends stream: false"),
        *(
            (client, {"tools.schema_keywords.choice_auto": "rejected"}, {}, 1, "sends tool_choice: auto")
            for client in ("pydantic-ai", "codex", "opencode")
        ),
    ],
)
def test_the_status_is_0_only_where_all_that_the_client_needs_was_shown(settings, client, verdicts, more, status, said):
    done = settings(client, made_up(verdicts, **more))
    assert (done.exit_code, said in words(done)) == (status, True), done.stdout
    assert bool(done.stderr) == bool(status)


@pytest.mark.parametrize(
    ("runs", "flags", "said"),
    [
        ([Run()], (), "names no endpoint"),
        ([Run(RunTarget(URL, "a")), Run(RunTarget(URL, "b"))], (), "different endpoints or models"),
        ([Run(RunTarget(URL, "{file:~/x}"))], (), "as plain text"),
        ([Run(RunTarget(URL, "a\nb"))], (), "as plain text"),
        ([Run(RunTarget(URL, "a"))], ("--html", "a.html"), "Leave out --html"),
    ],
)
def test_bad_input(settings, runs, flags, said):
    done = settings("opencode", *runs, flags=flags)
    assert (done.exit_code, done.stdout) == (2, "")
    assert said in done.stderr


def test_the_newest_run_decides_in_any_order_of_the_files(settings):
    old = made_up(started="2030-01-01T10:00:00Z")
    new = made_up({"tools.round_trip": "ignored"}, started="2030-01-02T10:00:00Z")
    assert [settings("codex", *runs).exit_code for runs in ((old, new), (new, old))] == [1, 1]


def test_the_shell_completes_a_client():
    found = ShellComplete(main, {}, "wirecheck", "_X").get_completions(["report", "--settings-for"], "p")
    assert [each.value for each in found] == ["pi", "pydantic-ai"]


@pytest.mark.slow
@pytest.mark.parametrize(("window", "status"), [(200_000, 0), (4_096, 1)])
def test_the_commands_that_it_gives_decide_what_was_open(settings, window, status):
    with running(mock("resp-non-function-tool-refused", window=window, output_limit=2_000)) as url:
        run = run_on(url, "codex")
        run = replace(run, results=tuple(each for each in run.results if each.feature != "params.store"))
        done = settings("codex", run)
        assert done.exit_code == 3
        for line in done.stdout.splitlines():
            if line.startswith("#   wirecheck "):
                done = CliRunner().invoke(main, shlex.split(line[1:])[1:], env={"WIRECHECK_API_KEY": KEY})
    assert done.exit_code == status, done.stdout
    assert tomllib.loads(done.stdout)["web_search"] == "disabled"
    assert KEY not in done.output


@pytest.mark.slow
@pytest.mark.parametrize("faults", [(), ("context-overflow-silently-cut",)])
def test_the_command_for_the_window_finds_it(settings, faults):
    with running(mock(*faults, window=2_048, output_limit=1_024)) as url:
        run = run_on(url, "pi", "chat")
        done = settings("pi", run)
        for line in done.stdout.splitlines():
            if line.startswith("//   wirecheck "):
                done = CliRunner().invoke(main, shlex.split(line[2:])[1:], env={"WIRECHECK_API_KEY": KEY})
    assert 1_500 < READERS["pi"](done.stdout)["providers"]["wirecheck"]["models"][0]["contextWindow"] <= 2_048
    assert "To test what is missing" not in done.stdout
    assert ("cut silently" in words(done)) == bool(faults)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("client", "fault", "status", "said"),
    [
        ("pi", "needs-reasoning-content-back", 0, "pi works"),
        ("pi", "needs-thought-signature-back", 1, "--repair"),
        ("pi", "stream-options-rejected", 0, '"supportsUsageInStreaming": false'),
        ("pi", "weak-model", 3, "only when it was forced"),
        ("opencode", "comment-sent-as-data", 1, "--repair"),
    ],
)
def test_on_the_mock(settings, client, fault, status, said):
    with running(mock("chat-only", fault)) as url:
        done = settings(client, run_on(url, client))
    assert (done.exit_code, said in words(done)) == (status, True), done.stdout


@pytest.mark.slow
def test_the_limit_is_the_one_that_the_refusal_names_and_a_header_of_the_run_is_not_forgotten(settings):
    with running(refusing(mock(output_limit=3_000), ["store"])) as url:
        target = Target(url, "mock-1", KEY, headers={"x-team": "search"})
        done = settings("pi", run_contract(target, Options(only=probes_for("pi", ["chat"])), None))
    assert READERS["pi"](done.stdout)["providers"]["wirecheck"]["models"] == [{"id": "mock-1", "maxTokens": 3_000}]
    assert (done.exit_code, "fields: x-team" in words(done)) == (3, True)


@pytest.mark.slow
def test_what_the_user_added_is_named_though_some_probes_leave_it_out(settings):
    with running(mock("chat-only")) as url:
        target = Target(url, "mock-1", KEY, headers={"x-token": "a-secret-of-the-test"}, extra_body={"user": "a"})
        run = run_contract(target, Options(only=("endpoint", "errors"), modes=("chat",)), None)
    assert "fields: user and x-token" in words(settings("litellm", run))


@pytest.mark.slow
def test_a_default_run_decides_all_but_the_window():
    with running(mock()) as url:
        run = run_contract(Target(url, "mock-1", KEY), Options(), None)
    for client in TABLES:
        settled = ClientSettings(client, [run], ["run.json"])
        assert (settled.choice.untested, settled.choice.faults) == ([], {}), client
        assert {*settled.choice.doubts} <= {OVERFLOW}, client
        assert settled.choice.route == load_table(client).routes[0]
