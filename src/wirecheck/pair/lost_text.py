"""Finds a text of a user's request that never reaches the model, or is cut on the way.

Two servers count differently, so their counts prove nothing side by side. On one server the arrival test does.
"""

import math
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded
from wirecheck.experiment.prompts import HELLO
from wirecheck.experiment.shrinking import Body
from wirecheck.probes.witness.arrival import (
    ALL_ENDS,
    AROUND,
    LEAST_WEIGHT,
    Arrival,
    ArrivalTest,
    TextEnd,
    arrival_of,
    between_marks,
    gain,
)
from wirecheck.wire.grouping import grouped
from wirecheck.wire.jsontext import as_dict, as_str
from wirecheck.wire.modes import LIMIT_FIELDS
from wirecheck.wire.walking import Path, kind_of, removed, replaced, spelled, value_at, walk

# The names under which any API keeps what is meant for the model, and the names that lead there.
_TEXTS = ("content", "text", "output", "instructions", "system", "input", "description")
_HOLDERS = ("messages", "input", "system", "content", "output", "tools", "functions", "function")
_MEDIA = ("image_url", "input_image", "image", "input_audio", "file", "input_file", "document")
_KEPT_IN_A_LONE_MESSAGE = (*LIMIT_FIELDS, "stream", "stream_options", "store", "provider")
_END_OF_THINKING = "</think>"
_NO_MEDIA = 3
"""Tokens. A template may spend a few on the place where an image would have been."""
_ADDED = len(between_marks("", ALL_ENDS))
_NEAR_ENOUGH = 1.1


class CannotCount(Exception):
    """A request failed, or its reply has no count that follows the prompt."""


class TextPlace(NamedTuple):
    path: Path
    owner: str
    """A role, a kind of item, or the field."""
    text: str | None
    """None for an image or a file, which is taken out instead."""

    def __str__(self) -> str:
        return spelled(self.path)


class TextCut(NamedTuple):
    ends: list[TextEnd]
    """Those that are lost. A limit in tokens keeps the count still whichever end it takes, so it shows as both."""
    begins: int | None
    """About how many characters a text may have there, and arrive whole. None where even a short one is cut."""


def text_places(body: Body) -> Iterator[TextPlace]:
    # Many templates rightly leave earlier reasoning out.
    closed: set[Path] = set()
    for path, _, value in walk(body):
        names = [step for step in path if isinstance(step, str)]
        if not names or any(name not in _HOLDERS for name in names[:-1]):
            continue
        if any(path[:depth] in closed for depth in range(len(path))):
            continue
        kind = as_dict(value).get("type")
        if kind == "reasoning":
            closed.add(path)
        elif kind in _MEDIA and isinstance(path[-1], int) and names[-1] in _HOLDERS:
            closed.add(path)
            yield TextPlace(path, _owner(body, path), None)
        elif path[-1] in _TEXTS and as_str(value).strip():
            yield TextPlace(path, _owner(body, path), value)


def _owner(body: Body, path: Path) -> str:
    is_in_a_turn = path[0] in ("messages", "input") and len(path) > 1
    return (kind_of(value_at(body, path[:2])) if is_in_a_turn else "") or str(path[0])


def _marked(text: str, ends: Collection[TextEnd]) -> str:
    thought, end, answer = text.rpartition(_END_OF_THINKING)
    return thought + end + between_marks(answer, ends)


