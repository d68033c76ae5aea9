"""Gives each difference and finding of a run its cause. Reports only group by that.

A symptom is a difference in one part of a probe in one mode, or a finding. `_link_all` lists the ways in which one
symptom explains another, the best evidence first. A symptom takes one explanation and no second, so two faults that
meet in one request are not joined through it. Its cause is the id at the end of that chain. Nothing here reads the
words of an error or of a summary.
"""

import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from importlib.resources import files
from itertools import product
from typing import TypeVar

from wirecheck.engine.traits import Requests, outermost, traits_of
from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import OBSERVES, REJECTED, Phase
from wirecheck.probes.catalogue import PROBES
from wirecheck.wire.jsontext import as_list
from wirecheck.wire.modes import Mode, mode_of, prompt_of
from wirecheck.wire.prompt import INSTRUCTING, Message, Prompt
from wirecheck.wire.reader import Reason
from wirecheck.wire.reading import Api
from wirecheck.wire.run import Finding, Result, ResultId, Run, single_checks
from wirecheck.wire.vocabulary import Severity, Verdict, is_among

TABLES: dict[str, dict[str, str]] = tomllib.loads((files("wirecheck.engine") / "causes.toml").read_text("utf-8"))

# The rules that say why a reply cannot be read.
_UNREADABLE = (
    "endpoint.bad_utf8 endpoint.body_cut endpoint.body_not_json endpoint.choices_missing endpoint.over_limit "
    "endpoint.timed_out stream.after_done stream.cut_short stream.data_not_json stream.finish_missing "
    "responses.terminal_missing anthropic.end_missing"
)
# The rules that say that a refusal came under the wrong status.
_WRONG_STATUS = "errors.in_success errors.refused_in_stream errors.status_mismatch"
_ERROR_FORM = "errors.envelope errors.field_* errors.not_json anthropic.error_*"
# The probes that are about what a text says, which a request's fields do not show.
_OF_TEXT = "messages.intact *.values *.values_returned"
_LAST_FIELD = re.compile(r"\.(\w+)$")


class _Symptom:
    def __init__(self, source: Result | Finding, name: str, kind: str, shown_in: Iterable[int]) -> None:
        self.id, self.cause = source.id, source.cause
        self.name = name
        """The id of its probe or rule."""
        self.kind = kind
        """Its reason, or its rule."""
        self.shown_in = set(shown_in)
        self.parent: _Symptom | None = None

    @property
    def root(self) -> "_Symptom":
        return self.parent.root if self.parent else self


class _Violation(_Symptom):
    def __init__(self, finding: Finding, replies: Sequence[Reply]) -> None:
        super().__init__(finding, finding.id, finding.id, finding.exchanges)
        self.is_note = finding.severity is Severity.NOTE
        self.field = _LAST_FIELD.findall(finding.place)
        self.is_in_usage = finding.severity is Severity.ERROR and ".usage" in finding.place
        self._replies = replies

    def is_confined_to(self, difference: "_Difference") -> bool:
        """Whether each request in which it was seen has what sets that one's request apart."""
        requests = (self._replies[position].reading.request for position in self.shown_in)
        return all(not difference.suspects.isdisjoint(traits_of(each)) for each in requests)

    def spares_own_ends_in(self, mode: Mode | None) -> bool:
        """Whether a reply of this mode ended by itself, and not at its limit, without breaking the rule."""
        return any(not (each.failure or each.ran_out) and mode_of(each.reading) is mode for each in self._replies)

    def spares_errors_of(self, api: Api | None) -> bool:
        errors = (each for each in self._replies if each.reading.error and each.reading.api is api)
        return any(each.position not in self.shown_in for each in errors)


