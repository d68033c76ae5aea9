"""A gateway in front of the mock, in which one plant changes requests or replies."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from wirecheck.hosting import asgi
from wirecheck.mock.api.errors import envelope
from wirecheck.mock.api.service import api_of
from wirecheck.mock.app import create_app
from wirecheck.mock.call import Hook, MockCall, Stage
from wirecheck.mock.injection import ReplyScript, obtain, perform
from wirecheck.wire.jsontext import as_dict, parse_json, to_json_bytes
from wirecheck.wire.sse import write_event, write_json

CHAT, RESPONSES, EMBEDDINGS = "/v1/chat/completions", "/v1/responses", "/v1/embeddings"
MESSAGES = "/v1/messages"
EVENT_NAME = "the name of an event that has no type"
KEY = "sk-blind-trial-0123456789"
_DONE = b"data: [DONE]\n\n"
_TOKEN_DELAY = 0.001


@dataclass
class Reply:
    """A stream has `events` and an empty `body`; any other reply has it the other way round."""

    status: int
    body: dict
    events: list[dict]

    @classmethod
    def read(cls, response):
        if "event-stream" not in response.headers["content-type"]:
            return cls(response.status, json.loads(response.body), [])
        lines = response.body.split(b"\n")
        return cls(response.status, {}, [json.loads(line[6:]) for line in lines if line.startswith(b"data: {")])

    def refuse(self, status, message):
        self.status, self.body, self.events = status, envelope(message, status=status), []

    def refuse_as_anthropic(self, status, message):
        error = {"type": "api_error" if status >= 500 else "invalid_request_error", "message": message}
        self.status, self.body, self.events = status, {"type": "error", "error": error}, []

    @property
    def choices(self):
        return [choice for holder in [self.body, *self.events] for choice in holder.get("choices") or ()]

    @property
    def deltas(self):
        return [choice["delta"] for choice in self.choices if "delta" in choice]

    @property
    def messages(self):
        """Whole messages, or deltas."""
        return [choice.get("message") or choice["delta"] for choice in self.choices]

    @property
    def calls(self):
        """Whole calls to functions, or their fragments."""
        return [call for message in self.messages for call in message.get("tool_calls", ()) if "function" in call]

    @property
    def responses(self):
        """Each copy of the response object."""
        return [event["response"] for event in self.events if "response" in event] or [self.body]

    @property
    def items(self):
        """Each copy of each output item."""
        announced = [event["item"] for event in self.events if "item" in event]
        return announced + [item for response in self.responses for item in response.get("output", ())]

    def keep_events(self, wanted):
        self.events = [event for event in self.events if wanted(event)]
        for number, event in enumerate(self.events):
            if "sequence_number" in event:
                event["sequence_number"] = number


@dataclass
class State:
    """What a planted server keeps between requests."""

    random: Random = field(default_factory=lambda: Random(0))
    seen: set[str] = field(default_factory=set)

    def one_in(self, count):
        return self.random.randrange(count) == 0


@dataclass(frozen=True)
class Plant:
    path: str = ""
    example: dict = field(default_factory=dict)
    personality: tuple[str, ...] = ()
    change_request: Callable[[dict], None] | None = None
    """Gets any JSON object, valid or not."""
    change_reply: Callable[[dict, Reply, State], None] | None = None
    """Gets only what the mock answered with 200, so a plant hides none of the mock's own refusals."""
    change_outcome: Callable[[MockCall], None] | None = None
    """For a fault that depends on what the wire does not show, such as why the model stopped."""


def planted(plant):
    """With an empty plant this is the control: the same gateway, which changes nothing."""
    hooks = [Hook(Stage.OUTCOME, plant.change_outcome, (api_of(plant.path),))] if plant.change_outcome else []
    mock, state = create_app(plant.personality, api_key=KEY, seed=0, token_delay=0, own_hooks=hooks), State()

    async def app(scope, receive, send):
        try:
            raw = await asgi.read_body(receive)
        except asgi.Disconnected:
            return
        request = _json_object(raw) if (scope["method"], scope["path"]) == ("POST", plant.path) else {}
        if request and plant.change_request:
            plant.change_request(request)
            raw = json.dumps(request).encode()
        response = (await obtain(mock, scope, raw)).exchange.response
        reply = Reply.read(response)
        if request and plant.change_reply and reply.status == 200:
            plant.change_reply(request, reply, state)
        headers = {name: value for name, value in response.headers.items() if name != "content-length"}
        if not reply.events:
            headers["content-type"] = "application/json"
            await asgi.send_reply(send, reply.status, headers, to_json_bytes(reply.body))
            return
        events = [*map(_write, reply.events), *([_DONE] if response.body.endswith(_DONE) else [])]
        frames = [frame for event in events for frame in (_TOKEN_DELAY, event)][1:]
        await perform(ReplyScript(reply.status, headers, frames), scope, receive, send)

    return app


def _write(event):
    if name := event.pop(EVENT_NAME, None):
        return write_event(to_json_bytes(event), name)
    return write_json(event)


def _json_object(raw):
    try:
        return as_dict(parse_json(raw))
    except ValueError:
        return {}
