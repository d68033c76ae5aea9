"""Picks the exchange of a recording that `pair` sends again."""

import re
from collections import deque
from collections.abc import Iterable

from wirecheck.contracts.names import REPLAY
from wirecheck.probes.own_requests import PATHS
from wirecheck.traffic import Damage
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.reading import Reading
from wirecheck.wire.text import counted, one_line

_CHOICE = re.compile(rf"#?(\d{{1,9}})|{REPLAY}\.(\d{{1,9}})(?:\.\w+)?|last")
_MOST_LISTED = 8


def chosen_exchange(items: Iterable[Exchange | Damage], choice: str | None) -> Reading:
    """Numbers count from 1, as the proxy shows them. Raises ValueError, with the choices there are."""
    if not (given := _CHOICE.fullmatch((choice or "last").strip().lower())):
        raise ValueError(f"--exchange takes a number from 1, a row such as {REPLAY}.4, or `last`")
    latest: deque[tuple[int, Reading]] = deque(maxlen=_MOST_LISTED)
    number, position, damage = 0, -1, None
    for number, item in enumerate(items, 1):
        is_chosen = given[1] is not None and int(given[1]) == number
        if isinstance(item, Damage):
            damage = damage or item
            if is_chosen:
                raise ValueError(f"exchange {number} is damaged: {item.problem}")
            continue
        position, reading = position + 1, Reading(item)
        can_be_sent = reading.api in PATHS and item.request.method == "POST" and bool(item.request.body)
        if is_chosen or (given[2] is not None and int(given[2]) == position):
            if not can_be_sent:
                raise ValueError(f"exchange {number} is not a request to a model, or its body was not recorded")
            return reading
        if can_be_sent:
            latest.append((number, reading))
    if not latest:
        raise ValueError(damage.problem if damage else "it holds no request to a model")
    if given[0] == "last" and (choice or len(latest) == 1):
        return latest[-1][1]
    listed = "".join(f"\n  {place}  {_described(reading)}" for place, reading in latest)
    raise ValueError(f"it has {counted(number, 'exchange')}. Name one with --exchange N; the last ones are:{listed}")


def _described(reading: Reading) -> str:
    size = f"{len(reading.exchange.request.body):,} bytes"
    return one_line(f"{reading.api}  {reading.request.get('model', '')}  {size}  HTTP {reading.status}", 100)
