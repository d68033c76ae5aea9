"""Results and findings in one form, each joined to what its declaration says of it."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from wirecheck.engine.harm import by_harm
from wirecheck.wire.modes import MODES
from wirecheck.wire.run import Finding, Result
from wirecheck.wire.vocabulary import Verdict, layer_of, layer_rank, vendor_of

_NAMED = 4

VERDICT_MEANINGS = {
    Verdict.HONOURED: "It had its effect, and the same request without it did not.",
    Verdict.ACCEPTED: "The server answered 200, and there is no effect to look for.",
    Verdict.ALTERED: "It had an effect, but in another form.",
    Verdict.IGNORED: "The server answered 200, and it had no effect.",
    Verdict.REJECTED: "The server refused it with a 4xx, and accepts the same request without it.",
    Verdict.BROKEN: "It caused a 5xx, or a reply that cannot be used.",
    Verdict.INCONCLUSIVE: "The probe could not decide.",
    Verdict.SKIPPED: "It was not run.",
}


class Category(StrEnum):
    """The first four are problems."""

    SILENT = "silent"
    DIFFERS = "differs"
    ERROR = "error"
    WARNING = "warning"
    MODEL_LIMIT = "model_limit"
    UNDECIDED = "undecided"
    NOTE = "note"
    OBSERVED = "observed"
    MATCHES = "matches"
    SKIPPED = "skipped"

    @property
    def rank(self) -> int:
        return list(Category).index(self)

    @property
    def is_problem(self) -> bool:
        return self.rank <= Category.WARNING.rank

    @property
    def can_harm(self) -> bool:
        """A limit of the model is no problem of the server's, and still stops an application that meets it."""
        return self.is_problem or self is Category.MODEL_LIMIT

    @property
    def tone(self) -> str:
        return _TONES.get(self, "faint")


_TONES = {
    Category.SILENT: "silent",
    Category.DIFFERS: "bad",
    Category.ERROR: "bad",
    Category.WARNING: "warn",
    Category.MODEL_LIMIT: "warn",
    Category.UNDECIDED: "unsure",
    Category.MATCHES: "good",
}


