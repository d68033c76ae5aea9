"""How features and wire probes are declared: one decorated function, whose docstring states its method."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache, cached_property
from typing import Any, NamedTuple

from wirecheck.experiment.calls import Reply
from wirecheck.experiment.expectations import basis_of
from wirecheck.experiment.outcome import Outcome, lacking
from wirecheck.experiment.prompts import QUESTION, user
from wirecheck.experiment.trial import SHORT, Experiment, Prerequisite, Trial
from wirecheck.experiment.uses import Use
from wirecheck.wire.modes import ANTHROPIC, CHAT, CHAT_STREAM, MODES, RESPONSES, Mode
from wirecheck.wire.prompt import Prompt
from wirecheck.wire.reading import Api
from wirecheck.wire.run import ResultId
from wirecheck.wire.vocabulary import Verdict, layer_of

HONOURED = (Verdict.HONOURED,)
ACCEPTED = (Verdict.ACCEPTED,)
REJECTED = (Verdict.REJECTED,)
ARRIVES = (Verdict.HONOURED, Verdict.ALTERED)
OBSERVES: tuple[Verdict, ...] = ()

_ABOUT_BY_LAYER = {
    "stream": CHAT_STREAM,
    "usage": CHAT,
    "responses": RESPONSES,
    "anthropic": ANTHROPIC,
    "embeddings": Api.EMBEDDINGS,
}
EXAMPLE = Prompt((user(QUESTION),), limit=SHORT)


class Tier(Enum):
    QUICK = auto()
    DEFAULT = auto()
    DEEP = auto()


class Phase(Enum):
    FIRST = auto()
    """Every application needs it, so no budget may starve it."""
    MAIN = auto()
    COMBINED = auto()
    """It puts features together, and leaves out those that failed alone."""
    LAST = auto()
    """It reads what the others met, or would disturb them."""


class Confirmation(Enum):
    """What shows, in another mode, that a feature works as it was seen to. On a mismatch the experiment is made."""

    EXPERIMENT = auto()
    """Nothing cheaper than the experiment itself."""
    ACCEPTANCE = auto()
    """A request that holds it is answered. Only for what has no effect to look for, or should have been refused."""
    ANSWER = auto()
    """The deciding request gets the same answer."""
    CONTRAST = auto()
    """As ANSWER, and the deciding control gets another."""
    ARRIVAL = auto()
    """A prompt that holds it has the same token count, and the same answer unless answers vary anyway."""
    FINGERPRINT = auto()
    """As ARRIVAL, but only the same answer will do, since the count does not show where a message stands."""

    def among(self, bundle: str) -> tuple["Confirmation", str]:
        """Cases of one bundle are confirmed in one request. Those that mask each other must not share one."""
        return self, bundle


class Spend(NamedTuple):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus(self, other: "Spend") -> "Spend":
        return Spend(*(own + more for own, more in zip(self, other, strict=True)))

    def times(self, factor: float) -> "Spend":
        return Spend(*(round(amount * factor) for amount in self))


@dataclass(frozen=True)
class Case:
    """A feature, or one part of it."""

    use: Use | None
    """None in a wire probe."""
    experiment: Experiment
    confirmed_by: Confirmation | tuple[Confirmation, str] = Confirmation.EXPERIMENT
    deep: bool = False
    """A default run leaves this part out, though it takes the others."""

    @property
    def confirmation(self) -> Confirmation:
        return self.confirmed_by[0] if isinstance(self.confirmed_by, tuple) else self.confirmed_by

    @property
    def bundle(self) -> str:
        return self.confirmed_by[1] if isinstance(self.confirmed_by, tuple) else ""


@dataclass(frozen=True, eq=False)
class Probe:
    id: str
    cases: Mapping[str, Case]
    """By the name of the part; a probe without parts has one, with no name."""
    title: str
    """The question that it answers."""
    method: str = ""
    impact: str = ""
    """What a difference means for an application."""
    remedy: str = ""
    """What the application can do today."""
    fix: str = ""
    """What the server must change."""
    expected: tuple[Verdict, ...] = HONOURED
    """What the API's vendor does; empty where no source says. `expectations.toml` names the source."""
    expected_in: tuple[Api, ...] | None = None
    """Where a source covers only some APIs."""
    acceptable: tuple[Verdict, ...] | None = None
    """What an application that uses the feature can live with, where that is not `expected`."""
    runs_on: Mode | Api | None = None
    """What a wire probe is about, or the one API that a feature has a meaning in. None for any."""
    opens: bool = False
    """It gets the blame where the plainest request to its API fails."""
    under_load: bool = False
    """It tests concurrent requests, or reads the whole run, and so cannot be tried again alone."""
    perishable: bool = False
    """It tests timing, load or what the server has stored, and so takes no reply from before a run was resumed."""
    needs: tuple[Prerequisite[Any], ...] = ()
    """What it always stands on. The experiment calls `trial.needs` for a value, or for what it needs only at times."""
    rules: tuple[str, ...] = ()
    """The rules that see, in a single exchange, that the feature was not honoured."""
    measure: Callable[[Reply], object] = lambda _: None
    """What a confirmation must find equal in two modes, beside the answer."""
    tier: Tier = Tier.DEFAULT
    quick_parts: tuple[str, ...] = ()
    """The parts that a quick run takes, of a probe that it does not take whole."""
    likely: Spend | None = None
    """What all its parts spend on a server without faults, for a probe that `engine/costs.json` cannot know."""
    phase: Phase = Phase.MAIN
    stage: int = 0
    """Orders the probes of the combined phase. Those of one stage share their requests."""

    @property
    def layer(self) -> str:
        return layer_of(self.id)

    @property
    def searches_window(self) -> bool:
        """Other deep probes are only rare or costly, and say what they spend."""
        return self.tier is Tier.DEEP and not self.likely

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(filter(None, self.cases))

    @property
    def ids(self) -> tuple[str, ...]:
        """Its own id and those of its parts."""
        return (self.id, *(f"{self.id}.{part}" for part in self.parts))

    @property
    def api(self) -> Api | None:
        return self.runs_on.api if isinstance(self.runs_on, Mode) else self.runs_on

    @cached_property
    def uses(self) -> dict[Mode, dict[str, Use]]:
        """Maps each mode that can express the feature to the parts that it can. A wire probe has none."""
        uses = {part: case.use for part, case in self.cases.items() if case.use}
        by_mode = {
            mode: {part: use for part, use in uses.items() if mode.expresses(use.add(EXAMPLE))}
            for mode in MODES.values()
            if self.api in (None, mode.api)
        }
        return {mode: found for mode, found in by_mode.items() if found}

    @property
    def home(self) -> list[Mode]:
        return self.home_of("")

    def home_of(self, part: str) -> list[Mode]:
        """The modes that an id without a mode is about: those of the first API that can express it."""
        modes = [mode for mode, uses in self.uses.items() if not part or part in uses]
        return [mode for mode in modes if mode.api is modes[0].api]

    def expects(self, mode: Mode | None) -> tuple[Verdict, ...]:
        if mode and (departure := basis_of(self.id, mode.api).verdicts):
            return departure
        return self.expected if mode is None or mode.api in (self.expected_in or (mode.api,)) else OBSERVES


