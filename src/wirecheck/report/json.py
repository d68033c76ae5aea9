"""The results of `drill`, `gateway` and `pair` as JSON documents."""

from dataclasses import asdict
from typing import Any

from wirecheck.drill.judging import Judged
from wirecheck.gateway.session import Examination
from wirecheck.pair.pairing import Comparison, PairResult
from wirecheck.probes.calls import Reply
from wirecheck.wire.runfile import exchange_to_json

_DRILL_FORMAT = _GATEWAY_FORMAT = _PAIR_FORMAT = 1


def drill_json(results: list[Judged]) -> dict[str, Any]:
    rows = [
        {
            "trouble": each.trial.trouble.name,
            "harmless": each.trial.trouble.harmless,
            "state": each.state,
            "outcome": each.outcome,
            "summary": each.summary,
            "exit_status": each.trial.ran.status,
            "requests": len(each.trial.visits),
        }
        for each in results
    ]
    return {"format": _DRILL_FORMAT, "results": rows}


def examination_json(examination: Examination) -> dict[str, Any]:
    return {
        "format": _GATEWAY_FORMAT,
        "target": asdict(examination.target),
        "upstream": examination.upstream or None,
        "requests": [
            {
                "probes": pair.probes,
                "changes": [asdict(change) for change in pair.changes],
                "sent": exchange_to_json(pair.sent),
                "arrived": [exchange_to_json(exchange) for exchange in pair.arrived],
            }
            for pair in examination.pairs
        ],
        "troubles": [
            {
                "name": tried.name,
                "handling": tried.handling,
                "summary": tried.summary,
                "sent": exchange_to_json(tried.sent),
                "arrived": [exchange_to_json(exchange) for exchange in tried.arrived],
            }
            for tried in examination.troubles
        ],
        "faults": [asdict(fault) for fault in examination.faults],
    }


def pair_json(result: PairResult, key_variables: tuple[str, str]) -> dict[str, Any]:
    document = {"format": _PAIR_FORMAT, **_comparison_json(result.first), "notes": result.notes}
    document["requests"] = dict(zip("ab", result.requests, strict=True))
    if result.shrunk:
        document["shrunk"] = result.shrunk.a.reading.request
        document["shrunk_replies"] = _comparison_json(result.shrunk)
        document["curl"] = dict(zip("ab", result.curl_lines(key_variables), strict=True))
    return document


def _comparison_json(comparison: Comparison) -> dict[str, Any]:
    found = [{"kind": each.kind, "field": each.field, "a": each.a, "b": each.b} for each in comparison.differences]
    sides: dict[str, Reply] = {"a": comparison.a, "b": comparison.b}
    exchanges = {name: exchange_to_json(reply.exchange) for name, reply in sides.items()}
    return {"kind": comparison.kind or "none", "differences": found, **exchanges}
