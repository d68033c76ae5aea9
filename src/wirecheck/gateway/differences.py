"""One way in which the two sides of a gateway differ."""

from dataclasses import dataclass
from enum import StrEnum

from wirecheck.wire.vocabulary import Severity


class Kind(StrEnum):
    """Declared worst first."""

    CRASHED = "crashed"
    """The gateway stopped listening after this request."""
    CROSSED = "crossed"
    """A reply depends on another request that was in flight."""
    HIDDEN = "hidden"
    """The client is shown a success in place of the upstream's failure."""
    INTERMITTENT = "intermittent"
    """A request failed, and the same request succeeded at another time."""
    LOST = "lost"
    CHANGED = "changed"
    MOVED = "moved"
    REFUSED = "refused"
    BROKEN = "broken"
    INVENTED = "invented"
    INEXPRESSIBLE = "inexpressible"
    """The API on the other side has no place for it."""
    UNCOMPARED = "uncompared"
    """It is on one side in a form that wirecheck cannot hold against the other."""
    UPSTREAM = "upstream"
    """The upstream's own reply has this fault."""

    @property
    def is_fault(self) -> bool:
        return self not in (Kind.INEXPRESSIBLE, Kind.UNCOMPARED, Kind.UPSTREAM)


@dataclass(frozen=True, slots=True)
class Disparity:
    subject: str
    """The side and the thing, such as `request.tool_schema`. For a rule, its id."""
    kind: Kind
    name: str = ""
    """Which one: a setting, a role or a keyword."""
    before: object = None
    """What went into the gateway: from the client for a request, and from the upstream for a reply."""
    after: object = None
    """What came out of it."""
    is_minor: bool = False

    @property
    def id(self) -> str:
        """The id of the entry that lists it."""
        return self.subject if self.is_rule else f"{self.subject}.{self.kind}"

    @property
    def key(self) -> tuple[str, str]:
        return self.id, self.name

    @property
    def is_rule(self) -> bool:
        return not self.subject.startswith(("request.", "reply.", "failure."))

    @property
    def in_request(self) -> bool:
        return self.subject.startswith("request.")

    @property
    def is_failure(self) -> bool:
        """Whether the client got no answer, through the gateway's own doing."""
        return self.subject.endswith(".whole") and self.kind in (Kind.REFUSED, Kind.BROKEN)

    @property
    def severity(self) -> Severity:
        if not self.kind.is_fault:
            return Severity.NOTE
        return Severity.WARNING if self.is_minor else Severity.ERROR


def kind_of(before: object, after: object) -> Kind:
    """For two values that differ, where None is absence."""
    if after is None:
        return Kind.LOST
    return Kind.INVENTED if before is None else Kind.CHANGED


def same(one: object, other: object) -> bool:
    """Equality of JSON values: 1 and 1.0 are one number, and neither is true."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(value, other[name]) for name, value in one.items())
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(same, one, other))
    return one == other and isinstance(one, bool) == isinstance(other, bool)
