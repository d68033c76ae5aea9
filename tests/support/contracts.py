"""Runs contracts and commands against the mock."""

import textwrap
from contextlib import contextmanager
from functools import cache

from tests.support import commands
from tests.support.endpoints import KEY
from wirecheck.contracts.judging import RowState, judge
from wirecheck.contracts.loading import load_contract
from wirecheck.contracts.running import run_contract
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app

MODEL = "mock-1"
WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Get the weather in a city",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}


def user(text):
    return {"role": "user", "content": text}


@contextmanager
def mock(*faults, key=KEY, seed=1, seen=None, token_delay=0.0):
    """`seen` collects the headers of each request, as the server got them."""
    app = create_app(faults, api_key=key, seed=seed, token_delay=token_delay)

    async def watched(scope, receive, send):
        if seen is not None:
            seen.append(asgi.headers_of(scope))
        await app(scope, receive, send)

    with running(watched) as url:
        yield url


def check(url, contract=None, replay=(), **options):
    return run_contract(Target(url, MODEL, KEY), Options(**options), contract, replay=replay)


@cache
def whole_run(*faults, seed=1):
    with mock(*faults, seed=seed, token_delay=0.001) as url:
        return check(url)


def judged(contract, *faults, **options):
    contract = load_contract(contract) if isinstance(contract, str) else contract
    with mock(*faults) as url:
        return judge(check(url, contract, **options), contract)


def written(folder, text, name="app.yaml"):
    (folder / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return folder / name


def contract_of(folder, text):
    return load_contract(written(folder, text))


def states(judgement):
    return {row.id: row.state for row in judgement.rows}


def failed(judgement):
    return {row.id for row in judgement.rows_in(RowState.FAILED)}


def wirecheck(*arguments, **variables):
    """With the mock's key, and wide enough that no summary wraps."""
    return commands.wirecheck(*arguments, **{"WIRECHECK_API_KEY": KEY, "COLUMNS": "140"} | variables)
