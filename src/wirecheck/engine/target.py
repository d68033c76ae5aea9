"""The endpoint under test: where requests go, and with which credentials."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from urllib.parse import unquote, unquote_plus, urlsplit, urlunsplit

from wirecheck.experiment.calls import EMBEDDINGS, MODELS, Call, Key
from wirecheck.wire.credentials import WRONG_KEY, Credentials, is_secret_name, looks_like_a_key, may_be_secret
from wirecheck.wire.exchange import Request
from wirecheck.wire.jsontext import to_json_bytes
from wirecheck.wire.modes import ANTHROPIC, CHAT, DIALECTS
from wirecheck.wire.redaction import Redactor, origin_of, secrets_in
from wirecheck.wire.run import RunTarget

KEY_VARIABLE = "WIRECHECK_API_KEY"
_GENERATING = tuple(dialect.path for dialect in DIALECTS.values())
_ANTHROPIC_ROOT = "/v1/"
_AZURE_DEPLOYMENT = re.compile(r"(?<=/openai)/deployments/[^/]+$")
_OUTSIDE_A_DEPLOYMENT = (MODELS, "/responses")
"""The routes that the SDK's AzureOpenAI asks for under /openai, whatever deployment its base URL names."""
_HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_HEADER_VALUE = re.compile(r"[\x20-\x7e]*")


class BadTarget(ValueError):
    """The URL, key or a header cannot be used as given. The message holds no key."""


