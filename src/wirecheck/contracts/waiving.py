"""Writes a contract that tolerates what one run found, and nothing more."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from wirecheck.contracts.contract import Contract
from wirecheck.contracts.format import FORMAT, WAIVABLE
from wirecheck.contracts.judgement import JudgedRow, RowState
from wirecheck.contracts.judging import judge, judged_subjects
from wirecheck.contracts.subjects import Subject
from wirecheck.contracts.waivers import by_failed_mode, value_for
from wirecheck.wire.modes import MODES
from wirecheck.wire.run import Run
from wirecheck.wire.text import one_line

_LONGEST_REASON = 200
_HOW_TO_FILL_IN = """\
# Each waiver covers one result, in one mode, with one verdict or value, so that any other fault still fails.
# Put in your own reason, a link to the bug report, and the last day on which it applies, such as 2030-01-31."""
_HEADINGS = {
    RowState.FAILED: "These failed.",
    RowState.UNDECIDED: "These are undecided, often because of a fault above. A proven fault in one still fails.",
}


class NothingToWaive(ValueError):
    """The run cannot say what fails."""


class Waived(NamedTuple):
    text: str
    failed: int = 0
    undecided: int = 0
    untested: int = 0
    """Subjects that the run left out. They get no waiver."""


def extending(name_or_path: str) -> str:
    return f"format: {FORMAT}\nextends: {_quoted(name_or_path)}  # A built-in contract, or a path from this file.\n"


def waiving(name_or_path: str, contract: Contract, run: Run) -> Waived:
    if run.soak or run.stopped or run.not_tested:
        raise NothingToWaive("waivers come from a run of `wirecheck check` that went to its end")
    # A file that extends a contract takes its rows for chat, whatever the server has.
    contract = replace(contract, without_chat={})
    if not any(row.decided for row in judge(run, contract).rows):
        raise NothingToWaive(f'it decides no row of the contract "{contract.name}". Check with --contract first')
    seen = list(judged_subjects(run, contract))
    untested = {subject.id for subject, row in seen if row is None or _was_left_out(row, run)}
    lines, counts = [], []
    for state, heading in _HEADINGS.items():
        failing = [(each, row) for each, row in seen if row and row.state is state and each.id not in untested]
        found = {_waived_as(each, row): row for pair in failing for each, row in by_failed_mode(*pair)}
        if found:
            lines.append(f"  # {heading}")
        lines += [line for pair in found.items() for line in _waiver(*pair)]
        counts.append(len(found))
    text = "\n".join([extending(name_or_path), _HOW_TO_FILL_IN, "waivers:", *lines, ""])
    return Waived(text, counts[0], counts[1], len(untested & {each.id for each, row in seen if row}))


def _was_left_out(row: JudgedRow, run: Run) -> bool:
    if row.state is not RowState.UNDECIDED:
        return False
    if row.result:
        return row.result.reason in ("not_in_run", "mode_not_run", "not_selected", "not_needed", "not_quick")
    return bool(run.only or run.skip or run.modes)


def _waived_as(subject: Subject, row: JudgedRow) -> str:
    """The window's subject is its probe, but only the row's own id waives it."""
    if row.failed_in and subject.mode in MODES:
        return f"{row.id}@{subject.mode}"
    name, at, mode = subject.id.partition("@")
    return subject.id if name in subject.names else row.id + at + mode


def _waiver(identifier: str, row: JudgedRow) -> Iterator[str]:
    yield f"  - id: {_quoted(identifier)}"
    if not row.decided:
        yield "    verdict: undecided"
    elif row.outcome in WAIVABLE:
        yield f"    verdict: {row.outcome}"
    if value := value_for(row):
        yield f"    {value}"
    yield f"    reason: {_quoted(one_line(row.summary, _LONGEST_REASON) or row.outcome)}"
    yield from ("    link:", "    expires:")


def _quoted(text: str) -> str:
    """JSON's strings are YAML's too. A server wrote some of these."""
    return json.dumps(text, ensure_ascii=not text.isprintable())
