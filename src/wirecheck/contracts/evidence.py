"""A run as evidence: what stands once the troubles that passed are set aside."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from functools import cached_property

from wirecheck.contracts.names import PROFILE
from wirecheck.contracts.preconditions import Precondition
from wirecheck.experiment.calls import Reply
from wirecheck.wire.exchange import Exchange
from wirecheck.wire.reading import Reading
from wirecheck.wire.run import Finding, Result, Run, single_checks
from wirecheck.wire.vocabulary import Verdict

MISSING_API = "missing"
ABOUT_PASSING_FAILURES = ("errors.in_success", "errors.retry_after_invalid")
"""Rules on how a passing failure is told. A client does not get over these as we did, by trying again."""


class Evidence:
    def __init__(self, run: Run, own: Collection[str] | None = None) -> None:
        """`own` has the ids of the results that a contract stands on. None takes the whole run."""
        self.run = run
        self._own = own
        self.replies = [Reply(position, Reading(exchange)) for position, exchange in enumerate(run.exchanges)]
        self.results = {result.id: result for result in run.results}
        self._findings = {finding.id: finding for finding in run.findings}
        self._parts: dict[str, list[Result]] = {}
        for part in (result for result in run.results if result.is_part):
            self._parts.setdefault(part.whole_id, []).append(part)

    def parts(self, identifier: str) -> list[Result]:
        return self._parts.get(identifier, [])

    def finding(self, identifier: str, within: set[int] | None = None) -> Finding | None:
        """The finding with only those of its exchanges that count, if any do."""
        finding = self._findings.get(identifier)
        if finding is None or not finding.exchanges:
            return finding
        set_aside = self._set_aside(identifier)
        lasting = [at for at in finding.exchanges if at not in set_aside and (within is None or at in within)]
        return replace(finding, exchanges=tuple(lasting)) if lasting else None

    def unseen(
        self, rule_id: str, preconditions: Iterable[Precondition], within: set[int] | None = None
    ) -> list[Precondition]:
        """The kinds of exchange in which the rule could have found something, and of which the run has none."""
        set_aside = self._set_aside(rule_id)
        replies = [r for r in self.replies if r.position not in set_aside and (within is None or r.position in within)]
        return [needed for needed in preconditions if not any(map(needed.is_met_by, replies))]

    @cached_property
    def in_profile(self) -> set[int]:
        """The positions of a client's own requests. Controls are requests that it would not send."""
        steps = (result for result in self.run.results if result.layer == PROFILE)
        return {position for result in steps for position in {*result.exchanges} - {*result.controls}}

    @cached_property
    def foreign(self) -> set[int]:
        """The positions of the requests that only other probes asked for. A run of the contract alone lacks them."""
        if self._own is None or self.run.soak:
            return set()
        askers, citing = askers_of(self.run), citing_results(self.run)
        # A result also cites what another probe asked for first, such as a prerequisite.
        users = (asked | cited for asked, cited in zip(askers, citing, strict=True))
        return {position for position, ids in enumerate(users) if ids and ids.isdisjoint(self._own)}

    def outside(self, modes: Collection[str]) -> set[int]:
        """The positions of the exchanges in any other mode."""
        return {reply.position for reply in self.replies if reply.mode_name not in ("", *modes)}

    def is_sampled(self, position: int) -> bool:
        """Whether the request asked for chance to play a part in its reply."""
        temperature = self.replies[position].reading.request.get("temperature")
        return isinstance(temperature, int | float) and 0 < temperature <= 2

    @cached_property
    def passing(self) -> set[int]:
        """Failed attempts at a request that was answered later, or that a stopped run could not try again."""
        answered, passing = set(), set()
        for reply in reversed(self.replies):
            same = _request_of(reply.exchange)
            if not reply.should_retry:
                answered.add(same)
            elif same in answered or self.run.stopped:
                passing.add(reply.position)
        return passing

    def _set_aside(self, rule_id: str) -> set[int]:
        return set() if rule_id in ABOUT_PASSING_FAILURES else self.passing


def askers_of(run: Run) -> list[set[str]]:
    """Gives for each exchange the checks that asked for its request, at any attempt."""
    askers: defaultdict[Hashable, set[str]] = defaultdict(set)
    for exchange in run.exchanges:
        askers[_request_of(exchange)].update(exchange.purpose.checks if exchange.purpose else ())
    return [askers[_request_of(exchange)] for exchange in run.exchanges]


def citing_results(run: Run) -> list[set[str]]:
    """Gives for each exchange the results that cite its request, at any attempt."""
    citing: defaultdict[Hashable, set[str]] = defaultdict(set)
    for result in single_checks(run.results):
        for position in result.exchanges:
            citing[_request_of(run.exchanges[position])].add(result.id)
    return [citing[_request_of(exchange)] for exchange in run.exchanges]


def _request_of(exchange: Exchange) -> Hashable:
    """Where nothing says why a request was sent, as in recorded traffic, a repeat is an equal request."""
    if exchange.purpose and exchange.purpose.request:
        return exchange.purpose.request
    return exchange.request.method, exchange.request.url, exchange.request.body


def lacks_api(result: Result) -> bool:
    """Probes of an API that the server lacks are skipped, but to an application that needs it this is an answer."""
    return result.verdict is Verdict.SKIPPED and result.reason == "api_absent"
