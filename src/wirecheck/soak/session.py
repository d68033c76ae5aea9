"""Sends a workload at each concurrency in turn, within its bounds. No request is tried twice."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple
from urllib.request import getproxies

import httpx2

from wirecheck.engine.blocking import run_until_interrupted
from wirecheck.engine.causes import with_causes_of_findings
from wirecheck.engine.client import DEFAULT_TIMEOUT, Client
from wirecheck.engine.ledger import Ledger
from wirecheck.engine.network import KeepAlive, client_on, http_client
from wirecheck.engine.pace import LONGEST_WAIT, Pace
from wirecheck.engine.selection import Options
from wirecheck.engine.storage import Storage
from wirecheck.engine.target import Target
from wirecheck.engine.web_search import WebSearch, has_search
from wirecheck.experiment.calls import Call, Reply
from wirecheck.soak.causes import with_cause_of_missing_calls
from wirecheck.soak.collector import Collector
from wirecheck.soak.repeats import Repeats
from wirecheck.soak.sender import send
from wirecheck.soak.shares import USUAL_LIMIT
from wirecheck.soak.sockets import StampingTransport
from wirecheck.soak.workload import OPEN_REPLY, SoakWorkload, Template, calibrated
from wirecheck.wire.budget import DEFAULT_BUDGET
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.jsontext import as_int
from wirecheck.wire.left_behind import joined
from wirecheck.wire.modes import LIMIT_FIELDS
from wirecheck.wire.price import Price
from wirecheck.wire.reading import Reading
from wirecheck.wire.redaction import secrets_in
from wirecheck.wire.run import Cost, Run, Stop

DEFAULT_REQUESTS = 100
DEFAULT_CONCURRENCY = 4
_REFUSALS = (400, 404, 413, 422)
_REFUSALS_TO_LEAVE_OUT = 2
_SILENT_IN_A_ROW = 30
_SAME_OF_RECORDED = 0.5
"""The share of replies that may be one text. An application's own requests may often call for a short, plain answer."""
_WAIT_WHEN_LIMITED, _WAIT_WHEN_FAILING = 1.0, 0.05
# Requests that leave together wait for one another in this process, and that would be timed as the server's.
_BETWEEN_FIRST_REQUESTS = 0.005


@dataclass(frozen=True)
class SoakOptions:
    requests: int | None = None
    duration: float | None = None
    """Both bounds are for each concurrency, and the first that is reached ends it."""
    concurrencies: tuple[int, ...] = (DEFAULT_CONCURRENCY,)
    budget: int = DEFAULT_BUDGET
    timeout: float = DEFAULT_TIMEOUT
    price: Price | None = None
    rpm: int | None = None

    @property
    def most_requests(self) -> int | None:
        return self.requests or (None if self.duration else DEFAULT_REQUESTS)


class SoakProgress(NamedTuple):
    share: float
    requests: int
    unusable: int
    concurrency: int


def run_soak(
    target: Target,
    workload: SoakWorkload,
    options: SoakOptions,
    on_progress: Callable[[SoakProgress], None] = lambda _: None,
) -> Run:
    """Raises what `calibrated` raises. Ctrl-C ends it early and keeps what was measured."""
    limits = Options(budget=options.budget, timeout=options.timeout, rpm=options.rpm)
    first, trials = calibrated(target, workload.modes, limits)
    session, began = _Soaker(target, workload.templates(trials), options, first, on_progress), time.perf_counter()
    run_until_interrupted(session.perform())
    collector = session.collector
    same = session.repeats.above(collector.whole.requests * (_SAME_OF_RECORDED if workload.recorded else USUAL_LIMIT))
    run = Run(
        first.target,
        collector.results(),
        collector.findings(),
        tuple(collector.examples),
        replace(session.cost, seconds=round(first.cost.seconds + time.perf_counter() - began, 2)),
        first.started,
        calibration=first.calibration,
        stopped=session.stopped if session.finished else Stop.INTERRUPTED,
        bugs=tuple(collector.bugs),
        rates=collector.rates(),
        covered=first.covered and replace(first.covered, probes=()),
        price=options.price,
        soak=replace(collector.soak(), left_out=session.left_out, recorded=len(workload.recorded), same_replies=same),
        not_sent=workload.not_sent,
        left_behind=joined(first.left_behind, session.storage.left_behind),
    )
    run = with_cause_of_missing_calls(with_causes_of_findings(run), target, limits)
    if not run.stopped and max(session.ledger.charged, run.cost.input_tokens + run.cost.output_tokens) > options.budget:
        # Replies that cost more than any before them have taken it past the budget.
        return replace(run, stopped=Stop.BUDGET)
    return run


