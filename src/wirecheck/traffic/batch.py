"""OpenAI's and Anthropic's batch files. Requests and results lie in separate files, and are joined by `custom_id`."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from typing import Any

from wirecheck.traffic.bare import bare_reply, is_reply, request_for
from wirecheck.traffic.damage import Damage, attempt
from wirecheck.traffic.entries import from_record
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import as_dict, as_str, as_text, parse_json, to_json_bytes
from wirecheck.wire.reading import api_of

# Batches often number their requests alike, and a result that is held against another's request gives false findings.
# So a pair is joined only where its id is on no other line of the input, or else of its folder.
_JOIN = """
    CREATE TABLE pairs (result INTEGER PRIMARY KEY, request INTEGER UNIQUE);
    INSERT INTO pairs SELECT max(rowid * is_result), max(rowid * (1 - is_result)) FROM lines
        GROUP BY id HAVING count(*) = 2 AND sum(is_result) = 1;
    INSERT OR IGNORE INTO pairs SELECT max(rowid * is_result), max(rowid * (1 - is_result)) FROM lines
        GROUP BY id, folder HAVING count(*) = 2 AND sum(is_result) = 1;
"""
_JOINED = """
    SELECT line.is_result, line.text, line.source, asked.text FROM lines AS line
    LEFT JOIN pairs ON pairs.result = line.rowid LEFT JOIN lines AS asked ON asked.rowid = pairs.request
    WHERE line.rowid NOT IN (SELECT request FROM pairs) ORDER BY line.rowid
"""
_UNKNOWN_ROUTES = {False: "/chat/completions", True: "/"}
"""An error has one form on every route. A success of no known form is other traffic, such as a moderation."""


def is_batch_line(fields: dict[str, Any]) -> bool:
    return "custom_id" in fields and not fields.keys().isdisjoint(("body", "params", "response", "result", "error"))


class Batches:
    """Keeps the lines in a temporary file until every file has been read."""

    def __init__(self) -> None:
        self._is_used = False

    @cached_property
    def _store(self) -> sqlite3.Connection:
        store = sqlite3.connect("")
        store.execute("CREATE TABLE lines (id, folder, is_result, text, source)")
        return store

    def add(self, fields: dict[str, Any], source: str) -> None:
        self._is_used = True
        names = fields["custom_id"], str(PurePath(source).parent)
        is_result = fields.keys().isdisjoint(("body", "params"))
        row = (*map(to_json_bytes, names), is_result, to_json_bytes(fields), to_json_bytes(source))
        self._store.execute("INSERT INTO lines VALUES (?, ?, ?, ?, ?)", row)

    def joined(self) -> Iterator[Exchange | Damage]:
        if not self._is_used:
            return
        with closing(self._store) as store:
            store.executescript(_JOIN)
            for is_result, text, source, asked in store.execute(_JOINED):
                pair = (asked or b"{}", text) if is_result else (text, b"{}")
                yield attempt(_exchange, pair, parse_json(source))


def _exchange(texts: tuple[bytes, bytes], source: str) -> Exchange:
    asked, answered = map(parse_json, texts)
    response, result = as_dict(answered.get("response")), as_dict(answered.get("result"))
    body = response.get("body") or result.get("message") or result.get("error")
    if isinstance(body, str) and body.startswith("{"):
        body = parse_json(body)
    # A request that expired or was cancelled has no reply, and so status 0.
    status = response.get("status_code") or (200 if body else 0)
    if result.get("error") and is_reply(body):
        status = bare_reply(b"", body, source).response.status
    shown = request_for(body)
    url = "/v1/messages" if "params" in asked or result else shown.url if shown else _UNKNOWN_ROUTES[status == 200]
    named = as_str(asked.get("url"))
    fits = not (named and shown) or api_of("POST", named) == api_of("POST", url)
    sent = as_text(asked.get("body", asked.get("params"))) if fits else ""
    request = {"method": "POST", "url": named if named and fits else url, "body": sent}
    exchange = from_record({"request": request, "response": {"status": status, "content": as_text(body)}}, source)
    return replace(exchange, failure=as_str(as_dict(answered.get("error")).get("code"))) if not status else exchange
