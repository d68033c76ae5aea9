"""What each reader can do about an entry. A repair is offered only where a dry run of the proxy shows it."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from wirecheck.proxy.repairs.dry_run import repaired_reply, request_repairs
from wirecheck.proxy.repairs.log import Policy, RepairLog
from wirecheck.report.entries import ReportEntry, listed
from wirecheck.report.evidence import ExchangeViews
from wirecheck.report.exchange_view import ExchangeView
from wirecheck.rules.catalogue import check
from wirecheck.wire.run import Result, Run
from wirecheck.wire.vocabulary import Verdict

_PROXY = "wirecheck proxy URL --repair"
_FORCED = "force-tool"


class Advice(NamedTuple):
    application: str = ""
    proxy: str = ""
    server: str = ""

    @property
    def labelled(self) -> dict[str, str]:
        return {reader.capitalize(): words for reader, words in self._asdict().items() if words}


class Adviser:
    def __init__(self, run: Run, views: ExchangeViews) -> None:
        self._run, self._views = run, views
        self._repairs: dict[tuple[str, str, bool], str] = {}

    def advice(self, entry: ReportEntry) -> Advice:
        key = entry.id, entry.source.id, bool(entry.same_cause)
        if key not in self._repairs:
            self._repairs[key] = self._repair(entry) if entry.category.can_harm else ""
        return Advice(entry.advised.remedy, self._repairs[key], entry.advised.fix)

    @cached_property
    def _policy(self) -> Policy:
        return Policy().knowing(self._run)

    def _repair(self, entry: ReportEntry) -> str:
        if not (evidence := self._views.evidence(entry)):
            return ""
        view = evidence.treatment.view
        rules = {each.id for each in entry.members} & {finding.id for finding in view.findings}
        if names := _reply_repairs(view, rules, Policy()):
            return f"`{_PROXY}` repairs this ({listed(names)})."
        if isinstance(entry.source, Result) and (words := self._workaround(view, entry.source.feature)):
            return words
        names = _reply_repairs(view, rules, self._policy)
        return f"`{_PROXY} --from RUN` repairs this ({listed(names)})." if names else ""

    def _workaround(self, view: ExchangeView, feature: str) -> str:
        """What the proxy does to the request because of this feature, and would not do if it worked."""
        results = tuple(
            replace(each, verdict=Verdict.HONOURED, reason="") if each.feature == feature else each
            for each in self._run.results
        )
        policy = replace(self._policy, force_tools=True)
        if_it_worked = replace(
            policy, verdicts=Policy().knowing(Run(results=results, exchanges=self._run.exchanges)).verdicts
        )
        needed, anyway = (request_repairs(view.reading, each) for each in (policy, if_it_worked))
        if not (names := [name for name in needed.used if name not in anyway.used]):
            return ""
        flag = "--force-tools" if _FORCED in names else "--from RUN"
        losses = "".join(f": {loss}" for loss in needed.unrepaired if loss not in anyway.unrepaired)
        return f"`{_PROXY} {flag}` works around this ({listed(names)}){losses}."


def _reply_repairs(view: ExchangeView, rules: set[str], policy: Policy) -> list[str]:
    """The repairs after which the reply breaks none of these rules, and without which it does."""

    def mends(log: RepairLog) -> bool:
        reading = repaired_reply(view.reading, log)
        return reading is not None and not rules & {finding.id for finding in check(reading)}

    if not rules or not mends(log := RepairLog(policy)):
        return []
    return [name for name in log.used if not mends(RepairLog(replace(policy, off=frozenset({name}))))] or [*log.used]
