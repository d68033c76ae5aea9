"""Compares the embedding spaces of two runs.

A run's fingerprint of its space is in its exchanges: the vectors of the probes' fixed texts, and at a `dimensions`
that only the application sets, those of the contract's own requests.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from wirecheck.diff.changes import Change, Effect
from wirecheck.diff.side import Side
from wirecheck.diff.spaces import (
    Space,
    SpaceComparison,
    compare_vectors,
    difference_in_words,
    least_cosine_for,
    sides_in_words,
)
from wirecheck.probes.embeddings import FIXED_TEXTS
from wirecheck.wire.jsontext import as_int
from wirecheck.wire.reading import Api
from wirecheck.wire.vectors import Vector, inputs_of, vectors_of

SPACE = "embeddings.space"
_LEAST_WHEN_SHORTENED = 0.8
"""The probe asks for so few dimensions that noise weighs far more. They show only whether the cut is made alike."""


@dataclass
class _Fingerprint:
    """The vectors at one value of `dimensions`."""

    vectors: dict[str, Vector] = field(default_factory=dict)
    """The first of each text that was sent alone."""
    batched: dict[str, Vector] = field(default_factory=dict)
    repeats: list[dict[str, Vector]] = field(default_factory=list)
    """Each plain reply that is about a fixed text. Behind one URL there may be several models."""
    positions: list[int] = field(default_factory=list)

    @property
    def fixed(self) -> dict[str, Vector]:
        return {text: vector for text, vector in self.vectors.items() if text in FIXED_TEXTS}


class SpaceChange(NamedTuple):
    state: Space | None = None
    """None where neither run has a vector."""
    changes: tuple[Change, ...] = ()
    caveat: str = ""


def change_of_space(old: Side, new: Side, used: Collection[int | None] | None) -> SpaceChange:
    """`used` has the values of `dimensions` that the contract's rows ask for. It is None without a contract."""
    before, after = _fingerprints(old), _fingerprints(new)
    if not (before or after):
        return SpaceChange()
    # The whole vectors come first, and then what the contract uses.
    order = sorted(before.keys() & after.keys(), key=lambda size: (size is not None, size not in (used or ()), size))
    compared = {size: _compare(before[size], after[size], size) for size in order}
    for size, found in compared.items():
        if found.differs:
            is_minded = used is None or size in used or (size is None and bool(used))
            scope = "" if size is None else f" This is with `dimensions` at {size:,}."
            effect = Effect.REGRESSION if is_minded else Effect.TOLERATED
            change = _change(*sides_in_words(found), effect, difference_in_words(found) + scope)
            positions = tuple(before[size].positions), tuple(after[size].positions)
            change = replace(change, exchanges_before=positions[0], exchanges_after=positions[1])
            return SpaceChange(found.state, (change,))
    if compared and compared[order[0]].state is Space.SAME:
        return SpaceChange(Space.SAME)
    if not (before and after):
        why = f"the {'second' if before else 'first'} run has no vectors"
    else:
        why = "the first run has no stable vector for any text of the second run"
    caveat = f"the embedding space was not compared, since {why}"
    summary = (
        f"Stored vectors may not fit: {caveat}. Check both endpoints with the same contract, or --only embeddings."
    )
    was, now = ("vectors" if each else "no vectors" for each in (before, after))
    # Runs with different selections are compared on what both have, unless the contract needs more.
    is_needed = bool(before and after) if used is None else bool(used)
    return SpaceChange(Space.NOT_COMPARED, (_change(was, now, Effect.UNDECIDED, summary),), caveat if is_needed else "")


def _change(before: str, after: str, effect: Effect, summary: str) -> Change:
    return Change("space", str(Api.EMBEDDINGS), SPACE, before, after, effect, summary)


def _compare(old: _Fingerprint, new: _Fingerprint, dimensions: int | None) -> SpaceComparison:
    if not old.fixed.keys() & new.fixed.keys():
        if old.vectors.keys() & new.vectors.keys():
            return compare_vectors(old.vectors, new.vectors)
        return compare_vectors(old.batched | old.vectors, new.batched | new.vectors)
    least = least_cosine_for(old.fixed.values()) if dimensions is None else _LEAST_WHEN_SHORTENED
    if any(compare_vectors(old.fixed, again, least).differs for again in old.repeats):
        return SpaceComparison(Space.NOT_COMPARED)
    found = [compare_vectors(old.fixed, vectors, least) for vectors in (new.fixed, *new.repeats)]
    return next((each for each in found if each.differs), found[0])


def _fingerprints(side: Side) -> dict[int | None, _Fingerprint]:
    """A fault of batches, of base64 or of `dimensions` has its own probe, and must not pass for another space."""
    found: dict[int | None, _Fingerprint] = defaultdict(_Fingerprint)
    for reply in (each for each in side.evidence.replies if each.reading.api is Api.EMBEDDINGS):
        request, vectors = reply.reading.request, vectors_of(reply.reading)
        dimensions = as_int(request.get("dimensions"))
        is_probe = not vectors.keys().isdisjoint(FIXED_TEXTS)
        is_alone = len(inputs_of(request)) == 1
        is_plain = is_alone and request.get("encoding_format") != "base64"
        has_size = all(dimensions in (None, len(vector)) for vector in vectors.values())
        if not vectors or (is_probe and not (is_plain and has_size)):
            continue
        fingerprint = found[dimensions]
        if is_alone:
            fingerprint.vectors = vectors | fingerprint.vectors
        else:
            fingerprint.batched = vectors | fingerprint.batched
        fingerprint.positions.append(reply.position)
        if is_probe:
            fingerprint.repeats.append(vectors)
    return dict(found)
