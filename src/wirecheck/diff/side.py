"""One of the two runs that are compared."""

from collections.abc import Iterable
from functools import cached_property

from wirecheck.contracts.evidence import Evidence
from wirecheck.contracts.names import FAILURE_RATE
from wirecheck.rules.catalogue import Findings
from wirecheck.wire.run import Coverage, Run


class Side:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.evidence = Evidence(run)
        self.covered = run.covered or Coverage()
        wholes = {result.whole_id for result in run.results if result.is_part}
        self.results = {each.id: each for each in run.originals if each.id not in wholes and each.id != FAILURE_RATE}
        """Without those that only repeat others: bare ids, and the whole of a probe that has parts."""

    def mode_at(self, position: int) -> str:
        return self.evidence.replies[position].mode_name

    def unusable(self, positions: Iterable[int]) -> set[str]:
        """The ways in which this release finds these replies unusable, where their status says that they are not."""
        replies = (self.evidence.replies[at] for at in positions if at not in self.evidence.passing)
        return {reply.reading.end.reason for reply in replies if reply.reading.ok and reply.failure}

    @cached_property
    def rules_broken_today(self) -> set[str]:
        """What this release finds in the run's exchanges, which may be more than the run's own did."""
        findings = Findings()
        for reply in self.evidence.replies:
            if reply.position not in self.evidence.passing:
                findings.add(reply.position, reply.reading)
        return {finding.id for finding in findings.merged()}
