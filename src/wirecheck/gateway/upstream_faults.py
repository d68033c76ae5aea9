"""What a gateway makes of an upstream that fails."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

from wirecheck.gateway.pairs import RequestPair
from wirecheck.mock import injection
from wirecheck.mock.injection import ReplyScript
from wirecheck.wire.exchange import Ending, Exchange
from wirecheck.wire.modes import answer_of
from wirecheck.wire.reader import EndKind, Reason
from wirecheck.wire.reading import Reading


class Handling(StrEnum):
    HIDDEN = "hidden"
    """The client is shown a success in place of the failure."""
    MADE_FINAL = "made final"
    """The failure would pass, and the client is told that it will not."""
    CHANGED = "changed"
    PASSED_ON = "passed on"
    UNDECIDED = "undecided"


Assessment = tuple[Handling, str]


class UpstreamFault(NamedTuple):
    name: str
    subject: str
    """The subject of the entry that lists its mishandling."""
    inject: Callable[[Reading], ReplyScript]
    """Makes the failure from a good reply."""
    judge: Callable[[Reading, Sequence[Exchange]], Assessment]
    streamed: bool = False
    in_call: bool = False


_OF_THE_SETUP = (401, 404)
"""The key and the model that the upstream refuses are the gateway's own, so it may call that a server error."""


def _on_status(reply: Reading, arrivals: Sequence[Exchange]) -> Assessment:
    injected = arrivals[-1].response
    if reply.ok:
        if reply.end.kind is EndKind.FAILED:
            return Handling.CHANGED, f"the {injected.status} became an error inside a {reply.status}"
        return Handling.HIDDEN, f"the {injected.status} became a {reply.status}, unless a fallback answered"
    if not reply.status:
        return Handling.CHANGED, f"the client got no reply: {reply.exchange.failure}"
    given, told = Reading(arrivals[-1]).error, reply.error
    if given and told and given.retryable and not told.retryable:
        label = told.code or told.type or told.kind
        return (
            Handling.MADE_FINAL,
            f"the {injected.status} became a {reply.status} ({label}), which clients do not retry",
        )
    if injected.status in _OF_THE_SETUP and reply.status >= 500:
        return Handling.PASSED_ON, f"the client got a {reply.status}"
    got = reply.exchange.response.headers
    lost = [name for name, value in injected.headers.items() if "content" not in name and got.get(name) != value]
    problems = [f"the {injected.status} became a {reply.status}"] if reply.status != injected.status else []
    problems += [f"lost or changed: {', '.join(lost)}"] if lost else []
    if problems:
        return Handling.CHANGED, "; ".join(problems)
    return Handling.PASSED_ON, f"the client got the {reply.status}" + (
        " and its headers" if reply.status == 429 else ""
    )


def _on_stall(reply: Reading, arrivals: Sequence[Exchange]) -> Assessment:
    seconds = reply.exchange.seconds or 0
    if reply.end.reason == Reason.TIMED_OUT:
        cancelled = all(arrival.ending is Ending.ABANDONED for arrival in arrivals)
        then = (
            "cancelled its request when the client left" if cancelled else "kept its request open after the client left"
        )
        return Handling.PASSED_ON, f"the gateway was still waiting after {seconds:.0f} s, and {then}"
    if reply.end.kind is not EndKind.FAILED and reply.end.reason not in (Reason.NO_REPLY, Reason.BROKE_OFF):
        return Handling.HIDDEN, f"the client got a {reply.status} after {seconds:.1f} s, unless a fallback answered"
    return Handling.PASSED_ON, f"the gateway gave up after {seconds:.1f} s, with {reply.status or 'no reply'}"


def _on_broken_stream(reply: Reading, arrivals: Sequence[Exchange]) -> Assessment:
    upstream, end = Reading(arrivals[-1]), reply.end
    if not (upstream.ok and upstream.streamed) or upstream.end.complete:
        return Handling.UNDECIDED, "the upstream gave the gateway no stream long enough to break"
    if end.kind is EndKind.FAILED:
        return Handling.PASSED_ON, "the client got " + ("an error event" if reply.ok else f"a {reply.status}")
    if end.kind is EndKind.MALFORMED:
        return Handling.CHANGED, f"the client got a reply that it cannot read: {end.detail}"
    if end.reason == Reason.TIMED_OUT:
        return Handling.CHANGED, "the client was left waiting"
    if end.reason in (Reason.BROKE_OFF, Reason.NO_REPLY):
        return Handling.PASSED_ON, "the client's connection was cut"
    if end.complete:
        made_up = next((each.finish_label for each in answer_of(reply).candidates), "")
        return Handling.HIDDEN, f'the gateway made up the finish reason "{made_up}"'
    done = bool(reply.chat and reply.chat.done)
    if upstream.end.reason == Reason.ENDED_EARLY:
        return (
            (Handling.CHANGED, "the gateway added [DONE]")
            if done
            else (Handling.PASSED_ON, "the stream ended as the upstream's did")
        )
    how = "cleanly with [DONE]" if done else "cleanly"
    return Handling.HIDDEN, f"the stream ended {how}, so SDKs raise no error"


def _refusing(status: int, message: str, code: str | None = None) -> UpstreamFault:
    return UpstreamFault(str(status), "failure.status", lambda _: injection.refusal(status, message, code), _on_status)


_SILENCE = ReplyScript(0, frames=[86_400.0], cut=True)
STALL, BAD_REQUEST = "failure.stall", "failure.400"
FAULTS = {
    "failure.cut_stream": UpstreamFault("cut stream", "failure.stream", injection.cut_off, _on_broken_stream, True),
    "failure.early_end": UpstreamFault("early end", "failure.stream", injection.ended_early, _on_broken_stream, True),
    "failure.stream_error": UpstreamFault(
        "stream error", "failure.stream", injection.failed_midway, _on_broken_stream, True
    ),
    "failure.cut_call": UpstreamFault("cut call", "failure.stream", injection.cut_off, _on_broken_stream, True, True),
    "failure.early_end_in_call": UpstreamFault(
        "early end in a call", "failure.stream", injection.ended_early, _on_broken_stream, True, True
    ),
    STALL: UpstreamFault("stall", "failure.stall", lambda _: _SILENCE, _on_stall),
    BAD_REQUEST: _refusing(400, "The request is not valid."),
    "failure.5xx": UpstreamFault("5xx", "failure.status", lambda _: injection.overload(), _on_status),
    "failure.429": UpstreamFault("429", "failure.status", lambda _: injection.rate_limit(), _on_status),
    "failure.404": _refusing(404, "The model does not exist.", "model_not_found"),
    "failure.401": _refusing(401, "The key is not valid.", "invalid_api_key"),
}
"""By the id of the case. A gateway may avoid an upstream for a while after one of the last three."""


def assessed(pair: RequestPair) -> Assessment:
    if not pair.arrived:
        return (
            Handling.UNDECIDED,
            f"the gateway answered {pair.client.status or 'nothing'} without calling the upstream",
        )
    handling, summary = FAULTS[pair.probes[0]].judge(pair.client, pair.arrived)
    return handling, summary + (f"; it asked the upstream {len(pair.arrived)} times" if len(pair.arrived) > 1 else "")
