"""The pace, against simulated rate limits on a clock that never waits."""

import asyncio
import selectors
from collections import deque
from random import Random

import pytest

from wirecheck.engine.pace import Pace


class Hurried(selectors.DefaultSelector):
    now = 1.0

    def select(self, timeout=None):
        self.now += timeout or 0
        return super().select(0)


def sliding(most, seconds):
    accepted = deque(maxlen=most)

    def admits(now):
        if admitted := len(accepted) < most or now - accepted[0] >= seconds:
            accepted.append(now)
        return admitted

    return admits


def fixed(most, seconds):
    counts = {}

    def admits(now):
        counts[now // seconds] = counts.get(now // seconds, 0) + 1
        return counts[now // seconds] <= most

    return admits


def bucket(most, seconds):
    state = [most, 0.0]

    def admits(now):
        left = min(most, state[0] + (now - state[1]) * most / seconds)
        state[:] = left - (left >= 1), now
        return left >= 1

    return admits


def simulated(admits, requests=400, rpm=None):
    """The share of requests that were refused, and the minutes that it all took."""
    clock = Hurried()
    loop, refused = asyncio.SelectorEventLoop(clock), []
    loop.time = lambda: clock.now

    async def worker(pace):
        while refused.count(False) < requests:
            sent = await pace.wait()
            admitted = admits(sent)
            await asyncio.sleep(0.5 if admitted else 0.05)
            refused.append(not admitted)
            pace.note(sent, refused=not admitted)

    async def run():
        pace = Pace(rpm)
        await asyncio.gather(*(worker(pace) for _ in range(4)))

    loop.run_until_complete(run())
    loop.close()
    return sum(refused) / len(refused), clock.now / 60


@pytest.mark.parametrize("limit", [sliding, fixed, bucket])
@pytest.mark.parametrize(("most", "seconds"), [(15, 60), (60, 60), (2, 1)])
def test_a_limit_is_learned_from_bare_refusals(limit, most, seconds):
    share, minutes = simulated(limit(most, seconds))
    assert share < 0.1
    assert minutes < 1.8 * 400 / most * seconds / 60


def test_a_stated_pace_meets_no_refusal():
    share, minutes = simulated(sliding(15, 60), rpm=15)
    assert (share, round(minutes)) == (0, 27)


def test_refusals_by_chance_do_not_slow_the_run_for_good():
    random = Random(1)
    assert simulated(lambda _: random.random() > 0.2)[1] < 3 * simulated(lambda _: True)[1]
