"""Verdicts on real servers, against what raw HTTP showed of them."""

import os
from fnmatch import fnmatchcase

import pytest

from tests.support.lab import contradicts, truth
from wirecheck.engine.check import run_check
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target

pytestmark = pytest.mark.lab

# The whole table takes over an hour on two slow cores. LAB_FULL=1 asks for it.
SAMPLE = """
    endpoint.* errors.* anthropic.* *@anthropic* params.max_tokens@* messages.system@* messages.developer@*
    messages.empty@* structured.json_schema@chat* tools.call@* tools.round_trip@chat stream.done stream.include_usage
"""


def is_wanted(identifier):
    return os.environ.get("LAB_FULL") or any(fnmatchcase(identifier, glob) for glob in SAMPLE.split())


def checked(lab, server, *only):
    run = run_check(Target(lab.url(server), lab.model, lab.key), Options(only=only, timeout=300))
    assert (run.bugs, run.stopped) == ((), None)
    return run


@pytest.mark.parametrize("server", ["llama", "ollama", "litellm"])
def test_no_verdict_is_wrong_and_few_are_undecided(lab, server):
    table = {identifier: verdict for identifier, verdict in truth(server).items() if is_wanted(identifier)}
    run = checked(lab, server, *table)
    results = [run.result(identifier) for identifier in table]
    undecided = [result for result in results if not result.verdict.decided]
    print(f"{server}: {len(results)} rows, {len(undecided)} undecided, {run.cost}")
    assert [result for result in results if contradicts(result.verdict, table[result.id])] == []
    assert len(undecided) <= 0.05 * len(results), undecided


def test_buffering_is_reported_through_nginx(lab):
    assert checked(lab, "nginx", "stream.buffering").result("stream.buffering").verdict == "ignored"


def test_embeddings_on_llama_server(lab):
    run = checked(lab, "embed", "embeddings")
    assert {
        result.id.partition(".")[2]: result.verdict
        for result in run.results
        if result.layer == "embeddings" and not result.is_part
    } == {
        "basic": "honoured",
        "batch": "honoured",
        "batch_equal": "honoured",
        "forms": "accepted",
        "base64": "honoured",
        "dimensions": "ignored",
        "token_input": "honoured",
    }