def feature(
    identifier: str,
    title: str,
    uses: Use | Mapping[str, Use | Case],
    confirmed_by: Confirmation | tuple[Confirmation, str] = Confirmation.EXPERIMENT,
    **terms: Any,
) -> Callable[[Experiment], Probe]:
    """Something that a prompt can ask for. The engine runs the experiment in each mode that can express it."""

    def declare(run: Experiment) -> Probe:
        named = {"": uses} if isinstance(uses, Use) else uses
        cases = {n: each if isinstance(each, Case) else Case(each, run, confirmed_by) for n, each in named.items()}
        return Probe(identifier, cases, title, _method(run), **terms)

    return declare


def probe(identifier: str, title: str, parts: tuple[str, ...] = (), **terms: Any) -> Callable[[Experiment], Probe]:
    """A probe of the wire itself, which writes its own requests and runs once."""

    def declare(run: Experiment) -> Probe:
        return replace(wire_probe(identifier, run, title, parts, **terms), method=_method(run))

    return declare


def wire_probe(identifier: str, run: Experiment, title: str, parts: tuple[str, ...] = (), **terms: Any) -> Probe:
    terms.setdefault("runs_on", _ABOUT_BY_LAYER.get(layer_of(identifier)))
    return Probe(identifier, dict.fromkeys(parts or [""], Case(None, run)), title, **terms)


async def outcome_of(other: Probe, trial: Trial, part: str = "") -> Outcome:
    """Returns the outcome of another feature in this trial's mode, for a probe that goes on whatever that is. The
    other's exchanges serve here as controls."""

    async def experiment(aside: Trial) -> Outcome:
        for needed in other.needs:
            await aside.needs(needed)
        confirm = trial.context.confirmations.get(ResultId(other.id, part, trial.mode.name))
        if confirm and not trial.rerun and (confirmed := await confirm(aside)):
            return confirmed
        return await other.cases[part].experiment(aside)

    aside = Trial(trial.context, trial.mode, part, other.uses[trial.mode], trial.rerun, backend=trial.backend)
    outcome = await aside.conclude(experiment)
    trial.cite(dict.fromkeys(outcome.evidence, True))
    return outcome


@cache
def working(other: Probe, part: str = "") -> Prerequisite[Outcome]:
    """Returns the prerequisite that another feature is honoured in the trial's mode."""

    async def fixture(trial: Trial) -> Outcome:
        outcome = await outcome_of(other, trial, part)
        if outcome.verdict is not Verdict.HONOURED:
            raise lacking(other.id, *outcome.deciding)
        return outcome

    return Prerequisite(other.id, fixture)


def _method(run: Experiment) -> str:
    return " ".join((inspect.getdoc(run) or "").split())
