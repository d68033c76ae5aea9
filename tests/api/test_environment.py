import pytest

from wirecheck.api.environment import make_target

OTHER, AZURE = "https://llm.example.com/v1", "https://team.openai.azure.com"
SHELL = {"OPENAI_API_KEY": "o", "ANTHROPIC_API_KEY": "a", "AZURE_OPENAI_API_KEY": "z", "OPENAI_ORG_ID": "org-1"}


def target_in(monkeypatch, url, **variables):
    for name, value in (SHELL | variables).items():
        monkeypatch.setenv(name, value)
    return make_target(url)


@pytest.mark.parametrize(
    ("url", "variables", "key"),
    [
        ("https://api.openai.com/v1", {}, "o"),
        ("https://api.anthropic.com", {}, "a"),
        (f"{AZURE}/openai/v1", {}, "z"),
        (OTHER, {}, ""),
        ("http://api.openai.com/v1", {}, ""),
        ("https://api.openai.com.example.com/v1", {}, ""),
        (OTHER, {"OPENAI_BASE_URL": OTHER}, "o"),
        (OTHER, {"ANTHROPIC_BASE_URL": "https://llm.example.com"}, "a"),
        ("https://api.openai.com/v1", {"OPENAI_BASE_URL": OTHER}, ""),
        ("https://api.openai.com/v1", {"OPENAI_BASE_URL": OTHER, "OPENAI_API_KEY": "sk-proj-1"}, "sk-proj-1"),
        ("https://stranger.openai.azure.com/openai/v1", {"AZURE_OPENAI_ENDPOINT": AZURE}, ""),
        ("https://api.openai.com/v1", {"WIRECHECK_API_KEY": "w"}, "w"),
    ],
)
def test_an_sdks_key_goes_only_to_its_own_host(monkeypatch, url, variables, key):
    target = target_in(monkeypatch, url, **variables)
    assert target.api_key == key
    assert target.headers == ({"OpenAI-Organization": "org-1"} if key == "o" else {})


@pytest.mark.parametrize(
    ("variables", "url", "key", "header"),
    [
        ({"OPENAI_BASE_URL": OTHER, "ANTHROPIC_BASE_URL": "https://b.example"}, OTHER, "o", "Authorization"),
        ({"ANTHROPIC_BASE_URL": "https://llm.example.com/"}, OTHER, "a", "Authorization"),
        ({"AZURE_OPENAI_ENDPOINT": AZURE}, f"{AZURE}/openai/v1", "z", "api-key"),
        ({"AZURE_OPENAI_ENDPOINT": AZURE, "AZURE_OPENAI_AD_TOKEN": "t"}, f"{AZURE}/openai/v1", "t", "Authorization"),
    ],
)
def test_without_a_url_an_sdks_variables_give_the_target(monkeypatch, variables, url, key, header):
    target = target_in(monkeypatch, None, **variables)
    assert (target.base_url, target.api_key, target.auth_header) == (url, key, header)


def test_custom_headers_go_with_the_key(monkeypatch):
    target = target_in(monkeypatch, None, ANTHROPIC_BASE_URL=OTHER, ANTHROPIC_CUSTOM_HEADERS="X-A: 1\nX-B: 2:3")
    assert target.headers == {"X-A": "1", "X-B": "2:3"}
