"""How a rule is declared, and how a check says which replies it examines."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from wirecheck.rules.clients import broken_by
from wirecheck.wire.reading import Reading
from wirecheck.wire.sse import Event
from wirecheck.wire.vocabulary import Severity, layer_of

ERROR, WARNING, NOTE = Severity.ERROR, Severity.WARNING, Severity.NOTE


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    severity: Severity
    title: str
    explanation: str
    remedy: str
    """What the application can do today."""
    fix: str
    """What the server must change."""
    hurts: tuple[str, ...] = ()
    """The clients that were seen to break on it."""
    reads_content: bool = False
    """Judges what was said, and so is silent where a recording has masked that."""

    @property
    def layer(self) -> str:
        return layer_of(self.id)

    def hit(self, summary: str, path: str = "", event: Event | None = None) -> "Hit":
        return Hit(self, summary, ", ".join(filter(None, (f"event {event.number}" if event else "", path))))


class Hit(NamedTuple):
    rule: Rule
    summary: str
    place: str


class Scope(Enum):
    """A kind of reply. One reply is usually of several kinds."""

    ANY = auto()
    FAILURE = auto()
    """A status of 400 or above, whose body arrived."""
    SUCCESS = auto()
    """A success status from one of the APIs that the rules know."""
    STREAM = auto()
    ANSWER = auto()
    """Of any API that generates."""
    CHAT = auto()
    CHAT_BODY = auto()
    CHAT_STREAM = auto()
    RESPONSES = auto()
    RESPONSES_BODY = auto()
    RESPONSES_STREAM = auto()
    ANTHROPIC = auto()
    ANTHROPIC_STREAM = auto()
    ANTHROPIC_FAILURE = auto()
    EMBEDDINGS = auto()
    MODELS = auto()


Check = Callable[[Reading], Iterable[Hit]]

DECLARED: dict[str, Rule] = {}
CHECKS: dict[Scope, list[Check]] = {scope: [] for scope in Scope}


def declare(
    identifier: str,
    severity: Severity,
    title: str,
    explanation: str,
    remedy: str,
    fix: str = "",
    *,
    reads_content: bool = False,
) -> Rule:
    if identifier in DECLARED:
        raise ValueError(f"the rule {identifier} is declared twice")
    hurts = broken_by(identifier)
    DECLARED[identifier] = Rule(identifier, severity, title, explanation, remedy, fix, hurts, reads_content)
    return DECLARED[identifier]


def examines(*scopes: Scope) -> Callable[[Check], Check]:
    """Run a check on every reply of these kinds. Only its first hit for each rule counts."""

    def register(check: Check) -> Check:
        for scope in scopes:
            CHECKS[scope].append(check)
        return check

    return register
