"""What the user allows, what a run has shown, and what was done to one request."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from wirecheck.proxy.failure import own_failure
from wirecheck.proxy.repairs.catalogue import REPAIRS
from wirecheck.wire.modes import CHAT, CHAT_STREAM
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Run
from wirecheck.wire.vocabulary import Verdict

_FAILING = (Verdict.IGNORED, Verdict.REJECTED, Verdict.BROKEN, Verdict.ALTERED)


@dataclass(frozen=True)
class Policy:
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    """From the run, by the ids of its results."""
    off: frozenset[str] = frozenset()
    force_tools: bool = False
    refuse: bool = False
    """Whether what cannot be repaired becomes an error."""
    streams_unasked: bool = False
    saw_whole_stream: bool = False
    """Whether a stream that did not end properly had all the text of its unstreamed control."""

    def knowing(self, run: Run) -> "Policy":
        verdicts = {result.id: result.verdict for result in run.results}
        unasked = run.calibration.get("streams_unasked") is True
        return replace(self, verdicts=verdicts, streams_unasked=unasked, saw_whole_stream=_saw_whole_stream(run))

    def verdict(self, probe: str, streamed: bool | None = None) -> Verdict:
        """That of this request's chat mode, where the run decided it. A bare id is about both chat modes."""
        if streamed is not None:
            # The older id goes first: it is all that an older run has, and for `stop` it leaves the odd forms aside.
            older, mode = ("streamed", CHAT_STREAM) if streamed else ("unstreamed", CHAT)
            for name in (f"{probe}.{older}", f"{probe}@{mode.name}"):
                if (verdict := self.verdicts.get(name)) and verdict.decided:
                    return verdict
        return self.verdicts.get(probe, Verdict.SKIPPED)

    def fails(self, probe: str, streamed: bool | None = None) -> bool:
        return self.verdict(probe, streamed) in _FAILING


def _saw_whole_stream(run: Run) -> bool:
    """`stream.parity` gives no verdict on such a stream, but cites it and its control. An older run has a verdict."""
    parity = run.result("stream.parity")
    cited = parity.exchanges if parity and run.covered and not parity.verdict.decided else ()
    readings = [Reading(run.exchanges[position]) for position in cited]
    streamed, whole = (
        {each.chat.text for each in readings if each.chat and each.streamed is kind} for kind in (True, False)
    )
    return len(streamed) == 1 and streamed == whole and all(whole)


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
