import json
from dataclasses import replace

import pytest

from tests.support.commands import wirecheck
from tests.support.replies import ASK, ERROR, call, changed, chat, completion, exchange, sse, text_chunks
from wirecheck.rules.rule import EXAMINERS, Scope
from wirecheck.wire.exchange import Ending
from wirecheck.wire.runfile import exchange_to_json, load_run

KEY = "sk-live-0123456789abcdef"
CHAT = "https://h/v1/chat/completions"


def lint(*arguments, **options):
    return wirecheck("lint", *arguments, **options)


def lines(*exchanges):
    stored = (exchange_to_json(each) for each in exchanges)
    return "".join(json.dumps({name: record[name] for name in ("request", "response")}) + "\n" for record in stored)


def test_findings_are_grouped_with_a_count_and_one_example(tmp_path):
    (log := tmp_path / "log.jsonl").write_text(lines(chat(), exchange("files", ASK, {}), chat(n=2), chat(n=3)))
    result = lint(log, "--json", tmp_path / "run.json")
    assert result.exit_code == 1
    assert result.stdout.splitlines()[:7] == [
        "127.0.0.1  m-1  3 exchanges",
        "  error    params.choice_count  in 2 exchanges",
        "           `n` is 2, and the reply has 1 choice",
        f"           {log}:3, $.choices",
        "",
        "Linted 3 exchanges: 2 errors, 0 warnings, 0 notes",
        "Skipped 1 exchange of other traffic.",
    ]
    run = load_run((tmp_path / "run.json").read_bytes())
    assert [(finding.id, finding.exchanges) for finding in run.findings] == [("params.choice_count", (1, 2))]
    assert (len(run.exchanges), run.target.base_url, run.target.model) == (3, "http://127.0.0.1/v1", "m-1")
    assert (run.lint.examined, run.lint.passed_over, run.lint.unreadable) == (3, {"other_route": 1}, 0)
    assert "params.choice_count  in 2 exchanges" in lint(tmp_path / "run.json").stdout


def test_a_warning_alone_exits_0_and_standard_input_is_read():
    for arguments in ((), ("-",)):
        result = lint(*arguments, input=sse(text_chunks()[:-1]))
        assert result.exit_code == 0
        assert "stream.done_missing" in result.stdout
        assert "standard input, event 8" in result.stdout


def test_damage_exits_2_and_the_rest_is_linted():
    result = lint("-", input=lines(chat()) + "{oops\n" + lines(chat(n=2)))
    assert result.exit_code == 2
    assert "standard input:2: it is not valid JSON" in result.stderr
    assert "params.choice_count" in result.stdout


def test_an_unknown_format_leaves_an_earlier_report_alone(tmp_path):
    (report := tmp_path / "run.json").write_text("earlier")
    result = lint("-", "--json", report, input="hello")
    assert (result.exit_code, result.stdout, report.read_text()) == (2, "", "earlier")
    assert "The formats are HAR" in result.stderr


def test_the_report_never_overwrites_its_input(tmp_path):
    (log := tmp_path / "log.jsonl").write_text(lines(chat()))
    assert lint(log, "--json", log).exit_code == 2
    assert log.read_text() == lines(chat())


def test_no_key_and_no_escape_code_reaches_any_output(tmp_path):
    record = json.loads(lines(chat({"error": f"\x1b[2J bad key {KEY}"}, model="\x1b]0;m")))
    record["request"] |= {
        "url": f"https://u:{KEY}@h/v1/chat/completions?key={KEY}",
        "headers": {"Authorization": f"Bearer {KEY}"},
    }
    login = changed(record, "request.url", "https://h/login", "request.body", "password=hunter2")
    result = lint("-", "--json", tmp_path / "run.json", input=f"{json.dumps(record)}\n{json.dumps(login)}", color=True)
    assert "bad key REDACTED" in result.output
    for secret in (KEY, "hunter2", "\x1b"):
        assert secret not in result.output + (tmp_path / "run.json").read_text()


def recorded(method, url, reply, request=None, status=200):
    asked = {"method": method, "url": url, "body": request}
    return json.dumps({"request": asked, "response": {"status": status, "body": reply}}) + "\n"


