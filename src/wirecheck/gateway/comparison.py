"""Finds every difference between the two sides of one request."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from wirecheck.gateway import picture
from wirecheck.gateway.differences import Disparity, Kind
from wirecheck.gateway.legality import objection_to
from wirecheck.gateway.other_fields import HINTS, THINKING
from wirecheck.gateway.pairs import RequestPair, marks_in
from wirecheck.gateway.replies import reply_differences
from wirecheck.gateway.requests import RequestComparison
from wirecheck.gateway.scripts import FIRST_WORD, LONG_PAUSE, PACED
from wirecheck.rules.catalogue import RULES, check
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.modes import DIALECTS, answer_of
from wirecheck.wire.prompt import INSTRUCTING
from wirecheck.wire.reader import EndKind
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.vocabulary import Severity

_SEEN_EXACTLY = (
    *("params.*", "structured.*", "tools.*_unasked", "tools.forced_not_called", "tools.strict_violated"),
    *("tools.history_lost", "tools.unknown_name", "tools.arguments_not_json", "tools.finish_without_calls"),
    *(
        "*.truncation_hidden",
        "*.limit_overrun",
        "endpoint.text_lost",
        "endpoint.markup_in_content",
        "endpoint.prompt_inflated",
    ),
    *("usage.*_outside", "usage.total_mismatch", "usage.zero", "usage.missing", "usage.not_streamed"),
    *("usage.output_too_low", "usage.reasoning_uncounted", "anthropic.start_count_wrong"),
)
"""These rules guess from one side what the comparison sees, or judge the model."""
_NOT_OF_THE_GATEWAY = (
    "endpoint.model_differs",
    "stream.held_back",
    "stream.not_closed",
    "stream.created_changes",
    "endpoint.timed_out",
)
"""A gateway exists to map names of models, and timing depends on the machine's load."""
_HARMFUL = ("responses.output_empty",)
"""A warning of a server, whose clients may know it. Where an answer went in, it is an error that SDKs read none."""
_OF_FORM = {
    name for name in RULES if not any(fnmatchcase(name, glob) for glob in (*_SEEN_EXACTLY, *_NOT_OF_THE_GATEWAY))
}


def compare(sent: Exchange, arrived: Sequence[Exchange], upstream_api: Api | None = None) -> list[Disparity]:
    """`upstream_api` says, where nothing arrived, whether the upstream could have been asked for this at all."""
    return differences_in(RequestPair((), sent, tuple(arrived)), upstream_api)


def differences_in(pair: RequestPair, upstream_api: Api | None = None) -> list[Disparity]:
    client, upstream = pair.client, pair.upstream
    if client.api not in DIALECTS or (upstream and upstream.api not in DIALECTS):
        return [Disparity("request.route", Kind.UNCOMPARED, (upstream or client).exchange.request.url)]
    if upstream is None:
        return [_of_refusal(client, upstream_api)]
    found = [*request_differences(client, upstream), *_of_repeats(pair, upstream), *_of_reply(upstream, client)]
    if pair.probes == (PACED,) and is_held_back(pair, LONG_PAUSE):
        before = f"half of the text, and the rest {LONG_PAUSE:g} s later"
        found.append(Disparity("reply.pace", Kind.CHANGED, "", before, "all at the end", is_minor=True))
    return found


def is_held_back(pair: RequestPair, pause: float) -> bool:
    """Whether the upstream paused so long after the first words, and the client got them only with the last."""
    response = pair.sent.response
    if not (pair.upstream and (pair.upstream.exchange.seconds or 0) >= pause and FIRST_WORD.encode() in response.body):
        return False
    times = [read.seconds for read in response.reads if read.end > response.body.index(FIRST_WORD.encode())]
    return bool(times) and times[-1] - times[0] < pause / 2


def _of_repeats(pair: RequestPair, last: Reading) -> Iterator[Disparity]:
    """Each answer is paid for. A gateway may try again after a failure, and ask once for each of `n` choices."""
    if len(pair.arrived) == 1 or pair.client.request.get("n") not in (None, 1):
        return
    marks = set(marks_in(last.exchange.request.body))
    alike = (Reading(each) for each in pair.arrived if set(marks_in(each.request.body)) == marks)
    if (answered := sum(each.api in DIALECTS and each.ok and each.end.complete for each in alike)) > 1:
        yield Disparity("request.copy", Kind.INVENTED, "", {"requests": 1}, {"requests": answered})


