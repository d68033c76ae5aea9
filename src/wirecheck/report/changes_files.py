"""What changed since the baseline, as the part that leads a Markdown or JUnit file."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement

from wirecheck.report import mdtext as md
from wirecheck.report.changes import ChangeGroup, ChangeReport


def changes_markdown(reports: Sequence[ChangeReport]) -> str:
    return md.document(block for report in reports for block in _blocks(report)) + "\n" if reports else ""


def _blocks(report: ChangeReport) -> Iterator[str]:
    words, detail, _ = report.headline
    yield f"## {md.text(report.title)}: {md.text(words[0].lower() + words[1:])}"
    yield md.text(f"{detail[0].upper()}{detail[1:]}.") if detail else ""
    yield from (f"> **Caution:** {md.text(notice)}" for notice in report.notices)
    yield md.text(" ".join(report.likeness))
    yield from map(_table, report.groups)


def _table(group: ChangeGroup) -> str:
    rows = ((md.code(line.id), md.text(line.step.replace("->", "→")), md.prose(line.summary)) for line in group.lines)
    table = "\n\n".join(filter(None, (md.table(("Id", "Change", "Seen"), rows), group.left_out)))
    title = f"{group.title} ({len(group.lines)})" + (f": {group.aside}" if group.aside else "")
    return f"### {title}\n\n{table}" if group.tone in ("bad", "warn", "good") else md.folded(title, table)


def changes_suite(report: ChangeReport) -> Element:
    """A failed test for each regression, or one test that says that there is none."""
    suite, group = Element("testsuite", name=report.title), ".".join(filter(None, ("wirecheck", report.label)))
    words, detail, tone = report.headline
    for line in report.groups[0].lines if report.diff.regressions else ():
        case = SubElement(suite, "testcase", classname=f"{group}.baseline", name=line.id)
        SubElement(case, "failure", message=line.step, type="regression").text = line.summary
    if not report.diff.regressions:
        case = SubElement(suite, "testcase", classname=f"{group}.baseline", name="no regression")
        if tone == "unsure":
            SubElement(case, "error", message=detail, type="undecided")
    said = [f"{each.title}: {line.id} {line.step}" for each in report.groups for line in each.lines]
    SubElement(suite, "system-out").text = "\n".join(
        [f"{words}  {detail}".strip(), *report.notices, *report.likeness, *said]
    )
    return suite
