"""Sets of ingredients: which can share a request, and how to cover many with few requests."""

import itertools
from collections.abc import Collection, Iterable, Sequence
from functools import cache, lru_cache

from wirecheck.experiment.declaration import EXAMPLE
from wirecheck.probes.generated.forms import FORMS
from wirecheck.probes.generated.shapes import PAIRED, SHAPES
from wirecheck.probes.generated.values import SENT
from wirecheck.wire.jsontext import to_json_bytes
from wirecheck.wire.modes import MODES, Mode
from wirecheck.wire.prompt import Prompt

Combination = frozenset[str]
"""The names of ingredients, with all that they need."""

INGREDIENTS = SHAPES | SENT | FORMS
_MOST_BYTES = 4_500
"""What the ingredients of one request may add to it. With a tool template, that fits a window of 2,048 tokens."""
_RANK = {name: rank for rank, name in enumerate(INGREDIENTS)}


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=_RANK.__getitem__)


def combination_of(*names: str) -> Combination:
    return frozenset(names).union(*(combination_of(*INGREDIENTS[name].needs) for name in names))


def leading(combination: Combination) -> list[str]:
    """Returns those of its ingredients that no other needs."""
    return in_order(combination - {needed for name in combination for needed in INGREDIENTS[name].needs})


def composed(combination: Combination, base: Prompt) -> Prompt:
    for name in in_order(combination):
        base = INGREDIENTS[name].use.add(base)
    return base


@lru_cache(maxsize=4096)
def is_possible(combination: Combination) -> bool:
    ingredients = [INGREDIENTS[name] for name in combination]
    taken = [thing for each in ingredients for thing in set(each.takes)]
    if any(each.alone for each in ingredients) and len(leading(combination)) > 1:
        return False
    return len(taken) == len(set(taken)) and not {each.bare for each in ingredients} >= {True, False}


def pairs_of(names: Iterable[str]) -> list[tuple[str, str]]:
    pairs = {pair: combination_of(*pair) for pair in itertools.combinations(in_order(names), 2)}
    return [pair for pair, both in pairs.items() if is_possible(both) and len(leading(both)) == 2 and _has_a_mode(both)]


def _has_a_mode(combination: Combination) -> bool:
    prompt = composed(combination, EXAMPLE)
    return any(mode.expresses(prompt) for mode in MODES.values())


@cache
def clashes_in(mode: Mode) -> list[Combination]:
    """Returns the pairs for which this mode has no place."""
    pairs = (combination_of(*pair) for pair in _pairs())
    return [both for both in pairs if not mode.expresses(composed(both, EXAMPLE))]


@cache
def _pairs() -> list[tuple[str, str]]:
    return pairs_of(PAIRED)


def covers(combination: Combination, case: Combination) -> bool:
    """Whether a reply to the combination can show what a reply to the case alone would."""
    if not case <= combination:
        return False
    if any(INGREDIENTS[name].alone for name in combination - case):
        return False
    if any(INGREDIENTS[name].needs_copy for name in case) and _copies(case) and not _copies(combination):
        return False
    needs_text = any(INGREDIENTS[name].needs_text for name in case)
    return not (needs_text and _brings_call(combination) and not _brings_call(case))


def _brings_call(names: Combination) -> bool:
    return bool(names & {"required", "named"}) or ("tools" in names and not names & {"none", "results"})


def _copies(names: Combination) -> bool:
    return not names & {"required", "named", "none", "one_call", "results", "json_object", "json_schema"}


def _size_of(combination: Combination, mode: Mode) -> int:
    return sum(_bytes_added(name, mode) for name in combination)


@cache
def _bytes_added(name: str, mode: Mode) -> int:
    own = combination_of(name)
    bodies = (mode.dialect.encode(composed(each, EXAMPLE), "", streamed=mode.streamed) for each in (own, own - {name}))
    with_it, without = (len(to_json_bytes(body)) for body in bodies)
    return max(0, with_it - without)


def next_combination(wanted: Sequence[Combination], failing: Collection[Combination], mode: Mode) -> Combination:
    """One row of a covering array, made greedily: as many wanted sets as can go together, and no failing one.

    The libraries for this make the whole array at once, and cannot avoid what turns out to fail.
    """
    chosen, avoided = wanted[0], [*failing, *clashes_in(mode)]
    for more in wanted[1:]:
        if more <= chosen or not is_possible(joined := chosen | more) or _size_of(joined, mode) > _MOST_BYTES:
            continue
        if covers(joined, wanted[0]) and covers(joined, more) and not any(each <= joined for each in avoided):
            chosen = joined
    return chosen
