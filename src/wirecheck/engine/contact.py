"""Finds out which APIs a server has, and in which modes its features can be tested."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from wirecheck.engine.calibration import calibrate, first_try
from wirecheck.engine.diagnosis import is_about_set_up, speaks_the_api
from wirecheck.engine.dispatch import Dispatcher
from wirecheck.engine.routes import NO_SUCH_ROUTE, find_route, is_no_route, is_search_miss
from wirecheck.experiment.calls import Reply, ReplyState
from wirecheck.experiment.context import RunContext
from wirecheck.experiment.outcome import Concluded, Outcome, failure_of, inconclusive, lacking, skipped
from wirecheck.experiment.trial import Trial
from wirecheck.probes.catalogue import PROBES
from wirecheck.probes.embeddings import a_vector
from wirecheck.wire.modes import ANTHROPIC, CHAT, MODES, Mode
from wirecheck.wire.reading import Api

_REFUSALS = (400, 422)
_MANY_TIMES = 3
OPENERS = {probe.runs_on: probe for probe in PROBES.values() if probe.opens}


class Contact:
    def __init__(self, context: RunContext, dispatcher: Dispatcher) -> None:
        self._context = context
        self._dispatcher = dispatcher
        self.baselines: dict[Mode, Reply] = {}
        """The reply to the plainest request, in each mode that was tried."""
        self._cheapest: dict[Mode, Reply] = {}
        self._searches: list[Reply] = []
        self.failures: dict[Mode, Outcome] = {}
        """For the probe that opens an API which is there and does not work."""
        self.working: Reply | None = None
        """The cheapest request that works, with its reply."""

    async def find_primary(self, wanted: Iterable[Api]) -> None:
        """Tries the wanted APIs, then the others, until one works or the set-up is plainly at fault."""
        wanted = [*wanted]
        for api in dict.fromkeys([*wanted, *(mode.api for mode in MODES.values()), Api.EMBEDDINGS]):
            refusals = {reply.status for reply in self.baselines.values() if is_about_set_up(reply)}
            # Anthropic's API may want the same key in another header.
            if refusals and not (refusals == {401} and api is Api.ANTHROPIC and api in wanted):
                continue
            reply = await (self._try_embeddings() if api is Api.EMBEDDINGS else self._open(MODES[api]))
            if reply:
                self._context.primary, self.working = (
                    api,
                    self._cheapest.get(self._context.plainest(MODES.get(api, CHAT)), reply),
                )
                return

    async def prepare(self, modes: Iterable[Mode]) -> None:
        for mode in modes:
            if await self._open(mode.unstreamed) and mode.streamed:
                await self._try(mode)

    async def _open(self, mode: Mode) -> Reply | None:
        """A model that thinks may refuse every request but a streamed one, and a gateway may translate no other."""
        context, streaming = self._context, mode.streaming
        if reply := await self._try(mode):
            return reply
        whole = self.baselines[mode]
        if whole.status not in _REFUSALS and not _is_answered_anyhow(mode, whole):
            return None
        if streaming not in self.baselines:
            unusable, start = context.unusable.pop(streaming), len(self._dispatcher.replies)
            if not await self._try(streaming):
                context.unusable[streaming] = unusable
                self._searches += [each for each in self._dispatcher.replies[start:] if _is_answered_anyhow(mode, each)]
                return None
            context.calibrations[streaming] = replace(context.calibrations[streaming], streams_only=True)
            context.unusable[mode] = replace(lacking(OPENERS[mode].id, whole).outcome, evidence={whole.position: False})
            self.failures[mode] = replace(
                failure_of(whole),
                reason="streams_only" if whole.status in _REFUSALS else "answers_only_in_streams",
                deciding=(whole, self.baselines[streaming]),
                evidence={whole.position: False, self.baselines[streaming].position: True},
            )
        return await self._try(streaming)

    @property
    def reportable(self) -> Mode | None:
        """Where nothing works: a mode whose failure is the endpoint's own fault, and no matter of set-up."""
        return next((mode for mode in self.failures if speaks_the_api(self.baselines[mode])), None)

    def was_a_search(self, reply: Reply) -> bool:
        """What a server says of a route or a field that it does not have is no fault, if we only looked for it."""
        return reply in self._searches or bool(reply.call and reply.call.is_search)

    async def _try_embeddings(self) -> Reply | None:
        if self._context.has_embedding_url:
            # An answer from there would hide that nothing works at the base URL.
            return None
        try:
            return await Trial(self._context, CHAT).shared(a_vector.fixture)
        except Concluded:
            return None

    async def _try(self, mode: Mode) -> Reply | None:
        context = self._context
        if mode not in self.baselines:
            known = [context.calibrations[each] for each in (mode.unstreamed, *self.baselines) if self._works(each)]
            trial, hint = Trial(context, mode), next(iter(known), None)
            if mode is ANTHROPIC:
                start = len(self._dispatcher.replies)
                await find_route(self._dispatcher, partial(first_try, trial, hint))
                self._searches += [each for each in self._dispatcher.replies[start:] if is_search_miss(each)]
            self._cheapest[mode], reply = await calibrate(trial, hint)
            self.baselines[mode] = reply
            if unusable := self._why_unusable(mode, reply):
                unusable = replace(unusable, evidence={reply.position: False})
                context.unusable |= dict.fromkeys({mode, mode.streaming}, unusable)
        return self.baselines[mode] if self._works(mode) else None

    def _works(self, mode: Mode) -> bool:
        return mode in self.baselines and mode not in self._context.unusable

    def _why_unusable(self, mode: Mode, reply: Reply) -> Outcome | None:
        is_absent = reply.status in NO_SUCH_ROUTE or _is_answered_anyhow(mode, reply)
        if mode is ANTHROPIC:
            # A key that works elsewhere, and here in neither header, was refused before any route was looked up.
            is_absent |= is_no_route(reply) or bool(reply.status in (401, 403) and self.working)
        if is_absent and not mode.streamed:
            return skipped("api_absent", reply, api=mode.api, title=mode.dialect.title)
        if mode.streamed and reply.text and not reply.failure and reply.reading.streamed:
            whole = self.baselines[mode.unstreamed]
            return skipped("stream_text_damaged", reply, whole) if _is_damaged(reply, whole) else None
        if not mode.streamed:
            if reply.text and not reply.failure:
                return None
            only_reasoned = reply.state is ReplyState.OUT_OF_TOKENS and (reply.thought or reply.thinking_tokens)
            outcome = inconclusive("thinks_past_every_limit", reply) if only_reasoned else failure_of(reply)
            self.failures[mode] = replace(outcome, evidence={reply.position: False})
        return lacking(OPENERS[mode].id, reply).outcome


def _is_answered_anyhow(mode: Mode, reply: Reply) -> bool:
    """Some servers answer every path with 200."""
    reading = reply.reading
    return reading.ok and not (reply.retryable or reading.over_limit or mode.dialect.is_own(reading))


def _is_damaged(streamed: Reply, whole: Reply) -> bool:
    """Changes that chance does not make. What is wrong with every stream says nothing about any one feature."""
    ours, theirs = streamed.text.strip(), whole.text.strip()
    if (
        ours == theirs
        or streamed.usage.input_tokens not in (None, whole.usage.input_tokens)
        or not (streamed.hit_limit and whole.hit_limit)
        or streamed.thought
        or streamed.usage.reasoning_tokens
    ):
        return False
    as_many_tokens = streamed.usage.output_tokens in (None, whole.usage.output_tokens)
    loses_text = theirs.startswith(ours) or "".join(ours.split()) == "".join(theirs.split())
    return as_many_tokens and (loses_text or len(ours) > _MANY_TIMES * len(theirs))
