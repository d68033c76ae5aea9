"""The lab's gateways, and how to reach the mock through each."""

import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from wirecheck.engine.target import Target

SCRIPT = Path(__file__).parents[2] / "lab" / "gateway"
KEY = "sk-lab-key"
_START_SECONDS = 300


@dataclass(frozen=True)
class Route:
    gateway: str
    """As lab/gateway takes it: a name, with or without @RELEASE."""
    model: str = "mock-1"
    """Where a gateway translates to several APIs, the model's name chooses one."""
    modes: tuple[str, ...] = ()
    """Empty takes all."""

    @property
    def name(self):
        return self.gateway if self.model == "mock-1" else f"{self.gateway}-{self.model}"


ROUTES = {
    route.name: route
    for route in (
        Route("ccr"),
        Route("rosetta"),
        Route("portkey"),
        Route("ors"),
        Route("litellm@1.80.0"),
        Route("litellm@1.80.0", "to-responses", ("chat", "chat-stream")),
        Route("litellm@1.105.0"),
    )
}


@dataclass(frozen=True)
class Started:
    gateway: str
    port: int
    upstream_port: int

    def target(self, model="mock-1"):
        name, headers = self.gateway.partition("@")[0], {}
        if name == "portkey":
            upstream = f"http://127.0.0.1:{self.upstream_port}/v1"
            headers = {"x-portkey-provider": "anthropic", "x-portkey-custom-host": upstream}
        path = "" if name == "ors" else "/v1"
        return Target(f"http://127.0.0.1:{self.port}{path}", model, KEY, headers=headers, use_proxy=False)


@contextmanager
def started(gateway):
    """Installs the gateway if need be, and runs it. Nothing listens on its upstream port yet."""
    subprocess.run([SCRIPT, gateway], check=True)
    port, upstream_port = _free_ports()
    command = [SCRIPT, gateway, str(port), str(upstream_port)]
    with TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            if not _listens(process, port):
                log.seek(0)
                raise RuntimeError(f"{gateway} did not start:\n{log.read().decode(errors='replace')[-2000:]}")
            yield Started(gateway, port, upstream_port)
        finally:
            process.kill()


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return one.getsockname()[1], other.getsockname()[1]


def _listens(process, port):
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection(("127.0.0.1", port), timeout=2).close()
        except OSError:
            time.sleep(0.2)
        else:
            return True
    return False
