"""Finds the files to read, and tells their formats by their content."""

import os
import re
import sys
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import IO

from wirecheck.traffic.bare import is_bare_stream, read_bare
from wirecheck.traffic.batch import Batches
from wirecheck.traffic.curl import is_curl_output, read_curl_output
from wirecheck.traffic.damage import Damage, NotHttp, UnknownFormat, attempt
from wirecheck.traffic.documents import DOCUMENT_BYTES, TOO_LARGE, read_json, read_yaml
from wirecheck.traffic.lines import read_lines, read_printed
from wirecheck.traffic.records import MOST_DAMAGE_IN_A_ROW, Record, exchanges_in
from wirecheck.traffic.streams import rewound, unpacked
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.limits import BODY_BYTES, MIB
from wirecheck.wire.redaction import Redactor

STANDARD_INPUT = Path("-")

_HEAD_BYTES = MIB
_TRAFFIC_NAME = re.compile(r"\.(?:har|jsonl|ndjson|sse)(?:\.\d+)?(?:\.(?:gz|bz2|xz|zst))?$", re.IGNORECASE)
_SKIPPED_FOLDERS = ("node_modules", "__pycache__")
_CASSETTE = re.compile(
    rb"^(?:http_)?interactions *:|^when: *\r?\n(?: .*\n){0,5}? +path:|^requests:\s+- body:", re.MULTILINE
)
# The start of an array, a HAR file, a cassette in JSON or a run file.
_COLLECTION = re.compile(rb'\A\[\s*\{|"(?:entries|(?:http_)?interactions|exchanges)"\s*:\s*\[')
_RECORD_LINE = re.compile(rb'\s*\{.*"(?:request|response)" *: *\{')
_OBJECT_LINE = re.compile(rb'\{ ?".*\}\s*$')
_PRINTED_LOG = re.compile(rb'^\{[ \r]*\n(?: .*\n){1,8}? +"call_type":', re.MULTILINE)
_LFS_POINTER = b"version https://git-lfs."
_LINES_TRIED = 20
_BLANK = b" \t\r\n"


def read_traffic(
    paths: Iterable[Path],
    *,
    upstream: bool = False,
    on_other_file: Callable[[Path], None] | None = None,
    on_not_http: Callable[[Path], None] | None = None,
) -> Iterator[Exchange | Damage]:
    """Every exchange in these files and folders, in order, with keys masked. It never raises.

    Those of batch files come last. Of a proxy's recording it gives what the client sent and received or, with
    `upstream`, what the server did. A file that is found in a folder and is no recording goes to `on_other_file`,
    and a cassette of another protocol to `on_not_http`.
    """
    batches = Batches()
    items = (item for path in paths for item in _read_path(path, batches, upstream, on_other_file, on_not_http))
    for item in chain(items, batches.joined()):
        yield item if isinstance(item, Damage) else Redactor.for_request(item.request).exchange(item)


def _read_path(
    path: Path,
    batches: Batches,
    upstream: bool,
    on_other_file: Callable[[Path], None] | None,
    on_not_http: Callable[[Path], None] | None,
) -> Iterator[Exchange | Damage]:
    in_folder, recordings = path != STANDARD_INPUT and os.path.isdir(path), 0  # noqa: PTH112
    unreadable: list[OSError] = []
    for file in _files_under(path, unreadable.append) if in_folder else [path]:
        name = "standard input" if path == STANDARD_INPUT else str(file)
        is_meant = not in_folder or _TRAFFIC_NAME.search(file.name) is not None
        problems: list[str] = []
        try:
            with nullcontext(sys.stdin.buffer) if path == STANDARD_INPUT else file.open("rb") as stream:
                yield from exchanges_in(_read(unpacked(stream, problems.append), name, is_meant), batches, upstream)
        except OSError as error:
            problems.append(f"cannot be read: {error.strerror}")
        except ValueError as error:
            if isinstance(error, NotHttp) and on_not_http:
                on_not_http(file)
            elif isinstance(error, UnknownFormat | NotHttp) and not is_meant and not problems:
                if on_other_file:
                    on_other_file(file)
                continue
            else:
                problems.append(str(error))
        yield from (Damage(name, problem) for problem in problems[:1])
        recordings += 1
    yield from (Damage(str(error.filename), f"cannot be read: {error.strerror}") for error in unreadable)
    if not recordings and not unreadable:
        yield Damage(str(path), str(UnknownFormat("no file in this folder is in a known format")))


def _files_under(folder: Path, on_error: Callable[[OSError], None]) -> Iterator[Path]:
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _SKIPPED_FOLDERS)
        files = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        # A pipe or a device would never end.
        yield from (file for file in files if os.path.isfile(file))  # noqa: PTH113


def _read(file: IO[bytes], name: str, is_meant: bool) -> Iterator[Record | Exchange | Damage]:
    head = file.read(_HEAD_BYTES).removeprefix(BOM_UTF8)
    stream, start = rewound(head, file), head.lstrip(_BLANK)
    if not start:
        raise UnknownFormat("it is empty")
    is_json = start.startswith((b"{", b"["))
    if b"\n" not in head and b"\r" in start.rstrip() and b"\0" not in head and not (is_json or is_bare_stream(start)):
        raise UnknownFormat("its lines end in CR alone: save it with LF or CRLF")
    if is_curl_output(start):
        data = stream.read(DOCUMENT_BYTES + 1)
        yield from read_curl_output(data, name)
        if len(data) > DOCUMENT_BYTES:
            raise ValueError(f"the file {TOO_LARGE}, and the rest was not read")
    elif is_bare_stream(start):
        yield attempt(read_bare, stream.read(BODY_BYTES + _HEAD_BYTES), name)
    elif not is_json and _CASSETTE.search(head):
        yield from read_yaml(stream.read(DOCUMENT_BYTES + 1), name)
    elif _PRINTED_LOG.search(head):
        yield from read_printed(stream, name)
    elif any(map(_RECORD_LINE.match, lines := _first_lines(start))):
        yield from read_lines(stream, name)
    elif len(lines) > 1 and any(map(_OBJECT_LINE.match, lines)):
        yield from _unless_all_damaged(read_lines(stream, name))
    elif is_json:
        yield from read_json(stream, name)
    elif head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) and b"\0" in head[:4]:
        raise _unreadable(name, "it is in UTF-16: save it as UTF-8")
    elif head.startswith(_LFS_POINTER):
        raise _unreadable(name, "it is a pointer of Git LFS: run `git lfs pull`")
    elif is_meant:
        # The damage may be at the start, and of any length.
        yield from _unless_all_damaged(read_lines(stream, name))
    else:
        raise UnknownFormat


def _unreadable(name: str, cause: str) -> ValueError:
    """A file that may be a cassette is not passed over in a folder, since its faults would be missed."""
    return ValueError(cause) if name.lower().endswith((".json", ".yaml", ".yml")) else UnknownFormat(cause)


def _unless_all_damaged(items: Iterator[Record | Damage]) -> Iterator[Record | Damage]:
    held: list[Record | Damage] = []
    for item in islice(items, MOST_DAMAGE_IN_A_ROW - 1):
        held.append(item)
        if isinstance(item, Record):
            break
    else:
        raise UnknownFormat
    yield from chain(held, items)


def _first_lines(start: bytes) -> list[bytes]:
    """Any line may show JSON Lines, since the first may be damaged. There are none if a long list opens there."""
    if start.startswith((b"{", b"[")) and _COLLECTION.search(start.partition(b'"request"')[0]):
        return []
    return [line for line in start.split(b"\n", _LINES_TRIED)[:_LINES_TRIED] if line.strip()]
