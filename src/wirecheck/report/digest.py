"""A run as every format lays it out: sections by harm, a tally for each layer, and what was left out."""

from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from wirecheck.engine.harm import Harm, harm_of
from wirecheck.engine.reasons import in_words
from wirecheck.engine.selection import UNASKED
from wirecheck.experiment.calls import Reply
from wirecheck.probes.catalogue import PROBES
from wirecheck.report.advice import Adviser
from wirecheck.report.apis import api_table
from wirecheck.report.entries import Category, ReportEntry, in_modes, listed
from wirecheck.report.evidence import ExchangeViews
from wirecheck.report.folding import by_any_id, by_cause, entries_of, skip_key
from wirecheck.report.not_sent import not_sent_words
from wirecheck.report.timeline import duration
from wirecheck.wire.budget import how_to_go_on
from wirecheck.wire.grouping import grouped
from wirecheck.wire.jsontext import as_dict, as_str, to_json_text
from wirecheck.wire.left_behind import left_behind_words
from wirecheck.wire.modes import DIALECTS, MODES
from wirecheck.wire.price import money
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.run import Result, Run, RunRate, Stop, single_checks
from wirecheck.wire.text import counted, one_line
from wirecheck.wire.vocabulary import Verdict, layer_rank

_IDS_NAMED = 6
_LONGEST_ERROR = 120
_API_TITLES = {str(api): dialect.title for api, dialect in DIALECTS.items()}

SEVERE = "severe"
_HEADINGS = {
    SEVERE: ("Loses data or breaks a client", "With status 200, your SDK reports no error."),
    "features": ("Refused or changed", "A feature is refused, has no effect, or works in another way."),
    "minor": ("Minor differences", "Counts, labels, the form of errors, and headers."),
    Category.MODEL_LIMIT: (
        "Limits of the model",
        "The model refuses these clearly, as some of the vendor's models do.",
    ),
    Category.UNDECIDED: ("Inconclusive", "The probe could not decide."),
    Category.NOTE: ("Notes", "Allowed by the API, but worth knowing."),
    Category.OBSERVED: ("Observed", "Measured but not judged: no source says what the API's vendor does."),
    Category.MATCHES: ("As expected", "What the API's vendor does, or what your own request expects."),
    Category.SKIPPED: ("Skipped", "Not run."),
}
_COUNTED_AS = {
    Category.MODEL_LIMIT: "refused by the model",
    Category.UNDECIDED: "inconclusive",
    Category.OBSERVED: "observed",
    Category.MATCHES: "as expected",
    Category.SKIPPED: "skipped",
}
_NOUNS = {Category.SILENT: "silent difference", Category.DIFFERS: "other difference"}


@dataclass(frozen=True, slots=True)
class Section:
    name: str
    heading: str
    meaning: str
    entries: list[ReportEntry]

    @property
    def is_problem(self) -> bool:
        return self.entries[0].category.is_problem


def section_of(entry: ReportEntry) -> str:
    if not entry.category.is_problem:
        return entry.category.value
    harm = min(harm_of(each.source) for each in entry.members)
    if harm <= Harm.BREAKS_CLIENT:
        return SEVERE
    return "features" if harm <= Harm.CHANGED else "minor"


def tally_words(category: Category, number: int) -> str:
    return (
        f"{number} {_COUNTED_AS[category]}"
        if category in _COUNTED_AS
        else counted(number, _NOUNS.get(category, category.value))
    )


