"""The real servers that lab/lab starts."""

import csv
import os
import socket
import warnings
from pathlib import Path

import pytest

from wirecheck.contracts.running import run_contract
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.probes.catalogue import FEATURES
from wirecheck.wire.run import ResultId

PORTS = {"llama": 18080, "ollama": 18081, "litellm": 18082, "embed": 18083, "nginx": 18084}
TIMEOUT = 600
"""Seconds. It allows for a busy machine."""
TRUTH = Path(__file__).parents[2] / "lab" / "truth.tsv"


class Lab:
    key = "sk-lab-key"
    model = "smol"
    home = Path(os.environ.get("LAB_HOME") or Path.home() / ".cache" / "wirecheck-lab")

    def url(self, name):
        """Skips the test when that server is down, unless LAB_REQUIRED says that it must be up."""
        try:
            socket.create_connection(("127.0.0.1", PORTS[name]), timeout=2).close()
        except OSError:
            message = f"NOT TESTED ON A REAL SERVER: {name} is not running. Start it with `lab/lab up {name}`"
            if os.environ.get("LAB_REQUIRED"):
                pytest.fail(message)
            warnings.warn(message, stacklevel=2)
            pytest.skip(message)
        return f"http://127.0.0.1:{PORTS[name]}/v1"


def truth(server):
    """Result id -> verdict, or "!verdict" for any decided verdict but that one. A wire probe has no mode."""
    with TRUTH.open(encoding="utf-8") as file:
        return {
            row["probe"] + column.removeprefix(server) * (ResultId.parse(row["probe"]).feature in FEATURES): verdict
            for row in csv.DictReader(file, delimiter="\t")
            for column, verdict in row.items()
            if column.startswith(f"{server}@") and verdict != "-"
        }


def journal_of(server):
    return Path(__file__).parents[1] / "lab" / "journals" / f"{server}.jsonl.xz"


def whole_run(url, journal, on_progress=None):
    """What `wirecheck check` does by default, but for the time-out."""
    target = Target(url, Lab.model, Lab.key, use_proxy=False)
    return run_contract(target, Options(timeout=TIMEOUT), None, journal=journal, on_progress=on_progress)


def contradicts(verdict, true):
    return verdict.decided and (verdict == true[1:] if true.startswith("!") else verdict != true)


@pytest.fixture(scope="session")
def lab():
    return Lab()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With --dist loadgroup, each model server takes one test at a time: others would evict its cache."""
    for item in items:
        if item.get_closest_marker("lab"):
            item.add_marker(pytest.mark.xdist_group("ollama" if "ollama" in item.nodeid else "llama"))
