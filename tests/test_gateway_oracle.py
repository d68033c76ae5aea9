"""The benchmark's oracle must notice a verdict that the upstream's traffic speaks against."""

import pytest

from benchmarks.gateways.oracle import audit
from benchmarks.gateways.recording import BothSides
from tests.support.replies import chat
from wirecheck.wire.run import Result, Run
from wirecheck.wire.vocabulary import Verdict

SEEDED, PLAIN = chat(seed=77), chat()


@pytest.mark.parametrize(
    ("verdict", "arrived", "doubts"),
    [
        (Verdict.HONOURED, SEEDED, []),
        (Verdict.HONOURED, PLAIN, ["lost setting seed 77"]),
        (Verdict.IGNORED, PLAIN, []),
        (Verdict.IGNORED, SEEDED, ["everything arrived"]),
    ],
)
def test_a_verdict_is_held_against_what_arrived(verdict, arrived, doubts):
    result = Result("params.seed@chat", verdict, "", (Verdict.HONOURED,), deciding=(0,))
    run = Run(results=(result,), exchanges=(SEEDED,))
    assert [each.why for each in audit(BothSides(run, [arrived])).contradicted] == doubts
