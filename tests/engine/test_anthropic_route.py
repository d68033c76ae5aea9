"""Finding Anthropic's API from a base URL, and what the search costs where it is absent."""

import pytest

from tests.support.endpoints import KEY, endpoint, error
from wirecheck.engine.check import run_check
from wirecheck.engine.diagnosis import CannotCheck
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app
from wirecheck.report.digest import Digest

OPENERS = ("endpoint.chat", "anthropic.basic")


def checked(url, model="mock-1", only=OPENERS, **target):
    return run_check(Target(url, model, KEY, use_proxy=False, **target), Options(only=only))


@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/"])
def test_either_sdks_base_url_leads_to_the_route_and_the_model(suffix):
    with endpoint() as served:
        run = checked(served.url.removesuffix("/v1") + suffix, "", ("anthropic.basic",))
    assert f"POST {served.url}/messages gives text" in run.result("anthropic.basic").summary


def test_a_base_url_without_v1_is_still_diagnosed_where_chat_is_wanted_and_there():
    with endpoint() as served, pytest.raises(CannotCheck, match="/v1 is missing"):
        checked(served.url.removesuffix("/v1"))
    with endpoint("anthropic-only") as served:
        assert checked(served.url.removesuffix("/v1")).result("anthropic.basic").verdict == "honoured"


def test_it_is_found_under_its_own_prefix_with_the_key_in_the_other_header():
    mock = create_app(["bearer-refused"], api_key=KEY)

    async def app(scope, receive, send):
        path = scope["path"]
        moved = "/nowhere" if path == "/v1/messages" else path.removeprefix("/anthropic")
        await mock(scope | {"path": moved}, receive, send)

    with running(app) as url:
        run = checked(url, only=(*OPENERS, "anthropic.count_tokens", "params.stop"))
    assert "/anthropic/v1/messages" in run.result("anthropic.basic").summary
    assert {run.result(name).verdict for name in ("anthropic.count_tokens", "params.stop@anthropic-stream")} == {
        "honoured"
    }
    assert not run.findings


def test_a_server_that_takes_only_x_api_key_on_any_path_is_checked():
    with endpoint("anthropic-only", front=lambda seen: None if "x-api-key" in seen.headers else error(401)) as served:
        assert checked(served.url).result("anthropic.basic").verdict == "honoured"


@pytest.mark.parametrize(
    "answer",
    [
        error(404),
        error(401),
        (403, {}, b"Forbidden"),
        (405, {}, b""),
        (302, {"location": "/login"}, b""),
        (200, {"content-type": "text/html"}, b"<html>"),
        (200, {}, {"status": "ok"}),
    ],
)
def test_a_server_without_it_pays_a_few_requests_and_one_line(answer):
    with endpoint(front=lambda seen: answer if "/messages" in seen.path else None) as served:
        run = checked(served.url, only=("endpoint.chat", "anthropic", "params.stop"))
    digest = Digest(run)
    # A server that answers 200 to anything is asked for a stream too, since a gateway may translate only those.
    assert sum("/messages" in seen.path for seen in served.seen) <= (6 if answer[0] == 200 else 3)
    assert digest.missing_apis == "This server does not offer Anthropic's Messages API for this model."
    assert (digest.problems, digest.skipped, digest.cautions) == ([], [], [])


def test_the_least_limit_is_found_though_the_api_demands_one():
    with endpoint("anthropic-only", "least-limit-64") as served:
        run = checked(served.url)
    assert (run.result("anthropic.basic").verdict, run.calibration["modes"]["anthropic"]["least_limit"]) == (
        "honoured",
        64,
    )
