"""Leaves nothing at the provider: asks it not to store, and deletes what it stored all the same.

A request gets `store: false` unless it has a `store` of its own, or is marked `may_store`. Responses are stored by
default, and that may be what fails. So there, requests go as they were written until one is answered in their mode.
"""

import asyncio
import re
from collections import deque
from collections.abc import Coroutine, Iterable
from dataclasses import replace
from itertools import product
from typing import Any, Self
from urllib.parse import quote, unquote, urlsplit

from wirecheck.engine.client import Client
from wirecheck.engine.pace import LONGEST_WAIT, Pace
from wirecheck.engine.target import Target
from wirecheck.experiment.calls import Call, Reply
from wirecheck.wire.errors import ApiError
from wirecheck.wire.exchange import Ending, Exchange, Purpose
from wirecheck.wire.jsontext import as_dict, as_str
from wirecheck.wire.modes import CHAT, RESPONSES
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.run import LeftBehind

_CHAT, _RESPONSES = CHAT.dialect.path, RESPONSES.dialect.path
_PATHS: dict[Api | None, str] = {Api.CHAT: _CHAT, Api.RESPONSES: _RESPONSES}
# Some servers answer 500 to a field that they do not know.
_MAY_BE_ABOUT_A_FIELD = (200, 400, 422, 500)
_NAMES_STORE = re.compile(r"\bstore\b")
_PLAIN_ID = re.compile(r"\w[\w.:=+/-]{0,2000}", re.ASCII)
_PATIENCE = 10.0
"""Seconds to wait at the end of a run: for a reply that is still coming, and for each deletion."""
_ATTEMPTS = 3
_MOST_KEPT = 1_000
_FAILURES_IN_A_ROW = 3


