"""How near `soak` and aiperf come to the true latencies of 64 streams, and what they spend on it. Linux only.

python -m benchmarks.soak [--aiperf PATH --tokenizer FOLDER]

The server aims at fixed delays. The truth is what it did: it notes when each request came, and when each token left.
"""

import argparse
import asyncio
import ctypes
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import fmean, quantiles

from wirecheck.hosting import asgi
from wirecheck.hosting.server import running
from wirecheck.wire.sse import DONE_EVENT, write_json

STREAMS, TOKENS, FIRST, GAP = 64, 50, 0.2, 0.04
SIZES = (128, 1280)
FIGURES = ("first token", "between tokens", "whole time")
PERCENTILES = ("p50", "p90", "p99")
_HEAD = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1_700_000_000, "model": "m"}
_USAGE = {"prompt_tokens": 10, "completion_tokens": TOKENS, "total_tokens": 10 + TOKENS}
_CHILD_SUBREAPER = 36


def _chunk(finish=None, **delta):
    return write_json(_HEAD | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def server(truth):
    words = [_chunk(content=f" word{at}", **({} if at else {"role": "assistant"})) for at in range(TOKENS)]
    words[-1] += _chunk("stop") + write_json(_HEAD | {"choices": [], "usage": _USAGE}) + DONE_EVENT

    async def app(scope, receive, send):
        came, body = time.perf_counter(), json.loads(await asgi.read_body(receive) or "{}")
        if not body.get("stream"):
            choice = {"index": 0, "message": {"role": "assistant", "content": "Hello."}, "finish_reason": "stop"}
            reply = _HEAD | {"choices": [choice], "usage": _USAGE | {"completion_tokens": 2}, "data": [{"id": "m"}]}
            return await asgi.send_reply(send, 200, {"content-type": "application/json"}, json.dumps(reply).encode())
        await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]})
        left = []
        for at, word in enumerate(words):
            await asyncio.sleep(came + FIRST + at * GAP - time.perf_counter())
            left.append(time.perf_counter() - came)
            await send({"type": "http.response.body", "body": word, "more_body": at + 1 < TOKENS})
        return truth.append(left)

    return app


def spent(command, folder):
    """The CPU seconds of the command and of all that it starts, and the peak MiB of the largest process."""
    environment = {"HOME": str(folder), "HF_HUB_OFFLINE": "1", "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(list(map(str, command)), cwd=folder, env=environment, stdout=log, stderr=log)
    usages = []
    with suppress(ChildProcessError):
        while True:
            pid, status, usage = os.wait4(-1, 0)
            usages.append(usage)
            if pid == process.pid and status:
                sys.exit((folder / "log").read_text()[-3000:])
    return sum(each.ru_utime + each.ru_stime for each in usages), max(each.ru_maxrss for each in usages) / 1024


def ours(url, requests, folder, _):
    body = {"model": "m", "messages": [{"role": "user", "content": "Go on."}], "max_tokens": TOKENS, "stream": True}
    request = {"method": "POST", "url": f"{url}/chat/completions", "body": json.dumps(body)}
    (folder / "t.jsonl").write_text(json.dumps({"request": request, "response": {"status": 200}}) + "\n")
    options = f"--model m --from t.jsonl --requests {requests} --concurrency {STREAMS} --json s.json"
    cost = spent([sys.executable, "-m", "wirecheck", "soak", url, *options.split()], folder)
    whole = json.loads((folder / "s.json").read_text())["soak"]["whole"]
    names = ("time_to_first_token", "time_between_tokens", "whole_time")
    return cost, [[whole[name][each] * 1000 for each in ("mean", *PERCENTILES)] for name in names]


def aiperf(url, requests, folder, given):
    options = (
        f"profile --model m --url {url.removesuffix('/v1')} --endpoint-type chat --streaming --concurrency {STREAMS} "
        f"--request-count {requests} --isl 10 --osl {TOKENS} --use-server-token-count --ui none --artifact-dir out "
        "--no-gpu-telemetry --no-server-metrics"
    )
    # Offline, it takes a tokenizer only from the cache of the Hugging Face library.
    cached, revision = folder / ".cache/huggingface/hub/models--local--tokenizer", "0" * 40
    shutil.copytree(given.tokenizer, cached / "snapshots" / revision, ignore=shutil.ignore_patterns("*.safetensors"))
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(revision)
    cost = spent([given.aiperf, *options.split(), "--tokenizer", "local/tokenizer"], folder)
    found = json.loads((folder / "out/profile_export_aiperf.json").read_text())
    names = ("time_to_first_token", "inter_chunk_latency", "request_latency")
    return cost, [[found[name][each] for each in ("avg", *PERCENTILES)] for name in names]


def true_figures(truth):
    gaps = [later - earlier for left in truth for earlier, later in pairwise(left)]
    for values in ([left[0] for left in truth], gaps, [left[-1] for left in truth]):
        cuts = quantiles(values, n=100, method="inclusive")
        yield [1000 * each for each in (fmean(values), *(cuts[int(name[1:]) - 1] for name in PERCENTILES))]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--aiperf", type=Path)
    parser.add_argument("--tokenizer", type=Path, help="a folder with any Hugging Face tokenizer, which aiperf needs")
    given = parser.parse_args()
    ctypes.CDLL(None).prctl(_CHILD_SUBREAPER, 1)
    for tool in (ours, aiperf) if given.aiperf else (ours,):
        costs = []
        for requests in SIZES:
            truth = []
            with running(server(truth)) as url, tempfile.TemporaryDirectory() as folder:
                cost, figures = tool(url, requests, Path(folder), given)
            costs.append(cost)
        print(f"{tool.__name__}: error in ms (mean, {', '.join(PERCENTILES)}), at a load of {os.getloadavg()[0]:.1f}")
        for name, seen, true in zip(FIGURES, figures, true_figures(truth[-SIZES[-1] :]), strict=True):
            print(f"  {name:15}", *(f"{a - b:+7.2f} of {b:7.1f}" for a, b in zip(seen, true, strict=True)))
        (few_seconds, few_mib), (seconds, mib) = costs
        each = (seconds - few_seconds) / ((SIZES[1] - SIZES[0]) * TOKENS)
        print(f"  CPU {few_seconds:.1f} s, then {seconds:.1f} s: {each * 1e6:.0f} µs for each further chunk")
        print(f"  memory {few_mib:.0f} MiB, then {mib:.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
