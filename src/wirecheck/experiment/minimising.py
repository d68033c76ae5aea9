"""The one minimiser. It knows no kind of part, and sends nothing itself."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from itertools import pairwise
from typing import TypeVar

Part = TypeVar("Part", bound=Hashable)


async def drop_runs(
    parts: Callable[[], Sequence[Part]],
    drop: Callable[[Sequence[Part]], Awaitable[bool]],
    *,
    runs: int = 1,
    most: int = 0,
) -> None:
    """Drops a run of parts at a time, and halves the runs where none can go, until each part that is left is needed.

    `parts` gives those that are left. `drop` tries without a run, and leaves it out if the failure stays. `runs` says
    into how many the parts are cut at first.

    `most` is for a search in which only a cause of so few parts is of use. One of `most + 1` runs then has none of
    them, so the search ends where none can go. It also ends once only so many parts are left.
    """
    fewest = count = max(runs, most + 1)
    needed: list[set[Part]] = []
    while len(left := parts()) > most:
        count = min(count, len(left))
        for start, end in pairwise(len(left) * number // count for number in range(count + 1)):
            run = left[start:end]
            if any(each.issubset(run) for each in needed):
                continue
            if await drop(run):
                count = max(fewest, count - 1)
                break
            needed.append(set(run))
        else:
            if most or count == len(left):
                return
            count *= 2
