"""A contract's rows, for a terminal."""

from collections import Counter
from itertools import groupby

from wirecheck.contracts.contract import Contract, Row, listed_ids
from wirecheck.contracts.format import RuleRow
from wirecheck.report.conclusion import by_way_to_test
from wirecheck.report.terminal.run import show_not_tested
from wirecheck.report.terminal.screen import Screen
from wirecheck.wire.grouping import grouped
from wirecheck.wire.modes import MODES
from wirecheck.wire.text import counted


def print_contract(contract: Contract) -> None:
    screen, size = Screen(), counted(len(listed_ids(contract.rows)), "row")
    screen.hanging([(contract.name, "strong"), ("  ", "")], f"{size}. {contract.description}")
    # A glob of rules is one row, wherever its rules stand.
    listed = grouped(contract.rows, lambda row: (row.listed_as, id(row.terms)))
    usual = Counter(filter(None, map(_modes, listed))).most_common(1)
    modes = usual[0][0] if usual else ""
    if modes:
        screen.paragraph(f"Rows are tested in {modes}, unless they name other modes or have none.", "faint")
    screen.gap()
    for _, alike in groupby(listed, key=lambda rows: (id(rows[0].terms), rows[0].accepts, _modes(rows))):
        _rows(screen, [row for rows in alike for row in rows], modes)
    screen.gap()
    for waiver in contract.waivers:
        screen.hanging([(f"waived {waiver.id}  ", "warn")], waiver.note)
    for api, rows in contract.without_chat.items():
        screen.paragraph(f"A server that has {api} and no chat gets {counted(len(listed_ids(rows)), 'row')} instead.")
    show_not_tested(screen, by_way_to_test(contract.not_tested))
    screen.show()


def _modes(rows: list[Row]) -> str:
    return ", ".join(mode for mode in MODES if any(mode in row.about for row in rows))


def _rows(screen: Screen, rows: list[Row], usual_modes: str) -> None:
    terms, ids = rows[0].terms, listed_ids(rows)
    policy = [f"accept {', '.join(rows[0].accepts)}"]
    if _modes(rows) not in ("", usual_modes):
        policy.insert(0, f"in {_modes(rows)}")
    if len(rows) > len(ids):
        policy.insert(0, counted(len(rows), "rule"))
    if terms.on_failure != "fail":
        policy.append(f"on failure {terms.on_failure}")
    if terms.models:
        policy.append(f"only for a model named {', '.join(terms.models)}")
    if terms.except_models:
        policy.append(f"not for a model named {', '.join(terms.except_models)}")
    if terms.retries_after:
        policy.append("only warn if the client retries after the refusal")
    if isinstance(terms, RuleRow) and terms.helper_only == "warn":
        policy.append("only warn if nothing but the stream helper breaks")
    if terms.undecided != "undecided":
        policy.append(f"if undecided {terms.undecided}")
    why = "; ".join(dict.fromkeys(row.why for row in rows))
    policy += [f"{label}: {text.strip()}" for label, text in (("why", why), ("fallback", terms.fallback)) if text]
    names = ("rule " if isinstance(terms, RuleRow) and not rows[0].rule_glob else "") + ", ".join(ids)
    if len(ids) == 1:
        screen.item(("", ""), names, "; ".join(policy), style="faint")
    else:
        screen.paragraph(names, "strong")
        screen.paragraph("; ".join(policy), "faint", 2)