class _Difference(_Symptom):
    def __init__(self, result: Result, replies: Sequence[Reply], answered: Callable[[Mode | None], Requests]) -> None:
        self.deciding = [replies[position] for position in result.deciding]
        super().__init__(result, result.feature, result.reason, result.deciding)
        self.result, self.probe, self._answered = result, PROBES.get(result.feature), answered
        self.reply = next(iter(self.deciding), None)
        self._replies = replies
        self.api = self.reply.reading.api if self.reply else None
        self.error = self.reply and self.reply.reading.error
        self.failure_status = self.reply.status if self.reply and self.reply.failure else None
        self.way = result.verdict, self.failure_status
        """Differences that fail alike have an equal way."""
        self.case = result.feature, result.part, result.reason, self.way
        self.is_feature = bool(self.probe and self.probe.uses)
        self.is_generated = bool(self.probe and self.probe.phase is Phase.COMBINED)
        named = ResultId.parse(result.cause).feature
        self.probe_named = "" if named == result.feature else named
        """The probe whose fault its own experiment showed it to be."""
        self.rules_named = [name for name in (result.facts.get("rule"), *as_list(result.facts.get("rules"))) if name]
        self.rules = [*self.rules_named, *(self.probe.rules if self.probe else ())]

    @property
    def is_bad_refusal(self) -> bool:
        """Whether a request that may be refused got its error under a status that does not say so."""
        may_be_refused = self.probe is not None and self.result.expected in (REJECTED, OBSERVES)
        return may_be_refused and bool(self.error) and self.result.verdict is Verdict.BROKEN

    @cached_property
    def api_has_proper_refusal(self) -> bool:
        return any(each.status == 400 and each.reading.api is self.api for each in self._replies)

    @cached_property
    def traits(self) -> set[str]:
        return traits_of(self.reply.reading.request) if self.reply else set()

    @cached_property
    def suspects(self) -> set[str]:
        """What sets its request apart from all that were answered in this mode."""
        if not self.reply:
            return set()
        return self._answered(mode_of(self.reply.reading)).unlike(self.reply.reading.request)

    @cached_property
    def roles(self) -> Counter[str]:
        return Counter(each.role for each in self.reply.prompt.messages) if self.reply else Counter()

    @cached_property
    def tested_messages(self) -> list[tuple[Message, bool]]:
        """The messages in which its treatment differs from its control, each with whether it is the last."""
        if len(self.deciding) < 2:
            return []
        treatment, control = ((prompt_of(each.reading) or Prompt()).messages for each in self.deciding[:2])
        return [(each, at == len(treatment)) for at, each in enumerate(treatment, 1) if each not in control]


def with_causes(
    results: Sequence[Result], findings: Sequence[Finding], replies: Sequence[Reply]
) -> tuple[tuple[Result, ...], tuple[Finding, ...]]:
    """`replies` are those that the results cite, by position."""

    @cache
    def answered(mode: Mode | None) -> Requests:
        return Requests(each.reading.request for each in replies if not each.failure and mode_of(each.reading) is mode)

    differences = [_Difference(result, replies, answered) for result in single_checks(results) if result.differs]
    # A feature's own test names a fault better than a generated request does.
    differences.sort(key=lambda each: each.probe is None or each.is_generated)
    violations = [_Violation(finding, replies) for finding in findings]
    _link_all(differences, violations, _modes_without_user_text(results))
    causes = {each.id: each.root.cause or each.root.name for each in (*differences, *violations) if each.parent}
    # A result that sums up parts or modes repeats the worst of them.
    repeated = {(each.name, each.result.deciding): causes.get(each.id, each.cause) for each in reversed(differences)}

    def cause_of(result: Result) -> str:
        return causes.get(result.id) or repeated.get((result.feature, result.deciding), result.cause)

    return (
        tuple(replace(each, cause=cause_of(each)) if each.differs else each for each in results),
        tuple(replace(each, cause=causes.get(each.id, "")) for each in findings),
    )


def with_causes_of_findings(run: Run) -> Run:
    """For a run of `lint` or `soak`, which sends no probe."""
    return replace(run, findings=with_causes((), run.findings, ())[1])


_Cause = TypeVar("_Cause", bound=_Symptom)
_Effect = TypeVar("_Effect", bound=_Symptom)


