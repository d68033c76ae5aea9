"""One difference as a bug report in Markdown, ready for the server's author."""

import shlex

from wirecheck.report import mdtext as md
from wirecheck.report.entries import ReportEntry
from wirecheck.report.evidence import DiffSide, EvidenceView
from wirecheck.wire.run import Run

_REPLY_CHARACTERS = 3_000
# GitHub refuses an issue of more than 65,536 characters.
_LONGEST_CURL = 25_000


def bug_report(run: Run, entry: ReportEntry, evidence: EvidenceView) -> str:
    target, source = run.target, entry.source
    facts = {
        "Endpoint": target.base_url and md.code(target.base_url),
        "Model": target.model and md.code(target.model),
        "Seen": md.text(run.started),
        "Request id": md.text(evidence.treatment.view.request_id),
        "Result": entry.word + (f" (expected, as OpenAI behaves: {entry.expected})" if entry.expected else ""),
        "Mode": md.text(", ".join(entry.modes)),
        "Other modes": md.text(entry.elsewhere),
        "Where": md.text(entry.place),
        "Breaks": ", ".join(entry.hurts),
    }
    again = f"wirecheck check URL --model MODEL --only {shlex.quote(source.id)}"
    return md.document(
        [
            f"### {md.code(entry.id)}: {md.prose(entry.summary)}",
            "\n".join(f"- **{name}:** {value}" for name, value in facts.items() if value),
            md.prose(entry.impact),
            *_steps("To reproduce", evidence.treatment),
            *(("The place in the reply:", md.fenced(evidence.culprit)) if evidence.culprit else ()),
            *(_steps("The control, for comparison", evidence.control) if evidence.control else ()),
            entry.remedy and f"**What to do.** {md.prose(entry.remedy)}",
            f"Found by wirecheck. To repeat the whole experiment: {md.code(again)}" if entry.method else "",
        ]
    )


def _steps(heading: str, side: DiffSide) -> list[str]:
    view = side.view
    if len(view.curl) > _LONGEST_CURL:
        request = md.fenced(view.raw_request(_REPLY_CHARACTERS))
    else:
        request = md.fenced(view.curl, "sh")
    return [f"**{heading}:**", request, "The reply:", md.fenced(view.raw_reply(_REPLY_CHARACTERS))]
