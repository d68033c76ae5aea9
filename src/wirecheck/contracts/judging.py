"""Judges a run, live or saved, by a contract. It sends nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wirecheck.contracts.contract import Contract, ModesFrom, Row
from wirecheck.contracts.embedding_space import SPACE_NOT_COMPARED, dimensions_used
from wirecheck.contracts.evidence import Evidence
from wirecheck.contracts.format import ProbeRow, ProfileRow, RowPolicy, RuleRow, Waiver
from wirecheck.contracts.judgement import JudgedRow, Judgement, RecordedExchange, RowState, StaleWaiver, State, state_of
from wirecheck.contracts.loading import default_contract
from wirecheck.contracts.names import FAILURE_RATE, PROBE_OF, PROFILE, REPLAY
from wirecheck.contracts.not_tested import FOR_OTHER_MODELS, NEEDS_DEEP, Seen, not_tested_in
from wirecheck.contracts.observations import is_untried, observe, verdicts, waits_on_model_limit
from wirecheck.contracts.rerunning import expected_rules
from wirecheck.contracts.retried import after_retries
from wirecheck.contracts.stream_helper import breaking_only_helper
from wirecheck.contracts.subjects import Subject, is_selected, subjects_of
from wirecheck.contracts.waivers import under_waivers
from wirecheck.engine.reasons import in_words
from wirecheck.engine.selection import Options
from wirecheck.probes.workload.steps import STEPS
from wirecheck.wire.jsontext import as_str
from wirecheck.wire.modes import MODES
from wirecheck.wire.reading import Api, Reading
from wirecheck.wire.run import Result, Run, Stop
from wirecheck.wire.vocabulary import Verdict

__all__ = ["JudgedRow", "Judgement", "RowState", "StaleWaiver", "State", "judge"]

_IF_UNDECIDED = {
    "undecided": RowState.UNDECIDED,
    "pass": RowState.UNCHECKED,
    "pass_if_untried": RowState.UNDECIDED,
    "warn": RowState.WARNED,
    "fail": RowState.FAILED,
}
_REPLAYED = RowPolicy(why="the application sent this request")


def judge(run: Run, contract: Contract | None = None) -> Judgement:
    """Requests that the run replayed are judged too, whatever the contract.

    Without one it is `basic`, and what `--only` asks for outside that is held to what the API's vendor does.
    """
    if contract is None:
        default = _default_for(run)
        is_selection = default.name != default_contract().name
        return replace(_judge(default, Evidence(run)), is_default=True, is_selection=is_selection)
    return _judge(contract, evidence_for(contract, run))


def _judge(contract: Contract, evidence: Evidence) -> Judgement:
    run = evidence.run
    seen = _seen(contract, evidence)
    rows = _with_recorded_findings([_worst(each.judged) for each in seen if each.judged])
    states = {row.state for row in rows}
    caveat = _caveat(evidence)
    options = Options(run.only, run.skip, modes=run.modes)
    has_profile = any(isinstance(row.terms, ProfileRow) and is_selected(row, options) for row in contract.rows)
    if not caveat and has_profile and not any(result.layer == PROFILE for result in run.results):
        caveat = "it did not send the client's own requests. Check with --contract"
    is_any_decided = any(row.decided for each in seen for row in each.judged.values())
    if not caveat and states <= {RowState.UNCHECKED} and not is_any_decided:
        caveat = "no row was decided" if rows else "no row was judged"
    # What failed just before access was lost had no chance to be confirmed.
    state = State.UNDECIDED if run.stopped is Stop.ACCESS_LOST else state_of(states, caveat)
    decided = {subject.mode for each in seen for subject, row in each.judged.items() if row.decided}
    stale, modes = tuple(_stale(contract.waivers, seen)), tuple(name for name in MODES if name in decided)
    judged = {each.listed_as for each in seen if each.judged}
    left_out = tuple(dict.fromkeys(each.listed_as for each in seen if each.subjects and each.listed_as not in judged))
    not_tested = (*contract.not_tested, *not_tested_in(seen, options, run))
    if dimensions_used(rows, evidence):
        not_tested += (SPACE_NOT_COMPARED,)
    return Judgement(
        contract.name, state, rows, stale, caveat, contract.description, modes, left_out, not_tested=not_tested
    )


def judged_subjects(run: Run, contract: Contract) -> Iterator[tuple[Subject, JudgedRow | None]]:
    """Each part of each row in each mode, where `judge` gives only the worst of a row."""
    return (pair for each in _seen(contract, evidence_for(contract, run)) for pair in each.subjects.items())


def evidence_for(contract: Contract, run: Run) -> Evidence:
    """A verdict rests on the contract's own requests, so that it is the same alone and in a whole run."""
    rows = _rows_for(run, contract)
    own = {subject.id for row in rows for subject in subjects_of(row)}
    own |= {str(check.id) for row in rows for check in (*row.checks, *row.checks_within, *row.checks_of_retries)}
    own |= {result.id for result in run.results if result.layer == REPLAY or result.id == FAILURE_RATE}
    return Evidence(run, own)


