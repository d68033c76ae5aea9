"""Each request beside what became of it."""

from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from wirecheck.gateway.changes import ChangeKind, RequestChange, changes_between
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.modes import mode_of
from wirecheck.wire.reading import Reading

ROUTE = "(route)"
# These belong to one connection, and every hop sets its own.
_OF_THE_HOP = frozenset({"host", "connection", "content-length", "transfer-encoding", "accept-encoding"})


@dataclass(frozen=True)
class RequestPair:
    probes: tuple[str, ...]
    sent: Exchange
    arrived: tuple[Exchange, ...]
    """None where the gateway answered by itself, and several where it tried again."""

    @property
    def mode(self) -> str:
        mode = mode_of(Reading(self.sent))
        return mode.name if mode else ""

    @cached_property
    def upstream(self) -> Reading | None:
        """The arrival that carried the request. A gateway may also ask for other things meanwhile, such as health."""
        alike = [each for each in self.arrived if each.request.method == self.sent.request.method]
        return Reading(alike[-1]) if alike else None

    @cached_property
    def changes(self) -> list[RequestChange]:
        if self.upstream is None:
            return []
        sent, arrived = Reading(self.sent), self.upstream
        changes = changes_between(sent.request, arrived.request)
        if sent.api is not arrived.api:
            route = f"{urlsplit(self.sent.request.url).path} became {urlsplit(arrived.exchange.request.url).path}"
            changes.insert(0, RequestChange(ChangeKind.REWRITTEN, ROUTE, route))
        return changes

    def headers(self, kind: ChangeKind) -> set[str]:
        """The names of the request headers that were dropped, or added."""
        if self.upstream is None:
            return set()
        sent, arrived = self.sent.request.headers.keys(), self.upstream.exchange.request.headers.keys()
        return (sent - arrived if kind is ChangeKind.DROPPED else arrived - sent) - _OF_THE_HOP
