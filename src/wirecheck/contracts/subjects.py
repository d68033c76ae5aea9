"""What a row is about: each part of its probe in each of its modes, and which of them a user selected."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from wirecheck.contracts.contract import ANYTHING_USABLE, RateRow, Row, modes_of
from wirecheck.contracts.format import ProbeRow, RequestRow, RuleRow, Waiver
from wirecheck.contracts.names import WINDOW
from wirecheck.engine.selection import Check, Options, selects, why_not
from wirecheck.probes.own_requests import mode_name
from wirecheck.wire.reading import Api
from wirecheck.wire.run import ResultId


@dataclass(frozen=True)
class Subject:
    id: str
    """That of its result, or of its rule."""
    names: tuple[str, ...]
    """The ids without a mode by which a waiver can name it."""
    accepts: tuple[str, ...]
    part: str = ""
    mode: str = ""
    check: Check | None = None
    modes: tuple[str, ...] = ()
    """Where it has no check: --mode leaves it in if it takes one of these. An empty name stands for no mode at all."""
    glob_row: str = ""
    """For a rule that a glob took in, the id of that row."""

    def is_named(self, options: Options) -> bool:
        """Whether `--only` and `--skip` leave it in."""
        if self.glob_row and self.glob_row in (*options.only, *options.skip):
            return self.glob_row not in options.skip and selects(self.id, (), options.skip)
        if self.check and self.names[0] == WINDOW:
            # It goes by the name of its row and by that of its probe.
            names = (self.id, f"{WINDOW}@{self.mode}")
            is_wanted = any(selects(name, options.only, ()) for name in names)
            return is_wanted and all(selects(name, (), options.skip) for name in names)
        if self.check:
            return why_not(self.check, Options(options.only, options.skip)) != "not_selected"
        return selects(self.id, options.only, options.skip) or (
            bool(self.mode) and selects(f"{self.id}@{self.mode}", options.only, options.skip)
        )

    def is_in_mode(self, options: Options) -> bool:
        if self.check:
            return why_not(self.check, Options(modes=options.modes)) != "not_selected"
        return not (options.modes and self.modes) or any(mode in options.modes for mode in self.modes)

    def is_run(self, options: Options) -> bool:
        return self.is_named(options) and self.is_in_mode(options)

    def is_covered_by(self, waiver: Waiver) -> bool:
        glob, at, mode = waiver.id.partition("@")
        is_in_mode = not at or any(fnmatchcase(each, mode) for each in self.modes or (self.mode,))
        return is_in_mode and any(fnmatchcase(name, glob) for name in self.names)

    def in_mode(self, mode: str) -> "Subject":
        return replace(self, mode=mode, modes=())


def is_selected(row: Row, options: Options) -> bool:
    """Whether `--only`, `--skip` and `--mode` leave the row, or any part of it, to be judged."""
    return any(subject.is_run(options) for subject in subjects_of(row))


def ids_of(row: Row) -> list[str]:
    """Each id under which a report may show the row, or a part or a mode of it."""
    subjects = subjects_of(row)
    in_modes = (f"{name}@{each.mode}" for each in subjects if each.mode for name in each.names)
    return [row.id, row.listed_as, *(each.id for each in subjects), *in_modes]


def subjects_of(row: Row) -> list[Subject]:
    terms = row.terms
    if isinstance(terms, RuleRow):
        has_embeddings = any(check.api is Api.EMBEDDINGS for check in row.checks)
        modes = (*row.about, "") if has_embeddings else tuple(row.about)
        return [Subject(row.id, (row.id,), row.accepts, modes=modes, glob_row=row.listed_as if row.rule_glob else "")]
    if isinstance(terms, RateRow):
        modes = tuple(name if name in row.about else "" for name in row.modes)
        return [Subject(row.id, (row.id,), row.accepts, modes=modes)]
    if isinstance(terms, RequestRow):
        return list(_ways(row, terms))
    return [_of_check(row, check) for check in row.checks]


def _of_check(row: Row, check: Check) -> Subject:
    names = (row.name,) if row.id == WINDOW else (row.name, *_lineage(str(check.id._replace(mode=""))))
    accepts = row.accepts
    if isinstance(row.terms, ProbeRow) and not row.terms.accept:
        accepts = check.probe.expects(check.mode) or ANYTHING_USABLE
    modes = modes_of(check)
    return Subject(str(check.id), names, accepts, check.part, modes[0] if len(modes) == 1 else "", check)


def _ways(row: Row, terms: RequestRow) -> Iterator[Subject]:
    for streamed in terms.ways:
        part = ""
        if len(terms.ways) > 1:
            part = "streamed" if streamed else "unstreamed"
        identifier, mode = str(ResultId(row.id, part)), mode_name(Api(terms.api), streamed)
        yield Subject(identifier, _lineage(identifier), row.accepts, part, mode, modes=(mode,))


def _lineage(identifier: str) -> tuple[str, ...]:
    return identifier, ResultId.parse(identifier).feature
