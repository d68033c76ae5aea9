"""A contract once it is read: what it extends is merged in, and each row has one id."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import Any

from wirecheck.contracts.format import (
    CustomRow,
    NotTested,
    ProbeRow,
    ProfileRow,
    RequestRow,
    Retry,
    RowPolicy,
    RuleRow,
    Waiver,
)
from wirecheck.contracts.impact import may_fail_validation
from wirecheck.contracts.names import (
    CUSTOM,
    FAILURE_RATE,
    PROBE_OF,
    PROFILE,
    REPORTED,
    RULE_GLOB,
    WINDOW,
    WINDOW_PROBE,
    checks_named,
    is_anthropic_by_wildcard,
    is_glob,
    modes_named,
    probes_named,
    rules_named,
)
from wirecheck.contracts.preconditions import COUNTERPARTS, Precondition, preconditions_in, preconditions_of
from wirecheck.engine.selection import Check
from wirecheck.experiment.declaration import Tier
from wirecheck.probes.own_requests import mode_name
from wirecheck.probes.workload.steps import PASSING, STEPS, steps_for
from wirecheck.rules.catalogue import RULES
from wirecheck.rules.clients import RECORDS, Impact, effect_of
from wirecheck.rules.rule import Rule
from wirecheck.wire.modes import CHAT, CHAT_STREAM, MODES
from wirecheck.wire.reading import Api
from wirecheck.wire.vocabulary import Severity, Verdict

ANYTHING_USABLE = tuple(verdict for verdict in reversed(Verdict) if verdict.decided and verdict is not Verdict.BROKEN)


class WindowRow(RowPolicy):
    tokens: int


class RateRow(RowPolicy):
    limit: float


class ModesFrom(Enum):
    DEFAULT = auto()
    CONTRACT = auto()
    ROW = auto()


@dataclass(frozen=True)
class Row:
    id: str
    terms: ProbeRow | RuleRow | CustomRow | ProfileRow | WindowRow | RateRow
    by_glob: bool = False
    modes: tuple[str, ...] = (CHAT.name,)
    modes_from: ModesFrom = ModesFrom.DEFAULT
    written_at: tuple[str, int] = field(default=("", 0), compare=False)
    """The file and the line."""
    is_inherited: bool = False
    """Whether the modes of a file that extends its own have replaced those that it was written for."""
    recording: str = ""
    """That of the file in which it was written."""
    rule_glob: str = ""
    """The glob that took in its rule."""

    @property
    def listed_as(self) -> str:
        """The rules of a glob are judged one by one, and are shown and counted as one row."""
        return RULE_GLOB + self.rule_glob if self.rule_glob else self.id

    @property
    def name(self) -> str:
        """Its id without a mode."""
        return self.id.partition("@")[0]

    @property
    def accepts(self) -> tuple[str, ...]:
        """The outcomes that pass."""
        if isinstance(self.terms, ProbeRow):
            return tuple(self.terms.accept or PROBE_OF[self.name].expected or ANYTHING_USABLE)
        if isinstance(self.terms, WindowRow):
            return (f"{self.terms.tokens:,} tokens",)
        if isinstance(self.terms, RateRow):
            return (f"at most {self.terms.limit * 100:g}%",)
        if isinstance(self.terms, ProfileRow):
            return PASSING
        return tuple(self.terms.accept) if isinstance(self.terms, RuleRow) else (Verdict.HONOURED,)

    @cached_property
    def checks(self) -> list[Check]:
        """What a run must have tried for this row to be decided."""
        if isinstance(self.terms, RuleRow) and not self.in_profile_alone:
            return [check for needed in self.preconditions for check in self._for(needed)]
        if isinstance(self.terms, WindowRow):
            return self.checks_of(WINDOW_PROBE)
        return self.checks_of(self.name) if isinstance(self.terms, ProbeRow) else []

    @cached_property
    def checks_within(self) -> list[Check]:
        """Those whose exchanges a rule row looks at, where `within` names probes."""
        names = (self.terms.within or ()) if isinstance(self.terms, RuleRow) else ()
        checks = []
        for name, at, mode in (found.partition("@") for each in names for found in probes_named(each)):
            scope = replace(self, modes=modes_named(mode), modes_from=ModesFrom.ROW) if at else self
            checks += scope.checks_of(name)
        return checks

    @cached_property
    def checks_of_retries(self) -> list[Check]:
        """Those of what the client sends after a refusal."""
        return [check for retry in self.terms.retries_after or () for check in self.checks_after(retry)]

    def checks_after(self, retry: Retry) -> list[Check]:
        """A probe that has none of the row's modes counts in its own."""
        names = [found.partition("@")[0] for found in probes_named(retry.needs)] if retry.needs else []
        return [check for name in names for check in self.checks_of(name) or checks_named(name)]

    @property
    def in_profile_alone(self) -> bool:
        """A rule that is looked for only in the client's own requests needs no probe to give it a chance."""
        return isinstance(self.terms, RuleRow) and self.terms.within == [PROFILE]

    @property
    def why(self) -> str:
        step = STEPS[self.id.rpartition("-")[2]].why if isinstance(self.terms, ProfileRow) else ""
        return ": ".join(filter(None, (self.terms.why.strip(), step)))

    @cached_property
    def preconditions(self) -> list[Precondition]:
        if self._is_stated:
            return list(preconditions_in(self.id, self._rule_modes))
        return [needed for needed in preconditions_of(self.id) if self._for(needed)]

    @property
    def _rule_modes(self) -> tuple[str, ...]:
        """Those of its modes in which its rule can find something."""
        return tuple(name for name in RULES[self.id].modes if name in self.modes)

    @property
    def about(self) -> list[str]:
        """The modes in which it is tested. Some rows, such as those on embeddings, have none."""
        if isinstance(self.terms, RequestRow):
            found = {mode_name(Api(self.terms.api), streamed) for streamed in self.terms.ways}
        elif isinstance(self.terms, RateRow) or self.in_profile_alone:
            found = set(self.modes)
        elif isinstance(self.terms, RuleRow) and self._is_stated and self._rule_modes:
            found = set(self._rule_modes)
        else:
            found = {mode for check in self.checks for mode in modes_of(check)}
        return [mode for mode in MODES if mode in found]

    @property
    def is_empty(self) -> bool:
        """Whether its modes leave nothing to test."""
        if isinstance(self.terms, RequestRow):
            return bool(self._is_stated and self.about and not set(self.about) & set(self.modes))
        if self.in_profile_alone:
            return False  # The profile rows say which modes it looks at.
        if isinstance(self.terms, RuleRow) and self._is_stated and RULES[self.id].modes:
            return not self._rule_modes
        return not (self.checks or isinstance(self.terms, RateRow))

    @property
    def only_if_deep(self) -> bool:
        """A glob never spends the long prompts of a deep probe unasked."""
        return self.by_glob and any(check.probe.tier is Tier.DEEP for check in self.checks)

    def leaves_to_deep(self, check: Check | None) -> bool:
        """Whether the check is a rare part that this row does not name."""
        return check is not None and check.case.deep and self.name != f"{check.probe.id}.{check.part}"

    def in_modes(self, modes: tuple[str, ...], source: ModesFrom) -> "Row":
        return self if self.modes_from is ModesFrom.ROW else replace(self, modes=modes, modes_from=source)

    def checks_of(self, name: str) -> list[Check]:
        """Those of a probe or part that lie in this row's modes."""
        named = checks_named(name)
        in_modes = [check for check in named if self._allows(check)]
        if self._is_stated:
            return in_modes
        elsewhere = [check for check in named if check.api is not Api.ANTHROPIC] or named
        return named if has_own_mode(name) else in_modes or elsewhere

    @property
    def _is_stated(self) -> bool:
        return self.modes_from is not ModesFrom.DEFAULT

    def _allows(self, check: Check) -> bool:
        return not (modes := modes_of(check)) or any(mode in self.modes for mode in modes)

    def _for(self, needed: Precondition) -> list[Check]:
        in_modes = [check for check in needed.checks if self._allows(check)]
        return in_modes if self._is_stated else in_modes or needed.checks


