"""What the filters and the search of a page know of an entry, beside its text."""

from collections.abc import Iterable
from typing import NamedTuple

from wirecheck.report.entries import ReportEntry
from wirecheck.wire.modes import MODES
from wirecheck.wire.vocabulary import layer_rank

_STREAM = "stream"


class Facets(NamedTuple):
    layers: list[str]
    modes: list[str]

    @property
    def words(self) -> str:
        return "streaming streamed streams" if _STREAM in self.layers else ""


def facets_of(entries: Iterable[ReportEntry | None]) -> Facets:
    """A problem has the modes in which it came. One that came only in streams is of the layer `stream` too."""
    members = [each for entry in entries if entry for each in entry.members]
    in_each_mode = [each for member in members for each in member.by_mode or [member] if not each.is_absent]
    problems = [each for each in in_each_mode if each.category.is_problem]
    names = {name for each in problems or in_each_mode for name in each.modes}
    modes = [name for name in MODES if name in names]
    layers = [each.layer for each in members]
    if problems and modes and all(MODES[name].streamed for name in modes):
        layers.append(_STREAM)
    return Facets(list(dict.fromkeys(layers)), modes)


def choices_of(facets: Iterable[Facets]) -> Facets:
    """Every layer and mode that would find something."""
    found = list(facets)
    layers, modes = {name for each in found for name in each.layers}, {name for each in found for name in each.modes}
    return Facets(sorted(layers, key=lambda name: (layer_rank(name), name)), [name for name in MODES if name in modes])
