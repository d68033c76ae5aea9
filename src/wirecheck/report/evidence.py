"""The exchanges that decide an entry, with what was expected, what came, and the deciding field marked."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from wirecheck.report.entries import ReportEntry, listed
from wirecheck.report.exchange_view import ExchangeView
from wirecheck.report.expected import expectation_of, expectation_of_rule
from wirecheck.report.gist import ASPECTS, USUAL, clipped, lines_of
from wirecheck.report.ownership import built_in_exchanges
from wirecheck.report.piece import Piece, piece_at
from wirecheck.rules.catalogue import RULES
from wirecheck.rules.conversation import Conversations
from wirecheck.wire.jsontext import as_str
from wirecheck.wire.run import Finding, Result, Run

_MOST_LINES = 60
_LINE_WIDTH = 320
_EARLIER_SEARCHED = 200
_LIMITS = ("max_tokens:", "max_completion_tokens:", "max_output_tokens:")
_ASPECTS_OF_A_LIMIT = {"finish", "output_tokens"}


class DiffLine(NamedTuple):
    text: str
    marked: bool
    """In a request: the other request differs here. In a reply: this decides."""


class DiffSide(NamedTuple):
    role: str
    view: ExchangeView
    request: list[DiffLine]
    reply: list[DiffLine]
    piece: Piece | None = None

    @property
    def deciding_lines(self) -> list[str]:
        return [line.text for line in self.reply if line.marked]

    def raw_reply(self, most: int) -> str:
        return self.view.raw_reply(most, self.piece.event if self.piece else None)


@dataclass(frozen=True, slots=True)
class EvidenceView:
    treatment: DiffSide
    """For a finding, the exchange that its summary describes."""
    other: DiffSide | None
    """What it is held against: a control, or a second treatment."""
    expected: str = ""
    """Empty unless something is wrong."""
    came: str = ""
    aspects: tuple[str, ...] = ()
    """Those of the replies that decide."""
    rule: str = ""
    """The rule that sees the fault in the treatment alone, if one does."""
    earlier: ExchangeView | None = None
    """The exchange whose id the treatment names as its `previous_response_id`."""
    is_repeat: bool = False
    """Whether the two sides ask the same. Their requests then mark what is tested, and not how they differ."""

    @property
    def comparison(self) -> str:
        """Says what to compare, for a fault that one reply alone may not show."""
        if not (self.other and self.expected) or self.treatment.piece or self.aspects == ("status",):
            return ""
        labels = (line.partition(": ")[0] for side in self.sides for line in side.deciding_lines if ": " in line)
        if not (names := [f"`{label}`" for label in dict.fromkeys(labels)]):
            return ""
        words = f"Send both requests, and compare {listed(names)} in the two replies."
        if not self.is_repeat:
            return words
        tested = listed([f"`{line.text}`" for line in self.treatment.request if line.marked])
        words += f" Both requests have {tested}."
        if self.treatment.view.request_lines != self.other.view.request_lines:
            words += (
                " Their token limits differ, so that no cache answers. Compare only as far as the shorter reply goes."
            )
        return words

    @property
    def sides(self) -> list[DiffSide]:
        """In the order in which to send them."""
        return [self.other, self.treatment] if self.other else [self.treatment]


class ExchangeViews:
    """The exchanges of one run, each read at most once."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._opened: dict[int, ExchangeView] = {}

    @cached_property
    def built_in(self) -> set[int]:
        return built_in_exchanges(self._run)

    def __getitem__(self, position: int) -> ExchangeView:
        if position not in self._opened:
            exchange = self._run.exchanges[position]
            self._opened[position] = ExchangeView(position, exchange, is_own=position not in self.built_in)
        return self._opened[position]

    def evidence(self, entry: ReportEntry) -> EvidenceView | None:
        source = entry.source
        if isinstance(source, Result):
            return self._of_result(entry, source) if source.deciding else None
        if not source.exchanges:
            return None
        view = self[source.exchanges[0]]
        expected, aspects = expectation_of_rule(source.id)
        # A rule that does not see it in this exchange alone has held it against an earlier one.
        is_alone = source.id not in RULES or any(each.id == source.id for each in view.findings)
        before = None if is_alone else self._shown_with(view, source.id)
        return EvidenceView(
            _side("Exchange", view, before, aspects, _piece(view, source)),
            _side("An earlier exchange", before, view, aspects) if before else None,
            expected or entry.fix,
            source.summary,
            aspects,
            source.id,
            self._earlier(view),
        )

    def _shown_with(self, view: ExchangeView, rule_id: str) -> ExchangeView | None:
        """Finds the latest earlier exchange after which this one breaks the rule."""
        for position in reversed(range(max(0, view.position - _EARLIER_SEARCHED), view.position)):
            conversations = Conversations()
            list(conversations.examine(self[position].reading))
            if any(hit.rule.id == rule_id for hit in conversations.examine(view.reading)):
                return self[position] if self[position].is_own == view.is_own else None
        return None

    def _of_result(self, entry: ReportEntry, result: Result) -> EvidenceView:
        view = self[next((each for each in result.deciding if each not in result.controls), result.deciding[0])]
        other, (expected, aspects) = self._held_against(view, result), expectation_of(result)
        found = {finding.id: finding for finding in view.findings} if result.differs else {}
        finding = next(
            (found[name] for name in (*entry.rules, *(e.id for e in entry.same_cause)) if name in found), None
        )
        piece, role = None, "Control" if other and other.position in result.controls else "Another treatment"
        if finding:
            of_rule, piece = expectation_of_rule(finding.id), _piece(view, finding)
            expected, aspects = expected or of_rule.words or RULES[finding.id].fix, aspects or of_rule.aspects
        tested = self._tested_in_both(view, other, result) if other and not _ASPECTS_OF_A_LIMIT & {*aspects} else []
        return EvidenceView(
            _marking(tested, _side("Treatment" if other else "Exchange", view, other, aspects, piece)),
            _marking(tested, _side(role, other, view, aspects)) if other else None,
            (expected or entry.fix) if result.differs else "",
            result.summary,
            aspects,
            finding.id if finding else "",
            self._earlier(view),
            is_repeat=bool(tested),
        )

    def _tested_in_both(self, one: ExchangeView, other: ExchangeView, result: Result) -> list[str]:
        """Where two treatments differ at most in their limit, finds the fields that set them apart from a control."""
        ours, theirs = ([line for line in each.request_lines if not line.startswith(_LIMITS)] for each in (one, other))
        if ours != theirs or other.position in result.controls or not result.controls:
            return []
        control = self[result.controls[0]].request_lines
        return [line for line in ours if line not in control and not line.startswith(" ")]

    def _held_against(self, treatment: ExchangeView, result: Result) -> ExchangeView | None:
        others = (each for each in (*result.deciding, result.control) if each not in (None, treatment.position))
        position = next(others, None)
        return None if position is None else self[position]

    def _earlier(self, view: ExchangeView) -> ExchangeView | None:
        if not (named := as_str(view.reading.request.get("previous_response_id")).encode("utf-8", "replace")):
            return None
        return next((self[at] for at, each in enumerate(self._run.exchanges) if named in each.response.body), None)


