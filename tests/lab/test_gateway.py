"""`check` and `gateway` on a real gateway, claude-code-router. `python -m benchmarks.gateways` takes them all."""

import os
import subprocess
import sys

import pytest

from benchmarks.gateways.command import run_gateway
from benchmarks.gateways.oracle import audit
from benchmarks.gateways.recording import record
from benchmarks.gateways.routes import ROUTES, started
from tests.support.lab import Lab

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def router():
    if not (os.environ.get("LAB_REQUIRED") or any(Lab.home.glob("gateways/ccr-*/ready"))):
        pytest.skip("claude-code-router is not installed. Install it with `lab/gateway ccr`")
    with started("ccr") as gateway:
        yield gateway


def test_no_verdict_of_check_is_contradicted_by_what_reached_the_upstream(router):
    sides = record(router, ROUTES["ccr"])
    found = audit(sides)
    assert found.contradicted == []
    assert found.passes > 100 and found.accusations > 30
    assert sides.run.result("anthropic.tool_result_image").reason == "media_as_text"
    assert "tools.hosted_unasked" in [finding.id for finding in sides.run.findings]


def test_gateway_names_its_defects_on_one_page_and_the_same_again(router, tmp_path):
    first = run_gateway(router, ROUTES["ccr"], tmp_path / "first.json")
    assert first.status == 1
    assert {"reply.block.invented", "request.result_media.changed"} <= {each["id"] for each in first.saved["faults"]}
    assert len(first.terminal.splitlines()) <= 80
    again = run_gateway(router, ROUTES["ccr"], tmp_path / "again.json", "--baseline", tmp_path / "first.json")
    assert again.status == 0, again.terminal


def test_a_gateway_that_names_no_address_is_bound_to_loopback(router):
    library = Lab.home / "gateways" / f"port-{router.port}" / "loopback.so"
    program = "import socket; s = socket.socket(); s.bind(('', 0)); print(s.getsockname()[0])"
    ended = subprocess.run([sys.executable, "-c", program], env={"LD_PRELOAD": str(library)}, capture_output=True)
    assert ended.stdout.strip() == b"127.0.0.1"