def most_output(call: Call) -> int:
    limit = next(filter(None, (as_int(call.fields.get(name)) for name in LIMIT_FIELDS)), OPEN_REPLY)
    return max(1, limit) * max(1, as_int(call.fields.get("n")) or 1)


@dataclass
class _Level:
    number: int
    concurrency: int
    began: float
    budget: float
    """What the soak may have spent by its end: each concurrency gets an equal part."""
    sent: int = 0
    is_spent: bool = False
    """The first request without room ends it, since fewer in flight would be another load than the one asked for."""


class _Soaker:
    def __init__(
        self,
        target: Target,
        templates: list[Template],
        options: SoakOptions,
        first: Run,
        on_progress: Callable[[SoakProgress], None],
    ) -> None:
        self.collector = Collector()
        self.stopped: Stop | None = None
        self.finished = False
        self.left_out: dict[str, str] = {}
        self.repeats = Repeats(each.topic for each in templates)
        self.ledger = Ledger(options.budget)
        for exchange in first.exchanges:
            self.ledger.settle(Reply(0, Reading(exchange)))
        self.storage = Storage.after(target, first.exchanges)
        self._search = WebSearch()
        self._target = target
        self._templates = templates
        self._options = options
        self._requests_before = first.cost.requests
        self._on_progress = on_progress
        request = target.request(Call(""))
        self._redactor = target.redactor.including(secrets_in(request.url, request.headers))
        self._sent = self._in_flight = self._silent = 0
        self._held: list[tuple[int, int]] = []
        """The prompt and the limit of each request whose cost is not yet known, in tokens."""
        self._pace = Pace(options.rpm)
        self._answered: set[str] = set()
        self._turns: Counter[int] = Counter()
        self._refusals: Counter[str] = Counter()

    @property
    def cost(self) -> Cost:
        return Cost(
            self._requests_before + self._sent + self.storage.requests,
            self.ledger.input_tokens,
            self.ledger.output_tokens,
        )

    async def perform(self) -> None:
        levels, budget = self._options.concurrencies, self._options.budget
        await self._pace.wait()  # The turn of the last request of the calibration.
        async with AsyncExitStack() as clients:
            own = await self._clients(clients, max(levels))
            clients.push_async_callback(self._clean_up)
            for number, concurrency in enumerate(levels):
                level = _Level(number, concurrency, time.perf_counter(), budget * (number + 1) / len(levels))
                async with asyncio.TaskGroup() as workers:
                    for http in own[:concurrency]:
                        if self._may_send(level):
                            workers.create_task(self._work(level, http))
                            await asyncio.sleep(_BETWEEN_FIRST_REQUESTS)
                if level.is_spent and self.stopped is None:
                    self.stopped = Stop.BUDGET
        self.finished = True

    async def _clean_up(self) -> None:
        async with Client(self._options.timeout, self._redactor, use_proxy=self._target.use_proxy) as client:
            await self.storage.clean_up(client, self._options.rpm)

    async def _clients(self, stack: AsyncExitStack, number: int) -> list[httpx2.AsyncClient]:
        """A client for each request in flight."""
        if self._target.use_proxy and getproxies():
            return [await stack.enter_async_context(http_client())] * number
        trust, keep_alive = httpx2.create_ssl_context(trust_env=self._target.use_proxy), KeepAlive()
        clients = (client_on(StampingTransport(trust), keep_alive) for _ in range(number))
        return [await stack.enter_async_context(client) for client in clients]

    def _share_of(self, level: _Level) -> float:
        by_time = (time.perf_counter() - level.began) / (self._options.duration or inf)
        return max(by_time, level.sent / (self._options.most_requests or inf))

    def _may_send(self, level: _Level) -> bool:
        is_open = not level.is_spent and self._share_of(level) < 1
        return is_open and bool(self._templates) and self.stopped in (None, Stop.BUDGET)

    def _has_room(self, level: _Level, prompt_tokens: int) -> bool:
        """Each request in flight counts with its limit, or with the costliest reply so far if that is more."""
        costliest = self.ledger.costliest
        held = sum(prompt + max(limit, costliest) for prompt, limit in self._held)
        return self.ledger.charged + held + prompt_tokens + costliest <= level.budget

    async def _work(self, level: _Level, http: httpx2.AsyncClient) -> None:
        while True:
            left_at = await self._pace.wait(lambda: not self._may_send(level))
            if not self._may_send(level):
                return
            reply = await self._send(level, http)
            if reply is None:
                level.is_spent = True
                return
            if (wait := self._wait_after(reply)) and reply.status == 429:
                # The limit is the account's, so all must wait. The pace does not adapt, since it is what is tested.
                self._pace.note(left_at, refused=False, retry_after=wait)
            elif wait:
                left = (self._options.duration or inf) - (time.perf_counter() - level.began)
                await asyncio.sleep(min(wait, left) if self._may_send(level) else 0)

    async def _send(self, level: _Level, http: httpx2.AsyncClient) -> Reply | None:
        """None where the budget has no room for the next request."""
        template = self._templates[self._sent % len(self._templates)]
        call = template.call(self._sent, self._turns[id(template)])
        sent = self.storage.unstored(self._search.trial_for(call) or self._search.withheld(call))
        request = self._target.request(sent)
        prompt_tokens = self.ledger.prompt_tokens(request.body)
        if not self._has_room(level, prompt_tokens):
            return None
        self._held.append(held := (prompt_tokens, most_output(call)))
        self._sent, level.sent = self._sent + 1, level.sent + 1
        self._turns[id(template)] += 1
        self._in_flight += 1
        in_flight, began = self._in_flight, time.perf_counter()
        try:
            exchange = await self.storage.watching(sent, send(http, request, self._options.timeout))
        finally:
            self._in_flight -= 1
        reply, span = Reply(0, Reading(self._redactor.exchange(exchange)), call), (began, time.perf_counter())
        # Between the steps of reading a reply, the bytes of other streams get their times.
        for step in ("chunks", "end"):
            await asyncio.sleep(0)
            getattr(reply.reading, step)
        await asyncio.sleep(0)
        self._held.remove(held)
        self.storage.note(
            reply.reading if reply.exchange.response.body == exchange.response.body else Reading(exchange)
        )
        if has_search(reply):
            self._search.note_accepted(call)
        self.ledger.settle(reply)
        if self._counts(reply, template):
            self.collector.add(reply, template, level.concurrency, span, in_flight)
            self.repeats.add(reply, template.topic)
        share = (level.number + min(1.0, self._share_of(level))) / len(self._options.concurrencies)
        whole = self.collector.whole
        self._on_progress(SoakProgress(share, whole.requests, whole.causes.total(), level.concurrency))
        return reply

    def _counts(self, reply: Reply, template: Template) -> bool:
        """Not from a spent account, and not where the server has never taken a built-in request of this kind."""
        name, error = f"{template.name} in {template.mode.name}", reply.reading.error
        if error and error.kind is ErrorKind.QUOTA:
            self.stopped = Stop.SERVER_GONE
            return False
        if reply.reading.ok:
            self._answered.add(name)
            self.left_out.pop(name, None)
        elif template.built_in and reply.status in _REFUSALS and name not in self._answered:
            self._refusals[name] += 1
            self.left_out[name] = reply.failure or ""
            if self._refusals[name] == _REFUSALS_TO_LEAVE_OUT:
                self._templates = [each for each in self._templates if each is not template]
            return False
        return True

    def _wait_after(self, reply: Reply) -> float:
        """As a decent client would, so that a server in trouble is not flooded."""
        self._silent = 0 if reply.status else self._silent + 1
        asked = reply.reading.error.retry_after if reply.reading.error else None
        if self._silent >= _SILENT_IN_A_ROW + max(self._options.concurrencies) or (asked or 0) > LONGEST_WAIT:
            self.stopped = Stop.SERVER_GONE
        if asked:
            return asked
        return _WAIT_WHEN_LIMITED if reply.status == 429 else 0 if reply.reading.ok else _WAIT_WHEN_FAILING
