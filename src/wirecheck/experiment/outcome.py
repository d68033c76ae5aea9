"""What a probe concludes, as data. `engine/words/` has the words for each reason."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from wirecheck.experiment.calls import Call, Reply
from wirecheck.wire.run import Rate
from wirecheck.wire.vocabulary import Verdict, differs

_LONGEST_FACT = 300


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    reason: str
    facts: dict[str, Any] = field(default_factory=dict)
    """The reason's variables, and whatever else was measured."""
    deciding: tuple[Reply, ...] = ()
    """The replies that show it, the most telling first. A difference is confirmed by asking for these again."""
    cause: str = ""
    """The probe whose fault this is, where that is another."""
    repeatable: bool = True
    """Whether the same answer to the deciding request would show the same in another mode."""
    rate: Rate | None = None
    # The trial fills in the rest.
    evidence: dict[int, bool] = field(default_factory=dict)
    """Positions of exchanges, and whether each is a control."""
    comparisons: tuple[tuple[Call, Call], ...] = ()
    """Each treatment with its control."""
    control: int | None = None
    """The position of the control that the first deciding reply was compared with."""
    transient_failure: "Outcome | None" = None
    """The failure of a treatment that worked when it was tried again."""

    def differs(self, expected: Collection[Verdict]) -> bool:
        return differs(self.verdict, expected)


class Concluded(Exception):
    """Ends a probe, or one part of it, from inside a witness."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.reason)
        self.outcome = outcome


def _outcome(verdict: Verdict, reason: str, /, *deciding: Reply, **facts: Any) -> Outcome:
    cause = facts.pop("cause", "")
    facts = {name: value[:_LONGEST_FACT] if isinstance(value, str) else value for name, value in facts.items()}
    return Outcome(verdict, reason, facts, deciding, cause)


honoured = partial(_outcome, Verdict.HONOURED)
accepted = partial(_outcome, Verdict.ACCEPTED)
altered = partial(_outcome, Verdict.ALTERED)
ignored = partial(_outcome, Verdict.IGNORED)
rejected = partial(_outcome, Verdict.REJECTED)
broken = partial(_outcome, Verdict.BROKEN)
inconclusive = partial(_outcome, Verdict.INCONCLUSIVE)
skipped = partial(_outcome, Verdict.SKIPPED)


def failure_of(reply: Reply, *controls: Reply) -> Outcome:
    """The verdict on an unusable reply, once a control has shown that the request caused it."""
    error = reply.reading.error
    if reply.throttled:
        return inconclusive("throttled", reply, failure=reply.failure, status=reply.status)
    if error and 400 <= reply.status < 500:
        labels = {"envelope": error.envelope, "type": error.type, "code": error.code, "param": error.param}
        return rejected("refused", reply, *controls, failure=reply.failure, status=reply.status, **labels)
    if not reply.failure:
        return broken("empty_reply", reply, *controls)
    return broken("unusable", reply, *controls, failure=reply.failure, status=reply.status)


def lacking(probe_id: str, *deciding: Reply) -> Concluded:
    """Ends a probe that stands on another, so that one fault is reported once."""
    return Concluded(skipped("needs", *deciding, cause=probe_id, needed=probe_id))
