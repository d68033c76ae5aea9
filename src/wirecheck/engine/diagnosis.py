"""Says in one message why an endpoint cannot be checked, and what is likely to fix it."""

from dataclasses import replace
from difflib import get_close_matches
from urllib.parse import urlsplit, urlunsplit

from wirecheck.engine.client import Client
from wirecheck.engine.network import proxy_for
from wirecheck.engine.target import KEY_VARIABLE, BadTarget, Target
from wirecheck.experiment.calls import MODELS, Call, Reply
from wirecheck.probes.endpoint import LIST_MODELS, listed_models
from wirecheck.wire.credentials import is_secret_name
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.exchange import Ending, FailureKind
from wirecheck.wire.reading import Reading
from wirecheck.wire.text import one_line

_MODELS_SHOWN = 20


class CannotCheck(Exception):
    """The endpoint is unreachable, refuses the key, or is not where the URL says. The message holds no key."""


def speaks_the_api(reply: Reply) -> bool:
    """Whether a failed first request is the endpoint's own fault, to be reported, and not a matter of set-up."""
    return reply.reading.ok and not reply.reading.error and not _is_page(reply)


def is_about_set_up(reply: Reply) -> bool:
    """Whether a failed first request would fail on any route."""
    return not reply.status or 300 <= reply.status < 400 or reply.status in (401, 403) or reply.throttled


async def choose_model(reply: Reply, target: Target, client: Client) -> str:
    models = listed_models(reply.reading)
    if len(models) == 1:
        return listed_models(reply.unmasked or reply.reading)[0]
    if models:
        raise BadTarget(f"{target.shown(MODELS)} lists {len(models)} models. Choose with --model: {_some(models)}")
    if cause := _plain_cause(reply, target) or await misplaced(reply, target, client, LIST_MODELS):
        raise CannotCheck(cause)
    if _is_page(reply) or reply.status >= 500:
        raise CannotCheck(_unexplained(reply, target))
    raise BadTarget(f"{target.shown(MODELS)} lists no model ({reply.failure or 'an empty list'}). Give --model")


async def diagnose(reply: Reply, target: Target, client: Client, call: Call) -> str:
    if cause := _plain_cause(reply, target):
        return cause
    listing = await _send(client, target, LIST_MODELS)
    models, error, url = listed_models(listing.reading), reply.reading.error, reply.exchange.request.url
    model = str(reply.reading.request.get("model"))
    unknown = f"the model {one_line(model)!r} is not known at {url}: {reply.failure}."
    if error and error.kind is ErrorKind.MODEL_NOT_FOUND and not models:
        return unknown
    if not models and (cause := await misplaced(reply, target, client, call)):
        return cause
    if models and model not in models and error and error.kind is not ErrorKind.RATE_LIMIT:
        return f"{unknown} The server lists: {_some(get_close_matches(model, models, len(models), 0))}"
    if reply.status == 400 and listing.status in (400, 401, 403):
        return _key_refused(reply, target)
    return _unexplained(reply, target)


def _plain_cause(reply: Reply, target: Target) -> str | None:
    exchange, error = reply.exchange, reply.reading.error
    url = exchange.request.url
    if cause := _through_proxy(reply, target):
        return cause
    if exchange.ending is Ending.TIMED_OUT:
        return f"{url} gave {exchange.failure}. If the server is still loading or is slow, raise --timeout"
    if not reply.status:
        return f"cannot reach {url}: {exchange.failure}. {_network_hint(exchange.failure_kind, url)}"
    if 300 <= reply.status < 400:
        location = target.redactor.url(one_line(reply.headers.get("location", "nowhere"), 200))
        return (
            f"{url} redirects (HTTP {reply.status}) to {location}. Redirects are not followed, so that the key "
            "stays with its host. If that is the endpoint, give its base URL"
        )
    if reply.status in (401, 403) or (error and error.kind is ErrorKind.AUTHENTICATION):
        return _key_refused(reply, target)
    return None


