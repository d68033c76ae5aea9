"""The proxy's peak memory under 200 streams at once, a slow client and runaway replies. Linux only."""

import asyncio
import itertools
import re
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from benchmarks.proxy import wirecheck
from tests.proxy.rig import CHAT, DONE, OPENING, Scripted, ask, event, http, mock
from wirecheck.hosting.server import running
from wirecheck.traffic import read_traffic

STREAMS, EVENTS = 200, 200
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

    return mock(fault), client, 5 if "drip" in fault else 300


@contextmanager
def proxy_before(app, *options):
    with tempfile.TemporaryDirectory() as folder, running(app) as upstream:
        recording = Path(folder, "traffic.jsonl")
        with wirecheck(folder, "proxy", upstream, "--record", recording, *options) as (url, pid):
            yield url, pid, recording


def main():
    cases = {f"{STREAMS} streams": many_streams, "slow client": slow_client}
    cases |= {fault: lambda fault=fault: runaway(fault) for fault in RUNAWAYS}
    for (name, case), options in itertools.product(cases.items(), ([], ["--repair"])):
        app, client, timeout = case()
        with proxy_before(app, "--timeout", timeout, *options) as (url, pid, recording):
            started = time.perf_counter()
            said, seconds = client(url), time.perf_counter() - started
            time.sleep(2)  # For the rules, which run after the reply has ended.
            peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000
            said = said or next(read_traffic([recording], upstream=True)).ending
        print(f"{name:16} {''.join(options):9} {seconds:5.1f} s {peak:4.0f} MB  {said}", flush=True)


if __name__ == "__main__":
    main()
