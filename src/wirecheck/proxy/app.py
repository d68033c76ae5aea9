"""The proxy as an ASGI app."""

import asyncio
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from urllib.parse import unquote, urlsplit

from wirecheck.engine.network import http_client
from wirecheck.engine.target import Target
from wirecheck.hosting import asgi
from wirecheck.proxy.backlog import Backlog
from wirecheck.proxy.client_request import ClientRequest, most_held
from wirecheck.proxy.entry import Entry
from wirecheck.proxy.failure import Failure, own_failure
from wirecheck.proxy.model_names import ModelNames
from wirecheck.proxy.relay import relay
from wirecheck.proxy.relay_repaired import relay_repaired
from wirecheck.proxy.repairs.log import Policy, RepairLog
from wirecheck.proxy.repairs.store import Memory, Store
from wirecheck.proxy.route import Route
from wirecheck.proxy.upload import Upload
from wirecheck.proxy.upstream_request import UnreadableReply
from wirecheck.wire.exchange import Ending, Exchange, Request, Response
from wirecheck.wire.jsontext import as_str
from wirecheck.wire.reading import Reading
from wirecheck.wire.redaction import secrets_in

_FINAL_ERROR_SECONDS = 1.0
_MODEL_IN_PATH = re.compile(r"/(?:deployments|models?)/([^/:]+)")


class Proxy:
    """`record` is called before a reply's last bytes leave. `watch` is called afterwards, in a thread of its own."""

    def __init__(
        self,
        target: Target,
        policy: Policy | None = None,
        *,
        route: Route | None = None,
        models: Mapping[str, str] | None = None,
        timeout: float | None = None,
        record: Callable[[Entry], None] | None = None,
        watch: Callable[[Entry], None] = lambda _: None,
        warn: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._http = http_client(use_proxy=target.use_proxy)
        self._route = route or Route(target)
        self._redactor = target.redactor
        self._policy = policy
        self._store = Store()
        self._timeout = timeout
        self._record = record
        self._warn = warn
        self._met_other_model = False
        self.model_names = ModelNames(models or {}, warn)
        self.backlog = Backlog(watch)

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        headers = asgi.headers_of(scope)
        upload = Upload(receive, None if "transfer-encoding" in headers else headers.get("content-length"))
        try:
            client = await self._admit(scope, headers, upload, send)
        except asgi.Disconnected:
            return
        except Failure as refusal:
            self._warn(str(refusal))
            await asgi.send_reply(
                send, refusal.status, dict(refusal.headers) | {"connection": "close"}, refusal.body_for(scope["path"])
            )
            return
        try:
            whole = await self._forward(client, upload.receive_after)
        finally:
            if client.entry is None:
                client.disconnected(by_us=asgi.STOPPED in scope)
            if client.entry is not None:
                self.backlog.add(client.entry)
            for upstream in client.upstreams:
                await upstream.close()
        if not whole:
            await asgi.cut(scope, receive)

    async def _admit(
        self, scope: asgi.Scope, headers: dict[str, str], upload: Upload, send: asgi.Send
    ) -> ClientRequest:
        self._route.admit(scope, headers)
        url = self._route.url({**scope, "raw_path": self.model_names.in_path(scope["raw_path"])})
        if asgi.wants_websocket(scope):
            raise own_failure(426, "websocket_declined", "a WebSocket was declined, so that the client uses HTTP")
        await self.backlog.pause()
        body = await upload.hold(most_held(scope["method"], url))
        request = self.model_names.in_body(Request(scope["method"], url, headers, body or b""))
        outgoing = Request(request.method, url, self._route.headers(headers), request.body)
        secrets = secrets_in(url, headers)
        log = self._log_for(request, self._policy) if self._policy else None
        redactor = self._redactor.including(secrets)
        unheld = upload if body is None else None
        return ClientRequest(request, outgoing, self._http, send, log, redactor, self._record, unheld)

    def _log_for(self, request: Request, policy: Policy) -> RepairLog:
        if policy.model is not None:
            model = _model_of(request)
            if model and not policy.covers(model) and not self._met_other_model:
                self._met_other_model = True
                self._warn(
                    f"The run is about {policy.model}, so requests for other models get none of its workarounds. "
                    f"If your application has another NAME for it, add --model NAME={policy.model}."
                )
            policy = policy.for_model(model)
        return RepairLog(policy, Memory.of_caller(self._store, request.url, request.headers), request.url)

    async def _forward(self, client: ClientRequest, receive: asgi.Receive) -> bool:
        """False if the client's connection is to be cut."""
        try:
            async with asyncio.timeout(self._timeout):
                if client.log:
                    work = relay_repaired(client, client.log, hide_key=self._route.holds_key)
                else:
                    work = relay(client, hide_key=self._route.holds_key)
                await asgi.while_connected(receive, work)
            return True
        except TimeoutError:
            reason = f"no {'end' if client.begun else 'reply'} within {self._timeout:g} s"
            for upstream in client.upstreams:
                upstream.recorder.end(Ending.TIMED_OUT, reason)
            if client.begun:
                client.recorder.end(Ending.TIMED_OUT, reason)
            failure = own_failure(504, "upstream_timeout", reason, cut=True)
        except asgi.Disconnected:
            return True
        except UnreadableReply as unreadable:
            failure = unreadable.failure
        except Failure as known:
            failure = known
        except Exception as error:
            # Only the type is shown, since the message may quote the exchange.
            failure = own_failure(500, "proxy_bug", f"a bug in wirecheck: {type(error).__name__}", cut=True)
            self._warn(str(failure))
        return await _fail(client, failure)

    def close(self) -> None:
        """Gives the finished exchanges a moment to be watched."""
        self.backlog.close()


def _model_of(request: Request) -> str:
    """Azure, Vertex and Bedrock name it in the path, and their bodies need not."""
    in_path = _MODEL_IN_PATH.search(urlsplit(request.url).path)
    in_body = as_str(Reading(Exchange(request, Response())).request.get("model"))
    return in_body or (unquote(in_path[1]) if in_path else "")


async def _fail(client: ClientRequest, failure: Failure) -> bool:
    body = client.redactor.body(failure.body_for(client.outgoing.url))
    if not client.begun:
        await client.reply(failure.status, failure.headers, body)
        return True
    event = client.error_events(body) if client.error_events else b""
    if event and not failure.cut:
        await client.end(event)
        return True
    if event:
        with suppress(TimeoutError):
            async with asyncio.timeout(_FINAL_ERROR_SECONDS):
                await client.write(event)
    recorders = (upstream.recorder for upstream in client.upstreams if not upstream.passed_unread)
    broken = next((each for each in recorders if each.ending not in (None, Ending.COMPLETE)), None)
    if broken and broken.ending:
        client.finish(broken.ending, broken.failure, broken.failure_kind)
    else:
        client.finish(Ending.CUT, f"the proxy ended the reply: {str(failure).removeprefix('wirecheck proxy: ')}")
    return False
