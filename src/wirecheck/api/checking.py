"""Checks an endpoint."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike, fspath
from typing import Any

from wirecheck.api.environment import USUAL_HEADER, make_target
from wirecheck.api.errors import AboveDefaultBudget, UsageError
from wirecheck.api.judged import JudgedRun, read_contract
from wirecheck.api.selecting import refuse_bad_selection
from wirecheck.contracts.contract import Contract
from wirecheck.contracts.running import Needs, needs_of, run_contract
from wirecheck.engine.client import DEFAULT_TIMEOUT
from wirecheck.engine.diagnosis import CannotCheck
from wirecheck.engine.forecast import planned_spend
from wirecheck.engine.journal import Journal
from wirecheck.engine.progress import Progress
from wirecheck.engine.selection import Options
from wirecheck.engine.target import BadTarget, Target
from wirecheck.engine.tokenizers import load_tokenizer
from wirecheck.experiment.declaration import Probe
from wirecheck.soak.judging import judge_run
from wirecheck.wire.budget import DEFAULT_BUDGET
from wirecheck.wire.limits import MOST_CONCURRENCY, MOST_REPEATS
from wirecheck.wire.price import Price
from wirecheck.wire.run import NotSent, Run
from wirecheck.wire.tokenizer import ReferenceTokenizer
from wirecheck.wire.vocabulary import MODE_NAMES


@dataclass(frozen=True)
class CheckPlan:
    """What to ask of each target. Making one refuses a selection that is wrong."""

    options: Options
    contract: Contract | None = None
    replay: Sequence[Probe] = ()
    not_sent: tuple[NotSent, ...] = ()

    def __post_init__(self) -> None:
        refuse_bad_selection(self.needs, self.options, self.contract)

    @cached_property
    def needs(self) -> Needs:
        return needs_of(self.options, self.contract, self.replay)

    def needs_for(self, target: Target) -> Needs:
        """A contract may have rows that are only for models of other names."""
        return needs_of(self.options, self.contract, self.replay, target.model)

    def tokens_for(self, target: Target) -> int:
        return planned_spend(*self.needs_for(target)).tokens

    def run(
        self,
        target: Target,
        price: Price | None = None,
        tokenizer: ReferenceTokenizer | None = None,
        journal: Journal | None = None,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> Run:
        options = replace(self.options, price=price, tokenizer=tokenizer)
        run = run_contract(target, options, self.contract, replay=self.replay, journal=journal, on_progress=on_progress)
        return replace(run, not_sent=self.not_sent)


def check(
    url: str | None = None,
    *,
    model: str | None = None,
    contract: str | PathLike[str] | None = None,
    api_key: str | None = None,
    api_key_env: str | None = None,
    auth_header: str = USUAL_HEADER,
    headers: Mapping[str, str] | None = None,
    extra_body: Mapping[str, Any] | None = None,
    embedding_model: str | None = None,
    embedding_url: str | None = None,
    embedding_api_key: str | None = None,
    only: str | Sequence[str] = (),
    skip: str | Sequence[str] = (),
    modes: str | Sequence[str] = (),
    quick: bool = False,
    deep: bool = False,
    budget: int | None = None,
    price: str | tuple[float, float] | None = None,
    tokenizer: str | PathLike[str] | None = None,
    rpm: int | None = None,
    repeat: int = 1,
    concurrency: int = 4,
    timeout: float = DEFAULT_TIMEOUT,
) -> JudgedRun:
    """Does what `wirecheck check` does with the flags of these names, and prints nothing.

    A contract that fails is a result. It raises UsageError for a wrong argument, and CannotCheck where no run is
    possible. An interrupt ends the run and keeps its results.
    """
    _refuse_outside("budget", budget)
    _refuse_outside("rpm", rpm)
    _refuse_outside("repeat", repeat, MOST_REPEATS)
    _refuse_outside("concurrency", concurrency, MOST_CONCURRENCY)
    if not timeout > 0:
        raise UsageError("`timeout` must be a number of seconds above 0")
    if url is not None and not url.strip():
        raise UsageError("the URL is empty")
    options = Options(
        only=_several(only),
        skip=_several(skip),
        modes=_modes(modes),
        quick=quick,
        deep=deep,
        budget=budget,
        rpm=rpm,
        repeat=repeat,
        concurrency=concurrency,
        timeout=timeout,
    )
    try:
        cost = None if price is None else Price.parse(price if isinstance(price, str) else ",".join(map(str, price)))
        reference = None if tokenizer is None else load_tokenizer(fspath(tokenizer))
        target = make_target(
            url,
            model or "",
            api_key=api_key,
            api_key_env=api_key_env,
            auth_header=auth_header,
            headers=headers,
            extra_body=extra_body,
            embedding_model=embedding_model or "",
            embedding_url=embedding_url or "",
            embedding_api_key=embedding_api_key,
        )
    except ValueError as error:
        raise UsageError(str(error)) from None
    plan = CheckPlan(options, None if contract is None else read_contract(contract))
    if budget is None and (tokens := plan.tokens_for(target)) > DEFAULT_BUDGET:
        raise AboveDefaultBudget(tokens)
    try:
        run = plan.run(target, cost, reference)
    except BadTarget as error:
        raise UsageError(target.redactor.text(str(error))) from None
    except CannotCheck as error:
        raise CannotCheck(target.redactor.text(str(error))) from None
    return JudgedRun(run, judge_run(run, plan.contract))


def _refuse_outside(name: str, value: int | None, most: int | None = None) -> None:
    if value is not None and value < 1:
        raise UsageError(f"`{name}` must be 1 or more")
    if value and most and value > most:
        raise UsageError(f"`{name}` must be at most {most:,}")


def _several(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _modes(given: str | Sequence[str]) -> tuple[str, ...]:
    modes = tuple(name.strip().lower() for name in _several(given))
    for name in modes:
        if name not in MODE_NAMES:
            raise UsageError(f"{name!r} is not a mode. The modes are {', '.join(MODE_NAMES)}")
    return modes
