"""A recording: JSON Lines, one finished exchange a line. Nothing is buffered, so a kill tears at most one."""

import errno
import json
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from wirecheck.hosting.outlet import Outlet
from wirecheck.proxy.entry import Entry
from wirecheck.proxy.masking import masked_problems, without_content
from wirecheck.traffic.documents import DOCUMENT_BYTES
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.limits import MIB
from wirecheck.wire.runfile import exchange_to_json

FORMAT = 1
# Each takes about 150 bytes once parsed, and a reader bounds that too.
_MOST_READS = 500_000


class CannotRecord(ValueError):
    """The file holds something else, which appending would damage, or others could read it."""


class Recording:
    def __init__(self, path: Path, *, redact_content: bool = False) -> None:
        """Appends to a recording that is there. It is made private, since it holds prompts."""
        self._redact_content = redact_content
        self._torn = path.is_file() and _is_torn(path)
        self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab", buffering=0)
        is_file = stat.S_ISREG(os.fstat(self._file.fileno()).st_mode)
        if is_file and not _made_private(self._file.fileno()):
            self._file.close()
            raise CannotRecord(f"others can read {path}, and that cannot be changed. Name a file in another place")
        self._pipe = None if is_file else Outlet(self._file.write, DOCUMENT_BYTES)

    def add(self, entry: Entry) -> None:
        """Writes a line that can be read again, or raises OSError and leaves none."""
        line = self._line(entry)
        if line is None:
            why = f"its line in the recording would be larger than {DOCUMENT_BYTES // MIB} MiB"
            line = self._line(entry.unexamined(why, replies=True))
            line = line or self._line(entry.unexamined(why, requests=True, replies=True)) or b""
        if self._pipe is None:
            self._append(line)
        elif not self._pipe.offer(line):
            raise OSError(errno.EAGAIN, "nothing is reading it")

    def close(self) -> None:
        if self._pipe:
            self._pipe.close()
        self._file.close()

    def _line(self, entry: Entry) -> bytes | None:
        """None if the line would be too large to read."""
        reads = sum(len(each.response.reads) for each in (entry.exchange, *(entry.upstream or ())))
        if entry.size > DOCUMENT_BYTES or reads > _MOST_READS:
            return None
        fields: dict[str, Any] = {"format": FORMAT, **self._stored(entry.exchange)}
        if entry.upstream is not None:
            upstream = [self._stored(exchange) for exchange in entry.upstream]
            problems = masked_problems(entry) if self._redact_content else entry.unrepaired
            fields |= {"upstream": upstream, "repairs": entry.repairs, "unrepaired": problems}
        text = json.dumps(fields)
        return text.encode() + b"\n" if len(text) < DOCUMENT_BYTES else None

    def _append(self, line: bytes) -> None:
        data, written = memoryview(b"\n" + line if self._torn else line), 0
        try:
            while written < len(data):
                written += self._file.write(data[written:])
        except OSError:
            # A full disk takes half a line.
            torn, self._torn = self._torn, True
            if written:
                self._file.truncate(self._file.tell() - written)
            self._torn = torn
            raise
        self._torn = False

    def _stored(self, exchange: Exchange) -> dict[str, Any]:
        return exchange_to_json(without_content(exchange) if self._redact_content else exchange)


def _made_private(descriptor: int) -> bool:
    """False for someone else's file, or on a file system without modes. On Windows the folder decides."""
    if sys.platform == "win32":
        return True
    with suppress(OSError):
        os.fchmod(descriptor, 0o600)
    return not os.fstat(descriptor).st_mode & (stat.S_IRGRP | stat.S_IROTH)


def _is_torn(path: Path) -> bool:
    opening = f'{{"format": {FORMAT}, "request"'.encode()
    with path.open("rb") as file:
        start = file.read(len(opening))
        if not opening.startswith(start.strip()):
            raise CannotRecord(f"{path} already exists and is not a recording. Name a new file")
        file.seek(-1 if start else 0, os.SEEK_END)
        return file.read() not in (b"", b"\n")
