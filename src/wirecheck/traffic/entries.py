"""Turns one entry of a recording into an exchange. Each reader raises ValueError on a damaged entry."""

import base64
import re
from dataclasses import replace
from typing import Any

from wirecheck.wire.compression import GZIP_MAGIC, Decompressor
from wirecheck.wire.exchange import Ending, Exchange, Request, Response
from wirecheck.wire.jsontext import as_dict, as_int, as_list, as_str, parse_json, to_json_bytes
from wirecheck.wire.limits import MIB, LimitExceeded
from wirecheck.wire.reading import Reading, api_of
from wirecheck.wire.runfile import FORMAT, exchange_from_json
from wirecheck.wire.text import quoted

HTTP_FIELDS = ("url", "uri", "method", "headers", "body")
"""A cassette whose requests have none of these is of another protocol."""

_METHOD = re.compile(r"[A-Z_-]+")
_TEXT_START = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[{\]]|data:|event:|<[!hH]|[ -~\r\n\t]{16}|[ -~\r\n\t]*\Z)'
)


def from_record(entry: object, source: str) -> Exchange:
    """A cassette's interaction, a line of JSON Lines, or an exchange that wirecheck stored."""
    record = as_dict(entry)
    if "when" in record:
        # httpmock's words. It records no host.
        when = as_dict(record["when"])
        record = {"request": when | {"url": when.get("path")}, "response": record.get("then")}
    request, response = _halves(record)
    if "ending" in record and "faithful" in record:
        check_format(record)
        return _restored(record, source)
    status = response.get("status")
    status = as_dict(status).get("code") or response.get("status_code") or response.get("code") or status
    status = 200 if status is None and "when" in as_dict(entry) else status
    try:
        bodies = _record_body(request), _record_body(response)
    except (TypeError, RecursionError):
        raise ValueError("a body is neither text nor JSON") from None
    return _exchange(request, response, status, *bodies, source)


def from_har(entry: object, source: str) -> Exchange:
    request, response = _halves(entry)
    content, url, bodies = as_dict(response.get("content")), as_str(request.get("url")), (b"", b"")
    is_read = api_of(as_str(request.get("method")).strip(), url.strip()) is not None
    try:
        if is_read or "/v1/" in url:
            bodies = _har_body(as_dict(request.get("postData"))), _har_body(content)
    except (ValueError, TypeError):
        if is_read:
            raise ValueError("a body is marked as base64, and is not") from None
    # Firefox keeps only the first MiB of a reply.
    if MIB in (len(bodies[1]), len(as_str(content.get("text")))) and (as_int(content.get("size")) or 0) >= MIB:
        bodies = bodies[0], b""
    exchange = _exchange(request, response, response.get("status"), *bodies, source)
    if exchange.response.status and "ABORTED" in as_str(response.get("_error")) and not Reading(exchange).last_event:
        return replace(exchange, ending=Ending.ABANDONED)
    return exchange


def is_http(interaction: object) -> bool:
    return not as_dict(as_dict(interaction).get("request")).keys().isdisjoint(HTTP_FIELDS)


def check_format(fields: dict[str, Any]) -> None:
    if isinstance(found := fields.get("format"), int) and found > FORMAT:
        raise ValueError(f"it has format {found}, and this release reads up to {FORMAT}: upgrade wirecheck")


def with_response(request: Request, status: int, headers: dict[str, str], body: bytes, source: str) -> Exchange:
    """`body` is as it was recorded, which may be compressed."""
    try:
        body = _decompressed(body, headers)
    except LimitExceeded as error:
        return Exchange(request, Response(status, headers), Ending.OVER_LIMIT, str(error), source=source)
    return Exchange(
        request, Response(status, headers, body), Ending.COMPLETE if status else Ending.NO_REPLY, source=source
    )


def _halves(entry: object) -> tuple[dict[str, Any], dict[str, Any]]:
    for name in ("request", "response"):
        if not isinstance(as_dict(entry).get(name), dict):
            raise ValueError(f"it has no `{name}` object")
    return as_dict(entry)["request"], as_dict(entry)["response"]


def _restored(record: object, source: str) -> Exchange:
    exchange = exchange_from_json(record)
    return replace(exchange, request=replace(exchange.request, method=_method(exchange.request.method)), source=source)


