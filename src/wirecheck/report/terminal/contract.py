"""A contract's rows, for a terminal."""

from itertools import groupby

from wirecheck.contracts.contract import Contract, Row
from wirecheck.contracts.format import ProfileRow, RuleRow
from wirecheck.report.terminal.screen import Screen
from wirecheck.wire.text import counted


def print_contract(contract: Contract) -> None:
    screen = Screen()
    screen.hanging(
        [(contract.name, "strong"), ("  ", "")], f"{counted(len(contract.rows), 'row')}. {contract.description}"
    )
    for _, alike in groupby(contract.rows, key=lambda row: (id(row.terms), row.accepts, row.about)):
        _rows(screen, list(alike))
    for waiver in contract.waivers:
        screen.gap()
        screen.hanging([(f"waived {waiver.id}  ", "warn")], waiver.note)
    screen.show()


def _rows(screen: Screen, rows: list[Row]) -> None:
    terms = rows[0].terms
    screen.gap()
    screen.paragraph(("rule " if isinstance(terms, RuleRow) else "") + ", ".join(row.id for row in rows), "strong")
    policy = f"accept {', '.join(rows[0].accepts)}; on failure {terms.on_failure}"
    policy = f"in {', '.join(rows[0].about)}; {policy}" if rows[0].about else policy
    if isinstance(terms, ProfileRow) and terms.models:
        policy += f" for a model named {', '.join(terms.models)}, and otherwise warn"
    screen.paragraph(policy + ("" if terms.undecided == "undecided" else f"; if undecided {terms.undecided}"), indent=2)
    why = "; ".join(dict.fromkeys(row.why for row in rows))
    for label, text in (("why", why), ("fallback", terms.fallback)):
        if text:
            screen.paragraph(f"{label}: {text.strip()}", "faint", 2)