def request_differences(client: Reading, upstream: Reading) -> list[Disparity]:
    """What the upstream's API would refuse is said only where no other fault may be the reason."""
    comparison = RequestComparison(DIALECTS[client.api], client.request, DIALECTS[upstream.api], upstream.request)
    found = comparison.differences()
    if any(map(_may_be_refused, found)) or not (message := objection_to(upstream)):
        return found
    if objection_to(client) or _vendor_switches(client) or comparison.passes_on_the_inexpressible():
        return found
    return [*found, Disparity("request.form", Kind.BROKEN, "", None, message)]


def _vendor_switches(client: Reading) -> list[str]:
    """The fields with which other vendors turn thinking on or off in a chat request. OpenAI refuses them."""
    return sorted(client.request.keys() & THINKING) if client.api is Api.CHAT else []


def _may_be_refused(difference: Disparity) -> bool:
    if difference.kind is Kind.LOST:
        return difference.subject in ("request.tool_round", "request.text", "request.tool")
    return difference.severity is Severity.ERROR


def failure_of(reading: Reading) -> str:
    said = reading.error.message if reading.error else reading.exchange.failure or reading.end.detail
    return f"{reading.status or 'no reply'} {said}".strip()


def _of_refusal(client: Reading, upstream_api: Api | None) -> Disparity:
    if client.ok and client.end.complete:
        return Disparity("request.whole", Kind.LOST, "the gateway answered by itself")
    if picture.PATH.encode() in client.exchange.request.body:
        # A gateway that fetches images may be unable, or rightly unwilling, to ask a loopback address.
        return Disparity("request.whole", Kind.UNCOMPARED, f"an image at a loopback address (status {client.status})")
    if upstream_api in DIALECTS and 400 <= client.status < 500:
        nothing = RequestComparison(DIALECTS[client.api], client.request, DIALECTS[upstream_api], {})
        for each in nothing.differences():
            if each.kind is Kind.INEXPRESSIBLE and each.name not in HINTS:
                return each
        if upstream_api is Api.ANTHROPIC and all(each.role in INSTRUCTING for each in nothing.sent.messages):
            return Disparity("request.system", Kind.INEXPRESSIBLE, "a system prompt alone")
        roles = pairwise(each.role for each in nothing.sent.messages)
        if upstream_api is Api.ANTHROPIC and any(one == "assistant" and other in INSTRUCTING for one, other in roles):
            return Disparity("request.system", Kind.INEXPRESSIBLE, "a system turn after an assistant's")
        if switches := _vendor_switches(client):
            return Disparity("request.setting", Kind.INEXPRESSIBLE, switches[0])
    return Disparity("request.whole", Kind.REFUSED, str(client.status or "no reply"), None, failure_of(client))


def _of_reply(upstream: Reading, client: Reading) -> Iterator[Disparity]:
    if not (upstream.ok and upstream.end.complete):
        if client.ok and client.end.complete:
            yield Disparity("reply.whole", Kind.HIDDEN, "", failure_of(upstream), client.status)
        else:
            yield Disparity("reply.whole", Kind.UPSTREAM, str(upstream.status or "no reply"), failure_of(upstream))
        return
    own = {*marks_in(client.exchange.request.body), *marks_in(upstream.exchange.response.body)}
    if foreign := [mark for mark in marks_in(client.exchange.response.body) if mark not in own]:
        yield Disparity(
            "reply.whole", Kind.CROSSED, "", f"the reply to {min(own, default='')}", f"part of {foreign[0]}"
        )
    elif not client.assembled or client.error or client.end.kind is EndKind.CUT:
        yield Disparity("reply.whole", Kind.BROKEN, str(client.status or "no reply"), None, failure_of(client))
    else:
        yield from reply_differences(upstream, client)
        yield from _of_rules(upstream, client)


def _of_rules(upstream: Reading, client: Reading) -> Iterator[Disparity]:
    found = [each for each in check(client) if each.id in _OF_FORM and each.severity is not Severity.NOTE]
    behind = {each.id for each in check(upstream)} if found else set()
    for each in found:
        kind = Kind.UPSTREAM if each.id in behind else Kind.BROKEN
        is_harmful = each.id in _HARMFUL and any(it.text or it.calls for it in answer_of(upstream).candidates)
        yield Disparity(each.id, kind, "", None, each.summary, each.severity is Severity.WARNING and not is_harmful)
