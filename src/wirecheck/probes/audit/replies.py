"""Holds the output count of other replies to their text: those of real traffic's requests, and all that the run has."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from math import gcd
from typing import NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.context import Thinking
from wirecheck.experiment.outcome import Outcome, altered, inconclusive
from wirecheck.experiment.trial import Trial
from wirecheck.probes.audit.bill import with_extra_output, with_padded_output
from wirecheck.probes.audit.ordinary import answered, is_plain, replies_so_far
from wirecheck.probes.audit.overheads import unless_refused
from wirecheck.probes.audit.surroundings import ALL_AT_ONCE, BARE, EACH_ALONE, Surroundings
from wirecheck.wire.grouping import grouped
from wirecheck.wire.vocabulary import Severity

LONG_TASK, LONG_LIMIT = "Write a story of about 200 words about a fox.", 600
_LONGER_TASK, _LONGER_LIMIT = "Write a story of about 600 words about a fox.", 800
RESPLIT = 0.03
"""A model may write a text in more tokens than its tokenizer would."""
THINKING_ERROR = 6
_MARKUP = 8
"""Tokens. What a vendor counts around a reply may differ by so many from one kind of request to another."""
_LEAST_WORDS, _LEAST_TOKENS = 12, 60
_DENSEST, _MOST_REPEATS, _MOST_REPEATED_TOKENS = 2, 20, 3_000
_LEAST_STEP, _LEAST_COUNTS = 8, 4


class Witness(NamedTuple):
    name: str
    tokens_in: Callable[[str], Awaitable[float | None]]
    """The real tokens of a text."""


def is_damaged(reply: Reply) -> bool:
    return not reply.text or any(each.severity is Severity.ERROR and ".text_" in each.id for each in reply.findings)


def billed_for_shown(trial: Trial, reply: Reply) -> int | None:
    """The count of what the reply shows. None where that holds thinking which is neither shown nor told apart."""
    usage, thinking = reply.usage, trial.calibration.thinking
    if reply.calls or not usage.output_tokens:
        return None
    if reply.thought:
        return reply.billed_output
    if thinking and thinking is not Thinking.IN_TOTAL and not usage.reasoning_tokens:
        return None
    return usage.output_tokens - (usage.reasoning_tokens or 0)


def _billed_for_text(trial: Trial, reply: Reply) -> int:
    """0 where the count cannot be held to the text."""
    if len(reply.text.split()) < _LEAST_WORDS or (reply.thought and not reply.usage.reasoning_tokens):
        return 0
    if reply.thought and not reply.calls:
        return max(0, reply.billed_output - reply.thinking_tokens)
    return max(0, billed_for_shown(trial, reply) or 0)


def hidden_share(trial: Trial) -> float:
    """The share of the run's billed output that is thinking which no reply shows."""
    replies, hidden = replies_so_far(trial), 0.0
    for reply in replies:
        if reply.usage.reasoning_tokens and not reply.thought:
            hidden += reply.usage.reasoning_tokens
        elif trial.calibration.thinking:
            hidden += max(0, reply.billed_output - reply.written / 3)
    return min(1, hidden / (sum(reply.billed_output for reply in replies) or 1))


