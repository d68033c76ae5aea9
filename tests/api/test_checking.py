import asyncio
import os
import re
import signal
import threading
from pathlib import Path

import pytest

import wirecheck
from tests.support.commands import wirecheck as command

ROWS = "name: app\nmodes: [chat]\nrows: [probe: endpoint.chat, probe: params.stop]\n"


@pytest.fixture
def contract(tmp_path):
    path = tmp_path / "app.wirecheck.yaml"
    path.write_text(ROWS)
    return path


def test_a_contract_that_holds_is_true(wirecheck_mock, contract, capsys):
    judged = wirecheck.check(
        wirecheck_mock(api_key="sk-a-key-of-the-test"), contract=contract, api_key="sk-a-key-of-the-test"
    )
    assert (bool(judged), judged.holds, judged.state, judged.exit_status) == (True, True, "holds", 0)
    assert judged.result("params.stop@chat").verdict == "honoured"
    assert judged.cost.requests == len(judged.exchanges)
    assert capsys.readouterr() == ("", "")


def test_a_contract_that_fails_is_false_and_says_why(wirecheck_mock, contract):
    judged = wirecheck.check(wirecheck_mock("stop-ignored"), model="mock-1", contract=contract)
    assert (bool(judged), judged.exit_status, [row.id for row in judged.failed]) == (False, 1, ["params.stop"])
    assert "does not hold" in repr(judged)
    assert "params.stop is ignored" in repr(judged)
    with pytest.raises(KeyError, match="no result"):
        judged.result("params.nothing")


def test_a_run_that_its_budget_stops_is_not_true(wirecheck_mock, contract):
    judged = wirecheck.check(wirecheck_mock(), contract=contract, budget=60)
    assert (bool(judged), judged.state, judged.stopped) == (False, "undecided", "budget")


def test_it_works_inside_a_running_loop(wirecheck_mock, contract):
    url = wirecheck_mock()

    async def cell():
        return wirecheck.check(url, contract=contract)

    assert asyncio.run(cell()).holds


@pytest.mark.slow
def test_an_interrupt_inside_a_running_loop_keeps_the_results(wirecheck_mock, request):
    url = wirecheck_mock()
    # A shell starts its background jobs with SIGINT ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))

    async def cell():
        threading.Timer(1.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        return wirecheck.check(url)

    # A notebook's loop leaves the interrupt to Python, as this one does and asyncio.run does not.
    loop = asyncio.new_event_loop()
    judged = loop.run_until_complete(cell())
    loop.close()
    assert (judged.stopped, judged.holds) == ("interrupted", False)
    assert judged.exchanges


def test_a_saved_run_is_judged_as_the_command_judges_it(wirecheck_mock, contract, tmp_path):
    wirecheck.check(wirecheck_mock("stop-ignored"), contract=contract).save(tmp_path / "run.json")
    contract.write_text(ROWS.replace(", probe: params.stop", ""))
    assert (
        wirecheck.load_run(tmp_path / "run.json").exit_status == command("report", tmp_path / "run.json").exit_code == 1
    )
    assert wirecheck.load_run(str(tmp_path / "run.json"), contract=contract).holds


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"only": "params.sead"}, "Did you mean params.seed"),
        ({"modes": ["chats"]}, "is not a mode"),
        ({"contract": "agnet"}, "agent"),
        ({"concurrency": 0}, "1 or more"),
        ({"timeout": float("nan")}, "seconds"),
        ({"price": "free"}, "million"),
        ({"api_key_env": "NO_SUCH_VARIABLE"}, "not set"),
        ({"repeat": 100}, "default budget"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_is_sent(arguments, words):
    with pytest.raises(wirecheck.UsageError, match=words):
        wirecheck.check("http://127.0.0.1:1/v1", **arguments)


def test_a_file_that_is_no_run_is_refused(contract):
    for path in (contract, contract.with_name("none.json")):
        with pytest.raises(wirecheck.UsageError, match=path.name):
            wirecheck.load_run(path)


def test_a_refused_key_is_no_result(wirecheck_mock):
    with pytest.raises(wirecheck.CannotCheck) as raised:
        wirecheck.check(wirecheck_mock(api_key="sk-the-right-key"), model="mock-1", api_key="sk-the-wrong-key")
    assert "sk-the-wrong-key" not in str(raised.value)


@pytest.mark.slow
def test_the_manuals_example_runs(wirecheck_mock, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()
    [example] = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    exec(example.replace("http://localhost:8000/v1", wirecheck_mock()).replace("my-model", "mock-1"), {})
    assert (tmp_path / "run.json").exists()