def _link_all(differences: list[_Difference], violations: list[_Violation], without_user_text: set[str]) -> None:
    probes = [each for each in differences if each.probe]
    rules = [each for each in violations if not each.is_note]
    symptoms = [*differences, *violations]
    _link(probes, differences, lambda one, other: one.name == other.probe_named and _in_one_mode(one, other))
    _link(rules, differences, lambda rule, other: rule.name in other.rules_named)
    _link(probes, differences, partial(_is_lost_with, without_user_text))
    _link(probes, violations, _is_set_off_by)
    _link(rules, differences, _says_why_unusable)
    _link([*differences, *rules], symptoms, _is_consequence)
    _link(differences, violations, lambda one, rule: rule.name in one.rules and _cites(one, rule))
    _link(rules, violations, lambda one, other: _is_same_check(one, other) or _are_related(one, other))
    _link(
        probes,
        probes,
        lambda one, other: one.way == other.way and _in_one_mode(one, other) and _are_related(one, other),
    )
    _link(probes, symptoms, _follows_elsewhere)
    _link(rules, symptoms, _spoils_counts)
    _link(probes, probes, _is_refused_alike)
    _link([each for each in probes if each.name.endswith(".pairs")], probes, _is_held_in)
    _link(probes, probes, _is_held_in)
    _link(differences, differences, partial(_shares_request, _shared_suspects(probes)))
    # The same case fails alike in a mode where its cause is known.
    _link([each for each in probes if each.parent], probes, lambda one, other: one.case == other.case)


def _link(causes: Sequence[_Cause], effects: Sequence[_Effect], explains: Callable[[_Cause, _Effect], bool]) -> None:
    """Where two explain each other, the earlier is the cause."""
    for effect in reversed(effects):
        if effect.parent is None:
            effect.parent = next((each for each in causes if explains(each, effect) and each.root is not effect), None)


def _modes_without_user_text(results: Iterable[Result]) -> set[str]:
    """A long message is lost in these, and a short one was not seen to arrive."""
    verdicts = {(each.part, each.mode): each.verdict for each in results if each.feature == "messages.intact"}
    long_lost = (mode for (part, mode), verdict in verdicts.items() if part == "long" and verdict is Verdict.IGNORED)
    return {mode for mode in long_lost if verdicts.get(("unicode", mode)) is not Verdict.HONOURED}


def _is_lost_with(without_user_text: set[str], one: _Difference, other: _Difference) -> bool:
    """One shows that a whole kind of message is lost, and the other's experiment rests on a message of that kind."""
    if one.result.verdict is not Verdict.IGNORED or not _in_one_mode(one, other):
        return False
    if other.failure_status is not None or other.result.verdict is Verdict.ALTERED:
        return False
    if (one.name, one.result.part) == ("messages.intact", "long") and one.result.mode in without_user_text:
        return any(each.role == "user" for each, _ in other.tested_messages)
    if other.result.verdict is not Verdict.IGNORED or other.name == "messages.intact":
        return False
    if (one.name, one.result.part) == ("messages.history", "user"):
        return any(each.role not in INSTRUCTING and not is_last for each, is_last in other.tested_messages)
    return one.name == "messages.system" and any(each.role == "system" for each, _ in other.tested_messages)


def _is_set_off_by(one: _Difference, rule: _Violation) -> bool:
    """A reply is unreadable, or an error is malformed, only where the request has what this one tests."""
    if one.result.verdict is Verdict.ACCEPTED:
        return is_among(rule.name, _WRONG_STATUS) and rule.shown_in <= set(one.result.exchanges)
    if one.error:
        is_of_form = _cites(one, rule) and is_among(rule.name, _ERROR_FORM) and rule.spares_errors_of(one.api)
        return is_of_form and rule.is_confined_to(one)
    if not (one.is_feature and _says_why_unusable(rule, one)):
        return False
    # Most of our requests run into their limit, so this one may differ from them only in that its reply ended.
    reading = one.deciding[0].reading
    if reading.end.reason == Reason.NO_FINISH_REASON and not rule.spares_own_ends_in(mode_of(reading)):
        return False
    return rule.is_confined_to(one)


def _says_why_unusable(rule: _Violation, other: _Difference) -> bool:
    if other.failure_status is None or other.deciding[0].position not in rule.shown_in:
        return False
    return is_among(rule.name, _WRONG_STATUS if other.is_bad_refusal else _UNREADABLE)


def _is_consequence(one: _Symptom, other: _Symptom) -> bool:
    if not _is_listed("consequences", one.kind, other.kind):
        return False
    if isinstance(one, _Difference):
        return _cites(one, other)
    # A finding has every exchange in which it was seen, so its cause must account for most of them.
    shared = len(one.shown_in & other.shown_in)
    return 2 * shared >= len(other.shown_in) if isinstance(other, _Violation) else shared > 0


