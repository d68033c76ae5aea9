import pytest

from wirecheck.engine.target import Target
from wirecheck.wire.errors import retry_after


@pytest.mark.parametrize(
    ("path", "called"),
    [
        ("/chat/completions", "/openai/deployments/gpt/chat/completions"),
        ("/embeddings", "/openai/deployments/gpt/embeddings"),
        ("/models", "/openai/models"),
        ("/responses", "/openai/responses"),
        ("/responses/resp_1", "/openai/responses/resp_1"),
    ],
)
def test_a_deployment_has_only_the_routes_that_the_sdk_asks_there(path, called):
    target = Target("https://name.example/openai/deployments/gpt/?api-version=1")
    assert target.url(path) == f"https://name.example{called}?api-version=1"


@pytest.mark.parametrize(("milliseconds", "seconds"), [("0", 1), ("250", 0.25)])
def test_a_wait_of_nothing_yields_to_the_other_header(milliseconds, seconds):
    assert retry_after({"retry-after-ms": milliseconds, "retry-after": "1"}) == seconds
