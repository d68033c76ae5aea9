"""Removes keys from exchanges and messages before anything can store or show them.

`credentials` masks each where it stands. This follows it to wherever it is echoed, in such a way that the masks are
never what a probe or a rule finds: an echo reads the same in every place, and the protocol's own words are left.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, pairwise
from urllib.parse import quote, quote_plus, urlsplit

from wirecheck.wire.credentials import (
    DISTINCTIVE_LENGTH,
    MASK,
    ORDINARY_WORDS,
    Credentials,
    is_ordinary,
)
from wirecheck.wire.exchange import Exchange, Read, Request, Response
from wirecheck.wire.jsontext import to_json_bytes
from wirecheck.wire.reading import api_of

_MASK = MASK.encode()
_DELTA_FIELDS = [
    re.compile(rb'"%s": ?"((?:[^"\\]++|\\.)*+)"' % name)
    for name in (
        *(b"content", b"arguments", b"delta", b"reasoning(?:_content)?", b"refusal", b"token"),
        *(b"text", b"thinking", b"partial_json"),
    )
]
_PROTOCOL = re.compile(
    rb'"(?:type|object|role|(?:finish_|stop_)?reason|status|code|param|service_tier)"\s*:\s*"[\w.]*"|"[\w.]+"\s*:'
    rb'(?:\s*"(?:chatcmpl|call|toolu|resp|msg)[-_])?'
)
_BEFORE_A_NUMBER = re.compile(rb'(?:":|[,\[])\s?-?\Z')
_MOST_FIELDS = 100


def secrets_in(url: str, headers: Mapping[str, str]) -> set[str]:
    """Every credential that a URL and its headers carry."""
    credentials = Credentials()
    credentials.url(url)
    credentials.request_headers(headers)
    return credentials.found


def host_of(url: str) -> str:
    """Host and port, without credentials."""
    try:
        return urlsplit(url).netloc.rpartition("@")[2]
    except ValueError:
        return ""


def origin_of(url: str) -> tuple[str, str, int]:
    """Scheme, host and port. They are empty for what is no URL."""
    try:
        parts = urlsplit(url.strip())
        return parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return "", "", 0


class Redactor:
    """Masks credentials by where they stand, and those and the given secrets wherever they are echoed."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = frozenset(secret for secret in secrets if secret)
        self._anywhere, self._as_word = _patterns(self._secrets)

    @classmethod
    def for_request(cls, request: Request) -> "Redactor":
        return cls(secrets_in(request.url, request.headers))

    def including(self, secrets: Iterable[str]) -> "Redactor":
        return Redactor({*self._secrets, *secrets})

    def text(self, text: str) -> str:
        return self.body(_bytes(text)).decode("utf-8", "surrogatepass") if self._anywhere else text

    def body(self, body: bytes) -> bytes:
        return self._anywhere.sub(_mask, body) if self._anywhere else body

    def url(self, url: str) -> str:
        return self.text(Credentials().url(url))

    def headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        return self._echoes_in(Credentials().request_headers(headers))

    def exchange(self, exchange: Exchange) -> Exchange:
        request, response, places = exchange.request, exchange.response, Credentials()
        headers, body = places.request_headers(request.headers), places.body(request.body)
        sent = Request(request.method, places.url(request.url), headers, body)
        # What another route gives, such as a log-in, is no model's answer and may be a credential itself.
        body = _same_fields(response.body, places) if api_of(sent.method, sent.url) else places.body(response.body)
        came = replace(response, headers=places.response_headers(response.headers), body=body)
        echoes = Redactor(each for each in self._secrets | places.found if not _is_own_word(each, sent, came))
        body = echoes._across_deltas(echoes.body(body))
        if echoes._as_word and response.status >= 400:
            body = echoes._as_word.sub(_mask, body)
        reads = response.reads
        if len(body) != len(response.body):
            reads = tuple(Read(read.seconds, read.end * len(body) // len(response.body)) for read in reads)
        return replace(
            exchange,
            request=Request(sent.method, echoes.text(sent.url), echoes._echoes_in(headers), echoes.body(sent.body)),
            response=replace(came, headers=echoes._echoes_in(came.headers), body=body, reads=reads),
            failure=echoes.text(exchange.failure),
        )

    def _echoes_in(self, headers: dict[str, str]) -> dict[str, str]:
        if not (self._anywhere and self._anywhere.search(_bytes("\n".join((*headers, *headers.values()))))):
            return headers
        return {self.text(name): self.text(value) for name, value in headers.items()}

    def _across_deltas(self, body: bytes) -> bytes:
        """A key that a stream echoes token by token is whole again once its deltas are joined. So is its mask."""
        if not self._anywhere or not (b"data:" in body or b'"token"' in body):
            return body
        for field in _DELTA_FIELDS:
            texts = field.findall(body)
            if self._anywhere.search(b"".join(texts)):
                masked, parts, end = _masked_pieces(texts, self._anywhere), [], 0
                for piece, text in zip(field.finditer(body), masked, strict=True):
                    parts += [body[end : piece.start(1)], text]
                    end = piece.end(1)
                body = b"".join([*parts, body[end:]])
        return body


def _masked_pieces(pieces: list[bytes], secrets: re.Pattern[bytes]) -> list[bytes]:
    """Each letter of the mask goes where that share of the secret stood."""
    whole = b"".join(pieces)
    places = [whole[at : at + 1] for at in range(len(whole))]
    for echo in secrets.finditer(whole):
        size = len(echo[0])
        shares = pairwise(at * len(_MASK) // size for at in range(size + 1))
        places[echo.start() : echo.end()] = [_MASK[start:end] for start, end in shares]
    return [b"".join(places[start:end]) for start, end in pairwise([0, *accumulate(map(len, pieces))])]


def _same_fields(body: bytes, places: Credentials) -> bytes:
    """A reply that repeats a field of its request must still agree with it."""
    for (name, value), masked in list(places.fields.items())[:_MOST_FIELDS]:
        for colon in (b":", b": "):
            lead = to_json_bytes(name) + colon
            body = body.replace(lead + to_json_bytes(value), lead + to_json_bytes(masked))
    return body


def _is_own_word(secret: str, request: Request, response: Response) -> bool:
    """A placeholder key such as "assistant" is not echoed by a reply that has the word for a reason of its own."""
    if not ORDINARY_WORDS.fullmatch(secret):
        return False
    types = (each.headers.get(name, "") for each in (request, response) for name in ("content-type", "accept"))
    said = [_bytes(" ".join((*request.headers, *response.headers, *types, request.url.partition("?")[0])))]
    for body in (request.body, response.body):
        said += _PROTOCOL.findall(body) if secret.encode() in body else []
    if is_ordinary(secret) and "-" not in secret:
        said.append(request.body)
    word = re.escape(secret.encode())
    sought = word if len(secret) >= DISTINCTIVE_LENGTH else rb"(?<![A-Za-z])%s(?![A-Za-z])" % word
    return re.search(sought, b" ".join(said)) is not None


def _mask(echo: re.Match[bytes]) -> bytes:
    """A number stays one, or the JSON around it would break."""
    is_number = echo[0].isdigit() and _BEFORE_A_NUMBER.search(echo.string[max(0, echo.start() - 4) : echo.start()])
    return b"1".ljust(len(echo[0]), b"0") if is_number else _MASK


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


@lru_cache(maxsize=64)
def _patterns(secrets: frozenset[str]) -> tuple[re.Pattern[bytes] | None, re.Pattern[bytes] | None]:
    """A short key is masked as a whole word, and only in error replies, which is where servers echo it."""
    short = (each for each in secrets if 3 < len(each) < DISTINCTIVE_LENGTH and each not in ("null", "true", "false"))
    return (
        _pattern((each for each in secrets if len(each) >= DISTINCTIVE_LENGTH), b"%s"),
        _pattern(short, rb"(?<![\w-])(?:%s)(?![\w-])"),
    )


def _pattern(secrets: Iterable[str], template: bytes) -> re.Pattern[bytes] | None:
    spellings = sorted({_bytes(each) for secret in secrets for each in _spellings(secret)}, key=len, reverse=True)
    # Digits inside a longer number, such as a vector's, are there by chance.
    choices = [rb"(?<![\d.])%s(?!\d|\.\d)" % each if each.isdigit() else re.escape(each) for each in spellings]
    return re.compile(template % b"|".join(choices)) if choices else None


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
