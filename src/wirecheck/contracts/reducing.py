"""Reduces the requests of a recording to the few that together hold all that is sent, and reach each maximum.

A *measure* is something that a request has, or the size of something: the length of the texts at one place, the number
of its turns, its bytes. The largest request stays at its size. Each further one is there for the measures that are
still missing, and keeps only those at their size. Turns, tools and inputs that add only bulk are folded into repeats.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from wirecheck.probes.workload.conversation import OPENING, turn_of
from wirecheck.probes.workload.sizes import LEAST_WATCHED
from wirecheck.probes.workload.sketch import (
    MEDIA,
    REPEAT,
    TEXTS,
    Body,
    Slot,
    declaration,
    extent,
    slot_at,
    slots_in,
    traits,
)
from wirecheck.wire.jsontext import as_dict, as_list
from wirecheck.wire.walking import NAMED_BY_THE_USER, kind_of, replaced, walk

MOST_SHAPES = 8
"""In each mode."""
_MOST_MEASURES = 5_000
_LISTS = ("messages", "input", "tools")
_RESULTS_AND_ASKS = ("user", "tool", "system", "developer", "function_call_output", "custom_tool_call_output")
_CHARACTERS, _BYTES, _FILES, _FILE_BYTES = "characters", "bytes", "files", "bytes of files"
_GROWTH = 0.02
"""By this share a chosen request may grow, to spare another."""

Measures = dict[str, int]


@dataclass(eq=False)
class Shape:
    request: Body
    """A sketch."""
    size: int
    """Of the recorded body, in bytes."""
    number: int
    """Of the recorded exchange."""
    headers: dict[str, str] = field(default_factory=dict)
    dimensions: int = 0
    """Of the vectors that it got."""
    measures: Measures = field(default_factory=dict)
    brings: Measures = field(default_factory=dict)
    """Once it is chosen, the measures that it is there for."""


def measures_of(sketch: object) -> Measures:
    """A size is named by its place and `#`."""
    measures = dict.fromkeys(traits(sketch), 1)

    def note(name: str, size: int) -> None:
        measures[name] = max(size, measures.get(name, 0))

    for node in walk(sketch):
        value = node.value
        if slot := slot_at(node):
            note(f"{node.place}#", max(slot.size, LEAST_WATCHED) if slot.kind in TEXTS else slot.size)
            if slot.wide:
                note(f"{node.place}#bytes", slot.encoded_size)
            if slot.kind in MEDIA:
                note(f"{node.place}#side", max(slot.sides))
        elif isinstance(value, str | list) or (isinstance(value, dict) and node.key in NAMED_BY_THE_USER):
            note(f"{node.place}#", len(value))
        elif len(node.path) == 1 and type(value) in (int, float) and node.key != "seed":
            note(f"{node.place}#", round(abs(value) * 100))
    return measures


class Cover:
    """The requests of one mode. Only those that hold a maximum are kept."""

    def __init__(self) -> None:
        self._holders: dict[str, Shape] = {}
        self.is_whole = True

    def add(self, shape: Shape) -> None:
        files = slots_in(shape.request, *MEDIA)
        shape.measures = measures_of(shape.request) | {f"header {item}": 1 for item in shape.headers.items()}
        shape.measures |= {_CHARACTERS: _characters(shape.request), _BYTES: shape.size}
        if files:
            shape.measures |= {_FILES: len(files), _FILE_BYTES: sum(slot.size for slot in files)}
        if shape.request.get("tools") and _has_a_format(shape.request):
            # Servers that take tools, and a schema, are known to lose one beside the other.
            shape.measures["tools with an output format"] = 1
        for name in shape.measures:
            if (holder := self._holders.get(name)) is None and len(self._holders) == _MOST_MEASURES:
                self.is_whole = False
            elif holder is None or _rank(shape, name) > _rank(holder, name):
                self._holders[name] = shape

    def chosen(self, *, fold_tools: bool = True) -> tuple[list[Shape], list[str]]:
        """Also returns the places that did not fit into so few requests."""
        wanted = {name: holder.measures[name] for name, holder in self._holders.items()}
        shapes, chosen = list(dict.fromkeys(self._holders.values())), list[Shape]()
        while wanted and len(chosen) < MOST_SHAPES:
            shape = (
                max(shapes, key=lambda each: len(_met(each.measures, wanted))) if chosen else self._holders[_CHARACTERS]
            )
            shape.brings = _met(shape.measures, wanted)
            wanted = {name: size for name, size in wanted.items() if name not in shape.brings}
            _grow(shape, wanted)
            chosen.append(shape)
        for shape in chosen:
            shape.request = _reduced(shape, fold_tools)
        return chosen, sorted({name.partition("=")[0].partition("#")[0] for name in wanted})


def _rank(shape: Shape, name: str) -> tuple[int, int]:
    return shape.measures[name], shape.measures[_CHARACTERS]


def _characters(sketch: object) -> int:
    return extent(sketch)[1] - sum(slot.size for slot in slots_in(sketch, *MEDIA))


def _has_a_format(sketch: Body) -> bool:
    return any(
        node.key in ("response_format", "format", "output_format") for node in walk(sketch) if len(node.path) < 3
    )


def _met(measures: Measures, wanted: Measures) -> Measures:
    return {name: size for name, size in wanted.items() if measures.get(name, -1) >= size}


def _sized(sketch: Any, sizes: Mapping[Slot, int]) -> Any:
    for slot, size in sizes.items():
        sketch = replaced(sketch, slot.path, slot.at_size(size))
    return sketch


def _grow(shape: Shape, wanted: Measures) -> None:
    """Makes a text a little longer where another request would be needed only for that."""
    room = max(200, round(_GROWTH * shape.measures[_CHARACTERS]))
    for slot in sorted(slots_in(shape.request, *TEXTS), key=lambda slot: -slot.size):
        size = wanted.get(name := f"{slot.place}#")
        if size is not None and size - slot.size <= room:
            room -= size - slot.size
            shape.request = _sized(shape.request, {slot: size})
            shape.brings[name] = wanted.pop(name)


def _reduced(shape: Shape, fold_tools: bool) -> Body:
    keeps_bulk, request = _CHARACTERS in shape.brings, shape.request
    if not keeps_bulk:
        request = _with_short_texts(request, shape.brings)
    forced = as_dict(request.get("tool_choice"))
    left = dict(shape.brings)
    for key in (key for key in _LISTS if isinstance(request.get(key), list) and (fold_tools or key != "tools")):
        units = [[each] for each in request[key]] if key == "tools" else [*_rounds(request[key])]
        needed = []
        for position, unit in enumerate(units):
            brought = _met(measures_of({key: unit}), left).keys() - {f"{key}#", f"{key}=list"}
            is_named = key == "tools" and repr(declaration(unit[0]).get("name")) in repr(forced)
            is_first_ask = key != "tools" and position < 2 and turn_of(as_dict(unit[0])) in OPENING
            # Each marker and each file may matter by its position.
            is_special = "cache_control" in repr(unit) or (_BYTES in shape.brings and slots_in(unit, *MEDIA))
            needed.append(bool(brought or is_named or is_first_ask or is_special) or position == len(units) - 1)
            left = {name: size for name, size in left.items() if name not in brought}
        keeps_all = (
            keeps_bulk or f"{key}#" in shape.brings or (key != "tools" and {_FILES, _FILE_BYTES} & shape.brings.keys())
        )
        request = request | {key: _folded(units, needed) if keeps_all else _only(units, needed)}
    return request


def _with_short_texts(sketch: Body, brings: Measures) -> Body:
    left, sizes = dict(brings), {}
    for slot in slots_in(sketch, *TEXTS):
        own = {f"{slot.place}#": slot.size, f"{slot.place}#bytes": slot.encoded_size if slot.wide else 0}
        if held := [name for name, size in own.items() if size >= left.get(name, size + 1)]:
            left = {name: size for name, size in left.items() if name not in held}
        elif slot.size > LEAST_WATCHED:
            sizes[slot] = LEAST_WATCHED
    shortened: Body = _sized(sketch, sizes)
    return shortened


def _rounds(items: list[Any]) -> Iterator[list[Any]]:
    """Yields each opening item alone, and then each turn of the assistant's with all that answers it."""
    unit: list[Any] = []
    for item in items:
        is_the_assistants = isinstance(item, dict) and turn_of(item) not in (*_RESULTS_AND_ASKS, *OPENING)
        in_a_round = bool(unit) and isinstance(unit[0], dict) and turn_of(unit[0]) not in OPENING
        was_answered = in_a_round and turn_of(unit[-1]) in _RESULTS_AND_ASKS
        if unit and (not in_a_round or (is_the_assistants and was_answered)):
            yield unit
            unit = []
        unit.append(item)
    if unit:
        yield unit


