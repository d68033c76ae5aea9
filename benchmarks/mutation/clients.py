"""Makes a recording from a file of `../shared/clients`, which has filler in place of prose and notes its lengths."""

import json
import re
from dataclasses import replace
from pathlib import Path

from benchmarks.mutation.applications.material import prose
from benchmarks.mutation.traffic import ask, mock
from wirecheck.wire.exchange import Request
from wirecheck.wire.runfile import exchange_to_json

_REQUESTS = ("title_request", "first", "after_tool_round")


def recording_of(path: Path) -> bytes:
    """The client's requests at their real sizes, with the mock's replies, as JSON Lines."""
    client = json.loads(path.read_text(encoding="utf-8"))
    requests = [client[name] for name in _REQUESTS if name in client]
    server, lines = mock(each["body"]["model"] for each in requests), []
    for each in requests:
        body = json.dumps(_grown(each), separators=(",", ":")).encode()
        headers = each["headers"] | {"content-length": str(len(body))}
        request = Request("POST", f"http://127.0.0.1{each['line'].split()[1]}", headers, body)
        exchange = replace(ask(server, request).exchange, request=request, faithful=True)
        lines.append(json.dumps({"format": 1, **exchange_to_json(exchange)}))
    return "\n".join([*lines, ""]).encode()


def _grown(request: dict) -> dict:
    for path, length in request["original_lengths"].items():
        *steps, last = [int(index) if index else name for index, name in re.findall(r"\[(\d+)\]|\.([^.\[]+)", path)]
        holder = request["body"]
        for step in steps:
            holder = holder[step]
        if holder[last] == "Filler.":
            holder[last] = prose(path, length // 20 + 1)[:length]
    return request["body"]
