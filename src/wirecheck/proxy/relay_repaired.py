"""Takes a request and its reply through the repairs."""

import asyncio
from collections.abc import Coroutine, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from wirecheck.engine.transfer import BodyPiece
from wirecheck.proxy.client_request import ClientRequest
from wirecheck.proxy.failure import Failure
from wirecheck.proxy.relay import pass_on, pass_whole
from wirecheck.proxy.repairs.body import repaired_body
from wirecheck.proxy.repairs.errors import repaired_error
from wirecheck.proxy.repairs.forms import body_of_stream, chunks_of_body
from wirecheck.proxy.repairs.log import RepairLog
from wirecheck.proxy.repairs.numbers import with_finite_numbers
from wirecheck.proxy.repairs.request import Plan, plan_request
from wirecheck.proxy.repairs.stream import StreamRepair, UpstreamStream
from wirecheck.proxy.upstream_request import UpstreamRequest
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
    """This reply goes to the client as it is."""

    def __init__(self, upstream: UpstreamRequest) -> None:
        self.upstream = upstream


async def relay_repaired(client: ClientRequest, log: RepairLog, *, hide_key: bool) -> None:
    request = client.outgoing
    api = api_of(request.method, request.url)
    try:
        if api is Api.CHAT and (body := _json_object(request.body)):
            plan = plan_request(body, log)
            await (_Streamed if plan.streamed else _Unstreamed)(client, plan, log).forward()
            return
        upstream = await client.open(request)
        if upstream.recorder.status >= 400 or (api and "json" in upstream.recorder.headers.get("content-type", "")):
            await _read_success(upstream, log)
            raise _Verbatim(upstream)
        await pass_on(client, upstream, hide_key=hide_key)
    except _Verbatim as verbatim:
        if client.begun:
            raise _as_failure(verbatim.upstream) from None
        if verbatim.upstream.recorder.ending is None:
            await verbatim.upstream.read_all()
        await pass_whole(client, verbatim.upstream, hide_key=hide_key)


class _Chat:
    def __init__(self, client: ClientRequest, plan: Plan, log: RepairLog) -> None:
        self.client, self.plan, self.log = client, plan, log

    def requests(self) -> list[Request]:
        request = self.client.outgoing
        if self.plan.uncompressed:
            request = replace(request, headers=request.headers | {"accept-encoding": "identity"})
        if self.plan.bodies == [self.plan.asked]:
            return [request]
        # Copies must not look like retries of one request to a server that deduplicates.
        headers = {k: v for k, v in request.headers.items() if k != "idempotency-key" or len(self.plan.bodies) == 1}
        return [replace(request, headers=headers, body=to_json_bytes(body)) for body in self.plan.bodies]


class _Unstreamed(_Chat):
    async def forward(self) -> None:
        bodies = await _all([self._fetch(request) for request in self.requests()])
        upstream, body = self.client.upstreams[0], repaired_body(bodies, self.plan, self.log)
        if not self.log.used:
            raise _Verbatim(upstream)
        await self.client.reply(upstream.recorder.status, _typed(upstream, "application/json"), to_json_bytes(body))

    async def _fetch(self, request: Request) -> dict[str, Any]:
        upstream = await self.client.open(request)
        reading = await _read_success(upstream, self.log)
        if reading.streamed and reading.chat and self.log.use("reply-form"):
            return body_of_stream(reading, self.log)
        body = as_dict(
            with_finite_numbers(reading.exchange.response.body, self.log) if reading.json_problem else reading.json
        )
        if not isinstance(body.get("choices"), list):
            self.log.report("the reply is not a chat completion")
            raise _Verbatim(upstream)
        if reading.content_type != "application/json":
            self.log.use("reply-form")
        return body


class _Streamed(_Chat):
    async def forward(self) -> None:
        repair = StreamRepair(self.plan, self.log)
        await _all([self._pump(request, repair.add_source(number)) for number, request in enumerate(self.requests())])
        last = repair.close()
        await self._begin()
        await self.client.end(last)

    async def _pump(self, request: Request, source: UpstreamStream) -> None:
        upstream = await self.client.open(request)
        if upstream.recorder.status < 300 and await _is_stream(upstream):
            try:
                await self._pump_events(upstream, source)
            except LimitExceeded as error:
                raise upstream.over_limit(str(error)) from None
            return
        body = as_dict((await _read_success(upstream, self.log)).json)
        if not body.get("choices") or not self.log.use("reply-form"):
            self.log.report("the reply is not a stream")
            raise _Verbatim(upstream)
        await self._write(source.feed_whole(chunks_of_body(body)))

    async def _pump_events(self, upstream: UpstreamRequest, source: UpstreamStream) -> None:
        if "event-stream" not in upstream.recorder.headers.get("content-type", ""):
            self.log.use("reply-form")
        await self._write(source.feed(bytes(upstream.recorder.body)))
        while not source.over:
            if upstream.recorder.ending or not (piece := await self._next(upstream, source)):
                await self._write(source.close())
                break
            await self._write(source.feed(piece.plain))
        if source.done or source.failure:
            upstream.recorder.end()
        if source.failure:
            raise source.failure

    async def _next(self, upstream: UpstreamRequest, source: UpstreamStream) -> BodyPiece | None:
        if not (source.finished and self.log.allows("done")):
            return await upstream.read()
        try:
            async with asyncio.timeout(WAIT_AFTER_FINISH):
                return await upstream.read()
        except TimeoutError:
            upstream.recorder.end(Ending.TIMED_OUT, "the body stayed open after its last event")
            return None

    async def _write(self, events: bytes) -> None:
        if events:
            await self._begin()
            await self.client.write(events)

    async def _begin(self) -> None:
        """The status waits for the first event, so that a stream which fails at once can fail with a real one."""
        if not self.client.begun:
            self.client.rewrites_stream = True
            upstream = next(upstream for upstream in self.client.upstreams if 200 <= upstream.recorder.status < 300)
            await self.client.begin(upstream.recorder.status, _typed(upstream, "text/event-stream"))


async def _is_stream(upstream: UpstreamRequest) -> bool:
    """Reads just enough to tell, since the content type may be wrong."""
    recorder = upstream.recorder
    while not looks_like_sse(head := bytes(recorder.body)):
        if len(head.lstrip()) >= _TELLING_BYTES or len(head) > _MOST_PADDING or not await upstream.read():
            return Reading(recorder.exchange()).streamed
    return True


async def _read_success(upstream: UpstreamRequest, log: RepairLog) -> Reading:
    """The whole of a reply that is no error."""
    if upstream.recorder.ending is None:
        await upstream.read_all()
    reading = Reading(upstream.recorder.exchange())
    if reading.over_limit:
        raise upstream.over_limit(reading.over_limit)
    if failure := repaired_error(reading, upstream.plain_headers, log):
        raise failure
    if reading.error or not reading.ok:
        raise _Verbatim(upstream)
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


def _as_failure(upstream: UpstreamRequest) -> Failure:
    error = Reading(upstream.recorder.exchange()).error
    message = error.message if error else "one of the replies is not a chat completion"
    fields = {name: getattr(error, name, None) for name in ("type", "param", "code")}
    return Failure(502, {"message": message} | fields)


def _typed(upstream: UpstreamRequest, media_type: str) -> Iterable[tuple[str, str]]:
    if upstream.recorder.headers.get("content-type", "").startswith(media_type):
        return upstream.plain_headers
    return [*(pair for pair in upstream.plain_headers if pair[0] != "content-type"), ("content-type", media_type)]


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        return as_dict(parse_json(body))
    except ValueError:
        return {}
