"""Takes JSON and YAML files apart into their records."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import IO, Any

from wirecheck.traffic.bare import bare_reply, from_cassette, is_reply
from wirecheck.traffic.damage import Damage, NotHttp, UnknownFormat, attempt, not_json
from wirecheck.traffic.entries import check_format, from_har, from_record, is_http
from wirecheck.traffic.jsonstream import BadItem, Path, items_in
from wirecheck.traffic.records import Record
from wirecheck.traffic.streams import rewound
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import as_dict, as_list, parse_json
from wirecheck.wire.limits import MIB, LimitExceeded

DOCUMENT_BYTES = 64 * MIB
"""One YAML cassette, one saved output of curl, and one line of JSON Lines."""
TOO_LARGE = f"is larger than {DOCUMENT_BYTES // MIB} MiB"

_READ_WHOLE = 8 * MIB
_TRAFFIC_KEY = re.compile(
    rb'"(?:log|(?:http_)?interactions|exchanges|wirecheck|request|choices|output|embedding|custom_id|call_type'
    rb'|rawHeaders)"\s*:'
)
_FORMAT = re.compile(rb'\s*\{\s*"format"\s*:\s*(\d{1,9})\b')
# Where each format keeps its list: what an item is called, the first one's number, and its reader.
_LISTS: dict[Path, tuple[str, int, Callable[[Any, str], Exchange] | None]] = {
    ("log", "entries"): ("entry", 1, from_har),
    ("interactions",): ("interaction", 1, from_cassette),
    ("http_interactions",): ("interaction", 1, from_cassette),
    # A run's own findings count its exchanges from 0.
    ("exchanges",): ("exchange", 0, from_record),
    ("runs", None, "exchanges"): ("exchange", 0, from_record),
    (): ("entry", 1, None),
}


def read_json(stream: IO[bytes], name: str) -> Iterator[Record | Exchange | Damage]:
    data = stream.read(_READ_WHOLE + 1)
    is_traffic, problem = _TRAFFIC_KEY.search(data, 0, MIB) is not None, None
    if (stated := _FORMAT.match(data)) and is_traffic:
        check_format({"format": int(stated[1])})
    if len(data) <= _READ_WHOLE:
        try:
            document = parse_json(data)
        except ValueError as error:
            problem = str(error) if isinstance(error, LimitExceeded) else not_json(error)
        else:
            yield from _whole(data, document, name)
            return
    if not is_traffic:
        raise UnknownFormat(problem) if problem else UnknownFormat
    # The file is large, or damaged, or holds several documents.
    try:
        yield from _numbered(items_in(rewound(data, stream), _LISTS.keys()), name)
    except ValueError as error:
        raise ValueError(problem or str(error)) from None


def read_yaml(data: bytes, name: str) -> Iterator[Exchange | Damage]:
    # Loaded late, since JSON is read without it.
    from wirecheck.traffic.yamltext import interactions

    if len(data) > DOCUMENT_BYTES:
        raise ValueError(f"the file {TOO_LARGE}")
    for number, (line, build) in enumerate(interactions(data), 1):
        yield attempt(
            lambda build, source: from_cassette(build(), source), build, f"{name}:{line}, interaction {number}"
        )


def _whole(data: bytes, document: Any, name: str) -> Iterator[Record | Exchange | Damage]:
    if is_reply(document):
        yield bare_reply(data, document, name)
        return
    for path in _LISTS:
        if lists := _lists_at(document, path):
            items = [item for listed in lists for item in listed]
            if _LISTS[path][0] == "interaction" and items and not any(map(is_http, items)):
                raise NotHttp
            yield from _numbered(((path, item) for item in items), name)
            return
    yield Record(document, name)


def _lists_at(document: Any, path: Path) -> list[list[Any]]:
    values = [document]
    for step in path:
        values = [inner for value in values for inner in ([as_dict(value).get(step)] if step else as_list(value))]
    return [value for value in values if isinstance(value, list)]


def _numbered(items: Iterator[tuple[Path | None, Any]], name: str) -> Iterator[Record | Exchange | Damage]:
    seen: Counter[Path | None] = Counter()
    for path, item in items:
        noun, first, read = ("document", 1, None) if path is None else _LISTS[path]
        source = f"{name}, {noun} {first + seen[path]}"
        seen[path] += 1
        if isinstance(item, BadItem):
            yield Damage(source, item.problem)
        else:
            yield attempt(read, item, source) if read else Record(item, source)
        del item
