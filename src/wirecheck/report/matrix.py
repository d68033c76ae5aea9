"""Several runs side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wirecheck.contracts.judgement import Judgement
from wirecheck.report.conclusion import Conclusion, conclusion_of
from wirecheck.report.digest import Digest
from wirecheck.report.entries import ReportEntry, Standing
from wirecheck.wire.run import Run, Stop
from wirecheck.wire.vocabulary import layer_rank

LabelledRun = tuple[str, Run, Judgement]
"""A run under the label that a reader knows it by."""


class Column(NamedTuple):
    label: str
    digest: Digest
    conclusion: Conclusion


class Cell(NamedTuple):
    word: str
    standing: Standing
    summary: str = ""

    @property
    def marked(self) -> str:
        return f"{self.word} !" if self.standing.is_problem else self.word


_NOT_RUN = Cell("-", Standing.SKIPPED)
_NOT_FOUND = Cell("not seen", Standing.OBSERVED)


@dataclass(frozen=True, slots=True)
class MatrixRow:
    entry: ReportEntry
    """From the first run that has it."""
    cells: list[Cell]

    @property
    def differs(self) -> bool:
        """What was not run, or not decided, is no difference."""
        told = (cell for cell in self.cells if cell is not _NOT_RUN and cell.standing is not Standing.UNDECIDED)
        return len({cell.word for cell in told}) > 1


def _was_asked(entry: ReportEntry) -> bool:
    """A probe that is skipped but cites an exchange did ask, and found that there is no such thing here."""
    return entry.standing is not Standing.SKIPPED or (bool(entry.source.exchanges) and entry.reason not in tuple(Stop))


class Matrix:
    def __init__(self, runs: Sequence[LabelledRun], differences_only: bool = False) -> None:
        self.differences_only = differences_only
        self.columns = [
            Column(label, digest := Digest(run), conclusion_of(judgement, digest)) for label, run, judgement in runs
        ]
        self.rows = sorted(self._rows(), key=lambda row: (layer_rank(row.entry.layer), row.entry.is_finding))

    def layers(self, differences_only: bool) -> dict[str, list[MatrixRow]]:
        layers: dict[str, list[MatrixRow]] = {}
        for row in self.rows:
            if row.differs or not differences_only:
                layers.setdefault(row.entry.layer, []).append(row)
        return layers

    @property
    def tally(self) -> str:
        return f"The runs differ in {sum(row.differs for row in self.rows)} of {len(self.rows)} rows."

    def _rows(self) -> Iterator[MatrixRow]:
        wholes: dict[str, list[ReportEntry]] = {}
        for column in self.columns:
            for entry in column.digest.unfolded:
                wholes.setdefault(entry.id, []).append(entry)
        for _, entries in sorted(wholes.items()):
            yield self._row(entries[0])
            # The modes earn rows only where a run tells them apart.
            if any(entry.other_modes for entry in entries):
                modes = {each.id: each for entry in entries for each in entry.by_mode if not each.is_absent}
                yield from map(self._row, modes.values())
            # A part earns a row only where it says something that its probe does not.
            parts = {
                part.id: part
                for entry in entries
                for part in entry.parts
                if part.word != entry.word and part.standing is not Standing.SKIPPED
            }
            yield from map(self._row, parts.values())

    def _row(self, entry: ReportEntry) -> MatrixRow:
        found = (column.digest.by_id.get(entry.id) for column in self.columns)
        found = (each if each and _was_asked(each) else None for each in found)
        absent = _NOT_FOUND if entry.is_finding else _NOT_RUN
        return MatrixRow(entry, [Cell(each.word, each.standing, each.seen) if each else absent for each in found])
