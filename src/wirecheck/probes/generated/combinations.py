"""Sets of ingredients: which can share a request, and how to cover many with few requests."""

import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache, lru_cache

from wirecheck.experiment.declaration import EXAMPLE
from wirecheck.probes.generated.derived import DERIVED
from wirecheck.probes.generated.forms import FORMS
from wirecheck.probes.generated.shapes import PAIRED, SHAPES
from wirecheck.probes.generated.values import SENT
from wirecheck.wire.apis.derived import ROWS
from wirecheck.wire.apis.forms import Body
from wirecheck.wire.jsontext import to_json_bytes
from wirecheck.wire.modes import MODES, Mode
from wirecheck.wire.prompt import Prompt

Combination = frozenset[str]
"""The names of ingredients, with all that they need."""

INGREDIENTS = SHAPES | SENT | FORMS
_MOST_BYTES = 5_200
"""What the ingredients of one request may add to it. With a tool template, that fits a window of 2,048 tokens."""
_FIELDS = {row.name for row in ROWS} - DERIVED.keys()
_MEDIA = re.compile(rb"[\w+/=]{200,}")
"""Neither the forms of a field nor the bytes of a picture become text in the prompt."""
_RANK = {name: rank for rank, name in enumerate(INGREDIENTS)}


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=_RANK.__getitem__)


@lru_cache(maxsize=4096)
def combination_of(*names: str) -> Combination:
    return frozenset(names).union(*(combination_of(*INGREDIENTS[name].needs) for name in names))


def _masks_of(name: str) -> Combination:
    """Returns the ingredients beside which a server may not look at this form at all."""
    ingredient, own = INGREDIENTS[name], combination_of(name)
    if ingredient.owner or name in PAIRED:
        return frozenset()
    if ingredient.layer == "structured":
        return frozenset({"tools"})
    is_about_definitions = ingredient.layer == "tools" and "tools" in own and not own & {"round", "results"}
    return frozenset({"none", "named", "forced_call"}) - own if is_about_definitions else frozenset()


_MASKED_BY = {name: _masks_of(name) for name in INGREDIENTS}


def hardest_first(cases: Iterable[Combination]) -> list[Combination]:
    """Forms that few requests can hold go before those that would fill any."""
    return sorted(cases, key=lambda case: not any(_MASKED_BY[name] for name in case))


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
    if any(combination & _MASKED_BY[name] for name in combination):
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
    if any(INGREDIENTS[name].needs_copy for name in case) and _copies(case) and not _copies(combination):
        return False
    needs_text = any(INGREDIENTS[name].needs_text for name in case)
    return not (needs_text and _brings_call(combination) and not _brings_call(case))


def unwritten(combination: Combination, body: Body, mode: Mode) -> Combination:
    """Returns the dialect's forms in it that the request does not have, since something else took their place."""
    forms = mode.dialect.forms
    return frozenset(
        name for name in combination if name in forms and forms[name].layer and not forms[name].is_in(body)
    )


def _brings_call(names: Combination) -> bool:
    return bool(names & {"required", "named", "forced_call"}) or ("tools" in names and not names & {"none", "results"})


def _copies(names: Combination) -> bool:
    return not names & {"required", "named", "forced_call", "none", "one_call", "results", "json_object", "json_schema"}


def _size_of(combination: Combination, mode: Mode) -> int:
    """Settings and output formats take no room in the prompt, and the long texts are meant to go together."""
    sized = (name for name in combination if INGREDIENTS[name].layer in ("messages", "tools"))
    return sum(_bytes_added(name, mode.unstreamed) for name in sized if not INGREDIENTS[name].is_long)


@cache
def _bytes_added(name: str, mode: Mode) -> int:
    if name in _FIELDS:
        return 0
    own = combination_of(name)
    bodies = (mode.dialect.encode(composed(each, EXAMPLE), "", streamed=mode.streamed) for each in (own, own - {name}))
    with_it, without = (len(_MEDIA.sub(b"", to_json_bytes(body))) for body in bodies)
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
