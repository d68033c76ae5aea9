"""Puts recorded traffic through the rules, and groups what they find."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from wirecheck.rules.catalogue import Findings, check
from wirecheck.traffic.damage import Damage
from wirecheck.traffic.files import read_traffic
from wirecheck.traffic.gaps import Gap, gap_in
from wirecheck.traffic.passing import UNJUDGED, PassedOver, base_url, is_doubtful, reason_to_pass
from wirecheck.traffic.prefixes import PrefixWatch, billed
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import as_str
from wirecheck.wire.limits import MIB
from wirecheck.wire.price import Overcharge
from wirecheck.wire.reading import OF_ANTHROPIC, Api, Reading
from wirecheck.wire.redaction import host_of
from wirecheck.wire.run import Finding, LintCounts, PrefixBreak, Run, RunTarget
from wirecheck.wire.vocabulary import Severity

_MOST_DAMAGE_KEPT = 100
_LONGEST_NAME = 200
_MOST_BASES = 10_000
_MOST_DOUBTFUL_BYTES = 16 * MIB
_BYTES_BESIDE_BODIES = 4000


@dataclass(slots=True)
class Tally:
    """How often one rule was broken, and the first time."""

    example: Finding
    source: str
    count: int = 0


@dataclass(slots=True)
class Group:
    """The exchanges with one model on one host."""

    exchanges: int = 0
    tallies: dict[str, Tally] = field(default_factory=dict)
    breaks: dict[str, PrefixBreak] = field(default_factory=dict)
    """By the kind of change, in the order in which they first came."""
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0

    def overcharge(self, found: PrefixBreak) -> Overcharge:
        return Overcharge(
            self.input_tokens, self.output_tokens, cached=self.cached_tokens, lost_cache=found.lost_tokens
        )


@dataclass(slots=True)
class Passed:
    """How many exchanges or files were passed over, in whole or in part, for one reason, and the first."""

    source: str
    count: int = 0


class Lint:
    """Memory is bounded however long the traffic is, unless `keep` asks for what a run file needs."""

    def __init__(self, keep: bool = False) -> None:
        self.groups: dict[tuple[str, str], Group] = {}
        """By host and model."""
        self.passed_over: dict[PassedOver, Passed] = {}
        self.partly_judged: dict[Gap, Passed] = {}
        self.damaged = 0
        self.damage: list[Damage] = []
        """The first hundred."""
        self._keep = keep
        self._findings = Findings()
        self._prefixes = PrefixWatch()
        self._exchanges: list[Exchange] = []
        self._bases: set[str] = set()
        """The base URLs that were seen to serve one of our APIs."""
        self._doubtful: list[Exchange] = []
        self._doubtful_bytes = 0
        self._errors: Passed | None = None
        self._has_answer = False

    def read(self, paths: Iterable[Path]) -> None:
        for item in read_traffic(
            paths,
            upstream=True,
            on_other_file=lambda file: self._pass(PassedOver.UNKNOWN_FILE, str(file)),
            on_not_http=lambda file: self._pass(PassedOver.NOT_HTTP_FILE, str(file)),
        ):
            if isinstance(item, Exchange):
                self._add(item)
            else:
                self.damaged += 1
                if self.damaged <= _MOST_DAMAGE_KEPT:
                    self.damage.append(item)
        self._settle_doubts()
        if self._errors and not self._has_answer:
            self.partly_judged[Gap.ONLY_ERRORS] = self._errors

    @property
    def linted(self) -> int:
        return sum(group.exchanges for group in self.groups.values())

    @property
    def bugs(self) -> list[str]:
        return self._findings.bugs

    @property
    def is_whole(self) -> bool:
        """Whether there was something to judge, and all of it was judged."""
        unjudged = any(reason in UNJUDGED for reason in self.passed_over)
        gaps = self.partly_judged.keys() - {Gap.NO_REQUEST}
        return self.linted > 0 and not (unjudged or gaps or self.bugs)

    def counts(self) -> Counter[Severity]:
        counts: Counter[Severity] = Counter()
        for group in self.groups.values():
            for tally in group.tallies.values():
                counts[tally.example.severity] += tally.count
        return counts

    def as_run(self) -> Run:
        """The target is named where all the traffic had the same one."""
        bases = {base_url(exchange.request.url) for exchange in self._exchanges}
        models = {model for _, model in self.groups if model}
        target = RunTarget(*(min(names) if len(names) == 1 else "" for names in (bases, models)))
        passed = {str(reason): each.count for reason, each in self.passed_over.items()}
        partly = {str(gap): each.count for gap, each in self.partly_judged.items()}
        breaks = tuple(found for group in self.groups.values() for found in group.breaks.values())
        counts = LintCounts(self.linted, passed, self.damaged, tuple(map(str, self.damage)), partly, breaks)
        return Run(
            target, (), tuple(self._findings.merged()), tuple(self._exchanges), bugs=tuple(self.bugs), lint=counts
        )

    def _pass(self, reason: PassedOver, source: str) -> None:
        self.passed_over.setdefault(reason, Passed(source)).count += 1

    def _add(self, exchange: Exchange) -> None:
        reading = Reading(exchange)
        if reason := reason_to_pass(reading):
            self._pass(reason, exchange.source)
        elif is_doubtful(reading):
            self._doubtful.append(exchange)
            self._doubtful_bytes += len(exchange.request.body) + len(exchange.response.body) + _BYTES_BESIDE_BODIES
            if self._doubtful_bytes > _MOST_DOUBTFUL_BYTES:
                self._settle_doubts()
        else:
            if reading.api not in OF_ANTHROPIC and len(self._bases) < _MOST_BASES:
                self._bases.add(base_url(exchange.request.url)[:_LONGEST_NAME])
            self._examine(reading)

    def _settle_doubts(self) -> None:
        for exchange in self._doubtful:
            base = base_url(exchange.request.url)[:_LONGEST_NAME]
            # A path with no host, as httpmock records it, may be any vendor's.
            if base in self._bases and host_of(base):
                self._examine(Reading(exchange))
            else:
                self._pass(PassedOver.OTHER_API, exchange.source)
        self._doubtful, self._doubtful_bytes = [], 0

    def _examine(self, reading: Reading) -> None:
        exchange = reading.exchange
        if self._keep:
            self._exchanges.append(exchange)
            found = self._findings.add(len(self._exchanges) - 1, reading)
        else:
            found = check(reading, self.bugs, self._findings.conversations)
        if gap := gap_in(reading):
            self.partly_judged.setdefault(gap, Passed(exchange.source)).count += 1
        if reading.error or not reading.ok:
            self._errors = self._errors or Passed(exchange.source)
            self._errors.count += 1
        elif reading.api not in (Api.MODELS, Api.TOKEN_COUNT):
            self._has_answer = True
        reply = reading.assembled
        model = as_str(reading.request.get("model")) or (reply.model if reply else "")
        key = host_of(exchange.request.url)[:_LONGEST_NAME], model[:_LONGEST_NAME]
        group = self.groups.get(key) or self.groups.setdefault(key, Group())
        group.exchanges += 1
        for finding in found:
            group.tallies.setdefault(finding.id, Tally(finding, exchange.source)).count += 1
        if reading.assembled and not reading.error:
            self._follow_prefix(reading, group, key)

    def _follow_prefix(self, reading: Reading, group: Group, key: tuple[str, str]) -> None:
        usage = billed(reading)
        group.input_tokens += usage.input_tokens or 0
        group.cached_tokens += usage.cached_tokens or 0
        group.output_tokens += usage.output_tokens or 0
        if found := self._prefixes.add(reading, (*key, reading.api)):
            if first := group.breaks.get(found.change):
                found = replace(first, count=first.count + 1, lost_tokens=first.lost_tokens + found.lost_tokens)
            group.breaks[found.change] = found
