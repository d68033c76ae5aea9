"""Which exchanges show a result best, and how its treatment differs from its control."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from wirecheck.report.exchange_view import ExchangeView, clipped
from wirecheck.wire.run import Finding, Result, Run

_MOST_LINES = 60
_LINE_WIDTH = 320
_CONTROLS_WEIGHED = 30


class DiffLine(NamedTuple):
    text: str
    differs: bool


class DiffSide(NamedTuple):
    view: ExchangeView
    request: list[DiffLine]
    reply: list[DiffLine]


@dataclass(frozen=True, slots=True)
class EvidenceView:
    treatment: DiffSide
    """For a finding, the exchange that its summary describes."""
    control: DiffSide | None
    culprit: str = ""
    """The piece of the reply that a finding points at."""

    @property
    def replies_agree(self) -> bool:
        return self.control is not None and self.control.view.reply_lines == self.treatment.view.reply_lines


class ExchangeViews:
    """The exchanges of one run, each read at most once."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._opened: dict[int, ExchangeView] = {}

    def __getitem__(self, position: int) -> ExchangeView:
        if position not in self._opened:
            self._opened[position] = ExchangeView(position, self._run.exchanges[position])
        return self._opened[position]

    def evidence(self, source: Result | Finding) -> EvidenceView | None:
        if isinstance(source, Finding):
            if not source.exchanges:
                return None
            view = self[source.exchanges[0]]
            return EvidenceView(_side(view, None), None, view.piece_at(source.place))
        if not source.deciding:
            return None
        treatment = self[next((each for each in source.deciding if each not in source.controls), source.deciding[0])]
        # A refusal decides by itself. Every control then worked, so the one that is easiest to compare is shown.
        controls = [each for each in source.deciding if each in source.controls][:1] or source.controls
        weighed = () if treatment.position in source.controls else controls[-_CONTROLS_WEIGHED:]
        control = min((self[each] for each in weighed), key=lambda each: _distance(each, treatment), default=None)
        return EvidenceView(_side(treatment, control), _side(control, treatment) if control else None)


def cited_by(source: Result | Finding) -> list[int]:
    """Its exchanges, with the deciding ones first."""
    return list(dict.fromkeys((*(source.deciding if isinstance(source, Result) else ()), *source.exchanges)))


def _distance(control: ExchangeView, treatment: ExchangeView) -> tuple[bool, int, int]:
    """The nearest control is the one that changes least, but changes something."""
    ours, theirs = control.request_lines, treatment.request_lines
    our_words, their_words = (set(re.findall(r"\w+", " ".join(lines))) for lines in (ours, theirs))
    return ours == theirs, len(set(ours) ^ set(theirs)), len(our_words ^ their_words)


def _side(view: ExchangeView, other: ExchangeView | None) -> DiffSide:
    other = other or view
    request = _marked(view.request_lines, other.request_lines)
    return DiffSide(view, request, _marked(view.reply_lines, other.reply_lines))


def _marked(lines: list[str], others: list[str]) -> list[DiffLine]:
    shown, others = _shortened(lines), _shortened(others)
    # Fields may come in any order. Messages may not, and they are the indented lines.
    blocks = SequenceMatcher(None, shown, others, autojunk=False).get_matching_blocks()
    in_place = {block.a + offset for block in blocks for offset in range(block.size)}
    return [
        DiffLine(clipped(line, _LINE_WIDTH), number not in in_place if line.startswith(" ") else line not in others)
        for number, line in enumerate(shown)
    ]


def _shortened(lines: list[str]) -> list[str]:
    if len(lines) <= _MOST_LINES:
        return lines
    half = _MOST_LINES // 2
    return [*lines[:half], f"[… {len(lines) - _MOST_LINES:,} lines left out …]", *lines[-half:]]
