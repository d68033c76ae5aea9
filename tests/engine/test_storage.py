"""A run asks not to store, deletes what was stored, and lets no model search the web."""

import json
import os
import signal

import httpx2
import pytest

from tests.support.endpoints import KEY, endpoint, error, verdicts
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.running import needs_of
from wirecheck.engine.check import run_check
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.pair.pairing import Pairing, run_pair
from wirecheck.report.digest import digest_of
from wirecheck.soak.session import SoakOptions, run_soak
from wirecheck.soak.workload import SoakWorkload
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.run import Stop
from wirecheck.wire.runfile import dump_run, load_run

STORING = ("responses.previous_response_id", "params.forms.store_true", "messages.system")


def is_storing(seen):
    if seen.path.endswith("/responses"):
        return seen.fields.get("store") is not False
    return seen.fields.get("store") is True


def deletions(served):
    return [seen for seen in served.seen if seen.method == "DELETE"]


def still_stored(served, run):
    ids = {reading.response.id for reading in map(Reading, run.exchanges) if reading.response}
    with httpx2.Client(headers={"authorization": f"Bearer {KEY}"}, trust_env=False) as http:
        return {each for each in ids if http.get(f"{served.url}/responses/{each}").status_code == 200}


def test_only_what_is_under_test_is_stored_and_that_is_deleted():
    with endpoint(token_delay=0) as served:
        run = served.check(only=STORING, modes=("chat", "responses"))
        assert run.cost.requests == len(served.seen)
        chats = [seen.fields["store"] for seen in served.seen if seen.path.endswith("/completions")]
        assert chats.count(True) == 1 and len(chats) > 2
        assert len(deletions(served)) == sum(map(is_storing, served.seen)) == 4
        assert not still_stored(served, run)
    assert verdicts(run)["responses.previous_response_id@responses"] == "honoured" and run.left_behind is None


def test_what_is_not_deleted_is_named():
    with endpoint(front=lambda seen: error(405) if seen.method == "DELETE" else None) as served:
        run = served.check(only=("responses.previous_response_id@responses",))
        assert set(run.left_behind.ids) == still_stored(served, run) != set()
    assert load_run(dump_run(run)).left_behind == run.left_behind
    assert any("HTTP 405" in each and run.left_behind.ids[0] in each for each in digest_of(run).cautions)


def test_a_200_that_does_not_say_deleted_is_no_deletion():
    with endpoint(front=lambda seen: (200, {}, {"status": "OK"}) if seen.method == "DELETE" else None) as served:
        assert served.check(only=("messages.system@responses",)).left_behind.ids


def test_a_server_that_stores_all_the_same_has_it_deleted():
    def drop_store(seen):
        if seen.method == "POST":
            seen.body = json.dumps({k: v for k, v in seen.fields.items() if k != "store"}).encode()

    with endpoint(front=drop_store) as served:
        run = served.check(only=("messages.system@responses",))
        assert len(deletions(served)) > 1 and not still_stored(served, run)


def test_a_spent_budget_still_deletes():
    with endpoint() as served:
        run = served.check(modes=("responses",), budget=150)
        assert run.stopped is Stop.BUDGET and deletions(served) and not still_stored(served, run)


@pytest.mark.slow
def test_ctrl_c_waits_for_the_id_of_what_is_being_stored(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def interrupt(seen):
        if is_storing(seen) and sum(map(is_storing, served.seen)) == 2:
            os.kill(os.getpid(), signal.SIGINT)

    with endpoint(front=interrupt) as served:
        run = served.check(only=("responses.previous_response_id@responses",))
    assert run.stopped is Stop.INTERRUPTED and run.left_behind is None
    assert len(deletions(served)) == sum(map(is_storing, served.seen)) == 2


@pytest.mark.slow
@pytest.mark.parametrize("refusal", [error(400, "Unknown field: store"), error(422, "Bad request"), error(500)])
def test_a_server_that_refuses_the_field_fails_one_probe(refusal):
    with endpoint(front=lambda seen: refusal if "store" in seen.fields else None) as served:
        run = served.check(only=("params.store", "messages.system"), modes=("chat", "responses"))
    assert {result.feature for result in run.results if result.differs} == {"params.store"}
    assert verdicts(run)["messages.system@chat"] == verdicts(run)["messages.system@responses"] == "honoured"
    assert run.left_behind is None


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["responses", "responses-stream"])
def test_a_fault_of_the_default_is_not_hidden(mode):
    def fails_to_store(seen):
        is_hit = is_storing(seen) and bool(seen.fields.get("stream")) == mode.endswith("stream")
        return error(400, "The database is full.") if is_hit else None

    with endpoint(front=fails_to_store) as served:
        run = served.check(only=("endpoint.chat", "responses.basic", "responses.stream", f"messages.system@{mode}"))
    assert verdicts(run)["responses.stream" if mode.endswith("stream") else "responses.basic"] == "rejected"
    assert verdicts(run)[f"messages.system@{mode}"] == "skipped"


def test_the_users_own_store_stays():
    with endpoint() as served:
        run = run_check(Target(served.url, "mock-1", KEY, extra_body={"store": True}), Options(("endpoint.chat",)))
    assert all(seen.fields["store"] for seen in served.seen if seen.body)
    assert len(deletions(served)) == 1 and run.left_behind is None
    assert [each.request.method for each in run.exchanges] == ["POST", "DELETE"]


def test_a_soak_stores_nothing():
    with endpoint(token_delay=0) as served:
        target = Target(served.url, "mock-1", KEY)
        run = run_soak(target, SoakWorkload(("chat", "responses-stream")), SoakOptions(requests=8))
    assert [seen.fields.get("store") for seen in served.seen if seen.body][-8:] == [False] * 8
    assert len(deletions(served)) == sum(map(is_storing, served.seen)) and run.cost.requests == len(served.seen)


def test_a_pair_deletes_what_it_stored():
    with endpoint() as served:
        target = Target(served.url, "mock-1", KEY)
        result = run_pair(Pairing({"input": "Hello.", "temperature": 0}, Api.RESPONSES, target, target))
    assert len(deletions(served)) == sum(map(is_storing, served.seen)) == 2 and result.left_behind is None


def offers_search(seen):
    return any(tool.get("type") == "web_search" for tool in seen.fields.get("tools", ()))


@pytest.mark.slow
@pytest.mark.parametrize("refuses", [False, True])
def test_codex_never_lets_the_model_search_and_still_meets_a_refusal(refuses):
    options, extra = needs_of(Options(only=("profile.codex-request",)), load_contract("codex"))
    with endpoint(front=lambda seen: error(400) if refuses and offers_search(seen) else None) as served:
        run = run_check(Target(served.url, "mock-1", KEY), options, extra=extra)
    assert verdicts(run)["profile.codex-request"] == ("rejected" if refuses else "honoured")
    if not refuses:
        assert {seen.fields["tool_choice"] for seen in filter(offers_search, served.seen)} == {"none"}
