"""A custom row as a probe, and its result judged again from a saved run."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace

from wirecheck.contracts.evidence import Evidence
from wirecheck.contracts.expectations import unmet
from wirecheck.contracts.format import CustomRow, Expectations
from wirecheck.contracts.own_requests import call_for, in_mode, listed, share_of, stream_failure
from wirecheck.engine.results import combined
from wirecheck.probes.calls import Reply
from wirecheck.probes.declaration import Probe, wire_probe
from wirecheck.probes.outcome import Concluded, Outcome, accepted, broken, failure_of, honoured
from wirecheck.probes.reasons import in_words
from wirecheck.probes.trial import Trial
from wirecheck.probes.witness.streaming import BOTH_WAYS
from wirecheck.wire.reading import Api
from wirecheck.wire.run import Result, ResultId
from wirecheck.wire.vocabulary import Verdict


def custom_probe(identifier: str, row: CustomRow, is_wanted: Callable[[str], bool]) -> Probe:
    async def send(trial: Trial) -> Outcome:
        streamed = trial.part == "streamed" if trial.part else _streams(row)
        reply = await trial.ask(call := call_for(trial, Api(row.api), in_mode(row.request, streamed)))
        try:
            if reply.status not in row.expect.status or reply.reading.ok:
                reply = await trial.treat(call, control=await trial.plain_call())
            outcome = _outcome(row.expect, reply)
        except Concluded as failure:
            outcome = failure.outcome
        return replace(outcome, facts=outcome.facts | {"request": _digest(row)})

    title = row.why or "Does this request of the application's own get the reply that it expects?"
    parts = tuple(part for part in BOTH_WAYS if row.streamed == "both" and is_wanted(f"{identifier}.{part}"))
    return wire_probe(identifier, send, title, parts, share=share_of(row.request, len(parts) or 1))


def judged_again(identifier: str, row: CustomRow, evidence: Evidence) -> tuple[Result, list[Result]]:
    """The row's result and its parts, by today's expectations: they may have been edited since the run."""
    saved = evidence.results.get(identifier)
    if saved and saved.verdict is Verdict.SKIPPED:
        return saved, []
    if saved is None or saved.facts.get("request", _digest(row)) != _digest(row):
        why = "has no result for it" if saved is None else "sent another request under this name"
        return Result(identifier, Verdict.SKIPPED, f"the run {why}: check again with this contract"), []
    parts = [_again(part, row.expect, evidence) for part in evidence.parts(identifier)]
    if not parts:
        return _again(saved, row.expect, evidence), []
    return combined(ResultId(identifier), {part.part: part for part in parts}), parts


def _again(result: Result, expect: Expectations, evidence: Evidence) -> Result:
    sent = [position for position in result.exchanges if position not in result.controls]
    if not sent or not result.verdict.decided:
        return result
    outcome = _outcome(expect, evidence.replies[sent[-1]])
    return replace(
        result, verdict=outcome.verdict, reason=outcome.reason, summary=in_words(outcome.reason, outcome.facts)
    )


def _outcome(expect: Expectations, reply: Reply) -> Outcome:
    if reply.failure and (reply.reading.ok or reply.status not in expect.status):
        return failure_of(reply)
    if reply.status not in expect.status:
        return accepted("other_status", reply, status=reply.status, expected=expect.status)
    if failure := stream_failure(reply):
        return failure
    misses = list(dict.fromkeys(unmet(expect, reply)))
    if not misses:
        return honoured("as_expected", reply)
    return broken("misses", reply, misses=listed(misses))


def _streams(row: CustomRow) -> bool:
    return bool(row.request.get("stream") if row.streamed is None else row.streamed)


def _digest(row: CustomRow) -> str:
    sent = [row.api, row.streamed == "both" or int(_streams(row)), row.request | {"model": ""}]
    return hashlib.sha256(json.dumps(sent, sort_keys=True).encode()).hexdigest()[:16]
