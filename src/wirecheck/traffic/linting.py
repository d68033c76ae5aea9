"""Puts recorded traffic through the rules, and groups what they find."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from wirecheck.rules.catalogue import Findings, check
from wirecheck.traffic.damage import Damage
from wirecheck.traffic.files import read_traffic
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import as_str
from wirecheck.wire.reading import Reading
from wirecheck.wire.redaction import host_of
from wirecheck.wire.run import Finding, Run, RunTarget
from wirecheck.wire.vocabulary import Severity

_MOST_DAMAGE_KEPT = 100
_LONGEST_NAME = 200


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


class Lint:
    """Memory does not grow with the traffic, unless `keep` asks for what a run file needs."""

    def __init__(self, keep: bool = False) -> None:
        self.groups: dict[tuple[str, str], Group] = {}
        """By host and model."""
        self.passed_over = 0
        self.other_files = 0
        self.damaged = 0
        self.damage: list[Damage] = []
        """The first hundred."""
        self._keep = keep
        self._findings = Findings()
        self._exchanges: list[Exchange] = []

    def read(self, paths: Iterable[Path]) -> None:
        for item in read_traffic(paths, upstream=True, on_other_file=self._count_other_file):
            if isinstance(item, Exchange):
                self._add(item)
            else:
                self.damaged += 1
                if self.damaged <= _MOST_DAMAGE_KEPT:
                    self.damage.append(item)

    @property
    def linted(self) -> int:
        return sum(group.exchanges for group in self.groups.values())

    @property
    def bugs(self) -> list[str]:
        return self._findings.bugs

    def counts(self) -> Counter[Severity]:
        counts: Counter[Severity] = Counter()
        for group in self.groups.values():
            for tally in group.tallies.values():
                counts[tally.example.severity] += tally.count
        return counts

    def as_run(self) -> Run:
        """The target is named where all the traffic had the same one."""
        urls = (exchange.request.url for exchange in self._exchanges if Reading(exchange).api)
        bases, models = {_base_url(url) for url in urls}, {model for _, model in self.groups if model}
        target = RunTarget(*(min(names) if len(names) == 1 else "" for names in (bases, models)))
        return Run(target, (), tuple(self._findings.merged()), tuple(self._exchanges), bugs=tuple(self.bugs))

    def _count_other_file(self, _: Path) -> None:
        self.other_files += 1

    def _add(self, exchange: Exchange) -> None:
        reading = Reading(exchange)
        if self._keep:
            self._exchanges.append(exchange)
        if reading.api is None:
            self.passed_over += 1
            return
        if self._keep:
            found = self._findings.add(len(self._exchanges) - 1, reading)
        else:
            found = check(reading, self.bugs, self._findings.conversations)
        reply = reading.assembled
        model = as_str(reading.request.get("model")) or (reply.model if reply else "")
        key = host_of(exchange.request.url)[:_LONGEST_NAME], model[:_LONGEST_NAME]
        group = self.groups.get(key) or self.groups.setdefault(key, Group())
        group.exchanges += 1
        for finding in found:
            group.tallies.setdefault(finding.id, Tally(finding, exchange.source)).count += 1


def _base_url(url: str) -> str:
    for route in ("/chat/completions", "/responses", "/messages", "/embeddings", "/models"):
        if route in url:
            return url.rpartition(route)[0]
    return url
