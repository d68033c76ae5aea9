"""The server that a drilled program talks to: the mock, with one trouble in front of it."""

import time
from dataclasses import dataclass, replace

from wirecheck.drill.troubles import Trouble
from wirecheck.hosting import asgi
from wirecheck.mock import injection
from wirecheck.mock.app import create_app
from wirecheck.wire.exchange import Response
from wirecheck.wire.limits import BODY_BYTES, LimitExceeded
from wirecheck.wire.reading import Reading


@dataclass
class Visit:
    at: float
    reply: Reading
    """As it was sent to the program."""
    troubled: bool
    left_after: float | None = None
    """Seconds, if the program hung up before the reply's end."""


class Stage:
    def __init__(self, trouble: Trouble) -> None:
        self.visits: list[Visit] = []
        """The POST requests, as far as there is room to keep them."""
        self._trouble = trouble
        self._room = BODY_BYTES
        # A program names its own model. One seed gives every run the same replies.
        self._mock = create_app(("legal-any-model", *trouble.faults), seed=0, token_delay=0)

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        try:
            body = await asgi.read_body(receive)
        except asgi.Disconnected:
            return
        except LimitExceeded as error:
            await injection.perform(injection.refusal(413, str(error)), scope, receive, send)
            return
        arrived, reply = time.monotonic(), await injection.obtain(self._mock, scope, body)
        counts = scope["method"] == "POST"
        spent = self._trouble.once and any(visit.troubled for visit in self.visits)
        planted = self._trouble.plant(reply) if counts and reply.ok and not spent else None
        script = planted or injection.as_it_is(reply)
        sent = Response(script.status, script.headers, b"".join(f for f in script.frames if isinstance(f, bytes)))
        visit = Visit(arrived, Reading(replace(reply.exchange, response=sent)), planted is not None)
        self._room -= len(body) + len(sent.body)
        if counts and (self._room > 0 or not self.visits):
            self.visits.append(visit)
        visit.left_after = await injection.perform(script, scope, receive, send)
