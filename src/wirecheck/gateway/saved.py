"""The file of a gateway's check. Its exchanges are what counts: a baseline is judged again when it is read."""

import json
from dataclasses import asdict
from typing import Any

from wirecheck.gateway.differences import Disparity
from wirecheck.gateway.judging import GatewayResult
from wirecheck.gateway.pairs import RequestPair
from wirecheck.gateway.upstream_faults import FAULTS, assessed
from wirecheck.wire.jsontext import as_dict, as_list, as_str
from wirecheck.wire.run import RunTarget, Stop
from wirecheck.wire.runfile import RunFileError, exchange_from_json, exchange_to_json

FORMAT = 2


def document_of(result: GatewayResult) -> dict[str, Any]:
    requests = [pair for pair in result.pairs if pair.probes[0] not in FAULTS]
    troubles = [pair for pair in result.pairs if pair.probes[0] in FAULTS]
    changes: dict[RequestPair, list[dict[str, Any]]] = {pair: [] for pair in result.pairs}
    for difference, pair in result.sightings:
        changes[pair].append(_change(difference))
    return {
        "format": FORMAT,
        "target": asdict(result.target),
        "upstream": result.upstream or None,
        "stopped": result.stopped,
        "routes": result.routes,
        "untested": result.untested,
        "faults": [
            {
                "id": entry.id,
                "judgement": entry.severity,
                "origin": "gateway",
                "modes": entry.modes,
                "changes": [
                    {"id": id_, "name": name} for id_, name in sorted({e.difference.key for e in entry.sightings})
                ],
                "example": _change(entry.lead) | {"probes": entry.sightings[0].pair.probes},
            }
            for entry in result.entries
        ],
        "requests": [{"changes": changes[pair], **_pair(pair)} for pair in requests],
        "troubles": [
            dict(zip(("handling", "summary"), assessed(pair), strict=True), name=FAULTS[pair.probes[0]].name)
            | _pair(pair)
            for pair in troubles
        ],
    }


def _change(difference: Disparity) -> dict[str, Any]:
    fields = ("id", "subject", "kind", "name", "severity", "before", "after")
    return {name: getattr(difference, name) for name in fields}


def _pair(pair: RequestPair) -> dict[str, Any]:
    return {
        "probes": pair.probes,
        "mode": pair.mode,
        "alone": pair.alone,
        "sent": exchange_to_json(pair.sent),
        "arrived": [exchange_to_json(exchange) for exchange in pair.arrived],
    }


def load_result(data: bytes) -> GatewayResult:
    try:
        document = as_dict(json.loads(data))
    except (ValueError, RecursionError):
        raise RunFileError("it is not JSON. `wirecheck gateway --json` writes a baseline") from None
    if "troubles" not in document:
        raise RunFileError("it is not the result of a gateway check. `wirecheck gateway --json` writes one")
    if document.get("format") != FORMAT:
        raise RunFileError(f"a baseline needs format {FORMAT}: save one with this release")
    target = as_dict(document.get("target"))
    try:
        pairs = [_restored(as_dict(each)) for name in ("requests", "troubles") for each in as_list(document.get(name))]
        stopped = Stop(document["stopped"]) if document.get("stopped") else None
    except ValueError as error:
        raise RunFileError(f"damaged file: {error}") from None
    shown = RunTarget(as_str(target.get("base_url")), as_str(target.get("model")))
    return GatewayResult(shown, as_str(document.get("upstream")), pairs, stopped)


def _restored(stored: dict[str, Any]) -> RequestPair:
    arrived = tuple(map(exchange_from_json, as_list(stored.get("arrived"))))
    probes = tuple(map(as_str, as_list(stored.get("probes"))))
    pair = RequestPair(probes, exchange_from_json(stored.get("sent")), arrived, stored.get("alone") is True)
    if not (probes and pair.mode):
        raise ValueError("a request has no case or no mode")
    return pair
