"""One run: first contact, then the queue batch by batch, then the rules. The package's docstring has the whole plan."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import Any, TypeVar

from wirecheck.engine.attempts import Attempts
from wirecheck.engine.blocking import run_until_interrupted
from wirecheck.engine.causes import with_causes
from wirecheck.engine.client import Client
from wirecheck.engine.confirmation import confirm, precedents
from wirecheck.engine.contact import OPENERS, Contact
from wirecheck.engine.diagnosis import CannotCheck, choose_model, diagnose, misplaced
from wirecheck.engine.dispatch import Dispatcher
from wirecheck.engine.journal import Journal
from wirecheck.engine.ledger import Ledger
from wirecheck.engine.linting import Linter
from wirecheck.engine.progress import Progress, Reporter
from wirecheck.engine.queue import Batch, Lane, Step, batches
from wirecheck.engine.rates import rates_of
from wirecheck.engine.recheck import Rechecker, unconfirmed
from wirecheck.engine.results import coverage, priced, results_of
from wirecheck.engine.resuming import refuse_another_server
from wirecheck.engine.selection import (
    QUICK_REQUESTS,
    Check,
    Options,
    checks_of,
    is_needed,
    selected_checks,
    why_not,
)
from wirecheck.engine.sender import Sender
from wirecheck.engine.target import Target
from wirecheck.experiment.calls import Reply
from wirecheck.experiment.context import RunContext
from wirecheck.experiment.declaration import Phase, Probe
from wirecheck.experiment.outcome import Concluded, Outcome, broken, lacking, skipped
from wirecheck.experiment.trial import Trial, together
from wirecheck.probes.endpoint import LIST_MODELS, isolation
from wirecheck.probes.params.reasoning import off_switch
from wirecheck.probes.witness.conditions import conditions_met
from wirecheck.wire.budget import DEFAULT_BUDGET
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.modes import CHAT, MODES
from wirecheck.wire.reading import Api
from wirecheck.wire.run import Cost, Run, Stop
from wirecheck.wire.vocabulary import Verdict

T = TypeVar("T")

_ANTHROPIC_MODELS = replace(LIST_MODELS, path="/v1/models")
_OPEN_CHECKS = 4
"""For each request that may be in flight. With more, a run that stops would leave more checks half made."""


def run_check(
    target: Target,
    options: Options | None = None,
    *,
    extra: Sequence[Probe] = (),
    journal: Journal | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Run:
    """Raises CannotCheck or BadTarget when no run is possible. Ctrl-C ends the run early and keeps its results.

    `extra` probes, such as a contract's own requests, run whatever the options select.
    """
    runner = _Runner(target, options or Options(), extra, journal or Journal(), on_progress)
    run_until_interrupted(runner.perform())
    return runner.run()


class _Runner:
    def __init__(
        self,
        target: Target,
        options: Options,
        extra: Sequence[Probe],
        journal: Journal,
        on_progress: Callable[[Progress], None] | None,
    ) -> None:
        self._target = target
        self._options = options
        self._extra = extra
        self._journal = journal
        self._outcomes: dict[Check, Outcome] = {}
        self._finished = False
        self._clock = time.perf_counter()
        self._ledger = Ledger(options.budget or DEFAULT_BUDGET, QUICK_REQUESTS if options.quick else None)
        self._reporter = Reporter(self._ledger, options, on_progress)
        self._client = Client(options.timeout, target.redactor, use_proxy=target.use_proxy)
        self._sender = Sender(
            target,
            self._client,
            self._ledger,
            options.concurrency,
            journal,
            rpm=options.rpm,
            on_reply=lambda reply: self._reporter.note_reply(is_live=reply.purpose.sitting == journal.sitting),
            on_notice=self._reporter.notify,
        )
        self._dispatcher = Dispatcher(self._sender)
        self._context = RunContext(
            self._dispatcher,
            target.model,
            target.embedding_model,
            options.deep,
            options.burst,
            options.window,
            options.concurrency,
            narrowed=any("." in glob.removesuffix(".*") for glob in options.only) or options.needed is not None,
            has_embedding_url=bool(target.embedding_url),
            past_window=options.past_window,
            window_with_tools=options.window_with_tools,
            tokenizer=options.tokenizer,
            nonces=[sitting.nonce for sitting in journal.sittings],
        )
        self._contact = Contact(self._context, self._dispatcher)
        self._linter = Linter(self._sender.replies, self._contact.was_a_search)
        self._attempts = Attempts(self._context, target.redactor)
        self._checks = self._selected()

    def _selected(self) -> list[Check]:
        own = (check for probe in self._extra for check in checks_of(probe))
        return [*selected_checks(self._options, self._context.primary), *own]

    async def perform(self) -> None:
        async with self._client:
            try:
                with suppress(Concluded):
                    if await self._make_contact():
                        await self._calibrate()
                        while not await self._work_through_queue():
                            pass
                await self._dispatcher.verify()
                self._finished = True
            finally:
                # Shared requests and fixtures outlive the checks that started them.
                others = asyncio.all_tasks() - {asyncio.current_task()} - self._sender.storage.in_flight
                for task in others:
                    task.cancel()
                await asyncio.gather(*others, return_exceptions=True)
                await self._sender.storage.clean_up(self._client, self._options.rpm)

    async def _make_contact(self) -> bool:
        context, contact, dispatcher = self._context, self._contact, self._dispatcher
        try:
            if not context.model:
                is_anthropic = {check.api for check in self._checks} - {None} == {Api.ANTHROPIC}
                listing = await dispatcher.ask(_ANTHROPIC_MODELS if is_anthropic else LIST_MODELS)
                context.model = await choose_model(listing, self._target, self._client)
            await contact.find_primary(
                m.api for m in MODES.values() if any(m.api is check.api for check in self._checks)
            )
        except Concluded:
            if self._sender.met_budget or self._sender.unanswered:
                raise
        if contact.working is None:
            if (mode := contact.reportable) is None:
                reply = next(iter(contact.baselines.values()), None) or dispatcher.replies[-1]
                raise CannotCheck(await diagnose(reply, self._target, self._client, reply.call or LIST_MODELS))
            self._outcomes.update(dict.fromkeys(self._checks, lacking(OPENERS[mode].id).outcome))
            self._outcomes[Check(OPENERS[mode])] = contact.failures[mode]
            return False
        # Anthropic's route is found with or without the /v1, which must not hide that the others lack it.
        chat = contact.baselines.get(CHAT) if context.primary is Api.ANTHROPIC else None
        is_new = not (self._journal.is_offline or context.sitting)
        if is_new and chat and chat.call and (cause := await misplaced(chat, self._target, self._client, chat.call)):
            raise CannotCheck(cause)
        dispatcher.known_good, self._checks = contact.working, self._selected()
        with suppress(Concluded):
            await refuse_another_server(dispatcher, context.sitting)
        return True

    async def _calibrate(self) -> None:
        context = self._context
        await self._contact.prepare(mode for mode in MODES.values() if any(each.about is mode for each in self._checks))
        mode = context.plainest(MODES.get(context.primary, CHAT))
        if not self._options.quick and mode in context.calibrations:
            with suppress(Concluded):
                switch = await Trial(context, mode).fixture(off_switch)
                context.calibrations[mode] = replace(context.calibrations[mode], off_switch=switch)
        context.selected = {check.id for check in self._checks}
        calibrations = [each for mode, each in context.calibrations.items() if mode not in context.unusable]
        self._reporter.announce([check for check in self._checks if not self._blocked(check)], calibrations)

    async def _work_through_queue(self) -> bool:
        """False where the run must begin again, since it took for granted that one request meets one server."""
        options, outcomes = self._options, self._outcomes
        rechecker = Rechecker(self._context, self._dispatcher, self._attempts, outcomes)
        needed = {check for check in self._checks if check.probe in self._extra or is_needed(check, options.first)}
        is_slow = any(each.thinking for each in self._context.calibrations.values())
        outcomes.clear()
        for batch in batches(self._checks, needed, is_slow=is_slow):
            checks = [check for lane in batch for step in lane for check in step]
            if checks[0].probe.phase is Phase.LAST:
                await rechecker.finish(options)
            await self._perform(batch)
            if await self._meets_new_conditions():
                return False
            await rechecker.settle([check for check in checks if not self._blocked(check)])
            if await self._meets_new_conditions():
                return False
            self._allow_for_mixed_replies(rechecker.mixed)
            self._show_findings()
        await rechecker.finish(options)
        self._allow_for_mixed_replies(rechecker.mixed)
        self._show_findings()
        return True

    async def _perform(self, batch: Batch) -> None:
        context, outcomes = self._context, self._outcomes
        context.outcomes = {check.id: outcome for check, outcome in outcomes.items()}
        context.differences = {
            check.id: check.case.use
            for check, outcome in outcomes.items()
            if check.case.use and check.differs(outcome) and check.probe.phase is not Phase.COMBINED
        }

        async def perform_step(step: Step) -> None:
            mode = next((check.mode for check in step if check.mode), CHAT)
            known = precedents(context, mode, step, outcomes)
            context.confirmations |= {check.id: partial(confirm, check, each) for check, each in known.items()}

            async def decide(check: Check) -> None:
                outcome = self._blocked(check) or await self._attempts.make(check, None, known.get(check))
                is_final = check.probe.under_load or self._blocked(check) or not check.differs(outcome)
                outcomes[check] = outcome if is_final else unconfirmed(outcome)

            await _some_at_a_time(_OPEN_CHECKS * context.concurrency, decide, step)

        async def perform_lane(lane: Lane) -> None:
            for step in lane:
                await perform_step(step)

        await _some_at_a_time(context.concurrency, perform_lane, batch)

    def _blocked(self, check: Check) -> Outcome | None:
        """The outcome of a check whose mode does not work."""
        if (about := check.about) is None:
            return None
        mode = check.mode or (self._context.plainest(about) if about.streamed else about)
        own_failure = self._contact.failures.get(mode) if check.probe is OPENERS[mode] else None
        return own_failure or self._context.unusable.get(mode)

    async def _meets_new_conditions(self) -> bool:
        context, before = self._context, self._context.conditions
        if self._options.quick or context.primary not in MODES:
            return False
        with suppress(Concluded):
            context.conditions = await conditions_met(Trial(context, context.plainest(MODES[context.primary])))
        if context.conditions == before:
            return False
        if backends := context.conditions.backends[len(before.backends) :]:
            self._reporter.notify("on_each_backend", {"backends": [backend.name for backend in backends]})
        context.fixtures, context.confirmations = {}, {}
        return True

    def _allow_for_mixed_replies(self, mixed: Sequence[Reply]) -> None:
        if len(mixed) > 1:
            outcome = broken("replies_mixed", *mixed[:2], requests=self._options.concurrency)
            self._outcomes[Check(isolation)] = replace(outcome, evidence={reply.position: False for reply in mixed[:2]})
        if (isolated := self._outcomes.get(Check(isolation))) and isolated.verdict is Verdict.BROKEN:
            self._dispatcher.always_exclusive = True

    def _show_findings(self) -> None:
        if self._dispatcher.void_from is None:
            self._reporter.show_differences(self._outcomes)
            self._reporter.show_broken_rules(self._dispatcher.settled, self._linter.findings_of)
        if not self._sender.stopped:
            self._reporter.correct([check for check in self._outcomes if not self._blocked(check)])

    def run(self) -> Run:
        options, ledger, journal, storage = self._options, self._ledger, self._journal, self._sender.storage
        seconds = journal.earlier_seconds + (0 if journal.is_offline else time.perf_counter() - self._clock)
        stopped = self._why_stopped()
        if not stopped:
            journal.mark_whole()
        replies = self._sender.replies[: self._dispatcher.void_from]
        findings, left_out = self._linter.finish(replies), skipped(stopped or Stop.INTERRUPTED)
        standing = {check: each for check, each in self._outcomes.items() if _rests_on(each, len(replies))}
        outcomes = dict.fromkeys(self._checks, left_out) | standing
        if stopped is Stop.BUDGET:
            journal.mark_budget_met(sum(each.verdict.decided for each in standing.values()))
        primary, seen = self._context.primary, (*self._context.unusable.values(), *outcomes.values())
        absent = [outcome.facts["api"] for outcome in seen if outcome.reason == "api_absent"]
        results = results_of(
            self._extra,
            {check: priced(outcome, options.price) for check, outcome in outcomes.items()},
            lambda check: (check.api not in absent and why_not(check, options, primary)) or "not_selected",
            self._attempts.bugs,
        )
        return Run(
            self._target.as_stored(self._context.model),
            *with_causes(results, findings.merged(), self._sender.replies),
            (*map(self._stored, self._sender.replies), *storage.deletions),
            Cost(ledger.requests + storage.requests, ledger.input_tokens, ledger.output_tokens, round(seconds, 2)),
            journal.sittings[0].started,
            options.only,
            options.skip,
            self._calibration(),
            stopped,
            (*self._attempts.bugs, *findings.bugs),
            options.modes,
            tuple(dict.fromkeys(map(str, absent))),
            rates_of(replies, findings.merged()),
            coverage(),
            options.price,
            resumed=tuple(sitting.started for sitting in journal.sittings[1:]),
            left_behind=storage.left_behind,
        )

    def _stored(self, reply: Reply) -> Exchange:
        target = self._target
        is_apart = reply.reading.api is Api.EMBEDDINGS and bool(target.embedding_key or target.embeds_on_another_host)
        return replace(reply.exchange, purpose=replace(reply.purpose, embedding_key=is_apart))

    def _why_stopped(self) -> Stop | None:
        sender = self._sender
        if not self._finished:
            return Stop.INTERRUPTED
        if sender.met_budget:
            return sender.stopped or Stop.BUDGET
        return sender.stopped or (Stop.INTERRUPTED if sender.unanswered else None)

    def _calibration(self) -> dict[str, Any]:
        by_mode = {
            mode.name: asdict(each)
            for mode, each in self._context.calibrations.items()
            if mode not in self._context.unusable
        }
        return {"modes": by_mode}


def _rests_on(outcome: Outcome, first_replies: int) -> bool:
    return all(position < first_replies for position in outcome.evidence)


async def _some_at_a_time(most: int, work: Callable[[T], Awaitable[None]], items: Iterable[T]) -> None:
    waiting = iter(items)

    async def worker() -> None:
        for item in waiting:
            await work(item)

    await together(worker() for _ in range(most))
