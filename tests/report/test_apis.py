"""The table of where one server's APIs disagree."""

from tests.faults.truth import check
from wirecheck.contracts.judging import judge
from wirecheck.report.apis import api_table
from wirecheck.report.html.pages import run_html
from wirecheck.report.markdown import run_markdown
from wirecheck.report.terminal.run import print_run

ONLY = ("params.stop", "tools.choice_named", "params.top_p")


def test_it_has_a_row_for_what_works_in_one_api_and_fails_in_another(capsys):
    run = check(["stop-ignored-in-stream", "anthropic-tool-choice-ignored", "resp-tool-choice-ignored"], only=ONLY)
    table = api_table(run)
    assert table.apis == ["chat", "responses", "anthropic"]
    assert {row.feature: [cell.word for cell in row.cells] for row in table.rows} == {
        "params.stop": ["ignored streamed", "-", "honoured"],
        "tools.choice_named": ["honoured", "ignored", "ignored"],
    }
    print_run(run, judge(run))
    for text in (capsys.readouterr().out, run_markdown(run, judge(run)), run_html(run, judge(run))):
        assert "ignored streamed" in text.partition("Where the APIs disagree")[2]


def test_a_fault_of_every_api_is_no_disagreement():
    faults = ["tool-choice-forced-ignored", "anthropic-tool-choice-ignored", "resp-tool-choice-ignored"]
    assert api_table(check(faults, only=ONLY)) is None
