"""A whole drill: the clean run, then one run for each trouble."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from wirecheck.drill.judging import Judged, State, Trial, judge
from wirecheck.drill.program import environment_for, run_program
from wirecheck.drill.stage import Stage
from wirecheck.drill.troubles import CLEAN, STALL, Trouble, troubles
from wirecheck.hosting.server import running

DEFAULT_STALL = 10.0


class CannotDrill(Exception):
    """The clean run failed, so a failure under a trouble would prove nothing."""

    def __init__(self, reason: str, trial: Trial) -> None:
        super().__init__(reason)
        self.trial = trial


@dataclass(frozen=True)
class Drill:
    command: Sequence[str]
    timeout: float = 30.0
    stall: float | None = None
    """The seconds within which the program must give up on silence. Without it, waiting on is only a warning."""
    keep_env: Collection[str] = ()

    @property
    def troubles(self) -> list[Trouble]:
        return troubles(self.stall or DEFAULT_STALL)

    def run(self, only: Collection[str] = ()) -> Iterator[Judged]:
        """One at a time, since the program may write files. Raises `CannotStart` or `CannotDrill`."""
        clean = self._trial(CLEAN)
        self._check(clean)
        yield Judged(clean, State.PASSED, "works", "")
        for trouble in self.troubles:
            if not only or trouble.name in only:
                yield judge(self._trial(trouble), clean, patience_is_stated=self.stall is not None)

    def _trial(self, trouble: Trouble) -> Trial:
        stage = Stage(trouble)
        seconds = self.timeout + ((self.stall or DEFAULT_STALL) if trouble.name == STALL else 0)
        with running(stage) as base_url:
            ran = run_program(self.command, environment_for(base_url, os.environ, self.keep_env), seconds)
        return Trial(trouble, ran, stage.visits)

    def _check(self, clean: Trial) -> None:
        status = clean.ran.status
        ended = f"was stopped after {self.timeout:g} s" if status is None else f"exited {status}"
        if not clean.visits:
            raise CannotDrill(
                f"the program never called the mock for a reply, and {ended}. It must take its base URL from "
                "OPENAI_BASE_URL, and make a request without any input",
                clean,
            )
        if status != 0 or not clean.answers:
            refusal = next((visit.reply.error for visit in clean.visits if visit.reply.error), None)
            why = (
                f"The mock refused a request: {refusal.message}" if refusal else "It must work on a toy model's replies"
            )
            raise CannotDrill(f"with no trouble at all, the program {ended}. {why}", clean)
