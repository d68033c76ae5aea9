"""Reads each reply of a soak by every rule, counts it, and keeps one example of each thing that it sees."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from wirecheck.engine.rates import FAILED, pooled, rate
from wirecheck.engine.reasons import in_words
from wirecheck.experiment.calls import Reply
from wirecheck.rules.catalogue import RULES, check
from wirecheck.rules.conversation import Conversations
from wirecheck.soak.cache import CacheMeter
from wirecheck.soak.samples import BAD_ARGUMENTS, BAD_OUTPUT, NO_CALL, Sample, sample_of
from wirecheck.soak.tally import SampleTally
from wirecheck.soak.workload import Template
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.jsontext import as_dict, as_str
from wirecheck.wire.measures import Measures, Soak
from wirecheck.wire.run import Finding, Rate, Result, RunRate
from wirecheck.wire.text import one_line
from wirecheck.wire.vocabulary import Severity, Verdict

UNUSABLE, MISSED = "unusable", "missed"
"""The layers of a soak's results: one for each cause of failure, and one for each way to miss what was asked."""
MOST_BACKENDS = 32
_OTHER_BACKENDS = "(others)"

_Kind = tuple[str, str]
"""A mode, and a kind of reply in it. A rule's rate is over the kinds that broke it."""


class _Group(NamedTuple):
    concurrency: str
    mode: str
    backend: str


class _Example(NamedTuple):
    position: int
    detail: str


class Collector:
    def __init__(self) -> None:
        self.whole = SampleTally()
        """The counts so far, without times."""
        self.examples: list[Exchange] = []
        self.bugs: list[str] = []
        self._tallies: defaultdict[_Group, SampleTally] = defaultdict(SampleTally)
        self._backends: set[str] = set()
        self._conversations = Conversations()
        self._cache = CacheMeter()
        self._kinds: Counter[_Kind] = Counter()
        self._hits: defaultdict[str, Counter[_Kind]] = defaultdict(Counter)
        self._shown: set[object] = set()
        self._findings: dict[str, Finding] = {}
        self._results: dict[str, _Example] = {}
        self._failures: defaultdict[str, list[int]] = defaultdict(list)

    def add(
        self, reply: Reply, template: Template, concurrency: int, span: tuple[float, float], in_flight: int
    ) -> Sample:
        findings = check(reply.reading, self.bugs, self._conversations)
        sample = sample_of(reply, tuple(each.id for each in findings), template.call_due)
        sample = sample._replace(cache=self._cache.add(reply, *span))
        mode, backend = template.mode.name, one_line(_backend_of(reply), 60)
        if backend not in self._backends and len(self._backends) >= MOST_BACKENDS:
            backend = _OTHER_BACKENDS
        self._backends.add(backend)
        self._tallies[_Group(str(concurrency), mode, backend)].add(sample, *span, in_flight)
        self.whole.add(sample._replace(timing=None))
        # A rule on tools or formats has no chance in most replies, which must not water its rate down.
        tools = "calls" if reply.calls else "tools" if reply.prompt.tools else "no tools"
        kinds = {"": "any", "tools": tools, "structured": "format" if reply.prompt.output else "no format"}
        self._kinds.update((mode, kind) for kind in kinds.values())
        for finding in findings:
            self._hits[finding.id][mode, kinds.get(finding.layer, "any")] += 1
        self._keep_if_new(reply, (mode, " ".join(kinds.values())), sample, findings)
        return sample

    def _keep_if_new(self, reply: Reply, kind: _Kind, sample: Sample, findings: list[Finding]) -> None:
        """A good reply of each kind is kept too, since it shows which rules had a chance."""
        position, usable = len(self.examples), not sample.cause
        details = {f"{MISSED}.{name}": detail for name, detail in sample.misses.items()}
        details |= {} if usable else {f"{UNUSABLE}.{sample.cause}": reply.failure or ""}
        own = (kind, min(2, len(reply.calls))) if usable else (kind[0], sample.cause)
        new = {own, *details, *((each.id, usable) for each in findings)} - self._shown
        if not new:
            return
        self._shown |= new
        self.examples.append(reply.exchange)
        if not usable:
            self._failures[kind[0]].append(position)
        self._results |= {name: _Example(position, detail) for name, detail in details.items() if name in new}
        for finding in (each for each in findings if (each.id, usable) in new):
            first = self._findings.get(finding.id, finding)
            self._findings[finding.id] = replace(first, exchanges=(*first.exchanges, position))

    def soak(self) -> Soak:
        backends = sorted(self._by(lambda group: group.backend), key=lambda each: (not each.name, each.name))
        return Soak(
            next(iter(self._by(lambda _: "")), Measures()),
            self._by(lambda group: group.concurrency),
            self._by(lambda group: group.mode),
            tuple(backends) if any(self._backends) else (),
            cache_by_round=self._cache.by_round,
        )

    def _by(self, name_of: Callable[[_Group], str]) -> tuple[Measures, ...]:
        merged: defaultdict[str, SampleTally] = defaultdict(SampleTally)
        for group, tally in self._tallies.items():
            merged[name_of(group)].merge(tally)
        return tuple(tally.measures(name) for name, tally in merged.items())

    def findings(self) -> tuple[Finding, ...]:
        found = (self._findings[name] for name in RULES if name in self._findings)
        return tuple(sorted(found, key=lambda finding: list(Severity).index(finding.severity)))

    def rates(self) -> tuple[RunRate, ...]:
        modes = [
            replace(rate(each.name, each.unusable.count, each.unusable.of), exchanges=tuple(self._failures[each.name]))
            for each in self._by(lambda group: group.mode)
        ]
        rates = [replace(pooled(FAILED, modes), exchanges=())] if modes else []
        for name, hits in self._hits.items():
            kinds = {mode: [kind for kind in hits if kind[0] == mode] for mode, _ in hits}
            counts = (
                (mode, sum(map(hits.__getitem__, own)), sum(map(self._kinds.__getitem__, own)))
                for mode, own in kinds.items()
            )
            rates.append(pooled(name, (rate(*each) for each in counts)))
        return tuple(rates)

    def results(self) -> tuple[Result, ...]:
        """What was missed may be the model's doing, so it is observed and accuses no one."""
        whole, results = self.whole.measures(), []
        missed = {
            NO_CALL: (whole.calls_made, "soak_no_call"),
            BAD_ARGUMENTS: (whole.arguments_fit, "soak_bad_arguments"),
            BAD_OUTPUT: (whole.output_fits, "soak_bad_output"),
        }
        for name, (position, detail) in self._results.items():
            layer, _, what = name.partition(".")
            if layer == UNUSABLE:
                seen, reason = Rate(whole.causes[what], whole.unusable.of), "soak_unusable" if detail else "soak_empty"
            else:
                fits, reason = missed[what]
                seen = Rate(fits.of - fits.count, fits.of)
            facts = {"failed": seen.failed, "of": seen.of, "detail": detail[:300]}
            verdict = Verdict.BROKEN if layer == UNUSABLE else Verdict.ALTERED
            shown = Result(name, verdict, in_words(reason, facts), exchanges=(position,), facts=facts)
            results.append(replace(shown, reason=reason, deciding=(position,), cause=name, rate=seen))
        return tuple(sorted(results, key=lambda each: (each.layer != UNUSABLE, -each.facts["failed"])))


def _backend_of(reply: Reply) -> str:
    return next((as_str(as_dict(document).get("provider")) for _, document in reply.reading.documents), "")
