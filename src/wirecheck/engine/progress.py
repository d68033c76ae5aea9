"""What a run tells its user while it goes on: what it expects to spend, what it has found, and the time left."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from wirecheck.engine.forecast import Forecast, after_calibration, likely_spend, usual_thinking, with_thinking
from wirecheck.engine.ledger import Ledger
from wirecheck.engine.model_limits import model_limits
from wirecheck.engine.selection import Check, Options
from wirecheck.experiment.calls import Reply
from wirecheck.experiment.context import Calibration
from wirecheck.experiment.declaration import Spend
from wirecheck.experiment.outcome import Outcome
from wirecheck.wire.budget import DEFAULT_BUDGET
from wirecheck.wire.jsontext import to_json_text
from wirecheck.wire.run import Finding
from wirecheck.wire.vocabulary import Severity

_FEWEST_FOR_A_PACE = 10
_TRUST_IN_THE_PLAN = 0.1
"""The share of the plan that counts as spent as planned, so that the first few checks do not set the estimate."""
_LEAST_LEFT = 0.02
_HEADROOM_WHEN_CORRECTED = 1.4


class Notice(NamedTuple):
    """Something that the user should hear of before the run ends."""

    reason: str
    facts: dict[str, Any]


class Progress(NamedTuple):
    share: float
    """Of the work that the run now expects."""
    requests: int
    seconds_left: float | None = None
    notices: tuple[Notice, ...] = ()
    """All so far."""


class Reporter:
    def __init__(self, ledger: Ledger, options: Options, on_progress: Callable[[Progress], None] | None) -> None:
        self._ledger = ledger
        self._options = options
        self._on_progress = on_progress
        self._notices: tuple[Notice, ...] = ()
        self._planned = self._expected = Spend()
        self._announced: Forecast | None = None
        self._thinking: Sequence[Calibration] = ()
        """The calibrations of the modes in which the model thinks."""
        self._replies_read = 0
        self._times_seen: Counter[str] = Counter()
        self._shown: set[str] = set()
        self._clock, self._replayed = time.perf_counter(), Spend()
        self._spent = Spend()

    def notify(self, reason: str, facts: dict[str, Any]) -> None:
        if Notice(reason, facts) not in self._notices:
            self._notices += (Notice(reason, facts),)
            self._report()

    def note_reply(self, *, is_live: bool) -> None:
        ledger, before = self._ledger, self._spent
        self._spent = Spend(ledger.requests, ledger.input_tokens, ledger.output_tokens)
        if not is_live:
            self._replayed = self._replayed.plus(self._spent).plus(before.times(-1))
        self._report()

    def announce(self, checks: Sequence[Check], calibrations: Sequence[Calibration]) -> None:
        """Says what the run expects, once it knows the model."""
        options, plain = self._options, likely_spend(checks, self._options)
        self._thinking = thinking = [each for each in calibrations if each.thinking]
        self._planned = self._expected = self._with_usual_thinking(plain)
        if thinking:
            self.notify("thinks", {"tokens": usual_thinking(thinking)})
        self._expect("expects", after_calibration(plain, calibrations, options))
        if switch := next((each.off_switch for each in thinking if each.off_switch), None):
            saved = self._planned.output_tokens - plain.output_tokens
            cost = options.price and options.price.of(0, saved)
            self.notify("could_save", {"switch": to_json_text(switch), "tokens": saved, "cost": cost})

    def correct(self, done: Sequence[Check]) -> None:
        """Takes the checks that are left to cost as much more, or less, than planned as those so far did."""
        if not (self._on_progress and self._announced):
            return
        trusted = self._planned.times(_TRUST_IN_THE_PLAN)
        planned_so_far = self._with_usual_thinking(likely_spend(done, self._options))
        amounts = zip(self._spent, planned_so_far, self._planned, trusted, strict=True)
        self._expected = Spend(
            *(
                spent + round(max(0, whole - so_far) * (spent + prior) / max(1, so_far + prior))
                for spent, so_far, whole, prior in amounts
            )
        )
        if self._expected.tokens > self._announced.high.tokens:
            self._expect("expects_now", Forecast(self._spent, self._expected.times(_HEADROOM_WHEN_CORRECTED)))

    def show_differences(self, outcomes: Mapping[Check, Outcome]) -> None:
        """Each once for its feature, or for the generated case that causes it."""
        limits = model_limits(outcomes) if self._on_progress else {}
        for check, outcome in outcomes.items():
            if check in limits:
                continue
            name = outcome.cause or check.probe.id
            if check.differs(outcome) and outcome.facts.get("confirmed", True) and name not in self._shown:
                self._shown.update((name, *check.probe.rules))
                facts = {"id": str(check.id), "verdict": outcome.verdict.value, "reason": outcome.reason}
                self.notify("found", facts | {"facts": outcome.facts})

    def show_broken_rules(self, replies: Sequence[Reply], findings_of: Callable[[Reply], list[Finding]]) -> None:
        """Each once it is an error in two replies that no retry replaced."""
        if not self._on_progress:
            return
        for reply in replies[self._replies_read :]:
            for finding in findings_of(reply):
                self._times_seen[finding.id] += 1
                is_news = self._times_seen[finding.id] == 2 and finding.id not in self._shown
                if is_news and finding.severity is Severity.ERROR:
                    self.notify("found_by_rule", {"id": finding.id, "summary": finding.summary})
        self._replies_read = len(replies)

    def _with_usual_thinking(self, plain: Spend) -> Spend:
        if not self._thinking:
            return plain
        bounded = all(each.headroom for each in self._thinking)
        return with_thinking(plain, plain, usual_thinking(self._thinking), bounded=bounded)

    def _expect(self, reason: str, forecast: Forecast) -> None:
        self._announced, price = forecast, self._options.price
        ranges = dict(zip(Spend._fields, zip(*forecast, strict=True), strict=True))
        self.notify(reason, ranges | {"cost": price and price.of(*forecast.high[1:])})
        if self._expected.tokens - self._replayed.tokens > (budget := self._options.budget or DEFAULT_BUDGET):
            self.notify("above_budget", {"budget": budget})

    def _report(self) -> None:
        if not self._on_progress:
            return
        spent, expected = _work(self._spent), _work(self._expected)
        left, live = max(expected - spent, _LEAST_LEFT * expected), spent - _work(self._replayed)
        has_pace = self._announced and self._spent.requests - self._replayed.requests >= _FEWEST_FOR_A_PACE
        seconds_left = (time.perf_counter() - self._clock) * left / live if has_pace else None
        share = spent / (spent + left) if self._announced and spent else 0.0
        self._on_progress(Progress(share, self._ledger.requests, seconds_left, self._notices))


def _work(spend: Spend) -> float:
    """In the time of one output token. A request and its prompt take time too."""
    return 20 * spend.requests + spend.input_tokens / 5 + spend.output_tokens