def _seen(contract: Contract, evidence: Evidence) -> list[Seen]:
    run = evidence.run
    seen = [_judged(row, evidence, contract.waivers) for row in _rows_for(run, contract)]
    replayed = (result for result in run.results if result.layer == REPLAY and not result.is_part)
    return seen + [_replayed(result, evidence, contract.waivers) for result in replayed]


def _rows_for(run: Run, contract: Contract) -> Sequence[Row]:
    if Api.CHAT in run.absent:
        # A run that never asked for Anthropic's API does not show that it is there.
        asked = any(Reading(exchange).api is Api.ANTHROPIC for exchange in run.exchanges)
        lacking = run.absent if asked else (*run.absent, Api.ANTHROPIC)
        return next((rows for api, rows in contract.without_chat.items() if api not in lacking), contract.rows)
    return contract.rows


def _default_for(run: Run) -> Contract:
    basic, options = default_contract(), Options(run.only, run.skip, modes=run.modes)
    rows = _rows_for(run, basic)

    def selects_any(rows: Sequence[Row], only: tuple[str, ...]) -> bool:
        # A row that accepts `broken` only guards against silent loss, and `--only` asks more of its probe.
        return any(is_selected(row, replace(options, only=only)) for row in rows if Verdict.BROKEN not in row.accepts)

    if not selects_any(rows, run.only):
        expected = (*_as_expected(run), *expected_rules(options, run.absent))
        return Contract("expected", f"The selected probes must give the same results as on {_vendors(run)}.", expected)
    outside = replace(options, only=tuple(glob for glob in run.only if not selects_any(rows, (glob,))))
    others = [row for row in _as_expected(run) if outside.only and is_selected(row, outside)]
    others += expected_rules(outside, run.absent)
    if not others:
        return basic
    description = f"{basic.description} The other selected probes must give the same results as on {_vendors(run)}."
    return Contract(
        f"{basic.name} and expected", description, tuple({row.id: row for row in (*rows, *others)}.values())
    )


def _vendors(run: Run) -> str:
    return " and ".join(run.vendors)


def _as_expected(run: Run) -> list[Row]:
    """A row for each probe, in the modes in which it was tried or in which a stop kept it from that."""
    modes: dict[str, list[str]] = {}
    for result in run.results:
        tried = result.verdict is not Verdict.SKIPPED or (run.stopped and result.reason == run.stopped)
        if tried and result.feature in PROBE_OF:
            found = modes.setdefault(result.feature, [])
            if result.mode in MODES:
                found.append(result.mode)
    terms = ProbeRow(probe=["*"], why="the API's vendor does this", on_model_limit="pass")
    return [
        Row(name, terms, modes=tuple(found), modes_from=ModesFrom.ROW) if found else Row(name, terms)
        for name, found in modes.items()
    ]


def _judged(row: Row, evidence: Evidence, waivers: Sequence[Waiver]) -> Seen:
    """Of a row that is selected, a mode that --mode left out is still judged: as undecided."""
    run = evidence.run
    options = Options(run.only, run.skip, modes=run.modes)
    subjects = subjects_of(row)
    named = [subject for subject in subjects if subject.is_named(options)]
    seen: dict[Subject, JudgedRow | None] = dict.fromkeys(subjects)
    if not any(subject.is_in_mode(options) for subject in named):
        return Seen(row.id, row.listed_as, seen)
    recorded = RecordedExchange(row.recording, str(row.terms.recorded)) if row.terms.recorded else None
    for subject, each in observe(row, named, evidence).items():
        needs_deep = row.only_if_deep or row.leaves_to_deep(subject.check)
        if each.state is RowState.UNDECIDED and needs_deep and not each.exchanges:
            each = replace(each, state=RowState.UNCHECKED, summary=NEEDS_DEEP)
        if isinstance(row.terms, ProbeRow) and row.terms.on_model_limit == "pass":
            each = _allowing_model_limits(each, evidence)
        if not (each.exchanges or row.terms.is_for(run.target.model)):
            each = replace(each, state=RowState.UNCHECKED, outcome=Verdict.SKIPPED, summary=FOR_OTHER_MODELS)
        each = after_retries(each, row, evidence)
        each = replace(each, mode=subject.mode, glob_row=subject.glob_row, recorded=recorded)
        seen[subject] = _under_policy(each, subject, _policy(row, run), waivers, run)
    return Seen(row.id, row.listed_as, seen)


def _allowing_model_limits(row: JudgedRow, evidence: Evidence) -> JudgedRow:
    """What could not be tested for such a limit is named as not tested."""
    result = row.result
    if result and row.state is RowState.FAILED and result.model_limit:
        return replace(row, state=RowState.PASSED)
    if result and row.state is RowState.UNDECIDED and waits_on_model_limit(result, evidence):
        return replace(row, state=RowState.UNCHECKED)
    return row


