"""The ways in which a stream can fail to give a whole reply."""

from typing import Any

from wirecheck.wire.apis.anthropic.assembler import AnthropicReply
from wirecheck.wire.apis.chat.assembler import ChatReply
from wirecheck.wire.apis.responses.assembler import ResponsesReply
from wirecheck.wire.errors import ApiError
from wirecheck.wire.text import one_line


class StreamError(Exception):
    """The reply is not whole. `partial` holds what arrived."""

    def __init__(self, message: str, partial: ChatReply | ResponsesReply | AnthropicReply) -> None:
        super().__init__(message)
        self.partial = partial

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets the error cross to another process, as from a worker pool."""
        return type(self), (str(self), self.partial)


class StreamCut(StreamError):
    """The stream ended, or its connection broke, before the reply said that it was finished."""


class StreamMalformed(StreamError):
    """A chunk could not be read, so that part of the reply may be lost, or the stream went past a limit."""


class StreamFailed(StreamError):
    """The server reported a failure after its 200. `error` describes it."""

    def __init__(self, error: ApiError, partial: ChatReply | ResponsesReply | AnthropicReply) -> None:
        super().__init__(f"the server reported an error ({error.kind}): {one_line(error.message, 300)}", partial)
        self.error = error

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.error, self.partial)
