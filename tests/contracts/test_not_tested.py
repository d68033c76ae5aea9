"""A verdict says what it leaves out."""

from tests.support.contracts import contract_of
from wirecheck.contracts.judging import judge
from wirecheck.wire.run import Result, Run
from wirecheck.wire.vocabulary import Verdict

APP = """
format: 2
recording: traffic.jsonl
not_tested: [{what: the tool mcp, how: run the application}]
rows: [{probe: endpoint.chat, recorded: 3}]
"""


def test_a_judgement_gathers_what_the_files_and_the_results_name(tmp_path):
    (tmp_path / "parent.yaml").write_text(APP)
    contract = contract_of(tmp_path, "format: 2\nextends: parent.yaml\nnot_tested: [{what: audio, how: listen}]")
    chat = Result("endpoint.chat", Verdict.HONOURED, "seen", facts={"not_tested": ["cache markers"]})
    other = Result("stream.done", Verdict.HONOURED, "seen", facts={"not_tested": ["no row asks for this"]})
    judgement = judge(Run(results=(chat, other)), contract)
    assert [each.what for each in judgement.not_tested] == ["the tool mcp", "audio", "cache markers"]
    assert [(row.recording, row.terms.recorded) for row in contract.rows] == [("traffic.jsonl", 3)]
