"""One check of a gateway: a plain request in each mode, the cases, overlapping streams, then a failing upstream."""

import asyncio
import random
from collections.abc import Callable, Hashable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count

from wirecheck.engine.client import Client
from wirecheck.engine.diagnosis import CannotCheck
from wirecheck.engine.routes import NO_SUCH_ROUTE
from wirecheck.engine.selection import Options, selects
from wirecheck.engine.target import Target
from wirecheck.experiment.calls import Call
from wirecheck.gateway.cases import (
    OVERLAP,
    GatewayCase,
    next_turn,
    overlap_case,
    paced_case,
    plain_case,
    reply_cases,
    request_cases,
)
from wirecheck.gateway.comparison import failure_of, is_held_back
from wirecheck.gateway.fake_upstream import Answering, Awaited, FakeUpstream
from wirecheck.gateway.judging import GatewayResult, cause_of
from wirecheck.gateway.pairs import RequestPair, new_mark
from wirecheck.gateway.scripts import LONG_PAUSE, PACED, SHORT_PAUSE, TOOLS, Script
from wirecheck.gateway.upstream_faults import BAD_REQUEST, FAULTS, STALL, UpstreamFault
from wirecheck.hosting.server import running
from wirecheck.mock import injection
from wirecheck.mock.injection import ReplyScript
from wirecheck.probes.endpoint import LIST_MODELS, listed_models
from wirecheck.wire.budget import DEFAULT_BUDGET
from wirecheck.wire.exchange import Response
from wirecheck.wire.grouping import grouped
from wirecheck.wire.modes import MODES, Mode
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.run import RunTarget, Stop

_AT_ONCE, _OVERLAPPING, _OVERLAP_ROUNDS = 4, 8, 2
_TRIES_ALONE, _TRIES_WHERE_FLAKY = 3, 8
_SILENCES_TO_STOP = 4
_TIME_TO_CANCEL = 1.0
_LONG_TEXT = Script(tuple(f"Word {number}. " for number in range(12)))
_LONG_CALL = Script((), (('{"city":"', *_LONG_TEXT.text, '"}'),))

OnProgress = Callable[[tuple[float, int]], None]
"""Is told the share of the modes' work that is done, and the number of requests."""


class _Stopped(Exception):
    def __init__(self, why: Stop) -> None:
        self.why = why


def check_gateway(
    target: Target,
    port: int,
    upstream: Target | None,
    options: Options,
    stall: float,
    on_listening: Callable[[str], None] = lambda _: None,
    on_progress: OnProgress = lambda _: None,
) -> GatewayResult:
    """Raises `CannotListen`, or `CannotCheck` when no request gets through."""
    fake = FakeUpstream(upstream, target.redactor, options.timeout, partial(Script().reply, mark="none"))
    result = GatewayResult(RunTarget(target.shown()), upstream.shown() if upstream else "", modes=options.modes)
    with closing(fake), running(fake, port) as listening:
        on_listening(listening)
        fake.address = listening
        session = _GatewaySession(target, fake, options, result, on_progress)
        try:
            asyncio.run(session.run(stall))
        except KeyboardInterrupt:
            result.stopped = Stop.INTERRUPTED
    if not result.routes:
        raise CannotCheck(fake.redactor.text(_advice(result, listening)))
    result.target = replace(result.target, model=fake.redactor.text(session.target.model))
    return result


def _advice(result: GatewayResult, listening: str) -> str:
    openings = result.openings
    if reached := [mode for mode, pair in openings.items() if pair.upstream]:
        return f"Nothing was compared: {result.untested[reached[0]]}."
    answers = [f" The gateway answered: {failure_of(pair.client)}" for pair in openings.values() if not pair.client.ok]
    return (
        f"No request arrived at {listening}. Set that as the gateway's upstream for this model.{''.join(answers[:1])}"
    )


