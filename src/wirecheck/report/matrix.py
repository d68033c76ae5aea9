"""Several runs side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from wirecheck.probes.fingerprint import fingerprint
from wirecheck.report.conclusion import Conclusion, ConclusionRow, conclusion_of
from wirecheck.report.digest import Digest, digest_of
from wirecheck.report.entries import Category, ReportEntry
from wirecheck.report.likenesses import likenesses_of
from wirecheck.report.measures import cautions_of
from wirecheck.report.ranking import LabelledRun, Ranking
from wirecheck.soak.collector import MISSED, UNUSABLE
from wirecheck.wire.grouping import grouped
from wirecheck.wire.run import Stop
from wirecheck.wire.vocabulary import layer_rank


class Column(NamedTuple):
    label: str
    digest: Digest
    conclusion: Conclusion

    @property
    def cautions(self) -> list[str]:
        return [*cautions_of(self.digest.run), *self.digest.cautions]


class Cell(NamedTuple):
    word: str
    category: Category
    summary: str = ""
    entry: ReportEntry | None = None
    """The entry whose evidence the cell opens."""

    @property
    def marked(self) -> str:
        return f"{self.word} !" if self.category.is_problem else self.word


_NOT_RUN = Cell("-", Category.SKIPPED)
_NOT_FOUND = Cell("not seen", Category.OBSERVED)


@dataclass(frozen=True, slots=True)
class MatrixRow:
    entry: ReportEntry
    """The entry of the first run that has one."""
    cells: list[Cell]

    @property
    def differs(self) -> bool:
        """What was not run, or not decided, is no difference."""
        told = (cell for cell in self.cells if cell is not _NOT_RUN and cell.category is not Category.UNDECIDED)
        return len({cell.word for cell in told}) > 1


class RowGroup(NamedTuple):
    layer: str
    differs: bool
    rows: list[MatrixRow]


def _was_asked(entry: ReportEntry) -> bool:
    """A probe that is skipped but cites an exchange did ask, and found that there is no such thing here."""
    return entry.category is not Category.SKIPPED or (bool(entry.source.exchanges) and entry.reason not in tuple(Stop))


class Matrix:
    def __init__(self, runs: Sequence[LabelledRun], differences_only: bool = False) -> None:
        self.differences_only = differences_only
        self.columns = [
            Column(label, digest := digest_of(run), conclusion_of(judgement, digest)) for label, run, judgement in runs
        ]
        self.ranking = Ranking(runs)
        self.likenesses = likenesses_of(runs)
        self.rows = sorted(self._rows(), key=lambda row: (layer_rank(row.entry.layer), row.entry.is_finding))

    def groups(self, differences_only: bool) -> list[RowGroup]:
        """What differs comes first."""
        return [
            RowGroup(rows[0].entry.layer, differs, rows)
            for differs in ([True] if differences_only else [True, False])
            for rows in grouped((row for row in self.rows if row.differs is differs), lambda row: row.entry.layer)
        ]

    def row_for(self, judged: ConclusionRow, column: int) -> str:
        """The id of the row that shows why a row of the contract came out so, or else that of the ranking."""
        causes = (entry.id for entry in self.columns[column].digest.entries if entry.layer == UNUSABLE)
        wanted = (judged.shown_id, judged.shown_id.partition("@")[0], judged.id, *causes)
        known = {row.entry.id for row in self.rows}
        return next((name for name in wanted if name in known), "ranking")

    @property
    def tally(self) -> str:
        if not self.rows:
            return "No run has a fault to show."
        return f"The runs differ in {sum(row.differs for row in self.rows)} of {len(self.rows)} rows."

    def _rows(self) -> Iterator[MatrixRow]:
        wholes: dict[str, list[ReportEntry]] = {}
        for column in self.columns:
            for entry in column.digest.unfolded:
                wholes.setdefault(entry.id, []).append(entry)
        # Its verdict only says that something was kept, and as a row would pass for no difference.
        wholes.pop(fingerprint.id, None)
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
                if part.word != entry.word and part.category is not Category.SKIPPED
            }
            yield from map(self._row, parts.values())

    def _row(self, entry: ReportEntry) -> MatrixRow:
        return MatrixRow(entry, [_cell(column.digest, entry) for column in self.columns])


def _cell(digest: Digest, entry: ReportEntry) -> Cell:
    if (own := digest.by_id.get(entry.id)) and _was_asked(own):
        return Cell(own.word, own.category, own.seen, own)
    looked = bool(digest.run.soak) if entry.layer in (UNUSABLE, MISSED) else entry.is_finding
    return _NOT_FOUND if looked and not digest.run.not_tested else _NOT_RUN
