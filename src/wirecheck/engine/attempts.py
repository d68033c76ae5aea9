"""Makes one check once: on each backend, and with its deciding replies from one sitting."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from wirecheck.engine.confirmation import Precedent, confirm
from wirecheck.engine.dispatch import ASKER
from wirecheck.engine.selection import Check
from wirecheck.experiment.calls import Backend
from wirecheck.experiment.context import Rerun, RunContext
from wirecheck.experiment.outcome import Outcome, inconclusive
from wirecheck.experiment.trial import Trial, together
from wirecheck.probes.params.reasoning import with_switch_named
from wirecheck.wire.modes import CHAT, MODES
from wirecheck.wire.redaction import Redactor
from wirecheck.wire.vocabulary import Verdict

_MOST_RENEWALS = 5
"""New replies may lead a probe to other old ones."""


class Attempts:
    def __init__(self, context: RunContext, redactor: Redactor) -> None:
        self.bugs: list[str] = []
        self._context = context
        self._redactor = redactor

    def trial_for(self, check: Check, rerun: Rerun | None = None, backend: Backend | None = None) -> Trial:
        context = self._context
        mode = check.mode or context.plainest(MODES.get(check.api or context.primary, CHAT))
        trial = Trial(context, mode, check.part, check.probe.uses.get(mode, {}), rerun, backend=backend)
        return trial.in_this_sitting if check.probe.perishable and context.sitting else trial

    async def make(self, check: Check, rerun: Rerun | None = None, precedent: Precedent | None = None) -> Outcome:
        backends = () if check.probe.under_load else self._context.conditions.backends
        asked = ASKER.set(str(check.id))
        try:
            if not backends:
                return await self._in_one_sitting(check, rerun, precedent, None)
            outcomes = await together(self._in_one_sitting(check, rerun, precedent, each) for each in backends)
            return _worst(dict(zip(backends, outcomes, strict=True)), check.probe.expects(check.mode))
        except Exception as error:
            crash = self._redactor.text(f"{type(error).__name__}: {error}")
            self.bugs.append(f"the probe {check.id} crashed: {crash}")
            return inconclusive("bug", crash=crash)
        finally:
            ASKER.reset(asked)

    async def _in_one_sitting(
        self, check: Check, rerun: Rerun | None, precedent: Precedent | None, backend: Backend | None
    ) -> Outcome:
        """The server may have changed while a run was stopped, so an old control says nothing of a new treatment."""
        for _ in range(_MOST_RENEWALS):
            trial = self.trial_for(check, rerun, backend)
            outcome, is_own = await self._conclude(trial, check, precedent)
            # An accusation may also come of sending back what the server has forgotten since.
            cited = [self._context.transport.replies[at] for at in outcome.evidence if check.differs(outcome)]
            replies = [reply for reply in (*outcome.deciding, *cited) if reply.call]
            sittings = {reply.purpose.sitting for reply in replies}
            if len(sittings) < 2 or not is_own or check.probe.under_load:
                return await with_switch_named(trial, outcome) if check.differs(outcome) else outcome
            requests = frozenset(reply.call.request for reply in replies if reply.call)
            rerun = trial.rerun or Rerun()
            since, renewed = max(rerun.since, *sittings), requests | (rerun.renewed or set())
            rerun = replace(rerun, since=since, renewed=renewed, fixtures={})
        return replace(inconclusive("spans_sittings"), evidence=outcome.evidence)

    async def _conclude(self, trial: Trial, check: Check, precedent: Precedent | None) -> tuple[Outcome, bool]:
        """Also says whether the check's own experiment decided it, and not an equal reply in another mode."""
        is_own = True

        async def experiment(trial: Trial) -> Outcome:
            nonlocal is_own
            for needed in check.probe.needs:
                await trial.needs(needed)
            if precedent and (confirmed := await confirm(check, precedent, trial)):
                is_own = False
                return confirmed
            return await check.case.experiment(trial)

        return await trial.conclude(experiment), is_own


def _worst(outcomes: Mapping[Backend, Outcome], expected: Collection[Verdict]) -> Outcome:
    """The outcome names the backends that it is about, unless that is all of them."""
    lead = min(outcomes.values(), key=lambda each: (not each.differs(expected), each.verdict.decided))
    alike = [backend.name for backend, each in outcomes.items() if each.verdict is lead.verdict]
    return lead if len(alike) == len(outcomes) else replace(lead, facts=lead.facts | {"on_backends": alike})
