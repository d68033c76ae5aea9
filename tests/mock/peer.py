"""Talks to the mock in process, and keeps each write apart."""

import asyncio
import json
from dataclasses import dataclass, field

from wirecheck.mock.app import create_app

WEATHER = {
    "name": "get_weather",
    "description": "Get the weather in a city",
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string"}, "unit": {"type": "string", "enum": ["celsius", "fahrenheit"]}},
        "required": ["city", "unit"],
        "additionalProperties": False,
    },
}
TOOLS = [{"type": "function", "function": WEATHER}]


def user(text):
    return {"role": "user", "content": text}


@dataclass
class Answer:
    status: int = 0
    headers: dict = field(default_factory=dict)
    writes: list = field(default_factory=list, repr=False)
    ending: str = "complete"

    @property
    def body(self):
        return b"".join(self.writes)

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def events(self):
        return [json.loads(line[6:]) for line in self.body.split(b"\n") if line.startswith(b"data: {")]

    @property
    def choice(self):
        assert self.status == 200, self.body
        return self.json["choices"][0]

    @property
    def text(self):
        return self.choice["message"]["content"]

    @property
    def arguments(self):
        return [json.loads(call["function"]["arguments"]) for call in self.choice["message"].get("tool_calls", [])]

    @property
    def prompt_tokens(self):
        return self.json["usage"]["prompt_tokens"]


class Peer:
    def __init__(self, *faults, patience=5.0, **options):
        self.app = create_app(faults, **{"seed": 1, "token_delay": 0} | options)
        self.patience = patience

    def chat(self, prompt="Hello there.", **fields):
        messages = [user(prompt)] if isinstance(prompt, str) else prompt
        return self.post("/chat/completions", messages=messages, **fields)

    def post(self, path, **fields):
        return self.send("POST", path, json.dumps({"model": "mock-1"} | fields).encode())

    def send(self, method, path, body=b"", key="right"):
        return asyncio.run(self.exchange(method, path, body, key))

    async def exchange(self, method, path, body, key):
        path, _, query = path.partition("?")
        headers = [(b"accept-encoding", b"gzip")] + ([(b"authorization", f"Bearer {key}".encode())] if key else [])
        headers += [(b"anthropic-version", b"2023-06-01")] * path.startswith("/messages")
        scope = {"method": method, "path": f"/v1{path}", "query_string": query.encode(), "headers": headers}
        answer, inbox = Answer(), asyncio.Queue()
        inbox.put_nowait({"type": "http.request", "body": body})

        async def send(message):
            if message["type"] == "http.response.start":
                answer.status = message["status"]
                answer.headers = {name.decode(): value.decode("latin-1") for name, value in message["headers"]}
            elif message["body"]:
                answer.writes.append(message["body"])

        try:
            await asyncio.wait_for(self.app(scope, inbox.get, send), self.patience)
        except ConnectionAbortedError:
            answer.ending = "cut"
        except TimeoutError:
            answer.ending = "timed out"
        return answer
