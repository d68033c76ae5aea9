"""From an agent's own traffic to a verdict on two real servers."""

import pytest

from tests.support.agent import recorded, small_agent
from tests.support.contracts import failed, wirecheck, written
from tests.support.lab import truth
from wirecheck.contracts.judging import judge
from wirecheck.contracts.loading import load_contract
from wirecheck.wire.runfile import load_run

pytestmark = pytest.mark.lab


def test_the_contract_from_llama_server_holds_there_and_fails_on_ollama(lab, tmp_path):
    urls, traffic = {name: lab.url(name) for name in ("llama", "ollama")}, tmp_path / "agent.jsonl"
    with recorded(urls["llama"], traffic) as proxy:
        assert small_agent(proxy, lab.key, lab.model)
    path = written(tmp_path, wirecheck("contract", "init", "--from", traffic).stdout)

    def check(name, *more):
        arguments = (urls[name], "--model", lab.model, "--contract", path, "--timeout", 300, *more)
        return wirecheck("check", *arguments, WIRECHECK_API_KEY=lab.key)

    first = check("llama", "--json", tmp_path / "llama.json")
    assert first.exit_code == 0, first.output
    again = check("llama", "--json", tmp_path / "again.json", "--only", "stream.*", "--only", "tools.call")
    unchanged = wirecheck("diff", tmp_path / "llama.json", tmp_path / "again.json")
    assert (again.exit_code, unchanged.exit_code) == (0, 0), unchanged.output

    # Ollama ignores the agent's limit, so each reply in the profile's conversation would take a minute.
    moved = check("ollama", "--json", tmp_path / "ollama.json", "--skip", "profile.*")
    judgement = judge(load_run((tmp_path / "ollama.json").read_bytes()), load_contract(path))
    reasons = {row.result.feature: row.outcome for row in judgement.rows if row.id in failed(judgement)}
    assert moved.exit_code == 1, moved.output
    assert reasons == {
        name: truth("ollama")[f"{name}@chat"] for name in ("messages.developer", "params.max_completion_tokens")
    }
