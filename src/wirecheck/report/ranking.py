"""Puts runs in order, by the contract and then by failure rate, and says where the figures do not bear that out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from wirecheck.contracts.judgement import Judgement, RowState, State
from wirecheck.contracts.names import FAILURE_RATE
from wirecheck.engine.rates import can_be_told_apart, failure_rate, percent, share
from wirecheck.experiment.calls import Reply
from wirecheck.report.entries import listed, some_of
from wirecheck.report.measures import NOTHING, Table, number, time_taken
from wirecheck.soak.judging import WITHOUT_CONTRACT
from wirecheck.soak.samples import Sample
from wirecheck.soak.tally import SampleTally
from wirecheck.soak.timing import timing_of
from wirecheck.wire.measures import Measures
from wirecheck.wire.modes import MODES
from wirecheck.wire.price import money
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Run, RunRate
from wirecheck.wire.text import counted

LabelledRun = tuple[str, Run, Judgement]
"""A run under the label that a reader knows it by."""

_BEST_FIRST = (State.HOLDS, State.UNDECIDED, State.FAILS)
_TONES = {State.HOLDS: "good", State.UNDECIDED: "unsure", State.FAILS: "bad"}
_HEADS = (
    "Rank",
    "Target",
    "Contract",
    "Failure rate (95% interval)",
    "First token",
    "Tokens a second",
    "Total time",
    "Cost of 1,000 replies",
)


@dataclass(frozen=True)
class Place:
    label: str
    run: Run
    judgement: Judgement
    rate: RunRate | None
    speed: Measures
    rank: str = NOTHING
    """The rank ends in "=" where it is shared."""

    @property
    def was_reached(self) -> bool:
        return bool(self.run.exchanges or self.run.results)

    @property
    def tone(self) -> str:
        return _TONES[self.judgement.state] if self.was_reached else "faint"

    @property
    def verdict(self) -> str:
        if self.failed:
            return f"fails {counted(len(self.failed), 'row')}"
        return self.judgement.state if self.was_reached else "not tested"

    @property
    def failed(self) -> list[str]:
        return [row.id for row in (*self.judgement.listed, *self.judgement.replayed) if row.state is RowState.FAILED]

    @property
    def cells(self) -> list[str]:
        rate, speed = self.rate, self.speed
        first, tokens, whole = speed.time_to_first_token, speed.tokens_per_second, speed.whole_time
        return [
            self.rank,
            self.label,
            self.verdict,
            f"{percent(share(rate))} of {rate.of:,} ({percent(rate.low)} to {percent(rate.high)})" if rate else NOTHING,
            time_taken(first.p50) if first else NOTHING,
            number(tokens.p50) if tokens else NOTHING,
            time_taken(whole.p50) if whole else NOTHING,
            self._cost,
        ]

    @property
    def _cost(self) -> str:
        cost, price = self.run.cost, self.run.price
        # A failure is often free, which must not make a target look cheap.
        thousands = cost.requests * (1 - (share(self.rate) if self.rate else 0)) / 1000
        if thousands <= 0:
            return NOTHING
        if not price:
            return f"{(cost.input_tokens + cost.output_tokens) / thousands:,.0f} tokens"
        return f"{money(price.of(cost.input_tokens, cost.output_tokens) / thousands)} in your currency"

    def did_not_test(self, rows: Sequence[str]) -> list[str]:
        listed_rows = (*self.judgement.listed, *self.judgement.replayed)
        tested = {row.id for row in listed_rows if row.state is not RowState.UNCHECKED}
        return [row for row in rows if row not in tested]

    def beats(self, other: "Place") -> bool:
        ours, theirs = (_BEST_FIRST.index(each.judgement.state) for each in (self, other))
        if ours != theirs or not (self.rate and other.rate):
            return ours < theirs
        return share(self.rate) < share(other.rate) and can_be_told_apart(self.rate, other.rate)

    def is_level_with(self, other: "Place") -> bool:
        return self.was_reached and other.was_reached and not (self.beats(other) or other.beats(self))


class Ranking:
    def __init__(self, runs: Sequence[LabelledRun]) -> None:
        places = [Place(label, run, judged, _rate_of(run, judged), _speed_of(run)) for label, run, judged in runs]
        reached = [place for place in places if place.was_reached]
        self._contracts = [*dict.fromkeys(place.judgement.contract for place in reached)]
        self.places: list[Place] = places if len(self._contracts) > 1 else []
        if self.places:
            return
        rank = 0
        for position, place in enumerate(sorted(places, key=_order), 1):
            # A rank is shared only by those that its first holder does not beat.
            rank = rank if rank and self.places[rank - 1].is_level_with(place) else position
            level = any(other is not place and place.is_level_with(other) for other in reached)
            self.places.append(replace(place, rank=f"{rank}=" if level else str(rank)) if place.was_reached else place)

    @property
    def table(self) -> Table:
        note = (
            "Runs are ranked by the contract, then by failure rate. Speeds are medians. If a run has streams, only "
            "those count. The cost is that of 1,000 usable replies."
        )
        if not all(place.run.soak for place in self.places if place.was_reached):
            note += " The requests of a check are small: `wirecheck soak` measures speed on realistic ones."
        if any(place.judgement.description == WITHOUT_CONTRACT for place in self.places):
            note += f" {WITHOUT_CONTRACT}"
        return Table("Ranking", note, _HEADS, [place.cells for place in self.places])

    @property
    def lead(self) -> str:
        """Names the winner, or says why there is none."""
        reached = [place for place in self.places if place.was_reached]
        if len(reached) < 2:
            return ""
        if len(self._contracts) > 1:
            return (
                f"The runs are not ranked, since they have different contracts: {listed(self._contracts)}. "
                "Choose one with --contract."
            )
        holding = [place.label for place in reached if place.judgement.state is State.HOLDS]
        if not holding:
            return "There is no winner: no run shows that the contract holds."
        first, *others = reached
        if untested := first.did_not_test([*dict.fromkeys(row for other in others for row in other.failed)]):
            return (
                f"There is no winner: the contract holds on {listed(holding)}, but {first.label} did not test "
                f"{some_of(untested)}, which another run fails."
            )
        if len(holding) == 1:
            return f"{holding[0]} wins: it is the only run which shows that the contract holds."
        if all(map(first.beats, others)):
            return f"{first.label} wins: the contract holds on {listed(holding)}, and it has the lowest failure rate."
        return f"There is no single winner: the contract holds on {listed(holding)}."

    @property
    def ties(self) -> list[str]:
        groups: list[list[Place]] = []
        for one, other in pairwise(self.places if len(self._contracts) == 1 else []):
            if groups and groups[-1][-1] is one and all(each.is_level_with(other) for each in groups[-1]):
                groups[-1].append(other)
            elif one.is_level_with(other):
                groups.append([one, other])
        return [_tie_words(group) for group in groups]


def _tie_words(group: Sequence[Place]) -> str:
    labels = listed([place.label for place in group])
    common = set(group[0].failed).intersection(*(place.failed for place in group))
    own = [(place.label, [row for row in place.failed if row not in common]) for place in group]
    if differences := [f"{label} {'also ' if common else ''}fails {some_of(rows)}" for label, rows in own if rows]:
        shared = f" Each fails {some_of(sorted(common))}." if common else ""
        return f"{labels} fail different rows, so choose by the rows that you need.{shared} {'; '.join(differences)}."
    if group[0].judgement.state is State.UNDECIDED:
        return f"{labels} share a rank, since the contract was not decided for them."
    alike = "they fail the same rows" if common else "the contract holds on each"
    if not all(place.rate for place in group):
        return f"{labels} cannot be told apart: {alike}, and a run has no failure rate."
    return f"{labels} cannot be told apart: {alike}, and the difference between their failure rates may be chance."


def _rate_of(run: Run, judgement: Judgement) -> RunRate | None:
    """The contract's own row counts only the modes that it covers, and the evidence shows that count."""
    judged = (row.rate for row in judgement.rows if row.id == FAILURE_RATE and row.rate and row.rate.of)
    return next(judged, None) or failure_rate(run.rates)


def _order(place: Place) -> tuple[bool, int, float, int]:
    return (
        not place.was_reached,
        _BEST_FIRST.index(place.judgement.state),
        share(place.rate) if place.rate else 2,
        len(place.failed),
    )


def _speed_of(run: Run) -> Measures:
    """Takes every time from the same replies. Only a stream has a first token, so streams are preferred."""
    if run.soak:
        streamed = [each for each in run.soak.by_mode if each.name in MODES and MODES[each.name].streamed]
        return streamed[0] if 0 < len(streamed) < len(run.soak.by_mode) else run.soak.whole
    replies = (Reply(at, Reading(exchange)) for at, exchange in enumerate(run.exchanges))
    usable = (reply for reply in replies if not reply.failure and (reply.text or reply.calls))
    timings = [timing for reply in usable if (timing := timing_of(reply))]
    tally = SampleTally()
    for timing in [each for each in timings if each.first_token is not None] or timings:
        # A reply of a token or two has no speed.
        tally.add(Sample("", timing=timing if len(timing.gaps) > 2 else timing._replace(tokens_per_second=None)))
    return tally.measures()