def _method(given: str) -> str:
    if not _METHOD.fullmatch(method := given.strip().upper()):
        raise ValueError(f"its request's method, {quoted(given, 20)}, is not an HTTP method")
    return method


def _exchange(
    request: dict[str, Any], response: dict[str, Any], status: object, sent: bytes, received: bytes, source: str
) -> Exchange:
    url = as_str(request.get("url") or request.get("uri"))
    if not url:
        raise ValueError("its request has no URL")
    # Browsers write 0 or -1 for a request that got no reply.
    if not (
        code := re.fullmatch(
            r"(-1|0|[1-9][0-9][0-9])(?:\.0| .*)?", str(status) if isinstance(status, int | float | str) else ""
        )
    ):
        raise ValueError("its response has no HTTP status")
    method = _method(as_str(request.get("method")) or ("POST" if sent else "GET"))
    url, sent_headers, headers = _encodable(url.strip()), _headers(request), _headers(response)
    if api_of(method, url) is None:
        # Other traffic may hold passwords and large files, and no rule reads it.
        kept = (sent, received) if "/v1/" in url else (b"", b"")
        return Exchange(
            Request(method, url, sent_headers, kept[0]), Response(max(0, int(code[1])), headers, kept[1]), source=source
        )
    asked = Request(method, url, sent_headers, _decompressed(sent, sent_headers))
    return with_response(asked, max(0, int(code[1])), headers, received, source)


def _headers(message: dict[str, Any]) -> dict[str, str]:
    """From a mapping to values or to lists of them, or from a list of pairs."""
    given = message.get("headers", message.get("header"))
    pairs = given.items() if isinstance(given, dict) else map(_pair, as_list(given))
    headers: dict[str, str] = {}
    for name, value in pairs:
        if type(value) is not str:
            value = ", ".join(map(_header_text, value if isinstance(value, list) else [value]))
        if name and isinstance(name, str):
            name = name.lower()
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def _pair(header: object) -> tuple[Any, Any]:
    if isinstance(header, list) and len(header) == 2:
        return header[0], header[1]
    return as_dict(header).get("name"), as_dict(header).get("value")


def _header_text(value: object) -> str:
    return (
        value.decode("latin-1")
        if isinstance(value, bytes)
        else str(value)
        if isinstance(value, str | int | float)
        else ""
    )


def _record_body(message: dict[str, Any]) -> bytes:
    for name in ("parsed_body", "json_body"):
        if message.get(name) is not None:
            return to_json_bytes(message[name])
    if packed := message.get("body_base64"):
        return base64.b64decode(packed)
    body = message.get("body", message.get("content"))
    if body is None:
        # claude-trace keeps there what is not JSON, such as a stream.
        body = message.get("body_raw")
    if isinstance(body, dict) and body.keys() & {"string", "base64_string"} and len(body) <= 3:
        body = base64.b64decode(body["base64_string"]) if body.get("base64_string") else body.get("string")
    if isinstance(body, str):
        return _bytes(body)
    return body if isinstance(body, bytes) else b"" if body is None else to_json_bytes(body)


def _har_body(content: dict[str, Any]) -> bytes:
    text = as_str(content.get("text"))
    encoded = as_str(content.get("encoding")).lower() == "base64"
    if text.startswith('["') and (encoded or content.get("_isBinary")):
        # Polly.js keeps each piece that it read; older releases wrote them in hexadecimal.
        return b"".join(base64.b64decode(piece) if encoded else bytes.fromhex(piece) for piece in parse_json(text))
    return base64.b64decode("".join(text.split()), validate=True) if encoded else _bytes(text)


def _decompressed(body: bytes, headers: dict[str, str]) -> bytes:
    """Recorders drop `Content-Encoding` and keep the bytes, or decode the bytes and keep the header."""
    encoding = "gzip" if body.startswith(GZIP_MAGIC) else headers.get("content-encoding", "")
    if not encoding or _TEXT_START.match(body):
        return body
    decompressor = Decompressor(encoding)
    plain = decompressor.feed(body)
    decompressor.close()
    return plain


def _bytes(text: str) -> bytes:
    # Half a surrogate pair can only have stood in a JSON string, where this spelling is its escape.
    return text.encode("utf-8", "backslashreplace")


def _encodable(text: str) -> str:
    return _bytes(text).decode()
