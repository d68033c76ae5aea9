"""One experiment in one mode. A probe asks through its trial, which keeps the evidence and attributes failures."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from wirecheck.experiment.calls import EMBEDDINGS, Call, Key, Reply
from wirecheck.experiment.context import Calibration, Rerun, RunContext
from wirecheck.experiment.outcome import Concluded, Outcome, failure_of, ignored, inconclusive, lacking, skipped
from wirecheck.experiment.prompts import FILLER, STORY, user
from wirecheck.experiment.uses import Use
from wirecheck.wire.apis.dialect import Inexpressible
from wirecheck.wire.modes import Mode
from wirecheck.wire.prompt import Message, Prompt
from wirecheck.wire.reading import Api

T = TypeVar("T")
Witness = Callable[["Trial"], Coroutine[Any, Any, T]]
Experiment = Witness[Outcome]
Request = Prompt | Call

SHORT = 16
"""The token limit of the baseline request: the lowest that every API allows."""
_ABOUT_THE_REQUEST = (400, 404, 413, 422)
_NOTHING = Use("nothing", lambda prompt: prompt, lambda prompt: prompt)


@dataclass(frozen=True)
class Prerequisite(Generic[T]):
    """A witness that other probes stand on. Its failure is the verdict of one probe alone."""

    probe_id: str
    witness: Witness[T]


def prerequisite(probe_id: str) -> Callable[[Witness[T]], Prerequisite[T]]:
    return lambda witness: Prerequisite(probe_id, witness)


@dataclass(eq=False)
class Trial:
    context: RunContext
    mode: Mode
    part: str = ""
    uses: Mapping[str, Use] = field(default_factory=dict)
    """Of each part of the feature that this mode can express."""
    rerun: Rerun | None = None
    exclusive: bool = False
    evidence: dict[int, bool] = field(default_factory=dict)
    comparisons: list[tuple[Call, Call]] = field(default_factory=list)
    stumbles: list[Outcome] = field(default_factory=list)

    @property
    def use(self) -> Use:
        return self.uses.get(self.part, _NOTHING)

    @property
    def calibration(self) -> Calibration:
        return self.context.calibrations.get(self.mode) or Calibration()

    def prompt(self, ask: str | Iterable[Message], limit: int = SHORT, **settings: Any) -> Prompt:
        """Greedy if the server allows that, with room for thinking."""
        messages = (user(ask),) if isinstance(ask, str) else tuple(ask)
        greedy: dict[str, Any] = {"temperature": 0} if self.calibration.takes_temperature else {}
        return Prompt(messages, limit=limit + self.calibration.headroom, **greedy | settings)

    @property
    def baseline(self) -> Prompt:
        """The prompt that calibration found to work."""
        return self.prompt(STORY)

    async def cheap(self, ask: str | Iterable[Message] = STORY, **settings: Any) -> Prompt:
        """For a probe that needs only the status or the input count."""
        return self.prompt(ask, **settings).but(limit=await self.fact(_least_limit))

    async def plain_call(self) -> Call:
        """A small request that works, streamed too, whichever API the server has."""
        if self.context.primary is Api.EMBEDDINGS:
            return Call(EMBEDDINGS, {"model": self.context.embedding_model or self.context.model, "input": [FILLER]})
        return self.call(self.baseline.but(limit=max(SHORT, (await self.cheap()).limit or 0)))

    def call(self, request: Request) -> Call:
        """Raises Inexpressible."""
        if isinstance(request, Call):
            return request
        dialect, calibration = self.mode.dialect, self.calibration
        prompt = request.but(forms=(*calibration.forms, *request.forms))
        if prompt.limit_field is None:
            prompt = prompt.but(limit_field=calibration.limit_field, limit=calibration.limit_field and prompt.limit)
        may_run_dry = bool(calibration.headroom or request.tools) or (request.limit or SHORT) < SHORT
        body = dialect.encode(prompt, self.context.model, streamed=self.mode.streamed)
        return Call(dialect.path, body, may_run_dry=may_run_dry, prompt=request)

    async def ask(self, request: Request, sample: int = 0, *, exclusive: bool = False, control: bool = False) -> Reply:
        """The reply, whatever it is."""
        call, rerun = self.call(request), self.rerun
        reply = await self.context.transport.ask(
            replace(
                call,
                sample=sample or call.sample,
                rerun=rerun.number if rerun and call.request in rerun.fresh else 0,
                exclusive=exclusive or call.exclusive or (rerun.exclusive if rerun else self.exclusive),
            )
        )
        self.cite({reply.position: control})
        return reply

    def cite(self, evidence: Mapping[int, bool]) -> None:
        for position, control in evidence.items():
            self.evidence[position] = control and self.evidence.get(position, True)

    async def observe(self, request: Request, sample: int = 0, *, exclusive: bool = False) -> Reply:
        """A usable reply to a request that is not itself on trial."""
        reply = await self.control(request, sample, exclusive=exclusive)
        self.cite({reply.position: False})
        return reply

    async def control(self, request: Request, sample: int = 0, *, exclusive: bool = False) -> Reply:
        """A usable reply. Without one, the probe can say nothing."""
        reply = await self.ask(request, sample, exclusive=exclusive, control=True)
        if not reply.failure:
            return reply
        if not reply.throttled and not (await self._plain_reply_after(reply)).failure:
            raise Concluded(skipped("control_refused", reply, failure=reply.failure))
        raise Concluded(inconclusive("control_failed", reply, failure=reply.failure))

    async def treat(
        self, request: Request, sample: int = 0, *, control: Request | None = None, exclusive: bool = False
    ) -> Reply:
        """A usable reply. A failure becomes the verdict only if the control works: by default, the same prompt
        without the feature."""
        if control is None:
            assert isinstance(request, Prompt), "a raw request must name its control"
            control = self.use.remove(request)
        call = self.call(request)
        self.comparisons.append((call, self.call(control)))
        reply = await self.ask(call, sample, exclusive=exclusive)
        if reply.failure and not reply.throttled:
            checked = await self.control(control, self._sample_after(reply))
            if not reply.retryable:
                raise Concluded(failure_of(reply, checked))
            # The server may have been unwell until the control came.
            reply = await self.ask(replace(call, retried=False), next(self.context.samples), exclusive=True)
            if reply.failure:
                raise Concluded(failure_of(reply, checked))
        if reply.failure:
            raise Concluded(failure_of(reply))
        if self.mode.streamed and not reply.reading.streamed:
            checked = await self.control(control)
            judge = ignored if checked.reading.streamed else skipped
            raise Concluded(judge("not_streamed", reply, checked))
        is_news = not self.rerun or (reply.call and reply.call.rerun)
        if (first := reply.first_attempt) and is_news and not (first.throttled or reply.empty):
            self.stumbles.append(failure_of(first))
        return reply

    async def _plain_reply_after(self, failed: Reply) -> Reply:
        return await self.ask(await self.plain_call(), self._sample_after(failed), control=True)

    def _sample_after(self, failed: Reply) -> int:
        """Other failures may be the state of the server, so a control must work now and not just earlier."""
        wrong_key = failed.status in (401, 403) and failed.call and failed.call.key is not Key.GIVEN
        return 0 if wrong_key or failed.status in _ABOUT_THE_REQUEST else next(self.context.samples)

    def in_mode(self, mode: Mode) -> "Trial":
        """This same trial, asking in another mode."""
        if unusable := self.context.unusable.get(mode):
            raise Concluded(unusable)
        return replace(self, mode=mode)

    async def shared(self, witness: Witness[T], *, control: bool = False) -> T:
        """Work `witness` out once for this mode, and take over its evidence."""
        task, trial = self._started(witness, self.rerun)
        try:
            result: T = await asyncio.shield(task)
            return result
        finally:
            self.cite({position: control or was_control for position, was_control in trial.evidence.items()})
            if not control:
                self.comparisons += trial.comparisons
                self.stumbles += trial.stumbles

    async def fact(self, witness: Witness[T]) -> T:
        """For a witness about the server at large, whose exchanges are no one probe's evidence."""
        result: T = await asyncio.shield(self._started(witness, None)[0])
        return result

    def _started(self, witness: Witness[T], rerun: Rerun | None) -> tuple["asyncio.Task[Any]", "Trial"]:
        known = rerun.witnesses if rerun else self.context.witnesses
        if (witness, self.mode) not in known:
            trial = Trial(self.context, self.mode, rerun=rerun)
            known[witness, self.mode] = asyncio.create_task(witness(trial)), trial
        return known[witness, self.mode]

    async def needs(self, needed: Prerequisite[T]) -> T:
        try:
            return await self.shared(needed.witness, control=True)
        except Concluded as missing:
            if not missing.outcome.verdict.decided:
                raise
            raise lacking(needed.probe_id, *missing.outcome.deciding) from None

    async def has(self, needed: Prerequisite[T]) -> T | None:
        try:
            return await self.shared(needed.witness, control=True)
        except Concluded:
            return None

    async def conclude(self, experiment: Experiment) -> Outcome:
        try:
            outcome = await experiment(self)
        except Concluded as early:
            outcome = early.outcome
        except Inexpressible as lack:
            outcome = skipped("inexpressible", what=str(lack))
        evidence = {reply.position: False for reply in outcome.deciding} | self.evidence
        stumble = next(iter(self.stumbles), None)
        return replace(outcome, evidence=evidence, comparisons=tuple(self.comparisons), stumble=stumble)


async def _least_limit(trial: Trial) -> int | None:
    """Some servers fail on a limit of 1, which must not be held against whatever else is in the request."""
    for limit in sorted({trial.mode.dialect.least_limit, SHORT}):
        if not (await trial.ask(trial.baseline.but(limit=limit))).failure:
            return limit
    return trial.baseline.limit


async def together(awaitables: Iterable[Awaitable[T]]) -> list[T]:
    """Like gather, but nothing is left running when one of them fails."""
    results: Sequence[T | BaseException] = await asyncio.gather(*awaitables, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return [result for result in results if not isinstance(result, BaseException)]
