"""The fixtures that nock records, in Node."""

from typing import Any

from wirecheck.traffic.entries import from_record
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import as_dict, as_str


def is_nock(fields: dict[str, Any]) -> bool:
    return fields.keys() >= {"scope", "path", "response"}


def from_nock(entry: object, source: str) -> Exchange:
    fields = as_dict(entry)
    url = as_str(fields.get("scope")).removesuffix(":443") + as_str(fields.get("path"))
    request = {
        "method": fields.get("method"),
        "url": url,
        "headers": fields.get("reqheaders"),
        "body": fields.get("body"),
    }
    headers = _headers(fields.get("rawHeaders", fields.get("headers")))
    response = {"status": fields.get("status", 200), "headers": headers, "body": _reply(fields, headers)}
    return from_record({"request": request, "response": response}, source)


def _headers(given: object) -> list[list[Any]]:
    """Before release 14 they are one list, of names and values in turn."""
    if isinstance(given, list):
        return [[name, value] for name, value in zip(given[::2], given[1::2], strict=False)]
    return [[name, value] for name, value in as_dict(given).items()]


def _reply(fields: dict[str, Any], headers: list[list[Any]]) -> object:
    """A compressed reply is a list of pieces in hexadecimal, and one that is not UTF-8 is one such piece."""
    body = fields.get("response")
    is_compressed = any(as_str(name).lower() == "content-encoding" for name, _ in headers)
    try:
        if is_compressed and isinstance(body, list):
            return b"".join(map(bytes.fromhex, body))
        if fields.get("responseIsBinary") is True and isinstance(body, str):
            return bytes.fromhex(body)
    except (TypeError, ValueError):
        raise ValueError("its reply is marked as hexadecimal, and is not") from None
    return body
