"""Judges a refusal after which the client asks again in another way."""

from dataclasses import replace

from wirecheck.contracts.contract import Row
from wirecheck.contracts.evidence import Evidence
from wirecheck.contracts.format import Retry
from wirecheck.contracts.judgement import JudgedRow, RowState
from wirecheck.probes.workload.steps import PASSING
from wirecheck.wire.run import Result
from wirecheck.wire.vocabulary import Verdict


def after_retries(judged: JudgedRow, row: Row, evidence: Evidence) -> JudgedRow:
    """A failure becomes a warning only where the client's next request is seen to work."""
    if judged.state is not RowState.FAILED or not (judged.result and row.terms.retries_after):
        return judged
    if not (retries := _retries_in(judged.result, row.terms.retries_after, evidence)):
        return judged
    state, note = RowState.WARNED, "the client then asks again without it"
    for identifier in (str(check.id) for retry in retries for check in row.checks_after(retry)):
        instead = evidence.results.get(identifier)
        if instead is None or not instead.verdict.decided:
            state, note = RowState.UNDECIDED, f"the client then needs {identifier}, which was not decided"
        elif instead.verdict not in PASSING:
            state, note = RowState.FAILED, f"the client then needs {identifier}, which is {instead.verdict}"
            break
    return replace(judged, state=state, summary=f"{judged.summary}; {note}")


def _retries_in(result: Result, known: list[Retry], evidence: Evidence) -> list[Retry]:
    """Returns none unless the client has one for each refusal."""
    if result.verdict is not Verdict.REJECTED:
        return []
    found = []
    for at in sorted({*result.exchanges} - {*result.controls} - evidence.passing):
        if error := evidence.replies[at].reading.error:
            fitting = [retry for retry in known if error.status == 400 and retry.message in error.message]
            if not fitting:
                return []
            found += fitting
    return found
