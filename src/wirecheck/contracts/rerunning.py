"""What `--only` must run where it names a row that sends no request of its own.

A rule and the failure rate look at the requests of other rows, and a window rests on a probe of another name. With
fewer requests than in the run that failed them, they could pass with nothing mended.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from wirecheck.contracts.contract import Contract, ModesFrom, RateRow, Row, WindowRow
from wirecheck.contracts.format import ProfileRow, RuleRow
from wirecheck.contracts.names import PROFILE
from wirecheck.contracts.subjects import is_selected
from wirecheck.engine.selection import Options, selects
from wirecheck.probes.catalogue import result_ids
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.modes import MODES


def rows_named(rows: Sequence[Row], options: Options) -> list[Row]:
    """The rules, rates and windows that are asked for by themselves, and not as part of a layer with its probes."""
    globs = [glob for glob in options.only if _names_no_probe(glob)]
    if not globs:
        return []
    watching = (row for row in rows if isinstance(row.terms, RuleRow | RateRow | WindowRow))
    return [row for row in watching if is_selected(row, replace(options, only=tuple(globs)))]


def rows_watched(named: Iterable[Row], contract: Contract) -> list[Row]:
    """Those whose requests the named rows look at, where `within` does not say."""
    terms = [row.terms for row in named]
    rules = [each for each in terms if isinstance(each, RuleRow)]
    if any(isinstance(each, RateRow) for each in terms) or any(not each.within for each in rules):
        return [row for row in contract.rows if not isinstance(row.terms, RateRow)]
    if any(PROFILE in (each.within or ()) for each in rules):
        return [row for row in contract.rows if isinstance(row.terms, ProfileRow)]
    return []


def expected_rules(options: Options, absent: Collection[str] = ()) -> list[Row]:
    """A row for each rule that is asked for by itself, for a run without a contract."""
    globs = [glob for glob in options.only if _names_no_probe(glob)]
    terms = RuleRow(rule=["*"], why="the vendor's own replies do not have this")
    rows = []
    for name in (name for name in RULES if globs and selects(name, globs, options.skip)):
        chosen = (mode for mode in RULES[name].modes if mode in (options.modes or MODES))
        modes = tuple(mode for mode in chosen if MODES[mode].api not in absent)
        if modes or not RULES[name].modes:
            rows.append(Row(name, terms, modes=modes, modes_from=ModesFrom.ROW))
    return rows


@lru_cache(maxsize=256)
def _names_no_probe(glob: str) -> bool:
    return not any(selects(name, [glob], []) for name in result_ids())