@dataclass(frozen=True, slots=True)
class Contract:
    name: str
    description: str = ""
    rows: tuple[Row, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    not_tested: tuple[NotTested, ...] = ()
    without_chat: Mapping[Api, tuple[Row, ...]] = field(default_factory=dict)
    """The rows that are judged instead on a server without chat, by the first API that it has."""
    source: str = field(default="", compare=False)
    """The name or path that it was loaded by."""
    files: Mapping[str, Any] = field(default_factory=dict, compare=False)
    """The content of each file that it was read from, by path, but for those that are built in."""

    @property
    def every_row(self) -> list[Row]:
        """Those that a check may judge, whatever APIs the server has."""
        return [*self.rows, *(row for rows in self.without_chat.values() for row in rows)]


def listed_ids(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(row.listed_as for row in rows))


def modes_of(check: Check) -> list[str]:
    if not check.mode and check.api and check.part in ("unstreamed", "streamed"):
        return [mode_name(check.api, check.part == "streamed")]
    return [mode.name for mode in MODES.values() if (mode is check.about if check.about else mode.api is check.api)]


def has_own_mode(name: str) -> bool:
    """Whether an id says by itself where it is tested, as all do but those of features."""
    probe = PROBE_OF.get(name)
    return not (probe and probe.uses and probe.api is None)


def with_default_modes(rows: tuple[Row, ...]) -> tuple[Row, ...]:
    """Rows that were given no modes are about chat-stream too, if any row is about streams."""
    streams = any(_is_about_streams(row) for row in rows)
    modes = (CHAT.name, CHAT_STREAM.name) if streams else (CHAT.name,)
    rows = tuple(replace(row, modes=modes) if row.modes_from is ModesFrom.DEFAULT else row for row in rows)
    used = _modes_used(rows)
    return tuple(_rate_in(used, row) if isinstance(row.terms, RateRow) else row for row in rows)


def _rate_in(used: tuple[str, ...], row: Row) -> Row:
    """A mode that the contract states counts, whether a row asks for something in it or not."""
    stated = () if row.modes_from is ModesFrom.DEFAULT else row.modes
    return replace(row, modes=tuple(dict.fromkeys((*used, *stated))) or row.modes)


def _modes_used(rows: tuple[Row, ...]) -> tuple[str, ...]:
    """Those of the rows that ask for something. Embeddings have no mode, and stand here under their own name."""
    asking = [row for row in rows if isinstance(row.terms, ProbeRow | RequestRow)]
    # A row that only warns must not be able to fail the contract through the rate of its mode.
    asking = [row for row in asking if row.terms.on_failure != "warn"] or asking
    # A probe of a whole API looks at streams too, which does not show that the application streams.
    used = {name for row in asking for name in row.about if name in row.modes or name != CHAT_STREAM.name}
    apis = {check.api for row in asking for check in row.checks}
    apis |= {Api(row.terms.api) for row in asking if isinstance(row.terms, RequestRow)}
    names = [name for name in MODES if name in used]
    if Api.EMBEDDINGS in apis:
        names.append(str(Api.EMBEDDINGS))
    return tuple(names)


def _is_about_streams(row: Row) -> bool:
    """A probe or rule that merely looks at streams too does not show that the application streams."""
    by_choice = isinstance(row.terms, RequestRow) or row.modes_from is ModesFrom.ROW
    return CHAT_STREAM.name in row.about if by_choice else row.about == [CHAT_STREAM.name]


def counterparts_of(row: Row, modes: Sequence[str]) -> list[Row]:
    """A row on plain replies or streams that is inherited into other APIs asks the same of those."""
    if not isinstance(row.terms, ProbeRow) or row.id not in ("endpoint.chat", "stream.basic"):
        return []
    alike = (name for name in modes if MODES[name].streamed == (row.id == "stream.basic"))
    return [replace(row, id=COUNTERPARTS[row.id][name]) for name in alike if MODES[name].api is not Api.CHAT]


def window_row(tokens: int) -> Row:
    return Row(WINDOW, WindowRow(tokens=tokens, why=f"prompts of up to {tokens:,} tokens must arrive whole"))


def rate_row(limit: float) -> Row:
    why = "each reply that cannot be used costs a retry, or ends the task"
    return Row(FAILURE_RATE, RateRow(limit=limit, why=why, fallback="retry each request that fails or is cut short"))


def rows_of(written: ProbeRow | RuleRow | CustomRow | ProfileRow, file_has_modes: bool) -> Iterator[Row]:
    for row in _named_by(written, file_has_modes or bool(written.modes)):
        _, at, mode = row.id.partition("@")
        modes = [each for each in (modes_named(mode) if at else MODES) if each in (written.modes or MODES)]
        yield row.in_modes(tuple(modes), ModesFrom.ROW) if at or written.modes else row


def _is_chosen(rule: Rule, terms: RuleRow) -> bool:
    if terms.severity and rule.severity not in terms.severity:
        return False
    # Probes tempt the model to stray, so a note on what it wrote is no fault of the server's.
    is_the_servers = not (rule.reads_content and rule.severity is Severity.NOTE)
    was_seen = terms.hurts and is_the_servers and _breaks_somewhere(rule, terms.hurts)
    if terms.hurts and not (was_seen or rule.id in REPORTED.get(terms.hurts, ())):
        return False
    client = terms.client
    if not client or _breaks_somewhere(rule, client) or may_fail_validation(rule, client):
        return True
    # A rule that the client survives in every place could never fail its row.
    severity = rule.severity if terms.unless_survived_by else Severity.ERROR
    return effect_of(rule.id, severity, RECORDS.get(client, {})) is not Impact.SURVIVED


def _breaks_somewhere(rule: Rule, client: str) -> bool:
    return any(sign.partition(":")[0] == rule.id for sign in RECORDS.get(client, {}).get("breaks", ()))


def _named_by(written: ProbeRow | RuleRow | CustomRow | ProfileRow, has_modes: bool) -> Iterator[Row]:
    if isinstance(written, CustomRow):
        yield Row(f"{CUSTOM}.{written.custom}", written)
    elif isinstance(written, ProfileRow):
        steps = (name for name in steps_for(written.workload) if name in (written.steps or STEPS))
        # The others stand on the first.
        yield from (Row(f"{PROFILE}.{written.profile}-{name}", written) for name in dict.fromkeys(["request", *steps]))
    elif isinstance(written, ProbeRow):
        for name in written.probe:
            for found in probes_named(name):
                if has_modes or "@" in name or not is_anthropic_by_wildcard(name, found):
                    yield Row(found, written, by_glob=is_glob(name.partition("@")[0]))
    else:
        for name in written.rule:
            for found in rules_named(name):
                if _is_chosen(RULES[found], written) and (has_modes or not is_anthropic_by_wildcard(name, found)):
                    yield Row(found, written, by_glob=is_glob(name), rule_glob=name if is_glob(name) else "")
