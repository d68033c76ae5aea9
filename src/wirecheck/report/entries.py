"""Results and findings in one form, each joined to what its declaration says of it."""

from dataclasses import dataclass
from enum import StrEnum

from wirecheck.probes.catalogue import probe_of
from wirecheck.rules.catalogue import RULES
from wirecheck.wire.run import Finding, Result, Run
from wirecheck.wire.vocabulary import Verdict, layer_of, layer_rank

VERDICT_MEANINGS = {
    Verdict.HONOURED: "The effect was seen, and a control showed that it would not have come anyway.",
    Verdict.ACCEPTED: "The server answered 200, and there is no effect to look for.",
    Verdict.ALTERED: "It had an effect, but in another form.",
    Verdict.IGNORED: "The server answered 200, and it had no effect.",
    Verdict.REJECTED: "The server refused it with a 4xx, and accepts the same request without it.",
    Verdict.BROKEN: "It caused a 5xx, or a reply that cannot be used.",
    Verdict.INCONCLUSIVE: "The experiment could not decide.",
    Verdict.SKIPPED: "It was not run.",
}


class Standing(StrEnum):
    """Declared in the order in which a reader should meet them."""

    SILENT = "silent"
    DIFFERS = "differs"
    ERROR = "error"
    WARNING = "warning"
    UNDECIDED = "undecided"
    NOTE = "note"
    OBSERVED = "observed"
    MATCHES = "matches"
    SKIPPED = "skipped"

    @property
    def rank(self) -> int:
        return list(Standing).index(self)

    @property
    def is_problem(self) -> bool:
        return self.rank <= Standing.WARNING.rank

    @property
    def tone(self) -> str:
        return _TONES.get(self, "faint")


_TONES = {
    Standing.SILENT: "silent",
    Standing.DIFFERS: "bad",
    Standing.ERROR: "bad",
    Standing.WARNING: "warn",
    Standing.UNDECIDED: "unsure",
    Standing.MATCHES: "good",
}


@dataclass(frozen=True, slots=True)
class ReportEntry:
    id: str
    word: str
    """The verdict, or the severity."""
    standing: Standing
    summary: str
    source: Result | Finding
    """Whose exchanges show it: for a probe that differs in only one part, that part."""
    title: str = ""
    impact: str = ""
    remedy: str = ""
    method: str = ""
    hurts: tuple[str, ...] = ()
    parts: tuple["ReportEntry", ...] = ()

    @property
    def layer(self) -> str:
        return layer_of(self.id)

    @property
    def expected(self) -> str:
        """What OpenAI does, where a source says."""
        return " or ".join(self.source.expected) if isinstance(self.source, Result) and self.title else ""

    @property
    def place(self) -> str:
        return self.source.place if isinstance(self.source, Finding) else ""

    @property
    def is_finding(self) -> bool:
        return isinstance(self.source, Finding)

    @property
    def consequence(self) -> str:
        """In a line, what it means for an application."""
        if not self.is_finding:
            return self.impact if self.standing.is_problem else ""
        breaks = f" Breaks {', '.join(self.hurts)}." if self.hurts else ""
        return f"{self.title}.{breaks}" if self.title else ""

    @property
    def other_problems(self) -> list["ReportEntry"]:
        """The parts that go wrong in another way than the summary says."""
        return [part for part in self.parts if part.standing.is_problem and part.word != self.word]


def standing_of(result: Result) -> Standing:
    if not result.verdict.decided:
        return Standing.SKIPPED if result.verdict is Verdict.SKIPPED else Standing.UNDECIDED
    if result.differs:
        return Standing.SILENT if result.verdict in (Verdict.IGNORED, Verdict.ALTERED) else Standing.DIFFERS
    return Standing.MATCHES if result.expected else Standing.OBSERVED


def entries_of(run: Run) -> list[ReportEntry]:
    """One for each probe and each finding: by standing, then by layer."""
    wholes = {result.id for result in run.results if not result.is_part}
    parts: dict[str, list[ReportEntry]] = {identifier: [] for identifier in wholes}
    for result in run.results:
        if result.is_part and result.whole_id in wholes:
            parts[result.whole_id].append(_of_result(result, []))
    entries = [
        _of_result(result, parts.get(result.id, []))
        for result in run.results
        if not result.is_part or result.whole_id not in wholes
    ]
    entries += map(_of_finding, run.findings)
    return sorted(entries, key=lambda entry: (entry.standing.rank, layer_rank(entry.layer)))


def _of_result(result: Result, parts: list[ReportEntry]) -> ReportEntry:
    lead, summary = result, result.summary
    # Where OpenAI refuses, a part that is accepted differs, though the worst verdict is the expected one.
    if not result.differs and (odd := next((part for part in parts if part.standing.is_problem), None)):
        assert isinstance(odd.source, Result)
        lead, summary = odd.source, f"{odd.id.removeprefix(result.id + '.')}: {odd.summary}"
    probe = probe_of(result.id)
    words = (probe.title, probe.impact, probe.remedy, probe.method) if probe else ("", "", "", "")
    return ReportEntry(result.id, lead.verdict.value, standing_of(lead), summary, lead, *words, parts=tuple(parts))


def _of_finding(finding: Finding) -> ReportEntry:
    rule = RULES.get(finding.id)
    words = (rule.title, rule.explanation, rule.remedy) if rule else ("", "", "")
    standing, hurts = Standing(finding.severity.value), rule.hurts if rule else ()
    return ReportEntry(finding.id, finding.severity.value, standing, finding.summary, finding, *words, hurts=hurts)
