"""The results of `drill` and `pair` as JSON documents."""

from typing import Any

from wirecheck.drill.judging import DrillResult
from wirecheck.experiment.calls import Reply
from wirecheck.pair.pairing import Comparison, PairResult
from wirecheck.wire.runfile import exchange_to_json

_DRILL_FORMAT = _PAIR_FORMAT = 1


def drill_json(results: list[DrillResult]) -> dict[str, Any]:
    rows = [
        {
            "trouble": each.run.fault.name,
            "harmless": each.run.fault.harmless,
            "state": each.state,
            "outcome": each.outcome,
            "summary": each.summary,
            "exit_status": each.run.program.status,
            "requests": len(each.run.requests),
        }
        for each in results
    ]
    return {"format": _DRILL_FORMAT, "results": rows}


def pair_json(result: PairResult, key_variables: tuple[str, str]) -> dict[str, Any]:
    document = {"format": _PAIR_FORMAT, **_comparison_json(result.first), "notes": result.notes}
    document["could_not_tell"] = result.doubt
    document["requests"] = dict(zip("ab", result.requests, strict=True))
    if result.shrunk:
        # `store` is added to keep the provider from storing, and is no part of what makes the difference.
        added = {"store"} - result.shrunk.body.keys()
        sent = result.shrunk.a.reading.request
        document["shrunk"] = {name: value for name, value in sent.items() if name not in added}
        document["shrunk_replies"] = _comparison_json(result.shrunk)
        document["curl"] = dict(zip("ab", result.curl_lines(key_variables), strict=True))
    return document


def _comparison_json(comparison: Comparison) -> dict[str, Any]:
    found = [{"kind": each.kind, "field": each.field, "a": each.a, "b": each.b} for each in comparison.differences]
    sides: dict[str, Reply] = {"a": comparison.a, "b": comparison.b}
    exchanges = {name: exchange_to_json(reply.exchange) for name, reply in sides.items()}
    return {"kind": comparison.kind or "none", "differences": found, **exchanges}
