"""A judgement as JSON, which a run file holds beside what was observed."""

from collections.abc import Sequence
from typing import Any

from wirecheck.contracts.judgement import Judgement, ListedRow
from wirecheck.report.likenesses import TargetLikeness
from wirecheck.report.recorded import pair_command
from wirecheck.wire.run import Run


def judgement_json(judgement: Judgement, run: Run, likenesses: Sequence[TargetLikeness] = ()) -> dict[str, Any]:
    left_out = [{"id": name, "state": "left_out", "found": []} for name in judgement.left_out]
    return {
        "contract": judgement.contract,
        "state": judgement.state,
        "caveat": judgement.caveat,
        "not_tested": [each.model_dump() for each in judgement.not_tested],
        "rows": [*(_row(row, run) for row in judgement.listed), *left_out],
        "replayed": [_row(row, run) for row in judgement.replayed],
        "fingerprints": [each.to_json() for each in likenesses],
    }


def _row(listed: ListedRow, run: Run) -> dict[str, Any]:
    found = [
        {
            "id": row.id,
            "state": row.state,
            "accepts": row.accepts,
            "outcome": row.outcome,
            "summary": row.summary,
            "recorded": row.recorded._asdict() if row.recorded else None,
            "pair": pair_command(row.recorded, row, run) if row.recorded and row.recorded.recording else None,
        }
        for row in listed.found
    ]
    return {"id": listed.id, "state": listed.state, "found": found}
