"""One difference as a bug report in Markdown, ready for the server's author."""

import shlex

from wirecheck.report import mdtext as md
from wirecheck.report.entries import ReportEntry
from wirecheck.report.evidence import DiffSide, EvidenceView
from wirecheck.report.exchange_view import ExchangeView
from wirecheck.wire.run import Run
from wirecheck.wire.text import one_line

EARLIER = "Send this first, and put the id of its reply into `previous_response_id` below"

_REPLY_CHARACTERS = 3_000
_LONGEST_SUMMARY = 400
# GitHub refuses an issue of more than 65,536 characters.
_LONGEST_CURL = 18_000


def bug_report(run: Run, entry: ReportEntry, evidence: EvidenceView) -> str:
    target, source = run.target, entry.source
    fix = "" if entry.server_fix == evidence.expected else entry.server_fix
    facts = {
        "Expected": md.prose(evidence.expected),
        "Came": md.prose(one_line(evidence.came, _LONGEST_SUMMARY)),
        "Result": entry.word + (f" (at OpenAI: {entry.expected})" if entry.expected else ""),
        "Mode": md.text(", ".join(entry.modes)),
        "Other modes": md.text(entry.elsewhere),
        "For the same cause": ", ".join(md.code(twin.id) for twin in entry.twins),
        "Breaks": ", ".join(entry.breaks),
        "Endpoint": target.base_url and md.code(target.base_url),
        "Model": target.model and md.code(target.model),
        "Seen": md.text(run.started),
        "Request id": md.text(evidence.treatment.view.request_id),
    }
    again = f"wirecheck check URL --model MODEL --only {shlex.quote(source.id)}"
    return md.document(
        [
            f"### {md.code(entry.id)}: {md.prose(entry.title if entry.is_finding and entry.title else entry.summary)}",
            "\n".join(f"- **{name}:** {value}" for name, value in facts.items() if value),
            md.prose(entry.impact),
            fix and f"**What the server must change.** {md.prose(fix)}",
            *(_request(EARLIER, evidence.earlier) if evidence.earlier else ()),
            *(_steps(f"{evidence.other.role}, for comparison", evidence.other) if evidence.other else ()),
            *_steps("To reproduce", evidence.treatment),
            "The reply:",
            md.fenced(evidence.treatment.raw_reply(_REPLY_CHARACTERS)),
            f"Found by wirecheck. To repeat the whole experiment: {md.code(again)}" if entry.method else "",
        ]
    )


def _request(heading: str, view: ExchangeView) -> list[str]:
    fits = len(view.curl) <= _LONGEST_CURL
    request = md.fenced(view.curl, "sh") if fits else md.fenced(view.raw_request(_REPLY_CHARACTERS))
    return [f"**{heading}:**", request, view.holds and f"> {md.text(view.holds)}"]


def _steps(heading: str, side: DiffSide) -> list[str]:
    gist = "\n".join(f"{'>' if line.marked else ' '} {line.text}" for line in side.reply)
    steps = [*_request(heading, side.view), f"It gives{' (`>` marks what decides)' * bool(side.deciding_lines)}:"]
    steps.append(md.fenced(gist))
    if piece := side.piece:
        steps += [f"At {md.code(piece.place)}:", md.fenced(piece.underlined(100, 200))]
    return steps