def test_everything_is_accounted_for_and_nothing_linted_exits_3(tmp_path):
    (tmp_path / "a.jsonl").write_text(
        recorded("GET", "https://h/", "<html>")
        + recorded("GET", "https://h/models", "<html>")
        + recorded("POST", "https://h/surveys/responses", {"saved": True}, {"answers": []})
        + recorded("POST", "https://h/v1/embeddings", {"embeddings": []}, {"model": "m", "texts": ["a"]})
        + recorded("POST", "https://h/v1/chat/completions", "", ASK)
        + recorded("POST", "https://h/v1/chat/completions", "[REDACTED]", ASK)
        + recorded("POST", "https://h/v1/chat/completions", "", ASK, status=0)
    )
    (tmp_path / "notes.txt").write_text("Hello.")
    (tmp_path / "socket.yaml").write_text("interactions:\n- {direction: sent, data: a}\n")
    result = lint(tmp_path)
    assert result.exit_code == 3
    assert [line for line in result.stdout.splitlines() if line.startswith("Skipped")] == [
        "Skipped 1 exchange of other traffic.",
        "Skipped 3 exchanges of another vendor's own API.",
        "Skipped 2 exchanges whose reply was recorded without its body.",
        "Skipped 1 exchange with no reply.",
        "Skipped 1 file of a protocol other than HTTP.",
        "Skipped 1 file in no known format.",
    ]


def test_a_list_of_models_is_ours_where_its_base_url_serves_chat():
    listed = recorded("GET", "https://h/v1/models", {"models": []})
    for base, status in (("https://h/v1", 1), ("https://h/compatible/v1", 0)):
        result = lint("-", input=listed + recorded("POST", f"{base}/chat/completions", completion(), ASK))
        assert (result.exit_code, "endpoint.models_unreadable" in result.stdout) == (status, bool(status))


@pytest.mark.parametrize("body", [json.dumps(ASK)[:-9] + "...[truncated]", repr(ASK), json.dumps(json.dumps(ASK))])
def test_a_request_that_cannot_be_read_is_no_pass(tmp_path, body):
    log = recorded("POST", CHAT, completion(), body)
    result = lint("-", "--json", tmp_path / "run.json", input=lines(chat()) + log)
    assert result.exit_code == 3 and "is not a JSON object" in result.stdout and "standard input:2" in result.stdout
    assert load_run((tmp_path / "run.json").read_bytes()).lint.partly_judged == {"unreadable_request": 1}
    assert lint("-", input=log + lines(chat(n=2))).exit_code == 1
    assert lint("-", input=lines(chat()) + recorded("POST", CHAT, ERROR, body, status=400)).exit_code == 0


@pytest.mark.parametrize(
    "cut", [{"messages": "[truncated]"}, {"messages": ["[Object]"]}, {"messages": None}, {"tools": "[truncated]"}]
)
def test_a_request_with_a_part_cut_out_is_no_pass(cut):
    result = lint("-", input=recorded("POST", CHAT, completion(), ASK | cut))
    assert result.exit_code == 3 and "is cut" in " ".join(result.stdout.split())


@pytest.mark.parametrize("status", [400, 429, 500])
def test_errors_alone_are_no_pass(status):
    failed = recorded("POST", CHAT, ERROR, ASK, status=status)
    listed = recorded("GET", "https://h/v1/models", {"object": "list", "data": []})
    logs = failed, failed + listed, failed + lines(chat())
    assert [lint("-", input=log).exit_code for log in logs] == [3, 3, 0]


@pytest.mark.parametrize("status", [200, 0])
def test_a_call_without_its_reply_is_no_pass_beside_a_sound_one(status):
    result = lint("-", input=lines(chat()) + recorded("POST", CHAT, "", ASK, status=status))
    assert result.exit_code == 3 and "Could not tell" in result.stdout


@pytest.mark.parametrize(("schema", "status"), [({"type": "object"}, 0), ({"$ref": "https://h/other.json"}, 3)])
def test_a_strict_schema_that_cannot_be_checked_is_no_pass(schema, status):
    strict = {"name": "weather", "strict": True}
    as_output = ASK | {"response_format": {"type": "json_schema", "json_schema": strict | {"schema": schema}}}
    as_tool = ASK | {"tools": [{"type": "function", "function": strict | {"parameters": schema}}]}
    assert lint("-", input=recorded("POST", CHAT, completion("{}"), as_output)).exit_code == status
    assert lint("-", input=recorded("POST", CHAT, completion(calls=[call()]), as_tool)).exit_code == status


def test_a_redirect_or_half_a_body_is_no_pass():
    redirect = recorded("POST", CHAT, "Moved.", ASK, status=307)
    assert [lint("-", input=log).exit_code for log in (redirect, redirect + lines(chat()))] == [3, 0]
    assert lint("-", input=json.dumps(exchange_to_json(replace(chat(), ending=Ending.TIMED_OUT)))).exit_code == 3


def test_a_rule_that_crashes_is_no_pass(monkeypatch):
    monkeypatch.setitem(EXAMINERS, Scope.ANY, [lambda _: 1 / 0])
    result = lint("-", input=lines(chat()))
    assert result.exit_code == 3 and "A bug in wirecheck" in result.stdout


def test_a_reply_alone_passes_and_is_said_to_be_alone():
    result = lint("-", input=json.dumps(completion()))
    assert result.exit_code == 0 and "without a request body" in " ".join(result.stdout.split())
