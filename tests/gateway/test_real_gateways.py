"""`wirecheck gateway` on LiteLLM and nginx."""

import json

import pytest

from tests.support import gateways
from tests.support.commands import wirecheck

pytestmark = pytest.mark.lab


def installed(program):
    return pytest.mark.skipif(not program.exists(), reason=f"the lab has not installed {program.name}")


def examine(url, port, folder, *options):
    file = folder / "out.json"
    arguments = ("--listen", port, "--model", "m", "--stall", 1, "--json", file, *options)
    done = wirecheck("gateway", url, *arguments, WIRECHECK_API_KEY=gateways.KEY)
    found = json.loads(file.read_text())
    changes = {f"{change['id']} {change['name']}" for fault in found["faults"] for change in fault["changes"]}
    return done, changes, {trouble["name"]: trouble["handling"] for trouble in found["troubles"]}, found


@installed(gateways.NGINX)
def test_plain_nginx_changes_no_request(tmp_path):
    port = gateways.free_port()
    with gateways.nginx(tmp_path, port) as url:
        done, changes, troubles, found = examine(url, port, tmp_path)
    assert (done.exit_code, changes, set(troubles.values())) == (0, set(), {"passed on"}), done.output
    assert len(found["requests"]) > 100
    assert all(len(request["arrived"]) == 1 for request in found["requests"])


@installed(gateways.LITELLM)
def test_litellm_drops_and_rewrites(tmp_path):
    port = gateways.free_port()
    models = {"m": ("openai/mock-1", f"http://127.0.0.1:{port}/v1", "sk-behind-the-gateway")}
    with gateways.litellm(tmp_path, models) as url:
        done, changes, troubles, _ = examine(
            url, port, tmp_path, "--mode=chat", "--mode=chat-stream", "--only=params.user"
        )
    assert done.exit_code == 1
    assert "request.setting.lost user" in changes
    assert (troubles["early end"], troubles["429"]) == ("hidden", "changed")
