"""A proxy in front of an upstream of the test's own, both on loopback."""

import asyncio
import json
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import httpx2
import openai

from wirecheck.engine.target import Target
from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.proxy.app import Proxy
from wirecheck.proxy.repairs.log import Policy
from wirecheck.wire.vocabulary import Verdict

CHAT = "/chat/completions"
SSE = {"content-type": "text/event-stream"}
JSON = {"content-type": "application/json"}
DONE = b"data: [DONE]\n\n"
CUT = object()
WEATHER = {
    "name": "get_weather",
    "description": "Get the weather in a city",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
}
TOOLS = [{"type": "function", "function": WEATHER}]
http = httpx2.Client(trust_env=False, timeout=20, limits=httpx2.Limits(max_keepalive_connections=0))


def ask(prompt="Hello there.", **fields):
    return {"model": "mock-1", "messages": [{"role": "user", "content": prompt}]} | fields


def event(delta=None, finish=None, **fields):
    head = {"id": "c1", "object": "chat.completion.chunk", "created": 1_700_000_000, "model": "m"}
    chunk = head | {"choices": [{"index": 0, "delta": delta or {}, "finish_reason": finish}]} | fields
    return b"data: " + json.dumps(chunk).encode() + b"\n\n"


OPENING = event({"role": "assistant", "content": ""})


def policy(verdicts=None, off=(), **options):
    return Policy({name: Verdict(word) for name, word in (verdicts or {}).items()}, frozenset(off), **options)


def mock(*faults, **options):
    return create_app(faults, **{"seed": 1, "token_delay": 0} | options)


def until(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Scripted:
    """Plays its frames: bytes to write, seconds to wait, a function to wait for, or CUT."""

    def __init__(self, frames=(b"{}",), status=200, headers=SSE):
        self.frames, self.status, self.headers = frames, status, headers
        self.seen, self.written, self.left = [], 0, 0

    async def __call__(self, scope, receive, send):
        self.seen.append((scope, asgi.headers_of(scope), await asgi.read_body(receive)))
        cut = False

        async def play():
            nonlocal cut
            await asgi.start_reply(send, self.status, self.headers)
            for frame in self.frames:
                if cut := frame is CUT:
                    return
                if isinstance(frame, bytes):
                    await asgi.send_piece(send, frame)
                    self.written += len(frame)
                while callable(frame) and not frame():
                    await asyncio.sleep(0.005)
                await asyncio.sleep(frame if isinstance(frame, float) else 0)
            await asgi.end_reply(send)

        if not await asgi.while_connected(receive, play()):
            self.left += 1
        if cut:
            await asgi.cut(scope, receive)


@dataclass
class Rig:
    url: str = ""
    upstream: str = ""
    entries: list = field(default_factory=list)

    def post(self, body, path=CHAT, **options):
        return http.post(self.url + path, json=body, **options)

    @property
    def sdk(self):
        return openai.OpenAI(base_url=self.url, api_key="sk-client-key", max_retries=0, http_client=http)

    def helper(self, body):
        """The message that the SDK's stream helper builds."""
        with self.sdk.chat.completions.stream(**body) as stream:
            return stream.until_done().current_completion_snapshot

    @property
    def last(self):
        until(lambda: self.entries)
        return self.entries[-1]

    @property
    def sent_upstream(self):
        return [json.loads(exchange.request.body) for exchange in self.last.upstream]


@contextmanager
def proxied(app, repairs=None, *, suffix="", api_key="", headers=None, **options):
    rig = Rig()
    with running(app) as rig.upstream:
        target = Target(rig.upstream + suffix, api_key=api_key, headers=headers or {}, use_proxy=False)
        with closing(Proxy(target, repairs, record=rig.entries.append, **options)) as proxy, running(proxy) as rig.url:
            yield rig