def cited_by(source: Result | Finding) -> list[int]:
    """Its exchanges, with the deciding ones first."""
    return list(dict.fromkeys((*(source.deciding if isinstance(source, Result) else ()), *source.exchanges)))


def _piece(view: ExchangeView, finding: Finding) -> Piece | None:
    """A rule that names its aspects has only a rough place, unless that is an event."""
    piece = piece_at(view.reading, finding.place)
    return piece if piece and (piece.event or not expectation_of_rule(finding.id).aspects) else None


def _side(
    role: str, view: ExchangeView, other: ExchangeView | None, aspects: tuple[str, ...], piece: Piece | None = None
) -> DiffSide:
    other, reply = other or view, []
    for aspect in ASPECTS:
        if aspect in aspects:
            lines = lines_of(view.reading, aspect)
            # Where one of several aspects decides, those that neither reply has are not worth a line.
            if not lines and (len(aspects) == 1 or lines_of(other.reading, aspect)):
                lines = [f"{aspect.replace('_', ' ')}: none"]
            reply += [DiffLine(line, True) for line in lines]
        elif aspect in USUAL:
            reply += [DiffLine(line, False) for line in lines_of(view.reading, aspect)]
    if len(reply) == 1:
        reply += [DiffLine(line, False) for line in lines_of(view.reading, "body")]
    return DiffSide(role, view, _marked(view.request_lines, other.request_lines), reply, piece)


def _marking(tested: list[str], side: DiffSide) -> DiffSide:
    if not tested:
        return side
    shown = {clipped(line, _LINE_WIDTH) for line in tested}
    return side._replace(request=[DiffLine(line.text, line.text in shown) for line in side.request])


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
