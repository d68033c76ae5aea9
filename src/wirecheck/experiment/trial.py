"""One experiment in one mode. A probe asks through its trial, which keeps the evidence and attributes failures."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any, Generic, TypeVar

from wirecheck.experiment.calls import EMBEDDINGS, Backend, Call, Key, Reply, ReplyState, Sample
from wirecheck.experiment.context import SHORT as SHORT
from wirecheck.experiment.context import Calibration, Rerun, RunContext
from wirecheck.experiment.fitting import fitted, with_more_headroom
from wirecheck.experiment.outcome import Concluded, Outcome, failure_of, ignored, inconclusive, lacking, skipped
from wirecheck.experiment.prompts import FILLER, STORY, user
from wirecheck.experiment.uses import Use
from wirecheck.wire.apis.dialect import Inexpressible
from wirecheck.wire.modes import Mode, mode_of
from wirecheck.wire.prompt import Message, Prompt
from wirecheck.wire.reading import Api

T = TypeVar("T")
Fixture = Callable[["Trial"], Coroutine[Any, Any, T]]
Experiment = Fixture[Outcome]
Request = Prompt | Call

_BESIDE_TEMPERATURE = {"top_p", "presence_penalty", "frequency_penalty", "logit_bias", "logprobs", "stop", "effort"}
_ABOUT_THE_REQUEST = (400, 404, 413, 422)
_NOTHING = Use("nothing", lambda prompt: prompt, lambda prompt: prompt)


@dataclass(frozen=True)
class Prerequisite(Generic[T]):
    """A fixture that other probes stand on. Its failure is the verdict of one probe alone."""

    probe_id: str
    fixture: Fixture[T]


def prerequisite(probe_id: str) -> Callable[[Fixture[T]], Prerequisite[T]]:
    return lambda fixture: Prerequisite(probe_id, fixture)


@dataclass(eq=False)
class Trial:
    context: RunContext
    mode: Mode
    part: str = ""
    uses: Mapping[str, Use] = field(default_factory=dict)
    """Of each part of the feature that this mode can express."""
    rerun: Rerun | None = None
    backend: Backend | None = None
    """Where there are several, the one that must answer."""
    evidence: dict[int, bool] = field(default_factory=dict)
    comparisons: list[tuple[Call, Call]] = field(default_factory=list)
    transient_failures: list[Outcome] = field(default_factory=list)

    @property
    def use(self) -> Use:
        return self.uses.get(self.part, _NOTHING)

    @property
    def calibration(self) -> Calibration:
        """A narrow run may stream in a mode that it did not calibrate."""
        known = self.context.calibrations
        return known.get(self.mode) or replace(known.get(self.mode.unstreamed, Calibration()), forms=())

    def prompt(self, ask: str | Iterable[Message], limit: int = SHORT, **settings: Any) -> Prompt:
        """Greedy if the server allows that. The limit is for the answer, and a model that thinks gets more."""
        messages = (user(ask),) if isinstance(ask, str) else tuple(ask)
        greedy: dict[str, Any] = {"temperature": self.calibration.coldest} if self.calibration.takes_temperature else {}
        return Prompt(messages, limit=limit, **greedy | settings)

    @property
    def baseline(self) -> Prompt:
        """The prompt that calibration found to work."""
        return self.prompt(STORY)

    @property
    def short_baseline(self) -> Prompt:
        """Without room for thinking."""
        return self.prompt(STORY, self.calibration.short, exact_limit=True)

    async def cheap(self, ask: str | Iterable[Message] = STORY, **settings: Any) -> Prompt:
        """For a probe that needs only the status or the input count."""
        return await self.cheaply(self.prompt(ask, **settings))

    async def cheaply(self, prompt: Prompt) -> Prompt:
        return prompt.but(limit=await self.fixture(_least_limit), exact_limit=True)

    def unanswered(self, prompt: Prompt) -> Prompt:
        """The same where that saves thinking. Otherwise the prompt as it is, which other probes may have sent."""
        return prompt.but(limit=self.calibration.short, exact_limit=True) if self.calibration.headroom else prompt

    async def plain_call(self) -> Call:
        """A small request that works, streamed too, whichever API the server has."""
        if self.context.primary is Api.EMBEDDINGS:
            return Call(EMBEDDINGS, {"model": self.context.embedding_model or self.context.model, "input": [FILLER]})
        return self.call(self.short_baseline)

    def call(self, request: Request) -> Call:
        """Raises Inexpressible."""
        return (
            request if isinstance(request, Call) else fitted(request, self.mode, self.calibration, self.context.model)
        )

    def stored(self, request: Request) -> Call:
        """For a reply that a later request refers to, or that is fetched."""
        return replace(self.call(request), may_store=True)

    async def ask(
        self, request: Request, sample: Sample = 0, *, exclusive: bool = False, control: bool = False
    ) -> Reply:
        """The reply, whatever it is. One that thinking left empty is asked for again, with more room."""
        call = replace(self.call(request), is_control=control)
        reply = await self._send(call, sample, exclusive)
        if reply.status in _ABOUT_THE_REQUEST and call.prompt and await self._excludes_temperature(call.prompt, reply):
            call = replace(call, body=self.call(call.prompt).body)
            reply = await self._send(call, sample, exclusive)
        while reply.state is ReplyState.OUT_OF_TOKENS and (roomier := with_more_headroom(call)):
            if (again := await self._send(roomier, sample, exclusive)).failure:
                break
            call, reply = roomier, again
        self.cite({reply.position: control})
        return reply

    async def _send(self, call: Call, sample: Sample, exclusive: bool) -> Reply:
        call = replace(call, sample=sample or call.sample, exclusive=exclusive or call.exclusive, backend=self.backend)
        call = self.rerun.applied_to(call) if self.rerun else call
        if call.may_store:
            # What an earlier sitting stored has been deleted.
            call = replace(call, since=self.context.sitting)
        return await self.context.transport.ask(call)

    async def _excludes_temperature(self, refused: Prompt, reply: Reply) -> bool:
        """We add a temperature to most prompts, so a setting that is refused only beside one is not to blame."""
        settings = refused.settings & _BESIDE_TEMPERATURE
        if len(settings) != 1 or refused.temperature not in (self.calibration.coldest, 1):
            return False
        if reply.reading.error and "effort" in (reply.reading.error.param or ""):
            return False  # A model that does not think, which is the usual case, says so.
        if not settings.intersection(self.calibration.without_temperature):
            if self._has_answered(refused, "temperature", *settings):
                return False
            if (await self._send(self.call(self.unanswered(refused).but(temperature=None)), 0, False)).failure:
                return False
            learned = tuple(sorted({*self.calibration.without_temperature, *settings}))
            self.context.calibrations[self.mode] = replace(self.calibration, without_temperature=learned)
        return True

    def _has_answered(self, like: Prompt, *settings: str) -> bool:
        """Whether a request with the same values of these settings has worked in this mode."""
        answered = (reply for reply in self.context.transport.replies if not reply.failure)
        sent = (reply.prompt for reply in answered if mode_of(reply.reading) is self.mode)
        return any(all(getattr(prompt, name) == getattr(like, name) for name in settings) for prompt in sent)

    def cite(self, evidence: Mapping[int, bool]) -> None:
        for position, control in evidence.items():
            self.evidence[position] = control and self.evidence.get(position, True)

    async def observe(self, request: Request, sample: Sample = 0, *, exclusive: bool = False) -> Reply:
        """A usable reply to a request that is not itself on trial."""
        reply = await self.control(request, sample, exclusive=exclusive)
        self.cite({reply.position: False})
        return reply

    async def control(self, request: Request, sample: Sample = 0, *, exclusive: bool = False) -> Reply:
        """A usable reply. Without one, the probe can say nothing."""
        reply = await self.ask(request, sample, exclusive=exclusive, control=True)
        if not reply.failure:
            return _as_evidence(reply)
        if not reply.throttled and not (await self._plain_reply_after(reply)).failure:
            raise Concluded(skipped("control_refused", reply, failure=reply.failure))
        raise Concluded(inconclusive("control_failed", reply, failure=reply.failure))

    async def treat(
        self, request: Request, sample: Sample = 0, *, control: Request | None = None, exclusive: bool = False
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
            checked = await self.control(control, _sample_after(reply))
            if reply.is_steady or not reply.retryable:
                raise Concluded(failure_of(reply, checked))
            # The server may have been unwell until the control came.
            reply = await self.ask(replace(call, retried=False), f"after {checked.purpose.key}", exclusive=True)
            if reply.failure:
                raise Concluded(failure_of(reply, checked))
        if reply.failure:
            raise Concluded(failure_of(reply))
        if self.mode.streamed and call.fields.get("stream") and not reply.reading.streamed:
            checked = await self.control(control)
            judge = ignored if checked.reading.streamed else skipped
            raise Concluded(judge("not_streamed", reply, checked))
        is_news = not (self.rerun and self.rerun.name) or (reply.call and reply.call.rerun)
        if (first := reply.first_attempt) and is_news and not (first.throttled or reply.state is ReplyState.EMPTY):
            self.transient_failures.append(failure_of(first))
        return _as_evidence(reply)

    async def _plain_reply_after(self, failed: Reply) -> Reply:
        return await self.ask(await self.plain_call(), _sample_after(failed), control=True)

    @property
    def unseen(self) -> str:
        """Hexadecimal digits that no other experiment has sent, for a prompt that no cache may hold."""
        own = self.context.nonces[-1], self.rerun and self.rerun.name, self.mode.name, self.backend
        return sha256(ascii(own).encode()).hexdigest()[:8]

    @property
    def in_this_sitting(self) -> "Trial":
        """This same trial, for state that a server may have lost by the time at which a run is resumed."""
        return replace(self, rerun=replace(self.rerun or Rerun(), since=self.context.sitting, renewed=None))

    def in_mode(self, mode: Mode) -> "Trial":
        """This same trial, asking in another mode."""
        if unusable := self.context.unusable.get(mode):
            raise Concluded(unusable)
        return replace(self, mode=mode)

    @property
    def plainest(self) -> "Trial":
        """This same trial, unstreamed if the server allows that."""
        return self.in_mode(self.context.plainest(self.mode))

    @property
    def count_spread(self) -> int:
        return self.context.conditions.count_spread.get(self.mode.api, 0)

    def needs_steady_prompt(self) -> None:
        """For a fixture that counts on one request to give one reply."""
        if self.count_spread:
            raise Concluded(skipped("needs_steady_prompt", cause="endpoint.prompt_varies"))

    async def shared(self, fixture: Fixture[T], *, control: bool = False) -> T:
        """Work `fixture` out once for this mode, and take over its evidence."""
        # What a probe stands on is not on trial when the probe is tried again.
        task, trial = self._started(fixture, self.rerun and replace(self.rerun, keeps_crowded=control))
        try:
            result: T = await asyncio.shield(task)
            return result
        finally:
            self.cite({position: control or was_control for position, was_control in trial.evidence.items()})
            if not control:
                self.comparisons += trial.comparisons
                self.transient_failures += trial.transient_failures

    async def fixture(self, fixture: Fixture[T]) -> T:
        """For a fixture about the server at large, whose exchanges are no one probe's evidence."""
        result: T = await asyncio.shield(self._started(fixture, None)[0])
        return result

    def _started(self, fixture: Fixture[T], rerun: Rerun | None) -> tuple["asyncio.Task[Any]", "Trial"]:
        known = rerun.fixtures if rerun else self.context.fixtures
        if (key := (fixture, self.mode, self.backend)) not in known:
            trial = Trial(self.context, self.mode, rerun=rerun, backend=self.backend)
            known[key] = asyncio.create_task(fixture(trial)), trial
        return known[key]

    async def needs(self, needed: Prerequisite[T]) -> T:
        try:
            return await self.shared(needed.fixture, control=True)
        except Concluded as missing:
            if not missing.outcome.verdict.decided:
                raise
            raise lacking(needed.probe_id, *missing.outcome.deciding) from None

    async def has(self, needed: Prerequisite[T]) -> T | None:
        try:
            return await self.shared(needed.fixture, control=True)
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
        transient_failure = next(iter(self.transient_failures), None)
        return replace(
            outcome,
            evidence=evidence,
            comparisons=tuple(self.comparisons),
            control=self._control_for(outcome.deciding[0]) if outcome.deciding else None,
            transient_failure=transient_failure,
        )

    def _control_for(self, reply: Reply) -> int | None:
        """Gives the position of the control that `treat` named, or else of the latest that worked."""
        replies = self.context.transport.replies
        controls = [replies[at] for at, is_control in self.evidence.items() if is_control and at != reply.position]
        treated = reply.call and reply.call.request
        named = {control.request for treatment, control in self.comparisons if treatment.request == treated}
        paired = [each for each in controls if each.call and each.call.request in named]
        shown = paired or [each for each in controls if not each.failure]
        return shown[-1].position if shown else None


