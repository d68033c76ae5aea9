import pytest

from wirecheck.engine.target import Target
from wirecheck.hosting.command import pointed_environment
from wirecheck.proxy.route import Route

HOST, CALL = "https://team.openai.azure.com", "/openai/deployments/embed/embeddings"


@pytest.mark.parametrize(
    ("upstream", "right"),
    [
        (HOST, HOST + CALL),
        (f"{HOST}/openai", HOST + CALL),
        (f"{HOST}/openai/deployments/chat?api-version=1", HOST + CALL),
        (f"{HOST}/openai/v1", f"{HOST}/openai/v1/embeddings"),
        ("http://localhost:8000/v1", "http://localhost:8000/v1/embeddings"),
    ],
)
def test_a_request_of_azures_sdk_goes_to_the_upstreams_own_path(upstream, right):
    scope = {"raw_path": CALL.encode(), "query_string": b"api-version=2"}
    assert Route(Target(upstream)).url(scope) == f"{right}?api-version=2"


def test_azures_variable_is_replaced_only_where_it_is_set():
    name, proxy = "AZURE_OPENAI_ENDPOINT", "http://127.0.0.1:8001"
    assert pointed_environment({name: HOST}, f"{proxy}/v1")[name] == proxy
    assert name not in pointed_environment({}, f"{proxy}/v1")
