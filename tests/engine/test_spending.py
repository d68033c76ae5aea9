from itertools import count

import pytest

from tests.support.endpoints import KEY, endpoint, error, verdicts
from wirecheck.engine.check import run_check
from wirecheck.engine.selection import QUICK_REQUESTS, Options, selected
from wirecheck.engine.target import Target
from wirecheck.experiment.declaration import wire_probe
from wirecheck.experiment.outcome import honoured


@pytest.mark.parametrize("faults", [(), ("reasoning-model",), ("weak-model",), ("no-usage",), ("max-tokens-ignored",)])
def test_quick_decides_its_probes_within_its_requests(faults):
    with endpoint(*faults) as served:
        run = run_check(Target(served.url, api_key=KEY), Options(quick=True))
    assert len(served.seen) <= QUICK_REQUESTS
    assert all(verdicts(run)[name].decided for name in ("endpoint.chat", "stream.basic", "stream.finish_reason"))
    assert faults or all(verdicts(run)[probe.id].decided for probe in selected(Options(quick=True)))


def test_quick_counts_retries_too():
    numbers = count()
    with endpoint(front=lambda _: next(numbers) % 2 and error(503, "busy", {"retry-after-ms": "1"})) as served:
        served.check(quick=True)
    assert len(served.seen) == QUICK_REQUESTS


def test_the_budget_stops_a_probe_that_never_would():
    async def insatiable(trial):
        for sample in range(10_000):
            await trial.ask(trial.baseline, sample)

    with endpoint() as served:
        options, extra = Options(only=("endpoint.chat",), budget=1_000), [wire_probe("custom.greedy", insatiable, "")]
        run = run_check(Target(served.url, "mock-1", KEY), options, extra=extra)
    assert len(served.seen) < 50
    assert run.result("custom.greedy").reason == "budget"


def test_concurrency_is_used_and_bounded():
    with endpoint(latency=0.01) as served:
        served.check(only=("endpoint", "errors"), concurrency=3)
    assert served.most_in_flight == 3


def test_a_crash_in_one_probe_is_our_bug_and_loses_nothing_else():
    async def crashes(trial):
        raise KeyError(KEY)

    async def works(trial):
        return honoured("as_expected")

    extra = [wire_probe("custom.crashes", crashes, ""), wire_probe("custom.works", works, "")]
    with endpoint() as served:
        run = run_check(Target(served.url, "mock-1", KEY), Options(only=("endpoint.chat",)), extra=extra)
    assert [verdicts(run)[name] for name in ("custom.crashes", "custom.works")] == ["inconclusive", "honoured"]
    assert run.bugs == ("the probe custom.crashes crashed: KeyError: 'REDACTED'",)