@dataclass(frozen=True, slots=True)
class ReportEntry:
    id: str
    word: str
    """The verdict, or the severity."""
    category: Category
    summary: str
    source: Result | Finding
    """For a feature, the result in its worst mode."""
    title: str = ""
    impact: str = ""
    remedy: str = ""
    fix: str = ""
    method: str = ""
    hurts: tuple[str, ...] = ()
    parts: tuple["ReportEntry", ...] = ()
    modes: tuple[str, ...] = ()
    """The modes of which `word` is true."""
    by_mode: tuple["ReportEntry", ...] = ()
    """For a feature, its entry in each mode."""
    cause: str = ""
    """The id of the entry under which a problem is listed."""
    rules: tuple[str, ...] = ()
    """The rules that see in one exchange what this probe found."""
    same_cause: tuple["ReportEntry", ...] = ()
    """The other probes and rules that have its cause."""

    @property
    def layer(self) -> str:
        return layer_of(self.id)

    @property
    def members(self) -> tuple["ReportEntry", ...]:
        return self, *self.same_cause

    @property
    def order(self) -> tuple[int, ...]:
        """Sorts problems first, by the most harm that their cause does, and the rest by category and layer."""
        if self.category.is_problem:
            return 0, *min(by_harm(each.source) for each in self.members)
        return self.category.rank, self.is_absent, layer_rank(self.layer)

    @property
    def expected(self) -> str:
        """What the API's vendor does, where a source says."""
        return " or ".join(self.source.expected) if isinstance(self.source, Result) and self.title else ""

    @property
    def vendor(self) -> str:
        return self.source.vendor if isinstance(self.source, Result) else vendor_of(self.layer)

    @property
    def place(self) -> str:
        return self.source.place if isinstance(self.source, Finding) else ""

    @property
    def is_finding(self) -> bool:
        return isinstance(self.source, Finding)

    @property
    def consequence(self) -> str:
        """One line on what the problem means for an application."""
        breaks = f" Breaks {', '.join(self.breaks)}." if self.breaks else ""
        if not self.is_finding:
            return f"{self.impact}{breaks}".strip() if self.category.can_harm else ""
        return f"{self.title}.{breaks}" if self.title else ""

    @property
    def harm(self) -> str:
        """What the cause does to an application. A rule's impact refers to its title, so it needs that too."""
        cause = self.advised if self.advised.impact else self
        if not (self.category.can_harm and cause.impact):
            return ""
        return f"{cause.title}. {cause.impact}" if cause.is_finding and cause.title else cause.impact

    @property
    def breaks(self) -> list[str]:
        return list(dict.fromkeys(client for each in self.members for client in each.hurts))

    @property
    def advised(self) -> "ReportEntry":
        """The entry whose remedy and fix apply: the cause, unless that is a request of the application's own."""
        known = [each for each in self.members if each.fix]
        return min(known, key=lambda each: each.id != self.cause, default=self)

    @property
    def reason(self) -> str:
        return self.source.reason if isinstance(self.source, Result) else ""

    @property
    def is_absent(self) -> bool:
        """Whether the server lacks the API."""
        return self.reason == "api_absent"

    @property
    def outcome(self) -> Hashable:
        """Modes with an equal outcome are reported in one line."""
        source = self.source
        how_often = (source.rate, source.facts.get("under_load")) if isinstance(source, Result) else None
        return self.word, self.category.is_problem, how_often, self.is_absent

    @property
    def family(self) -> Iterator["ReportEntry"]:
        """The entry, its parts, and each of those in each mode."""
        yield self
        yield from self.by_mode
        for part in self.parts:
            yield from (part, *part.by_mode)

    @property
    def other_modes(self) -> list["ReportEntry"]:
        """The modes that the server has and the summary does not cover."""
        return [each for each in self.by_mode if each.modes[0] not in self.modes and not each.is_absent]

    @property
    def where(self) -> str:
        return in_modes(self.modes)

    @property
    def seen(self) -> str:
        """The summary, with its modes."""
        return f"{self.where}: {self.summary}" if self.where else self.summary

    @property
    def elsewhere(self) -> str:
        """A sentence on the other modes, where they have no problem."""
        modes: dict[str, list[str]] = {}
        for each in self.other_modes:
            if not each.category.is_problem:
                modes.setdefault(each.word, []).extend(each.modes)
        words = "; ".join(f"{word} {in_modes(names)}" for word, names in modes.items())
        return words and f"{words.capitalize()}."

    @property
    def other_problems(self) -> list[tuple[str, "ReportEntry"]]:
        """What goes wrong beside what the summary says, each with a label: other modes and other parts."""
        modes: dict[Hashable, list[ReportEntry]] = {}
        for each in self.other_modes:
            if each.category.is_problem:
                modes.setdefault(each.outcome, []).append(each)
        said = {self.word, *(same[0].word for same in modes.values())}
        parts = [part for part in self.parts if part.category.is_problem and part.word not in said]
        return [
            *((in_modes([each.modes[0] for each in same]), same[0]) for same in modes.values()),
            *((f"{part.id.removeprefix(self.id + '.')} {part.where}".strip(), part) for part in parts),
        ]


def listed(names: Sequence[str], last: str = "and") -> str:
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def some_of(names: Sequence[str]) -> str:
    more = len(names) - _NAMED
    return f"{', '.join(names[:_NAMED])} and {more:,} more" if more > 1 else ", ".join(names)


def in_modes(names: Sequence[str], every: str = "every") -> str:
    return f"in {every} mode" if set(names) == set(MODES) else f"in {listed(names)}" if names else ""


def category_of(result: Result) -> Category:
    if not result.verdict.decided:
        return Category.SKIPPED if result.verdict is Verdict.SKIPPED else Category.UNDECIDED
    if result.model_limit:
        return Category.MODEL_LIMIT
    if result.differs:
        return Category.SILENT if result.verdict in (Verdict.IGNORED, Verdict.ALTERED) else Category.DIFFERS
    return Category.MATCHES if result.expected else Category.OBSERVED
