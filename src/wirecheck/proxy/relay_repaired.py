"""Carries a request and its reply through the repairs."""

import asyncio
from collections.abc import Coroutine, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from wirecheck.proxy.failure import Failure
from wirecheck.proxy.leg import Leg, Piece
from wirecheck.proxy.passage import Passage
from wirecheck.proxy.relay import pass_on, pass_whole
from wirecheck.proxy.repairs.body import mended_body
from wirecheck.proxy.repairs.errors import mended_error
from wirecheck.proxy.repairs.forms import body_of_stream, chunks_of_body
from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.numbers import with_finite_numbers
from wirecheck.proxy.repairs.request import Plan, plan_request
from wirecheck.proxy.repairs.stream import Lane, StreamMender
from wirecheck.wire.exchange import Ending, Request
from wirecheck.wire.jsontext import as_dict, parse_json, to_json_bytes
from wirecheck.wire.limits import LimitExceeded
from wirecheck.wire.reading import Api, Reading, api_of
from wirecheck.wire.sse import looks_like_sse

T = TypeVar("T")

AT_ONCE = 8
"""Upstream requests in flight for one request with `n`."""
WAIT_AFTER_FINISH = 3.0
"""How long a server may stay silent after its last finish reason before the stream is ended for it."""
_TELLING_BYTES, _MOST_PADDING = 12, 4096


class _Verbatim(Exception):
    """This leg's reply goes to the client as it is."""

    def __init__(self, leg: Leg) -> None:
        self.leg = leg


async def relay_repaired(passage: Passage, log: RepairLog, *, hide_key: bool) -> None:
    request = passage.outgoing
    api = api_of(request.method, request.url)
    try:
        if api is Api.CHAT and (body := _json_object(request.body)):
            plan = plan_request(body, log)
            await (_Streamed if plan.streamed else _Unstreamed)(passage, plan, log).carry()
            return
        leg = await passage.open(request)
        if leg.tape.status >= 400 or (api and "json" in leg.tape.headers.get("content-type", "")):
            await _read_success(leg, log)
            raise _Verbatim(leg)
        await pass_on(passage, leg, hide_key=hide_key)
    except _Verbatim as verbatim:
        if passage.begun:
            raise _as_failure(verbatim.leg) from None
        if verbatim.leg.tape.ending is None:
            await verbatim.leg.read_all()
        await pass_whole(passage, verbatim.leg, hide_key=hide_key)


class _Chat:
    def __init__(self, passage: Passage, plan: Plan, log: RepairLog) -> None:
        self.passage, self.plan, self.log = passage, plan, log

    def requests(self) -> list[Request]:
        request = self.passage.outgoing
        if self.plan.uncompressed:
            request = replace(request, headers=request.headers | {"accept-encoding": "identity"})
        if self.plan.bodies == [self.plan.asked]:
            return [request]
        # Copies must not look like retries of one request to a server that deduplicates.
        headers = {k: v for k, v in request.headers.items() if k != "idempotency-key" or len(self.plan.bodies) == 1}
        return [replace(request, headers=headers, body=to_json_bytes(body)) for body in self.plan.bodies]


class _Unstreamed(_Chat):
    async def carry(self) -> None:
        bodies = await _all([self._fetch(request) for request in self.requests()])
        leg, body = self.passage.legs[0], mended_body(bodies, self.plan, self.log)
        if not self.log.used:
            raise _Verbatim(leg)
        await self.passage.reply(leg.tape.status, _typed(leg, "application/json"), to_json_bytes(body))

    async def _fetch(self, request: Request) -> dict[str, Any]:
        leg = await self.passage.open(request)
        reading = await _read_success(leg, self.log)
        if reading.streamed and reading.chat and self.log.use("reply-form"):
            return body_of_stream(reading, self.log)
        body = as_dict(
            with_finite_numbers(reading.exchange.response.body, self.log) if reading.json_problem else reading.json
        )
        if not isinstance(body.get("choices"), list):
            self.log.report("the reply is not a chat completion")
            raise _Verbatim(leg)
        if reading.content_type != "application/json":
            self.log.use("reply-form")
        return body