class Digest:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.unfolded = [entry for entry in entries_of(run) if entry.reason not in UNASKED]
        """The entries before they are grouped by cause, with those about an absent API."""
        self.by_id = by_any_id(self.unfolded)
        self.entries = by_cause(entry for entry in self.unfolded if not entry.is_absent)
        self.apis = api_table(run)
        self.problems = [entry for entry in self.entries if entry.category.is_problem]
        self.sections = [
            Section(name := section_of(entries[0]), *_HEADINGS[name], entries)
            for entries in grouped(self.entries, section_of)
        ]
        self.views = ExchangeViews(run)
        self.adviser = Adviser(run, self.views)
        self._heads = {each.id: head for head in self.problems for whole in head.members for each in whole.family}

    def head_of(self, entry: ReportEntry) -> ReportEntry:
        """The entry under which a problem is listed."""
        return self._heads.get(entry.id, entry) if entry.category.is_problem else entry

    def with_same_cause(self, entry: ReportEntry) -> ReportEntry:
        """Gives any probe, part, mode or rule the others that have its cause."""
        head = self.head_of(entry)
        others = (each for each in head.members if entry.id not in {member.id for member in each.family})
        return replace(entry, same_cause=tuple(others))

    def listed_elsewhere(self, layer: str) -> list[str]:
        """The entries of other layers under which this one's problems stand."""
        others = (entry for entry in self.problems if entry.layer != layer)
        return [entry.id for entry in others if any(each.layer == layer for each in entry.same_cause)]

    def of(self, category: Category) -> list[ReportEntry]:
        return [entry for entry in self.entries if entry.category is category]

    @property
    def subject(self) -> str:
        target = self.run.target
        return " at ".join(filter(None, (target.model, target.base_url))) or "recorded traffic"

    @cached_property
    def layers(self) -> dict[str, Counter[Category]]:
        """The tally of each layer that has something to count."""
        tallies: dict[str, Counter[Category]] = {}
        skipped = (other for entry in self.of(Category.SKIPPED) for other in entry.same_cause)
        for entry in sorted([*self.entries, *skipped], key=lambda entry: layer_rank(entry.layer)):
            tallies.setdefault(entry.layer, Counter())[entry.category] += 1
        return {layer: tally for layer, tally in tallies.items() if set(tally) - {Category.SKIPPED, Category.NOTE}}

    @property
    def modes(self) -> list[str]:
        """The modes in which a probe was run."""
        tried = (each for entry in self.unfolded if not entry.is_finding for each in entry.by_mode or [entry])
        names = {name for each in tried if each.category is not Category.SKIPPED for name in each.modes}
        return [name for name in MODES if name in names]

    @cached_property
    def coverage(self) -> str:
        """How much the run can speak of, so that silence is not taken for a pass."""
        if self.run.soak or self.run.not_tested:
            return ""
        if not self.run.results:
            return f"No probe was run. The rules read {counted(len(self.run.exchanges), 'exchange')}."
        if self.run.contract and any(result.verdict.decided for result in self.run.results):
            return "The run tested only what its contract needs."
        tried = (entry for entry in self.unfolded if entry.id in PROBES)
        decided = sum(any(Verdict(each.word).decided for each in entry.family) for entry in tried)
        if not decided and self.problems:
            return "No probe reached a verdict, but the rules read the replies."
        if not decided:
            return "Nothing was tested: no probe reached a verdict."
        where = f", {in_modes(self.modes)}" if self.modes else ""
        return f"{decided} of wirecheck's {len(PROBES)} probes reached a verdict{where}."

    @cached_property
    def model_limits(self) -> list[Result]:
        return [result for result in single_checks(self.run.results) if result.model_limit]

    @property
    def missing_apis(self) -> str:
        """Words for a server that was asked for an API and lacks it."""
        absent = self.run.absent
        titles = listed([_API_TITLES.get(api, api) for api in absent], "or")
        hint = (
            " For embeddings elsewhere, give --embedding-model or --embedding-url." if Api.EMBEDDINGS in absent else ""
        )
        return f"This server does not offer {titles} for this model.{hint}" if absent else ""

    @cached_property
    def skipped(self) -> list[tuple[str, str]]:
        """What was not run, in any mode, and why: a pair for each reason. `missing_apis` says the rest."""
        found = [
            (entry, each, each.source)
            for entry in self.unfolded
            for each in entry.by_mode or [entry]
            if each.category is Category.SKIPPED and not each.is_absent and isinstance(each.source, Result)
        ]
        lines = []
        for group in grouped(found, lambda item: skip_key(item[2])):
            ids = list(dict.fromkeys(entry.id for entry, _, _ in group))
            modes = {name for _, each, _ in group for name in each.modes}
            partly = any(entry.category is not Category.SKIPPED for entry, _, _ in group)
            where = in_modes([name for name in MODES if name in modes]) if partly else ""
            named = ", ".join(ids) if len(ids) <= _IDS_NAMED else counted(len(ids), "probe")
            lines.append((f"{named} {where}".strip(), group[0][1].summary))
        rare = {
            f"{each.feature}.{each.part}": each for each in self.run.results if each.part and each.reason == "deep_only"
        }
        if rare:
            lines.append((", ".join(rare), next(iter(rare.values())).summary))
        return lines

    @property
    def cautions(self) -> list[str]:
        """What is about the whole run: how often the endpoint failed, and why the run may say less than it should."""
        stopped = self.run.stopped
        return [
            *(_rate_words(rate, self.run) for rate in self.run.rates if rate.failed and rate.id == "failed"),
            *_limit_words(self.model_limits),
            *_thinking_words(self.run.calibration),
            *([stopped_words(stopped)] if stopped else []),
            *_resumed_words(self.run),
            *not_sent_words(self.run.not_sent),
            *left_behind_words(self.run.left_behind),
            *(f"A bug in wirecheck, not in the server: {bug}. Please report it." for bug in self.run.bugs),
        ]

    @property
    def cost(self) -> str:
        cost, price = self.run.cost, self.run.price
        if not cost.requests:
            return f"{counted(len(self.run.exchanges), 'recorded exchange')}, and no request sent"
        return (
            f"{counted(cost.requests, 'request')}, {cost.input_tokens:,} input and "
            f"{counted(cost.output_tokens, 'output token')}, {duration(cost.seconds)}"
            + (f", costing {money(price.of(cost.input_tokens, cost.output_tokens))}" if price else "")
        )


