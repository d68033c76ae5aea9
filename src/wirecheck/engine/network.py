"""The HTTP client, and the proxy that the environment names for each URL, chosen as the official SDK chooses it."""

import math
import time
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, NamedTuple
from urllib.request import getproxies

import httpx2
from httpx2._utils import URLPattern, get_environment_proxies
from socksio import SOCKSError

from wirecheck.engine.target import BadTarget
from wirecheck.wire.redaction import Redactor

_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=64)
_SECONDS_WITHOUT_REUSE = 3_600
_SCHEMES = ("http", "https", "socks5", "socks5h")


class NetworkProxy(NamedTuple):
    variable: str
    url: str

    def __str__(self) -> str:
        scheme, _, rest = self.url.partition("://")
        return f"the proxy {scheme}://{rest.rpartition('@')[2]}, which {self.variable} names"


def proxy_for(url: str) -> NetworkProxy | None:
    if not getproxies():
        return None
    routes = sorted((URLPattern(pattern), pattern, proxy) for pattern, proxy in get_environment_proxies().items())
    found = ((pattern, proxy) for matcher, pattern, proxy in routes if matcher.matches(httpx2.URL(url)))
    pattern, proxy = next(found, ("", None))
    return NetworkProxy(f"{pattern.removesuffix('://').upper()}_PROXY", proxy) if proxy else None


class _ByEnvironment(httpx2.AsyncBaseTransport):
    """A proxy is set up only when a request needs it, so that one for other hosts can do no harm.

    With `trust_env`, httpx2 raises at once on a proxy that it cannot use, even where NO_PROXY names the host.
    """

    def __init__(self) -> None:
        self._trust = httpx2.create_ssl_context()
        self._proxies: dict[tuple[str, bytes], NetworkProxy | None] = {}
        self._transports: dict[NetworkProxy | None, httpx2.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if (origin := (request.url.scheme, request.url.netloc)) not in self._proxies:
            self._proxies[origin] = proxy_for(str(request.url))
        proxy = self._proxies[origin]
        try:
            return await self._transport(proxy).handle_async_request(request)
        except SOCKSError as error:
            raise httpx2.ProxyError(f"its answer is not SOCKS5 ({error})") from None

    def _transport(self, proxy: NetworkProxy | None) -> httpx2.AsyncHTTPTransport:
        if proxy not in self._transports:
            try:
                self._transports[proxy] = httpx2.AsyncHTTPTransport(
                    self._trust, limits=_LIMITS, proxy=proxy and proxy.url
                )
            except (ValueError, httpx2.InvalidURL):
                # The error would quote the URL, with its password.
                raise httpx2.ProxyError(
                    f"its URL must be valid, with one of the schemes {', '.join(_SCHEMES)}"
                ) from None
        return self._transports[proxy]

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()


@dataclass
class KeepAlive:
    """Whether connections are reused. Several clients of one server can share it.

    Some servers, llama-server for one, close the connection after a stream without saying so. A request that follows at
    once then fails, where the official SDK would have opened a new connection. So after one request that got no reply,
    each has its own connection for a while. A server that really drops requests still drops those.
    """

    off_until: float = -math.inf


class _Client(httpx2.AsyncClient):
    keep_alive: KeepAlive

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if time.monotonic() < self.keep_alive.off_until:
            request.headers["connection"] = "close"
        try:
            return await super().send(request, **options)
        except (httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.WriteError):
            self.keep_alive.off_until = time.monotonic() + _SECONDS_WITHOUT_REUSE
            raise


def client_on(transport: httpx2.AsyncBaseTransport | None, keep_alive: KeepAlive | None = None) -> httpx2.AsyncClient:
    """The client follows no redirect, so a key stays with its host, and keeps no cookie, so requests stand alone."""
    client = _Client(
        timeout=None,
        follow_redirects=False,
        trust_env=False,
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        limits=_LIMITS,
        transport=transport,
    )
    client.keep_alive = keep_alive or KeepAlive()
    return client


def http_client(*, use_proxy: bool = True) -> httpx2.AsyncClient:
    try:
        return client_on(_ByEnvironment() if use_proxy else None)
    except (OSError, ValueError) as error:
        raise BadTarget(f"SSL_CERT_FILE or SSL_CERT_DIR cannot be used: {Redactor().url(str(error))}") from None
