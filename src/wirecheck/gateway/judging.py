"""Makes entries of the differences in all pairs: one for each thing to fix, worst first."""

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from wirecheck.engine.routes import NO_SUCH_ROUTE
from wirecheck.gateway.across import reused_call_ids, strayed_models
from wirecheck.gateway.comparison import differences_in, failure_of
from wirecheck.gateway.differences import Disparity, Kind
from wirecheck.gateway.pairs import RequestPair
from wirecheck.gateway.upstream_faults import FAULTS, Handling, assessed
from wirecheck.wire.grouping import grouped
from wirecheck.wire.modes import DIALECTS, MODES
from wirecheck.wire.reading import Api
from wirecheck.wire.run import RunTarget, Stop
from wirecheck.wire.vocabulary import Severity

PLAIN = ("plain",)
_CONTENT = (
    *("text", "system", "order", "media", "result_media", "block"),
    *("tool_round", "call", "call_not_streamed", "choices", "tool_schema"),
)
_TELLING_WORDS = 6
_MUCH_THE_SAME = 0.9


class Sighting(NamedTuple):
    difference: Disparity
    pair: RequestPair


@dataclass(frozen=True)
class GatewayEntry:
    sightings: list[Sighting]
    """The first is the one to show: the worst, in the smallest request."""

    @property
    def lead(self) -> Disparity:
        return self.sightings[0].difference

    @property
    def id(self) -> str:
        return self.lead.id

    @property
    def severity(self) -> Severity:
        return self.lead.severity

    @property
    def modes(self) -> list[str]:
        seen = {each.pair.mode for each in self.sightings}
        return [name for name in MODES if name in seen]


@dataclass
class GatewayResult:
    target: RunTarget
    upstream: str = ""
    """Empty unless requests were forwarded to a real one."""
    pairs: list[RequestPair] = field(default_factory=list)
    stopped: Stop | None = None
    modes: tuple[str, ...] = ()
    """Those that the user chose with --mode."""
    _known: dict[RequestPair, list[Disparity]] = field(default_factory=dict, repr=False)

    @property
    def openings(self) -> dict[str, RequestPair]:
        """The last plain request in each mode."""
        return {pair.mode: pair for pair in self.pairs if pair.probes == PLAIN}

    @property
    def routes(self) -> dict[str, Api]:
        """The modes that reach the upstream, each with the API in which it does."""
        arrivals = ((mode, pair.upstream) for mode, pair in self.openings.items())
        return {mode: each.api for mode, each in arrivals if each and each.api and each.api in DIALECTS and each.ok}

    @property
    def untested(self) -> dict[str, str]:
        """The other modes, each with the reason."""
        routes = self.routes
        return {mode: _why_untested(pair) for mode, pair in self.openings.items() if mode not in routes}

    def differences(self, pair: RequestPair) -> list[Disparity]:
        if pair.found_no_gateway or (pair.probes == PLAIN and self._is_absent(pair)):
            return []
        if pair not in self._known:
            if pair.probes[0] in FAULTS:
                self._known[pair] = [*_of_failure(pair)]
            else:
                self._known[pair] = differences_in(pair, None if pair.upstream else self.routes.get(pair.mode))
        return self._known[pair]

    def _is_absent(self, opening: RequestPair) -> bool:
        """A gateway need not offer every API. It may say so with any reply but a server error."""
        if opening.upstream or any(MODES[mode].api is opening.client.api for mode in self.routes):
            return False
        return opening.client.status in NO_SUCH_ROUTE or 0 < opening.client.status < 500

    def has_failed(self, pair: RequestPair) -> bool:
        return any(each.is_failure for each in self.differences(pair))

    def fleeting(self) -> set[RequestPair]:
        """The requests that failed, though the same case got its answer at another time."""
        failed = {pair for pair in self.pairs if self.has_failed(pair)}
        working = {(pair.probes, pair.mode) for pair in self.pairs if pair not in failed and pair.client.ok}
        return {pair for pair in failed if (pair.probes, pair.mode) in working}

    def unconfirmed(self) -> list[Sighting]:
        """Faults that load or another request can cause, and that no request has shown alone in that mode."""
        faults = [each for each in self._seen() if each.difference.kind.is_fault and _needs_confirming(each.difference)]
        fleeting = self.fleeting()
        faults = [each for each in faults if not (each.difference.is_failure and each.pair in fleeting)]
        confirmed = {(each.difference.key, each.pair.mode) for each in faults if each.pair.alone}
        return [each for each in faults if (each.difference.key, each.pair.mode) not in confirmed]

    @cached_property
    def sightings(self) -> list[Sighting]:
        """Read this only when the last pair has been added."""
        doubtful = {(id(each.difference), each.pair) for each in self.unconfirmed()}
        repeated = {(pair.probes, pair.mode) for pair in self.pairs if pair.alone}
        found, fleeting = [], self.fleeting()
        for difference, pair in self._seen():
            is_repeated = not pair.alone and (pair.probes, pair.mode) in repeated
            if difference.is_failure and pair in fleeting:
                difference = _when_fleeting(pair)
            elif is_repeated and difference.subject == "request.whole":
                continue
            elif (id(difference), pair) in doubtful:
                difference = _when_overlapping(difference)
            found.append(Sighting(difference, pair))
        compared = [pair for pair in self.pairs if pair.upstream and pair.probes[0] not in FAULTS]
        return found + [Sighting(*each) for each in (*strayed_models(compared), *reused_call_ids(compared))]

    @cached_property
    def entries(self) -> list[GatewayEntry]:
        faults = sorted((each for each in self.sightings if each.difference.kind.is_fault), key=_order)
        return [
            GatewayEntry(group) for group in _with_same_cause(grouped(faults, lambda each: cause_of(each.difference)))
        ]

    @property
    def errors(self) -> list[GatewayEntry]:
        return [entry for entry in self.entries if entry.severity is Severity.ERROR]

    @property
    def caveat(self) -> str:
        """Why the absence of a fault proves nothing."""
        if self.stopped:
            return "the run stopped early"
        if missing := [mode for mode in self.modes if mode not in self.routes]:
            return f"{missing[0]} was asked for, and could not be tested"
        for mode, pair in self.openings.items():
            if pair.upstream and pair.upstream.api not in DIALECTS:
                return f"what arrives for {mode} cannot be read"
        return "" if self.routes else "no request reached the upstream"

    def _seen(self) -> Iterator[Sighting]:
        for pair in self.pairs:
            yield from (Sighting(difference, pair) for difference in self.differences(pair))
        last = next((pair for pair, following in pairwise(self.pairs) if following.found_no_gateway), None)
        if last and not last.found_no_gateway:
            yield Sighting(Disparity("failure.gateway", Kind.CRASHED, last.probes[0], None, "no connection next"), last)


