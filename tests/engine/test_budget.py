"""The budget holds whatever the server reports, and each command that checks has one without being told."""

import asyncio
import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.contracts.test_pytest_plugin import run_pytest
from tests.support.commands import wirecheck
from tests.support.endpoints import endpoint, verdicts
from tests.support.gateways import free_port
from wirecheck.contracts import loading
from wirecheck.contracts.running import needs_of
from wirecheck.engine.check import run_check
from wirecheck.engine.forecast import planned_spend
from wirecheck.engine.ledger import Ledger
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.experiment.calls import Call, Reply
from wirecheck.experiment.declaration import wire_probe
from wirecheck.experiment.outcome import honoured
from wirecheck.experiment.trial import together
from wirecheck.hosting.server import running
from wirecheck.proxy.app import Proxy
from wirecheck.wire.budget import DEFAULT_BUDGET
from wirecheck.wire.exchange import Ending, Exchange, Read, Request, Response
from wirecheck.wire.reading import Reading
from wirecheck.wire.recorder import KEPT_OF_A_RUNAWAY
from wirecheck.wire.run import Stop
from wirecheck.wire.size import text_bytes

POST = Request("POST", "http://127.0.0.1/v1/chat/completions", {}, b'{"stream": true}')
LARGE_WINDOW = "context_window: 400000"


def completion(text="hello", **usage):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return {"object": "chat.completion", "choices": [choice]} | ({"usage": usage} if usage else {})


@contextmanager
def answering(body):
    with endpoint(key=None, front=lambda _: (200, {"content-type": "application/json"}, body)) as served:
        yield served


def asking(name, prompt, times):
    async def ask(trial):
        body = {"model": "m", "messages": [{"role": "user", "content": prompt}], "max_tokens": 8}
        await together(trial.ask(Call("/chat/completions", body, sample=number)) for number in range(times))
        return honoured("as_expected")

    return wire_probe(f"custom.{name}", ask, "")


def checked(served, *extra, **options):
    return run_check(Target(served.url, "mock-1"), Options(only=("endpoint.chat",), **options), extra=extra)


@pytest.mark.parametrize("concurrency", [1, 64])
def test_thinking_beyond_the_limit_stops_a_run_within_the_default_budget(concurrency):
    with answering(completion(prompt_tokens=20, completion_tokens=30_000)) as served:
        run = checked(served, asking("many", "Hi", 100), concurrency=concurrency)
    assert run.stopped is Stop.BUDGET
    assert DEFAULT_BUDGET - 31_000 < len(served.seen) * 30_020 <= DEFAULT_BUDGET
    assert verdicts(run)["endpoint.chat"] == "honoured"


@pytest.mark.parametrize("usage", [{}, {"prompt_tokens": 1, "completion_tokens": 1}], ids=["none", "too little"])
@pytest.mark.parametrize(("prompt", "text"), [("word " * 800, "Hi"), ("Hi", "word " * 800)], ids=["in", "out"])
def test_the_length_of_the_text_binds_where_usage_does_not(usage, prompt, text):
    with answering(completion(text, **usage)) as served:
        run = checked(served, asking("many", prompt, 100), budget=10_000, concurrency=16)
    assert run.stopped is Stop.BUDGET
    assert 8 <= len(served.seen) <= 18


def test_a_long_prompt_that_does_not_fit_is_not_sent_and_costs_no_other_check():
    with endpoint(key=None) as served:
        run = checked(served, asking("long", "word " * 20_000, 1), asking("short", "Hi", 20), budget=20_000)
    assert max(len(seen.body) for seen in served.seen) < 10_000
    assert (run.stopped, run.result("custom.long").reason) == (Stop.BUDGET, "budget")
    assert verdicts(run)["custom.short"] == "honoured"


def test_a_window_that_is_planned_within_the_budget_is_measured_within_it():
    options = {"only": ("params.context_overflow@chat",), "window": 10_000}
    budget = planned_spend(Options(**options)).tokens + 2_000
    with endpoint(window=30_000) as served:
        run = served.check(budget=budget, **options)
    assert run.stopped is None and run.result("params.context_overflow@chat").facts["window_at_least"] >= 20_000


def test_a_picture_does_not_count_by_the_length_of_its_base64():
    prose = b" word" * 10_000
    assert text_bytes(prose) == len(prose)
    assert text_bytes(b'"data:image/png;base64,' + b"Ab+/" * 1_000_000 + b'"') < 10_000


def settled(*exchanges):
    ledger = Ledger(1_000)
    for exchange in exchanges:
        ledger.settle(Reply(0, Reading(exchange)))
    return ledger


def test_a_reply_without_usage_is_taken_to_think_as_the_others_do():
    thought = completion(prompt_tokens=5, completion_tokens=502, completion_tokens_details={"reasoning_tokens": 500})
    ledger = settled(
        *(Exchange(POST, Response(200, {}, json.dumps(each).encode())) for each in (thought, completion()))
    )
    assert 1_000 < ledger.output_tokens < 1_010


def test_a_stream_that_never_ends_counts_beyond_the_part_that_is_kept():
    body = (b'data: {"choices": [{"index": 0, "delta": {"content": "word"}}]}\n\n' * 10_000)[:KEPT_OF_A_RUNAWAY]
    response = Response(200, {"content-type": "text/event-stream"}, body, (Read(10, len(body)),))
    ledger = settled(Exchange(POST, response, Ending.TIMED_OUT, "no end", 120))
    assert ledger.output_tokens == 12 * body.count(b"word")


