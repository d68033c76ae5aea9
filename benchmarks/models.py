"""Measures how often `diff` tells the lab's model from itself, from a smaller one, and from itself at 4 bits.

    lab/lab up llama smaller coarser
    python -m benchmarks.models FOLDER [SAME_URL SMALLER_URL COARSER_URL [STOCK_URL]]

Each run is `check --only endpoint.fingerprint`, through a front that can strip the request for logprobs. To save
time, the front repeats its first reply to all but the fixed questions. Runs are kept in FOLDER, and only those missing
are made. STOCK_URL is of `llama` without the lab's own build of ggml. Its logprobs move with the batch.
"""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, pairwise
from pathlib import Path
from statistics import median

import httpx2

from wirecheck.diff.models import change_of_model
from wirecheck.engine.check import run_check
from wirecheck.engine.selection import Options
from wirecheck.engine.target import Target
from wirecheck.experiment.prompts import OPEN_ENDED
from wirecheck.hosting.asgi import read_body, send_reply
from wirecheck.hosting.server import running
from wirecheck.probes.witness.answers import QUESTIONS
from wirecheck.wire.runfile import dump_run, load_run

URLS = [f"http://127.0.0.1:{port}/v1" for port in (18080, 18086, 18087)]
KEY, MODEL = "sk-lab-key", "smol"
CLIENT = {"headers": {"authorization": f"Bearer {KEY}"}, "timeout": 600, "trust_env": False}
PAIRS, PAIRS_OF_OTHERS = 40, 20
OTHER_CLIENTS = 2


def front(url, *, keeps_logprobs):
    known, client = {}, httpx2.AsyncClient(**CLIENT, limits=httpx2.Limits(max_keepalive_connections=0))

    async def app(scope, receive, send):
        sent = await read_body(receive)
        body = json.loads(sent)
        if not keeps_logprobs:
            body = {name: value for name, value in body.items() if "logprobs" not in name}
        if sent not in known or body["messages"][-1]["content"] in QUESTIONS:
            known[sent] = await client.post(f"{url}/chat/completions", json=body)
        reply = known[sent]
        await send_reply(send, reply.status_code, {"content-type": reply.headers["content-type"]}, reply.content)

    return app


@contextmanager
def load_on(url, clients):
    """Other clients have stories written all the while, so that the questions meet ever other batches."""
    done = threading.Event()

    def ask(number):
        with httpx2.Client(**CLIENT) as client:
            for story in cycle(OPEN_ENDED[number::clients]):
                if done.is_set():
                    return
                body = {"model": MODEL, "messages": [{"role": "user", "content": story}], "max_tokens": 64}
                client.post(f"{url}/chat/completions", json=body).raise_for_status()

    with ThreadPoolExecutor() as pool:
        asking = [pool.submit(ask, number) for number in range(clients)]
        try:
            yield
        finally:
            done.set()
    for each in asking:
        each.result()


def runs_of(stem, count, url, keeps_logprobs, clients=0):
    paths = [Path(f"{stem}-{number}.json") for number in range(count)]
    if missing := [path for path in paths if not path.exists()]:
        with running(front(url, keeps_logprobs=keeps_logprobs)) as own_url, load_on(url, clients):
            for path in missing:
                target = Target(own_url, MODEL, KEY, use_proxy=False)
                path.write_text(dump_run(run_check(target, Options(only=("endpoint.fingerprint",), timeout=600))))
    return [load_run(path.read_bytes()) for path in paths]


def summary(pairs):
    found = [change_of_model(*pair).model for pair in pairs]
    states = [each.state for each in found]
    cell = f"{states.count('differs')} of {len(found)}"
    if "not_compared" in states:
        cell += f", {states.count('not_compared')} not compared"
    if seen := [each.seen for each in found if each.seen is not None]:
        cell += f"; shift {min(seen):.0%} to {max(seen):.0%}"
    if unseen := [each.detectable for each in found if each.state == "no_difference_seen"]:
        cell += f"; could see {median(unseen):.0%}"
    return cell


def main(folder, *urls):
    same, smaller, coarser, *stock = urls or URLS
    Path(folder).mkdir(parents=True, exist_ok=True)
    runs = {}
    for method in ("logprobs", "samples"):
        stem, keeps = Path(folder, method), method == "logprobs"
        runs[method] = {
            "Itself": runs_of(f"{stem}-idle", PAIRS + 1, same, keeps),
            "Itself, under load": runs_of(f"{stem}-load", PAIRS, same, keeps, OTHER_CLIENTS),
            "SmolLM2-135M": runs_of(f"{stem}-smaller", PAIRS_OF_OTHERS, smaller, keeps),
            "Itself at 4 bits": runs_of(f"{stem}-coarser", PAIRS_OF_OTHERS, coarser, keeps),
        }
    print("| Against | Both with logprobs | Neither | Only the reference |\n|---|---|---|---|")
    for name in runs["logprobs"]:
        cells = []
        for reference, method in (("logprobs", "logprobs"), ("samples", "samples"), ("logprobs", "samples")):
            references, others = runs[reference]["Itself"][:PAIRS], runs[method][name]
            cells.append(
                summary(
                    pairwise(others) if others is runs[reference]["Itself"] else zip(references, others, strict=False)
                )
            )
        print(f"| {name} | {' | '.join(cells)} |")
    for url in stock:
        noisy = runs_of(Path(folder, "logprobs-stock"), PAIRS + 1, url, True, OTHER_CLIENTS)
        print(f"| Itself, both under load on the stock build | {summary(pairwise(noisy))} | | |")
        across = zip(runs["logprobs"]["Itself"][:PAIRS], noisy, strict=False)
        print(f"| The lab's build against those runs | {summary(across)} | | |")


if __name__ == "__main__":
    main(*sys.argv[1:])
