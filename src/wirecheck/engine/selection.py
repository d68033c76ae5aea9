"""Which probes a run takes, and in which modes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from wirecheck.engine.client import DEFAULT_TIMEOUT
from wirecheck.experiment.declaration import Case, Probe, Tier
from wirecheck.experiment.outcome import Outcome
from wirecheck.probes.catalogue import PROBES
from wirecheck.wire.modes import Mode
from wirecheck.wire.price import Price
from wirecheck.wire.reading import Api
from wirecheck.wire.run import ResultId
from wirecheck.wire.tokenizer import ReferenceTokenizer

QUICK_REQUESTS = 25
UNASKED = ("not_selected", "not_needed", "not_quick")
"""The reasons for leaving out what the user did not ask for."""


class Check(NamedTuple):
    """One part of a feature in one mode, or one part of a wire probe."""

    probe: Probe
    part: str = ""
    mode: Mode | None = None

    @property
    def id(self) -> ResultId:
        return ResultId(self.probe.id, self.part, self.mode.name if self.mode else "")

    @property
    def case(self) -> Case:
        return self.probe.cases[self.part]

    @property
    def about(self) -> Mode | None:
        return self.mode or (self.probe.runs_on if isinstance(self.probe.runs_on, Mode) else None)

    @property
    def api(self) -> Api | None:
        return self.mode.api if self.mode else self.probe.api

    @property
    def is_deep(self) -> bool:
        return self.probe.tier is Tier.DEEP or self.case.deep

    def differs(self, outcome: Outcome) -> bool:
        return outcome.differs(self.probe.expects(self.mode))


@dataclass(frozen=True)
class Options:
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    """Globs over the ids of probes and their parts, each with or without @ and a glob over modes."""
    needed: Collection[str] | None = None
    """The ids that a contract needs; one without a mode stands for all. None runs all. A deep probe that is needed
    runs without `deep`."""
    quick: bool = False
    deep: bool = False
    budget: int | None = None
    """Input and output tokens together. None takes `DEFAULT_BUDGET`."""
    concurrency: int = 4
    timeout: float = DEFAULT_TIMEOUT
    burst: int = 0
    """Requests that `errors.rate_limit` may send to meet a 429."""
    window: int = 0
    """A context window that must be shown to exist. The search for the real one stops there, unless `deep`."""
    modes: tuple[str, ...] = ()
    """Empty takes all."""
    needed_instead: Mapping[Api, Collection[str]] = field(default_factory=dict)
    """What is needed too where the first API that a server has is this one."""
    repeat: int = 1
    """How many times each check is made. Above 1, its result has a rate."""
    repeats: Mapping[str, int] = field(default_factory=dict)
    """The same for single checks, by id."""
    rpm: float | None = None
    """The most requests in a minute."""
    price: Price | None = None
    tokenizer: ReferenceTokenizer | None = None
    first: Collection[str] = ()
    """The ids that come first in the queue."""
    past_window: bool = True
    """Whether the search goes on to twice `window`, to see what becomes of a prompt that is too long."""
    window_with_tools: bool = False
    """Whether the prompts that show `window` carry a tool."""

    def times(self, check: Check) -> int:
        return max(self.repeat, self.repeats.get(str(check.id), 1))


@lru_cache(maxsize=512)
def checks_of(probe: Probe) -> list[Check]:
    in_modes = [Check(probe, part, mode) for mode, uses in probe.uses.items() for part in uses]
    return in_modes or [Check(probe, part) for part in probe.cases]


def selects(identifier: str, only: Sequence[str], skip: Sequence[str]) -> bool:
    """A glob selects an id when it matches the id, its probe or its layer; and its mode, if the glob has one."""
    return (not only or _matches(identifier, only)) and not _matches(identifier, skip)


def is_needed(check: Check, identifiers: Collection[str]) -> bool:
    return any(each in identifiers for each in _lineage(str(check.id)))


def why_not(check: Check, options: Options, primary: Api = Api.CHAT) -> str | None:
    """The reason for which this is left out of the run, if it is."""
    in_mode = not options.modes or check.api is None or (check.about and check.about.name in options.modes)
    if not in_mode or not selects(str(check.id), options.only, options.skip) or _is_api_skipped(check, options.skip):
        return "not_selected"
    needed = options.needed
    if needed is not None and not (
        is_needed(check, needed) or is_needed(check, options.needed_instead.get(primary, ()))
    ):
        return "not_needed"
    is_quick = check.probe.tier is Tier.QUICK or check.part in check.probe.quick_parts
    if options.quick and not (is_quick and check.api in (None, primary)):
        return "not_quick"
    if check.probe.tier is Tier.DEEP and not options.deep and needed is None:
        is_named = any(glob.partition("@")[0].strip().lower() in check.probe.ids for glob in options.only)
        return None if is_named else "deep_only"
    if check.case.deep and not options.deep:
        names = (glob.partition("@")[0].strip().lower() for glob in (*options.only, *(needed or ())))
        return None if f"{check.probe.id}.{check.part}" in names else "deep_only"
    return None


def selected_checks(options: Options, primary: Api = Api.CHAT) -> list[Check]:
    checks = (check for probe in PROBES.values() for check in checks_of(probe))
    if options.needed is not None:
        # Much quicker than matching globs, and a contract needs few.
        needed = {*options.needed, *options.needed_instead.get(primary, ())}
        checks = (check for check in checks if needed and is_needed(check, needed))
    return [check for check in checks if not why_not(check, options, primary)]


def selected(options: Options) -> list[Probe]:
    return list(dict.fromkeys(check.probe for check in selected_checks(options)))


def _is_api_skipped(check: Check, skip: Sequence[str]) -> bool:
    """An API's own layer, left out whole, takes that API's modes with it."""
    return any(glob.strip().lower() in (check.api, f"{check.api}.*") for glob in skip)


def _matches(identifier: str, globs: Sequence[str]) -> bool:
    names, (exact, patterns) = _lineage(identifier), _exact_and_patterns(tuple(globs))
    if not exact.isdisjoint(names):
        return True
    return any(fnmatchcase(name, glob) and ("@" in name) == ("@" in glob) for glob in patterns for name in names)


@lru_cache(maxsize=1024)
def _exact_and_patterns(globs: tuple[str, ...]) -> tuple[frozenset[str], list[str]]:
    """`--failed` may give hundreds of ids, which are looked up much faster than they are matched."""
    typed = frozenset(glob.strip().lower() for glob in globs)
    return typed, [glob for glob in typed if set(glob) & set("*?[")]


@lru_cache(maxsize=16384)
def _lineage(identifier: str) -> set[str]:
    """It and the wholes that it is part of, each with its mode and without."""
    name, at, mode = identifier.partition("@")
    steps = name.split(".")
    return {".".join(steps[: end + 1]) + suffix for end in range(len(steps)) for suffix in ("", at + mode)}
