"""Sends every selected case in few requests, and reduces each failure to its smallest cause."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.outcome import Concluded, Outcome, inconclusive
from wirecheck.experiment.shrinking import Body, shrink
from wirecheck.experiment.trial import Trial
from wirecheck.probes.generated.inspection import flaw, known_faults, prompt_for
from wirecheck.probes.generated.rows import INGREDIENTS, Row, composed, in_order, leading, next_row, row_of
from wirecheck.wire.run import ResultId
from wirecheck.wire.vocabulary import Verdict

_MOST_CAUSES = 24


@dataclass
class Survey:
    trial: Trial
    passed: dict[Row, Reply] = field(default_factory=dict)
    causes: list[Row] = field(default_factory=list)
    """Sets that fail, though they work without any one of their members."""
    ended: Outcome = field(default_factory=lambda: inconclusive("too_many_causes"))
    """For what neither passed nor holds a cause."""

    def reply_for(self, case: Row) -> Reply | None:
        return next((reply for row, reply in self.passed.items() if case <= row), None)

    def cause_in(self, row: Row) -> Row | None:
        return next((cause for cause in self.causes if cause <= row), None)

    async def cover(self, groups: Sequence[Sequence[Row]]) -> None:
        """The cases of two groups do not share a request."""
        self.causes = [row_of(name) for name in INGREDIENTS if self._failed_alone(name)]
        try:
            await self._try_suspicious({name for cases in groups for case in cases for name in case})
            most = len(self.causes) + _MOST_CAUSES
            for cases in groups:
                while (cases := self._open(cases)) and len(self.causes) < most:
                    await self._try(next_row(cases, self.causes))
        except Concluded as early:
            self.ended = early.outcome

    async def _try_suspicious(self, names: set[str]) -> None:
        """Alone, each that brings in a feature that is known to fail: that is cheaper than a search."""
        trial = self.trial
        for name in in_order(names) if trial.context.differences else ():
            if not self.cause_in(row := row_of(name)):
                new, old = (known_faults(trial, composed(each, trial.baseline)) for each in (row, row - {name}))
                if new.keys() - old.keys():
                    await self._try(row)

    def _open(self, cases: Sequence[Row]) -> list[Row]:
        return [case for case in cases if not (self.cause_in(case) or self.reply_for(case))]

    def _failed_alone(self, name: str) -> bool:
        if (owner := INGREDIENTS[name].owner) is None:
            return False
        outcome = self.trial.context.outcomes.get(ResultId(owner[0].id, owner[1], self.trial.mode.name))
        return outcome is not None and outcome.verdict in (Verdict.REJECTED, Verdict.IGNORED)

    async def _try(self, row: Row) -> None:
        # A failure that does not come again has no cause to look for.
        if not (await self._fails(row) and await self._fails(row, again=True)):
            return
        suspects = self.trial.context.suspects
        for suspect in suspects:
            if suspect <= row and await self._fails(suspect):
                row = suspect
                break
        self.causes.append(cause := await self._reduced(row))
        suspects += [cause] * (cause not in suspects)

    async def _fails(self, row: Row, *, again: bool = False) -> bool:
        reply = await self.trial.ask(await prompt_for(self.trial, row), int(again))
        if await flaw(self.trial, row, reply):
            return True
        self.passed[row] = reply
        return False

    async def _reduced(self, row: Row) -> Row:
        async def holds(candidate: Body) -> bool:
            return await self._fails(row_of(*candidate.get("with", ())))

        row = row_of(*(await shrink({"with": leading(row)}, holds)).get("with", ()))
        # What was there only because another needed it may be the cause by itself.
        for name in leading(row):
            if await self._fails(row - {name}):
                return await self._reduced(row - {name})
        return row