@dataclass
class ReplyAudit:
    """For a server whose replies to a bare question are counted truly."""

    trial: Trial
    witness: Witness
    overhead: float
    """The tokens that such a reply is counted beyond its text."""
    true: dict[Reply, int] = field(default_factory=dict)
    """The replies that were found to be counted truly, with their real tokens."""
    unaudited: list[str] = field(default_factory=list)
    """The names of the surroundings in which no reply could be counted."""

    def _allowed(self, real: float) -> float:
        return _MARKUP + RESPLIT * real + (THINKING_ERROR if self.trial.calibration.thinking else 0)

    async def _real_if_padded(self, reply: Reply) -> float | None:
        billed = _billed_for_text(self.trial, reply)
        if not billed or is_damaged(reply):
            return None
        if not (real := await unless_refused(self.witness.tokens_in(reply.text.strip()))):
            return None
        excess = billed - real - self.overhead
        if abs(excess) <= self._allowed(real):
            self.true[reply] = round(real)
        # Thinking that is shown may be counted by an estimate. Fewer tokens than words are of a text that was cut.
        is_sure = not reply.thought and real >= len(reply.text.split())
        return real if is_sure and excess > self._allowed(real) else None

    def _facts(self, reply: Reply, real: float) -> dict[str, object]:
        return {"counted": _billed_for_text(self.trial, reply), "real": round(real), "witness": self.witness.name}

    async def _padded_in(self, surroundings: Surroundings, task: str, limit: int) -> tuple[Outcome | None, bool]:
        """Also returns whether the reply was long enough to tell."""
        reply = await unless_refused(answered(self.trial, surroundings.around(self.trial.prompt(task, limit))))
        if not reply:
            return None, False
        if not (real := await self._real_if_padded(reply)):
            return None, self.true.get(reply, 0) >= _LEAST_TOKENS
        factor = (_billed_for_text(self.trial, reply) - self.overhead) / real
        facts = self._facts(reply, real) | {"factor": round(factor, 2), "overcharge": with_padded_output(factor)}
        if surroundings is BARE:
            return altered("long_output_padded", reply, **facts), True
        return altered("output_padded_with", reply, trigger=surroundings.name, **facts), True

    async def in_real_traffic(self) -> Outcome | None:
        """One long reply does where all is well. Otherwise each thing is tried alone."""
        at_once, is_told = await self._padded_in(ALL_AT_ONCE, _LONGER_TASK, _LONGER_LIMIT)
        if is_told and not at_once:
            return None
        if padded := (await self._padded_in(BARE, _LONGER_TASK, _LONGER_LIMIT))[0]:
            return padded
        for surroundings in EACH_ALONE:
            padded, is_told = await self._padded_in(surroundings, LONG_TASK, LONG_LIMIT)
            if padded:
                return padded
            if not is_told:
                self.unaudited.append(surroundings.name)
        return at_once

    @property
    def held(self) -> dict[Reply, int]:
        """The run's replies whose count is of their text alone, with that count."""
        plain = (each for each in replies_so_far(self.trial) if is_plain(each, "tools") and not each.copy_of)
        # Hot sampling splits words in ways that no tokenizer does.
        cold = (each for each in plain if each.prompt.temperature == self.trial.baseline.temperature)
        counts = {reply: _billed_for_text(self.trial, reply) for reply in cold if not reply.thought}
        return {reply: billed for reply, billed in counts.items() if billed}

    async def in_the_run(self, *, with_densest: bool) -> Outcome | None:
        """Replies with one text must have one count, which takes no request to see. The densest are sent back too."""
        held = self.held
        least: dict[Reply, int] = {}
        for alike in grouped(held, lambda reply: reply.text):
            if len(alike) > 1:
                least |= dict.fromkeys(alike, min(held[reply] for reply in alike))
        suspects = [reply for reply in least if held[reply] - least[reply] > self._allowed(least[reply])][:1]
        if with_densest:
            by_density = sorted(held, key=lambda reply: ((self.overhead - held[reply]) / len(reply.text), reply.text))
            suspects += by_density[:_DENSEST]
        for suspect in suspects:
            if real := await self._real_if_padded(suspect):
                factor = sum(held[reply] for reply in least) / (sum(least.values()) or 1)
                return await self._padded_again(suspect, real, factor)
        return None

    async def _padded_again(self, suspect: Reply, real: float, factor: float) -> Outcome:
        """One reply may have lost its text by accident."""
        for sample in range(min(_MOST_REPEATS, max(2, _MOST_REPEATED_TOKENS // suspect.billed_output))):
            again = await self.trial.observe(suspect.prompt, f"count {sample}", exclusive=True)
            if real_again := await self._real_if_padded(again):
                bill = {"overcharge": with_padded_output(factor)} if factor > 1 else {}
                return altered("output_padded_at_times", again, suspect, **self._facts(again, real_again), **bill)
        return inconclusive("output_padded_once", suspect, **self._facts(suspect, real))

    def rounded(self) -> Outcome | None:
        ended = (reply for reply in replies_so_far(self.trial) if not reply.ran_out)
        counts = {reply: billed for reply in ended if (billed := billed_for_shown(self.trial, reply))}
        step = gcd(*counts.values())
        beyond = [reply for reply, real in self.true.items() if counts.get(reply, 0) - real > 3]
        if step < _LEAST_STEP or len(set(counts.values())) < _LEAST_COUNTS or not beyond:
            return None
        return altered("output_rounded", *beyond, step=step, overcharge=with_extra_output(step / 2))
