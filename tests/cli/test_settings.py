import json
from pathlib import Path

import pytest

from tests.support.commands import wirecheck
from wirecheck.hosting.server import running
from wirecheck.mock.app import create_app

KEY = "sk-a-key-of-the-test-0123"
SMALL = 'model = "mock-1"\nonly = ["endpoint.chat"]\nmode = "chat"\n'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


class Server:
    def __init__(self):
        self.app, self.headers = create_app(), []

    async def __call__(self, scope, receive, send):
        self.headers += [value.decode() for _, value in scope.get("headers", ())]
        await self.app(scope, receive, send)

    def saw(self, text):
        return any(text in value for value in self.headers)


@pytest.fixture
def server():
    with running(served := Server()) as served.url:
        yield served


def settings(text, name="wirecheck.toml"):
    Path(name).write_bytes(text.encode())


def words(result):
    return " ".join(result.output.split())


def test_a_file_gives_the_defaults_and_is_named(server):
    settings(f'url = "{server.url}"\n{SMALL}header = {{X-Team = "search"}}\njson = "run.json"\n')
    result = wirecheck("check")
    assert result.exit_code == 0
    assert f"wirecheck.toml: url = {server.url}, model, only = endpoint.chat, mode = chat, header" in result.stderr
    assert server.saw("search")
    assert json.loads(Path("run.json").read_text())["only"] == ["endpoint.chat"]


def test_pyproject_is_found_from_a_folder_below_and_its_paths_start_beside_it(server, monkeypatch):
    Path("app.yaml").write_text("name: ours\nmodes: [chat]\nrows: [probe: endpoint.chat]")
    settings(f'[tool.wirecheck]\nurl = "{server.url}"\ncontract = "app.yaml"\n', "pyproject.toml")
    Path("src").mkdir()
    settings('[project]\nname = "inner"\n', "src/pyproject.toml")
    monkeypatch.chdir("src")
    assert 'The contract "ours" holds' in words(wirecheck("check"))


def test_a_flag_comes_before_a_variable_and_a_variable_before_the_file():
    settings('url = "http://file.example/v1"\nquick = true\n[check]\nurl = "http://table.example/v1"\n')
    assert "table.example" in wirecheck("check", "--plan").stdout
    variable = {"WIRECHECK_URL": "http://variable.example/v1"}
    assert "variable.example" in wirecheck("check", "--plan", **variable).stdout
    assert "typed.example" in wirecheck("check", "http://typed.example/v1", "--plan", "--deep", **variable).stdout
    assert "base URL" in wirecheck("check", "--plan", WIRECHECK_SETTINGS="").stderr


def test_a_shared_setting_reaches_only_the_commands_for_which_it_means_the_same():
    settings('model = "m"\njson = "run.json"\ncontract = "agent"\n[mock]\nport = 1\n')
    Path("reply.json").write_text('{"error": {"message": "no"}}')
    assert "Settings" not in wirecheck("lint", "reply.json").stderr
    assert not Path("run.json").exists()
    assert "extends: agent" not in wirecheck("contract", "init").stdout.splitlines()


