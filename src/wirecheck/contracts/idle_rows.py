"""Rows that can never fail. Each would count as a pass, so none stays in a contract."""

from collections.abc import Collection, Sequence
from typing import get_args

from wirecheck.contracts.contract import ModesFrom, RateRow, Row, modes_of
from wirecheck.contracts.format import Decided, ProbeRow, ProfileRow, RuleRow
from wirecheck.contracts.mistakes import Mistake
from wirecheck.contracts.names import PROFILE
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.modes import CHAT, CHAT_STREAM, MODES
from wirecheck.wire.reading import Api

_ONLY_REPORTS = {
    "endpoint.url": "endpoint.chat",
    "stream.cadence": "stream.buffering",
    "endpoint.fingerprint": "--baseline",
}
"""The probes that have one verdict to give, each with the nearest that can fail."""


def accepts_everything(row: Row) -> bool:
    """Such a row is of use only to switch off an earlier one."""
    terms = row.terms
    if isinstance(terms, RateRow):
        return terms.limit == 1
    if isinstance(terms, RuleRow):
        return {*terms.accept} == {"absent", "present"} or (
            terms.max_failure_rate == 1 and "present" not in terms.accept
        )
    if isinstance(terms, ProbeRow) and terms.undecided != "fail":
        # In any other API it still asks that the server has it.
        in_chat = all(check.api in (None, Api.CHAT) for check in row.checks)
        return in_chat and {*row.accepts} == {*get_args(Decided)}
    return False


def without_idle_rows(rows: Sequence[Row], asked: Collection[str]) -> tuple[tuple[Row, ...], list[Mistake]]:
    """`asked` has the ids for which any file has a row that can fail, replaced or not.

    A glob may take in idle rows, which are left out. It is a mistake only if it has no others.
    """
    profile_modes = {mode for row in rows if isinstance(row.terms, ProfileRow) for mode in row.about}
    kept, idle, useful = [], [], set()
    for row in rows:
        why = _why_idle(row, profile_modes)
        if not why:
            kept.append(row)
        if not why or (accepts_everything(row) and row.id in asked):
            useful.add(row.written_at)
        else:
            idle.append((row, why))
    mistakes = {
        row.written_at: Mistake(*row.written_at, f"{row.id} can never fail: {why}")
        for row, why in reversed(idle)
        if not row.is_inherited and not (row.by_glob and row.written_at in useful)
    }
    return tuple(kept), list(mistakes.values())


def _why_idle(row: Row, profile_modes: Collection[str]) -> str:
    if accepts_everything(row):
        return "it accepts every outcome. To see it and not fail on it, use `on_failure: warn`"
    if instead := _ONLY_REPORTS.get(row.id):
        return f"it only reports what it sees. Use {instead}"
    if not isinstance(row.terms, RuleRow) or not row.terms.within:
        return ""
    looked_at = _modes_within(row)
    if PROFILE in row.terms.within:
        if not profile_modes and row.in_profile_alone:
            return "it looks within `profile`, and the contract has no profile row"
        sent = {name for name in profile_modes if row.modes_from is ModesFrom.DEFAULT or name in row.modes}
        looked_at |= sent
        if row.id != "stream.not_asked":
            # A server may answer a request for a stream with a whole body.
            looked_at |= {MODES[name].unstreamed.name for name in sent}
    own = RULES[row.id].modes
    if looked_at & {*own} or "" in looked_at:
        return ""
    where = f"only in {', '.join(own)}" if own else "in no request for text"
    return f"it finds something {where}, and `within` names no such request"


def _modes_within(row: Row) -> set[str]:
    """An empty name stands for a probe that has no mode, and so may send anything."""
    modes = set()
    for check in row.checks_within:
        modes |= {*modes_of(check)} or {""}
        if check.mode is CHAT and row.modes_from is ModesFrom.DEFAULT:
            modes.add(CHAT_STREAM.name)
    return modes
