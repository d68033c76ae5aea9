"""Removes keys from exchanges and messages before anything can store or show them."""

import base64
import json
import re
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import replace
from urllib.parse import quote, quote_plus, unquote, unquote_plus, urlsplit

from wirecheck.wire.exchange import Exchange, Read, Request

MASK = "REDACTED"
WRONG_KEY = "sk-wirecheck-wrong-on-purpose"
"""Never masked, so that the curl line of a request with a wrong key does not get the right one."""

_SECRET_NAME = re.compile(
    r"auth|key(?!word)|token(?!s)|secret|passw|credential|cookie|signature|session|^(sig|code|jwt|pwd)$", re.IGNORECASE
)
_NOT_SECRET = frozenset({"www-authenticate", "proxy-authenticate", "idempotency-key", ":authority"})
_SCHEME = re.compile(r"(Bearer|Basic|Token)\s+", re.IGNORECASE)
_QUERY_PAIR = re.compile(r"([?&])([^=&#]*)=([^&#]*)")
_USERINFO = re.compile(r"(?<=://)[^/?#]*@")
_DELTA_FIELDS = [
    re.compile(rb'"%s": ?"((?:[^"\\]++|\\.)*+)"' % name)
    for name in (
        *(b"content", b"arguments", b"delta", b"reasoning(?:_content)?", b"refusal", b"token"),
        *(b"text", b"thinking", b"partial_json"),
    )
]
# A placeholder key such as "x" or "none" also occurs as an ordinary word; masking that would destroy the evidence.
_DISTINCTIVE_LENGTH = 8


def is_secret_name(name: str) -> bool:
    """Whether a header or query parameter of this name carries a credential."""
    return name.lower() not in _NOT_SECRET and _SECRET_NAME.search(name) is not None


def secrets_in(url: str, headers: Mapping[str, str]) -> set[str]:
    """Every credential that a URL and its headers carry."""
    found = {_SCHEME.sub("", value, count=1).strip() for name, value in headers.items() if is_secret_name(name)}
    found |= {unquote_plus(value) for _, name, value in _QUERY_PAIR.findall(url) if is_secret_name(name)}
    if userinfo := _USERINFO.search(url):
        pair = unquote(userinfo[0][:-1])
        user, _, password = pair.partition(":")
        found |= {password or user, base64.b64encode(_bytes(pair if ":" in pair else pair + ":")).decode()}
    return found - {"", MASK, WRONG_KEY}


def host_of(url: str) -> str:
    """Host and port, without credentials."""
    try:
        return urlsplit(url).netloc.rpartition("@")[2]
    except ValueError:
        return ""


class Redactor:
    """Masks credentials by where they stand, and the given secrets wherever they are echoed."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = frozenset(secret for secret in secrets if secret)
        self._anywhere = _pattern((s for s in self._secrets if len(s) >= _DISTINCTIVE_LENGTH), b"%s")
        # A short key is masked as a whole word, and only in error replies, which is where servers echo it.
        self._as_word = _pattern(
            (s for s in self._secrets if 3 < len(s) < _DISTINCTIVE_LENGTH and s not in ("null", "true", "false")),
            rb"(?<![\w-])(?:%s)(?![\w-])",
        )

    @classmethod
    def for_request(cls, request: Request) -> "Redactor":
        return cls(secrets_in(request.url, request.headers))

    def including(self, secrets: Iterable[str]) -> "Redactor":
        return Redactor({*self._secrets, *secrets})

    def text(self, text: str) -> str:
        return self.body(_bytes(text)).decode("utf-8", "surrogatepass") if self._anywhere else text

    def body(self, body: bytes) -> bytes:
        return self._anywhere.sub(MASK.encode(), body) if self._anywhere else body

    def url(self, url: str) -> str:
        url = _USERINFO.sub(f"{MASK}@", url, count=1)
        return self.text(_QUERY_PAIR.sub(_masked_pair, url))

    def headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        return {self.text(name): self._header_value(name, value) for name, value in headers.items()}

    def exchange(self, exchange: Exchange) -> Exchange:
        request, response = exchange.request, exchange.response
        body = self._across_deltas(self.body(response.body))
        if self._as_word and response.status >= 400:
            body = self._as_word.sub(MASK.encode(), body)
        reads = response.reads
        if len(body) != len(response.body):
            reads = tuple(Read(read.seconds, read.end * len(body) // len(response.body)) for read in reads)
        return replace(
            exchange,
            request=Request(
                request.method, self.url(request.url), self.headers(request.headers), self.body(request.body)
            ),
            response=replace(response, headers=self.headers(response.headers), body=body, reads=reads),
            failure=self.text(exchange.failure),
        )

    def _across_deltas(self, body: bytes) -> bytes:
        """A key that a stream echoes token by token is whole again once its deltas are joined."""
        if not self._anywhere or b"data:" not in body:
            return body
        for field in _DELTA_FIELDS:
            if not self._anywhere.search(b"".join(field.findall(body))):
                continue
            pieces = list(field.finditer(body))
            places = array("I", (place for piece in pieces for place in range(*piece.span(1))))
            masked = bytearray(body)
            for echo in self._anywhere.finditer(b"".join(piece[1] for piece in pieces)):
                for place in places[echo.start() : echo.end()]:
                    masked[place] = ord("*")
            body = bytes(masked)
        return body

    def _header_value(self, name: str, value: str) -> str:
        if not is_secret_name(name) or _SCHEME.sub("", value) == WRONG_KEY:
            return self.text(value)
        scheme = _SCHEME.match(value)
        return (scheme[0] if scheme else "") + MASK


def _masked_pair(pair: re.Match[str]) -> str:
    return f"{pair[1]}{pair[2]}={MASK}" if is_secret_name(pair[2]) and pair[3] != WRONG_KEY else pair[0]


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _pattern(secrets: Iterable[str], template: bytes) -> re.Pattern[bytes] | None:
    spellings = {_bytes(spelling) for secret in secrets for spelling in _spellings(secret)}
    if not spellings:
        return None
    return re.compile(template % b"|".join(map(re.escape, sorted(spellings, key=len, reverse=True))))


def _spellings(secret: str) -> set[str]:
    in_json = json.dumps(secret)[1:-1]
    raw = _bytes(secret)
    return {
        secret,
        in_json,
        in_json.replace("/", "\\/"),
        json.dumps(in_json)[1:-1],
        quote(raw, safe=""),
        quote_plus(raw),
    }
