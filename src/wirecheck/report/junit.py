"""Judgements as JUnit XML: a suite for each run, and a test for each row of its contract."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from wirecheck.contracts.judgement import Judgement, ListedRow, RowState
from wirecheck.contracts.names import RULE_GLOB
from wirecheck.report.changes import ChangeReport
from wirecheck.report.changes_files import changes_suite
from wirecheck.report.conclusion import Conclusion, ConclusionRow, conclusion_of
from wirecheck.report.digest import digest_of
from wirecheck.report.entries import ReportEntry
from wirecheck.report.exchange_view import ExchangeView
from wirecheck.wire.run import Run
from wirecheck.wire.text import inert, one_line
from wirecheck.wire.vocabulary import layer_of

_TAGS = {
    RowState.FAILED: "failure",
    RowState.UNDECIDED: "error",
    RowState.WAIVED: "skipped",
    RowState.UNCHECKED: "skipped",
}
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
_LONGEST_MESSAGE = 400
_LONGEST_CURL = 8_000


def junit_xml(runs: Sequence[tuple[str, Run, Judgement]], changes: Sequence[ChangeReport] = ()) -> str:
    """Each run comes with a label, which keeps the tests of several runs apart."""
    return xml_of([*map(changes_suite, changes), *(suite for judged in runs for suite in _suites(*judged))])


def xml_of(suites: Sequence[Element]) -> str:
    root = Element("testsuites", name="wirecheck")
    root.extend(suites)
    for element in (root, *root):
        for attribute, tag in _COUNTS.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    # The schema of Jenkins's xUnit plugin has this count only on a suite.
    del root.attrib["skipped"]
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{inert(tostring(root, encoding="unicode"))}\n'


def _suites(label: str, run: Run, judgement: Judgement) -> list[Element]:
    """The first has exactly the contract's rows. A second has what else was judged, if anything was."""
    digest = digest_of(run)
    conclusion, prefix = conclusion_of(judgement, digest), ".".join(filter(None, ("wirecheck", label)))
    suite = Element("testsuite", name=f"{judgement.contract}: {digest.subject}", time=f"{run.cost.seconds:.2f}")
    if run.started:
        suite.set("timestamp", run.started.removesuffix("+00:00"))
    suite.extend(_case(row, conclusion, prefix) for row in sorted(judgement.listed, key=lambda row: row.state.rank))
    for name in judgement.left_out:
        SubElement(SubElement(suite, "testcase", _names(name, prefix)), "skipped", message="the run left it out")
    SubElement(suite, "system-out").text = "\n".join(_remarks(conclusion))
    beside = Element("testsuite", name=f"beside the contract: {digest.subject}")
    beside.extend(_case(row, conclusion, prefix) for row in judgement.replayed)
    if judgement.caveat:
        case = SubElement(beside, "testcase", classname=prefix, name="run")
        SubElement(case, "error", message=judgement.caveat, type="undecided")
    return [suite, beside] if len(beside) else [suite]


def _names(row_id: str, prefix: str) -> dict[str, str]:
    return {"classname": f"{prefix}.{'rules' if row_id.startswith(RULE_GLOB) else layer_of(row_id)}", "name": row_id}


def _case(listed: ListedRow, conclusion: Conclusion, prefix: str) -> Element:
    case, found = Element("testcase", _names(listed.id, prefix)), conclusion.found_in(listed)
    tag = _TAGS.get(listed.state)
    if tag == "skipped":
        SubElement(case, tag, message=one_line("; ".join(row.named_reason for row in found), _LONGEST_MESSAGE))
    elif found:
        rows = [row for row in found if row.judged.state is not RowState.UNCHECKED]
        details = "\n\n".join(_details(row, conclusion) for row in rows)
        message = one_line("; ".join(row.named_reason for row in rows), _LONGEST_MESSAGE)
        if tag:
            SubElement(case, tag, message=message, type=rows[0].judged.outcome).text = details
        else:
            SubElement(case, "system-out").text = f"Warning: {details}"
    return case


def _remarks(conclusion: Conclusion) -> list[str]:
    digest = conclusion.digest
    remarks = [
        f"{conclusion.opening} {conclusion.tally} {digest.coverage}".strip(),
        *(f"Not tested: {gap.words}" for gap in conclusion.not_tested),
        *conclusion.notices,
        *digest.cautions,
    ]
    remarks += filter(None, [digest.missing_apis])
    for entry in (each for section in conclusion.sections if section.is_problem for each in section.entries):
        remarks.append(f"{entry.word} {entry.id} {entry.where}".strip() + f": {_message(entry)}")
        remarks += [f"  also {each.word}, {label}: {_message(each)}" for label, each in entry.other_problems]
        if entry.same_cause:
            remarks.append(f"  for the same cause: {', '.join(other.id for other in entry.same_cause)}")
    return remarks


def _message(entry: ReportEntry) -> str:
    return one_line(entry.summary, _LONGEST_MESSAGE)


def _details(row: ConclusionRow, conclusion: Conclusion) -> str:
    evidence = conclusion.digest.views.evidence(row.entry) if row.entry else None
    trace = conclusion.trace_of(row)
    fields = {
        "Accepted": ", ".join(row.judged.accepts),
        "Expected": evidence and evidence.expected,
        "For the same cause": ", ".join(row.same_cause),
        "Why it matters": row.need,
        "Impact": row.entry and row.judged.decided and row.entry.impact,
        **conclusion.advice_for(row).labelled,
        "Recorded": trace.recorded,
        "Compare": trace.command,
    }
    if evidence:
        view, other = evidence.treatment.view, evidence.other
        fields["Request id"] = view.request_id
        fields |= {other.role: _command(other.view)} if other else {}
        fields["To reproduce"] = _command(view)
    return "\n".join([row.named_reason, *(f"{name}: {words}" for name, words in fields.items() if words)])


def _command(view: ExchangeView) -> str:
    return f"{view.curl}\n{view.holds}".strip() if len(view.curl) <= _LONGEST_CURL else ""
