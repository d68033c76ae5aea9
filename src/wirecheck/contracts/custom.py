"""A custom row as a probe, and its result judged again from a saved run."""

import hashlib
import json
from dataclasses import replace
from typing import Any

from wirecheck.contracts.evidence import Evidence
from wirecheck.contracts.expectations import unmet
from wirecheck.contracts.format import CustomRow, Expectations
from wirecheck.engine.reasons import in_words
from wirecheck.experiment.calls import Reply
from wirecheck.experiment.declaration import Probe
from wirecheck.experiment.outcome import Concluded, Outcome, accepted, broken, failure_of, honoured
from wirecheck.experiment.trial import Trial
from wirecheck.probes.own_requests import call_for, in_mode, listed, own_probe, stream_failure
from wirecheck.wire.credentials import Credentials
from wirecheck.wire.reading import Api
from wirecheck.wire.run import Result
from wirecheck.wire.vocabulary import Verdict


def custom_probe(identifier: str, row: CustomRow, parts: tuple[str, ...]) -> Probe:
    async def send(trial: Trial) -> Outcome:
        streamed = trial.part == "streamed" if trial.part else row.ways[0]
        reply = await trial.ask(call := call_for(trial, Api(row.api), in_mode(row.request, streamed)))
        try:
            if reply.status not in row.expect.status or reply.reading.ok:
                reply = await trial.treat(call, control=await trial.plain_call())
            outcome = _outcome(row.expect, reply)
        except Concluded as failure:
            outcome = failure.outcome
        return replace(outcome, facts=outcome.facts | {"request": _digest(row, Credentials().value(row.request))})

    title = row.why or "Does this request of the application's own get the reply that it expects?"
    return own_probe(identifier, send, title, parts, Api(row.api), row.request)


def judged_again(saved: Result, row: CustomRow, evidence: Evidence) -> Result:
    """By today's expectations: they may have been edited since the run."""
    # The contract that a run holds has its secrets masked.
    digests = (_digest(row, request) for request in (row.request, Credentials().value(row.request)))
    if "request" in saved.facts and saved.facts["request"] not in digests:
        return Result(saved.id, Verdict.SKIPPED, in_words("another_request"), reason="another_request")
    return _again(saved, row.expect, evidence)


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
    return broken("expectations_missed", reply, misses=listed(misses))


def _digest(row: CustomRow, request: dict[str, Any]) -> str:
    sent = [row.api, len(row.ways) > 1 or int(row.ways[0]), request | {"model": ""}]
    return hashlib.sha256(json.dumps(sent, sort_keys=True).encode()).hexdigest()[:16]