async def _least_limit(trial: Trial) -> int:
    """Some servers fail on a limit of 1, which must not be held against whatever else is in the request."""
    limit, lowest = trial.calibration.short, trial.mode.dialect.least_limit
    if limit == SHORT and not (await trial.ask(trial.short_baseline.but(limit=lowest))).failure:
        limit = lowest
    trial.context.calibrations[trial.mode] = replace(trial.calibration, least_limit=limit)
    return limit


def _sample_after(failed: Reply) -> Sample:
    """A failure that may be the state of the server needs a control that works now, and not just earlier."""
    wrong_key = failed.status in (401, 403) and failed.call and failed.call.key is not Key.GIVEN
    if wrong_key or failed.is_steady or failed.status in _ABOUT_THE_REQUEST:
        return 0
    return f"after {failed.purpose.key} in {failed.purpose.sitting}"


def _as_evidence(reply: Reply) -> Reply:
    if reply.state is ReplyState.OUT_OF_TOKENS and not (reply.text or reply.calls):
        raise Concluded(inconclusive("thinks_past_every_limit", reply))
    if reply.copy_of:
        raise Concluded(skipped("needs_fresh_reply", reply, cause="endpoint.response_cache"))
    return reply


async def together(awaitables: Iterable[Awaitable[T]]) -> list[T]:
    """Like gather, but nothing is left running when one of them fails."""
    results: Sequence[T | BaseException] = await asyncio.gather(*awaitables, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return [result for result in results if not isinstance(result, BaseException)]