@pytest.mark.parametrize(
    ("in_file", "typed", "variables", "is_sent"),
    [
        ("url = 'URL'", [], {"WIRECHECK_API_KEY": KEY}, False),
        ("url = 'URL'\napi-key-env = 'SECRET'", [], {"SECRET": KEY}, False),
        ("url = 'URL'", [], {"OPENAI_API_KEY": KEY}, False),
        ("url = 'URL'", [], {"WIRECHECK_HEADER": f"X-Api-Key: {KEY}"}, False),
        ("url = 'URL'", ["--header", f"Authorization: Bearer {KEY}"], {}, False),
        ("url = 'URL'", [], {"OPENAI_API_KEY": f"sk-proj-{KEY}", "WIRECHECK_API_KEY_ENV": "OPENAI_API_KEY"}, False),
        ("url = 'URL'\napi-key-env = 'SECRET'", ["URL"], {"SECRET": KEY}, True),
        ("url = 'URL'\napi-key-env = 'SECRET'", [], {"SECRET": KEY, "WIRECHECK_URL": "URL"}, True),
        ("url = 'URL'", ["--api-key-env", "SECRET"], {"SECRET": KEY}, True),
        ("url = 'URL'", [], {"SECRET": KEY, "WIRECHECK_API_KEY_ENV": "SECRET"}, True),
        ("url = 'URL'", [], {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": "URL"}, True),
        ("url = 'http://other.example/v1'\napi-key-env = 'SECRET'", ["URL"], {"SECRET": KEY}, False),
        ("api-key-env = 'OPENAI_API_KEY'", ["URL"], {"OPENAI_API_KEY": f"sk-proj-{KEY}"}, False),
    ],
)
def test_a_key_is_sent_only_if_the_user_named_its_host_or_its_variable(server, in_file, typed, variables, is_sent):
    settings(SMALL + in_file.replace("'URL'", f"'{server.url}'"))
    variables = {name: value.replace("URL", server.url) for name, value in variables.items()}
    result = wirecheck("check", *(each.replace("URL", server.url) for each in typed), **variables)
    assert server.saw(KEY) is is_sent
    assert KEY not in result.output


def test_a_key_that_is_held_back_is_explained(server):
    settings(f'url = "{server.url}"\n{SMALL}')
    assert "set WIRECHECK_URL" in words(wirecheck("check", WIRECHECK_API_KEY=KEY))


@pytest.mark.parametrize("model", ['model = "mock-1"', ""])
def test_a_401_says_that_the_key_was_held_back_and_how_to_send_it(model):
    with running(create_app(api_key=KEY)) as url:
        settings(f'url = "{url}"\nonly = "endpoint.chat"\nmode = "chat"\n{model}')
        refusal = words(wirecheck("check", WIRECHECK_API_KEY=KEY)).partition("401")[2]
        assert "No key was sent, since only" in refusal
        assert "set WIRECHECK_URL to that URL" in refusal
        assert "set WIRECHECK_API_KEY" not in refusal
        assert "set WIRECHECK_API_KEY" in words(wirecheck("check"))
        assert wirecheck("check", WIRECHECK_API_KEY=KEY, WIRECHECK_URL=url).exit_code == 0


def test_a_file_cannot_send_the_key_for_embeddings(server):
    settings(f'embedding-url = "{server.url}"\nmodel = "mock-1"\nonly = "embeddings"\n')
    with running(create_app()) as url:
        wirecheck("check", url, WIRECHECK_API_KEY=KEY, WIRECHECK_EMBEDDING_API_KEY=KEY + "4")
    assert server.headers
    assert not server.saw(KEY)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"api_key = '{KEY}'", "must not"),
        (f"header = ['Authorization: Bearer {KEY}']", "must not"),
        (f"url = 'https://a.example/v1?key={KEY}'", "must not"),
        (f"api-key-env = '{KEY}'", "must not"),
        (f"extra-body = {{api_key = '{KEY}'}}", "must not"),
        ("targets = 'targets.yaml'", "cannot be set in a file"),
        ("plan = true", "cannot be set in a file"),
        ("contrct = 'm'", "Did you mean `contract`?"),
        ("[chek]\nquick = true", "is not a setting"),
        ("requests = 5", "[soak]"),
        ("budget = 'much'", "`budget`: 'much' is not a valid integer"),
        ("contract = ['a', 'b']", "takes one value"),
        ("model = 'a'\nModel = 'b'", "given twice"),
        ("json = '../run.json'", "inside the folder"),
        ("model = ", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_by_name(text, said):
    settings(text)
    result = wirecheck("check", "http://127.0.0.1:1/v1", "--plan")
    assert result.exit_code == 2
    assert "wirecheck.toml: " in result.stderr
    assert said in words(result)
    assert KEY not in result.output
    assert wirecheck("check", "--help").exit_code == 0


def test_a_file_as_windows_saves_it_is_read():
    settings('\ufeffBase_URL = "http://file.example/v1"\r\n\r\n[CHECK]\r\nQuick = true\r\nPrice = [1, 2.5]\r\n')
    result = wirecheck("check", "--plan")
    assert result.exit_code == 0
    assert "quick, price" in result.stderr


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"wirecheck.toml": "quick = true", "pyproject.toml": '[tool.wirecheck]\ncontract = "agent"'}, "both"),
        ({"pyproject.toml": '[wirecheck]\ncontract = "agent"'}, "[tool.wirecheck]"),
    ],
)
def test_settings_that_would_not_be_read_are_refused(files, said):
    for name, text in files.items():
        settings(text, name)
    done = wirecheck("check", "http://127.0.0.1:1/v1", "--plan")
    assert (done.exit_code, said in words(done)) == (2, True)


def test_a_link_to_a_file_that_is_gone_is_refused():
    Path("wirecheck.toml").symlink_to("gone.toml")
    assert "cannot read wirecheck.toml" in words(wirecheck("check", "http://127.0.0.1:1/v1", "--plan"))


def test_a_misspelt_variable_is_named():
    variables = {"WIRECHECK_CONTRAT": "agent", "WIRECHECK_API_KEY2": KEY, "WIRECHECK_SOAK_MODEL": "m"}
    done = wirecheck("check", "http://127.0.0.1:1/v1", "--plan", "--quick", **variables)
    assert done.stderr == "Warning: WIRECHECK_CONTRAT is not a setting. Did you mean WIRECHECK_CONTRACT?\n"
