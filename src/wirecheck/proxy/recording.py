"""A recording: JSON Lines, one finished exchange a line. Nothing is buffered, so a kill tears at most one."""

import json
import os
from pathlib import Path
from typing import Any

from wirecheck.proxy.client_request import Entry
from wirecheck.proxy.masking import without_content
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.runfile import exchange_to_json

FORMAT = 1


class NotARecording(ValueError):
    """The file holds something else, which appending would spoil."""


class Recording:
    def __init__(self, path: Path, *, redact_content: bool = False) -> None:
        """Appends to a recording that is there. A new one is private, since it holds prompts."""
        self._redact_content = redact_content
        self._torn = path.is_file() and _is_torn(path)
        self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab", buffering=0)

    def add(self, entry: Entry) -> None:
        line: dict[str, Any] = {"format": FORMAT, **self._stored(entry.exchange)}
        if entry.upstream is not None:
            upstream = [self._stored(exchange) for exchange in entry.upstream]
            line |= {"upstream": upstream, "repairs": entry.repairs, "unrepaired": entry.unrepaired}
        rest = memoryview(b"\n" * self._torn + json.dumps(line).encode() + b"\n")
        self._torn = True
        while rest:
            rest = rest[self._file.write(rest) :]
        self._torn = False

    def close(self) -> None:
        self._file.close()

    def _stored(self, exchange: Exchange) -> dict[str, Any]:
        return exchange_to_json(without_content(exchange) if self._redact_content else exchange)


def _is_torn(path: Path) -> bool:
    opening = f'{{"format": {FORMAT}, "request"'.encode()
    with path.open("rb") as file:
        start = file.read(len(opening))
        if not opening.startswith(start.strip()):
            raise NotARecording(f"{path} is there already and is not a recording. Name a new file")
        file.seek(-1 if start else 0, os.SEEK_END)
        return file.read() not in (b"", b"\n")
