"""Holds runs against a client's table, on each API that the client has, and chooses the best."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from wirecheck.contracts.evidence import Evidence, lacks_api
from wirecheck.contracts.impact import impact_of
from wirecheck.contracts.judgement import State
from wirecheck.contracts.observations import NOT_TRIED
from wirecheck.engine.rates import failure_rate
from wirecheck.engine.reasons import in_words
from wirecheck.experiment.calls import Reply
from wirecheck.probes.workload.steps import PASSING, STEPS
from wirecheck.report.client_settings.observed import (
    CEILING,
    OVERFLOW,
    Observation,
    ObservedRuns,
    stated_numbers,
)
from wirecheck.report.client_settings.table import ClientNeed, ClientRoute, ClientTable, Lines, ids_in
from wirecheck.report.entries import listed
from wirecheck.rules.catalogue import check
from wirecheck.rules.clients import RECORDS, Impact
from wirecheck.wire.jsontext import as_list
from wirecheck.wire.modes import MODES, prompt_of
from wirecheck.wire.run import Finding, Result, Run, Stop
from wirecheck.wire.vocabulary import Severity, Verdict
from wirecheck.wire.walking import walk

_NO_OCCASION = ("inexpressible", "needs_reasoning")
_ABOUT_A_MODE = (
    "endpoint.chat",
    "stream.basic",
    "responses.basic",
    "responses.stream",
    "anthropic.basic",
    "anthropic.stream",
)
_MOST_FAILURES = 0.05
_USUAL_CEILING = 4_096
_LEAST_WINDOW = 2_048
"""No server of chat models is known to have a smaller one."""
_ROOM_TO_WORK = 16_000
_WORKS = (Verdict.HONOURED, Verdict.ACCEPTED, Verdict.ALTERED)


class ChosenSetting(NamedTuple):
    lines: Lines
    reason: str


class ClientRemark(NamedTuple):
    text: str
    source: Result | Finding | None = None
    run: Run | None = None


@dataclass
class RouteChoice:
    """The settings for one API, and what stands in the way."""

    route: ClientRoute
    settings: list[ChosenSetting] = field(default_factory=list)
    window: int = 0
    output: int = 0
    faults: dict[str, ClientRemark] = field(default_factory=dict)
    """What no setting mends. Like `doubts` and `notes`, it has one remark for each cause."""
    doubts: dict[str, ClientRemark] = field(default_factory=dict)
    notes: dict[str, ClientRemark] = field(default_factory=dict)
    """What matters to some applications only."""
    untested: list[str] = field(default_factory=list)
    """The ids of required results that another run can give."""
    untested_options: list[str] = field(default_factory=list)
    needs_window: bool = False
    passed: int = 0

    @property
    def state(self) -> State:
        if self.faults:
            return State.FAILS
        return State.UNDECIDED if self.doubts or self.untested else State.HOLDS

    @property
    def rank(self) -> tuple[int, ...]:
        """Sorts the best first. An API on which nothing was seen to work comes last."""
        return not self.passed, len(self.faults), bool(self.untested), len(self.doubts)


def choices(table: ClientTable, runs: ObservedRuns) -> list[RouteChoice]:
    """Returns a choice for each API that the client can reach, the best first."""
    routes = [each for each in table.routes if not each.adds_v1 or runs.url(each.modes).endswith("/v1")]
    found = [_Chooser(table, route, runs).choose() for route in routes]
    return sorted(found, key=lambda each: (runs.lacks(each.route.api), each.rank))


class _Chooser:
    def __init__(self, table: ClientTable, route: ClientRoute, runs: ObservedRuns) -> None:
        self._table, self._route, self._runs = table, route, runs
        self._choice = RouteChoice(route)
        self._record = RECORDS.get(route.record, {"survives": [*route.survives]})
        self._avoided: list[Observation] = []
        """The failures that a switch avoids."""

    def choose(self) -> RouteChoice:
        choice, route = self._choice, self._route
        if self._runs.lacks(route.api):
            choice.faults[route.api] = ClientRemark(f"The server has no {route.name} API.")
            return choice
        needs = [need for need in self._table.needs if need.applies(route, self._runs.target.model)]
        switched = [need for need in needs if need.switch and self._switch(need)]
        replaced = {name for need in switched for name in (*need.probes, *need.replaces)}
        for need in needs:
            if need in switched:
                self._require(need.model_copy(update={"accept": _WORKS}), need.instead)
            else:
                self._require(need, tuple(name for name in need.probes if name not in replaced))
        self._limits()
        self._own_requests({need.field for need in switched})
        self._whole_runs()
        return choice

    def _ids(self, need: ClientNeed, names: tuple[str, ...]) -> list[str]:
        return [each for name in names for each in ids_in(name, need.modes or self._route.modes)]

    def _failures(self, need: ClientNeed, names: tuple[str, ...], accept: tuple[Verdict, ...]) -> list[Observation]:
        found = filter(None, map(self._runs.get, self._ids(need, names)))
        return [each for each in found if _fails(each.result, accept)]

    def _switch(self, need: ClientNeed) -> bool:
        """Sets the switch if a result calls for it, unless what the client would then send fails too."""
        failures = self._failures(need, need.probes, need.accept)
        failures += [each for each in self._steps("request") if need.field in _refused_names(each.result)]
        if not failures or self._failures(need, need.instead, _WORKS):
            return False
        self._avoided += failures
        reason = f"{need.why}. {failures[0].words.rstrip('.')}. {need.cost}".strip()
        self._choice.settings.append(ChosenSetting(need.switch, reason))
        return True

    def _require(self, need: ClientNeed, names: tuple[str, ...]) -> None:
        for identifier in self._ids(need, names):
            seen = self._runs.get(identifier)
            if seen and _fails(seen.result, need.accept):
                self._failed(need, seen)
            elif seen and seen.result.verdict.decided:
                self._passed(need, seen)
            elif not seen or seen.result.reason not in _NO_OCCASION:
                self._open(need, identifier, seen)

    def _passed(self, need: ClientNeed, seen: Observation) -> None:
        if need.level == "optional":
            return
        self._choice.passed += 1
        if seen.result.feature == "tools.call" and seen.reply and _was_forced(seen.reply):
            self._choice.doubts["forced"] = ClientRemark("The model called a tool only when it was forced to.")
        for position in {*seen.result.exchanges} - {*seen.result.controls}:
            self._judge_reply(seen.evidence, position)

    def _failed(self, need: ClientNeed, seen: Observation) -> None:
        choice, result = self._choice, seen.result
        if need.sends_back and (fields := _only_in_control(seen)) and fields <= {*need.sends_back}:
            return
        cause, text = result.cause or result.feature, f"{need.why}. {seen.words.rstrip('.')}."
        if need.sends_back:
            text += " `wirecheck proxy URL --repair` puts back the reasoning and the signature of a call."
        if need.level == "optional":
            into = choice.notes
        elif any(_may_follow(seen, each) for each in self._avoided):
            into, text = choice.doubts, f"{text} A setting below may avoid this. wirecheck cannot test with it."
        elif self._may_survive(seen):
            into, text = choice.doubts, f"{text} {self._table.title} may still work."
        else:
            into = choice.faults
        into.setdefault(cause, ClientRemark(text, result, seen.evidence.run))

    def _may_survive(self, seen: Observation) -> bool:
        """Whether the probe failed for the form of a reply, which is not known to break this client."""
        if seen.result.verdict is not Verdict.BROKEN or not (seen.reply and seen.reply.reading.ok):
            return False
        errors = [each for each in seen.reply.findings if each.severity is Severity.ERROR]
        return bool(errors) and all(self._impact(each, seen.reply) is not Impact.BREAKS for each in errors)

    def _open(self, need: ClientNeed, identifier: str, seen: Observation | None) -> None:
        choice = self._choice
        if not seen or seen.result.reason in (*NOT_TRIED, *Stop):
            is_optional = need.level == "optional"
            (choice.untested_options if is_optional else choice.untested).append(identifier)
            return
        cause = seen.result.cause or seen.result.feature
        behind = self._runs.get(cause)
        if need.level == "optional":
            choice.untested_options.append(identifier)
        elif behind and behind.result.differs and cause in _ABOUT_A_MODE and not self._may_survive(behind):
            choice.faults.setdefault(
                cause, ClientRemark(f"{behind.words.rstrip('.')}.", behind.result, behind.evidence.run)
            )
        elif need.level == "if_decided":
            choice.untested_options.append(identifier)
        else:
            choice.doubts.setdefault(cause, ClientRemark(f"{need.why}. {seen.words.rstrip('.')}.", seen.result))

    def _impact(self, finding: Finding, reply: Reply) -> Impact:
        return impact_of(finding, reply.reading, self._route.record, self._record, finding.severity)

    def _judge_reply(self, evidence: Evidence, position: int) -> None:
        reply, title = evidence.replies[position], self._table.title
        if reply.mode_name not in self._route.modes or not reply.reading.ok or not reply.findings:
            return
        for finding in check(reply.reading, each_field=True):
            if not (whole := evidence.finding(finding.id, {position})):
                continue
            source, text = replace(finding, exchanges=(position,)), f"{finding.id}: {finding.summary.rstrip('.')}."
            impact = self._impact(finding, reply)
            if impact is Impact.BREAKS:
                remark = ClientRemark(f"{text} This breaks {title}.", source, evidence.run)
                self._choice.faults.setdefault(whole.cause or whole.id, remark)
            elif impact is Impact.UNKNOWN and not reply.ran_out:
                # Probes cut many replies by a low limit, which a client does not.
                remark = ClientRemark(
                    f"{text} It is not known whether {title} still works with this fault.", source, evidence.run
                )
                self._choice.doubts.setdefault(whole.cause or whole.id, remark)

    def _limits(self) -> None:
        choice, limits, title = self._choice, self._table.limits, self._table.title
        window, reasons = self._runs.window(self._route.modes), list[str]()
        output = limits.output if self._route.api in limits.output_apis else 0
        if output:
            output, reasons = self._ceiling(output)
        if window and window.tokens // 4 < output:
            output, reasons = window.tokens // 4, ["A quarter of the window leaves room for the prompt."]
        choice.window, choice.output = window.tokens if window else 0, output
        if limits.window_lines and window:
            reason = f"{title} uses this number to shorten the history: {window.source}."
            choice.settings.append(ChosenSetting(limits.window_lines, reason))
        elif limits.together and reasons:
            choice.settings.append(ChosenSetting(limits.window_lines, "0 means that the window is not known."))
        if reasons or (limits.together and window):
            reason = " ".join([f"{title} asks for {limits.output:,} tokens by default.", *reasons])
            choice.settings.append(ChosenSetting(limits.output_lines, reason))
        for seen in filter(None, map(self._runs.get, ids_in(OVERFLOW, tuple(MODES)))):
            if seen.result.verdict is Verdict.ALTERED:
                choice.notes["cut"] = ClientRemark(f"A long prompt is cut silently. {seen.words.rstrip('.')}.")
        if not limits.first_request:
            return
        size = f"The first request of {title} has about {limits.first_request:,} tokens"
        if window and window.tokens * 3 // 4 < limits.first_request:
            choice.faults[OVERFLOW] = ClientRemark(f"{size}, and {window.source}. Give the model a larger window.")
        elif window and window.tokens < limits.first_request + _ROOM_TO_WORK:
            text = f"{size}, and {window.source}. That is enough for small tasks only. {limits.in_small_window}"
            choice.notes[OVERFLOW] = ClientRemark(text)
        elif not window:
            choice.needs_window = limits.first_request > _LEAST_WINDOW and not self._takes_first_request()
            into = choice.doubts if choice.needs_window else choice.notes
            into[OVERFLOW] = ClientRemark(f"The context window was not measured. {size}, and a task needs many more.")
            choice.untested_options.append(OVERFLOW)

    def _takes_first_request(self) -> bool:
        contracts = [route.contract for route in self._table.routes if route.contract]
        tried = filter(None, (self._runs.get(f"profile.{name}-window") for name in contracts))
        if any(each.result.verdict.decided for each in tried):
            return True
        replies = (reply for reply in self._runs.replies(self._route.modes) if reply.reading.ok)
        return any((reply.usage.input_tokens or 0) >= self._table.limits.first_request for reply in replies)

    def _ceiling(self, asked: int) -> tuple[int, list[str]]:
        """Returns the limit to ask for, and why it is lower than the client's own."""
        limit, reasons = asked, []
        for identifier in ids_in(CEILING, self._route.modes):
            seen = self._runs.get(identifier)
            if not seen or not seen.result.verdict.decided:
                self._open(
                    ClientNeed(probes=(CEILING,), why="The client asks for a high token limit"), identifier, seen
                )
            elif seen.result.verdict is not Verdict.ACCEPTED:
                stated = stated_numbers(seen)
                if (ceiling := min(stated, default=_USUAL_CEILING)) < limit:
                    limit, reasons = ceiling, [f"{seen.words.rstrip('.')}."]
                if not stated:
                    text = (
                        f"The server refuses a high token limit, and does not say what its maximum is. {limit:,} is a "
                        "guess."
                    )
                    self._choice.doubts[CEILING] = ClientRemark(text)
        return limit, reasons

    def _steps(self, *names: str) -> Iterator[Observation]:
        """Yields those steps of the client's own contract that failed."""
        for name in names:
            seen = self._runs.get(f"profile.{self._route.contract}-{name}")
            if seen and _fails(seen.result, PASSING):
                yield seen

    def _own_requests(self, avoided: set[str]) -> None:
        choice = self._choice
        for seen in self._steps(*STEPS):
            result = seen.result
            if (names := _refused_names(result)) and names <= avoided:
                continue
            text = f"The requests of {self._table.title} fail. {seen.words.rstrip('.')}."
            if (choice.settings or choice.untested) and not result.id.endswith("-window"):
                choice.doubts[result.id] = ClientRemark(f"{text} They were sent with its default settings.")
            else:
                choice.faults[result.id] = ClientRemark(text, result, seen.evidence.run)

    def _whole_runs(self) -> None:
        choice = self._choice
        for run in self._runs.runs:
            rate = failure_rate(run.rates, self._route.modes)
            if rate and rate.failed > _MOST_FAILURES * rate.of:
                into = choice.faults if rate.low > _MOST_FAILURES else choice.doubts
                into["rate"] = ClientRemark(f"{rate.failed} of {rate.of} valid requests failed at their first try.")
        if stopped := self._runs.runs[-1].stopped:
            choice.doubts["stopped"] = ClientRemark(f"The run did not finish: {in_words(stopped)}.")
        if stopped is Stop.ACCESS_LOST:
            # What failed just before had no chance to be confirmed.
            choice.doubts, choice.faults = choice.doubts | choice.faults, {}
        added = self._runs.additions(self._route.modes)
        if "?" in self._runs.url(self._route.modes):
            added.append("a query in the URL")
        if added:
            text = f"The run's requests had extra headers or fields: {listed(added)}."
            choice.doubts["added"] = ClientRemark(f"{text} Set {self._table.title} to send them too.")
        for cause in choice.faults:
            choice.doubts.pop(cause, None)


