"""A run as every format lays it out: sections by standing, a tally for each layer, and what was left out."""

from collections import Counter
from dataclasses import dataclass

from wirecheck.probes.reasons import in_words
from wirecheck.report.entries import ReportEntry, Standing, entries_of
from wirecheck.report.timeline import duration
from wirecheck.wire.run import Run, Stop
from wirecheck.wire.text import counted
from wirecheck.wire.vocabulary import layer_rank

# The engine's reasons for leaving out what the user did not ask for.
_UNASKED = ("not selected", "the contract does not need it", "not part of --quick", "no part is selected")
_OTHER_APIS = {"responses": "the Responses API", "embeddings": "embeddings"}

HEADINGS = {
    Standing.SILENT: ("Silent differences", "The server answers 200 and does something else. No SDK will tell you."),
    Standing.DIFFERS: ("Other differences", "Refused, broken, or let through where OpenAI refuses."),
    Standing.ERROR: ("Errors in replies", "These break a real client or lose data."),
    Standing.WARNING: ("Warnings", "OpenAI does otherwise, and some clients care."),
    Standing.UNDECIDED: ("Inconclusive", "The experiment could not decide."),
    Standing.NOTE: ("Notes", "Legal, but worth knowing."),
    Standing.OBSERVED: ("Observed", "Measured, with no source on what OpenAI does."),
    Standing.MATCHES: ("As expected", "What OpenAI is documented to do, or what your own request expects."),
    Standing.SKIPPED: ("Skipped", "Not run."),
}
_COUNTED_AS = {
    Standing.UNDECIDED: "inconclusive",
    Standing.OBSERVED: "observed",
    Standing.MATCHES: "as expected",
    Standing.SKIPPED: "skipped",
}
_NOUNS = {Standing.SILENT: "silent difference", Standing.DIFFERS: "other difference"}


@dataclass(frozen=True, slots=True)
class Section:
    standing: Standing
    heading: str
    meaning: str
    entries: list[ReportEntry]


def tally_words(standing: Standing, number: int) -> str:
    return (
        f"{number} {_COUNTED_AS[standing]}"
        if standing in _COUNTED_AS
        else counted(number, _NOUNS.get(standing, standing.value))
    )


def is_unasked(entry: ReportEntry) -> bool:
    return entry.standing is Standing.SKIPPED and entry.summary in _UNASKED


def was_asked(entry: ReportEntry) -> bool:
    """A probe that is skipped but cites an exchange did ask, and found that there is no such thing here."""
    return entry.standing is not Standing.SKIPPED or (
        bool(entry.source.exchanges) and getattr(entry.source, "reason", "") not in tuple(Stop)
    )


class Digest:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.entries = [entry for entry in entries_of(run) if not is_unasked(entry)]
        self.by_id = {each.id: each for entry in self.entries for each in (entry, *entry.parts)}
        self.problems = [entry for entry in self.entries if entry.standing.is_problem]
        self.sections = [
            Section(standing, *HEADINGS[standing], entries) for standing in Standing if (entries := self.of(standing))
        ]

    def of(self, standing: Standing) -> list[ReportEntry]:
        return [entry for entry in self.entries if entry.standing is standing]

    @property
    def subject(self) -> str:
        target = self.run.target
        return " at ".join(filter(None, (target.model, target.base_url))) or "recorded traffic"

    @property
    def layers(self) -> dict[str, Counter[Standing]]:
        """Those that have something to count."""
        tallies: dict[str, Counter[Standing]] = {}
        for entry in sorted(self.entries, key=lambda entry: layer_rank(entry.layer)):
            tallies.setdefault(entry.layer, Counter())[entry.standing] += 1
        return {layer: tally for layer, tally in tallies.items() if set(tally) - {Standing.SKIPPED, Standing.NOTE}}

    @property
    def missing_apis(self) -> str:
        """One sentence, for a server that was asked for an API and lacks it."""
        missing = self._missing_layers()
        if len(missing) == len(_OTHER_APIS):
            return "This server has only Chat Completions for this model: no Responses API, no embeddings."
        hint = " If it has a model for them, name it with --embedding-model." if "embeddings" in missing else ""
        return f"This server does not offer {_OTHER_APIS[missing[0]]} for this model.{hint}" if missing else ""

    @property
    def skipped(self) -> dict[str, list[str]]:
        """Ids by reason, without what `missing_apis` covers."""
        missing = self._missing_layers()
        reasons: dict[str, list[str]] = {}
        for entry in self.of(Standing.SKIPPED):
            if entry.layer not in missing:
                reasons.setdefault(entry.summary, []).append(entry.id)
        return reasons

    @property
    def cautions(self) -> list[str]:
        """Why this run may say less than it should."""
        stopped = self.run.stopped
        return [
            *([f"The run stopped early: {in_words(stopped)}. What it had found is kept."] if stopped else []),
            *(f"A bug in wirecheck, not in the server: {bug}. Please report it." for bug in self.run.bugs),
        ]

    @property
    def cost(self) -> str:
        cost = self.run.cost
        if not cost.requests:
            return f"{counted(len(self.run.exchanges), 'recorded exchange')}, and no request sent"
        return (
            f"{counted(cost.requests, 'request')}, {cost.input_tokens:,} input and "
            f"{counted(cost.output_tokens, 'output token')}, {duration(cost.seconds)}"
        )

    def _missing_layers(self) -> list[str]:
        asked = {entry.layer for entry in self.of(Standing.SKIPPED) if was_asked(entry)}
        answered = {entry.layer for entry in self.entries if not entry.is_finding and entry.word != "skipped"}
        return [layer for layer in _OTHER_APIS if layer in asked - answered]
