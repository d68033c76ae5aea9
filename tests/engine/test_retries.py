import time
from itertools import count

import pytest

from tests.support.endpoints import endpoint, error, verdicts
from wirecheck.engine.retries import ATTEMPTS
from wirecheck.wire.run import Stop

# These read timing or the troubles themselves.
CHAT = ("chat", "chat-stream")
UNSTEADY = ("errors.rate_limit", "stream.buffering")


@pytest.fixture(scope="module")
def clean():
    with endpoint(token_delay=0) as served:
        return verdicts(served.check(skip=UNSTEADY, modes=CHAT))


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["flaky-429", "flaky-503", "flaky-reset"])
def test_one_failure_in_five_changes_no_verdict(trouble, clean):
    with endpoint(trouble, token_delay=0) as served:
        run = served.check(skip=UNSTEADY, modes=CHAT, concurrency=8)
    assert sum(exchange.response.status in (0, 429, 503) for exchange in run.exchanges) > 20
    assert verdicts(run) == clean


@pytest.mark.slow
def test_one_stall_in_five_changes_no_verdict(clean):
    with endpoint("flaky-stall") as served:
        run = served.check(only=("endpoint", "errors"), skip=UNSTEADY, timeout=1.5, concurrency=8)
    decided = {result.id: result.verdict for result in run.results if result.verdict != "skipped"}
    assert any(exchange.ending == "timed_out" for exchange in run.exchanges)
    assert len(decided) > 12
    assert decided.items() <= clean.items()


def test_retry_after_holds_back_every_request():
    times = []

    def limit_the_third(seen):
        times.append(time.monotonic())
        return error(429, headers={"retry-after": "1"}) if len(times) == 3 else None

    with endpoint(front=limit_the_third) as served:
        run = served.check(only=("endpoint", "errors.rate_limit"), concurrency=1)
    assert times[3] - times[2] >= 1
    assert verdicts(run)["errors.rate_limit"] == "honoured"
    assert not any(result.differs for result in run.results)


def test_a_429_that_never_passes_is_no_verdict():
    def limit_seeds(seen):
        return error(429, headers={"retry-after-ms": "1"}) if "logit_bias" in seen.fields else None

    with endpoint(front=limit_seeds) as served:
        assert verdicts(served.check(only=("params.logit_bias",)))["params.logit_bias"] == "inconclusive"


def test_a_wait_too_long_to_obey_stops_the_run():
    with endpoint(front=lambda seen: "n" in seen.fields and error(429, headers={"retry-after": "3600"})) as served:
        run = served.check(only=("params.n",), concurrency=1)
    assert run.stopped is Stop.SERVER_GONE
    assert sum("n" in seen.fields for seen in served.seen) == 1


def test_a_5xx_is_broken_only_when_it_stays_and_the_control_works():
    with endpoint(front=lambda seen: "user" in seen.fields and error(500)) as served:
        run = served.check(only=("params.user@chat",))
    assert verdicts(run)["params.user"] == "broken"
    sent = ["user" in seen.fields for seen in served.seen]
    # Its retries, once more after the control has worked, and once to confirm it beside a new control.
    assert (sent[-4:], sum(sent)) == ([False, True, True, False], ATTEMPTS + 2)


def test_a_steady_failure_is_paid_for_once_though_another_sort_passes():
    def front(seen):
        if len(served.seen) == 2:
            return error(503)
        return b"image" in seen.body and error(500, f"images are not supported (request {len(served.seen)})")

    with endpoint(front=front) as served:
        run = served.check(only=("messages.image",))
    assert [result.verdict for result in run.originals if result.feature == "messages.image"] == ["broken"] * 6
    without_store = 1  # In a mode where no request with that field has been answered yet.
    assert sum(b"image" in seen.body for seen in served.seen) <= ATTEMPTS + 2 + 5 + 1 + without_store


@pytest.mark.slow
def test_a_passing_error_with_the_words_of_a_steady_one_accuses_nothing(clean):
    turns = count()

    def front(seen):
        is_late = sum(b"logit_bias" in each.body for each in served.seen) > ATTEMPTS + 1
        return ("logit_bias" in seen.fields or (is_late and next(turns) % 5 == 0)) and error(500)

    with endpoint(front=front) as served:
        run = served.check(only=("params.logit_bias", "messages.history", "tools.call", "structured.*"), modes=CHAT)
    assert next(turns) > 20
    assert {result.feature for result in run.results if result.differs} == {"params.logit_bias"}


def test_a_key_that_expires_in_mid_run_rejects_nothing():
    count = iter(range(10_000))
    with endpoint(front=lambda seen: next(count) > 5 and error(401)) as served:
        run = served.check(only=("params", "messages"))
    assert "rejected" not in {result.verdict for result in run.results if result.expected == ("honoured",)}


@pytest.mark.slow
def test_a_server_that_dies_leaves_the_results_so_far(clean):
    with endpoint("dies-halfway") as served:
        run = served.check(skip=UNSTEADY, modes=CHAT)
    decided = {result.id: result.verdict for result in run.results if result.verdict.decided}
    assert run.stopped is Stop.SERVER_GONE
    assert len(decided) > 10
    assert decided.items() <= clean.items()


@pytest.mark.slow
def test_a_server_that_drops_streams_in_company_gets_no_wrong_verdict(clean):
    def drops_streams(seen):
        if seen.fields.get("stream") and served.in_flight:
            return 200, {"content-type": "text/event-stream"}, b'data: {"choices":[{"delta":{"content":"In"}}]}\n\n'
        return None

    with endpoint(front=drops_streams, latency=0.005) as served:
        run = served.check(only=("params",), modes=CHAT)
    assert any(finding.id == "stream.cut_short" for finding in run.findings)
    assert {name: verdict for name, verdict in verdicts(run).items() if verdict.decided}.items() <= clean.items()
