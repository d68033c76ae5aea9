"""Runs `wirecheck gateway` on one of the lab's gateways, as its maintainer would."""

import json
import os
import subprocess
from typing import NamedTuple

from benchmarks.gateways.routes import KEY
from benchmarks.outside import WIRECHECK


class Report(NamedTuple):
    status: int
    terminal: str
    saved: dict
    """What --json wrote."""


def run_gateway(gateway, route, path, *options):
    """The JSON file goes to `path`."""
    target = gateway.target(route.model)
    command = [WIRECHECK, "gateway", target.base_url, "--listen", gateway.upstream_port, "--model", route.model]
    command += ["--stall", 1, "--json", path, *options]
    command += [f"--mode={mode}" for mode in route.modes]
    command += [f"--header={name}: {value}" for name, value in target.headers.items()]
    environment = os.environ | {"WIRECHECK_API_KEY": KEY, "COLUMNS": "120", "no_proxy": "127.0.0.1"}
    ended = subprocess.run([*map(str, command)], env=environment, capture_output=True, text=True, timeout=1800)
    if not path.exists():
        raise RuntimeError(f"wirecheck gateway wrote no file:\n{ended.stderr}")
    return Report(ended.returncode, ended.stdout, json.loads(path.read_text("utf-8")))