def _through_proxy(reply: Reply, target: Target) -> str | None:
    """Behind a proxy, a failure of the network or a page in place of the API is most likely the proxy's."""
    exchange, proxy = reply.exchange, proxy_for(target.url()) if target.use_proxy else None
    from_proxy = reply.status == 407 or (reply.status in (403, 502, 503, 504) and reply.reading.json is None)
    if not proxy or exchange.failure_kind is FailureKind.TLS_CERTIFICATE or (reply.status and not from_proxy):
        return None
    return (
        f"cannot reach {exchange.request.url} through {one_line(str(proxy), 200)}: "
        f"{f'HTTP {reply.status}' if reply.status else exchange.failure}. Check the proxy and its password, or add "
        f"{urlsplit(exchange.request.url).hostname} to NO_PROXY to connect directly"
    )


def _network_hint(failure: FailureKind | None, url: str) -> str:
    if failure is FailureKind.TLS_CERTIFICATE:
        return "For a private certificate authority, set SSL_CERT_FILE to its certificate"
    if failure is FailureKind.TLS:
        return "If the server uses plain HTTP, use http://"
    if failure is FailureKind.BROKE_OFF and url.startswith("http:"):
        return "If the server uses TLS, use https://"
    return "Is the server running, and are the host and port right?"


def _key_refused(reply: Reply, target: Target) -> str:
    request = reply.exchange.request
    refused = f"{request.url} answered {f'HTTP {reply.status} with a web page' if _is_page(reply) else reply.failure}."
    names = {name.lower(): name for name in (*target.headers, target.auth_header)}
    sent = [names.get(name, name) for name in request.headers if is_secret_name(name) or name in names]
    if not sent and target.withheld_key:
        return f"{refused} No key was sent, since {target.withheld_key}"
    if not sent:
        return f"{refused} No key was sent (no Authorization header): set {KEY_VARIABLE}, or use --api-key-env NAME"
    hint = "" if "api-key" in request.headers else " An Azure-style server needs --auth-header api-key"
    return f"{refused} The key was sent in the {' and '.join(sent)} header, and was refused.{hint}"


async def misplaced(reply: Reply, target: Target, client: Client, call: Call) -> str | None:
    """Try the same host with /v1 added or taken away."""
    parts = urlsplit(target.base_url.strip())
    path = parts.path.rstrip("/")
    if "/v1/v1" in path:
        cause, other = "/v1 is doubled", path.replace("/v1/v1", "/v1")
    elif path.endswith("/v1"):
        cause, other = "this server has no /v1", path.removesuffix("/v1")
    else:
        cause, other = "/v1 is missing", path + "/v1"
    moved = replace(target, base_url=urlunsplit(parts._replace(path=other)))
    there = await _send(client, moved, call)
    if there.failure and (there.status not in (400, 401, 403, 422) or there.status == reply.status or _is_page(there)):
        return None
    answer = "a web page" if _is_page(reply) else f"HTTP {reply.status}"
    return f"{reply.exchange.request.url} answered with {answer}: {cause}. Use {moved.shown()}"


def _unexplained(reply: Reply, target: Target) -> str:
    url = reply.exchange.request.url
    if _is_page(reply):
        return (
            f"{url} answered HTTP {reply.status} with an HTML page, not the API. The URL may be that of a dashboard, "
            "or a login page or a proxy may have answered"
        )
    if reply.status in (404, 405):
        return f"{url} answered {reply.failure}. Check the base URL, which usually ends in /v1, and the model's name"
    if reply.status == 503:
        return f"{url} still answered {reply.failure} after a wait. If the model is still loading, raise --timeout"
    keyless = not any(map(is_secret_name, reply.exchange.request.headers)) and reply.status != 429
    hint = f" No key was sent: if the server needs one, set {KEY_VARIABLE}" if keyless else ""
    if keyless and target.withheld_key:
        hint = f" No key was sent, since {target.withheld_key}"
    return f"{url} refused even the simplest request: {reply.failure}.{hint}"


def _is_page(reply: Reply) -> bool:
    return reply.exchange.response.body[:200].lstrip().startswith(b"<")


def _some(models: list[str]) -> str:
    more = f", and {len(models) - _MODELS_SHOWN} more" if len(models) > _MODELS_SHOWN else ""
    return ", ".join(one_line(model, 80) for model in models[:_MODELS_SHOWN]) + more


async def _send(client: Client, target: Target, call: Call) -> Reply:
    return Reply(-1, Reading(await client.send(target.request(call))))
