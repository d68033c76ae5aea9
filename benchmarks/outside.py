"""Runs a tester as a user would, and counts its requests and tokens from outside."""

import os
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from wirecheck.engine.ledger import Ledger
from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Spend
from wirecheck.traffic import Damage, read_traffic
from wirecheck.wire.reading import Reading

WIRECHECK = str(Path(sys.executable).with_name("wirecheck"))
KEY = "sk-benchmark-key"


class Spent(NamedTuple):
    requests: int
    input_tokens: int
    output_tokens: int
    seconds: float

    def __str__(self) -> str:
        tokens = f"{self.input_tokens:,} input and {self.output_tokens:,} output tokens"
        return f"{self.requests} requests, {tokens}, {self.seconds:.1f} s"


def spent_on(exchange):
    """As a run counts it against its budget."""
    ledger = Ledger(None)
    ledger.settle(Reply(0, Reading(exchange)))
    return Spend(1, ledger.input_tokens, ledger.output_tokens)


@contextmanager
def serving(*arguments):
    """A wirecheck server in a process of its own; gives its base URL."""
    command = [WIRECHECK, *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            threading.Thread(target=server.stdout.read, daemon=True).start()
            yield url
        finally:
            server.terminate()


def mock(*options):
    return serving("mock", "--api-key", KEY, "--seed", 1, *options)


def timed(command, key=KEY, **variables):
    started = time.perf_counter()
    environment = os.environ | {"WIRECHECK_API_KEY": key} | variables
    subprocess.run(list(map(str, command)), env=environment, capture_output=True, check=False, timeout=7200)
    return time.perf_counter() - started


def counted(url, command_for, **how):
    """Tokens are those that the server reports, so a stream that does not ask for usage counts none."""
    with TemporaryDirectory() as folder:
        recording = Path(folder, "traffic.jsonl")
        with serving("proxy", url, "--record", recording) as front:
            seconds = timed(command_for(front), **how)
        usages = [Reading(each).usage for each in read_traffic([recording]) if not isinstance(each, Damage)]
    inputs, outputs = (sum(getattr(usage, name) or 0 for usage in usages if usage) for name in Spent._fields[1:3])
    return Spent(len(usages), inputs, outputs, seconds)