_RECENT: deque[Digest] = deque(maxlen=8)


def digest_of(run: Run) -> Digest:
    """The formats that one command writes share a digest, and so its evidence and advice."""
    if not (digest := next((each for each in _RECENT if each.run is run), None)):
        _RECENT.append(digest := Digest(run))
    return digest


def stopped_words(stopped: Stop) -> str:
    words = f"The run stopped early: {in_words(stopped)}. Its results so far are kept."
    return f"{words} {how_to_go_on()}" if stopped is Stop.BUDGET else words


def _limit_words(limited: list[Result]) -> list[str]:
    said = []
    for results in grouped(limited, lambda result: result.vendor):
        vendor, refused = results[0].vendor, list(dict.fromkeys(result.model_limit for result in results))
        # The server's own words let the reader see a crash that only looks like a limit.
        errors = list(dict.fromkeys(filter(None, (as_str(result.facts.get("failure")) for result in results))))
        quotes = (
            f" The server said: {'; '.join(one_line(error, _LONGEST_ERROR) for error in errors)}." if errors else ""
        )
        said.append(
            f"In {vendor}'s API, the model refuses {listed(refused)}. Some of {vendor}'s own models do too, so this "
            f"is not a fault. But an application that needs it will fail.{quotes}"
        )
    return said


def _resumed_words(run: Run) -> list[str]:
    if not run.resumed:
        return []
    return [f"The run began at {run.started} and was resumed at {run.resumed[-1]}. Some results are from its start."]


def _thinking_words(calibration: Mapping[str, Any]) -> list[str]:
    thinking = [each for each in map(as_dict, as_dict(calibration.get("modes")).values()) if each.get("thinking")]
    switch = next((to_json_text(each["off_switch"]) for each in thinking if each.get("off_switch")), None)
    advice = f" To test it without, add --extra-body '{switch}'." if switch else ""
    return [f"The model was tested with thinking on, as it is configured.{advice}"] if thinking else []


def _rate_words(rate: RunRate, run: Run) -> str:
    what = "got an unusable reply on the first try"
    first = min((at for mode in rate.modes for at in mode.exchanges if at < len(run.exchanges)), default=None)
    example = ""
    if first is not None and not run.soak:  # A soak lists its failures by cause.
        failure = Reply(first, Reading(run.exchanges[first])).failure or "the answer was empty"
        example = f" The first is #{first}: {one_line(failure, _LONGEST_ERROR).removesuffix('.')}."
    return (
        f"{rate.failed:,} of {counted(rate.of, 'valid request')} {what} (95% interval: {rate.low:.1%} to "
        f"{rate.high:.1%}). No single feature explains these failures.{example}"
    )
