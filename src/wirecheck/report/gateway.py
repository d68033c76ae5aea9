"""The check of a gateway, in the words that every format uses."""

import json
import shlex
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from wirecheck.gateway.baseline import tested
from wirecheck.gateway.differences import Disparity, Kind
from wirecheck.gateway.judging import GatewayEntry, GatewayResult, Sighting
from wirecheck.gateway.upstream_faults import FAULTS
from wirecheck.report.digest import stopped_words
from wirecheck.report.entries import listed, some_of
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.curl import curl_line
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.grouping import grouped
from wirecheck.wire.modes import MODES
from wirecheck.wire.text import counted, one_line
from wirecheck.wire.vocabulary import Severity

_SUBJECTS = {
    "request.arguments": "the arguments of earlier calls",
    "request.block": "blocks that the upstream's API lacks",
    "request.cache_marker": "cache markers",
    "request.copy": "one request reaches the upstream several times",
    "request.field": "fields of messages and tools",
    "request.is_error": "the mark of a failed tool",
    "request.media": "images and files",
    "request.model": "some requests go to another model than the rest",
    "request.name": "the names of speakers",
    "request.order": "the order of the conversation",
    "request.output_schema": "keywords of the output schema",
    "request.reasoning": "reasoning that is sent back",
    "request.result_media": "an image in a tool's result",
    "request.setting": "settings",
    "request.stream": "streaming",
    "request.strict": "strict",
    "request.system": "instructions",
    "request.text": "the text of messages",
    "request.thinking": "thinking is switched on or off against the request",
    "request.tool": "tools",
    "request.tool_kind": "tools other than functions",
    "request.tool_round": "earlier calls and their results",
    "request.tool_schema": "keywords of a tool's schema",
    "request.usage": "the request for usage in a stream",
    "request.whole": "the request",
    "reply.block": "blocks of the reply",
    "reply.call": "tool calls",
    "reply.call_id": "the ids of calls",
    "reply.choices": "choices",
    "reply.field": "fields of the reply",
    "reply.finish": "how the reply ended",
    "reply.logprobs": "logprobs",
    "reply.model": "the reply names another model",
    "reply.pace": "a stream is held back until the upstream has ended",
    "reply.reasoning": "reasoning",
    "reply.text": "the reply's text",
    "reply.usage": "token counts",
    "reply.whole": "the reply",
    "failure.gateway": "the gateway stopped listening after this case",
    "failure.stall": "an upstream that stalls",
    "failure.status": "the upstream's error status",
    "failure.stream": "a stream that the upstream breaks off",
}
_ASIDES = {
    Kind.INEXPRESSIBLE: "The other API has no place for",
    Kind.UNCOMPARED: "Not compared",
    Kind.UPSTREAM: "Caused by the upstream",
}
_NEVER_TESTED = (
    "embeddings, other routes, headers, stored responses, requests that OpenAI refuses or of over 100 kB, over "
    "8 at once, and replies with audio, a hosted tool, or a call to a custom tool that became a function"
)
_NAMED = 4
_LONGEST_BODY = 16_000


@dataclass(frozen=True)
class EntryView:
    entry: GatewayEntry

    @property
    def tone(self) -> str:
        return "bad" if self.entry.severity is Severity.ERROR else "warn"

    @property
    def summary(self) -> str:
        lead = self.entry.lead
        if lead.kind is Kind.CROSSED:
            return "replies to concurrent requests are mixed up"
        if lead.kind is Kind.INTERMITTENT:
            sightings = self.entry.sightings
            when = "at random" if any(each.pair.alone for each in sightings) else "only with concurrent requests"
            statuses = Counter(each.difference.name for each in sightings).most_common()
            counts = ", ".join(f"{count} with {status}" for status, count in statuses)
            return f"{counted(len(sightings), 'request')} failed {when}: {counts}"
        if lead.kind is Kind.REFUSED:
            return f"these do not reach the upstream: {some_of(self._cases)}"
        if lead.subject == "request.form":
            return f"the upstream's API would refuse these as written: {some_of(self._cases)}"
        if lead.subject == "reply.whole" and lead.kind is Kind.BROKEN:
            return f"a good reply does not reach the client: {some_of(self._cases)}"
        said: list[str] = []
        for group in grouped((each.difference for each in self.entry.sightings), lambda each: each.id):
            names = ", ".join(dict.fromkeys(each.name for each in group if each.name))
            if group[0].is_rule:
                said.append(f"also {group[0].id}" if said else RULES[lead.id].title)
            else:
                thing = group[0].kind if said else _SUBJECTS.get(lead.subject, "a setting")
                said.append(f"{thing}: {names}" if names not in ("", thing) else thing)
        return "; ".join(said)

    @property
    def where(self) -> str:
        return in_modes(self.entry.modes)

    @property
    def case(self) -> str:
        pair = self.entry.sightings[0].pair
        return f"{pair.probes[0]}@{pair.mode}"

    @property
    def again(self) -> str:
        """The option that makes the example again, with the upstream's part in it."""
        pair = self.entry.sightings[0].pair
        return " ".join(shlex.join(["--only", f"{probe}@{pair.mode}"]) for probe in pair.probes)

    @property
    def curl(self) -> str:
        return curl_line(self.entry.sightings[0].pair.sent.request)

    def sides(self, width: int = 300) -> list[tuple[str, str]]:
        return sides_of(self.entry.lead, width)

    @property
    def others(self) -> list[tuple[str, str]]:
        """An example of each further thing in the entry."""
        firsts = [group[0] for group in grouped(self.entry.sightings, _thing)]
        return [
            (
                f"{each.name or each.id} in {pair.probes[0]}@{pair.mode}",
                "; ".join(f"{label}: {text}" for label, text in sides_of(each, 200)),
            )
            for each, pair in firsts[1:]
        ]

    @property
    def bodies(self) -> list[tuple[str, str]]:
        """What crossed the wire in the example. The replies are left out where the request is at fault."""
        difference, pair = self.entry.sightings[0]
        arrived = pair.upstream.exchange if pair.upstream else None
        bodies = [("The client's request", _request(pair.sent))]
        bodies.append(("The upstream's request", _request(arrived) if arrived else "Nothing arrived."))
        if arrived and not difference.in_request:
            bodies.append(("The upstream's reply", _reply(arrived)))
        if not (arrived and difference.in_request):
            bodies.append(("The client's reply", _reply(pair.sent)))
        return bodies

    @property
    def _cases(self) -> list[str]:
        return _cases_of(self.entry.sightings)


