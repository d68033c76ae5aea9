"""What a probe asks for, and what it gets back."""

import json
import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

from wirecheck.rules.catalogue import check
from wirecheck.wire.answer import Answer, Candidate, Finish
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.modes import answer_of, prompt_of
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.reader import Reason
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Finding
from wirecheck.wire.text import quoted
from wirecheck.wire.toolcalls import ToolCall
from wirecheck.wire.usage import Usage

EMBEDDINGS = "/embeddings"
MODELS = "/models"

_THINKING = re.compile(r"\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)
_INTERRUPTIONS = (Reason.NO_REPLY, Reason.TIMED_OUT, Reason.BROKE_OFF)
_LOST_ON_THE_WAY = (*_INTERRUPTIONS, Reason.ENDED_EARLY, Reason.NO_FINISH_REASON)
_ABOUT_THE_PACE = (ErrorKind.RATE_LIMIT, ErrorKind.QUOTA, ErrorKind.TIMEOUT)


class Key(Enum):
    GIVEN = auto()
    WRONG = auto()
    NONE = auto()


@dataclass(frozen=True)
class Call:
    """A request that can be sent. Equal calls are sent once in a run, which is how probes share their controls."""

    path: str
    body: dict[str, Any] | bytes = b""
    method: str = "POST"
    key: Key = Key.GIVEN
    sample: int = 0
    """Tells apart the repeats of one request."""
    rerun: int = 0
    """Tells apart the repeats of a whole experiment."""
    exclusive: bool = False
    """Sent with nothing else in flight, since batching changes both timing and late tokens."""
    retried: bool = True
    pause: float = 0.0
    """Seconds to wait before it is sent."""
    may_run_dry: bool = True
    """Whether its limit may rightly run out before any text comes."""
    prompt: Prompt | None = field(default=None, repr=False)
    """What the body was written from."""

    @property
    def fields(self) -> dict[str, Any]:
        return as_dict(self.body)

    @cached_property
    def request(self) -> tuple[object, ...]:
        """Equal for all the repeats of one request."""
        body = self.body if isinstance(self.body, bytes) else json.dumps(self.body, sort_keys=True)
        return self.method, self.path, self.key, body

    def plus(self, **fields: Any) -> "Call":
        return replace(self, body=self.fields | fields, prompt=None)

    def minus(self, *names: str) -> "Call":
        return replace(self, body={k: v for k, v in self.fields.items() if k not in names}, prompt=None)

    def streaming(self, stream: bool = True) -> "Call":
        return self.plus(stream=True) if stream else self


@dataclass(eq=False)
class Reply:
    """One attempt at a call, with its keys masked."""

    position: int
    reading: Reading = field(repr=False)
    call: Call | None = field(default=None, repr=False)
    """None for a reply that was recorded earlier."""
    unmasked: Reading | None = field(default=None, repr=False)
    """Only for what must be sent back, such as a model's name or an id. Nothing from it may be shown or stored."""
    alone: bool = True
    """Whether nothing else was in flight."""
    first_attempt: "Reply | None" = field(default=None, repr=False)
    """Where this is a retry."""

    @property
    def exchange(self) -> Exchange:
        return self.reading.exchange

    @property
    def status(self) -> int:
        return self.reading.status

    @property
    def headers(self) -> dict[str, str]:
        return self.exchange.response.headers

    @property
    def body(self) -> dict[str, Any]:
        return as_dict(self.reading.json)

    @cached_property
    def prompt(self) -> Prompt:
        return (self.call and self.call.prompt) or prompt_of(self.reading) or Prompt()

    @cached_property
    def answer(self) -> Answer:
        return answer_of(self.reading)

    @cached_property
    def findings(self) -> list[Finding]:
        return check(self.reading)

    @property
    def to_send_back(self) -> Answer:
        return answer_of(self.unmasked) if self.unmasked else self.answer

    @property
    def first(self) -> Candidate:
        return next(iter(self.answer.candidates), Candidate())

    @cached_property
    def text(self) -> str:
        """The answer, without any thinking that came before it."""
        thinking = _THINKING.match(self.first.text)
        return self.first.text[thinking.end() :] if thinking else self.first.text

    @property
    def thought(self) -> str:
        return self.first.reasoning + self.first.text.removesuffix(self.text)

    @property
    def calls(self) -> list[ToolCall]:
        return self.first.calls

    @property
    def usage(self) -> Usage:
        return self.reading.usage or Usage()

    @property
    def hit_limit(self) -> bool:
        """Whether it says that the limit ended it."""
        return self.first.finish is Finish.LIMIT

    @cached_property
    def ran_out(self) -> bool:
        """Whether it may be cut short, by its own word or by its count: some servers never admit to a limit."""
        limit = (prompt_of(self.reading, with_forms=False) or Prompt()).limit
        at_limit = limit is not None and self.usage.output_tokens in (limit, limit + 1)
        return at_limit or self.first.finish in (Finish.LIMIT, Finish.INCOMPLETE)

    @cached_property
    def failure(self) -> str | None:
        """Why the reply cannot be used, if it cannot."""
        end, error = self.reading.end, self.reading.error
        if error:
            said = f" {quoted(error.message, 110)}" if error.message else ""
            return f"HTTP {self.status}{'' if self.status >= 400 else ' that carries the error'}{said}"
        # JSON shows by itself that a body is whole. A stream has only its finish reason for that.
        whole_body = end.reason == Reason.NO_FINISH_REASON and not self.reading.streamed
        return None if end.complete or whole_body else end.detail

    @property
    def empty(self) -> bool:
        """Usable in form, but with no answer in it and no limit to blame."""
        first = self.first
        if self.failure or not self.answer.candidates or first.text or first.calls or first.refusal:
            return False
        return not (self.ran_out and (first.reasoning or self.call is None or self.call.may_run_dry))

    @property
    def interrupted(self) -> bool:
        """Whether the connection broke, or time ran out, before the reply's end."""
        return self.reading.end.reason in _INTERRUPTIONS

    @property
    def retryable(self) -> bool:
        """Whether this failure is of a kind that the same request may not meet again."""
        if error := self.reading.error:
            return error.retryable
        return bool(self.failure) and self.reading.end.reason in _LOST_ON_THE_WAY

    @property
    def spoiled(self) -> bool:
        """Whether an application could not use it, for any cause but a refusal or the size of the reply."""
        garbled = self.reading.ok and self.failure and not (self.reading.error or self.reading.over_limit)
        return bool(self.retryable or garbled or self.empty)

    @property
    def throttled(self) -> bool:
        """Whether it says more about our pace, patience or account than about the request."""
        error = self.reading.error
        return bool(error and error.kind in _ABOUT_THE_PACE) or self.reading.end.reason == Reason.TIMED_OUT
