"""Find out what an OpenAI-compatible endpoint really honours.

The names exported here are the public library. Every other module is private.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wirecheck.api.checking import check
    from wirecheck.api.errors import UsageError
    from wirecheck.api.judged import JudgedRun, load_run
    from wirecheck.engine.diagnosis import CannotCheck
    from wirecheck.library import (
        AnthropicReply,
        AnthropicStream,
        ApiError,
        ChatReply,
        ChatStream,
        Choice,
        ErrorKind,
        InvalidToolCall,
        ResponsesReply,
        ResponsesStream,
        StreamCut,
        StreamError,
        StreamFailed,
        StreamMalformed,
        ToolCall,
        Usage,
        assemble_anthropic,
        assemble_anthropic_async,
        assemble_chat,
        assemble_chat_async,
        assemble_response,
        assemble_response_async,
        classify_error,
        normalize_usage,
        validate_arguments,
        validate_tool_call,
    )

__all__ = [
    "AnthropicReply",
    "AnthropicStream",
    "ApiError",
    "CannotCheck",
    "ChatReply",
    "ChatStream",
    "Choice",
    "ErrorKind",
    "InvalidToolCall",
    "JudgedRun",
    "ResponsesReply",
    "ResponsesStream",
    "StreamCut",
    "StreamError",
    "StreamFailed",
    "StreamMalformed",
    "ToolCall",
    "Usage",
    "UsageError",
    "assemble_anthropic",
    "assemble_anthropic_async",
    "assemble_chat",
    "assemble_chat_async",
    "assemble_response",
    "assemble_response_async",
    "check",
    "classify_error",
    "load_run",
    "normalize_usage",
    "validate_arguments",
    "validate_tool_call",
]

_MODULES = {
    "CannotCheck": "engine.diagnosis",
    "JudgedRun": "api.judged",
    "UsageError": "api.errors",
    "check": "api.checking",
    "load_run": "api.judged",
}

if not TYPE_CHECKING:
    # Each name loads on first use, so that the command line starts without it.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"wirecheck.{_MODULES.get(name, 'library')}"), name)

    def __dir__():
        return [*globals(), *__all__]
