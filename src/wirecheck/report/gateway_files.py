"""The check of a gateway as Markdown and as JUnit XML."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement

from wirecheck.report import mdtext as md
from wirecheck.report.changes import ChangeReport
from wirecheck.report.changes_files import changes_markdown, changes_suite
from wirecheck.report.gateway import EntryView, GatewayReport
from wirecheck.report.junit import xml_of
from wirecheck.wire.text import one_line
from wirecheck.wire.vocabulary import Severity


def gateway_markdown(report: GatewayReport, changes: Sequence[ChangeReport]) -> str:
    blocks = [
        f"## wirecheck gateway: {md.text(report.headline.removesuffix('.'))}",
        f"Target: {md.text(report.subject)}. {md.text(report.coverage)}",
        *(block for view in report.entries for block in _entry_blocks(view)),
        *(f"**{label}:** {md.text(words)}" for label, words in report.asides),
    ]
    return changes_markdown(changes) + md.document(blocks)


def _entry_blocks(view: EntryView) -> list[str]:
    evidence = [f"- Also {md.text(label)}: {md.text(text)}" for label, text in view.others]
    evidence += [f"{label}:\n\n{md.fenced(body)}" for label, body in view.bodies]
    evidence.append(f"To see it again, give {md.code(view.again)}, or send:\n\n{md.fenced(view.curl, 'sh')}")
    return [
        f"### {view.entry.severity}: {md.code(view.entry.id)}",
        f"In {md.text(view.where)}: {md.text(view.summary)}",
        md.fenced("\n".join(f"{label}: {text}" for label, text in view.sides())),
        md.folded("Both sides, and a curl line", "\n\n".join(evidence)),
    ]


def gateway_junit(report: GatewayReport, changes: Sequence[ChangeReport]) -> str:
    """Each entry is a test, and so is each mode: it passes if no error was found in it."""
    result, suite = report.result, Element("testsuite", name=f"gateway: {report.subject}")
    for view in report.entries:
        case = SubElement(suite, "testcase", classname="wirecheck.gateway", name=view.entry.id)
        lines = [f"{label}: {text}" for label, text in (*view.sides(), *view.others, *view.bodies)]
        details = "\n".join([*lines, f"To see it again, give {view.again}, or send: {view.curl}"])
        message = one_line(f"in {view.where}: {view.summary}")
        if view.entry.severity is Severity.ERROR:
            SubElement(case, "failure", message=message, type=view.entry.lead.kind).text = details
        else:
            SubElement(case, "system-out").text = f"Warning: {message}\n{details}"
    for mode in result.openings:
        if not any(mode in entry.modes for entry in result.errors):
            case = SubElement(suite, "testcase", classname="wirecheck.gateway.modes", name=mode)
            if why := result.untested.get(mode) or (result.stopped and result.caveat):
                SubElement(case, "skipped", message=one_line(why))
    if result.caveat:
        case = SubElement(suite, "testcase", classname="wirecheck.gateway", name="run")
        SubElement(case, "error", message=result.caveat, type="undecided")
    said = [report.headline, report.coverage, *(f"{label}: {words}" for label, words in report.asides)]
    SubElement(suite, "system-out").text = "\n".join(said)
    return xml_of([*map(changes_suite, changes), suite])