def _fails(result: Result, accept: tuple[Verdict, ...]) -> bool:
    return lacks_api(result) or (result.verdict.decided and result.verdict not in accept)


def _was_forced(reply: Reply) -> bool:
    prompt = prompt_of(reply.reading, with_forms=False)
    return bool(prompt and (prompt.forced_tool or prompt.tool_choice == "required"))


def _may_follow(seen: Observation, other: Observation) -> bool:
    """Whether it has the other's cause, or was refused in the same words."""
    if seen.result.cause == other.result.cause and seen.result.feature != other.result.feature:
        return bool(seen.result.cause)
    ours, theirs = (each.reply.reading.error if each.reply else None for each in (seen, other))
    return bool(ours and theirs and (ours.status, ours.message) == (theirs.status, theirs.message))


def _refused_names(result: Result) -> set[str]:
    names = (name for kind in ("fields", "tool_types", "item_types") for name in as_list(result.facts.get(kind)))
    return {name for name in names if isinstance(name, str)} - {"function"}


def _only_in_control(seen: Observation) -> set[str]:
    """Returns the outermost keys that the control has and the refused request lacks."""
    if not seen.reply or seen.result.control is None:
        return set()
    refused = {node.path for node in walk(seen.reply.reading.request)}
    control = walk(seen.evidence.replies[seen.result.control].reading.request)
    return {node.key for node in control if node.path not in refused and node.path[:-1] in refused}
