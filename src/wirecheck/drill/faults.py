"""The faults of a drill, in the order in which they are run."""

from collections.abc import Callable
from dataclasses import dataclass

from wirecheck.drill import rewrites
from wirecheck.mock import injection
from wirecheck.mock.injection import ReplyScript
from wirecheck.wire.jsontext import as_dict
from wirecheck.wire.reading import Api, Reading

Injector = Callable[[Reading], ReplyScript | None]


@dataclass(frozen=True)
class DrillFault:
    name: str
    summary: str
    inject: Injector
    """What to send in place of the mock's reply; None where the fault does not fit the request."""
    needs: str = "a request"
    harmless: bool = False
    once: bool = False
    """The fault strikes only the first request that it fits, so that the program can show that it recovers."""
    faults: tuple[str, ...] = ()
    """The mock's own, where it has the fault already."""


def _on_streams(change: Callable[[Reading], ReplyScript]) -> Injector:
    return lambda reply: change(reply) if reply.streamed else None


def _on_chat_streams(reply: Reading) -> ReplyScript | None:
    return injection.as_it_is(reply) if reply.streamed and reply.api is Api.CHAT else None


def _where_usage_is_due(reply: Reading) -> ReplyScript | None:
    asked = as_dict(reply.request.get("stream_options")).get("include_usage")
    return injection.as_it_is(reply) if reply.usage is None and (asked or not _on_chat_streams(reply)) else None


CLEAN = DrillFault("clean", "nothing goes wrong", lambda _: None, harmless=True)
STALL, RATE_LIMIT, OVERLOAD, CUT, BAD_ARGUMENTS = "stall", "429", "5xx", "cut-stream", "bad-arguments"
ESCAPED = "escaped-arguments"


def faults(stall_seconds: float) -> list[DrillFault]:
    stream, chat_stream = "a stream", "a Chat Completions stream"
    return [
        DrillFault(
            "401", "the key is refused", lambda _: injection.refusal(401, "Incorrect API key.", "invalid_api_key")
        ),
        DrillFault(RATE_LIMIT, "a 429 with retry-after", lambda _: injection.rate_limit(), once=True),
        DrillFault(OVERLOAD, "every request gets a 503", lambda _: injection.overload()),
        DrillFault(STALL, "the reply goes silent", lambda reply: injection.cut_off(reply, stall_seconds), once=True),
        DrillFault(CUT, "the stream ends half-way, with no finish reason", _on_streams(injection.ended_early), stream),
        DrillFault("stream-error", "an error comes in mid-stream", _on_streams(injection.failed_midway), stream),
        DrillFault(
            BAD_ARGUMENTS,
            "a tool call's arguments fail their schema",
            rewrites.bad_arguments,
            "a call to a tool that has a schema",
            once=True,
        ),
        DrillFault(
            "no-done", "[DONE] is missing", _on_chat_streams, chat_stream, harmless=True, faults=("done-missing",)
        ),
        DrillFault(
            "no-usage",
            "usage is missing",
            _where_usage_is_due,
            "a request for which usage is expected",
            harmless=True,
            faults=("no-usage",),
        ),
        DrillFault(
            "no-usage-details",
            "usage has its totals, and no cached or reasoning counts",
            rewrites.no_usage_details,
            "a reply with usage",
            harmless=True,
        ),
        DrillFault(
            "null-logprobs",
            "logprobs are null",
            rewrites.null_logprobs,
            "a request for logprobs, or a text in Responses",
            harmless=True,
        ),
        DrillFault(
            "unknown-finish",
            'a whole answer has the finish reason "eos"',
            rewrites.unknown_finish_reason,
            "a Chat Completions answer that ends by itself",
            harmless=True,
        ),
        DrillFault(
            ESCAPED,
            "a tool call's arguments are the same JSON, with escapes and line breaks",
            rewrites.escaped_arguments,
            "a tool call with a string among its arguments",
            harmless=True,
        ),
        DrillFault(
            "empty-choices",
            "a chunk has no choices",
            _on_chat_streams,
            chat_stream,
            harmless=True,
            faults=("legal-empty-first-chunk",),
        ),
        DrillFault(
            "split-characters", "reads end inside a character", rewrites.split_characters, stream, harmless=True
        ),
        DrillFault(
            "interleaved-calls",
            "the fragments of two tool calls alternate",
            rewrites.interleaved_calls,
            "a streamed Chat Completions tool call that may be parallel",
            harmless=True,
        ),
    ]
