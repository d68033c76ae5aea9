"""The time and peak memory of `lint` on input that is made to knock it over. Arguments pick inputs by name."""

import base64
import gzip
import json
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.lint import run_command
from tests.support.replies import ASK, TOOL, call, chunk, completion, embeddings, sse, text_chunks

MIB = 2**20


def record(body: str, route: str = "chat/completions", **request: object) -> bytes:
    asked = {"method": "POST", "url": f"http://127.0.0.1/v1/{route}", "body": json.dumps(ASK | request)}
    return json.dumps({"request": asked, "response": {"status": 200, "body": body}}).encode() + b"\n"


def cassette(body: str) -> bytes:
    request = "request: {method: POST, uri: 'http://127.0.0.1/v1/chat/completions'}"
    return f"interactions:\n- {request}\n  response: {{code: 200, body: {body}}}\n".encode()


def gzip_bomb() -> bytes:
    return cassette("!!binary " + base64.b64encode(gzip.compress(bytes(64 * MIB)) * 32).decode())


def alias_bomb() -> bytes:
    levels = "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}], b: [*a{n}, *a{n}]}}\n" for n in range(60))
    return f"a0: &a0 {{x: y}}\n{levels}".encode() + cassette("*a60")


def browser_har() -> bytes:
    """500 MB, indented as browsers write it: calls, scripts, pictures and one film of 100 MB."""

    def entry(url: str, text: str, **content: str) -> bytes:
        headers = [{"name": f"x-header-{number}", "value": "a value of usual length"} for number in range(20)]
        sent = {"text": json.dumps(ASK | {"stream": True})}
        request = {"method": "POST", "url": url, "headers": headers, "postData": sent}
        response = {"status": 200, "headers": headers, "content": {"text": text, **content}}
        return json.dumps({"request": request, "response": response}, indent=2).encode()

    page = [
        entry("http://127.0.0.1/v1/chat/completions", sse(text_chunks([" word"] * 50)).decode()),
        entry("http://127.0.0.1/a.js", 'f("a", {b: [1, 2]});\n' * 5000),
        entry("http://127.0.0.1/a.png", "AAAA" * 65_000, encoding="base64"),
    ]
    film = entry("http://127.0.0.1/a.mp4", "AAAA" * 25_000_000, encoding="base64")
    return b'{"log": {"version": "1.2", "entries": [%s]}}' % b",\n".join([*page * 500, film, *page * 500])


INPUTS = {
    "endless stream": lambda: sse([chunk({"content": "a"})]) * 400_000,
    "endless keep-alives": lambda: b"data: {}\n\n" + b":\n\n" * 20_000_000,
    "endless line in a stream": lambda: b"data: {" + b"a" * 200 * MIB,
    "endless line in JSON Lines": lambda: record("{}") + b"a" * 300 * MIB,
    "gzip bomb of 2 GiB": gzip_bomb,
    "alias bomb": alias_bomb,
    "200,000 brackets in a body": lambda: record("[" * 200_000 + "]" * 200_000),
    "200,000 brackets in YAML": lambda: cassette("[" * 200_000 + "]" * 200_000),
    "200,000 brackets in arguments": lambda: record(json.dumps(completion(calls=[call("[" * 200_000)]))),
    "10 million objects in a body": lambda: record('{"choices":[' + "{}," * 10_000_000 + "{}]}"),
    "600,000 empty choices": lambda: record('{"choices":[' + "{}," * 600_000 + "{}]}"),
    "10 million objects in a stream": lambda: (b'data: {"choices":[' + b"{}," * 200_000 + b"{}]}\n\n") * 50,
    "20 million objects in a HAR file": lambda: b'{"log":{"entries":[' + b"{}," * 20_000_000 + b"{}]}}",
    "a million values in YAML": lambda: cassette("[" + "a," * 1_000_000 + "]"),
    "a pattern that backtracks": lambda: record(
        json.dumps(completion(calls=[call(json.dumps({"a": "a" * 50 + "!"}))] * 200)),
        tools=[
            {"function": TOOL["function"] | {"parameters": {"properties": {"a": {"pattern": r"^(?=(a+)+$)(a*)*\1b"}}}}}
        ],
    ),
    "a schema that branches for ever": lambda: record(
        json.dumps(completion("{}")),
        response_format={
            "type": "json_schema",
            "json_schema": {
                "schema": {
                    "$ref": "#/$defs/0",
                    "$defs": {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(60)} | {"60": False},
                }
            },
        },
    ),
    "within limits: a HAR file of 500 MB": browser_har,
    "within limits: 128,000 chunks": lambda: record(sse(text_chunks([" word"] * 128_000)).decode(), stream=True),
    "within limits: 30 MiB of text": lambda: record(json.dumps(completion("word " * 6 * MIB))),
    "within limits: 2 million numbers": lambda: record(
        json.dumps(embeddings(*[[0.0220970869] * 2048] * 1000)), "embeddings"
    ),
    "within limits: 290,000 YAML values": lambda: cassette("[" + "a," * 290_000 + "]"),
}


def write(name: str, path: Path) -> None:
    path.write_bytes(INPUTS[name]())


def main() -> None:
    # Inputs are made in another process, since a child's peak memory starts from its parent's.
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
        path = Path(folder, "input")
        for name in (name for name in INPUTS if all(word in name for word in sys.argv[1:])):
            writer.submit(write, name, path).result()
            seconds, megabytes, status, output = run_command(path)
            said = re.search(r"(?<=endpoint\.over_limit  in 1 exchange\n).*|Traceback|Error: .*|Linted.*", output)
            outcome = (said[0] if said else output).replace(f"{folder}/", "").strip()[:100]
            print(f"{name:36} {seconds:5.1f} s {megabytes:4.0f} MB  exit {status}  {outcome}", flush=True)


if __name__ == "__main__":
    main()