def test_a_request_that_timed_out_counts_against_the_budget():
    async def has_room(ledger):
        async with ledger.room_for(Call("/models"), 10) as room:
            return room

    given_up = Exchange(Request("POST", POST.url, {}, b"word " * 1_000), Response(), Ending.TIMED_OUT)
    assert asyncio.run(has_room(settled())) and not asyncio.run(has_room(settled(given_up)))


@pytest.mark.slow
def test_a_default_run_and_each_built_in_contract_need_no_flag():
    names = [path.stem for path in Path(loading.__file__).with_name("builtin").glob("*.yaml")]
    assert len(names) > 10
    for contract in (None, *map(loading.load_contract, names)):
        for options in (Options(), Options(deep=True)):
            needs = needs_of(options, contract)
            assert planned_spend(*needs).tokens < DEFAULT_BUDGET


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments",
    [
        "URL --repeat 10",
        "URL --repeat 10 --model a --model b",
        "URL --contract window.yaml",
        "URL --contract own.json --repeat 100",
        "URL --only endpoint.chat --replay t.jsonl --repeat 100",
    ],
)
def test_a_plan_above_the_default_is_refused_before_anything_is_sent(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    body = {"model": "m", "messages": [{"role": "user", "content": "word " * 5_000}]}
    Path("window.yaml").write_text(LARGE_WINDOW)
    Path("own.json").write_text(json.dumps({"rows": [{"custom": "own", "request": {"messages": body["messages"]}}]}))
    request, response = {"method": "POST", "url": POST.url, "body": body}, {"status": 200, "body": completion()}
    Path("t.jsonl").write_text(json.dumps({"request": request, "response": response}))
    with endpoint(key=None) as served:
        command = ["check", *arguments.replace("URL", served.url).split()]
        refused, plan = wirecheck(*command), wirecheck(*command, "--plan")
        assert (refused.exit_code, plan.exit_code, served.seen) == (2, 0, [])
        assert "above the default budget of 500,000" in refused.stderr and "starts only with --budget" in plan.stdout
        assert wirecheck(*command, "--budget", 300).exit_code == 3 and served.seen


def test_a_run_stays_within_what_its_plan_states_and_says_how_to_go_on(tmp_path):
    with answering(completion(prompt_tokens=20, completion_tokens=90_000)) as served:
        command = ("check", served.url, "--model", "m", "--only", "params", "--mode", "chat", "--price", "1,10")
        plan = wirecheck(*command, "--plan").stdout
        done = wirecheck(*command, "--json", tmp_path / "run.json")
    (stated,) = re.findall(r"Budget +([\d,]+) tokens, input and output together, costing up to 5.00", plan)
    assert "At most" not in plan and 0 < len(served.seen) * 90_020 <= int(stated.replace(",", ""))
    assert "with a larger --budget" in " ".join(done.stdout.split())
    assert json.loads((tmp_path / "run.json").read_text())["stopped"] == "budget"


def test_the_gateway_keeps_to_its_budget_and_replaces_no_whole_result(tmp_path):
    port, saved = free_port(), tmp_path / "g.json"
    saved.write_text('{"format": 1}')
    with running(Proxy(Target(f"http://127.0.0.1:{port}/v1", use_proxy=False))) as url, endpoint(key=None) as behind:
        given = ("--model", "mock-1", "--upstream", behind.url, "--budget", 1)
        done = wirecheck("gateway", url, "--listen", port, *given, "--json", saved)
    assert saved.read_text() == '{"format": 1}'
    assert json.loads((tmp_path / "g.partial.json").read_text())["stopped"] == "budget"
    assert done.exit_code == 3 and "with a larger --budget" in " ".join(done.output.split())


@pytest.mark.slow
def test_the_pytest_plugin_refuses_a_large_plan_and_says_how_to_go_on(tmp_path):
    (tmp_path / "app.wirecheck.yaml").write_text(LARGE_WINDOW)
    with endpoint(key=None) as served:
        done, outcomes = run_pytest(tmp_path, f"--wirecheck-url={served.url}")
        assert (served.seen, outcomes) == ([], {"context_window": "failure"})
        assert "give --wirecheck-budget" in done.stdout
        done, outcomes = run_pytest(tmp_path, f"--wirecheck-url={served.url}", "--wirecheck-budget=500")
    assert outcomes == {"context_window": "failure"} and "with a larger --wirecheck-budget" in done.stdout


@pytest.mark.slow
def test_the_workers_of_xdist_share_one_run(tmp_path):
    rows = [{"custom": name, "request": {"messages": [{"role": "user", "content": name}]}} for name in ("Aa", "Bb")]
    (tmp_path / "app.wirecheck.yaml").write_text(json.dumps({"rows": rows}).lower())
    with endpoint(key=None) as served:
        done, outcomes = run_pytest(tmp_path, f"--wirecheck-url={served.url}", "-n", "2", "-v")
    assert set(outcomes.values()) == {"passed"} and "[gw0]" in done.stdout and "[gw1]" in done.stdout
    sent = [seen.body for seen in served.seen if b'"aa"' in seen.body]
    assert 0 < len(sent) == len(set(sent))