def _why_untested(pair: RequestPair) -> str:
    if pair.upstream is None:
        if pair.client.status in NO_SUCH_ROUTE:
            return "the gateway lacks it"
        return "nothing reached the upstream, and the client got " + failure_of(pair.client)
    if pair.upstream.api not in DIALECTS:
        return f"the gateway calls {pair.upstream.exchange.request.url}, an API that wirecheck cannot read"
    return f"the upstream answered {failure_of(pair.upstream)}"


def _of_failure(pair: RequestPair) -> Iterator[Disparity]:
    fault, (handling, summary) = FAULTS[pair.probes[0]], assessed(pair)
    if handling is Handling.UNDECIDED:
        yield Disparity(fault.subject, Kind.UNCOMPARED, fault.name, None, summary)
    elif handling is not Handling.PASSED_ON:
        kind = Kind.HIDDEN if handling is Handling.HIDDEN else Kind.CHANGED
        yield Disparity(fault.subject, kind, fault.name, None, summary, is_minor=handling is Handling.CHANGED)


def _needs_confirming(difference: Disparity) -> bool:
    """A request that arrived is its own proof, and so is another request's mark in a reply."""
    return difference.kind not in (Kind.CROSSED, Kind.CRASHED) and (
        difference.subject == "request.whole" or not difference.in_request
    )


def _when_fleeting(pair: RequestPair) -> Disparity:
    """A 429 is the right way to say that there are too many requests."""
    status = pair.client.status
    name = str(status or "no reply")
    return Disparity("reply.whole", Kind.INTERMITTENT, name, None, failure_of(pair.client), is_minor=status == 429)


def _when_overlapping(difference: Disparity) -> Disparity:
    """A whole reply with other content can come only from another request."""
    if difference.subject.endswith(".whole") or difference.is_rule:
        return replace(
            difference, kind=Kind.UNCOMPARED, name="a fault that was not reproduced when the request was sent alone"
        )
    return replace(difference, subject="reply.whole", kind=Kind.CROSSED, name="")


def _order(sighting: Sighting) -> tuple[int, ...]:
    difference, pair = sighting
    worst = list(Severity).index(difference.severity), _harm(difference), list(Kind).index(difference.kind)
    is_doubtful = _needs_confirming(difference) and not pair.alone
    return *worst, is_doubtful, len(pair.probes) > 1, pair.probes != PLAIN, len(pair.sent.request.body)


def _harm(difference: Disparity) -> int:
    """What the model or the user reads comes before settings, and counts come last."""
    if difference.kind in (Kind.CRASHED, Kind.CROSSED, Kind.HIDDEN, Kind.INTERMITTENT):
        return 0
    thing = difference.subject.partition(".")[2]
    if thing in _CONTENT:
        return 1
    return 3 if thing in ("usage", "logprobs", "name") else 2


def cause_of(difference: Disparity) -> Hashable:
    """What happens to one thing is mended in one place. Failures have one cause where their messages begin alike."""
    if difference.kind in (Kind.CROSSED, Kind.INTERMITTENT) or difference.subject == "request.setting":
        return difference.id
    if difference.subject.endswith(".whole") or difference.subject == "request.form":
        unquoted = re.sub(r"'[^']*'|\"[^\"]*\"", "", str(difference.after))
        return difference.id, *re.findall(r"[A-Za-z]+", unquoted)[:_TELLING_WORDS]
    return difference.subject


def _with_same_cause(groups: list[list[Sighting]]) -> list[list[Sighting]]:
    merged: list[tuple[set[RequestPair], list[Sighting]]] = []
    for group in groups:
        lead, pairs = group[0].difference, {each.pair for each in group}
        if head := next((other for seen, other in merged if _is_symptom(lead, pairs, other[0].difference, seen)), None):
            head += group
        else:
            merged.append((pairs, group))
    return [group for _, group in merged]


def _is_symptom(fault: Disparity, pairs: set[RequestPair], worse: Disparity, its_pairs: set[RequestPair]) -> bool:
    """A rule that is broken only in the replies that have a worse fault is taken for a symptom of that."""
    if fault.id == worse.id == "reply.whole.broken":
        # Each API has its own words for a stream that is cut.
        return {pair.probes for pair in pairs} == {pair.probes for pair in its_pairs}
    if not fault.is_rule or worse.in_request or worse.subject in ("reply.usage", "reply.call_id"):
        return False
    if any(pair.probes == PLAIN for pair in its_pairs):
        # Nearly every reply has that fault, so to be among them says nothing.
        return worse.is_rule and len(pairs & its_pairs) >= _MUCH_THE_SAME * len(pairs | its_pairs)
    return pairs <= its_pairs
