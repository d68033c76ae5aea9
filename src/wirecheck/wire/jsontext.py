"""JSON as it is read from and written to the wire, where any field may hold any type."""

import json
import re
from collections.abc import Iterable
from typing import Any, NoReturn

from pydantic_core import from_json

from wirecheck.wire.limits import MIB, NESTING, PARSED_BYTES, LimitExceeded

ALWAYS_SMALL = MIB
"""No text of this length can reach `PARSED_BYTES`."""

_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[{\[]|,[^"{\[]*+', re.DOTALL)
_OBJECT_BYTES, _ARRAY_BYTES, _VALUE_BYTES, _STRING_BYTES = 190, 70, 35, 80
_SHARED_STRINGS = 1000
# The logprob that OpenAI gives a token which is too unlikely to count.
_STAND_INS = {"-Infinity": -9999.0}
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse_json(data: bytes | str) -> Any:
    """Raises ValueError on anything but JSON in UTF-8, and LimitExceeded past `NESTING` or `PARSED_BYTES`."""
    if len(data) > ALWAYS_SMALL:
        check_parsed_size([data])
    try:
        # Shares repeated strings, which halves the memory of a long stream. Its own depth limit equals NESTING.
        return from_json(data, allow_inf_nan=False)
    except (ValueError, TypeError):
        return _parse_with_lone_surrogates(data.decode() if isinstance(data, bytes) else data)


def parse_non_finite(data: bytes | str) -> Any:
    """A text that is JSON but for the `-Infinity` or `NaN` that Python servers write. None if more is wrong with it."""
    try:
        return parse_json(to_json_bytes(json.loads(data, parse_constant=_STAND_INS.get)))
    except (ValueError, RecursionError):
        return None


def check_parsed_size(texts: Iterable[bytes | str]) -> None:
    """Raises LimitExceeded before anything is built: `[{},{},...]` takes 25 times its own size."""
    size, shared = 0, set[bytes]()
    for text in texts:
        data = text if isinstance(text, bytes) else text.encode("utf-8", "replace")
        for token in _TOKEN.finditer(data):
            start, end = token.span()
            first = data[start : start + 1]
            if first == b",":
                size += _VALUE_BYTES * data.count(b",", start, end)
            elif first != b'"':
                size += _OBJECT_BYTES if first == b"{" else _ARRAY_BYTES
            elif end - start > 64 or token[0] not in shared:
                size += _STRING_BYTES
                if end - start <= 64 and len(shared) < _SHARED_STRINGS:
                    shared.add(token[0])
            if size > PARSED_BYTES:
                raise LimitExceeded(f"the JSON has so many values that they would take over {PARSED_BYTES // MIB} MiB")


def _parse_with_lone_surrogates(text: str) -> Any:
    """Half a surrogate pair is legal JSON, and servers that cut text by UTF-16 units send it."""
    too_deep = f"JSON is nested more than {NESTING} levels deep"
    try:
        value = json.loads(text.removeprefix("\ufeff"), parse_constant=_refuse)
    except RecursionError:
        raise LimitExceeded(too_deep) from None
    level = [value]
    for _ in range(NESTING + 1):
        level = [item for outer in level for item in (outer.values() if isinstance(outer, dict) else as_list(outer))]
        if not level:
            return value
    raise LimitExceeded(too_deep)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def to_json_text(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def to_json_bytes(value: Any) -> bytes:
    # A lone surrogate can only stand inside a string, where its backslash form is also its JSON escape.
    return to_json_text(value).encode("utf-8", "backslashreplace")


def as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_str(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_int(value: object) -> int | None:
    return value if type(value) is int else None


def as_whole_number(value: object) -> int | None:
    """JSON Schema takes 2.0 for an integer, and some clients and recorders write one in that way."""
    return int(value) if type(value) is float and value.is_integer() else as_int(value)


def as_text(value: object) -> str:
    """A field that should be a string. Some servers parse JSON text before they send it: this undoes that."""
    if isinstance(value, str):
        return value
    return "" if value is None else to_json_text(value)


def overlaid(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """Both objects as one, at every depth. Where both have a value, the later counts, unless it is null."""
    whole = dict(earlier)
    for name, value in later.items():
        if isinstance(value, dict) and isinstance(whole.get(name), dict):
            whole[name] = overlaid(whole[name], value)
        elif value is not None or name not in whole:
            whole[name] = value
    return whole


def joined(pieces: list[str]) -> str:
    """Streamed pieces as one text, with any surrogate pair that was split between two of them made whole."""
    text = "".join(pieces)
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
