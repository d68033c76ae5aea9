"""What the user allows, what a run has shown, and what was done to one request."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from wirecheck.proxy.failure import own_failure
from wirecheck.proxy.repairs.catalogue import REPAIRS
from wirecheck.wire.run import Run
from wirecheck.wire.vocabulary import Verdict

_FAILING = (Verdict.IGNORED, Verdict.REJECTED, Verdict.BROKEN, Verdict.ALTERED)


@dataclass(frozen=True)
class Policy:
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    """From the run, by the ids of probes and their parts."""
    off: frozenset[str] = frozenset()
    force_tools: bool = False
    refuse: bool = False
    """Whether what cannot be repaired becomes an error."""
    streams_unasked: bool = False

    def knowing(self, run: Run) -> "Policy":
        verdicts = {result.id: result.verdict for result in run.results}
        return replace(self, verdicts=verdicts, streams_unasked=run.calibration.get("streams_unasked") is True)

    def verdict(self, probe: str, streamed: bool | None = None) -> Verdict:
        """That of the part for this kind of request, where the run decided it."""
        if streamed is not None:
            part = self.verdicts.get(f"{probe}.{'streamed' if streamed else 'unstreamed'}")
            if part and part.decided:
                return part
        return self.verdicts.get(probe, Verdict.SKIPPED)

    def fails(self, probe: str, streamed: bool | None = None) -> bool:
        return self.verdict(probe, streamed) in _FAILING


class RepairLog:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.used: dict[str, None] = {}
        self.unrepaired: dict[str, None] = {}

    def allows(self, name: str) -> bool:
        return REPAIRS[name].name not in self.policy.off

    def use(self, name: str) -> bool:
        """Ask last, once the fault has been seen: a repair that is allowed is logged as made."""
        if allowed := self.allows(name):
            self.used[name] = None
        return allowed

    def report(self, problem: str, *, refuse: bool = False) -> None:
        """Something wrong with the reply that stays wrong."""
        self.unrepaired[problem] = None
        if refuse or self.policy.refuse:
            raise own_failure(502, "invalid_output", problem)

    def report_ignored(self, param: str) -> None:
        problem = f"this server ignores {param}, and the proxy cannot make up for it"
        self.unrepaired[problem] = None
        if self.policy.refuse:
            raise own_failure(400, "unsupported_parameter", problem, param)