class Counting:
    """On one side. `ask` gives a reply that has an input count, or raises `CannotCount`."""

    def __init__(self, body: Body, count: int, ask: Callable[[Body], Awaitable[Reply]]) -> None:
        self._body, self._count, self._ask = body, count, ask

    async def first_loss(self, places: Sequence[TextPlace]) -> TextPlace | None:
        texts = [place for place in places if place.text is not None]
        test = ArrivalTest[TextPlace](lambda marked: self._ask(self._with_marks(texts, marked)))
        kinds = list(grouped(texts, lambda place: place.owner))
        for loss in await test.losses(kinds, await self._weight()) if texts else ():
            if await self.arrival(loss.part) is not Arrival.WHOLE:
                return loss.part
            # Only the marks took it over a limit.
            return await self.first_loss([place for place in places if place != loss.part])
        media = next((place for place in places if place.text is None), None)
        return media if media and await self.arrival(media) is Arrival.LOST else None

    async def arrival(self, place: TextPlace) -> Arrival:
        """Tests one place. With its marks, a text is as long as the user's."""
        if place.text is None:
            return await self._arrival_of_media(place)
        arrival = await self._arrival_at(place, len(place.text))
        if arrival is Arrival.LOST and await self._arrival_at(place, 0) is not Arrival.LOST:
            return Arrival.CUT
        return arrival if arrival.falls_short else Arrival.WHOLE

    async def cut_of(self, place: TextPlace) -> TextCut | None:
        """Returns None where the requests to tell more fail. The cut itself has been shown."""
        size, half = len(place.text or ""), await self._weight() // 2
        with suppress(CannotCount, Concluded):
            added = {end: await self._added(place, size, [end]) for end in (TextEnd.START, TextEnd.END)}
            # A mark at the end that is kept pushes some of the text out, and so adds a little less than it weighs.
            ends = [end for end in added if arrival_of(added[end], half, half // 2).falls_short]
            return TextCut(ends, await self._longest_whole(place))
        return None

    async def count_with(self, texts: Mapping[TextPlace, str]) -> int:
        """With other texts in these places."""
        return (await self._ask(self._with(texts))).usage.input_tokens or 0

    async def _longest_whole(self, place: TextPlace) -> int | None:
        whole, cut = _ADDED, len(place.text or "")
        if (await self._arrival_at(place, whole)).falls_short:
            return None
        while cut > whole * _NEAR_ENOUGH:
            size = round(math.sqrt(whole * cut))
            whole, cut = (whole, size) if (await self._arrival_at(place, size)).falls_short else (size, cut)
        return int(float(f"{whole:.2g}"))

    async def _arrival_at(self, place: TextPlace, size: int) -> Arrival:
        weight = await self._weight()
        return arrival_of(await self._added(place, size, ALL_ENDS), weight, weight // 4)

    async def _added(self, place: TextPlace, size: int, ends: Collection[TextEnd]) -> int:
        text = (place.text or "").rpartition(_END_OF_THINKING)[2][: max(0, size - _ADDED)]
        plain, marked = [await self._ask(self._with({place: between_marks(text, each)})) for each in ((), ends)]
        return gain(marked, plain, await self._weight())

    async def _arrival_of_media(self, place: TextPlace) -> Arrival:
        """It is taken out, or sent twice where it stands alone."""
        parts = value_at(self._body, place.path[:-1])
        other = removed(self._body, place.path) if len(parts) > 1 else replaced(self._body, place.path[:-1], parts * 2)
        change = ((await self._ask(other)).usage.input_tokens or 0) - self._count
        return Arrival.LOST if abs(change) <= _NO_MEDIA else Arrival.WHOLE

    async def _weight(self) -> int:
        """What the marks add to a lone user message. A side is sent equal requests only once."""
        settings = {name: value for name, value in self._body.items() if name in _KEPT_IN_A_LONE_MESSAGE}
        key = "messages" if "messages" in self._body else "input"
        plain, marked = [
            await self._ask(settings | {key: [{"role": "user", "content": between_marks(HELLO, ends)}]})
            for ends in ((), ALL_ENDS)
        ]
        if (weight := gain(marked, plain, 0)) >= LEAST_WEIGHT:
            return weight
        if plain.usage.input_tokens == self._count:
            raise CannotCount
        # The count follows the request, so it is the user's text that is lost. No tokenizer makes the marks lighter.
        return AROUND // 4

    def _with_marks(self, places: Sequence[TextPlace], marked: Collection[TextPlace]) -> Body:
        return self._with({each: _marked(each.text or "", ALL_ENDS if each in marked else ()) for each in places})

    def _with(self, texts: Mapping[TextPlace, str]) -> Body:
        body = self._body
        for place, text in texts.items():
            body = replaced(body, place.path, text)
        return body
