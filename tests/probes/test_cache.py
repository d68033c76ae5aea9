"""Caches that are legal but unlike the mock's, and what is said of those that are lost."""

import pytest

from tests.support.endpoints import endpoint, error
from wirecheck.mock.call import Stage
from wirecheck.mock.faults.declare import FAULTS, Fault
from wirecheck.mock.faults.hooks import GENERATING, at
from wirecheck.wire.caching import CacheUse, are_too_many, cacheable
from wirecheck.wire.price import Price

SHORT, LONG = "usage.conversation_cache", "usage.cache_share"


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr("wirecheck.probes.cache.conversation._PAUSE", 0)


def result_of(name, *faults, price=None, **mock):
    with endpoint(*faults, token_delay=0, **mock) as served:
        return served.check(only=(name,), price=price).result(name)


def with_cache(monkeypatch, name, reported):
    """`reported` takes the cached tokens of the clean mock."""

    @at(Stage.OUTCOME, GENERATING)
    def hook(call):
        if call.outcome.cached_tokens:
            call.outcome.cached_tokens = reported(call.outcome.cached_tokens)

    monkeypatch.setitem(FAULTS, "own", Fault("own", "fault", "usage", "", [hook]))
    return result_of(name, "own")


def test_the_arithmetic():
    assert [cacheable(tokens) for tokens in (1_023, 1_024, 1_151, 1_152)] == [0, 1_024, 1_024, 1_152]
    whole = CacheUse.of(1_200, 0, 0) + CacheUse.of(1_400, 0, 1_200) + CacheUse.of(1_600, 1_400, 1_400)
    assert whole == CacheUse(4_200, 1_400, 2_552, chances=2, misses=1)
    assert whole.lost_tokens == 1_152
    fewest = [next(misses for misses in range(99) if are_too_many(misses, of)) for of in (3, 12, 16, 32, 100)]
    assert fewest == [3, 4, 5, 7, 17]


@pytest.mark.slow
def test_a_sound_cache_takes_three_rounds():
    result = result_of(SHORT)
    assert (result.verdict, result.reason) == ("honoured", "conversation_cached")
    assert [(cached > 1_000, cached == possible) for _, cached, possible in result.facts["rounds"]] == [
        (False, True),
        (True, True),
        (True, True),
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "missed"), [(SHORT, {1}), (SHORT, {2}), (SHORT, {1, 2}), (LONG, {5, 9, 14})])
def test_a_few_misses_are_no_accusation(monkeypatch, name, missed):
    chances = iter(range(1, 999))
    result = with_cache(monkeypatch, name, lambda cached: 0 if next(chances) in missed else cached)
    assert (result.verdict, result.reason) == ("honoured", "conversation_mostly_cached")


@pytest.mark.slow
@pytest.mark.parametrize(("least", "block"), [(1_024, 1_024), (2_048, 2_048), (4_096, 128)])
def test_a_coarse_cache_or_a_large_minimum_is_no_fault(monkeypatch, least, block):
    result = with_cache(monkeypatch, LONG, lambda cached: cached // block * block if cached >= least else 0)
    assert result.verdict == "honoured"


@pytest.mark.slow
def test_a_cache_that_always_holds_only_a_part_is_a_fault(monkeypatch):
    result = with_cache(monkeypatch, LONG, lambda cached: cached * 7 // 10)
    assert (result.verdict, result.reason) == ("altered", "cache_holds_a_part")


@pytest.mark.slow
@pytest.mark.parametrize("field", ["prompt_cache_key", "tools", "stream"])
def test_what_the_server_refuses_is_left_out(field):
    assert result_of(SHORT, front=lambda seen: field in seen.fields and error(400)).verdict == "honoured"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fault", "reason"),
    [
        (SHORT, "cache-only-identical", "cached_only_if_identical"),
        (SHORT, "cache-only-system", "cached_only_in_system"),
        (SHORT, "cached-tokens-zero-in-stream", "cached_in_one_mode"),
        (SHORT, "cached-tokens-whole-prompt", "cached_beyond_prefix"),
        (LONG, "cache-stops-growing", "cache_stops_growing"),
    ],
)
def test_the_reason_names_the_fault(name, fault, reason):
    assert result_of(name, fault).reason == reason


@pytest.mark.slow
def test_a_lost_cache_is_a_share_of_the_bill():
    result = result_of(SHORT, "cache-lost-at-times", price=Price(1, 0, cached=0))
    rounds = result.facts["rounds"]
    lost, paid = (
        sum(possible - cached for _, cached, possible in rounds),
        sum(whole - cached for whole, cached, _ in rounds),
    )
    assert lost > 6_000 and result.facts["bill_share"] == round(lost / paid, 4)
    assert "6 of 12 rounds missed the cache" in result.summary and "% of the cost" in result.summary