class Storage:
    def __init__(self, target: Target) -> None:
        self.requests = 0
        """Those that it sent, to delete."""
        self.deletions: deque[Exchange] = deque(maxlen=_MOST_KEPT)
        self.in_flight: set[asyncio.Task[Exchange]] = set()
        """The requests that may store. A run that stops waits for them, to learn their ids."""
        self._target = target
        self._default_works: set[bool] = set()
        """In Responses: streamed, unstreamed, or both."""
        self._takes_field: dict[tuple[str, bool], bool] = {}
        """By path and by whether it is streamed, once that is known."""
        self._stored: dict[str, str] = {}
        """The path under which each id was made."""
        self._without_id = 0
        self._failure = ""

    @classmethod
    def after(cls, target: Target, calibration: Iterable[Exchange]) -> Self:
        """For a sender that never tries a request again: it adds the field only where that was seen to work."""
        storage = cls(target)
        for reading in map(Reading, calibration):
            storage.learn(reading)
        paths = {path for path, _ in storage._takes_field}
        storage._takes_field = {way: way[0] in paths for way in product((_CHAT, _RESPONSES), (False, True))}
        return storage

    def unstored(self, call: Call) -> Call:
        """Returns the call as it is to be sent."""
        fields = {**self._target.extra_body, **call.fields}
        if call.path not in (_CHAT, _RESPONSES) or call.method != "POST" or not call.fields:
            return call
        # A background response must be stored.
        if (
            call.may_store
            or "store" in fields
            or fields.get("background")
            or not self._takes_field.get(_way_of(call), True)
        ):
            return call
        if call.path == _RESPONSES and bool(fields.get("stream")) not in self._default_works:
            return call
        return replace(call, body=call.fields | {"store": False})

    def may_refuse_field(self, reply: Reply) -> bool:
        """Whether the failure of a request may be due to the `store` that was added to it."""
        call, error = reply.call, reply.reading.error
        if not (call and error and reply.status in _MAY_BE_ABOUT_A_FIELD) or reply.throttled:
            return False
        if "store" not in reply.reading.request or "store" in {**self._target.extra_body, **call.fields}:
            return False
        if names_store(error):
            return True
        return _way_of(call) not in self._takes_field and not error.param

    def stop_asking(self, call: Call) -> None:
        self._takes_field[_way_of(call)] = False

    def learn(self, reading: Reading) -> None:
        """Takes note of the forms of request that the server answers."""
        path = _PATHS.get(reading.api)
        if path is None or not reading.ok or reading.error:
            return
        if reading.request.get("store") is False:
            self._takes_field.setdefault((path, bool(reading.request.get("stream"))), True)
        elif path == _RESPONSES and (reading.end.complete or not reading.streamed):
            self._default_works.add(bool(reading.request.get("stream")))

    async def watching(self, call: Call, sending: Coroutine[Any, Any, Exchange]) -> Exchange:
        """Sends a request. If it may store, it goes on even where its caller is cancelled."""
        if not _asks_to_store(call.path, {**self._target.extra_body, **call.fields}):
            return await sending
        task = asyncio.create_task(sending)
        self.in_flight.add(task)
        exchange = await asyncio.shield(task)
        self.in_flight.remove(task)
        if exchange.response.status == 0 and exchange.ending is Ending.TIMED_OUT:
            self._without_id += 1
        return exchange

    def note(self, reading: Reading) -> None:
        """Takes note of what an exchange stored or deleted. Its keys must not be masked, since an id may hold one."""
        request = reading.exchange.request
        if not reading.ok:
            return
        if request.method == "DELETE":
            if _says_deleted(reading):
                self._stored.pop(unquote(urlsplit(request.url).path.rpartition("/")[2]), None)
        elif request.method == "POST" and (response := reading.response):
            said = _said_of_storing(reading)
            if response.id and (said if isinstance(said, bool) else _asks_to_store(_RESPONSES, reading.request)):
                self._stored[response.id] = _RESPONSES
        elif reading.api is Api.CHAT and _asks_to_store(_CHAT, reading.request) and reading.chat and reading.chat.id:
            self._stored[reading.chat.id] = _CHAT

    async def clean_up(self, client: Client, rpm: float | None = None) -> None:
        """Deletes what was stored. It gives up on a route that keeps failing."""
        if self.in_flight:
            done, late = await asyncio.wait(self.in_flight, timeout=_PATIENCE)
            for task in late:
                task.cancel()
            for task in done:
                if not task.cancelled():
                    self.in_flight.remove(task)
                    self.note(Reading(task.result()))
        pace, failures = Pace(rpm), dict.fromkeys((_CHAT, _RESPONSES), 0)
        for identifier, path in [*self._stored.items()]:
            if failures[path] >= _FAILURES_IN_A_ROW or not _PLAIN_ID.fullmatch(identifier) or ".." in identifier:
                continue
            if await self._delete(client, pace, f"{path}/{quote(identifier, safe='')}"):
                del self._stored[identifier]
                failures[path] = 0
            else:
                failures[path] += 1

    async def _delete(self, client: Client, pace: Pace, path: str) -> bool:
        request = self._target.request(Call(path, method="DELETE"))
        for attempt in range(1, _ATTEMPTS + 1):
            await pace.wait()
            self.requests += 1
            try:
                reading = Reading(await asyncio.wait_for(client.send(request), _PATIENCE))
            except TimeoutError:
                self._failure = "no reply"
                return False
            self.deletions.append(replace(reading.exchange, purpose=Purpose()))
            if reading.ok and _says_deleted(reading):
                return True
            self._failure = f"HTTP {reading.status}" if reading.status else "no reply"
            error = reading.error
            if not (error and error.retryable) or attempt == _ATTEMPTS or (error.retry_after or 0) > LONGEST_WAIT:
                break
            await asyncio.sleep(error.retry_after or (attempt if reading.status == 429 else 0))
        return False

    @property
    def left_behind(self) -> LeftBehind | None:
        ids, without_id = tuple(map(self._target.redactor.text, self._stored)), self._without_id + len(self.in_flight)
        return LeftBehind(ids, without_id, self._failure) if ids or without_id else None


def names_store(error: ApiError) -> bool:
    return _NAMES_STORE.search(f"{error.param} {error.message}") is not None


def _way_of(call: Call) -> tuple[str, bool]:
    return call.path, bool(call.fields.get("stream"))


def _asks_to_store(path: str, fields: dict[str, Any]) -> bool:
    if path == _RESPONSES:
        return fields.get("store") is not False
    return path == _CHAT and fields.get("store") is True


def _said_of_storing(reading: Reading) -> object:
    """A server may store although it was asked not to, or the reverse, and say so in the response."""
    documents = (as_dict(document) for _, document in reading.documents)
    responses = (as_dict(document.get("response")) or document for document in documents)
    return next((each["store"] for each in responses if "store" in each), None)


def _says_deleted(reading: Reading) -> bool:
    """Some servers answer every path with 200."""
    body = as_dict(reading.json)
    if "deleted" in body:
        return body["deleted"] is True
    return not reading.exchange.response.body or as_str(body.get("object")).endswith("deleted")
