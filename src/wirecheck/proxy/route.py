"""Which requests the proxy takes, and where they go: always under the one base URL."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote, urlsplit

from wirecheck.engine.target import Target
from wirecheck.experiment.calls import Call
from wirecheck.hosting.asgi import Scope
from wirecheck.hosting.peer import is_another_user
from wirecheck.hosting.vendor_keys import KeyGuard
from wirecheck.proxy.failure import own_failure
from wirecheck.wire.redaction import secrets_in

_HOP_BY_HOP = re.compile(r"connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade")
_READABLE_ENCODINGS = ("gzip", "deflate", "br", "zstd", "identity")
_OWN_PREFIX = re.compile(r"^/v1(?=/|$)")
_OF_ANTHROPIC = re.compile(r"/v1/messages(?:/|$)")
_OF_AZURE = re.compile(r"^/openai(?:/v1|/deployments/[^/]+)?(?=/)")
_AZURE_BASE = re.compile(r"/openai(?:/deployments/[^/]+)?$")
_CLIMBS = re.compile(r"(?:^|[/\\])\.\.(?:[/\\;]|$)")
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost)(?::\d+)?", re.IGNORECASE)
_PRINTABLE = "".join(chr(code) for code in range(0x21, 0x7F) if chr(code) != "#")


def end_to_end(headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Without the headers that are about one connection. Names are in lower case."""
    pairs = list(headers)
    named = {token.strip().lower() for name, value in pairs if name == "connection" for token in value.split(",")}
    return [(name, value) for name, value in pairs if not _HOP_BY_HOP.fullmatch(name) and name not in named]


class Route:
    def __init__(self, target: Target, guard: KeyGuard | None = None, *, own_user_only: bool = False) -> None:
        """With `own_user_only`, the machine's other users cannot spend a key that the proxy adds."""
        self._guard = guard
        self._own_user_only = own_user_only
        self._base, _, self._query = target.url().partition("?")
        call = Call("", method="GET")
        usual = Target("http://localhost").request(call).headers.items()
        self._added = dict(target.request(call).headers.items() - usual)
        self._replaces_key = bool(target.api_key)
        self.holds_key = bool(target.api_key or secrets_in(target.base_url, self._added))

    def admit(self, scope: Scope, headers: Mapping[str, str]) -> None:
        """Any web page can make a browser call loopback, and so spend what the upstream trusts this machine with."""
        origin, port = headers.get("origin"), scope["server"][1]
        foreign = origin is not None and origin not in (f"http://127.0.0.1:{port}", f"http://localhost:{port}")
        if foreign or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            raise own_failure(403, "cross_origin", "cross-origin requests from a browser are refused")
        if not _LOOPBACK.fullmatch(headers.get("host", "localhost")):
            if self.holds_key:
                raise own_failure(403, "foreign_host", "it adds a key, so it answers only as 127.0.0.1 or localhost")
            # A page whose own name resolves to 127.0.0.1 sends neither Origin nor Sec-Fetch with a GET. It does send
            # its language, which Node's fetch sends only beside Sec-Fetch-Mode.
            if "accept-language" in headers and "sec-fetch-mode" not in headers:
                raise own_failure(403, "foreign_host", "it answers a browser only as 127.0.0.1 or localhost")
        if self.holds_key and self._own_user_only and is_another_user(scope["client"], scope["server"]):
            raise own_failure(403, "another_user", "it adds a key, so it answers only the user who started it")

    def url(self, scope: Scope) -> str:
        path = quote(scope["raw_path"], _PRINTABLE)
        if not path.startswith("/"):
            path = urlsplit(path).path if path.startswith(("http://", "https://")) else ""
        if not path or _CLIMBS.search(unquote(unquote(path))):
            raise own_failure(400, "bad_path", "the path must stay under the base URL")
        given = quote(scope["query_string"], _PRINTABLE)
        pairs = [pair for pair in self._query.split("&") if not ("api-version=" in pair and "api-version=" in given)]
        query = "&".join(filter(None, (*pairs, self._guard.query(given) if self._guard else given)))
        return self._place_of(path) + (f"?{query}" if query else "")

    def _place_of(self, path: str) -> str:
        if _OF_ANTHROPIC.match(path):
            # Its SDKs are given a base URL without the /v1, and so may the proxy be.
            return self._base.removesuffix("/v1") + path
        if _OF_AZURE.match(path) and urlsplit(self._base).path:
            # Its SDK is given the host alone, and names the deployment in the path.
            if _AZURE_BASE.search(self._base):
                return _AZURE_BASE.sub("", self._base) + path
            return self._base + _OF_AZURE.sub("", path)
        return self._base + _OWN_PREFIX.sub("", path)

    def headers(self, given: Mapping[str, str]) -> dict[str, str]:
        """The client's headers as they go upstream."""
        headers = {
            name: value for name, value in end_to_end(given.items()) if name not in ("host", "content-length", "expect")
        }
        if self._guard:
            headers = self._guard.headers(headers)
        offered = headers.get("accept-encoding", "identity").split(",")
        readable = [name for name in offered if name.partition(";")[0].strip().lower() in _READABLE_ENCODINGS]
        if readable != offered:
            headers["accept-encoding"] = ",".join(readable).strip() or "identity"
        if self._replaces_key:
            headers.pop("authorization", None)  # The placeholder that SDKs insist on.
            if headers.pop("x-api-key", None) and (bearer := self._added.get("authorization", "")).startswith(
                "Bearer "
            ):
                # The key goes where the client put its own.
                added = {name: value for name, value in self._added.items() if name != "authorization"}
                return headers | added | {"x-api-key": bearer.removeprefix("Bearer ")}
        return headers | self._added
