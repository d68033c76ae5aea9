import json

import pytest

from tests.support.contracts import wirecheck, written
from tests.support.endpoints import KEY, endpoint
from wirecheck.engine.target import Target
from wirecheck.experiment.calls import EMBEDDINGS, Call

OWN_KEY = "sk-embed-90d1c3aa47"
BASE = "https://user:password-1234@a.example/chat?token=query-secret-1"
ONLY = ("--model", "mock-1", "--only", "endpoint.chat", "--only", "embeddings.basic")


def sent_to(url, **fields):
    target = Target(BASE, "m", KEY, "api-key", {"X-Team": "search"}, embedding_url=url, **fields)
    assert target.request(Call("/chat/completions", {})).headers["api-key"] == KEY
    return target.request(Call(EMBEDDINGS, {}))


@pytest.mark.parametrize("path", ["/d/e", "/d/e/", "/d/e/embeddings"])
def test_the_same_host_gets_the_key_and_the_urls_own_query(path):
    request = sent_to(f"https://A.example:443{path}?api-version=2")
    assert request.url == "https://A.example:443/d/e/embeddings?api-version=2"
    assert (request.headers["api-key"], request.headers["x-team"]) == (KEY, "search")


@pytest.mark.parametrize("url", ["https://b.example/v1", "https://a.example:8443/v1", "http://a.example/v1"])
def test_another_host_port_or_scheme_gets_nothing_but_its_own_key(url):
    plain = Target(url).request(Call(EMBEDDINGS, {}))
    assert sent_to(url) == plain
    assert sent_to(url, embedding_key=OWN_KEY).headers == plain.headers | {"api-key": OWN_KEY}


@pytest.mark.slow
def test_each_host_gets_its_own_key_and_so_does_its_curl_line(tmp_path):
    saved = tmp_path / "run.json"
    with endpoint("chat-only") as chat, endpoint("embeddings-only", key=OWN_KEY) as other:
        url = f"{other.url}?api-version=7"
        keyless = wirecheck("check", chat.url, *ONLY, "--embedding-url", url)
        result = wirecheck(
            "check", chat.url, *ONLY, "--embedding-url", url, "--json", saved, WIRECHECK_EMBEDDING_API_KEY=OWN_KEY
        )
    assert keyless.exit_code == 3 and "WIRECHECK_EMBEDDING_API_KEY" in keyless.stdout
    assert result.exit_code == 0 and OWN_KEY not in result.output + saved.read_text() + repr(chat.seen)
    assert {(each.path, each.query) for each in other.seen} == {("/v1/embeddings", "api-version=7")}
    assert KEY not in repr(other.seen) and json.loads(saved.read_text())["target"]["embedding_url"] == url
    curl = next(line for line in wirecheck("explain", "embeddings.basic", saved).stdout.splitlines() if "curl " in line)
    assert f"{other.url}/embeddings?api-version=7" in curl and "$WIRECHECK_EMBEDDING_API_KEY" in curl
    assert "was made with --embedding-url" in wirecheck("check", chat.url, "--failed", saved).stderr


@pytest.mark.slow
def test_a_targets_file_names_the_key_for_embeddings(tmp_path):
    with endpoint("chat-only") as chat, endpoint(key=OWN_KEY) as other:
        shared = f"url: '{chat.url}', model: mock-1, api_key_env: WIRECHECK_API_KEY, embedding_url: '{other.url}'"
        for more, status, keys in (("", 3, {None}), (", embedding_api_key_env: OWN", 0, {f"Bearer {OWN_KEY}"})):
            other.seen.clear()
            targets = written(tmp_path, f"a: {{{shared}{more}}}")
            result = wirecheck("check", "--targets", targets, *ONLY[2:], OWN=OWN_KEY, WIRECHECK_EMBEDDING_API_KEY=KEY)
            assert (result.exit_code, {each.headers.get("authorization") for each in other.seen}) == (status, keys)


@pytest.mark.slow
def test_the_pair_command_of_a_failed_row_does_not_send_the_endpoints_key_to_another_host(tmp_path):
    contract = written(tmp_path, "{recording: traffic.jsonl, rows: [{probe: embeddings.basic, recorded: 1}]}")
    with endpoint() as chat, endpoint("emb-constant", key=None) as other:
        result = wirecheck("check", chat.url, "--contract", contract, "--embedding-url", other.url)
    assert (
        f'WIRECHECK_API_KEY="$WIRECHECK_EMBEDDING_API_KEY" wirecheck pair traffic.jsonl {other.url} ' in result.stdout
    )


@pytest.mark.slow
def test_embeddings_elsewhere_do_not_hide_a_wrong_base_url():
    with endpoint() as served:
        result = wirecheck("check", f"{served.url}/wrong", "--model", "mock-1", "--embedding-url", served.url)
    assert result.exit_code == 3 and "/wrong/chat/completions" in result.stderr


@pytest.mark.slow
def test_a_run_is_resumed_only_with_the_same_url_for_embeddings():
    with endpoint() as served:
        command = ("check", served.url, *ONLY, "--embedding-url")
        assert wirecheck(*command, f"{served.url}?v=1", "--budget", "30").exit_code == 3
        assert wirecheck(*command, f"{served.url}?v=2", "--resume").exit_code == 2
        assert wirecheck(*command, f"{served.url}?v=1", "--resume").exit_code == 0


@pytest.mark.parametrize(
    ("url", "said"),
    [("", "is empty"), ("localhost:1/v1", "for embeddings, the URL has no scheme"), ("ftp://localhost", "must start")],
)
def test_a_bad_url_is_refused(url, said):
    result = wirecheck("check", "http://127.0.0.1:1/v1", "--plan", "--embedding-url", url)
    assert result.exit_code == 2 and said in result.stderr


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ("embedding_url: 'http://127.0.0.1:2', embedding_api_key_env: OPENAI_API_KEY", "holds a vendor's key"),
        ("embedding_api_key_env: OPENAI_API_KEY", "needs `embedding_url`"),
    ],
)
def test_a_targets_file_cannot_misdirect_a_key(tmp_path, fields, said):
    targets = written(tmp_path, f"a: {{url: 'http://127.0.0.1:1', {fields}}}")
    result = wirecheck("check", "--targets", targets, "--plan", OPENAI_API_KEY="sk-proj-made-up-for-a-test")
    assert result.exit_code == 2 and said in result.stderr
