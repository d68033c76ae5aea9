"""Where the APIs of one server disagree, feature by feature, so that a user knows which one to call."""

from collections import Counter
from dataclasses import dataclass

from wirecheck.report.entries import Category, category_of, listed
from wirecheck.wire.modes import MODES
from wirecheck.wire.run import Result, Run, worst_of
from wirecheck.wire.text import counted

HEADING = "Where the APIs disagree"


@dataclass(frozen=True, slots=True)
class ApiCell:
    word: str = "-"
    category: Category = Category.SKIPPED


@dataclass(frozen=True, slots=True)
class ApiRow:
    feature: str
    label: str
    """The feature with its part, where the APIs disagree on one alone."""
    cells: list[ApiCell]


@dataclass(frozen=True, slots=True)
class ApiTable:
    apis: list[str]
    rows: list[ApiRow]

    @property
    def tally(self) -> str:
        has_dash = any(cell == ApiCell() for row in self.rows for cell in row.cells)
        dash = " A dash means that there is no verdict in that API." if has_dash else ""
        return f"{self.failures}{dash}"

    @property
    def failures(self) -> str:
        failing = Counter(
            api for row in self.rows for api, cell in zip(self.apis, row.cells, strict=True) if cell.category.is_problem
        )
        verb = "works" if len(self.rows) == 1 else "work"
        places = listed([f"{number} in {api}" for api, number in failing.most_common()])
        return f"{counted(len(self.rows), 'feature')} {verb} in one API and not in another. Faults: {places or 'none'}."


def api_table(run: Run) -> ApiTable | None:
    """A row for each feature of which some part fails in one API and works in another."""
    in_modes = [each for each in run.originals if each.mode in MODES and each.verdict.decided]
    with_parts = {each.feature for each in in_modes if each.is_part}
    cases: dict[tuple[str, str], dict[str, list[Result]]] = {}
    for each in (each for each in in_modes if each.is_part or each.feature not in with_parts):
        cases.setdefault((each.feature, each.part), {}).setdefault(MODES[each.mode].api, []).append(each)
    disputed: dict[str, list[str]] = {}
    for (feature, part), by_api in cases.items():
        # Where no source says what an API should do, its verdict is no claim that the feature works.
        worst = [result for result in map(worst_of, by_api.values()) if result.expected or result.differs]
        if len({result.differs for result in worst}) > 1 and len({result.verdict for result in worst}) > 1:
            disputed.setdefault(feature, []).append(part)
    tested = {api for by_api in cases.values() for api in by_api}
    apis = [str(mode.api) for mode in MODES.values() if mode.api in tested and not mode.streamed]
    rows = [
        ApiRow(
            feature,
            f"{feature}.{parts[0]}" if len(parts) == 1 and parts[0] else feature,
            [_cell([each for part in parts for each in cases[feature, part].get(api, ())]) for api in apis],
        )
        for feature, parts in disputed.items()
    ]
    return ApiTable(apis, rows) if rows else None


def _cell(results: list[Result]) -> ApiCell:
    if not results:
        return ApiCell()
    worst = worst_of(results)
    failing = {MODES[each.mode].streamed for each in results if each.differs}
    is_partly = len(failing) == 1 and len({each.mode for each in results}) > 1
    how = (" streamed" if True in failing else " unstreamed") if is_partly else ""
    return ApiCell(f"{worst.verdict}{how}", category_of(worst))
