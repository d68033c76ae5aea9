import asyncio

from hypothesis import given
from hypothesis import strategies as st

from wirecheck.experiment.minimising import drop_runs


def left_of(size, needed, **options):
    left, tried = list(range(size)), []

    async def drop(run):
        tried.append(run)
        if needed.isdisjoint(run):
            left[:] = [part for part in left if part not in run]
        return needed.isdisjoint(run)

    asyncio.run(drop_runs(lambda: list(left), drop, **options))
    return set(left), len(tried)


@given(st.sets(st.integers(0, 39), max_size=6))
def test_exactly_the_needed_parts_are_left(needed):
    assert left_of(40, needed)[0] == needed


@given(st.sets(st.integers(0, 39), max_size=3))
def test_a_small_cause_is_among_the_few_parts_that_are_left(needed):
    left, _ = left_of(40, needed, most=3)
    assert needed <= left and len(left) <= 3


def test_the_search_for_a_small_cause_ends_soon_where_there_is_none():
    assert left_of(40, set(range(40)), most=3) == (set(range(40)), 4)
