"""The vectors that two replies give for one request."""

from wirecheck.diff.spaces import Space, SpaceComparison, compare_vectors
from wirecheck.experiment.calls import Reply
from wirecheck.wire.credentials import MASK
from wirecheck.wire.reading import Api
from wirecheck.wire.vectors import cosine, vectors_of


def compare_spaces(a: Reply, b: Reply) -> SpaceComparison | None:
    """None unless both sides gave embeddings, and were asked for the same size."""
    if a.reading.api is not Api.EMBEDDINGS or a.failure or b.failure:
        return None
    if a.reading.request.get("dimensions") != b.reading.request.get("dimensions"):
        return None
    old = vectors_of(a.reading)
    if a.call is None:
        # A recorded vector is of the text as it was before a secret in it was masked.
        old = {text: [0.0] * len(vector) if MASK in text else vector for text, vector in old.items()}
    return compare_vectors(old, vectors_of(b.reading))


def is_reordered(a: Reply, b: Reply) -> bool:
    """Whether the vector that moved most is still there, under another input's index."""
    old, new = vectors_of(a.reading), vectors_of(b.reading)
    text = min(old.keys() & new.keys(), key=lambda each: cosine(old[each], new[each]))
    nearest = max(new.values(), key=lambda vector: cosine(old[text], vector))
    return compare_vectors({text: old[text]}, {text: nearest}).state is Space.SAME and nearest is not new[text]