def _with_recorded_findings(rows: Sequence[JudgedRow]) -> tuple[JudgedRow, ...]:
    """A finding stands for the recorded exchange of the row in whose reply it was found."""
    by_position = {at: row.recorded for row in reversed(rows) if row.recorded for at in row.exchanges}
    found = []
    for row in rows:
        cited = (by_position[at] for at in row.exchanges if at in by_position)
        found.append(replace(row, recorded=next(cited, None)) if row.finding and not row.recorded else row)
    return tuple(found)


def _policy(row: Row, run: Run) -> RowPolicy:
    terms, only_warns = row.terms, False
    if isinstance(terms, RuleRow):
        only_warns = terms.helper_only == "warn" and row.id in breaking_only_helper(terms.client)
    if isinstance(terms, ProfileRow):
        terms, only_warns = terms.model_copy(update={"why": row.why}), STEPS[row.id.rpartition("-")[2]].only_warns
    if only_warns or not terms.is_for(run.target.model):
        return terms.model_copy(update={"on_failure": "warn"})
    return terms


def _replayed(whole: Result, evidence: Evidence, waivers: Sequence[Waiver]) -> Seen:
    results = {}
    for result in evidence.parts(whole.id) or [whole]:
        sent = (evidence.replies[at].mode_name for at in result.exchanges if at not in result.controls)
        mode = next(filter(None, sent), "")
        results[Subject(result.id, (result.id, whole.id), (Verdict.HONOURED,), result.part, mode)] = result
    recorded = RecordedExchange(as_str(whole.facts.get("recording")), whole.id)
    seen = {}
    for subject, each in verdicts(whole.id, results, evidence).items():
        each = replace(each, mode=subject.mode, recorded=recorded if recorded.recording else None)
        seen[subject] = _under_policy(each, subject, _REPLAYED, waivers, evidence.run)
    return Seen(whole.id, whole.id, seen)


def _under_policy(
    row: JudgedRow, subject: Subject, policy: RowPolicy, waivers: Sequence[Waiver], run: Run
) -> JudgedRow:
    row = replace(row, why=policy.why.strip(), fallback=policy.fallback.strip())
    if row.state not in (RowState.FAILED, RowState.UNDECIDED):
        return row
    state: RowState = row.state
    if state is RowState.UNDECIDED:
        # What a stopped run did not come to is no failure of the server's.
        state = state if run.stopped and policy.undecided == "fail" else _IF_UNDECIDED[policy.undecided]
        if policy.undecided == "pass_if_untried" and is_untried(row, run):
            state = RowState.UNCHECKED
    if state is not RowState.UNCHECKED:
        row = under_waivers(row, subject, waivers)
    if row.waiver:
        return row
    if policy.on_failure == "warn" and state in (RowState.FAILED, RowState.UNDECIDED):
        state = RowState.WARNED if state is RowState.FAILED else RowState.UNCHECKED
    return replace(row, state=state)


def _worst(judged: dict[Subject, JudgedRow]) -> JudgedRow:
    """One row for them all, which says where it came out so."""
    lead = min(judged.values(), key=lambda row: (row.state.rank, row.result.rank if row.result else ()))
    alike = [subject for subject, row in judged.items() if (row.state, row.outcome) == (lead.state, lead.outcome)]
    if lead.state is RowState.PASSED and len(alike) == len(judged):
        return lead
    # Other subjects than features say their mode in their id or their part.
    modes = dict.fromkeys(subject.mode for subject in alike if "@" in subject.id)
    parts = dict.fromkeys(subject.part for subject in alike if subject.part)
    some_parts = len(parts) < len({subject.part for subject in judged})
    place = ", ".join(parts) if some_parts else ""
    if modes:
        place = f"{place} in {', '.join(modes)}".strip()
    return replace(lead, summary=f"{place}: {lead.summary}") if place else lead


def _stale(waivers: Sequence[Waiver], seen: Sequence[Seen]) -> Iterator[StaleWaiver]:
    for waiver in waivers:
        covered = [row for each in seen for subject, row in each.subjects.items() if subject.is_covered_by(waiver)]
        if not covered and not waiver.id.startswith(REPLAY):
            yield StaleWaiver(waiver, "matches no row")
        elif covered and all(row and row.state is RowState.PASSED for row in covered):
            yield StaleWaiver(waiver, "is no longer needed")
        elif waiver.has_expired:
            yield StaleWaiver(waiver, f"expired on {waiver.expires}")


def _caveat(evidence: Evidence) -> str:
    stopped, results = evidence.run.stopped, evidence.run.results
    if stopped:
        return in_words(stopped)
    chat = evidence.results.get("endpoint.chat")
    nothing_else = not any(result.verdict.decided for result in results if result is not chat)
    if chat and nothing_else and chat.verdict in (Verdict.BROKEN, Verdict.INCONCLUSIVE):
        return f"no probe could run: {chat.summary}"
    return ""
