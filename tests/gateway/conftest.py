import json
from contextlib import ExitStack, closing

import pytest

from tests.support.commands import wirecheck
from tests.support.gateways import free_port
from wirecheck.engine.target import Target
from wirecheck.hosting.server import running
from wirecheck.proxy.app import Proxy

FRONT_KEY, BACK_KEY = "sk-for-the-gateway", "sk-for-the-upstream"


@pytest.fixture
def examine(tmp_path, monkeypatch):
    """Runs the command on the gateway that `habit` makes of a proxy to wirecheck's upstream."""
    monkeypatch.setattr("wirecheck.gateway.session._TIME_TO_CANCEL", 0.3)

    def run(habit, *only, behind=None, options=(), model="mock-1", failures=False, file="out.json"):
        port, file = free_port(), tmp_path / file
        with ExitStack() as stack:
            target = Target(f"http://127.0.0.1:{port}/v1", api_key=BACK_KEY, use_proxy=False)
            url = stack.enter_context(running(habit(stack.enter_context(closing(Proxy(target, timeout=5))))))
            options += ("--upstream", stack.enter_context(running(behind))) if behind else ()
            options += tuple(f"--only={glob}" for glob in only) + (() if failures else ("--skip=failure",))
            arguments = ("--listen", port, "--model", model, "--stall", 0.3, "--json", file, *options)
            done = wirecheck("gateway", url, *arguments, WIRECHECK_API_KEY=FRONT_KEY)
        assert file.exists(), done.output
        assert not any(key in done.output + file.read_text() for key in (FRONT_KEY, BACK_KEY))
        done.found = json.loads(file.read_text())
        done.faults = {fault["id"]: {each["name"] for each in fault["changes"]} for fault in done.found["faults"]}
        done.troubles = {trouble["name"]: trouble["handling"] for trouble in done.found["troubles"]}
        done.words = " ".join(done.output.split())
        return done

    return run