class _Streamed(_Chat):
    async def carry(self) -> None:
        mender = StreamMender(self.plan, self.log)
        await _all([self._pump(request, mender.lane(number)) for number, request in enumerate(self.requests())])
        last = mender.close()
        await self._begin()
        await self.passage.end(last)

    async def _pump(self, request: Request, lane: Lane) -> None:
        leg = await self.passage.open(request)
        if leg.tape.status < 300 and await _is_stream(leg):
            try:
                await self._pump_events(leg, lane)
            except LimitExceeded as error:
                raise leg.over_limit(error) from None
            return
        body = as_dict((await _read_success(leg, self.log)).json)
        if not body.get("choices") or not self.log.use("reply-form"):
            self.log.report("the reply is not a stream")
            raise _Verbatim(leg)
        await self._write(lane.feed_whole(chunks_of_body(body)))

    async def _pump_events(self, leg: Leg, lane: Lane) -> None:
        if "event-stream" not in leg.tape.headers.get("content-type", ""):
            self.log.use("reply-form")
        await self._write(lane.feed(bytes(leg.tape.body)))
        while not lane.over:
            if leg.tape.ending or not (piece := await self._next(leg, lane)):
                await self._write(lane.close())
                break
            await self._write(lane.feed(piece.plain))
        if lane.done or lane.failure:
            leg.tape.end()
        if lane.failure:
            raise lane.failure

    async def _next(self, leg: Leg, lane: Lane) -> Piece | None:
        if not (lane.said_all and self.log.allows("done")):
            return await leg.read()
        try:
            async with asyncio.timeout(WAIT_AFTER_FINISH):
                return await leg.read()
        except TimeoutError:
            leg.tape.end(Ending.TIMED_OUT, "the body stayed open after its last event")
            return None

    async def _write(self, events: bytes) -> None:
        if events:
            await self._begin()
            await self.passage.write(events)

    async def _begin(self) -> None:
        """The status waits for the first event, so that a stream which fails at once can fail with a real one."""
        if not self.passage.begun:
            self.passage.rewrites_stream = True
            leg = next(leg for leg in self.passage.legs if 200 <= leg.tape.status < 300)
            await self.passage.begin(leg.tape.status, _typed(leg, "text/event-stream"))


async def _is_stream(leg: Leg) -> bool:
    """Reads just enough to tell, since the content type may be wrong."""
    tape = leg.tape
    while not looks_like_sse(head := bytes(tape.body)):
        if len(head.lstrip()) >= _TELLING_BYTES or len(head) > _MOST_PADDING or not await leg.read():
            return Reading(tape.exchange()).streamed
    return True


async def _read_success(leg: Leg, log: RepairLog) -> Reading:
    """The whole of a reply that is no error."""
    if leg.tape.ending is None:
        await leg.read_all()
    reading = Reading(leg.tape.exchange())
    if reading.over_limit:
        raise leg.over_limit(LimitExceeded(reading.over_limit))
    if failure := mended_error(reading, leg.plain_headers, log):
        raise failure
    if reading.error or not reading.ok:
        raise _Verbatim(leg)
    return reading


async def _all(works: list[Coroutine[Any, Any, T]]) -> list[T]:
    """The first failure cancels the rest."""
    if len(works) == 1:
        return [await works[0]]
    turn = asyncio.Semaphore(AT_ONCE)

    async def in_turn(work: Coroutine[Any, Any, T]) -> T:
        async with turn:
            return await work

    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(in_turn(work)) for work in works]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    finally:
        for work in works:
            work.close()
    return [task.result() for task in tasks]


def _as_failure(leg: Leg) -> Failure:
    error = Reading(leg.tape.exchange()).error
    message = error.message if error else "one of the replies is not a chat completion"
    fields = {name: getattr(error, name, None) for name in ("type", "param", "code")}
    return Failure(502, {"message": message} | fields)


def _typed(leg: Leg, media_type: str) -> Iterable[tuple[str, str]]:
    if leg.tape.headers.get("content-type", "").startswith(media_type):
        return leg.plain_headers
    return [*(pair for pair in leg.plain_headers if pair[0] != "content-type"), ("content-type", media_type)]


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        return as_dict(parse_json(body))
    except ValueError:
        return {}