def _is_same_check(one: _Violation, other: _Violation) -> bool:
    """The rules for a body and for a stream each check the same field."""
    return bool(one.field) and one.field == other.field and one.name.partition(".")[2] == other.name.partition(".")[2]


def _follows_elsewhere(one: _Difference, other: _Symptom) -> bool:
    """What the server silently loses or changes is also missed in the requests of other probes."""
    if _is_listed("elsewhere", one.kind, other.name) or _is_listed("elsewhere", one.name, other.name):
        return True
    return one.result.verdict in (Verdict.IGNORED, Verdict.ALTERED) and other.name in one.rules


def _spoils_counts(rule: _Violation, other: _Symptom) -> bool:
    """Counts that cannot be read are also found to be missing or wrong."""
    # A count above the limit can be read, and says nothing of the input.
    spoiled = "usage.totals usage.stream_parity *.usage" if rule.name.endswith(".limit_overrun") else "usage.* *.usage"
    is_on_counts = is_among(other.name, spoiled) and not is_among(rule.name, "usage.*")
    return rule.is_in_usage and is_on_counts and not rule.shown_in.isdisjoint(other.shown_in)


def _is_held_in(one: _Difference, other: _Difference) -> bool:
    """They fail alike, and the other's request has every field and role that this one's has."""
    if one.name == other.name or one.way != other.way or one.result.mode != other.result.mode:
        return False
    if one.failure_status is None and not {one.kind, other.kind} <= {"notes_dropped", "padding_dropped"}:
        return False
    if is_among(one.name, _OF_TEXT) or is_among(other.name, _OF_TEXT):
        return False
    if not {each for each in one.traits if "=" not in each} <= other.traits:
        return False
    if one.name.endswith(".pairs"):
        return True
    # A test of messages may be about how many there are.
    return other.is_generated and one.name.startswith("messages.") and not one.is_generated and one.roles <= other.roles


def _is_refused_alike(one: _Difference, other: _Difference) -> bool:
    """A server that refuses every mistake with a 500 has one fault, however many mistakes are sent."""
    if one.way != other.way or one.api is not other.api or one.is_feature:
        return False
    if not (one.is_bad_refusal and other.is_bad_refusal):
        return False
    # A request that may well be valid is taken for a refused mistake only where no mistake gets its 400.
    return other.result.expected == REJECTED or not other.api_has_proper_refusal


def _shared_suspects(differences: list[_Difference]) -> dict[object, set[str]]:
    """Finds what the refused requests of each probe have in common, in each mode."""
    shared: dict[object, set[str]] = {}
    for each in (each for each in differences if each.error):
        key = each.name, each.result.mode, each.way
        shared[key] = shared.get(key, each.suspects) & each.suspects
    return shared


def _shares_request(shared: dict[object, set[str]], one: _Difference, other: _Difference) -> bool:
    """They fail alike, and the other's request has all that sets this one's apart from the requests that work."""
    if one.way != other.way or one.api is not other.api or (other.probe and not one.probe):
        return False
    suspects = (one.suspects, shared.get((one.name, one.result.mode, one.way))) if one.error else ()
    if any(each and outermost(each) <= other.suspects for each in suspects):
        return True
    # An application sends many requests of one shape.
    return not (one.probe or other.probe) and one.kind == other.kind and one.traits == other.traits


def _cites(one: _Difference, other: _Symptom) -> bool:
    return not other.shown_in.isdisjoint(one.result.exchanges)


def _in_one_mode(one: _Difference, other: _Difference) -> bool:
    """A probe of the wire has no mode of its own, and goes with any."""
    return one.result.mode == other.result.mode or not (one.result.mode and other.result.mode)


def _are_related(one: _Symptom, other: _Symptom) -> bool:
    pairs = product((one.name, one.id.partition("@")[0]), (other.name, other.id.partition("@")[0]))
    return one.name != other.name and any(_is_listed("related", *pair) for pair in pairs)


@cache
def _is_listed(table: str, cause: str, effect: str) -> bool:
    return any(is_among(cause, causes) and is_among(effect, effects) for causes, effects in TABLES[table].items())
