"""A whole drill: the clean run, then one run for each fault."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from wirecheck.drill.faults import CLEAN, STALL, DrillFault, faults
from wirecheck.drill.judging import DrillOutcome, DrillResult, DrillRun, DrillState, judge
from wirecheck.drill.program import environment_for, run_program, without_secrets
from wirecheck.drill.server import DrillServer
from wirecheck.hosting.command import pointed_command
from wirecheck.hosting.server import running

DEFAULT_STALL = 10.0


class CannotDrill(Exception):
    """The clean run failed, so a failure under a fault would prove nothing."""

    def __init__(self, reason: str, run: DrillRun) -> None:
        super().__init__(reason)
        self.run = run


@dataclass(frozen=True)
class Drill:
    command: Sequence[str]
    timeout: float = 30.0
    stall: float | None = None
    """The seconds within which the program must give up on silence. Without it, waiting on is only a warning."""
    keep_env: Collection[str] = ()

    @property
    def faults(self) -> list[DrillFault]:
        return faults(self.stall or DEFAULT_STALL)

    def run(self, only: Collection[str] = ()) -> Iterator[DrillResult]:
        """One at a time, since the program may write files. Raises `CannotStart` or `CannotDrill`."""
        clean = self._run_with(CLEAN)
        self._check(clean)
        yield DrillResult(clean, DrillState.PASSED, DrillOutcome.WORKS, "")
        for fault in self.faults:
            if not only or fault.name in only:
                yield judge(self._run_with(fault), clean, stall_is_stated=self.stall is not None)

    def _run_with(self, fault: DrillFault) -> DrillRun:
        server = DrillServer(fault)
        seconds = self.timeout + ((self.stall or DEFAULT_STALL) if fault.name == STALL else 0)
        with running(server) as base_url:
            environment = environment_for(base_url, os.environ, self.keep_env)
            program = run_program(pointed_command(self.command, base_url, environment), environment, seconds)
        return DrillRun(fault, without_secrets(program, self.command, environment), server.requests)

    def _check(self, clean: DrillRun) -> None:
        status = clean.program.status
        ended = f"was stopped after {self.timeout:g} s" if status is None else f"exited {status}"
        if not clean.requests:
            raise CannotDrill(
                f"the program never called the mock for a reply, and {ended}. It must read its base URL from "
                "OPENAI_BASE_URL or ANTHROPIC_BASE_URL, or have {base_url} in an argument, "
                "and make a request without any input",
                clean,
            )
        if status != 0 or not clean.answers:
            refusal = next((served.reply.error for served in clean.requests if served.reply.error), None)
            why = (
                f"The mock refused a request: {refusal.message}" if refusal else "It must work on a toy model's replies"
            )
            raise CannotDrill(f"with no fault at all, the program {ended}. {why}", clean)
