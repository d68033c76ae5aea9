"""Finds long texts of which one side reads only a part.

Marks at the ends cannot show every such loss: a server may drop the middle alone. So each side counts a short sample of
the texts. That gives its tokenizer's rate without its template, and so what the whole is due.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from wirecheck.pair.lost_text import CannotCount, Counting, TextPlace

_LONG, _PIECE, _SAMPLE = 400, 100, 1_600
"""In characters."""
_LARGEST_SAMPLE = 0.25
_STUB = "Text"
_PROVEN = 0.6
"""The share of the due count below which no uneven text explains it."""
_BESIDE_A_SAMPLE, _ALONE, _BESIDE_A_COUNT = 0.9, 0.75, 0.6
"""The shares below which there is doubt. A sample's own error cancels where both sides have counted it."""
_ROUNDING = 2
"""Tokens, in the count of a sample."""


class Shortfall(NamedTuple):
    side: int
    places: list[TextPlace]
    expected: int
    """The input count that its sample leads to."""
    is_proven: bool


class _Measure(NamedTuple):
    rest: int
    """The tokens of the request without its long texts."""
    counted: int
    due: float
    error: float

    @property
    def share(self) -> float:
        return self.counted / self.due


async def shortfall_in(
    places: Sequence[TextPlace], sides: Mapping[int, Counting], counts: tuple[int, int]
) -> Shortfall | None:
    """`sides` are those that can be asked. Raises `CannotCount`."""
    texts = {place: place.text for place in places if place.text and len(place.text) >= _LONG}
    if not (texts and sides):
        return None
    length = sum(map(len, texts.values()))
    samples = {place: _sample(text, min(_LARGEST_SAMPLE, _SAMPLE / length)) for place, text in texts.items()}
    scale = length / sum(map(len, samples.values()))
    measures = {n: await _measure(side, counts[n], samples, scale) for n, side in sides.items()}
    n = min(measures, key=lambda each: measures[each].share)
    own, other = measures[n], measures.get(1 - n)
    beside = own.share / other.share if other and other.share > 0 else own.share
    expected, is_less = own.rest + round(own.due), counts[n] < counts[1 - n]
    if other is None and 0 < counts[1 - n] < _BESIDE_A_COUNT * own.counted:
        return Shortfall(1 - n, list(texts), expected, is_proven=False)
    alone = _ALONE if is_less else _PROVEN
    if beside + own.error < (_BESIDE_A_SAMPLE if other else alone):
        return Shortfall(n, list(texts), expected, is_less and max(beside, own.share) + own.error < _PROVEN)
    return None


async def _measure(side: Counting, count: int, samples: Mapping[TextPlace, str], scale: float) -> _Measure:
    rest = await side.count_with(dict.fromkeys(samples, _STUB))
    of_sample = await side.count_with({place: f"{_STUB} {text}" for place, text in samples.items()}) - rest
    if of_sample <= 0:
        raise CannotCount
    return _Measure(rest, count - rest, of_sample * scale, _ROUNDING / of_sample)


def _sample(text: str, share: float) -> str:
    """Pieces from all over the text."""
    pieces = max(1, round(len(text) * share / _PIECE))
    step = len(text) // pieces
    starts = (number * step + (step - _PIECE) // 2 for number in range(pieces))
    return "".join(text[start : start + _PIECE] for start in starts)
