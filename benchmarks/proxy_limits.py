"""The proxy's memory with its output unread and under large or runaway bodies, and how it stops. Linux only.

python -m benchmarks.proxy_limits [unread] [stopping] [memory]
"""

import asyncio
import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import httpx2

from benchmarks.proxy import wirecheck
from tests.proxy.rig import CHAT, DONE, JSON, OPENING, Scripted, ask, event, http, mock
from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.traffic import read_traffic

STREAMS, EVENTS = 200, 200
UNREAD_STEPS, UNREAD_EACH = 4, 5_000
RUNAWAYS = ("endless-stream", "endless-line", "keepalive-drip", "gzip-bomb", "deep-nesting")


def compact(frame):
    """As the repairs write an event, so that the bytes can be compared."""
    return b"data: " + frame.removeprefix(b"data: ").replace(b", ", b",").replace(b": ", b":")


def stream_of(number):
    words = [event({"content": f"{number}.{word}"}) for word in range(EVENTS)]
    return [*map(compact, [OPENING, *words, event(finish="stop")]), DONE]


def many_streams():
    arrived = []

    async def upstream(scope, receive, send):
        arrived.append(number := int(scope["query_string"]))
        first, *rest = stream_of(number)
        await Scripted([first, lambda: len(arrived) == STREAMS, *rest])(scope, receive, send)

    async def fetch(url):
        async with httpx2.AsyncClient(trust_env=False, timeout=300, limits=httpx2.Limits(max_connections=None)) as c:
            return await asyncio.gather(*(c.post(f"{url}{CHAT}?{n}", json=ask(stream=True)) for n in range(STREAMS)))

    def client(url):
        replies = asyncio.run(fetch(url))
        same = sum(reply.content == b"".join(stream_of(number)) for number, reply in enumerate(replies))
        return f"{same} of {STREAMS} byte for byte"

    return upstream, client, 300


def slow_client():
    upstream = Scripted(itertools.chain([OPENING], itertools.repeat(event({"content": "x" * 1000}))))

    def client(url):
        with http.stream("POST", url + CHAT, json=ask(stream=True)):
            time.sleep(5)
            held = upstream.written
            time.sleep(3)
            return f"the upstream wrote {held / 1e6:.1f} MB in 5 s, then {upstream.written - held} bytes in 3 s"

    return upstream, client, 300


def runaway(fault):
    def client(url):
        with suppress(httpx2.HTTPError), http.stream("POST", url + CHAT, json=ask(stream=True), timeout=300) as reply:
            for _ in reply.iter_raw():
                pass
        return ""

    return mock(fault), client, 5


def large(path, sent, received):
    async def upstream(scope, receive, send):
        assert await asgi.read_body(receive) == sent
        await asgi.send_reply(send, 200, JSON, received)

    def client(url):
        return "whole" if http.post(url + path, content=sent, timeout=300).content == received else "NOT WHOLE"

    return upstream, client, 300


def megabytes(pid, field):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


@contextmanager
def unread_proxy(app, *options):
    """Nothing reads its output after the first line."""
    with running(app) as upstream:
        command = [sys.executable, "-m", "wirecheck", "proxy", upstream, "--port", "0", *map(str, options)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield process.stdout.readline().strip(), process
            finally:
                process.kill()


def unread():
    body = b"".join([OPENING, event({"content": "Hello."}), event(finish="stop")])  # No [DONE], so each has a finding.

    async def upstream(scope, receive, send):
        await asgi.read_body(receive)
        await asgi.send_reply(send, 200, {"content-type": "text/event-stream"}, body)

    def client(numbers):
        with closing(HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
            for number in numbers:
                connection.request("POST", "/v1" + CHAT, json.dumps(ask(f"Note {number}", stream=True)).encode(), JSON)
                assert connection.getresponse().read() == body

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(4) as pool:
        with unread_proxy(upstream, "--record", recording := Path(folder, "traffic.jsonl")) as (url, process):
            for end in range(UNREAD_EACH, (UNREAD_STEPS + 1) * UNREAD_EACH, UNREAD_EACH):
                list(pool.map(client, (range(end - UNREAD_EACH + first, end, 4) for first in range(4))))
                print(f"unread: {end:6,} requests, {megabytes(process.pid, 'VmRSS'):.1f} MB", flush=True)
            started = time.perf_counter()
            process.terminate()
            print(f"unread: exit {process.wait(60)}, {time.perf_counter() - started:.1f} s after SIGTERM")
        print(f"unread: {sum(1 for _ in read_traffic([recording])):,} recorded")


def stopping():
    for seconds in (5.0, 100.0):
        upstream = Scripted([OPENING, seconds, event(finish="stop"), DONE])

        def fetch(url):
            with suppress(httpx2.HTTPError):
                return http.post(url + CHAT, json=ask(stream=True), timeout=300).content.endswith(DONE)

        with unread_proxy(upstream) as (url, process), ThreadPoolExecutor(20) as pool:
            replies = pool.map(fetch, [url] * 20)
            while len(upstream.seen) < 20:
                time.sleep(0.01)
            started = time.perf_counter()
            process.terminate()
            status, took = process.wait(60), time.perf_counter() - started
            print(f"20 streams of {seconds:g} s: {sum(map(bool, replies))} whole; exit {status} after {took:.1f} s")


@contextmanager
def proxy_before(app, *options):
    with tempfile.TemporaryDirectory() as folder, running(app) as upstream:
        recording = Path(folder, "traffic.jsonl")
        with wirecheck(folder, "proxy", upstream, "--record", recording, *options) as (url, pid):
            yield url, pid, recording


def memory():
    cases = {f"{STREAMS} streams": many_streams, "slow client": slow_client}
    vectors = b'{"data": [%s]}' % b",".join([b'{"embedding": "%s"}' % (b"A" * 16384)] * 2048)
    cases["34 MB reply"] = lambda: large("/embeddings", b'{"input": "a"}', vectors)
    cases["14 MB upload"] = lambda: large("/audio/transcriptions", bytes(range(256)) * 55_000, b"{}")
    cases["small request"] = lambda: large("/audio/transcriptions", b"a", b"{}")
    cases |= {fault: lambda fault=fault: runaway(fault) for fault in RUNAWAYS}
    for (name, case), options in itertools.product(cases.items(), ([], ["--repair"])):
        app, client, timeout = case()
        with proxy_before(app, "--timeout", timeout, *options) as (url, pid, recording):
            started = time.perf_counter()
            said, seconds = client(url), time.perf_counter() - started
            time.sleep(2)  # For the rules, which run after the reply has ended.
            peak = megabytes(pid, "VmHWM")
            said = f"{said}; recorded as {next(read_traffic([recording], upstream=True)).ending}".lstrip("; ")
        print(f"{name:16} {''.join(options):9} {seconds:5.1f} s {peak:4.0f} MB  {said}", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("unread", "stopping", "memory"):
        {"unread": unread, "stopping": stopping, "memory": memory}[name]()
