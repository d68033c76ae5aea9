"""The mock, with a known share of its replies cut off."""

from contextlib import contextmanager
from functools import cache
from random import Random

from tests.support.endpoints import KEY
from wirecheck.engine.target import Target
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.soak.session import SoakOptions, run_soak
from wirecheck.soak.workload import SoakWorkload


def cutting(app, share, seed, *, streams=True):
    """Ends a stream after its first write, or an unstreamed body in the middle."""
    chance = Random(seed)

    async def cut(scope, receive, send):
        struck = ended = False

        async def sending(message):
            nonlocal struck, ended
            if message["type"] == "http.response.start":
                headers = dict(message["headers"])
                is_stream = b"event-stream" in headers.get(b"content-type", b"")
                struck = message["status"] == 200 and is_stream == streams and chance.random() < share
                headers.pop(b"content-length", None)
                await send(message | {"headers": list(headers.items())} if struck else message)
            elif not struck:
                await send(message)
            elif not ended:
                ended = True
                await send({"type": "http.response.body", "body": message["body"][:300]})

        await app(scope, receive, sending)

    return cut


@contextmanager
def planted(share, seed=1, *faults, streams=True, **options):
    app = create_app(faults, api_key=KEY, seed=seed, **{"token_delay": 0} | options)
    with running(cutting(app, share, seed, streams=streams)) as url:
        yield url


def soak(url, workload=None, **options):
    return run_soak(Target(url, "mock-1", KEY), workload or SoakWorkload(), SoakOptions(**options))


@cache
def soaked(share, seed=1):
    with planted(share, seed) as url:
        return soak(url, requests=40, concurrencies=(1, 4))