@dataclass(frozen=True)
class Target:
    base_url: str = field(repr=False)
    model: str = ""
    """Empty takes the only model that the server lists."""
    api_key: str = field(default="", repr=False)
    auth_header: str = "Authorization"
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    """Added to each request for an answer, under the probe's own fields."""
    embedding_model: str = ""
    use_proxy: bool = True
    """Whether HTTPS_PROXY and its relatives apply."""
    anthropic_prefix: str = ""
    anthropic_key_header: str = ""
    """Where a run found that Anthropic's API wants another path or header than the others."""
    embedding_url: str = field(default="", repr=False)
    """The base URL for embeddings, with or without their route. Empty takes `base_url`."""
    embedding_key: str = field(default="", repr=False)
    """The key for `embedding_url`. Without one, `api_key` goes there only if that is on the same host."""
    withheld_key: str = ""
    """Why a key that the user has set is not sent, and what to do about it."""

    def __post_init__(self) -> None:
        _check_url(self.base_url, self.redactor)
        if not _HEADER_VALUE.fullmatch(self.api_key) or self.api_key != self.api_key.strip():
            what = "a line break" if {"\n", "\r"} & set(self.api_key) else "a space or a character outside ASCII"
            raise BadTarget(
                f"the key holds {what}, probably from pasting. Remove that from the key; nothing was sent to "
                f"{self.shown(CHAT.dialect.path)}"
            )
        for name, value in {self.auth_header: "", **self.headers}.items():
            if not _HEADER_NAME.fullmatch(name):
                raise BadTarget("a header name is empty, or holds a space or a character that HTTP forbids")
            if not _HEADER_VALUE.fullmatch(value):
                raise BadTarget(f"the value of the header {name} holds a line break or a character outside ASCII")
        if self.embedding_url:
            try:
                # A target checks itself as it is made.
                _ = self.for_embeddings
            except BadTarget as error:
                raise BadTarget(self.redactor.text(f"for embeddings, {error}")) from None

    @cached_property
    def for_embeddings(self) -> "Target":
        """Another host gets neither the key nor the headers, since any header may hold a secret."""
        if not self.embedding_url:
            return self
        path, mark, query = self.embedding_url.strip().partition("?")
        url = path.rstrip("/").removesuffix(EMBEDDINGS) + mark + query
        key, headers, withheld = self.api_key, self.headers, self.withheld_key
        if self.embeds_on_another_host:
            key, headers, withheld = "", {}, ""
        if self.embedding_key:
            key = self.embedding_key
            headers = {name: value for name, value in headers.items() if name.lower() != self.auth_header.lower()}
        return replace(
            self, base_url=url, api_key=key, headers=headers, embedding_url="", embedding_key="", withheld_key=withheld
        )

    @property
    def embeds_on_another_host(self) -> bool:
        """Another port or scheme counts too: it may be another program, or send the key in clear."""
        return bool(self.embedding_url) and origin_of(self.embedding_url) != origin_of(self.base_url)

    @cached_property
    def redactor(self) -> Redactor:
        in_body = Credentials()
        in_body.value(dict(self.extra_body))
        # What the user adds holds no ids of a conversation, so anything as random as a key is taken for one.
        unnamed = filter(looks_like_a_key, re.findall(r'": "([^"\\]+)"', json.dumps(dict(self.extra_body))))
        keys = (key.strip().removeprefix("Bearer ") for key in (self.api_key, self.embedding_key))
        in_places = secrets_in(self.base_url, self.headers) | secrets_in(self.embedding_url, {})
        return Redactor({*keys, *in_places, *in_body.found, *unnamed})

    def as_stored(self, model: str) -> RunTarget:
        """What a run keeps of it, without secrets."""
        embedding_url = self.redactor.url(self.for_embeddings.url()) if self.embedding_url else ""
        text = self.redactor.text
        return RunTarget(self.shown(), text(model), embedding_url, text(self.embedding_model))

    def shown(self, path: str = "") -> str:
        """The full URL of `path`, fit to print."""
        return self.redactor.url(self.url(path))

    def url(self, path: str = "", key: Key = Key.GIVEN) -> str:
        parts = urlsplit(self.base_url.strip())
        pairs = [pair.partition("=") for pair in parts.query.split("&") if pair]
        query = "&".join(
            f"{name}={WRONG_KEY}" if secret and key is Key.WRONG else name + equals + value
            for name, equals, value in pairs
            if not ((secret := is_secret_name(unquote_plus(name))) and key is Key.NONE)
        )
        base, (path, _, own_query) = parts.path.rstrip("/"), path.partition("?")
        if path.startswith(_ANTHROPIC_ROOT):
            # Its SDKs are given the base URL without the /v1.
            base = base.removesuffix("/v1") + self.anthropic_prefix
        elif path.startswith(_OUTSIDE_A_DEPLOYMENT):
            base = _AZURE_DEPLOYMENT.sub("", base)
        query = "&".join(filter(None, (query, own_query)))
        return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], base + path, query, ""))

    def route_of(self, call: Call) -> tuple[str, str]:
        """The prefix of its path, and the header for its key."""
        found = (
            (self.anthropic_prefix, self.anthropic_key_header) if call.path.startswith(_ANTHROPIC_ROOT) else ("", "")
        )
        return found[0], call.key_header or found[1] or self.auth_header

    def request(self, call: Call) -> Request:
        if self.embedding_url and call.path == EMBEDDINGS:
            return self.for_embeddings.request(call)
        body = call.body
        if isinstance(body, dict):
            body = to_json_bytes({**self.extra_body, **body} if call.path.partition("?")[0] in _GENERATING else body)
        body = body.ljust(call.size)
        # As the official SDKs send them: a server may hold a stream back only from a client that accepts gzip.
        headers = {"accept": "application/json", "accept-encoding": "gzip, deflate", "user-agent": "wirecheck"}
        if body:
            headers["content-type"] = "application/json"
        if call.path.startswith(_ANTHROPIC_ROOT):
            headers |= ANTHROPIC.dialect.headers(call.fields)
        headers |= dict(call.headers) | self._own_headers(call.key, self.route_of(call)[1].lower())
        return Request(call.method, self.url(call.path, call.key), headers, body)

    def _own_headers(self, key: Key, name: str) -> dict[str, str]:
        parts = urlsplit(self.base_url.strip())
        scheme = "Bearer " if name == "authorization" else ""
        headers = {name: scheme + self.api_key.removeprefix("Bearer ")} if self.api_key else {}
        if parts.username is not None:
            pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            headers.setdefault("authorization", "Basic " + base64.b64encode(pair.encode()).decode())
        headers |= {given.lower(): value for given, value in self.headers.items()}
        if key is Key.GIVEN:
            return headers
        # Where no name says which header has the key, it is one of those that might.
        named = {given for given in headers if is_secret_name(given) or given == name}
        secret = (named or {given for given, value in headers.items() if may_be_secret(given, value)}) | {name}
        wrong = {given: ("Bearer " if given == "authorization" else "") + WRONG_KEY for given in sorted(secret)}
        public = {given: value for given, value in headers.items() if given not in secret}
        return public | wrong if key is Key.WRONG else public


def _check_url(url: str, redactor: Redactor) -> None:
    url = url.strip()
    if "://" not in url:
        scheme = "http" if re.match(r"localhost|127\.|0\.0\.0\.0|\[::1\]", url) else "https"
        guess = redactor.url(f"{scheme}://{url}")
        raise BadTarget(f"the URL has no scheme: it must start with http:// or https://. Did you mean {guess} ?")
    shown = redactor.url(url)
    try:
        parts = urlsplit(url)
        valid = parts.hostname and parts.hostname.encode("idna") and parts.port != 0 and not re.search(r"\s", url)
    except ValueError:
        valid = False
    if not valid or not url.isprintable():
        raise BadTarget(f"{shown} is not a valid URL: check its host and port")
    if parts.scheme not in ("http", "https"):
        raise BadTarget(f"{shown} must start with http:// or https://")
    for route in (*_GENERATING, EMBEDDINGS, MODELS, "/completions"):
        if parts.path.rstrip("/").endswith(route):
            base = urlunsplit(parts._replace(path=parts.path.rstrip("/").removesuffix(route)))
            called = urlunsplit(parts._replace(path=parts.path.rstrip("/") + CHAT.dialect.path))
            raise BadTarget(
                f"the URL ends in {route}, so requests would go to {redactor.url(called)}. "
                f"Give the base URL: {redactor.url(base)}"
            )
