"""What a probe asks for, and what it gets back."""

import json
import re
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

from wirecheck.rules.catalogue import check
from wirecheck.wire.answer import Answer, Candidate, Finish
from wirecheck.wire.apis.responses.assembler import compactions_in
from wirecheck.wire.errors import ErrorKind
from wirecheck.wire.exchange import Exchange, Purpose
from wirecheck.wire.jsontext import as_dict, as_text
from wirecheck.wire.modes import answer_of, mode_of, prompt_of
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.reader import Reason
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Finding
from wirecheck.wire.text import quoted
from wirecheck.wire.toolcalls import ToolCall
from wirecheck.wire.usage import Usage

EMBEDDINGS = "/embeddings"
MODELS = "/models"

HEADROOMS = (1024, 3584)
"""The tokens that a model is given to think in: at first, and where that was too few. Many servers allow no
limit above 4,096."""
BACKEND_LABELS = ("provider", "x-litellm-model-id", "model")
"""The fields and headers in which a gateway names the backend that answered."""

_CHARACTERS_A_TOKEN = 4
_OPENING = 32
_WITH_A_DIGIT = re.compile(r"\w*\d\w*")
_LOST_ON_THE_WAY = (Reason.NO_REPLY, Reason.BROKE_OFF, Reason.ENDED_EARLY, Reason.NO_FINISH_REASON)
_ABOUT_THE_PACE = (ErrorKind.RATE_LIMIT, ErrorKind.QUOTA, ErrorKind.TIMEOUT)


Sample = int | str
"""A probe numbers its repeats. Where no other probe may share one, it has a name."""


class ReplyState(Enum):
    """What became of a request. A reply is in just one of these states."""

    ANSWERED = auto()
    OUT_OF_TOKENS = auto()
    """Thinking used up the room that the answer needed."""
    EMPTY = auto()
    """It is well formed, but has no answer in it and no limit to blame."""
    # In the states below, `Reply.failure` says what went wrong.
    REFUSED = auto()
    """An error or a redirect, which the same request would meet again."""
    TRANSIENT = auto()
    """An error or a break, which the same request may not meet again."""
    THROTTLED = auto()
    """A rate limit or a timeout. It says more about our pace or patience than about the request."""
    OUT_OF_QUOTA = auto()
    """A limit of the account, for which waiting does not help."""
    MALFORMED = auto()
    """A success that cannot be read."""
    TOO_LARGE = auto()
    """We stopped reading it."""


class Signature(NamedTuple):
    """Equal for failures that look alike."""

    status: int
    sort: str
    opening: str
    """Of the error's message, without its numbers. The rest may quote the request."""


class Key(Enum):
    GIVEN = auto()
    WRONG = auto()
    NONE = auto()


class Backend(NamedTuple):
    label: str
    name: str
    """What its replies have under the label."""


