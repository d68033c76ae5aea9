"""What a probe asks for, and what it gets back."""

import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

from wirecheck.wire.apis.chat.assembler import Choice, ToolCall
from wirecheck.wire.exchange import Ending, Exchange
from wirecheck.wire.jsontext import as_dict, as_list, parse_json, to_json_text
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.text import quoted
from wirecheck.wire.usage import Usage

CHAT = "/chat/completions"
RESPONSES = "/responses"
EMBEDDINGS = "/embeddings"
MODELS = "/models"

_THINKING = re.compile(r"\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)


class Key(Enum):
    GIVEN = auto()
    WRONG = auto()
    NONE = auto()


@dataclass(frozen=True)
class Call:
    """Equal calls are sent once in a run, which is how probes share their controls."""

    path: str
    body: dict[str, Any] | bytes = b""
    method: str = "POST"
    key: Key = Key.GIVEN
    sample: int = 0
    """Tells apart the repeats of one request."""
    alone: bool = False
    """Sent with nothing else in flight, since batching changes both timing and late tokens."""
    retried: bool = True
    pause: float = 0.0
    """Seconds to wait before it is sent."""

    @property
    def fields(self) -> dict[str, Any]:
        return as_dict(self.body)

    def plus(self, **fields: Any) -> "Call":
        return replace(self, body=self.fields | fields)

    def minus(self, *names: str) -> "Call":
        return replace(self, body={name: value for name, value in self.fields.items() if name not in names})

    def reworded(self, old: str, new: str) -> "Call":
        return replace(self, body=parse_json(to_json_text(self.body).replace(old, new)))

    def again(self, sample: int) -> "Call":
        return replace(self, sample=sample)

    def quietly(self, sample: int = 0) -> "Call":
        return replace(self, sample=sample, alone=True)

    def streaming(self, stream: bool = True) -> "Call":
        return self.plus(stream=True) if stream else self


@dataclass
class Reply:
    """The last attempt at a call."""

    position: int
    reading: Reading = field(repr=False)
    unfinished: bool = False
    """It has no finish reason, though this server's other replies have: it broke off, whatever HTTP says."""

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

    @property
    def choices(self) -> list[Choice]:
        return self.reading.chat.choices if self.reading.chat else []

    @property
    def choice(self) -> Choice:
        return self.choices[0] if self.choices else Choice()

    @property
    def message(self) -> dict[str, Any]:
        """The first message of an unstreamed chat reply, as it was sent."""
        return as_dict(as_dict(next(iter(as_list(self.body.get("choices"))), None)).get("message"))

    @property
    def raw_text(self) -> str:
        return self.reading.response.text if self.reading.response else self.choice.text

    @cached_property
    def text(self) -> str:
        """The answer, without any thinking that came before it."""
        thinking = _THINKING.match(self.raw_text)
        return self.raw_text[thinking.end() :] if thinking else self.raw_text

    @property
    def thought(self) -> str:
        return self.choice.reasoning + self.raw_text.removesuffix(self.text)

    @property
    def calls(self) -> list[ToolCall]:
        return self.reading.response.tool_calls if self.reading.response else self.choice.tool_calls

    @property
    def finish_reason(self) -> str | None:
        return self.choice.finish_reason

    @property
    def hit_limit(self) -> bool:
        if response := self.reading.response:
            return response.status == "incomplete"
        return self.finish_reason == "length"

    @property
    def usage(self) -> Usage:
        return self.reading.usage or Usage()

    @property
    def said_all(self) -> bool:
        """Whether a stream reached its last event, whatever became of the connection afterwards."""
        if response := self.reading.response:
            return response.terminal is not None
        chat = self.reading.chat
        return bool(self.reading.streamed and chat and (chat.done or chat.finish_reason))

    @property
    def interrupted(self) -> bool:
        broke_off = self.exchange.ending in (Ending.NO_REPLY, Ending.CUT, Ending.TIMED_OUT) and not self.said_all
        return broke_off or self.unfinished

    @property
    def may_pass(self) -> bool:
        """Whether this failure is of a kind that the same request may not meet again."""
        return self.interrupted or bool(self.reading.error and self.reading.error.retryable)

    @property
    def garbled(self) -> bool:
        """A whole 200 that holds neither an answer nor an error."""
        return (
            self.status == 200
            and bool(self.trouble)
            and not (self.reading.error or self.interrupted or self.reading.over_limit)
        )

    @cached_property
    def trouble(self) -> str | None:
        """Why the reply cannot be used, if it cannot."""
        reading, error = self.reading, self.reading.error
        if error:
            said = f" {quoted(error.message, 110)}" if error.message else ""
            return f"HTTP {self.status}{'' if self.status >= 400 else ' that carries the error'}{said}"
        if self.interrupted or reading.over_limit:
            return reading.over_limit or self.exchange.failure or "the reply stops without a finish reason"
        if not reading.ok:
            return f"HTTP {self.status}"
        if not reading.streamed and reading.json is None:
            return f"HTTP {self.status} with a body that is not JSON"
        if reading.api is Api.CHAT and not self.choices:
            return f"HTTP {self.status} with no choices"
        return None