class _GatewaySession:
    def __init__(
        self, target: Target, fake: FakeUpstream, options: Options, result: GatewayResult, on_progress: OnProgress
    ) -> None:
        self.target, self.fake, self.options, self.result = target, fake, options, result
        self._on_progress, self._share = on_progress, 0.0
        self._marks = map(partial(new_mark, random.randrange(10_000)), count())
        self._cases: dict[RequestPair, GatewayCase] = {}
        self._tokens = self._silences = 0

    async def run(self, stall: float) -> None:
        async with Client(self.options.timeout, use_proxy=self.target.use_proxy) as self._client:
            try:
                await self._choose_model()
                modes = await self._open()
                for done, mode in enumerate(modes):
                    self._share = done / (len(modes) + 1)
                    await self._test(mode)
                self._share = len(modes) / (len(modes) + 1)
                await self._overlap(modes)
                await self._fail(modes, stall)
            except* _Stopped as stops:
                self.result.stopped = next(each.why for each in stops.exceptions if isinstance(each, _Stopped))

    async def _choose_model(self) -> None:
        if self.target.model:
            return
        reading = Reading(await self._client.send_unmasked(self.target.request(LIST_MODELS)))
        if len(models := listed_models(reading)) != 1:
            found = f"it lists {len(models)}" if reading.ok else f"asking for its list gave: {failure_of(reading)}"
            raise CannotCheck(self.fake.redactor.text(f"Name the gateway's model with --model, since {found}"))
        self.target = replace(self.target, model=models[0])

    def _wanted(self, mode: Mode, identifier: str) -> bool:
        return selects(f"{identifier}@{mode.name}", self.options.only, self.options.skip)

    async def _open(self) -> list[Mode]:
        """Anthropic's API may want the key in its own header, or stand under a prefix."""
        for mode in (MODES[name] for name in self.options.modes or MODES):
            pair = await self._insist(plain_case(mode), mode)
            if (
                mode.api is not Api.ANTHROPIC
                or pair.upstream
                or any(MODES[each].api is mode.api for each in self.result.routes)
            ):
                continue
            given, status = self.target, pair.client.status
            if status in (401, 403):
                self.target = replace(given, anthropic_key_header="x-api-key")
            elif status in NO_SUCH_ROUTE:
                self.target = replace(given, anthropic_prefix="/anthropic")
            if self.target is given:
                continue
            if (await self._insist(plain_case(mode), mode)).upstream:
                self.result.pairs.remove(pair)
            else:
                self.target = given
                del self.result.pairs[self.result.pairs.index(pair) + 1 :]
        return [MODES[name] for name in self.result.routes]

    async def _test(self, mode: Mode) -> None:
        wanted, opening = partial(self._wanted, mode), self.result.openings[mode.name].upstream
        from_chat_stream = bool(opening and opening.api is Api.CHAT and opening.streamed)
        for case in reply_cases(mode, wanted, from_chat_stream=from_chat_stream):
            pair = await self._insist(case, mode)
            if following := next_turn(case, mode.dialect.answer(pair.client)):
                await self._insist(following, mode)
        if mode.streamed and wanted(PACED):
            await self._pace(mode)
        for pair in await self._send_and_repeat(request_cases(mode, wanted), mode):
            if self._must_split(pair):
                await self._send_and_repeat(self._cases[pair].members, mode)
        await self._confirm()

    async def _send_and_repeat(self, cases: Sequence[GatewayCase], mode: Mode) -> list[RequestPair]:
        """A failure must be confirmed, and what arrives without its mark can be paired only when it goes alone."""
        return [
            pair if pair.upstream and not self.result.has_failed(pair) else await self._insist(self._cases[pair], mode)
            for pair in await self._send_all(cases, mode, _AT_ONCE)
        ]

    async def _insist(self, case: GatewayCase, mode: Mode) -> RequestPair:
        """Sends a case alone, and again while it fails in a way that may be chance."""
        for tries in range(1, _TRIES_WHERE_FLAKY + 1):
            pair = await self._send(case, mode)
            may_pass = pair.client.ok or pair.client.status == 429 or pair.client.status >= 500
            if not (may_pass and self.result.has_failed(pair)):
                break
            if tries == _TRIES_ALONE and not any(each.alone for each in self.result.fleeting()):
                break
        return pair

    async def _pace(self, mode: Mode) -> None:
        """A short pause clears most gateways. Only a long one, which load does not explain, counts against one."""
        if is_held_back(await self._insist(paced_case(mode, SHORT_PAUSE), mode), SHORT_PAUSE):
            await self._insist(paced_case(mode, LONG_PAUSE), mode)

    def _must_split(self, pair: RequestPair) -> bool:
        """A shared request is taken apart if it failed, or arrived with a fault that no single case has shown."""
        if not self._cases[pair].members:
            return False
        singles = (each for each in self.result.pairs if not self._cases[each].members)
        shown = {cause for each in singles for cause in self._causes_in_request(each)}
        return not (pair.upstream and pair.upstream.ok) or bool(self._causes_in_request(pair) - shown)

    def _causes_in_request(self, pair: RequestPair) -> set[Hashable]:
        """A reply's faults are left out, since a race must not decide what is sent."""
        return {cause_of(each) for each in self.result.differences(pair) if each.kind.is_fault and each.in_request}

    async def _confirm(self) -> None:
        for sightings in grouped(self.result.unconfirmed(), lambda each: (each.difference.key, each.pair.mode)):
            key, mode = sightings[0].difference.key, MODES[sightings[0].pair.mode]
            pairs = sorted(dict.fromkeys(each.pair for each in sightings), key=lambda it: len(it.sent.request.body))
            for pair in pairs[:_TRIES_ALONE]:
                alone = [each for each in self.result.pairs if each.alone and each.mode == mode.name]
                if any(difference.key == key for each in alone for difference in self.result.differences(each)):
                    break
                if not any(self._cases[each] is self._cases[pair] for each in alone):
                    await self._send(self._cases[pair], mode)

    async def _overlap(self, modes: list[Mode]) -> None:
        """The same request goes alone first, as the control."""
        for mode in modes:
            if self._wanted(mode, OVERLAP):
                await self._insist(case := overlap_case(mode), mode)
                await self._send_all(
                    [case] * _OVERLAPPING * (_OVERLAP_ROUNDS if mode.streamed else 1), mode, _OVERLAPPING
                )

    async def _fail(self, modes: list[Mode], stall: float) -> None:
        for identifier, fault in FAULTS.items():
            fitting = [mode for mode in modes if mode.streamed or not fault.streamed]
            each_api = [group[0] for group in grouped(fitting, lambda mode: mode.api)]
            # Most failures take seconds, in waiting or in retries. A 400 does not, so streams get it too.
            for mode in {STALL: each_api[:1], BAD_REQUEST: fitting}.get(identifier, each_api):
                if not selects(f"{identifier}@{mode.name}", (), self.options.skip):
                    continue
                prompt = plain_case(mode).prompt
                case = GatewayCase((identifier,), prompt.but(tools=TOOLS) if fault.in_call else prompt)
                timeout = stall if identifier == STALL else self.options.timeout
                async with Client(timeout, use_proxy=self.target.use_proxy) as client:
                    await self._send(case, mode, answering=partial(_failing, fault), client=client)

    async def _send_all(self, cases: Sequence[GatewayCase], mode: Mode, at_once: int) -> list[RequestPair]:
        room = asyncio.Semaphore(at_once)

        async def send(case: GatewayCase) -> RequestPair:
            async with room:
                return await self._send(case, mode, alone=False)

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(send(case)) for case in cases]
        return [task.result() for task in tasks]

    async def _send(
        self,
        case: GatewayCase,
        mode: Mode,
        *,
        alone: bool = True,
        answering: Answering | None = None,
        client: Client | None = None,
    ) -> RequestPair:
        if self._tokens >= (self.options.budget or DEFAULT_BUDGET):
            raise _Stopped(Stop.BUDGET)
        if self._silences >= _SILENCES_TO_STOP:
            raise _Stopped(Stop.SERVER_GONE)
        mark = next(self._marks)
        if answering is None and (case.script or not self.fake.forwards):
            answering = partial((case.script or Script()).reply, mark=mark)
        expected = self.fake.expected[mark] = Awaited(answering)
        self.fake.alone = expected if alone else None
        request = self.target.request(
            Call(mode.dialect.path, case.body(mode, self.target.model, mark, self.fake.address))
        )
        sent = await (client or self._client).send_unmasked(request)
        await _settled(expected)
        self.fake.alone, masked = None, self.fake.redactor.exchange
        pair = RequestPair(case.ids, masked(sent), tuple(masked(each.exchange) for each in expected.arrivals), alone)
        self._silences = 0 if sent.response.status else self._silences + 1
        if answering is None:
            self._tokens += sum(_tokens_of(Reading(each)) for each in pair.arrived)
        self._cases[pair] = case
        self.result.pairs.append(pair)
        self._on_progress((self._share, len(self.result.pairs)))
        if pair.found_no_gateway:
            raise _Stopped(Stop.SERVER_GONE)
        return pair


def _failing(fault: UpstreamFault, asked: Reading) -> ReplyScript:
    good = (_LONG_CALL if fault.in_call else _LONG_TEXT).reply(asked, "")
    body = b"".join(frame for frame in good.frames if isinstance(frame, bytes))
    reply = Reading(replace(asked.exchange, response=Response(good.status, good.headers, body)))
    return injection.for_api(fault.inject(reply), asked.api)


async def _settled(expected: Awaited) -> None:
    """The upstream's side may end a moment after the client's, and a gateway needs time to cancel its request."""
    deadline = asyncio.get_running_loop().time() + _TIME_TO_CANCEL
    while not all(each.is_over for each in expected.arrivals) and asyncio.get_running_loop().time() < deadline:
        await asyncio.sleep(0.005)


def _tokens_of(reading: Reading) -> int:
    """Where the upstream gives no count, a token is taken for four bytes of the request."""
    return (reading.usage and reading.usage.total_tokens) or len(reading.exchange.request.body) // 4