@dataclass(frozen=True)
class Call:
    """A request that can be sent. Equal calls are sent once in a run, which is how probes share their controls."""

    path: str
    body: dict[str, Any] | bytes = b""
    method: str = "POST"
    key: Key = Key.GIVEN
    sample: Sample = 0
    """Tells apart the repeats of one request."""
    rerun: str = ""
    """Tells apart the repeats of a whole experiment."""
    since: int = 0
    """The earliest sitting of a resumed run whose reply will do."""
    is_control: bool = False
    exclusive: bool = False
    """Sent with nothing else in flight, since batching changes both timing and late tokens."""
    retried: bool = True
    pause: float = 0.0
    """Seconds to wait before it is sent."""
    allow_empty_output: bool = True
    """Whether its limit may rightly run out before any text comes."""
    prompt: Prompt | None = field(default=None, repr=False)
    """What the body was written from."""
    headers: tuple[tuple[str, str], ...] = ()
    key_header: str = ""
    """Where the key goes, in place of the usual header."""
    headroom: int | None = None
    """How much of its limit is for thinking. None where no answer is needed, or the limit is itself on trial."""
    backend: Backend | None = None
    is_search: bool = False
    """It asks for something that we can do without, so no rule is held against its reply."""
    size: int = 0
    """A shorter body is padded to so many bytes, with white space."""
    may_store: bool = False
    """It is sent without `store: false`, since the server must keep the reply. That is deleted when the run ends."""

    @property
    def fields(self) -> dict[str, Any]:
        return as_dict(self.body)

    @cached_property
    def request(self) -> tuple[object, ...]:
        """Equal for all the repeats of one request."""
        body = self.body if isinstance(self.body, bytes) else json.dumps(self.body, sort_keys=True)
        body = body.ljust(self.size)
        request = self.method, self.path, self.key.name, body, self.headers, self.key_header
        return (*request, "may_store") if self.may_store else request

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
    purpose: Purpose = field(default_factory=Purpose)
    first_attempt: "Reply | None" = field(default=None, repr=False)
    """Where this is a retry."""
    copy_of: "Reply | None" = field(default=None, repr=False)
    """Where it came from a cache of replies."""
    number: int = 0
    """Its place in the order of sending."""
    is_steady: bool = False
    """Whether it is a failure that retries have been seen not to mend."""

    @property
    def alone(self) -> bool:
        return self.purpose.alone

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
    def mode_name(self) -> str:
        """Empty on a route without modes."""
        mode = mode_of(self.reading)
        return mode.name if mode else ""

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

    @property
    def text(self) -> str:
        """The answer, without any thinking that came before it."""
        return self.first.text

    @property
    def thought(self) -> str:
        return self.first.reasoning

    @property
    def thinking_tokens(self) -> int:
        """As counted, as left over in the total, or by the length of what is shown."""
        usage = self.usage
        if usage.reasoning_tokens:
            return usage.reasoning_tokens
        left_over = (usage.total_tokens or 0) - (usage.input_tokens or 0) - (usage.output_tokens or 0)
        shown = sum(len(each.reasoning) for each in self.answer.candidates) // _CHARACTERS_A_TOKEN
        return left_over if left_over > 0 and usage.input_tokens else min(shown, usage.output_tokens or shown)

    @property
    def written(self) -> int:
        """The characters of its text, thinking and calls."""
        texts = sum(len(each.text) + len(each.reasoning) for each in self.answer.candidates)
        return texts + sum(len(call.name) + len(call.arguments) for call in self.calls)

    @property
    def billed_output(self) -> int:
        """Thinking included. Where a server reports no usage, the length of the text stands in."""
        usage = self.usage
        by_total = (usage.total_tokens or 0) - (usage.input_tokens or usage.total_tokens or 0)
        return max(usage.output_tokens or 0, by_total) or self.written // _CHARACTERS_A_TOKEN

    def label(self, name: str) -> str:
        """A field or header by which backends can be told apart; `fields` is the shape of the reply."""
        first = as_dict(next((document for _, document in self.reading.documents if document), None))
        first = as_dict(first.get("response") or first.get("message")) or first
        if self.failure:
            return ""
        if name == "fields":
            return "" if self.reading.streamed else " ".join(sorted(first))
        return as_text(first.get(name)) or self.headers.get(name, "")

    @property
    def backend(self) -> str:
        """Where the reply names one."""
        return next(filter(None, map(self.label, BACKEND_LABELS[:-1])), "")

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
        """Why the reply cannot be read as an answer, in words."""
        end, error = self.reading.end, self.reading.error
        if error:
            said = f" {quoted(error.message, 110)}" if error.message else ""
            return f"HTTP {self.status}{'' if self.status >= 400 else ' that carries the error'}{said}"
        # JSON shows by itself that a body is whole. A stream has only its finish reason for that.
        whole_body = end.reason == Reason.NO_FINISH_REASON and not self.reading.streamed
        return None if end.complete or whole_body else end.detail

    @cached_property
    def signature(self) -> Signature:
        if error := self.reading.error:
            return Signature(self.status, "error", _WITH_A_DIGIT.sub("0", error.message[: 4 * _OPENING])[:_OPENING])
        return Signature(self.status, str(self.reading.end.reason), "")

    @property
    def state(self) -> ReplyState:
        if self.failure:
            return _state_of_failure(self.reading)
        if _reasoning_used_all_tokens(self):
            return ReplyState.OUT_OF_TOKENS
        return ReplyState.EMPTY if _is_empty(self) else ReplyState.ANSWERED

    @property
    def usable(self) -> bool:
        return self.state in (ReplyState.ANSWERED, ReplyState.OUT_OF_TOKENS)

    @property
    def throttled(self) -> bool:
        """Whether it failed for our pace, patience or account, and so says nothing about the request."""
        return self.state in (ReplyState.THROTTLED, ReplyState.OUT_OF_QUOTA)

    @property
    def retryable(self) -> bool:
        """Whether a client would send the request again."""
        return self.state in (ReplyState.TRANSIENT, ReplyState.THROTTLED)

    @property
    def should_retry(self) -> bool:
        """Whether we send it again. We also do so to learn whether a bad success came by chance."""
        return self.retryable or self.state in (ReplyState.MALFORMED, ReplyState.EMPTY)

    @property
    def needed_retry(self) -> bool:
        """Whether it took a retry, for a cause other than our pace."""
        return bool(self.first_attempt and self.first_attempt.status != 429)


def _state_of_failure(reading: Reading) -> ReplyState:
    if error := reading.error:
        if error.kind in _ABOUT_THE_PACE:
            return ReplyState.THROTTLED if error.retryable else ReplyState.OUT_OF_QUOTA
        return ReplyState.TRANSIENT if error.retryable else ReplyState.REFUSED
    if reading.end.reason == Reason.TIMED_OUT:
        return ReplyState.THROTTLED
    if reading.end.reason in _LOST_ON_THE_WAY:
        return ReplyState.TRANSIENT
    if not reading.ok:
        return ReplyState.REFUSED
    return ReplyState.TOO_LARGE if reading.over_limit else ReplyState.MALFORMED


def _reasoning_used_all_tokens(reply: Reply) -> bool:
    headroom = reply.call.headroom if reply.call else None
    if headroom is None or not reply.ran_out:
        return False
    if not (reply.text or reply.calls):
        return bool(headroom or reply.thought or reply.usage.reasoning_tokens)
    return bool(headroom) and reply.thinking_tokens > headroom * len(reply.answer.candidates)


def _is_empty(reply: Reply) -> bool:
    if not reply.answer.candidates or reply.text or reply.calls or reply.first.refusal:
        return False
    if reply.reading.response and compactions_in(reply.reading.response.output):
        return False
    if not reply.ran_out:
        return not (reply.thought and reply.prompt.stop)  # A stop string ended the thinking, and would again.
    return not (reply.thought or reply.call is None or reply.call.allow_empty_output)