class GatewayReport:
    def __init__(self, result: GatewayResult) -> None:
        self.result = result
        self.entries = [EntryView(entry) for entry in result.entries]

    @property
    def subject(self) -> str:
        return f"{self.result.target.model} at {self.result.target.base_url}"

    @property
    def tone(self) -> str:
        return "bad" if self.result.errors else "unsure" if self.result.caveat else "good"

    @property
    def headline(self) -> str:
        errors, warnings = len(self.result.errors), len(self.entries) - len(self.result.errors)
        if not errors and self.result.caveat:
            return f"Could not tell: {self.result.caveat}."
        found = counted(errors, "error") if errors else "no error"
        return f"Found {found}" + (f" and {counted(warnings, 'warning')}." if warnings else ".")

    @property
    def coverage(self) -> str:
        result = self.result
        routes = grouped(result.routes, result.routes.__getitem__)
        ways = "; ".join(f"{in_modes(modes)} to {result.routes[modes[0]]}" for modes in routes)
        cases = len({case for case, _ in tested(result)})
        return f"Sent {counted(cases, 'case')} in {counted(len(result.pairs), 'request')}, from {ways}."

    @cached_property
    def asides(self) -> list[tuple[str, str]]:
        """What is no fault of the gateway's, and what the run cannot speak of."""
        asides = []
        for kind, label in _ASIDES.items():
            groups = grouped((each for each in self.result.sightings if each.difference.kind is kind), _named)
            if names := sorted(_named(group[0]) + _in_cases(group) for group in groups):
                asides.append((label, ", ".join(names) + "."))
        untested = self.result.untested
        missing = [
            f"{in_modes(modes)}, since {one_line(untested[modes[0]], 160)}" for modes in grouped(untested, untested.get)
        ]
        if unasked := [mode for mode in MODES if mode not in self.result.openings]:
            missing.append(in_modes(unasked))
        asides.append(("Not tested", "; ".join([*missing, _NEVER_TESTED]) + "."))
        if self.result.stopped:
            asides.append(("Caution", stopped_words(self.result.stopped)))
        return asides


def in_modes(names: list[str]) -> str:
    """An API stands for both its modes where both are meant."""
    if len(names) == len(MODES):
        return "every mode"
    apis = grouped(names, lambda name: MODES[name].api)
    return listed([f"{MODES[modes[0]].api}*" if len(modes) > 1 else modes[0] for modes in apis])


def sides_of(difference: Disparity, width: int) -> list[tuple[str, str]]:
    """What went in and what came out, each with a label. Long values are shown from where they differ."""
    if difference.subject == "request.form":
        return [("it would say", one_line(str(difference.after), width))]
    if difference.before is None and difference.kind is not Kind.INVENTED:
        return [("client got", one_line(str(difference.after or difference.name), width))]
    texts = [_shown(difference.before), _shown(difference.after)]
    shared = next((at for at, (one, other) in enumerate(zip(*texts, strict=False)) if one != other), 0)
    if shared > width * 2 // 3:
        texts = ["…" + text[shared - width // 3 :] for text in texts]
    labels = ("client sent", "upstream got") if difference.in_request else ("upstream sent", "client got")
    return [(label, one_line(text, width)) for label, text in zip(labels, texts, strict=True)]


def _thing(sighting: Sighting) -> object:
    difference = sighting.difference
    return difference.after if difference.kind is Kind.REFUSED and len(sighting.pair.probes) == 1 else difference.key


def _cases_of(sightings: list[Sighting]) -> list[str]:
    """A request that several cases share names none of them in particular."""
    probes = [each.pair.probes for each in sightings]
    return list(dict.fromkeys(each[0] for each in probes if len(each) == 1)) or [" with ".join(probes[0][:_NAMED])]


def _in_cases(sightings: list[Sighting]) -> str:
    return f" (in {some_of(_cases_of(sightings))})" if sightings[0].difference.kind is Kind.UPSTREAM else ""


def _named(sighting: Sighting) -> str:
    difference = sighting.difference
    if difference.is_rule and not difference.name:
        return difference.id
    if sighting.pair.probes[0] in FAULTS:
        return f"{difference.name} ({difference.after})"
    if difference.kind is Kind.UPSTREAM:
        return f"status {difference.name}"
    return difference.name if difference.in_request else f"{difference.name} (reply)"


def _shown(value: object) -> str:
    return "nothing" if value is None else json.dumps(value, ensure_ascii=False)


def _request(exchange: Exchange) -> str:
    return f"{exchange.request.method} {exchange.request.url}\n{_text(exchange.request.body)}"


def _reply(exchange: Exchange) -> str:
    return f"{exchange.response.status or exchange.failure or 'No reply'}\n{_text(exchange.response.body)}"


def _text(body: bytes) -> str:
    rest = len(body) - _LONGEST_BODY
    return body[:_LONGEST_BODY].decode("utf-8", "replace") + (f"\n[… {rest:,} bytes left out]" if rest > 0 else "")
