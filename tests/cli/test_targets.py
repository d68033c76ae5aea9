"""Several targets in one command."""

import json
import socket

import pytest

from tests.support.contracts import wirecheck, written
from tests.support.endpoints import KEY, endpoint
from wirecheck.cli.targets_file import BadTargets, read_targets
from wirecheck.wire.credentials import WRONG_KEY
from wirecheck.wire.price import Price
from wirecheck.wire.runfile import load_run, load_runs

OTHER_KEY = "sk-other-0123456789abcdef"
SMALL = {"check": ["--quick"], "soak": ["--requests", "5"]}


@pytest.fixture
def dead():
    """A port that we hold, and do not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


@pytest.mark.parametrize("command", SMALL)
def test_each_key_goes_to_its_own_host_and_a_dead_target_stops_nothing(tmp_path, command, dead):
    with endpoint(key=OTHER_KEY, token_delay=0) as keyed, endpoint(key=None, token_delay=0) as public:
        listed = [
            {"name": "dead", "url": dead},
            {"name": "keyed", "url": keyed.url, "api_key_env": "OTHER", "price": "1,2"},
            {"name": "public", "url": public.url, "model": "mock-1"},
        ]
        files = [part for flag in ("json", "html", "markdown", "junit") for part in (f"--{flag}", tmp_path / flag)]
        path = written(tmp_path, json.dumps(listed))
        outcome = wirecheck(command, "--targets", path, *SMALL[command], *files, OTHER=OTHER_KEY, OPENAI_API_KEY=KEY)
    sent = [
        {seen.headers.get("authorization") for seen in each.seen} - {f"Bearer {WRONG_KEY}"} for each in (keyed, public)
    ]
    assert sent == [{f"Bearer {OTHER_KEY}"}, {None}]
    assert outcome.exit_code == 3 and "keyed and public cannot be told apart" in outcome.stdout
    assert not any(OTHER_KEY in text for text in (outcome.output, *(each.read_text() for each in files[1::2])))
    runs = load_runs((tmp_path / "json").read_bytes())
    assert [(bool(run.not_tested), run.price) for run in runs.values()] == [
        (True, None),
        (False, Price(1, 2)),
        (False, None),
    ]
    again = wirecheck("report", tmp_path / "json")
    assert (again.exit_code, again.stdout) == (3, outcome.stdout)
    assert "{name}" in wirecheck("diff", tmp_path / "json", tmp_path / "json").output


@pytest.mark.parametrize("command", SMALL)
def test_two_models_are_both_tested(tmp_path, command):
    with endpoint(models=["org/b"], token_delay=0) as served:
        models = "--model", "mock-1", "--model", "org/b"
        assert (
            wirecheck(command, served.url, *models, *SMALL[command], "--json", tmp_path / "{name}.json").exit_code == 0
        )
    models = {path.name: load_run(path.read_bytes()).target.model for path in tmp_path.iterdir()}
    assert models == {"mock-1.json": "mock-1", "org-b.json": "org/b"}


def test_a_command_with_one_model_refuses_two(dead):
    outcome = wirecheck("gateway", dead, "--model", "a", "--model", "b")
    assert outcome.exit_code == 2 and "more than once" in outcome.output


@pytest.mark.slow
def test_each_target_is_held_to_its_own_baseline(tmp_path):
    def check(*faults):
        with endpoint("seed-ignored", token_delay=0) as first, endpoint(*faults, token_delay=0) as second:
            listed = {
                name: {"url": each.url, "api_key_env": "WIRECHECK_API_KEY"}
                for name, each in (("a", first), ("b", second))
            }
            arguments = (
                "--targets",
                written(tmp_path, json.dumps(listed)),
                "--only",
                "params.seed@chat",
                "--json",
                saved,
            )
            return wirecheck("check", *arguments, *["--baseline", saved] * saved.exists())

    saved = tmp_path / "runs.json"
    check()
    assert check().exit_code == 0
    before = saved.read_bytes()
    assert check("seed-ignored").exit_code == 1 and saved.read_bytes() == before


@pytest.mark.parametrize(
    "text",
    [
        "targets:\n  - {name: a, url: 'http://h/v1', model: m}",
        "\ufeff- Name: a\r\n  Base-URL: ' http://h/v1 '\r\n\r\n  model: m\r\n  api_key_env:\r\n",
        "a: {url: 'http://h/v1', model: m}",
    ],
)
def test_the_forms_of_the_file(tmp_path, text):
    ((name, target, *_),) = read_targets(written(tmp_path, text))
    assert (name, target.base_url, target.model, target.api_key) == ("a", "http://h/v1", "m", "")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "must list targets"),
        ("name,url\na,http://h/v1", "must list targets"),
        ("- name: a", ":1: this target has no `url`"),
        ("- url: http://h/v1\n  modle: m", ':2: unknown key "modle". Did you mean model?'),
        (f"- url: http://h/v1\n  api_key: {OTHER_KEY}", "give its name as `api_key_env`"),
        (f"- url: http://h/v1\n  api_key_env: {OTHER_KEY}", "is empty or not set"),
        ("- url: h/v1", "no scheme"),
        ("- {url: 'http://h/v1', price: cheap}", "prices of a million"),
        ("- {name: a, url: 'http://h/v1'}\n- {name: A, url: 'http://i/v1'}", ":2: a second target is named"),
    ],
)
def test_mistakes_in_the_file(tmp_path, text, said):
    outcome = wirecheck("check", "--targets", written(tmp_path, text), "--plan")
    assert outcome.exit_code == 2 and said in outcome.output and OTHER_KEY not in outcome.output


@pytest.mark.parametrize(
    "more", [["http://h/v1"], ["--model", "m"], ["--header", "X-Key: 1"], ["--api-key-env", "OTHER"]]
)
def test_nothing_that_is_for_one_target_goes_to_all(tmp_path, more):
    outcome = wirecheck("soak", "--targets", written(tmp_path, "- url: http://h/v1"), *more, "--plan")
    assert outcome.exit_code == 2 and "give it in the file" in outcome.output


@pytest.mark.parametrize(
    ("url", "variables", "is_refused"),
    [
        ("http://127.0.0.1:1/v1", {"OPENAI_API_KEY": "sk-proj-Zq7"}, True),
        ("http://127.0.0.1:1/v1", {"ANTHROPIC_API_KEY": "sk-ant-Zq7"}, True),
        ("http://127.0.0.1:1/v1", {"OPENAI_API_KEY": "sk-proj-Zq7", "OPENAI_BASE_URL": "http://127.0.0.1:2/v1"}, True),
        ("http://127.0.0.1:1/v1", {"OPENAI_API_KEY": "sk-proj-Zq7", "OPENAI_BASE_URL": "http://127.0.0.1:1"}, False),
        ("http://127.0.0.1:1/v1", {"OPENAI_API_KEY": "a-local-key"}, False),
        ("http://127.0.0.1:1/v1", {"GATEWAY_KEY": "sk-proj-Zq7"}, False),
        ("https://api.openai.com/v1", {"OPENAI_API_KEY": "sk-proj-Zq7"}, False),
        ("https://api.openai.com/v1", {"ANTHROPIC_API_KEY": "sk-ant-Zq7"}, True),
    ],
)
def test_a_file_cannot_send_a_vendors_key_to_another_host(tmp_path, monkeypatch, url, variables, is_refused):
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    path = written(tmp_path, f"- {{url: '{url}', api_key_env: {next(iter(variables))}}}")
    if is_refused:
        with pytest.raises(BadTargets, match="this target is not that vendor's host") as refusal:
            read_targets(path)
        assert "Zq7" not in str(refusal.value)
    else:
        assert read_targets(path)[0].target.api_key == next(iter(variables.values()))