def _only(units: list[list[Any]], needed: list[bool]) -> list[Any]:
    return [item for unit, keep in zip(units, needed, strict=True) if keep for item in unit]


def _folded(units: list[list[Any]], needed: list[bool]) -> list[Any]:
    """Units with the same kinds of item become one repeat, where the first of them stood."""
    alike: dict[object, list[list[Any]]] = defaultdict(list)
    for unit, keep in zip(units, needed, strict=True):
        if not keep:
            alike[_outline(unit)].append(unit)
    items: list[Any] = []
    for unit, keep in zip(units, needed, strict=True):
        group = [unit] if keep else alike.pop(_outline(unit), [])
        if len(group) == 1:
            items += unit
        elif group:
            items.append({REPEAT: len(group), "of": _of_mean_size(group)})
    return items


def _outline(unit: list[Any]) -> object:
    return *map(kind_of, unit), *(slot.kind for slot in slots_in(unit, *MEDIA, "tokens"))


def _of_mean_size(group: list[list[Any]]) -> list[Any]:
    """Returns the smallest that is at least as large as the mean, with its texts shortened to that."""
    mean = sum(extent(unit)[1] for unit in group) / len(group)
    unit = min((unit for unit in group if extent(unit)[1] >= mean), key=lambda unit: extent(unit)[1])
    texts = slots_in(unit, *TEXTS, "tokens")
    share = 1 - (extent(unit)[1] - mean) / max(1, sum(slot.size for slot in texts))
    return as_list(_sized(unit, {slot: max(1, int(slot.size * max(0, share)) + 1) for slot in texts if share < 1}))
